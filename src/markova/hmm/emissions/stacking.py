"""Emissions for the states of several models at once, and for some states of one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from markova.data.arrays import Integers
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.emissions.independent import Independent


def stacked(parts: Sequence[Emissions]) -> Emissions:
    """The states of all parts, in turn. Categorical parts may differ in their symbols."""
    first = parts[0]
    for part in parts:
        if _form(part) != _form(first):
            raise InputError(
                f"All leaves must emit alike, but one has {_spelled(first)} and another {_spelled(part)}."
            )
    if isinstance(first, Independent):
        return Independent({name: stacked([part.parts[name] for part in parts]) for name in first.parts})
    if isinstance(first, Categorical):
        symbols = Labels(list(dict.fromkeys(symbol for part in parts for symbol in part.labels)))
        tables = [np.zeros((len(part), len(symbols))) for part in parts]
        for table, part in zip(tables, parts, strict=True):
            table[:, symbols.find(part.labels)] = part.probabilities
        return Categorical(np.vstack(tables), symbols)
    values = {name: np.concatenate([part._values[name] for part in parts]) for name in first._values}
    tied = all(part.shared for part in parts) and all(
        (values[name] == values[name][0]).all() for name in first.shared
    )
    return type(first)(**first.saved() | values | ({"tied": False} if first.shared and not tied else {}))


def taken(emissions: Emissions, states: Integers) -> Emissions:
    """These states, which may repeat."""
    if isinstance(emissions, Independent):
        return Independent({name: taken(part, states) for name, part in emissions.parts.items()})
    return type(emissions)(
        **emissions.saved() | {name: own[states] for name, own in emissions._values.items()}
    )


def _form(emissions: Emissions) -> tuple[type, Any]:
    if isinstance(emissions, Independent):
        return Independent, list(emissions.parts)
    shapes = {name: values.shape[1:] for name, values in emissions._values.items()}
    return type(emissions), None if isinstance(emissions, Categorical) else shapes


def _spelled(emissions: Emissions) -> str:
    shapes = ", ".join(f"{name} {values.shape}" for name, values in emissions._values.items())
    return f"{emissions.name} emissions ({shapes})"
