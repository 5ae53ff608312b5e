"""A hidden Markov model whose states are words, with a second over characters for the words that it lacks.

The second has the states Begin, Middle and End of a word. Both give arcs to one lattice, so a new word
competes with the known words that overlap it, and not only with runs of single characters.
"""

from typing import Any, ClassVar, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel, signed
from markova.data.errors import InputError
from markova.engines.trellis.lattice import best_alone
from markova.text.dictionary import Dictionary
from markova.text.segmenter.characters import CUT, FREE, GLUED, NUMERAL, PLANE, Text
from markova.text.segmenter.words import search, table_of

_LONGEST_NEW = 6
_ALONE, _BEGIN, _MIDDLE, _END = range(4)
_SMOOTHING = 0.5


class WordHMM:
    """`novelty` is the chance that a word is new. `fineness` is taken off the log of a long word's chance."""

    method: ClassVar[str] = "hmm"

    def __init__(self, dictionary: Dictionary, novelty: float, fineness: float = 0.0) -> None:
        self.dictionary, self._novelty, self._fineness = dictionary, novelty, fineness
        words, counts = Text.of(dictionary.words, False), dictionary.counts
        lengths, logs = np.diff(words.offsets), np.log(counts / counts.sum())
        self.table = table_of(words, logs - fineness * np.clip(lengths - 2, 0, 2))
        self._characters = np.full((PLANE + 1, 4), -np.inf)
        self._characters[:, _ALONE] = logs.min() - np.log(2)
        single = np.minimum(words.folded[words.offsets[:-1][lengths == 1]], PLANE)
        np.maximum.at(self._characters[:, _ALONE], single[single < PLANE], logs[lengths == 1][single < PLANE])
        self._characters[:, _BEGIN:] = _new_words(words, novelty) - self._characters[:, :_BEGIN]

    @classmethod
    def fit(cls, dictionary: Dictionary) -> Self:
        """From a corpus's counts. The chance of a new word is Good and Turing's: that of a word seen once."""
        return cls(
            dictionary, (np.count_nonzero(dictionary.counts == 1) + 0.5) / (dictionary.counts.sum() + 1)
        )

    def ends(self, text: Text) -> Flags:
        """Which characters end a word on the best path."""
        return _ends(self.table, self._characters, text.folded, text.kinds, text.joints, text.offsets)

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return self.dictionary._asdict() | {"novelty": self._novelty, "fineness": self._fineness}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """From a saved file, checked."""
        dictionary = Dictionary.of(dict(zip(parts["words"], parts["counts"].tolist(), strict=True)))
        if not (dictionary.words and 0 < parts["novelty"] < 1 and abs(parts["fineness"]) < 100):
            raise InputError("its dictionary is not consistent")
        return cls(dictionary, parts["novelty"], parts["fineness"])


def _new_words(words: Text, novelty: float) -> Floats:
    """By character, the log-probability of being in each state of a new word, and of the move out of it.

    Each word of the dictionary counts once, since new words are like rare ones.
    """
    lengths = np.diff(words.offsets)
    chinese = np.logical_and.reduceat(words.kinds <= NUMERAL, words.offsets[:-1])
    taken = chinese & (lengths > 1) & (lengths <= _LONGEST_NEW)
    states = np.ones(len(words.points), np.int64)
    states[words.offsets[:-1]], states[words.offsets[1:] - 1] = 0, 2
    cells = (np.minimum(words.folded, PLANE) * 3 + states)[np.repeat(taken, lengths)]
    counts = np.bincount(cells, minlength=3 * (PLANE + 1)).reshape(-1, 3)
    alphabet = max(int(np.count_nonzero(counts.any(axis=1))), 3000)
    logs = np.log((counts + _SMOOTHING) / (counts.sum(axis=0) + _SMOOTHING * alphabet))
    goes_on = (counts[:, 1].sum() + 1) / (counts[:, :2].sum() + 2)
    return logs + np.log([novelty, goes_on, 1 - goes_on])


@kernel
def _ends(
    table: Array, characters: Floats, folded: Integers, kinds: Array, joints: Array, offsets: Integers
) -> Flags:
    """All in one call, because for a line of text the calls would cost more than the work."""
    lasts, sizes, logs = search(table, folded, joints, signed(2), signed(CUT))
    firsts, lengths, scores = _arcs(characters, folded, kinds, joints, lasts, sizes, logs)
    chosen, ends = np.empty(len(folded), np.int64), np.empty(len(folded), np.bool_)
    chosen[:] = -1
    best_alone(offsets, firsts, lengths, scores, chosen, np.empty(len(offsets) - 1))
    for at in range(len(ends)):
        ends[at] = chosen[at] >= 0
    return ends


@kernel
def _arcs(
    characters: Floats,
    folded: Integers,
    kinds: Array,
    joints: Array,
    lasts: Integers,
    sizes: Integers,
    logs: Floats,
) -> tuple[Integers, Integers, Floats]:
    """The lattice of each character or glued piece alone, of new words, and of the known words given."""
    firsts, room = np.zeros(len(folded) + 1, np.int64), _LONGEST_NEW * len(folded) + len(lasts) + 1
    lengths, scores = np.empty(room, np.int32), np.empty(room)  # untouched pages cost nothing
    for last in lasts:
        firsts[np.uint64(last + 1)] += 1
    # A new word needs an arc only if it gains on its characters alone. `hope` is an open one's best gain.
    found, piece, run, hope = np.uint64(0), 0, 0, -np.inf
    for last in range(len(folded)):
        row, closes = np.uint64(min(folded[last], PLANE)), joints[last + 1] != GLUED
        piece = piece + 1 if joints[last] == GLUED else 1
        lengths[found], scores[found] = piece, characters[row, _ALONE]
        found += np.uint64(closes)
        run = (run * (joints[last] == FREE) + 1) * ((kinds[last] <= NUMERAL) & (piece == 1) & closes)
        hope = min(hope, (run - 1.5) * np.inf)
        if hope + characters[row, _END] > 0:
            alone, gain = characters[row, _ALONE], characters[row, _END]
            for length in range(2, min(run, _LONGEST_NEW) + 1):
                earlier = np.uint64(min(folded[np.uint64(last + 1 - length)], PLANE))
                alone += characters[earlier, _ALONE]
                lengths[found], scores[found] = length, alone + gain + characters[earlier, _BEGIN]
                found += np.uint64(gain + characters[earlier, _BEGIN] > 0)
                gain += characters[earlier, _MIDDLE]
        hope = max(hope + characters[row, _MIDDLE], characters[row, _BEGIN])
        firsts[last + 1], found = found, found + np.uint64(firsts[last + 1])
    for match in range(len(lasts)):  # into the gaps left for them
        step = np.uint64(lasts[match] + 1)
        lengths[np.uint64(firsts[step])], scores[np.uint64(firsts[step])] = sizes[match], logs[match]
        firsts[step] += 1
    return firsts, lengths[:found], scores[:found]
