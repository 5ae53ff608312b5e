"""A graph's links, laid out for Gauss-Seidel sweeps that give the same result on any number of threads.

Nodes are put in sweep order: hubs first, so that the values read most share cache lines; then the others as
they came, so that local links stay local, in the direction that most links take; dead ends last, for they
feed nothing and need one pass only.
The order is cut into parts and the parts into waves. The parts of a wave run side by side. Values live in
one array, last sweep's half before this sweep's, and each link points to the newest value that is sure to be
there: this sweep's if its source is in an earlier wave or earlier in its own part.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.parallel import map_parts, spans, thread_count

Nodes = NDArray[np.uint32]
Offsets = NDArray[np.int64]
Span = tuple[int, int]

MOST_NODES, MOST_LINKS = 2**29, 2**31  # so that padded rows can be counted in 32 bits
AHEAD = 64  # how many links early a sweep asks memory for a value
LANES = 4  # rows are padded to a multiple of this, which makes their ends easier to predict
_PART = 100_000  # links; a smaller part does not repay a thread
_EARLY = 24  # and how many links early the sort asks for a slot
_WAVE = 8  # parts


@dataclass(frozen=True)
class Links:
    """The links into each node, by position in sweep order. Loops are kept apart."""

    positions: Nodes  # of each node
    live: int  # how many nodes are not dead ends
    starts: Offsets  # the links into position i are starts[i]:starts[i + 1]
    feeds: Nodes  # where each link reads its source's value; padding reads a zero after both halves
    shares: Floats  # each link's part of its source's weight; empty when all links weigh the same
    away: Floats  # what the links that leave a live node add up to, in links or in shares
    loop: Floats  # and its loops
    waves: list[list[Span]]
    dead_ends: list[Span]
    links_in: Nodes  # by node, loops included
    links_out: Nodes

    def only(self, nodes: Integers) -> "Links":
        """The same graph without the other nodes, which must have no links."""
        positions, links_in, links_out = (
            a.take(nodes) for a in (self.positions, self.links_in, self.links_out)
        )
        return replace(self, positions=positions, links_in=links_in, links_out=links_out)


def arrange(sources: Array, targets: Array, weights: Floats | None, size: int) -> Links:
    """Sort the links of a graph of `size` nodes by target. Weights are finite and not negative."""
    # A stable counting sort: its result does not depend on how many pieces share the work.
    pieces = spans(len(sources), max(_PART, size), most=thread_count())
    tallies = np.zeros((len(pieces), 3, size), np.uint32)
    drift = sum(map_parts(lambda i: _tally(sources, targets, *pieces[i], tallies[i]), range(len(pieces))))
    leaving, arriving, loops = tallies.sum(axis=0, dtype=np.uint32)
    links_out = leaving + loops
    if weights is None:
        weights = totals = np.empty(0)
        away, loop, degrees = leaving, loops, links_out
    else:
        away, loop = _add_weights(sources, targets, weights, np.zeros((size, 2, 2))).sum(axis=2).T
        totals = away + loop
        degrees = np.where(totals > 0, links_out, 0)
        totals[degrees == 0] = 1
        away, loop = away / totals, loop / totals

    order, positions = np.empty(size, np.uint32), np.full(size + 1, size, np.uint32)
    starts, cursors = np.zeros(size + 1, np.int64), np.empty((len(pieces), size), np.uint32)
    live = _order(degrees, drift < 0, order, positions)
    _lay_rows(order, tallies, starts, cursors)
    feeds = np.full(starts[-1] + AHEAD, size, np.uint32)
    shares = np.zeros(starts[-1] if len(weights) else 0)
    map_parts(
        lambda piece: _place(
            sources, targets, weights, totals, *pieces[piece], cursors[piece], feeds, shares
        ),
        range(len(pieces)),
    )

    parts, dead_ends = _cut(starts, 0, live), _cut(starts, live, size)
    waves = [parts[first : first + _WAVE] for first in range(0, len(parts), _WAVE)]
    map_parts(
        lambda job: _point(starts, feeds, positions, live, *job),
        [(wave[0][0], *part) for wave in [*waves, dead_ends] for part in wave],
    )
    away, loop = (column.take(order[:live]).astype(float) for column in (away, loop))
    return Links(
        positions[:-1], live, starts, feeds, shares, away, loop, waves, dead_ends, arriving + loops, links_out
    )


def _cut(starts: Offsets, first: int, last: int) -> list[Span]:
    """Spans of positions with about as many links each, and an even number of them."""
    links = starts[last] - starts[first]
    count = 2 * min(int(links) // (2 * _PART), 4 * _WAVE)
    if not count:
        return [(first, last)]
    inner = np.searchsorted(starts, starts[first] + links * np.arange(1, count) // count)
    return list(pairwise([first, *inner.tolist(), last]))


@kernel
def _tally(sources: Array, targets: Array, first: int, last: int, tally: Nodes) -> int:
    """Count each node's links out, links in and loops; returns how many more lead up than down."""
    drift = 0
    for link in range(np.uint64(first), np.uint64(last)):
        source, target = np.uint32(sources[link]), np.uint32(targets[link])
        if source == target:
            tally[2, source] += 1
        else:
            tally[0, source] += 1
            tally[1, target] += 1
            drift += 1 if target > source else -1
    return drift


