"""A node's family is the run of its children, sorted by code. Lay families out, and search them."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from markova.data.arrays import Integers
from markova.data.compiled import kernel, prefetch, signed

_WINDOW = 16
_ONE = np.uint64(1)


@kernel
def first_children(prefixes: Integers, first: int, children: Integers) -> None:
    """Where each node's children begin, if they are numbered from `first`."""
    for node in range(len(children)):
        children[node] = 0
    for prefix in prefixes:
        children[np.uint64(prefix)] += 1
    for node in range(len(children)):
        first, children[node] = first + children[node], first


@kernel
def find_children(
    children: Integers, lasts: Integers, nodes: Integers, codes: Integers, size: int
) -> Integers:
    """Each node's child with its code, or -1, for an alphabet of `size`.

    A family's codes are spread about evenly, so a search guesses its place and compares a whole window there,
    and bisects only after three bad guesses. All searches take a step in turn, to overlap their waits.
    """
    if len(lasts) < _WINDOW:
        short, lasts = lasts, np.zeros(_WINDOW, np.int32)
        for at in range(len(short)):
            lasts[at] = short[at]
    count, turn = len(nodes), 0
    found, items, guesses = np.empty(count, np.int32), np.empty(count, np.uint32), np.empty(count, np.int32)
    ends = np.empty((count, 4), np.int32)  # the places left to search, and the codes that can be there
    for item in range(count):
        node = np.uint64(nodes[item])
        ends[item, 0], ends[item, 1], ends[item, 2], ends[item, 3] = (
            children[node],
            children[node + _ONE],
            0,
            size,
        )
        items[item] = item
    while count:
        for at in range(count):
            item = items[at]
            low, high = ends[item, 0], ends[item, 1]
            share = (codes[item] - ends[item, 2]) / max(ends[item, 3] - ends[item, 2], 1) if turn < 3 else 0.5
            guess = min(low + signed(share * (high - low)) - _WINDOW // 2, high - _WINDOW)
            guesses[at] = min(max(guess, low), len(lasts) - _WINDOW)
            prefetch(lasts, guesses[at])
            prefetch(lasts, guesses[at] + _WINDOW - 1)
        searches, count, turn = count, 0, turn + 1
        for at in range(searches):
            item, first = items[at], guesses[at]
            low, high, code = ends[item, 0], ends[item, 1], codes[item]
            inside = ((1 << min(high - first, _WINDOW)) - 1) >> max(low - first, 0) << max(low - first, 0)
            place = first + trailing_zeros(_matches(lasts, first, code) & inside)
            found[item] = place if place < first + _WINDOW else -1
            least, most = lasts[np.uint64(first)], lasts[np.uint64(first + _WINDOW - 1)]
            before, after = (first > low) & (code < least), (first + _WINDOW < high) & (code > most)
            ends[item, 0], ends[item, 2] = (
                (first + _WINDOW if after else low),
                (most if after else ends[item, 2]),
            )
            ends[item, 1], ends[item, 3] = (first if before else high), (least if before else ends[item, 3])
            items[np.uint64(count)] = item
            count += before | after
    return found


@intrinsic  # type: ignore[untyped-decorator]
def _matches(context: Any, array: Any, first: Any, code: Any) -> Any:
    """A bit for each of `_WINDOW` int32 from `first` on that equals the code, by one vector comparison."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        word = ir.IntType(32)
        vector = ir.VectorType(word, _WINDOW)
        start = builder.gep(context.make_array(array)(context, builder, operands[0]).data, [operands[1]])
        window = builder.load(builder.bitcast(start, vector.as_pointer()), align=4)
        codes = builder.shuffle_vector(
            builder.insert_element(vector(None), operands[2], word(0)), vector(None), vector(None)
        )
        equal = builder.icmp_signed("==", window, codes)
        return builder.zext(builder.bitcast(equal, ir.IntType(_WINDOW)), ir.IntType(64))

    return numba.int64(array, numba.int64, numba.int32), emit
