"""What the engine is given, and how it cuts that into blocks that fit the processor's cache."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.engines.trellis.transitions import Transitions

IN_ORDER = np.empty(0, np.int64)  # as `rows`, a row for each step; as `which`, one matrix for all

_BLOCK_CELLS = 2**17  # steps times states in a block: its tables take a megabyte each
_MOST_CELLS = 2**22
_LEAST_STEPS = 2048  # so that the margins around a block cost little beside it
_LEAST_NANOSECONDS = 400_000  # so that handing a block to a thread costs little beside it


# Once it has freed an array this large, glibc keeps the blocks' tables instead of handing their memory back
# to the system after each. Fresh pages would cost three times as much as the recursions.
np.empty(2**24, np.uint8)


class Steps(NamedTuple):
    """A run of steps: the log score of each state, and the transitions that lead into each step."""

    scores: Floats  # (steps, states), or a shorter table into which `rows` points
    transitions: Transitions
    rows: Integers = IN_ORDER  # -1 is the last row
    which: Integers = IN_ORDER  # the matrix that leads into each step


class Block(NamedTuple):
    """Some whole sequences, or a piece of a long one."""

    start: int
    stop: int
    sequence: int  # the number of the first
    offsets: Integers  # counted from `start`
    resumes: bool = False  # its sequence began before it
    pauses: bool = False  # its sequence goes on after it

    @classmethod
    def piece(cls, start: int, stop: int, sequence: int, resumes: bool, pauses: bool) -> "Block":
        """A block within one sequence."""
        return cls(start, stop, sequence, np.array([0, stop - start]), resumes, pauses)


class Trellis(NamedTuple):
    """Sequences laid end to end. A path's weight is the product of its start, transitions and step weights.

    `steps(start, stop)` is called for one block at a time, from several threads, so no table of all the
    scores need exist. Scores for how a sequence starts or ends can be added to those of that step.
    """

    start: Floats  # the log weight of each first state, at most 0
    steps: Callable[[int, int], Steps]
    offsets: Integers
    entries: int  # roughly how many multiplications a step costs, to size the blocks
    shares: Floats | None = None  # how much each sequence counts in expectations
    junctions: int = 0  # nodes of the transitions that are not states; for sums and `best_routes` only

    def blocks(self) -> list[Block]:
        """The blocks, which depend on the sizes alone and never on the number of threads."""
        offsets, states = self.offsets, len(self.start)
        total, sequences = int(offsets[-1]), len(offsets) - 1
        least = max(_LEAST_NANOSECONDS // (8 + 2 * states + self.entries // 12), _LEAST_STEPS // 4)
        most = max(_BLOCK_CELLS // states, min(_LEAST_STEPS, _MOST_CELLS // states), 2)
        length = min(max(total // 4, least), most)
        if total < 2 * length:
            return [Block(0, total, 0, offsets)]
        long = np.flatnonzero(np.diff(offsets) >= 2 * length)
        even = np.searchsorted(offsets, np.arange(0, total, length))
        blocks = []
        for first, last in pairwise(np.unique(np.r_[even, long, long + 1, sequences]).tolist()):
            start, stop = int(offsets[first]), int(offsets[last])
            if last > first + 1 or stop - start < 2 * length:
                blocks.append(Block(start, stop, first, offsets[first : last + 1] - start))
                continue
            pieces = (stop - start) // (2 * length) * 2  # an even number shares out better
            cuts = [start + (stop - start) * piece // pieces for piece in range(pieces + 1)]
            blocks += [Block.piece(a, b, first, a > start, b < stop) for a, b in pairwise(cuts)]
        return blocks


class ImpossibleError(ValueError):
    """No path reaches `step`."""

    def __init__(self, step: int) -> None:
        super().__init__(step)
        self.step = step


def logarithm(weights: Floats) -> Floats:
    """The natural logarithm, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(weights)
