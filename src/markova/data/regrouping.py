"""From a large file or a Dask frame to `Parted`: rows are dealt out by id, so a sequence is in one part."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from markova.data import blocks
from markova.data.arrays import library
from markova.data.cluster import OnDask
from markova.data.columns import Column
from markova.data.errors import InputError
from markova.data.files import as_path
from markova.data.parted import PARTITION, Part, Parted, Rows
from markova.data.parts import OnDisk, Parts, is_dask
from markova.data.progress import progress
from markova.data.roles import Roles
from markova.data.sequences import Sequences
from markova.data.shelf import Shelf
from markova.data.tables import Table, read_table, table_blocks
from markova.data.text_numbers import trimmed

_ROW = "__markova_row__"  # the column that keeps each row's place in the source


class _Reading(NamedTuple):
    """How to read any of a source's parts."""

    roles: Roles
    source: str | None  # a file's name
    typed: bool = False
    decimal_comma: bool = False

    @property
    def regroups(self) -> bool:
        return self.roles.id is not None and self.roles.steps is None


def parted(source: Any, roles: Roles, spaces: bool, whole: Callable[[], Sequences]) -> Sequences:
    """The sequences of a Dask frame or a file. `whole` reads them into memory."""
    frames, reading = _of_dask(source, roles) if is_dask(source) else _of_file(source, roles, spaces)
    parts: Parts[Any] = frames.then(partial(_part, reading))
    found = parts.each(_survey)
    parts = parts.only(number for number, part in enumerate(found) if part is not None)
    surveys = [survey for survey in found if survey is not None]
    if not surveys:
        raise InputError(f"{reading.source or 'The frame'} has no rows.")
    worded = np.array([survey.worded for survey in surveys])
    if (worded != worded[0]).any():  # whether 7 is a number is for the whole column to say
        parts = parts.then(partial(_worded, [bool(flags.any()) for flags in worded.T]))
    data = Parted(parts, roles.id is None and roles.steps is None, whole)
    rising = all(a.times is None or a.times[1] <= b.times[0] for a, b in pairwise(surveys))
    return data if not data.single or (rising and roles.weight is None) else data.whole()


def _of_dask(frame: Any, roles: Roles) -> tuple[Parts[Any], _Reading]:
    if not hasattr(frame, "map_partitions") or not hasattr(frame, "index"):
        raise InputError("read_sequences takes a Dask data frame. Give a bag of sequences straight to fit.")
    frame = frame if frame.ndim == 2 else frame.to_frame()
    if frame.index.name is not None and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    sample = read_table(frame._meta_nonempty.reset_index(drop=True))
    reading, needed = _Reading(roles.settled(sample), None), roles.needed(sample)
    frame = frame[[name for name in frame.columns if str(name) in needed]]
    frame = frame.map_partitions(_numbered, meta=_numbered(frame._meta))
    if reading.regroups and frame.npartitions > 1:
        key = sample.column(str(roles.id)).name
        frame = frame.shuffle([name for name in frame.columns if str(name) == key], ignore_index=True)
    return OnDask.of(frame), reading


def _numbered(frame: Any, partition_info: dict[str, Any] | None = None) -> Any:
    first = PARTITION * max((partition_info or {}).get("number", 0), 0)
    numbered = frame.reset_index(drop=True).assign(**{_ROW: first + np.arange(len(frame))})
    # Each partition may have categories of its own, which a shuffle cannot join.
    kinds = {name: kind.categories.dtype for name, kind in frame.dtypes.items() if kind == "category"}
    return numbered.astype({name: "Int64" if kind.kind in "iu" else kind for name, kind in kinds.items()})


def _of_file(path: Any, roles: Roles, spaces: bool) -> tuple[Parts[Any], _Reading]:
    name = as_path(path).name
    frames: Iterable[pl.DataFrame]
    if blocks.is_parquet(path):
        first = next((rows for rows in blocks.parquet_blocks(path, rows=1000) if len(rows)), pl.DataFrame())
        if not len(first):
            raise InputError(f"{name} has no rows.")
        sample = replace(read_table(first), source=name)
        frames = blocks.parquet_blocks(path, roles.needed(sample))
        size = blocks.parquet_rows(path) / blocks.BLOCK_ROWS
    else:
        tables = table_blocks(path, roles.hints, spaces)
        sample = next(tables)
        frames = map(partial(_frame, roles.needed(sample)), chain([sample], tables))
        size = blocks.text_size(path) / blocks.BLOCK_BYTES
    reading = _Reading(roles.settled(sample), name, sample.columns[0].typed, sample.columns[0].decimal_comma)
    with progress(f"Reading {name}", size) as advance:
        frames = _in_blocks(frames, advance)
        if not reading.regroups:
            return OnDisk.of(frames), reading
        return _dealt(frames, sample.column(str(roles.id)).name, math.ceil(size), reading.typed), reading


