"""Total reward, at discount 1.

Each free loop (an end component that pays nothing) becomes one state that may stop, and dead ends, from which
every policy risks losing for ever, are set aside. What is left is a stochastic shortest path problem: it can
always end, and every loop loses. Its Bellman equation has one solution, which any solver finds.
"""

import math

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.mdp.bellman import EPSILON, Bellman, q_values
from markova.mdp.choices import Choices
from markova.mdp.gains import narrowing_gains
from markova.mdp.methods import auto
from markova.mdp.plateaus import bracketed
from markova.mdp.search import Optimum, Search, Unbounded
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
    for gains in narrowing_gains(loops, parts, every, _side_search()):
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
        return _shortest_paths(choices, search)
    values, policy, error = np.full(choices.states, -np.inf), choices.best(choices.rewards), 0.0
    if alive.any():
        living, origin = choices.merged(safe, np.where(alive, np.cumsum(alive) - 1, -1))
        values[alive], chosen, error = _shortest_paths(living, search)
        policy[alive] = origin[chosen]
    return Optimum(values, policy, error)


def _shortest_paths(choices: Choices, search: Search) -> Optimum:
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
    choices, values, greedy = bellman.choices, bellman.values, bellman.policy
    gains = q_values(choices, 1.0, values)
    gains -= np.repeat(values, np.diff(choices.first))
    gains += bellman.rounding + 2 * EPSILON * np.abs(gains)
    near = gains >= 0
    near[greedy] = True

    def bound(w: Floats) -> tuple[float, float]:
        """The error, and how much a pair must lose for it not to matter how w moves."""
        falls = choices.matrix @ -w
        falls += np.repeat(w - bellman.rounding_at(w.max()), np.diff(choices.first))
        if falls[near].min() <= 0:
            return math.inf, math.nan
        above = max((gains[near] / falls[near]).max(), 0.0)
        below = max(((3 * bellman.rounding - gains[greedy]) / falls[greedy]).max(), 0.0)
        falls *= above
        proven = (near | (gains <= falls)).all()
        return float(
            (above + below) * w.max() + 2 * bellman.rounding
        ) if proven else math.inf, 2 * above * w.max()

    # Where every step loses, the loss that is still to come serves as w.
    quick = bound(max(values.max(), 0.0) + choices.largest_reward - values)[0]
    if quick <= tol or (not bellman.is_stuck and bellman.residual * tol / quick > 10 * bellman.rounding):
        return quick
    # Otherwise w is the most steps that nearly greedy policies can take.
    for _ in range(8):
        nearly_greedy, _ = choices.merged(near, np.arange(choices.states))
        if end_components(nearly_greedy, np.full(len(nearly_greedy.rewards), True))[1].any():
            break
        error, loss = bound(np.maximum(_count_steps(nearly_greedy, 1.0).values, 0))
        if error < math.inf or math.isnan(loss):
            return min(error, quick)
        near |= gains > -loss
    return quick


def _routes(choices: Choices, inside: Flags, away: Flags, region: Flags) -> Integers:
    """For each state that is `away`, a pair `inside` that leads soon to one of the `region` that is not."""
    stops = np.where(away, np.nan, 0.0)[region]
    nodes = np.where(region, np.cumsum(region) - 1, -1)
    walk, origin = choices.merged(inside & away[choices.owners], nodes, stops)
    return origin[_count_steps(walk, -1.0).policy][nodes]


def _count_steps(choices: Choices, sign: float) -> Bellman:
    """Roughly the most steps before the end or, with a `sign` of -1, minus the fewest."""
    bellman = Bellman(choices.paying(np.full(len(choices.rewards), sign)), 1.0, goal=0.25)
    search = _side_search()
    for _ in auto(bellman):
        search.count(math.inf)
        if bellman.residual <= 0.5 or bellman.is_stuck:
            break
    return bellman


def _side_search() -> Search:
    return Search(auto, 0.0, limit=1000)
