"""The rows of a large delimited file that is as regular as its first lines, parsed straight to their types.

What `scanning` does not take goes to Polars, which would read 007 as 7 and pass over short rows. So its
result counts only if it accounts for every byte, which proves that each cell is spelled as it prints.
"""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from markova.data.arrays import Integers
from markova.data.compiled import kernel
from markova.data.parallel import map_parts
from markova.data.scanning import scanned_rows
from markova.data.text_numbers import INTEGER

LARGE = 2**20  # bytes; smaller files are quick in any case
HEAD = 2**15


def regular_rows(
    source: Path | bytes, head: bytes, skipped: int, separator: str, sample: list[pl.Series]
) -> pl.DataFrame | None:
    """The rows after `skipped` lines, of which `sample` holds the first as text; None if any is irregular."""
    schema = {str(place): _type_of(cells) for place, cells in enumerate(sample)}
    lines = head.split(b"\n")
    rows = None
    if pl.String not in schema.values() and b'"' not in lines[skipped]:
        rows = scanned_rows(source, sum(len(line) + 1 for line in lines[:skipped]), separator, schema)
    rows = _parsed(source, lines, skipped, separator, schema) if rows is None else rows
    if rows is None:
        return None
    starts = zip(rows.head(len(sample[0])).cast(pl.String), sample, strict=True)
    return rows if all(cells.equals(first) for cells, first in starts) else None


def _parsed(
    source: Path | bytes, lines: list[bytes], skipped: int, separator: str, schema: dict[str, Any]
) -> pl.DataFrame | None:
    try:
        rows = pl.read_csv(
            source, has_header=False, separator=separator, skip_lines=skipped, schema=schema, glob=False
        )
    except pl.exceptions.PolarsError:
        return None
    if rows[:, 0].has_nulls() or rows[:, -1].has_nulls():
        return None
    # A short row would have left its last cell null, so every other oddity can only add bytes.
    ending = 1 + lines[skipped].endswith(b"\r")
    quotes = lines[skipped].count(b'"')
    printed = sum(map_parts(_printed_bytes, rows)) + len(rows) * (rows.width - 1 + ending + quotes)
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    whole = printed + sum(len(line) + 1 for line in lines[:skipped]) == size + ending * (
        not _ends_line(source)
    )
    return (
        rows if whole and (not quotes or _is_always_quoted(source, rows, quotes, lines[:skipped])) else None
    )


def _type_of(cells: pl.Series) -> Any:
    if not cells.has_nulls() and cells.str.contains(INTEGER).all():
        return pl.Int64
    return pl.Categorical(pl.Categories.random()) if 2 * cells.n_unique() < len(cells) else pl.String


def _printed_bytes(cells: pl.Series) -> int:
    if cells.dtype == pl.Int64:
        return sum(_digits(chunk.to_numpy()) for chunk in cells.drop_nulls().get_chunks())
    lengths = cells.str.len_bytes() if cells.dtype == pl.String else cells.cat.len_bytes()
    return int(
        lengths.to_numpy().sum(dtype=np.int64) if not cells.has_nulls() else lengths.cast(pl.Int64).sum()
    )


def _ends_line(source: Path | bytes) -> bool:
    if isinstance(source, bytes):
        return source.endswith(b"\n")
    with source.open("rb") as stream:
        stream.seek(-1, 2)
        return stream.read() == b"\n"


def _is_always_quoted(source: Path | bytes, rows: pl.DataFrame, quotes: int, above: list[bytes]) -> bool:
    """Whether every row has as many quotes as the first. Missing ones could hide added bytes."""
    content = source if isinstance(source, bytes) else source.read_bytes()
    return content.count(b'"') == len(rows) * quotes + b"".join(above).count(b'"')


@kernel
def _digits(values: Integers) -> int:
    """The length of all the values in decimal."""
    total, largest = np.int64(len(values)), np.uint64(0)
    for at in range(len(values)):
        total += values[at] < 0
        largest = max(largest, np.uint64(abs(values[at])))
    power = np.uint64(10)
    while power <= largest:
        for at in range(len(values)):
            total += np.uint64(abs(values[at])) >= power
        power *= np.uint64(10)
    return int(total)
