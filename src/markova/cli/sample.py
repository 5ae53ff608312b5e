"""`markova sample`: sequences drawn from a model, in a form that `markova fit` reads."""

from collections.abc import Iterator
from inspect import signature
from typing import TYPE_CHECKING, Any

from markova.cli.analyze import Unit, opened, start_of
from markova.cli.answer import Answer
from markova.cli.options import File, Printing, as_labels
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl


def sample(
    file: File,
    /,
    *,
    steps: int = 100,
    count: int = 1,
    start: str | None = None,
    until: tuple[str, ...] = (),
    seed: int | None = None,
    absorbing: tuple[str, ...] = (),
    unit: Unit | None = None,
    sheet: str | None = None,
    outputs: Printing = Printing(),
) -> Answer:
    """Draw sequences from a model, and print them as CSV.

    Args:
        file: A saved model, or a table of probabilities, percentages or counts.
        steps: The length of each sequence, its first step included.
        count: How many sequences to draw.
        start: The first state, or a probability for each state.
        until: End a sequence at these states.
        seed: Makes the draw repeatable.
        absorbing: States that are never left, where the matrix has no row for them.
        unit: What the matrix holds. By default the rows' sums tell.
        sheet: Which sheet of a workbook to read.
    """
    from markova.data.arrays import as_count, as_generator

    model, count = opened(file, absorbing, unit, sheet), as_count(count, "--count", 1)
    takes = signature(model.sample).parameters if hasattr(model, "sample") else {}
    if "steps" not in takes:
        raise InputError(f"{file.name} holds a {model.kind}, which has no steps to draw.")
    given: dict[str, Any] = {"seed": as_generator(seed)}
    for name, text, parse in (("start", start, start_of), ("until", until, as_labels)):
        if text and name not in takes:
            raise InputError(f"--{name} means nothing to a {model.kind}.")
        if text:
            given[name] = parse(text, model._labels)  # type: ignore[arg-type]
    if "count" in takes:
        paths = model.sample(steps, count=count, **given)
    else:
        paths = [model.sample(steps, **given) for _ in range(count)]
    name = "value" if hasattr(model, "emissions") else "state"
    return Answer(
        headline=f"Drew {counted(count, 'sequence')}, with {counted(sum(map(len, paths)), 'step')} in all.",
        json=lambda: {"sequences": paths},
        rows=lambda: _rows(paths, name),
        text=lambda: _lines(_rows(paths, name)),
    )


def _rows(paths: list[Any], name: str) -> "pl.DataFrame":
    import numpy as np

    from markova.data.display import frame_of

    values = np.concatenate(paths)
    ids = (
        {"id": np.repeat(np.arange(1, len(paths) + 1), [len(path) for path in paths])}
        if len(paths) > 1
        else {}
    )
    if values.ndim == 1:
        return frame_of(ids | {name: values})
    return frame_of(ids | {f"{name}_{number}": column for number, column in enumerate(values.T, 1)})


def _lines(rows: "pl.DataFrame") -> Iterator[str]:
    import polars as pl

    from markova.data.display import printable
    from markova.data.table_writing import defused

    for name in rows.select(pl.col(pl.String)).columns:
        spelled = {label: printable(label) for label in rows[name].drop_nulls().unique()}
        rows = rows.with_columns(pl.col(name).replace(spelled))
    yield defused(rows).write_csv().removesuffix("\n")
