"""Estimate a step's metric from a window of warm-up draws.

With gradients it is the Σ that brings the whitened target closest to a standard normal in Fisher divergence,
which solves Σ cov(gradient) Σ = cov(draw). For a normal target that is exact once there are more draws than
coordinates, even while the chain is far from the mode. Without gradients it is the covariance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats

LARGEST_DENSE = 200  # coordinates, where the choice is ours
LARGEST_RANK = 48
_UNEXPLAINED = 0.5  # the variance of a whitened gradient that a normal may leave, in any coordinate
_FEWEST_FOR_DIRECTIONS = 40  # draws
_RIDGE = 1e-10


class Metric(NamedTuple):
    """The scales and rows of a tuning."""

    scales: Floats
    rows: Floats
    dense: bool = False
    inverse: Any = None  # of dense rows

    def times(self, vectors: Floats, inverse: bool = False) -> Floats:
        """Each row of `vectors` times M or its inverse."""
        if self.dense:
            return vectors @ (self.inverse if inverse else self.rows)
        if not len(self.rows):
            return vectors
        directions, stretches = self.rows[:, :-1], self.rows[:, -1]
        return (
            vectors
            + (vectors @ directions.T * (1 / (1 + stretches) - 1 if inverse else stretches)) @ directions
        )


def from_gradients(draws: Floats, slopes: Floats, scales: Floats, choice: str) -> Metric:
    """The metric of HMC or NUTS. Coordinates that did not move keep their `scales`."""
    count, size = draws.shape
    draws, slopes = draws - draws.sum(axis=0) / count, slopes - slopes.sum(axis=0) / count
    spread, steepness = (np.sqrt(np.einsum("ij,ij->j", part, part) / count) for part in (draws, slopes))
    # Where the log-density is straight, the gradient does not vary and says nothing of the scale.
    found = np.minimum(np.sqrt(spread / steepness), 30 * spread)
    usable = np.isfinite(found) & (found > 0)
    diagonal = Metric(np.where(usable, found, scales), np.empty((0, size + 1)))
    if choice == "diagonal" or size == 1 or count < 20 or not usable.all():
        return diagonal
    draws /= found
    slopes *= found
    if count > size + 4 and (choice == "dense" or (choice == "auto" and size <= LARGEST_DENSE)):
        variances, axes = _matched(draws, slopes)
        if choice == "auto" and variances[-1] < 2.5 * variances[0]:  # not worth two products a step
            return diagonal
        roots = np.sqrt(variances)
        return Metric(found, (axes * roots) @ axes.T, True, (axes / roots) @ axes.T)
    if count < _FEWEST_FOR_DIRECTIONS:
        return diagonal
    rough = diagonal._replace(rows=_low_rank(draws, slopes, np.median))
    if not len(rough.rows):
        return diagonal
    # A long direction inflates the scales of all that it touches, so they are measured again without it.
    change = np.sqrt(rough.times(draws, inverse=True).std(axis=0) / rough.times(slopes).std(axis=0))
    return Metric(found * change, _low_rank(draws / change, slopes * change, lambda _: 1.0))


def nearest_normal(draws: Floats, slopes: Floats, metric: Metric) -> tuple[Floats, bool]:
    """The centre of the normal with this metric that best explains the gradients, and whether it does."""
    mean = draws.sum(axis=0) / len(draws)
    rest = metric.times(slopes * metric.scales) + metric.times((draws - mean) / metric.scales, inverse=True)
    shift = rest.sum(axis=0) / len(draws)
    rest -= shift
    worst = np.einsum("ij,ij->j", rest, rest).max() / len(draws)
    return mean + metric.scales * metric.times(shift), bool(
        worst < _UNEXPLAINED and shift @ shift < len(mean)
    )


def from_draws(draws: Floats, old: Metric) -> Metric:
    """The covariance, shrunk towards the old one as far as the draws are too few for it."""
    count, size = draws.shape
    draws = (draws - draws.mean(axis=0)) / old.scales
    # The old one may be far too wide, from the journey to the mode, so it is dropped as soon as can be.
    prior = size * size / count if count < 4 * size else 1e-6
    if size > LARGEST_DENSE:
        return old._replace(scales=old.scales * np.sqrt(((draws**2).sum(axis=0) + 1) / (count + 1)))
    before = old.rows[:, :size] @ old.rows[:, :size] if old.dense else np.eye(size)
    covariance = (draws.T @ draws + prior * before) / (count + prior)
    spread = np.sqrt(covariance.diagonal())
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    return Metric(old.scales * spread, (axes * np.sqrt(np.maximum(variances, _RIDGE))) @ axes.T, True)


def _matched(draws: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of Σ."""
    spread, steepness = draws.T @ draws, slopes.T @ slopes
    ridge = _RIDGE * max(spread.trace(), steepness.trace()) / len(spread) * np.eye(len(spread))
    factor = np.linalg.cholesky(steepness + ridge)
    squares, turn = np.linalg.eigh(factor.T @ (spread + ridge) @ factor)
    root = np.linalg.solve(factor.T, turn * np.maximum(squares, ridge[0, 0] ** 2) ** 0.25)
    variances, axes = np.linalg.eigh(root @ root.T)
    return np.maximum(variances, _RIDGE), axes


def _low_rank(draws: Floats, slopes: Floats, usual: Callable[[Floats], Any]) -> Floats:
    """The few directions that are far wider or narrower than is `usual`, each with its stretch.

    With few draws, chance alone makes such directions. So the last quarter of the draws is held back while
    they are found, and then measures them.
    """
    cut = 3 * len(draws) // 4
    seen, felt = (part[:cut] - part[:cut].mean(axis=0) for part in (draws, slopes))
    if draws.shape[1] <= 2 * cut:
        axes = _matched(seen, felt)[1]
    else:
        basis = np.linalg.qr(np.vstack([seen, felt]).T)[0]
        axes = basis @ _matched(seen @ basis, felt @ basis)[1]
    variances = (draws[cut:] @ axes).std(axis=0) / (slopes[cut:] @ axes).std(axis=0)
    variances /= usual(variances)
    strengths = np.nan_to_num(np.abs(np.log(variances)), posinf=0)
    kept = np.argsort(-strengths)[: min(LARGEST_RANK, np.count_nonzero(strengths > np.log(2)))]
    return np.column_stack([axes.T[kept], np.sqrt(variances[kept]) - 1])
