"""Walks through a tree of contexts."""

from typing import Any

import numpy as np

from markova.chain.higher_order.memory import Memory
from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.matrices import check_dense_size
from markova.engines.contexts import child
from markova.engines.draws import Alias, below, draw, openings, uniform

_CHUNK = 2**20  # steps between chances to press Ctrl-C
_ROOM = 256  # steps that all walks take in one call


def walks(
    memory: Memory, tables: Alias, begun: Integers, steps: int, stop: Flags, streams: Array
) -> tuple[list[Integers], Integers]:
    """Up to `steps` codes from each row on, which -1 pads; and the contexts without a law that ended some."""
    check_dense_size(len(begun), min(steps, _ROOM) if stop.any() else steps, "Such a sample")
    tree, room, stuck = memory.tree, min(steps, begun.shape[1] + _ROOM), np.full(len(begun), -1)
    model: Any = (tree.children, tree.codes, *tables, memory.priors, memory.totals, stop)

    def fill(batch: slice, table: Integers, lengths: Integers) -> None:
        given = begun[batch, :room]
        table[:, : given.shape[1]], lengths[:] = given, (given >= 0).sum(axis=1)
        _walk_each(model, streams[batch], table, lengths, stuck[batch])

    paths = openings(len(begun), room, fill)
    for number in range(len(paths) if room < steps else 0):
        path, done = paths[number], len(paths[number])
        while done < steps and stuck[number] < 0 and not stop[path[done - 1]]:
            if done == len(path):  # room comes as it is needed, so a generous limit on `steps` costs nothing
                size = min(steps, 4 * done) if stop.any() else steps
                check_dense_size(1, size, "A walk that goes on for so long")
                path = np.resize(path, size)
            done, stuck[number] = _walk(*model, streams[number], path[: done + _CHUNK], done)  # type: ignore[call-arg]
        paths[number] = path[:done]
    return paths, stuck[stuck >= 0]


@kernel
def _walk_each(model: Any, streams: Array, table: Integers, lengths: Integers, stuck: Integers) -> None:
    """Continue each row from its length, unless it has already come to a stop."""
    for row in range(len(table)):
        for step in range(lengths[row]):
            if model[-1][table[row, step]]:
                lengths[row] = step + 1
                break
        else:
            lengths[row], stuck[row] = _walk(*model, streams[row], table[row], lengths[row])  # type: ignore[call-arg]


@kernel
def _walk(
    children: Integers,
    codes: Integers,
    starts: Array,
    slots: Array,
    priors: Floats,
    totals: Floats,
    stop: Flags,
    stream: Array,
    path: Integers,
    done: int,
) -> tuple[int, int]:
    for step in range(done, len(path)):
        node = 0
        for lag in range(1, step + 1):
            longer = child(children, codes, node, path[step - lag])
            if longer < 0:
                break
            node = longer
        if totals[node] == 0:
            return step, node
        if priors[node] > 0 and uniform(stream) * totals[node] <= priors[node] * len(stop):
            path[step] = below(stream, len(stop))
        else:
            path[step] = draw(starts, slots, node, stream)
        if stop[path[step]]:
            return step + 1, -1
    return len(path), -1
