"""Redraw one variable at a time given the rest: the step of Gibbs sampling, annealing and local search."""

import math

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.draws import uniform
from markova.graphical.graph import FactorGraph, Incidence, cursors, incidence, log_weight

_CHUNK = 2**22  # updates between chances to press Ctrl-C


def chunks(sweeps: int, variables: int) -> list[int]:
    """So many sweeps, in runs of bounded length."""
    most = max(1, _CHUNK // variables)
    return [min(most, sweeps - done) for done in range(0, sweeps, most)]


class Walker:
    """Moves assignments of any factor graph."""

    def __init__(self, graph: FactorGraph) -> None:
        self._graph, self._links = graph, incidence(graph)

    def sweep(self, states: Integers, sweeps: int, stream: Array, counts: Array) -> None:
        """Redraw every variable so many times, adding the states drawn to `counts`."""
        self.temper(states, np.ones(sweeps), stream, counts)

    def temper(self, states: Integers, heats: Floats, stream: Array, counts: Array) -> Floats:
        """A sweep with the factors raised to each of `heats`. Returns their log weight after each."""
        graph = self._graph
        places, totals = cursors(graph, states), np.empty(len(heats))
        start = (graph.powers * graph.logs[places]).sum()
        _sweep(
            graph,
            self._links,
            states,
            places,
            heats,
            stream,
            np.empty((2, graph.sizes.max())),
            counts,
            totals,
        )
        return totals + start

    def climb(self, states: Integers) -> Integers:
        """Give each variable its best state until none can do better (Besag, 1986)."""
        counts, before = np.zeros(len(self._graph.unary), np.uint32), -np.inf
        while (now := log_weight(self._graph, states)) > before:
            self.temper(states, np.full(2, np.inf), np.ones(4, np.uint64), counts)
            before = now
        return states


@kernel(borrow=True)
def _sweep(
    graph: FactorGraph,
    links: Incidence,
    states: Integers,
    places: Integers,
    heats: Floats,
    stream: Array,
    scratch: Floats,
    counts: Array,
    totals: Floats,
) -> None:
    """An infinite heat takes the best state. `totals` gets the factors' change in log weight so far."""
    local, weights, total = scratch[0], scratch[1], 0.0
    for sweep in range(len(heats)):
        greedy = heats[sweep] == np.inf
        heat = 1.0 if greedy else heats[sweep]
        for variable in range(len(states)):
            size, first, old = graph.sizes[variable], graph.firsts[variable], states[variable]
            for state in range(size):
                score = 0.0
                for link in range(links.heads[variable], links.heads[variable + 1]):
                    factor = np.uint64(links.factors[link])
                    cell = np.uint64(places[factor] + (state - old) * links.strides[link])
                    score += graph.powers[factor] * graph.logs[cell]
                local[state], weights[state] = score, graph.unary[first + state] + heat * score
            new = old
            for state in range(size):
                new = state if weights[state] > weights[new] else new
            if not greedy:
                peak, whole, new = weights[new], 0.0, 0
                for state in range(size):
                    whole += math.exp(weights[state] - peak)
                    weights[state] = whole
                whole *= uniform(stream)
                for state in range(size - 1):
                    new += weights[state] <= whole
            counts[first + new] += 1
            if new != old:
                states[variable], total = new, total + local[new] - local[old]
                for link in range(links.heads[variable], links.heads[variable + 1]):
                    places[links.factors[link]] += (new - old) * links.strides[link]
        totals[sweep] = total
