"""Journeys through channels, from lists, text or a table with a row a path."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from markova.data.arrays import Floats, Integers, as_floats, library
from markova.data.columns import Column
from markova.data.encoding import tidy
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels, is_missing
from markova.data.tables import Table
from markova.data.text_labels import encode_text
from markova.data.text_numbers import trimmed

CONVERSIONS = ("conversions", "total_conversions", "conversion", "converted")
VALUES = ("value", "values", "conversion_value", "total_conversion_value", "revenue")
_FAILURES = ("failures", "total_null", "null", "nulls", "non_conversions")
_TOTALS = ("total", "totals", "grand total", "sum")
_ANSWERS = {"true": 1.0, "yes": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "n": 0.0}

Where = Callable[[int], str]


class Journeys(NamedTuple):
    """Path i is codes[offsets[i]:offsets[i + 1]]. None is empty, and somebody took each."""

    codes: Integers
    offsets: Integers
    channels: Labels
    conversions: Floats
    failures: Floats
    values: Floats | None
    uncredited: float = 0  # conversions of an event log that no touch came before

    def tidied(self) -> "Journeys":
        """Without the paths that nobody took, and the channels that only they hold."""
        taken, lengths = self.conversions + self.failures > 0, np.diff(self.offsets)
        codes = self.codes if taken.all() else self.codes[np.repeat(taken, lengths)]
        used = np.bincount(codes, minlength=len(self.channels)) > 0
        return self._replace(
            codes=codes if used.all() else (np.cumsum(used) - 1)[codes],
            offsets=np.append(0, np.cumsum(lengths[taken])),
            channels=Labels(self.channels.values[used]),
            conversions=self.conversions[taken],
            failures=self.failures[taken],
            values=None if self.values is None else self.values[taken],
        )


def from_paths(paths: Any, conversions: Any, failures: Any, values: Any, separator: str) -> Journeys:
    """From a list of paths, and a number for each."""
    if isinstance(paths, Mapping) or not np.iterable(paths):
        raise InputError(f"paths must be a list of journeys, a frame or a file, not {quoted(paths)}.")
    if conversions is None:
        raise InputError("Give conversions: for each path, how many journeys along it converted.")
    where = "row {} of the paths, counting from 0".format
    paths = paths if library(paths) or isinstance(paths, list) else list(paths)
    given, columns = {"conversions": conversions, "failures": failures, "values": values}, []
    for name, numbers in given.items():
        cells = None if numbers is None else as_floats(numbers, name)
        if cells is not None and cells.shape != (len(paths),):
            raise InputError(f"There are {len(paths):,} paths but {cells.size:,} {name}.")
        columns.append(None if cells is None else Column(name, cells, where))
    return _checked(Column("", paths, where), separator, *columns)


def from_table(
    table: Table,
    path: str | None,
    conversions: str | None,
    failures: str | None,
    values: str | None,
    separator: str,
) -> Journeys:
    """From a table with a row a path. Columns that are not named are found by their usual names."""
    paths = chosen(table, path, ("path", "paths", "journey"))
    converted = chosen(table, conversions, CONVERSIONS)
    if paths is None or converted is None:
        raise InputError(
            "Name the columns of a table of paths with path= (--path) and conversions= (--conversions), or "
            f"those of an event log with id= (--id). {table.source} has {listed(table.names, most=30)}."
        )
    return _checked(
        paths, separator, converted, chosen(table, failures, _FAILURES), chosen(table, values, VALUES)
    )


def chosen(table: Table, name: str | None, usual: tuple[str, ...]) -> Column | None:
    """The column of this name, or else the one with a usual name, if any."""
    return table.find(*usual) if name is None else table.column(name)


def amounts(column: Column, *, blank_is_zero: bool = False) -> Floats:
    """A column as numbers of 0 or more. Yes and true count as 1."""
    numbers = None
    if (
        not isinstance(column.cells, np.ndarray)
        and column.take(np.arange(min(len(column), 99))).kind == "text"
    ):
        words = trimmed(column.text()).str.to_lowercase().replace("", None)
        if words.is_in(list(_ANSWERS)).all():
            numbers = words.replace_strict(_ANSWERS, return_dtype=pl.Float64).to_numpy()
    numbers = column.numbers() if numbers is None else numbers
    numbers = np.where(np.isnan(numbers), 0, numbers) if blank_is_zero else numbers
    if not (fine := np.isfinite(numbers) & (numbers >= 0)).all():
        raise column.refuse(np.argmin(fine), "must be a number of 0 or more.")
    return numbers


def worth(column: Column | None, conversions: Floats, *, on_each: bool = True) -> Floats | None:
    """Each row's value. A value needs a conversion, and if `on_each`, a conversion needs a value."""
    if column is None:
        return None
    values = amounts(column, blank_is_zero=True)
    if on_each and (unknown := np.isnan(column.numbers()) & (conversions > 0)).any():
        raise column.refuse(
            np.argmax(unknown), "gives no value for a conversion. Fill it in, with 0 for none."
        )
    if (stray := (values > 0) & (conversions == 0)).any():
        raise column.refuse(
            np.argmax(stray), "is a value without a conversion. Correct it, or rename the column."
        )
    return values


