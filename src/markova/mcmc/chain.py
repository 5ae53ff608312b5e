"""One chain's whole state, and `advance`, which is all that a worker needs to run."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats
from markova.mcmc import sweeps
from markova.mcmc.hamiltonian import work_rows
from markova.mcmc.moves import RECORD, Kind
from markova.mcmc.problem import Problem, apart
from markova.mcmc.target import INVALID
from markova.mcmc.warmup import retune, serial_blas, stage

_SMALL = 20  # coordinates, for which BLAS starts no threads anyway


@dataclass
class Chain:
    """Plain arrays and numbers. Those with a first axis have a row for each temperature."""

    points: Floats
    moves: Array
    tunings: Floats
    ladder: Floats
    anchor: Floats  # the centre and the precision of tempering's wide normal
    stream: Array
    generator: dict[str, Any] | None  # the state of the generator that the user's steps draw from
    window: tuple[Floats, ...] = ()  # the points from which the next metrics will be estimated
    done: int = 0  # draws, with warm-up
    invalid: int = 0  # evaluations since warm-up that gave NaN or +inf


class Chunk(NamedTuple):
    """A chain after some more draws, and those of them that came after warm-up."""

    chain: Chain
    values: Floats
    records: Array


def advance(problem: Problem, stop: int, chain: Chain) -> Chunk:
    """Run until `stop` draws are done. `chain` is left as it was, and where a run is cut changes nothing."""
    plan, size = problem.plan, problem.plan.layout.size
    changing = ("points", "moves", "tunings", "ladder", "stream")
    chain = replace(chain, **{name: apart(getattr(chain, name)) for name in changing})  # type: ignore[arg-type]
    generator = None
    if chain.generator is not None:
        generator = np.random.default_rng(0)
        generator.bit_generator.state = chain.generator
    depth = max((move["length"] for move in chain.moves[0] if move["kind"] == Kind.NUTS), default=0)
    work = np.empty((work_rows(depth) + 2, chain.points.shape[1]))[1:-1]
    kept = max(0, stop - max(chain.done, plan.warmup))
    values, records = np.empty((kept, size)), np.empty(kept, RECORD)
    with problem.target(chain.anchor, generator) as target:
        state = (
            target,
            chain.moves,
            plan.places,
            chain.tunings,
            chain.points,
            chain.ladder,
            chain.stream,
            work,
        )
        while chain.done < min(stop, plan.warmup):
            now = stage(plan, chain.done)
            count = min(now.end, stop) - chain.done
            trace = np.empty((count if now.traced else 0, *chain.points.shape))
            sweeps.run(*state, now.phase, plan.thin, plan.wanted, values[:0], np.empty(count, RECORD), trace)
            chain.done += count
            if now.traced:
                chain.window += (trace,)
                if chain.done == now.end:
                    with serial_blas() if size > _SMALL else nullcontext():
                        chain.window = retune(plan, chain, chain.window)
            if chain.done == plan.warmup:  # from here on, the tallies speak of the kept draws
                chain.moves["tried"] = chain.moves["accepted"] = target.tallies[INVALID] = 0
                chain.ladder[:], chain.window = 0, ()
        if kept:
            sweeps.run(*state, sweeps.FIXED, plan.thin, plan.wanted, values, records, np.empty((0, 0, 0)))
            chain.done, chain.invalid = stop, chain.invalid + int(target.tallies[INVALID])
    if generator is not None:
        chain.generator = dict(generator.bit_generator.state)
    return Chunk(chain, values, records)
