"""The options that commands share. Like every command's module, this imports nothing heavy until it runs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar, dataclass_transform

from cyclopts import Group, Parameter

from markova.data.errors import InputError

if TYPE_CHECKING:
    from markova.data.labels import Labels
    from markova.data.sequences import Sequences

T = TypeVar("T")

File = Annotated[Path, Parameter(allow_leading_hyphen=True)]  # "-" is standard input
STANDARD_INPUT = Path("-")


@dataclass_transform(frozen_default=True, kw_only_default=True)
def options(title: str) -> Callable[[type[T]], type[T]]:
    """Make a class's fields options of every command that takes it, listed under `title` in the help."""

    def decorate(cls: type[T]) -> type[T]:
        group = Group(title, sort_key={"Reading the data": 0, "Fitting": 1, "Output": 3}.get(title, 2))
        return Parameter(name="*", group=group)(dataclass(frozen=True, kw_only=True)(cls))

    return decorate


@options("Reading the data")
class Columns:
    """The options of `read_sequences`."""

    value: tuple[str, ...] = ()
    """The column of states or observations. For several, write a,b."""
    id: str | None = None
    """The column that says which sequence a row belongs to."""
    time: str | None = None
    """The column to sort each sequence by."""
    steps: str | None = None
    """For a table with a row a sequence, its step columns, as first:last."""
    weight: str | None = None
    """The column with each sequence's weight."""
    covariates: tuple[str, ...] = ()
    """Columns that the transitions depend on."""
    date_format: str | None = None
    """The spelling of the dates, such as %d/%m/%Y, where they read in two ways."""
    sheet: str | None = None
    """Which sheet of a workbook to read."""
    split: Literal["words", "characters"] | None = None
    """How to cut plain text."""

    def read(self, file: Any, stream: bool | None = None) -> "Sequences":
        """The file's sequences."""
        from markova.data.reading import read_sequences

        listed_steps = self.steps and ":" not in self.steps and items([self.steps])
        lists = {"value": items(self.value), "covariates": items(self.covariates)}
        arguments: dict[str, Any] = vars(self) | lists | {"steps": listed_steps or self.steps}
        return read_sequences(file, **arguments, stream=stream)


@options("Output")
class Printing:
    """What every command can do with its answer."""

    json: bool = False
    """Print JSON."""
    output: Path | None = None
    """Write the result's rows to a CSV, TSV, xlsx or Parquet file."""
    threads: int | None = None
    """Use at most this many threads."""


@options("Output")
class Outputs(Printing):
    """The same, for a command that has a model or a result to keep."""

    save: Path | None = None
    """Keep the model in this file."""
    report: Path | None = None
    """Write a self-contained HTML report."""


@options("Output")
class Reporting(Printing):
    """For a command that makes no model."""

    report: Path | None = None
    """Write a self-contained HTML report."""


@options("Fitting")
class Common:
    """The options of `markova fit` that serve more than one kind of model."""

    states: tuple[str, ...] = ()
    """All the states, in the order to show them."""
    end: str | None = None
    """Close each sequence with this new state."""
    absorbing: tuple[str, ...] = ()
    """States that are never left."""
    prior: float | None = None
    """Add this many imagined counts to every transition."""
    seed: int | None = None
    """The seed of the random starts."""


def opened_model(file: Path, *kinds: str) -> Any:
    """A saved model of one of these kinds."""
    from markova.loading import load

    model = load(file)
    if model.kind not in kinds:
        raise InputError(f"{file.name} holds a {model.kind}, but this takes a saved {' or '.join(kinds)}.")
    return model


def items(texts: Iterable[str]) -> list[str]:
    """A repeated option's values, cut at commas. A comma before a space belongs to its name."""
    return [item for text in texts for item in re.split(",(?! )", text) if item]


def as_label(text: str, known: "Labels") -> Any:
    """The known label that is spelled so. Otherwise a new one, an integer if the known ones are."""
    if text in known:
        return text
    if known.values.dtype != object:
        return int(text) if re.fullmatch("0|-?[1-9][0-9]*", text) else text
    return next((label for label in known if str(label) == text), text)


def as_labels(texts: Iterable[str], known: "Labels") -> list[Any]:
    """`as_label` for a repeated option, whose values may be lists."""
    parts = ([text] if as_label(text, known) in known else items([text]) for text in texts)
    return [as_label(item, known) for part in parts for item in part]


def count_or_auto(text: str, option: str) -> int | Literal["auto"]:
    """The value of an option such as --hidden."""
    if text.lower() == "auto":
        return "auto"
    if not text.isdecimal():
        raise InputError(f"{option} takes a whole number or 'auto', not {text!r}.")
    return int(text)
