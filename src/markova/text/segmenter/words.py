"""Find a dictionary's words in text.

A hash table holds each word and each of its endings, under a key of 63 bits. The search goes breadth first:
all pairs of characters, then the triples that may still be words, and so on. So its look-ups do not wait on
one another, and it has no branch that the processor must guess.
"""

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel, prefetch
from markova.text.segmenter.characters import BREAK, CUT, FREE, GLUED, Text

_GOLDEN, _ZERO, _ONE, _HALF = (np.uint64(value) for value in (0x9E3779B97F4A7C15, 0, 1, 32))
_WAYS, _LINE = np.uint64(4), np.uint64(8)  # a cache line has four keys, and then their scores
_AHEAD = 24


def table_of(words: Text, scores: Floats) -> Array:
    """A key's lowest bit says that a longer word ends so. Of words that fold alike, the best score counts."""
    room = np.zeros((len(words.points) // 3 + 17) * 8, np.uint64)
    table = room[-room.ctypes.data % 64 // 8 :][: len(room) - 8]
    table.view(float).reshape(-1, 2, 4)[:, 1] = -np.inf
    _enter(words.folded, words.offsets, scores, table)
    return table


def longest_words(table: Array, text: Text, joints: Array, wall: int = CUT) -> Integers:
    """The lengths of the longest words that begin with, run through and end with each character."""
    lasts, lengths, _ = search(table, text.folded, joints, 1, wall)
    longest = np.zeros((len(text.points), 3), np.int32)
    _measure(lasts, lengths, longest)
    return longest


def keep_whole(table: Array, text: Text, ends: Flags | None = None) -> None:
    """Make each word in the text one piece: the leftmost and then the longest, where they overlap.

    This sets the text's joints. Given the `ends` of pieces, it changes those instead, and only joins them.
    """
    joints = text.joints if ends is None else np.where(np.append(True, ends), FREE, GLUED).astype(np.uint8)
    walled = joints.copy()
    walled[text.offsets] = BREAK + 1  # a word may hold a space, but lies within one text
    _glue(longest_words(table, text, walled, BREAK + 1), joints)
    if ends is not None:
        ends[:] = joints[1:] != GLUED


@kernel(inline=True)
def _hashed(key: np.uint64, point: int) -> np.uint64:
    """A string's key, from that of the string without its first character, or from 0."""
    mixed = (key + np.uint64(point + 1)) * _GOLDEN
    return ((mixed ^ (mixed >> _HALF)) * _GOLDEN) | _ONE


@kernel(inline=True)
def _home(table: Array, key: np.uint64) -> np.uint64:
    return (((key >> _HALF) * (np.uint64(len(table)) // _LINE)) >> _HALF) * _LINE


@kernel(inline=True)
def _place(table: Array, key: np.uint64) -> np.uint64:
    """Where a key is, or else the last place of a line that is not full."""
    line = _home(table, key)
    while True:
        way = _WAYS - _ONE
        for other in range(3):
            way = np.uint64(other) if table[line + np.uint64(other)] | _ONE == key else way
        if (table[line + way] | _ONE == key) | (table[line + way] == _ZERO):
            return line + way
        line = line + _LINE if line + _LINE < np.uint64(len(table)) else _ZERO


@kernel
def _enter(folded: Integers, offsets: Integers, scores: Floats, table: Array) -> None:
    values = table.view(np.float64)
    for word in range(len(scores)):
        key = _ZERO
        for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            key = _hashed(key, folded[at])
            place = _place(table, key)
            while not table[place] and place % _LINE and not table[place - _ONE]:
                place -= _ONE
            table[place] |= key if at > offsets[word] else key - _ONE
            if at == offsets[word]:
                values[place + _WAYS] = max(values[place + _WAYS], scores[word])


@kernel
def search(
    table: Array, folded: Integers, joints: Array, length: int, wall: int
) -> tuple[Integers, Integers, Floats]:
    """The last character, length and score of each word from this `length` (1 or 2) on, shortest first.

    A word has no glued joint at either end, and none of `wall` or more inside.
    """
    values, room = table.view(np.float64), 2 * len(folded)
    lasts, lengths, scores = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room)
    open_, keys = np.empty(len(folded), np.int32), np.zeros(len(folded) + _AHEAD, np.uint64)
    count, found = _ZERO, _ZERO
    for last in range(length - 1, len(folded)):
        at = np.uint64(last)
        open_[count], keys[count] = last, _hashed(_ZERO, folded[at]) if length > 1 else _ZERO
        count += np.uint64((joints[at + _ONE] != GLUED) & ((length == 1) | (joints[at] < wall)))
    while count:
        if np.int64(found + count) > room:
            room *= 2
            lasts, lengths, scores = _grown(lasts), _grown(lengths), _grown(scores)
        for item in range(count):
            keys[item] = _hashed(keys[item], folded[np.uint64(open_[item] + 1 - length)])
        kept = _ZERO
        for item in range(count):
            prefetch(table, _home(table, keys[item + np.uint64(_AHEAD)]))
            key, last = keys[item], open_[item]
            place, joint = _place(table, key), joints[np.uint64(last + 1 - length)]
            lasts[found], lengths[found], scores[found] = last, length, values[place + _WAYS]
            found += np.uint64((values[place + _WAYS] > -np.inf) & (joint != GLUED))
            open_[kept], keys[kept] = last, key
            kept += table[place] & np.uint64(joint < wall)
        count, length = kept, length + 1
    return lasts[:found], lengths[:found], scores[:found]


@kernel
def _grown(array: Array) -> Array:
    larger = np.empty(2 * len(array), array.dtype)
    for at in range(len(array)):
        larger[at] = array[at]
    return larger


@kernel(borrow=True)
def _measure(lasts: Integers, lengths: Integers, longest: Integers) -> None:
    for match in range(len(lasts)):
        first = lasts[match] + 1 - lengths[match]
        longest[first, 0] = longest[lasts[match], 2] = lengths[match]
        for inside in range(first + 1, lasts[match]):
            longest[inside, 1] = lengths[match]


@kernel(borrow=True)
def _glue(longest: Integers, joints: Array) -> None:
    at = 0
    while at < len(longest):
        stop = at + longest[at, 0]
        for joint in range(at, stop + 1 if stop > at else at):
            joints[joint] = GLUED if at < joint < stop else BREAK if joints[joint] == BREAK else CUT
        at = max(stop, at + 1)
