"""Progress on a terminal: a bar for each job, and a spinner whenever there is none. All of it vanishes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.spinner import Spinner

from markova.data.progress import Advance, showing

_PATIENCE = 0.5  # seconds before the spinner shows, so that quick commands do not flicker


class Bars(Progress):
    """The lines on standard error."""

    def __init__(self) -> None:
        self.compiling = 0  # how many functions Numba is at work on
        self._since, self._spinner = monotonic(), Spinner("line")
        name, note = (
            TextColumn(f"{{task.{part}}}", markup=False) for part in ("description", "fields[note]")
        )
        columns = name, BarColumn(), TimeElapsedColumn(), note
        super().__init__(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    @contextmanager
    def bar(self, job: str, total: float | None) -> Iterator[Advance]:
        """One job's line."""
        task = self.add_task(job, total=total, note="")

        def advance(done: float = 1, note: str = "") -> None:
            self.advance(task, done)
            if note:
                self.update(task, note=note)

        try:
            yield advance
        finally:
            self.remove_task(task)

    def get_renderables(self) -> Iterable[RenderableType]:
        """What to show now."""
        if self.tasks:
            yield from super().get_renderables()
        if self.compiling or (not self.tasks and monotonic() - self._since > _PATIENCE):
            self._spinner.update(text="Compiling, on this first use only" if self.compiling else "Working")
            yield self._spinner


@contextmanager
def on_terminal() -> Iterator[None]:
    """Show the block's jobs, and that it is at work between them."""
    with Bars() as bars, showing(bars.bar):
        from numba.core import event  # under the spinner, since it takes a while

        class Compiling(event.Listener):  # type: ignore[misc]
            def on_start(self, _: object) -> None:
                bars.compiling += 1

            def on_end(self, _: object) -> None:
                bars.compiling -= 1

        with event.install_listener("numba:compile", Compiling()):
            yield
