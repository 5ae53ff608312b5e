"""Covariances in their several forms, and the floors that keep them from collapsing.

A floor comes from the data alone and scales with it, so no fit depends on the units.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError, counted, quoted
from markova.hmm.emissions.base import Emissions

FORMS = ("spherical", "diagonal", "full", "tied")
_LEAST_SHARE = 1e-10  # of a column's variance
_SAMPLE = 1024


class Spread(Emissions):
    """A family with a parameter of covariances: one for each state, or for each component of each."""

    spread_name = "covariances"
    form: str  # spherical, diagonal or full
    floors: Floats  # (units, columns), once `guarded`

    def _shaped(self, covariances: Floats, units: tuple[int, ...], width: int, tied: bool) -> Floats:
        """Note the form of the user's covariances, and give a tied matrix a copy for each unit."""
        name = self.spread_name
        if tied:
            self.shared = self.shared | {name}
            if covariances.shape in ((), (width, width)):
                covariances = np.broadcast_to(covariances, units + covariances.shape)
        forms = {units: "spherical", (*units, width): "diagonal", (*units, width, width): "full"}
        if covariances.shape not in forms:
            raise InputError(
                f"{name} has the shape {covariances.shape}, but needs {' or '.join(map(str, forms))}. "
                "For one matrix that all states share, pass tied=True."
            )
        if tied and (covariances != covariances[:1]).any():
            raise InputError(f"Tied {name} must be the same in every state.")
        self.form, self._units, self._width = forms[covariances.shape], int(np.prod(units)), width
        self.domains = {**self.domains, name: "covariance" if self.form == "full" else "positive"}
        return covariances

    @property
    def width(self) -> int:
        return self._width

    @property
    def correlated(self) -> bool:
        """Whether the covariances are matrices."""
        return self.form == "full" and self._width > 1

    @cached_property
    def spreads(self) -> Floats:
        """Matrices (units, columns, columns) if `correlated`, and else variances (units, columns)."""
        values = self._values[self.spread_name]
        if self.correlated:
            return values.reshape(self._units, self._width, self._width)
        values = values.reshape(self._units, -1)
        return values.repeat(self._width, axis=1) if self.form == "spherical" else values

    @property
    def variances(self) -> Floats:
        """The variance of each column: (units, columns)."""
        return np.diagonal(self.spreads, axis1=1, axis2=2) if self.correlated else self.spreads

    @cached_property
    def _roots(self) -> Floats:
        """Lower triangular L with L L' the covariance."""
        if self.correlated:
            return np.asarray(np.linalg.cholesky(self.spreads), np.float64)
        return np.sqrt(self.spreads)[:, :, None] * np.eye(self._width)

    @cached_property
    def _whiteners(self) -> Floats:
        scales = np.sqrt(self.variances)  # so that pivoting does not see the columns' units
        return np.linalg.inv(self._roots / scales[:, :, None]) / scales[:, None]

    @cached_property
    def _log_roots(self) -> Floats:
        """Half of each log determinant."""
        return np.log(np.diagonal(self._roots, axis1=1, axis2=2)).sum(axis=1)

    def _noise(self, units: Integers, generator: np.random.Generator) -> Floats:
        """A centred Gaussian draw for each of `units`."""
        noise = generator.standard_normal((len(units), self._width))
        if not self.correlated:
            return noise * np.sqrt(self.spreads)[units]
        for unit in np.unique(units):
            noise[units == unit] @= self._roots[unit].T
        return noise

    def _estimate(self, scatters: Floats, weights: Floats) -> Floats:
        """The best covariances of this form, from sums of squared deviations and of weights."""
        if self.spread_name in self.shared:
            known = np.isfinite(scatters)
            scatters = np.broadcast_to(scatters.sum(axis=0, where=known), scatters.shape)
            weights = np.broadcast_to(weights.sum(axis=0), weights.shape)
        if self.form == "spherical":
            scatters = scatters.sum(axis=1, where=weights > 0, keepdims=True)
            weights = weights.sum(axis=1, keepdims=True)
        return self._floored(scatters / weights, self.floors)

    def _floored(self, spreads: Floats, floors: Floats) -> Floats:
        """The most likely covariances that are no narrower than the floors in any direction."""
        if self.form == "spherical":
            return np.maximum(spreads[:, :1], floors.min(axis=1, keepdims=True))
        if not self.correlated:
            return np.maximum(spreads, floors)
        spreads = np.where(np.isfinite(spreads).all(axis=(1, 2), keepdims=True), spreads, self.spreads)
        try:
            np.linalg.cholesky(spreads - floors[:, :, None] * np.eye(self._width))
        except np.linalg.LinAlgError:
            units = np.sqrt(floors[:, :, None] * floors[:, None])
            sizes, axes = np.linalg.eigh(spreads / units)
            spreads = spreads + units * ((axes * np.maximum(1 - sizes, 0)[:, None]) @ axes.swapaxes(1, 2))
        return (spreads + spreads.swapaxes(1, 2)) / 2

    def guarded(self, x: Floats) -> Self:
        return self.above(variance_floors(x[:, : self._width], self._units))

    def above(self, floors: Floats) -> Self:
        """Ready to learn, with a least variance for each column."""
        return self._above(floors[None].repeat(self._units, 0))

    def collapsed(self) -> Flags:
        if not self.correlated and (self.spreads > 2 * self.floors).all():
            return super().collapsed()
        return np.logical_or.reduce(self._collapsed_units().reshape(len(self), -1), axis=1)

    def widened(self) -> Self:
        collapsed = self._collapsed_units()
        narrowest = 1 / (self._whiteners[~collapsed] ** 2).sum(axis=1).max(axis=0)
        return self._above(
            np.where(collapsed[:, None], np.maximum(narrowest / 100, self.floors), self.floors)
        )

    def _collapsed_units(self) -> Flags:
        """A constant or repeated column is at its floor in every state, and does not count."""
        if self.correlated:
            sizes = np.linalg.eigvalsh(self.spreads / np.sqrt(self.floors[:, :, None] * self.floors[:, None]))
        else:
            sizes = self.spreads / (
                self.floors.min(axis=1)[:, None] if self.form == "spherical" else self.floors
            )
        tight = (sizes < 1.001).sum(axis=1) * (self.spread_name not in self.fixed)
        return tight > tight.min()

    def _above(self, floors: Floats) -> Self:
        name = self.spread_name
        raised = self._floored(self.spreads, floors).reshape(self._values[name].shape)
        return self.replaced({} if name in self.fixed else {name: raised}, floors=floors)


