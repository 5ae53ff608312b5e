"""`NGram`: a back-off language model."""

import math
from functools import cached_property, partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed, as_count, as_generator, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.files import PathLike
from markova.data.fitting import Fitting
from markova.data.model import Mapped, Model
from markova.data.parts import summed
from markova.engines.grams import END, START, Grams, count_grams, total_grams
from markova.text.corpus import corpus_of
from markova.text.ngram.backoff import MOST_ORDER, Trie
from markova.text.ngram.smoothing import Smoothing, smoothed
from markova.text.ngram.vocabulary import UNKNOWN, Vocabulary
from markova.text.sentences import Sentences, Split, joined, tokens_of

if TYPE_CHECKING:
    import polars as pl

    from markova.engines.trellis.lattice import Automaton


class Scored(NamedTuple):
    """All that scoring finds. The first three have a value a token, and one for each mark."""

    codes: Integers
    logs: Floats  # 0 at a start mark
    orders: Array  # the length of the n-gram that gave it
    offsets: Integers
    sentences: Sentences

    @property
    def tokens(self) -> int:
        """How many were predicted: all but the start marks."""
        return len(self.codes) - len(self.sentences)

    @property
    def totals(self) -> Floats:
        """Each sentence's log-probability."""
        return np.add.reduceat(self.logs, self.offsets[:-1])

    @property
    def perplexity(self) -> float:
        """exp(-log-likelihood / tokens)."""
        return _perplexity(self.logs.sum(), self.tokens)


