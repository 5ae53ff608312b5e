"""Tagging by a CRF over the spelling of each word and its neighbours, and the tags that each has taken.

In training, a word is known only by the other tenths of the data, so that the CRF learns how far to trust
that on new text.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, count, repeat
from typing import Any

import numpy as np

from markova.data.arrays import Integers
from markova.data.fitting import Fitting
from markova.engines.trellis import best_paths
from markova.hmm.crf.training import Settings
from markova.text.sentences import Sentences
from markova.text.templates import Labeller, Template, Tokens

_LOWER, _SHAPE, _SUFFIX, _PREFIX = 0, 1, 1, 6  # the affix of n letters is that property plus n
_TAKES, _USUAL = 11, 12  # the set of a word's known tags, and the commonest
_SPELLINGS, _FOLDS = 11, 10
_TEMPLATES: list[Template] = [
    (),
    *(((0, own),) for own in range(_USUAL + 1)),
    *(((offset, _LOWER),) for offset in (-2, -1, 1, 2)),
    *(((offset, own),) for offset in (-1, 1) for own in (_SHAPE, _SUFFIX + 2, _SUFFIX + 3)),
    ((-1, _LOWER), (0, _LOWER)),
    ((0, _LOWER), (1, _LOWER)),
    ((-1, _SHAPE), (0, _SHAPE)),
    ((0, _LOWER), (1, _SUFFIX + 2)),
    *(((offset, own),) for offset, own in ((1, _TAKES), (1, _USUAL), (2, _USUAL))),
    *(((0, own), (offset, _USUAL)) for offset in (-1, 1) for own in (_LOWER, _TAKES)),
]
_REPEATS = re.compile(r"(.)(?=\1)")


class ByCRF:
    """`names` are the spellings that the labeller's properties number.

    `lexicon` has the two properties of known tags for each name, and a last row for an unknown word.
    """

    def __init__(self, labeller: Labeller, names: list[str], lexicon: Integers) -> None:
        self._labeller, self._numbers, self._lexicon = labeller, dict(zip(names, count())), lexicon

    @classmethod
    def fit(cls, sentences: Sentences, tags: Integers, size: int, l2: float) -> tuple["ByCRF", Fitting]:
        """From each word's tag, of `size`."""
        numbering: dict[str, int] = defaultdict(count().__next__)
        spellings = _spellings(sentences, lambda names: map(numbering.__getitem__, names))[sentences.codes]
        words, folds = spellings[:, _LOWER], np.arange(len(tags)) * _FOLDS // len(tags)
        known = np.empty((len(tags), 2), np.int32)
        for fold in range(_FOLDS):
            own = folds == fold
            known[own] = _lexicon(words[~own], tags[~own], len(numbering), size)[words[own]]
        tokens = Tokens(
            np.hstack([spellings, known]), np.arange(len(tags), dtype=np.int32), sentences.offsets
        )
        allowed, settings = np.ones((size + 1, size + 1), bool), Settings(l2=l2, tol=1e-2).checked()
        labeller, fitting = Labeller.fit(_TEMPLATES, tokens, tags, allowed, settings)
        return cls(labeller, list(numbering), _lexicon(words, tags, len(numbering), size)), fitting

    def decode(self, sentences: Sentences) -> Integers:
        """Each word's tag."""
        spellings = _spellings(sentences, lambda names: map(self._numbers.get, names, repeat(-1)))
        properties = np.hstack([spellings, self._lexicon[spellings[:, _LOWER]]])
        return best_paths(self._labeller.trellis(Tokens(properties, sentences.codes, sentences.offsets)))[0]

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return self._labeller.parts() | {"names": list(self._numbers), "lexicon": self._lexicon}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], words: list[str], size: int) -> "ByCRF":
        """From a saved file, checked."""
        names = list(map(str, parts["names"]))
        lexicon = parts["lexicon"].astype(np.int32).reshape(len(names) + 1, 2)
        return cls(Labeller.from_parts(parts, _USUAL + 1, size), names, lexicon)


def _spellings(sentences: Sentences, numbering: Callable[[Iterable[str]], Iterable[int]]) -> Integers:
    """A row of properties for each distinct word."""
    lower = list(map(str.lower, sentences.found))
    suffixes = [[word[-length:] for word in lower] for length in range(1, 6)]
    prefixes = [[word[:length] for word in lower] for length in range(1, 5)]
    names = chain(lower, map(_shape, sentences.found), *suffixes, *prefixes)
    return np.fromiter(numbering(names), np.int32, _SPELLINGS * len(lower)).reshape(_SPELLINGS, -1).T.copy()


def _lexicon(words: Integers, tags: Integers, names: int, size: int) -> Integers:
    """For each name, its set of tags as a sum of random numbers, and its commonest tag; 0 if it has none."""
    pairs, counts = np.unique(words.astype(np.int64) * size + tags, return_counts=True)
    words, tags = np.divmod(pairs[np.argsort(-counts, kind="stable")], size)
    marks = np.random.default_rng(0).integers(2**27, size=size)
    lexicon, (found, firsts) = np.zeros((names + 1, 2), np.int32), np.unique(words, return_index=True)
    lexicon[:, 0], lexicon[found, 1] = np.bincount(words, marks[tags], names + 1) % 2**27, tags[firsts] + 1
    return lexicon


def _shape(word: str) -> str:
    """Xx for Cat, d.d for 3.14."""
    if word.isalpha() and word.islower():
        return "x"
    kinds = (
        "X" if each.isupper() else "x" if each.isalpha() else "d" if each.isdigit() else each for each in word
    )
    return _REPEATS.sub("", "".join(kinds))
