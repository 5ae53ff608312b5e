"""Text cells as labels."""

import numpy as np
import polars as pl

from markova.data.arrays import Integers
from markova.data.encoding import encode, look_up, occurring, tidy
from markova.data.forks import check_polars
from markova.data.labels import Labels
from markova.data.text_numbers import INTEGER, is_absent, trimmed


def encode_text(
    cells: pl.Series, *, typed: bool, ordered: bool, worded: bool = False
) -> tuple[Integers, Labels]:
    """Codes and labels. `typed` cells are tidied and, unless `worded`, may be integers."""
    check_polars()
    shared = isinstance(cells.dtype, pl.Categorical)  # its categories may serve other rows too
    if not shared:
        cells = cells.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    found = cells.dtype.categories.to_series()  # type: ignore[attr-defined]
    numbers = cells.to_physical().fill_null(len(found)).cast(pl.UInt32).to_numpy(writable=True)
    used = np.flatnonzero(occurring(numbers, 0, len(found) + 1)[:-1]) if shared else np.arange(len(found))  # type: ignore[index]
    table = np.full(len(found) + 1, -1)
    table[used], labels = _encode_distinct(found.gather(used), typed, ordered, worded)
    return look_up(numbers, 0, table), labels


def _encode_distinct(found: pl.Series, typed: bool, ordered: bool, worded: bool) -> tuple[Integers, Labels]:
    codes = np.arange(len(found))
    if not typed:
        return tidy(codes, found.to_list(), ordered=ordered)
    found = trimmed(found).str.normalize("NFC")
    absent = is_absent(found)
    if not worded and not absent.all() and (found.str.contains(INTEGER) | absent).all():
        integers = found.filter(~absent).cast(pl.Int64, strict=False)
        if not integers.has_nulls():
            codes[:] = -1
            codes[~absent.to_numpy()], labels = encode(integers.to_numpy())
            return codes, labels
    # Undo the apostrophe that keeps a spreadsheet from running a label as a formula.
    found = found.str.replace(r"^'('*[=+\-@].)", "$1")
    return tidy(codes, found.replace("", None).to_list(), ordered=ordered)
