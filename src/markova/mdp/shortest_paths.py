"""Stochastic shortest paths, whose error bound has no discount to lean on."""

import math

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.mdp.bellman import EPSILON, Bellman
from markova.mdp.choices import Choices
from markova.mdp.methods import auto
from markova.mdp.plateaus import bracketed
from markova.mdp.search import Optimum, Search
from markova.mdp.structure import end_components


def shortest_paths(choices: Choices, search: Search) -> Optimum:
    """The optimum, where ending is possible from everywhere and every loop loses."""
    bellman = Bellman(choices, 1.0, goal=search.tol / 4096)
    due = search.tol / 4  # a proof may cost a second solve, so it waits until it may succeed
    for _ in search.method(bellman):
        error = math.inf
        if bellman.residual <= due or bellman.is_stuck:
            error = _proven_error(bellman, search.tol)
            due = bellman.residual * (search.tol / error / 2 if 0 < error < math.inf else 1 / 64)
            bellman.goal = min(bellman.goal, due)
        search.count(error)
        if error <= search.tol or bellman.is_stuck:
            break
    search.used = bellman.method
    if error > search.tol and not error <= search.allowed(size := np.abs(bellman.values).max()):
        if (best := bracketed(choices, search)) is not None:
            search.used = "policy_iteration"
            search.count(best.error)
            return best
        search.settle(error, size)
    return Optimum(bellman.backup, bellman.policy, error)


def _proven_error(bellman: Bellman, tol: float) -> float:
    """A bound from a w >= 0 that falls with each nearly greedy step.

    If no pair gains on v + aw, that is above the optimum. If the greedy pairs lose nothing on v - bw, they
    end, and their values are above that. The error is then (a + b) max w.
    """
    choices, values = bellman.choices, bellman.values
    near = np.empty(len(choices.rewards), np.bool_)
    estimate = (choices.first, *choices.rows, choices.rewards, values, bellman.policy, bellman.rounding)

    def bound(w: Floats, loss: float) -> tuple[float, float]:
        """The error, and how much a pair must lose for it not to matter how w moves."""
        a, b, most = _multiples(*estimate, w, bellman.rounding_at(w.max()), loss, near)
        return (a + b) * w.max() + 2 * bellman.rounding if a <= most else math.inf, 2 * a * float(w.max())

    # Where every step loses, the loss that is still to come serves as w.
    quick, loss = bound(max(values.max(), 0.0) + (choices.largest_reward or 1.0) - values, 0.0)[0], 0.0
    if quick <= tol or (not bellman.is_stuck and bellman.residual * tol / quick > 10 * bellman.rounding):
        return quick
    # Otherwise w is the most steps that nearly greedy policies can take.
    for _ in range(8):
        nearly_greedy, _ = choices.merged(near, np.arange(choices.states))
        if end_components(nearly_greedy, np.full(len(nearly_greedy.rewards), True))[1].any():
            break
        steps = np.maximum(count_steps(nearly_greedy, 1.0).values, 0)
        error, wider = bound(steps, loss)
        if error < math.inf or not wider < math.inf:
            return min(error, quick)
        loss = max(loss, wider)
        bound(steps, loss)  # marks the pairs that are near now
    return quick


@kernel
def _multiples(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    values: Floats,
    greedy: Integers,
    rounding: float,
    w: Floats,
    w_rounding: float,
    loss: float,
    near: Flags,
) -> tuple[float, float, float]:
    """The least a and b for the pairs that lose at most `loss`, and the most a that the others allow.

    It marks the former as `near`. If w does not fall with one of them, a is infinite.
    """
    a, b, most = 0.0, 0.0, 1e300
    for state in range(len(values)):
        for pair in range(first[state], first[state + 1]):
            ahead = later = 0.0
            for entry in range(offsets[pair], offsets[pair + 1]):
                ahead += probabilities[entry] * values[targets[entry]]
                later += probabilities[entry] * w[targets[entry]]
            gain, fall = rewards[pair] + ahead - values[state], w[state] - later - w_rounding
            gain += rounding + 2 * EPSILON * abs(gain)
            near[pair] = gain >= -loss or pair == greedy[state]
            if not near[pair]:
                most = min(most, gain / fall) if fall < 0 else most
            elif fall <= 0:
                a = np.inf
            else:
                a = max(a, gain / fall)
                b = max(b, (3 * rounding - gain) / fall) if pair == greedy[state] else b
    return a, b, most


def count_steps(choices: Choices, sign: float) -> Bellman:
    """Roughly the most steps before the end or, with a `sign` of -1, minus the fewest."""
    bellman = Bellman(choices.paying(np.full(len(choices.rewards), sign)), 1.0, goal=0.25)
    search = side_search()
    for _ in auto(bellman):
        search.count(math.inf)
        if bellman.residual <= 0.5 or bellman.is_stuck:
            break
    return bellman


def side_search() -> Search:
    """A search for something that a proof needs, which stays out of the caller's history."""
    return Search(auto, 0.0, limit=1000)
