"""A spreadsheet's cells as a grid of text."""

from collections.abc import Sequence

import fastexcel
import polars as pl

from markova.data.delimited import Grid
from markova.data.errors import InputError, listed, quoted
from markova.data.layout import first_full_row, name_key, named_row


def read_sheet(raw: bytes, name: str, wanted: Sequence[str], sheet: str | None) -> Grid:
    """The named sheet, or the only one that holds the wanted columns."""
    try:
        book = fastexcel.read_excel(raw)
        titles = [title for title in book.sheet_names if sheet is None or name_key(title) == name_key(sheet)]
        if not titles:
            raise InputError(
                f"{name} has no sheet {quoted(sheet)}. Its sheets are {listed(book.sheet_names)}."
            )
        grids = {title: cells for title in titles if (cells := _cells(book, title)).height}
    except fastexcel.FastExcelError as error:
        raise InputError(f"Cannot read {name} as a spreadsheet: {str(error).splitlines()[0]}.") from None
    heads = {title: cells.head(200).fill_null("").rows() for title, cells in grids.items()}
    fitting = [title for title in grids if named_row(heads[title], wanted) is not None] or list(grids)
    if len(fitting) != 1:
        several = f"has several sheets: {listed(fitting)}. Choose one with sheet= (--sheet)"
        raise InputError(f"{name} {several if fitting else 'is empty'}.")
    cells, rows = grids[fitting[0]], heads[fitting[0]]
    first = named_row(rows, wanted)
    first = first_full_row(rows) if first is None else first
    return Grid(cells[first:], range(first + 1, len(cells) + 1), cells.width)


def _cells(book: fastexcel.ExcelReader, title: str) -> pl.DataFrame:
    texts = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float").to_polars()
    # As text, a number is rounded to nine decimals, which would turn 1e-12 into 0.
    exact = [
        number.cast(pl.String).zip_with(
            (text.cast(pl.Float64, strict=False) != number).fill_null(False), text
        )
        for text, number in zip(texts, numbers, strict=True)
    ]
    return pl.DataFrame(exact)
