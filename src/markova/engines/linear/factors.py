"""Subtraction-free LU factors of a system: one dense front, or a tree of them for a sparse one."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.engines.linear.front import eliminate, workspace
from markova.engines.linear.ordering import Order, minimum_degree
from markova.engines.linear.system import System

MOST_ENTRIES = 2**29  # the factors take at most 4 GiB
_CHUNK = 2e9  # operations between chances to press Ctrl-C


class Factors(NamedTuple):
    """Front f eliminates the first `pivots[f]` of the states `members[cuts[f] : cuts[f + 1]]`.

    From `entries[offsets[f]]` it stores its pivots' rows, each with a spare last column, and then the
    other rows' first `pivots[f]` columns.
    """

    members: Integers
    cuts: Integers
    pivots: Integers
    offsets: Integers
    entries: Floats
    diagonal: Floats  # by state

    def solve(self, right: Floats, left: bool) -> Floats:
        """A⁻¹ right, or with `left` its transpose's, for a column a problem."""
        if len(self.pivots) > 1:
            values = np.array(right, order="C")
            _substitute(*self[:5], values, left)
            return values
        size = len(self.members)
        both, values = self.entries.reshape(size, size + 1)[:, :size].copy(), right[self.members]
        for lower in (not left, left):
            options = {"lower": lower, "unit_diagonal": not lower, "check_finite": False}
            values = solve_triangular(both, values, trans=int(left), **options)
        return values[np.argsort(self.members)]

    def null_vector(self) -> tuple[Floats, Integers]:
        """x with xA = 0, as fractions and powers of two, because its range can pass a float's."""
        fractions, powers = np.zeros(len(self.diagonal)), np.zeros(len(self.diagonal), np.int64)
        _spread(*self[:5], fractions, powers)
        return fractions, powers


def factorise(system: System, budget: float = math.inf, last: int | None = None) -> Factors | None:
    """The factors with the state `last` eliminated last, or None if that takes over `budget` operations."""
    if not system.is_sparse:
        return _dense(system, last)
    # A byte a cell: only the pattern matters.
    out, back = (
        sparse.csr_array((np.ones(side.nnz, np.bool_), side.indices, side.indptr), side.shape)
        for side in (system.moves, system.reverse)
    )
    links = out + back
    order = minimum_degree(links.indptr, links.indices, min(budget, MOST_ENTRIES**1.5), last)
    if order is None or order.room > 2 * MOST_ENTRIES:
        return None
    ranks = np.empty(len(system), np.int64)
    ranks[order.states] = np.arange(len(system))
    members, cuts = np.empty(order.room, np.int32), np.zeros(len(order.cuts), np.int64)
    scratch = np.full((2, len(system) + 1), -1)
    peak = _gather_members(links.indptr, links.indices, *order[:3], ranks, members, cuts, *scratch)
    sizes, pivots = np.diff(cuts), np.diff(order.cuts)
    offsets = np.concatenate([[0], np.cumsum(pivots * (2 * sizes + 1 - pivots))])
    if offsets[-1] + peak > MOST_ENTRIES:
        return None
    factors = Factors(members, cuts, pivots, offsets, np.empty(offsets[-1]), np.empty(len(system)))
    _fill(system, order, ranks, factors, peak)
    return factors


def _dense(system: System, last: int | None) -> Factors:
    size = len(system)
    front, members = np.empty((size, size + 1)), np.arange(size, dtype=np.int32)
    np.negative(system.moves, out=front[:, :size])
    front[:, size] = -system.leak
    if last is not None:
        old, new = [last, size - 1], [size - 1, last]
        front[old], members[old] = front[new], members[new]
        front[:, old] = front[:, new]
    eliminate(front.ravel(), size, size, *workspace())
    cuts, offsets = np.array([0, size]), np.array([0, front.size])
    return Factors(members, cuts, cuts[1:], offsets, front.ravel(), front.diagonal()[members])


