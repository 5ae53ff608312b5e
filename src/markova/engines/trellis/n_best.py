"""The n best paths, best first, as detours from better ones (Nilsson and Goldberger, 2001).

A detour keeps a known path after some step, takes another state there, and comes to that state in the best
way. Each path is a detour from exactly one other, at an earlier step than that path's own detour.
"""

import heapq

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis.problem import Block, Trellis
from markova.engines.trellis.seams import refuse_impossible
from markova.engines.trellis.viterbi import Maxima


def n_best_paths(trellis: Trellis, sequence: int, count: int) -> tuple[Integers, Floats]:
    """The `count` best paths of one sequence, or all that it has, with a row each; and their log weights."""
    start, stop = trellis.offsets[sequence : sequence + 2].tolist()
    maxima = Maxima(trellis, Block.piece(start, stop, sequence, False, False), trellis.start)
    refuse_impossible(maxima)
    length, paths, scores = stop - start, [np.empty(stop - start, np.int64)], [maxima.totals[0]]
    maxima.trace(paths[0])
    waiting: list[tuple[float, int, int, int]] = []  # (-score, the path it leaves, step, state)
    step = length
    while len(paths) < count:
        losses = _detours(maxima.logs(), paths[-1], step, *maxima.moves).ravel()
        wanted = count - len(paths)
        for place in np.argpartition(losses, wanted)[:wanted] if wanted < len(losses) else range(len(losses)):
            if losses[place] < np.inf:
                detour = divmod(int(place), len(trellis.start))
                heapq.heappush(waiting, (losses[place] - scores[-1], len(paths) - 1, *detour))
        if len(waiting) > 2 * wanted:
            waiting = heapq.nsmallest(wanted, waiting)
        if not waiting:
            break
        loss, parent, step, state = heapq.heappop(waiting)
        paths.append(paths[parent].copy())
        scores.append(-loss)
        maxima.trace(paths[-1][: step + 1], state)
    return np.array(paths), np.array(scores)


@kernel
def _detours(
    table: Floats, path: Integers, steps: int, pointers: Array, sources: Array, logs: Floats, which: Integers
) -> Floats:
    """What it costs to leave the path for each state, at each of its first `steps`."""
    losses = np.empty((steps, table.shape[1]))
    for t in range(steps):
        for i in range(table.shape[1]):
            losses[t, i] = -table[t + 1, i] if t == len(path) - 1 else np.inf
        if t < len(path) - 1:
            for entry in range(pointers[path[t + 1]], pointers[path[t + 1] + 1]):
                move = logs[which[t + 1] if len(which) else 0, entry]
                losses[t, sources[entry]] = -(table[t + 1, sources[entry]] + move)
        own = losses[t, path[t]]
        for i in range(table.shape[1]):
            losses[t, i] = np.inf if i == path[t] else losses[t, i] - own
    return losses
