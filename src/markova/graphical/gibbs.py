"""Marginals by Gibbs sampling, from chains that start far apart and must agree."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed, as_generator
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.engines.draws import streams
from markova.graphical.constraints import possible_assignment
from markova.graphical.graph import FactorGraph, favourites, owners
from markova.graphical.grid_updates import grid_walker
from markova.graphical.lattice import Lattice
from markova.graphical.updates import Walker, chunks

_MOST_R_HAT = 1.05


class Estimate(NamedTuple):
    """Marginals from random draws."""

    laws: Floats
    error: float  # the largest standard error among them
    converged: bool


def gibbs(model: FactorGraph | Lattice, sweeps: int, warmup: int, chains: int, seed: Seed) -> Estimate:
    """Converged means that several chains ran, and that split R-hat is under 1.05 for every state."""
    walker = Walker(model) if isinstance(model, FactorGraph) else grid_walker(model)
    random = as_generator(seed)
    states, sources = _starts(model, chains, random), streams(random, chains)
    counts, halves = np.zeros((2, chains, model.unary.size), np.uint32), (sweeps // 2, sweeps - sweeps // 2)

    def run(length: int, tallies: Array) -> None:
        def move(chain: int) -> None:
            stream = sources[chain].copy()  # neighbouring rows would share a cache line between threads
            walker.sweep(states[chain], length, stream, tallies[chain])
            sources[chain] = stream

        map_parts(move, range(chains))

    with progress("Sampling", warmup + sweeps) as advance:
        for length, tallies in zip((warmup, *halves), (counts[0], *counts), strict=True):
            tallies[:] = 0
            for part in chunks(length, len(states[0])):
                run(part, tallies)
                advance(part)
    shares = (counts / np.reshape(halves, (2, 1, 1))).reshape(2 * chains, -1)
    between, within = shares.var(axis=0, ddof=1), (shares * (1 - shares)).mean(axis=0)
    agreed = chains > 1 and bool(np.all(between <= (_MOST_R_HAT**2 - 1 + 1 / halves[0]) * within))
    error = float(np.sqrt(between.max() / len(shares)))
    return Estimate(counts.sum(axis=(0, 1)) / (chains * sweeps), error, agreed and sweeps >= 100)


def _starts(model: FactorGraph | Lattice, chains: int, random: np.random.Generator) -> list[Integers]:
    """All first states, all last states, and then random ones, each avoiding those of the chains before.

    So chains that cannot leave a mode, or cannot move at all, are seen to disagree.
    """
    unary = model.unary.ravel()
    firsts = (
        model.firsts if isinstance(model, FactorGraph) else np.arange(0, len(unary) + 1, model.unary.shape[2])
    )
    ranks = np.arange(len(unary)) - firsts[owners(firsts)]
    used, found = np.where(unary > -np.inf, 0, np.inf), []
    for chain in range(chains):
        ordered = chain < 2 and chains > 1
        taste = (chain - 0.5) * ranks / len(unary) if ordered else 0.9 * random.random(len(unary))
        if isinstance(model, FactorGraph):
            found.append(possible_assignment(model, taste - used))
        else:
            found.append(favourites(firsts, taste - used))
        used[firsts[:-1] + found[-1]] += 1
    return found
