"""Words with their readings, and the lattice of those that typed syllables may mean."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel, signed
from markova.data.errors import InputError
from markova.engines.contexts import child
from markova.text.dictionary import points_of, text_of
from markova.text.pinyin.spelling import LITERAL, Typed

LONGEST = 20  # syllables in a word: their tones fill 60 bits
EDGE, UNTAGGED = 0, 1  # classes: the edge of a clause, and words that the dictionary lacks


class Trie(NamedTuple):
    """Readings without their tones, last syllable first. Node 0 is the root."""

    children: Integers  # node i goes on as the nodes children[i] to children[i + 1]
    syllables: Integers
    entries: Integers  # a row a node: the first entry that is read so, and the one after the last


@dataclass(frozen=True, eq=False)
class Lexicon:
    """Entry e is a word in one of its readings: the characters `bounds[e]` to `bounds[e + 1]`."""

    syllables: list[str]
    text: str
    sounds: Integers  # int16, one a character: 8 times its syllable, plus its tone
    bounds: Integers  # int64
    shares: Floats  # log P(reading | word)
    logs: Floats  # log P(word) in the dictionary
    classes: Integers  # int16: a part of speech, or a very common word
    affinities: Floats  # for two classes, how many times more often than by chance one follows the other

    def sorted_with(self, *others: "Lexicon") -> "Lexicon":
        """Its entries and those of others with the same syllables, in the order that the trie needs."""
        whole = [self, *others]
        lengths = np.concatenate([np.diff(part.bounds) for part in whole])
        sounds, shares, logs, classes = (
            np.concatenate([getattr(part, name) for part in whole]) for name in _COLUMNS
        )
        stops, keys = np.cumsum(lengths), np.zeros((len(lengths), LONGEST), ">u2")
        owners = np.repeat(np.arange(len(lengths)), lengths)
        keys[owners, stops[owners] - 1 - np.arange(len(sounds))] = sounds // 8 + 1
        order = np.argsort(keys.view(f"S{2 * LONGEST}").ravel(), kind="stable")
        bounds = np.append(0, np.cumsum(lengths[order]))
        places = np.repeat(stops[order] - bounds[1:], lengths[order]) + np.arange(len(sounds))
        text = text_of(points_of("".join(part.text for part in whole))[places])
        return Lexicon(
            self.syllables,
            text,
            sounds[places],
            bounds,
            shares[order],
            logs[order],
            classes[order],
            self.affinities,
        )

    def words(self) -> list[str]:
        """Each entry's word."""
        return [self.text[a:b] for a, b in pairwise(self.bounds.tolist())]

    def arcs(
        self, typed: Typed, priors: Floats, tone_error: float, width: float
    ) -> tuple[Integers, Integers, Integers, Floats]:
        """As in a lattice: firsts, lengths, entries (-1 for a literal) and log P(what is typed | reading).

        Of the entries over the same letters, it keeps those within `width` of the best by their `priors`.
        """
        firsts, room = np.zeros(len(typed.firsts), np.int64), 64 * len(typed.firsts) + 4096
        with np.errstate(divide="ignore"):
            right, wrong = np.log([1 - tone_error, tone_error / 4]).tolist()
        while True:
            arcs = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
            known = self._trie, self.sounds, self.bounds, priors
            if _arcs(*known, typed.offsets, typed.firsts, typed.rows, right, wrong, width, firsts, *arcs):
                return firsts, arcs[0][: firsts[-1]], arcs[1][: firsts[-1]], arcs[2][: firsts[-1]]
            room *= 4

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "text": points_of(self.text)
        }

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """From a saved file, checked."""
        syllables, text = list(parts["syllables"]), text_of(parts["text"].astype(np.int32))
        sounds, shares, logs, classes = (
            parts[name].astype(kind) for name, kind in zip(_COLUMNS, "hddh", strict=True)
        )
        bounds, affinities = parts["bounds"].astype(np.int64), parts["affinities"].astype(float)
        if not (
            all(syllable.isalpha() and len(syllable) < 10 for syllable in syllables)
            and shares.shape == logs.shape == classes.shape == np.diff(bounds).shape == (len(logs),)
            and sounds.shape == (len(text),)
            and (bounds[0], bounds[-1]) == (0, len(text))
            and 0 < np.diff(bounds).min() <= np.diff(bounds).max() <= LONGEST
            and 0 <= sounds.min() <= sounds.max() < 8 * len(syllables)
            and 0 <= classes.min() <= classes.max() < len(affinities)
            and affinities.shape == (len(affinities),) * 2
            and 0 < affinities.min() <= affinities.max() < np.inf
            and -700 < np.append(shares, logs).min() <= np.append(shares, logs).max() <= 0
        ):
            raise InputError("its words and readings are not consistent")
        return cls(syllables, text, sounds, bounds, shares, logs, classes, affinities)

    @cached_property
    def _trie(self) -> Trie:
        room = len(self.sounds) + 2
        trie = Trie(np.empty(room, np.int32), np.empty(room, np.int32), np.empty((room, 2), np.int32))
        _grow(self.sounds, self.bounds, trie)
        return trie


