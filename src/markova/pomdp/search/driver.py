"""Run the search until the gap closes, the time or the memory is spent, or the user presses Ctrl-C."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from markova.data.arrays import Floats, Integers, Seed
from markova.engines.draws import streams
from markova.pomdp.clock import Clock
from markova.pomdp.policy import Found, Policy
from markova.pomdp.search.beliefs import node_of
from markova.pomdp.search.blocks import find_blocks
from markova.pomdp.search.shelves import COLUMNS
from markova.pomdp.search.store import Store, reserve
from markova.pomdp.search.trials import explore
from markova.pomdp.search.upkeep import WORK, policy_groups, refreshed, stock, tidy
from markova.pomdp.task import Task

_DEEPEST = 10_000
_BYTES_A_SECOND = 2e9  # a cautious rate for copying the policy out, for which time is set aside
P = np.array([0.5, 0.1, 0.5, 0.1, 1.0])


@dataclass(frozen=True)
class Limits:
    """When to stop, besides the clock."""

    gap: float
    memory: float  # in bytes
    seed: Seed


def search(
    task: Task, blind: Floats, ceilings: Floats, floor: float, limits: Limits, clock: Clock, *, layered: bool
) -> Found:
    """Close in on the start's value from the bounds `blind` and `ceilings`, a vector an action each.

    No policy earns less than `floor` in any state. In a `layered` task, no vector spans two blocks.
    """
    blocks, spanning = find_blocks(task, loose_start=not layered)
    order = np.argsort(blocks, kind="stable")
    task = task.renumbered(order)
    store = reserve(
        task, blocks[order], spanning, np.ascontiguousarray(ceilings[:, order]), floor, limits.memory
    )
    states, chances = task.roots.indices.astype(np.uint32), task.roots.data
    roots = np.array([node_of(store, states[a:b], chances[a:b]) for a, b in pairwise(task.roots.indptr)])
    shares, nodes = task.roots.sum(axis=1), store.tree.nodes
    list(stock(store, blind[:, order], len(store.world.spans) - (not spanning)))
    list(refreshed(store, roots))

    def bounds() -> tuple[float, float]:
        return float(shares @ nodes["lower"][roots]), float(shares @ nodes["upper"][roots])

    stopped = "memory"
    try:
        for _ in _steps(store, roots, shares, limits.seed):
            lower, upper = bounds()
            clock.note(lower, upper)
            spare = 8 * store.counts["values"][0] / _BYTES_A_SECOND
            if upper - lower <= limits.gap or clock.elapsed + spare >= clock.seconds:
                stopped = "gap" if upper - lower <= limits.gap else "seconds"
                break
    except KeyboardInterrupt:
        stopped = "interrupt"
    if os.environ.get("DBG"):
        print(
            len(store.world.spans),
            spanning,
            store.counts[["nodes", "plans", "points", "trials"]],
            store.vectors.used[2],
            store.points.used[2],
            round(clock.history[0][0], 3),
            end=" ",
        )
    return Found([Policy(policy_groups(store, roots, order), task.size, floor)], *bounds(), "search", stopped)


def _steps(store: Store, roots: Integers, shares: Floats, seed: Seed) -> Iterator[None]:
    """Work in short stretches until the store is full. Their length does not depend on the clock."""
    path, stream, work, kept = np.empty(_DEEPEST, np.int64), streams(seed, 1)[0], 2000, 0
    yield
    while True:
        nodes, fits = store.counts["nodes"][0], explore(store, roots, shares, path, stream, work, P)
        yield
        work, shelved = min(WORK, work + work // 4), store.vectors.used[COLUMNS] + store.points.used[COLUMNS]
        if not fits and shelved <= 1.05 * kept:
            return
        if not fits or shelved > 1.3 * kept + 64 + nodes // 8:
            yield from tidy(store)
            kept = store.vectors.used[COLUMNS] + store.points.used[COLUMNS]
