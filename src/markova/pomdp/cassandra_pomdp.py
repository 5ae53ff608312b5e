"""A POMDP from and to Cassandra's `.pomdp` format."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Matrix
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.mdp.cassandra import Specification, is_cassandra, parse
from markova.mdp.cassandra_mdp import declared
from markova.mdp.cassandra_rules import Rules
from markova.pomdp.process import Process, laws
from markova.pomdp.task import spread

# The format has no fully observed variables, so a comment that other programs pass over carries them.
_VISIBLE = re.compile(r"^#markova visible (.*)", re.MULTILINE)
_OBSERVATIONS = re.compile(r"^[^#\n]*?\bobservations\s*:", re.MULTILINE | re.IGNORECASE)
_BATCH = 2**20  # outcomes whose rewards are looked up at once
_MOST_OUTCOMES = 200_000_000


def has_observations(text: str) -> bool:
    """Whether this is a Cassandra file of a POMDP, rather than of an MDP."""
    return is_cassandra(text) and bool(_OBSERVATIONS.search(text))


def from_text(text: str, name: str, discount: float | None) -> Process:
    """Read a file. `discount` takes the place of its own."""
    file = parse(text, name)
    if file.observations is None:
        raise InputError(f"{name} has no 'observations:', so it is an MDP. Open it with mk.MDP.read.")
    if (discount := file.discount if discount is None else discount) is None:
        raise InputError(f"{name} gives no discount. Set one with discount= (--discount).")
    try:
        labels = file.states, file.actions
        moves = laws(_stacked(file.transitions), "transition", *labels, file.states)
        sights = laws(_stacked(file.emissions), "observation", *labels, file.observations)
        rewards = _mean_rewards(file, moves, sights)
        return Process.checked(
            *labels,
            file.observations,
            moves,
            sights,
            rewards,
            discount,
            file.costs,
            file.start,
            _visible(text),
        )
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None


def as_lines(process: Process) -> Iterator[str]:
    """The file, with every number exact. Visible parts that cannot be inferred join the observations."""
    visible = process.visible
    if visible is not None and not _inferable(process):
        matrix, sights, parts = process.signals
        names = [
            f"o{process.observations[o]}_{visible.labels[p]}" for o, p in zip(sights, parts, strict=True)
        ]
        process = replace(process, observations=Labels.of(names, noun="observation"), emissions=matrix)
    yield f"discount: {process.discount!r}"
    yield f"values: {'cost' if process.costs else 'reward'}"
    yield f"states: {declared(process.states, 'state')}"
    yield f"actions: {declared(process.actions, 'action')}"
    yield f"observations: {declared(process.observations, 'observation')}"
    yield f"start: {' '.join(map(repr, process.start.tolist()))}"
    if visible is not None:
        plain = [label if type(label) in (int, str) else str(label) for label in visible.labels]
        yield f"#markova visible {json.dumps([plain[code] for code in visible.codes])}"
    size = len(process.states)
    for key, matrix in (("T", process.transitions), ("O", process.emissions)):
        cells = matrix.tocoo()
        for row, column, chance in zip(
            cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True
        ):
            yield f"{key}: {row // size} : {row % size} : {column} {chance!r}"
    for action, state in np.argwhere(process.rewards.T).tolist():
        yield f"R: {action} : {state} : * : * {process.rewards.item(state, action)!r}"


def _visible(text: str) -> object:
    found = _VISIBLE.search(text)
    try:
        return found and json.loads(found[1])
    except (ValueError, RecursionError):
        raise InputError(
            "The comment '#markova visible' must hold a JSON list, with a label a state."
        ) from None


def _inferable(process: Process) -> bool:
    """Whether the next visible part follows from the last one, the action and the observation."""
    assert process.visible is not None
    task, (_, sights, _) = process.task, process.signals
    members = sparse.csr_array((np.ones(task.size), (process.visible.codes, np.arange(task.size))))
    for action in range(len(process.actions)):
        pairs = (
            members @ task.of_action(task.transitions, action) @ task.of_action(task.signals, action)
        ).tocoo()
        if (
            len(np.unique(pairs.row.astype(np.int64) * len(process.observations) + sights[pairs.col]))
            < pairs.nnz
        ):
            return False
    return True


def _stacked(rules: Rules) -> Matrix:
    (action, state, column), chances = rules.nonzero()
    actions, states, width = rules.shape
    if len(chances) < actions * states and actions * states > 10**6:  # before so many rows are laid out
        raise InputError(
            f"The header's sizes need {actions * states:,} rows, but {len(chances):,} entries follow."
        )
    return sparse.csr_array((chances, (action * states + state, column)), (actions * states, width))


def _mean_rewards(file: Specification, moves: Matrix, sights: Matrix) -> Floats:
    """r(s, a), the mean over the next state and the observation, as far as any R line names those."""
    size, rules = len(file.states), file.rewards
    pairs = np.arange(moves.shape[0])
    if not rules.names(2) and not rules.names(3):
        return rules.at(pairs // size, pairs % size, 0 * pairs, 0 * pairs).reshape(-1, size).T
    cells, totals = moves.tocoo(), np.zeros(len(pairs))
    if not rules.names(3):
        sights = sparse.csr_array(np.ones((len(pairs), 1)))
    reached = cells.row - cells.row % size + cells.col
    ends = np.cumsum(np.diff(sights.indptr)[reached], dtype=np.int64)
    if ends[-1] > _MOST_OUTCOMES:
        raise InputError(f"The rewards depend on {ends[-1]:,} outcomes; the limit is {_MOST_OUTCOMES:,}.")
    for part in np.split(np.arange(cells.nnz), np.searchsorted(ends, range(_BATCH, ends[-1], _BATCH))):
        owners, places = spread(sights, reached[part])
        move, pair = part[owners], cells.row[part[owners]]
        paid = rules.at(pair // size, pair % size, cells.col[move], sights.indices[places])
        totals += np.bincount(pair, cells.data[move] * sights.data[places] * paid, len(pairs))
    return totals.reshape(-1, size).T
