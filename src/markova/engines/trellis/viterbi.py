"""The best path, by Viterbi's recursion. The table is kept, and each step back finds its own best origin."""

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.trellis import lanes
from markova.engines.trellis.lanes import LANES, fetch, larger, load, padded, spread, store
from markova.engines.trellis.problem import Block, Trellis, logarithm
from markova.engines.trellis.seams import sweep
from markova.engines.trellis.transitions import panels

_RECENTRE = 32  # steps after which the best score is taken out of the table, to keep its precision


def best_paths(trellis: Trellis) -> tuple[Integers, Floats]:
    """Each step's state on the best path of its sequence, and the log weight of each such path."""
    path = np.empty(trellis.offsets[-1], np.int64)

    def finish(table: Maxima, ahead: Array | None) -> tuple[Array, None]:
        return table.trace(
            path[table.block.start : table.block.stop], -1 if ahead is None else ahead[0]
        ), None

    return path, sweep(trellis, Maxima, finish)[0]


class Maxima:
    """The forward pass over a block: the score of the best path into each state of each step."""

    def __init__(self, trellis: Trellis, block: Block, first: Floats) -> None:
        scores, transitions, rows, which = trellis.steps(block.start, block.stop)
        (pointers, sources, values), general = transitions, transitions.general()
        self.block, self.moves, self._states = (
            block,
            (pointers, sources, logarithm(values), which),
            len(first),
        )
        self.table, self.totals = _forward(
            general, first, block.resumes, block.offsets, scores, rows, *self.moves
        )

    def trace(self, path: Integers, last: int = -1) -> Integers:
        """Write the best paths, which end in state `last` if one is given; return the state before them."""
        offsets = self.block.offsets if len(path) == self.block.offsets[-1] else np.array([0, len(path)])
        return np.array([_trace(self.table, int(last), self.block.resumes, offsets, *self.moves, path)])

    def behind(self) -> Integers:
        """The state before the block on the best path, if the sequence ended with the block."""
        return self.trace(np.empty(self.block.offsets[-1], np.int64))

    def leaving(self) -> Floats:
        """The scores of the last step, with 0 the best."""
        return self.logs()[-1] - max(self.logs()[-1].max(), -1e308)

    def logs(self) -> Floats:
        """The table, each row up to a constant. Row t + 1 is step t."""
        return self.table[:, : self._states]


@kernel
def _forward(
    general: bool | None,
    first: Floats,
    resumes: bool,
    offsets: Integers,
    scores: Floats,
    rows: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    which: Integers,
) -> tuple[Floats, Floats]:
    states, width = len(first), LANES if general is None else padded(len(first))
    dense = general is None or logs.shape[1] == states * states
    laid = panels(logs, states, False, -np.inf, -np.inf)
    table, totals = np.empty((offsets[-1] + 1, width)), np.empty(len(offsets) - 1)
    for j in range(width):
        table[0, j] = first[j] if j < states else -np.inf
    for sequence in range(len(totals)):
        log_total, tail = 0.0, load(table, width - LANES)
        for t in range(offsets[sequence], offsets[sequence + 1]):
            row = rows[t] if len(rows) else t
            row += len(scores) if row < 0 else 0
            matrix, before, here = (
                0 if general is None or not len(which) else which[t],
                t * width,
                (t + 1) * width,
            )
            moves = resumes or t > offsets[sequence]
            if moves and not dense:
                for j in range(width):
                    arriving = -np.inf
                    if j < states:
                        for entry in range(pointers[j], pointers[j + 1]):
                            arriving = max(arriving, table[t, sources[entry]] + laid[matrix, entry])
                    table[t + 1, j] = arriving
            top, (p, q, r, s) = spread(-np.inf), lanes.each(tail)
            for j in range(0, width, LANES):
                score = lanes.load_some(scores, row * states + j, states - j, -np.inf)
                if moves and dense:
                    best, panel = spread(-np.inf), (matrix * width + j) * width
                    for i in range(0, width - LANES, LANES):
                        a = fetch(table, before + i) + load(laid, panel + i * LANES)
                        b = fetch(table, before + i + 1) + load(laid, panel + (i + 1) * LANES)
                        c = fetch(table, before + i + 2) + load(laid, panel + (i + 2) * LANES)
                        d = fetch(table, before + i + 3) + load(laid, panel + (i + 3) * LANES)
                        best = larger(larger(larger(a, b), larger(c, d)), best)
                    # The last lanes are the critical path: they wait neither for memory nor for the score.
                    at = panel + (width - LANES) * LANES
                    a, b = p + (load(laid, at) + score), q + (load(laid, at + LANES) + score)
                    c, d = r + (load(laid, at + 2 * LANES) + score), s + (load(laid, at + 3 * LANES) + score)
                    tail = larger(larger(a, b), larger(c, d))
                    if general is not None:
                        tail = larger(tail, best + score)
                else:
                    tail = load(table, here + j if moves else j) + score
                top = larger(tail, top)
                store(table, here + j, tail)
            if t % _RECENTRE == 0 or t == offsets[sequence + 1] - 1:
                highest = lanes.largest(top)
                log_total += highest
                for j in range(0, width, LANES):
                    tail = load(table, here + j) - max(highest, -1e308)
                    store(table, here + j, tail)
        totals[sequence] = log_total
    return table, totals


@kernel
def _trace(
    table: Floats,
    last: int,
    resumes: bool,
    offsets: Integers,
    pointers: Array,
    sources: Array,
    logs: Floats,
    which: Integers,
    path: Integers,
) -> int:
    state, states = 0, len(pointers) - 1
    few = len(logs) == 1 and states <= LANES and logs.shape[1] == states * states
    others = np.full((LANES, LANES), -np.inf)  # the moves into each of a few states, but for staying
    for entry in range(states * states if few else 0):
        if entry % (states + 1):
            others[entry // states, entry % states] = logs[0, entry]
    for sequence in range(len(offsets) - 1):
        start, stop = offsets[sequence], offsets[sequence + 1]
        state = max(last, 0)
        for j in range(states if last < 0 else 0):
            if table[stop, j] > table[stop, state]:
                state = j
        t, first = np.uint64(stop), np.uint64(start if resumes else start + 1)
        # A loop for each stay: the processor can then run ahead, guessing that the state stays.
        while t > first:
            stay, low, high = state, pointers[np.uint64(state)], pointers[np.uint64(state + 1)]
            if few:
                rivals, staying = load(others, stay * LANES), logs[0, stay * (states + 1)]
                while t > first + np.uint64(1):
                    before = t - np.uint64(1)
                    rival = lanes.largest(load(table, np.int64(before) * LANES) + rivals)
                    if not table[before, np.uint64(stay)] + staying > rival:
                        break
                    path[before], t = stay, before
            while t > first and state == stay:
                t -= np.uint64(1)
                path[t] = stay
                matrix, best = np.uint64(which[t] if len(which) else 0), -np.inf
                for entry in range(low, high):
                    score = table[t, sources[entry]] + logs[matrix, entry]
                    if score > best:
                        best, state = score, int(np.intp(sources[entry]))
        if stop > start and not resumes:
            path[start] = state
    return state
