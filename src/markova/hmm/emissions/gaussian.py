"""Gaussian emissions, and what Student t emissions and mixtures share with them."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers, as_floats
from markova.data.errors import InputError
from markova.data.sequences import Sequences
from markova.hmm.emissions import moments
from markova.hmm.emissions.domains import ordinary
from markova.hmm.emissions.gaps import filled
from markova.hmm.emissions.spread import Spread, pooled


class Elliptical(Spread):
    """Densities that fall with the distance from a centre. A unit is a state, or a component of one."""

    partial = True

    def _placed(self, means: Any, covariances: Any, tied: bool, axes: int = 1) -> dict[str, Floats]:
        means = as_floats(means, "means")
        if means.ndim not in (axes, axes + 1) or not means.size:
            units = "states" if axes == 1 else "states, components"
            raise InputError(f"means must be ({units},) or ({units}, columns), not {means.shape}.")
        width = means.shape[axes] if means.ndim > axes else 1
        spreads = self._shaped(as_floats(covariances, self.spread_name), means.shape[:axes], width, tied)
        return {"means": means, self.spread_name: spreads}

    @cached_property
    def centres(self) -> Floats:
        """The means as (units, columns)."""
        return self._values["means"].reshape(self._units, self._width)

    def _gaussian(self, x: Floats, normalised: bool = True) -> Floats:
        """Each unit's Gaussian log density of the seen columns; unless `normalised`, only its exponent."""
        if not self.correlated:
            return moments.diagonal_scores(x, self.centres, self.spreads, normalised)
        constants = -(self._log_roots + self._width * moments.LOG_ROOT_TWO_PI) * normalised
        scores = moments.full_scores(x, self.centres, self._whiteners, constants)
        if not ordinary(x):
            scores[np.isnan(x).any(axis=1)] = 0
            for steps, columns, deviations, covariances in filled(x, self.centres, self._whiteners):
                exponents = -0.5 * ((deviations @ self._whiteners.swapaxes(1, 2)) ** 2).sum(axis=2)
                lifted = np.linalg.slogdet(covariances)[1] / 2 + columns.shape[1] * moments.LOG_ROOT_TWO_PI
                scores[steps] = (exponents + constants[:, None] + lifted * normalised).T
        return scores

    def _moments(self, x: Floats, weights: Floats, unscaled: Floats | None = None) -> Floats:
        """Expected moments about the centres. The doubt about a gap is weighted by `unscaled`, if given."""
        if not self.correlated:
            return moments.diagonal_moments(x, weights, self.centres)
        if ordinary(x):
            return moments.full_moments(x, weights, self.centres)
        whole = ~np.isnan(x).any(axis=1)
        sums, units = moments.full_moments(x[whole], weights[whole], self.centres), np.arange(self._units)
        for steps, columns, deviations, covariances in filled(x, self.centres, self._whiteners):
            led = np.pad(deviations, ((0, 0), (0, 0), (1, 0)), constant_values=1)
            sums += (led * weights[steps].T[:, :, None]).swapaxes(1, 2) @ led
            doubt = covariances * (weights if unscaled is None else unscaled)[steps].T[:, :, None, None]
            np.add.at(
                sums, (units[:, None, None, None], columns[:, :, None] + 1, columns[:, None] + 1), doubt
            )
        return sums

    def _located(self, sums: Floats, counts: Floats | None = None) -> dict[str, Floats]:
        """The best means and covariances. `counts` replace the weights as divisors of the covariances."""
        weight, first, second = (sums[:, :1, 0], sums[:, 1:, 0], sums[:, 1:, 1:]) if self.correlated else sums
        shift = np.where(weight > 0, first / weight, 0) * ("means" not in self.fixed)
        counts = weight if counts is None else counts
        if self.correlated:
            spreads = self._estimate(second - first[:, :, None] * shift[:, None], counts[:, :1, None])
        else:
            spreads = self._estimate(second - first * shift, counts)
        return {"means": self.centres + shift, self.spread_name: spreads}

    def _standardised(self, x: Floats, column: int) -> Floats:
        return (x[:, column, None] - self.centres[:, column]) / np.sqrt(self.variances[:, column])

    def expected(self) -> Floats:
        return self.centres

    def saved(self) -> dict[str, Any]:
        return {**self._values, "tied": bool(self.shared)}


class Gaussian(Elliptical):
    """Normal observations. `covariances` are variances, never standard deviations.

    With `means` of shape (K,), they are (K,). With (K, D), they are (K,) for one variance a state, (K, D)
    for independent columns, or (K, D, D). With `tied`, all states share one (D, D) matrix or one number.
    """

    domains = {"means": "real", "covariances": "covariance"}  # noqa: RUF012
    options = ("covariance",)

    def __init__(self, means: Any, covariances: Any, *, tied: bool = False) -> None:
        super().__init__(**self._placed(means, covariances, tied))

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        means, covariances, tied = pooled(data.numbers(), (states,), options.get("covariance", "full"))
        return cls(means, covariances, tied=tied)

    def log_densities(self, x: Floats) -> Floats:
        return self._gaussian(x)

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        return self._moments(x, weights)

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        return self._located(statistics)

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return self.centres[states] + self._noise(states, generator)

    def distribution(self, x: Floats, column: int) -> Floats:
        return special.ndtr(self._standardised(x, column))
