"""A chain as a table: a square of probabilities, percentages or counts, or a row a transition."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.columns import Column
from markova.data.display import frame_of, number
from markova.data.errors import InputError, listed, quoted
from markova.data.files import PathLike, suffix
from markova.data.grouping import stacked
from markova.data.labels import Labels
from markova.data.layout import name_key
from markova.data.matrices import TOLERANCE, check_entries, divide_rows, from_entries, row_sums
from markova.data.tables import Table, read_table, unused_name
from markova.data.text_numbers import looks_numeric, trimmed

Unit = Literal["probability", "percent", "count"]

_MOST_ROUNDING = 0.025  # however few digits are printed, a row may miss its total by no more
_TOTALS = ("total", "sum", "all", "grandtotal", "rowtotal", "rowsum")
_ENDS = (("from", "to"), ("source", "target"), ("state", "next"), ("state", "nextstate"))


class Printed(NamedTuple):
    """A square matrix as a file gives it."""

    values: Matrix
    states: Labels
    decimals: int  # the most that any cell shows


def read_matrix(path: PathLike, unit: Unit | None, sheet: str | None) -> tuple[Matrix, Labels, bool]:
    """The matrix, its states, and whether it holds counts. Otherwise each row sums to 1, or is empty."""
    if unit not in (None, "probability", "percent", "count"):
        raise InputError(f"unit must be 'probability', 'percent' or 'count', not {quoted(unit)}.")
    table = read_table(path, header=False, sheet=sheet, spaces=suffix(path) not in (".csv", ".tsv"))
    table = replace(table, columns=tuple(map(_as_text, table.columns)))
    head = tuple(name_key(column.cells[0] or "") for column in table.columns)
    is_long = len(head) == 3 and head[:2] in _ENDS
    values, states, decimals = _long(table) if is_long else _square(table)
    check_entries(values, states, states, table.source)
    sums, cells = row_sums(values), row_sums(values != 0) if is_long else len(states)

    def near(sums: Floats, total: float) -> Any:
        rounding = np.minimum(
            cells * 0.5 * 10.0**-decimals * (1 - 1e-9), total * _MOST_ROUNDING * (decimals > 0 or total > 1)
        )
        return np.abs(sums - total) <= np.maximum(rounding, total * TOLERANCE)

    filled, whole = sums > 0, not ((values.data if sparse.issparse(values) else values) % 1).any()
    if unit is None:
        if near(sums, 1)[filled].all():
            unit = "probability"
        elif (
            whole
            and 2 * near(sums, 100)[filled].sum() < filled.sum()
            and not near(row_sums(values.T), 100).all()
        ):
            unit = "count"
        else:
            unit = "percent" if np.median(sums[filled]) > 10 else "probability"
    if unit == "count":
        return values, states, True
    total = 100 if unit == "percent" else 1
    if (off := filled & ~near(sums, total)).any():
        row = np.argmax(off)
        advice = "Correct it, or if these are counts, say so with unit='count' (--unit count)."
        if near(row_sums(values.T), total).all():
            advice = "The columns do, so the matrix looks transposed: rows must be 'from'."
        raise InputError(
            f"In {table.source}, the row of {quoted(states[row])} sums to {number(sums[row], 8)}, which "
            f"misses {total} by more than rounding explains. {advice}"
        )
    return divide_rows(values, np.where(filled & (np.abs(sums - 1) > 1e-14), sums, 1)), states, False


def square_frame(matrix: Floats, rows: Any, columns: Any) -> pl.DataFrame:
    """A row for each state left, and a column for each state entered."""
    names = [str(label) for label in columns]
    return frame_of({unused_name("from", names): rows, **dict(zip(names, matrix.T, strict=True))})


def long_frame(matrix: Matrix, states: Labels) -> pl.DataFrame:
    """A row for each possible transition."""
    cells, names = sparse.coo_array(matrix), frame_of({"state": states.values}).to_series()
    return frame_of(
        {"from": names.gather(cells.row), "to": names.gather(cells.col), "probability": cells.data}
    )


def _as_text(column: Column) -> Column:
    """Parquet too becomes a grid of text under its names, so that one set of rules reads every table."""
    if column.typed:
        return replace(column, cells=column.text())
    cells = pl.Series([column.name]).append(column.text())
    return replace(column, cells=cells, typed=True, where=lambda row: column.where(row - 1))


def _long(table: Table) -> Printed:
    sources, targets, amounts = (column.take(np.arange(1, len(table))) for column in table.columns)
    codes, states = _named(stacked([sources, targets]), table.source)
    numbers, decimals = _numbers(amounts)
    if (numbers < 0).any():
        raise amounts.refuse(np.argmax(numbers < 0), "is negative.")
    rows, columns = codes.reshape(2, -1)
    return Printed(from_entries(rows, columns, numbers, (len(states),) * 2), states, decimals)


def _square(table: Table) -> Printed:
    columns, height, width = table.columns, len(table), len(table.columns)
    top = replace(
        columns[0], name="", cells=pl.Series([column.cells[0] for column in columns], dtype=pl.String)
    )
    top = replace(top, where=lambda place: f"column {place + 1}, {columns[0].where(0)}")
    names, side = (trimmed(column.cells).fill_null("") for column in (top, columns[0]))
    # Typed by hand or written by R, a header has no corner cell, and so ends one cell early.
    shifted = names[-1] == "" and names[0] != "" and (side[1:] == names[0]).any()
    named_sides = shifted or (
        not looks_numeric(names[:1]).all()
        and height != width + 1
        and bool({*map(name_key, side[1:])} & {*map(name_key, names[1:])} - {""})
    )
    named_sides = named_sides or (height == width + 1 and not _is_amount(side[1:]).all())
    first_row, first_column = int(named_sides or height == width + 1), int(named_sides or width == height + 1)
    if not named_sides and (
        abs(height - width) > 1 or (not _is_amount(side[first_row:]).all() and not first_column)
    ):
        raise InputError(
            f"{table.source} is not a transition matrix: it has {height:,} rows and {width:,} columns, and "
            f"its first row ({listed(names, most=4)}) does not name the same states as its first column "
            f"({listed(side, most=4)}). To learn a chain from sequences, use fit."
        )
    rows, places = np.arange(first_row, height), np.arange(first_column, width)
    if named_sides:
        rows = rows[: len(rows) - (name_key(side[-1]) in _TOTALS and _adds_up(table, last_row=True))]
        last_name = name_key(names[-1 - shifted])
        places = places[: len(places) - (last_name in _TOTALS and _adds_up(table, last_row=False))]
    if not len(rows) or not len(places):
        raise InputError(f"{table.source} has a header but no numbers.")
    body = [columns[place].take(rows) for place in places]
    _refuse_short_rows(body)
    numbers, decimals = _numbers(stacked(body))
    block = numbers.reshape(len(places), len(rows)).T
    if not first_row and not first_column:
        return Printed(np.ascontiguousarray(block), Labels.of(None, width), decimals)
    across = top.take(places - shifted) if first_row else columns[0].take(rows)
    down = columns[0].take(rows) if first_column else across
    return Printed(*_placed(block, down, across, table.source), decimals)


def _placed(block: Floats, down: Column, across: Column, source: str) -> tuple[Floats, Labels]:
    """The block among all the states that either side names. A header may differ in case and spaces."""
    down_names, across_names = (trimmed(side.cells).fill_null("").to_list() for side in (down, across))
    spelling = {name_key(name): name for name in down_names if name not in across_names}
    respelled = [name if name in down_names else spelling.get(name_key(name), name) for name in across_names]

    def where(cell: int) -> str:
        return down.where(cell) if cell < len(down) else across.where(cell - len(down))

    both = Column("", pl.Series(down_names + respelled), where, typed=True)
    codes, states = _named(both, source)
    sides = codes[: len(down)], codes[len(down) :]
    for side, offset in zip(sides, (0, len(down)), strict=True):
        if len(repeats := np.setdiff1d(np.arange(len(side)), np.unique(side, return_index=True)[1])):
            raise both.refuse(offset + repeats[0], "names a state for the second time.")
    if len(states) > max(block.shape):
        odd = [states[code] for code in np.setxor1d(*sides)]
        raise InputError(f"In {source}, the rows and the columns name different states: {listed(odd)}.")
    matrix = np.zeros((len(states),) * 2)
    matrix[np.ix_(*sides)] = block
    return matrix, states


def _named(names: Column, source: str) -> tuple[Integers, Labels]:
    """Codes and states, in the order in which the file names them."""
    codes, labels = names.groups()
    if codes.min(initial=0) < 0:
        raise names.refuse(np.argmin(codes), "names no state.")
    if not len(codes):
        raise InputError(f"{source} has a header but no rows.")
    order = np.argsort(np.unique(codes, return_index=True)[1])
    return np.argsort(order)[codes], Labels(labels.take(order))


def _is_zero_mark(cells: pl.Series) -> pl.Series:
    return trimmed(cells).is_in(["", "-", "–", "—", "."]).fill_null(True)


def _is_amount(cells: pl.Series) -> pl.Series:
    return looks_numeric(cells) | _is_zero_mark(cells) | (cells.str.to_lowercase() == "nan")


def _numbers(column: Column) -> tuple[Floats, int]:
    """The cells as numbers, with 0 for a blank or a dash, and the most decimals that any shows."""
    cells = column.cells.zip_with(~_is_zero_mark(column.cells), pl.Series(["0"]))
    numbers = replace(column, cells=cells).numbers()
    if not np.isfinite(numbers).all():
        raise column.refuse(np.argmin(np.isfinite(numbers)), "is not a finite number.")
    digits = cells.str.extract(r"[.,](\d+)").str.len_bytes().fill_null(0) + 2 * cells.str.contains("%").cast(
        pl.UInt32
    )
    return numbers, 17 if cells.str.contains("[eE]").any() else int(digits.to_numpy().max())


def _refuse_short_rows(body: list[Column]) -> None:
    """Blanks are zeros where a table has them throughout. At the end of just one row, they are lost cells."""
    blank = np.column_stack([column.cells.is_null().to_numpy() for column in body])
    if len(rows := np.flatnonzero(blank.any(axis=1))) == 1 and blank[rows[0], -1]:
        raise InputError(
            f"The row in {body[0].where(int(rows[0]))} is shorter than the others. Is the file cut off? "
            "Write 0 where there is no transition."
        )


def _adds_up(table: Table, last_row: bool) -> bool:
    """Whether the last row or column holds the totals of the others."""
    body = stacked([column.take(np.arange(1, len(table))) for column in table.columns[1:]])
    cells = _numbers(body)[0].reshape(len(table.columns) - 1, -1)
    cells = cells if last_row else cells.T
    return bool(np.allclose(cells[:, :-1].sum(axis=1), cells[:, -1], rtol=_MOST_ROUNDING))
