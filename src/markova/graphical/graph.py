"""The factor graph that every model here comes down to, as plain arrays."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.errors import InputError


class FactorGraph(NamedTuple):
    """An assignment's weight is exp(its entries of `unary` + each factor's power times its entry of `logs`).

    Evidence goes into `unary`, where -inf rules a state out. Factors may share a table.
    """

    sizes: Integers  # how many states each variable has
    firsts: Integers  # variable v owns unary[firsts[v] : firsts[v + 1]]
    unary: Floats
    starts: Integers  # factor f spans the variables scopes[starts[f] : starts[f + 1]]
    scopes: Integers
    strides: Integers  # beside `scopes`: how far one state moves in the table
    offsets: Integers  # where each factor's table begins in `logs`
    powers: Floats
    logs: Floats


class Incidence(NamedTuple):
    """Variable v is in factors[heads[v] : heads[v + 1]], with these strides."""

    heads: Integers
    factors: Integers
    strides: Integers


def factor_graph(sizes: Integers, starts: Integers, scopes: Integers, logs: Floats) -> FactorGraph:
    """The graph whose tables lie end to end in `logs`, each with its last variable changing fastest."""
    arities, firsts = np.diff(starts), bounds(sizes)
    strides, lengths = np.empty_like(scopes), np.ones(len(arities), np.int64)
    for back in range(1, arities.max(initial=0) + 1):
        factors = np.flatnonzero(arities >= back)
        entries = starts[factors + 1] - back
        strides[entries] = lengths[factors]
        lengths[factors] *= sizes[scopes[entries]]
    offsets, powers = bounds(lengths)[:-1], np.ones(len(lengths))
    return FactorGraph(sizes, firsts, np.zeros(firsts[-1]), starts, scopes, strides, offsets, powers, logs)


def with_factor(graph: FactorGraph, scope: Integers) -> FactorGraph:
    """The graph with a last factor that weighs nothing, but keeps these variables together."""
    shape = graph.sizes[scope]
    return graph._replace(
        starts=np.append(graph.starts, len(graph.scopes) + len(scope)),
        scopes=np.append(graph.scopes, scope),
        strides=np.append(graph.strides, shape.prod() // shape.cumprod()),
        offsets=np.append(graph.offsets, len(graph.logs)),
        powers=np.append(graph.powers, 1.0),
        logs=np.append(graph.logs, np.zeros(shape.prod())),
    )


def only_factors(graph: FactorGraph, kept: Flags) -> FactorGraph:
    """The graph without its other factors."""
    entries = kept[owners(graph.starts)]
    return graph._replace(
        starts=bounds(np.diff(graph.starts)[kept]),
        scopes=graph.scopes[entries],
        strides=graph.strides[entries],
        offsets=graph.offsets[kept],
        powers=graph.powers[kept],
    )


def incidence(graph: FactorGraph) -> Incidence:
    """The factors of each variable."""
    entries = np.argsort(graph.scopes, kind="stable")
    heads = bounds(np.bincount(graph.scopes, minlength=len(graph.sizes)))
    return Incidence(heads, owners(graph.starts)[entries], graph.strides[entries])


def cursors(graph: FactorGraph, states: Integers) -> Integers:
    """The entry of `logs` that an assignment picks in each factor."""
    return graph.offsets + np.diff(bounds(graph.strides * states[graph.scopes])[graph.starts])


def table_lengths(graph: FactorGraph) -> Integers:
    """How many entries each factor has."""
    return cursors(graph, graph.sizes - 1) - graph.offsets + 1


def log_weight(graph: FactorGraph, states: Integers) -> float:
    """The logarithm of an assignment's weight."""
    tables = graph.powers * graph.logs[cursors(graph, states)]
    return float(graph.unary[graph.firsts[:-1] + states].sum() + tables.sum())


def open_sizes(firsts: Integers, unary: Floats) -> Integers:
    """How many states of each variable are not ruled out."""
    return np.add.reduceat(unary > -np.inf, firsts[:-1], dtype=np.int64)


def favourites(firsts: Integers, scores: Floats) -> Integers:
    """Each variable's first state with the highest score."""
    best = np.flatnonzero(scores == np.repeat(np.maximum.reduceat(scores, firsts[:-1]), np.diff(firsts)))
    return best[np.searchsorted(best, firsts[:-1])] - firsts[:-1]


def normalised(firsts: Integers, logs: Floats) -> tuple[Floats, Floats]:
    """Each variable's law, from its states' log weights, and the logarithm of their sum."""
    sizes, peaks = np.diff(firsts), np.maximum.reduceat(logs, firsts[:-1])
    weights = np.exp(logs - np.repeat(peaks, sizes))
    sums = np.add.reduceat(weights, firsts[:-1])
    return weights / np.repeat(sums, sizes), peaks + np.log(sums)


def finite_range(logs: Floats) -> tuple[float, float]:
    """The lowest and the highest of the entries that are not -inf."""
    finite = logs[logs > -np.inf]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def bounds(lengths: Integers | list[int]) -> Integers:
    """Where each of some runs begins when they lie end to end, and where the last one ends."""
    ends = np.zeros(len(lengths) + 1, np.int64)
    ends[1:] = lengths
    return ends.cumsum(out=ends)


def owners(starts: Integers) -> Integers:
    """The number of the run that each entry lies in."""
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


class Impossible(InputError):
    """No assignment has a positive weight."""

    def __init__(self, message: str = "") -> None:
        super().__init__(message or "No assignment agrees with both the model and the evidence.")
