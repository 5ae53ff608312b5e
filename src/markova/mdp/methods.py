"""The solvers. Each moves a `Bellman` estimate toward its fixed point, and pauses after every move.

They serve any discount below 1, and discount 1 where ending is possible from everywhere and every loop loses.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from markova.data.errors import ConvergenceError
from markova.engines import linear
from markova.mdp.bellman import Bellman, q_values
from markova.mdp.deterministic import improved
from markova.mdp.gauss_seidel import Sweeps
from markova.mdp.structure import made_to_end

Moves = Iterator[None]
Method = Callable[[Bellman], Moves]

_SWEEPS_A_MOVE = 16


def value_iteration(bellman: Bellman) -> Moves:
    """v becomes Tv."""
    bellman.method = "value_iteration"
    bellman.start()
    while True:
        bellman.move(bellman.centred(bellman.backup))
        yield


def modified_policy_iteration(bellman: Bellman, *, patient: bool = True) -> Moves:
    """Follow the greedy policy until the residual is a small part of what it was, and then improve it.

    Unless it is `patient`, it gives up on a policy that mixes slowly.
    """
    bellman.method = "modified_policy_iteration"
    bellman.start()
    while True:
        values, spans = bellman.backup, [bellman.residual]
        enough = max(bellman.residual / 100, bellman.goal / 2, bellman.rounding)
        while spans[-1] > enough and len(spans) <= 50:
            values, span = bellman.follow(values)
            spans.append(span)
            if not patient and len(spans) > 4 and span > 0.6 * spans[-5]:
                return
        bellman.move(bellman.centred(values))
        yield


def gauss_seidel(bellman: Bellman, *, patient: bool = True) -> Moves:
    """Ordered sweeps in place. Unless it is `patient`, it gives up where linear solves would be quicker."""
    bellman.method = "gauss_seidel"
    sweeps = Sweeps(bellman.choices, bellman.discount)
    bellman.move(sweeps.estimates)  # exact already, for most deterministic processes
    yield
    # Factorising a mesh costs about as many sweeps as it is wide. Anything wider suits Krylov methods.
    widest = sweeps.widest_layer
    allowance = 2 * _SWEEPS_A_MOVE + (2 * widest if widest**2 < 64 * bellman.choices.states else 0)
    before = math.inf
    while patient or allowance > 0 or bellman.residual < before / 4:
        before = bellman.residual
        bellman.move(sweeps.sweep(bellman.goal / 2, _SWEEPS_A_MOVE))
        allowance -= _SWEEPS_A_MOVE
        yield


def policy_iteration(bellman: Bellman) -> Moves:
    """Evaluate the greedy policy by a linear solve, and improve it.

    The solve is for the correction to the estimate, so an inexact one is refined by the next.
    """
    bellman.method = "policy_iteration"
    choices, discount = bellman.choices, bellman.discount
    if not len(bellman.policy):
        bellman.start()
    futile = 0  # solves in a row that changed no action and shrank no residual
    while futile < 3:
        greedy, values, before = bellman.policy, bellman.values, bellman.residual
        own = choices.following(greedy if discount < 1 else made_to_end(choices, greedy))
        residuals = bellman.centred(q_values(own, discount, values) - values)
        correction = linear.estimate(own.matrix, residuals, discount=discount, leak=own.leaks())
        bellman.move(bellman.centred(values + correction))
        futile = futile + 1 if bellman.residual >= before and np.array_equal(greedy, bellman.policy) else 0
        yield


def _deterministic(bellman: Bellman) -> Moves:
    """Policy iteration for actions with one outcome, until the values rise no more."""
    bellman.method = "policy_iteration"
    choices, discount = bellman.choices, bellman.discount
    values = np.full(choices.states, -choices.largest_reward / (1 - discount))
    while True:
        before, values = values, improved(choices.first, *choices.rows, choices.rewards, discount, values)
        bellman.move(bellman.centred(values))
        yield
        if (values - before).max() <= 1000 * bellman.rounding_at(np.abs(values).max()):
            return


def linear_programming(bellman: Bellman) -> Moves:
    """Minimise Σv subject to v >= r + γPv, with HiGHS. Policy iteration adds the digits that it leaves out."""
    from scipy.optimize import linprog

    bellman.method = "linear_programming"
    choices = bellman.choices
    pairs, scale = len(choices.rewards), choices.largest_reward or 1.0
    own = sparse.csr_array((np.ones(pairs), choices.owners, np.arange(pairs + 1)), choices.matrix.shape)
    constraints = bellman.discount * choices.matrix - own
    program = linprog(np.ones(choices.states), constraints, -choices.rewards / scale, bounds=(None, None))
    if not program.success:
        raise ConvergenceError(f'Linear programming failed: {program.message} Try method="auto".')
    bellman.move(program.x * scale)
    yield
    for _ in policy_iteration(bellman):
        bellman.method = "linear_programming"
        yield


def auto(bellman: Bellman) -> Moves:
    """The cheapest solver that makes headway: for paths, for fast mixing, for flow, and for all the rest."""
    choices = bellman.choices
    if choices.longest_row <= 1 and bellman.discount < 1:
        yield from _deterministic(bellman)
    else:
        if choices.longest_row > 1:
            yield from modified_policy_iteration(bellman, patient=False)
        if len(choices.rows[1]) <= 24 * len(choices.rewards):
            yield from gauss_seidel(bellman, patient=False)
    yield from policy_iteration(bellman)


METHODS: dict[str, Method] = {
    method.__name__: method
    for method in (
        auto,
        value_iteration,
        policy_iteration,
        modified_policy_iteration,
        gauss_seidel,
        linear_programming,
    )
}
