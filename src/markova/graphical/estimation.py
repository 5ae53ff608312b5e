"""A network's tables from data: counts with a prior, and EM where values are missing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Seed, as_count, as_generator
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import MOST_DENSE_ENTRIES
from markova.data.progress import progress
from markova.graphical.chow_liu import tree_parents
from markova.graphical.conditionals import as_rows, row_bounds
from markova.graphical.exact import MEMORY
from markova.graphical.expectation import Expectation
from markova.graphical.graph import bounds, table_lengths
from markova.graphical.observations import as_pairs, weighted
from markova.graphical.structure import parents_first
from markova.graphical.tables import MOST_AXES, Tables
from markova.graphical.variables import Named, declared

_TRIAL = 25  # iterations that each random start gets before the best goes on


@dataclass(frozen=True)
class Settings:
    """The options of `BayesNet.fit` that EM needs."""

    prior: float
    prior_rows: float
    iterations: int
    tol: float

    def __post_init__(self) -> None:
        as_count(self.iterations, "iterations", 1)
        for name in ("prior", "prior_rows", "tol"):
            as_amount(getattr(self, name), name)


def as_amount(value: Any, name: str) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise InputError(f"{name} must be a finite number of 0 or more, not {quoted(value)}.")
    return float(value)


def fit_network(
    data: Any, arcs: Any, states: Any, weight: str | None, settings: Settings, restarts: int, seed: Seed
) -> tuple[Tables, Fitting]:
    """The work of `BayesNet.fit`."""
    parents = None if arcs is None else _parents(arcs, states)
    names = None if parents is None else Labels.of(parents, noun="variable")
    variables, rows, weights = weighted(data, names, states, weight)
    even = _even_tables(variables, parents or tree_parents(variables, rows, weights, None))
    em, random, restarts = (
        _EM(even, rows, weights, settings),
        as_generator(seed),
        as_count(restarts, "restarts", 1),
    )
    start = even.values
    if (
        (rows < 0).all(axis=0) & (variables.sizes > 1)
    ).any():  # even tables could never tell hidden states apart
        starts = (as_rows(random.exponential(size=len(start)), em.rows, start) for _ in range(restarts))
        trials = (em.run(values, min(_TRIAL, settings.iterations), even.values) for values in starts)
        start = max(trials, key=lambda trial: trial[1].log_likelihood)[0].values
    return em.run(start, settings.iterations, even.values)


def refine_network(
    tables: Tables, data: Any, weight: str | None, settings: Settings
) -> tuple[Tables, Fitting]:
    """The work of `BayesNet.refine`."""
    named = tables.variables
    _, rows, weights = weighted(data, named.names, dict(zip(named.names, named.states, strict=True)), weight)
    return _EM(tables, rows, weights, settings).run(tables.values, settings.iterations, tables.values)


class _EM:
    def __init__(self, tables: Tables, rows: Array, weights: Floats, settings: Settings) -> None:
        self._tables, self._data = tables, Expectation(tables.graph, rows, weights, MEMORY)
        self._observations, self._tol, self.rows = (
            float(weights.sum()),
            settings.tol,
            row_bounds(tables.graph),
        )
        lengths = table_lengths(tables.graph)
        self._prior = settings.prior + (settings.prior_rows / lengths).repeat(lengths)

    def run(self, values: Floats, iterations: int, unseen: Floats) -> tuple[Tables, Fitting]:
        """The likelihood with the prior's imagined counts never falls, so that is what must settle."""
        total, objective, counts = self._expected(values)
        if total == -np.inf and not self._data.is_complete:
            raise InputError(
                "The network gives a row of the data probability 0, so EM cannot start from it. Use fit."
            )
        history, converged = list[float](), False
        with progress("Fitting", iterations) as advance:
            while len(history) < iterations and not converged:
                values, before = as_rows(counts + self._prior, self.rows, unseen), objective
                total, objective, counts = self._expected(values)
                converged = self._data.is_complete or abs(objective - before) < self._tol * self._observations
                history.append(total)
                advance()
        free = len(values) - len(self.rows) + 1
        return replace(self._tables, values=values), Fitting(
            total, self._observations, free, converged, tuple(history)
        )

    def _expected(self, values: Floats) -> tuple[float, float, Floats]:
        with np.errstate(divide="ignore"):
            logs = np.log(values)
        total, counts = self._data.counts(self._tables.graph._replace(logs=logs))
        return total, total + (float((self._prior * logs).sum()) if self._prior.any() else 0), counts


def _parents(arcs: Any, states: Any) -> dict[Any, list[Any]]:
    """Each variable's parents. The variables are those that the arcs or the states name."""
    nodes = list(arcs if isinstance(arcs, Mapping) else getattr(arcs, "nodes", ()))
    if isinstance(arcs, Mapping):
        lists = {
            child: [own] if isinstance(own, str) or not np.iterable(own) else own
            for child, own in arcs.items()
        }
        arcs = [(parent, child) for child, own in lists.items() for parent in own]
    pairs = dict.fromkeys(as_pairs(arcs, "arcs"))
    parents: dict[Any, list[Any]] = {
        name: [] for name in [*nodes, *(name for pair in pairs for name in pair), *declared(states)]
    }
    for parent, child in pairs:
        parents[child].append(parent)
    if not parents:
        raise InputError("The arcs name no variable. Give a variable without any as arcs={name: []}.")
    return parents


def _even_tables(variables: Named, parents: Mapping[Any, list[Any]]) -> Tables:
    families = [[variables.index(name) for name in (*parents[child], child)] for child in variables.names]
    lengths = np.array([variables.sizes[family].prod(dtype=np.float64) for family in families])
    if lengths.sum() > MOST_DENSE_ENTRIES / 8 or max(map(len, families)) > MOST_AXES:
        name = quoted(variables.name(int(lengths.argmax())))
        raise InputError(
            f"The table of {name} would have {lengths.max():.3g} entries. "
            "Give it fewer parents, or leave out columns, such as ids, with very many values."
        )
    starts, scopes = bounds(list(map(len, families))), np.concatenate(families)
    parents_first(starts, scopes, variables.names)
    return Tables(variables, starts, scopes, (1 / variables.sizes).repeat(lengths.astype(np.int64)))
