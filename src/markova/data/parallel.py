"""The parallel map. Work is cut into parts by its size alone, so results do not depend on the threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise
from numbers import Integral
from typing import TypeVar

from markova.data.errors import InputError

Part = TypeVar("Part")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Use at most `count` threads inside the block, in Markova's kernels and in BLAS."""
    from threadpoolctl import threadpool_limits

    if not isinstance(count, Integral) or count < 1:
        raise InputError(f"threads must be a whole number of 1 or more, not {count!r}.")
    token = _limit.set(int(count))
    try:
        with threadpool_limits(thread_count(), user_api="blas"):
            yield
    finally:
        _limit.reset(token)


@contextmanager
def alone() -> Iterator[None]:
    """Run Markova's kernels on the caller's thread only, as a task that runs beside others should."""
    token = _limit.set(1)
    try:
        yield
    finally:
        _limit.reset(token)


def thread_count() -> int:
    """How many threads the caller may use. Inside a parallel map it is 1."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _limit.get() or cores)


def spans(total: int, least: int, most: int = 64) -> list[tuple[int, int]]:
    """Cut range(total) into at most `most` even (start, stop) spans of `least` items or more."""
    count = max(1, min(most, total // least))
    return list(pairwise(total * part // count for part in range(count + 1)))


def map_parts(function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """`[function(part) for part in parts]` on all allowed threads, the caller's among them.

    An exception or Ctrl-C lets the running parts finish and starts no more.
    """
    todo = list(enumerate(parts))[::-1]
    workers = min(len(todo), thread_count()) if len(todo) > 1 else 1
    if workers == 1:
        return [function(part) for _, part in reversed(todo)]
    results: dict[int, Result] = {}

    def work() -> None:
        _limit.set(1)
        try:
            while True:
                try:
                    position, part = todo.pop()
                except IndexError:
                    return
                results[position] = function(part)
        finally:
            todo.clear()

    helpers = [_pool().submit(copy_context().run, work) for _ in range(workers - 1)]
    try:
        copy_context().run(work)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[position] for position in range(len(results))]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="markova")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits the pool but not its threads
