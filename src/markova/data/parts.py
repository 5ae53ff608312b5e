"""`Parts`: data in pieces, and the map over them.

An estimator is the statistics of a part, added up and then maximised. It asks `Parts` for the sum, and does
not know whether the pieces are in memory, on disk or on a cluster.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any, Generic, Self, TypeVar

from markova.data.progress import progress

T = TypeVar("T")
R = TypeVar("R")

FAN_IN = 8  # results that are added up at a time


class Parts(Generic[T]):
    """Pieces in memory. Each of a method's `extras` has one more argument for each piece."""

    def __init__(self, pieces: Iterable[Any]) -> None:
        self._pieces = list(pieces)

    def __len__(self) -> int:
        return len(self._pieces)

    def each(self, function: Callable[..., R], *extras: Iterable[Any]) -> list[R]:
        """The function's result for every piece, brought here."""
        return list(self._results(function, extras))

    def total(self, function: Callable[..., R], add: Callable[[list[R]], R], *extras: Iterable[Any]) -> R:
        """Those results added up, neighbours first, so that few of them exist at once."""
        return folded(self._results(function, extras), add)

    def then(self, function: Callable[..., R], *extras: Iterable[Any]) -> "Parts[R]":
        """Those results as new pieces, which stay where they were made."""
        return Parts(self._results(function, extras))

    def regrouped(
        self, join: Callable[..., R], groups: Iterable[Iterable[int]], *extras: Iterable[Any]
    ) -> "Parts[R]":
        """A new piece for each group of these, which `join` makes from a list of them."""
        return Parts(map(join, (self.only(group).each(lambda piece: piece) for group in groups), *extras))

    def only(self, numbers: Iterable[int]) -> Self:
        """These pieces."""
        return type(self)(self._pieces[number] for number in numbers)

    def _results(self, function: Callable[..., R], extras: Sequence[Iterable[Any]]) -> Iterator[R]:
        return map(function, self._pieces, *extras)


class OnDisk(Parts[T]):
    """Pieces that are fetched one at a time. Each is given as the function that fetches it."""

    @classmethod
    def of(cls, values: Iterable[T]) -> "OnDisk[T]":
        """Put the values away as they come."""
        from markova.data.shelf import Shelf

        return cls(map(Shelf().put, values))

    def each(self, function: Callable[..., R], *extras: Iterable[Any]) -> list[R]:
        return list(map(deepcopy, self._results(function, extras)))  # a view would keep its piece in memory

    def then(self, function: Callable[..., R], *extras: Iterable[Any]) -> "Parts[R]":
        with progress("Preparing", len(self)) as advance:
            return OnDisk.of(self._results(function, extras, advance))

    def _results(
        self, function: Callable[..., R], extras: Sequence[Iterable[Any]], advance: Any = bool
    ) -> Iterator[R]:
        for fetch, *arguments in zip(self._pieces, *extras, strict=False):
            yield function(fetch(), *arguments)
            advance()


def folded(values: Iterable[R], add: Callable[[list[R]], R]) -> R:
    """Add up values in their order as a tree, in which `add` takes 2 to `FAN_IN` at a time."""
    levels: list[list[R]] = [[]]
    for value in values:
        levels[0].append(value)
        for height, level in enumerate(levels):
            if len(level) < FAN_IN:
                break
            if height + 1 == len(levels):
                levels.append([])
            levels[height + 1].append(add(level.copy()))
            level.clear()
    rest: list[R] = []
    for level in levels:
        rest = [add(level + rest)] if len(level + rest) > 1 else level + rest
    return rest[0]


def summed(values: list[Any]) -> Any:
    """The sum of numbers or arrays, or of tuples of them. None is nothing."""
    values = [value for value in values if value is not None]
    if values and isinstance(values[0], tuple):
        return tuple(summed(list(column)) for column in zip(*values, strict=True))
    return sum(values[1:], values[0]) if values else None


def is_dask(thing: object) -> bool:
    """Whether `thing` is one of Dask's collections. Does not import Dask."""
    return hasattr(type(thing), "__dask_graph__")
