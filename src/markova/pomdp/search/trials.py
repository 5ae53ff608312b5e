"""Walks from a first belief, down to where the bounds are close enough and back up with a backup a step.

Two kinds take turns. One follows the upper bound and the signal that adds most to the gap, which is what
makes the bounds meet. The other follows the policy so far, mostly, and draws its signals: it goes deeper and
finds good plans early. The trial is kept in the store, so a search can pause at any step.
"""

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.engines.draws import uniform
from markova.pomdp.search.backups import next_arm, refine, write_vector
from markova.pomdp.search.beliefs import node_of, open_node, successors
from markova.pomdp.search.shelves import raise_lower, shelve_point, shelve_vector
from markova.pomdp.search.store import (
    DEEPEST,
    ENTRIES,
    NODES,
    NONE,
    VALUES,
    VECTORS,
    VISITS,
    WORK,
    Record,
    Store,
)
from markova.pomdp.task import wide

_AIM = 0.7  # a trial ends where the discounted gap is this share of the first belief's
_DEEP_AIM = 0.2  # the same for a trial of the policy
_CURIOSITY = 0.2  # how often such a trial follows the upper bound
_SHARE = 0.5  # of the work goes to such trials


@kernel(borrow=True)
def advance(store: Store, work: int) -> None:
    """Go on until `used[WORK]` reaches `work`, a table is short of room, or the gap is closed."""
    trial, used, nodes, arms = store.trial[0], store.used, store.nodes, store.arms
    states, chances, shelved, margins = store.states, store.chances, store.shelved, store.margins
    edges, vectors, values, links = store.edges, store.vectors, store.values, store.links
    rooms = (len(nodes), len(states), len(edges), len(vectors), len(values), len(links), len(shelved))
    while used[WORK] < work:
        for table in range(len(rooms)):
            if used[table] + margins[table] > rooms[table]:
                return
        while trial["opened"] < max(used[NODES], len(store.roots)):
            number = wide(trial["opened"])
            node, block = nodes[number], store.blocks[nodes[number]["block"]]
            own = slice(node["first"], node["last"])
            open_node(node, arms[number], states[own], chances[own], store.rewards, store.below, store.above)
            node["sibling"], block["node"] = block["node"], number
            trial["opened"] += 1
            used[NODES] = max(used[NODES], number + 1)
        if trial["depth"] == NONE:
            used[WORK] += 4 * len(store.roots)
            store.path[0] = _begin(trial, nodes, store.roots, store.stream, used[WORK])
            if trial["depth"] == NONE:
                return
        number = wide(store.path[trial["depth"]])
        node, home = nodes[number], nodes[number]["block"]
        block, shelf, own = store.blocks[home], store.shelves[2 * home], slice(node["first"], node["last"])
        raise_lower(node, states[own], chances[own], block["first"], shelf, shelved, store.scores, used)

        luck = uniform(store.stream)
        hopeful = trial["rising"] == 0 and (trial["drawn"] == 0 or luck < _CURIOSITY)
        thorough = trial["rising"] == 0 and trial["drawn"] == 1
        used[VISITS] += 1
        visit, lower, upper, safest, boldest = used[VISITS], -np.inf, -np.inf, wide(0), wide(0)
        for _ in range(arms.shape[1]):
            action = next_arm(arms[number], visit, upper if hopeful else lower)
            if action == NONE:
                break
            arm = arms[number, action]
            arm["visit"] = visit
            refine(store, number, action, thorough or arm["upper"] > upper)
            if arm["lower"] > lower:
                lower, safest = arm["lower"], action
            if arm["upper"] > upper:
                upper, boldest = arm["upper"], action

        if lower - trial["least"] > node["lower"]:
            write_vector(store, number, safest)
            values = store.values[used[VALUES] - block["width"] : used[VALUES]]
            shelve_vector(values, block, shelf, shelved, nodes, states, chances, store.scores, used, margins)
            node["lower"], node["vector"] = lower, used[VECTORS] - 1
        if upper < node["upper"]:
            worthwhile, node["upper"] = upper + trial["least"] < node["upper"], upper
            if worthwhile and home < len(store.blocks) - 1:  # no signal leads to the last block
                points = store.shelves[2 * home + 1]
                shelve_point(number, points, shelved, nodes, states, chances, store.corners, used, margins)

        action, chosen = boldest if hopeful else safest, NONE
        edges = store.edges[arms[number, action]["first"] : arms[number, action]["last"]]
        is_open = node["upper"] - node["lower"] > trial["target"]
        if is_open and not trial["rising"] and trial["depth"] < trial["deepest"]:
            trial["target"] /= trial["discount"]
            chosen = _signal(edges, trial["target"], trial["drawn"], store.stream)
        if chosen == NONE:
            trial["depth"], trial["rising"] = trial["depth"] - 1, True
            continue
        edge = edges[chosen]
        if edge["child"] == NONE:
            successors(
                states[own],
                chances[own],
                action * len(store.dense),
                store.moves,
                store.signals,
                store.dense,
                store.reached,
                store.tallies,
                store.seen,
                store.next_states,
                store.next_chances,
                used,
            )
            tally, child = store.tallies[edge["signal"]], nodes[used[NODES]]
            child["block"], child["first"] = store.targets[edge["signal"]], used[ENTRIES]
            child["last"] = child["first"] + tally["last"] - tally["first"]
            for at in range(tally["last"] - tally["first"]):
                states[child["first"] + at] = store.next_states[tally["first"] + at]
                chances[child["first"] + at] = store.next_chances[tally["first"] + at]
            edge["child"] = node_of(nodes, states, chances, store.buckets, store.dense, used)
            if trial["opened"] < used[NODES]:
                used[ENTRIES] = child["last"]
        trial["depth"] += 1
        store.path[trial["depth"]] = edge["child"]


