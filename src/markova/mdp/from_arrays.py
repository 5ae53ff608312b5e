"""A decision process from a matrix for each action."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers, Matrix, as_floats, is_frame, untensored
from markova.data.compiled import kernel
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, by_label
from markova.data.matrices import Labelled, arranged, as_csr, as_matrix, as_square, dense
from markova.data.parallel import map_parts
from markova.mdp.dynamics import Dynamics, check_size, rows_rise, terminal_values
from markova.mdp.pairs import STOP

_AXES = ("asn", "san", "as", "sa")
_LARGE = 20_000  # entries


def from_arrays(
    transitions: Any,
    rewards: Any,
    states: Any,
    actions: Any,
    allowed: Any,
    terminal: Any,
    axes: Any,
    costs: bool,
) -> Dynamics:
    """Check and convert the arguments of `MDP`."""
    given, matrices, states, actions, axes = action_matrices(transitions, states, actions, axes)
    table, own, payoffs = reward_parts(rewards, states, actions, axes)
    usable = _allowed(allowed, states, actions) & (table != (np.inf if costs else -np.inf))
    for action, part in enumerate(given):
        if isinstance(part, Labelled) and part.rows is not None and allowed is None:
            usable[:, action] &= part.rows.find(states) >= 0
    lengths = np.array(_map(lambda a: _row_lengths(matrices[a]), len(actions), matrices[0])).T * usable
    finals = terminal_values(terminal, states, ~lengths.any(axis=1), own)
    stops = ~np.isnan(finals)
    usable[stops] = lengths[stops] = False
    check_size(int(lengths.sum()))

    first = np.append(0, np.cumsum(np.count_nonzero(usable, axis=1) + stops)).astype(np.int32)
    pair_actions, offsets = np.full(first[-1], STOP, np.int32), np.zeros(first[-1] + 1, np.int32)
    paid, places = np.empty(first[-1]), np.full((len(actions), len(states)), -1, np.int32)
    usable, lengths, table = (
        np.require(part, requirements=["C", "W"]) for part in (usable, lengths.astype(np.int32), table)
    )
    _lay_out(usable, lengths, table, finals, pair_actions, offsets, paid, places)
    targets, probabilities = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
    _map(lambda a: _place(matrices[a], places[a], targets, probabilities), len(actions), matrices[0])
    picked = None
    if payoffs is not None:
        owners = np.repeat(np.arange(len(states)), np.diff(first))
        picked = _picked(payoffs, owners, pair_actions, offsets, targets)
    return Dynamics(states, actions, first, pair_actions, paid, offsets, targets, probabilities, picked)


def action_matrices(
    transitions: Any, states: Any, actions: Any, axes: Any
) -> tuple[list[Any], list[Matrix], Labels, Labels, str | None]:
    """Each action's transitions as given and as a square matrix, the states, the actions and the axes."""
    if axes is not None and axes not in _AXES:
        raise InputError(
            f'axes must be "asn" or "san" (or "as" or "sa" for next states), not {quoted(axes)}.'
        )
    parts, actions, axes = split_by_action(transitions, actions, axes, "transitions")
    names = [f"the transitions of {quoted(action)}" for action in actions]
    given = _map(
        lambda a: parts[a] if _is_vector(parts[a]) else _matrix(parts[a], names[a]), len(parts), parts[0]
    )
    states = _states(given, states)
    matrices = [_square(part, states, name) for part, name in zip(given, names, strict=True)]
    return given, matrices, states, actions, axes


def state_numbers(numbers: Any, states: Labels, name: str) -> Floats:
    """A number for each state, from one number, a vector, or a dict or series with 0 for the rest."""
    spread = by_label(numbers, states)
    vector = as_floats(numbers if spread is None else spread, name)
    if vector.shape not in ((), (len(states),)):
        raise InputError(f"{name} must have a number for each of {len(states):,} states, not {vector.shape}.")
    return np.broadcast_to(vector, len(states)).copy()


def state_action_table(numbers: Any, states: Labels, actions: Labels, name: str) -> Floats:
    """A table of states by actions, from any matrix."""
    table = as_matrix(numbers, name)
    shape = (len(states), len(actions))
    if table.rows is None and table.columns is None and table.values.shape != shape:
        turned = " It looks transposed." if table.values.shape == shape[::-1] else ""
        raise InputError(
            f"{name} must be {shape[0]:,} states by {shape[1]:,} actions, not {table.values.shape}.{turned}"
        )
    return dense(arranged(table, states, actions, ("state", "action")))


def depth(thing: Any) -> int:
    """How many axes an array, or a nest of lists or dicts, has."""
    thing = untensored(thing)
    if is_frame(thing) or hasattr(thing, "shape"):
        return len(thing.shape)
    if isinstance(thing, Mapping | list | tuple):
        inner = thing.values() if isinstance(thing, Mapping) else thing[:1]
        return 1 + max(map(depth, inner), default=0)
    return 0


