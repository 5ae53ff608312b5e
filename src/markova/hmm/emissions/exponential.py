"""Exponential families, whose log density is a dot product: features of x times natural parameters.

Each takes parameters of shape (states,), or (states, columns) for independent columns.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.engines.trellis import logarithm
from markova.hmm.emissions.base import Emissions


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
        if (missing := np.isnan(x)).any():
            np.copyto(features, 0, where=missing[:, None])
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


class Peaked(ExponentialFamily):
    """A continuous family, whose density one parameter can sharpen without end. A ceiling holds it."""

    sharpness: ClassVar[str]
    ceilings: Any = 1e8

    def guarded(self, x: Floats) -> Self:
        return self.replaced({}, ceilings=np.maximum(Peaked.ceilings, self._sharp))

    def collapsed(self) -> Flags:
        tight = self._sharp >= self.ceilings
        return (tight & ~tight.all(axis=0)).any(axis=1)

    def widened(self) -> Self:
        tight = self._sharp >= self.ceilings
        others = np.where(tight, 1, np.maximum(self._sharp, 1)).max(axis=0)
        ceilings = np.where(
            tight & ~tight.all(axis=0), np.minimum(100 * others, self.ceilings), self.ceilings
        )
        return self.replaced(self._blunted(np.minimum(self._sharp, ceilings)), ceilings=ceilings)

    def _blunted(self, sharp: Floats) -> dict[str, Floats]:
        return {self.sharpness: sharp.reshape(self._values[self.sharpness].shape)}

    @property
    def _sharp(self) -> Floats:
        return self._values[self.sharpness].reshape(len(self), -1)


class Gamma(Peaked):
    """Positive numbers with density x^(shape - 1) exp(-x / scale), and so mean shape * scale."""

    domains = {"shapes": "positive", "scales": "positive"}  # noqa: RUF012
    support = "positive"
    sharpness = "shapes"

    def __init__(self, shapes: Any, scales: Any) -> None:
        super().__init__(shapes=shapes, scales=scales)

    @property
    def name(self) -> str:
        return "gamma"

    def _features(self, x: Floats) -> list[Any]:
        return [np.log(x), x, 1.0]

    def _natural(self) -> list[Floats]:
        shapes, scales = self.tables
        return [shapes - 1, -1 / scales, -special.gammaln(shapes) - shapes * np.log(scales)]

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        """The shape solves log k - digamma(k) = log mean - mean log, by Newton's method on 1 / k."""
        (logs, means), (shapes, scales) = statistics[:2] / statistics[2], self.tables
        if "scales" in self.fixed:
            for _ in range(8):
                slope = logs - np.log(scales) - special.digamma(shapes)
                shapes = shapes * np.exp(np.clip(slope / (shapes * special.zeta(2, shapes)), -2, 2))
        elif "shapes" not in self.fixed:
            gap = np.maximum(np.log(means) - logs, 0.25 / self.ceilings)
            shapes = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
            for _ in range(3):
                miss = np.log(shapes) - special.digamma(shapes) - gap
                shapes = 1 / (1 / shapes + miss / (shapes - shapes**2 * special.zeta(2, shapes)))
        shapes = np.minimum(shapes, self.ceilings)
        return {"shapes": shapes, "scales": means / shapes}

    def _blunted(self, sharp: Floats) -> dict[str, Floats]:
        shapes = super()._blunted(sharp)["shapes"]
        return {"shapes": shapes, "scales": self._values["scales"] * self._values["shapes"] / shapes}

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        draws = generator.gamma(self.tables[0][states], self.tables[1][states])
        return np.maximum(draws, np.finfo(float).tiny)

    def expected(self) -> Floats:
        return self.tables[0] * self.tables[1]

    def distribution(self, x: Floats, column: int) -> Floats:
        shapes, scales = (table[:, column] for table in self.tables)
        return special.gammainc(shapes, np.maximum(x[:, column, None], 0) / scales)

    def profile(self, x: Floats) -> Floats:
        return np.log(x)


class VonMises(Peaked):
    """Angles in radians, with density proportional to exp(concentration * cos(x - mean))."""

    domains = {"means": "real", "concentrations": "nonnegative"}  # noqa: RUF012
    sharpness = "concentrations"

    def __init__(self, means: Any, concentrations: Any) -> None:
        super().__init__(means=means, concentrations=concentrations)

    @property
    def name(self) -> str:
        return "von Mises"

    def _features(self, x: Floats) -> list[Any]:
        return [np.cos(x), np.sin(x), 1.0]

    def _natural(self) -> list[Floats]:
        means, sharp = self.tables
        return [sharp * np.cos(means), sharp * np.sin(means), -np.log(2 * np.pi * special.i0e(sharp)) - sharp]

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        """The concentration solves I1(k) / I0(k) = the mean resultant length, by Newton's method."""
        cosine, sine = statistics[:2] / statistics[2]
        means = self.tables[0] if "means" in self.fixed else np.arctan2(sine, cosine)
        length = np.clip(cosine * np.cos(means) + sine * np.sin(means), 1e-12, 1 - 1e-12)
        sharp = length * (2 - length**2) / (1 - length**2)
        for _ in range(4):  # beyond 1e5 the first guess is right, and the derivative is rounding error
            ratio = special.i1e(sharp) / special.i0e(sharp)
            sharp = np.where(sharp < 1e5, sharp - (ratio - length) / (1 - ratio**2 - ratio / sharp), sharp)
        return {"means": means, "concentrations": np.minimum(sharp, self.ceilings)}

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return generator.vonmises(self.tables[0][states], self.tables[1][states])

    def expected(self) -> Floats:
        return self.tables[0]

    def distribution(self, x: Floats, column: int) -> Floats:
        """Counted from -pi."""
        from scipy.stats import vonmises

        means, sharp = (table[:, column] for table in self.tables)
        angles, sharp = (x[:, column, None] + np.pi) % (2 * np.pi) - np.pi, np.maximum(sharp, 1e-12)
        return vonmises.cdf(angles, sharp, means) - vonmises.cdf(-np.pi, sharp, means)

    def profile(self, x: Floats) -> Floats:
        return np.hstack([np.cos(x), np.sin(x)])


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
