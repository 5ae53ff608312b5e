"""A column of values, read as labels, numbers or times when a model asks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from markova.data.arrays import Array, Floats, Integers, library
from markova.data.encoding import encode, recode, tidy
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, is_missing


@dataclass(frozen=True, eq=False)
class Column:
    """One value a row. Text stays text until it is asked for as something else."""

    name: str
    cells: Any  # a 1-D NumPy array, or a Polars or pandas series
    where: Callable[[int], str]  # a row's place for messages, such as "line 7 of visits.csv"
    typed: bool = False  # from a file's text, which `text` gives: spaces are trimmed, and 7 is an integer
    decimal_comma: bool = False  # the file's separator says that "1,234" has a decimal comma
    worded: bool = False  # other rows of the file hold words, so 7 is text here too

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Integers) -> "Column":
        """These rows, which still know their places."""
        cells = (
            self.cells.rechunk().gather(rows) if library(self.cells) == "polars" else self.cells.take(rows)
        )
        return replace(self, cells=cells, where=lambda row: self.where(int(rows[row])))

    def refuse(self, row: int | np.integer[Any], problem: str) -> InputError:
        """The error for one cell: "'x' in column 'age' (line 7 of a.csv) <problem>"."""
        cell = self.take(np.array([row]))._array[0]
        shown = "The empty cell" if is_missing(cell) or str(cell) == "" else quoted(cell)
        column = f" in column {quoted(self.name)}" if self.name else ""
        return InputError(f"{shown}{column} ({self.where(int(row))}) {problem}")

    @cached_property
    def kind(self) -> Literal["integer", "float", "text"]:
        """What the values are. A file's `007` is text, and its `7.0` a float."""
        if self.typed and self._is_text:
            from markova.data.text_numbers import number_kind

            return number_kind(self)
        if self._is_text:
            return "text"
        array = self._array
        if array.dtype == object:
            kinds = {type(value) for value in array if not is_missing(value)}
            if all(issubclass(kind, Integral) for kind in kinds):
                return "integer"
            return "float" if all(issubclass(kind, Real) for kind in kinds) else "text"
        if library(self.cells) == "polars" and self.cells.dtype.is_integer():
            return "integer"
        return "integer" if array.dtype.kind in "iub" else "float" if array.dtype.kind == "f" else "text"

    def encode(self, labels: Labels | None = None, noun: str = "state") -> tuple[Integers, Labels]:
        """Each row's code (-1 if missing) into `labels`, or into those found, in natural order."""
        codes, found = self._encoded
        if labels is None or labels is found:
            return codes, found
        table = labels.find(found)
        if self.typed and (table < 0).any():  # a file cannot say whether 7 is a number or a word
            spellings = {str(label): position for position, label in enumerate(labels)}
            table = np.array([spellings.get(str(label), -1) for label in found])
        if (table < 0).any():
            row = int(np.argmax(recode(codes, (table < 0).astype(np.int64)) == 1))
            raise InputError(f"In {self.where(row)}: {labels.unknown(found[codes[row]], noun)}")
        return recode(codes, table), labels

    def groups(self) -> tuple[Integers, Labels]:
        """Like `encode`, with the labels in any order, which is quicker when there are many."""
        return self._encode(ordered=False)

    def numbers(self) -> Floats:
        """Each row as a float, NaN where it is missing. May share the user's memory."""
        if self._is_text:
            from markova.data.text_numbers import parse_numbers

            return parse_numbers(self)
        if self._array.dtype.kind in "iubf":
            return np.asarray(self._array, dtype=np.float64)
        numbers = np.full(len(self), np.nan)
        for row, value in enumerate(self._array.tolist()):
            try:
                numbers[row] = np.nan if is_missing(value) else float(value)
            except (TypeError, ValueError):
                raise self.refuse(row, "is not a number.") from None
        return numbers

    def times(self, date_format: str | None = None) -> Array:
        """Each row as a number, a timedelta64 or a datetime64 (in UTC, if zoned). None may be missing."""
        from markova.data.text_times import parse_times

        times = self._array if not self._is_text else None
        if times is None or times.dtype == object or (date_format and times.dtype.kind in "iu"):
            times = parse_times(self, date_format)
        if times.dtype.kind not in "iu" and not np.isfinite(times).all():
            raise self.refuse(np.argmin(np.isfinite(times)), "gives no time. Fill it in, or remove the row.")
        return times

    def text(self) -> Any:
        """The cells as a Polars series of text."""
        import polars as pl

        if library(self.cells) == "polars":
            return self.cells.cast(pl.String)
        return pl.Series([None if is_missing(cell) else str(cell) for cell in self._array], dtype=pl.String)

    @cached_property
    def _encoded(self) -> tuple[Integers, Labels]:
        return self._encode(ordered=True)

    def _encode(self, ordered: bool) -> tuple[Integers, Labels]:
        if library(self.cells) == "polars" and self._is_text:
            from markova.data.text_labels import encode_text

            return encode_text(self.cells, typed=self.typed, ordered=ordered, worded=self.worded)
        if library(self.cells) == "pandas" and self.cells.dtype.kind == "O":
            codes, found = self.cells.factorize()
            return tidy(codes, found.tolist(), ordered=ordered)
        return encode(self._array, ordered=ordered)

    @cached_property
    def _is_text(self) -> bool:
        if isinstance(self.cells, np.ndarray):
            return self.cells.dtype.kind == "U"
        return str(self.cells.dtype).lower().startswith(("str", "enum", "categorical"))

    @cached_property
    def _array(self) -> Array:
        cells = self.cells
        if library(cells) == "pandas":
            if getattr(cells.dtype, "tz", None):
                cells = cells.dt.tz_convert(None)
            plain = isinstance(cells.dtype, np.dtype)
            return cells.to_numpy() if plain else cells.to_numpy(dtype=object, na_value=None)
        if library(cells) == "polars":
            # With a null, Polars would hand over integers as floats, which cannot tell large ones apart.
            if cells.null_count() and cells.dtype.is_integer() and (cells.abs() >= 2**53).any():
                return np.array(cells.to_list(), dtype=object)
            return cells.to_numpy()
        return cells
