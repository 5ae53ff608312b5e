"""Make the strings of a cut text. This is the part that holds the GIL, so a repeated word is made once."""

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.compiled import kernel, signed
from markova.text.dictionary import text_of
from markova.text.segmenter.characters import Text

_GOLDEN, _ZERO, _ONE = (np.uint64(value) for value in (0x9E3779B97F4A7C15, 0, 1))
_SHORT = 1000  # characters, in which too few words repeat to pay


def pieces_of(text: Text, ends: Flags) -> tuple[list[str], list[int]]:
    """The strings that end with these characters, and how many come before each text and the end."""
    marked, numbers, counts, distinct = _gather(text.points, ends, text.offsets)
    made = text_of(marked).split("\0")  # several times faster than slicing
    if len(made) != distinct:  # the text has zeros of its own
        whole, stops = text_of(text.points), (np.flatnonzero(ends) + 1).tolist()
        made = [whole[a:b] for a, b in zip([0, *stops], stops, strict=False)]
    if len(made) < len(numbers):
        made = np.fromiter(made, object, distinct).take(numbers).tolist()
    return made, counts.tolist()


@kernel
def _gather(points: Integers, ends: Flags, offsets: Integers) -> tuple[Integers, Integers, Integers, int]:
    """Pieces with zeros between them; each piece's place among those; the counts; and how many there are."""
    stops, counts, found = np.zeros(len(points) + 2, np.int64), np.zeros(len(offsets), np.int64), _ZERO
    for text in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[text]), np.uint64(offsets[text + 1])):
            stops[found + _ONE] = at + _ONE
            found += np.uint64(ends[at])
        counts[text + 1] = found
    bits = 14 if len(points) > _SHORT else 1
    recent = np.zeros((1 << bits, 2), np.int64)  # by hash, a piece of up to three characters and its place
    marked, numbers = np.empty(2 * len(points) + 3, np.int32), np.empty(found, np.int64)
    size, distinct, last = 0, 0, len(points) - 1
    for piece in range(np.int64(found)):
        start, length, key = stops[piece], stops[piece + 1] - stops[piece], 0
        for at in range(3):
            marked[np.uint64(size + at)] = point = points[np.uint64(min(start + at, last))]
            key = key << 21 | (point + 1) * (at < length)
        for at in range(3, length):
            marked[size + at], key = points[start + at], -1 - piece
        slot = (np.uint64(key) * _GOLDEN) >> np.uint64(64 - bits)
        new = signed((recent[slot, 0] != key) | (len(points) <= _SHORT))
        numbers[piece] = recent[slot, 1] + new * (distinct - recent[slot, 1])
        recent[slot, 0], recent[slot, 1], marked[np.uint64(size + length)] = key, numbers[piece], 0
        size, distinct = size + new * (length + 1), distinct + new
    return marked[: size - 1], numbers, counts, distinct
