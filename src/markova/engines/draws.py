"""Independent random streams, and discrete draws in constant time, for use inside kernels."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from scipy import sparse

from markova.data.arrays import Array, Flags, Floats, Integers, Matrix, Seed, as_generator
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.matrices import check_dense_size
from markova.data.parallel import map_parts, spans

MOST_SEQUENCES = 2**24  # in one sample; each costs about 200 bytes beside its steps

_CHUNK = 2**22  # steps between chances to press Ctrl-C
_STOCK = 31  # successors drawn ahead for a state


def streams(seed: Seed, count: int) -> Array:
    """`count` independent xoshiro256++ states, one a row. Give each task its own, never each thread."""
    return as_generator(seed).integers(1, 2**64, size=(count, 4), dtype=np.uint64)


@kernel(inline=True)
def bits(stream: Array) -> Any:
    """The stream's next 64 random bits (Blackman and Vigna, 2021)."""
    a, b, c, d = stream[0], stream[1], stream[2], stream[3]
    total = a + d
    c ^= a
    d ^= b
    stream[0] = a ^ d
    stream[1] = b ^ c
    stream[2] = c ^ (b << np.uint64(17))
    stream[3] = (d << np.uint64(45)) | (d >> np.uint64(19))
    return ((total << np.uint64(23)) | (total >> np.uint64(41))) + a


@kernel(inline=True)
def uniform(stream: Array) -> float:
    """A number in [0, 1)."""
    return np.int64(bits(stream) >> np.uint64(11)) * 2.0**-53


@kernel(inline=True)
def below(stream: Array, count: int) -> int:
    """An integer in 0..count-1."""
    return np.int64(_high_product(bits(stream), np.uint64(count)))  # type: ignore[return-value]


class Alias(NamedTuple):
    """Walker's alias tables for all rows of a matrix. Row i owns slots starts[i] to starts[i + 1]."""

    starts: Array
    slots: Array  # a row a slot: its threshold, then its own and its other outcome in 32 bits each


