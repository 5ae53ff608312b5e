"""Total reward, at discount 1.

Each free loop (an end component that pays nothing) becomes one state that may stop, and dead ends, from which
every policy risks losing for ever, are set aside. What is left is a stochastic shortest path problem: it can
always end, and every loop loses. Its Bellman equation has one solution, which any solver finds.
"""

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.mdp.choices import Choices
from markova.mdp.gains import narrowing_gains
from markova.mdp.search import Optimum, Search, Unbounded
from markova.mdp.shortest_paths import count_steps, shortest_paths, side_search
from markova.mdp.structure import end_components, sure_to_end


def best_total(choices: Choices, search: Search) -> Optimum:
    """The optimum, with -inf at dead ends. Raises `Unbounded` for a loop that does not lose."""
    _check_loops(choices)
    components, free = end_components(choices, choices.rewards == 0)
    staying = choices.best(free.astype(np.float64))
    return best_with_stops(choices, components, free, np.zeros(components.max() + 1), staying, search)


def best_with_stops(
    choices: Choices, components: Integers, inside: Flags, stops: Floats, staying: Integers, search: Search
) -> Optimum:
    """The optimum if moves `inside` an end component are free, and `staying` in it is worth its stop."""
    if not len(stops):
        return _best_ending(choices, search)
    loose = components < 0
    nodes = np.where(loose, len(stops) + np.cumsum(loose) - 1, components).astype(np.int32)
    merged, origin = choices.merged(~inside, nodes, np.append(stops, np.full(loose.sum(), np.nan)))
    values, chosen, error = _best_ending(merged, search)
    policy = origin[chosen][nodes]
    leaving = policy >= 0
    away = leaving & (choices.owners[policy] != np.arange(choices.states))
    if away.any():  # the way out starts in another state of the component
        policy[away] = _routes(choices, inside, away, leaving & ~loose)[away]
    return Optimum(values[nodes], np.where(leaving, policy, staying), error)


def _check_loops(choices: Choices) -> None:
    """Refuse a loop that earns for ever, or whose rewards cancel out."""
    if not ((choices.rewards > 0) & ~choices.ends).any():
        return
    components, inside = end_components(choices, np.full(len(choices.rewards), True))
    if not (inside & (choices.rewards > 0)).any():
        return
    # Loops that pay nothing at all are allowed, so they are merged away before the gains are judged.
    groups, free = end_components(choices, choices.rewards == 0)
    loose = groups < 0
    nodes = np.where(loose, groups.max() + np.cumsum(loose), groups)
    paid = inside & ~free
    suspect = np.isin(components, components[choices.owners[paid & (choices.rewards > 0)]])
    numbering = np.full(choices.states, -1)
    numbering[suspect] = np.unique(nodes[suspect], return_inverse=True)[1]
    loops, origin = choices.merged(paid & suspect[choices.owners], numbering)
    parts, every = end_components(loops, np.full(len(origin), True))
    for gains in narrowing_gains(loops, parts, every, side_search()):
        if gains.high.max() < 0:
            return
        if gains.low.max() > 0:
            break
    worst = np.argmax(gains.low if gains.low.max() > 0 else gains.high)
    recurrent = end_components(loops.following(gains.policy), parts == worst)[1]
    pairs = origin[gains.policy[recurrent]]
    raise Unbounded(int(choices.owners[pairs[np.argmax(choices.rewards[pairs])]]), int(gains.low[worst] > 0))


def _best_ending(choices: Choices, search: Search) -> Optimum:
    """The optimum where every loop loses."""
    alive, safe = sure_to_end(choices)
    if alive.all():
        return shortest_paths(choices, search)
    values, policy, error = np.full(choices.states, -np.inf), choices.best(choices.rewards), 0.0
    if alive.any():
        living, origin = choices.merged(safe, np.where(alive, np.cumsum(alive) - 1, -1))
        values[alive], chosen, error = shortest_paths(living, search)
        policy[alive] = origin[chosen]
    return Optimum(values, policy, error)


def _routes(choices: Choices, inside: Flags, away: Flags, region: Flags) -> Integers:
    """For each state that is `away`, a pair `inside` that leads soon to one of the `region` that is not."""
    stops = np.where(away, np.nan, 0.0)[region]
    nodes = np.where(region, np.cumsum(region) - 1, -1)
    walk, origin = choices.merged(inside & away[choices.owners], nodes, stops)
    return origin[count_steps(walk, -1.0).policy][nodes]
