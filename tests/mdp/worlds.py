"""Textbook models, random small ones, and an oracle that tries every policy with dense algebra."""

from itertools import product

import numpy as np
from scipy.stats import poisson

import markova as mk

METHODS = [
    "auto",
    "value_iteration",
    "policy_iteration",
    "modified_policy_iteration",
    "gauss_seidel",
    "linear_programming",
]
WAIT, CUT = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
FOREST_REWARDS = [[0, 0], [0, 1], [4, 2]]
FOREST_VALUES = [74.6496, 78.1056, 82.1056]
FOUR_BY_THREE = ". . . +1\n. # . -1\nS . . .\n"


def forest(**options):
    return mk.MDP({"wait": WAIT, "cut": CUT}, FOREST_REWARDS, **{"discount": 0.96} | options)


def four_by_three(discount=1):
    return mk.MDP.from_grid(FOUR_BY_THREE, discount=discount, step=-0.04, slip=0.2)


def gambler():
    return mk.MDP.from_function(
        lambda purse, stake: [(purse + stake, 0.4, purse + stake == 100), (purse - stake, 0.6, 0)],
        start=50,
        actions=lambda purse: range(min(purse, 100 - purse) + 1) if purse % 100 else [],
        discount=1,
    )


def gridworld():
    def move(cell, step):
        if cell in ((0, 1), (0, 3)):
            return ((4, 1), 10) if cell == (0, 1) else ((2, 3), 5)
        target = cell[0] + step[0], cell[1] + step[1]
        return (target, 0) if min(target) >= 0 and max(target) < 5 else (cell, -1)

    cells = list(product(range(5), repeat=2))
    return mk.MDP.from_function(move, start=cells, actions=[(0, 1), (1, 0), (0, -1), (-1, 0)], discount=0.9)


def car_rental():
    def lot(asked, returned):
        def capped(mean, most):
            return np.append(poisson.pmf(np.arange(most), mean), poisson.sf(most - 1, mean))

        law, income = np.zeros((21, 21)), np.zeros(21)
        for cars in range(21):
            for rented, chance in enumerate(capped(asked, cars)):
                income[cars] += 10 * rented * chance
                law[cars, cars - rented :] += chance * capped(returned, 20 - cars + rented)
        return law, income

    (first, first_income), (second, second_income) = lot(3, 3), lot(4, 2)
    here, there = np.divmod(np.arange(441), 21)
    transitions, rewards, allowed = {}, [], []
    for moved in range(-5, 6):
        a, b = np.clip(here - moved, 0, 20), np.clip(there + moved, 0, 20)
        transitions[moved] = (first[a][:, :, None] * second[b][:, None, :]).reshape(441, 441)
        rewards.append(first_income[a] + second_income[b] - 2 * abs(moved))
        allowed.append((here >= moved) & (there >= -moved))
    return mk.MDP(transitions, np.transpose(rewards), allowed=np.transpose(allowed), discount=0.9)


def taxicab():
    rows = {
        ("A", "cruise"): ([1 / 2, 1 / 4, 1 / 4], [10, 4, 8]),
        ("A", "stand"): ([1 / 16, 3 / 4, 3 / 16], [8, 2, 4]),
        ("A", "radio"): ([1 / 4, 1 / 8, 5 / 8], [4, 6, 4]),
        ("B", "cruise"): ([1 / 2, 0, 1 / 2], [14, 0, 18]),
        ("B", "stand"): ([1 / 16, 7 / 8, 1 / 16], [8, 16, 8]),
        ("C", "cruise"): ([1 / 4, 1 / 4, 1 / 2], [10, 2, 8]),
        ("C", "stand"): ([1 / 8, 3 / 4, 1 / 8], [6, 4, 2]),
        ("C", "radio"): ([3 / 4, 1 / 16, 3 / 16], [4, 0, 8]),
    }
    table = [(*pair, *outcome) for pair, laws in rows.items() for outcome in zip("ABC", *laws, strict=True)]
    return mk.MDP.from_table(table, discount=1)


def random_arrays(seed):
    """Few successors, so that periods, several closed classes, ties, free loops and dead ends are common."""
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(1, 6), rng.integers(1, 4)
    transitions = np.zeros((actions, states, states))
    most = rng.integers(1, 4)
    for row in transitions.reshape(-1, states):
        np.add.at(row, rng.integers(states, size=most), rng.integers(1, 4, most))
    transitions /= transitions.sum(axis=2, keepdims=True)
    pool = [[-1, -2.5, 0, 0], [0, 0, 0, 0, 1, -3], rng.normal(size=20), [-1, -2, -7, 0.5]][rng.integers(4)]
    allowed = rng.random((states, actions)) < 0.8
    allowed[np.arange(states), rng.integers(actions, size=states)] = True
    terminal = {state: float(rng.integers(-2, 3)) for state in range(1, states) if rng.random() < 0.25}
    return transitions, rng.choice(np.array(pool, float), (states, actions)), allowed, terminal


def built(arrays, discount, costs=False):
    transitions, rewards, allowed, terminal = arrays
    sign = -1 if costs else 1
    finals = {state: sign * value for state, value in terminal.items()}
    return mk.MDP(
        list(transitions), sign * rewards, discount=discount, allowed=allowed, terminal=finals, costs=costs
    )


def policies(arrays):
    return product(*(np.flatnonzero(row) for row in arrays[2]))


def under(arrays, policy):
    """The matrix and the rewards of a policy. A terminal state's row is 0."""
    transitions, rewards, _, terminal = arrays
    states = np.arange(len(policy))
    matrix, pay = transitions[list(policy), states], rewards[states, list(policy)]
    matrix[list(terminal)], pay[list(terminal)] = 0, list(terminal.values())
    return matrix, pay


def limit(matrix):
    """Cesàro's limit of the powers: the projection on the fixed vectors, along the range of I - P."""
    left, sizes, right = np.linalg.svd(np.eye(len(matrix)) - matrix)
    fixed, laws = right[sizes < 1e-10].T, left[:, sizes < 1e-10].T
    return fixed @ np.linalg.solve(laws @ fixed, laws)


def exact(arrays, policy, objective, discount=1.0):
    """A total is ±inf where the gain is not 0, and NaN where a closed class pays but its gain is 0."""
    matrix, pay = under(arrays, policy)
    eye, mean = np.eye(len(pay)), limit(matrix)
    if objective == "discounted":
        return np.linalg.solve(eye - discount * matrix, pay)
    if objective == "average":
        return mean @ pay
    gains, recurrent = mean @ pay, np.diag(mean) > 1e-9
    totals = np.linalg.solve(eye - matrix + mean, pay - gains)
    if objective == "total":
        totals[mean @ (recurrent & (gains < -1e-9)) > 1e-9] = -np.inf
        totals[recurrent & (np.abs(gains) <= 1e-9) & (pay != 0)] = np.nan
        totals[recurrent & (gains > 1e-9)] = np.inf
    return totals


def optimum(arrays, objective, discount=1.0):
    return np.max([exact(arrays, policy, objective, discount) for policy in policies(arrays)], axis=0)
