"""The options of `POMDP.solve`, and the solver that they ask for."""

from functools import cache
from typing import Any

import numpy as np

from markova.data.arrays import Floats, as_count
from markova.data.errors import InputError, listed, quoted
from markova.mdp.model import MDP
from markova.pomdp import bounds
from markova.pomdp.clock import Clock, as_limit, running
from markova.pomdp.exact import exact, exact_steps
from markova.pomdp.policy import Found, Policy
from markova.pomdp.process import Process
from markova.pomdp.search.solver import search, search_steps
from markova.pomdp.task import Task

METHODS = ("search", "exact", "qmdp", "fib")
MOST_STEPS = 100_000


def solved(process: Process, method: Any, seconds: Any, gap: Any, horizon: Any) -> tuple[Found, Floats]:
    """What the solver found, and its bounds over time. Both count rewards."""
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"A POMDP's method must be one of {listed(METHODS)}, not {quoted(method)}.")
    seconds = np.inf if seconds is None else as_limit(seconds, "seconds")
    largest = float(np.abs(process.rewards).max())
    gap = 1e-3 * min(largest, 1) if gap is None else as_limit(gap, "gap")
    if horizon is not None and (horizon := as_count(horizon, "horizon", 1)) > MOST_STEPS:
        raise InputError(f"The horizon is {horizon:,} steps; the limit is {MOST_STEPS:,}.")
    steps = horizon or (1 / (1 - process.discount) if process.discount < 1 else 1000)
    gap = max(gap, 1e-12 * largest * steps)  # a smaller one cannot be told from rounding

    def spell(lower: float, upper: float) -> str:
        return "{:.6g} to {:.6g}".format(*sorted([process.sign * lower, process.sign * upper]))

    with running(seconds, spell) as clock:
        if horizon is None:
            found = _for_ever(process, method, gap, clock)
        else:
            found = _for_steps(process.task, method, gap, horizon, clock)
        found = found._replace(
            upper=max(found.lower, found.upper)
        )  # where they meet, rounding may cross them
        clock.note(found.lower, found.upper, last=True)
    return found, np.array(clock.history)


def observed(process: Process) -> MDP:
    """The same process with its state in view."""
    return MDP(
        [moves.T for moves, _ in process.by_action],
        process.rewards,
        discount=process.discount,
        states=process.states,
        actions=process.actions,
        start=process.start,
        costs=process.costs,
    )


def _for_ever(process: Process, method: str, gap: float, clock: Clock) -> Found:
    task, mdp = process.task, cache(lambda: observed(process))
    if task.discount == 1 and method == "exact":
        raise InputError(f"At discount 1 the exact method never ends. {bounds.NEEDS_HORIZON}")
    above = bounds.qmdp(task, mdp, gap / 100, clock, 0.95 if method == "qmdp" else 0.2)
    below = bounds.blind(task, mdp, gap / 100, clock)
    if task.at_start(below) == -np.inf:
        raise InputError(
            "At discount 1 no action has a finite total when it is repeated from the start, so there is no "
            f"bound to search from. {bounds.NEEDS_HORIZON}"
        )
    if method != "qmdp":
        clock.note(task.at_start(below), task.at_start(above))
        above = bounds.lowered(
            bounds.informed_backup, task, above, gap / 100, clock, 0.95 if method == "fib" else 0.6
        )
    if method in ("qmdp", "fib"):
        stopped = "interrupt" if clock.interrupted else "seconds" if clock.past(0.95) else "done"
        return Found([Policy.dense(above)], task.at_start(below), task.at_start(above), method, stopped)
    return (search if method == "search" else exact)(task, below, above, gap, clock)


def _for_steps(task: Task, method: str, gap: float, horizon: int, clock: Clock) -> Found:
    if method == "exact":
        return exact_steps(task, horizon, clock)
    if method == "search":
        return search_steps(task, horizon, gap, clock)
    below = bounds.by_step(bounds.blind_backup, task, horizon)
    above = bounds.by_step(bounds.seen_backup if method == "qmdp" else bounds.informed_backup, task, horizon)
    policies = [Policy.dense(values) for values in above[:-1]]
    return Found(policies, task.at_start(below[0]), task.at_start(above[0]), method, "done")
