"""Gamma and von Mises emissions: exponential families whose densities can sharpen without end."""

from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.hmm.emissions.exponential import ExponentialFamily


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
    support = "angle"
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
