"""Text cells as labels."""

import numpy as np
import polars as pl

from markova.data.arrays import Integers
from markova.data.encoding import encode, recode, tidy
from markova.data.labels import Labels
from markova.data.text_numbers import INTEGER, is_absent, trimmed


def encode_text(cells: pl.Series, *, typed: bool, ordered: bool) -> tuple[Integers, Labels]:
    """Codes and labels. `typed` cells are tidied and may be integers; only distinct ones are looked at."""
    categories = pl.Categories.random()
    numbered = cells.cast(pl.Categorical(categories)).to_physical().cast(pl.Int64).fill_null(-1)
    codes = numbered.to_numpy(writable=True)
    found = cells.gather(_a_row_of_each(codes))
    if not typed:
        return tidy(codes, found.to_list(), ordered=ordered)
    found = trimmed(found).str.normalize("NFC")
    absent = is_absent(found)
    if not absent.all() and (found.str.contains(INTEGER) | absent).all():
        integers = found.filter(~absent).cast(pl.Int64, strict=False)
        if not integers.has_nulls():
            table = np.full(len(found), -1)
            table[~absent.to_numpy()], labels = encode(integers.to_numpy())
            return recode(codes, table), labels
    # Undo the apostrophe that keeps a spreadsheet from running a label as a formula.
    found = found.str.replace(r"^'('*[=+\-@].)", "$1")
    return tidy(codes, found.replace("", None).to_list(), ordered=ordered)


def _a_row_of_each(codes: Integers) -> Integers:
    rows = np.zeros(codes.max(initial=-1) + 2, np.int64)  # the last takes the missing
    rows[codes] = np.arange(len(codes))
    return rows[:-1]
