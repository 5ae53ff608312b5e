"""TD(λ) and Monte Carlo: the values of a policy from its episodes, wherever they came from."""

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.mdp.control import AVERAGE, ESTIMATE, VISITS, approach


@kernel(borrow=True)
def learn_values(
    offsets: Integers,
    states: Integers,
    rewards: Floats,
    following: Integers,
    terminated: Flags,
    table: Floats,
    discount: float,
    trace: float,
    rate: float,
    first_visits: bool,
    seen: Flags,
    targets: Floats,
    returns: Floats,
    estimates: Floats,
) -> None:
    """After each episode, move its states toward their λ-returns, G = r + γ((1 - λ)v(next) + λG').

    An episode that was cut short ends on the estimate of its last state. With `first_visits`, each state gets
    the plain mean of the returns after its first visit. Fills in each episode's `returns`, and the
    `estimates` for its first state after it.
    """
    for episode in range(len(returns)):
        start, stop = offsets[episode], offsets[episode + 1]
        later = table[following[stop - 1], ESTIMATE]
        for at in range(stop - 1, start - 1, -1):
            ahead = (1 - trace) * table[following[at], ESTIMATE] + trace * later
            later = targets[at] = rewards[at] + (0.0 if terminated[at] else discount * ahead)
            returns[episode] += rewards[at]
        for at in range(start, stop):
            state = states[at]
            if not seen[state]:
                approach(table, state, targets[at], 1 / (table[state, VISITS] + 1) if first_visits else rate)
            seen[state] = first_visits
        for at in range(start, stop):
            seen[states[at]] = False
        estimates[episode] = table[states[start], AVERAGE]
