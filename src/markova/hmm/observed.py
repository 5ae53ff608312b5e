"""Data in the form that a model's algorithms read: checked, and converted once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.errors import InputError, counted, listed
from markova.data.layout import name_key
from markova.data.sequences import Sequences
from markova.engines.trellis import ImpossibleError
from markova.hmm.covariates import read_covariates
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.domains import ordinary
from markova.hmm.emissions.independent import columns_of

MOST_DISTINCT = 1024  # of a column's values that a fit looks at
_SAMPLE = 2**16  # steps


class Observed(NamedTuple):
    """Sequences laid end to end. Discrete data is a table of its distinct values, and each step's row."""

    values: Floats
    rows: Array | None
    complete: bool  # nothing in `values` is NaN
    offsets: Integers
    where: Callable[[int], str]
    drivers: Floats | None = None  # the covariates of the transitions
    known: Integers | None = None  # each step's state, or -1
    shares: Floats | None = None  # each sequence's weight

    @classmethod
    def of(cls, data: Sequences, emissions: Emissions, drivers: Sequence[str] = ()) -> "Observed":
        """Refuses what the emissions could never give."""
        if not data.steps:
            return cls(
                np.empty((0, emissions.width)), None, True, data.offsets, str, np.empty((0, len(drivers)))
            )
        if len(data.columns) != emissions.width:
            raise InputError(
                f"The emissions have {counted(emissions.width, 'column')}, "
                f"but the data has {len(data.columns)}. "
                "A sequence is an array with a row a step, and many sequences are a list of such arrays."
            )
        if table := emissions.tabulate(data):
            values, rows = table
            complete = bool(rows is data.columns[0].cells or rows.min() >= 0)
            values = values if complete else np.vstack([values, [np.nan]])
        else:
            values, rows = emissions.read(data), None
            complete = ordinary(values)
        if not (complete or emissions.partial or emissions.memory or emissions.covariates):
            _refuse_partly_missing(data, values, emissions)
        covariates = read_covariates(data, drivers) if drivers else None
        return cls(
            values, rows, complete, data.offsets, data.columns[0].where, covariates, None, data.weights
        )

    @property
    def steps(self) -> int:
        """The number of steps in all."""
        return int(self.offsets[-1])

    def x(self, start: int = 0, stop: int | None = None) -> Floats:
        """Some observations, with a row a step."""
        if self.rows is None:
            return self.values[start:stop]
        return self.values.take(self.rows[start:stop], axis=0)

    def pools(self, states: int) -> bool:
        """Whether scoring the table once is less work than scoring each step of a block."""
        small = len(self.values) <= min(self.steps, max(2**16 // states, 512))
        return small and self.rows is not None and self.known is None

    def scored(self, emissions: Emissions) -> float:
        """The weighted number of steps that count towards the likelihood."""
        if self.complete and self.shares is None:
            return self.steps
        counts = np.diff(self.offsets)
        if not self.complete:
            seen = emissions.scored(self.values) if self.rows is None else self.rows >= 0
            counts = counts - np.diff(np.searchsorted(np.flatnonzero(~seen), self.offsets))
        return int(counts.sum()) if self.shares is None else float(counts @ self.shares)

    def driver_sums(self) -> Floats:
        """The sum of each covariate of the transitions."""
        return np.empty(0) if self.drivers is None else self.drivers.sum(axis=0)

    def distinct(self, column: int) -> Floats:
        """The smallest of the values in a column."""
        values = np.unique(self.values[:, column])
        return values[~np.isnan(values)][:MOST_DISTINCT]

    def sample(self) -> Floats:
        """Evenly spread observations."""
        steps = sampled_steps(self.steps)
        return self.values[steps] if self.rows is None else self.values.take(self.rows[steps], axis=0)

    def whole(self) -> "Observed":
        """All of it in memory, where it already is."""
        return self

    def excerpt(self, starts: Integers, stops: Integers) -> "Observed":
        """These spans, each within one sequence, as sequences of their own."""
        offsets = np.append(0, np.cumsum(stops - starts))
        steps = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)
        return self._replace(
            values=self.values[steps] if self.rows is None else self.values,
            rows=None if self.rows is None else self.rows[steps],
            offsets=offsets,
            where=lambda step: self.where(int(steps[step])),
            drivers=None if self.drivers is None else self.drivers[steps],
            known=None if self.known is None else self.known[steps],
            shares=None
            if self.shares is None
            else self.shares[np.searchsorted(self.offsets, starts, "right") - 1],
        )

    @contextmanager
    def possible(self) -> Iterator[None]:
        """Turn the engine's finding that no path exists into an error that names the step."""
        try:
            yield
        except ImpossibleError as error:
            what = "what is observed" if self.known is None else "the observation and the label"
            raise InputError(
                f"The model gives probability 0 to {what} at {self.where(error.step)}: no state that can be "
                "reached there emits it. Mark the step as missing, or fit with prior= to leave no zeros."
            ) from None


def sampled_steps(steps: int) -> slice:
    """Which steps stand for all, where a fit needs only to know what the data is like."""
    return slice(0, steps, steps // _SAMPLE + 1)


def column_names(data: Sequences) -> tuple[str, ...]:
    """The names of the data's columns, unless they are only positions."""
    names = tuple(data.names)
    return () if all(name in ("", str(at), f"column_{at}") for at, name in enumerate(names)) else names


def in_order(data: Sequences, names: tuple[str, ...]) -> Sequences:
    """The data with its columns matched by name to those that a model was fitted to."""
    if not names or len(data.columns) == 1 or (have := column_names(data)) in (names, ()):
        return data
    places = {name_key(name): at for at, name in enumerate(have)}
    if lacking := [name for name in names if name_key(name) not in places]:
        raise InputError(
            f"The model was fitted to the columns {listed(names)}, but the data lacks {listed(lacking)}. "
            "Rename its columns, or pass a plain array with them in that order."
        )
    return columns_of(data, [places[name_key(name)] for name in names])


def _refuse_partly_missing(data: Sequences, values: Floats, emissions: Emissions) -> None:
    missing = np.isnan(values)
    if (partly := missing & ~missing.all(axis=1, keepdims=True)).any():
        row, column = np.argwhere(partly)[0]
        raise data.columns[column].refuse(
            row, f"is missing, but {emissions.name} needs all of a step or none of it."
        )
