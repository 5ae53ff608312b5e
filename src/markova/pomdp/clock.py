"""The time limit of an anytime solver, and the record of its bounds."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from time import perf_counter

from numba.core import event

from markova.data.errors import InputError, quoted
from markova.data.progress import progress


class Clock:
    """Counts the seconds of solving. Compiling kernels, and loading them, is left out."""

    def __init__(self, seconds: float, compiling: event.TimingListener, show: Callable[..., None]) -> None:
        self.seconds, self.interrupted = seconds, False
        self.history: list[tuple[float, float, float]] = []
        self._began, self._compiling, self._show = perf_counter(), compiling, show

    @property
    def elapsed(self) -> float:
        """The seconds so far."""
        return perf_counter() - self._began - (self._compiling.duration if self._compiling.done else 0)

    def past(self, share: float = 1.0) -> bool:
        """Whether this share of the time is spent, or the user has asked to stop."""
        return self.interrupted or self.elapsed >= share * self.seconds

    @contextmanager
    def catching_ctrl_c(self) -> Iterator[None]:
        """Let a first Ctrl-C set `interrupted`, so that work ends at a sound point. A second one raises."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def stop(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, stop)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def note(self, lower: float, upper: float, *, last: bool = False) -> None:
        """Record the bounds, at intervals that grow with the run so that the record stays short."""
        now, before = self.elapsed, self.history[-1][0] if self.history else 0.0
        if last or now >= before + min(0.01 * before, 1):
            self.history.append((now, lower, upper))
            self._show(now - before, lower, upper)


@contextmanager
def running(seconds: float, spell: Callable[[float, float], str]) -> Iterator[Clock]:
    """A clock whose notes are shown as progress, in the words of `spell`."""
    with (
        progress("Solving", seconds if seconds < float("inf") else None) as advance,
        event.install_listener("numba:compiler_lock", event.TimingListener()) as compiling,
    ):
        clock = Clock(seconds, compiling, lambda done, lower, upper: advance(done, spell(lower, upper)))
        with clock.catching_ctrl_c():
            yield clock


def as_limit(value: object, name: str) -> float:
    """A number of 0 or more, which may be inf."""
    if not isinstance(value, Real) or isinstance(value, bool) or not float(value) >= 0:
        raise InputError(f"{name} must be a number of 0 or more, not {quoted(value)}.")
    return float(value)
