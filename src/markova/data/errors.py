"""The errors that Markova raises, and the wording that their messages share."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from typing import Any


class InputError(ValueError):
    """Bad input. The message names the row, state or line, and what to do."""


class ConvergenceError(RuntimeError):
    """A solver could not reach its tolerance."""


class MissingExtraError(ImportError):
    """An optional package is not installed. The message has the command that installs it."""


def extra(module: str, name: str) -> Any:
    """Import a module that comes with the extra of this name."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        command = f'pip install ".[{name}]"'
        raise MissingExtraError(f"This needs {error.name}. In Markova's clone, run: {command}") from None


def quoted(item: object) -> str:
    """A user's label or cell for a message: short, with control characters escaped."""
    if getattr(item, "ndim", None) == 0:
        item = item.item()  # type: ignore[attr-defined]
    text = repr(item)
    return text if len(text) <= 60 else f"{text[:57]}..."


def listed(items: Iterable[object], total: int | None = None, most: int = 8) -> str:
    """The first few items, quoted, and how many more there are. An iterator needs its `total`."""
    total = len(items) if total is None else total  # type: ignore[arg-type]
    shown = ", ".join(quoted(item) for item in islice(items, most))
    return shown if total <= most else f"{shown} and {total - most:,} more"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 state' or '1,200 states'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
