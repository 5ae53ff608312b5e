"""The bounds that need no search, each as a vector for every action (Hauskrecht, 2000)."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel
from markova.data.errors import ConvergenceError, InputError
from markova.data.matrices import check_dense_size
from markova.engines import linear
from markova.mdp.model import MDP
from markova.pomdp.clock import Clock
from markova.pomdp.task import Rows, Task

_SLOW = 0.99  # above this discount, the solvers of chains and MDPs are quicker than iterating
_MOST_SWEEPS = 20_000
NEEDS_HORIZON = "Give a horizon (--horizon) or a discount below 1 (--discount)."

Backup = Callable[[Task, Floats], Floats]


def blind(task: Task, mdp: Callable[[], MDP], tolerance: float, clock: Clock) -> Floats:
    """From below, the value of repeating each action for ever. With a discount, v <= r + γPv holds too."""
    discount, values = task.discount, np.zeros_like(task.rewards)
    if discount == 1:
        return np.array([_total(mdp(), action) for action in mdp().actions.tolist()])
    moves = [task.of_action(task.transitions, action) for action in range(len(values))]
    for action, (matrix, rewards) in enumerate(zip(moves, task.rewards, strict=True)):
        own = values[action]
        if discount > _SLOW and not clock.past(0.4):
            own = linear.estimate(matrix, rewards, discount=discount)
        # A state that is never left has its value at once, which most often ends the iteration early.
        own = np.where(matrix.diagonal() == 1, rewards / (1 - discount), own)
        for _ in range(_MOST_SWEEPS):
            own, before = rewards + discount * (matrix @ own), own
            rest = (own - before) * (discount / (1 - discount))
            if np.ptp(rest) <= tolerance or clock.past(0.2 + 0.2 * (action + 1) / len(moves)):
                break
        values[action] = own + rest.min()
    return np.maximum(values, task.floor())


def qmdp(task: Task, mdp: Callable[[], MDP], tolerance: float, clock: Clock, share: float) -> Floats:
    """From above, the value of each action if the state were seen from the next step on."""
    if task.discount == 1:
        try:
            values = _solved(mdp())
        except (InputError, ConvergenceError) as error:
            cause = str(error).split(". ")[0].rstrip(".")
            raise InputError(
                f"At discount 1 this POMDP has no finite bounds, even with the state in view. {cause}. "
                f"{NEEDS_HORIZON}"
            ) from None
        # A dead end is worth less than any number, and the search needs one.
        return seen_backup(
            task, np.maximum(values, -1e6 * (1 + np.abs(values[values > -np.inf]).max()))[None]
        )
    values = np.full(task.size, task.rewards.max() / (1 - task.discount))
    if task.discount > _SLOW and not clock.past(share):
        with suppress(ConvergenceError):
            values = _solved(mdp())
    return lowered(seen_backup, task, seen_backup(task, values[None]), tolerance, clock, share)


def lowered(
    backup: Backup, task: Task, above: Floats, tolerance: float, clock: Clock, share: float
) -> Floats:
    """Repeat a backup on an upper bound until it settles, or `share` of the time is spent."""
    reach = task.discount / (1 - task.discount) if task.discount < 1 else 0.0
    for _ in range(_MOST_SWEEPS):
        if clock.past(share):
            break
        backed = backup(task, above)
        change = backed - above
        above = np.minimum(above, backed + reach * min(change.max(), 0))
        if (reach * np.ptp(change) if reach else -change.min()) <= tolerance:
            break
    return above


def by_step(backup: Backup, task: Task, horizon: int) -> Floats:
    """Repeat a backup from the end of a horizon: the vectors of each step, and the zeros after the last."""
    check_dense_size(horizon + 1, task.rewards.size, "This horizon")
    values = np.zeros((horizon + 1, *task.rewards.shape))
    for step in reversed(range(horizon)):
        values[step] = backup(task, values[step + 1])
    return values


def seen_backup(task: Task, values: Floats) -> Floats:
    """One step of QMDP: r(s, a) + γ Σ_t P(t | s, a) max_b Q(t, b)."""
    return task.rewards + task.discount * (task.transitions @ values.max(axis=0)).reshape(task.rewards.shape)


def blind_backup(task: Task, values: Floats) -> Floats:
    """One more step of each action, before its own vector."""
    rows = task.transitions
    actions = np.repeat(np.arange(len(values)), np.diff(rows.indptr[:: task.size]))
    ahead = np.add.reduceat(rows.data * values[actions, rows.indices], rows.indptr[:-1])
    return task.rewards + task.discount * ahead.reshape(values.shape)


def informed_backup(task: Task, values: Floats) -> Floats:
    """One step of the fast informed bound: r(s, a) + γ Σ_z max_b Σ_t P(t, z | s, a) Q(t, b)."""
    ahead, width = np.empty(task.rewards.size), task.signals.shape[1]
    scratch = np.zeros((width, len(values))), np.full(width, -1), np.empty(width, np.int64)
    _look_ahead(Rows.of(task.transitions), Rows.of(task.signals), values.T.copy(), *scratch, ahead)
    return task.rewards + task.discount * ahead.reshape(task.rewards.shape)


def _solved(mdp: MDP) -> Floats:
    solution = mdp.solve()
    return (-1 if mdp.costs else 1) * solution.values + solution.error


def _total(mdp: MDP, action: object) -> Floats:
    """At discount 1. An action whose total cannot be bounded is given up as worth -inf."""
    try:
        values = mdp.evaluate(dict.fromkeys(mdp.states.tolist(), action), tol=1e-9)
    except (InputError, ConvergenceError):
        return np.full(len(mdp.states), -np.inf)
    return (-1 if mdp.costs else 1) * values - 1e-9


@kernel(borrow=True)
def _look_ahead(
    moves: Rows, signals: Rows, values: Floats, sums: Floats, marks: Array, seen: Array, ahead: Floats
) -> None:
    size, actions = values.shape
    for row in range(len(ahead)):
        count, first = 0, row - row % size
        for move in range(moves.starts[row], moves.starts[row + 1]):
            state = moves.columns[move]
            for entry in range(signals.starts[first + state], signals.starts[first + state + 1]):
                signal, chance = signals.columns[entry], moves.entries[move] * signals.entries[entry]
                if marks[signal] != row:
                    marks[signal], seen[count] = row, signal
                    count += 1
                for action in range(actions):
                    sums[signal, action] += chance * values[state, action]
        ahead[row] = 0.0
        for place in range(count):
            best = -np.inf
            for action in range(actions):
                best = max(best, sums[seen[place], action])
                sums[seen[place], action] = 0.0
            ahead[row] += best
