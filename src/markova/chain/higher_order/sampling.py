"""Walks through a tree of contexts."""

import numpy as np

from markova.chain.higher_order.memory import Memory
from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.contexts import child
from markova.engines.draws import Alias, below, draw, uniform

_CHUNK = 2**20  # steps between chances to press Ctrl-C


def walk(
    memory: Memory, tables: Alias, opening: Integers, steps: int, stop: Flags, stream: Array
) -> tuple[Integers, int]:
    """Up to `steps` codes from `opening` on; and the context without a law that ended them early, or -1."""
    path, done, stuck = (
        np.resize(np.append(opening, 0), min(steps, len(opening) + 256)),
        min(len(opening), steps),
        -1,
    )
    if len(ends := np.flatnonzero(stop[opening[:done]])):
        return opening[: ends[0] + 1], -1
    tree = memory.tree
    while done < steps and stuck < 0 and not (done and stop[path[done - 1]]):
        if done == len(path):  # room comes as it is needed, so that a generous limit on `steps` costs nothing
            path = np.resize(path, min(steps, 4 * done) if stop.any() else steps)
        part = path[: done + _CHUNK]
        done, stuck = _walk(
            tree.children, tree.codes, *tables, memory.priors, memory.totals, stop, stream, part, done
        )
    return path[:done], stuck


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
