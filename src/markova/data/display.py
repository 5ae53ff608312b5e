"""Labels and numbers as people read them, and small tables for a terminal or a notebook."""

import html
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import polars as pl

# Control characters steer a terminal and are not allowed in XML; the others reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(label: object, most: int | None = None) -> str:
    """A label on one line, with its control characters spelled out, in at most `most` characters."""
    text = _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(label))
    return text if most is None or len(text) <= most else text[: most - 1] + "…"


def number(value: float, digits: int = 4) -> str:
    """A number to `digits` significant digits. One just below 1 never prints as 1."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if max(10 ** (digits - 1), 10) <= abs(value) < 1e12 or (value % 1 == 0 and abs(value) < 1e12):
        return f"{value + 0.0:,.0f}"
    if 0.999 < value < 1 - 1e-12:
        digits = max(digits, 1 - math.floor(math.log10(1 - value)))
    return f"{value:.{digits}g}"


def percent(share: float) -> str:
    """A probability in percent, to three digits, or two below 1%."""
    return f"{float(number(share, 3 if share >= 0.01 else 2)) * 100:.10g}%"


def frame_of(columns: Mapping[str, Any]) -> "pl.DataFrame":
    """A Polars frame from arrays and lists. Labels that are not all of one plain type become text."""
    import polars as pl

    def series(name: str, values: Any) -> pl.Series:
        if isinstance(values, pl.Series) or (isinstance(values, np.ndarray) and values.dtype != object):
            return pl.Series(name, values)
        values = values.tolist() if isinstance(values, np.ndarray) else list(values)
        if any(issubclass(kind, np.generic) for kind in set(map(type, values))):
            values = [value.item() if isinstance(value, np.generic) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
        if len(kinds) <= 1 and kinds <= {str, int, float, bool}:
            with suppress(TypeError, OverflowError, UnicodeError):  # too wide an integer, or half a character
                return pl.Series(name, values)
        return pl.Series(name, [None if value is None else _whole(str(value)) for value in values])

    return pl.DataFrame([series(name, values) for name, values in columns.items()])


def _whole(text: str) -> str:
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class Excerpt(NamedTuple):
    """The start of a table, as text."""

    names: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    note: str  # what was left out


def excerpt(frame: "pl.DataFrame", rows: int = 20, columns: int = 12, width: int = 40) -> Excerpt:
    """The first rows and columns of a frame, formatted."""

    def text(cell: Any) -> str:
        return "" if cell is None else number(cell) if isinstance(cell, float) else printable(cell, width)

    shown = frame[:rows, :columns]
    sizes = zip(("rows", "columns"), shown.shape, frame.shape, strict=True)
    cut = " and ".join(f"{part:,} of {whole:,} {noun}" for noun, part, whole in sizes if part < whole)
    return Excerpt(
        [printable(name, width) for name in shown.columns],
        [kind.is_numeric() for kind in shown.dtypes],
        [[text(cell) for cell in row] for row in shown.iter_rows()],
        cut and f"The first {cut}.",
    )


def as_text(table: Excerpt) -> str:
    """A table in aligned columns."""
    from rich.cells import cell_len

    lines = [table.names, *table.rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if right else cell + gap

    body = ["  ".join(map(padded, line, widths, table.numeric)).rstrip() for line in lines]
    return "\n".join([*body, table.note] if table.note else body)


def as_html(table: Excerpt) -> str:
    """A table in HTML, with every cell escaped."""

    def row(tag: str, cells: list[str]) -> str:
        starts = [f'<{tag} class="number">' if numeric else f"<{tag}>" for numeric in table.numeric]
        return "".join(
            f"{start}{html.escape(cell)}</{tag}>" for start, cell in zip(starts, cells, strict=True)
        )

    caption = f"<caption>{table.note}</caption>" if table.note else ""
    body = "".join(f"<tr>{row('td', cells)}</tr>" for cells in table.rows)
    return f"<table>{caption}<thead><tr>{row('th', table.names)}</tr></thead><tbody>{body}</tbody></table>"
