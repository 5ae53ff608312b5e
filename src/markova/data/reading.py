"""`read_sequences`: from a file or a frame to `Sequences`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from markova.data.errors import InputError, listed
from markova.data.files import as_path, decoded, read_bytes, suffix
from markova.data.grouping import from_long, from_wide
from markova.data.plain_text import Split, has_header_row, is_fasta, read_fasta, read_lines
from markova.data.sequences import Sequences
from markova.data.tables import Table, is_binary_table, read_table

_FASTA = (".fa", ".fasta", ".fna", ".faa", ".fas", ".ffn")
_TABLES = (".csv", ".tsv", ".tab", ".psv")


def read_sequences(
    source: Any,
    *,
    value: str | Sequence[str] | None = None,
    id: str | None = None,
    time: str | None = None,
    steps: str | Sequence[str] | None = None,
    weight: str | None = None,
    covariates: str | Sequence[str] = (),
    date_format: str | None = None,
    sheet: str | None = None,
    split: Split | None = None,
) -> Sequences:
    """Read sequences from CSV, TSV, xlsx, Parquet, plain text or FASTA, gzipped or not, or from a frame.

    Args:
        source: A path, or a pandas or Polars frame.
        value: The column of states or observations, or several for several dimensions. It may be left
            out when only one column is left.
        id: The column that says which sequence a row belongs to. Without it, all rows are one sequence.
        time: The column to sort each sequence by: numbers or dates. Tied rows keep their order.
        steps: For a table with a row a sequence, its step columns: "first:last", or a list.
        weight: The column with each sequence's weight.
        covariates: Columns that travel along with the steps.
        date_format: The spelling of `time`, such as "%d/%m/%Y", where it could be read in two ways.
        sheet: Which sheet of a workbook to read.
        split: Whether plain text is cut into "words" or "characters".
    """
    values, extras = _names(value), _names(covariates)
    roles = [name for name in (id, time, weight) if name is not None] + extras
    wanted = values + roles + ([] if isinstance(steps, str) else _names(steps))
    raw, spaces = None, isinstance(source, str | PathLike) and suffix(source) not in _TABLES
    if split and (wanted or steps):
        raise InputError("split= cuts plain text, which has no columns to name.")
    if split or (spaces and not wanted and not steps):
        raw, name = read_bytes(source), as_path(source).name
        if split or not is_binary_table(raw):
            text = decoded(raw, name)
            if suffix(source) in _FASTA or is_fasta(text):
                return read_fasta(text, name)
            if split or not has_header_row(text):
                return read_lines(text, name, split)
    hints = wanted + ([end for end in steps.split(":") if end] if isinstance(steps, str) else [])
    table = read_table(source, wanted=hints, sheet=sheet, spaces=spaces, raw=raw)
    if steps is not None:
        if values or time is not None:
            raise InputError("steps= reads a table with a row a sequence, so it takes no value= or time=.")
        return from_wide(table, steps, id, weight, extras)
    columns = [table.column(name) for name in values or [_only_column(table, roles)]]
    return from_long(table, columns, id, time, weight, extras, date_format)


def _names(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in ([names] if isinstance(names, str | int) else names)]


def _only_column(table: Table, roles: list[str]) -> str:
    taken = [table.column(name) for name in roles]
    left = [column for column in table.columns if column not in taken]
    if len(left) > 1:
        left = [column for column in left if column.text().str.strip_chars().str.len_bytes().sum()]
    if len(left) == 2 and table.has_header and left[0].name == "column 1":
        left = left[1:]  # the row numbers that pandas and R write
    if len(left) != 1:
        raise InputError(
            f"Say which column holds the values with value= (--value), or give steps='first:last' (--steps) "
            f"if each row is a sequence. {table.source} has the columns {listed(table.names, most=30)}."
        )
    return left[0].name
