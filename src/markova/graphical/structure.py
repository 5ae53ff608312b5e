"""What follows from the graph alone: links, blankets, ancestors and separation."""

from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Integers, Matrix
from markova.data.errors import InputError, listed, quoted
from markova.engines.graph import distances
from markova.graphical.graph import FactorGraph, owners


def links(graph: FactorGraph) -> Matrix:
    """Which pairs of variables share a factor, as a symmetric CSR pattern. A network's is its moral graph."""
    cells = (np.ones(len(graph.scopes), np.bool_), graph.scopes, graph.starts)
    members = sparse.csr_array(cells, (len(graph.offsets), len(graph.sizes)), copy=True)
    upper = sparse.triu(members.T @ members, 1)
    return (upper + upper.T).tocsr().sorted_indices()


def reached(starts: Integers, columns: Integers, sources: Integers, blocked: Flags | None = None) -> Flags:
    """Which variables some path leads to from the `sources`, themselves included."""
    return distances(starts.astype(np.int32), columns.astype(np.int32), sources, blocked) >= 0


def separated(graph: FactorGraph, first: Integers, second: Integers, given: Integers) -> bool:
    """Whether every path between two sets of variables meets a third."""
    pattern, blocked = links(graph), np.zeros(len(graph.sizes), np.bool_)
    blocked[given] = True
    return not reached(pattern.indptr, pattern.indices, first[~blocked[first]], blocked)[second].any()


def parents_first(starts: Integers, scopes: Integers, names: Any) -> Integers:
    """An ancestral order, where scope v lists the parents of v and then v. Refuses a cycle by name."""
    children: list[list[int]] = [[] for _ in starts[1:]]
    for parent, child in zip(scopes.tolist(), owners(starts).tolist(), strict=True):
        children[parent].append(child)
    waiting = (np.diff(starts) - 1).tolist()
    order = [variable for variable, count in enumerate(waiting) if count == 0]
    for parent in order:
        for child in children[parent]:
            waiting[child] -= 1
            if waiting[child] == 0:
                order.append(child)
    if len(order) == len(waiting):
        return np.array(order, np.int64)
    variable, path = int(np.argmax(waiting)), dict[int, int]()
    while variable not in path:
        path[variable] = len(path)
        variable = next(int(parent) for parent in scopes[starts[variable] :] if waiting[parent] > 0)
    cycle = [names[member] for member in reversed([*list(path)[path[variable] :], variable])]
    shown = " → ".join(map(quoted, cycle)) if len(cycle) <= 9 else listed(cycle[:-1])
    raise InputError(f"The arcs form a cycle: {shown}. A Bayesian network can have none.")
