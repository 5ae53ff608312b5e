"""Tagging by a CRF over the spelling of each word and its neighbours, and the tags that each has taken.

In training, a word is known only by the other tenths of the data, so that the CRF learns how far to trust
that on new text.
"""

from typing import Any

import numpy as np

from markova.data.arrays import Integers
from markova.data.compiled import kernel
from markova.data.fitting import Fitting
from markova.engines.keys import Keys
from markova.engines.trellis import best_paths
from markova.hmm.crf.training import Settings
from markova.text.sentences import Sentences, numbered_characters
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
_MASK = 2**27 - 1
_PRIME = 0x100000001B3  # FNV's


class ByCRF:
    """`lexicon` has the two properties of known tags for each of `words`, and a last row for any other."""

    def __init__(self, labeller: Labeller, words: Keys, lexicon: Integers) -> None:
        self._labeller, self._words, self._lexicon = labeller, words, lexicon

    @classmethod
    def fit(cls, sentences: Sentences, tags: Integers, size: int, l2: float) -> tuple["ByCRF", Fitting]:
        """From each word's tag, of `size`."""
        spellings = _spellings(sentences.found)[sentences.codes]
        words = Keys.of(spellings[:, _LOWER])
        rows, folds = words.find(spellings[:, _LOWER]), np.arange(len(tags)) * _FOLDS // len(tags)
        known = np.empty((len(tags), 2), np.int32)
        for fold in range(_FOLDS):
            own = folds == fold
            known[own] = _lexicon(rows[~own], tags[~own], len(words), size)[rows[own]]
        tokens = Tokens(
            np.hstack([spellings, known]), np.arange(len(tags), dtype=np.int32), sentences.offsets
        )
        allowed, settings = np.ones((size + 1, size + 1), bool), Settings(l2=l2, tol=1e-2).checked()
        labeller, fitting = Labeller.fit(_TEMPLATES, tokens, tags, allowed, settings)
        return cls(labeller, words, _lexicon(rows, tags, len(words), size)), fitting

    def decode(self, sentences: Sentences) -> Integers:
        """Each word's tag."""
        spellings = _spellings(sentences.found)
        properties = np.hstack([spellings, self._lexicon[self._words.find(spellings[:, _LOWER])]])
        return best_paths(self._labeller.trellis(Tokens(properties, sentences.codes, sentences.offsets)))[0]

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return self._labeller.parts() | {"words": self._words.values, "lexicon": self._lexicon}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], words: list[str], size: int) -> "ByCRF":
        """From a saved file, checked."""
        known = Keys(parts["words"].ravel())
        lexicon = parts["lexicon"].astype(np.int32).reshape(len(known) + 1, 2)
        return cls(Labeller.from_parts(parts, _USUAL + 1, size), known, lexicon)


def _lexicon(words: Integers, tags: Integers, count: int, size: int) -> Integers:
    """For each word, its set of tags as a sum of random numbers, and its commonest tag; 0 if it has none."""
    pairs, counts = np.unique(words.astype(np.int64) * size + tags, return_counts=True)
    words, tags = np.divmod(pairs[np.argsort(-counts, kind="stable")], size)
    marks = np.random.default_rng(0).integers(_MASK, size=size)
    lexicon, (found, firsts) = np.zeros((count + 1, 2), np.int32), np.unique(words, return_index=True)
    lexicon[:, 0], lexicon[found, 1] = np.bincount(words, marks[tags], count + 1) % _MASK, tags[firsts] + 1
    return lexicon


def _spellings(words: list[str]) -> Integers:
    """A row of properties a word. Each is a 27-bit hash, whose rare collisions cost a tagger nothing."""
    codes, characters = numbered_characters("".join(words))
    forms = [[ord(each.lower()[0]), ord(_kind(each))] for each in characters]
    offsets = np.append(0, np.fromiter(map(len, words), np.int64, len(words)).cumsum())
    spellings = np.empty((len(words), _SPELLINGS), np.int32)
    _spell(codes, np.array(forms, np.int64).reshape(-1, 2), offsets, spellings)
    return spellings


def _kind(character: str) -> str:
    """A word's shape is its characters' kinds, without repeats: Xx for Cat, and d.d for 3.14."""
    return (
        "X"
        if character.isupper()
        else "x"
        if character.isalpha()
        else "d"
        if character.isdigit()
        else character
    )


@kernel(inline=True)
def _mixed(state: int, point: int) -> int:
    state = (state ^ point) * _PRIME
    return state ^ (state >> 23)


@kernel
def _spell(codes: Integers, forms: Integers, offsets: Integers, spellings: Integers) -> None:
    """`forms` has each character's lower case and its kind. Saved taggers depend on these hashes."""
    for word in range(len(spellings)):
        start, stop = offsets[word], offsets[word + 1]
        whole = shape = suffix = prefix = _PRIME
        for at in range(start, stop):
            whole = _mixed(whole, forms[codes[at], 0])
            if at == start or forms[codes[at], 1] != forms[codes[at - 1], 1]:
                shape = _mixed(shape, forms[codes[at], 1])
        spellings[word, _LOWER], spellings[word, _SHAPE] = whole & _MASK, shape & _MASK
        for length in range(1, _PREFIX - _SUFFIX + 1):
            if length <= stop - start:
                suffix = _mixed(suffix, forms[codes[stop - length], 0])
                prefix = _mixed(prefix, forms[codes[start + length - 1], 0])
            spellings[word, _SUFFIX + length] = suffix & _MASK
            if _PREFIX + length < _SPELLINGS:
                spellings[word, _PREFIX + length] = prefix & _MASK
