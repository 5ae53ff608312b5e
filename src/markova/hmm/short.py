"""EM as one compiled loop, for data so short that Python between the kernels would be most of the work.

The kernels are those of the general loop in `em`, which takes over whatever this one cannot do: other
families, priors, and a step at which the scaled recursion loses a state.
"""

from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.engines.trellis import IN_ORDER, scaled
from markova.engines.trellis.weights import exponentiate
from markova.hmm.emissions import categorical, exponential, moments
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.moves import Constant, normalised
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan, Run, settled

_MOST_WORK = 2**20  # multiplications in a pass, above which two threads gain more than compiling does
_WORK_A_CALL = 2**28  # so that Ctrl-C is soon answered


def serves(parameters: Parameters, data: Observed, plan: Plan) -> bool:
    """Whether this loop can do the fit, and would be the quicker."""
    emissions = parameters.emissions
    if type(emissions) is Gaussian:
        known = not (
            emissions.correlated
            or emissions.shared
            or (emissions.form == "spherical" and emissions.width > 1)
        )
    else:
        known = type(emissions) in (categorical.Categorical, exponential.Poisson)
    plain = isinstance(parameters.moves, Constant) and plan.start != "stationary" and not plan.has_prior
    return (
        known
        and plain
        and not emissions.fixed
        and data.known is None
        and _work(parameters, data) <= _MOST_WORK
    )


def climb(parameters: Parameters, data: Observed, plan: Plan, iterations: int, tol: float) -> Run | None:
    """As many of the iterations as this loop can do."""
    if not iterations or not serves(parameters, data, plan):
        return None
    (start, moves, emissions), pooled = parameters, data.pools(len(parameters.start))
    assert isinstance(moves, Constant)
    x, rows = (data.values, np.require(data.rows, np.int64, ["C", "W"])) if pooled else (data.x(), IN_ORDER)
    inputs: tuple[Floats, ...]
    if isinstance(emissions, Gaussian):
        loop, tables, inputs = (
            _gaussian,
            np.array([emissions.centres, emissions.spreads]),
            (x, emissions.floors),
        )
    elif isinstance(emissions, exponential.Poisson):
        loop, tables, inputs = _poisson, np.array(emissions.tables), (emissions.features(x),)
    else:
        loop, tables, inputs = _categorical, emissions.probabilities[None].copy(), (x,)
    shares = np.ones(len(data.offsets) - 1) if data.shares is None else data.shares
    start, (pointers, sources, values), converged = start.copy(), moves.transitions, False
    history: list[float] = []
    values, most = values.copy(), _WORK_A_CALL // _work(parameters, data)
    general, rules = moves.transitions.general(), (plan.start == "free", plan.moving, float(tol))
    while not converged and len(history) < iterations:
        found = np.empty(min(iterations - len(history), most) + 1)
        problem = general, data.offsets, shares, rows, pointers, sources, *rules
        done, converged = loop(tables, inputs, start, values, found, problem)
        history += found[1:done].tolist()
        if done < len(found):
            break
    if not history:
        return None
    learnt = {
        name: new.reshape(old.shape)
        for (name, old), new in zip(emissions._values.items(), tables, strict=True)
    }
    moves = Constant(moves.transitions._replace(values=values))
    return Run(
        Parameters(start, moves, emissions.replaced(learnt)),
        history[-1],
        history[-1],
        tuple(history),
        converged,
    )


def _work(parameters: Parameters, data: Observed) -> int:
    table = len(data.values) * len(parameters.start) * 8 if data.rows is not None else 0
    return data.steps * (parameters.cost(data) + 32) + table


@kernel(inline=True)
def _copy(source: Array, target: Array) -> None:
    flat, into = source.reshape(source.size), target.reshape(target.size)
    for at in range(len(flat)):
        into[at] = flat[at]


