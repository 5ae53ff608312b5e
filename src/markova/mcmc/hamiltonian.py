"""HMC (Neal, 2011) and multinomial NUTS (Betancourt, 2017). Momenta are whitened, so their law is N(0, I).

Where warm-up finds the target close to a normal one, the drift between kicks follows that normal's orbit
exactly, and the kicks supply only the rest of the force (split HMC: Shahbaba and others, 2014). Steps can
then be far longer than the leapfrog's, which is the same scheme with straight drifts.

A *particle* is four rows of the work array: a point, its momentum, the force on it, and its whitened
position about the orbit's centre, which stays 0 for straight drifts.
"""

import math
from typing import Any

from markova.data.arrays import Array, Floats, Integers
from markova.mcmc.moves import row_of, shape
from markova.mcmc.target import (
    CENTRE,
    PRECISION,
    SLOPE,
    Target,
    accepts,
    copy,
    evaluate_inline,
    fill_normal,
    heated,
    inner,
    pasted,
    uniform,
)

Stride = tuple[float, float, float]

# Rows of the work array. A finished subtree waits in three rows of the stack for its sibling: its first
# momentum, its last, and their sum along it.
_AHEAD, _BEHIND, _SPARE, _CHOSEN, _FIRST, _SUM, _STACK = 0, 4, 8, 9, 10, 11, 12
_DIVERGENT = 1000.0  # an error in energy
_LONGEST = 1024  # leapfrog steps of HMC


def work_rows(depth: int) -> int:
    """How many rows of work a path of so many doublings needs."""
    return _STACK + 3 * (depth + 1)


@inner
def nuts(
    target: Target,
    move: Any,
    block: Integers,
    tuning: Floats,
    point: Floats,
    work: Floats,
    stream: Array,
    record: Any,
) -> tuple[float, float]:
    """Double a path until it turns back, and draw a point of it. Returns its acceptance and worst error."""
    size = len(block)
    start = record.energy = _launch(target, move, block, tuning, point, work, stream)
    for row in range(4):
        copy(work[_AHEAD + row, : size if row else len(point)], work[_BEHIND + row])
    step, cosine, sine = _stride(move, move.step)
    first, total = work[_FIRST, :size], work[_SUM, :size]
    copy(work[_AHEAD + 1, :size], total)
    weight, acceptance, worst, leaves, chosen_energy = 1.0, 0.0, 0.0, 0, start
    for depth in range(move.limit):
        near, far, sign = (_AHEAD, _BEHIND, 1.0) if uniform(stream) < 0.5 else (_BEHIND, _AHEAD, -1.0)
        momentum, added = work[near + 1, :size], 0.0
        _push(work, depth, work[far + 1, :size], momentum, total)  # the path so far is the new half's sibling
        for leaf in range(1 << depth):
            energy = _leap(target, move, block, tuning, work, near, (sign * step, cosine, sign * sine))
            leaves += 1
            if not energy - start < _DIVERGENT:
                record.divergent = True
                return acceptance / leaves, energy - start
            own = math.exp(min(start - energy, 600.0))
            added, acceptance, worst = added + own, acceptance + min(own, 1.0), max(worst, energy - start)
            if uniform(stream) * added < own:
                copy(work[near], work[_CHOSEN])
                chosen_energy = energy
            if depth and not leaf & 1:
                _push(work, 0, momentum, momentum, momentum)
                continue
            for at in range(size):
                first[at] = total[at] = momentum[at]
            level = 0
            while leaf >> level & 1:
                if _merge_turns(work, level, first, momentum, total):
                    return acceptance / leaves, worst
                level += 1
            if level < depth:
                _push(work, level, first, momentum, total)
        if uniform(stream) * weight < added:  # this favours the new half, which lies further away
            copy(work[_CHOSEN], point)
            record.energy = chosen_energy
        weight += added
        if _merge_turns(work, depth, first, momentum, total):
            break
    return acceptance / leaves, worst


@inner
def hmc(
    target: Target,
    move: Any,
    block: Integers,
    tuning: Floats,
    point: Floats,
    work: Floats,
    stream: Array,
    record: Any,
) -> tuple[float, float]:
    """Follow a path, whose length varies so that it cannot resonate, and accept its end or not."""
    start = energy = record.energy = _launch(target, move, block, tuning, point, work, stream)
    step, time = move.step * (0.8 + 0.4 * uniform(stream)), math.pi * (0.25 + 0.5 * uniform(stream))
    stride = _stride(move, step)
    for _ in range(move.length if move.length else math.ceil(min(time / step, _LONGEST))):
        energy = _leap_ahead(target, move, block, tuning, work, stride)
        if not energy - start < _DIVERGENT:
            record.divergent = True
            return 0.0, energy - start
    accepted, chance = accepts(start - energy, stream)
    if accepted:
        copy(work[_AHEAD], point)
        record.energy = energy
    return chance, energy - start


@inner
def find_step(
    target: Target, move: Any, block: Integers, tuning: Floats, point: Floats, work: Floats, stream: Array
) -> None:
    """Double or halve the step size until one leap has a fair chance, as a start for its tuning."""
    grew = False
    for trial in range(60):
        start = _launch(target, move, block, tuning, point, work, stream)
        fine = abs(_leap_ahead(target, move, block, tuning, work, _stride(move, move.step)) - start) < 0.5
        if fine and ((trial and not grew) or move.step > 0.5):
            return
        move.step *= 2.0 if fine else 0.5
        if grew and not fine:
            return
        grew = fine


