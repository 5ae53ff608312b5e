"""Named factors with their tables as given, checked at the door."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Integers, as_floats, frozen, is_frame, library
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.matrices import as_matrix, dense
from markova.graphical.graph import FactorGraph, bounds, factor_graph
from markova.graphical.variables import Named, declared, ranges

MOST_AXES = 48  # variables in one factor
LARGEST_LOG = 1e100  # so that no sum of logarithms overflows


@dataclass(frozen=True, eq=False)
class Tables:
    """Factor f spans scopes[starts[f] : starts[f + 1]]. The tables lie end to end, last variable fastest."""

    variables: Named
    starts: Integers
    scopes: Integers
    values: Floats
    log: bool = False  # whether the values are logarithms

    @classmethod
    def of(cls, factors: Any, states: Any = None, log: bool = False, directed: bool = False) -> "Tables":
        """Check a user's (variables, table) pairs."""
        known = declared(states)
        stated, given = len(known), list(_pairs(factors, known))
        found: dict[Any, int] = {name: len(own) for name, own in known.items()}
        for scope, table in given:
            for name, size in zip(scope, table.shape, strict=True):
                if found.setdefault(name, size) != size:
                    raise InputError(
                        f"The factor on {listed(scope)} gives {quoted(name)} {size:,} states, but it has "
                        f"{found[name]:,} {'in states=' if name in known else 'in an earlier factor'}."
                    )
        used = dict.fromkeys(name for scope, _ in given for name in scope)
        if stated == len(found):
            order = list(known)
        elif all(isinstance(name, int | np.integer) for name in found):
            order = sorted(found)
        else:
            order = list(
                {**dict.fromkeys(scope[-1] for scope, _ in given if directed and scope), **used, **found}
            )
        names, plain = Labels.of(order, noun="variable"), ranges([found[name] for name in order])
        places = {name: place for place, name in enumerate(order)}
        return cls(
            Named(names, [known.get(name, own) for name, own in zip(order, plain, strict=True)]),
            bounds([len(scope) for scope, _ in given]),
            np.array([places[name] for scope, _ in given for name in scope], np.int64),
            np.concatenate([np.empty(0), *(table.ravel() for _, table in given)]),
            bool(log),
        ).checked()

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "Tables":
        """From a saved file, with every check."""
        names = Labels.of(parts["variables"], len(parts["states"]), "variable")
        variables = Named(names, [Labels.of(own) for own in parts["states"]])
        arities, scopes = (np.array(parts[key], np.int64).ravel() for key in ("arities", "scopes"))
        values, starts = as_floats(parts["values"], "values").ravel().copy(), bounds(arities)
        if arities.min(initial=0) < 0 or arities.max(initial=0) > MOST_AXES or starts[-1] != len(scopes):
            raise InputError("its factors do not match their variables")
        if scopes.min(initial=0) < 0 or scopes.max(initial=0) >= len(names):
            raise InputError("a factor spans a variable that does not exist")
        spans = np.split(scopes, starts[1:-1]) if len(arities) else []
        if any(len(set(scope.tolist())) < len(scope) for scope in spans):
            raise InputError("a factor spans a variable twice")
        if sum(variables.sizes[scope].prod(dtype=np.float64) for scope in spans) != len(values):
            raise InputError("its tables do not match their variables")
        return cls(variables, starts, scopes, values, bool(parts["log"])).checked()

    def parts(self) -> dict[str, Any]:
        """What a saved file holds."""
        named = {"variables": self.variables.names, "states": [list(own) for own in self.variables.states]}
        return named | {
            "arities": np.diff(self.starts),
            "scopes": self.scopes,
            "values": self.values,
            "log": self.log,
        }

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def graph(self) -> FactorGraph:
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = self.values if self.log else np.log(self.values)
        return factor_graph(self.variables.sizes, self.starts, self.scopes, logs)

    def scope(self, factor: int) -> Integers:
        return self.scopes[self.starts[factor] : self.starts[factor + 1]]

    def names(self, factor: int) -> tuple[Any, ...]:
        return tuple(self.variables.name(variable) for variable in self.scope(factor))

    def table(self, factor: int) -> Floats:
        """One factor's values, with an axis a variable."""
        shape = self.variables.sizes[self.scope(factor)]
        return frozen(self.values[self.graph.offsets[factor] :][: shape.prod()].reshape(shape))

    def place(self, entry: int) -> tuple[int, list[str]]:
        """The factor that an entry of `values` lies in, and its "variable = state" on each axis."""
        factor = int(np.searchsorted(self.graph.offsets, entry, "right")) - 1
        scope = self.scope(factor)
        states = np.unravel_index(entry - self.graph.offsets[factor], self.variables.sizes[scope])
        return factor, [
            f"{quoted(self.variables.name(variable))} = {quoted(self.variables.states[variable][state])}"
            for variable, state in zip(scope, states, strict=True)
        ]

    def checked(self) -> "Tables":
        """The same, if every entry is a weight."""
        values = self.values
        good = (
            (np.abs(values) <= LARGEST_LOG) | (values == -np.inf)
            if self.log
            else (values >= 0) & (values < np.inf)
        )
        if not good.all():
            factor, states = self.place(int(good.argmin()))
            rule = (
                "Logarithms must be -inf or within ±1e100."
                if self.log
                else "Entries must be finite and not negative."
            )
            entry = f"{values[good.argmin()]:g} at {', '.join(states)}"
            raise InputError(f"The factor on {listed(self.names(factor))} has {entry}. {rule}")
        return self

    def reordered(self, factors: Integers) -> "Tables":
        """The same factors in another order."""
        if np.array_equal(factors, np.arange(len(self))):
            return self
        scopes = [self.scope(factor) for factor in factors]
        values = np.concatenate([self.table(factor).ravel() for factor in factors])
        return replace(
            self, starts=bounds(list(map(len, scopes))), scopes=np.concatenate(scopes), values=values
        )


