"""How much memory the data supports. Every candidate is scored on the same observations."""

import math

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.fitting import Fitting
from markova.data.matrices import divide_rows, row_sums
from markova.engines.contexts import ContextTree, Windows

USUAL_ORDERS = {"auto": 8, "variable": 12}


def total(counts: Floats) -> float:
    """The sum of counts, as an integer if it is one."""
    whole = float(counts.sum())
    return int(whole) if whole.is_integer() else whole


def affordable_order(windows: Windows) -> int:
    """The highest order that leaves half of the transitions to score, and has as many as 2 ** order."""
    totals = [windows.counts[windows.back(lag) >= 0].sum() for lag in range(1, windows.order + 1)]
    fine = [lag for lag, left in enumerate(totals, 1) if left >= max(totals[0] / 2, 2**lag)]
    return max(fine, default=1)


def compare_orders(tree: ContextTree) -> list[Fitting]:
    """The fit of each order, from a tree of complete windows. A context seen has a free law."""
    logs, free = _log_likelihoods(tree), tree.counts.shape[1] - 1
    observations = total(tree.counts[[0]].data)
    return [
        Fitting(float(logs[level].sum()), observations, (level.stop - level.start) * free)
        for level in tree.levels
    ]


def best_splits(tree: ContextTree, penalty: float) -> Flags:
    """The nodes to split, in the tree whose leaves have the highest log-likelihood less `penalty` each.

    One pass from the leaves finds it among all trees (Csiszár and Talata, 2006).
    """
    best, split = _log_likelihoods(tree) - penalty, np.zeros(len(tree), np.bool_)
    for above, level in reversed(list(zip(tree.levels, tree.levels[1:], strict=False))):
        together = np.bincount(tree.parents[level] - above.start, best[level], above.stop - above.start)
        split[above] = together > best[above] + 1e-9 * np.abs(best[above])
        best[above] = np.where(split[above], together, best[above])
    return split


def penalty_of(criterion: str, fitting: Fitting, size: int) -> float:
    """What one context costs, in log-likelihood."""
    return (size - 1) * (1 if criterion == "aic" else math.log(max(fitting.observations, 1)) / 2)


def pruned(windows: Windows, judged: ContextTree, split: Flags) -> ContextTree:
    """The contexts of all `windows`, the incomplete ones too, whose ancestors are all split in `judged`."""
    for level in judged.levels[1:]:
        split[level] &= split[judged.parents[level]]
    tree = ContextTree.of(windows, sum(bool(split[level].any()) for level in judged.levels))
    twins: Integers = np.zeros(len(tree), np.int64)  # each node's number in `judged`, or -1
    kept, size = np.ones(len(tree), np.bool_), tree.counts.shape[1]
    keys = judged.parents * size + judged.codes
    for level in tree.levels[1:]:
        parents = tree.parents[level]
        kept[level] = (twins[parents] >= 0) & split[twins[parents]]
        wanted = twins[parents] * size + tree.codes[level]
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        twins[level] = np.where(keys[places] == wanted, places, -1)
    return tree.only(kept)


def _log_likelihoods(tree: ContextTree) -> Floats:
    """Of what followed each context, under its own best law."""
    counts = tree.counts
    shares = divide_rows(counts, row_sums(counts))
    shares.data = counts.data * np.log(shares.data)
    return row_sums(shares)
