"""Find an assignment that no zero rules out: backtracking that keeps arcs consistent (Mackworth, 1977)."""

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import ConvergenceError
from markova.graphical.graph import (
    FactorGraph,
    Impossible,
    Incidence,
    bounds,
    favourites,
    incidence,
    log_weight,
    only_factors,
    open_sizes,
    table_lengths,
)

_FOUND, _NONE, _UNDECIDED = range(3)


def possible_assignment(graph: FactorGraph, preference: Floats) -> Integers:
    """An assignment of positive weight that takes the states of high `preference` where it can."""
    states = favourites(graph.firsts, np.where(graph.unary > -np.inf, preference, -np.inf))
    if log_weight(graph, states) > -np.inf:
        return states
    if not open_sizes(graph.firsts, graph.unary).all():
        raise Impossible
    zeros = bounds(graph.logs == -np.inf)
    hard = only_factors(graph, zeros[graph.offsets + table_lengths(graph)] > zeros[graph.offsets])
    links, lengths, blame = incidence(hard), table_lengths(hard), np.zeros(len(graph.sizes))
    for restart in range(40):  # each begins with the variables that failed most, and has more patience
        left, order = graph.unary > -np.inf, np.argsort(-blame, kind="stable")
        outcome = _search(hard, links, lengths, preference, order, int(30 * 1.25**restart), left, blame)
        if outcome == _FOUND:
            return np.flatnonzero(left) - graph.firsts[:-1]
        if outcome == _NONE:
            raise Impossible
    raise ConvergenceError("Found no assignment that the model's zeros and the evidence allow.")


@kernel
def _search(
    graph: FactorGraph,
    links: Incidence,
    lengths: Integers,
    preference: Floats,
    order: Integers,
    patience: int,
    left: Flags,
    blame: Floats,
) -> int:
    """Narrow `left` to one state a variable. A choice that fails is undone, and its state ruled out."""
    factors, firsts = len(lengths), graph.firsts
    queue, queued = np.zeros(factors, np.int64), np.zeros(factors, np.bool_)
    for factor in range(factors):
        queue[factor], queued[factor] = factor, True
    trail, choices = np.zeros(len(left), np.int64), np.zeros((len(order), 3), np.int64)
    supported, changed = np.zeros(len(left), np.bool_), np.zeros(64, np.int64)
    waiting, removed, depth, place = factors, 0, 0, 0
    while waiting or place < len(order):
        changes = 0
        if waiting:
            waiting -= 1
            factor, alive = queue[waiting], False
            first, stop, queued[factor] = graph.starts[factor], graph.starts[factor + 1], False
            for cell in range(lengths[factor]):
                usable = graph.logs[graph.offsets[factor] + cell] > -np.inf
                for marking in range(2):
                    for entry in range(first, stop):
                        if usable:
                            variable = graph.scopes[entry]
                            state = firsts[variable] + cell // graph.strides[entry] % graph.sizes[variable]
                            usable = left[state]
                            supported[state] |= marking == 1
                alive |= usable
            for variable in graph.scopes[first:stop]:
                before = removed
                for state in range(firsts[variable], firsts[variable + 1]):
                    if left[state] and not supported[state]:
                        left[state], trail[removed], removed = False, state, removed + 1
                    supported[state] = False
                if removed > before:
                    changed[changes], changes = variable, changes + 1
                blame[variable] += not alive
            if not alive:
                depth, patience = depth - 1, patience - 1
                if depth < 0 or patience < 0:
                    return _NONE if depth < 0 else _UNDECIDED
                while waiting:
                    waiting -= 1
                    queued[queue[waiting]] = False
                while removed > choices[depth, 2]:
                    removed -= 1
                    left[trail[removed]] = True
                place, state = choices[depth, 0], choices[depth, 1]
                left[state], trail[removed], removed = False, state, removed + 1
                changed[0], changes = order[place], 1
        else:
            variable, best, options = order[place], -1, 0
            for state in range(firsts[variable], firsts[variable + 1]):
                options += left[state]
                if left[state] and (best < 0 or preference[state] > preference[best]):
                    best = state
            if options > 1:
                choices[depth, 0], choices[depth, 1], choices[depth, 2] = place, best, removed
                changed[0], changes, depth = variable, 1, depth + 1
                for state in range(firsts[variable], firsts[variable + 1]):
                    if left[state] and state != best:
                        left[state], trail[removed], removed = False, state, removed + 1
            else:
                place += 1
        for variable in changed[:changes]:
            for factor in links.factors[links.heads[variable] : links.heads[variable + 1]]:
                if not queued[factor]:
                    queued[factor], queue[waiting], waiting = True, factor, waiting + 1
    return _FOUND
