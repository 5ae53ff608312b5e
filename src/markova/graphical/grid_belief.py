"""Belief propagation on a mild grid: in plain numbers, a whole row of pixels at a time."""

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel
from markova.graphical.belief import Beliefs, Schedule
from markova.graphical.lattice import Lattice, planes

_ABOVE, _BELOW, _LEFT, _RIGHT = range(4)  # where a message comes from


def grid_beliefs(lattice: Lattice, schedule: Schedule, maximum: bool = False) -> Beliefs:
    """Sum-product, or max-product."""
    (unary, peaks), top = planes(lattice.unary), lattice.pairwise.max()
    rows, labels, columns = unary.shape
    table = np.exp(lattice.pairwise - top)
    messages, scratch = np.full((rows, 4, labels, columns), 1 / labels), np.empty((2 * labels + 1, columns))
    messages[0, _ABOVE] = messages[-1, _BELOW] = messages[:, _LEFT, :, 0] = messages[:, _RIGHT, :, -1] = 1
    step, tol = 1 - schedule.damping, schedule.tol
    iterations, converged = schedule.run(
        lambda backward: _sweep(unary, table, messages, scratch, backward, maximum, step, tol) == 0
    )
    laws = unary * messages.prod(axis=1)
    sums = laws.sum(axis=1, keepdims=True)
    laws /= sums
    total = float(peaks.sum() + np.log(sums).sum())
    for one, other in (
        (laws[:-1] / messages[:-1, _BELOW], laws[1:] / messages[1:, _ABOVE]),
        (laws[..., :-1] / messages[:, _RIGHT, :, :-1], laws[..., 1:] / messages[:, _LEFT, :, 1:]),
    ):
        edges = (one * (table @ other)).sum(axis=1)
        total += float(np.log(edges).sum() + top * edges.size)
    return Beliefs(laws.transpose(0, 2, 1).ravel(), total, iterations, converged)


@kernel(borrow=True, reorder=True)
def _sweep(
    unary: Floats,
    table: Floats,
    messages: Floats,
    scratch: Floats,
    backward: bool,
    maximum: bool,
    step: float,
    tol: float,
) -> int:
    """Let each row in turn send its messages. Returns how many entries were further than `tol` off."""
    rows, labels, columns = unary.shape
    sums, keep, unsettled = scratch[2 * labels], 1 - step, 0
    for turn in range(rows):
        row = rows - 1 - turn if backward else turn
        for side in range(3, -1, -1):
            target = row + (side == _BELOW) - (side == _ABOVE)
            if target < 0 or target == rows:
                continue
            for label in range(labels):
                own, cavity, first = unary[row, label], scratch[label], messages[row, side ^ 1, label]
                second, third = messages[row, side ^ 2, label], messages[row, side ^ 3, label]
                for i in range(columns):
                    cavity[i] = own[i] * first[i] * second[i] * third[i]
            sums[:] = 0.0
            for label in range(labels):
                fresh = scratch[labels + label]
                fresh[:] = 0.0
                for source in range(labels):
                    cavity, weight = (
                        scratch[source],
                        table[source, label] if side & 1 else table[label, source],
                    )
                    if maximum:
                        for i in range(columns):
                            fresh[i] = max(fresh[i], weight * cavity[i])
                    else:
                        for i in range(columns):
                            fresh[i] += weight * cavity[i]
                for i in range(columns):
                    sums[i] += fresh[i]
            for i in range(columns):
                sums[i] = 1 / sums[i]
            skip, shift = int(side == _LEFT), int(side == _RIGHT)
            for label in range(labels):
                fresh, scales = scratch[labels + label][skip:], sums[skip:]
                old = messages[target, side ^ 1, label][shift:]
                for i in range(columns - skip - shift):
                    new = fresh[i] * scales[i]
                    unsettled += abs(new - old[i]) >= tol * new
                    old[i] = step * new + keep * old[i]
    return unsettled
