"""Rates by maximum likelihood, from every jump or from visits (Jackson, 2011)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from markova.chain.continuous.covariates import Covariate, covariates_of, design
from markova.chain.continuous.estimates import Estimates
from markova.chain.continuous.intervals import Intervals
from markova.chain.continuous.likelihoods import Likelihood
from markova.chain.continuous.search import maximise
from markova.data.arrays import Flags, Floats, Integers
from markova.data.errors import InputError, listed, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.sequences import Sequences

MOST_COEFFICIENTS = 1000
_LEAST_LOG = -700  # a probability below this is about to underflow


def as_pairs(pairs: Any, name: str) -> list[tuple[Any, Any]]:
    """A user's list of moves."""
    rows: list[Any] = list(pairs) if np.iterable(pairs) and not isinstance(pairs, str) else [pairs]
    for pair in rows:
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"{name} must hold pairs of two states, (from, to), not {quoted(pair)}.")
    return [(source, target) for source, target in rows]


def allowed_moves(
    seen: Intervals, allowed: list[tuple[Any, Any]] | None, absorbing: Flags, exact: Flags | None
) -> Integers:
    """The (2, moves) that get a rate. By default: those seen, or in a panel all from states seen to go on."""
    size = len(seen.states)
    if allowed is not None:
        moves = np.unique(_keys(allowed, seen.states))
    elif exact is None:
        moves = np.unique((seen.starts * size + seen.ends)[seen.starts != seen.ends])
    else:
        left = seen.members[np.unique(seen.starts[seen.starts != seen.ends])]
        left = left[left.sum(axis=1) == 1].any(axis=0) | (left.any(axis=0) & ~exact)
        moves = np.flatnonzero(left[:, None] & ~np.eye(size, dtype=np.bool_))
    moves = moves[~absorbing[moves // size]]
    return np.array(np.divmod(moves, size))


def estimate(
    data: Sequences, seen: Intervals, moves: Integers, exact: Flags | None, effects: Mapping[str, Any] | None
) -> tuple[Estimates, Fitting]:
    """`exact` marks the exactly timed states of a panel, and is None if every jump was seen."""
    covariates = covariates_of(data, seen.steps)
    free = _free(covariates, effects or {}, moves, seen.states)
    taken, exposure = _tallies(seen, moves)
    observations = float(seen.weights.sum())
    if exact is None:
        _check_jumps(seen, moves, exposure)
    if not len(taken):
        _check_possible(Likelihood(seen, np.empty((len(seen.steps), 0)), moves, exact), np.empty((0, 1)))
        raise InputError("No sequence ever changes its state, so there is no rate to fit.")
    if exact is None and not covariates:  # each rate is its jumps over the time at risk
        with np.errstate(divide="ignore"):
            logs, variances = np.log(taken / exposure), np.where(taken > 0, 1 / taken, 0)
        value = float(taken[taken > 0] @ (logs[taken > 0] - 1))
        estimates = Estimates(moves, logs[:, None], variances, free, ~free, [], np.empty(0))
        return estimates, Fitting(value, observations, len(taken))
    if free.sum() > MOST_COEFFICIENTS:
        raise InputError(
            f"That is {free.sum():,} coefficients; the limit is {MOST_COEFFICIENTS:,}. "
            "Name the moves that can happen with allowed= (--allowed)."
        )
    terms, centre, spread = _standardised(covariates, data, seen)
    likelihood, start = Likelihood(seen, terms, moves, exact), np.zeros(free.shape)
    # The search starts as if every move seen was direct, with half a move and one interval added to each.
    usual = (seen.weights @ seen.lengths) / len(seen.lengths) or 1.0
    start[:, 0] = np.log((taken + seen.weights.mean() / 2) / (exposure + usual))
    _check_possible(likelihood, start)
    best = maximise(likelihood, start, free)
    origins, logs = likelihood.logs(best.coefficients)
    if exact is not None and logs.min() < _LEAST_LOG:
        problem = (
            ", which is too unlikely to compute at the rates that the other rows call for. Check its time."
        )
        raise seen.refuse(origins[logs.argmin()], problem)

    scales = np.append(1, spread)
    coefficients, vague = best.coefficients.copy(), np.zeros(free.shape, np.bool_)
    vague[free] = best.vague
    covariance = np.zeros((free.size, free.size))
    covariance[np.ix_(free.ravel(), free.ravel())] = best.covariance
    covariance /= np.outer(*[np.tile(scales, len(free))] * 2)
    # The logarithm of a rate whose best value is 0 only sinks without end.
    value = best.history[-1]
    for move in np.flatnonzero(coefficients[:, 0] < start[:, 0] - 6):
        trial = coefficients.copy()
        trial[move] = np.append(-np.inf, np.zeros(len(spread)))
        if (without := likelihood.total(trial)) >= value - 1e-9:
            coefficients, value = trial, without
    estimates = Estimates(moves, coefficients / scales, covariance, free, vague, covariates, centre)
    fitting = Fitting(value, observations, int(free.sum()), best.converged, best.history)
    return replace(estimates, vague=vague & (estimates.rates > 0)[:, None]), fitting


def _keys(pairs: list[tuple[Any, Any]], states: Labels) -> Integers:
    return np.array(
        [states.index(source) * len(states) + states.index(target) for source, target in pairs], np.int64
    )


def _free(covariates: list[Covariate], effects: Mapping[str, Any], moves: Integers, states: Labels) -> Flags:
    if unknown := [name for name in effects if name not in {covariate.name for covariate in covariates}]:
        raise InputError(f"effects names {listed(unknown)}, which the data has not among its covariates.")
    columns, keys = [np.ones(moves.shape[1], np.bool_)], moves[0] * len(states) + moves[1]
    for covariate in covariates:
        chosen = keys
        if covariate.name in effects:
            chosen = _keys(as_pairs(effects[covariate.name], "effects"), states)
            if not np.isin(chosen, keys).all():
                raise InputError(f"effects lets {quoted(covariate.name)} act on a move that is not allowed.")
        columns += [np.isin(keys, chosen)] * len(covariate.terms)
    return np.column_stack(columns)


def _tallies(seen: Intervals, moves: Integers) -> tuple[Floats, Floats]:
    """For each move, how often it spans an interval, and the time in intervals that start where it does."""
    size = len(seen.outcomes)
    keys, spanned = np.append(moves.T @ [size, 1], size**2), seen.starts * size + seen.ends
    places = np.searchsorted(keys, spanned)
    taken = np.bincount(places, seen.weights * (keys[places] == spanned), len(keys))[:-1]
    return taken, np.bincount(seen.starts, seen.weights * seen.lengths, size)[moves[0]]  # type: ignore[return-value]


def _check_jumps(seen: Intervals, moves: Integers, exposure: Floats) -> None:
    size = len(seen.states)
    fine = (seen.starts == seen.ends) | np.isin(seen.starts * size + seen.ends, moves.T @ [size, 1])
    if not fine.all():
        raise seen.refuse(
            np.argmin(fine), ", which is not an allowed move. Correct the row, or allow the move."
        )
    if not exposure.all():
        state = quoted(seen.states[moves[0, np.argmin(exposure)]])
        raise InputError(f"No time is spent in {state}, so the rates of leaving it cannot be fitted.")


def _check_possible(likelihood: Likelihood, start: Floats) -> None:
    """Refuse data that no rates explain. `start` is slowed down where a long stay merely underflows."""
    origins, logs = likelihood.logs(start)
    longest = np.log(likelihood.seen.lengths.max() or 1)
    while not np.isfinite(logs).all() and start[:, 0].max(initial=-np.inf) + longest > 3:
        start[:, 0] -= 1
        origins, logs = likelihood.logs(start)
    if not np.isfinite(logs).all():
        seen, interval = likelihood.seen, origins[~np.isfinite(logs)].min()
        if seen.lengths[interval] == 0:
            raise seen.refuse(interval, " at the same time. Correct the time, or remove one of the rows.")
        raise seen.refuse(
            interval, ", which the allowed moves make impossible. Correct the row, or allow more."
        )


def _standardised(
    covariates: list[Covariate], data: Sequences, seen: Intervals
) -> tuple[Floats, Floats, Floats]:
    """Terms of mean 0 and variance 1, so that the search does not depend on their units."""
    terms = design(covariates, data, seen.steps)
    names = [name for covariate in covariates for name in covariate.terms]
    centre = np.average(terms, axis=0, weights=seen.weights) if names else np.empty(0)
    spread = np.where(np.ptp(terms, axis=0) > 0, terms.std(axis=0), np.inf)
    terms = (terms - centre) / spread
    news = np.zeros(len(names))
    news[: len(terms)] = np.abs(np.diag(np.linalg.qr(terms, mode="r"))) / np.sqrt(len(terms))
    if (news < 1e-7).any():
        raise InputError(
            f"The covariate {quoted(names[np.argmax(news < 1e-7)])} never varies, or follows from those "
            "before it, so it cannot have an effect of its own. Leave it out."
        )
    return terms, centre, spread