def _fill(system: System, order: Order, ranks: Integers, factors: Factors, peak: int) -> None:
    sizes = np.diff(factors.cuts)
    front, stack = np.empty(sizes.max() * (sizes.max() + 1)), np.empty(peak)
    waiting, places = np.zeros(len(sizes) + 2, np.int64), np.empty((2, len(system)), np.uint32)
    sides = [
        part for side in (system.moves, system.reverse) for part in (side.indptr, side.indices, side.data)
    ]
    scratch = (front, stack, waiting, *places, *workspace())
    chunks = np.flatnonzero(np.diff(np.cumsum(2.0 * factors.pivots * sizes**2) // _CHUNK)) + 1
    for span in pairwise([0, *chunks.tolist(), len(sizes)]):
        _factorise_fronts(*span, *sides, system.leak, ranks, order.children, *factors, *scratch)  # type: ignore[call-arg]


@kernel
def _gather_members(
    starts: Integers,
    neighbours: Integers,
    states: Integers,
    firsts: Integers,
    children: Integers,
    ranks: Integers,
    members: Integers,
    cuts: Integers,
    seen: Integers,
    waiting: Integers,
) -> int:
    """List each front's states: its pivots, their later neighbours, and what its children leave.

    Returns the most room that the remainders waiting for their parents take.
    """
    used, depth, room, peak = 0, 0, 0, 0
    for front in range(len(children)):
        low, high = firsts[front], firsts[front + 1]
        for rank in range(low, high):
            members[used] = states[rank]
            used += 1
        for turn in range(low, high + children[front]):
            if turn < high:
                source = neighbours[starts[states[turn]] : starts[states[turn] + 1]]
            else:
                depth -= 1
                child = waiting[depth]
                source = members[cuts[child] + firsts[child + 1] - firsts[child] : cuts[child + 1]]
                room -= len(source) * (len(source) + 1)
            for state in source:
                if ranks[state] >= high and seen[state] != front:
                    seen[state], members[used] = front, state
                    used += 1
        cuts[front + 1], waiting[depth] = used, front
        rest = used - cuts[front] - (high - low)
        depth, room = depth + 1, room + rest * (rest + 1)
        peak = max(peak, room)
    return peak


@kernel
def _factorise_fronts(
    first: int,
    last: int,
    out_starts: Integers,
    out_states: Integers,
    out_moves: Floats,
    in_starts: Integers,
    in_states: Integers,
    in_moves: Floats,
    leak: Floats,
    ranks: Integers,
    children: Integers,
    members: Integers,
    cuts: Integers,
    pivots: Integers,
    offsets: Integers,
    entries: Floats,
    diagonal: Floats,
    block: Floats,
    stack: Floats,
    waiting: Integers,
    places: Integers,
    targets: Integers,
    integers: Integers,
    reals: Floats,
) -> None:
    """The multifrontal method. `waiting` lists the fronts on the stack, and ends with its depth and top."""
    depth, top = waiting[-2], waiting[-1]
    for front in range(first, last):
        base, size, count = cuts[front], cuts[front + 1] - cuts[front], pivots[front]
        stride = size + 1
        for at in range(size * stride):
            block[at] = 0.0
        for at in range(size):
            places[members[base + at]] = at
        for at in range(count):
            state = members[base + at]
            block[at * stride + size] = -leak[state]
            for edge in range(out_starts[state], out_starts[state + 1]):
                if ranks[out_states[edge]] > ranks[state]:
                    block[at * stride + places[out_states[edge]]] -= out_moves[edge]
            for edge in range(in_starts[state], in_starts[state + 1]):
                if ranks[in_states[edge]] > ranks[state]:
                    block[places[in_states[edge]] * stride + at] -= in_moves[edge]
        for _ in range(children[front]):
            depth -= 1
            child = waiting[depth]
            rest = cuts[child + 1] - cuts[child] - pivots[child]
            top -= rest * (rest + 1)
            for at in range(rest):
                targets[at] = places[members[cuts[child + 1] - rest + at]]
            targets[rest] = size
            for row in range(rest):
                source, target = np.uint64(top + row * (rest + 1)), np.uint64(targets[row] * stride)
                for at in range(rest + 1):
                    block[target + np.uint64(targets[at])] += stack[source + np.uint64(at)]

        eliminate(block, size, count, integers, reals)

        stored = offsets[front]
        for row in range(size):
            source, kept = np.uint64(row * stride), stride if row < count else count
            for at in range(kept):
                entries[np.uint64(stored + at)] = block[source + np.uint64(at)]
            for at in range(stride - kept):
                stack[np.uint64(top + at)] = block[source + np.uint64(kept + at)]
            stored, top = stored + kept, top + stride - kept
        for at in range(count):
            diagonal[members[base + at]] = block[at * stride + at]
        waiting[depth] = front
        depth += 1
    waiting[-2], waiting[-1] = depth, top


@kernel(inline=True)
def _cell(offset: int, size: int, count: int, row: int, column: int) -> np.uint64:
    """Where a front stores an entry."""
    return np.uint64(offset + row * count + min(row, count) * (size + 1 - count) + column)


@kernel
def _substitute(
    members: Integers,
    cuts: Integers,
    pivots: Integers,
    offsets: Integers,
    entries: Floats,
    values: Floats,
    left: bool,
) -> None:
    """Forward through L and back through U, or with `left` through their transposes."""
    for front in range(len(pivots)):
        states, count, offset = members[cuts[front] : cuts[front + 1]], pivots[front], offsets[front]
        size = len(states)
        for problem in range(values.shape[1]):
            for row in range(size):
                total = values[states[row], problem]
                for at in range(min(row, count)):
                    cell = (
                        _cell(offset, size, count, at, row) if left else _cell(offset, size, count, row, at)
                    )
                    total -= entries[cell] * values[np.uint64(states[at]), problem]
                if row < count and not left:
                    total /= entries[_cell(offset, size, count, row, row)]
                values[states[row], problem] = total
    for front in range(len(pivots) - 1, -1, -1):
        states, count, offset = members[cuts[front] : cuts[front + 1]], pivots[front], offsets[front]
        size = len(states)
        for problem in range(values.shape[1]):
            for row in range(count - 1, -1, -1):
                total = values[states[row], problem]
                for at in range(row + 1, size):
                    cell = (
                        _cell(offset, size, count, at, row) if left else _cell(offset, size, count, row, at)
                    )
                    total -= entries[cell] * values[np.uint64(states[np.uint64(at)]), problem]
                if left:
                    total /= entries[_cell(offset, size, count, row, row)]
                values[states[row], problem] = total


@kernel
def _spread(
    members: Integers,
    cuts: Integers,
    pivots: Integers,
    offsets: Integers,
    entries: Floats,
    fractions: Floats,
    powers: Integers,
) -> None:
    """Give the last state weight 1, and each earlier one what flows in divided by its pivot."""
    for front in range(len(pivots) - 1, -1, -1):
        states, count, offset = members[cuts[front] : cuts[front + 1]], pivots[front], offsets[front]
        size = len(states)
        for column in range(count - 1, -1, -1):
            if column == size - 1:
                fractions[states[column]] = 1.0
                continue
            total, power = 0.0, 0
            for row in range(column + 1, size):
                state = np.uint64(states[np.uint64(row)])
                inflow = -entries[_cell(offset, size, count, row, column)] * fractions[state]
                if powers[state] == power:
                    total += inflow
                elif inflow > 0 and (powers[state] > power or total == 0):
                    total, power = (
                        inflow + math.ldexp(total, max(power - powers[state], -4000)),
                        powers[state],
                    )
                elif inflow > 0:
                    total += math.ldexp(inflow, max(powers[state] - power, -4000))
            fraction, exponent = math.frexp(total)
            divisor, lowered = math.frexp(entries[_cell(offset, size, count, column, column)])
            # Powers move in steps of 64, so that most neighbours share one.
            exponent += power - lowered
            fractions[states[column]] = math.ldexp(fraction / divisor, exponent & 63)
            powers[states[column]] = exponent & ~63
