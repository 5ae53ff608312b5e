"""Many episodes at once, each with its true state and, under a policy, its belief."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import stdtrit

from markova.data.arrays import Floats, Integers, Matrix, Seed, as_generator, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.matrices import check_dense_size
from markova.engines.draws import alias_tables, draw_each
from markova.pomdp.policy import Policy
from markova.pomdp.process import Process
from markova.pomdp.task import Task
from markova.pomdp.tracking import tracker_of

if TYPE_CHECKING:
    import polars as pl

Rule = Sequence[Policy] | int | None  # one policy or one a step; one action throughout; or random actions

_TAIL = 1e-5  # the share of the discounted weight that an episode may leave out
_MOST_STEPS = 20_000
_ENTRIES = 2**23  # of the beliefs that are held at once


class Steps(NamedTuple):
    """One step of each episode that is still under way."""

    step: int
    episodes: Integers
    states: Integers
    actions: Integers
    reached: Integers
    signals: Integers


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The discounted `returns` of a policy's episodes, and a confidence interval for their `mean`."""

    mean: float
    low: float
    high: float
    confidence: float
    returns: Floats
    steps: int  # of the longest episode

    def __repr__(self) -> str:
        interval = f"{self.confidence * 100:g}% interval {self.low:.6g} to {self.high:.6g}"
        return f"Mean {self.mean:.6g} over {counted(len(self.returns), 'episode')} ({interval})"


def simulate(
    process: Process,
    policies: Sequence[Policy],
    episodes: int,
    steps: int | None,
    confidence: float,
    seed: Seed,
) -> Simulation:
    """Without `steps`, episodes run until the rest is next to nothing, which the interval allows for."""
    task, returns, longest = process.task, np.zeros(episodes), 0
    length = usual_steps(task.discount) if steps is None else steps
    ended, unfinished = task.ended(), 0
    for step, own, states, actions, reached, _ in roll_out(
        task, policies, episodes, length, seed, ending=True
    ):
        returns[own] += task.discount**step * process.rewards[states, actions]
        longest = max(longest, step + 1)
        if steps is None and step + 1 == length:
            unfinished += int(np.count_nonzero(~ended[reached]))
    if unfinished and task.discount**length > _TAIL:
        raise InputError(f"Episodes still count after {length:,} steps. Cut them off with steps=.")
    tail = unfinished and unfinished / episodes * task.discount**length / (1 - task.discount)
    mean = float(returns.mean())
    reach = float(stdtrit(episodes - 1, (1 + confidence) / 2) * returns.std(ddof=1) / np.sqrt(episodes))
    low = mean - reach + tail * min(float(process.rewards.min()), 0)
    high = mean + reach + tail * max(float(process.rewards.max()), 0)
    return Simulation(mean, low, high, confidence, frozen(returns), longest)


def usual_steps(discount: float) -> int:
    """How long an episode matters, up to a limit."""
    if discount in (0, 1):
        return _MOST_STEPS if discount else 1
    return min(int(np.ceil(np.log(_TAIL) / np.log(discount))), _MOST_STEPS)


def sample(process: Process, rule: Rule, episodes: int, steps: int, seed: Seed) -> "pl.DataFrame":
    """A row a step."""
    from markova.mdp.to_table import label_series

    check_dense_size(episodes * steps, 8, "Such a sample")
    drawn = np.empty((4, episodes, steps), np.int64)
    for step, own, *parts in roll_out(process.task, rule, episodes, steps, seed, ending=False):
        drawn[:, own, step] = parts
    (states, actions, reached, signals), (_, sights, parts_seen) = drawn.reshape(4, -1), process.signals
    columns = {
        "episode": np.repeat(np.arange(episodes), steps),
        "step": np.tile(np.arange(steps), episodes),
        "state": label_series(process.states)[states],
        "action": label_series(process.actions)[actions],
        "cost" if process.costs else "reward": process.rewards[states, actions],
        "next": label_series(process.states)[reached],
        "observation": label_series(process.observations)[sights[signals]],
    }
    if process.visible is not None:
        columns["visible"] = label_series(process.visible.labels)[parts_seen[signals]]
    return frame_of(columns)


def roll_out(
    task: Task, rule: Rule, episodes: int, steps: int, seed: Seed, *, ending: bool
) -> Iterator[Steps]:
    """With `ending`, an episode stops in a state that is never left and pays nothing."""
    random, roots, size = as_generator(seed), task.roots, task.size
    moves, signals = alias_tables(task.transitions), alias_tables(task.signals)
    stops = task.ended() & ending
    policies = rule if isinstance(rule, Sequence) else None
    tracker = tracker_of(task, max(map(len, policies or ()), default=0))
    batch = max(_ENTRIES // tracker.width, 1) if policies else episodes
    for first in range(0, episodes, batch):
        own = np.arange(first, min(first + batch, episodes))
        entries = random.choice(roots.nnz, len(own), p=roots.data / roots.data.sum())
        states = roots.indices[entries].astype(np.int64)
        beliefs: Matrix = policies and tracker.first[np.searchsorted(roots.indptr, entries, "right") - 1]
        for step in range(steps):
            if policies:
                actions = tracker.actions(policies[min(step, len(policies) - 1)], beliefs)
            elif rule is None:
                actions = random.integers(len(task.rewards), size=len(own))
            else:
                actions = np.full(len(own), rule)
            reached = draw_each(moves, actions * size + states, random)
            seen = draw_each(signals, actions * size + reached, random)
            yield Steps(step, own, states, actions, reached, seen)
            going = np.flatnonzero(~stops[reached])
            if not len(going):
                break
            own, states = own[going], reached[going]
            if policies:
                beliefs = tracker.following(beliefs[going], actions[going], seen[going])
