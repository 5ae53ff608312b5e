"""The solvers. Each moves a `Bellman` estimate toward its fixed point, and pauses after every move.

They serve any discount below 1, and discount 1 where ending is possible from everywhere and every loop loses.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats
from markova.data.errors import ConvergenceError
from markova.engines import linear
from markova.mdp.bellman import Bellman, q_values
from markova.mdp.deterministic import improved
from markova.mdp.gauss_seidel import Sweeps
from markova.mdp.structure import made_to_end

Moves = Iterator[None]
Method = Callable[[Bellman], Moves]

_SWEEPS_A_MOVE = 16
# In steps of one policy: about the cost of ordered sweeps, and of policy iteration on many states.
_SHORT_PATIENCE, _LONG_PATIENCE = 400, 4000
_FEW_STATES = 2000


def value_iteration(bellman: Bellman) -> Moves:
    """v becomes Tv."""
    bellman.method = "value_iteration"
    bellman.start()
    while True:
        bellman.move(bellman.centred(bellman.backup))
        yield


def modified_policy_iteration(bellman: Bellman, patience: float = math.inf) -> Moves:
    """Follow the greedy policy until the residual is a small part of what it was, and then improve it.

    It gives up once two policies in a row mix so slowly that they would need over `patience` more steps.
    """
    bellman.method = "modified_policy_iteration"
    if not len(bellman.policy):
        bellman.start()
    slow, spent = 0, 0
    while spent <= 3 * patience:
        values, spans, hopeless = bellman.backup, [bellman.residual], False
        enough = max(bellman.residual / 100, bellman.goal / 2, bellman.rounding)
        while spans[-1] > enough and len(spans) <= 50 and not hopeless:
            values, span = bellman.follow(values)
            spans.append(span)
            hopeless = len(spans) > 4 and 4 * _steps_left(bellman, span, span / spans[-5]) > patience
        slow, spent = slow + 1 if hopeless else 0, spent + len(spans)
        if slow == 2:
            return
        bellman.move(bellman.centred(values))
        yield


def gauss_seidel(bellman: Bellman, *, patient: bool = True) -> Moves:
    """Ordered sweeps in place. Unless it is `patient`, it gives up where another solver would be quicker."""
    bellman.method = "gauss_seidel"
    choices = bellman.choices
    sweeps = Sweeps(choices, bellman.discount)
    bellman.move(sweeps.estimates)  # exact already, for shortest paths without chance
    yield
    # Factorising a mesh costs about as many sweeps as it is wide. Anything wider suits Krylov methods.
    widest = sweeps.widest_layer
    allowance: float = 2 * _SWEEPS_A_MOVE + (2 * widest if widest**2 < 64 * choices.states else 0)
    following = _steps_left(bellman, bellman.residual, bellman.discount)
    if following <= _LONG_PATIENCE:  # a sweep costs about as much as two steps of each action
        allowance = min(allowance, following * choices.states / len(choices.rewards) / 8)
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
    if not len(bellman.policy):
        bellman.start()
    futile = 0  # solves in a row that changed no action and shrank no residual
    while futile < 3:
        greedy, before = bellman.policy, bellman.residual
        bellman.move(bellman.centred(bellman.values + _correction(bellman)))
        futile = futile + 1 if bellman.residual >= before and np.array_equal(greedy, bellman.policy) else 0
        yield


def _correction(bellman: Bellman) -> Floats:
    """What the estimate lacks to be the values of its greedy policy."""
    choices, discount, values = bellman.choices, bellman.discount, bellman.values
    own = choices.following(bellman.policy if discount < 1 else made_to_end(choices, bellman.policy))
    residuals = bellman.centred(q_values(own, discount, values) - values)
    matrix, leaks = own.matrix, own.leaks() if own.can_end else None
    del own  # the solve is the peak of memory
    return linear.estimate(matrix, residuals, discount=discount, leak=leaks)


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
    """Minimise Σv subject to v >= r + γPv, with HiGHS. Policy iteration adds the last digits."""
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
            yield from modified_policy_iteration(
                bellman, _SHORT_PATIENCE if choices.states > _FEW_STATES else 100
            )
        if len(choices.rows[1]) <= 24 * len(choices.rewards):
            yield from gauss_seidel(bellman, patient=False)
            if choices.states > _FEW_STATES:
                yield from modified_policy_iteration(bellman, _LONG_PATIENCE)
    yield from policy_iteration(bellman)


def _steps_left(bellman: Bellman, residual: float, rate: float) -> float:
    """How often a residual must shrink at this rate to reach the goal."""
    goal = max(bellman.goal, bellman.rounding)
    if residual <= goal or rate <= 0:
        return 0.0
    return math.log(goal / residual) / math.log(rate) if rate < 1 and goal else math.inf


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