def split_by_action(
    given: Any, actions: Any, axes: str | None, name: str
) -> tuple[list[Any], Labels, str | None]:
    """One part for each action, the actions, and the axes if an array shows them."""
    given = untensored(given)
    if isinstance(given, Mapping):
        labels = Labels.of(list(given) if actions is None else actions, noun="action")
        for action in [*given, *labels]:
            if action not in given or action not in labels:
                raise InputError(f"The action {quoted(action)} is in only one of {name} and actions.")
        parts = [given[action] for action in labels]
    elif isinstance(given, list | tuple) and not (axes or "a").startswith("s"):
        parts = list(given)
    elif isinstance(given, list | tuple | np.ndarray):
        array = given if isinstance(given, np.ndarray) else np.array(given, object)
        axes = _axes_of(array, axes, name)
        parts = list(array if axes.startswith("a") else array.swapaxes(0, 1))
    else:
        hint = "Use MDP.from_table for a table, and MDP.read for a file."
        raise InputError(f"{name} must be a list or dict of matrices, one for each action. {hint}")
    if not parts:
        raise InputError("A decision process needs at least one action.")
    return parts, labels if isinstance(given, Mapping) else Labels.of(actions, len(parts), "action"), axes


def _axes_of(array: Array, axes: str | None, name: str) -> str:
    if axes is not None:
        if len(axes) != array.ndim:
            raise InputError(f'axes="{axes}" does not fit {name}, whose shape is {array.shape}.')
        return axes
    if array.ndim != 3:
        raise InputError(
            f"{name} must hold a matrix for each action, but its shape is {array.shape}. "
            'A table of next states, with a row a state, needs axes="sa".'
        )
    fitting = [order for order in ("asn", "san") if array.shape[order.index("s")] == array.shape[2]]
    if len(fitting) != 1:
        problem = "reads both ways" if fitting else "has no axis that matches the last, of next states"
        raise InputError(
            f'{name}, of shape {array.shape}, {problem}. Say axes="asn" for [action, state, next state] '
            'or axes="san" for [state, action, next state].'
        )
    return fitting[0]


def _is_vector(part: Any) -> bool:
    """Whether an action is given as each state's next state. A tuple there is a label."""
    if isinstance(part, list):
        return bool(part) and (isinstance(part[0], tuple) or depth(part[0]) == 0)
    return len(getattr(part, "shape", ())) == 1 or isinstance(part, range)


def _matrix(part: Any, name: str) -> Labelled:
    if isinstance(part, Mapping):
        part = {state: row if isinstance(row, Mapping) else {row: 1.0} for state, row in part.items()}
    if isinstance(part, np.ndarray) and part.dtype == np.float64 and part.ndim == 2 and part.size:
        return Labelled(part)  # a slice of a 3-D array need not be copied
    is_csr = sparse.issparse(part) and part.format == "csr" and part.ndim == 2 and part.dtype == np.float64
    if is_csr and _is_canonical(part):
        return Labelled(sparse.csr_array(part))  # nor this, since its entries are only read
    return as_matrix(part, name)


def _is_canonical(matrix: Matrix) -> bool:
    """Whether `as_matrix` would do no more than copy a CSR matrix."""
    offsets, columns, entries = arrays = matrix.indptr, matrix.indices, matrix.data
    return (
        len(entries) >= _LARGE  # a smaller copy is quicker than compiling
        and offsets.dtype == columns.dtype == np.int32
        and all(array.flags.carray for array in arrays)
        and (len(offsets), offsets[0], offsets[-1], len(columns))
        == (matrix.shape[0] + 1, 0, *[len(entries)] * 2)
        and bool((offsets[:-1] <= offsets[1:]).all())
        and _is_ordered(offsets, columns, entries, matrix.shape[1])
    )


def _map(function: Callable[[int], Any], actions: int, example: Any) -> list[Any]:
    """A result for each action, on all threads if their matrices are large enough for that to pay."""
    is_large = (sparse.issparse(example) or isinstance(example, np.ndarray)) and example.size >= _LARGE
    return map_parts(function, range(actions)) if is_large else [function(a) for a in range(actions)]


def _states(given: list[Any], states: Any) -> Labels:
    if states is not None:
        return Labels.of(states)
    named = [
        as_square(part)[1] for part in given if isinstance(part, Labelled) and (part.rows or part.columns)
    ]
    if named:
        return Labels([*dict.fromkeys(label for labels in named for label in labels)])
    return Labels.of(None, given[0].values.shape[0] if isinstance(given[0], Labelled) else len(given[0]))


def _square(part: Any, states: Labels, name: str) -> Matrix:
    count = len(states)
    if not isinstance(part, Labelled):
        if len(part) != count:
            raise InputError(f"As next states, {name} must be {count:,}, one a state, not {len(part):,}.")
        numbered = states.is_range and isinstance(part, np.ndarray) and part.dtype.kind in "iu"
        targets = part if numbered and part.min() >= 0 and part.max() < count else states.indices(list(part))
        return as_csr(sparse.csr_array((np.ones(count), targets, np.arange(count + 1)), (count, count)))
    if part.rows is None and part.columns is None:
        if part.values.shape != (count, count):
            raise InputError(f"With {count:,} states, {name} cannot have the shape {part.values.shape}.")
        return part.values
    return as_square(part, states, name)[0]


