"""Find a dictionary's words in text, with a hashed trie that reads each word from its end."""

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel, prefetch, signed
from markova.text.segmenter.characters import BREAK, CUT, FREE, GLUED, Text

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_POINTS = 2**21
_AHEAD = 6


def trie_of(words: Text, scores: Floats) -> Floats:
    """A row a node: its key, negative if no longer word ends so; and its word's best score, or -inf.

    A key is made of the parent's row and a character, and is exact. But the row at which a search begins
    depends on the characters alone, so that it can be fetched early. Give common words first.
    """
    trie = np.zeros((len(words.points) * 5 // 4 + 64, 2))
    trie[:, 1] = -np.inf
    _enter(words.folded, words.offsets, scores, trie)
    return trie


@kernel(inline=True)
def hashed(state: np.uint64, point: int) -> np.uint64:
    """The hash of a string, from that of the string without its first character, or from 0."""
    mixed = (state + np.uint64(point)) * _GOLDEN
    return mixed ^ (mixed >> _HALF)


@kernel(inline=True)
def _home(trie: Floats, state: np.uint64) -> np.uint64:
    return (((state * _GOLDEN) >> _HALF) * np.uint64(len(trie))) >> _HALF


@kernel(inline=True)
def descend(trie: Floats, parent: int, point: int, state: np.uint64) -> int:
    """The row of a node's child, whose hash is `state`, or else a free row. The root is -1."""
    row, key = _home(trie, state), float((parent + 2) * _POINTS + point)
    while abs(trie[row, 0]) != key and trie[row, 0] != 0:
        row = row + np.uint64(1) if row + np.uint64(1) < np.uint64(len(trie)) else np.uint64(0)
    return signed(row)


@kernel(inline=True)
def look_ahead(trie: Floats, folded: Integers, last: int) -> None:
    """Start loading the rows of the shortest strings that end a little after this character."""
    if last + _AHEAD < len(folded):
        state = np.uint64(0)
        for back in range(3):
            state = hashed(state, folded[np.uint64(last + _AHEAD - back)])
            prefetch(trie, _home(trie, state) * np.uint64(2))


@kernel(borrow=True)
def _enter(folded: Integers, offsets: Integers, scores: Floats, trie: Floats) -> None:
    for word in range(len(scores)):
        node, state = -1, np.uint64(0)
        for at in range(offsets[word + 1] - 1, offsets[word] - 1, -1):
            if node >= 0:
                trie[node, 0] = abs(trie[node, 0])
            state, key = hashed(state, folded[at]), (node + 2) * _POINTS + folded[at]
            node = descend(trie, node, folded[at], state)
            if not trie[node, 0]:
                trie[node, 0] = -key
        if node >= 0:
            trie[node, 1] = max(trie[node, 1], scores[word])


def longest_words(trie: Floats, text: Text, joints: Array | None = None) -> Integers:
    """The lengths of the longest words that begin with, run through and end with each character.

    A word's ends lie at joints that are not glued.
    """
    lengths = np.zeros((len(text.points), 3), np.int32)
    _measure(trie, text.folded, text.joints if joints is None else joints, text.offsets, lengths)
    return lengths


def keep_whole(trie: Floats, text: Text, ends: Flags | None = None) -> None:
    """Make each word in the text one piece: the leftmost and then the longest, where they overlap.

    This sets the text's joints. Given the `ends` of pieces, it changes those instead, and only joins them.
    """
    if ends is None:
        _glue(longest_words(trie, text), text.joints)
    else:
        joints = np.where(np.append(True, ends), np.uint8(FREE), np.uint8(GLUED))
        _glue(longest_words(trie, text, joints), joints)
        ends[:] = joints[1:] != GLUED


@kernel(borrow=True)
def _measure(trie: Floats, folded: Integers, joints: Array, offsets: Integers, lengths: Integers) -> None:
    for text in range(len(offsets) - 1):
        for last in range(offsets[text], offsets[text + 1]):
            look_ahead(trie, folded, last)
            node, state, first = -1, np.uint64(0), last
            while joints[last + 1] != GLUED and first >= offsets[text] and (node < 0 or trie[node, 0] > 0):
                state = hashed(state, folded[first])
                node = descend(trie, node, folded[first], state)
                if trie[node, 1] > -np.inf and joints[first] != GLUED:
                    lengths[first, 0] = lengths[last, 2] = last + 1 - first
                first -= 1
            for inside in range(last + 2 - lengths[last, 2], last):
                lengths[inside, 1] = max(lengths[inside, 1], lengths[last, 2])


@kernel(borrow=True)
def _glue(lengths: Integers, joints: Array) -> None:
    at = 0
    while at < len(lengths):
        stop = at + lengths[at, 0]
        for joint in range(at, stop + 1 if stop > at else at):
            joints[joint] = GLUED if at < joint < stop else BREAK if joints[joint] == BREAK else CUT
        at = max(stop, at + 1)
