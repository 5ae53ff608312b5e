"""Central differences of the log-density, and the check of a gradient against them."""

from typing import Any

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError
from markova.mcmc.problem import Plan
from markova.mcmc.target import BEND, LEVEL, SLOPE, STRETCH, VALUE, Target, X, evaluate_all

BATCH = 64  # directions that are tried at once
# In scales. Their ratios are not round, so that rounded values do not agree by chance.
_LENGTHS = np.array([1e-1, 1.171e-2, 1.313e-3, 1.097e-4, 1.237e-6, 1e-8])
_LIKELIEST_FIRST = (3, 1, 2, 0, 4, 5)


def evaluated(target: Target, free: Floats, wanted: int = VALUE) -> Floats:
    """A point for each row of free coordinates."""
    points = np.zeros((len(free), 2 * free.shape[1] + 4))
    points[:, : free.shape[1]] = free
    evaluate_all(target, points, wanted)
    return points


def either_side(target: Target, centre: Floats, shifts: Floats) -> Floats:
    """The log-densities at centre + shifts and at centre - shifts."""
    return evaluated(target, centre + np.vstack([shifts, -shifts]))[:, LEVEL].reshape(2, -1)


def check_gradient(
    plan: Plan, target: Target, free: Floats, scales: Floats, rng: np.random.Generator
) -> None:
    """Raise, naming the coordinate, if the gradient at a point is not that of the log-density.

    Many coordinates are tried in groups, along random directions, and only a group that fails is split.
    """
    size = len(free)
    slope = evaluated(target, free[None], SLOPE)[0, size : 2 * size]
    direction = scales * rng.choice([-1, 1], size) * rng.uniform(0.5, 1, size)
    x, (stretch, bend) = (
        target.table[X].copy(),
        np.where(plan.mapped, target.table[[STRETCH, BEND]], [[1], [0]]),
    )

    def refusal(place: Any, true: float | None) -> InputError:
        # The user's own gradient is the free one, less the Jacobian's, over the stretch.
        given, found = (np.array([slope[place], true or 0]) - bend[place]) / stretch[place]
        fault = f"{given:.6g}" if true is None else f"{given:.6g}, where differences give {found:.6g}"
        return InputError(
            f"The gradient does not match log_density: its entry for {plan.layout.labels[place]} is {fault}, "
            f"at {plan.layout.described(x)}."
        )

    def search(places: Integers) -> None:
        groups = np.arange(len(places)) * min(len(places), BATCH) // len(places)
        shifts = np.zeros((groups[-1] + 1, size))
        shifts[groups, places] = direction[places]
        claimed, allowed = shifts @ slope, 1e-3 * (0.1 + np.sqrt(shifts**2 @ slope**2))
        failing, measured = np.arange(len(shifts)), np.empty((len(shifts), len(_LENGTHS)))
        # Rounding spoils short differences, and curvature long ones. One that agrees is enough.
        for at in _LIKELIEST_FIRST:
            ahead, behind = either_side(target, free, _LENGTHS[at] * shifts[failing])
            measured[failing, at] = (ahead - behind) / (2 * _LENGTHS[at])
            failing = failing[~(np.abs(measured[failing, at] - claimed[failing]) <= allowed[failing])]
            if not len(failing):
                return
        for group in failing:
            members = places[groups == group]
            if len(members) > 1:
                search(members)
            elif (true := _contradiction(measured[group], claimed[group])) is not None:
                raise refusal(members[0], true / direction[members[0]])

    for place in np.flatnonzero(plan.sloped & ~np.isfinite(slope)):
        raise refusal(place, None)
    slope[~plan.sloped] = 0
    search(np.flatnonzero(plan.sloped))


def _contradiction(measured: Floats, claimed: float) -> float | None:
    """The slope on which two lengths agree far better than with the claim, unless all is noise."""
    doubts = np.abs(np.diff(measured) / (measured[1:] - claimed))
    flat = not measured.any() and abs(claimed) > 0.1  # other zeros are slopes lost to rounding
    doubts[np.isnan(doubts) | ((measured[1:] == 0) & (not flat))] = np.inf
    return measured[1 + doubts.argmin()] if doubts.min() < 0.002 else None
