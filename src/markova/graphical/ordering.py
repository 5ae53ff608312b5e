"""An elimination order that keeps the cliques small.

Greedy minimum fill, with the fill of every variable kept up to date edge by edge. Where propagation will be
costly, sweeps and randomised repeats compete (Kask, Gelfand, Otten and Dechter, 2011) for a share of that
cost. Effort is counted in steps and never timed, so the order is the same on every run.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.graphical.graph import FactorGraph, owners

HOPELESS = 2.0**62  # entries in all cliques, at which an order is given up
_SHARE = 0.15  # steps of search for each entry of the best order's cliques
_MOST_EFFORT = 4e7
_BEYOND_REPAIR = 2.0**48  # entries that no luck will bring within reach


class Order(NamedTuple):
    """Step i eliminates variables[i], whose neighbours then are separators[cuts[i] : cuts[i + 1]]."""

    variables: Integers
    cuts: Integers
    separators: Integers
    entries: float  # in all cliques
    effort: float  # of finding this one order


def best_order(graph: FactorGraph, sizes: Integers, ceiling: float = HOPELESS) -> Order | None:
    """The best order found for variables of these sizes, or None if none has under `ceiling` entries."""
    bits, arities = np.log2(sizes), np.diff(graph.starts)
    room = 64 + 2 * int(np.minimum(arities, 64) @ (arities - 1).clip(0, 64))
    best, spent = None, 0.0
    for trial, (weights, noise, bias) in enumerate(_trials(graph, sizes)):
        while True:
            *parts, entries, effort = _eliminate(
                graph.starts, graph.scopes, bits, weights, noise, bias, ceiling, room
            )
            if entries >= 0:
                break
            room *= 4
        if entries < ceiling:
            variables, cuts, separators = parts
            best, ceiling = Order(variables, cuts, separators[: cuts[-1]], entries, effort), entries
        spent += effort + 5000
        # The sweep always gets its turn on a costly graph, because on grids nothing else comes close.
        if spent > _SHARE * ceiling or (trial and (spent > _MOST_EFFORT or ceiling > _BEYOND_REPAIR)):
            break
    return best


def _trials(graph: FactorGraph, sizes: Integers) -> Iterator[tuple[Floats, Floats, Floats]]:
    """What each variable weighs in the fill, what its fill is multiplied by, and what is added to that."""
    ones, zeros, weights = np.ones(len(sizes)), np.zeros(len(sizes)), sizes.astype(np.float64)
    yield weights, ones, zeros
    yield ones, zeros, _sweep(graph, sizes)
    random = np.random.default_rng(0)
    while True:
        for spread in (0.1, 0.4, 1.0):
            for weight in (ones, weights):
                yield weight, 1 + spread * random.random(len(sizes)), zeros


def _sweep(graph: FactorGraph, sizes: Integers) -> Floats:
    """Each variable's place in a front that crosses the graph from a far end, which suits grids."""
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    used = sizes[graph.scopes] > 1
    cells = (np.ones(used.sum(), np.bool_), (owners(graph.starts)[used], graph.scopes[used]))
    members = sparse.csr_array(cells, (len(graph.offsets), len(sizes)))
    order = reverse_cuthill_mckee((members.T @ members).tocsr(), symmetric_mode=True)
    return np.argsort(order).astype(np.float64)


