"""The tree of greatest mutual information, which is the likeliest one (Chow and Liu, 1968)."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError, quoted
from markova.data.parallel import spans
from markova.graphical.variables import Named

_MOST_STATES = 8192


def tree_parents(variables: Named, rows: Array, weights: Floats, root: Any) -> dict[Any, list[Any]]:
    """Each variable's parent, by Prim's algorithm from the `root`, or from the first variable."""
    information = _information(variables, rows, weights)
    latest = 0 if root is None else variables.index(root)
    parents: dict[Any, list[Any]] = {name: [] for name in variables.names}
    best, via = np.full(len(parents), -np.inf), np.zeros(len(parents), np.int64)
    outside = np.ones(len(parents), np.bool_)
    for _ in range(len(parents) - 1):
        outside[latest] = False
        closer = information[latest] > best
        best[closer], via[closer] = information[latest, closer], latest
        latest = int(np.where(outside, best, -np.inf).argmax())
        parents[variables.name(latest)].append(variables.name(via[latest]))
    return parents


def _information(variables: Named, rows: Array, weights: Floats) -> Floats:
    """For each pair, what joining them adds to the log-likelihood of the rows that have both."""
    firsts, total = variables.firsts[:-1], int(variables.firsts[-1])
    if total > _MOST_STATES:
        widest = int(variables.sizes.argmax())
        raise InputError(
            f"The columns have {total:,} values in all, and a tree is sought among {_MOST_STATES:,} "
            f"at most. The one with most is {quoted(variables.name(widest))}."
        )
    counts = np.zeros((total, total))
    for start, stop in spans(len(rows), max(1, 2**27 // len(firsts) ** 2), most=len(rows)):
        _count_pairs(rows[start:stop], weights[start:stop], firsts, counts)
    counts += counts.T
    margins = np.add.reduceat(counts, firsts, axis=1)
    both = np.add.reduceat(margins, firsts, axis=0)
    joint = np.add.reduceat(np.add.reduceat(xlogy(counts, counts), firsts, axis=1), firsts, axis=0)
    single = np.add.reduceat(xlogy(margins, margins), firsts, axis=0)
    return joint - single - single.T + xlogy(both, both)


@kernel
def _count_pairs(rows: Array, weights: Floats, firsts: Integers, counts: Floats) -> None:
    """Add up the lower triangle of how often two states occur together."""
    states = np.zeros(len(firsts), np.uint64)
    for row in range(len(rows)):
        known, weight = 0, weights[row]
        for variable in range(len(firsts)):
            if rows[row, variable] >= 0:
                states[known] = firsts[variable] + rows[row, variable]
                line = counts[states[known]]
                for other in range(known):
                    line[states[other]] += weight
                known += 1
