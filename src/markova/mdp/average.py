"""The long-run reward a step, for any periods and any number of recurrent classes.

Every policy settles in an end component, where the best gain is the same from each state. So the gain of a
state is the best expected gain of the component to settle in: a total reward, paid once, on stopping there.
"""

import numpy as np

from markova.data.arrays import Floats
from markova.engines import linear
from markova.engines.graph import components_of
from markova.mdp.choices import Choices
from markova.mdp.gains import narrowing_gains
from markova.mdp.search import Optimum, Search
from markova.mdp.structure import end_components
from markova.mdp.total import best_with_stops


def best_average(choices: Choices, search: Search) -> Optimum:
    """The optimal gain of each state. An episode that is over earns 0 a step."""
    components, inside = end_components(choices, np.full(len(choices.rewards), True))
    if not inside.any():
        return Optimum(np.zeros(choices.states), choices.best(choices.rewards), 0.0)
    for gains in narrowing_gains(choices, components, inside, search):
        gap = float((gains.high - gains.low).max())
        if gap <= search.tol / 2:
            break
    middle, error = (gains.low + gains.high) / 2, gap
    search.count(gap)
    if (components == 0).all() and not choices.can_end:
        values, policy = middle[components], gains.policy
    else:
        unpaid, whole = choices.paying(np.zeros(len(choices.rewards))), search.tol
        search.tol = whole / 2
        values, policy, rest = best_with_stops(unpaid, components, inside, middle, gains.policy, search)
        search.tol, error = whole, gap + rest
    search.settle(error, choices.largest_reward)
    return Optimum(values, policy, error)


def bias_of(process: Choices) -> Floats:
    """The h with g + h = r + Ph and a long-run mean of 0, for a process with one pair a state.

    One state of each closed class is pinned, and the sums run up to the next visit to it.
    """
    matrix, leaks = process.matrix, process.leaks()
    numbers, closed = components_of(*process.rows[:2])
    closed[numbers[process.ends]] = False
    # The state with the most inflow is seldom a rare one, whose visits would be too far apart to add up.
    inflow = np.ones(process.states)
    for _ in range(32):
        inflow = (inflow + inflow @ matrix) / 2
    order = np.argsort(-inflow, kind="stable")
    pinned = order[np.unique(numbers[order], return_index=True)[1]][closed]
    others = np.delete(np.arange(process.states), pinned)

    def until_pinned(rewards: Floats) -> Floats:
        sums = np.zeros(process.states)
        sums[others] = linear.solve(matrix, rewards[others], within=others, leak=leaks[others]).values
        return sums

    cycles = 1 + matrix[pinned] @ until_pinned(np.ones(process.states))

    def long_run_mean(rewards: Floats) -> Floats:
        means = np.zeros(process.states)
        means[pinned] = (rewards[pinned] + matrix[pinned] @ until_pinned(rewards)) / cycles
        return means + until_pinned(matrix @ means)

    relative = until_pinned(process.rewards - long_run_mean(process.rewards))
    return relative - long_run_mean(relative)
