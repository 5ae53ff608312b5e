"""Polars' threads do not survive a fork, and a child that waits for them waits for ever. So it is refused."""

import os
import sys
from contextlib import suppress

_THREADS = ("polars-0", "async-executor", "tokio-r")  # how the names of those of its pools start
_started = _lost = False


def check_polars() -> None:
    """Call before work that Polars would hand to its threads."""
    if _lost:
        raise RuntimeError(
            "Tables cannot be read or written in this process: it was forked from one that had used Polars, "
            "whose threads do not survive a fork. Start workers with multiprocessing.get_context('spawn') or "
            "'forkserver', or use threads, or hand the workers arrays."
        )


def _before() -> None:
    global _started
    if _started or "polars" not in sys.modules:
        return
    if sys.platform != "linux":  # elsewhere the threads' names are out of reach
        _started = True
        return
    with suppress(OSError):
        for thread in os.scandir("/proc/self/task"):
            with suppress(OSError), open(f"{thread.path}/comm", encoding="latin-1") as name:  # noqa: PTH123
                _started |= name.read().startswith(_THREADS)


def _in_child() -> None:
    global _lost
    _lost = _started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_child=_in_child)
