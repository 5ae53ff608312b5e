"""Rollouts of a policy, as a table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Seed
from markova.data.display import frame_of
from markova.data.errors import InputError
from markova.engines.draws import streams
from markova.mdp.policies import as_chances, as_schedule
from markova.mdp.problem import Problem
from markova.mdp.simulator import policy_tables, rollouts, schedule_tables

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 200_000_000
_TOO_MANY = f"The episodes may take over {MOST_ROWS:,} steps, the limit. Ask for fewer, or for shorter ones."


def sample(
    problem: Problem, policy: Any, steps: int, episodes: int, start: Any, seed: Seed
) -> "pl.DataFrame":
    """A row a step: episode, step, state, action, reward or cost, next and terminated."""
    from markova.mdp.to_table import label_series

    pairs = problem.dynamics
    if (max(steps, episodes) if problem.choices.can_end else steps * episodes) > MOST_ROWS:
        raise InputError(_TOO_MANY)
    schedule = as_schedule(policy, pairs, steps)
    tables = (
        policy_tables(pairs, as_chances(policy, pairs)) if schedule is None else schedule_tables(schedule)
    )
    batches, rows = [], 0
    for batch in rollouts(problem.simulator(start), tables, episodes, steps, streams(seed, 1)[0]):
        batches.append((np.diff(batch.offsets), *(part.copy() for part in batch[1:])))
        if (rows := rows + len(batch.states)) > MOST_ROWS:
            raise InputError(_TOO_MANY)
    lengths, states, taken, rewards, following, terminated = map(np.concatenate, zip(*batches, strict=True))
    labels = label_series(pairs.states)
    columns = {
        "episode": np.repeat(np.arange(episodes), lengths),
        "step": np.arange(rows) - np.repeat(np.cumsum(lengths) - lengths, lengths),
        "state": labels[states],
        "action": label_series(pairs.actions)[np.maximum(pairs.pair_actions[taken], 0)],
        "cost" if problem.costs else "reward": rewards,
        "next": labels[following],
        "terminated": terminated,
    }
    return frame_of(columns)
