"""UTF-8 text as lines of words, cut at ASCII white space and numbered without a Python object a word."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel, signed
from markova.data.errors import InputError
from markova.data.parallel import map_parts, spans

_NEWLINE, _SPACE, _TAB, _RETURN = b"\n \t\r"
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_EVERY_BIT = np.uint64(2**64 - 1)
_PADDING = b"\n" + b" " * 8  # so that the last line ends, and eight bytes can be read anywhere


class Lines(NamedTuple):
    """Line i has the words `offsets[i]` to `offsets[i + 1]`. Blank lines are left out."""

    text: Array  # bytes
    edges: Array  # (words, 2): where each starts and stops in the text
    offsets: Integers
    numbers: Integers  # how many line ends come before each line
    length: int  # how many line ends there are

    @classmethod
    def of(cls, raw: bytes | memoryview) -> "Lines":
        """Cut one of the parts that `whole_lines` gives."""
        if len(raw) >= 2**31:
            raise InputError("A line is longer than 2 GiB, the limit.")
        text = np.frombuffer(bytearray().join([raw, _PADDING]), np.uint8)
        edges, ends = np.empty(len(text) + 1, np.uint32), np.empty(len(text) + 1, np.uint32)
        lines = _cut(text, edges, ends)
        sizes = np.diff(ends[:lines] // 2, prepend=0)
        numbers = np.flatnonzero(sizes)
        offsets = np.append(0, np.cumsum(sizes[numbers], dtype=np.int64))
        return cls(text, edges[: 2 * offsets[-1]].reshape(-1, 2), offsets, numbers, lines - 1)

    def numbered(self, which: Integers | None = None) -> tuple[Integers, list[str]]:
        """An int32 code for each word, or for each of `which`, and the distinct words that they stand for."""
        codes, spelled = self.coded(which)
        return codes, spelled_words(spelled)

    def coded(self, which: Integers | None = None) -> tuple[Integers, bytes]:
        """The codes, given in order of first appearance, and the distinct words as bytes, one a line."""
        edges = self.edges if which is None else self.edges.take(which, axis=0)
        return coded_words(self.text, edges, len(edges))

    def word(self, at: int | np.integer) -> str:
        """One word."""
        return self.text[slice(*self.edges[at])].tobytes().decode()


def coded_words(text: Array, edges: Array, expected: int) -> tuple[Integers, bytes]:
    """`Lines.coded` of any words in a padded text, of which about `expected` at most may be distinct."""
    eights = np.ndarray(len(text) - 7, "<u8", text, strides=(1,))
    codes, firsts = np.empty(len(edges), np.int32), np.empty((len(edges), 2), np.uint64)
    spelled, room = np.empty(len(text), np.uint8), 2 ** max(10, min(expected.bit_length() - 1, 19))
    while (size := _number(text, eights, edges, np.zeros(room, np.uint32), firsts, codes, spelled)) < 0:
        room *= 8
    return codes, spelled[:size].tobytes()


def spelled_words(spelled: bytes) -> list[str]:
    """The distinct words that `coded_words` gives, as text."""
    return spelled.decode().split("\n")[:-1]


def numbered_lines(raw: bytes) -> tuple[Integers, list[str], Integers, Integers]:
    """Of a whole text: its words' codes, the distinct words, the lines' offsets, and their numbers from 1."""

    def cut(part: memoryview) -> tuple[Integers, bytes, Integers, Integers, int]:
        lines = Lines.of(part)
        return *lines.coded(), np.diff(lines.offsets), lines.numbers, lines.length

    codes, spelled, sizes, numbers, lengths = zip(*map_parts(cut, whole_lines(raw)), strict=True)
    merged = Lines.of(b"".join(spelled))
    table, distinct = coded_words(merged.text, merged.edges, 4 * len(merged.edges))  # few of them repeat
    words = spelled_words(distinct)
    firsts = np.cumsum([0, *(part.count(b"\n") for part in spelled)])
    whole, starts = np.empty(sum(map(len, codes)), np.int32), np.cumsum([0, *map(len, codes)])
    for own, first, start in zip(codes, firsts, starts, strict=False):
        table[first:].take(own, out=whole[start : start + len(own)], mode="clip")
    lines = np.concatenate(
        [own + first for own, first in zip(numbers, np.cumsum([1, *lengths]), strict=False)]
    )
    return whole, words, np.append(0, np.cumsum(np.concatenate(sizes))), lines


def whole_lines(raw: bytes, start: int = 0, stop: int | None = None, size: int = 2**21) -> list[memoryview]:
    """A stretch of text in parts of whole lines, of about `size` bytes if it is long."""
    stop = len(raw) if stop is None else stop
    marks = [start + mark for _, mark in spans(stop - start, 2**17, most=max(2, (stop - start) // size))[:-1]]
    cuts = {raw.find(b"\n", mark, stop) + 1 or stop for mark in marks}
    return [memoryview(raw)[a:b] for a, b in pairwise([start, *sorted(cuts - {stop}), stop])]


@kernel
def _cut(text: Array, edges: Array, ends: Array) -> int:
    """Note every edge of a word, and how many came before each line end. It has no branch to mispredict."""
    found, lines, outside = np.uint64(0), np.uint64(0), True
    for at in range(len(text)):
        byte = text[at]
        blank = (byte == _SPACE) | ((byte >= _TAB) & (byte <= _RETURN))
        edges[found] = at
        found += np.uint64(blank != outside)
        ends[lines] = found
        lines += np.uint64(byte == _NEWLINE)
        outside = blank
    return int(lines)


@kernel(inline=True)
def _piece(eights: Array, start: int, left: int) -> np.uint64:
    """Up to eight bytes of a word that has `left` more."""
    return eights[np.uint64(start)] & (_EVERY_BIT >> np.uint64(64 - 8 * min(left, 8)))


@kernel(borrow=True)
def _number(
    text: Array, eights: Array, edges: Array, slots: Array, firsts: Array, codes: Integers, spelled: Array
) -> int:
    """Returns the size of `spelled`, which gets a distinct word a line; or -1 if `slots` are too few.

    A row of `firsts` has a distinct word's first eight bytes, and then its start and its length.
    """
    mask, count, size = np.uint64(len(slots) - 1), 0, 0
    for word in range(len(edges)):
        start = signed(edges[word, 0])
        length = edges[word, 1] - start
        head = _piece(eights, start, length)
        mixed = head * _GOLDEN
        for at in range(8, length, 8):
            mixed = (mixed ^ (mixed >> np.uint64(29)) ^ _piece(eights, start + at, length - at)) * _GOLDEN
        slot = ((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN >> np.uint64(32)) & mask
        while slots[slot]:
            known = np.uint64(slots[slot] - 1)
            other = signed(firsts[known, 1] >> np.uint64(32))
            if firsts[known, 0] == head and np.uint32(firsts[known, 1]) == length:
                at = 8
                while at < length and _piece(eights, other + at, length - at) == _piece(
                    eights, start + at, length - at
                ):
                    at += 8
                if at >= length:
                    break
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot]:
            if 2 * count > len(slots):
                return -1
            firsts[count, 0], firsts[count, 1] = head, (start << 32) | length
            count += 1
            slots[slot] = count
            for at in range(length):
                spelled[size + at] = text[start + at]
            spelled[size + length] = _NEWLINE
            size += length + 1
        codes[word] = slots[slot] - 1
    return size
