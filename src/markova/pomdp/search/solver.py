"""The loop around the trials: it keeps the time, the memory and the record, and stops on Ctrl-C."""

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError
from markova.pomdp.bounds import blind_backup, by_step, informed_backup
from markova.pomdp.clock import Clock
from markova.pomdp.policy import Found, Group, Policy
from markova.pomdp.search import plans
from markova.pomdp.search.layout import Layout
from markova.pomdp.search.store import WORK, Store
from markova.pomdp.search.trials import advance
from markova.pomdp.task import Task

MOST_BYTES = 900 * 2**20  # growing a table or copying the policy out may nearly double it
_MOST_UNROLLED = 5_000_000
_SECONDS_A_BYTE = 5e-10  # set aside for copying the policy out


def search(task: Task, below: Floats, above: Floats, gap: float, clock: Clock) -> Found:
    """Close in on the best value from the bounds `below` and `above`, which have a vector an action."""
    groups, lower, upper, stopped = _run(task, below, above, gap, clock, endless=task.discount == 1)
    policy = Policy([*groups, *Policy.dense(below).groups], task.size, task.floor())
    return Found([policy.without_beaten()], lower, upper, "search", stopped)


def search_steps(task: Task, horizon: int, gap: float, clock: Clock) -> Found:
    """The same for a horizon, with the step made part of the state."""
    size = task.size
    if (entries := horizon * (task.transitions.nnz + task.signals.nnz)) > _MOST_UNROLLED:
        raise InputError(
            f"Over {horizon:,} steps the model has {entries:,} probabilities; the limit is "
            f"{_MOST_UNROLLED:,}. Give a shorter horizon, or a discount below 1 and none."
        )
    below, above = (by_step(backup, task, horizon) for backup in (blind_backup, informed_backup))
    groups, lower, upper, stopped = _run(
        task.unrolled(horizon), np.hstack(list(below)), np.hstack(list(above)), gap, clock
    )
    steps: list[list[Group]] = [[] for _ in range(horizon)]
    for group in groups:
        steps[group.states[0] // size].append(group._replace(states=group.states % size))
    policies = [
        Policy([*own, *Policy.dense(below[step]).groups], size, task.floor(horizon - step)).without_beaten()
        for step, own in enumerate(steps)
    ]
    return Found(policies, lower, upper, "search", stopped)


def _run(
    task: Task, below: Floats, above: Floats, gap: float, clock: Clock, *, endless: bool = False
) -> tuple[list[Group], float, float, str]:
    layout = Layout.of(task)
    store = Store.of(layout, below[:, layout.order], above[:, layout.order], gap).with_room()
    work, stopped = 1, ""
    while not stopped:
        store, began = store.with_room(), clock.elapsed
        advance(store, int(store.used[WORK]) + work)
        roots = store.nodes[: len(store.roots)]
        lower, upper = float(store.roots @ roots["lower"]), float(store.roots @ roots["upper"])
        clock.note(lower, upper)
        work = max(work // 2, 1) if clock.elapsed - began > min(0.02, clock.seconds / 200) else 2 * work
        work, memory = min(work, 2**26), store.memory
        if upper - lower <= gap * (1 + 1e-9):
            stopped = "gap"
        elif clock.interrupted:
            stopped = "interrupt"
        elif clock.elapsed + memory * _SECONDS_A_BYTE >= 0.99 * clock.seconds:
            stopped = "seconds"
        elif memory > MOST_BYTES:
            stopped = "memory"
    return plans.groups(store, layout, endless=endless), lower, upper, stopped
