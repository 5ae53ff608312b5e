"""A pairwise field that best predicts each variable from its neighbours (Besag, 1975)."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Matrix
from markova.data.compiled import kernel
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.graphical.estimation import as_amount
from markova.graphical.graph import FactorGraph, Incidence, bounds, incidence
from markova.graphical.observations import as_pairs, weighted
from markova.graphical.structure import links
from markova.graphical.tables import Tables
from markova.graphical.variables import declared

_MOST_ENTRIES = 2**22


def fit_pairwise(data: Any, edges: Any, states: Any, l2: float, weight: str | None) -> tuple[Tables, Fitting]:
    """The work of `MarkovField.fit`. A variable is scored in the rows that have it and all its neighbours."""
    from scipy.optimize import minimize
    from threadpoolctl import threadpool_limits

    l2, (tables, rows, weights) = as_amount(l2, "l2"), _problem(data, edges, states, weight)
    graph, observations = tables.graph, float(weights.sum())
    members, history = incidence(graph), list[float]()
    parts = spans(len(rows), max(16, 200_000 // len(graph.scopes)), most=16)

    centring = _centring(graph, rows, weights)

    def objective(centred: Floats) -> tuple[Any, Floats]:
        logs = centring @ centred

        def score(span: tuple[int, int]) -> tuple[float, Floats]:
            slopes, part = np.zeros(len(logs)), slice(*span)
            return _score(
                graph._replace(logs=logs.copy()), members, rows[part], weights[part], slopes
            ), slopes

        totals, slopes = zip(*map_parts(score, parts), strict=True)
        loss, gradient = l2 * (logs @ logs) - sum(totals), (2 * l2 * logs - sum(slopes)) @ centring
        return loss / observations, gradient / observations

    # The optimiser's vectors are short, and BLAS threads that wait for them would take the cores.
    with progress("Fitting") as advance, threadpool_limits(1, "blas"):

        def note(intermediate_result: Any) -> None:
            logs = centring @ intermediate_result.x
            history.append(float(l2 * (logs @ logs) - intermediate_result.fun * observations))
            advance()

        options = {"maxiter": 2000, "maxcor": 20, "ftol": 1e-11, "gtol": 3e-6}
        found = minimize(
            objective, tables.values, method="L-BFGS-B", jac=True, callback=note, options=options
        )
    free = np.multiply.reduceat(graph.sizes[graph.scopes] - 1, graph.starts[:-1]).sum()
    logs = centring @ found.x
    total = float(l2 * (logs @ logs) - found.fun * observations)
    fitting = Fitting(total, observations, int(free), bool(found.success), tuple(history))
    return Tables(tables.variables, tables.starts, tables.scopes, logs, True), fitting


def _centring(graph: FactorGraph, rows: Array, weights: Floats) -> Matrix:
    """The potentials from variables that the optimiser finds far better conditioned.

    An edge's mean effect on each end is taken off that end's own table, as in centring a regression.
    """
    count, states = len(graph.sizes), int(graph.firsts[-1])
    tallies = [
        np.bincount(own + 1, weights, size + 1)[1:] for own, size in zip(rows.T, graph.sizes, strict=True)
    ]
    shares = np.concatenate(tallies) / weights.sum()
    ends = graph.scopes[count:].reshape(-1, 2)
    edges = np.repeat(np.arange(len(ends)), graph.sizes[ends].prod(axis=1))
    entries = states + np.arange(len(edges))
    cells = np.divmod(entries - graph.offsets[count + edges], graph.sizes[ends[edges, 1]])
    pairs = graph.firsts[ends[edges].T] + cells
    shape = (states + len(edges),) * 2
    effects = sparse.csr_array((shares[pairs[::-1]].ravel(), (pairs.ravel(), np.tile(entries, 2))), shape)
    return sparse.eye_array(shape[0], format="csr") - effects


def _problem(data: Any, edges: Any, states: Any, weight: str | None) -> tuple[Tables, Array, Floats]:
    """Tables of zeros, one a variable and one an edge, and the data."""
    pairs = None if edges is None else as_pairs(edges, "edges")
    named = [
        *getattr(edges, "nodes", ()),
        *(name for pair in pairs or () for name in pair),
        *declared(states),
    ]
    names = Labels.of(dict.fromkeys(named), noun="variable") if pairs else None
    variables, rows, weights = weighted(data, names, states, weight)
    sizes, count = variables.sizes, len(variables.sizes)
    joined = {tuple(sorted(map(variables.index, pair))): None for pair in pairs or ()}
    length = (
        (sizes.sum() ** 2 - sizes @ sizes) // 2
        if pairs is None
        else sum(sizes[a] * sizes[b] for a, b in joined)
    )
    if length > _MOST_ENTRIES:
        raise InputError(
            f"The field would have {length:,} potentials, of {_MOST_ENTRIES:,} allowed. Give fewer edges=."
        )
    ends = np.array(list(combinations(range(count), 2) if pairs is None else joined), np.int64)
    starts, scopes = bounds([1] * count + [2] * len(ends)), np.append(np.arange(count), ends)
    tables = Tables(variables, starts, scopes, np.zeros(sizes.sum() + length), True)
    if (gaps := rows < 0).any():
        lost = (gaps | (links(tables.graph) @ gaps.T).T).all(axis=0)
        if lost.any():
            name = quoted(variables.name(int(lost.argmax())))
            raise InputError(
                f"No row has both {name} and all its neighbours, so it cannot be fitted. Give fewer edges=."
            )
    return tables, rows, weights


@kernel
def _score(graph: FactorGraph, members: Incidence, rows: Array, weights: Floats, slopes: Floats) -> float:
    """The log pseudo-likelihood of some rows. Its gradient is added to `slopes`."""
    cells, scores, total = np.zeros(len(graph.offsets), np.int64), np.zeros(len(graph.unary)), 0.0
    origins = np.empty(len(members.factors), np.int64)  # of each link's slice through its table
    for row in range(len(rows)):
        states = rows[row]
        for factor in range(len(cells)):
            cell = graph.offsets[factor]
            for entry in range(np.uint64(graph.starts[factor]), np.uint64(graph.starts[factor + 1])):
                state = states[np.uint64(graph.scopes[entry])]
                cell += graph.strides[entry] * state if state >= 0 else -len(slopes)
            cells[factor] = cell
        for variable in range(len(states)):
            own, size = states[variable], graph.sizes[variable]
            first, stop, known = (
                np.uint64(members.heads[variable]),
                np.uint64(members.heads[variable + 1]),
                True,
            )
            for link in range(first, stop):
                cell = cells[np.uint64(members.factors[link])]
                origins[link], known = cell - own * members.strides[link], known & (cell >= 0)
            if not known:
                continue
            peak, whole = -np.inf, 0.0
            for state in range(size):
                score = 0.0
                for link in range(first, stop):
                    score += graph.logs[np.uint64(origins[link] + state * members.strides[link])]
                scores[state], peak = score, max(peak, score)
            total += weights[row] * (scores[own] - peak)
            for state in range(size):
                scores[state] = math.exp(scores[state] - peak)
                whole += scores[state]
            total -= weights[row] * math.log(whole)
            for state in range(size):
                slope = weights[row] * ((state == own) - scores[state] / whole)
                for link in range(first, stop):
                    slopes[np.uint64(origins[link] + state * members.strides[link])] += slope
    return total
