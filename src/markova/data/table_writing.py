"""Result tables as files. Users' text stays text when a spreadsheet opens them."""

from io import BytesIO

import polars as pl

from markova.data.errors import InputError
from markova.data.files import PathLike, suffix, writing_bytes
from markova.data.forks import check_polars
from markova.data.text_numbers import looks_numeric

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet, xlsx, TSV or CSV, as the extension says; CSV by default."""
    check_polars()
    kind, content = suffix(path), BytesIO()
    if kind in (".parquet", ".pq"):
        frame.write_parquet(content)
    elif kind == ".xlsx":
        _write_sheet(frame, content)
    else:
        defused(frame).write_csv(content, separator="\t" if kind in (".tsv", ".tab") else ",")
    with writing_bytes(path) as stream:
        stream.write(content.getbuffer())


def defused(frame: pl.DataFrame) -> pl.DataFrame:
    """A frame whose names and cells are safe to open as CSV in a spreadsheet."""
    texts = (pl.String, pl.Categorical, pl.Enum)
    columns = [_defused(cells.cast(pl.String)) if cells.dtype in texts else cells for cells in frame]
    names = _defused(pl.Series(frame.columns))
    return pl.DataFrame([cells.alias(name) for cells, name in zip(columns, names, strict=True)])


def _defused(cells: pl.Series) -> pl.Series:
    """An apostrophe before text that a spreadsheet would run as a formula. Reading takes it off again."""
    risky = cells.str.contains(r"^\s*'*[=+\-@].").fill_null(False).arg_true()
    risky = risky.filter(~looks_numeric(cells.gather(risky)))
    return cells.clone().scatter(risky, "'" + cells.gather(risky)) if len(risky) else cells


def _write_sheet(frame: pl.DataFrame, content: BytesIO) -> None:
    from xlsxwriter import Workbook

    if frame.height >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
        raise InputError(f"{frame.height:,} rows by {frame.width:,} columns do not fit a sheet. Write CSV.")
    options = {
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(content, options) as book:
        sheet = book.add_worksheet()
        # Without this, XlsxWriter takes "{=...}" for an array formula whatever the options say.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        for number, row in enumerate([frame.columns, *frame.iter_rows()]):
            sheet.write_row(number, 0, row)
