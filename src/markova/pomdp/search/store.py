"""The tables of a search. Kernels only append to them; `with_room` grows them between calls."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.engines.draws import streams
from markova.pomdp.search.layout import Layout
from markova.pomdp.task import Rows

Record: TypeAlias = Any  # a row of one of the tables, through which it can be changed

NONE = -1
SCORES = 512  # vectors scored at once
DEEPEST = 20_000
# Places in `Store.used`. The first seven count the rows in use of the tables that grow.
NODES, ENTRIES, EDGES, VECTORS, VALUES, LINKS, SHELVED, POINTS, WORK, VISITS = range(10)
_GROWING = {
    NODES: ("nodes", "arms"),
    ENTRIES: ("states", "chances"),
    EDGES: ("edges",),
    VECTORS: ("vectors",),
    VALUES: ("values",),
    LINKS: ("links",),
    SHELVED: ("shelved",),
}


def _record(floats: str, integers: str, wide: str = "") -> np.dtype[np.void]:
    kinds = ((floats, np.float64), (wide, np.int64), (integers, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# A run of states, its newest node, and the vector that stands in after a signal which a belief rules out.
BLOCK = _record("", "first width node vector")
# A table in `shelved` with a column an item. Shelf 2b holds the vectors of block b, and 2b + 1 its points.
SHELF = _record("", "room count", "start")
# A belief with its bounds. `gain` is how far `upper` lies below the corners' plane; `point` is its place
# in the order of points; `vectors` says how many vectors it has seen. The last two chain it to other nodes.
NODE = _record("lower upper gain", "block first last vector vectors point sibling collision")
# An action in a node. It has no edges until it is first looked at.
ARM = _record("reward lower upper", "first last", "visit")
# A signal after an arm, with the bounds of the belief that follows, which is stored only once it is visited.
EDGE = _record("chance lower upper", "signal child vector vectors points")
# The value in state s is values[place + s]. `links[first:last]` are the vectors that its plan goes on with.
VECTOR = _record("", "action node first last", "place")
# What a signal has gathered while the successors of a belief are worked out.
TALLY = _record("chance", "first last vector", "visit")
# The trial under way. It turns back at a gap of `target`, and ignores gains below `least`. `drawn` is its
# kind, `credit` the work owed to that kind, and `opened` the number of nodes that have their first bounds.
TRIAL = _record("discount gap target least credit", "depth deepest rising drawn opened", "number work")


class Store(NamedTuple):
    """All that the kernels read and write."""

    moves: Rows
    signals: Rows
    rewards: Floats  # by action and state
    below: Floats  # by action and state, the bounds that the search starts from
    above: Floats
    corners: Floats  # an upper bound for each state
    targets: Integers
    roots: Floats  # the probability of each of the first nodes
    blocks: Array
    shelves: Array
    buckets: Array  # nodes by the hash of their belief
    used: Integers
    margins: Integers  # the most rows that one step may add
    trial: Array
    path: Array
    stream: Array
    nodes: Array
    arms: Array
    states: Array
    chances: Floats
    edges: Array
    vectors: Array
    values: Floats
    links: Array
    shelved: Floats
    # Scratch
    tallies: Array
    seen: Array  # the signals that have a tally
    dense: Floats  # all 0 between uses
    reached: Array
    next_states: Array
    next_chances: Floats
    scores: Floats

    @classmethod
    def of(cls, layout: Layout, below: Floats, above: Floats, gap: float) -> "Store":
        """A store with the first beliefs as its nodes, and the rows of `below` as its first vectors."""
        task, (actions, size), roots = layout.task, below.shape, layout.task.roots
        signals, count, weights = len(layout.targets), roots.shape[0], roots.sum(axis=1)
        blocks = np.zeros(len(layout.sizes), BLOCK)
        blocks["first"], blocks["width"], blocks["node"] = layout.firsts, layout.sizes, NONE
        blocks["vector"][:-1] = np.add.reduceat(below, layout.firsts[:-1], axis=1).argmax(axis=0)
        vectors = np.zeros(actions, VECTOR)
        vectors["action"], vectors["place"], vectors["node"] = range(actions), np.arange(actions) * size, NONE
        nodes = np.zeros(count, NODE)
        nodes["first"], nodes["last"], nodes["block"] = roots.indptr[:-1], roots.indptr[1:], layout.homes
        trial = np.zeros(1, TRIAL)
        trial["discount"], trial["gap"], trial["depth"] = task.discount, gap, NONE
        widest, most = layout.sizes.max(), np.diff(task.signals.indptr[::size]).max()
        return cls(
            moves=Rows.of(task.transitions),
            signals=Rows.of(task.signals),
            rewards=task.rewards.copy(),
            below=below.copy(),
            above=above.copy(),
            corners=above.max(axis=0),
            targets=layout.targets,
            roots=weights,
            blocks=blocks,
            shelves=np.zeros(2 * len(blocks), SHELF),
            buckets=np.full(2**18, NONE, np.int32),
            used=np.array([0, roots.nnz, 0, actions, below.size, 0, 0, 0, 0, 0], np.int64),
            margins=np.array([count + 1, widest, signals, 1, widest, signals, 16 * (widest + 8)], np.int64),
            trial=trial,
            path=np.zeros(DEEPEST, np.int32),
            stream=streams(0, 1)[0],
            nodes=nodes,
            arms=np.zeros((count, actions), ARM),
            states=roots.indices.astype(np.uint32),
            chances=roots.data / np.repeat(weights, np.diff(roots.indptr)),
            edges=np.zeros(0, EDGE),
            vectors=vectors,
            values=below.flatten(),
            links=np.zeros(0, np.int32),
            shelved=np.zeros(0),
            tallies=np.zeros(signals, TALLY),
            seen=np.zeros(signals, np.uint32),
            dense=np.zeros(size),
            reached=np.zeros(size, np.uint32),
            next_states=np.zeros(most, np.uint32),
            next_chances=np.zeros(most),
            scores=np.zeros(SCORES),
        )

    def with_room(self) -> "Store":
        """The store with room for many more steps."""
        grown: dict[str, Any] = {}
        for table, names in _GROWING.items():
            needed = self.used[table] + self.margins[table]
            for name in names:
                if len(old := getattr(self, name)) < needed:
                    grown[name] = np.empty((2 * needed + 4096, *old.shape[1:]), old.dtype)
                    kept = old[: max(self.used[table], len(self.roots))]
                    grown[name][: len(kept)].view(np.uint8)[:] = kept.view(np.uint8)  # quicker than by field
        return self._replace(**grown)

    @property
    def memory(self) -> int:
        """The bytes in use. Rows that were never written to take none."""
        return sum(
            getattr(self, name)[: self.used[table]].nbytes for table, own in _GROWING.items() for name in own
        )
