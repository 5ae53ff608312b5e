"""How words are read, from the tables of pypinyin, by mozillazg and others, under the MIT licence."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import chain, repeat

import numpy as np

from markova.text.dictionary import Dictionary, offsets_of, package_file
from markova.text.pinyin.classes import word_classes
from markova.text.pinyin.lexicon import LONGEST, UNTAGGED, Lexicon
from markova.text.pinyin.spelling import NEUTRAL, plain

_SHIFTING = "一不"  # their tones follow the next syllable's
_LEAST = 0.02  # the share of a character's phrases that makes a reading worth trying in other words
_ALONE = 0.3  # how common a character's other reading is alone, beside the words that have it
_RARE = 15.0  # added to each count, since most words of the dictionary have just 2 or 3
_NAMES = 5.0  # the count that each word adds to its characters, which stand in for new words

Reading = tuple[int, ...]  # sounds, as in a Lexicon


class Readings:
    """Each character's sounds, commonest first; the phrases' sounds; and how often those use each sound."""

    def __init__(self) -> None:
        tables = (
            package_file("pypinyin", f"{name}_dict.json").read_bytes() for name in ("pinyin", "phrases")
        )
        characters, phrases = map(json.loads, tables)
        characters = {chr(int(point)): readings.split(",") for point, readings in characters.items()}
        characters["嗯"].append("èn")  # as it is typed
        spellings = {*chain(*characters.values()), *(options[0] for options in chain(*phrases.values()))}
        spelled = {spelling: plain(spelling) for spelling in spellings}
        self.syllables = sorted({letters for letters, _ in spelled.values()})
        sound = {
            spelling: 8 * self.syllables.index(letters) + max(tones.values(), default=NEUTRAL)
            for spelling, (letters, tones) in spelled.items()
        }

        def of(character: str, spelling: str) -> int:
            return sound[spelling] & ~7 if character in _SHIFTING else sound[spelling]

        self.characters = {
            character: list(dict.fromkeys(of(character, spelling) for spelling in options))
            for character, options in characters.items()
        }
        self._phrases = {
            phrase: tuple(of(character, options[0]) for character, options in zip(phrase, parts, strict=True))
            for phrase, parts in phrases.items()
        }
        uses: dict[str, Counter[int]] = defaultdict(Counter)
        for phrase, reading in self._phrases.items():
            for character, own in zip(phrase, reading, strict=True):
                uses[character][own] += 1
        self._usual = {character: options[0] for character, options in self.characters.items()}
        self._others = {
            character: others
            for character, counts in uses.items()
            if (others := _other_sounds(counts, self._usual.get(character, 0)))
        }

    @staticmethod
    @cache
    def shared() -> "Readings":
        """The one copy."""
        return Readings()

    def can_read(self, word: str) -> bool:
        """Whether it is made of Chinese characters alone."""
        return len(word) <= LONGEST and all(map(self._usual.__contains__, word))

    def of(self, word: str) -> list[tuple[Reading, float]]:
        """A word's readings with their shares, the usual one first.

        Phrases within it are read as the table has them. Any one other character may take another reading.
        """
        if word in self._phrases:
            return [(self._phrases[word], 1.0)]
        usual, open_, at = list(map(self._usual.__getitem__, word)), [], 0
        while at < len(word):
            stop = len(word)
            while stop > at + 1 and word[at:stop] not in self._phrases:
                stop -= 1
            if stop > at + 1:
                usual[at:stop] = self._phrases[word[at:stop]]
            elif word[at] in self._others:
                open_.append(at)
            at = stop
        if not open_:
            return [(tuple(usual), 1.0)]
        others = [
            ((*usual[:at], other, *usual[at + 1 :]), odds)
            for at in open_
            for other, odds in self._others[word[at]]
        ]
        total = 1 + sum(odds for _, odds in others)
        return [(reading, odds / total) for reading, odds in [(tuple(usual), 1.0), *others]]

    def lexicon(self, entries: Iterable[tuple[str, Reading, float, float]]) -> Lexicon:
        """Not yet sorted, from each entry's word, reading, share and log-probability."""
        words, readings, shares, logs = list(zip(*entries, strict=True)) or [(), (), (), ()]
        sounds, bounds = np.fromiter(chain.from_iterable(readings), np.int16), offsets_of(list(words))
        return Lexicon(
            self.syllables,
            "".join(words),
            sounds,
            bounds,
            np.log(shares),
            np.array(logs),
            np.full(len(words), UNTAGGED, np.int16),
            np.ones((2, 2)),
        )


def default_lexicon() -> Lexicon:
    """The words of jieba's dictionary, and every character in every reading."""
    readings, (words, counts) = Readings.shared(), Dictionary.default()
    alone: dict[str, float] = defaultdict(float)
    within: dict[tuple[str, int], float] = defaultdict(float)
    entries, total = [], counts.sum()
    for word, count in zip(words, counts.tolist(), strict=True):
        if len(word) == 1:
            # Rare characters with large counts are text that was misdecoded before it was counted.
            alone[word] += count if word.encode("gb2312", "ignore") else min(count, _RARE)
        elif readings.can_read(word):
            own, log = readings.of(word), math.log((count + _RARE) / total)
            entries += [(word, reading, share, log) for reading, share in own]
            for pair in zip(word, own[0][0], strict=True):
                alone[pair[0]] += _NAMES
                within[pair] += count
    for character, sounds in readings.characters.items():
        # The tables do not say how often a character takes each reading alone. Its words are the evidence.
        count = alone[character] + (0.1 if "一" <= character <= "鿿" else 0.01)
        odds = [1.0, *(min(0.5, _ALONE * within[character, sound] / count + 1e-3) for sound in sounds[1:])]
        log = math.log(count / total)
        entries += [
            (character, (sound,), own / sum(odds), log) for sound, own in zip(sounds, odds, strict=True)
        ]
    numbers, affinities = word_classes()
    classes = np.fromiter(map(numbers.get, (word for word, *_ in entries), repeat(UNTAGGED)), np.int16)
    return replace(readings.lexicon(entries), classes=classes, affinities=affinities).sorted_with()


def _other_sounds(uses: Counter[int], usual: int) -> list[tuple[int, float]]:
    """Other syllables that a character often has in phrases, with their odds against the usual sound."""
    shares = (
        (sound, count / (uses.total() + 1)) for sound, count in uses.items() if sound // 8 != usual // 8
    )
    return [(sound, share) for sound, share in shares if share >= _LEAST]