@kernel(inline=True)
def _slot(edges: Integers, key: int) -> int:
    """Where an edge is in the hash table, or would go."""
    slot = np.int64((np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & (len(edges) - 1)
    while edges[slot] != key and edges[slot] != 0:
        slot = (slot + 1) & (len(edges) - 1)
    return slot  # type: ignore[return-value]


@kernel
def _eliminate(
    starts: Integers,
    scopes: Integers,
    bits: Floats,
    weights: Floats,
    noise: Floats,
    bias: Floats,
    ceiling: float,
    room: int,
) -> tuple[Integers, Integers, Integers, float, float]:
    """One greedy order. It stops at `ceiling` entries, and says -1 if it needs more than `room` edges.

    First each factor's scope is made a clique, and then the neighbours of each chosen variable.
    """
    count, factors, slots = len(bits), len(starts) - 1, 64
    while slots < 2 * room:
        slots *= 2
    edges, order, cuts = np.zeros(slots, np.int64), np.zeros(count, np.int64), np.zeros(count + 1, np.int64)
    # Linked lists of neighbours. The first `count` cells are their heads, and 0 ends a list.
    links, ends = np.zeros(count + 2 * room, np.int64), np.zeros(count + 2 * room, np.int64)
    separators, degrees = np.zeros(room, np.int64), np.zeros(count, np.int64)
    fills, around, widths, keys = np.zeros(count), np.zeros(count), np.zeros(count), np.zeros(count)
    winners, stale = np.zeros(2 * count, np.int64), np.zeros(count, np.int64)  # a tournament of the keys
    marks = np.zeros(count, np.int64)  # 0 if the key is stale, 1 if fresh, 2 once eliminated
    for variable in range(count):
        winners[count + variable] = stale[variable] = variable
    waiting, cells, entries, effort = count, count, 0.0, 0.0
    for step in range(-factors, count):
        if step < 0:
            clique = scopes[starts[step + factors] : starts[step + factors + 1]]
        else:
            for at in range(waiting):
                variable = stale[at]
                if marks[variable] == 2:
                    keys[variable] = np.inf
                else:
                    size = widths[variable] + bits[variable]
                    keys[variable] = (fills[variable] + size / 64) * noise[variable] + bias[variable]
                    marks[variable] = 1
                node = (count + variable) // 2
                while node:
                    left, right = winners[2 * node], winners[2 * node + 1]
                    winners[node] = left if keys[left] <= keys[right] else right
                    node //= 2
            pivot = order[step] = stale[0] = winners[1]
            marks[pivot], effort, waiting = 2, effort + 8 * waiting, 1
            entries += 2.0 ** (widths[pivot] + bits[pivot])
            if entries >= ceiling:
                break
            cell, end = links[pivot], cuts[step]
            while cell:
                if marks[ends[cell]] != 2:
                    separators[end] = ends[cell]
                    end += 1
                cell = links[cell]
            cuts[step + 1], clique = end, separators[cuts[step] : end]
            # Without the pivot, a neighbour no longer lacks the edges from it to its other neighbours.
            for one in clique:
                fills[one] -= weights[pivot] * (around[one] - weights[pivot])
                for other in clique:
                    if edges[_slot(edges, min(one, other) * count + max(one, other) + 1)]:
                        fills[one] += weights[pivot] * weights[other]
                around[one] -= weights[pivot]
                widths[one] -= bits[pivot]
                degrees[one] -= 1
                if marks[one] == 1:
                    marks[one], stale[waiting], waiting = 0, one, waiting + 1
        effort += len(clique) ** 2
        for first in range(len(clique)):
            for second in range(first):
                one, other = clique[first], clique[second]
                key = min(one, other) * count + max(one, other) + 1
                slot = _slot(edges, key)
                if edges[slot] or bits[one] == 0 or bits[other] == 0:
                    continue
                if cells + 2 > len(links):
                    return order, cuts, separators, -1.0, effort
                if degrees[one] > degrees[other]:
                    one, other = other, one
                common, previous = 0.0, one
                while links[previous]:
                    cell = links[previous]
                    third = ends[cell]
                    if marks[third] == 2:
                        links[previous] = links[cell]
                        continue
                    previous = cell
                    if edges[_slot(edges, min(third, other) * count + max(third, other) + 1)]:
                        common += weights[third]
                        fills[third] -= weights[one] * weights[other]
                        if marks[third] == 1:
                            marks[third], stale[waiting], waiting = 0, third, waiting + 1
                edges[slot], effort = key, effort + degrees[one]
                for _ in range(2):
                    fills[one] += weights[other] * (around[one] - common)
                    around[one] += weights[other]
                    widths[one] += bits[other]
                    degrees[one] += 1
                    links[cells], ends[cells], links[one] = links[one], other, cells
                    one, other, cells = other, one, cells + 1
    return order, cuts, separators, entries, effort
