"""Bellman backups at one belief. An action is looked at only while its upper bound leaves it a chance."""

import numpy as np

from markova.data.arrays import Array
from markova.data.compiled import kernel
from markova.pomdp.search.beliefs import successors
from markova.pomdp.search.shelves import best_row, product, raise_lower, sawtooth
from markova.pomdp.search.store import EDGES, LINKS, NONE, POINTS, VALUES, VECTORS, VISITS, WORK, Store


@kernel(borrow=True)
def refine(store: Store, number: int, action: int, from_above: bool) -> None:
    """Bring the lower bound of an arm up to date, and `from_above` its upper bound too."""
    node, arm, used = store.nodes[number], store.arms[number, action], store.used
    own, dense = slice(node["first"], node["last"]), store.dense
    count = successors(
        store.states[own],
        store.chances[own],
        action * len(dense),
        store.moves,
        store.signals,
        dense,
        store.reached,
        store.tallies,
        store.seen,
        store.next_states,
        store.next_chances,
        used,
    )
    is_new = arm["last"] == 0
    if is_new:
        arm["first"], arm["last"] = used[EDGES], used[EDGES] + count
        used[EDGES] += count
    lower = upper = 0.0
    for at in range(count):
        edge, signal = store.edges[arm["first"] + at], store.seen[at]
        tally, block = store.tallies[signal], store.targets[signal]
        own = slice(tally["first"], tally["last"])
        states, chances = store.next_states[own], store.next_chances[own]
        if is_new:
            edge["chance"], edge["signal"], edge["child"] = tally["chance"], signal, NONE
            edge["lower"], edge["vector"] = best_row(store.below, states, chances)
            edge["upper"], edge["vectors"], edge["points"] = np.inf, 0, 0
            used[WORK] += 2 * len(store.below) * len(states)
        first, shelf = store.blocks[block]["first"], store.shelves[2 * block]
        raise_lower(edge, states, chances, first, shelf, store.shelved, store.scores, used)
        if edge["child"] != NONE:
            edge["upper"] = min(edge["upper"], store.nodes[edge["child"]]["upper"])
        if from_above:
            if edge["points"] == 0:
                edge["upper"] = min(edge["upper"], best_row(store.above, states, chances)[0])
            for entry in range(len(states)):
                dense[states[entry]] = chances[entry]
            plane, shelf = product(store.corners, states, chances), store.shelves[2 * block + 1]
            known, seen = max(plane - edge["upper"], 0.0), edge["points"]
            gain = sawtooth(
                known, seen, dense, shelf, store.shelved, store.nodes, store.states, store.chances, used
            )
            edge["upper"], edge["points"] = min(edge["upper"], plane - gain), used[POINTS]
            for state in states:
                dense[state] = 0.0
        lower += edge["chance"] * edge["lower"]
        upper += edge["chance"] * edge["upper"]
    discount = store.trial[0]["discount"]
    arm["lower"] = arm["reward"] + discount * lower
    if upper < np.inf:
        arm["upper"] = min(arm["upper"], arm["reward"] + discount * upper)


@kernel(borrow=True)
def next_arm(arms: Array, visit: int, bar: float) -> int:
    """The action with the highest upper bound above `bar` that this visit has not refined, or NONE."""
    found = NONE
    for action in range(len(arms)):
        if arms[action]["visit"] != visit and arms[action]["upper"] > bar:
            found, bar = action, arms[action]["upper"]
    return found


@kernel(borrow=True)
def write_vector(store: Store, number: int, action: int) -> None:
    """Spell out, for the node's block, the value of taking this arm and going on with its best vectors."""
    arm, block = store.arms[number, action], store.blocks[store.nodes[number]["block"]]
    used, moves, signals, ahead = store.used, store.moves, store.signals, store.dense
    used[VISITS] += 1
    vector, likeliest = store.vectors[used[VECTORS]], 0.0
    vector["action"], vector["node"], vector["first"] = action, number, used[LINKS]
    vector["place"] = used[VALUES] - block["first"]
    for edge in store.edges[arm["first"] : arm["last"]]:
        tally = store.tallies[edge["signal"]]
        tally["visit"], tally["vector"], store.links[used[LINKS]] = (
            used[VISITS],
            edge["vector"],
            edge["vector"],
        )
        used[LINKS] += 1
        if edge["chance"] > likeliest:
            likeliest, store.blocks[store.targets[edge["signal"]]]["vector"] = edge["chance"], edge["vector"]
    offset, found = action * len(ahead), 0
    for origin in range(block["first"], block["first"] + block["width"]):
        total = 0.0
        for move in range(moves.starts[offset + origin], moves.starts[offset + origin + 1]):
            state = moves.columns[move]
            if ahead[state] == 0:  # not worked out yet, or quick to work out again
                for entry in range(signals.starts[offset + state], signals.starts[offset + state + 1]):
                    tally = store.tallies[signals.columns[entry]]
                    if tally["visit"] != used[VISITS]:
                        usual = store.blocks[store.targets[signals.columns[entry]]]["vector"]
                        tally["visit"], tally["vector"], store.links[used[LINKS]] = used[VISITS], usual, usual
                        used[LINKS] += 1
                    place = store.vectors[tally["vector"]]["place"] + state
                    ahead[state] += signals.entries[entry] * store.values[place]
                if ahead[state] != 0:
                    store.reached[found] = state
                    found += 1
            total += moves.entries[move] * ahead[state]
        store.values[used[VALUES]] = store.rewards[action, origin] + store.trial[0]["discount"] * total
        used[VALUES] += 1
    for state in store.reached[:found]:
        ahead[state] = 0.0
    vector["last"] = used[LINKS]
    used[WORK] += 4 * (
        moves.starts[offset + block["first"] + block["width"]] - moves.starts[offset + block["first"]]
    )
