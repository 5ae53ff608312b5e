"""The finest blocks of states such that a belief within one block stays within one, whatever is seen.

They are the values of the fully observed variables, whether or not the model declares any. A vector then
needs only its own block's states, and a belief only its own block's vectors (Ong and co-authors, 2010).
"""

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel
from markova.pomdp.task import Rows, Task


def find_blocks(task: Task, *, loose_start: bool) -> tuple[Integers, bool]:
    """Each state's block, and whether some beliefs span blocks all the same.

    A start may be vaguer than any later belief, as when a robot sees its place only after its first move.
    With `loose_start`, such a start is not allowed to fuse the blocks.
    """
    strict = _closed(task, fused=True)
    if loose_start:
        loose = _closed(task, fused=False)
        if 4 * _largest(loose, task) <= _largest(strict, task) and _settles(task, loose):
            return loose, True
    return strict, False


def _largest(blocks: Integers, task: Task) -> int:
    return int(np.bincount(blocks)[blocks[task.roots.indices]].max())


def _settles(task: Task, blocks: Integers) -> bool:
    """Whether the first signal most often leaves a belief within one block."""
    start, settled = task.roots.sum(axis=0), 0.0
    for action in range(len(task.rewards)):
        reached = start @ task.of_action(task.transitions, action)
        joint = (task.of_action(task.signals, action) * reached[:, None]).tocsc()
        joint.eliminate_zeros()
        cuts, own = joint.indptr[:-1][np.diff(joint.indptr) > 0], blocks[joint.indices]
        alone = np.minimum.reduceat(own, cuts) == np.maximum.reduceat(own, cuts)
        settled += np.add.reduceat(joint.data, cuts)[alone].sum()
    return settled > 0.5 * len(task.rewards)


def _closed(task: Task, *, fused: bool) -> Integers:
    """The blocks, numbered from 0. States that cannot be reached share one."""
    roots, size = task.roots, task.size
    firsts = np.repeat(roots.indices[roots.indptr[:-1]], np.diff(roots.indptr)) if fused else roots.indices
    lists = np.array([np.arange(size), np.full(size, -1), np.arange(size), np.zeros(size, np.int64)])
    budget = 20 * task.transitions.nnz * -(-task.signals.nnz // task.signals.shape[0]) + 10**6
    marks = np.full((len(task.rewards), task.signals.shape[1], 2), -1)
    pairs = np.array([firsts, roots.indices], np.int64)
    queue = np.empty(size + 1, np.int64)
    if not _close(Rows.of(task.transitions), Rows.of(task.signals), pairs, lists, marks, queue, budget):
        return np.zeros(size, np.int64)
    return np.unique(np.where(lists[_STATUS] == _UNSEEN, -1, lists[_PARENT]), return_inverse=True)[1]


# The rows of `lists`: a union-find forest whose roots head linked lists of their members.
_PARENT, _NEXT, _LAST, _STATUS = range(4)
_UNSEEN, _WAITING, _DONE = range(3)


@kernel(borrow=True)
def _root(lists: Array, state: int) -> int:
    while lists[_PARENT, state] != state:
        lists[_PARENT, state] = lists[_PARENT, lists[_PARENT, state]]
        state = lists[_PARENT, state]
    return state


@kernel(borrow=True)
def _join(lists: Array, first: int, second: int, current: int, queue: Array, end: int) -> int:
    """Put two states in one block, and queue it if that is news. Returns the new end of the circular queue."""
    first, second = _root(lists, first), _root(lists, second)
    if second == current:  # the block under way keeps its head, so that its new members are met in this pass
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
    """Fuse the states that one block, action and signal can lead to. False if it takes over the budget."""
    size, turn, end, none = lists.shape[1], np.int64(0), np.int64(0), np.int64(-1)
    for pair in range(pairs.shape[1]):
        end = _join(lists, pairs[0, pair], pairs[1, pair], none, queue, end)
    while turn < end and budget > 0:
        block = state = queue[turn % len(queue)]
        turn += 1
        if lists[_PARENT, block] != block:
            continue
        lists[_STATUS, block] = _DONE
        while state >= 0:
            for action in range(len(marks)):
                for move in range(
                    moves.starts[action * size + state], moves.starts[action * size + state + 1]
                ):
                    target = np.int64(moves.columns[move])
                    row = action * size + target
                    for entry in range(signals.starts[row], signals.starts[row + 1]):
                        signal = signals.columns[entry]
                        if marks[action, signal, 0] != turn:
                            marks[action, signal, 0], marks[action, signal, 1] = turn, target
                        end = _join(lists, marks[action, signal, 1], target, block, queue, end)
                        budget -= 1
            state = lists[_NEXT, state]
    for state in range(size):
        lists[_PARENT, state] = _root(lists, state)
    return bool(turn == end)
