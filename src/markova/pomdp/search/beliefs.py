"""The beliefs that follow an action, and the nodes that hold them. Equal beliefs share a node."""

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.search.shelves import best_row, product
from markova.pomdp.search.store import NODES, NONE, VISITS, WORK, Record
from markova.pomdp.task import Rows, wide

_NEGLIGIBLE = 1e-280  # smaller probabilities would underflow
_SAME = 1e-13  # beliefs this close differ only by rounding


@kernel(borrow=True)
def successors(
    states: Array,
    chances: Floats,
    offset: int,
    moves: Rows,
    signals: Rows,
    dense: Floats,
    reached: Array,
    tallies: Array,
    seen: Array,
    next_states: Array,
    next_chances: Floats,
    used: Integers,
) -> int:
    """Bayes' rule for all signals of the action whose rows begin at `offset`. Returns how many can occur.

    They are listed in `seen`, always in the same order, and their tallies say where their beliefs are.
    """
    used[VISITS] += 1
    found = count = work = 0
    for at in range(len(states)):
        row = np.uint64(offset + states[at])
        for move in range(moves.starts[row], moves.starts[row + np.uint64(1)]):
            state, chance = moves.columns[move], chances[at] * moves.entries[move]
            work += 1
            if chance > _NEGLIGIBLE:
                if dense[state] == 0:
                    reached[found] = state
                    found += 1
                dense[state] += chance
    for state in reached[:found]:
        row = np.uint64(offset + state)
        for entry in range(signals.starts[row], signals.starts[row + np.uint64(1)]):
            tally, chance = tallies[signals.columns[entry]], dense[state] * signals.entries[entry]
            if chance > _NEGLIGIBLE:
                if tally["visit"] != used[VISITS]:
                    tally["visit"], tally["chance"], tally["last"] = used[VISITS], 0.0, 0
                    seen[count] = signals.columns[entry]
                    count += 1
                tally["chance"] += chance
                tally["last"] += 1
    total = 0
    for signal in seen[:count]:
        tally = tallies[signal]
        tally["first"], tally["last"], total = total, total, total + tally["last"]
    for state in reached[:found]:
        row = np.uint64(offset + state)
        for entry in range(signals.starts[row], signals.starts[row + np.uint64(1)]):
            tally, chance = tallies[signals.columns[entry]], dense[state] * signals.entries[entry]
            if chance > _NEGLIGIBLE:
                place = np.uint32(tally["last"])
                next_states[place], next_chances[place] = state, chance / tally["chance"]
                tally["last"] += 1
        dense[state] = 0.0
    used[WORK] += 100 + 2 * work + 8 * total
    return count


@kernel(borrow=True)
def node_of(
    nodes: Array,
    states: Array,
    chances: Floats,
    buckets: Array,
    dense: Floats,
    used: Integers,
) -> int:
    """The node with the same belief as the first unused one, or else that one, which is then in use."""
    number = used[NODES]
    first, last, key = nodes[number]["first"], nodes[number]["last"], 0.0
    for entry in range(first, last):
        dense[states[entry]] = chances[entry]
        key += chances[entry] * ((wide(states[entry]) + 1) ** 2 * 2654435761 % 4294967291)
    bucket = wide(key + 0.318) % len(buckets)  # the offset keeps round keys off a border
    other = wide(buckets[bucket])
    while other != NONE:
        distance = 0.0 if nodes[other]["last"] - nodes[other]["first"] == last - first else 1.0
        for entry in range(nodes[other]["first"], nodes[other]["last"]):
            distance += abs(dense[states[entry]] - chances[entry]) + (dense[states[entry]] == 0)
            if distance > _SAME:
                break
        if distance <= _SAME:
            break
        other = wide(nodes[other]["collision"])
    for entry in range(first, last):
        dense[states[entry]] = 0.0
    if other != NONE:
        return other
    nodes[number]["collision"], buckets[bucket] = buckets[bucket], number
    used[NODES] += 1
    return number


@kernel(borrow=True)
def open_node(
    node: Record, arms: Array, states: Array, chances: Floats, rewards: Floats, below: Floats, above: Floats
) -> None:
    """Give a new node, whose belief this is, the bounds that need no search."""
    node["lower"], node["vector"] = best_row(below, states, chances)
    node["upper"], node["gain"], node["vectors"], node["point"] = -np.inf, 0.0, 0, NONE
    for action in range(len(arms)):
        arm = arms[action]
        arm["reward"] = product(rewards[action], states, chances)
        arm["upper"] = product(above[action], states, chances)
        arm["lower"], arm["first"], arm["last"], arm["visit"] = -np.inf, 0, 0, 0
        node["upper"] = max(node["upper"], arm["upper"])
