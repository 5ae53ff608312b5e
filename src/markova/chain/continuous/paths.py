"""Paths of a chain in continuous time: a walk of the jump chain, with an exponential stay at each state."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed
from markova.data.columns import Column
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.sequences import Sequences
from markova.engines.draws import Alias, draw, streams, uniform

MOST_JUMPS = 2**26


class Paths(NamedTuple):
    """Path i is rows offsets[i] to offsets[i + 1]."""

    states: Integers
    times: Floats
    offsets: Integers


def paths(tables: Alias, exits: Floats, firsts: Integers, steps: int, time: float, seed: Seed) -> Paths:
    """A row for each state entered, at most `steps` unless that is 0, and a last at `time` if it lasts."""
    stream, offsets = streams(seed, 1)[0], np.zeros(len(firsts) + 1, np.int64)
    states, times, place = np.empty(1024, np.int64), np.empty(1024), np.zeros(2, np.int64)
    while not _jump(*tables, exits, firsts, steps, time, stream, place, states, times, offsets):
        if len(states) >= MOST_JUMPS:
            raise InputError(f"That takes more than {MOST_JUMPS:,} jumps, the limit. Ask for less.")
        states, times = np.resize(states, 2 * len(states)), np.resize(times, 2 * len(times))
    return Paths(states[: offsets[-1]].copy(), times[: offsets[-1]].copy(), offsets)


def visited(drawn: Paths, visits: Floats) -> Paths:
    """The paths as seen at these rising times."""
    if not len(visits):
        raise InputError("visits must hold at least one time.")
    firsts = np.searchsorted(visits, drawn.times)
    stops = np.append(firsts[1:], 0)
    stops[drawn.offsets[1:] - 1] = len(visits)
    count = len(drawn.offsets) - 1
    return Paths(
        np.repeat(drawn.states, stops - firsts), np.tile(visits, count), np.arange(count + 1) * len(visits)
    )


def as_data(drawn: Paths, states: Labels, single: bool) -> Sequences:
    """The paths as `fit` takes them."""
    from markova.data.tables import Table

    ids = np.arange(1, len(drawn.offsets))
    cells = {
        "id": np.repeat(ids, np.diff(drawn.offsets)),
        "time": drawn.times,
        "state": states.take(drawn.states),
    }
    columns = tuple(Column(name, values, "row {} of the sample".format) for name, values in cells.items())
    return Sequences(columns[2:], drawn.offsets, single, ids, drawn.times, table=Table("The sample", columns))


@kernel
def _jump(
    starts: Array,
    slots: Array,
    exits: Floats,
    firsts: Integers,
    steps: int,
    time: float,
    stream: Array,
    place: Integers,
    states: Integers,
    times: Floats,
    offsets: Integers,
) -> bool:
    """Go on from `place` (path, row) until all paths are whole, or the room is used up."""
    path, row = place[0], place[1]
    while path < len(firsts) and row < len(states):
        state, now = firsts[path], 0.0
        if row > offsets[path]:
            state = states[row - 1]
            now = min(time, times[row - 1] - np.log1p(-uniform(stream)) / exits[state])
            if now < time:
                state = draw(starts, slots, state, stream)
        states[row], times[row] = state, now
        row += 1
        if now >= time or exits[state] == 0 or row - offsets[path] == steps:
            path += 1
            offsets[path] = row
    place[0], place[1] = path, row
    return bool(path == len(firsts))