@kernel(borrow=True)
def _begin(trial: Record, nodes: Array, roots: Floats, stream: Array, work: int) -> int:
    """Unless the gap is closed, start a trial. Returns its first node."""
    gap = 0.0
    for root in range(len(roots)):
        gap += roots[root] * (nodes[root]["upper"] - nodes[root]["lower"])
    if gap <= trial["gap"]:
        return NONE
    trial["credit"] += (work - trial["work"]) * (_SHARE - trial["drawn"])
    trial["work"], trial["drawn"] = work, trial["credit"] > 0
    trial["number"] += 1
    trial["target"] = max(gap * (_DEEP_AIM if trial["drawn"] else _AIM), 0.9 * trial["gap"])
    trial["depth"], trial["rising"], trial["least"] = 0, False, 1e-3 * gap * max(1 - trial["discount"], 1e-3)
    trial["deepest"] = min(DEEPEST - 1, 50 + 4 * trial["number"])
    chosen, best = 0, -np.inf
    for root in range(len(roots)):
        score = _score(nodes[root], roots[root], trial["target"], trial["drawn"], stream)
        if score > best:
            chosen, best = root, score
    return chosen


@kernel(borrow=True)
def _signal(edges: Array, target: float, drawn: int, stream: Array) -> int:
    """The edge to follow, or NONE if all are within the target."""
    chosen, best = NONE, 0.0
    for at in range(len(edges)):
        score = _score(edges[at], edges[at]["chance"], target, drawn, stream)
        if score > best:
            chosen, best = at, score
    return chosen


@kernel(borrow=True)
def _score(bounds: Record, chance: float, target: float, drawn: int, stream: Array) -> float:
    """The weighted excess of the gap. Divided by an exponential draw, it wins in proportion to its size."""
    excess = chance * (bounds["upper"] - bounds["lower"] - target)
    return excess / -np.log(uniform(stream)) if drawn else excess
