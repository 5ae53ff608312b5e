"""The map on Dask. Dask does all the scheduling, and makes again whatever a lost worker held."""

import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from markova.data.errors import InputError, extra, quoted
from markova.data.parallel import alone
from markova.data.parts import Parts, folded

T = TypeVar("T")
R = TypeVar("R")

_PATIENCE = 10  # seconds to wait for a scheduler


class OnDask(Parts[T]):
    """Pieces that are Dask's delayed values, on whichever scheduler is the current one."""

    @classmethod
    def of(cls, collection: Any) -> "OnDask[Any]":
        """The partitions of a frame or a bag."""
        return cls(collection.to_delayed())

    @classmethod
    def sent(cls, parts: Parts[T]) -> "OnDask[T]":
        """Pieces from this process, handed to the workers one at a time."""
        return cls(parts._results(lambda piece: _kept([_literal(piece)])[0], ()))

    def each(self, function: Callable[..., R], *extras: Iterable[Any]) -> list[R]:
        return _computed(self._tasks(function, extras))

    def total(self, function: Callable[..., R], add: Callable[[list[R]], R], *extras: Iterable[Any]) -> R:
        tasks, adding = self._tasks(function, extras), _Box(add)
        return _computed([folded(tasks, lambda some: _task(_join, adding, *some))])[0]

    def then(self, function: Callable[..., R], *extras: Iterable[Any]) -> "Parts[R]":
        return OnDask(_kept(self._tasks(function, extras)))

    def regrouped(
        self, join: Callable[..., R], groups: Iterable[Iterable[int]], *extras: Iterable[Any]
    ) -> "Parts[R]":
        return OnDask(
            _kept(
                [
                    _task(_join, _Box(partial(_with_more, join, more)), *self.only(group)._pieces)
                    for group, *more in zip(groups, *extras, strict=False)
                ]
            )
        )

    def _tasks(self, function: Callable[..., Any], extras: Sequence[Iterable[Any]]) -> list[Any]:
        shared = _literal(function)
        columns = [own._pieces if isinstance(own, OnDask) else map(_Box, own) for own in extras]
        return [_task(_call, shared, *row) for row in zip(self._pieces, *columns, strict=False)]


def on_cluster() -> bool:
    """Whether this process has joined a cluster, and is not itself one of its workers."""
    distributed = sys.modules.get("distributed")
    if distributed is None:
        return False
    with suppress(ValueError):
        distributed.get_worker()
        return False
    with suppress(ValueError):
        client = distributed.default_client()
        return client.status == "running" and not client.asynchronous and bool(client.nthreads())
    return False


def spread(function: Callable[..., R]) -> Callable[..., list[R]] | None:
    """`map` for this function on the cluster's workers, each of which receives it once.

    None without a cluster, or if the function cannot be pickled.
    """
    if not on_cluster():
        return None
    try:
        extra("cloudpickle", "dask").dumps(function)
    except Exception:  # pickling raises whatever the user's objects do
        return None
    shared = _kept([_literal(function)])[0]
    return lambda *columns: _computed(
        [_task(_call, shared, *map(_Box, row)) for row in zip(*columns, strict=False)]
    )


@contextmanager
def joined(address: str) -> Iterator[None]:
    """Be a client of the scheduler at this address inside the block. Nothing listens on any port."""
    distributed = extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {quoted(address)}. Give the address that `dask scheduler` "
            "printed, such as tcp://127.0.0.1:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler has no workers. Start one with: dask worker {address}") from None
        yield


class _Box:
    """Keeps Dask from looking inside a value, and tells it the size, by which it decides what to move."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __sizeof__(self) -> int:
        return _size(self.value, set())


def _size(value: Any, seen: set[int]) -> int:
    from dask.sizeof import sizeof

    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, tuple):
        return sum(_size(item, seen) for item in value)
    if hasattr(value, "__dict__") and (is_dataclass(value) or type(value).__module__.startswith("markova.")):
        return sum(_size(item, seen) for item in list(vars(value).values()))
    return value.estimated_size() if type(value).__module__.startswith("polars.") else sizeof(value)


def _opened(value: Any) -> Any:
    return value.value if isinstance(value, _Box) else value


def _value(box: _Box) -> _Box:
    return box


def _call(function: _Box, *arguments: Any) -> _Box:
    with alone():  # the worker's other threads have tasks of their own
        return _Box(function.value(*map(_opened, arguments)))


def _join(function: _Box, *values: Any) -> _Box:
    return _call(function, list(map(_opened, values)))


def _with_more(function: Callable[..., R], more: list[Any], pieces: list[Any]) -> R:
    return function(pieces, *more)


def _task(function: Callable[..., _Box], *arguments: Any) -> Any:
    from dask import delayed

    return delayed(function, pure=False)(
        *arguments, dask_key_name=f"markova{function.__name__}-{uuid4().hex}"
    )


def _literal(value: Any) -> Any:
    """One task that many depend on, so that a worker fetches the value once."""
    return _task(_value, _Box(value))


def _computed(tasks: list[Any]) -> list[Any]:
    from dask import compute

    with _large_graphs():
        return list(map(_opened, compute(*tasks, optimize_graph=False)))


def _kept(tasks: list[Any]) -> list[Any]:
    from dask import persist

    with _large_graphs():
        return list(persist(*tasks, optimize_graph=False))


@contextmanager
def _large_graphs() -> Iterator[None]:
    """Dask advises scattering large values instead, but what is scattered is lost with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
