"""`read_sequences`: from a file or a frame to `Sequences`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from markova.data.blocks import is_parquet, streams
from markova.data.errors import InputError
from markova.data.files import FASTA, as_path, decoded, read_bytes, suffix
from markova.data.forks import check_polars
from markova.data.parts import is_dask
from markova.data.plain_text import Split, has_header_row, is_fasta, read_fasta, read_lines
from markova.data.roles import Roles
from markova.data.sequences import Sequences
from markova.data.tables import is_binary_table, read_table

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
    stream: bool | None = None,
) -> Sequences:
    """Read sequences from CSV, TSV, xlsx, Parquet, plain text or FASTA, gzipped or not, or from a frame.

    Args:
        source: A file, a folder of Parquet files, or a pandas, Polars or Dask frame.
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
        stream: Whether to leave a table's rows in parts, on disk or on Dask's workers. By default that is
            done for Dask frames and large files.
    """
    check_polars()
    roles = Roles(_names(value), id, time, steps, weight, _names(covariates), date_format)
    is_path = isinstance(source, str | PathLike)
    raw, spaces = None, is_path and suffix(source) not in _TABLES
    if split and (roles.hints or steps):
        raise InputError("split= cuts plain text, which has no columns to name.")
    if steps is not None and (roles.values or time is not None):
        raise InputError("steps= reads a table with a row a sequence, so it takes no value= or time=.")
    parquet = is_path and is_parquet(source)
    plain = bool(split) or (spaces and not parquet and not roles.hints and not steps)
    if stream is not False and (is_dask(source) or (is_path and not plain and streams(source, stream))):
        from markova.data.regrouping import parted

        def whole() -> Sequences:
            return roles.sequences(read_table(source, wanted=roles.hints, spaces=spaces))

        return parted(source, roles, spaces, whole)
    if plain:
        raw, name = read_bytes(source), as_path(source).name
        if split or not is_binary_table(raw):
            text = decoded(raw, name)
            if suffix(source) in FASTA or is_fasta(text):
                return read_fasta(text, name)
            if split or not has_header_row(text):
                return read_lines(text, name, split)
    return roles.sequences(read_table(source, wanted=roles.hints, sheet=sheet, spaces=spaces, raw=raw))


def _names(names: Any) -> list[str]:
    if names is None:
        return []
    return [str(name) for name in ([names] if isinstance(names, str | int) else names)]
