"""A table's rows, grouped by id and sorted by time, as `Sequences`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from markova.data.arrays import Array, Floats, Integers, library
from markova.data.columns import Column
from markova.data.compiled import kernel
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.parallel import map_parts, spans
from markova.data.sequences import Sequences
from markova.data.tables import Table

_SHORT = 500  # sequences up to this length are sorted one by one, which stays in the cache


def from_long(
    table: Table,
    values: list[Column],
    id: str | None,
    time: str | None,
    weight: str | None,
    covariates: list[str],
    date_format: str | None,
) -> Sequences:
    """From a table with a row a step."""
    times = None if time is None else table.column(time).times(date_format)
    order, offsets, ids = None, np.array([0, len(table)]), None
    if id is not None:
        codes, labels = _ids(table.column(id))
        ranks, offsets = np.full(len(labels), -1), np.zeros(len(labels) + 1, np.int64)
        if not _count_groups(codes, ranks, offsets):
            order = _grouped(codes, ranks, offsets, np.arange(len(codes)))
        ids = labels.take(np.argsort(ranks))
    if times is not None:
        ticks = times.view(np.int64) if times.dtype.kind in "mM" else times
        moved = ticks if order is None else ticks[order]
        if _is_rising(moved, offsets):
            times = moved.view(times.dtype)
        elif np.diff(offsets).max() <= _SHORT < len(table):
            moved = moved.copy() if order is None else moved
            rows = order = np.arange(len(table)) if order is None else order
            parts = [offsets[low : high + 1] for low, high in spans(len(offsets) - 1, 10_000)]
            map_parts(lambda part: _sort_each(part, moved, rows), parts)
            times = moved.view(times.dtype)
        else:
            order = (
                _stable_order(ticks) if id is None else _grouped(codes, ranks, offsets, _stable_order(ticks))
            )
            times = times[order]

    def ordered(column: Column) -> Column:
        return column if order is None else column.take(order)

    return Sequences(
        columns=tuple(map(ordered, values)),
        offsets=offsets,
        single=id is None,
        ids=ids,
        times=times,
        weights=None if weight is None else _weights(ordered(table.column(weight)), offsets),
        covariates=tuple(ordered(table.column(name)) for name in covariates),
        table=table,
        places=order,
    )


def from_wide(
    table: Table, steps: str | Sequence[str], id: str | None, weight: str | None, covariates: list[str]
) -> Sequences:
    """From a table with a row a sequence. Empty cells at a row's end are not steps."""
    columns, rows = _step_columns(table, steps, [id, weight, *covariates]), len(table)
    stack = stacked(columns)
    present = (stack.groups()[0] >= 0).reshape(len(columns), rows)
    lengths = np.where(present.any(axis=0), len(columns) - np.argmax(present[::-1], axis=0), 0)
    places = np.flatnonzero(np.arange(len(columns)) < lengths[:, None])
    row, step = np.divmod(places, len(columns))
    ids = None
    if id is not None:
        codes, labels = _ids(table.column(id))
        ids = labels.take(codes)
    return Sequences(
        columns=(stack.take(step * rows + row),),
        offsets=np.concatenate([[0], np.cumsum(lengths)]),
        ids=ids,
        weights=None if weight is None else _weights(table.column(weight), np.arange(rows + 1)),
        covariates=tuple(table.column(name).take(row) for name in covariates),
        table=table,
        places=places,
        width=len(columns),
    )


def stacked(columns: Sequence[Column]) -> Column:
    """Equally long columns end to end, so that all their cells are read by one rule."""
    first, parts = columns[0], [column.cells for column in columns]
    if first.typed and not all(part.dtype.is_integer() for part in parts):
        parts = [column.text() for column in columns]
    cells = concatenated(parts, library(first.cells))

    def where(cell: int) -> str:
        column, row = divmod(cell, len(first))
        return f"column {quoted(columns[column].name)}, {first.where(row)}"

    return Column("", cells, where, first.typed, first.decimal_comma)


