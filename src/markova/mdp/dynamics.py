"""Everything that can happen in a decision process, checked once whichever way it was given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers, as_floats
from markova.data.compiled import kernel
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.matrices import TOLERANCE
from markova.data.parallel import map_parts, spans
from markova.engines.keys import Keys
from markova.mdp.bellman import EPSILON
from markova.mdp.choices import Choices, starts
from markova.mdp.pairs import STOP, Pairs

MOST_OUTCOMES = 2**31 - 1
LARGEST_REWARD = 1e250  # values must stay well inside float64


class Outcomes(NamedTuple):
    """A row for each thing that an action can lead to, by position, in any order. Rows may repeat."""

    state: Integers
    action: Integers
    next: Integers
    probability: Floats
    reward: Floats
    terminated: Flags

    def take(self, rows: Integers | Flags) -> "Outcomes":
        """Only these rows."""
        parts: Any = [part[rows] for part in self]
        return Outcomes(*parts)


@dataclass(frozen=True, eq=False)
class Dynamics(Pairs):
    """Pair p has the outcomes `offsets[p]` up to `offsets[p + 1]`.

    A terminal state has one pair, with the action `STOP`, no outcomes, and the state's value as its reward.
    It keeps the arrays that it is given, and normalises `probabilities` in place.
    """

    rewards: Floats  # of each pair, on average
    offsets: Integers
    targets: Integers
    probabilities: Floats
    payoffs: Floats | None = None  # the reward of each outcome, where that is not its pair's
    terminated: Flags | None = None  # the outcomes that end the episode, whatever state they reach

    def __post_init__(self) -> None:
        idle = np.flatnonzero(np.diff(self.first) == 0)
        if len(idle):
            subject = "The state {} has" if len(idle) == 1 else "The states {} have"
            raise InputError(
                f"{subject.format(listed(self.states.values[idle]))} no action. Give each state one, or name "
                "those where the process ends with terminal= (--terminal)."
            )
        self._normalise()
        if self.payoffs is not None:
            self.rewards[self.pair_actions != STOP] = self._expected(self.payoffs)[self.pair_actions != STOP]
        if not (sound := np.abs(self.rewards) <= LARGEST_REWARD).all():
            pair = np.argmin(sound)
            raise InputError(
                f"The reward of {self.describe(pair)} is {self.rewards[pair]}. It must be a number no larger "
                f"than {LARGEST_REWARD:g}."
            )

    def matrix(self, entries: Floats | None = None) -> Any:
        """Pairs by states, with the probabilities or other `entries`. It may repeat a cell."""
        parts = (self.probabilities if entries is None else entries, self.targets, self.offsets)
        return sparse.csr_array(parts, (len(self.rewards), len(self.states)))

    def choices(self, costs: bool) -> Choices:
        """What the solvers need. It shares these arrays where it can."""
        matrix, ends = self.matrix(), self.pair_actions == STOP
        if self.terminated is not None:
            ends |= self.ending() > 0
            matrix = self.matrix(self.probabilities * ~self.terminated)
        if self.terminated is not None or not all(self._by_parts(rows_rise, self.targets)):
            matrix = matrix.copy()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        matrix.has_canonical_format = True
        return Choices(self.first, matrix, -self.rewards if costs else self.rewards, ends)

    def ending(self) -> Floats:
        """The chance of each pair's `terminated` outcomes."""
        return np.zeros(len(self.rewards)) if self.terminated is None else self._expected(self.terminated)

    def outcomes(self) -> Outcomes:
        """The outcomes as rows, by state and action."""
        pairs = np.repeat(np.arange(len(self.rewards)), np.diff(self.offsets))
        rewards = self.rewards[pairs] if self.payoffs is None else self.payoffs
        terminated = np.zeros(len(pairs), np.bool_) if self.terminated is None else self.terminated
        return Outcomes(
            self.owners[pairs],
            self.pair_actions[pairs],
            self.targets,
            self.probabilities,
            rewards,
            terminated,
        )

    def _expected(self, values: Floats | Flags) -> Floats:
        return self.matrix(self.probabilities * values) @ np.ones(len(self.states))

    def _by_parts(self, function: Callable[[Integers, Any], Any], entries: Any) -> list[Any]:
        """A kernel's result for each run of pairs, given their offsets and an entry for every outcome."""
        pairs = len(self.rewards)
        parts = spans(pairs, max(1, pairs * 500_000 // max(len(entries), 1)))
        return map_parts(lambda part: function(self.offsets[part[0] : part[1] + 1], entries), parts)

    def _normalise(self) -> None:
        chances, sums = self.probabilities, np.concatenate(self._by_parts(_row_sums, self.probabilities))
        if np.isnan(sums).any():
            entry = np.argmin(chances >= 0)
            pair = np.searchsorted(self.offsets, entry, side="right") - 1
            raise InputError(
                f"The probability that {self.describe(pair)} leads to "
                f"{quoted(self.states[self.targets[entry]])} is {chances[entry]}. "
                "It must be a number from 0 to 1."
            )
        sums[self.pair_actions == STOP] = 1.0
        misses, lengths = np.abs(sums - 1), np.diff(self.offsets)
        if misses.max() > TOLERANCE + 1e-12:
            pair = np.argmax(misses > TOLERANCE + 1e-12)
            raise InputError(
                f"The probabilities of {self.describe(pair)} sum to {sums[pair]:.10g}, not 1. "
                f"{self._hint(pair)}"
            )
        # Rows that are right up to rounding are left as they are, so saving and loading changes no bit.
        off = misses > (lengths + 2) * EPSILON / 2
        if off.any():
            chances /= np.repeat(np.where(off, sums, 1.0), lengths)

    def _hint(self, pair: Any) -> str:
        if self.offsets[pair] == self.offsets[pair + 1]:
            return "Rule an action out with allowed=, and name states that have none with terminal=."
        columns = self.matrix()[self.pair_actions == self.pair_actions[pair]].sum(axis=0)
        if np.all(np.abs(columns - 1) <= TOLERANCE):
            return "That action's columns do, so its matrix looks transposed: rows must be 'from'."
        return (
            "Look for an outcome that is missing or given twice. Divide counts and percentages by their sum."
        )


def from_outcomes(states: Labels, actions: Labels, rows: Outcomes, terminal: Floats) -> Dynamics:
    """The dynamics with these outcomes. `terminal` has each terminal state's value, and NaN for the others.

    A state that has no action and is only reached as an episode ends is terminal too.
    """
    check_size(len(rows.state))
    possible = rows.probability != 0
    reached, going_on = np.zeros((2, len(states)), np.bool_)
    reached[rows.next] = going_on[rows.state] = going_on[rows.next[possible & ~rows.terminated]] = True
    terminal = np.where(np.isnan(terminal) & reached & ~going_on, 0.0, terminal)
    stops, acts = np.flatnonzero(~np.isnan(terminal)), np.isnan(terminal)[rows.state]
    width = len(actions) + 1
    keys = rows.state.astype(np.int64) * width + rows.action + 1
    pairs = Keys.distinct(np.concatenate([keys[acts], stops * width]))
    kept = np.flatnonzero(acts & possible)
    own = np.searchsorted(pairs, keys[kept])
    kept = kept[np.argsort(own * len(states) + rows.next[kept], kind="stable")]
    keys, targets, payoffs = keys[kept], rows.next[kept], rows.reward[kept]
    offsets = np.append(np.searchsorted(keys, pairs), len(keys))
    owners, lengths = pairs // width, np.diff(offsets)
    rewards = terminal[owners]
    rewards[lengths > 0] = payoffs[offsets[:-1][lengths > 0]]
    # Ending in a state that is worth nothing needs no flag of its own.
    terminated = rows.terminated[kept] & (terminal[targets] != 0)
    return Dynamics(
        states,
        actions,
        starts(owners, len(states)),
        (pairs % width - 1).astype(np.int32),
        rewards,
        offsets.astype(np.int32),
        targets.astype(np.int32),
        rows.probability[kept].astype(np.float64, copy=False),
        None if np.array_equal(payoffs, np.repeat(rewards, lengths)) else payoffs,
        terminated if terminated.any() else None,
    )


def terminal_values(terminal: Any, states: Labels, idle: Flags, default: Floats | float = 0.0) -> Floats:
    """Each terminal state's value, and NaN for the others, from any form of `terminal`. True means `idle`."""
    values, defaults = np.full(len(states), np.nan), np.broadcast_to(default, len(states))
    if terminal is None or terminal is False:
        return values
    if isinstance(terminal, Mapping):
        places, given = states.indices(list(terminal)), as_floats(list(terminal.values()), "terminal")
    elif terminal is True or callable(terminal):
        places = np.flatnonzero(idle if terminal is True else [bool(terminal(state)) for state in states])
        given = defaults[places]
    else:
        items = list(terminal) if np.iterable(terminal) else []
        is_mask = len(items) == len(states) and all(isinstance(item, bool | np.bool_) for item in items)
        whole = terminal in states or isinstance(terminal, str) or not np.iterable(terminal)
        places = np.flatnonzero(items) if is_mask else states.indices(terminal if whole else items)
        given = defaults[places]
    if given.shape != places.shape:
        raise InputError("As a dict, terminal must give one number for each state in it.")
    if np.isnan(given).any():
        raise InputError(f"The reward of state {quoted(states[places[np.argmax(np.isnan(given))]])} is nan.")
    values[places] = given
    return values


def as_discount(discount: Any) -> float:
    """A number from 0 to 1."""
    if not isinstance(discount, Real) or isinstance(discount, bool) or not 0 <= float(discount) <= 1:
        raise InputError(f"The discount must be a number from 0 to 1, not {quoted(discount)}.")
    return float(discount)


def check_size(outcomes: int) -> None:
    """Refuse a model too large for 32-bit indices."""
    if outcomes > MOST_OUTCOMES:
        raise InputError(f"The model has {outcomes:,} transitions; the limit is {MOST_OUTCOMES:,}.")


@kernel(borrow=True)
def rows_rise(offsets: Integers, columns: Integers) -> bool:
    """Whether the columns rise within each row, which is so if they fall only where a row begins."""
    own, falls = columns[offsets[0] : offsets[-1]], 0
    for entry in range(len(own) - 1):
        falls += own[entry + 1] <= own[entry]
    for row in range(len(offsets) - 1):
        if offsets[0] < offsets[row] < offsets[row + 1]:
            falls -= columns[offsets[row]] <= columns[offsets[row] - 1]
    return falls == 0


@kernel(reorder=True)
def _row_sums(offsets: Integers, entries: Floats) -> Floats:
    """The sum of each row, or NaN if it has a negative entry."""
    sums = np.empty(len(offsets) - 1)
    for row in range(len(sums)):
        total = 0.0
        for entry in range(np.uint32(offsets[row]), np.uint32(offsets[row + 1])):
            total += entries[entry] if entries[entry] >= 0 else np.nan
        sums[row] = total
    return sums
