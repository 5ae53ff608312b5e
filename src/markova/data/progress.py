"""Long jobs say how far they are. The library shows nothing; the command line plugs in a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol


class Advance(Protocol):
    """Adds `done` units of work to a job, and replaces its `note` if one is given."""

    def __call__(self, done: float = 1, note: str = "") -> None: ...


Display = Callable[[str, float | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("progress", default=None)


def progress(job: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """`with progress("Fitting", total=100) as advance:` and then `advance()` as the work goes on."""
    display = _display.get()
    return display(job, total) if display else nullcontext(lambda done=1, note="": None)


@contextmanager
def showing(display: Display) -> Iterator[None]:
    """Send the progress of all jobs inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def terminal_bar(job: str, total: float | None) -> Iterator[Advance]:
    """A display of single jobs: a bar on standard error that vanishes when the job ends."""
    from markova.data.terminal import Bars

    with Bars() as bars, bars.bar(job, total) as advance:
        yield advance
