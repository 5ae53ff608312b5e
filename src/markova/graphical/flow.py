"""The minimum cut of a grid, by the two search trees of Boykov and Kolmogorov (2004).

Nodes are numbered row by row with a spare row at each end, so a neighbour is a fixed step away and needs no
test for the border: edges across it have no capacity.
"""

import numpy as np

from markova.data.arrays import Array, Flags, Floats
from markova.data.compiled import kernel

RIGHT, LEFT, DOWN, UP = range(4)  # `way ^ 1` is the way back
_FREE, _SOURCE, _SINK = range(3)
_ROOT, _ORPHAN = 4, 5  # in place of the way to a parent


def sink_side(capacities: Floats, excess: Floats, width: int) -> Flags:
    """The smallest sink side of a minimum cut. Both arrays are used up.

    `capacities` is (nodes, 4). A positive `excess` is an edge from the source, a negative one to the sink.
    """
    sides, parents, queued = np.zeros((3, len(excess)), np.uint8)
    stamps, (depths, active, orphans) = np.zeros(len(excess), np.int64), np.zeros((3, len(excess)), np.uint32)
    steps = np.array([1, -1, width, -width])
    _flow(capacities, excess, steps, sides, parents, queued, stamps, depths, active, orphans)
    return sides == _SINK


@kernel(inline=True)
def _beside(node: int, step: int) -> int:
    """Unsigned, which spares every look-up the test for a negative index."""
    return np.uint64(node) + np.uint64(step)  # type: ignore[return-value]


@kernel(borrow=True)
def _flow(
    capacities: Floats,
    excess: Floats,
    steps: Array,
    sides: Array,
    parents: Array,
    queued: Array,
    stamps: Array,
    depths: Array,
    active: Array,
    orphans: Array,
) -> None:
    count, head, tail, clock = len(excess), 0, 0, 0
    for place in range(steps[DOWN], count - steps[DOWN]):  # paths of one edge need no trees
        node = _beside(place, 0)
        for way in range(4):
            other = _beside(node, steps[way])
            amount = max(0.0, min(min(excess[node], -excess[other]), capacities[node, way]))
            excess[node] -= amount
            excess[other] += amount
            capacities[node, way] -= amount
            capacities[other, way ^ 1] += amount
    for place in range(count):
        if excess[place] != 0:
            sides[place] = _SOURCE if excess[place] > 0 else _SINK
            parents[place], depths[place], queued[place], active[tail], tail = _ROOT, 1, 1, place, tail + 1
    while head != tail:
        node, bridge = _beside(active[head], 0), -1
        side = sides[node]
        for way in range(4 if side != _FREE else 0):
            other = _beside(node, steps[way])
            if (capacities[node, way] if side == _SOURCE else capacities[other, way ^ 1]) > 0:
                if sides[other] == _FREE:
                    sides[other], parents[other] = side, way ^ 1
                    stamps[other], depths[other] = stamps[node], depths[node] + 1
                    if not queued[other]:
                        queued[other], active[tail], tail = 1, other, tail + 1 if tail + 1 < count else 0
                elif sides[other] != side:
                    bridge = way
                    break
                elif stamps[other] <= stamps[node] and depths[other] > depths[node]:
                    parents[other], stamps[other], depths[other] = way ^ 1, stamps[node], depths[node] + 1
        if bridge < 0:
            queued[node], head = 0, head + 1 if head + 1 < count else 0
            continue
        if side == _SINK:
            node, bridge = _beside(node, steps[bridge]), bridge ^ 1
        first, last, clock = 0, _augment(capacities, excess, steps, parents, orphans, node, bridge), clock + 1
        while first != last:
            node, first = _beside(orphans[first], 0), first + 1 if first + 1 < count else 0
            side, best, least = sides[node], _ORPHAN, count
            for way in range(4):
                other = _beside(node, steps[way])
                room = capacities[other, way ^ 1] if side == _SOURCE else capacities[node, way]
                if sides[other] == side and room > 0:
                    depth = _depth(steps, parents, stamps, depths, other, clock)
                    if depth < least:
                        best, least = way, depth
            if best != _ORPHAN:
                parents[node], stamps[node], depths[node] = best, clock, least + 1
                continue
            sides[node] = _FREE
            for way in range(4):
                other = _beside(node, steps[way])
                if sides[other] == side:
                    room = capacities[other, way ^ 1] if side == _SOURCE else capacities[node, way]
                    if room > 0 and not queued[other]:
                        queued[other], active[tail], tail = 1, other, tail + 1 if tail + 1 < count else 0
                    if parents[other] == way ^ 1:
                        parents[other], orphans[last] = _ORPHAN, other
                        last = last + 1 if last + 1 < count else 0


@kernel(borrow=True)
def _augment(
    capacities: Floats, excess: Floats, steps: Array, parents: Array, orphans: Array, start: int, bridge: int
) -> int:
    """Fill the path through the edge that leaves `start`. Returns how many nodes lost their parent."""
    amount, lost = capacities[start, bridge], 0
    for pushing in range(2):
        for sink in range(2):
            node = _beside(start, sink * steps[bridge])
            while parents[node] != _ROOT:
                way = parents[node] & 3
                parent = _beside(node, steps[way])
                tail, head, way = (node, parent, way) if sink else (parent, node, way ^ 1)
                if pushing:
                    capacities[tail, way] -= amount
                    capacities[head, way ^ 1] += amount
                    if capacities[tail, way] == 0:
                        parents[node], orphans[lost], lost = _ORPHAN, node, lost + 1
                else:
                    amount = min(amount, capacities[tail, way])
                node = parent
            if pushing:
                excess[node] += amount if sink else -amount
                if excess[node] == 0:
                    parents[node], orphans[lost], lost = _ORPHAN, node, lost + 1
            else:
                amount = min(amount, abs(excess[node]))
    capacities[start, bridge] -= amount
    capacities[_beside(start, steps[bridge]), bridge ^ 1] += amount
    return lost


@kernel(borrow=True)
def _depth(steps: Array, parents: Array, stamps: Array, depths: Array, start: int, clock: int) -> int:
    """How far a node is from its terminal, noted along the way; or too far, if it hangs from an orphan."""
    node, depth = start, 0
    while stamps[node] != clock:
        if parents[node] == _ORPHAN:
            return len(parents)
        if parents[node] == _ROOT:
            stamps[node], depths[node] = clock, 1
        else:
            node, depth = _beside(node, steps[parents[node]]), depth + 1
    depth += depths[node]
    node, left = start, depth
    while stamps[node] != clock:
        stamps[node], depths[node] = clock, left
        node, left = _beside(node, steps[parents[node]]), left - 1
    return depth
