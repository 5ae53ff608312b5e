"""Integer labels far apart, such as account numbers, as 32-bit codes, in a few bytes an edge."""

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.parallel import map_parts, spans

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_AHEAD = 16


def numbered(pairs: Array) -> tuple[Array, Integers]:
    """The codes of an (edges, 2) array, and the rising labels that they stand for."""
    parts = [slice(*span) for span in spans(len(pairs), 250_000, most=16)]

    def distinct(values: Array) -> Integers:
        values = np.sort(values, axis=None)
        return values[np.append(True, values[1:] != values[:-1])].astype(np.int64, copy=False)

    labels = np.empty(0, np.int64)
    for first in range(0, len(parts), 4):
        labels = distinct(
            np.concatenate([labels, *map_parts(lambda part: distinct(pairs[part]), parts[first : first + 4])])
        )
    bits = (2 * len(labels)).bit_length()
    slots, codes = np.full(2**bits, -1, np.int32), np.empty(pairs.shape, np.int32)
    _code(labels, labels, slots, 64 - bits, np.empty(len(labels), np.int32))

    def look_up(part: slice) -> None:
        _code(
            np.ascontiguousarray(pairs[part], np.int64).ravel(), labels, slots, 64 - bits, codes[part].ravel()
        )

    map_parts(look_up, parts)
    return codes, labels


@kernel
def _code(values: Integers, labels: Integers, slots: Array, shift: int, codes: Array) -> None:
    """Find each value in a hash table of places in `labels`. One that is not there is entered by its own."""
    mask, drop = np.uint64(len(slots) - 1), np.uint64(shift)
    for at in range(len(values)):
        prefetch(slots, (np.uint64(values[min(at + _AHEAD, len(values) - 1)]) * _GOLDEN) >> drop)
        slot = (np.uint64(values[at]) * _GOLDEN) >> drop
        while slots[slot] >= 0 and labels[slots[slot]] != values[at]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot] = at
        codes[at] = slots[slot]