def _checked(paths: Column, separator: str, *columns: Column | None) -> Journeys:
    converted, failed, values = columns
    assert converted is not None
    if not len(paths):
        raise InputError("There are no paths.")
    codes, lengths, channels = _touches(paths, separator)
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    if not lengths.all():
        raise InputError(f"The path in {paths.where(int(np.argmin(lengths)))} is empty. Remove the row.")
    if codes.min() < 0:
        row = int(np.searchsorted(offsets, np.argmin(codes), side="right")) - 1
        raise InputError(f"The path in {paths.where(row)} has a step without a channel.")
    conversions = amounts(converted)
    # Without failures, a row that did not convert is one journey that failed.
    failures = (conversions == 0).astype(float) if failed is None else amounts(failed)
    gained = worth(values, conversions)
    if (
        lengths[-1] == 1 and str(channels[codes[-1]]).lower().rstrip(":") in _TOTALS
    ):  # a spreadsheet's last row
        is_path = not np.isclose(conversions[-1], conversions[:-1].sum())
        conversions, failures = (np.append(part[:-1], part[-1] * is_path) for part in (conversions, failures))
    return Journeys(codes, offsets, channels, conversions, failures, gained).tidied()


def _touches(paths: Column, separator: str) -> tuple[Integers, Integers, Labels]:
    """The code of every touch, each path's length, and the channels."""
    cells = paths.cells
    if library(cells) == "polars" and not cells.dtype.is_nested():
        cells = cells.cast(pl.String)
    else:
        cells = cells.to_list() if library(cells) else cells
        if set(map(type, cells)) != {str}:
            rows = [_steps(row, separator, paths.where, number) for number, row in enumerate(cells)]
            touches = np.fromiter((touch for row in rows for touch in row), object)
            codes, channels = Column("", touches, paths.where).encode()
            return codes, np.array([len(row) for row in rows]), channels
    parts = pl.Series(cells, dtype=pl.String).fill_null("").str.split(separator)
    codes, found = encode_text(parts.explode(), typed=False, ordered=False)
    names = trimmed(pl.Series(list(found), dtype=pl.String)).str.normalize("NFC").replace("", None)
    codes, channels = tidy(codes, names.to_list())
    return codes, parts.list.len().to_numpy(), channels


def _steps(row: Any, separator: str, where: Where, number: int) -> list[Any]:
    if isinstance(row, str):
        return [step.strip() or None for step in row.split(separator)]
    if not np.iterable(row) and not is_missing(row):
        raise InputError(f"The path in {where(number)} is {quoted(row)}, not a list of channels or text.")
    return [] if is_missing(row) else list(row)
