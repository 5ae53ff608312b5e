"""How well two words meet, by their classes and by the characters at the joint.

Most pairs of words are in no corpus, but their classes are. And characters that often meet within the
dictionary's words are likely to make a new one. Each score is the log of how many times more often than by
chance such a pair is seen, drawn towards a prior where it is rare.
"""

import numpy as np

from markova.data.arrays import Array, Integers, Matrix
from markova.engines.trellis.lattice import Joins
from markova.text.dictionary import points_of
from markova.text.pinyin.lexicon import EDGE, Lexicon

_CHARACTERS = 2000  # that are told apart. Number 0 is the edge of a clause, and 1 any other.

# The weights of the classes' score and of the characters', without a corpus and beside its n-grams.
_ALONE, _BESIDE = (0.7, 0.7), (0.4, 0.5)


def joins_of(lexicon: Lexicon, pairs: Matrix | None = None, entries: Integers | None = None) -> Joins:
    """With a row an entry. `pairs` counts a corpus's adjacent words, whose `entries` are -1 for an edge."""
    points = points_of(lexicon.text)
    commonest = np.argsort(-np.bincount(points), kind="stable")[: _CHARACTERS - 2]
    numbers = np.ones(points.max() + 1, np.int32)
    numbers[commonest] = np.arange(len(commonest)) + 2
    characters, classes = numbers[points], np.append(lexicon.classes, EDGE).astype(np.int32)
    firsts, lasts = (
        np.append(characters[at], np.int32(EDGE)) for at in (lexicon.bounds[:-1], lexicon.bounds[1:] - 1)
    )

    shares = np.repeat(np.exp(lexicon.shares), np.diff(lexicon.bounds))
    shares[lexicon.bounds[1:] - 1] = 0
    within = _ratios(characters[:-1], characters[1:], shares[:-1], _CHARACTERS, 0.5)
    by_character, by_class = np.log(0.5 + 0.5 * within), lexicon.affinities
    class_weight, character_weight = _ALONE if pairs is None else _BESIDE
    by_character *= character_weight
    if pairs is not None and entries is not None:
        seen = pairs.tocoo()
        before, after = entries[seen.row], entries[seen.col]
        by_class = _ratios(classes[before], classes[after], seen.data, len(by_class), 1.0, by_class)
    return Joins(
        np.empty(0, np.int32),
        np.column_stack([lasts * _CHARACTERS, classes * len(by_class) + _CHARACTERS**2]),
        np.column_stack([firsts, classes]),
        np.concatenate([by_character.ravel(), class_weight * np.log(by_class).ravel()], dtype=np.float32),
    )


def _ratios(
    before: Integers, after: Integers, counts: Array, size: int, weight: float, prior: Array | float = 1.0
) -> Array:
    """Counts over those expected by chance. `weight` more are expected, and come in the ratio `prior`."""
    seen = np.zeros(size * size, np.float32)
    np.add.at(seen, before * size + after, counts.astype(np.float32))
    table = seen.reshape(size, size)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0) / max(seen.sum(), np.float32(1)))
    return (table + weight * prior) / (expected + weight)
