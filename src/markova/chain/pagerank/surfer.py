"""`pagerank`: from any graph and teleport law to a `Ranking`."""

from collections.abc import Mapping, Sequence, Set
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from markova.chain.pagerank.edges import Edges
from markova.chain.pagerank.graphs import as_graph
from markova.chain.pagerank.ranking import Ranking
from markova.chain.pagerank.scattered import ScatteredGraph
from markova.data.arrays import Floats, as_floats, untensored
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.matrices import as_law, check_dense_size
from markova.data.parallel import map_parts
from markova.data.parts import is_dask
from markova.engines.linear.teleport import least_error, solve
from markova.engines.linear.teleport_links import arrange


def pagerank(
    graph: Any,
    *,
    damping: float = 0.85,
    teleport: Any = None,
    tol: float = 1e-10,
    directed: bool | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: Any = None,
    header: bool | None = None,
) -> Any:
    """The law x = d xP + (1 - d) v of a surfer who follows links with probability d (Page et al., 1999).

    Repeated edges add up, a loop is an edge like any other, and from a dead end the surfer teleports.

    Args:
        graph: An (edges, 2) array or a list of pairs, with the weights as a third column if there are any;
            an adjacency matrix, sparse or dense; a frame, on Dask too; a path; or a NetworkX or igraph graph.
        damping: d, from 0 up to but not including 1.
        teleport: v, even by default. A node, a set of nodes, a dict from nodes to weights, or a probability
            vector in the order of the nodes. A list of these, or a row each, gives a list of rankings.
        tol: A guaranteed bound on the sum of all the scores' errors, rounding included.
        directed: False makes each edge lead both ways. By default a graph object says, and others are.
        source: The column where edges start, if it is not named so and is not the first.
        target: The column where they end.
        weight: The column or edge attribute of weights ("weight" by default), a number an edge, or False.
        header: Whether a file's first row names its columns, where that cannot be told.

    Returns:
        A `Ranking`, or a list of them.
    """
    if not isinstance(damping, Real) or not 0 <= float(damping) < 1:
        raise InputError(f"damping must be at least 0 and below 1, not {quoted(damping)}.")
    damping = float(damping)
    least = 2 * least_error(damping)
    if not isinstance(tol, Real) or not least <= float(tol) <= 1:
        raise InputError(
            f"tol must lie between {1.05 * least:.1e}, which rounding allows at this damping, and 1, "
            f"not {quoted(tol)}."
        )
    if is_dask(graph):
        graph = ScatteredGraph(graph, directed, source, target, weight)
    elif not isinstance(graph, ScatteredGraph):
        graph = _Graph(as_graph(graph, directed, source, target, weight, header))
    nodes, count = graph.nodes, int(graph.links_in.sum(dtype=np.int64))

    def rank(job: tuple[str, Any]) -> Ranking:
        law = _teleport_law(job[1], nodes, job[0])
        scores, error, sweeps = graph.solve(law, damping, float(tol))
        facts = {"damping": damping, "edges": count, "weighted": graph.weighted, "sweeps": sweeps}
        return Ranking(
            nodes, scores, error, graph.links_in, graph.links_out, None if job[1] is None else law, **facts
        )

    teleport = untensored(teleport)
    if not _is_many(teleport, nodes):
        return rank(("teleport", teleport))
    rows = list(sparse.csr_array(teleport) if sparse.issparse(teleport) else teleport)
    check_dense_size(len(rows), len(nodes), "Ranking for all these teleport laws at once")
    return map_parts(rank, [(f"row {number} of teleport", row) for number, row in enumerate(rows)])


class _Graph:
    """A graph in memory, laid out for sweeps."""

    def __init__(self, edges: Edges) -> None:
        links, nodes = arrange(edges.sources, edges.targets, edges.weights, edges.size), edges.nodes
        if nodes is None:
            used = np.flatnonzero(links.links_in | links.links_out)
            links, nodes = links if len(used) == len(links.positions) else links.only(used), Labels(used)
        self.nodes, self.weighted, self.solve = nodes, edges.weights is not None, partial(solve, links)
        self.links_in, self.links_out = links.links_in, links.links_out


def _is_many(teleport: Any, nodes: Labels) -> bool:
    if isinstance(teleport, list):
        return any(np.iterable(row) and not isinstance(row, str) and row not in nodes for row in teleport[:1])
    return getattr(teleport, "ndim", 0) == 2


def _teleport_law(teleport: Any, nodes: Labels, name: str) -> Floats:
    if teleport is None:
        return np.full(len(nodes), 1 / len(nodes))
    if teleport in nodes or isinstance(teleport, str) or not np.iterable(teleport):
        teleport = {teleport: 1}
    elif isinstance(teleport, Set) or (
        isinstance(teleport, Sequence) and not all(isinstance(item, Real) for item in teleport)
    ):
        teleport = dict.fromkeys(teleport, 1)
    elif isinstance(teleport, Sequence) and len(teleport) != len(nodes):
        raise InputError(
            f"As a list of numbers, {name} must hold {len(nodes):,} probabilities. Give nodes as a set."
        )
    if not isinstance(teleport, Mapping) and not hasattr(teleport, "items"):
        return as_law(teleport, nodes, name, "node")
    law = np.zeros(len(nodes))
    for node, given in teleport.items():
        if node not in nodes:
            raise InputError(f"In {name}: {nodes.unknown(node, 'node')}")
        amount = as_floats(given, name)
        if amount.ndim or not 0 <= amount < np.inf:
            raise InputError(
                f"In {name}, {quoted(node)} has the weight {quoted(given)}; it must be 0 or more."
            )
        law[nodes.index(node)] += amount
    if not law.any():
        raise InputError(f"In {name}, no node has any weight, so there is nowhere to teleport to.")
    law /= law.max()
    return law / law.sum()
