"""Graphs in every accepted form, as `Edges`."""

from collections.abc import Mapping
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
from scipy import sparse

from markova.chain.pagerank.edges import EMPTY, Edges
from markova.data.arrays import Array, library, untensored
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.matrices import as_square
from markova.engines.linear.teleport_links import MOST_LINKS, MOST_NODES


def as_graph(
    graph: Any,
    directed: bool | None,
    source: str | None,
    target: str | None,
    weight: Any,
    header: bool | None,
) -> Edges:
    """Check and convert a user's graph. The arguments are those of `pagerank`."""
    if isinstance(graph, Edges):
        return graph
    graph = untensored(graph)
    named = weight if weight is None or isinstance(weight, str | bool) else False
    homes = {kind.__module__.partition(".")[0] for kind in type(graph).__mro__}
    if isinstance(graph, str | PathLike) or (library(graph) and hasattr(type(graph), "columns")):
        from markova.chain.pagerank.edge_lists import read_edges

        edges = read_edges(graph, source, target, named, header)
    elif source is not None or target is not None:
        raise InputError("source= and target= name the columns of a file or a frame.")
    elif homes & {"networkx", "igraph"}:
        edges = (_from_networkx if "networkx" in homes else _from_igraph)(graph, named)
        directed = graph.is_directed() and directed is not False
    elif isinstance(named, str):
        raise InputError(f"This graph has no column {quoted(named)}. Give weight= a number for each edge.")
    elif sparse.issparse(graph) or isinstance(graph, Mapping):
        edges = _from_matrix(graph, named is not False)
    else:
        edges = _from_rows(graph, named is not False)
    if named is not weight:
        edges = edges.weighing(weight, _row)
    if edges.size == 0:
        raise InputError(EMPTY)
    edges = edges.both_ways() if directed is False else edges
    _check_size(edges.size, len(edges.sources))
    return edges


def _check_size(nodes: int, links: int) -> None:
    if nodes > MOST_NODES or links > MOST_LINKS:
        raise InputError(f"The limits are {MOST_NODES:,} nodes and {MOST_LINKS:,} edges.")


def _row(row: int) -> str:
    return f"row {row} of the edges, counting from 0"


def _from_rows(graph: Any, weighted: bool) -> Edges:
    rows = graph if isinstance(graph, np.ndarray) else _as_array(graph)
    if rows.size == 0:
        raise InputError(EMPTY)
    if rows.shape == (3, 3) and isinstance(graph, np.ndarray) and rows.dtype.kind in "iubf":
        raise InputError(
            "A 3 by 3 array reads both ways. For an adjacency matrix pass scipy.sparse.csr_array(graph); "
            "for three weighted edges, graph[:, :2] with weight=graph[:, 2]."
        )
    if rows.ndim == 2 and len(rows) == rows.shape[1] > 3:
        return _from_matrix(rows, weighted)
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(
            f"The graph's shape is {rows.shape}. It must have a row an edge (source, target, and perhaps a "
            "weight), or be a square matrix."
        )
    rows = np.asarray(rows)
    edges = Edges.of_pairs(rows[:, :2], _row)
    return edges.weighing(rows[:, 2], _row) if weighted and rows.shape[1] == 3 else edges


def _as_array(graph: Any) -> Array:
    """Rows as objects, since NumPy would make numbers of mixed labels text, and large integers floats."""
    if not np.iterable(graph) or isinstance(graph, bytes):
        raise InputError(f"Expected a graph, such as a list of (source, target) pairs, not {quoted(graph)}.")
    rows = list(graph)
    even = set(map(type, rows)) <= {tuple, list} and len(set(map(len, rows))) == 1
    for number, row in enumerate(() if even else rows):
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} of the edges is {quoted(row)}. All must be (source, target), or all "
                "(source, target, weight)."
            )
    if len(rows) == 3 and all(
        type(row) is list and len(row) == 3 and str not in map(type, row) for row in rows
    ):
        raise InputError(
            "Three lists of three numbers read both ways. For an adjacency matrix pass "
            "scipy.sparse.csr_array(graph); for weighted edges, a list of tuples."
        )
    cells = np.fromiter(chain.from_iterable(rows), object)
    return cells.reshape(len(rows), -1) if len(cells) else cells