_COLUMNS = ("sounds", "shares", "logs", "classes")


@kernel(borrow=True)
def _grow(sounds: Integers, bounds: Integers, trie: Trie) -> None:
    """Breadth first. Until its turn, a node holds all the entries below it too."""
    children, syllables, entries = trie
    entries[0, 0], entries[0, 1] = 0, len(bounds) - 1
    node, size, depth, deeper = 0, 1, 0, 1
    while node < size:
        if node == deeper:
            depth, deeper = depth + 1, size
        children[node], stop, entries[node, 1] = size, entries[node, 1], entries[node, 0]
        for entry in range(entries[node, 0], stop):
            if bounds[entry + 1] - bounds[entry] <= depth:
                entries[node, 1] = entry + 1
                continue
            syllable = sounds[bounds[entry + 1] - 1 - depth] // 8
            if size == children[node] or syllables[size - 1] != syllable or entries[size - 1, 1] != entry:
                syllables[size], entries[size, 0] = syllable, entry
                size += 1
            entries[size - 1, 1] = entry + 1
        node += 1
    children[size] = size


@kernel
def _arcs(
    trie: Trie,
    sounds: Integers,
    bounds: Integers,
    priors: Floats,
    offsets: Integers,
    row_firsts: Integers,
    rows: Floats,
    right: float,
    wrong: float,
    width: float,
    firsts: Integers,
    lengths: Integers,
    entries: Integers,
    scores: Floats,
) -> bool:
    """Depth first from each step, back through the syllables. Returns whether there was room."""
    # A row a depth: the node, the step that it has come back to, the next row to try there, and the tones.
    stack, logs = np.zeros((LONGEST + 2, 4), np.int64), np.zeros(LONGEST + 2)
    best, found = np.empty(12 * LONGEST), 0
    for text in range(len(offsets) - 1):
        for stop in range(offsets[text] + 1, offsets[text + 1] + 1):
            stack[0, 1], stack[0, 2], depth = stop, row_firsts[stop - 1], 0
            for length in range(min(len(best), stop - offsets[text] + 1)):
                best[length] = -np.inf
            while depth >= 0:
                position, row = stack[depth, 1], stack[depth, 2]
                if position == offsets[text] or row == row_firsts[position]:
                    depth -= 1
                    continue
                stack[depth, 2] += 1
                node = child(trie.children, trie.syllables, stack[depth, 0], signed(rows[row, 1]))
                if found + 1 + (trie.entries[node, 1] - trie.entries[node, 0] if node >= 0 else 0) > len(
                    scores
                ):
                    return False
                if rows[row, 1] == LITERAL and not depth:
                    lengths[found], entries[found], scores[found] = 1, -1, 0.0
                    found += 1
                if node < 0:
                    continue
                start, tones = (
                    position - signed(rows[row, 0]),
                    stack[depth, 3] | signed(rows[row, 2]) << 3 * depth,
                )
                depth += 1
                stack[depth, 0], stack[depth, 1], stack[depth, 2] = node, start, row_firsts[max(start - 1, 0)]
                stack[depth, 3], logs[depth] = tones, logs[depth - 1] + rows[row, 3]
                for entry in range(trie.entries[node, 0], trie.entries[node, 1]):
                    log = logs[depth]
                    for back in range(depth if tones else 0):
                        typed, tone = tones >> 3 * back & 7, sounds[bounds[entry + 1] - 1 - back] & 7
                        log += 0.0 if not typed else right if typed == tone or not tone else wrong
                    if log + priors[entry] > best[stop - start] - width:
                        best[stop - start] = max(best[stop - start], log + priors[entry])
                        lengths[found], entries[found], scores[found] = stop - start, entry, log
                        found += 1
            kept = firsts[stop - 1]
            for arc in range(kept, found):
                if entries[arc] < 0 or scores[arc] + priors[entries[arc]] > best[lengths[arc]] - width:
                    lengths[kept], entries[kept], scores[kept] = lengths[arc], entries[arc], scores[arc]
                    kept += 1
            firsts[stop] = found = kept
    return True
