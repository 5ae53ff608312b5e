"""From sequences to windows, and from windows to a `Memory`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from markova.chain.higher_order import selection
from markova.chain.higher_order.memory import Memory
from markova.data.arrays import Flags, Floats, Integers, as_count
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.engines.contexts import ContextTree, Windows, count_windows

MOST_ORDER = 64


class Openings(NamedTuple):
    """The distinct first steps of the sequences, a row each and padded with -1, and their shares."""

    rows: Integers
    shares: Floats


def deepest_order(order: Any, max_order: Any, criterion: Any) -> int:
    """Check the options, and say how long the contexts to count are."""
    if criterion not in ("bic", "aic"):
        raise InputError(f"criterion must be 'bic' or 'aic', not {quoted(criterion)}.")
    if isinstance(order, str):
        if order not in selection.USUAL_ORDERS:
            raise InputError(f"order must be a whole number, 'auto' or 'variable', not {quoted(order)}.")
        depth = selection.USUAL_ORDERS[order] if max_order is None else as_count(max_order, "max_order", 1)
    elif max_order is not None:
        raise InputError("max_order goes with order='auto' or order='variable'.")
    else:
        depth = as_count(order, "order")
    if depth > MOST_ORDER:
        raise InputError(f"The order is {depth}; the limit is {MOST_ORDER}.")
    return depth


def closed(codes: Integers, offsets: Integers, end: int | None) -> tuple[Integers, Integers]:
    """Each sequence with `end` after it, unless it is there already."""
    if end is None:
        return codes, offsets
    lasts = np.append(codes, -1)[offsets[1:] - 1]
    open_ = (np.diff(offsets) > 0) & (lasts >= 0) & (lasts != end)
    return np.insert(codes, offsets[1:][open_], end), offsets + np.append(0, np.cumsum(open_))


def estimate(
    windows: Windows, order: int | str, bounded: bool, criterion: str, absorbing: Flags, prior: float
) -> tuple[Memory, Fitting, list[Fitting]]:
    """The model, its fit, and that of every order compared. Unless `bounded`, the data sets the highest."""
    least = int(absorbing.any())  # an absorbing state must be remembered
    if order == 0 and least:
        raise InputError("A chain of order 0 remembers nothing, so it takes no end= or absorbing=.")
    # What follows an absorbing state is certain, and teaches nothing.
    moving = windows.where(~np.append(absorbing, False)[windows.back(1)]) if least else windows
    depth = windows.order if bounded or not isinstance(order, str) else selection.affordable_order(moving)
    complete = moving.complete(depth)
    if not len(complete):
        raise InputError(
            f"Order {depth} needs a sequence with {depth + 1} steps in a row, and there is none."
        )
    compared: list[Fitting] = []
    if isinstance(order, str):
        judged = ContextTree.of(complete, depth)
        compared = selection.compare_orders(judged)
    if order == "variable":
        split = selection.best_splits(judged, selection.penalty_of(criterion, compared[0], windows.size))
        split[0] |= bool(least)
        tree = selection.pruned(moving, judged, split)
    else:
        scores = [getattr(fitting, criterion) for fitting in compared[least:]]
        tree = ContextTree.of(moving, least + int(np.argmin(scores)) if compared else depth)
    memory = Memory.fitted(tree, absorbing, prior)
    scored = windows.complete(memory.order)
    nodes = memory.locate(scored)
    used = np.bincount(nodes, minlength=len(memory.tree)) > 0
    used[1 + np.flatnonzero(absorbing)] = False
    value, observations = (
        float(scored.counts @ memory.log_chances(scored, nodes)),
        selection.total(scored.counts),
    )
    fitting = Fitting(value, observations, int(used.sum()) * (windows.size - 1), history=(value,))
    return replace(memory, main=used), fitting, compared


def openings_of(
    codes: Integers, offsets: Integers, weights: Floats | None, order: int, size: int
) -> Openings:
    """How the sequences begin. A single one cannot teach that, and begins from an empty history."""
    lengths = np.diff(offsets).clip(max=order)
    present = np.arange(order) < lengths[:, None]
    rows = np.where(
        present, np.append(codes, -1)[np.where(present, offsets[:-1, None] + np.arange(order), -1)], -1
    )
    rows[np.cumsum(rows < 0, axis=1) > 0] = -1
    kept = (rows[:, :1] >= 0).any(axis=1) & (True if weights is None else weights > 0)
    if kept.sum() < 2:
        return Openings(np.empty((1, 0), np.int64), np.ones(1))
    # As a sequence of its own, with the padding as one more code, an opening is one complete window.
    flat, starts = np.where(rows < 0, size, rows)[kept].ravel(), np.arange(kept.sum() + 1) * order
    found = count_windows(flat, starts, size + 1, order - 1, None if weights is None else weights[kept])
    found = found.complete(order - 1)
    rows = np.column_stack([found.back(lag) for lag in reversed(range(order))])
    return Openings(np.where(rows == size, -1, rows), found.counts / found.counts.sum())
