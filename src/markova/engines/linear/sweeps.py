"""Gauss-Seidel sweeps for chains that mix quickly. They prove their answer, or give up early."""

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.compiled import fused, kernel
from markova.engines.linear.products import arrays_of, residual
from markova.engines.linear.system import EPSILON, TINY, Solution, System

_SETTLED = 2e-13  # the relative change of every entry at which the stationary law counts as found
_PROVEN = 1e-6  # what its worst-case bound, which overstates by about the number of states, must reach


def swept_law(moves: Matrix, patience: int) -> tuple[Solution | None, int]:
    """The stationary law of an irreducible chain, and a state that it visits often.

    A unit of flow starts at that state, and each state in turn passes on what it has received. Once the flow
    has spread, every state of the reversed chain is known to get there within so many sweeps, which bounds
    the error. It gives up unless it settles at a rate that would end within about `patience` sweeps.
    """
    arrays, size = arrays_of(moves), moves.shape[0]
    slowness, inflow, weights, received = np.zeros((4, size))
    _survey(*arrays, slowness, inflow)
    origin, spread, spread_steps = int(np.argmax(inflow)), None, 0
    received[origin], changes = 1.0, []
    for step in range(1, 2 * patience):
        change = _pass_on(*arrays, origin, size, slowness, received, weights)
        change = max(change, _pass_on(*arrays, 0, origin, slowness, received, weights))
        if spread is None:
            if change < 0.5:
                spread, spread_steps = weights.copy(), step
            elif step > min(patience, 4 * np.log(size)):
                break
            continue
        if change < _SETTLED:
            bound = 2 * (change + 4 * EPSILON) * spread_steps / (received[origin] * (spread / weights).min())
            if bound <= _PROVEN:
                law = weights / weights.sum()
                return Solution(law, bound * law), origin
        changes.append(change)
        if _is_slow(changes, patience):
            break
    return None, int(np.argmax(weights / slowness)) if spread is not None else origin


def swept_values(system: System, right: Floats, tolerance: float, patience: int) -> Solution | None:
    """x with Ax = right > 0.

    Where the walk mixes long before it ends, x is nearly constant and plain sweeps would crawl towards that
    constant. So it is written as (1 - v) / rate, and each sweep fits the rate to keep v's mean at 0.
    """
    slowness, arrays, size = 1 / system.outflow, arrays_of(system.moves), len(system)
    response, shortfall, before = np.zeros(size), np.zeros(size), np.zeros(size)
    total, changes = relax(*arrays, slowness, right, response), []
    for _ in range(2 * patience):
        rate = relax(*arrays, slowness, system.leak, shortfall) / total
        changes.append(_centre(shortfall, rate, response, before, system.outflow, right) / rate)
        if changes[-1] < tolerance:
            # Since A1 = leak, this is how far A(1 - v) is from rate * right, whose inverse image is rate * x.
            missed = residual(system.moves, system.diagonal, system.leak, shortfall) / (rate * right) - 1
            if (bound := 2 * (np.abs(missed).max() + 4 * EPSILON)) <= tolerance:
                values = (1 - shortfall) / rate
                return Solution(values, bound * values)
        if _is_slow(changes, patience):
            break
    return None


def _is_slow(changes: list[float], patience: int) -> bool:
    return len(changes) > 5 and not changes[-1] <= changes[-5] * _SETTLED ** (4 / patience)


@kernel(reorder=True, borrow=True)
def _survey(starts: Integers, columns: Integers, entries: Floats, slowness: Floats, inflow: Floats) -> None:
    """One over each state's outflow, and what a sample of the states sends to each."""
    for state in range(len(slowness)):
        first, last, total = np.uint64(starts[state]), np.uint64(starts[state + 1]), 0.0
        for at in range(first, last):
            if (np.int64(columns[at]) if len(columns) else np.int64(at - first)) != state:
                total += entries[at]
        slowness[state] = 1 / total
        if state % 7 == 0:
            own = inflow[state]
            for at in range(first, last):
                inflow[np.uint64(columns[at]) if len(columns) else at - first] += entries[at] / total
            inflow[state] = own


@kernel(reorder=True, borrow=True)
def _pass_on(
    starts: Integers,
    columns: Integers,
    entries: Floats,
    low: int,
    high: int,
    slowness: Floats,
    received: Floats,
    weights: Floats,
) -> float:
    """Returns the largest relative change of a weight: 1 or more if any is still 0."""
    worst = 0.0
    for state in range(np.uint64(low), np.uint64(high)):
        weight, first, last = received[state] * slowness[state], starts[state], starts[state + np.uint64(1)]
        gap = abs(weight - weights[state])
        if gap >= worst * weight:
            worst = max(worst, gap / weight if weight > TINY else 1.0)
        weights[state] = weight
        if weight > 0 and len(columns):
            for at in range(np.uint64(first), np.uint64(last)):
                received[np.uint64(columns[at])] += weight * entries[at]
        elif weight > 0:
            row = entries[first:last]
            for at in range(len(row)):
                received[at] += weight * row[at]
        received[state] = 0.0  # last, so that what a state passes to itself is dropped
    return worst


@kernel(reorder=True, borrow=True)
def relax(
    starts: Integers, columns: Integers, entries: Floats, slowness: Floats, right: Floats, values: Floats
) -> float:
    """One sweep of Ax = right. Returns the sum of the new values."""
    whole = 0.0
    for state in range(len(values)):
        first, last, total = np.uint64(starts[state]), np.uint64(starts[state + 1]), right[state]
        if len(columns):
            for at in range(first, last):
                total = fused(entries[at], values[np.uint64(columns[at])], total)
        else:
            for at in range(last - first):
                total += entries[first + at] * values[at]
        values[state] = total * slowness[state]
        whole += values[state]
    return whole


@kernel(borrow=True)
def _centre(
    values: Floats, rate: float, response: Floats, before: Floats, outflow: Floats, right: Floats
) -> float:
    """Take the rate's share off. Returns the largest change, in units of `right`."""
    worst = 0.0
    for state in range(len(values)):
        value = values[state] = values[state] - rate * response[state]
        change, before[state] = abs(value - before[state]) * outflow[state], value
        if change > worst * right[state]:
            worst = change / right[state]
    return worst
