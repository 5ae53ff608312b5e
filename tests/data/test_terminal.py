import numba
from rich.console import Console

from markova.data import terminal
from markova.data.progress import progress


def test_something_shows_at_all_times(monkeypatch):
    made, seen = [], []

    class Watched(terminal.Bars):
        def start(self):
            made.append(self)

    def look():
        console = Console(width=80, color_system=None)
        with console.capture() as screen:
            console.print(made[0].get_renderable())
        seen.append(screen.get())

    class Looking(numba.core.event.Listener):
        def on_start(self, _):
            look()

        def on_end(self, _):
            pass

    monkeypatch.setattr(terminal, "Bars", Watched)
    monkeypatch.setattr(terminal, "_PATIENCE", -1)
    with terminal.on_terminal():
        look()
        with progress("Fitting [x]", 2):
            look()
        with numba.core.event.install_listener("numba:compile", Looking()):
            numba.njit(lambda: 1)()
        look()
    assert [("Working" in text, "Fitting [x]" in text, "Compiling" in text) for text in seen] == [
        (True, False, False),
        (False, True, False),
        (False, False, True),
        (True, False, False),
    ]
