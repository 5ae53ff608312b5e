"""Bounds on a total reward where nearly best policies can wander for astronomically long.

That is common when the reward is the chance of reaching a goal. Rounding, summed over so many steps, then
proves nothing, so each side gets a proof that counts no steps. From below: charge a small toll for each step;
a policy that gains on v by more than rounding must end, and is worth at least v. From above: raise v in whole
units until no pair gains on it, which holds exactly wherever it has become flat.
"""

import math

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.mdp.bellman import EPSILON, Bellman
from markova.mdp.choices import Choices, sources
from markova.mdp.methods import auto, policy_iteration
from markova.mdp.search import Optimum, Search

_SWEEPS, _MOST_SWEEPS = 256, 2**15


def bracketed(choices: Choices, search: Search) -> Optimum | None:
    """The optimum to within the tolerance, where ending is possible and every loop loses; or None."""
    below = _from_below(choices, search)
    if below is None:
        return None
    offsets, targets, _ = choices.rows
    into = sources(offsets.take(choices.first), targets, choices.states)
    model = (choices.first, *choices.rows, choices.rewards, choices.ends, *into)
    size = np.abs(below.values).max()
    tol = search.allowed(size)
    for fineness in (2.0**-10, 2.0**-14, 2.0**-18):
        unit = 2.0 ** math.floor(math.log2(tol * fineness))
        if size + tol > unit * 2.0**50:  # differences must be exact
            break
        above, waiting = np.ceil(below.values / unit) * unit, np.full(choices.states, True)
        for _ in range(_MOST_SWEEPS // _SWEEPS):
            _lift(*model, above, waiting, unit, below.values + tol)
            error = float((above - below.values).max()) * (1 + 4 * EPSILON)
            if error > tol:
                break
            if not waiting.any():
                return Optimum(below.values, below.policy, error)
    return None


def _from_below(choices: Choices, search: Search) -> Bellman | None:
    """Values that the policy attains, under ever smaller tolls. Each start keeps the next from wandering."""
    best, toll = None, (choices.largest_reward or 1.0) / 1024
    while True:
        bellman = Bellman(choices.paying(choices.rewards - toll), 1.0, goal=toll / 4)
        if best is not None:
            bellman.move(best.values)
        proven = False
        for _ in auto(bellman) if best is None else policy_iteration(bellman):
            search.count(math.inf)
            proven = bellman.residual + 2 * bellman.rounding < toll
            if proven or bellman.is_stuck:
                break
        if not proven:
            return best
        best, least = bellman, 16 * bellman.rounding
        if toll <= 2 * least or not least:
            return best
        toll = max(toll / 64, least)


@kernel
def _lift(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    ends: Flags,
    source_offsets: Integers,
    source_states: Integers,
    above: Floats,
    waiting: Flags,
    unit: float,
    most: Floats,
) -> None:
    """Sweep the `waiting` states, raising each on which a pair may gain, until one passes its `most`."""
    for sweep in range(_SWEEPS):
        for turn in range(len(above)):
            state = len(above) - 1 - turn if sweep % 2 else turn
            if not waiting[state]:
                continue
            waiting[state], units = False, 0.0
            for pair in range(first[state], first[state + 1]):
                gain, size, leak = rewards[pair], abs(rewards[pair]), 1.0
                for entry in range(offsets[pair], offsets[pair + 1]):
                    term = probabilities[entry] * (above[targets[entry]] - above[state])
                    gain, size, leak = gain + term, size + abs(term), leak - probabilities[entry]
                if ends[pair]:
                    gain, size = gain - leak * above[state], size + abs(above[state])
                if gain + 2 * (offsets[pair + 1] - offsets[pair] + 2) * EPSILON * size > 0:
                    units = max(units, 1.0, np.floor(gain / unit))
            if units:
                above[state] += units * unit
                waiting[state] = True
                for entry in range(source_offsets[state], source_offsets[state + 1]):
                    waiting[source_states[entry]] = True
                if above[state] > most[state]:
                    return
