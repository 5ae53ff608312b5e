"""`Parted`: sequences that stay in parts, on disk or on a cluster's workers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, count
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from markova.data.arrays import Array, Floats, Integers, library
from markova.data.columns import Column
from markova.data.encoding import united
from markova.data.errors import InputError, counted, listed
from markova.data.labels import Labels
from markova.data.parts import Parts, is_dask, summed
from markova.data.sequences import Sequences

R = TypeVar("R")

PARTITION = 2**40  # the number of a Dask partition's first row or item is its own times this
MOST_GATHERED = 100_000_000  # steps
_GLANCE = 10_000  # cells


@dataclass(frozen=True, eq=False)
class Rows:
    """Each step's row in the source. Called with a step, it gives that place for messages."""

    numbers: Integers
    source: str | None  # None for a Dask frame
    runs: Integers | None = None  # the steps that `numbers` is for, if the rows between follow on

    @classmethod
    def of(cls, numbers: Integers, source: str | None) -> "Rows":
        """Held as runs where that is much smaller."""
        runs = np.flatnonzero(np.diff(numbers, prepend=-2) != 1)
        return cls(numbers[runs], source, runs) if 4 * len(runs) < len(numbers) else cls(numbers, source)

    def at(self, steps: Any) -> Any:
        """The rows of these steps."""
        if self.runs is None:
            return self.numbers[steps]
        run = np.searchsorted(self.runs, steps, "right") - 1
        return self.numbers[run] + steps - self.runs[run]

    def __call__(self, step: int) -> str:
        partition, row = divmod(int(self.at(step)), PARTITION)
        return f"row {row} of {self.source or f'partition {partition}'}, counting from 0"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Part(Sequences):
    """Some of the sequences, with no more than the models read."""

    firsts: Integers  # by which the sequences of all parts are put in order: the first row of each
    span: Any = None  # the first and the last time

    @classmethod
    def made(cls, found: Sequences, firsts: Integers, where: Callable[[int], str]) -> "Part":
        """Lets go of the table that `found` was read from."""
        columns, covariates = (
            tuple(replace(column, cells=_compact(column), where=where) for column in own)
            for own in (found.columns, found.covariates)
        )
        span = None if found.times is None else found.times[[0, -1]]
        return cls(
            columns,
            found.offsets,
            ids=found.ids,
            weights=found.weights,
            covariates=covariates,
            firsts=firsts,
            span=span,
        )


class Order(NamedTuple):
    """Where the parts' sequences stand among all."""

    offsets: Integers  # of all sequences
    ranks: list[Integers]  # for each part, the numbers of its sequences; they rise


