"""Starts for a hierarchy's EM. Each is a guess at every step's state; the best after a few steps goes on."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.matrices import dense
from markova.data.parallel import map_parts
from markova.engines.counts import count_pairs
from markova.engines.trellis import Steps
from markova.hmm.clusters import k_means, standardised
from markova.hmm.emissions import Emissions
from markova.hmm.hierarchy.inference import Moves
from markova.hmm.hierarchy.learning import climb, expected
from markova.hmm.hierarchy.network import Level, Network
from markova.hmm.observed import Observed
from markova.hmm.plan import Run

_TRIAL = 25  # steps of EM for each start


def best_run(
    moves: Moves,
    emissions: Emissions,
    data: Observed,
    within: Integers | None,
    guesses: list[Integers],
    iterations: int,
    tol: float,
    generator: np.random.Generator,
) -> Run:
    """EM from the guess that does best in a short trial."""

    def trial(attempt: tuple[Integers, np.random.Generator]) -> Run:
        return climb(*_start(moves, emissions, data, *attempt), data, within, min(_TRIAL, iterations), tol)

    runs = map_parts(trial, zip(guesses, generator.spawn(len(guesses)), strict=True))
    best = max(runs, key=lambda run: (not run.parameters.emissions.collapsed().any(), run.log_likelihood))
    if best.converged or len(best.history) >= iterations:
        return best
    rest = climb(*best.parameters[1:], data, within, iterations - len(best.history), tol)
    return rest._replace(history=best.history + rest.history)


def clustered(
    emissions: Emissions, data: Observed, within: Integers, generator: np.random.Generator
) -> Iterator[Integers]:
    """Guesses that cluster the steps of each label into the states under it."""
    points, keys = standardised(emissions.profile(data.x())), within @ [len(emissions) + 1, 1]
    order = np.argsort(keys, kind="stable")
    groups, rounds = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1), 4
    while True:
        guess = within[:, 0].copy()
        for steps in groups:
            if (count := int(np.ptp(within[steps[0]]))) > 1:
                guess[steps] += k_means(points[steps], count, generator, rounds)
        yield guess
        rounds = 4 - rounds


def arranged(
    network: Network, path: Integers, offsets: Integers, generator: np.random.Generator
) -> Iterator[Integers]:
    """Guesses that place a flat model's states in the tree: mostly so that few moves leave a child."""
    flows = dense(count_pairs(path, offsets, network.states)).astype(float)
    flows = (flows + flows.T) * (1 - np.eye(network.states))
    seen: set[bytes] = set()
    while True:
        order = _gathered(network.root, generator.permutation(network.states), flows)
        key = np.array([len(network.places)] * network.states)
        for number, (_, first, stop) in enumerate(network.places):
            key[order[first:stop]] = number
        if key.tobytes() in seen:
            order = generator.permutation(network.states)
        seen.add(key.tobytes())
        yield np.argsort(order)[path]


def _gathered(level: Level, members: Integers, flows: Floats) -> Integers:
    """Swap members between children while that keeps more flow inside them (Kernighan and Lin, 1970)."""
    if not level.children:
        return members
    sizes = [child.size[0] for child in level.children]
    homes, members = np.repeat(np.arange(len(sizes)), sizes), members.copy()
    for _ in range(4 * len(members)):
        own = flows[np.ix_(members, members)]
        pulls = (own @ np.eye(len(sizes))[homes])[:, homes]
        gains = pulls - pulls.diagonal()[:, None] - own
        gains = gains + gains.T
        if gains.max() <= 0:
            break
        pair = list(divmod(int(gains.argmax()), len(members)))
        members[pair] = members[pair[::-1]]
    spans = pairwise(np.cumsum([0, *sizes]))
    return np.concatenate(
        [_gathered(child, members[a:b], flows) for child, (a, b) in zip(level.children, spans, strict=True)]
    )


def _start(
    moves: Moves, emissions: Emissions, data: Observed, guess: Integers, generator: np.random.Generator
) -> tuple[Moves, Emissions]:
    """One M step from a guess. A little doubt leaves no chance at zero, where EM would keep it."""
    states, doubt = moves.network.states, 0.1 if data.rows is not None else 1e-3
    weights = np.eye(states) * (1 - doubt) + doubt / states
    logs, transitions = np.log(weights), moves.for_sums
    trellis = moves.trellis(emissions, data)._replace(steps=lambda a, b: Steps(logs[guess[a:b]], transitions))
    used = expected(moves, trellis, emissions, data)[1]
    return moves.maximised(used + moves.parameters), emissions.seeded(data.x(), weights[guess], generator)
