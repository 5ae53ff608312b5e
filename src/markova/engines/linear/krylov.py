"""A Krylov solver that proves its answer or gives none.

A small residual says little when a chain mixes slowly. But A⁻¹ has no negative entry, so a vector z with
Az >= |residual| bounds the error entry by entry.
"""

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel
from markova.engines.linear.products import arrays_of, multiply, residual
from markova.engines.linear.sweeps import relax
from markova.engines.linear.system import EPSILON, TINY, Solution, System


class Krylov:
    """BiCGSTAB on A or its transpose, refined against exact residuals until the error is proven small."""

    def __init__(self, system: System, left: bool, patience: int) -> None:
        """It gives up after `patience` steps in which the residual has not fallen tenfold."""
        self._matrix = system.reverse if left else system.moves
        self._diagonal = system.diagonal
        self._patience = patience
        # The usual shadow, the first residual, breaks down when that has few non-zeros.
        self._shadow = np.random.default_rng(0).random(len(system)) + 0.5

    def solve(self, right: Floats, tolerance: float) -> Solution | None:
        """Each value to the relative `tolerance` if `right` has no negative entry; else, to the largest's."""
        outflow, values = self._diagonal[0], np.zeros(len(right))
        if not right.any():
            return Solution(values, values)
        # An even right side is its own gauge, and the solution its own cover.
        even, signed = bool(right.min() > 1e-3 * np.abs(right).max()), bool(right.min() < 0)
        gauge = right if even else outflow * np.abs(right / outflow).max()
        floor, rest, goal = values, right, tolerance / 2 if even else 1e-8
        if not even and not signed:
            if (magnitudes := self._magnitudes(right)) is None:
                return None
            values = floor = magnitudes
            gauge = outflow * (floor + TINY)
            rest = self._residual(right, values)
        for _ in range(40):
            correction = self._correction(rest, gauge, goal)
            if correction is None:
                return None
            # This is the residual of the exact sum of the two, which may be far below that of its rounding.
            missed = np.abs(self._residual(rest, correction)) + 2 * EPSILON * np.abs(rest)
            values = values + correction
            scale = np.full(len(right), np.abs(values).max()) if signed else np.abs(values) + TINY
            if even:
                cover: Floats | None = 2 * values if (missed < right / 2).all() else None
            else:
                gauge = outflow * np.maximum(scale, floor)
                if (missed > tolerance * gauge).any():
                    rest, goal = (
                        self._residual(right, values),
                        max(tolerance * 1e-4, 1e-7 * (missed / gauge).max()),
                    )
                    continue
                cover = self._cover(gauge)
            if cover is None:
                return None
            error = (missed / gauge).max() * cover + EPSILON * np.abs(values)
            if (error <= tolerance * scale).all():
                return Solution(values if signed else np.maximum(values, 0), error)
            rest, goal = self._residual(right, values), tolerance / 4 / max(2, (cover / scale).max())
        return None

    def estimate(self, right: Floats, goal: float) -> Floats | None:
        """Values whose residuals are about `goal` times the largest of `right`, with nothing proven."""
        return self._correction(right, np.full(len(right), np.abs(right).max()), goal)

    def _magnitudes(self, right: Floats) -> Floats | None:
        """A lower bound with each value's order of magnitude, from sweeps, which never subtract."""
        values, slowness = np.zeros(len(right)), 1 / self._diagonal[0]
        for _ in range(3 * self._patience):
            before = values.copy()
            relax(*arrays_of(self._matrix), slowness, right, values)
            if (values <= 1.5 * before + TINY).all():
                return values
        return None

    def _residual(self, right: Floats, values: Floats) -> Floats:
        return residual(self._matrix, self._diagonal, right, values)

    def _cover(self, gauge: Floats) -> Floats | None:
        """A vector z with Az >= gauge."""
        half, rest = np.zeros(len(gauge)), gauge
        for _ in range(5):
            correction = self._correction(rest, gauge, 0.25)
            if correction is None:
                break
            half += correction
            rest = self._residual(gauge, half)
            if (rest <= gauge / 2).all():
                return 2 * half
        return None

    def _correction(self, right: Floats, gauge: Floats, goal: float) -> Floats | None:
        """x with |right - Ax| <= goal * gauge, or as near as one round can get. None if it stalls.

        It works on unknowns scaled so that the gauge is 1 and so is the diagonal.
        """
        unit, inverse = gauge / self._diagonal[0], 1 / gauge
        rest = right * inverse
        size = float(np.abs(rest).max())
        goal = max(goal, size * 1e-14)
        values, direction, scaled = np.zeros(len(rest)), rest.copy(), rest * unit
        rho, first, milestone, waited = float((self._shadow * rest).sum()), size, size, 0
        best, least = np.zeros(len(rest)), size
        while size > goal and waited < self._patience and np.isfinite(size):
            image = multiply(self._matrix, scaled)
            alpha = rho / np.float64(_finish(image, direction, inverse, self._shadow)[0] or np.nan)
            _advance(values, alpha, direction, rest, image, unit, scaled)
            second = multiply(self._matrix, scaled)
            along, length = _finish(second, rest, inverse, rest)
            omega = along / length if length else 0.0
            size, rho = _turn(
                values, rest, direction, second, image, self._shadow, unit, scaled, alpha, omega, rho
            )
            waited += 1
            if size < milestone / 10:
                milestone, waited = size, 0
                if size < least * 1e-3:
                    best, least = values.copy(), size
        if size <= goal:
            return values * unit
        return best * unit if least < first else None


@kernel(reorder=True)
def _finish(image: Floats, vector: Floats, inverse: Floats, other: Floats) -> tuple[float, float]:
    """Complete the product with the scaled A. Returns its inner products with `other` and with itself."""
    along = length = 0.0
    for state in range(len(image)):
        entry = image[state] = vector[state] - image[state] * inverse[state]
        along += entry * other[state]
        length += entry * entry
    return along, length


@kernel(reorder=True)
def _advance(
    values: Floats, alpha: float, direction: Floats, rest: Floats, image: Floats, unit: Floats, scaled: Floats
) -> None:
    for state in range(len(values)):
        values[state] += alpha * direction[state]
        rest[state] -= alpha * image[state]
        scaled[state] = rest[state] * unit[state]


@kernel(reorder=True)
def _turn(
    values: Floats,
    rest: Floats,
    direction: Floats,
    second: Floats,
    image: Floats,
    shadow: Floats,
    unit: Floats,
    scaled: Floats,
    alpha: float,
    omega: float,
    rho: float,
) -> tuple[float, float]:
    """The stabilising half step and the next direction. Returns the largest residual, and the new rho."""
    following = size = 0.0
    for state in range(len(values)):
        values[state] += omega * rest[state]
        rest[state] -= omega * second[state]
        following += shadow[state] * rest[state]
    beta = following / rho * alpha / omega
    for state in range(len(values)):
        direction[state] = rest[state] + beta * (direction[state] - omega * image[state])
        scaled[state] = direction[state] * unit[state]
        if abs(rest[state]) > size:  # rarely taken, and so quicker than max
            size = abs(rest[state])
    return size if following == following else np.nan, following
