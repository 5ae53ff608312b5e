"""The one loop that runs every step, at every temperature, and tunes step sizes in warm-up."""

import math
from typing import Any

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.mcmc.hamiltonian import find_step, hmc, nuts
from markova.mcmc.metropolis import propose, walk
from markova.mcmc.moves import Kind
from markova.mcmc.slices import slices
from markova.mcmc.target import (
    DENSITY,
    EVALUATIONS,
    JACOBIAN,
    KNOWN,
    LEVEL,
    NOTHING,
    SLOPE,
    VALUE,
    Target,
    X,
    constrain,
    copy,
    evaluate,
    inner,
)
from markova.mcmc.tempering import swap

FIXED, TUNING, REFINING = 0, 1, 2  # phases
_LONGEST_ARC = 1.2  # three such steps just pass half an orbit, where NUTS turns
_ROUGH = 5.0  # an error in energy that a well-tuned step does not make on a normal target


@kernel(borrow=True)
def run(
    target: Target,
    moves: Array,
    places: Integers,
    tunings: Floats,
    points: Floats,
    ladder: Floats,
    stream: Array,
    work: Floats,
    phase: int,
    thin: int,
    wanted: int,
    values: Floats,
    records: Array,
    trace: Floats,
) -> None:
    """Make a draw for each record, of `thin` sweeps. `values` and `trace` are filled if they have room."""
    for draw in range(len(records)):
        record, before, divergent = records[draw], target.tallies[EVALUATIONS], False
        for _ in range(thin):
            for level in range(len(points) - 1, -1, -1):  # the record is left as the coldest wrote it
                record.divergent, record.energy = False, math.nan
                for move in moves[level]:
                    block, tuning = places[move.first : move.first + move.size], tunings[level, move.offset :]
                    _apply(target, move, block, tuning, points[level], work, stream, record, phase)
                if len(points) > 1:
                    _refresh(target, points[level], VALUE)
            divergent |= record.divergent
            if len(points) > 1:
                swap(moves, points, ladder, stream)
        if len(trace):
            for level in range(len(points)):
                _refresh(target, points[level], wanted)
                copy(points[level], trace[draw, level])
        if len(values):
            known = target.hooks[DENSITY, 1] != 0
            _refresh(target, points[0], VALUE if known else NOTHING)
            constrain(target, points[0])
            copy(target.table[X], values[draw])
            record.log_density = points[0, LEVEL] - points[0, JACOBIAN] if known else math.nan
        record.divergent, record.evaluations = divergent, target.tallies[EVALUATIONS] - before


@kernel(inline=True)  # compiled apart, all that it calls would be optimised once more
def _apply(
    target: Target,
    move: Any,
    block: Integers,
    tuning: Floats,
    point: Floats,
    work: Floats,
    stream: Array,
    record: Any,
    phase: int,
) -> None:
    kind = move.kind
    hamiltonian = kind == Kind.NUTS or kind == Kind.HMC
    _refresh(
        target, point, SLOPE if hamiltonian else NOTHING if kind == Kind.GIBBS and move.power == 1 else VALUE
    )
    if hamiltonian and move.tuned == 0:
        find_step(target, move, block, tuning, point, work, stream)
        move.tuned = 1
    copy(point, work[0])
    for _ in range(move.repeats):
        chance, error = 1.0, 0.0
        if kind == Kind.NUTS:
            chance, error = nuts(target, move, block, tuning, point, work, stream, record)
        elif kind == Kind.HMC:
            chance, error = hmc(target, move, block, tuning, point, work, stream, record)
        elif kind == Kind.SLICE:
            slices(target, move, block, tuning, point, work[0], stream)
        elif move.hook:
            chance = propose(target, move, block, point, work[0], stream)
        else:
            chance = walk(target, move, block, tuning, point, work, stream)
        move.tried += 1
        move.accepted += chance
        if phase != FIXED and move.aim > 0:
            _tune(move, chance, error if phase == REFINING else 0.0)


@inner
def _tune(move: Any, chance: float, error: float) -> None:
    """Robbins and Monro's update of the step size. A rough path foretells divergences, and raises the aim."""
    if _ROUGH < error < math.inf and move.tuned > 10:
        move.aim = max(move.aim, min(1 - 0.7 * (1 - move.aim), 0.94 if error < 20 * _ROUGH else 0.99))
    move.tuned += 1
    root = math.sqrt(move.tuned + 2.0)
    gain = 0.55 / (root * math.sqrt(root) * math.sqrt(move.aim * (1 - move.aim)))
    move.step = min(
        max(move.step * math.exp(gain * (chance - move.aim)), 1e-100), _LONGEST_ARC if move.orbits else 1e6
    )


@inner
def _refresh(target: Target, point: Floats, wanted: int) -> None:
    if point[KNOWN] < wanted:
        evaluate(target, point, wanted)
        if point[LEVEL] == -math.inf:
            raise InputError(
                "A step reached a point where the density is zero, or where it or its gradient is NaN. "
                "Check that each conditional belongs to log_density."
            )
