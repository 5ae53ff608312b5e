"""Student t emissions: Gaussian ones whose precision is scaled by a gamma draw at each step."""

from typing import Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers, as_floats
from markova.data.errors import InputError
from markova.data.sequences import Sequences
from markova.hmm.emissions.base import newton
from markova.hmm.emissions.gaussian import Elliptical
from markova.hmm.emissions.spread import pooled

_FREEDOM = 0.5, 1e4  # at the upper limit the law is Gaussian for all purposes


class StudentT(Elliptical):
    """Heavy tails. `scales` are shaped as a Gaussian's covariances, which they become as `freedom` grows."""

    domains = {"means": "real", "scales": "covariance", "freedom": "positive"}  # noqa: RUF012
    options = ("covariance",)
    spread_name = "scales"

    def __init__(self, means: Any, scales: Any, freedom: Any, *, tied: bool = False) -> None:
        placed, freedom = self._placed(means, scales, tied), as_floats(freedom, "freedom")
        if freedom.ndim > 1:
            raise InputError(f"freedom must be one number, or one for each state, not {freedom.shape}.")
        super().__init__(**placed, freedom=freedom if freedom.ndim else np.full(self._units, freedom))

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        means, scales, tied = pooled(data.numbers(), (states,), options.get("covariance", "full"))
        return cls(means, scales, 8.0, tied=tied)

    @property
    def name(self) -> str:
        return "Student t"

    def log_densities(self, x: Floats) -> Floats:
        freedom, (seen, squares) = self._values["freedom"], self._distances(x)
        half = np.arange(self._width + 1)[:, None] / 2
        constants = (
            special.gammaln(freedom / 2 + half) - special.gammaln(freedom / 2) - half * np.log(freedom / 2)
        )
        # The Gaussian normaliser of the seen columns: from a step at the centre, so that nothing cancels.
        if seen.min(initial=self._width) == self._width:
            normalisers = -self._log_roots - self._width * np.log(2 * np.pi) / 2
        else:
            centred = self.replaced({"means": np.zeros_like(self._values["means"])})
            normalisers = centred._gaussian(x * 0)
        return constants[seen] + normalisers - (freedom + seen[:, None]) / 2 * np.log1p(squares / freedom)

    def statistics(self, x: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Moments with each step weighted by its expected precision; weights; derivatives for the freedom."""
        freedom, (seen, squares) = self._values["freedom"], self._distances(x)
        weights, shapes = weights * (seen > 0)[:, None], (freedom + np.arange(self._width + 1)[:, None]) / 2
        inverse = 1 / (freedom + squares)
        excess = (squares - seen[:, None]) * inverse
        slope = (
            (special.digamma(shapes) - special.digamma(shapes[0]))[seen]
            - np.log1p(squares / freedom)
            + excess
        )
        bend = (special.zeta(2, shapes) - special.zeta(2, shapes[0]))[seen] / 2
        bend += (squares / freedom - excess) * inverse
        counts = weights.T @ ((seen > 0)[:, None] if self.correlated else ~np.isnan(x))
        derivatives = np.array([np.einsum("tk,tk->k", weights, term) for term in (slope, bend)])
        return self._moments(x, weights * (freedom + seen[:, None]) * inverse, weights), counts, derivatives

    def maximised(self, statistics: tuple[Floats, Floats, Floats]) -> dict[str, Floats]:
        """An EM step for the means and scales (Liu and Rubin, 1995), and a Newton step for the freedom."""
        freedom, (sums, counts, (slope, bend)) = self._values["freedom"], statistics
        freedom = newton(freedom, freedom * slope, freedom * slope + freedom**2 * bend, *_FREEDOM)
        return {**self._located(sums, counts), "freedom": freedom}

    def seeded(self, x: Floats, weights: Floats, generator: np.random.Generator) -> Self:
        seeded = self.holding(self.fixed | {"freedom"})
        for _ in range(3):
            seeded = seeded.updated(seeded.statistics(x, weights))
        return seeded.holding(self.fixed)

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        freedom = self._values["freedom"][states, None]
        return self.centres[states] + self._noise(states, generator) * np.sqrt(
            freedom / generator.chisquare(freedom)
        )

    def distribution(self, x: Floats, column: int) -> Floats:
        return special.stdtr(self._values["freedom"], self._standardised(x, column))

    def _distances(self, x: Floats) -> tuple[Integers, Floats]:
        return (~np.isnan(x)).sum(axis=1), -2 * self._gaussian(x, normalised=False)
