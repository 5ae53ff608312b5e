"""The stationary law of a walk that teleports (PageRank), with a guaranteed error bound.

With P the links' shares (a dead end's row is zero), d the damping and v the teleport law, the answer is
y / sum(y), where y = d P'y + v. Gauss-Seidel sweeps solve for y, and Anderson's method extrapolates from
the last three. Wherever a sweep starts, it leaves a residual of at most d |change of y| in L1, which puts
the answer within 2 residual / ((1 - d) sum(y)) of the truth. So the bound owes nothing to the extrapolation.
"""

import math

import numpy as np

from markova.data.arrays import Floats
from markova.data.compiled import kernel, prefetch
from markova.data.errors import ConvergenceError
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.engines.linear.teleport_links import AHEAD, Links, Nodes, Offsets, Span

_CACHED = 2**16  # nodes whose values stay in a core's own cache
_RUN = 64  # links that are added plainly; runs are added with compensation, so rounding ignores the degree
_ROUNDING = 32 * 2.0**-53  # relative, of one node's update: 16 + 2 additions, its shares and its scaling


def least_error(damping: float) -> float:
    """The part of the error bound that allows for rounding."""
    return 2 * _ROUNDING / (1 - damping)


def enough_sweeps(damping: float, tol: float) -> int:
    """Plain sweeps shrink the residual by d each, so they would have finished after so many."""
    return math.ceil(math.log(tol * (1 - damping) ** 3 / 100) / math.log(max(damping, 0.1))) + 2


def solve(links: Links, teleport: Floats, damping: float, tol: float) -> tuple[Floats, float, int]:
    """The scores by node, a bound of at most `tol` on their L1 error, and the sweeps that it took."""
    live, parts = links.live, [part for wave in links.waves for part in wave]
    jumps = np.zeros(len(links.starts) - 1)
    jumps[links.positions] = teleport
    landed = float(jumps[live:].sum())
    # A node's value is what it sends down a link, d y / weight. Its loops are solved for exactly.
    weight, gain = links.away + links.loop, damping / (links.away + (1 - damping) * links.loop)
    values, inflow = np.zeros(2 * live + 1), np.empty(len(jumps))
    np.multiply(jumps[:live], gain, out=values[:live])
    past_values, past_changes = np.zeros((2, 2, live))

    def gather(part: Span) -> None:
        _gather(links.starts, links.feeds, links.shares, jumps, gain, *part, values, inflow, live > _CACHED)

    def sweep(part: Span) -> Floats:
        gather(part)
        sums = np.empty(7)
        _measure(values, inflow, weight, past_changes[older], past_changes[1 - older], *part, sums)
        return sums

    def extrapolate(part: Span) -> None:
        _extrapolate(values, past_values[older], past_values[1 - older], *shares, *part)

    with progress("Ranking") as advance:
        for done in range(2 * enough_sweeps(damping, tol)):
            older = done % 2
            sums = [sums for wave in links.waves for sums in map_parts(sweep, wave)]
            change, mass, *products = sum(sums[1:], sums[0]).tolist()
            error = 2 * change / ((1 - damping) * (mass + landed)) + least_error(damping)
            advance(note=f"within {error:.0e}")
            if error <= tol:
                break
            # An extrapolation can stall, so it is used only while it keeps the pace of plain sweeps.
            on_pace = change <= 10 * damping**done
            shares = mixture(done, *products) if on_pace else (0.0, 0.0)
            map_parts(extrapolate, parts)
        else:
            raise ConvergenceError(f"Rounding stopped PageRank within {error:.1e}. Give a larger tol.")
    map_parts(gather, links.dead_ends)
    inflow[:live] *= weight / (links.away + (1 - damping) * links.loop)
    inflow /= inflow.sum()
    return inflow.take(links.positions), error, done + 1


def mixture(past: int, aa: float, ab: float, bb: float, ac: float, bc: float) -> tuple[float, float]:
    """The (x, y) that minimise |c + x a + y b|, from dot products; b needs one past sweep and a two."""
    determinant = aa * bb - ab * ab
    if past >= 2 and determinant > 1e-10 * aa * bb:
        return (bc * ab - ac * bb) / determinant, (ac * ab - bc * aa) / determinant
    return 0.0, -bc / bb if past and bb else 0.0


@kernel
def _gather(
    starts: Offsets,
    feeds: Nodes,
    shares: Floats,
    jumps: Floats,
    gain: Floats,
    first: int,
    last: int,
    values: Floats,
    inflow: Floats,
    far: bool,
) -> None:
    """Add up what reaches each node of a part, and pass it on at once."""
    live, one, two, three, four = np.uint64(len(gain)), np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    for row in range(np.uint64(first), np.uint64(last)):
        at, end = np.uint64(starts[row]), np.uint64(starts[row + one])
        total, lost = jumps[row], 0.0
        while at < end:
            stop = min(at + np.uint64(_RUN), end)
            a = b = c = d = 0.0
            while at < stop:
                if far:
                    for lane in range(4):
                        prefetch(values, feeds[at + np.uint64(AHEAD + lane)])
                if len(shares):
                    a += shares[at] * values[feeds[at]]
                    b += shares[at + one] * values[feeds[at + one]]
                    c += shares[at + two] * values[feeds[at + two]]
                    d += shares[at + three] * values[feeds[at + three]]
                else:
                    a += values[feeds[at]]
                    b += values[feeds[at + one]]
                    c += values[feeds[at + two]]
                    d += values[feeds[at + three]]
                at += four
            run, before = (a + b) + (c + d) + lost, total
            total += run
            lost = run - (total - before)
        inflow[row] = total
        if row < live:
            values[live + row] = total * gain[row]


@kernel(reorder=True)
def _measure(
    values: Floats,
    inflow: Floats,
    weight: Floats,
    older: Floats,
    newer: Floats,
    first: int,
    last: int,
    sums: Floats,
) -> None:
    """A sweep's L1 change, its mass and the products that `mixture` takes. The change replaces `older`."""
    live = np.uint64(len(weight))
    change = mass = aa = ab = bb = ac = bc = 0.0
    for row in range(np.uint64(first), np.uint64(last)):
        c = (values[live + row] - values[row]) * weight[row]
        a, b = older[row] - c, newer[row] - c
        older[row] = c
        change += abs(c)
        mass += inflow[row]
        aa += a * a
        ab += a * b
        bb += b * b
        ac += a * c
        bc += b * c
    sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], sums[6] = change, mass, aa, ab, bb, ac, bc


@kernel
def _extrapolate(
    values: Floats, older: Floats, newer: Floats, x: float, y: float, first: int, last: int
) -> None:
    """Start the next sweep from a mixture of the last three results. The latest replaces `older`."""
    live = np.uint64(len(older))
    for row in range(np.uint64(first), np.uint64(last)):
        latest = values[live + row]
        values[row] = max(latest + x * (older[row] - latest) + y * (newer[row] - latest), 0.0)
        older[row] = latest