def _pairs(factors: Any, known: dict[Any, Labels]) -> Iterator[tuple[tuple[Any, ...], Floats]]:
    """`known` gains the states that a table's own labels name."""
    if isinstance(factors, str) or not np.iterable(factors):
        raise InputError(
            f"The factors must be (variables, table) pairs, not {quoted(factors)}. To open a file, use read."
        )
    for number, pair in enumerate(factors.items() if isinstance(factors, Mapping) else factors):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(f"Factor {number} must be a pair (variables, table), not {quoted(pair)}.")
        if isinstance(pair[0], set | frozenset):
            raise InputError(f"The variables of factor {number} must be in the order of its axes, not a set.")
        scope = (pair[0],) if isinstance(pair[0], str) or not np.iterable(pair[0]) else tuple(pair[0])
        try:
            twice = len(set(scope)) < len(scope)
        except TypeError:
            raise InputError(f"The variables of factor {number} must be text, numbers or tuples.") from None
        if twice:
            raise InputError(f"The factor on {listed(scope)} names a variable twice.")
        try:
            table = _by_labels(pair[1], scope, known)
        except InputError as error:
            raise InputError(f"In the factor on {listed(scope)}: {error}") from None
        table = as_floats(table, f"the table of factor {number}")
        if table.ndim != len(scope) or table.ndim > MOST_AXES:
            raise InputError(
                f"The factor on {listed(scope)} needs a table with an axis for each variable, "
                f"{MOST_AXES} at most, but its shape is {table.shape}."
            )
        yield scope, table


def _by_labels(table: Any, scope: tuple[Any, ...], known: dict[Any, Labels]) -> Any:
    """A dict, series or frame in the order of its variables' states. Any other table stays as it is."""
    if is_frame(table) or (isinstance(table, Mapping) and len(scope) == 2):
        values, *own = as_matrix(table, "the table")
        values = dense(values)
    elif isinstance(table, Mapping) or library(table) == "pandas":
        values, own = as_floats([value for _, value in table.items()], "the table"), [Labels.of(table.keys())]
    else:
        return table
    if not len(scope) == len(own) == values.ndim:
        raise InputError("A table with labels serves one or two variables. For more, give an array.")
    for axis, (name, labels) in enumerate(zip(scope, own, strict=True)):
        if labels is not None and (
            isinstance(table, Mapping) or not labels.is_range
        ):  # pandas makes those up
            states = known.setdefault(name, labels)
            states.indices(list(labels))
            if (places := labels.find(states)).min() < 0:
                raise InputError(f"It has no entry for {quoted(name)} = {quoted(states[places.argmin()])}.")
            values = values.take(places, axis)
    return values
