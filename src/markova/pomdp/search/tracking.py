"""The part of the state that the agent can always work out, such as a position that its moves decide.

It is the finest partition such that the first beliefs each lie within one part, and a belief within one part
stays within one, whatever is done and seen.
"""

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel
from markova.pomdp.task import Rows, Task, wide

# The rows of `lists`: a union-find forest whose roots head linked lists of their members.
_PARENT, _NEXT, _LAST, _STATUS = range(4)
_UNSEEN, _WAITING, _DONE = range(3)


def tracked(task: Task) -> Integers:
    """Each state's part. States that cannot be reached share one, and all do if the job grows too long."""
    roots, size = task.roots, task.size
    firsts = np.repeat(roots.indices[roots.indptr[:-1]], np.diff(roots.indptr))
    lists = np.array([np.arange(size), np.full(size, -1), np.arange(size), np.zeros(size, np.int64)])
    budget = 6 * task.transitions.nnz * -(-task.signals.nnz // task.signals.shape[0]) + 10**6
    marks = np.full((len(task.rewards), task.signals.shape[1], 2), -1)
    pairs = np.array([firsts, roots.indices], np.int64)
    queue = np.empty(size + 1, np.int64)
    if not _close(Rows.of(task.transitions), Rows.of(task.signals), pairs, lists, marks, queue, budget):
        return np.zeros(size, np.int64)
    return np.unique(np.where(lists[_STATUS] == _UNSEEN, -1, lists[_PARENT]), return_inverse=True)[1]


@kernel(borrow=True)
def _root(lists: Array, state: int) -> int:
    while lists[_PARENT, state] != state:
        lists[_PARENT, state] = lists[_PARENT, lists[_PARENT, state]]
        state = lists[_PARENT, state]
    return state


@kernel(borrow=True)
def _join(lists: Array, first: int, second: int, current: int, queue: Array, end: int) -> int:
    """Put two states in one part, and queue it if that is news. Returns the circular queue's new end."""
    first, second = _root(lists, first), _root(lists, second)
    if second == current:  # the part under way keeps its head, so that its new members are met in this pass
        first, second = second, first
    if first != second:
        lists[_PARENT, second], lists[_NEXT, lists[_LAST, first]] = first, second
        lists[_LAST, first], lists[_STATUS, second] = lists[_LAST, second], _DONE
    status = lists[_STATUS, first]
    if first != current and (status == _UNSEEN or (status == _DONE and first != second)):
        lists[_STATUS, first], queue[end % len(queue)] = _WAITING, first
        return end + 1
    return end


@kernel(borrow=True)
def _close(
    moves: Rows, signals: Rows, pairs: Array, lists: Array, marks: Array, queue: Array, budget: int
) -> bool:
    """Fuse the states that one part, action and signal can lead to. False if it takes over the budget."""
    size, turn, end, none = lists.shape[1], wide(0), wide(0), wide(-1)
    for pair in range(pairs.shape[1]):
        end = _join(lists, pairs[0, pair], pairs[1, pair], none, queue, end)
    while turn < end and budget > 0:
        part = state = queue[turn % len(queue)]
        turn += 1
        if lists[_PARENT, part] != part:
            continue
        lists[_STATUS, part] = _DONE
        while state >= 0:
            for action in range(len(marks)):
                for move in range(
                    moves.starts[action * size + state], moves.starts[action * size + state + 1]
                ):
                    target = wide(moves.columns[move])
                    row = action * size + target
                    for entry in range(signals.starts[row], signals.starts[row + 1]):
                        signal = signals.columns[entry]
                        if marks[action, signal, 0] != turn:
                            marks[action, signal, 0], marks[action, signal, 1] = turn, target
                        end = _join(lists, marks[action, signal, 1], target, part, queue, end)
                        budget -= 1
            state = lists[_NEXT, state]
    for state in range(size):
        lists[_PARENT, state] = _root(lists, state)
    return bool(turn == end)
