"""The tree of greatest mutual information, which is the likeliest one (Chow and Liu, 1968)."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from markova.data.arrays import Array, Floats
from markova.data.errors import InputError, quoted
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
    counts, batch = np.zeros((total, total)), max(1024, 2**19 // total)
    for start in range(0, len(rows), batch):
        part = rows[start : start + batch]
        marks = np.zeros((len(part), total + 1))
        np.put_along_axis(
            marks, np.where(part < 0, total, firsts + part), np.sqrt(weights[start : start + batch, None]), 1
        )
        counts += (marks.T @ marks)[:-1, :-1]
    margins = np.add.reduceat(counts, firsts, axis=1)
    both = np.add.reduceat(margins, firsts, axis=0)
    joint = np.add.reduceat(np.add.reduceat(xlogy(counts, counts), firsts, axis=1), firsts, axis=0)
    single = np.add.reduceat(xlogy(margins, margins), firsts, axis=0)
    return joint - single - single.T + xlogy(both, both)