def _frame(names: list[str], table: Table) -> pl.DataFrame:
    """Whether cells are integers can differ from block to block; integers turn into text without loss."""
    cells = {name: table.column(name).cells for name in names}
    return pl.DataFrame(
        {name: own if own.dtype.is_integer() else own.cast(pl.String) for name, own in cells.items()}
    )


def _in_blocks(frames: Iterable[pl.DataFrame], advance: Any) -> Iterator[pl.DataFrame]:
    """The rows numbered, and those of small files joined."""
    waiting: list[pl.DataFrame] = []
    given = rows = 0
    for frame in frames:
        waiting.append(frame.with_columns(pl.int_range(rows, rows + len(frame), dtype=pl.Int64).alias(_ROW)))
        rows += len(frame)
        if rows - given >= blocks.BLOCK_ROWS // 2:
            yield _joined(waiting)
            advance((rows - given) / blocks.BLOCK_ROWS)
            waiting, given = [], rows
    if waiting:
        yield _joined(waiting)


def _dealt(frames: Iterable[pl.DataFrame], id: str, hands: int, typed: bool) -> Parts[pl.DataFrame]:
    """So many frames, of which each has all the rows of its ids, in their order."""
    shelf, piles = Shelf(), [list[Callable[[], bytes]]() for _ in range(hands)]
    for frame in frames:
        ids = frame[id]
        if ids.dtype != pl.Binary:  # as UUIDs are stored; they are no text
            ids = ids.cast(pl.Float64 if ids.dtype.is_numeric() and not typed else pl.String)
        hashes = (trimmed(ids).str.normalize("NFC") if typed else ids).hash()
        dealing = frame.with_columns((hashes % hands).cast(pl.UInt32).alias(_ROW * 2))
        for (hand,), rows in dealing.partition_by(_ROW * 2, include_key=False, as_dict=True).items():
            piles[hand].append(shelf.put(rows.write_ipc_stream(None, compression="lz4").getvalue()))
    return OnDisk(partial(_gathered, pile) for pile in piles if pile)


def _gathered(pile: list[Callable[[], bytes]]) -> pl.DataFrame:
    return _joined([pl.read_ipc_stream(fetch()) for fetch in pile])


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="vertical_relaxed", rechunk=True)


def _part(reading: _Reading, frame: Any) -> Part | None:
    if not len(frame):
        return None
    if library(frame) == "pandas" and not frame[_ROW].is_monotonic_increasing:
        frame = frame.sort_values(_ROW)  # a shuffle keeps no order, and tied times must
    rows = np.asarray(frame[_ROW])
    where = Rows(rows, reading.source)
    columns = [
        Column(str(name), frame[name], where, reading.typed, reading.decimal_comma)
        for name in frame.columns
        if name != _ROW
    ]
    found = reading.roles.sequences(Table(reading.source or "The frame", tuple(columns)))
    if found.width is not None:
        return Part.made(found, rows, Rows.of(np.repeat(rows, found.lengths), reading.source))
    rows = rows if found.places is None else rows[found.places]
    return Part.made(found, np.minimum.reduceat(rows, found.offsets[:-1]), Rows.of(rows, reading.source))


class _Survey(NamedTuple):
    worded: list[bool]  # for each of a text file's columns, whether it holds anything but integers
    times: Any  # the first and the last


def _survey(part: Part | None) -> _Survey | None:
    if part is None:
        return None
    return _Survey([column.typed and column.kind != "integer" for column in part.columns], part.span)


def _worded(flags: list[bool], part: Part) -> Part:
    columns = (
        replace(column, cells=column.text(), worded=True) if flag else column
        for flag, column in zip(flags, part.columns, strict=True)
    )
    return replace(part, columns=tuple(columns))