class Parted(Sequences):
    """`Sequences` in parts. Each sequence lies in one part, unless there is a `single` one, cut in order.

    Fits and scores work part by part. Anything else first brings the `whole` into memory.
    """

    def __init__(self, parts: Parts[Any], single: bool, gather: Callable[[], Sequences]) -> None:
        vars(self).update(parts=parts, single=single, _gather=gather)

    parts: Parts[Any]
    _gather: Callable[[], Sequences]

    @classmethod
    def of(cls, data: Any, labels: Labels | None = None) -> "Parted":
        """A user's `data`. What is in memory is one part."""
        if isinstance(data, Parted):
            return data
        if is_dask(data):
            return _of_dask(data)
        whole = Sequences.of(data, labels)
        return cls(Parts([whole]), whole.single, whole.whole)

    def whole(self) -> Sequences:
        return self._whole

    def map_parts(self, function: Callable[[Sequences], R]) -> list[R]:
        return self.uncut().parts.each(function)

    def each_step(self, function: Callable[[Sequences], Array]) -> Any:
        """A function's value for each step of each part, cut into the sequences of the whole."""
        found = self.map_parts(function)
        if self.single:
            return found[0]
        lengths = self.lengths
        cuts = (np.cumsum(lengths[ranks])[:-1] for ranks in self.order.ranks)
        return self.in_order(list(map(np.split, found, cuts)))

    def uncut(self) -> "Parted":
        """With every sequence in one part."""
        return self._uncut if self.single and len(self.parts) > 1 else self

    def with_weights(self, weights: Any) -> "Parted":
        """With a user's weights, one a sequence, in place of its own."""
        if weights is None:
            return self
        data = self.uncut()
        weights = data.weighted(weights)
        shares = [weights] if len(data.parts) == 1 else [weights[ranks] for ranks in data.order.ranks]
        return self.moved(data.parts.then(_weighing, shares))

    def moved(self, parts: Parts[Any]) -> "Parted":
        """The same sequences, in these parts."""
        return Parted(parts, self.single, self._gather)

    def labels(self, noun: str = "state") -> Labels:
        """The labels that any part holds, in natural order."""
        if "_labels" not in vars(self):
            vars(self)["_labels"] = self.parts.total(partial(_labels, noun), united)
        return vars(self)["_labels"]

    def in_order(self, results: list[Iterable[Any]]) -> list[Any]:
        """Each part's results, one a sequence, as one list in the order of all."""
        flat = list(chain.from_iterable(results))
        if self.single:
            return flat
        return [flat[at] for at in np.argsort(np.concatenate(self.order.ranks)).tolist()]

    def __len__(self) -> int:
        return 1 if self.single else self._sizes[0]

    def __repr__(self) -> str:
        of = f" of {listed(self.names)}" if any(self.names) else ""
        sizes = f"{counted(len(self), 'sequence')}, {counted(self.steps, 'step')}"
        return f"<Sequences: {sizes}{of}, in {counted(len(self.parts), 'part')}>"

    @property
    def steps(self) -> int:
        return self._sizes[1]

    @property
    def names(self) -> list[str]:
        return self._names[0]

    @property
    def covariate_names(self) -> list[str]:
        return self._names[1]

    @cached_property
    def order(self) -> Order:
        """This takes a few numbers for each sequence, so it is worked out only when it is needed."""
        if self.single or len(self.parts) == 1:
            offsets = np.array([0, self.steps]) if self.single else self.parts.each(attrgetter("offsets"))[0]
            return Order(offsets, [np.arange(len(self))] * len(self.parts))
        firsts, lengths = zip(*self.parts.each(attrgetter("firsts", "lengths")), strict=True)
        order, ranks = np.argsort(np.concatenate(firsts), kind="stable"), np.empty(len(self), np.int64)
        ranks[order] = np.arange(len(self))
        offsets = np.append(0, np.cumsum(np.concatenate(lengths)[order]))
        return Order(offsets, np.split(ranks, np.cumsum(list(map(len, firsts)))[:-1]))

    @property
    def offsets(self) -> Integers:
        return self.order.offsets

    @cached_property
    def ids(self) -> Array | None:
        found = self.parts.each(attrgetter("ids"))
        if found[0] is None:
            return None
        ids = self.in_order([own.tolist() for own in found])
        mixed = len({type(own.item(0)) for own in found}) > 1 and self.parts.only([0]).each(_is_typed)[0]
        return Labels(list(map(str, ids)) if mixed else ids).values

    # What only the whole has.
    columns = property(attrgetter("_whole.columns"))
    covariates = property(attrgetter("_whole.covariates"))
    times = property(attrgetter("_whole.times"))
    weights = property(attrgetter("_whole.weights"))
    table = property(attrgetter("_whole.table"))
    places = property(attrgetter("_whole.places"))
    width = property(attrgetter("_whole.width"))
    _block = property(attrgetter("_whole._block"))

    @cached_property
    def _whole(self) -> Sequences:
        if len(self.parts) > 1 and self.steps > MOST_GATHERED:
            raise InputError(
                f"This needs all {self.steps:,} steps in memory at once, and the limit for data in parts is "
                f"{MOST_GATHERED:,}. If they fit, read them with stream=False; or work on some of the ids."
            )
        return self._gather()

    @cached_property
    def _uncut(self) -> "Parted":
        return self.moved(self.parts.regrouped(_end_to_end, [range(len(self.parts))]))

    @cached_property
    def _sizes(self) -> tuple[int, int]:
        return self.parts.total(_sizes, summed)

    @cached_property
    def _names(self) -> tuple[list[str], list[str]]:
        return self.parts.only([0]).each(_names)[0]


