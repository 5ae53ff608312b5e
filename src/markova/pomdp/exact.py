"""Value iteration over all beliefs at once, by incremental pruning (Cassandra, Littman and Zhang, 1997)."""

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import ConvergenceError, counted
from markova.pomdp.clock import Clock
from markova.pomdp.policy import Found, Policy
from markova.pomdp.pruning import LimitError, pruned, rise
from markova.pomdp.task import Task

_MOST_ENTRIES = 2**25
_ROUNDING = 1e-12  # a vector that gains less than this share of the values is rounding noise


def exact_steps(task: Task, horizon: int, clock: Clock) -> Found:
    """The best value for each step of a horizon and every belief. It finishes or raises."""
    values, policies, error = np.zeros((1, task.size)), [], 0.0
    for step in range(horizon):
        try:
            values, actions, lost = _backup(task, values, 0.0, clock)
        except LimitError as limit:
            if clock.interrupted:
                raise KeyboardInterrupt from None
            raise ConvergenceError(
                f"The exact method ran out of {limit} after {step:,} of {horizon:,} steps, with "
                f"{counted(len(values), 'vector')}. Give it more, or use the default method."
            ) from None
        policies.append(Policy.dense(values, actions))
        error = task.discount * error + lost
    return Found(policies[::-1], task.at_start(values), task.at_start(values) + error, "exact", "done")


def exact(task: Task, below: Floats, above: Floats, gap: float, clock: Clock) -> Found:
    """Rise from `below` until the values are within `gap` of the best at every belief."""
    values, actions = below, np.arange(len(below))
    lower, upper, stopped = task.at_start(below), task.at_start(above), "gap"
    allowance, error = min(gap, np.ptp(task.rewards)) * (1 - task.discount) / 10, np.inf
    try:
        while error > gap:
            before = values
            values, actions, lost = _backup(task, before, allowance, clock)
            risen = max(rise(values, before), 0)
            error = (task.discount * risen + lost) / (1 - task.discount)
            lower = task.at_start(values)
            upper = min(upper, lower + error)
            clock.note(lower, upper)
            if error > gap and risen <= 10 * _ROUNDING * np.abs(values).max():
                stopped = "done"
                break
    except LimitError as limit:
        stopped = str(limit)
    return Found([Policy.dense(values, actions)], lower, upper, "exact", stopped)


def _backup(task: Task, values: Floats, allowance: float, clock: Clock) -> tuple[Floats, Integers, float]:
    """The vectors with one more step to go, their actions, and the most that pruning has lost."""
    signals = [task.of_action(task.signals, action).tocsc() for action in range(len(task.rewards))]
    prunings = 2 * max(np.count_nonzero(np.diff(own.indptr)) for own in signals) + 1
    tolerance = max(
        allowance / prunings, _ROUNDING * float(np.abs(values).max() + np.abs(task.rewards).max())
    )
    plans: list[Floats] = []
    losses = np.zeros(len(signals))
    for action, own in enumerate(signals):
        moves, sums = task.of_action(task.transitions, action), task.rewards[action][None]
        for signal in np.flatnonzero(np.diff(own.indptr)):
            cells, chances = slice(*own.indptr[signal : signal + 2]), np.zeros(task.size)
            chances[own.indices[cells]] = own.data[cells]
            ahead = task.discount * (moves @ (values * chances).T).T
            kept, lost = pruned(ahead, tolerance, clock)
            ahead, losses[action] = ahead[kept], losses[action] + lost
            if len(sums) * ahead.size + sum(plan.size for plan in plans) > _MOST_ENTRIES:
                raise LimitError("memory")
            is_shift = min(len(sums), len(ahead)) == 1
            sums = (sums[:, None] + ahead).reshape(-1, task.size)
            if not is_shift:
                kept, lost = pruned(sums, tolerance, clock)
                sums, losses[action] = sums[kept], losses[action] + lost
        plans.append(sums)
    actions, joined = np.repeat(np.arange(len(plans)), [len(plan) for plan in plans]), np.vstack(plans)
    kept, lost = pruned(joined, tolerance, clock)
    kept.sort()
    return joined[kept], actions[kept], lost + float(losses.max())
