"""`Ranking`: the result of `pagerank`."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, Integers, as_count, as_floats, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.labels import Labels
from markova.data.matrices import as_law
from markova.data.model import Model

if TYPE_CHECKING:
    import polars as pl


class Ranking(Model):
    """A score for each node. The scores sum to 1, and `ranking[node]` is one of them."""

    kind = "Ranking"

    def __init__(
        self,
        nodes: Labels,
        scores: Floats,
        error: float,
        links_in: Array,
        links_out: Array,
        teleport: Floats | None,
        **facts: Any,
    ) -> None:
        """Trusts its input: `mk.pagerank` is the door."""
        self._nodes, self._scores, self._error, self._facts = nodes, scores, error, facts
        self._links_in, self._links_out, self._teleport = links_in, links_out, teleport

    @property
    def nodes(self) -> Array:
        """The nodes' labels: in a graph object's or a matrix's own order, and otherwise in natural order."""
        return self._nodes.values

    @property
    def scores(self) -> Floats:
        """The share of the surfer's time at each node."""
        return frozen(self._scores)

    @property
    def error(self) -> float:
        """A bound on the sum of all the scores' errors."""
        return self._error

    @property
    def links_in(self) -> Array:
        """How many edges end at each node."""
        return frozen(self._links_in)

    @property
    def links_out(self) -> Array:
        """How many edges start at each node."""
        return frozen(self._links_out)

    @property
    def teleport(self) -> Floats | None:
        """The teleport law, or None if it is even."""
        return None if self._teleport is None else frozen(self._teleport)

    @property
    def damping(self) -> float:
        """The probability of following a link."""
        return self._facts["damping"]

    @property
    def edges(self) -> int:
        """How many edges there are, an undirected one counting for two."""
        return self._facts["edges"]

    @property
    def weighted(self) -> bool:
        """Whether the edges had weights."""
        return self._facts["weighted"]

    @property
    def sweeps(self) -> int:
        """How many passes over the edges it took."""
        return self._facts["sweeps"]

    def __getitem__(self, node: Any) -> float:
        return float(self._scores[self._nodes.index(node, "node")])

    def __contains__(self, node: object) -> bool:
        return node in self._nodes

    __iter__ = None  # or Python would iterate by asking for the nodes 0, 1, 2...

    def top(self, n: int = 10) -> "pl.DataFrame":
        """The n best nodes, best first: rank, node, score, links_in and links_out."""
        best = self._best(as_count(n, "n"))
        return frame_of(
            {
                "rank": np.arange(1, len(best) + 1),
                "node": self._nodes.take(best),
                "score": self._scores[best],
                "links_in": self._links_in[best].astype(np.int64),
                "links_out": self._links_out[best].astype(np.int64),
            }
        )

    def summary(self) -> "pl.DataFrame":
        """All nodes, best first."""
        return self.top(len(self._scores))

    def _best(self, n: int) -> Integers:
        left_out = len(self._scores) - n
        cut = np.partition(self._scores, left_out)[left_out] if n and left_out > 0 else 0
        candidates = np.flatnonzero(self._scores >= cut)
        return candidates[np.argsort(-self._scores[candidates], kind="stable")[:n]]

    def _preview(self) -> "pl.DataFrame":
        return self.top()

    def _headline(self) -> str:
        edges = counted(self.edges, "weighted edge" if self.weighted else "edge")
        return f"PageRank of {counted(len(self._scores), 'node')} and {edges}, within {self._error:.1e}"

    def _parts(self) -> dict[str, Any]:
        names = ("nodes", "scores", "error", "links_in", "links_out", "teleport")
        return {name: getattr(self, f"_{name}") for name in names} | self._facts

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        nodes = Labels.of(parts["nodes"], noun="node")
        scores = as_floats(parts["scores"], "scores")
        as_law(scores, nodes, "scores", "node")
        if any(np.shape(parts[name]) != (len(nodes),) for name in ("scores", "links_in", "links_out")):
            raise InputError("its tables do not have a row for each node")
        teleport = None if parts["teleport"] is None else as_law(parts["teleport"], nodes, "teleport", "node")
        kinds = {"damping": float, "edges": int, "weighted": bool, "sweeps": int}
        facts = {name: kind(parts[name]) for name, kind in kinds.items()}
        return cls(
            nodes, scores, float(parts["error"]), parts["links_in"], parts["links_out"], teleport, **facts
        )
