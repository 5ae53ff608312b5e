"""A model's parameters as labelled tables."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.display import frame_of
from markova.data.labels import Labels
from markova.hmm.emissions import Emissions
from markova.hmm.parameters import Parameters
from markova.hmm.uncertainty import named

if TYPE_CHECKING:
    import polars as pl

_MOST_ENTRIES = 30  # of one parameter in a summary


def summary(parameters: Parameters, states: Labels, columns: tuple[str, ...]) -> "pl.DataFrame":
    """A row a state. Of a covariance matrix it has the diagonal, and of many symbols the likeliest."""
    start, moves, emissions = parameters
    stay = moves.matrix().diagonal().round(10)  # EM leaves a trace of a zero
    with np.errstate(divide="ignore"):
        table: dict[str, Any] = {
            "state": states.values,
            "start": start,
            "stay": stay,
            "dwell": 1 / (1 - stay),
        }
    for name, values in emissions._values.items():
        entries, flat = _entries(emissions, name, columns), values.reshape(len(values), -1)
        shown = np.arange(flat.shape[1])
        if emissions.domains[name] == "covariance":
            shown = shown.reshape(values.shape[1:]).diagonal(axis1=-1, axis2=-2).ravel()
        elif emissions.domains[name] == "simplex" and len(shown) > _MOST_ENTRIES:
            shown = np.argsort(-flat.max(axis=0), kind="stable")
        for at in shown[:_MOST_ENTRIES]:
            table[name if len(entries) == 1 else f"{name}[{entries[at]}]"] = flat[:, at]
    return frame_of(table)


def estimates(
    parameters: Parameters, states: Labels, columns: tuple[str, ...], errors: dict[str, Floats]
) -> "pl.DataFrame":
    """A row for each number in the model, with its standard error."""
    table: dict[str, list[Any]] = {"parameter": [], "state": [], "of": [], "estimate": [], "error": []}
    for name, values in named(parameters).items():
        if name in parameters.emissions.domains:
            entries = _entries(parameters.emissions, name, columns)
        else:
            entries = [""] if name == "start" else [str(state) for state in states]
        table["parameter"] += [name] * values.size
        table["state"] += [state for state in states for _ in entries]
        table["of"] += entries * len(states)
        table["estimate"] += values.ravel().tolist()
        table["error"] += errors[name].ravel().tolist()
    return frame_of(table)


def _entries(emissions: Emissions, name: str, columns: tuple[str, ...]) -> list[str]:
    return emissions.entries(name, list(columns) or [str(at) for at in range(emissions.width)])
