"""Blocks of states such that every belief after a step lies within one.

Two states share a block if they agree in all that the agent can work out, and some action and signal can lead
to both. This finds fully observed variables whether or not the model declares them, and a vector need only be
spelled out for its block (Ong, Png, Hsu and Lee, 2010).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from markova.data.arrays import Integers
from markova.pomdp.search.tracking import tracked
from markova.pomdp.task import Task


class Layout(NamedTuple):
    """A task whose blocks are runs of states, and whose signals each belong to one action and one block.

    One more block, the last, spans all that the first beliefs touch, since those may lie across several.
    """

    task: Task
    order: Integers  # the original number of each state
    firsts: Integers
    sizes: Integers
    targets: Integers  # the block of each signal
    homes: Integers  # the block of each first belief

    @classmethod
    def of(cls, task: Task) -> "Layout":
        """Find the blocks, and renumber states and signals."""
        size, moves, cells = task.size, task.transitions.tocoo(), task.signals.tocoo()
        entered = np.zeros(moves.shape[0], np.bool_)
        entered[moves.row - moves.row % size + moves.col] = True
        rows, columns, chances = (part[entered[cells.row]] for part in (cells.row, cells.col, cells.data))
        signals = np.unique(rows // size * np.int64(cells.shape[1]) + columns, return_inverse=True)[1]
        pairs, signals = np.unique(signals * size + tracked(task)[rows % size], return_inverse=True)
        links = sparse.coo_array((chances, (rows % size, size + signals)), (size + len(pairs),) * 2)
        count, parts = connected_components(links, directed=False)
        later = np.ones(count, np.bool_)
        later[parts[task.roots.indices]] = False
        blocks = np.argsort(np.argsort(later, kind="stable"))[parts]
        order, sizes = np.argsort(blocks[:size], kind="stable"), np.bincount(blocks[:size])
        reached, starts = blocks[task.roots.indices], task.roots.indptr[:-1]
        lowest, highest = np.minimum.reduceat(reached, starts), np.maximum.reduceat(reached, starts)
        matrix = sparse.csr_array((chances, (rows, signals)), (cells.shape[0], len(pairs)))
        return cls(
            Task(task.transitions, matrix, task.rewards, task.discount, task.roots).renumbered(order),
            order,
            np.append(np.cumsum(sizes) - sizes, 0),
            np.append(sizes, sizes[: highest.max() + 1].sum()),
            blocks[size:].astype(np.int64),
            np.where(lowest == highest, lowest, count),
        )
