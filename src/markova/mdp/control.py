"""Q-learning and SARSA: one update, in a compiled loop for an MDP and step by step for an environment."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.progress import Advance
from markova.engines.draws import below, draw, uniform
from markova.mdp.environments import Stepper
from markova.mdp.simulator import CHUNK, Simulator

ESTIMATE, AVERAGE, VISITS = range(3)  # the columns of a learner's table
_MEMORY = 8.0  # the average weighs the n-th estimate by about n to this power


class Rule(NamedTuple):
    """How the table is updated."""

    discount: float
    on_policy: bool
    rate: float  # 0 for a rate that falls with the visits


def train_on_model(
    simulator: Simulator,
    first: Integers,
    table: Floats,
    rule: Rule,
    chances: Floats,
    steps: int,
    stream: Array,
    advance: Advance,
) -> tuple[Floats, Integers]:
    """An episode for each of the `chances` of exploring. Gives the return and the length of each."""
    returns, lengths = np.zeros(len(chances)), np.zeros(len(chances), np.int64)
    tables, done = simulator.tables(), 0
    while done < len(chances):
        more = _train(
            *tables, first, table, *rule, chances[done:], steps, stream, returns[done:], lengths[done:]
        )
        done += more
        advance(more)
    return returns, lengths


def train_on_environment(
    env: Stepper,
    first: Integers,
    table: Floats,
    rule: Rule,
    chances: Floats,
    steps: int,
    stream: Array,
    advance: Advance,
) -> tuple[Floats, Integers]:
    """The same, by stepping an environment."""
    returns, lengths = [], []
    for chance in chances.tolist():
        pair, total, length = _choose(first, table, env.reset(), chance, stream), 0.0, 0
        while length < steps:
            state, reward, terminated, truncated = env.step(pair)
            pair = _learn(first, table, *rule, pair, reward, state, terminated, chance, stream)
            total, length = total + reward, length + 1
            if terminated or truncated:
                break
        returns.append(total)
        lengths.append(length)
        advance()
    return np.array(returns), np.array(lengths)


@kernel(inline=True)
def approach(table: Floats, row: int, target: float, rate: float) -> None:
    """Move an estimate toward a target, by `rate` or else by one that falls with the visits.

    The falling rate stays large, so that errors fade quickly, and averaging takes its noise out again
    (Polyak and Ruppert).
    """
    visits = table[row, VISITS] = table[row, VISITS] + 1
    step = rate or np.sqrt(8 / (visits + 7)) / np.sqrt(np.sqrt(1 + visits / 4096))
    estimate = table[row, ESTIMATE] = table[row, ESTIMATE] + step * (target - table[row, ESTIMATE])
    weight = 1.0 if rate else (_MEMORY + 1) / (visits + _MEMORY)
    table[row, AVERAGE] += weight * (estimate - table[row, AVERAGE])


@kernel(inline=True)
def _choose(first: Integers, table: Floats, state: int, chance: float, stream: Array) -> int:
    """Any pair with this `chance`, and otherwise one with the best average, which puts it to the test."""
    start, stop = int(first[state]), int(first[state + 1])
    if uniform(stream) < chance:
        return start + below(stream, stop - start)
    chosen, ties = start, 1
    for pair in range(start + 1, stop):
        if table[pair, AVERAGE] > table[chosen, AVERAGE]:
            chosen, ties = pair, 1
        elif table[pair, AVERAGE] == table[chosen, AVERAGE]:
            ties += 1
            chosen = pair if below(stream, ties) == 0 else chosen
    return chosen


@kernel(inline=True)
def _learn(
    first: Integers,
    table: Floats,
    discount: float,
    on_policy: bool,
    rate: float,
    pair: int,
    reward: float,
    state: int,
    terminated: bool,
    chance: float,
    stream: Array,
) -> int:
    """Learn from one step, which led to `state`, and choose the next pair."""
    following = _choose(first, table, state, chance, stream)
    later = table[following, ESTIMATE]
    if not on_policy:
        for other in range(first[state], first[state + 1]):
            later = max(later, table[other, ESTIMATE])
    approach(table, pair, reward if terminated else reward + discount * later, rate)
    return following


@kernel(borrow=True)
def _train(
    start_rows: Array,
    start_slots: Array,
    outcome_rows: Array,
    outcome_slots: Array,
    targets: Integers,
    payoffs: Floats,
    ends: Flags,
    first: Integers,
    table: Floats,
    discount: float,
    on_policy: bool,
    rate: float,
    chances: Floats,
    steps: int,
    stream: Array,
    returns: Floats,
    lengths: Integers,
) -> int:
    """Train for about a chunk of steps, and say how many episodes that was."""
    done = work = 0
    while done < len(chances) and work < CHUNK:
        chance = chances[done]
        pair = _choose(first, table, draw(start_rows, start_slots, 0, stream), chance, stream)
        for _ in range(steps):
            outcome = draw(outcome_rows, outcome_slots, pair, stream)
            reward, state, over = payoffs[outcome], targets[outcome], ends[outcome]
            pair = _learn(first, table, discount, on_policy, rate, pair, reward, state, over, chance, stream)
            returns[done] += reward
            lengths[done] += 1
            if over:
                break
        work += lengths[done]
        done += 1
    return done
