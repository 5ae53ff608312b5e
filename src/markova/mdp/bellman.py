"""The Bellman operator, (Tv)(s) = max over a of r(s, a) + γ Σ P(t | s, a) v(t), and what it proves."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import fused, kernel, prefetch
from markova.data.parallel import map_parts, spans
from markova.mdp.choices import Choices

EPSILON = float(np.finfo(np.float64).eps)
_ENTRIES_A_PART = 150_000
_CACHED_ENTRIES, _AHEAD = 1_000_000, 12  # the rows of a larger model are requested so many states early


class Bellman:
    """An estimate `values` with its `backup` Tv, the greedy `policy`, and low <= Tv - v <= high.

    A solver only proposes estimates, through `move`. Every guarantee comes from `low`, `high` and
    `rounding`, so it holds whichever solver ran and however roughly.
    """

    def __init__(self, choices: Choices, discount: float, goal: float = 0.0) -> None:
        self.choices, self.discount = choices, discount
        self.goal = goal  # the residual that solvers should aim at
        self.method = ""
        self.values = self.backup = np.zeros(choices.states)
        self.policy: Integers = np.empty(0, np.int32)
        self.low, self.high, self.rounding = -math.inf, math.inf, 0.0
        self._ceilings = choices.rewards.copy()  # no pair's Q-value under `values` is higher
        self._least, self._stalled = math.inf, 0

    @property
    def residual(self) -> float:
        """The span of Tv - v."""
        return self.high - self.low

    @property
    def is_stuck(self) -> bool:
        """Whether rounding keeps the residual from shrinking."""
        return self.residual <= self.rounding * (1000 if self._stalled >= 10 else 1)

    def start(self) -> None:
        """Back up the estimate 0, which takes no look at the transitions."""
        self.policy = self.choices.best(self.choices.rewards)
        self.backup = self.choices.rewards[self.policy]
        self._record(self.backup.min(), self.backup.max(), self.choices.largest_reward)

    def move(self, values: Floats) -> None:
        """Take `values` as the estimate, and back it up.

        A pair's Q-value cannot have risen by more than the values did, so one that was far enough behind is
        not computed (Hastings' test). Near the end that leaves about one pair a state.
        """
        choices = self.choices
        rise, largest = _rise(self.values, values)
        slack = self.discount * (max(rise, 0.0) if choices.can_end else rise) + self.rounding_at(largest)
        self.values, self.backup = values, np.empty(choices.states)
        self.policy = np.empty(choices.states, np.int32)
        self._record(
            *self._in_parts(_improve, values, self.backup, self.policy, choices.first, self._ceilings, slack)
        )

    def follow(self, values: Floats) -> tuple[Floats, float]:
        """One step of the greedy policy from `values`, and the span of the change."""
        stepped = np.empty(len(values))
        low, high, _ = self._in_parts(_follow, values, stepped, self.policy)
        return stepped, (max(high, 0) - min(low, 0) if self.choices.can_end else high - low)

    def centred(self, values: Floats) -> Floats:
        """`values` less the constant that brings them nearest to 0, if the process never ends.

        A constant changes neither the greedy policy nor the bounds, and small numbers round less.
        """
        if self.choices.can_end:
            return values
        return _centred(values)

    def rounding_at(self, largest: float) -> float:
        """The most that a backup is off by, counting rows that sum to 1 only up to rounding."""
        return 2 * (self.choices.longest_row + 2) * EPSILON * largest

    def _record(self, low: float, high: float, largest: float) -> None:
        # An episode that is over is one more state, whose value is 0 and stays so.
        self.low, self.high = (min(low, 0.0), max(high, 0.0)) if self.choices.can_end else (low, high)
        self.rounding = self.rounding_at(largest)
        self._stalled = 0 if self.residual < self._least else self._stalled + 1
        self._least = min(self._least, self.residual)

    def _in_parts(self, loop: Callable[..., Any], *arguments: Any) -> tuple[float, float, float]:
        choices = self.choices
        arguments = (*choices.rows, choices.rewards, self.discount, *arguments)
        entries = len(choices.rows[1])
        if loop is _follow:
            entries = entries * choices.states // len(choices.rewards)
        if entries < 2 * _ENTRIES_A_PART:
            return loop(0, choices.states, *arguments)
        parts = spans(choices.states, 1, most=min(8, entries // _ENTRIES_A_PART))
        lows, highs, sizes = zip(*map_parts(lambda part: loop(*part, *arguments), parts), strict=True)
        return min(lows), max(highs), max(sizes)


def q_values(choices: Choices, discount: float, values: Floats) -> Floats:
    """r + γPv, for every pair."""
    return choices.rewards + discount * (choices.matrix @ values) if discount else choices.rewards.copy()


@kernel(inline=True)
def _expected(
    offsets: Integers, targets: Integers, probabilities: Floats, pair: Any, values: Floats
) -> float:
    start, stop = np.uint64(offsets[pair]), np.uint64(offsets[np.uint32(pair + 1)])
    total = 0.0
    if stop - start == len(values):  # a full row needs no indices
        for state in range(stop - start):
            total += probabilities[start + state] * values[state]
    else:
        for entry in range(start, stop):
            total = fused(probabilities[entry], values[np.uint32(targets[entry])], total)
    return total


@kernel(inline=True)
def _request(offsets: Integers, targets: Integers, probabilities: Floats, pair: Any) -> None:
    """Start loading the two ends of a row. The processor cannot guess which rows are skipped."""
    start, last = offsets[pair], offsets[np.uint32(pair + 1)] - 1
    prefetch(targets, start)
    prefetch(targets, last)
    prefetch(probabilities, start)
    prefetch(probabilities, start + 8)
    prefetch(probabilities, last)


@kernel(reorder=True, borrow=True)
def _improve(
    start: int,
    stop: int,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    backup: Floats,
    policy: Integers,
    first: Integers,
    ceilings: Floats,
    slack: float,
) -> tuple[float, float, float]:
    low, high, largest = np.inf, -np.inf, 0.0
    for state in range(np.uint32(start), np.uint32(stop)):
        if state + _AHEAD < stop and len(targets) > _CACHED_ENTRIES:
            soon = np.uint32(state + _AHEAD)
            for pair in range(np.uint32(first[soon]), np.uint32(first[soon + 1])):
                if ceilings[pair] + slack >= values[soon] + low:
                    _request(offsets, targets, probabilities, pair)
        begin, end = np.uint32(first[state]), np.uint32(first[state + 1])
        favourite: Any = begin
        highest = -np.inf
        for pair in range(begin, end):
            ceilings[pair] += slack
            if ceilings[pair] > highest:
                favourite, highest = pair, ceilings[pair]
        best = rewards[favourite] + discount * _expected(offsets, targets, probabilities, favourite, values)
        chosen, ceilings[favourite] = favourite, best
        for pair in range(begin, end):
            if ceilings[pair] > best:
                q = rewards[pair] + discount * _expected(offsets, targets, probabilities, pair, values)
                ceilings[pair] = q
                if q > best:
                    chosen, best = pair, q
        backup[state], policy[state] = best, chosen
        low, high = min(low, best - values[state]), max(high, best - values[state])
        largest = max(largest, abs(best), abs(values[state]))
    return low, high, largest


@kernel(reorder=True, borrow=True)
def _follow(
    start: int,
    stop: int,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
    stepped: Floats,
    policy: Integers,
) -> tuple[float, float, float]:
    low, high = np.inf, -np.inf
    for state in range(np.uint32(start), np.uint32(stop)):
        if state + 2 * _AHEAD < stop and len(targets) > _CACHED_ENTRIES:
            prefetch(rewards, policy[np.uint32(state + 2 * _AHEAD)])
            prefetch(offsets, policy[np.uint32(state + 2 * _AHEAD)])
            _request(offsets, targets, probabilities, np.uint32(policy[np.uint32(state + _AHEAD)]))
        pair = np.uint32(policy[state])
        value = rewards[pair] + discount * _expected(offsets, targets, probabilities, pair, values)
        stepped[state] = value
        low, high = min(low, value - values[state]), max(high, value - values[state])
    return low, high, 0.0


@kernel
def _centred(values: Floats) -> Floats:
    low, high = np.inf, -np.inf
    for value in values:
        low, high = min(low, value), max(high, value)
    shift, centred = low if low > 0 else min(high, 0.0), np.empty(len(values))
    for state in range(len(values)):
        centred[state] = values[state] - shift
    return centred


@kernel
def _rise(old: Floats, new: Floats) -> tuple[float, float]:
    """The most that any value rose, and the largest value."""
    rise, largest = -np.inf, 0.0
    for state in range(len(old)):
        rise = max(rise, new[state] - old[state])
        largest = max(largest, abs(old[state]), abs(new[state]))
    return rise, largest
