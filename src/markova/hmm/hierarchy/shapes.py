"""The tree that a fit is to learn, from a user's shape and labels."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from markova.data.arrays import Integers, as_count
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels, natural_order
from markova.data.matrices import as_csr
from markova.data.sequences import Sequences
from markova.hmm.hierarchy.network import MOST_DEPTH, Level, Network

MOST_STATES = 2000  # each level starts fully connected

Shape = dict[Any, "Shape"]  # each label's subtree, which is empty for a leaf's state


def paths_in(data: Any) -> tuple[Sequences, Integers, list[tuple[Any, ...]]]:
    """Sequences of paths, each step's code (-1 if missing), and the distinct paths.

    A path is a tuple, a row with a column for each level, or a label of the top level alone.
    """
    if isinstance(data, list) and isinstance(next((step for step in data if step is not None), None), tuple):
        data = np.fromiter(data, object, len(data))
    sequences = Sequences.of(data)
    if len(sequences.columns) == 1:
        codes, found = sequences.encode(noun="label")
        return sequences, codes, [label if isinstance(label, tuple) else (label,) for label in found]
    levels, names = zip(*(column.encode(noun="label") for column in sequences.columns), strict=True)
    rows, codes = np.unique(np.column_stack(levels), axis=0, return_inverse=True)
    paths = [
        tuple(own[at] for own, at in zip(names, row[: np.argmin(np.append(row, -1))], strict=False))
        for row in rows
    ]
    return sequences, codes.ravel(), paths


def shape_of(shape: Any, paths: Iterable[tuple[Any, ...]]) -> Shape:
    """A number of states under each path, a tuple with a count for each level, or nested dicts."""
    tree: Shape = {}
    for path in paths:
        _check_depth(len(path))
        node = tree
        for label in path:
            node = node.setdefault(label, {})
    if isinstance(shape, Mapping):
        tree = _spelled_out(shape, 1)
    elif isinstance(shape, tuple | list):
        _check_depth(len(shape))
        _check_states(math.prod(as_count(count, "Each part of shape", 1) for count in shape))
        tree = _grown(tree, list(map(int, shape)))
    else:
        tree = _ended(tree, {} if shape is None else _spelled_out(as_count(shape, "shape", 1), 1))
    if not all(tree.values()) or not tree:
        raise InputError(
            "A hierarchy has two levels or more. Give a shape such as (2, 3), for two children of three "
            "states; or labels and the number of states under each; or data whose steps are paths, "
            "such as ('commute', 'walk')."
        )
    return tree


def network_of(shape: Shape) -> Network:
    """Even chances everywhere, but that no child follows itself: a run of one label is one segment."""
    states = 0

    def level(tree: Shape) -> Level:
        nonlocal states
        labels, count = Labels.of(list(tree)), len(tree)
        start = np.full(count, 1 / count)
        if not any(tree.values()):
            states += count
            _check_states(states)
            return Level(labels, start, as_csr(np.tile(start, (count, 1))), first=states - count)
        if not all(tree.values()):
            raise InputError(
                f"Among {listed(tree)}, only some have a level below them. Give each at least one state."
            )
        _check_states(count)
        children = tuple(map(level, tree.values()))
        moves = (1 - np.eye(count)) / (count - 1) if count > 1 else np.ones((1, 1))
        exits = tuple(np.full(len(child.start), 0.2) for child in children)
        return Level(labels, start, as_csr(moves), children, exits)

    return Network(level(shape))


def spans_of(network: Network, codes: Integers, paths: list[tuple[Any, ...]]) -> Integers:
    """For each step, the first state under its path and the one after the last."""
    spans = {path: (first, stop) for path, first, stop in network.places}
    spans |= {path: (state, state + 1) for state, path in enumerate(network.paths)} | {
        (): (0, network.states)
    }
    for path in paths:
        if path not in spans:
            raise InputError(
                f"The label {quoted(path[0] if len(path) == 1 else path)} is not in the hierarchy, "
                f"whose top level has {listed(network.root.labels)}."
            )
    return np.array([spans[path] for path in [*paths, ()]])[codes]


def _spelled_out(shape: Any, depth: int) -> Shape:
    _check_depth(depth)
    if isinstance(shape, Mapping):
        return {label: _spelled_out(below, depth + 1) for label, below in shape.items()}
    if not np.iterable(shape):
        _check_states(as_count(shape, "A number of states", 1))
        shape = range(int(shape))
    return {label: {} for label in Labels.of(shape)}


def _grown(tree: Shape, counts: list[int]) -> Shape:
    """The tree, continued with numbered children until each level has its count."""
    if tree and counts[:1] != [len(tree)]:
        raise InputError(
            f"The labels have {counted(len(tree), 'state')} where shape has {sum(counts[:1])}. "
            "A tuple has a count for every level, the top one included."
        )
    below = _ordered(tree) or {label: {} for label in range(sum(counts[:1]))}
    return {label: _grown(own, counts[1:]) for label, own in below.items()}


def _ended(tree: Shape, end: Shape) -> Shape:
    return {label: _ended(own, end) for label, own in _ordered(tree).items()} if tree else end


def _ordered(tree: Shape) -> Shape:
    labels = list(tree)
    return {labels[at]: tree[labels[at]] for at in natural_order(labels)}


def _check_depth(depth: int) -> None:
    if depth > MOST_DEPTH:
        raise InputError(f"A hierarchy can have at most {MOST_DEPTH} levels.")


def _check_states(states: float) -> None:
    if states > MOST_STATES:
        raise InputError(
            f"A fit learns at most {MOST_STATES:,} states. Build a larger hierarchy, and refine it."
        )
