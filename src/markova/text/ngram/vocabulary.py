"""A model's tokens, and sentences as their codes between the start and end marks."""

from functools import cached_property
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.labels import Labels, natural_order
from markova.data.parts import Parts, summed
from markova.data.words import Lines
from markova.engines.grams import END, START
from markova.text.sentences import Sentences

MARKS = ("<s>", "</s>", "<unk>")
UNKNOWN = 2


class Marked(NamedTuple):
    """Sentences end to end, each from its START to its END."""

    codes: Integers  # int32
    offsets: Integers


class Vocabulary:
    """The three marks, and then the other tokens."""

    def __init__(self, tokens: Any) -> None:
        self.labels = Labels.of([*MARKS, *(token for token in tokens if token not in MARKS)], noun="token")

    @classmethod
    def of(cls, corpus: Parts[Sentences], wanted: Any = None) -> "Vocabulary":
        """All the tokens found, or the `wanted` ones, or so many of the commonest."""
        if wanted is not None and not isinstance(wanted, int | np.integer):
            if isinstance(wanted, str) or not np.iterable(wanted):
                raise InputError("vocabulary must be a list of tokens, or how many of the commonest to keep.")
            return cls(
                _in_order(list(wanted)) if isinstance(wanted, set | frozenset) else dict.fromkeys(wanted)
            )
        whole = cls(_in_order(corpus.total(attrgetter("found"), _distinct)))
        if wanted is None:
            return whole
        if wanted < 1:
            raise InputError(f"vocabulary must keep 1 token or more, not {wanted}.")
        counts = corpus.total(whole._counts, summed)
        commonest = np.argsort(-counts[len(MARKS) :], kind="stable")[:wanted]
        return cls(whole.labels.values[np.sort(commonest) + len(MARKS)])

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, tokens: list[Any]) -> Integers:
        """The int32 code of each token, UNKNOWN if it has none."""
        try:
            return np.fromiter(map(self._codes.get, tokens, repeat(UNKNOWN)), np.int32, len(tokens))
        except TypeError as error:
            raise InputError(f"Each token must be text, a number or a tuple of them ({error}).") from None

    def marked(self, sentences: Sentences) -> Marked:
        """Sentences with their marks, whether or not they came with them."""
        codes = np.empty(len(sentences.codes) + 2 * len(sentences), np.int32)
        offsets = np.zeros(len(sentences) + 1, np.int64)
        faulty = _mark(sentences.codes, sentences.offsets, self._table(sentences), codes, offsets)
        if faulty >= 0:
            raise InputError(
                f"There is a <s> or </s> in the middle of {sentences.where(faulty)}. "
                "They mark a sentence's start and end: cut it there, or rename them."
            )
        return Marked(codes[: offsets[-1]], offsets)

    def _table(self, sentences: Sentences) -> Integers:
        """`find` for the distinct tokens. A file's many words are numbered after ours, without a dict."""
        found, cut = sentences.found, sentences.lines is not None and sentences.split == "words"
        if not (cut and len(found) > max(1000, len(self) // 4) and self._spelled):
            return self.find(found)
        codes = Lines.of(self._spelled + "\n".join(found).encode()).coded()[0][len(self) :]
        return np.where(codes < len(self), codes, np.int32(UNKNOWN))

    @cached_property
    def _spelled(self) -> bytes | None:
        """The tokens, one a line, if each is a word."""
        words = list(self.labels)
        text = "".join(f"{word}\n" for word in words)
        return text.encode(errors="surrogatepass") if text.split() == words else None

    def _counts(self, sentences: Sentences) -> Array:
        own = np.bincount(sentences.codes, minlength=len(sentences.found))
        return np.bincount(self.find(sentences.found), own, len(self))

    @cached_property
    def _codes(self) -> dict[Any, int]:
        codes = self.labels._positions
        # A file spells a model's integer tokens as text.
        spelled = {str(token): code for token, code in codes.items() if type(token) is int}
        return spelled | codes if spelled else codes


def _distinct(parts: list[list[Any]]) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(parts)))


def _in_order(tokens: list[Any]) -> list[Any]:
    return [tokens[position] for position in natural_order(tokens)]


@kernel
def _mark(found: Integers, bounds: Integers, table: Integers, codes: Integers, offsets: Integers) -> int:
    """Returns the first sentence with a mark inside it, or -1."""
    size = 0
    for sentence in range(len(bounds) - 1):
        start, stop = bounds[sentence], bounds[sentence + 1]
        start += start < stop and table[found[start]] == START
        stop -= start < stop and table[found[stop - 1]] == END
        codes[size] = START
        for at in range(start, stop):
            size += 1
            codes[np.uint64(size)] = table[np.uint64(found[np.uint64(at)])]
            if codes[np.uint64(size)] <= END:
                return sentence
        codes[size + 1] = END
        size += 2
        offsets[sentence + 1] = size
    return -1
