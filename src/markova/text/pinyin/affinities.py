"""What characters and classes of words say about a text, beside the n-grams of its words.

Most pairs of words are in no corpus, but their classes are, and so are their characters. An affinity is the
log of how many times more often than by chance a pair is seen, drawn towards a prior where it is rare.
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Matrix
from markova.engines.trellis.lattice import Joins
from markova.text.dictionary import points_of
from markova.text.pinyin.lexicon import EDGE, Lexicon

_CHARACTERS = 2500  # that are told apart. Number 0 is the edge of a clause, and 1 any other.


class Weights(NamedTuple):
    """How much each piece of evidence counts in a score. They were chosen on GSDSimp's dev set."""

    word: float  # for each word, which favours long ones
    dictionary: float  # a word's log-probability there
    classes: float  # the affinity of two words' classes
    spelling: float  # of the characters at their joint, within the dictionary's words
    ngram: float = 0.0  # a word's log-probability after those before it
    single: float = 0.0  # for each word of one character
    characters: float = 0.0  # each character's log-probability
    pairs: float = 0.0  # the affinity of any two adjacent characters, in the dictionary and the corpus
    heads: float = 0.0  # of a word's last character, which often names its kind, with its neighbours' classes


def evidence(
    lexicon: Lexicon, weights: Weights, pairs: Matrix | None = None, entries: Integers | None = None
) -> tuple[Floats, Joins]:
    """A score for each entry, and for two that meet.

    `pairs` counts a corpus's adjacent words, whose `entries` are -1 for the edge of a clause.
    """
    points, starts, lengths = points_of(lexicon.text), lexicon.bounds[:-1], np.diff(lexicon.bounds)
    numbers = np.ones(points.max() + 1, np.int32)
    commonest = np.argsort(-np.bincount(points), kind="stable")[: _CHARACTERS - 2]
    numbers[commonest] = np.arange(len(commonest)) + 2
    characters, kinds = numbers[points], len(lexicon.affinities)
    sides = characters[starts], characters[starts + lengths - 1], lexicon.classes
    firsts, lasts, classes = (np.append(side, EDGE).astype(np.int32) for side in sides)
    inside = np.ones(len(points), np.bool_)  # whether a character's word goes on
    inside[starts + lengths - 1] = False

    def within_words(counts: Array) -> Array:
        return _counted(characters[:-1], characters[1:], (counts * inside)[:-1], _CHARACTERS, _CHARACTERS)

    shares = np.repeat(np.exp(lexicon.shares), lengths)
    scores = weights.word + weights.single * (lengths == 1) + weights.dictionary * lexicon.logs
    by_character = weights.spelling * np.log(0.5 + 0.5 * _ratios(spelled := within_words(shares), 0.5))
    by_class, more = lexicon.affinities, []
    if pairs is not None and entries is not None:
        seen = pairs.tocoo()
        before, after = entries[seen.row], entries[seen.col]
        by_class = _ratios(_counted(classes[before], classes[after], seen.data, kinds, kinds), 1.0, by_class)
        uses = np.repeat(np.bincount(before + 1, seen.data, len(classes))[1:], lengths)
        spelled += within_words(uses) + _counted(lasts[before], firsts[after], seen.data, *spelled.shape)
        adjacent = weights.pairs * np.log(_ratios(spelled, 1.0))
        by_character += adjacent
        alone = weights.characters * np.log(
            np.bincount(points, uses + shares)[points] / (uses + shares).sum()
        )
        scores += np.add.reduceat(alone + inside * adjacent[characters, np.roll(characters, -1)], starts)
        heads = (2 * lasts + np.append(lengths > 1, False)).astype(np.int32)
        for rights, lefts in (heads, classes), (classes, heads):
            counts = _counted(rights[before], lefts[after], seen.data, rights.max() + 1, lefts.max() + 1)
            more.append((rights, lefts, weights.heads * np.log(_ratios(counts, 2.0))))
    terms = [(lasts, firsts, by_character), (classes, classes, weights.classes * np.log(by_class)), *more]
    offsets = np.cumsum([0, *(table.size for _, _, table in terms)]).tolist()
    return scores, Joins(
        np.empty(0, np.int32),
        np.column_stack(
            [side * table.shape[1] + at for (side, _, table), at in zip(terms, offsets, strict=False)]
        ),
        np.column_stack([side for _, side, _ in terms]),
        np.concatenate([table.ravel() for _, _, table in terms], dtype=np.float32),
    )


def _counted(before: Integers, after: Integers, counts: Array, rows: int, columns: int) -> Array:
    table = np.zeros(rows * columns, np.float32)
    np.add.at(table, before * columns + after, counts.astype(np.float32))
    return table.reshape(rows, columns)


def _ratios(counts: Array, weight: float, prior: Array | float = 1.0) -> Array:
    """Counts over those expected by chance. `weight` more are expected, and come in the ratio `prior`."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / max(counts.sum(), np.float32(1)))
    return (counts + weight * prior) / (expected + weight)
