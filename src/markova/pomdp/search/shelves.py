"""The two bounds at a belief: from below the best vector, and from above the sawtooth through known points.

Both keep their items on a shelf for each block, oldest first, with the item's number in row 0. Whoever asks
remembers how many items it has seen, and only the newer ones are read.
"""

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.search.store import NONE, POINTS, SCORES, SHELVED, VECTORS, WORK, Record
from markova.pomdp.task import wide

_POINT_ROWS = 6  # its number, its node, and for its two likeliest states: the state, and gain / probability


@kernel(borrow=True, reorder=True)
def product(values: Floats, states: Array, chances: Floats) -> float:
    """The mean of `values` under a sparse belief."""
    total = 0.0
    for at in range(len(states)):
        total += chances[at] * values[states[at]]
    return total


@kernel(borrow=True)
def best_row(table: Floats, states: Array, chances: Floats) -> tuple[float, int]:
    """The highest mean of any row, and that row."""
    best, found = -np.inf, 0
    for row in range(len(table)):
        value = product(table[row], states, chances)
        if value > best:
            best, found = value, row
    return best, found


@kernel(borrow=True)
def _unseen(shelf: Record, shelved: Floats, seen: int) -> int:
    """The first column whose number is at least `seen`."""
    low, high = 0, wide(shelf["count"])
    while low < high:
        middle = (low + high) >> 1
        if shelved[shelf["start"] + middle] < seen:
            low = middle + 1
        else:
            high = middle
    return low


@kernel(borrow=True, reorder=True)
def raise_lower(
    known: Record,
    states: Array,
    chances: Floats,
    first: int,
    shelf: Record,
    shelved: Floats,
    scores: Floats,
    used: Integers,
) -> None:
    """Show a node or an edge the vectors that it has not seen. Row 1 + s - `first` holds their state s."""
    room, count, length = wide(shelf["room"]), wide(shelf["count"]), len(states)
    column = _unseen(shelf, shelved, known["vectors"])
    used[WORK] += (count - column + 16) * length // 4
    while column < count:
        width, start = min(SCORES, count - column), shelf["start"] + column
        origin = start + (1 - first) * room
        for at in range(width):
            scores[at] = 0.0
        for entry in range(0, length - 3, 4):  # four states a pass, which spares loads and stores
            a, b, c, d = chances[entry], chances[entry + 1], chances[entry + 2], chances[entry + 3]
            w = np.uint64(origin + states[entry] * room)
            x = np.uint64(origin + states[entry + 1] * room)
            y = np.uint64(origin + states[entry + 2] * room)
            z = np.uint64(origin + states[entry + 3] * room)
            for i in range(np.uint64(width)):
                scores[i] += a * shelved[w + i] + b * shelved[x + i] + c * shelved[y + i] + d * shelved[z + i]
        for entry in range(length & ~3, length):
            a, w = chances[entry], np.uint64(origin + states[entry] * room)
            for i in range(np.uint64(width)):
                scores[i] += a * shelved[w + i]
        for at in range(width):
            if scores[at] > known["lower"]:
                known["lower"], known["vector"] = scores[at], shelved[start + at]
        column += width
    known["vectors"] = used[VECTORS]


@kernel(borrow=True)
def sawtooth(
    best: float,
    seen: int,
    belief: Floats,
    shelf: Record,
    shelved: Floats,
    nodes: Array,
    states: Array,
    chances: Floats,
    used: Integers,
) -> float:
    """How far the points from number `seen` on put a dense belief below the corners' plane, or `best`.

    By convexity a point passes on its gain times the largest share of it that the belief contains.
    """
    room, start = np.uint64(shelf["room"]), np.uint64(shelf["start"])
    owners, one, one_key = start + room, start + room * np.uint64(2), start + room * np.uint64(3)
    two, two_key = start + room * np.uint64(4), start + room * np.uint64(5)
    oldest, work = _unseen(shelf, shelved, seen), 0
    for column in range(shelf["count"] - 1, oldest - 1, -1):  # new points tend to be the best
        i = np.uint64(column)
        first = belief[np.uint32(shelved[one + i])] * shelved[one_key + i]
        if min(first, belief[np.uint32(shelved[two + i])] * shelved[two_key + i]) <= best:
            continue
        node = nodes[np.uint32(shelved[owners + i])]
        gain, share = node["gain"], 1.0
        for entry in range(np.uint64(node["first"]), np.uint64(node["last"])):
            work += 1
            if belief[states[entry]] < share * chances[entry]:
                share = belief[states[entry]] / chances[entry]
                if share * gain <= best:
                    break
        best = max(best, share * gain)
    used[WORK] += 2 * (work + shelf["count"] - oldest)
    return best


