"""The best long-run reward a step inside end components, where it is the same from every state.

For any h, it lies between the least and the greatest entry of Th - h, and the greedy policy earns at least
the least (Odoni's bounds). A good h comes from repeating h' = γTh' + (1 - γ)h. That is a discounted problem,
so every solver serves, and it converges whatever the periods and recurrent classes of the policies.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.mdp.bellman import Bellman, q_values
from markova.mdp.choices import Choices
from markova.mdp.search import Search


class Gains(NamedTuple):
    """Bounds on each component's gain, and a pair for each state in one (else -1) that earns the lower."""

    low: Floats
    high: Floats
    policy: Integers


def narrowing_gains(choices: Choices, components: Integers, inside: Flags, search: Search) -> Iterator[Gains]:
    """Ever closer bounds, until rounding stops them."""
    held = components >= 0
    within, origin = choices.merged(inside, np.where(held, np.cumsum(held) - 1, -1))
    groups = components[held]
    count = int(groups.max()) + 1
    bounds = Bellman(within, 1.0)
    bounds.start()
    pull, gap, stalled = 0.5, np.inf, 0  # pull is 1 - γ
    while True:
        excess = bounds.backup - bounds.values
        low, high = _extremes(excess, groups, count)
        policy = np.full(choices.states, -1)
        policy[held] = origin[bounds.policy]
        yield Gains(low - bounds.rounding, high + bounds.rounding, policy)
        before, gap = gap, float((high - low).max())
        if gap > before / 8:
            stalled += pull < 1e-10 and gap > before / 2
            pull = max(pull / 16, 2.0**-37)
        if gap <= bounds.rounding or stalled > 5:
            return
        baseline = bounds.values + ((low + high) / 2)[groups]
        advantages = q_values(within, 1.0, bounds.values) - baseline[within.owners]
        step = Bellman(within.paying((1 - pull) * advantages), 1 - pull, goal=gap / 100)
        for _ in search.method(step):
            search.count(gap + 2 * bounds.rounding)
            least, most = _extremes(step.backup - step.values, groups, count)
            if (most - least).max() <= 2 * step.goal or step.is_stuck:
                break
        search.used = step.method
        bias = bounds.values + step.values
        bounds.move(bias - _extremes(bias, groups, count)[1][groups])


def _extremes(values: Floats, groups: Integers, count: int) -> tuple[Floats, Floats]:
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(low, groups, values)
    np.maximum.at(high, groups, values)
    return low, high