def alias_tables(weights: Matrix, *, entries: bool = False) -> Alias:
    """Tables that draw a column of each row, or with `entries` its place in the CSR arrays.

    Rows need not sum to 1. A row without weight must never be drawn from.
    """
    rows = sparse.csr_array(weights)
    starts = rows.indptr.astype(np.uint64)
    outcomes = np.arange(rows.nnz, dtype=np.uint32) if entries else rows.indices.astype(np.uint32)
    slots, shares = np.empty((rows.nnz, 2), np.uint64), rows.data.astype(np.float64)
    queue = np.empty(rows.nnz, np.uint32)
    parts = spans(rows.shape[0], max(1, rows.shape[0] * 200_000 // max(rows.nnz, 1)))
    map_parts(lambda part: _fill(starts[part[0] : part[1] + 1], shares, outcomes, queue, slots), parts)
    return Alias(starts, slots)


@kernel(inline=True)
def draw(starts: Array, slots: Array, row: int | np.integer[Any], stream: Array) -> int:
    """One outcome of a row of an `Alias`, from 64 bits: the high part picks a slot, the low part a side."""
    at = np.uint64(row)
    random, width = bits(stream), starts[at + np.uint64(1)] - starts[at]
    slot = starts[at] + _high_product(random, width)
    shift = np.uint64(random * width >= slots[slot, 0]) << np.uint64(5)
    return np.int64((slots[slot, 1] >> shift) & np.uint64(0xFFFFFFFF))  # type: ignore[return-value]


def draw_each(tables: Alias, rows: Integers, seed: Seed) -> Integers:
    """One outcome for each of `rows`."""
    rows = np.require(rows, np.int64, ["C", "W"])
    outcomes, parts = np.empty(len(rows), np.int64), [slice(*span) for span in spans(len(rows), 200_000)]
    tasks = zip(parts, streams(seed, len(parts)), strict=True)
    map_parts(lambda task: _draw_each(*tables, rows[task[0]], task[1], outcomes[task[0]]), tasks)
    return outcomes


def first_states(law: Floats, count: int, generator: np.random.Generator) -> Integers:
    """Where each of `count` sequences starts."""
    if count > MOST_SEQUENCES:
        raise InputError(f"count is {count:,}; the limit is {MOST_SEQUENCES:,}. Sample in batches.")
    return generator.choice(len(law), count, p=law)


def openings(count: int, room: int, fill: Callable[[slice, Integers, Integers], None]) -> list[Integers]:
    """Many short walks. `fill(batch, table, lengths)` writes a row of up to `room` states for each."""
    found: list[Integers] = []
    for start in range(0, count, size := max(1, _CHUNK // 16 // room)):
        table = np.empty((min(size, count - start), room), np.int64)
        lengths = np.empty(len(table), np.int64)
        fill(slice(start, start + size), table, lengths)
        flat, ends = table[np.arange(room) < lengths[:, None]], lengths.cumsum().tolist()
        found += [flat[low:high] for low, high in pairwise([0, *ends])]
    return found


def walks(
    tables: Alias, firsts: Integers, steps: int, seed: Seed, stop: Flags | None = None
) -> list[Integers]:
    """From each of `firsts`, a walk of `steps` states that includes it, or ends at a state marked `stop`."""
    stop = np.zeros(len(tables.starts) - 1, np.bool_) if stop is None else stop
    # Walks that may stop get room as they need it, so that a generous limit on `steps` costs nothing.
    room = min(steps, 256) if stop.any() else steps
    check_dense_size(len(firsts), room, "Such a sample")
    sources = streams(seed, len(firsts))
    # Tables beyond the cache would cost a long walk a full wait for memory at every step.
    stocked = len(tables.slots) > max(2**16, 16 * len(stop)) and room > 4 * _STOCK * len(stop)

    def walk(number: int, begun: Integers) -> Integers:
        path, done = np.empty(room, np.int64), len(begun)
        path[:done] = begun
        stock = np.zeros((len(stop) if stocked else 0, _STOCK + 1), np.uint32)
        while done < steps and not stop[path[done - 1]]:
            if done == len(path):
                check_dense_size(1, min(steps, 4 * done), "A walk that goes on for so long")
                path = np.resize(path, min(steps, 4 * done))
            done += _walk(*tables, stop, sources[number], stock, path[done - 1 : done + _CHUNK])
        return path if done == len(path) else path[:done].copy()

    def fill(batch: slice, table: Integers, lengths: Integers) -> None:
        table[:, 0] = firsts[batch]
        _walk_each(*tables, stop, sources[batch], np.zeros((0, _STOCK + 1), np.uint32), table, lengths)

    if stocked or room >= 20_000 or len(firsts) == 1:  # below that, threads only queue for the interpreter
        return map_parts(lambda number: walk(number, firsts[number : number + 1]), range(len(firsts)))
    paths = openings(len(firsts), room, fill)
    return [walk(number, path) if len(path) == room < steps else path for number, path in enumerate(paths)]


@intrinsic  # type: ignore[untyped-decorator]
def _high_product(context: Any, left: Any, right: Any) -> Any:
    """The upper half of the 128-bit product of two uint64."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(operand, wide) for operand in operands))
        return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))

    return types.uint64(types.uint64, types.uint64), emit


@kernel
def _fill(starts: Array, shares: Floats, outcomes: Array, queue: Array, slots: Array) -> None:
    """Vose's pairing: each light outcome shares its slot with a heavy one, which fills it up."""
    for row in range(len(starts) - 1):
        start, stop = np.int64(starts[row]), np.int64(starts[row + 1])
        total = 0.0
        for at in range(start, stop):
            total += shares[at]
        light, heavy = start, stop  # two stacks that grow towards each other
        for at in range(start, stop):
            shares[at] = shares[at] / total * (stop - start)
            slots[at, 0] = 0
            slots[at, 1] = np.uint64(outcomes[at]) * np.uint64(0x100000001)
            if shares[at] < 1:
                queue[light] = at
                light += 1
            else:
                heavy -= 1
                queue[heavy] = at
        while light > start and heavy < stop:
            light -= 1
            small, large = queue[light], queue[heavy]
            slots[small, 0] = np.uint64(shares[small] * 2.0**64)
            slots[small, 1] = np.uint64(outcomes[small]) | (np.uint64(outcomes[large]) << np.uint64(32))
            shares[large] -= 1 - shares[small]
            if shares[large] < 1:
                heavy += 1
                queue[light] = large
                light += 1


@kernel
def _draw_each(starts: Array, slots: Array, rows: Integers, stream: Array, outcomes: Integers) -> None:
    for at in range(len(rows)):
        outcomes[at] = draw(starts, slots, rows[at], stream)


@kernel(borrow=True)
def _walk(starts: Array, slots: Array, stop: Flags, stream: Array, stock: Array, path: Integers) -> int:
    """Fill the path after its first state. Returns how many states were added.

    A row of `stock`, if it has rows, holds how many successors are left, and then those. They are drawn in
    batches, whose loads overlap.
    """
    state, added = np.uint64(path[0]), 0
    while added + 1 < len(path) and not stop[state]:
        if len(stock):
            if stock[state, 0] == 0:
                for at in range(1, _STOCK + 1):
                    stock[state, at] = draw(starts, slots, state, stream)
                stock[state, 0] = _STOCK
            left = stock[state, 0]
            stock[state, 0], state = left - 1, np.uint64(stock[state, left])
        else:
            state = np.uint64(draw(starts, slots, state, stream))
        added += 1
        path[np.uint64(added)] = state
    return added


@kernel
def _walk_each(
    starts: Array, slots: Array, stop: Flags, sources: Array, stock: Array, table: Integers, lengths: Integers
) -> None:
    for row in range(len(table)):
        lengths[row] = 1 + _walk(starts, slots, stop, sources[row], stock, table[row])
