"""What is typed, as a lattice of the syllables that it may mean, each with the chance of being typed so."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError, listed, quoted

USUAL_PAIRS = ("z/zh", "c/ch", "s/sh", "n/l", "in/ing", "en/eng", "an/ang")
NEUTRAL = 5  # a tone. 0 is any.
LITERAL = -1  # in place of a syllable: text that is not pinyin

_SLIP = 0.1  # the chance of typing one sound of a fuzzy pair for the other
_SHORTENED = math.log(0.01)  # of typing only how a syllable begins
_NO_APOSTROPHE = math.log(0.02)  # of running into a syllable that begins with a vowel, as in xian for xi'an

_MARKS = {"\u0304": 1, "\u0301": 2, "\u030c": 3, "\u0306": 3, "\u0300": 4}
_LETTERS = "a-zA-Zａ-ｚＡ-ＺÀ-ÖØ-öø-ɏɑɡḾḿẾếỀề\u0300-\u036f"
_CHUNK = re.compile(f"((?:[uU]:(?<=[lnLN]..)|[{_LETTERS}])+(?:[0-5０-５](?!\\d))?)")
_EDGES = re.compile(r"\s*(?:['’-]\s*)?")
_PARTS = re.compile("([zcs]h|[^aeiouv]?)(.*)")
_VOWEL = re.compile("[aeiouv]")

Pairs = tuple[tuple[str, str, float], ...]


class Typed(NamedTuple):
    """Texts end to end, a step a letter or literal. Rows `firsts[t]` to `firsts[t + 1]` end with step t."""

    offsets: Integers
    firsts: Integers
    rows: Floats  # a length in steps, a syllable, its tone, and the log-probability of this spelling
    literals: list[list[str]]  # of each text: what comes before its pinyin, each literal within, and the rest


def plain(letters: str) -> tuple[str, dict[int, int]]:
    """Pinyin in lower-case ASCII with v for ü; and the tones, by the place of the letter that bears them."""
    spelled: list[str] = []
    tones = {}
    for letter in re.sub("u\u0308|u:", "v", unicodedata.normalize("NFKD", letters).lower()):
        if tone := _MARKS.get(letter) or (letter in "012345" and (int(letter) or NEUTRAL)):
            tones[len(spelled) - 1] = tone
        elif letter != "\u0302":  # of ê
            spelled.append({"ɑ": "a", "ɡ": "g"}.get(letter, letter))
    return "".join(spelled), tones


def as_pairs(fuzzy: Any) -> Pairs:
    """From a flag, pairs such as "z/zh", or a dict of each pair's chance."""
    if isinstance(fuzzy, bool) or fuzzy is None:
        fuzzy = USUAL_PAIRS if fuzzy else ()
    names = [fuzzy] if isinstance(fuzzy, str) or not np.iterable(fuzzy) else fuzzy
    pairs = []
    for name, chance in names.items() if isinstance(names, Mapping) else ((name, _SLIP) for name in names):
        sounds = plain(name)[0].split("/") if isinstance(name, str) else ()
        if len(sounds) != 2 or not all(sounds):
            raise InputError(f"A fuzzy pair is written like 'z/zh' or 'in/ing', not {quoted(name)}.")
        if not (isinstance(chance, Real) and 0 < float(chance) <= 0.5):
            raise InputError(f"The chance of {name} must be above 0 and at most 0.5, not {quoted(chance)}.")
        pairs.append((sounds[0], sounds[1], float(chance)))
    return tuple(pairs)


