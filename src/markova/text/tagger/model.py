"""`Tagger`: a tag for each word."""

from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from markova.data.arrays import Array, Flags, Integers
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.model import Model
from markova.hmm.crf.labelling import coded_labels
from markova.hmm.crf.training import MOST_STATES
from markova.text.conll import read_tagged
from markova.text.sentences import Sentences
from markova.text.tagger.by_crf import ByCRF
from markova.text.tagger.by_hmm import ByHMM
from markova.text.tagger.raw_text import words_of

if TYPE_CHECKING:
    import polars as pl

_METHODS: dict[str, type[ByCRF | ByHMM]] = {"crf": ByCRF, "hmm": ByHMM}


class Marked(NamedTuple):
    """A tagger's answers beside the right ones, with a value a word."""

    given: Array
    right: Array
    unseen: Flags  # not in the training data

    def figures(self) -> dict[str, Any]:
        """The accuracy on all words and on unseen ones, by name."""
        hits = self.given == self.right
        unseen = float(hits[self.unseen].mean()) if self.unseen.any() else None
        return {
            "accuracy": float(hits.mean()),
            "words": len(hits),
            "unseen_accuracy": unseen,
            "unseen": int(self.unseen.sum()),
        }


class Tagger(Model):
    """Tags words with their parts of speech, or with any other labels. Make one with `fit`."""

    kind = "Tagger"

    def __init__(
        self, decoder: ByCRF | ByHMM, words: list[str], tags: Labels, counts: Integers, fitting: Fitting
    ) -> None:
        self._decoder, self._words, self._labels, self._counts, self._fitting = (
            decoder,
            words,
            tags,
            counts,
            fitting,
        )

    @classmethod
    def fit(
        cls, sentences: Any, tags: Any = None, *, method: Literal["crf", "hmm"] = "crf", l2: float = 0.2
    ) -> Self:
        """Learn from lists of words and of their tags, from lists of (word, tag), or from a tagged file.

        Args:
            sentences: Lists of words; or the path of a file that `read_tagged` reads.
            tags: A tag for each word.
            method: A CRF is more accurate, and a second-order HMM trains at once.
            l2: The CRF's penalty on squared weights.
        """
        if method not in ("crf", "hmm"):
            raise InputError(f"method must be 'crf' or 'hmm', not {quoted(method)}.")
        corpus, codes, labels = _examples(sentences, tags)
        if len(labels) > MOST_STATES:
            raise InputError(f"There are {len(labels):,} different tags, and the limit is {MOST_STATES:,}.")
        if list(labels) == ["_"]:
            raise InputError("Every tag is '_', so that column is empty. Choose another column.")
        decoder, fitting = (
            ByCRF.fit(corpus, codes, len(labels), l2)
            if method == "crf"
            else ByHMM.fit(corpus, codes, len(labels))
        )
        return cls(decoder, corpus.found, labels, np.bincount(codes), fitting)

    @property
    def tags(self) -> Array:
        """The tags that it knows."""
        return self._labels.values

    @property
    def method(self) -> str:
        """Either "crf" or "hmm"."""
        return "crf" if isinstance(self._decoder, ByCRF) else "hmm"

    @property
    def fitting(self) -> Fitting:
        """The fit. A CRF's likelihood is of the tags given the words, and an HMM's of both."""
        return self._fitting

    def tag(self, words: Any) -> list[Any]:
        """The tags of a list of words, or a list of them for each of many such lists."""
        if isinstance(words, str | PathLike):
            raise InputError(
                "tag takes a list of words. For running text use tag_text, or tag(tagger.split(text))."
            )
        sentences = _as_words(words)
        found = self._labels.take(self._decoder.decode(sentences)).tolist()
        return found if sentences.single else [found[a:b] for a, b in pairwise(sentences.offsets.tolist())]

    def split(self, text: str) -> list[str]:
        """A sentence's words, with punctuation and clitics cut off as in the training data."""
        if not isinstance(text, str):
            raise InputError(f"Expected a sentence as text, not {quoted(text)}.")
        return words_of(text, self._known)

    def tag_text(self, text: Any) -> list[Any]:
        """(word, tag) pairs for a sentence of running text, or a list of them for each of many."""
        single = isinstance(text, str) or not np.iterable(text)
        sentences = [self.split(line) for line in ([text] if single else text)]
        pairs = [list(zip(*both, strict=True)) for both in zip(sentences, self.tag(sentences), strict=True)]
        return pairs[0] if single else pairs

    def accuracy(self, sentences: Any, tags: Any = None) -> float:
        """The share of words that get their right tag, on data in any of the forms that `fit` takes."""
        return self._marked(sentences, tags).figures()["accuracy"]

    def summary(self) -> "pl.DataFrame":
        """How many words of the training data had each tag."""
        return frame_of({"tag": self.tags, "words": self._counts, "share": self._counts / self._counts.sum()})

    def _marked(self, sentences: Any, tags: Any = None) -> Marked:
        corpus, codes, labels = _examples(sentences, tags)
        unseen = np.array([word not in self._known for word in corpus.found])
        given = self._labels.take(self._decoder.decode(corpus))
        return Marked(given.astype(object), labels.take(codes).astype(object), unseen[corpus.codes])

    @cached_property
    def _known(self) -> set[str]:
        return set(self._words)

    def _headline(self) -> str:
        words = counted(int(self._counts.sum()), "word")
        return f"Tagger ({self.method.upper()}) with {counted(len(self._labels), 'tag')}, from {words}"

    def _parts(self) -> dict[str, Any]:
        own = {"words": self._words, "tags": self._labels, "counts": self._counts, "fitting": self._fitting}
        return own | {"method": self.method, "decoder": self._decoder.parts()}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        words, tags = list(map(str, parts["words"])), Labels.of(parts["tags"], len(parts["counts"]), "tag")
        decoder = _METHODS[parts["method"]].from_parts(parts["decoder"], words, len(tags))
        return cls(
            decoder, words, tags, parts["counts"].astype(np.int64).reshape(len(tags)), parts["fitting"]
        )


def _as_words(words: Any) -> Sentences:
    """A flat list is one sentence, whatever its words hold."""
    if not np.iterable(words):
        raise InputError(f"Expected a list of words, not {quoted(words)}.")
    items = list(words)
    single = bool(items) and (isinstance(items[0], str) or not np.iterable(items[0]))
    sentences = Sentences.of_lists([items] if single else items, single=single)
    if set(map(type, sentences.found)) - {str}:
        return replace(sentences, found=list(map(str, sentences.found)))
    return sentences


def _examples(sentences: Any, tags: Any) -> tuple[Sentences, Integers, Labels]:
    if tags is None and isinstance(sentences, str | PathLike):
        sentences, tags = read_tagged(sentences)
    elif tags is None:
        try:
            pairs = [[(word, tag) for word, tag in map(_pair, sentence)] for sentence in sentences]
        except (TypeError, ValueError):
            raise InputError("Without tags, each sentence must be a list of (word, tag) pairs.") from None
        sentences, tags = ([[pair[side] for pair in sentence] for sentence in pairs] for side in (0, 1))
    corpus = _as_words(sentences)
    codes, labels = coded_labels(
        [tags] if corpus.single else tags, np.diff(corpus.offsets).tolist(), noun="tag"
    )
    if not len(codes):
        raise InputError("There are no tagged words.")
    return corpus, codes, labels


def _pair(item: Any) -> Any:
    return () if isinstance(item, str) else item  # a word of two letters is no pair