def variance_floors(x: Floats, units: int = 1) -> Floats:
    """For each column, a tiny share of its variance or, if its values repeat, the variance of rounding."""
    floors = np.empty(x.shape[1])
    for column, values in enumerate(np.sort(x[:: len(x) // _SAMPLE + 1].T)):
        floors[column] = _floor(np.ascontiguousarray(values), units)
        if not floors[column]:  # rare values may have escaped the sample
            values = np.unique(x[:, column])
            floors[column] = _floor(values, units) or max((0.01 * (np.nansum(values) or 1)) ** 2, 1e-300)
    return floors


@kernel
def _floor(ordered: Floats, units: int) -> float:
    """For sorted values, of which the missing ones come last. 0 if they are all alike."""
    count, total, squares = 0, 0.0, 0.0
    while count < len(ordered) and ordered[count] == ordered[count]:
        total, count = total + (ordered[count] - ordered[0]), count + 1
    step, repeats = np.inf, count <= units  # with a unit for each value, all could collapse
    for at in range(count):
        squares += (ordered[at] - ordered[0] - total / count) ** 2
        gap = ordered[at] - ordered[at - 1] if at else np.inf
        repeats |= gap == 0
        if gap > 1e-12 * (ordered[count - 1] - ordered[0]):
            step = min(step, gap)
    if step == np.inf:
        return 0.0
    return max(_LEAST_SHARE * squares / count, step**2 / 12 if repeats else 1e-300)


def pooled(x: Floats, units: tuple[int, ...], form: Any) -> tuple[Floats, Floats, bool]:
    """The means and covariances of all the data, for each unit, in the form that a user named; and `tied`."""
    if form not in FORMS:
        raise InputError(f"covariance must be one of {', '.join(FORMS)}, not {quoted(form)}.")
    if form in ("full", "tied") and 1 < x.shape[1] >= len(x):
        raise InputError(
            f"{counted(len(x), 'step')} cannot teach the covariances of {x.shape[1]:,} columns. "
            "A sequence has a row a step; if it is so, use covariance='diagonal'."
        )
    sample = np.ma.masked_invalid(x[:: len(x) // _SAMPLE + 1])
    means, variances = sample.mean(axis=0).filled(0), sample.var(axis=0).filled(0)
    variances = np.maximum(variances, 2 * variance_floors(np.asarray(sample.filled(np.nan))))
    if x.shape[1] == 1:
        return np.full(units, means[0]), np.full(units, variances[0]), form == "tied"
    spread = {"spherical": variances.mean(), "diagonal": variances}.get(form, np.diag(variances))
    return np.tile(means, (*units, 1)), np.broadcast_to(spread, units + spread.shape), form == "tied"