@kernel
def _add_weights(sources: Array, targets: Array, weights: Floats, sums: Floats) -> Floats:
    """sums[node, is a loop] gets a sum and what rounding took from it, so a hub's total is exact too."""
    for link in range(len(sources)):
        source, kind = sources[link], np.uint32(sources[link] == targets[link])
        before, weight = sums[source, kind, 0], weights[link]
        sums[source, kind, 0] = before + weight
        sums[source, kind, 1] += min(before, weight) - (before + weight - max(before, weight))
    return sums


@kernel
def _order(degrees: Nodes, backwards: bool, order: Nodes, positions: Nodes) -> int:
    """Group the nodes by how often their degree doubles the mean; returns how many are not dead ends."""
    links = live = 0
    for degree in degrees:
        links += degree
        live += degree > 0
    hub = 2 * (links // (live + (live == 0)) + 1)
    firsts = np.zeros(66, np.int64)
    for node, degree in enumerate(degrees):
        group = 63 + (degree == 0)
        while degree >= hub:
            degree >>= 1
            group -= 1
        positions[node] = group
        firsts[group + 1] += 1
    for group in range(65):
        firsts[group + 1] += firsts[group]
    for step in range(len(degrees)):
        node = len(degrees) - 1 - step if backwards else step
        position = firsts[positions[node]]
        firsts[positions[node]] += 1
        order[position] = node
        positions[node] = position
    return live


@kernel
def _lay_rows(order: Nodes, tallies: Nodes, starts: Offsets, cursors: Nodes) -> None:
    end = 0
    for position, node in enumerate(order):
        for piece in range(len(tallies)):
            cursors[piece, node] = end
            end += tallies[piece, 1, node]
        end += -end % LANES
        starts[position + 1] = end


@kernel
def _place(
    sources: Array,
    targets: Array,
    weights: Floats,
    totals: Floats,
    first: int,
    last: int,
    cursors: Nodes,
    feeds: Nodes,
    shares: Floats,
) -> None:
    for link in range(np.uint64(first), np.uint64(last)):
        source, target = np.uint32(sources[link]), np.uint32(targets[link])
        if link + np.uint64(2 * _EARLY) < last:
            prefetch(cursors, targets[link + np.uint64(2 * _EARLY)])
            prefetch(feeds, cursors[targets[link + np.uint64(_EARLY)]])
        if source != target:
            slot = np.uint64(cursors[target])
            cursors[target] += 1
            feeds[slot] = source
            if len(weights):
                shares[slot] = weights[link] / totals[source]


@kernel
def _point(
    starts: Offsets, feeds: Nodes, positions: Nodes, live: int, wave: int, first: int, last: int
) -> None:
    """Replace each link's source by the place of that source's newest value."""
    for slot in range(np.uint64(starts[first]), np.uint64(starts[last])):
        feeds[slot] = positions[feeds[slot]]
    for row in range(first, last):
        for quad in range(starts[row] // LANES, starts[row + 1] // LANES):
            for lane in range(LANES):
                source = feeds[np.uint64(quad * LANES + lane)]
                fresh = (source < wave) | ((first <= source) & (source < row))
                feeds[np.uint64(quad * LANES + lane)] = (
                    source + live * fresh + (source >= live) * (2 * live - source)
                )
