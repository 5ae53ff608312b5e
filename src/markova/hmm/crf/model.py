"""`CRF`: the law of a sequence's labels, given any features of its steps."""

from functools import cached_property, partial
from itertools import chain, count, repeat
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Matrix, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.model import Model
from markova.data.parts import is_dask, summed
from markova.engines import trellis as engine
from markova.hmm.crf.corpus import Corpus, Pair, bagged, counting_from, many, paired
from markova.hmm.crf.features import Features, as_sequences, numbered
from markova.hmm.crf.labelling import allowed_of, breaks, coded_labels
from markova.hmm.crf.training import Settings, checked_size, train_parts
from markova.hmm.crf.weights import Weights
from markova.hmm.ranked import ranked_paths

if TYPE_CHECKING:
    import polars as pl


class CRF(Model):
    """A linear-chain conditional random field (Lafferty, McCallum and Pereira, 2001). Make one with `fit`.

    Features are many sequences of steps, in a list or a Dask bag, or one sequence.
    A step is a list of strings, or a dict as python-crfsuite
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
        corpus = Corpus(features, labels, None if states is None else Labels.of(states, noun="label"))
        if not corpus.steps:
            raise InputError("There are no steps to train on.")
        allowed = allowed_of(forbidden, checked_size(corpus.states))
        examples, steps, names, known = corpus.examples(allowed), corpus.steps, corpus.names, corpus.states
        del corpus
        weights, fitting = train_parts(examples, steps, allowed, settings)
        weights, kept = weights.without_zeros()
        return cls(weights, list(map(names.__getitem__, kept.tolist())), known, fitting)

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
        return self._each_step(features, self._best_labels)

    def marginals(self, features: Any) -> Any:
        """The probability of each label at each step, in the order of `states`."""
        return self._each_step(features, engine.smoothed)

    smooth = marginals  # an HMM's name for them

    def best_paths(self, features: Any, n: int) -> Any:
        """The `n` most probable labellings as rows, best first, and their log-probabilities."""
        found, single = self._numbered(features)
        trellis = self._weights.trellis(found)[0]
        ranked = zip(self._totals(trellis), ranked_paths(trellis, n, self._labels), strict=True)
        results = [(paths, logs - total) for total, (paths, logs) in ranked]
        return results[0] if single else results

    def log_likelihood(self, features: Any, labels: Any) -> float:
        """log P(labels | features), in all."""
        if is_dask(features):
            pairs, firsts = paired(features, labels)
            return pairs.total(self._part_likelihood, summed, firsts)
        found, single = self._numbered(features)
        codes, _ = coded_labels([labels] if single else labels, np.diff(found.offsets).tolist(), self._labels)
        if breaks(codes, found.offsets, self._weights.pattern.allowed).any():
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

    def _best_labels(self, trellis: engine.Trellis) -> Array:
        return self._labels.take(engine.best_paths(trellis)[0])

    def _part_likelihood(self, pair: Pair, first: int) -> float:
        with counting_from(first):
            return self.log_likelihood(*pair)

    def _part_steps(self, find: Any, items: list[Any], first: int) -> Any:
        with counting_from(first):
            return self._each_step(many(items), find)

    def _each_step(self, features: Any, find: Any) -> Any:
        if is_dask(features):
            parts, firsts = bagged(features)
            return list(chain.from_iterable(parts.each(partial(self._part_steps, find), firsts)))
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


def _no_path(sequence: int) -> InputError:
    return InputError(f"The forbidden transitions leave no labelling of sequence {sequence}.")
