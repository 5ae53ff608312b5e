"""The weight of rows of data under a factor graph, and how often each table entry is used by them.

Whole rows are looked up. Each distinct row with gaps is evidence for a junction tree.
"""

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.data.parallel import map_parts, spans, thread_count
from markova.graphical.exact import fitting, plan_once
from markova.graphical.graph import FactorGraph
from markova.graphical.junction import Tree
from markova.graphical.propagation import DOWN, SUM, Work, load, propagate, workspace


class Expectation:
    """Data, made ready for graphs of one shape."""

    def __init__(self, graph: FactorGraph, rows: Array, weights: Floats, memory: float) -> None:
        gappy = (rows < 0).any(axis=1)
        self._counts, self._own = np.zeros(len(graph.logs)), np.zeros(len(graph.unary))
        _count(graph, rows[~gappy], weights[~gappy], self._counts, self._own)
        rows = rows[gappy]
        _, firsts, kinds = np.unique(rows.view(f"V{4 * rows.shape[1]}").ravel(), True, True)
        self._rows, self._weights = rows[firsts], np.bincount(kinds, weights[gappy]).astype(np.float64)
        self.is_complete, self._memory = not len(rows), memory
        if len(rows):
            self._needs = fitting(plan_once(graph, np.where((rows < 0).any(axis=0), graph.sizes, 1)), memory)

    def log_weight(self, graph: FactorGraph) -> float:
        """The total over the rows."""
        return self._summed(graph, False)[0]

    def counts(self, graph: FactorGraph) -> tuple[float, Floats]:
        """The same, and the expected count of each entry of `logs`."""
        return self._summed(graph, True)

    def _summed(self, graph: FactorGraph, counting: bool) -> tuple[float, Floats]:
        counts, total = self._counts.copy(), 0.0
        for seen, logs in ((counts, graph.logs), (self._own, graph.unary)):
            total += float((seen[seen > 0] * logs[seen > 0]).sum())
        if self.is_complete:
            return total, counts

        def expect(span: tuple[int, int]) -> tuple[float, Floats]:
            work, found = workspace(self._needs, wanted=len(graph.offsets)), np.zeros(len(counts) * counting)
            rows, weights = self._rows[slice(*span)], self._weights[slice(*span)]
            own = graph._replace(unary=graph.unary.copy())
            return _expect(own, graph.unary, self._needs.tree, work, rows, weights, found), found

        cost = self._needs.cliques.sum() + 200 * len(graph.sizes)
        parts = spans(len(self._rows), max(1, int(2e6 // cost)), most=1024)
        together = max(1, int(min(8 * thread_count(), self._memory // self._needs.bytes())))
        for first in range(0, len(parts), together):
            for weight, found in map_parts(expect, parts[first : first + together]):
                total += weight
                counts[: len(found)] += found
        return total, counts


@kernel(borrow=True)
def _count(graph: FactorGraph, rows: Array, weights: Floats, counts: Floats, own: Floats) -> None:
    for row in range(len(rows)):
        for variable in range(rows.shape[1]):
            own[graph.firsts[variable] + rows[row, variable]] += weights[row]
        for factor in range(len(graph.offsets)):
            cell = graph.offsets[factor]
            for entry in range(graph.starts[factor], graph.starts[factor + 1]):
                cell += graph.strides[entry] * rows[row, graph.scopes[entry]]
            counts[cell] += weights[row] * graph.powers[factor]


@kernel(borrow=True)
def _expect(
    graph: FactorGraph, unary: Floats, tree: Tree, work: Work, rows: Array, weights: Floats, counts: Floats
) -> float:
    """Overwrites `graph.unary` with each row's evidence. Counts are added if there is room for them."""
    count, total = len(graph.sizes), 0.0
    first = count - count  # a literal 0 would compile `propagate` again
    for row in range(len(rows)):
        for variable in range(count):
            for state in range(graph.sizes[variable]):
                at, seen = graph.firsts[variable] + state, rows[row, variable]
                graph.unary[at] = unary[at] if seen < 0 or seen == state else -np.inf
        weight = load(graph, work)
        for mode in range(SUM, DOWN + 1 if len(counts) else SUM + 1, DOWN - SUM):
            if weight > -np.inf:
                weight += propagate(tree, work, first, count, mode)
        if weight == -np.inf:
            return weight
        total += weights[row] * weight
        for table in range(count, count + len(graph.offsets) if len(counts) else count):
            for at in range(work.places[table], work.places[table] + work.lengths[table]):
                counts[work.origins[at]] += weights[row] * work.posteriors[at]
    return total
