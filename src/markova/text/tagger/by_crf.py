"""Tagging by a CRF over the spelling of each word and its neighbours."""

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
_PROPERTIES = 11
_TEMPLATES: list[Template] = [
    (),
    *(((0, own),) for own in range(_PROPERTIES)),
    *(((offset, _LOWER),) for offset in (-2, -1, 1, 2)),
    *(((offset, own),) for offset in (-1, 1) for own in (_SHAPE, _SUFFIX + 2, _SUFFIX + 3)),
    ((-1, _LOWER), (0, _LOWER)),
    ((0, _LOWER), (1, _LOWER)),
    ((-1, _SHAPE), (0, _SHAPE)),
    ((0, _LOWER), (1, _SUFFIX + 2)),
]
_REPEATS = re.compile(r"(.)(?=\1)")


class ByCRF:
    """`names` are the spellings that the labeller's properties number."""

    def __init__(self, labeller: Labeller, names: list[str]) -> None:
        self._labeller, self._numbers = labeller, dict(zip(names, count()))

    @classmethod
    def fit(cls, sentences: Sentences, tags: Integers, size: int, l2: float) -> tuple["ByCRF", Fitting]:
        """From each word's tag, of `size`."""
        numbering: dict[str, int] = defaultdict(count().__next__)
        tokens = _tokens(sentences, lambda names: map(numbering.__getitem__, names))
        settings = Settings(l2=l2, tol=1e-3).checked()
        labeller, fitting = Labeller.fit(
            _TEMPLATES, tokens, tags, np.ones((size + 1, size + 1), bool), settings
        )
        return cls(labeller, list(numbering)), fitting

    def decode(self, sentences: Sentences) -> Integers:
        """Each word's tag."""
        tokens = _tokens(sentences, lambda names: map(self._numbers.get, names, repeat(-1)))
        return best_paths(self._labeller.trellis(tokens))[0]

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return self._labeller.parts() | {"names": list(self._numbers)}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], words: list[str], size: int) -> "ByCRF":
        """From a saved file, checked."""
        return cls(Labeller.from_parts(parts, _PROPERTIES, size), list(map(str, parts["names"])))


def _tokens(sentences: Sentences, numbering: Callable[[Iterable[str]], Iterable[int]]) -> Tokens:
    """Each distinct word is looked at once."""
    lower = list(map(str.lower, sentences.found))
    suffixes = [[word[-length:] for word in lower] for length in range(1, 6)]
    prefixes = [[word[:length] for word in lower] for length in range(1, 5)]
    names = chain(lower, map(_shape, sentences.found), *suffixes, *prefixes)
    numbers = np.fromiter(numbering(names), np.int32, _PROPERTIES * len(lower))
    return Tokens(numbers.reshape(_PROPERTIES, -1).T.copy(), sentences.codes, sentences.offsets)


def _shape(word: str) -> str:
    """Xx for Cat, d.d for 3.14."""
    if word.isalpha() and word.islower():
        return "x"
    kinds = (
        "X" if each.isupper() else "x" if each.isalpha() else "d" if each.isdigit() else each for each in word
    )
    return _REPEATS.sub("", "".join(kinds))
