"""`Segmenter`: cut text that has no spaces into words."""

import re
from collections import Counter
from functools import cache
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from markova.data.arrays import Integers
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.fitting import Fitting
from markova.data.model import Model
from markova.data.parallel import map_parts
from markova.text.dictionary import Dictionary, as_texts, offsets_of
from markova.text.segmenter.characters import GLUED, Text
from markova.text.segmenter.corpus import Agreement, as_segmented, ends_of
from markova.text.segmenter.hmm import WordHMM
from markova.text.segmenter.pieces import pieces_of
from markova.text.segmenter.words import keep_whole, table_of

if TYPE_CHECKING:
    import polars as pl

    from markova.text.segmenter.crf import CharacterCRF

Method = Literal["crf", "hmm"]

_NOVELTY, _FINENESS = 0.05, 3.0  # for a dictionary that comes without a corpus
_PART = 20_000  # characters whose tables fit the processor's cache


class Segmenter(Model):
    """Cuts Chinese text into words. Make one with `default`, `fit` or `from_dictionary`.

    The pieces always join to the text, exactly. A run of white space is one piece, and so is a number, a
    word in Latin letters, or an emoji with its modifiers. Width and letter case make no difference.
    """

    kind = "Segmenter"

    def __init__(
        self,
        cutter: "WordHMM | CharacterCRF",
        runs: bool = True,
        fitting: Fitting | None = None,
        added: dict[str, bool] | None = None,
    ) -> None:
        self._cutter, self._runs, self._fitting, self._added = cutter, runs, fitting, added or {}
        self._forced, self._joined = (
            table_of(Text.of(words, False), np.zeros(len(words))) if words else None
            for words in (
                [word for word, own in self._added.items() if own is force] for force in (True, False)
            )
        )
        # Where a long text can be dealt out to threads with no change in the result.
        self._pause = re.compile(
            f"[\n{'' if any('。' in word for word in self._added) else '。'}](?=[一-鿿\\w])"
        )

    @staticmethod
    @cache
    def default() -> "Segmenter":
        """A lattice of jieba's words, with a character HMM for new ones. Needs the text extra."""
        return Segmenter(WordHMM(Dictionary.default(), _NOVELTY, _FINENESS))

    @classmethod
    def from_dictionary(cls, words: Any) -> Self:
        """The same from a dict of words' counts, a list of words, or a file of `word [count [tag]]` lines."""
        return cls(_guide(words))

    @classmethod
    def fit(
        cls,
        sentences: Any,
        *,
        method: Method = "crf",
        dictionary: Any = None,
        l2: float = 0.1,
        l1: float = 0.0,
        iterations: int = 300,
    ) -> Self:
        """Learn to cut as a corpus does.

        Args:
            sentences: Lists of words, lines with spaces between the words, or the path of a file of such
                lines, of word/tag lines or of CoNLL-U.
            method: A "crf" over characters, or an "hmm" over words, which is quicker and less accurate.
            dictionary: More words for the CRF to consult: `Segmenter.default()`, or what `from_dictionary`
                takes. It learns how far to trust them, so they may follow other conventions.
            l2: The CRF's penalty on the squares of its weights.
            l1: Its penalty on their sizes, which makes the model smaller.
            iterations: The most that its training takes.
        """
        if method not in ("crf", "hmm"):
            raise InputError(f"method must be 'crf' or 'hmm', not {quoted(method)}.")
        if method == "hmm" and dictionary is not None:
            raise InputError("Only the CRF consults a dictionary. To add words to an HMM, use with_words.")
        corpus = as_segmented(sentences)
        if max(map(len, corpus), default=0) < 2:
            raise InputError("No sentence has two words. Training needs text with spaces between its words.")
        words = list(chain.from_iterable(corpus))
        cut = ends_of(words)[Text.of(list(map("".join, corpus)), True).joints[1:] == GLUED]
        runs = bool(10 * cut.sum() <= len(cut))  # not in Thai, say, where a run of letters is many words
        if method == "hmm":
            return cls(WordHMM.fit(Dictionary.counted(Counter(words))), runs)
        from markova.hmm.crf.training import Settings
        from markova.text.segmenter.crf import CharacterCRF

        settings = Settings(l2, l1, iterations, tol=1e-3, all_pairs=True).checked()
        crf, fitting = CharacterCRF.fit(
            corpus, runs, [] if dictionary is None else [_guide(dictionary)], settings
        )
        return cls(crf, runs, fitting)

    def with_words(self, words: Any, *, force: bool = True) -> Self:
        """A segmenter that also keeps these words whole: a list, or a file with one a line.

        Where added words overlap, the leftmost and then the longest wins. Without `force`, a word only joins
        pieces and never moves a cut, so that adding 和服 leaves 产品/和/服务 alone.
        """
        added = self._added | dict.fromkeys(Dictionary.of(words).words, bool(force))
        return type(self)(self._cutter, self._runs, self._fitting, added)

    @property
    def method(self) -> str:
        """Whether it is a "crf" or an "hmm"."""
        return self._cutter.method

    @property
    def added(self) -> list[str]:
        """The words from `with_words`."""
        return list(self._added)

    @property
    def fitting(self) -> Fitting | None:
        """How a CRF's training went."""
        return self._fitting

    def cut(self, text: Any) -> Any:
        """The pieces of a text, as a list of strings. Many texts give a list of such lists."""
        texts, single = as_texts(text)
        if single and len(text) <= _PART:
            return self._cut(texts)[0]
        if max(map(len, texts), default=0) <= 2 * _PART:
            lists = self._cut_in_parts(texts)
        else:
            chunks = [self._chunks(text) for text in texts]
            lists = self._cut_in_parts(list(chain.from_iterable(chunks)))
            for first, stop in pairwise(offsets_of(chunks).tolist()):
                for later in lists[first + 1 : stop]:
                    lists[first] += later
            lists = [lists[first] for first in offsets_of(chunks)[:-1]]
        return lists[0] if single else lists

    def spans(self, text: Any) -> Any:
        """Each piece's start and stop in its text, as an array of two columns. Many texts give a list."""

        def rows(pieces: list[str]) -> Integers:
            return np.column_stack([(offsets := offsets_of(pieces))[:-1], offsets[1:]])

        return rows(self.cut(text)) if isinstance(text, str) else list(map(rows, self.cut(text)))

    def score(self, sentences: Any) -> dict[str, Any]:
        """Word `f1`, `precision` and `recall` against segmented text, in any form that `fit` takes.

        `new_rate` is the share of words that the model does not know, other than numbers and punctuation, and
        `new_recall` is their recall.
        """
        return self._agreement(sentences).figures()

    def summary(self) -> "pl.DataFrame":
        """Its dictionary: each word and its count, commonest first."""
        return self._commonest(len(self._cutter.dictionary.words))

    def _preview(self) -> "pl.DataFrame":
        return self._commonest(10)

    def _commonest(self, most: int) -> "pl.DataFrame":
        words, counts = self._cutter.dictionary
        order = np.argsort(-counts, kind="stable")[:most]
        return frame_of({"word": [words[at] for at in order.tolist()], "count": counts[order]})

    def _agreement(self, sentences: Any) -> Agreement:
        if not (gold := as_segmented(sentences)):
            raise InputError("There are no words to score.")
        known = {*self._cutter.dictionary.words, *self._added}
        return Agreement.of(gold, self.cut(list(map("".join, gold))), known)

    def _chunks(self, text: str) -> list[str]:
        cuts = [0]
        while found := self._pause.search(text, cuts[-1] + _PART):
            cuts.append(found.end())
        return [text[a:b] for a, b in pairwise([*cuts, len(text)])]

    def _cut_in_parts(self, texts: list[str]) -> list[list[str]]:
        offsets = offsets_of(texts)
        firsts = np.unique([0, *np.searchsorted(offsets, np.arange(0, offsets[-1], _PART)), len(texts)])
        parts = map_parts(self._cut, [texts[a:b] for a, b in pairwise(firsts.tolist())])
        return list(chain.from_iterable(parts))

    def _cut(self, texts: list[str]) -> list[list[str]]:
        text = Text.of(texts, self._runs)
        if not len(text.points):
            return [[] for _ in texts]
        if self._forced is not None:
            keep_whole(self._forced, text)
        ends = self._cutter.ends(text)
        if self._joined is not None:
            keep_whole(self._joined, text, ends)
        pieces, counts = pieces_of(text, ends)
        return [pieces] if len(texts) == 1 else [pieces[a:b] for a, b in pairwise(counts)]

    def _headline(self) -> str:
        model = "a CRF over characters" if self.method == "crf" else "an HMM over words"
        added = f" and {len(self._added):,} added" if self._added else ""
        return f"Segmenter: {model}, with {counted(len(self._cutter.dictionary.words), 'word')}{added}"

    def _parts(self) -> dict[str, Any]:
        added = {"added": self.added, "forced": np.array(list(self._added.values()), np.bool_)}
        return {
            "method": self.method,
            "model": self._cutter.parts(),
            "runs": self._runs,
            "fitting": self._fitting,
        } | added

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        added = dict(zip(Dictionary.of(list(parts["added"])).words, map(bool, parts["forced"]), strict=True))
        if parts["method"] == "hmm":
            return cls(WordHMM.from_parts(parts["model"]), bool(parts["runs"]), None, added)
        from markova.text.segmenter.crf import CharacterCRF

        return cls(CharacterCRF.from_parts(parts["model"]), bool(parts["runs"]), parts["fitting"], added)


def _guide(words: Any) -> WordHMM:
    if isinstance(words, Segmenter):
        return words._cutter if isinstance(words._cutter, WordHMM) else words._cutter.guides[0]
    dictionary = Dictionary.of(words)
    if not dictionary.words:
        raise InputError("The dictionary has no words.")
    return WordHMM(dictionary, _NOVELTY)
