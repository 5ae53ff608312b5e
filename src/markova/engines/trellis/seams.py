"""Runs a recursion over all blocks on all cores, also when they are pieces of one long sequence.

A piece needs two messages from its neighbours: the filter that enters it, and what the steps ahead say of
its last step. Most models soon forget, so both can be guessed from a margin of steps beside the piece.
Every guess is then compared with what the neighbour really found, and the work that rested on a wrong one
is done again in order. So a model that never forgets is only slower, never wrong.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.parallel import map_parts, spans
from markova.engines.trellis.problem import Block, ImpossibleError, Trellis

_TOLERANCE = 1e-12
_MOST_GROUPS = 32  # each holds one set of added-up results


class Table(Protocol):
    """The forward pass over one block."""

    block: Block
    totals: Floats  # the log weight of each sequence or piece

    def leaving(self) -> Floats:
        """The normalised log filter of the last step."""

    def logs(self) -> Floats:
        """The table as logarithms, each row up to a constant. Row t + 1 is step t."""

    def behind(self) -> Array:
        """The message for the block before, if the sequence ended with this one."""


Forward = Callable[[Trellis, Block, Floats], Table]  # from the log start, or the filter that enters
Backward = Callable[[Any, Array | None], tuple[Array, Any]]  # (table, from ahead) -> (to behind, result)


def added(left: Any, right: Any) -> Any:
    """The sum of two results: numbers, arrays, anything else with `+`, or tuples of them. None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    return tuple(map(added, left, right)) if isinstance(left, tuple) else left + right


def sweep(
    trellis: Trellis,
    forward: Forward,
    backward: Backward | None = None,
    *,
    visit: Callable[[Any], None] | None = None,
    guess: bool = True,
) -> tuple[Floats, Any]:
    """Each sequence's log weight, and the sum of `backward`'s results.

    `visit` sees each forward table. It and `backward` may see a block twice, and the last time is the right
    one. With either, a sequence that has no path raises `ImpossibleError`.
    """
    blocks = trellis.blocks()
    if len(blocks) == 1:
        table = forward(trellis, blocks[0], trellis.start)
        if backward or visit:
            refuse_impossible(table)
        if visit:
            visit(table)
        return table.totals, backward(table, None)[1] if backward else None
    return _Sweep(trellis, forward, backward, visit).run([_Leg(block) for block in blocks], guess)


def refuse_impossible(table: Table) -> None:
    """Raise `ImpossibleError` for the first step that no path reaches, if there is one."""
    if not _has_paths(table):
        alive = (table.logs()[1:] > -np.inf).any(axis=1)
        raise ImpossibleError(table.block.start + int(np.argmin(alive)))


@dataclass
class _Leg:
    """A block, and the messages that it last took and gave."""

    block: Block
    totals: Any = None
    entering: Any = None
    leaving: Any = None
    ahead: Any = None
    behind: Any = None
    stale: bool = False  # its forward pass has changed since its backward pass


