"""A policy as a controller: a node acts, and the observation picks the next node."""

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from markova.data.arrays import Matrix
from markova.data.display import frame_of
from markova.data.errors import InputError
from markova.data.matrices import divide_rows, row_sums
from markova.pomdp.policy import Policy
from markova.pomdp.process import Process
from markova.pomdp.tracking import following

if TYPE_CHECKING:
    import polars as pl


class Graph(NamedTuple):
    """Nodes are numbered as they are met, so the first `starts` are where the policy begins."""

    actions: list[int]
    edges: dict[tuple[int, int], int]  # from a node and a signal
    starts: int


def graph_of(process: Process, policies: Sequence[Policy], horizon: int | None, most: int) -> Graph:
    """Follow the beliefs from the start. A node is a vector that is best at one of them."""
    task = process.task
    numbers: dict[tuple[int, int], int] = {}
    actions: list[int] = []
    supports: list[set[bytes]] = []  # one belief may allow a signal that another rules out
    edges: dict[tuple[int, int], int] = {}
    queue: deque[tuple[int, int, Matrix]] = deque()

    def meet(step: int, beliefs: Matrix) -> list[int]:
        found = []
        for row, vector in enumerate(policies[step].best_of_each(beliefs)[0].tolist()):
            node = numbers.setdefault((step, vector), len(numbers))
            if node >= most:
                raise InputError(f"The policy's graph has over {most:,} nodes. Allow more with most=.")
            if node == len(actions):
                actions.append(int(policies[step].actions[vector]))
                supports.append(set())
            support = np.sort(beliefs.indices[slice(*beliefs.indptr[row : row + 2])]).tobytes()
            if support not in supports[node] and step + 1 != horizon:
                supports[node].add(support)
                queue.append((node, step, beliefs[[row]]))
            found.append(node)
        return found

    starts = len(set(meet(0, divide_rows(task.roots, row_sums(task.roots)))))
    while queue:
        node, step, belief = queue.popleft()
        moves, sights = (task.of_action(matrix, actions[node]) for matrix in (task.transitions, task.signals))
        signals = np.sort((belief @ moves @ sights).indices).astype(np.int64)
        if len(signals := signals[[(node, signal) not in edges for signal in signals.tolist()]]):
            beliefs = following(task, belief[0 * signals], 0 * signals + actions[node], signals)
            targets = meet(step + bool(horizon), beliefs)
            edges.update(zip(((node, signal) for signal in signals.tolist()), targets, strict=True))
    return Graph(actions, edges, starts)


def as_table(graph: Graph, process: Process) -> "pl.DataFrame":
    """A row an edge. A node of a horizon's last step has one row, with no observation."""
    from markova.mdp.to_table import blankable, label_series

    last = set(range(len(graph.actions))) - {node for node, _ in graph.edges}
    rows = sorted(
        [(*edge, target) for edge, target in graph.edges.items()] + [(node, 0, -1) for node in last]
    )
    nodes, signals, targets = np.array(rows).T
    _, sights, parts = process.signals
    ends = targets < 0
    columns = {
        "node": nodes,
        "action": label_series(process.actions)[np.array(graph.actions)[nodes]],
        "observation": blankable(process.observations)[np.where(ends, -1, sights[signals])],
    }
    if process.visible is not None:
        columns["visible"] = blankable(process.visible.labels)[np.where(ends, -1, parts[signals])]
    return frame_of(columns | {"next": [None if target < 0 else target for target in targets.tolist()]})
