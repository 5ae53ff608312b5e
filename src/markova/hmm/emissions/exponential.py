"""Exponential families, whose log density is a dot product: features of x times natural parameters.

Each takes parameters of shape (states,), or (states, columns) for independent columns.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.engines.trellis import logarithm
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.domains import ordinary


class Columnwise(Emissions):
    """A family of one column, repeated over independent columns."""

    partial = True

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        shapes = {values.shape for values in self._values.values()}
        if len(shapes) > 1 or len(next(iter(shapes))) > 2:
            found = " and ".join(f"{name} has {values.shape}" for name, values in self._values.items())
            raise InputError(f"Parameters must share the shape (states,) or (states, columns), but {found}.")

    @cached_property
    def tables(self) -> list[Floats]:
        """The parameters, each as (states, columns)."""
        return [values.reshape(len(values), -1) for values in self._values.values()]


class ExponentialFamily(Columnwise):
    """The statistics are the weighted sums of the features: (features, states, columns)."""

    @abstractmethod
    def _features(self, x: Floats) -> list[Any]: ...

    @abstractmethod
    def _natural(self) -> Any: ...

    def features(self, x: Floats) -> Floats:
        """(steps, features, columns), with zeros where `x` is missing."""
        parts = self._features(x)
        features = np.empty((len(x), len(parts), x.shape[1]))
        for place, part in enumerate(parts):
            features[:, place] = part
        if not ordinary(x):
            np.copyto(features, 0, where=np.isnan(x)[:, None])
        return features

    def log_densities(self, x: Floats) -> Floats:
        return dot_products(self.features(x), np.asarray(self._natural()))

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        return weighted_sums(self.features(x), weights)


class Poisson(ExponentialFamily):
    """Counts with P(x) = exp(-rate) rate^x / x!."""

    domains = {"rates": "nonnegative"}  # noqa: RUF012
    support = "count"

    def __init__(self, rates: Any) -> None:
        super().__init__(rates=rates)

    def _features(self, x: Floats) -> list[Any]:
        return [x, 1.0, log_factorials(x)]

    def _natural(self) -> Floats:
        return poisson_natural(self.tables[0])

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        return {"rates": statistics[0] / statistics[1]}

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return generator.poisson(self.tables[0][states])

    def expected(self) -> Floats:
        return self.tables[0]

    def distribution(self, x: Floats, column: int) -> Floats:
        values = x[:, column, None]
        return np.where(values < 0, 0, special.pdtr(np.maximum(values, 0), self.tables[0][:, column]))

    def profile(self, x: Floats) -> Floats:
        return np.sqrt(x)


class Bernoulli(ExponentialFamily):
    """Zeros and ones; `probabilities` are the chances of a one."""

    domains = {"probabilities": "probability"}  # noqa: RUF012
    support = "binary"

    def __init__(self, probabilities: Any) -> None:
        super().__init__(probabilities=probabilities)

    def _features(self, x: Floats) -> list[Any]:
        return [x, 1 - x]

    def _natural(self) -> Floats:
        return logarithm(np.array([self.tables[0], 1 - self.tables[0]]))

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        return {"probabilities": statistics[0] / statistics.sum(axis=0)}

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return generator.binomial(1, self.tables[0][states])

    def expected(self) -> Floats:
        return self.tables[0]

    def distribution(self, x: Floats, column: int) -> Floats:
        values = x[:, column, None]
        return np.where(values < 1, (values >= 0) * (1 - self.tables[0][:, column]), 1.0)

    def pseudo_observations(self, x: Floats) -> tuple[Floats, Floats]:
        """A zero and a one."""
        return np.repeat([[0.0], [1.0]], self.width, axis=1), np.ones(2)


_LOG_FACTORIALS = special.gammaln(np.arange(1024) + 1.0)


def log_factorials(x: Floats) -> Floats:
    """log x! for whole numbers, from a table if they are small."""
    if x.max(initial=0) < len(_LOG_FACTORIALS):
        return _LOG_FACTORIALS.take(x.astype(np.intp))
    return special.gammaln(x + 1)


@kernel
def poisson_natural(rates: Floats) -> Floats:
    """What multiplies x, 1 and log x!."""
    natural = np.empty((3, rates.shape[0], rates.shape[1]))
    for state in range(rates.shape[0]):
        for column in range(rates.shape[1]):
            natural[0, state, column] = np.log(rates[state, column])
            natural[1, state, column], natural[2, state, column] = -rates[state, column], -1.0
    return natural


@kernel
def dot_products(features: Floats, natural: Floats) -> Floats:
    """The log densities. A feature of 0 adds nothing, even to a parameter of -inf."""
    scores = np.empty((len(features), natural.shape[1]))
    for t in range(len(features)):
        for state in range(natural.shape[1]):
            score = 0.0
            for feature in range(len(natural)):
                for column in range(natural.shape[2]):
                    value = features[t, feature, column]
                    score += value * natural[feature, state, column] if value else 0.0
            scores[t, state] = score
    return scores


@kernel
def weighted_sums(features: Floats, weights: Floats) -> Floats:
    """Each state's weighted sum of the features: (features, states, columns)."""
    sums = np.zeros((features.shape[1], weights.shape[1], features.shape[2]))
    for t in range(len(features)):
        for feature in range(features.shape[1]):
            for column in range(features.shape[2]):
                value = features[t, feature, column]
                for state in range(weights.shape[1]):
                    sums[feature, state, column] += value * weights[t, state]
    return sums
