"""`CRF`: the law of a sequence's labels, given any features of its steps."""

from collections import defaultdict
from functools import cached_property
from itertools import chain, count, repeat
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers, Matrix, as_count, frozen
from markova.data.display import frame_of
from markova.data.encoding import encode, recode
from markova.data.errors import InputError, counted, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.model import Model
from markova.engines import trellis as engine
from markova.hmm.crf.features import Features, as_sequences, numbered
from markova.hmm.crf.training import Settings, train
from markova.hmm.crf.weights import Weights

if TYPE_CHECKING:
    import polars as pl


class CRF(Model):
    """A linear-chain conditional random field (Lafferty, McCallum and Pereira, 2001). Make one with `fit`.

    Features are many sequences of steps, or one. A step is a list of strings, or a dict as python-crfsuite
    takes it: {"word": "cat"} is the feature "word:cat", {"length": 3} has a value, and dicts and lists nest.
    Features that the training data lacked are passed over.
    """

    kind = "CRF"

    def __init__(self, weights: Weights, features: list[str], states: Labels, fitting: Fitting) -> None:
        self._weights, self._features, self._labels, self._fitting = weights, features, states, fitting

    @classmethod
    def fit(
        cls,
        features: Any,
        labels: Any,
        *,
        l2: float = 1.0,
        l1: float = 0.0,
        forbidden: Any = (),
        states: Any = None,
        all_pairs: bool = False,
        iterations: int = 1000,
        tol: float = 1e-5,
    ) -> Self:
        """Minimise -log P(labels | features) + l2 |w|² + l1 |w|.

        Args:
            features: The sequences.
            labels: A label for each of their steps.
            l2: The penalty on squared weights, CRFsuite's c2.
            l1: The penalty on their sizes, CRFsuite's c1. It sets many to 0, which leave the model.
            forbidden: Pairs (from, to) that no path may take. None stands for the start or the end.
            states: All the labels, in order.
            all_pairs: Give a feature a weight for every label, and not only for those that it came with.
            iterations: The most steps to take.
            tol: Stop once ten steps lower the loss by less than this share of it.
        """
        settings = Settings(l2, l1, iterations, tol, all_pairs).checked()
        sequences, single = as_sequences(features)
        numbering: dict[str, int] = defaultdict(count().__next__)
        known = None if states is None else Labels.of(states, noun="label")
        codes, known = coded_labels([labels] if single else labels, list(map(len, sequences)), known)
        if not len(codes):
            raise InputError("There are no steps to train on.")
        found = numbered(sequences, lambda names: map(numbering.__getitem__, names))
        allowed = _allowed(forbidden, known)
        if (broken := _breaks(codes, found.offsets, allowed)).any():
            sequence = int(np.searchsorted(found.offsets, np.argmax(broken), side="right")) - 1
            step = np.argmax(broken) - found.offsets[sequence]
            raise InputError(f"The labels of sequence {sequence} take a forbidden transition at step {step}.")
        weights, fitting = train(found, len(numbering), codes, allowed, settings)
        weights, kept = weights.without_zeros()
        return cls(weights, list(map(list(numbering).__getitem__, kept.tolist())), known, fitting)

    @property
    def states(self) -> Array:
        """The labels."""
        return self._labels.values

    @property
    def features(self) -> Array:
        """The names of the features that have a weight."""
        return frozen(np.array(self._features, object))

    @property
    def weights(self) -> Matrix:
        """The weights as a sparse matrix, with a row a feature and a column a label."""
        pattern, shape = self._weights.pattern, (len(self._features), len(self._labels))
        return sparse.csr_array(
            (self._weights.values, pattern.states, pattern.starts), shape
        ).sorted_indices()

    @property
    def transitions(self) -> Floats:
        """The weight of each label after each, -inf where that is forbidden."""
        return np.where(self._weights.pattern.allowed[:-1, :-1], self._weights.transitions, -np.inf)

    @property
    def fitting(self) -> Fitting:
        """The fit, whose log-likelihood is without the penalties."""
        return self._fitting

    def decode(self, features: Any) -> Any:
        """The most probable labels."""
        return self._each_step(features, lambda trellis: self._labels.take(engine.best_paths(trellis)[0]))

    def marginals(self, features: Any) -> Any:
        """The probability of each label at each step, in the order of `states`."""
        return self._each_step(features, engine.smoothed)

    smooth = marginals  # an HMM's name for them

    def best_paths(self, features: Any, n: int) -> Any:
        """The `n` most probable labellings as rows, best first, and their log-probabilities."""
        found, single = self._numbered(features)
        n, trellis = as_count(n, "n", 1), self._weights.trellis(found)[0]
        results = []
        for sequence, total in enumerate(self._totals(trellis)):
            paths, scores = np.empty((1, 0), np.int64), np.array([total])
            if found.offsets[sequence + 1] > found.offsets[sequence]:
                paths, scores = engine.n_best_paths(trellis, sequence, n)
            results.append((self._labels.take(paths), scores - total))
        return results[0] if single else results

    def log_likelihood(self, features: Any, labels: Any) -> float:
        """log P(labels | features), in all."""
        found, single = self._numbered(features)
        codes, _ = coded_labels([labels] if single else labels, np.diff(found.offsets).tolist(), self._labels)
        if _breaks(codes, found.offsets, self._weights.pattern.allowed).any():
            return -np.inf
        trellis = self._weights.trellis(found)[0]

        def only_the_labels(start: int, stop: int) -> engine.Steps:
            steps = trellis.steps(start, stop)
            steps.scores[codes[start:stop, None] != np.arange(len(self._labels))] = -np.inf
            return steps

        return float(
            (engine.best_paths(trellis._replace(steps=only_the_labels))[1] - self._totals(trellis)).sum()
        )

    def summary(self) -> "pl.DataFrame":
        """Every feature's weights, the largest in size first."""
        return self._strongest(None)

    def _preview(self) -> "pl.DataFrame":
        return self._strongest(10)

    def _strongest(self, most: int | None) -> "pl.DataFrame":
        pattern, values = self._weights.pattern, self._weights.values
        order = np.argsort(-np.abs(values), kind="stable")[:most]
        names = [
            self._features[at] for at in (np.searchsorted(pattern.starts, order, side="right") - 1).tolist()
        ]
        return frame_of(
            {"feature": names, "label": self._labels.take(pattern.states[order]), "weight": values[order]}
        )

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self._features, count()))

    def _numbered(self, features: Any) -> tuple[Features, bool]:
        sequences, single = as_sequences(features)
        return numbered(sequences, lambda names: map(self._numbers.get, names, repeat(-1))), single

    def _each_step(self, features: Any, find: Any) -> Any:
        found, single = self._numbered(features)
        try:
            values = find(self._weights.trellis(found)[0])
        except engine.ImpossibleError as error:
            raise _no_path(int(np.searchsorted(found.offsets, error.step, side="right")) - 1) from None
        return values if single else found.cut(values)

    def _totals(self, trellis: engine.Trellis) -> Floats:
        totals = engine.log_totals(trellis)
        if (totals == -np.inf).any():
            raise _no_path(int(totals.argmin()))
        return totals

    def _headline(self) -> str:
        return f"CRF with {counted(len(self._labels), 'label')} and {counted(len(self._features), 'feature')}"

    def _parts(self) -> dict[str, Any]:
        return {
            "weights": self._weights.parts(),
            "features": self._features,
            "states": self._labels,
            "fitting": self._fitting,
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        features, states = list(map(str, parts["features"])), Labels.of(parts["states"])
        return cls(
            Weights.from_parts(parts["weights"], len(features), len(states)),
            features,
            states,
            parts["fitting"],
        )


def coded_labels(
    labels: Any, lengths: list[int], known: Labels | None = None, noun: str = "label"
) -> tuple[Integers, Labels]:
    """The codes of a label for each step of sequences of these lengths."""
    if isinstance(labels, str) or not np.iterable(labels):
        raise InputError(
            f"The {noun}s must be a list with a list of them for each sequence, not {quoted(labels)}."
        )
    rows = [list(row) if np.iterable(row) else [row] for row in labels]
    if len(rows) != len(lengths):
        raise InputError(f"There are {counted(len(lengths), 'sequence')}, but {noun}s for {len(rows):,}.")
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if len(row) != length:
            raise InputError(
                f"Sequence {number} has {counted(length, 'step')} but {counted(len(row), noun)}."
            )
    codes, found = encode(np.fromiter(chain.from_iterable(rows), object, sum(lengths)))
    if (codes < 0).any():
        sequence = np.searchsorted(np.cumsum(lengths), np.argmin(codes), side="right")
        raise InputError(f"Sequence {sequence} has a missing {noun}.")
    return (codes, found) if known is None else (recode(codes, known.indices(list(found), noun)), known)


def _allowed(forbidden: Any, states: Labels) -> Flags:
    allowed = np.ones((len(states) + 1,) * 2, bool)
    for pair in forbidden if np.iterable(forbidden) else [forbidden]:
        if isinstance(pair, str) or not np.iterable(pair) or len(ends := list(pair)) != 2:
            raise InputError(f"forbidden must list pairs (from, to), not {quoted(pair)}.")
        allowed[tuple(-1 if end is None else states.index(end, "label") for end in ends)] = False
    return allowed


def _breaks(codes: Integers, offsets: Integers, allowed: Flags) -> Flags:
    """The steps that a forbidden transition leads into, or that may not be last."""
    filled = np.diff(offsets) > 0
    before = np.roll(codes, 1)
    before[offsets[:-1][filled]] = -1
    broken, lasts = ~allowed[before, codes], offsets[1:][filled] - 1
    broken[lasts] |= ~allowed[codes[lasts], -1]
    return broken


def _no_path(sequence: int) -> InputError:
    return InputError(f"The forbidden transitions leave no labelling of sequence {sequence}.")