def concatenated(parts: list[Any], home: str) -> Any:
    """Series or arrays end to end, as a series of "pandas" or "polars"."""
    if home == "pandas":
        import pandas as pd

        return pd.concat(map(pd.Series, parts), ignore_index=True)
    return pl.concat([pl.Series("", part).to_frame() for part in parts], how="vertical_relaxed").to_series()


def _ids(column: Column) -> tuple[Integers, Labels]:
    codes, labels = column.groups()
    if codes.min() < 0:
        raise column.refuse(np.argmin(codes), "gives no id. Fill it in, or remove the row.")
    return codes, labels


def _step_columns(table: Table, steps: str | Sequence[str], roles: list[str | None]) -> list[Column]:
    if not isinstance(steps, str):
        columns = [table.column(name) for name in steps]
    else:
        # A name may hold a colon of its own, as in "09:00:17:00".
        cuts = [(steps[:at].strip(), steps[at + 1 :].strip()) for at, mark in enumerate(steps) if mark == ":"]
        if not cuts:
            raise InputError(f"steps must be 'first:last' or a list of columns, not {quoted(steps)}.")
        first, last = next((cut for cut in cuts if all(not end or table.find(end) for end in cut)), cuts[0])
        start = table.columns.index(table.column(first)) if first else 0
        stop = table.columns.index(table.column(last)) if last else len(table.columns) - 1
        direction = 1 if start <= stop else -1
        taken = [table.column(name) for name in roles if name is not None]
        span = (table.columns[place] for place in range(start, stop + direction, direction))
        columns = [column for column in span if column not in taken]
    if not columns:
        raise InputError("steps names no column.")
    return columns


def _weights(column: Column, offsets: Integers) -> Floats:
    numbers = column.numbers()
    if not (fine := np.isfinite(numbers) & (numbers >= 0)).all():
        raise column.refuse(np.argmin(fine), "is not a weight: it must be a number of 0 or more.")
    weights = numbers[offsets[:-1]]
    if (differs := numbers != np.repeat(weights, np.diff(offsets))).any():
        raise column.refuse(
            np.argmax(differs), "differs within its sequence. A weight belongs to a whole one."
        )
    return weights


def _is_rising(times: Array, offsets: Integers) -> bool:
    falls = times[1:] < times[:-1]
    falls[offsets[1:-1] - 1] = False
    return not falls.any()


def _stable_order(ticks: Array) -> Integers:
    rows = pl.DataFrame({"time": ticks}).with_row_index()
    return rows.sort("time", maintain_order=True)["index"].to_numpy().astype(np.int64)


def _grouped(codes: Integers, ranks: Integers, offsets: Integers, rows: Integers) -> Integers:
    order = np.empty(len(rows), np.int64)
    _scatter(codes, offsets[ranks], rows, order)
    return order


@kernel
def _count_groups(codes: Integers, ranks: Integers, offsets: Integers) -> bool:
    """Rank ids by first appearance, fill their offsets, and say whether their rows already stand together."""
    found, together = 0, True
    for row in range(len(codes)):
        if ranks[codes[row]] < 0:
            ranks[codes[row]] = found
            found += 1
        rank = ranks[codes[row]]
        together &= rank == found - 1
        offsets[rank + 1] += 1
    for rank in range(found):
        offsets[rank + 1] += offsets[rank]
    return together


@kernel
def _scatter(codes: Integers, next_place: Integers, rows: Integers, order: Integers) -> None:
    for row in rows:
        order[next_place[codes[row]]] = row
        next_place[codes[row]] += 1


@kernel
def _sort_each(offsets: Integers, ticks: Array, order: Integers) -> None:
    """Sort each sequence's `ticks`, and its `order` with them, by insertion. Ties stay as they are."""
    for sequence in range(len(offsets) - 1):
        for step in range(offsets[sequence] + 1, offsets[sequence + 1]):
            tick, row, place = ticks[step], order[step], step
            while place > offsets[sequence] and ticks[place - 1] > tick:
                ticks[place], order[place] = ticks[place - 1], order[place - 1]
                place -= 1
            ticks[place], order[place] = tick, row
