"""`Edges`: the one form in which PageRank sees a graph, and its checks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, as_floats
from markova.data.columns import Column
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.engines.keys import Keys

EMPTY = "The graph is empty: it has no row with an edge."
_EDGES_A_NODE = 8  # a node costs about as much memory as this many edges


class Edges(NamedTuple):
    """Edge i leads from position sources[i] to position targets[i], both below `size`."""

    sources: Array
    targets: Array
    size: int
    nodes: Labels | None  # None if positions are the labels, and those without an edge are no nodes
    weights: Floats | None = None

    @classmethod
    def of_pairs(cls, pairs: Array, where: Callable[[int], str]) -> "Edges":
        """From an (edges, 2) array of labels."""
        if pairs.dtype.kind in "iu" and pairs.dtype.isnative:
            # Seen as unsigned, a negative label is huge, so one pass finds both limits.
            size = int(pairs.view(f"u{pairs.itemsize}").max()) + 1
            if size <= min(len(pairs) // _EDGES_A_NODE, np.iinfo(pairs.dtype).max):
                return cls(pairs[:, 0], pairs[:, 1], size, None)
            if size > len(pairs) and np.can_cast(pairs.dtype, np.int64):
                ids = Keys.of(pairs)
                codes = ids.find(pairs)
                return cls(codes[:, 0], codes[:, 1], len(ids), Labels(ids.values))
        ends = Column("", pairs.reshape(-1), lambda cell: where(cell // 2))
        return cls.of_ends(ends, slice(0, None, 2), slice(1, None, 2))

    @classmethod
    def of_ends(cls, ends: Column, sources: slice, targets: slice) -> "Edges":
        """From one column that holds both ends of every edge."""
        codes, nodes = ends.encode()
        if codes.min() < 0:
            raise ends.refuse(np.argmin(codes), "names no node. Fill it in, or remove the row.")
        if not np.may_share_memory(codes, ends.cells if isinstance(ends.cells, np.ndarray) else codes[:0]):
            codes = codes.astype(np.int32)
        return cls(codes[sources], codes[targets], len(nodes), nodes)

    def weighing(self, weights: Any, where: Callable[[int], str]) -> "Edges":
        """The edges with these weights, checked."""
        weights = as_floats(weights, "The weights")
        if weights.shape != self.sources.shape:
            raise InputError(f"There are {len(self.sources):,} edges but {weights.size:,} weights.")
        if not len(weights):
            return self
        low, high = checked_weights(weights, where).min(), weights.max()
        if low == high > 0:
            return self
        return self._replace(weights=weights * 2.0**-64 if high > 1e290 else weights)  # sums must stay finite

    def both_ways(self) -> "Edges":
        """Each edge also in reverse; a loop is its own reverse."""
        back = self.sources != self.targets
        return self._replace(
            sources=np.concatenate([self.sources, self.targets[back]], dtype=np.int32, casting="unsafe"),
            targets=np.concatenate([self.targets, self.sources[back]], dtype=np.int32, casting="unsafe"),
            weights=None if self.weights is None else np.concatenate([self.weights, self.weights[back]]),
        )


def checked_weights(weights: Floats, where: Callable[[int], str]) -> Floats:
    """The weights, if all are finite and none is negative."""
    if not (weights.min() >= 0 and weights.max() < np.inf):
        row = int(np.argmin(np.isfinite(weights) & (weights >= 0)))
        found = "missing" if np.isnan(weights[row]) else weights[row]
        raise InputError(f"The weight in {where(row)} is {found}; it must be a finite number of 0 or more.")
    return weights
