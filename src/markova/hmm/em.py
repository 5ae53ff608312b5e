"""Baum-Welch (Baum and others, 1970): the statistics of each part of the data, added up, then maximised."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from markova.data.arrays import Floats
from markova.data.matrices import dense
from markova.data.parts import summed
from markova.engines.trellis import Expected, added, expectations
from markova.hmm import short, stationary_start
from markova.hmm.moves import Constant
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters, weighted_total
from markova.hmm.plan import Plan, Run, settled
from markova.hmm.scattered import Data, Scattered

# The log-likelihood, then sums for the start, the transitions and the emissions. `added` adds them up.
Statistics = tuple[float, Any, Any, Any]
Expect = Callable[[Parameters, bool], Statistics]  # if False, the log-likelihood alone will do

_HALVINGS = 12


def expect(data: Observed, parameters: Parameters, learning: bool = True) -> Statistics:
    """The E step on one part of the data."""
    if not learning:
        return parameters.log_likelihood(data), None, None, None
    _, moves, emissions = parameters

    def statistics(found: Expected) -> tuple[Floats, Any, Any] | None:
        start, stop = found.block.start, found.block.stop
        if start == stop:
            return None
        x = data.values if len(found.steps.rows) else data.x(start, stop)
        moved = moves.statistics(found.counts, None if data.drivers is None else data.drivers[start:stop])
        return found.firsts, moved, emissions.gathered(x, found.posterior, data.complete)

    totals, (firsts, moved, emitted) = expectations(parameters.trellis(data), statistics)
    return weighted_total(totals, data.shares), firsts, moved, emitted


def maximise(parameters: Parameters, statistics: Statistics, plan: Plan) -> Parameters:
    """The M step. A prior is data that is imagined, and so is added to the statistics."""
    (start, moves, emissions), (_, firsts, moved, emitted) = parameters, statistics
    firsts = added(firsts, plan.start_prior)
    if plan.move_prior is not None:
        layout = moves.transitions if isinstance(moves, Constant) else None
        imagined = plan.move_prior[layout.sources, layout.targets] if layout else plan.move_prior.T.ravel()
        moved = added(moved, moves.statistics(imagined[None], None))
    if plan.emission_prior is not None:
        emitted = added(emitted, emissions.gathered(*plan.emission_prior))
    if plan.start == "free":
        start = firsts / firsts.sum()
    if plan.moving and plan.start == "stationary" and isinstance(moves, Constant):
        start, moves = stationary_start.maximised(moves, moved, firsts)
    elif plan.moving:
        moves = moves.maximised(moved)
    return Parameters(start, moves, emissions.updated(emitted))


def log_prior(parameters: Parameters, plan: Plan) -> float:
    """The log-likelihood of the imagined data."""
    total = 0.0
    if plan.start_prior is not None and plan.start != "fixed":
        total += special.xlogy(plan.start_prior, parameters.start).sum()
    if plan.move_prior is not None and plan.moving:
        total += special.xlogy(plan.move_prior, dense(parameters.moves.matrix())).sum()
    if plan.emission_prior is not None and parameters.emissions.free():
        x, weights = plan.emission_prior
        total += float(parameters.emissions.scores(x)[weights > 0] @ weights[weights > 0])
    return total


def iterate(
    parameters: Parameters,
    expect: Expect,
    plan: Plan,
    iterations: int,
    tol: float,
    report: Callable[[float], None] | None = None,
) -> Run:
    """EM wherever the data is: `expect` returns the added-up statistics of all its parts.

    Where an M step is a Newton step it can overshoot. It is then halved until the objective rises.
    """
    statistics = expect(parameters, iterations > 0)
    objective, earlier = statistics[0] + log_prior(parameters, plan), np.inf
    history: list[float] = []
    for iteration in range(iterations):
        proposal = maximise(parameters, statistics, plan)
        for _ in range(_HALVINGS):
            found = expect(proposal, iteration + 1 < iterations)
            reached = found[0] + log_prior(proposal, plan)
            if reached >= objective - 1e-9 * (1 + abs(objective)):
                break
            proposal = _between(parameters, proposal, plan)
        else:
            return Run(parameters, statistics[0], objective, tuple(history), tol > 0)
        gain, parameters, statistics, objective = reached - objective, proposal, found, reached
        history.append(statistics[0])
        if report:
            report(statistics[0])
        if settled.py_func(gain, earlier, objective, tol):  # type: ignore[attr-defined]
            return Run(parameters, statistics[0], objective, tuple(history), True)
        earlier = gain
    return Run(parameters, statistics[0], objective, tuple(history), False)


def climb(
    parameters: Parameters,
    data: Data,
    plan: Plan,
    iterations: int,
    tol: float,
    report: Callable[[float], None] | None = None,
) -> Run:
    """EM, in memory or over parts."""
    if isinstance(data, Scattered):
        return iterate(parameters, partial(_expect_all, data), plan, iterations, tol, report)
    begun = short.climb(parameters, data, plan, iterations, tol)
    if begun and report:
        report(begun.log_likelihood)
    if begun and (begun.converged or len(begun.history) == iterations):
        return begun
    parameters, history = (begun.parameters, begun.history) if begun else (parameters, ())
    with data.possible():
        run = iterate(parameters, partial(expect, data), plan, iterations - len(history), tol, report)
    return run._replace(history=history + run.history)


def _expect_all(data: Scattered, parameters: Parameters, learning: bool) -> Statistics:
    return data.parts.total(partial(_expect_part, parameters, learning), summed)


def _expect_part(parameters: Parameters, learning: bool, part: Observed) -> Statistics:
    with part.possible():
        return expect(part, parameters, learning)


def _between(old: Parameters, new: Parameters, plan: Plan) -> Parameters:
    moves, before = old.moves.toward(new.moves), old.emissions._values
    halves = {name: (before[name] + values) / 2 for name, values in new.emissions._values.items()}
    start = (old.start + new.start) / 2
    if plan.start == "stationary":
        start = stationary_start.stationary_law(dense(moves.matrix()))
    return Parameters(start, moves, new.emissions.replaced(halves))
