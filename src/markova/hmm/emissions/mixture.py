"""Each state emits from a mixture of Gaussians."""

from typing import Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers, as_count
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.sequences import Sequences
from markova.engines.draws import alias_tables, draw_each
from markova.engines.trellis import logarithm
from markova.hmm.clusters import k_means, standardised
from markova.hmm.emissions.domains import ordinary
from markova.hmm.emissions.gaussian import Elliptical
from markova.hmm.emissions.spread import pooled


class GaussianMixture(Elliptical):
    """`weights` are (K, M components). `means` and `covariances` are a Gaussian's, with (K, M) for K."""

    domains = {"weights": "simplex", "means": "real", "covariances": "covariance"}  # noqa: RUF012
    options = ("components", "covariance")

    def __init__(self, weights: Any, means: Any, covariances: Any) -> None:
        super().__init__(weights=weights, **self._placed(means, covariances, False, axes=2))
        shapes = self._values["weights"].shape, self._values["means"].shape
        if shapes[0] != shapes[1][:2]:
            raise InputError(f"weights has the shape {shapes[0]}, but means has {shapes[1]}.")

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        units = states, as_count(options.get("components", 2), "components", 1)
        means, covariances, tied = pooled(data.numbers(), units, options.get("covariance", "diagonal"))
        if tied:
            raise InputError("A mixture's covariance can be spherical, diagonal or full, but not tied.")
        return cls(np.full(units, 1 / units[1]), means, covariances)

    @property
    def name(self) -> str:
        return "Gaussian mixture"

    def log_densities(self, x: Floats) -> Floats:
        shares, tops = self._shares(x)
        return logarithm(np.einsum("tkm->tk", shares)) + tops

    def statistics(self, x: Floats, weights: Floats) -> tuple[Floats, Floats]:
        shares = self._shares(x)[0]
        if not ordinary(x):
            weights = weights * self.scored(x)[:, None]
        shares *= (weights / np.maximum(np.einsum("tkm->tk", shares), 1))[:, :, None]
        return np.einsum("tkm->km", shares), self._moments(x, shares.reshape(len(x), self._units))

    def maximised(self, statistics: tuple[Floats, Floats]) -> dict[str, Floats]:
        counts, sums = statistics
        return {"weights": counts / counts.sum(axis=1, keepdims=True), **self._located(sums)}

    def seeded(self, x: Floats, weights: Floats, generator: np.random.Generator) -> Self:
        """Each state's steps are clustered into its components."""
        components, points = self._units // len(self), standardised(x)
        shares = np.repeat(weights[:, :, None] / components, components, axis=2)
        for state in range(len(self)):
            own = np.flatnonzero(weights[:, state] >= weights[:, state].max() / 2)
            shares[own, state] *= (
                0.01 + 0.99 * components * np.eye(components)[k_means(points[own], components, generator)]
            )
        return self.updated((shares.sum(axis=0), self._moments(x, shares.reshape(len(x), -1))))

    def split(self, components: int) -> Self:
        """With up to twice as many components: each state's heaviest are parted along their long axes."""
        weights = self._values["weights"]
        states, have = weights.shape
        parents = np.argsort(-weights, axis=1, kind="stable")[:, : components - have]
        units = np.arange(states)[:, None] * have + np.hstack(
            [np.tile(np.arange(have), (states, 1)), parents]
        )
        reach = 0.5 * np.sqrt(self.variances)
        if self.correlated:  # lengths are measured in floors, so that the columns' units do not count
            scales = np.sqrt(self.floors)
            sizes, axes = np.linalg.eigh(self.spreads / (scales[:, :, None] * scales[:, None]))
            reach = 0.5 * np.sqrt(sizes[:, -1:]) * axes[:, :, -1] * scales
        sides = np.zeros(units.shape)
        np.put_along_axis(sides, parents, -1, axis=1)
        sides[:, have:] = 1
        means, spreads = (
            self._values[name].reshape(self._units, *self._values[name].shape[2:])
            for name in ("means", "covariances")
        )
        moved = means[units] + (sides[:, :, None] * reach[units]).reshape(means[units].shape)
        grown = type(self)(weights.ravel()[units] / (1 + np.abs(sides)), moved, spreads[units])
        return grown.replaced({}, floors=self.floors[units.ravel()])

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        weights = self._values["weights"]
        units = states * weights.shape[1] + draw_each(alias_tables(weights), states, generator)
        return self.centres[units] + self._noise(units, generator)

    def expected(self) -> Floats:
        return np.einsum(
            "km,kmd->kd", self._values["weights"], self.centres.reshape(len(self), -1, self._width)
        )

    def distribution(self, x: Floats, column: int) -> Floats:
        weights = self._values["weights"]
        return (special.ndtr(self._standardised(x, column)).reshape(len(x), *weights.shape) * weights).sum(
            axis=2
        )

    def entries(self, name: str, columns: list[str]) -> list[str]:
        return [
            ", ".join([f"component {index[0]}", *(columns[at] for at in index[1:])])
            for index in np.ndindex(self._values[name].shape[1:])
        ]

    def saved(self) -> dict[str, Any]:
        return dict(self._values)

    def _shares(self, x: Floats) -> tuple[Floats, Floats]:
        """Each component's weighted density over the largest in its state, and the log of that largest."""
        weights = self._values["weights"]
        logs = self._gaussian(x).reshape(len(x), *weights.shape)
        tops = _take_out_largest(logs, logarithm(weights))
        return np.exp(logs, out=logs), tops


@kernel
def _take_out_largest(logs: Floats, log_weights: Floats) -> Floats:
    tops = np.empty(logs.shape[:2])
    for t in range(len(logs)):
        for state in range(logs.shape[1]):
            top = -np.inf
            for part in range(logs.shape[2]):
                top = max(top, logs[t, state, part] + log_weights[state, part])
            for part in range(logs.shape[2]):  # beyond -300 nothing counts, and exp is slow near underflow
                gap = logs[t, state, part] + log_weights[state, part] - max(top, -1e308)
                logs[t, state, part] = max(gap, -300.0) if log_weights[state, part] > -np.inf else gap
            tops[t, state] = top
    return tops
