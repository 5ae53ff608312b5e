"""Text cells as numbers, however people write them."""

from typing import TYPE_CHECKING, Literal

import polars as pl

from markova.data.arrays import Floats
from markova.data.errors import InputError
from markova.data.forks import check_polars

if TYPE_CHECKING:
    from markova.data.columns import Column

INTEGER = r"^(0|-?[1-9][0-9]*)$"
_ABSENT = ["", "na", "n/a", "#n/a", "nan", "null"]
_NUMBER = (
    r"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)({point}[0-9]*)?|{point}[0-9]+)(e[+-]?[0-9]+)?$"
)
_WITH_POINT = _NUMBER.format(group="[, ']", point=r"\.") + "|^[+-]?inf(inity)?$"
_WITH_COMMA = _NUMBER.format(group="[. ']", point=",") + "|^[+-]?inf(inity)?$"


def trimmed(cells: pl.Series) -> pl.Series:
    """Cells without the spaces and padding around them."""
    return cells.str.strip_chars(" \t\r\n\0\xa0\u3000\u200b\ufeff")


def is_absent(cells: pl.Series) -> pl.Series:
    """Which trimmed cells stand for a missing number."""
    return cells.str.to_lowercase().is_in(_ABSENT).fill_null(True)


def number_kind(column: "Column") -> Literal["integer", "float", "text"]:
    """Whether a file's column holds plain integers, other numbers, or labels such as `007`."""
    check_polars()
    cells = trimmed(column.text())
    cells = cells.filter(~is_absent(cells))
    if cells.str.contains(INTEGER).all():
        return "integer"
    if cells.str.contains("^0[0-9]").any() or not looks_numeric(cells).all():
        return "text"
    return "float"


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Which cells are a number in some spelling."""
    return _plain(cells).str.strip_suffix("%").str.contains(f"{_WITH_POINT}|{_WITH_COMMA}").fill_null(False)


def parse_numbers(column: "Column") -> Floats:
    """A column of text as floats. The whole column decides whether a comma is decimal."""
    check_polars()
    cells = column.text()
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers.to_numpy(writable=True)

    cells = _plain(cells)
    cells = cells.set(is_absent(cells), None)
    percent = cells.str.ends_with("%").fill_null(False)
    cells = cells.str.strip_suffix("%")
    point, comma = (cells.str.contains(form).fill_null(True) for form in (_WITH_POINT, _WITH_COMMA))
    if not point.all() and not comma.all():
        raise _misfit(column, point, comma)
    commas = cells.str.contains(",", literal=True)
    if point.all() and comma.all() and commas.any() and not column.decimal_comma:
        raise column.refuse(
            commas.arg_true()[0],
            "could have a decimal comma or a thousands comma. Save the numbers with a decimal point "
            "and no thousands separator.",
        )
    if comma.all() and (commas.any() or not point.all()):
        cells = cells.str.replace_all("[. ']", "").str.replace(",", ".", literal=True)
    numbers = cells.str.replace_all("[, ']", "").cast(pl.Float64)
    return (numbers / (1 + 99 * percent.cast(pl.Float64))).to_numpy(writable=True)


def _plain(cells: pl.Series) -> pl.Series:
    plain = trimmed(cells.str.normalize("NFKC")).str.to_lowercase()
    return plain.str.replace_many(["−", "’", " %"], ["-", "'", "%"])


def _misfit(column: "Column", point: pl.Series, comma: pl.Series) -> InputError:
    neither = ~point & ~comma
    if neither.any():
        return column.refuse(neither.arg_true()[0], "is not a number. Correct it, or leave the cell empty.")
    fewer = ~point if point.sum() >= comma.sum() else ~comma
    return column.refuse(fewer.arg_true()[0], "has another decimal mark than the rest. Use one throughout.")
