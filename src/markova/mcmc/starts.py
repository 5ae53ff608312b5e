"""Before the first draw: check the starts and the gradient, feel out the scales, and spread the chains."""

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError
from markova.engines.draws import streams
from markova.mcmc.chain import Chain
from markova.mcmc.differences import BATCH, check_gradient, either_side, evaluated
from markova.mcmc.methods import own_function
from markova.mcmc.moves import Kind
from markova.mcmc.problem import Plan, Problem
from markova.mcmc.target import (
    DENSITY,
    INVALID,
    KNOWN,
    LEVEL,
    NOTHING,
    SLOPE,
    Target,
    freed,
)
from markova.mcmc.tempering import COLUMNS
from markova.mcmc.warmup import first_moves, tuning_of

_MOST_PROBED = 200  # with more coordinates than this, gradients find the scales sooner


def started(
    problem: Problem, starts: Floats, count: int, spread: bool, rng: np.random.Generator
) -> list[Chain]:
    """`count` chains: one from each row of `starts`, or `spread` around its only row."""
    plan, size = problem.plan, problem.plan.layout.size
    free, scales = _freed(plan, starts), np.ones(size)
    problem.try_out()
    if DENSITY in problem.functions:
        with problem.target() as target:
            level, *_ = (_level_at_start(target, row, chain) for chain, row in enumerate(free))
            probed = plan.smooth & ~plan.sloped if size > _MOST_PROBED else plan.smooth
            scales[probed] = _scales(target, free[0], level, np.flatnonzero(probed))
            if spread:
                free = _spread(target, free[0], level, scales * plan.smooth, count, rng)
            if plan.wanted == SLOPE:
                # At a round start, such as 0, a wrong gradient is often right and a right one has a kink.
                trial = (
                    free if spread else _spread(target, free[0], level, 0.1 * scales * plan.smooth, 1, rng)
                )
                check_gradient(plan, target, trial[0], scales, rng)
                _check_slopes(plan, evaluated(target, free, SLOPE))
    free = np.broadcast_to(free, (count, size))
    anchor = np.zeros((2, size))
    if len(plan.powers) > 1:
        anchor[:] = free.mean(axis=0), 1 / (100 * scales**2 / plan.powers[-1] + free.var(axis=0))
    moves, width = first_moves(plan)
    chains = []
    for start, stream in zip(free, streams(rng, count), strict=True):
        points, tunings = np.zeros((len(moves), 2 * size + 4)), np.zeros((len(moves), width))
        points[:, :size], points[:, KNOWN] = start, NOTHING
        for row, tuning in zip(moves, tunings, strict=True):
            for move, step in zip(row, plan.steps, strict=True):
                own, members = tuning_of(move, tuning)
                own[:] = scales[step.on] / np.sqrt(move["power"])
                if move["kind"] == Kind.ENSEMBLE:
                    members[: move["rank"], :-1] = start[step.on] + own * rng.normal(
                        size=(move["rank"], len(own))
                    )
        random = any(own_function(step) is not None for step in plan.steps)
        generator = dict(np.random.PCG64(rng.integers(2**63, size=2)).state) if random else None
        chains.append(
            Chain(points, moves, tunings, np.zeros((len(moves), COLUMNS)), anchor, stream, generator)
        )
    return chains


def _freed(plan: Plan, starts: Floats) -> Floats:
    (low, high), free = plan.bounds, starts.copy()
    inside = np.where(plan.mapped, (low < starts) & (starts < high), (low <= starts) & (starts <= high))
    for chain, place in np.argwhere(~inside):
        raise InputError(
            f"Chain {chain} starts with {plan.layout.labels[place]} = {starts[chain, place]:g}, which is not "
            f"inside its bounds ({low[place]:g}, {high[place]:g})."
        )
    for place in np.flatnonzero(plan.mapped):
        free[:, place] = [freed(x, low[place], high[place]) for x in starts[:, place]]
    return free


def _level_at_start(target: Target, free: Floats, chain: int) -> float:
    level = evaluated(target, free[None])[0, LEVEL]
    if level == -np.inf:
        fault = "the log-density is NaN or +inf" if target.tallies[INVALID] else "the density is zero"
        raise InputError(f"Chain {chain} starts where {fault}. Start it where the log-density is finite.")
    return level


def _scales(target: Target, centre: Floats, level: float, places: Integers) -> Floats:
    """For each coordinate, how far the log-density must be followed until it has bent by about 1."""
    scales = np.ones(len(places))
    for first in range(0, len(places), BATCH):
        active = np.arange(first, min(first + BATCH, len(places)))
        for attempt in range(40):
            shifts = np.zeros((len(active), len(centre)))
            shifts[np.arange(len(active)), places[active]] = scales[active]
            drops = level - either_side(target, centre, shifts)
            # Beside a wall, the open side alone is measured.
            bends = np.abs(np.where(np.isinf(drops).any(axis=0), drops.min(axis=0), drops.sum(axis=0)))
            scales[active] *= np.clip(bends ** (-0.5 if attempt < 16 else -0.1), 1 / 8, 4)
            active = active[(bends < 0.25) | (bends > 4)]
            if not len(active):
                break
    return np.minimum(scales, 1e20)


def _spread(
    target: Target, centre: Floats, level: float, scales: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Points within two scales of the centre, drawn closer where the density is zero or vanishing."""
    shifts = rng.uniform(-2, 2, (count, len(centre))) * scales
    for _ in range(60):
        lost = evaluated(target, centre + shifts)[:, LEVEL] < level - 100 - 10 * len(centre) - abs(level)
        if not lost.any():
            break
        shifts[lost] *= rng.uniform(-0.7, 0.7, shifts[lost].shape)
    else:
        shifts[lost] = 0
    return centre + shifts


def _check_slopes(plan: Plan, points: Floats) -> None:
    size = plan.layout.size
    broken = ~np.isfinite(points[:, size : 2 * size]) & plan.sloped
    for chain, place in np.argwhere(broken):
        raise InputError(
            f"Chain {chain} starts where the gradient for {plan.layout.labels[place]} is not finite."
        )