@inner
def _launch(
    target: Target, move: Any, block: Integers, tuning: Floats, point: Floats, work: Floats, stream: Array
) -> float:
    """Give the point a fresh momentum, as the particle ahead, and return its energy."""
    size = len(block)
    copy(point, work[_AHEAD])
    fill_normal(work[_AHEAD + 1, :size], stream)
    centre, offset = row_of(tuning, size, move.room - 1), work[_SPARE, :size]
    if move.orbits:
        for at in range(size):
            offset[at] = (point[block[at]] - centre[at]) / tuning[at]
        shape(move, tuning, offset, work[_AHEAD + 3], True)
    else:
        for at in range(size):
            work[_AHEAD + 3, at] = 0.0
    return _kick(target, move, block, tuning, work, _AHEAD, 0.0)


@pasted
def _stride(move: Any, step: float) -> Stride:
    """A step, with the cosine and sine of its arc, or what stands for them on a straight line."""
    return (step, math.cos(step), math.sin(step)) if move.orbits else (step, 1.0, step)


@inner
def _leap_ahead(
    target: Target, move: Any, block: Integers, tuning: Floats, work: Floats, stride: Stride
) -> float:
    return _leap(target, move, block, tuning, work, _AHEAD, stride)


@pasted
def _leap(
    target: Target,
    move: Any,
    block: Integers,
    tuning: Floats,
    work: Floats,
    particle: int,
    stride: Stride,
) -> float:
    """Half a kick, a drift, and half a kick. Returns the energy after them."""
    point, momentum, force, position = (
        work[particle],
        work[particle + 1],
        work[particle + 2],
        work[particle + 3],
    )
    (step, cosine, sine), orbits, drift = stride, float(move.orbits), work[_SPARE, : len(block)]
    diagonal = move.rank == 0
    for at in range(len(block)):
        pushed, place = momentum[at] + 0.5 * step * force[at], position[at]
        moved = (cosine - 1) * place + sine * pushed
        momentum[at], position[at] = cosine * pushed - sine * place, place + orbits * moved
        if diagonal:
            point[block[at]] += tuning[at] * moved
        else:
            drift[at] = moved
    if not diagonal:
        shape(move, tuning, drift, force, False)
        for at in range(len(block)):
            point[block[at]] += tuning[at] * force[at]
    evaluate_inline(target, point, SLOPE)
    return _kick(target, move, block, tuning, work, particle, 0.5 * step)


@pasted
def _kick(
    target: Target, move: Any, block: Integers, tuning: Floats, work: Floats, particle: int, time: float
) -> float:
    """Find the force on a particle that its drift leaves out, let it act, and return the energy."""
    point, momentum, force, position = (
        work[particle],
        work[particle + 1],
        work[particle + 2],
        work[particle + 3],
    )
    slope, plain = point[target.table.shape[1] :], move.rank == 0 and move.power == 1
    if not plain:
        _whitened_force(target.table, move, block, tuning, point, work[_SPARE, : len(block)], force)
    kinetic = 0.0
    for at in range(len(block)):  # few coordinates make loops costly to enter, so the usual case has one
        rest = (tuning[at] * slope[block[at]] if plain else force[at]) + position[at]
        pushed = momentum[at] + time * rest
        force[at], momentum[at] = rest, pushed
        kinetic += pushed * pushed
    return 0.5 * kinetic - heated(point, move.power)


@inner
def _whitened_force(
    table: Floats, move: Any, block: Integers, tuning: Floats, point: Floats, pull: Floats, force: Floats
) -> None:
    """The gradient of the tempered log-density, in the metric."""
    slope, power = point[table.shape[1] :], move.power
    for at in range(len(block)):
        place = block[at]
        pull[at] = power * tuning[at] * slope[place]
        if power < 1:
            towards = table[PRECISION, place] * (table[CENTRE, place] - point[place])
            pull[at] += (1 - power) * tuning[at] * towards
    shape(move, tuning, pull, force, False)


@pasted
def _push(work: Floats, level: int, first: Floats, last: Floats, total: Floats) -> None:
    row = _STACK + 3 * level
    for at in range(len(first)):
        work[row, at], work[row + 1, at], work[row + 2, at] = first[at], last[at], total[at]


@pasted
def _merge_turns(work: Floats, level: int, first: Floats, last: Floats, total: Floats) -> bool:
    """Join a subtree to its sibling. True if they turn back, or either does with the other's nearest leaf."""
    row = _STACK + 3 * level
    its_first, its_last, its_total = work[row], work[row + 1], work[row + 2]
    a = b = c = d = e = f = 0.0
    for at in range(len(first)):
        both, early, late = its_total[at] + total[at], its_total[at] + first[at], its_last[at] + total[at]
        a, b = a + both * its_first[at], b + both * last[at]
        c, d = c + early * its_first[at], d + early * first[at]
        e, f = e + late * its_last[at], f + late * last[at]
        first[at], total[at] = its_first[at], both
    return min(a, b, c, d, e, f) <= 0
