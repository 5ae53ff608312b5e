"""The names of variables and states: evidence on its way in, and results on their way out."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers, as_floats, library, untensored
from markova.data.display import frame_of
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, by_label, is_missing
from markova.graphical.graph import bounds

MOST_STATES = 2**24  # of all named variables together


class Variables(ABC):
    """Variables are numbered from 0, and their states lie end to end in one flat array."""

    sizes: Integers
    firsts: Integers

    @property
    @abstractmethod
    def names(self) -> Labels: ...

    @abstractmethod
    def states_of(self, variable: int) -> Labels: ...

    @abstractmethod
    def laws(self, flat: Floats) -> Any:
        """A number for every state, as users index it: by variable."""

    @abstractmethod
    def assignment(self, states: Integers) -> Any:
        """A state for every variable, as users index it."""

    @abstractmethod
    def samples(self, states: Array) -> Any:
        """Assignments, given a column each, as `observations` takes them."""

    @abstractmethod
    def observations(self, data: Any) -> Array:
        """The states in some data, a row an assignment, with -1 where one is missing."""

    def index(self, name: Any) -> int:
        return self.names.index(name, "variable")

    def name(self, variable: int) -> Any:
        return self.names[variable]

    def indices(self, names: Any) -> Integers:
        """The numbers of one variable, or of a collection of them."""
        return self.names.indices(names, "variable")

    def law_of(self, flat: Floats, variable: int) -> Floats:
        return flat[self.firsts[variable] : self.firsts[variable + 1]]

    def evidence(self, evidence: Any) -> Floats:
        """The log-likelihood that some evidence gives each state."""
        logs = np.zeros(self.firsts[-1])
        if evidence is None:
            return logs
        if not hasattr(evidence, "items"):
            raise InputError(f"The evidence must be a dict from variables to states, not {quoted(evidence)}.")
        for name, finding in evidence.items():
            variable = self.index(name)
            try:
                _weigh(self.law_of(logs, variable), self.states_of(variable), untensored(finding))
            except InputError as error:
                raise InputError(f"In the evidence on {quoted(name)}: {error}") from None
        return logs

    def findings(self, logs: Floats, most: int | None = None) -> dict[Any, Any]:
        """Evidence as a user would give it: a state, or a dict of likelihoods."""
        found = {}
        for variable in np.flatnonzero(np.logical_or.reduceat(logs != 0, self.firsts[:-1]))[:most].tolist():
            own, states = self.law_of(logs, variable), self.states_of(variable)
            hard = own.max() == 0 and np.count_nonzero(own > -np.inf) == 1
            found[self.name(variable)] = (
                states[own.argmax()] if hard else dict(zip(states, np.exp(own).tolist(), strict=True))
            )
        return found

    def columns(self, variables: Iterable[int] | None = None) -> dict[str, Any]:
        """The variable and the state, for a table with a row a state."""
        chosen = range(len(self.sizes)) if variables is None else list(variables)
        return {
            "variable": [self.name(variable) for variable in chosen for _ in range(self.sizes[variable])],
            "state": [state for variable in chosen for state in self.states_of(variable)],
        }


class Named(Variables):
    """Variables that each have a name and states of their own."""

    def __init__(self, names: Labels, states: Sequence[Labels]) -> None:
        self._names, self.states = names, list(states)
        self.sizes = np.array([len(own) for own in states], np.int64)
        self.firsts = bounds(self.sizes)
        if not len(names):
            raise InputError("A model needs at least one variable.")
        if not self.sizes.all():
            raise InputError(f"The variable {quoted(names[self.sizes.argmin()])} has no states.")

    @property
    def names(self) -> Labels:
        return self._names

    def states_of(self, variable: int) -> Labels:
        return self.states[variable]

    def laws(self, flat: Floats) -> dict[Any, Floats]:
        return {name: flat[part] for name, part in self._parts}

    def assignment(self, states: Integers) -> dict[Any, Any]:
        return {name: own[state] for name, own, state in zip(self.names, self.states, states, strict=True)}

    def samples(self, states: Array) -> Any:
        kinds = {id(own): own for own in self.states}
        labels = {key: frame_of({"": own.values}).to_series() for key, own in kinds.items()}
        columns = zip(self.names, self.states, states.view(np.uint32), strict=True)
        return frame_of({str(name): labels[id(own)].gather(row) for name, own, row in columns})

    def observations(self, data: Any) -> Array:
        from markova.graphical.observations import observed

        return observed(data, self.names, dict(zip(self.names, self.states, strict=True)))[1]

    @cached_property
    def _parts(self) -> list[tuple[Any, slice]]:
        ends = pairwise(self.firsts.tolist())
        return [(name, slice(*own)) for name, own in zip(self.names, ends, strict=True)]


class Pixels(Variables):
    """Variables named (row, column), which share their states. Results are arrays of the grid's shape."""

    def __init__(self, shape: tuple[int, int], states: Labels) -> None:
        self.shape, self.states = shape, states
        self.sizes = np.broadcast_to(len(states), shape[0] * shape[1])

    @cached_property
    def firsts(self) -> Integers:  # type: ignore[override]
        return np.arange(0, (len(self.sizes) + 1) * len(self.states), len(self.states))

    @cached_property
    def names(self) -> Labels:
        return Labels(list(np.ndindex(self.shape)))

    def index(self, name: Any) -> int:
        try:
            return int(np.ravel_multi_index(name, self.shape))
        except (TypeError, ValueError):
            last = (self.shape[0] - 1, self.shape[1] - 1)
            raise InputError(f"Unknown pixel {quoted(name)}. They run from (0, 0) to {last}.") from None

    def name(self, variable: int) -> tuple[int, int]:
        return divmod(int(variable), self.shape[1])

    def indices(self, names: Any) -> Integers:
        single = not np.iterable(names) or (isinstance(names, tuple) and names and not np.iterable(names[0]))
        return np.array([self.index(name) for name in ([names] if single else names)], np.int64)

    def states_of(self, variable: int) -> Labels:
        return self.states

    def evidence(self, evidence: Any) -> Floats:
        """Also from an array of the grid's shape, with NaN, None or a mask where a pixel is not seen."""
        if evidence is None or (isinstance(evidence, Mapping) and not evidence):
            return np.zeros(len(self.sizes) * len(self.states))
        if isinstance(evidence, Mapping):
            return super().evidence(evidence)
        seen = self.observations(evidence)
        if len(seen) != 1:
            raise InputError(f"The evidence must be one labelling, not {len(seen):,}.")
        return np.where((seen.T < 0) | (np.arange(len(self.states)) == seen.T), 0, -np.inf).ravel()

    def laws(self, flat: Floats) -> Floats:
        return flat.reshape(*self.shape, -1)

    def assignment(self, states: Integers) -> Array:
        return self.states.take(states.reshape(self.shape))

    def samples(self, states: Array) -> Array:
        return self.states.take(np.ascontiguousarray(states.T).reshape(-1, *self.shape))

    def observations(self, data: Any) -> Array:
        from markova.data.columns import Column

        try:
            cells = np.ma.asarray(untensored(data))
        except ValueError:
            raise InputError("The rows of the labelling differ in length.") from None
        if cells.shape[-2:] != self.shape or cells.ndim > 3:
            raise InputError(f"A labelling must have the grid's shape, {self.shape}, not {cells.shape}.")
        seen, states = np.flatnonzero(~np.ma.getmaskarray(cells)), np.full(cells.size, -1, np.int32)
        if len(seen):
            column = Column(
                "", cells.compressed(), lambda at: f"pixel {self.name(seen[at] % len(self.sizes))}"
            )
            states[seen] = column.encode(self.states)[0]
        return states.reshape(-1, len(self.sizes))


