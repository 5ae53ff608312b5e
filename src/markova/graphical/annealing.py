"""log Z by annealed importance sampling (Neal, 2001).

Runs start from independent variables and bring the factors in by degrees. A zero would kill nearly every run
at once, so it is a finite penalty until the last step, which drops the runs that still pay one.
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Seed
from markova.data.errors import ConvergenceError
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.engines.draws import streams
from markova.graphical.constraints import possible_assignment
from markova.graphical.graph import FactorGraph, finite_range, log_weight, normalised
from markova.graphical.updates import Walker, chunks

_PENALTY = 20.0  # how far below the smallest positive entry a zero stands, as a logarithm


class Annealed(NamedTuple):
    """The estimate of log Z with its standard error, and the weighted runs' marginals."""

    log_partition: float
    error: float
    laws: Floats
    converged: bool


def anneal(graph: FactorGraph, steps: int, runs: int, seed: Seed) -> Annealed:
    """Converged means that the runs' weights are worth a third of their number, and ten at least."""
    start = possible_assignment(graph, graph.unary)
    walker = Walker(graph._replace(logs=np.maximum(graph.logs, finite_range(graph.logs)[0] - _PENALTY)))
    final = Walker(graph)
    heats = np.linspace(0, 1, steps + 1) ** 2  # weights vary most while it is hot, so that part goes slowly
    rises, settling = np.diff(heats), max(1, steps // 10)

    def run(stream: Array) -> tuple[float, Array]:
        states, counts, stream = start.copy(), np.zeros(len(graph.unary), np.uint32), stream.copy()
        weight, done = 0.0, 0
        for length in chunks(steps, len(states)):
            part = slice(done, done + length)
            weight += (rises[part] * walker.temper(states, heats[part], stream, counts)).sum()
            done += length
        counts[:] = 0
        advance()
        if log_weight(graph, states) == -np.inf:
            return -np.inf, counts
        final.sweep(states, settling, stream, counts)
        return weight, counts

    with progress("Annealing", runs) as advance:
        logs, tallies = zip(*map_parts(run, streams(seed, runs)), strict=True)
    if max(logs) == -np.inf:
        raise ConvergenceError(
            "No annealing run ended where the model's zeros allow. Raise sweeps= or chains=."
        )
    weights = np.exp(np.array(logs) - max(logs))
    total = normalised(graph.firsts, graph.unary)[1].sum() + max(logs) + np.log(weights.mean())
    error = weights.std(ddof=1) / weights.mean() / np.sqrt(runs) if runs > 1 else np.inf
    weights /= weights.sum()
    laws = (
        np.sum([weight * counts for weight, counts in zip(weights, tallies, strict=True)], axis=0) / settling
    )
    return Annealed(
        float(total), float(error), laws, bool(1 / (weights @ weights) >= max(runs / 3, 10) - 1e-9)
    )
