"""`markova sample`: sequences drawn from a model, in a form that `markova fit` reads."""

from collections.abc import Iterator
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markova.cli.analyze import Unit, opened, start_of
from markova.cli.answer import Answer
from markova.cli.options import File, Printing, as_labels
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

_KINDS = {".mdp": "MDP", ".pomdp": "POMDP", ".pomdpx": "POMDP", ".bif": "BayesNet", ".uai": "MarkovField"}


def sample(
    file: File,
    /,
    *,
    steps: int | None = None,
    time: float | None = None,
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
        file: A saved model; a table of probabilities, percentages or counts; or a .mdp, .pomdp, .bif or
            .uai file. A saved solution is run by its policy, and any other process by random actions.
        steps: The length of each sequence, its first step included; 100 by default.
        time: How long to follow a continuous-time chain.
        count: How many sequences to draw, or rows of a network or field.
        start: The first state, or a probability for each state. For a higher order, the first states.
        until: End a sequence at these states.
        seed: Makes the draw repeatable.
        absorbing: States that are never left, where the matrix has no row for them.
        unit: What the matrix holds. By default the rows' sums tell.
        sheet: Which sheet of a workbook to read.
    """
    from markova.data.arrays import as_count
    from markova.data.labels import Labels

    count = as_count(count, "--count", 1)
    model = None if absorbing or unit or sheet else _by_suffix(file)
    model = opened(file, absorbing, unit, sheet) if model is None else model
    policy = {}
    if model.kind in ("MDPSolution", "POMDPSolution"):  # its process, run by its policy
        model, policy = model.mdp if model.kind == "MDPSolution" else model.pomdp, {"policy": model}
    takes = signature(model.sample).parameters if hasattr(model, "sample") else {}
    has_steps = "steps" in takes
    if not has_steps and model.kind not in ("BayesNet", "MarkovField"):
        raise InputError(f"{file.name} holds a {model.kind}, which has no steps to draw.")
    counter = "episodes" if "episodes" in takes else "count"
    given: dict[str, Any] = {
        "steps": steps,
        "start": start,
        "until": until or None,
        "time": time,
        counter: count,
    } | policy
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - takes.keys():
        raise InputError(f"--{name} means nothing to a {model.kind}.")
    if start is not None:
        states = Labels(model.states) if model.kind in ("MDP", "POMDP") else model._labels
        is_history = model.kind == "HigherOrderChain"
        given["start"] = as_labels([start], states) if is_history else start_of(start, states)
    if until:
        given["until"] = as_labels(until, model._labels)
    if has_steps:
        given.setdefault("steps", 100 if time is None else None)
    drawn = model.sample(seed=seed, **given)
    rows = _rows(drawn, getattr(model, "columns", ["state"]))
    is_plain = isinstance(drawn, list)
    sequences = f"{counted(count, 'sequence')}, with {counted(len(rows), 'step')} in all"
    return Answer(
        headline=f"Drew {sequences if has_steps else counted(count, 'row')}.",
        json=lambda: {"sequences": drawn} if is_plain else {"rows": rows},
        rows=lambda: rows,
        text=lambda: _lines(rows),
    )


def _by_suffix(file: Path) -> Any:
    """The model in a file whose name says that it is no table, or None."""
    import markova as mk
    from markova.data.files import is_saved_model, suffix

    kind = _KINDS.get(suffix(file))
    return None if kind is None or is_saved_model(file) else getattr(mk, kind).read(file)


def _rows(drawn: Any, names: Any) -> "pl.DataFrame":
    """A model's sample, which is a frame, timed `Sequences`, or a list of arrays or frames, as a table."""
    import numpy as np
    import polars as pl

    from markova.data.display import frame_of
    from markova.data.tables import unused_name

    if not isinstance(drawn, list):
        return drawn if isinstance(drawn, pl.DataFrame) else drawn.table.to_frame()
    if isinstance(drawn[0], pl.DataFrame):
        rows = pl.concat(drawn)
    else:
        columns = np.concatenate(drawn).reshape(sum(map(len, drawn)), -1).T
        if names is None or len(names) != len(columns) or not all(names):
            names = ["value"] if len(columns) == 1 else [f"value_{at + 1}" for at in range(len(columns))]
        rows = frame_of(dict(zip(names, columns, strict=True)))
    ids = np.repeat(np.arange(1, len(drawn) + 1), [len(path) for path in drawn])
    return rows.insert_column(0, pl.Series(unused_name("id", rows.columns), ids)) if len(drawn) > 1 else rows


def _lines(rows: "pl.DataFrame") -> Iterator[str]:
    import polars as pl

    from markova.data.display import printable
    from markova.data.table_writing import defused

    for name in rows.select(pl.col(pl.String)).columns:
        spelled = {label: printable(label) for label in rows[name].drop_nulls().unique()}
        rows = rows.with_columns(pl.col(name).replace(spelled))
    yield defused(rows.rename(printable)).write_csv().removesuffix("\n")
