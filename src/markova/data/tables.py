"""Any table that a user brings: CSV and its kin, a spreadsheet, Parquet, or a data frame."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from markova.data.arrays import Integers, is_frame, library
from markova.data.blocks import PARQUET, parquet_blocks, text_blocks
from markova.data.columns import Column
from markova.data.delimited import Grid, read_delimited
from markova.data.display import frame_of
from markova.data.errors import InputError, listed, quoted
from markova.data.files import GZIP, as_path, decoded, first_bytes, is_folder, read_bytes
from markova.data.forks import check_polars
from markova.data.labels import is_missing
from markova.data.layout import name_key
from markova.data.parts import is_dask
from markova.data.regular import HEAD, LARGE, regular_rows
from markova.data.text_numbers import looks_numeric, trimmed

_SPREADSHEET = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HEAD_LINES = 1000


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns of equal length. A column without a name is called "column 1", "column 2" and so on."""

    source: str  # for messages
    columns: tuple[Column, ...]
    has_header: bool = True

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def names(self) -> list[str]:
        """The columns' names, in order."""
        return [column.name for column in self.columns]

    def find(self, *names: str) -> Column | None:
        """The column with the first of these names that exists, whatever its case and spaces."""
        for name in names:
            alike = [column for column in self.columns if name_key(column.name) == name_key(name)]
            found = [column for column in alike if column.name == str(name)] or alike
            if len(found) > 1:
                raise InputError(f"{self.source} has {len(found)} columns named {quoted(name)}. Rename one.")
            if found:
                return found[0]
        return None

    def column(self, name: str) -> Column:
        """The column with this name, or an error that lists those there are."""
        column = self.find(name)
        if column is None:
            names = listed(self.names, most=30)
            raise InputError(f"{self.source} has no column {quoted(name)}. Its columns are {names}.")
        return column

    def to_frame(self) -> pl.DataFrame:
        """The table as a Polars frame. A file's cells stay text, as typed."""
        cells: dict[str, Any] = {}
        for column in self.columns:
            values = column.text() if column.typed else column.cells
            if library(values) == "pandas":
                plain = isinstance(values.dtype, np.dtype) and values.dtype != object
                values = (
                    values.to_numpy() if plain else [None if is_missing(cell) else cell for cell in values]
                )
            cells[unused_name(column.name, list(cells))] = values
        return frame_of(cells)


def read_table(
    source: Any,
    *,
    wanted: Sequence[str] = (),
    sheet: str | None = None,
    header: bool | None = None,
    spaces: bool = False,
    comment: str | None = None,
    raw: bytes | None = None,
) -> Table:
    """Read a path or a data frame, passing over titles, notes and blank rows.

    `wanted` names help to find the header. `header` says whether the first full row is one; by default it
    is, unless all its cells are numbers or occur again below. With `spaces`, runs of spaces may separate
    the columns. Lines that start with `comment` are left out. `raw` is the file's content, if already read.
    """
    check_polars()
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if is_dask(source):
        source = source.compute()
    if is_frame(source):
        return _from_frame(source, "The frame")
    if is_folder(source):
        return _from_frame(pl.concat(parquet_blocks(source), how="vertical_relaxed"), as_path(source).name)
    name = "standard input" if str(source) == "-" else as_path(source).name
    read = partial(_from_text, name=name, wanted=wanted, header=header, spaces=spaces, comment=comment)
    in_place = (
        raw is None and first_bytes(source, 2) not in (b"", GZIP) and as_path(source).stat().st_size > LARGE
    )
    if in_place and (table := _regular(as_path(source), read, comment)):
        return table
    raw = read_bytes(source) if raw is None else raw
    if raw.startswith(PARQUET):
        try:
            return _from_frame(pl.read_parquet(BytesIO(raw)), name)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{name} is cut off or damaged: {str(error).splitlines()[0]}.") from None
    if raw.startswith(_SPREADSHEET):
        from markova.data.spreadsheet import read_sheet

        return _from_grid(read_sheet(raw, name, wanted, sheet), name, wanted, header, "row")
    return (not in_place and len(raw) > LARGE and _regular(raw, read, comment)) or read(raw)[0]


def table_blocks(path: Any, wanted: Sequence[str], spaces: bool) -> Iterator[Table]:
    """A delimited file as tables of some of its rows each. All are read under the file's first lines."""
    name, head, header, line = as_path(path).name, b"", None, 1
    for block in text_blocks(path, quoted=True):
        if header is None:
            start = b"".join(islice(BytesIO(block), _HEAD_LINES))
            start = block if start.count(b'"') % 2 else start
            sample, grid = _from_text(start, name, wanted, None, spaces, None)
            header = sample.has_header
            head = b"".join(start.splitlines(keepends=True)[: grid.lines[int(header)] - 1])
        try:
            if line == 1 or block.strip(b" \t\r\n,;|"):
                raw = block if line == 1 else head + block
                yield read_table(path, wanted=wanted, header=header, spaces=spaces, raw=raw)
        except InputError as error:
            shift = line - 1 - head.count(b"\n") * (line > 1)
            raise InputError(f"{error} (Add {shift:,} to a line's number.)" if shift else error) from None
        line += block.count(b"\n")


def is_binary_table(raw: bytes) -> bool:
    """Whether this is Parquet or a spreadsheet."""
    return raw.startswith((PARQUET, *_SPREADSHEET))


def unused_name(name: str, taken: Sequence[str]) -> str:
    """`name`, or `name_2` and so on if it is taken."""
    candidates = (name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2))
    return next(candidate for candidate in candidates if candidate not in taken)


