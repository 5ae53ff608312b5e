"""Who reaches whom along the non-zero entries of a square matrix."""

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Integers, Matrix
from markova.data.compiled import kernel


def pattern(matrix: Matrix) -> tuple[Integers, Integers]:
    """The CSR pointers and columns of the non-zeros. A sparse matrix must store no zeros."""
    if sparse.issparse(matrix):
        return matrix.indptr, matrix.indices
    present = matrix != 0
    starts: Integers = np.zeros(len(matrix) + 1, np.int32 if matrix.size < 2**31 else np.int64)
    np.cumsum(np.count_nonzero(present, axis=1), out=starts[1:])
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=starts.dtype), matrix.shape)
    return starts, columns[present]


def components(matrix: Matrix) -> tuple[Integers, Flags]:
    """Each state's strongly connected component, and whether each component is closed.

    Components are numbered so that every edge between two of them leads to the lower number.
    """
    size = matrix.shape[0]
    if not sparse.issparse(matrix) and (matrix[0, 1:].all() and matrix[1:, 0].all()):
        return np.zeros(size, np.int32), np.ones(1, np.bool_)
    return components_of(*pattern(matrix))


def components_of(starts: Integers, columns: Integers) -> tuple[Integers, Flags]:
    """`components`, for a graph given by CSR pointers and columns."""
    size = len(starts) - 1
    marks, leaks = np.zeros(size, np.int32), np.zeros(size, np.bool_)
    count = _tarjan(starts, columns, marks, leaks, np.empty((size, 3), np.int64), np.empty(size, np.int32))
    numbers = np.iinfo(np.int32).max - marks
    closed = np.ones(count, np.bool_)
    closed[numbers[leaks]] = False
    return numbers, closed


def distances(
    starts: Integers, columns: Integers, sources: Integers, blocked: Flags | None = None
) -> Integers:
    """The fewest edges from any of `sources` to each state, or -1. No path enters a `blocked` state."""
    size = len(starts) - 1
    steps, queue = np.full(size, -1, np.int32), np.empty(size, np.int32)
    if blocked is not None:
        steps[blocked] = -2
    steps[sources] = 0
    first = np.flatnonzero(steps == 0)
    queue[: len(first)] = first
    _breadth_first(starts, columns, queue, len(first), steps)
    return np.maximum(steps, -1)


def reaching(matrix: Matrix, targets: Flags, blocked: Flags | None = None) -> Flags:
    """Which states have a path to a target that touches no `blocked` state before it."""
    found, open_ = targets.copy(), ~targets if blocked is None else ~targets & ~blocked
    if not sparse.issparse(matrix):
        fresh = np.flatnonzero(targets)
        while len(fresh) and len(waiting := np.flatnonzero(open_ & ~found)):
            fresh = waiting[matrix[np.ix_(waiting, fresh)].any(axis=1)]
            found[fresh] = True
        return found
    # A few sweeps settle most graphs, and spare turning the edges round.
    for sweep in range(8):
        if not _sweep(matrix.indptr, matrix.indices, open_, found, sweep % 2 == 1):
            return found
    edges = sparse.csr_array(
        (np.ones(matrix.nnz, np.bool_), matrix.indices, matrix.indptr), matrix.shape
    ).tocsc()
    return distances(edges.indptr, edges.indices, np.flatnonzero(found), ~open_) >= 0


def periods(matrix: Matrix, numbers: Integers, count: int) -> tuple[Integers, Integers]:
    """Each component's period (0 if it has no cycle), and each state's place in its component's cycle."""
    starts, columns = pattern(matrix)
    rows = np.repeat(np.arange(len(numbers), dtype=np.int32), np.diff(starts))
    if count > 1:
        inner = numbers[rows] == numbers[columns]
        rows, columns = rows[inner], columns[inner]
        starts = np.searchsorted(rows, np.arange(len(numbers) + 1)).astype(columns.dtype)
    depths = distances(starts, columns, np.unique(numbers, return_index=True)[1])
    lengths = np.zeros(count, np.int32)
    np.gcd.at(lengths, numbers[rows], depths[rows] + 1 - depths[columns])
    return lengths, depths % np.maximum(lengths, 1)[numbers]


@kernel
def _tarjan(
    starts: Integers, columns: Integers, marks: Integers, leaks: Flags, path: Integers, stack: Integers
) -> int:
    """Tarjan's search. A mark is 0 if unseen, then the visit's number, then `done` minus the component."""
    done, visits, count, held = 2**31 - 1, 0, 0, 0
    for root in range(len(marks)):
        if marks[root]:
            continue
        depth, state, edge, low = 0, root, -1, 0
        while True:
            if edge < 0:
                visits += 1
                marks[state] = low = visits
                stack[held] = state
                held += 1
                edge = starts[state]
            stop, high, mark = starts[state + 1], 0, 1
            while edge < stop:
                mark = marks[np.uint64(columns[np.uint64(edge)])]
                if mark == 0:
                    break
                low, high = min(low, mark), max(high, mark)
                edge += 1
            leaks[state] |= high > visits
            if mark == 0:  # descend; the edge is looked at again on the way back
                path[depth, 0], path[depth, 1], path[depth, 2] = state, edge, low
                depth += 1
                state, edge = columns[edge], -1
                continue
            if low == marks[state]:
                while marks[state] <= visits:
                    held -= 1
                    marks[stack[held]] = done - count
                count += 1
            if depth == 0:
                break
            depth -= 1
            state, edge, low = path[depth, 0], path[depth, 1], min(low, path[depth, 2])
    return count


@kernel
def _breadth_first(starts: Integers, columns: Integers, queue: Integers, tail: int, steps: Integers) -> None:
    head = 0
    while head < tail < len(queue):
        state = queue[head]
        head += 1
        for edge in range(starts[state], starts[state + 1]):
            if steps[columns[edge]] == -1:
                steps[columns[edge]] = steps[state] + 1
                queue[tail] = columns[edge]
                tail += 1


@kernel
def _sweep(starts: Integers, columns: Integers, open_: Flags, found: Flags, backwards: bool) -> bool:
    changed = False
    for turn in range(len(found)):
        state = len(found) - 1 - turn if backwards else turn
        if open_[state] and not found[state]:
            for edge in range(starts[state], starts[state + 1]):
                if found[np.uint64(columns[np.uint64(edge)])]:
                    found[state] = changed = True
                    break
    return changed