@kernel(borrow=True)
def _repack(shelf: Record, rows: int, shelved: Floats, used: Integers, margins: Integers) -> None:
    """Drop the columns whose number is NONE, and move a shelf that stays crowded to twice the room."""
    start, room, count = shelf["start"], wide(shelf["room"]), wide(shelf["count"])
    kept = 0
    for column in range(count):
        kept += shelved[start + column] != NONE
    if 3 * kept >= 2 * room:
        shelf["start"], shelf["room"] = used[SHELVED], 2 * room + 8
        used[SHELVED] += rows * shelf["room"]
        margins[SHELVED] = max(margins[SHELVED], 6 * rows * shelf["room"])
    for row in range(rows - 1, -1, -1):
        place = shelf["start"] + row * shelf["room"]
        for column in range(count):
            if shelved[start + column] != NONE:
                shelved[place] = shelved[start + row * room + column]
                place += 1
    shelf["count"] = kept


@kernel(borrow=True)
def shelve_vector(
    values: Floats,
    block: Record,
    shelf: Record,
    shelved: Floats,
    nodes: Array,
    states: Array,
    chances: Floats,
    scores: Floats,
    used: Integers,
    margins: Integers,
) -> None:
    """Add the next vector. A full shelf first loses those that are best at none of the block's nodes."""
    if shelf["count"] == shelf["room"]:
        # The numbers must stay in order for the searches, so a half marks those in use.
        number, start = block["node"], shelf["start"]
        while number != NONE:
            node = nodes[number]
            own = slice(node["first"], node["last"])
            raise_lower(node, states[own], chances[own], block["first"], shelf, shelved, scores, used)
            column = _unseen(shelf, shelved, node["vector"])
            if column < shelf["count"] and shelved[start + column] == node["vector"]:
                shelved[start + column] += 0.5
            number = node["sibling"]
        for place in range(start, start + shelf["count"]):
            whole = wide(shelved[place])
            shelved[place] = NONE if whole == shelved[place] else whole
        _repack(shelf, 1 + len(values), shelved, used, margins)
    place = shelf["start"] + shelf["count"]
    shelved[place] = used[VECTORS]
    for state in range(len(values)):
        shelved[place + (1 + state) * shelf["room"]] = values[state]
    shelf["count"] += 1
    used[VECTORS] += 1


@kernel(borrow=True)
def _describe(
    node: Record, place: int, room: int, shelved: Floats, states: Array, chances: Floats, corners: Floats
) -> None:
    """Work out a node's gain, and the rows by which most beliefs can tell that it is of no use to them."""
    own = slice(node["first"], node["last"])
    node["gain"] = max(product(corners, states[own], chances[own]) - node["upper"], 0.0)
    one = two = node["first"]
    for entry in range(node["first"] + 1, node["last"]):
        if chances[entry] > chances[one]:
            one, two = entry, one
        elif chances[entry] > chances[two] or two == one:
            two = entry
    shelved[place + 2 * room], shelved[place + 3 * room] = states[one], node["gain"] / chances[one]
    shelved[place + 4 * room], shelved[place + 5 * room] = states[two], node["gain"] / chances[two]


@kernel(borrow=True)
def shelve_point(
    number: int,
    shelf: Record,
    shelved: Floats,
    nodes: Array,
    states: Array,
    chances: Floats,
    corners: Floats,
    used: Integers,
    margins: Integers,
) -> None:
    """Add a node's new upper bound. A full shelf first lowers its corners, and loses its outdated points."""
    start, room = shelf["start"], wide(shelf["room"])
    if shelf["count"] == room:
        for place in range(start, start + room):
            node = nodes[wide(shelved[place + room])]
            if node["last"] - node["first"] == 1:
                corners[states[node["first"]]] = min(corners[states[node["first"]]], node["upper"])
        for place in range(start, start + room):
            node = nodes[wide(shelved[place + room])]
            if shelved[place] == node["point"]:
                _describe(node, place, room, shelved, states, chances, corners)
            if shelved[place] != node["point"] or node["gain"] == 0:
                shelved[place] = NONE
        _repack(shelf, wide(_POINT_ROWS), shelved, used, margins)
    place, room = shelf["start"] + shelf["count"], wide(shelf["room"])
    shelved[place], shelved[place + room], nodes[number]["point"] = used[POINTS], number, used[POINTS]
    _describe(nodes[number], place, room, shelved, states, chances, corners)
    shelf["count"] += 1
    used[POINTS] += 1