def _from_frame(frame: Any, source: str) -> Table:
    def where(row: int) -> str:
        return f"row {row} of {'the frame' if source == 'The frame' else source}, counting from 0"

    if library(frame) == "pandas":
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        cells = [series for _, series in frame.items()]
    else:
        cells = frame.get_columns()
    if not cells or not len(frame):
        raise InputError(f"{source} has no rows.")
    return Table(source, tuple(Column(str(series.name), series, where) for series in cells))


def _from_text(
    raw: bytes, name: str, wanted: Sequence[str], header: bool | None, spaces: bool, comment: str | None
) -> tuple[Table, Grid]:
    grid = read_delimited(decoded(raw, name), name, wanted, spaces, comment)
    return _from_grid(grid, name, wanted, header, "line"), grid


def _regular(
    source: Path | bytes, read: Callable[[bytes], tuple[Table, Grid]], comment: str | None
) -> Table | None:
    """A large file by the layout of its first lines, unless a later one needs the careful reading."""
    head = source[:HEAD] if isinstance(source, bytes) else first_bytes(source, HEAD)
    head = head[: head.rfind(b"\n") + 1]
    try:
        sample, grid = read(b"" if is_binary_table(head) else head)
    except InputError:
        return None
    if not grid.separator or grid.cells.shape != (len(sample) + sample.has_header, len(sample.columns)):
        return None
    first = int(grid.lines[sample.has_header])
    rows = regular_rows(source, head, first - 1, grid.separator, [column.cells for column in sample.columns])
    if rows is None:
        return None
    if pl.Int64 not in rows.dtypes:  # a column of integers would have refused blanks, headers and comments
        leading = rows.to_series().cast(pl.String)
        odd = (leading < "!") | leading.str.starts_with(comment or "```")
        if odd.any() or (sample.has_header and (leading == grid.cells[0, 0]).any()):
            return None

    def where(row: int) -> str:
        return f"line {first + row} of {sample.source}"

    columns = (
        replace(column, cells=cells, where=where) for column, cells in zip(sample.columns, rows, strict=True)
    )
    return replace(sample, columns=tuple(columns))


def _from_grid(grid: Grid, source: str, wanted: Sequence[str], header: bool | None, unit: str) -> Table:
    cells, lines = grid.cells, grid.lines
    first = trimmed(pl.Series(cells.row(0), dtype=pl.String)).str.normalize("NFC").fill_null("")
    blank = _blank_rows(cells)
    if header is None:
        named = bool(wanted) and {name_key(name) for name in wanted} <= {name_key(name) for name in first}
        header = named or _is_header(cells, first)
        if header and not named and cells.width == 1 and 1 in blank:
            _refuse_title(cells, blank, source)
    dropped = np.union1d(blank, _copies_of_header(cells, first)) if header else blank
    if len(dropped) == header:
        cells, lines = cells[int(header) :], lines[int(header) :]
    else:
        kept = np.delete(np.arange(len(cells)), dropped)
        cells, lines = cells[kept], np.asarray(lines)[kept]
    if not len(cells):
        raise InputError(f"{source} has a header but no rows.")

    def where(row: int) -> str:
        return f"{unit} {lines[row]} of {source}"

    columns = []
    for place, series in enumerate(cells):
        name = first[place] if header else ""
        if not name and _is_blank(series.head(1)).all() and _is_blank(series).all():
            continue
        column = Column(name or f"column {place + 1}", series, where, True, grid.separator == ";")
        if header and place >= grid.width:
            raise column.refuse(
                (~_is_blank(series)).arg_true()[0],
                f"stands beyond the header's {grid.width} columns. Quote cells that hold the separator.",
            )
        columns.append(column)
    return Table(source, tuple(columns), header)


def _is_blank(cells: pl.Series) -> pl.Series:
    return (trimmed(cells) == "").fill_null(True)


def _blank_rows(cells: pl.DataFrame) -> Integers:
    leading = cells.to_series()
    rows = (leading < "!").fill_null(True).arg_true()  # blank cells sort first; few rows get past this
    for series in cells:
        if rows.is_empty():
            break
        rows = rows.filter(_is_blank(series.gather(rows)))
    if cells.width == 1:  # "" is how a missing value is written where an empty line would be ambiguous
        rows = rows.filter(leading.gather(rows).ne_missing(""))
    return rows.to_numpy().astype(np.int64)


def _is_header(cells: pl.DataFrame, first: pl.Series) -> bool:
    if first[0] == "" and len(cells) > 1 and not _is_blank(cells[1:, 0]).any():
        return True
    words = ((first != "") & ~looks_numeric(first)).arg_true()
    for place in words:
        below = trimmed(cells[1:, place])
        again = below == first[place]
        # Joined exports repeat their header, which still stands out in a column of numbers.
        if not again.any() or (
            cells.width > 1 and not again.all() and looks_numeric(below.filter(~again)).all()
        ):
            return True
    return False


def _copies_of_header(cells: pl.DataFrame, first: pl.Series) -> Integers:
    """The header's row, and its repeats where exports were joined end to end."""
    if cells.width == 1 or looks_numeric(first).any():
        return np.zeros(1, np.int64)
    rows = cells.to_series().eq_missing(cells[0, 0]).arg_true()
    for series in cells:
        if len(rows) > 1:
            rows = rows.filter(series.gather(rows).eq_missing(series[0]))
    return rows.to_numpy().astype(np.int64)


def _refuse_title(cells: pl.DataFrame, blank: Integers, source: str) -> None:
    below = cells[np.delete(np.arange(len(cells)), [0, *blank])]
    if len(below) > 1 and _is_header(below, trimmed(below[:1, 0])):
        raise InputError(
            f"In {source}, the header could be {quoted(cells[0, 0])} or {quoted(below[0, 0])}. "
            "Name it with value= (--value)."
        )
