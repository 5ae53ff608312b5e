"""What comes next: forecasts and simulations, from the start or from where some history has led."""

from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.matrices import check_dense_size
from markova.data.sequences import Sequences
from markova.engines.draws import alias_tables, first_states, walks
from markova.hmm.covariates import read_covariates
from markova.hmm.emissions import Regression
from markova.hmm.moves import Driven
from markova.hmm.parameters import Parameters

_CHUNK = 2**14


class Present(NamedTuple):
    """All of a history that matters to the future."""

    law: Floats | None = None  # of the last state; None before the first step
    recent: Floats | None = None  # the last observations, oldest first, if emissions depend on them


def laws_ahead(parameters: Parameters, presents: list[Present], ahead: Sequences) -> Floats:
    """The law of the state at each of the coming steps, whose covariates `ahead` holds, for each present."""
    start, count = parameters.start, len(presents)
    check_dense_size(count * ahead.steps, len(start), "This forecast")
    laws = np.empty((count, ahead.steps, len(start)))
    law = np.reshape([start if now.law is None else now.law for now in presents], (count, len(start)))
    for step, matrix in enumerate(_matrices(parameters, ahead)):
        law = law @ matrix
        if step == 0:
            law[np.array([now.law is None for now in presents], np.bool_)] = start
        laws[:, step] = law
    return laws


def means_ahead(parameters: Parameters, presents: list[Present], ahead: Sequences) -> Floats:
    """The mean observation at each of the coming steps, for each present."""
    laws, emissions = laws_ahead(parameters, presents, ahead), parameters.emissions
    if not isinstance(emissions, Regression):
        return laws @ emissions.expected()
    means = [_regressed(parameters, emissions, *own, ahead) for own in zip(presents, laws, strict=True)]
    return np.reshape(means, (len(presents), ahead.steps, emissions.width))


def _regressed(
    parameters: Parameters, emissions: Regression, present: Present, laws: Floats, ahead: Sequences
) -> Floats:
    """The recursion is on E[recent observations; state], which keeps it exact."""
    inputs = np.column_stack([np.ones(ahead.steps), read_covariates(ahead, emissions.covariates)])
    recent, means = _recent(emissions, present, needed=True), np.empty((ahead.steps, emissions.width))
    joint = np.outer(laws[0], recent[::-1].ravel())
    for step, matrix in enumerate(_matrices(parameters, ahead)):
        joint = matrix.T @ joint if step else joint
        newest = np.einsum(
            "kdr,kr->kd", emissions.slopes, np.hstack([np.outer(laws[step], inputs[step]), joint])
        )
        joint, means[step] = np.hstack([newest, joint])[:, : joint.shape[1]], newest.sum(axis=0)
    return means


def simulated(
    parameters: Parameters, present: Present, ahead: Sequences, count: int, generator: np.random.Generator
) -> tuple[list[Integers], Floats]:
    """`count` paths of states, and all their observations end to end."""
    (start, moves, emissions), steps = parameters, ahead.steps
    first = start if present.law is None else present.law @ next(_matrices(parameters, ahead))
    firsts = first_states(first / first.sum(), count, generator)
    check_dense_size(count, steps * emissions.width, "Such a sample")
    if isinstance(moves, Driven):
        drivers, table = read_covariates(ahead, moves.names), np.repeat(firsts[:, None], steps, axis=1)
        for at in range(1, steps, _CHUNK):
            below = moves.at(drivers[at : at + _CHUNK]).cumsum(axis=2)
            _follow(below, generator.random((count, len(below))), at, table)
        paths = list(table)
    else:
        paths = walks(alias_tables(moves.matrix()), firsts, steps, generator)
    if isinstance(emissions, Regression):
        given, recent = (
            read_covariates(ahead, emissions.covariates),
            _recent(emissions, present, needed=False),
        )
        return paths, np.vstack([emissions.continued(path, generator, given, recent) for path in paths])
    states = paths[0] if count == 1 else np.concatenate(paths)
    return paths, np.reshape(emissions.sample(states, generator), (len(states), emissions.width))


def _matrices(parameters: Parameters, ahead: Sequences) -> Any:
    moves = parameters.moves
    if isinstance(moves, Driven):
        return (moves.at(row[None])[0] for row in read_covariates(ahead, moves.names))
    matrix = moves.matrix()
    return (matrix for _ in range(ahead.steps))


def _recent(emissions: Regression, present: Present, needed: bool) -> Any:
    if not emissions.memory:
        return np.empty((0, emissions.width))
    if present.law is None and not needed:
        return None
    if present.recent is None or len(present.recent) < emissions.memory or np.isnan(present.recent).any():
        raise InputError(
            f"An autoregression goes on from the last {emissions.memory} observations, which must be known."
        )
    return present.recent


@kernel
def _follow(below: Floats, draws: Floats, start: int, paths: Integers) -> None:
    """Continue each path from step `start`, with a matrix of cumulative chances for each step."""
    for path in range(len(paths)):
        for step in range(len(below)):
            row, state = below[step, paths[path, start + step - 1]], 0
            while row[state] <= draws[path, step] * row[-1] and state < len(row) - 1:
                state += 1
            paths[path, start + step] = state
