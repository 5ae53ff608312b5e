"""Delimited text as a grid of text cells."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from io import StringIO
from typing import NamedTuple

import numpy as np
import polars as pl

from markova.data.arrays import Integers
from markova.data.errors import InputError
from markova.data.layout import first_full_row, is_note, named_row

_SEPARATORS = "\t;|,"  # the first wins a tie, because commas also stand in numbers and in prose
_NONE = "\x1f"  # the separator of a file with one column
_HEAD_LINES = 200
MOST_COLUMNS = 100_000


class Grid(NamedTuple):
    """The cells from a table's first row on."""

    cells: pl.DataFrame
    lines: Integers | range  # each row's line in the file
    width: int  # how many fields the first row has
    separator: str = ""


def read_delimited(text: str, name: str, wanted: Sequence[str], spaces: bool, comment: str | None) -> Grid:
    """Split text at its separator, which may be runs of spaces if `spaces`."""
    if comment and comment in text:  # emptied, not removed, so that lines keep their numbers
        text = re.sub(f"\n[ \t]*{re.escape(comment)}[^\n]*", "\n", f"\n{text}")[1:]
    if text.endswith(("\n```", "\n```\n")):
        text = text[: text.rindex("```")]
    head = head_lines(text)
    separator = find_separator(head, wanted)
    if spaces and (separator is None or separator == "\t"):
        separator = separator or " "
    rows, starts = _split(head, separator or _NONE)
    first = named_row(rows, wanted)
    first = first_full_row(rows) if first is None else first
    width, skipped = max(map(len, rows[first:]), default=0), starts[first] if rows else 0
    if width == 0:
        raise InputError(f"{name} has no rows.")
    if width > MOST_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MOST_COLUMNS:,}.")
    if separator == " ":
        text = _single_spaced(text)
    spaced_quotes = separator != " " and any(f'{separator} "' in line for line in head)
    cells = None if spaced_quotes else _quickly(text, separator or _NONE, skipped, width)
    lines: Integers | range
    if cells is None:
        cells, lines = _carefully(text, name, separator or _NONE, skipped)
    else:
        lines = range(skipped + 1, skipped + 1 + len(cells))
    if len(cells) > 2 and not text.endswith("\n"):
        last = _split([text[text.rfind("\n") + 1 :]], separator or _NONE)[0]
        if last and 0 < len(last[0]) < width and "".join(last[0]).strip() and cells[:, -1].null_count() == 1:
            raise InputError(
                f"{name} looks cut off: line {lines[-1]} ends after {len(last[0])} of {width} fields."
            )
    return Grid(cells, lines, len(rows[first]), separator or "")


def head_lines(text: str) -> list[str]:
    """The first lines, from which the layout is judged."""
    end = 0
    for _ in range(_HEAD_LINES):
        end = text.find("\n", end) + 1 or len(text)
    return text[:end].split("\n")


def find_separator(head: list[str], wanted: Sequence[str] = ()) -> str | None:
    """The separator that reveals the wanted names, or else splits the most lines evenly."""
    head = [line for line in head if line.strip() and not is_note(line)]
    scores = {}
    for separator in (_NONE, *_SEPARATORS):
        rows = (
            _split(head, separator)[0]
            if separator == _NONE or any(separator in line for line in head)
            else []
        )
        header = named_row(rows, wanted)
        widths = [len(row) for row in rows[header:]]
        if header is not None:
            scores[separator] = 2 + widths.count(widths[0]) / len(widths)
        elif (split := [width for width in widths if width > 1]) and 2 * len(split) >= len(widths):
            scores[separator] = (len(split) + max(Counter(split).values())) / len(widths) / 2
    best = max(scores, key=scores.__getitem__, default=_NONE)
    return None if best == _NONE else best


def _split(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """Rows, and how many lines stand before each."""
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:  # a field too long for a header: the full read will judge it
        return [line.split(separator) for line in lines], list(range(len(lines)))
    return rows, starts


def _single_spaced(text: str) -> str:
    if text.startswith(" ") or any(odd in text for odd in ("\t", "  ", "\n ")):
        return pl.Series([text]).str.replace_all("[ \t]+", " ").str.replace_all("(?m)^ ", "").item()
    return text


def _quickly(text: str, separator: str, skipped: int, width: int) -> pl.DataFrame | None:
    """Polars' reading, where it is sure to be right: every line is one row."""
    try:
        cells = pl.read_csv(
            text.encode(),
            has_header=False,
            separator=separator,
            skip_lines=skipped,
            schema={str(column): pl.String for column in range(width)},
            missing_columns="insert",
        )
    except pl.exceptions.PolarsError:
        return None
    if '"' in text and len(cells) + skipped != text.count("\n") + (not text.endswith("\n")):
        return None
    return cells


def _carefully(text: str, name: str, separator: str, skipped: int) -> tuple[pl.DataFrame, Integers]:
    """For cells with line breaks, stray quotes and ragged rows; and to say which line is wrong."""
    stream = StringIO(text)
    for _ in range(skipped):
        stream.readline()
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    rows, lines = [], [skipped + 1]
    try:
        for row in reader:
            if len(row) > MOST_COLUMNS:
                raise csv.Error(f"more than {MOST_COLUMNS:,} columns")
            rows.append(row)
            lines.append(skipped + reader.line_num + 1)
    except csv.Error as error:
        raise InputError(
            f"Cannot read line {lines[-1]} of {name} ({error}). Is a quote left open, or the file cut off?"
        ) from None
    width = max(map(len, rows))
    if width * len(rows) > 10**7 + 20 * len(text):
        longest = lines[next(at for at, row in enumerate(rows) if len(row) == width)]
        raise InputError(f"Line {longest} of {name} has {width:,} fields, far more than the others.")
    padded = [row + [None] * (width - len(row)) for row in rows]
    schema = {str(column): pl.String for column in range(width)}
    return pl.DataFrame(padded, schema, orient="row"), np.array(lines[:-1])
