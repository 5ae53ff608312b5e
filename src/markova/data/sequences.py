"""`Sequences`: the one form in which every model sees its data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, chain, pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers, as_floats, is_frame, library, untensored
from markova.data.columns import Column
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels
from markova.data.parts import is_dask

if TYPE_CHECKING:
    from markova.data.tables import Table


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Sequences laid end to end: sequence i is steps `offsets[i]` to `offsets[i + 1]` of each column.

    `mk.read_sequences` makes one from a file or a frame, and `Sequences.of` from arrays and lists.
    """

    columns: tuple[Column, ...]  # one for each dimension of the value
    offsets: Integers
    single: bool = False  # given as one sequence, so results are not wrapped in a list
    ids: Array | None = None  # one a sequence, in order of first appearance
    times: Array | None = None  # one a step: numbers, timedelta64 or datetime64
    weights: Floats | None = None  # one a sequence
    covariates: tuple[Column, ...] = ()
    table: "Table | None" = None  # the source
    places: Integers | None = None  # each step's row in the source, or cell of a wide one; None if in order
    width: int | None = None  # how many step columns a wide source has
    _block: Array | None = field(default=None, kw_only=True)  # the 2-D array that the columns are views of

    @classmethod
    def of(cls, data: Any, labels: Labels | None = None) -> "Sequences":
        """Check and convert a user's `data`. Known `labels` tell tuples that are states from sequences."""
        if isinstance(data, Sequences):
            return data.whole()
        if type(data) is np.ndarray and data.ndim and data.dtype != object:
            return cls._joined([data], single=True)
        if is_dask(data):
            from markova.data.parted import Parted

            return Parted.of(data).whole()
        data = untensored(data)
        if isinstance(data, str | bytes | PathLike):
            raise InputError(
                f"Data cannot be the text {quoted(data)}. Read a file with mk.read_sequences(path), "
                "or pass list(text) for its characters."
            )
        if isinstance(data, Mapping | set | frozenset) or not _iterable(data):
            raise InputError(f"Data must be a sequence or a list of sequences, not a {type(data).__name__}.")
        if library(data) and not is_frame(data) and len(data) and isinstance(next(iter(data)), _NESTED):
            data = data.to_list()  # a series of lists, as groupby gives
        if not library(data) and not isinstance(data, np.ndarray):
            data = data if isinstance(data, list) else list(data)
        if library(data) or not _is_many(data, labels):
            return cls._joined([data], single=True)
        return cls._joined(list(data), single=False)

    @classmethod
    def _joined(cls, parts: list[Any], single: bool) -> "Sequences":
        parts = [_one_sequence(part, number) for number, part in enumerate(parts)]
        offsets = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
        where = partial(_step_place, offsets, single)
        if single and is_frame(parts[0]):
            frame = parts[0]
            return cls(tuple(Column(str(name), frame[name], where) for name in frame.columns), offsets, True)
        if single and library(parts[0]):
            return cls((Column(str(parts[0].name or ""), parts[0], where),), offsets, True)
        names = _shared_columns(parts)
        if names:
            parts = [
                part[names] if is_frame(part) and len(part) and list(part.columns) != names else part
                for part in parts
            ]
        values = _concatenated(parts)
        if values.ndim == 1:
            return cls((Column("", values, where),), offsets, single)
        named = zip(names or range(values.shape[1]), values.T, strict=True)
        columns = tuple(Column(str(name), cells, where) for name, cells in named)
        return cls(columns, offsets, single, _block=values if values.dtype.kind in "iubf" else None)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        names = [column.name for column in self.columns if column.name]
        of = f" of {listed(names)}" if names else ""
        return f"<Sequences: {counted(len(self), 'sequence')}, {counted(self.steps, 'step')}{of}>"

    @property
    def steps(self) -> int:
        """The number of steps in all."""
        return int(self.offsets[-1])

    @property
    def names(self) -> list[str]:
        """Of the values' columns."""
        return [column.name for column in self.columns]

    @property
    def covariate_names(self) -> list[str]:
        """Of the columns that travel along."""
        return [column.name for column in self.covariates]

    @property
    def lengths(self) -> Integers:
        """The number of steps in each sequence."""
        return np.diff(self.offsets)

    def whole(self) -> "Sequences":
        """The sequences in this process's memory, where these already are."""
        return self

    def map_parts(self, function: Callable[["Sequences"], Any]) -> list[Any]:
        """The function's result for each part, worked out where the part is. Data in memory is one part."""
        return [function(self)]

    def where(self, step: int | np.integer[Any]) -> str:
        """A step's place for messages: its line in the file, or its sequence and position."""
        return self.columns[0].where(int(step))

    def encode(self, labels: Labels | None = None, noun: str = "state") -> tuple[Integers, Labels]:
        """Each step's code (-1 if missing) into `labels`, or into those found, in natural order."""
        if len(self.columns) != 1:
            raise InputError(
                f"Each step must be one {noun}, but the data has {len(self.columns)} columns. If each row is "
                "a sequence, pass list(array); from a table, choose with mk.read_sequences(table, value=...)."
            )
        return self.columns[0].encode(labels, noun)

    def numbers(self) -> Floats:
        """A (steps, dimensions) float array, NaN where missing. May share the user's memory."""
        return self._numbers

    def split(self, values: Array) -> Any:
        """Values of all steps, cut as the data came: one array, or a list of them."""
        return values if self.single else [values[a:b] for a, b in pairwise(self.offsets.tolist())]

    def align(self, result: Any) -> Array:
        """A result with a value a step, in the source's row order.

        For a wide table it has a row a sequence and a column a step, with None after a sequence's end.
        """
        parts = [result] if isinstance(result, np.ndarray) else list(result)
        values = np.concatenate(parts) if parts and np.ndim(parts[0]) else np.asarray(parts)
        if len(values) != self.steps:
            raise InputError(f"The result has {len(values):,} steps, but the data has {self.steps:,}.")
        if self.places is None:
            return values
        shape = (self.steps,) if self.width is None else (len(self), self.width)
        cells = int(np.prod(shape))
        aligned = np.empty((cells, *values.shape[1:]), values.dtype if cells == self.steps else object)
        aligned[self.places] = values
        return aligned.reshape(*shape, *values.shape[1:])

    def weighted(self, weights: Any = None) -> Floats | None:
        """A weight a sequence: `weights`, checked, or else the data's own."""
        if weights is None:
            return self.weights
        weights = as_floats(weights, "weights").copy()
        if weights.shape != (len(self),):
            raise InputError(f"There are {counted(len(self), 'sequence')} but {weights.size:,} weights.")
        if (bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
            raise InputError(f"Sequence {bad[0]} has the weight {weights[bad[0]]}; it must be 0 or more.")
        return weights

    @cached_property
    def _numbers(self) -> Floats:
        if self._block is not None:
            return np.require(self._block, np.float64, ["C", "W"])
        if len(self.columns) == 1:
            return np.require(self.columns[0].numbers(), np.float64, ["C", "W"]).reshape(-1, 1)
        return np.column_stack([column.numbers() for column in self.columns])


_NESTED = (list, np.ndarray)
_iterable: Callable[[Any], bool] = np.iterable  # as a plain test, so that `data` keeps its type


def _step_place(offsets: Integers, single: bool, step: int) -> str:
    sequence = int(np.searchsorted(offsets, step, side="right")) - 1
    return f"step {step}" if single else f"step {step - offsets[sequence]} of sequence {sequence}"


def _is_many(data: Any, labels: Labels | None) -> bool:
    if len(data) == 0 or (isinstance(data, np.ndarray) and (data.dtype != object or data.ndim > 1)):
        return False
    first = untensored(data[0])
    if isinstance(first, str | bytes) or not isinstance(first, Iterable) or getattr(first, "ndim", 1) == 0:
        return False
    if isinstance(first, tuple | frozenset) and (isinstance(data, np.ndarray) or first in (labels or ())):
        return False
    if not isinstance(first, list | tuple):
        return True
    even = all(isinstance(part, list | tuple) and len(part) == len(first) for part in data)
    if even and isinstance(first, tuple):
        raise InputError(
            "Equally long tuples read both ways. For many sequences pass [list(row) for row in data]; "
            "for one whose labels are tuples, [data]; for one with a row a step, np.array(data)."
        )
    if even and any(isinstance(value, float) and value == value for value in chain.from_iterable(data)):
        raise InputError(
            "Equally long lists of floats read both ways. For one sequence with a row a step pass "
            "np.array(data); for many sequences, [np.array(row) for row in data]."
        )
    return True


def _one_sequence(part: Any, number: int) -> Any:
    if type(part) is list or (type(part) is np.ndarray and 0 < part.ndim <= 2):
        return part
    part = untensored(part)
    if isinstance(part, np.ma.MaskedArray):
        part = np.where(np.ma.getmaskarray(part), np.nan if part.dtype.kind == "f" else None, part.data)  # type: ignore[arg-type]
    if isinstance(part, np.ndarray) and part.ndim > 2:
        raise InputError(f"A sequence has 1 or 2 axes, not {part.ndim}. For many sequences pass list(array).")
    if isinstance(part, str | bytes) or not np.iterable(part):
        raise InputError(f"Item {number} of the data is {quoted(part)}, but the first is a sequence.")
    return part if library(part) or isinstance(part, np.ndarray) else list(part)


def _shared_columns(parts: list[Any]) -> list[Any]:
    """The names by which the columns of frames are matched. Without frames there are none."""
    kinds = {kind for kind, part in {type(part): part for part in parts}.items() if is_frame(part)}
    frames = {
        number: list(part.columns) for number, part in enumerate(parts) if type(part) in kinds and len(part)
    }
    names = next(iter(frames.values()), [])
    for number, own in frames.items():
        if own != names and (set(own) != set(names) or len(own) != len(names)):
            raise InputError(f"Sequence {number} has the columns {listed(own)}, not {listed(names)}.")
    return names


def _concatenated(parts: list[Any]) -> Array:
    if len(parts) == 1 and type(parts[0]) is np.ndarray and len(parts[0]):
        return parts[0]
    if all(type(part) is list for part in parts):
        return _from_list(parts[0] if len(parts) == 1 else list(chain.from_iterable(parts)))
    arrays = {
        number: _from_list(part) if isinstance(part, list) else np.asarray(part)
        for number, part in enumerate(parts)
        if len(part)
    }
    if len(arrays) <= 1:
        return next(iter(arrays.values()), np.empty(0))
    first, shape = next((number, array.shape[1:]) for number, array in arrays.items())
    for number, array in arrays.items():
        if array.shape[1:] != shape:
            raise InputError(
                f"Sequence {first} has steps of shape {shape}, but sequence {number} has {array.shape[1:]}."
            )
    kinds = {array.dtype.kind for array in arrays.values()}
    # NumPy would turn numbers into text to join them to text.
    return np.concatenate(
        list(arrays.values()), dtype=object if len(kinds) > 1 and kinds - {*"iuf"} else None
    )


def _from_list(values: list[Any]) -> Array:
    if values and isinstance(values[0], _NESTED) and np.ndim(values[0]):
        if len({len(row) if isinstance(row, _NESTED) else None for row in values}) > 1:
            raise InputError("The steps of a sequence must all have the same number of values.")
        return _from_list(list(chain.from_iterable(values))).reshape(len(values), -1)
    if values and isinstance(values[0], int | float | np.number):
        kinds = set(map(type, values))
        if bool not in kinds and all(issubclass(kind, int | float | np.number) for kind in kinds):
            return np.array(values)
    if values and library(values[0]) == "torch":
        return np.array([untensored(value) for value in values])
    return np.fromiter(values, dtype=object, count=len(values))
