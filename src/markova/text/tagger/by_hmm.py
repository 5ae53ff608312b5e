"""Tagging by a second-order HMM that guesses from a word's ending, after TnT (Brants, 2000).

A word's law of tags is refined from the law of all rare words: by ever longer endings, and then by its own
counts, in lower case and as typed. Divided by the tags' own law, that is its emission, up to a constant.
"""

from collections import defaultdict
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Integers, Matrix
from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.engines.trellis.lattice import Lattice, best_arcs
from markova.text.ngram.model import NGram
from markova.text.sentences import Sentences

_RARE = 10  # words seen at most so often stand for the unseen
_LONGEST = 6  # letters of an ending
_ENDING_PRIOR, _WORD_PRIOR = 5.0, 1.0  # how many counts the coarser law is worth
_FAINT = 1e-3  # a tag below this share of a word's best is not tried
_BEAM, _WIDTH = 32, 8.0


class ByHMM:
    """`counts` has a row for each of `words` and a column a tag. `moves` is a trigram model of the tags."""

    def __init__(self, words: list[str], counts: Matrix, moves: NGram) -> None:
        self._words, self._counts, self._moves = words, counts, moves

    @classmethod
    def fit(cls, sentences: Sentences, tags: Integers, size: int) -> tuple["ByHMM", Fitting]:
        """From each word's tag, of `size`. The likelihood is that of the words and tags together."""
        counts = sparse.csr_array((np.ones(len(tags)), (sentences.codes, tags)), (len(sentences.found), size))
        moves = NGram.fit(Sentences(tags.astype(np.int32), list(range(size)), sentences.offsets, "words"))
        assert moves.fitting is not None
        emitted = counts.data @ np.log(counts.data / counts.sum(axis=0)[counts.indices])
        fitting = Fitting(
            moves.fitting.log_likelihood + emitted, len(tags), moves.fitting.parameters + counts.nnz - size
        )
        return cls(sentences.found, counts, moves), fitting

    def decode(self, sentences: Sentences) -> Integers:
        """Each word's tag."""
        priors, law, levels = self._tables
        laws = np.tile(law, (len(sentences.found), 1))
        for (numbers, counts, prior), keys in zip(levels, _keys(sentences.found), strict=True):
            seen = counts[
                np.fromiter(map(numbers.get, keys, repeat(len(numbers))), np.int64, len(keys))
            ].toarray()
            laws = (seen + prior * laws) / (seen.sum(axis=1, keepdims=True) + prior)
        words, tags = np.nonzero(laws >= _FAINT * laws.max(axis=1, keepdims=True))
        starts, codes = (
            np.searchsorted(words, np.arange(len(laws) + 1)),
            self._moves._vocabulary.find(list(range(len(law)))),
        )
        lattice = Lattice.of_choices(
            sentences.codes, sentences.offsets, starts, codes[tags], np.log(laws[words, tags] / priors[tags])
        )
        return lattice.codes[best_arcs(lattice, self._moves._automaton, _BEAM, _WIDTH)[0]] - codes[0]

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return {"counts": self._counts, "moves": self._moves}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], words: list[str], size: int) -> "ByHMM":
        """From a saved file, checked."""
        counts, moves = parts["counts"], parts["moves"]
        if not (
            sparse.issparse(counts)
            and counts.shape == (len(words), size)
            and ((counts.data > 0) & (counts.data < 2**53)).all()
            and counts.sum(axis=0).all()
            and moves.vocabulary[2:].tolist() == list(range(size))
        ):
            raise InputError("its counts are not consistent")
        return cls(words, counts, moves)

    @cached_property
    def _tables(self) -> tuple[Any, Any, list[tuple[dict[str, int], Matrix, float]]]:
        """The tags' law; that of rare words; and for each level its keys, their counts and its prior."""
        priors = self._counts.sum(axis=0) / self._counts.sum()
        rare, levels = (self._counts.sum(axis=1) <= _RARE).astype(float), []
        for level, keys in enumerate(_keys(self._words)):
            numbering: dict[str, int] = defaultdict(count().__next__)
            rows = np.fromiter(map(numbering.__getitem__, keys), np.int64, len(keys))
            shares, prior = (rare, _ENDING_PRIOR) if level <= _LONGEST else (np.ones(len(keys)), _WORD_PRIOR)
            adding = sparse.csr_array((shares, (rows, np.arange(len(keys)))), (len(numbering) + 1, len(keys)))
            levels.append((dict(numbering), adding @ self._counts, prior))
        law = rare @ self._counts + priors
        return priors, law / law.sum(), levels


def _keys(words: list[str]) -> list[list[str]]:
    """For each level, from coarse to fine, what each word is known by."""
    lower = list(map(str.lower, words))
    kinds = [
        "X" if word[:1].isupper() else "d" if word[:1].isdigit() else "-" if "-" in word else "x"
        for word in words
    ]
    endings = [
        [kind + word[-length:] for kind, word in zip(kinds, lower, strict=True)]
        for length in range(1, _LONGEST + 1)
    ]
    return [kinds, *endings, lower, words]