def ranges(sizes: Sequence[int]) -> list[Labels]:
    """The states 0..size-1 for each variable, shared among those of one size."""
    if sum(sizes) > MOST_STATES:
        raise InputError(
            f"The variables have {sum(sizes):,} states in all, and the limit is {MOST_STATES:,}."
        )
    made = {size: Labels.of(None, size) for size in set(sizes)}
    return [made[size] for size in sizes]


def declared(states: Any) -> dict[Any, Labels]:
    """A user's `states`: for some variables, their labels or how many they have."""
    if states is None:
        return {}
    if not isinstance(states, Mapping):
        raise InputError(f"states must be a dict from variables to their states, not {quoted(states)}.")
    found = {}
    for name, own in states.items():
        try:
            found[name] = ranges([int(own)])[0] if isinstance(own, int | np.integer) else Labels.of(own)
        except InputError as error:
            raise InputError(f"In the states of {quoted(name)}: {error}") from None
    return found


def _weigh(logs: Floats, states: Labels, finding: Any) -> None:
    soft = isinstance(finding, list | Mapping) or (library(finding) and np.ndim(finding) > 0)
    if soft or (isinstance(finding, tuple | np.ndarray) and np.ndim(finding) and finding not in states):
        spread = by_label(finding, states)
        weights = as_floats(finding if spread is None else spread, "A list of likelihoods")
        if weights.shape != logs.shape:
            raise InputError(f"There are {len(logs):,} states but {weights.size:,} likelihoods.")
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise InputError("Likelihoods must be finite, none negative, and not all 0.")
        logs[:] = np.log(weights, out=np.full_like(weights, -np.inf), where=weights > 0)
    elif isinstance(finding, set | frozenset):
        if not finding:
            raise InputError("The set of possible states is empty.")
        logs[:] = -np.inf
        logs[states.indices(finding)] = 0
    elif not is_missing(finding):
        logs[:] = -np.inf
        logs[states.index(finding)] = 0