@kernel(inline=True)
def _iterate(
    score: Any,
    update: Any,
    tables: Floats,
    inputs: Any,
    start: Floats,
    values: Floats,
    history: Floats,
    problem: Any,
) -> tuple[int, bool]:
    """Write the log-likelihood before each iteration and after the last. Returns how many, and `settled`.

    `tables`, `start` and `values` are left with the parameters of the last log-likelihood written.
    """
    general, offsets, shares, rows, pointers, sources, free, moving, tol = problem
    trial, firsts, moves = tables.copy(), start.copy(), values.copy()
    states, earlier, done, converged = len(start), np.inf, 0, False
    first, none, which = np.empty(states), np.empty(0), np.empty(0, np.int64)
    while True:
        for state in range(states):
            first[state] = np.log(firsts[state])
        scores = score(trial, inputs)
        weights, shifts = exponentiate(scores)
        resumes = states < 0  # a variable False, so that the kernels are those that Python calls
        table, scales, totals, lost = scaled.forward(
            general, first, resumes, offsets, weights, shifts, rows, pointers, sources, moves, which
        )
        total = 0.0
        for sequence in range(len(totals)):
            total += np.nan if lost[sequence] else totals[sequence] * shares[sequence]
        if total != total:
            break
        _copy(trial, tables)
        _copy(firsts, start)
        _copy(moves, values)
        history[done] = total
        if done:
            converged = settled(total - history[done - 1], earlier, total, tol)
            earlier = total - history[done - 1]
        done += 1
        if converged or done == len(history):
            break
        posterior, edge, counts = np.zeros(scores.shape), np.zeros(states), np.zeros(moves.shape)
        place = (
            table,
            scales,
            lost,
            none,
            resumes,
            offsets,
            shares,
            weights,
            rows,
            pointers,
            sources,
            moves,
            which,
        )
        scaled.backward(general, *place, len(rows) > 0, posterior, edge, counts)
        update(trial, inputs, posterior)
        if moving:
            moves = normalised(counts, sources, moves, states)
        total = 0.0
        for state in range(states):
            total += edge[state]
        for state in range(states if free else 0):
            firsts[state] = edge[state] / total
    return done, converged


@kernel(inline=True)
def _gaussian_scores(tables: Floats, inputs: Any) -> Floats:
    return moments.diagonal_scores(inputs[0], tables[0], tables[1], len(tables) > 0)


@kernel(inline=True)
def _gaussian_update(tables: Floats, inputs: Any, posterior: Floats) -> None:
    sums = moments.diagonal_moments(inputs[0], posterior, tables[0])
    for state in range(tables.shape[1]):
        for column in range(tables.shape[2]):
            if sums[0, state, column] > 0:
                shift = sums[1, state, column] / sums[0, state, column]
                variance = sums[2, state, column] / sums[0, state, column] - shift * shift
                tables[0, state, column] += shift
                tables[1, state, column] = max(variance, inputs[1][state, column])


@kernel(inline=True)
def _poisson_scores(tables: Floats, inputs: Any) -> Floats:
    return exponential.dot_products(inputs[0], exponential.poisson_natural(tables[0]))


@kernel(inline=True)
def _poisson_update(tables: Floats, inputs: Any, posterior: Floats) -> None:
    sums = exponential.weighted_sums(inputs[0], posterior)
    for state in range(tables.shape[1]):
        for column in range(tables.shape[2]):
            if sums[1, state, column] > 0:
                tables[0, state, column] = sums[0, state, column] / sums[1, state, column]


@kernel(inline=True)
def _categorical_scores(tables: Floats, inputs: Any) -> Floats:
    return categorical.log_chances(tables[0], inputs[0])


@kernel(inline=True)
def _categorical_update(tables: Floats, inputs: Any, posterior: Floats) -> None:
    counts = categorical.symbol_counts(inputs[0], posterior, tables.shape[2])
    for state in range(len(counts)):
        total = 0.0
        for symbol in range(counts.shape[1]):
            total += counts[state, symbol]
        for symbol in range(counts.shape[1] if total > 0 else 0):
            tables[0, state, symbol] = counts[state, symbol] / total


@kernel
def _gaussian(
    tables: Floats, inputs: Any, start: Floats, values: Floats, history: Floats, problem: Any
) -> tuple[int, bool]:
    return _iterate(_gaussian_scores, _gaussian_update, tables, inputs, start, values, history, problem)


@kernel
def _poisson(
    tables: Floats, inputs: Any, start: Floats, values: Floats, history: Floats, problem: Any
) -> tuple[int, bool]:
    return _iterate(_poisson_scores, _poisson_update, tables, inputs, start, values, history, problem)


@kernel
def _categorical(
    tables: Floats, inputs: Any, start: Floats, values: Floats, history: Floats, problem: Any
) -> tuple[int, bool]:
    return _iterate(_categorical_scores, _categorical_update, tables, inputs, start, values, history, problem)
