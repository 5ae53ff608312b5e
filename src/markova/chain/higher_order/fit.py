"""From sequences to windows, and from windows to a `Memory`."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from markova.chain.estimation import refuse_departures
from markova.chain.higher_order import selection
from markova.chain.higher_order.memory import Memory
from markova.chain.tallies import Coded, tallied
from markova.data.arrays import Flags, Floats, Integers, as_count
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.parted import Parted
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


def windows_of(data: Parted, states: Labels, order: int, end: int | None, absorbing: Any = ()) -> Windows:
    """Every step's window. No state of `absorbing` may be left."""
    return tallied(
        data, states, max(order, 1), end, partial(_windows, states, order, absorbing), Windows.total
    )


def _windows(states: Labels, order: int, absorbing: Any, part: Coded) -> Windows:
    data, codes, end, carried = part
    if len(absorbing):
        refuse_departures(data, codes, states, absorbing)
    windows = count_windows(*closed(codes, data.offsets, end), len(states), order, data.weights)
    if not carried:
        return windows
    twice = count_windows(codes[:carried], np.array([0, carried]), len(states), order)
    windows = Windows.total([windows, replace(twice, counts=-twice.counts)])
    return windows.where(windows.counts > 0)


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


def openings_of(data: Parted, states: Labels, order: int, end: int | None) -> Openings:
    """How the sequences begin. A single one cannot teach that, and begins from an empty history."""
    if order and not data.single:
        found, begun = tallied(data, states, 0, end, partial(_openings, order, len(states)), _together)
        if begun > 1:
            rows = np.column_stack([found.back(lag) for lag in reversed(range(order))])
            return Openings(np.where(rows == len(states), -1, rows), found.counts / found.counts.sum())
    return Openings(np.empty((1, 0), np.int64), np.ones(1))


def _openings(order: int, size: int, part: Coded) -> tuple[Windows, int]:
    (codes, offsets), weights = closed(part.codes, part.data.offsets, part.end), part.data.weights
    present = np.arange(order) < np.diff(offsets)[:, None]
    rows = np.where(
        present, np.append(codes, -1)[np.where(present, offsets[:-1, None] + np.arange(order), -1)], -1
    )
    rows[np.cumsum(rows < 0, axis=1) > 0] = -1
    kept = (rows[:, 0] >= 0) & (True if weights is None else weights > 0)
    # As a sequence of its own, with the padding as one more code, an opening is one complete window.
    flat, starts = np.where(rows < 0, size, rows)[kept].ravel(), np.arange(kept.sum() + 1) * order
    found = count_windows(flat, starts, size + 1, order - 1, None if weights is None else weights[kept])
    return found.complete(order - 1), int(kept.sum())


def _together(parts: list[tuple[Windows, int]]) -> tuple[Windows, int]:
    return Windows.total([windows for windows, _ in parts]), sum(begun for _, begun in parts)