def is_parted(data: Any) -> bool:
    """Whether a user's `data` is anywhere but in memory."""
    return isinstance(data, Parted) or is_dask(data)


def _of_dask(data: Any) -> Parted:
    from markova.data.cluster import OnDask
    from markova.data.reading import read_sequences

    if hasattr(data, "index"):  # a frame with a row a step, or a series
        frame = (data if data.ndim == 2 else data.to_frame(data.name or "")).reset_index(drop=True)
        return Parted.of(read_sequences(frame, value=list(frame.columns)))
    if not hasattr(data, "npartitions") or hasattr(data, "ndim"):
        raise InputError("Data on Dask must be a frame, or a bag of sequences.")
    parts = OnDask.of(data).then(_of_items, count())
    sizes = parts.each(_sizes)
    parts = parts.only([number for number, (sequences, _) in enumerate(sizes) if sequences] or [0])
    return Parted(parts, False, lambda: Sequences._joined(data.compute(), single=False))


def _of_items(items: Iterable[Any], number: int) -> Part:
    items = list(items)
    if items and (isinstance(items[0], str | bytes) or not np.iterable(items[0])):
        raise InputError(f"Each item of a bag must be a sequence, but one is {listed(items[:1])}.")
    found = Sequences._joined(items, single=False)
    where = partial(_in_partition, found.columns[0].where, number)
    return replace(Part.made(found, number * PARTITION + np.arange(len(items)), where), _block=found._block)


def _in_partition(where: Callable[[int], str], number: int, step: int) -> str:
    return f"{where(step)} of partition {number}"


def _compact(column: Column) -> Any:
    """Plain numbers as an array, which can be mapped from disk, and text that repeats as codes."""
    cells = column.cells
    if not library(cells):
        return cells
    import polars as pl

    if library(cells) == "pandas":
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iubf":
            return np.array(cells)
        if not str(cells.dtype).startswith("str"):
            return cells.reset_index(drop=True)
        cells = pl.from_pandas(cells)
    if cells.dtype == pl.String and 2 * cells.head(_GLANCE).n_unique() < min(len(cells), _GLANCE):
        return cells.cast(pl.Categorical(pl.Categories.random()))
    plain = (cells.dtype.is_float() or cells.dtype.is_integer()) and not cells.has_nulls()
    return cells.to_numpy(writable=True) if plain and not column.typed else cells


def _end_to_end(parts: list[Part]) -> Part:
    offsets = np.cumsum([0, *(part.steps for part in parts)])
    where = partial(_in_piece, offsets, [part.columns[0].where for part in parts])

    def joined(pieces: tuple[Column, ...]) -> Column:
        worded = str(pieces[0].cells.dtype).startswith(("Categorical", "String"))
        cells = [piece.text() if worded or piece.typed else piece.cells for piece in pieces]
        if homes := set(map(library, cells)) - {""}:
            from markova.data.grouping import concatenated

            return replace(pieces[0], cells=concatenated(cells, homes.pop()), where=where)
        return replace(pieces[0], cells=np.concatenate(cells), where=where)

    columns, covariates = (
        tuple(map(joined, zip(*map(attrgetter(name), parts), strict=True)))
        for name in ("columns", "covariates")
    )
    return replace(parts[0], columns=columns, covariates=covariates, offsets=offsets[[0, -1]])


def _in_piece(offsets: Integers, wheres: list[Callable[[int], str]], step: int) -> str:
    piece = int(np.searchsorted(offsets, step, "right")) - 1
    return wheres[piece](step - offsets[piece])


def _weighing(part: Sequences, weights: Floats) -> Sequences:
    return replace(part, weights=weights)


def _labels(noun: str, part: Sequences) -> Labels:
    return part.encode(noun=noun)[1]


def _sizes(part: Sequences) -> tuple[int, int]:
    return len(part), part.steps


def _names(part: Sequences) -> tuple[list[str], list[str]]:
    return part.names, part.covariate_names


def _is_typed(part: Sequences) -> bool:
    return part.columns[0].typed