class NGram(Model):
    """The law of a token given the `order` - 1 before it. Make one with `fit` or `read`.

    Sentences are a list of token lists, a list of lines of text, one token list, `Sequences`, a Dask bag, or
    the path of a FASTA file or of a text file with a sentence a line. Each is scored from <s> up to and with
    </s>, and a token outside the vocabulary counts as <unk>. Logarithms are natural.
    """

    kind = "NGram"

    def __init__(
        self,
        trie: Trie,
        vocabulary: Vocabulary,
        split: Split,
        smoothing: Smoothing | None = None,
        discounts: Floats | None = None,
        fitting: Fitting | None = None,
    ) -> None:
        self._trie, self._vocabulary, self._split = trie, vocabulary, split
        self._smoothing, self._discounts, self._fitting = smoothing, discounts, fitting

    @classmethod
    def fit(
        cls,
        sentences: Any,
        *,
        order: int = 3,
        split: Split | None = None,
        smoothing: Smoothing = "kneser-ney",
        prior: float | None = None,
        prune: int | list[int] = 0,
        vocabulary: Any = None,
    ) -> Self:
        """Count the sentences' n-grams and smooth them.

        Args:
            sentences: The corpus.
            order: The longest n-grams' length.
            split: Whether text is cut into "words", the default, or "characters".
            smoothing: Interpolated modified "kneser-ney", "witten-bell" or "additive".
            prior: The imagined count that additive smoothing gives every n-gram, 1 by default.
            prune: Drop n-grams of two or more tokens that occur at most so often. A list has a count for
                each order from 1, begins with 0 and never falls; its last serves the remaining orders.
            vocabulary: The tokens to know, or how many of the commonest. The rest become <unk>.
        """
        if as_count(order, "order", 1) > MOST_ORDER:
            raise InputError(f"order is {order:,}, and the limit is {MOST_ORDER}.")
        if smoothing not in get_args(Smoothing):
            raise InputError(
                f"smoothing must be one of {listed(get_args(Smoothing))}, not {quoted(smoothing)}."
            )
        if prior is not None and smoothing != "additive":
            raise InputError("prior belongs to smoothing='additive'.")
        if prior is not None and not (isinstance(prior, Real) and 1e-100 < prior < 1e100):
            raise InputError(f"prior must be a positive number, not {quoted(prior)}.")
        dropped = _thresholds(prune, int(order))
        corpus = corpus_of(sentences, split)
        splits, sizes = zip(*corpus.each(_extent), strict=True)
        if not any(sizes):
            raise InputError("There are no tokens to train on.")
        known, split = Vocabulary.of(corpus, vocabulary), splits[0]
        grams = corpus.total(partial(_grams, known, int(order)), total_grams)
        del corpus
        tokens = int(grams[0].counts[END:].sum(dtype=np.int64))
        given = (grams.pop(0) for _ in range(len(grams)))  # so that each order is let go once it is used
        trie, discounts, total = smoothed(given, smoothing, float(prior or 1), dropped)
        fitting = Fitting(total, tokens, len(trie.codes) - 2)
        return cls(trie, known, split, smoothing, discounts if smoothing == "kneser-ney" else None, fitting)

    @classmethod
    def read(cls, path: PathLike, *, split: Split = "words") -> Self:
        """Open an ARPA file. `split` says how the model is to cut text."""
        from markova.text.ngram.arpa_reading import read_arpa

        return cls(*read_arpa(path, Sentences.of([], split).split), split)

    def write(self, path: PathLike) -> None:
        """Write an ARPA file. A character model's space is spelled <space>."""
        from markova.text.ngram.arpa_writing import write_arpa

        write_arpa(self._trie, list(self._vocabulary.labels), path)

    @property
    def order(self) -> int:
        """The longest n-grams' length."""
        return self._trie.order

    @property
    def vocabulary(self) -> Array:
        """The tokens that can come: </s>, <unk> and the rest."""
        return self._vocabulary.labels.values[END:]

    @property
    def sizes(self) -> Integers:
        """How many n-grams of each order it holds."""
        return np.diff(self._trie.levels)

    @property
    def split(self) -> Split:
        """Whether it cuts text into "words" or "characters"."""
        return self._split

    @property
    def smoothing(self) -> Smoothing | None:
        """How it was smoothed. An ARPA file does not say."""
        return self._smoothing

    @property
    def discounts(self) -> Floats | None:
        """Kneser-Ney's discounts: a row an order, for counts of 1, 2, and 3 or more."""
        return None if self._discounts is None else frozen(self._discounts)

    @property
    def fitting(self) -> Fitting | None:
        """The fit to its own corpus, with a parameter an n-gram. Compare models on other text."""
        return self._fitting

    def log_likelihood(self, sentences: Any) -> float:
        """The log-probability of all the sentences."""
        return self._total(sentences)[0]

    def perplexity(self, sentences: Any) -> float:
        """exp(-log-likelihood / tokens), counting each token and one end mark a sentence."""
        return _perplexity(*self._total(sentences))

    def score(self, sentences: Any) -> Floats | float:
        """Each sentence's log-probability."""
        scored = self._scored(sentences)
        return float(scored.totals[0]) if scored.sentences.single else scored.totals

    def score_tokens(self, sentences: Any) -> Any:
        """For each sentence, the log-probability of each token and then of its end."""
        scored = self._scored(sentences)
        offsets = scored.offsets - np.arange(len(scored.offsets))
        return scored.sentences.cut(scored.logs[scored.codes != START], offsets)

    def predict(self, context: Any = (), *, start: bool = True) -> Floats:
        """The law of the token after a text or token list, in the order of `vocabulary`.

        The context is the beginning of a sentence, unless `start` is false.
        """
        return np.exp(self._trie.next_logs(self._history(context, start))[END:])

    def suggest(self, context: Any = (), *, n: int = 10, start: bool = True) -> "pl.DataFrame":
        """The `n` most probable next tokens and their probabilities."""
        law = self.predict(context, start=start)
        best = np.argsort(-law, kind="stable")[: as_count(n, "n")]
        return frame_of({"token": self.vocabulary[best], "probability": law[best]})

    def sample(self, count: int = 1, *, longest: int = 10_000, seed: Seed = None) -> list[list[Any]]:
        """Sentences from the model's own law, as token lists, cut off after `longest` tokens."""
        generator = as_generator(seed)
        return [self._continued([], longest, 1, True, generator) for _ in range(as_count(count, "count"))]

    def generate(
        self, prompt: Any = "", *, temperature: float = 1.0, longest: int = 200, seed: Seed = None
    ) -> str:
        """The prompt and the rest of its sentence, as text: at most `longest` more tokens, and never <unk>.

        Probabilities are raised to 1 / `temperature`. At 0 it always takes the most probable token.
        """
        if not (isinstance(temperature, Real) and 0 <= temperature < math.inf):
            raise InputError(f"temperature must be a number of 0 or more, not {quoted(temperature)}.")
        tokens = tokens_of(prompt, self._split)
        more = self._continued(tokens, longest, float(temperature), False, as_generator(seed))
        return joined([*tokens, *more], self._split)

    def summary(self) -> "pl.DataFrame":
        """A row an order: its n-grams and discounts."""
        columns: dict[str, Any] = {"order": np.arange(1, self.order + 1), "ngrams": self.sizes}
        if self._discounts is not None:
            columns |= zip(("discount_1", "discount_2", "discount_3+"), self._discounts.T, strict=True)
        return frame_of(columns)

    @cached_property
    def _automaton(self) -> "Automaton":
        """The model for a lattice, whose codes `_vocabulary.find` gives."""
        from markova.engines.trellis.lattice import Automaton

        return Automaton.of(len(self._vocabulary), *self._trie[1:])

    def _total(self, sentences: Any) -> tuple[float, int]:
        return corpus_of(sentences, self._split).total(self._part_total, summed)

    def _part_total(self, sentences: Sentences) -> tuple[float, int]:
        scored = self._scored(sentences)
        return float(scored.logs.sum()), scored.tokens

    def _scored(self, sentences: Any) -> Scored:
        sentences = Sentences.of(sentences, self._split)
        codes, offsets = self._vocabulary.marked(sentences)
        return Scored(codes, *self._trie.scores(codes), offsets, sentences)

    def _history(self, context: Any, start: bool) -> list[int]:
        codes: list[int] = self._vocabulary.find(tokens_of(context, self._split)).tolist()
        if END in codes or START in codes[1:]:
            raise InputError("A context lies within one sentence, so it cannot hold </s> or a second <s>.")
        return [START, *codes] if start and START not in codes else codes

    def _continued(
        self,
        prompt: list[Any],
        longest: int,
        temperature: float,
        unknown: bool,
        generator: np.random.Generator,
    ) -> list[Any]:
        history = self._history(prompt, True)
        given = len(history)
        for _ in range(as_count(longest, "longest")):
            logs = self._trie.next_logs(history)
            logs[[START] if unknown else [START, UNKNOWN]] = -np.inf
            code = int(logs.argmax())
            if temperature > 1e-100 and code != START:
                below = np.exp((logs - logs[code]) / temperature).cumsum()
                code = int(below.searchsorted(generator.random() * below[-1], side="right"))
            if code <= END:
                break
            history.append(code)
        return self._vocabulary.labels.values[history[given:]].tolist()

    def _headline(self) -> str:
        tokens = counted(len(self._vocabulary) - UNKNOWN - 1, self._split.removesuffix("s"))
        method = f", {self._smoothing.title()} smoothing" if self._smoothing else ""
        return f"NGram of order {self.order} over {tokens}, with {len(self._trie.codes):,} n-grams{method}"

    def _parts(self) -> dict[str, Any]:
        names = ("split", "smoothing", "discounts", "fitting")
        arrays = {name: Mapped(array) for name, array in self._trie._asdict().items()}
        return {name: getattr(self, name) for name in names} | {"tokens": self.vocabulary.tolist(), **arrays}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        known, discounts = Vocabulary(parts["tokens"]), parts["discounts"]
        trie = Trie(*(parts[name] for name in Trie._fields)).checked(len(known))
        if parts["smoothing"] not in (None, *get_args(Smoothing)) or parts["split"] not in get_args(Split):
            raise InputError("its smoothing or split is unknown")
        discounts = None if discounts is None else np.reshape(discounts, (trie.order, 3)).astype(float)
        return cls(trie, known, parts["split"], parts["smoothing"], discounts, parts["fitting"])


def _extent(sentences: Sentences) -> tuple[Split, int]:
    return sentences.split, len(sentences.codes)


def _grams(known: Vocabulary, order: int, sentences: Sentences) -> list[Grams]:
    return list(count_grams(known.marked(sentences).codes, len(known), order))


def _perplexity(total: float, tokens: int) -> float:
    if not tokens:
        raise InputError("There are no sentences to score.")
    with np.errstate(over="ignore"):
        return float(np.exp(-total / tokens))


def _thresholds(prune: Any, order: int) -> list[int]:
    """The largest count to drop in each order. If they never fall, what is kept has its prefix and suffix."""
    counts = [as_count(count, "prune") for count in (prune if np.iterable(prune) else [0, prune])]
    if not counts or counts[0] or counts != sorted(counts) or (np.iterable(prune) and len(counts) > order):
        raise InputError(
            f"prune must list at most {counted(order, 'count')}, one an order, that begin with 0 and never "
            f"fall, not {quoted(prune)}. To drop rare tokens, give a vocabulary."
        )
    return [min(count, 2**31) for count in (counts + counts[-1:] * order)[:order]]
