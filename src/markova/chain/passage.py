"""First passage: whether, when and where a walk arrives. The graph settles 0, 1 and infinity exactly."""

import numpy as np
from scipy import sparse

from markova.chain.structure import Structure
from markova.data.arrays import Flags, Floats, Integers, Matrix
from markova.data.matrices import check_dense_size, dense
from markova.engines import graph, linear


def hitting_probability(matrix: Matrix, targets: Flags, avoid: Flags) -> Floats:
    """From each state, the chance of reaching a target before any state to avoid."""
    possible = graph.reaching(matrix, targets, avoid)
    doubtful = np.flatnonzero(possible & graph.reaching(matrix, ~possible, targets))
    chances = possible.astype(np.float64)
    chances[doubtful] = 0
    chances[doubtful] = linear.solve(matrix, (matrix @ chances)[doubtful], within=doubtful).values
    return np.minimum(chances, 1)


def hitting_time(matrix: Matrix, targets: Flags) -> Floats:
    """From each state, the mean time to the first target; infinite if it may never come."""
    lost = ~graph.reaching(matrix, targets)
    lost = graph.reaching(matrix, lost, targets) if lost.any() else lost
    times, before = np.where(lost, np.inf, 0.0), np.flatnonzero(~lost & ~targets)
    times[before] = linear.solve(matrix, np.ones(len(before)), within=before).values
    return times


def absorption(structure: Structure) -> Floats:
    """The chance of ending in each closed class, with a row a state."""
    matrix, transient = structure.matrix, np.flatnonzero(~structure.recurrent)
    chances = dense(structure.by_closed_class(np.ones(matrix.shape[0])).T, "Absorption from every state")
    if chances.shape[1] == 1:
        return np.ones(chances.shape)
    chances[transient] = linear.solve(matrix, (matrix @ chances)[transient], within=transient).values
    return np.minimum(chances, 1)


def class_chances(structure: Structure, start: Floats) -> Floats:
    """The chance of ending in each class, from the law `start`."""
    if structure.closed.sum() == 1:
        return structure.closed.astype(np.float64)
    arrivals = (start + _transient_visits(structure, start) @ structure.matrix) * structure.recurrent
    return np.bincount(structure.numbers, arrivals) / arrivals.sum()


def visits_from(structure: Structure, start: Floats) -> Floats:
    """The mean number of visits to each state from the law `start`, the first included."""
    reached = graph.distances(*graph.pattern(structure.matrix), np.flatnonzero(start)) >= 0
    return np.where(reached & structure.recurrent, np.inf, _transient_visits(structure, start))


def all_visits(structure: Structure) -> Floats:
    """`visits_from` each state. Among transient states this is the fundamental matrix, (I - Q)⁻¹."""
    size, transient = len(structure.numbers), np.flatnonzero(~structure.recurrent)
    check_dense_size(size, size, "Visits between all states (give start= for one row)")
    visits = np.zeros((size, size))
    fundamental = linear.solve(structure.matrix, np.eye(len(transient)), within=transient).values
    visits[np.ix_(transient, transient)] = fundamental
    for states in structure.members(structure.closed):
        targets = structure.numbers == structure.numbers[states[0]]
        visits[np.ix_(graph.reaching(structure.matrix, targets), states)] = np.inf
    return visits


def surprisals(matrix: Matrix) -> Matrix:
    """Minus the logarithm of each positive entry, as a graph whose shortest paths are the likeliest."""
    links = sparse.csr_array(matrix)
    return sparse.csr_array((np.abs(np.log(links.data)), links.indices, links.indptr), links.shape)


def likeliest_path(matrix: Matrix, source: int, target: int) -> tuple[Integers, Flags]:
    """The path, empty if there is none, and which states have a likelier path from `source` than it."""
    from scipy.sparse.csgraph import dijkstra

    lengths, before = dijkstra(surprisals(matrix), indices=source, return_predecessors=True)
    path = [target] if lengths[target] < np.inf else []
    while path and path[-1] != source:
        path.append(before[path[-1]])
    return np.array(path[::-1], np.int64), lengths < lengths[target]


def _transient_visits(structure: Structure, start: Floats) -> Floats:
    transient, visits = np.flatnonzero(~structure.recurrent), np.zeros(len(start))
    visits[transient] = linear.solve(structure.matrix, start[transient], within=transient, left=True).values
    return visits