def _from_matrix(graph: Any, weighted: bool) -> Edges:
    if not (len(graph) if isinstance(graph, Mapping) else graph.shape[0]):
        raise InputError(EMPTY)
    if isinstance(graph, Mapping):  # a node's neighbours, as a list or as a dict of weights
        graph = {node: _neighbours(node, links) for node, links in graph.items()}
        if not any(graph.values()):
            return Edges(
                np.empty(0, np.int32), np.empty(0, np.int32), len(graph), Labels.of(graph, noun="node")
            )
    elif sparse.issparse(graph):
        _check_size(graph.shape[0], graph.nnz)
    plain = sparse.issparse(graph) and graph.format in ("csr", "csc", "coo") and graph.dtype.kind in "iubf"
    if plain and graph.ndim == 2 and graph.shape[0] == graph.shape[1]:  # repeats need no summing, so no copy
        nodes = Labels.of(None, graph.shape[0])
    else:
        graph, nodes = as_square(graph, name="The graph")
    cells = sparse.coo_array(graph, copy=False)

    def where(cell: int) -> str:
        return f"row {quoted(nodes[cells.row[cell]])}, column {quoted(nodes[cells.col[cell]])}"

    edges = Edges(cells.row, cells.col, len(nodes), nodes)
    return edges.weighing(cells.data if weighted else cells.data != 0, where)


def _neighbours(node: Any, links: Any) -> Mapping[Any, Any]:
    if isinstance(links, Mapping):
        return links
    if isinstance(links, str) or not np.iterable(links):
        raise InputError(f"The neighbours of {quoted(node)} must be a list, or a dict of weights.")
    counts: dict[Any, int] = {}
    for neighbour in links:
        counts[neighbour] = counts.get(neighbour, 0) + 1
    return counts


def _from_networkx(graph: Any, weight: str | bool | None) -> Edges:
    places = {node: place for place, node in enumerate(graph)}
    rows = list(graph.edges(data=_attribute(weight)))
    sources, targets = (
        np.fromiter((places[row[end]] for row in rows), np.int32, len(rows)) for end in (0, 1)
    )
    edges = Edges(sources, targets, len(places), Labels(list(places)))
    return _with_attribute(edges, [row[2] for row in rows], weight)


def _from_igraph(graph: Any, weight: str | bool | None) -> Edges:
    pairs = np.fromiter(chain.from_iterable(graph.get_edgelist()), np.int32, 2 * graph.ecount())
    names = graph.vs["name"] if "name" in graph.vs.attributes() else None
    edges = Edges(pairs[0::2], pairs[1::2], graph.vcount(), Labels.of(names, graph.vcount(), "node"))
    key = _attribute(weight)
    return _with_attribute(edges, graph.es[key] if key in graph.es.attributes() else [], weight)


def _attribute(weight: str | bool | None) -> str:
    return weight if isinstance(weight, str) else "weight"


def _with_attribute(edges: Edges, values: list[Any], weight: str | bool | None) -> Edges:
    """An edge without the attribute weighs 1, as it does in NetworkX."""
    if weight is False or all(value is None for value in values):
        if weight and len(edges.sources):
            raise InputError(f"No edge has the attribute {quoted(_attribute(weight))}.")
        return edges
    nodes = edges.nodes
    assert nodes is not None

    def where(edge: int) -> str:
        return f"the edge from {quoted(nodes[edges.sources[edge]])} to {quoted(nodes[edges.targets[edge]])}"

    return edges.weighing([1 if value is None else value for value in values], where)
