"""Covariates as columns of numbers. One that is text gets a 0/1 column for each level after its first."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.columns import Column
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.sequences import Sequences

_MOST_LEVELS = 50


class Covariate(NamedTuple):
    """A name, and its levels unless it is a number."""

    name: str
    levels: Labels | None

    @property
    def terms(self) -> list[str]:
        """The names of its columns."""
        return [self.name] if self.levels is None else [f"{self.name}={level}" for level in self.levels][1:]

    def columns(self, column: Column) -> Floats:
        """A row for each of the column's."""
        if self.levels is None:
            values = column.numbers()[:, None]
            missing = ~np.isfinite(values[:, 0])
        else:
            codes = column.encode(self.levels, "level")[0]
            values, missing = (codes[:, None] == np.arange(1, len(self.levels))).astype(float), codes < 0
        if missing.any():
            raise column.refuse(
                np.argmax(missing), "gives no value for the covariate. Fill it in, or remove the row."
            )
        return values


def covariates_of(data: Sequences, steps: Integers) -> list[Covariate]:
    """The data's covariates, as they are at these steps."""
    found = []
    for column in data.covariates:
        levels = column.take(steps).encode()[1] if column.kind == "text" else None
        if levels is not None and len(levels) > _MOST_LEVELS:
            column.numbers()  # most likely numbers with a slip among them, which this names
            raise InputError(
                f"{quoted(column.name)} has {len(levels):,} levels; the limit is {_MOST_LEVELS}."
            )
        if levels is not None and len(levels) == 1:
            raise InputError(
                f"The covariate {quoted(column.name)} never varies, so it cannot have an effect."
            )
        found.append(Covariate(column.name, levels))
    return found


def design(covariates: list[Covariate], data: Sequences, steps: Integers) -> Floats:
    """A row a step, and a column a term."""
    columns = {column.name: column for column in data.covariates}
    if absent := [covariate.name for covariate in covariates if covariate.name not in columns]:
        raise InputError(
            f"The rates depend on {listed(absent)}. Read the data with covariates= (--covariates)."
        )
    blocks = [covariate.columns(columns[covariate.name].take(steps)) for covariate in covariates]
    return np.hstack([np.empty((len(steps), 0)), *blocks])


def row_at(covariates: list[Covariate], centre: Floats, values: Mapping[str, Any]) -> Floats:
    """One row of the design: these values, and `centre` for the covariates that they leave out."""
    row, first = centre.copy(), 0
    if unknown := [name for name in values if name not in {covariate.name for covariate in covariates}]:
        raise InputError(
            Labels([covariate.name for covariate in covariates]).unknown(unknown[0], "covariate")
        )
    for name, levels in covariates:
        width = 1 if levels is None else len(levels) - 1
        if name in values and levels is not None:
            row[first : first + width] = np.arange(1, len(levels)) == levels.index(values[name], "level")
        elif name in values:
            if not isinstance(values[name], Real) or not np.isfinite(values[name]):
                raise InputError(
                    f"The covariate {quoted(name)} must be a number, not {quoted(values[name])}."
                )
            row[first] = values[name]
        first += width
    return row
