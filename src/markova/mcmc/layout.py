"""How the parameters, as the user wrote them, lie in one flat vector."""

import keyword
import math
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers, as_floats
from markova.data.errors import InputError, counted, listed, quoted


class Field(NamedTuple):
    """One parameter. An `x` without names is a single field called "x"."""

    name: str
    shape: tuple[int, ...]
    start: int
    stop: int
    whole: bool  # whether the user's functions get it as integers


@dataclass(frozen=True)
class Layout:
    """The parameters' names and shapes, and which coordinates are integers."""

    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    named: bool
    integers: tuple[int, ...] = ()

    @cached_property
    def size(self) -> int:
        """How many coordinates there are."""
        return sum(map(math.prod, self.shapes))

    @cached_property
    def whole(self) -> Flags:
        """Whether each coordinate is an integer."""
        flags = np.zeros(self.size, np.bool_)
        flags[list(self.integers)] = True
        return flags

    @cached_property
    def fields(self) -> list[Field]:
        """Where each parameter lies."""
        fields, stop = [], 0
        for name, shape in zip(self.names, self.shapes, strict=True):
            start, stop = stop, stop + math.prod(shape)
            fields.append(Field(name, shape, start, stop, bool(self.whole[start:stop].all())))
        return fields

    @cached_property
    def labels(self) -> list[str]:
        """A name for each coordinate, such as 'mu' or 'z[2]'."""
        return [
            f"{name}[{', '.join(map(str, index))}]" if shape else name
            for name, shape in zip(self.names, self.shapes, strict=True)
            for index in np.ndindex(shape)
        ]

    def field(self, name: object) -> Field:
        """The parameter of this name."""
        if name not in self.names:
            raise InputError(f"There is no parameter {quoted(name)}. The names are {listed(self.names)}.")
        return self.fields[self.names.index(name)]

    def places(self, chosen: Any) -> Integers:
        """The coordinates meant by a name, a position, a slice or a list of them. None means all."""
        if chosen is None or isinstance(chosen, slice):
            return np.arange(self.size)[chosen or slice(None)]
        if isinstance(chosen, Integral) and not isinstance(chosen, bool):
            if not 0 <= int(chosen) < self.size:
                raise InputError(f"There is no coordinate {chosen}: they are 0 to {self.size - 1}.")
            return np.array([chosen], np.int64)
        if isinstance(chosen, str) or not isinstance(chosen, Iterable):
            field = self.field(chosen)
            return np.arange(field.start, field.stop)
        return np.concatenate([np.empty(0, np.int64), *map(self.places, chosen)])

    def unpacked(self, flat: Any, as_whole: Callable[[Any], Any] = lambda part: part.astype(np.int64)) -> Any:
        """`x` as the user's functions get it, from a flat array or tensor."""
        parts = []
        for _, shape, start, stop, whole in self.fields:
            part = flat[start:stop].reshape(shape) if shape else flat[start]
            parts.append(as_whole(part) if whole else part)
        return _named_tuple(self.names)._make(parts) if self.named else parts[0]

    def described(self, flat: Floats) -> str:
        """A point, for a message."""
        shown = ", ".join(
            f"{label} = {value:.6g}" for label, value in zip(self.labels, flat[:8], strict=False)
        )
        return shown if self.size <= 8 else f"{shown}, ..."


def read_initial(initial: Any, integers: Any) -> tuple[Layout, Floats, bool]:
    """The layout, the starts in rows, and whether there is a row for each chain."""
    if isinstance(initial, list | tuple) and initial and all(isinstance(one, Mapping) for one in initial):
        layout, several = _named_layout(initial[0]), True
        starts = np.array([_flattened(layout, one) for one in initial])
    elif isinstance(initial, Mapping):
        layout, several = _named_layout(initial), False
        starts = _flattened(layout, initial)[None]
    else:
        given = as_floats(initial, "initial")
        if given.ndim > 2:
            raise InputError("initial must be a vector, or a row for each chain. Put a matrix in a dict.")
        layout, several = Layout(("x",), (given.shape[-1:],), False), given.ndim == 2
        starts = np.atleast_2d(given)
    if not starts.size:
        raise InputError("initial is empty.")
    if integers is not False:
        layout = replace(
            layout, integers=tuple(layout.places(None if integers is True else integers).tolist())
        )
    for chain, place in np.argwhere(~np.isfinite(starts) | (layout.whole & (starts != starts.round()))):
        need = "a whole number" if layout.whole[place] else "a finite number"
        raise InputError(
            f"Chain {chain} starts with {layout.labels[place]} = {starts[chain, place]}, not {need}."
        )
    return layout, starts, several


def read_bounds(bounds: Any, layout: Layout) -> Floats:
    """The lows and the highs, in two rows."""
    limits = np.repeat([[-np.inf], [np.inf]], layout.size, axis=1)
    if bounds is None:
        return limits
    try:
        if isinstance(bounds, Mapping):
            for name, pair in bounds.items():
                _, shape, start, stop, _ = layout.field(name)
                limits[:, start:stop] = _filled(pair, shape)
        elif hasattr(bounds, "lb"):  # SciPy's Bounds
            limits[:] = _filled((bounds.lb, bounds.ub), (layout.size,))
        elif len(bounds) == 2 and np.ndim(bounds[0]) == np.ndim(bounds[1]) == 0:
            limits[:] = _filled(bounds, (layout.size,))
        elif len(bounds) == layout.size:
            limits[:] = np.hstack([_filled(pair, ()) for pair in bounds])
        else:
            raise ValueError(f"found {counted(len(bounds), 'pair')} for {counted(layout.size, 'coordinate')}")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"bounds must be a (low, high) pair for each coordinate, or a dict of pairs by name ({error})."
        ) from None
    for place in np.flatnonzero(~(limits[0] < limits[1])):
        low, high = limits[:, place]
        raise InputError(f"The bounds of {layout.labels[place]} are ({low}, {high}): low must be below high.")
    return limits


def _filled(pair: Any, shape: tuple[int, ...]) -> Floats:
    low, high = (None, None) if pair is None else pair
    ends = (-np.inf if low is None else low, np.inf if high is None else high)
    return np.array([np.full(shape, end, np.float64).ravel() for end in ends])


def _named_layout(initial: Mapping[Any, Any]) -> Layout:
    for name in initial:
        if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name) or name[0] == "_":
            raise InputError(f"{quoted(name)} cannot name a parameter, which must be readable as x.name.")
    shapes = tuple(as_floats(value, f"initial[{name!r}]").shape for name, value in initial.items())
    return Layout(tuple(initial), shapes, True)


def _flattened(layout: Layout, initial: Mapping[str, Any]) -> Floats:
    parts = {name: as_floats(value, f"initial[{name!r}]") for name, value in initial.items()}
    if {name: part.shape for name, part in parts.items()} != dict(
        zip(layout.names, layout.shapes, strict=True)
    ):
        raise InputError("Each chain's initial must have the same names and shapes.")
    return np.concatenate([np.empty(0), *(parts[name].ravel() for name in layout.names)])


@cache
def _named_tuple(names: tuple[str, ...]) -> Any:
    """One class for these names, which pickle can find, so that Numba's caches know it again."""
    made = namedtuple("Parameters", names, module=__name__)  # type: ignore[misc]
    made.__qualname__ = " ".join(("Parameters", *names))
    return made


def __getattr__(name: str) -> Any:
    first, *names = name.split(" ")
    if first != "Parameters":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _named_tuple(tuple(names))
