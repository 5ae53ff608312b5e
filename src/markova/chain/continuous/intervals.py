"""Timed observations as the intervals between them, which is all that a likelihood needs."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels, natural_order
from markova.data.sequences import Sequences

MOST_PANEL_STATES = 50

_DAY = 86400.0
_SECONDS = {
    "second": 1.0,
    "minute": 60.0,
    "hour": 3600.0,
    "day": _DAY,
    "week": 7 * _DAY,
    "month": 365.25 / 12 * _DAY,
    "year": 365.25 * _DAY,
}


class Intervals(NamedTuple):
    """An outcome is a state or, from len(states) on, a censored value.

    An interval that starts at a censored value follows the interval that ended there.
    """

    states: Labels
    outcomes: Labels
    members: Flags  # of a panel, outcomes by states: which states each outcome leaves possible
    starts: Integers  # outcomes
    ends: Integers
    lengths: Floats
    weights: Floats
    steps: Integers  # of the data, at each start
    last_steps: Integers  # and at each end
    first_law: Floats  # of the sequences' first known states
    where: Callable[[int], str]

    @property
    def stayed_in(self) -> Flags:
        """The states from which the data goes on for some time."""
        return np.bincount(self.starts, self.lengths, len(self.outcomes))[: len(self.states)] > 0

    def refuse(self, interval: int | np.integer[Any], problem: str) -> InputError:
        """The error for one interval."""
        start, end = (quoted(self.outcomes[side[interval]]) for side in (self.starts, self.ends))
        return InputError(f"In {self.where(int(self.last_steps[interval]))}, {end} follows {start}{problem}")


class Scheme(NamedTuple):
    """How the data was observed. The fields are arguments of `ContinuousChain.fit`."""

    observed: str
    exact: list[Any]
    censored: dict[Any, list[Any]]

    @classmethod
    def of(cls, observed: Any, exact: Any, censored: Any) -> "Scheme":
        """Check a user's."""
        if observed not in ("panel", "jumps"):
            raise InputError(
                "Say how the states were observed: observed='panel' if only at visits, or observed='jumps' "
                "if every change is a row (--observed). The two give different rates."
            )
        if not isinstance(censored, Mapping | None):
            raise InputError("censored must be a dict from a value to the states that it may stand for.")
        scheme = cls(
            observed, _many(exact), {value: _many(states) for value, states in (censored or {}).items()}
        )
        if observed == "jumps" and (scheme.exact or scheme.censored):
            raise InputError(
                "exact= and censored= describe a panel. With observed='jumps' every state is exact."
            )
        return scheme

    def states(self, found: Labels, allowed: list[tuple[Any, Any]] | None) -> Labels:
        """The states among the data's values, and any unseen ones that `allowed` passes through."""
        sources, targets = ({pair[side] for pair in allowed or ()} for side in (0, 1))
        names = [*({*found} - {*self.censored} | (sources & targets if self.observed == "panel" else set()))]
        return Labels([names[place] for place in natural_order(names)])

    def timely(self, states: Labels) -> Flags | None:
        """Which states of a panel are timed exactly; None if every jump is."""
        if self.observed == "jumps":
            return None
        return np.isin(np.arange(len(states)), states.indices(self.exact))

    def intervals(self, data: Sequences, states: Labels, unit: str | None, weights: Any) -> Intervals:
        """A missing state is a visit that did not happen in a panel, and otherwise a gap in the record."""
        outcomes, panel = Labels.of([*states, *self.censored]), self.observed == "panel"
        members = self._members(states) if panel else np.empty((0, 0), np.bool_)
        codes, weights = data.encode(outcomes)[0], data.weighted(weights)
        owners = np.repeat(np.arange(len(data)), data.lengths)
        weights = np.ones(data.steps) if weights is None else weights[owners]

        # The likelihood conditions on each sequence's first known state, so what stands before it is dropped.
        known = np.append(0, np.cumsum((codes >= 0) & (codes < len(states))))
        so_far = known[1:] - known[data.offsets[owners]]
        firsts = np.flatnonzero((so_far == 1) & (np.diff(known) == 1))
        steps = np.flatnonzero((so_far > 0) & (weights > 0) & ((codes >= 0) | (not panel)))
        a, b = steps[:-1], steps[1:]
        linked = (owners[a] == owners[b]) & (codes[a] >= 0) & (codes[b] >= 0)
        a, b = a[linked], b[linked]
        if not len(a):
            raise InputError("No sequence has a known state with another observation after it.")
        law = np.bincount(codes[firsts], weights[firsts], len(states))
        sides = codes[a], codes[b], _elapsed(data, a, b, unit), weights[a]
        return Intervals(states, outcomes, members, *sides, a, b, law / law.sum(), data.where)

    def _members(self, states: Labels) -> Flags:
        if len(states) > MOST_PANEL_STATES:
            raise InputError(f"The panel has {len(states):,} states; the limit is {MOST_PANEL_STATES}.")
        members = np.eye(len(states) + len(self.censored), len(states), dtype=np.bool_)
        for row, possible in enumerate(self.censored.values(), len(states)):
            members[row, states.indices(possible)] = True
        return members


def timed(data: Any) -> Sequences:
    """Data that has times."""
    if not isinstance(data, Sequences) or data.times is None:
        raise InputError(
            "Continuous time needs a time for each row. Pass mk.read_sequences(table, value=..., id=..., "
            "time=...), or give --time."
        )
    return data


def unit_name(unit: Any) -> str | None:
    """One of the units of time, in the singular."""
    name = None if unit is None else str(unit).lower().removesuffix("s")
    if name is not None and name not in _SECONDS:
        raise InputError(f"unit must be one of {listed(_SECONDS)}, not {quoted(unit)}.")
    return name


def _many(states: Any) -> list[Any]:
    return list(states) if np.iterable(states) and not isinstance(states, str) else [states]


def _elapsed(data: Sequences, a: Integers, b: Integers, unit: str | None) -> Floats:
    assert data.times is not None
    gaps = data.times[b] - data.times[a]
    if gaps.dtype.kind != "m":
        return gaps.astype(float)
    if unit is None:
        raise InputError("The times are dates or durations, so rates need a unit: unit='year' (--unit year).")
    return gaps / np.timedelta64(1, "s") / _SECONDS[unit]
