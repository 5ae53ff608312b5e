"""The commonest large graph file, two plain integers a line, read at the speed of memory."""

from itertools import pairwise

import numpy as np

from markova.data.arrays import Array
from markova.data.compiled import kernel
from markova.data.parallel import map_parts, spans

_NEWLINE, _RETURN, _SPACE, _TAB, _COMMA, _SEMICOLON, _HASH, _PERCENT, _ZERO = b"\n\r \t,;#%0"


def read_pairs(raw: bytes, start: int) -> Array | None:
    """The (edges, 2) integers from `start` on, or None unless every line is a pair, a comment or empty."""
    text = np.frombuffer(raw, np.uint8)
    end = max(raw.rfind(b"\n") + 1, start)
    cuts = [raw.find(b"\n", start + stop - 1) + 1 for _, stop in spans(end - start, 2**19)[:-1]]
    parts = [text[a:b] for a, b in pairwise([start, *cuts, end])]
    parts.append(np.frombuffer(raw[end:] + b"\n", np.uint8))  # every part ends in a newline
    firsts = np.cumsum([0, *map_parts(_lines, parts)]).tolist()
    pairs = np.empty((firsts[-1], 2), np.int32)
    found = map_parts(lambda at: _parse(parts[at], pairs[firsts[at] :]), range(len(parts)))
    if min(found) < 0 or not sum(found):
        return None
    # Comments and empty lines leave gaps. They mostly stand at the top, so the rows move down.
    first = len(pairs)
    for at, count in reversed(list(zip(firsts, found, strict=False))):
        first = at + count if first == len(pairs) else first
        first -= count
        if first != at:
            pairs[first : first + count] = pairs[at : at + count]
    return pairs[first : first + sum(found)]


@kernel
def _lines(text: Array) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == _NEWLINE
    return count


@kernel
def _parse(text: Array, pairs: Array) -> int:
    """Fill `pairs` and return how many there are, or -1."""
    at, one, count = np.uint64(0), np.uint64(1), 0
    while at < len(text):
        if text[at] == _HASH or text[at] == _PERCENT:
            while text[at] != _NEWLINE and text[at] != _RETURN:
                at += one
        elif text[at] >= _ZERO:
            for end in range(2):
                first, number = at, 0
                while _ZERO <= text[at] < _ZERO + 10:
                    number = 10 * number + (text[at] - _ZERO)
                    at += one
                if not 0 < at - first <= 10 or number >= 2**31 or (text[first] == _ZERO and at - first > 1):
                    return -1
                pairs[count, end] = number
                if end == 0 and (text[at] == _COMMA or text[at] == _SEMICOLON):
                    at += one
                while text[at] == _SPACE or text[at] == _TAB:
                    at += one
            count += 1
        if text[at] == _RETURN:
            at += one
        if text[at] != _NEWLINE:
            return -1
        at += one
    return count
