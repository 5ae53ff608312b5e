"""The vectors that are best at some belief, by Lark's filter, with a small simplex method inside."""

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.clock import Clock

_WORK = 2**21  # tableau cells between looks at the clock
_TINY = 1e-14


class LimitError(Exception):
    """The time or the memory ran out. Its argument says which, as `Solution.stopped` does."""


def pruned(values: Floats, tolerance: float, clock: Clock) -> tuple[Integers, float]:
    """The rows to keep, and how far their surface may lie below that of all rows: at most `tolerance`."""
    values, lost = np.array(values, order="C"), 0.0
    numbers, counts = np.arange(len(values), dtype=np.int64), np.array([0, len(values)], np.int64)
    while counts[0] < counts[1]:
        if clock.past(0.98):
            raise LimitError("interrupt" if clock.interrupted else "seconds")
        lost = max(lost, _filter(values, numbers, counts, tolerance))
    return numbers[: counts[0]], lost


def rise(new: Floats, old: Floats) -> float:
    """A bound on how far the surface of `new` lies above that of `old`, at any belief."""
    old, belief = np.ascontiguousarray(old), np.empty(old.shape[1])
    return max(_excess(vector, old, belief) for vector in np.ascontiguousarray(new))


@kernel
def _filter(values: Floats, numbers: Integers, counts: Integers, tolerance: float) -> float:
    """Rows up to `counts[0]` are kept, and those from there to `counts[1]` undecided. Decide some more."""
    size, work, lost = values.shape[1], 0, 0.0
    belief = np.full(size, 1 / size)
    while counts[0] < counts[1] and work < _WORK:
        kept, last = counts[0], counts[1] - 1
        work += (kept + 8) * size * size
        excess = _excess(values[last], values[:kept], belief) if kept else np.inf
        if excess <= tolerance:
            counts[1], lost = last, max(lost, excess)
            continue
        best, highest = last, -np.inf
        for row in range(kept, last + 1):
            value = 0.0
            for state in range(size):  # the nudge breaks ties in favour of a vector that is needed
                value += (belief[state] + 1e-11 / (state + 1.3)) * values[row, state]
            if value > highest:
                best, highest = row, value
        for state in range(size):
            values[best, state], values[kept, state] = values[kept, state], values[best, state]
        numbers[best], numbers[kept] = numbers[kept], numbers[best]
        counts[0] += 1
        work += (last - kept) * size
    return lost


@kernel
def _excess(vector: Floats, others: Floats, belief: Floats) -> float:
    """A bound on how far `vector` rises above all `others`. It writes the belief where that happens.

    This is the value of a game: one player picks the belief and the other a mixture of the others. The bound
    is worked out afresh from the mixture, so it holds however the pivots were rounded.
    """
    count, size = others.shape
    scale, plain = 0.0, np.inf
    for other in range(count):
        most = -np.inf
        for state in range(size):
            most = max(most, vector[state] - others[other, state])
            scale = max(scale, abs(vector[state] - others[other, state]))
        plain = min(plain, most)
    if plain <= 0:
        return plain
    # Maximise the sum of y subject to My <= 1, where M holds the differences moved to between 1 and 3.
    table = np.empty((size + 1, count + 1))
    rows, columns = np.arange(count, count + size), np.arange(count)
    for state in range(size):
        for other in range(count):
            table[state, other] = (vector[state] - others[other, state]) / scale + 2
            table[size, other] = -1.0
        table[state, count] = 1.0
    table[size, count] = 0.0
    for _ in range(50 + 20 * size):
        row, column, steepest, least = -1, -1, -_TINY, np.inf
        for other in range(count):
            if table[size, other] < steepest:
                column, steepest = other, table[size, other]
        for state in range(size if column >= 0 else 0):
            if table[state, column] > 100 * _TINY and table[state, count] < least * table[state, column]:
                row, least = state, table[state, count] / table[state, column]
        if row < 0:
            break
        pivot, table[row, column] = table[row, column], 1.0
        for other in range(count + 1):
            table[row, other] /= pivot
        for state in range(size + 1):
            if state != row:
                factor, table[state, column] = table[state, column], 0.0
                for other in range(count + 1):
                    table[state, other] -= factor * table[row, other]
        rows[row], columns[column] = columns[column], rows[row]
    bound = -np.inf
    for state in range(size):
        mixed = total = belief[state] = 0.0
        for row in range(size):
            if rows[row] < count and table[row, count] > 0:
                mixed += table[row, count] * (vector[state] - others[rows[row], state])
                total += table[row, count]
        bound = max(bound, mixed / total if total > 0 else np.inf)
    for other in range(count):
        if columns[other] >= count:
            belief[columns[other] - count] = max(table[size, other] / table[size, count], 0.0)
    return min(bound, plain)