class Speller:
    """All the ways to type these syllables, for someone who confuses these pairs of initials or finals."""

    def __init__(self, syllables: list[str], pairs: Pairs) -> None:
        parts = [_PARTS.findall(syllable)[0] for syllable in syllables]
        initials, finals = ({part[side] for part in parts} for side in (0, 1))
        for *sounds, _ in pairs:
            if not (initials.issuperset(sounds) or finals.issuperset(sounds)):
                raise InputError(f"A fuzzy pair is two initials or two finals, unlike {listed(sounds)}.")
        self._whole: dict[str, dict[int, float]] = defaultdict(dict)
        self._short: dict[str, dict[int, float]] = defaultdict(dict)
        for number, (initial, final) in enumerate(parts):
            for (head, first), (tail, second) in product(_slips(initial, pairs), _slips(final, pairs)):
                for spelling in _spellings(head, tail):
                    # Alone, the n and m of interjections are far more often initials.
                    (self._whole if _VOWEL.search(spelling) else self._short)[spelling][number] = (
                        first + second
                    )
                    for start in (spelling[:length] for length in range(1, len(spelling))):
                        log = (first if start != initial[: len(start)] else 0.0) + _SHORTENED
                        self._short[start][number] = max(self._short[start].get(number, -np.inf), log)
        if "er" in syllables:  # as in yidianr
            self._short["r"][syllables.index("er")] = _SHORTENED
        self._longest = max(map(len, self._whole), default=1)
        self._chunk = lru_cache(4096)(self._parsed)

    def read(self, texts: list[str]) -> Typed:
        """Spaces, apostrophes and hyphens part syllables. All else that is not pinyin is a literal."""
        chunks, steps, offsets, literals = [], 0, [0], []
        for text in texts:
            parts = _CHUNK.split(text)
            own = [parts[0].strip()]
            for at in range(1, len(parts), 2):
                chunks.append(chunk := self._chunk(parts[at]))
                steps, gap = steps + len(chunk[0]) // 8, parts[at + 1]
                if gap != " " and at + 2 < len(parts) and not _EDGES.fullmatch(gap):
                    chunks.append(_LITERAL_CHUNK)
                    own.append(gap.strip())
                    steps += 1
            offsets.append(steps)
            literals.append([*own, parts[-1].strip() if len(parts) > 1 else ""])
        firsts = np.frombuffer(b"".join([bytes(8), *(counts for counts, _ in chunks)]), np.int64).cumsum()
        rows = np.frombuffer(b"".join([rows for _, rows in chunks])).reshape(-1, 4)
        return Typed(np.array(offsets), firsts, rows, literals)

    def _parsed(self, chunk: str) -> tuple[bytes, bytes]:
        """For letters with nothing between them: how many rows end with each, and the rows.

        Letters that can be whole syllables are never abbreviations.
        """
        letters, tones = plain(chunk)
        for shortened in (False, True):
            rows: list[list[tuple[int, int, int, float]]] = [[] for _ in letters]
            for start in range(len(letters)):
                for stop in range(start + 1, min(start + self._longest, len(letters)) + 1):
                    piece, marks = (
                        letters[start:stop],
                        [tones[at] for at in range(start, stop) if at in tones],
                    )
                    if (start and not rows[start - 1]) or len(marks) > 1:
                        break
                    meanings = self._whole.get(piece, {})
                    if shortened and (stop == len(letters) or len(piece) == 1 or piece in ("zh", "ch", "sh")):
                        meanings = self._short.get(piece, {}) | meanings
                    joint = _NO_APOSTROPHE if start and piece[0] in "aeo" else 0.0
                    rows[stop - 1] += [
                        (len(piece), number, sum(marks), log + joint) for number, log in meanings.items()
                    ]
            if rows and rows[-1]:
                flat = [row for ending in rows for row in ending]
                return np.array(list(map(len, rows)), np.int64).tobytes(), np.array(flat, float).tobytes()
        read = max((at + 1 for at, ending in enumerate(rows) if ending), default=0)
        raise InputError(
            f"{quoted(chunk)} is not pinyin: no syllable fits at {quoted(letters[read:][:8] or chunk)}."
        )


_LITERAL_CHUNK = np.ones(1, np.int64).tobytes(), np.array([1.0, LITERAL, 0, 0]).tobytes()


def _slips(sound: str, pairs: Pairs) -> list[tuple[str, float]]:
    """What may be typed for an initial or a final, with its log-probability."""
    others = {b if a == sound else a: chance for a, b, chance in pairs if sound in (a, b)}
    kept = sum(math.log1p(-chance) for chance in others.values())
    return [*((other, math.log(chance)) for other, chance in others.items()), (sound, kept)]


def _spellings(initial: str, final: str) -> list[str]:
    """Where u and ü cannot be confused, either may be typed."""
    if final == "ve" or (initial in ("j", "q", "x", "y") and final.startswith("u")):
        return [initial + vowel + final[1:] for vowel in "uv"]
    return [initial + final]
