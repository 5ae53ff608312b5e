"""A Dask frame of edges. They stay on the workers, and a value a node goes to and fro in each sweep."""

from dataclasses import replace
from functools import partial
from itertools import count
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from markova.chain.pagerank.edge_lists import edge_columns, edges_between
from markova.chain.pagerank.edges import EMPTY, Edges, checked_weights
from markova.data.arrays import Floats, Integers
from markova.data.cluster import OnDask
from markova.data.encoding import united
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.parts import Parts, summed
from markova.engines.linear.teleport_parts import Grouped, solve


class ScatteredGraph:
    """The arguments are those of `pagerank`."""

    def __init__(
        self, frame: Any, directed: bool | None, source: str | None, target: str | None, weight: Any
    ) -> None:
        if not hasattr(frame, "columns") or not (weight is None or isinstance(weight, str | bool)):
            raise InputError(
                "A graph on Dask must be a frame of edges, with any weights as one of its columns."
            )
        parts: Parts[Any] = OnDask.of(frame).then(partial(_edges, directed, source, target, weight), count())
        ranges = parts.each(_weight_range)
        parts = parts.only(number for number, found in enumerate(ranges) if found)
        if not len(parts):
            raise InputError(EMPTY)
        low, high = min(found[0] for found in ranges if found), max(found[1] for found in ranges if found)
        self.nodes: Labels = parts.total(attrgetter("nodes"), united)
        self.weighted = not low == high > 0
        scale = None if not self.weighted else 2.0**-64 if high > 1e290 else 1.0  # sums must stay finite
        parts = parts.then(partial(_renumbered, self.nodes, scale))
        self.links_in, self.links_out, self._leaving = parts.total(_degrees, summed)
        self._links = parts.then(_by_target)

    def solve(self, teleport: Floats, damping: float, tol: float) -> tuple[Floats, float, int]:
        """The scores, a bound on their error, and the sweeps that it took."""

        def arriving(values: Floats) -> Floats:
            return self._links.total(methodcaller("sums", values), summed)

        return solve(arriving, self._leaving, teleport, damping, tol)


def _edges(
    directed: bool | None, source: str | None, target: str | None, weight: Any, frame: Any, number: int
) -> Edges | None:
    from markova.data.tables import read_table

    if not len(frame):
        return None
    table, where = read_table(frame), f"row {{}} of partition {number}, counting from 0".format
    table = replace(table, columns=tuple(replace(column, where=where) for column in table.columns))
    start, end, weights = edge_columns(table, source, target, weight)
    edges = edges_between(start, end)
    if edges.nodes is None:
        used, codes = np.unique([edges.sources, edges.targets], return_inverse=True)
        edges = Edges(codes[0], codes[1], len(used), Labels(used.astype(np.int64)))
    if weights is not None:
        edges = edges._replace(weights=checked_weights(weights.numbers(), where))
    return edges.both_ways() if directed is False else edges


def _weight_range(edges: Edges | None) -> tuple[float, float] | None:
    if edges is None:
        return None
    return (1.0, 1.0) if edges.weights is None else (edges.weights.min(), edges.weights.max())


def _renumbered(nodes: Labels, scale: float | None, edges: Edges) -> Edges:
    assert edges.nodes is not None
    integers = nodes.values.dtype != object
    table = (
        np.searchsorted(nodes.values, edges.nodes.values) if integers else nodes.find(edges.nodes)
    ).astype(np.int32)
    weights = None if scale is None or edges.weights is None else edges.weights * scale
    return Edges(table[edges.sources], table[edges.targets], len(nodes), None, weights)


def _degrees(edges: Edges) -> tuple[Integers, Integers, Floats]:
    arriving, leaving = (np.bincount(ends, minlength=edges.size) for ends in (edges.targets, edges.sources))
    if edges.weights is None:
        return arriving, leaving, leaving.astype(float)
    return (
        arriving,
        leaving,
        Grouped.of(edges.sources, edges.targets, edges.weights).sums(np.ones(edges.size)),
    )


def _by_target(edges: Edges) -> Grouped:
    return Grouped.of(edges.targets, edges.sources, edges.weights)