@dataclass
class _Sweep:
    trellis: Trellis
    forward: Forward
    backward: Backward | None
    visit: Callable[[Any], None] | None
    margin: int = 0  # 0 if nothing is guessed

    def run(self, legs: list[_Leg], guess: bool) -> tuple[Floats, Any]:
        seam = next((leg.block for leg in legs if leg.block.resumes), None)
        if guess and seam:
            self.margin = self._memory(seam, min(_length(leg.block) for leg in legs if leg.block.pauses) // 3)
        cuts = {first for first, _ in spans(len(legs), 1, _MOST_GROUPS)}
        if not self.margin:  # a sequence then stays in one group
            cuts = {next(i for i in range(cut, -1, -1) if not legs[i].block.resumes) for cut in cuts}
        groups = [legs[a:b] for a, b in pairwise([*sorted(cuts), len(legs)])]
        results = map_parts(self._attempt, groups)

        for before, group in pairwise(groups):
            if group[0].block.resumes and not _same(group[0].entering, before[-1].leaving):
                for leg, _ in self._tables(group, before[-1].leaving):
                    leg.stale = True
        totals = np.zeros(len(self.trellis.offsets) - 1)
        for leg in legs:
            if (self.backward or self.visit) and not _has_paths(leg):
                refuse_impossible(self.forward(self.trellis, leg.block, leg.entering))
            totals[leg.block.sequence : leg.block.sequence + len(leg.totals)] += leg.totals

        result = ahead = None
        for group, found in zip(groups[::-1], results[::-1], strict=True):
            truths = [*(leg.behind for leg in group[1:]), ahead]
            wrong = self.backward and any(
                leg.stale or (leg.block.pauses and not _same(leg.ahead, truth))
                for leg, truth in zip(group, truths, strict=True)
            )
            result = added(self._in_order(group, ahead) if wrong else found, result)
            ahead = group[0].behind
        return totals, result

    def _attempt(self, group: list[_Leg]) -> Any:
        first, result = group[0].block, None
        entering = self._warmed_up(first, self.margin) if first.resumes else None
        waiting: list[_Leg] = []
        for leg, table in self._tables(group, entering):
            if not self.backward:
                continue
            if leg.block.pauses and not self.margin:
                waiting.append(leg)
                continue
            if leg.block.pauses:
                stop, sequence = leg.block.stop, leg.block.sequence
                beyond = Block.piece(stop, stop + self.margin, sequence, True, False)
                onward = self.forward(self.trellis, beyond, leg.leaving)
                leg.ahead = onward.behind() if _has_paths(onward) else None
            result = added(result, self._finish(leg, table))
            result, waiting = added(result, self._in_order(waiting, leg.behind)), []
        return result

    def _tables(self, legs: Iterable[_Leg], entering: Any) -> Iterator[tuple[_Leg, Table]]:
        for leg in legs:
            leg.entering = entering if leg.block.resumes else self.trellis.start
            table = self.forward(self.trellis, leg.block, leg.entering)
            leg.totals = table.totals
            entering = leg.leaving = table.leaving() if leg.block.pauses else None
            if self.visit:
                self.visit(table)
            yield leg, table

    def _in_order(self, legs: list[_Leg], ahead: Any) -> Any:
        """The backward pass from the last leg to the first, each forward table being made anew."""
        result = None
        for leg in reversed(legs):
            leg.ahead = ahead if leg.block.pauses else None
            result = added(self._finish(leg, self.forward(self.trellis, leg.block, leg.entering)), result)
            ahead = leg.behind
        return result

    def _finish(self, leg: _Leg, table: Table) -> Any:
        assert self.backward
        if not _has_paths(table) or (leg.block.pauses and leg.ahead is None):
            leg.behind = None  # the sequence is refused once all forward passes are done
            return None
        leg.behind, result = self.backward(table, leg.ahead)
        return result

    def _warmed_up(self, block: Block, margin: int) -> Floats:
        before = Block.piece(block.start - margin, block.start, block.sequence, False, True)
        return self.forward(self.trellis, before, np.zeros(len(self.trellis.start))).leaving()

    def _memory(self, seam: Block, most: int) -> int:
        """A margin twice as long as the model needs to forget at this seam, or 0 if that is above `most`."""
        margin, shorter = max(most // 64, 16), None
        while margin <= most:
            longer = self._warmed_up(seam, margin)
            if _same(shorter, longer):
                return margin
            margin, shorter = 2 * margin, longer
        return 0


def _has_paths(found: Table | _Leg) -> bool:
    return bool(found.totals.sum() > -np.inf)


def _length(block: Block) -> int:
    return block.stop - block.start


def _same(guess: Array | None, truth: Array | None) -> bool:
    if guess is None or truth is None:
        return False
    differ = guess != truth
    gaps = np.abs(guess[differ] - truth[differ])
    return bool((gaps <= _TOLERANCE * np.clip(np.abs(truth[differ]), 1, 1e3)).all())