def reward_parts(
    rewards: Any, states: Labels, actions: Labels, axes: str | None
) -> tuple[Floats, Floats | float, list[Matrix] | None]:
    """A table of states by actions, the rewards of the states themselves, and those of transitions."""
    shape, dimensions = (len(states), len(actions)), depth(rewards)
    if rewards is None:
        raise InputError("A decision process needs rewards: a table of states by actions.")
    if dimensions < 2:
        own = state_numbers(rewards, states, "rewards")
        return np.broadcast_to(own[:, None], shape), own if dimensions else 0.0, None
    if dimensions == 2:
        return state_action_table(rewards, states, actions, "rewards"), 0.0, None
    parts = split_by_action(rewards, actions, axes and f"{axes[:2]}n", "rewards")[0]
    return np.zeros(shape), 0.0, [_square(_matrix(part, "rewards"), states, "rewards") for part in parts]


def _allowed(allowed: Any, states: Labels, actions: Labels) -> Flags:
    usable = np.full((len(states), len(actions)), True)
    if isinstance(allowed, Mapping):
        for state, own in allowed.items():
            row = usable[states.index(state)]
            row[:] = False
            row[actions.indices(own, "action")] = True
    elif allowed is not None:
        table = state_action_table(allowed, states, actions, "allowed")
        if not np.isin(table, (0, 1)).all():
            raise InputError("allowed must be true or false for each state and action, or a dict of lists.")
        usable = table == 1
    return usable


def _row_lengths(matrix: Matrix) -> Integers:
    if sparse.issparse(matrix):
        return np.diff(matrix.indptr)
    nonzero = matrix != 0
    return np.full(len(matrix), matrix.shape[1]) if nonzero.all() else nonzero.sum(axis=1, dtype=np.int32)


def _place(matrix: Matrix, places: Integers, targets: Integers, probabilities: Floats) -> None:
    """Copy the entries of each row to its place, unless that is -1."""
    if sparse.issparse(matrix):
        _place_sparse(matrix.indptr, matrix.indices, matrix.data, places, targets, probabilities)
    else:
        _place_dense(np.require(matrix, requirements=["C", "W"]), places, targets, probabilities)


def _picked(
    matrices: list[Matrix], owners: Integers, actions: Integers, offsets: Integers, targets: Integers
) -> Floats:
    """The entry of its action's matrix for each outcome."""
    owners, actions = np.repeat(owners, np.diff(offsets)), np.repeat(actions, np.diff(offsets))
    picked = np.empty(len(targets))
    for action, matrix in enumerate(matrices):
        if (own := actions == action).any():
            picked[own] = matrix[owners[own], targets[own]]
    return picked


@kernel(borrow=True)
def _is_ordered(offsets: Integers, columns: Integers, entries: Floats, width: int) -> bool:
    """Whether no entry is 0, and each row's columns rise and lie within the matrix."""
    faults = 0
    for entry in range(len(columns)):
        faults += (entries[entry] == 0) | (columns[entry] < 0) | (columns[entry] >= width)
    return faults == 0 and rows_rise(offsets, columns)


@kernel(borrow=True)
def _lay_out(
    usable: Flags,
    lengths: Integers,
    table: Floats,
    finals: Floats,
    actions: Integers,
    offsets: Integers,
    rewards: Floats,
    places: Integers,
) -> None:
    """Give each pair its action, its reward and the place of its outcomes. A terminal state has one pair."""
    pair = 0
    for state in range(len(usable)):
        if not np.isnan(finals[state]):
            rewards[pair], offsets[pair + 1] = finals[state], offsets[pair]
            pair += 1
        for action in range(usable.shape[1]):
            if usable[state, action]:
                actions[pair], rewards[pair], places[action, state] = (
                    action,
                    table[state, action],
                    offsets[pair],
                )
                offsets[pair + 1] = offsets[pair] + lengths[state, action]
                pair += 1


@kernel
def _place_dense(matrix: Floats, places: Integers, targets: Integers, probabilities: Floats) -> None:
    for row in range(len(places)):
        place, zeros = places[row], 0
        width = matrix.shape[1] if place >= 0 else 0
        for column in range(width):
            zeros += matrix[row, column] == 0
        for column in range(0 if zeros else width):  # a full row is a plain copy, which is vectorised
            at = np.uint64(place + column)
            targets[at], probabilities[at] = column, matrix[row, column]
        for column in range(width if zeros else 0):
            if matrix[row, column] != 0:
                targets[np.uint32(place)], probabilities[np.uint32(place)] = column, matrix[row, column]
                place += 1


@kernel
def _place_sparse(
    offsets: Integers,
    columns: Integers,
    entries: Floats,
    places: Integers,
    targets: Integers,
    probabilities: Floats,
) -> None:
    for row in range(len(places)):
        place = np.uint32(places[row])
        for entry in range(np.uint32(offsets[row]), np.uint32(offsets[row + (places[row] >= 0)])):
            targets[place], probabilities[place] = columns[entry], entries[entry]
            place = np.uint32(place + 1)
