"""The table of a back-off model, and the probabilities that it gives.

log P(w | h) is that of the n-gram hw if the table has it, and otherwise backoff(h) + log P(w | h less its
first token), where a context that the table lacks has a backoff of 0.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel, prefetch, signed
from markova.data.errors import InputError
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.engines.contexts import child
from markova.engines.grams import MOST, START
from markova.text.ngram.families import find_children, first_children

MOST_ORDER = 100

_ONE = np.uint64(1)
_BLOCK = 2048  # tokens whose look-ups of one order overlap in memory


class Level(NamedTuple):
    """The n-grams of one order, sorted."""

    prefixes: Integers  # places in the order below
    codes: Integers
    logs: Floats
    backoffs: Floats  # unused in the highest order


class Trie(NamedTuple):
    """All n-grams, sorted by order and then by their codes. So a unigram's node is its code."""

    levels: Integers  # the n-grams of order n are nodes levels[n - 1] to levels[n]
    codes: Integers  # int32: each node's last code
    logs: Floats  # natural
    children: Integers  # int32, below the highest order: node i goes on as children[i] to children[i + 1]
    backoffs: Floats  # below the highest order

    @classmethod
    def of(cls, levels: list[Level]) -> "Trie":
        """Join the levels, emptying the list as it goes to free their memory."""
        bounds = np.cumsum([0, *(len(level.codes) for level in levels)])
        if bounds[-1] > MOST:
            raise InputError(f"The model would have {bounds[-1]:,} n-grams, and the limit is {MOST:,}.")
        size, inner = bounds[-1], bounds[-2]
        trie = cls(
            bounds, np.empty(size, np.int32), np.empty(size), np.empty(inner + 1, np.int32), np.empty(inner)
        )
        trie.children[-1] = size
        for order, (start, stop) in enumerate(pairwise(bounds)):
            level = levels.pop(0)
            trie.codes[start:stop], trie.logs[start:stop] = level.codes, level.logs
            if start < inner:
                trie.backoffs[start:stop] = level.backoffs
            if order:
                first_children(level.prefixes, start, trie.children[bounds[order - 1] : start])
        return trie

    def checked(self, size: int) -> "Trie":
        """Itself, if no look-up can leave its arrays, for a vocabulary of `size` codes."""
        kinds = (np.int64, np.int32, np.float64, np.int32, np.float64)
        levels, children = self.levels, self.children
        if not (
            all(array.dtype == kind and array.ndim == 1 for array, kind in zip(self, kinds, strict=True))
            and 2 <= len(levels) <= MOST_ORDER + 1
            and (levels[0], levels[1], levels[-1]) == (0, size, len(self.codes))
            and (np.diff(levels) >= 0).all()
            and (len(self.logs), len(children) - 1, len(self.backoffs))
            == (levels[-1], levels[-2], levels[-2])
            and np.array_equal(children[levels[:-1]], levels[1:])
            and (children[:-1] <= children[1:]).all()
            and np.array_equal(self.codes[:size], np.arange(size))
            and self.codes.view(np.uint32).max() < size
            and self.logs.max() <= 0
            and self.backoffs.max(initial=0) < np.inf
        ):
            raise InputError("its table of n-grams is not consistent")
        return self

    @property
    def order(self) -> int:
        """The longest n-grams' length."""
        return len(self.levels) - 1

    def scores(self, codes: Integers) -> tuple[Floats, Array]:
        """Each code's log-probability after those since the last START, and the order that gave it."""
        logs, orders = np.empty(len(codes)), np.empty(len(codes), np.uint8)
        with progress("Scoring", len(codes)) as advance:

            def score(span: tuple[int, int]) -> None:
                _score(self, codes, *span, logs, orders)
                advance(span[1] - span[0])

            map_parts(score, spans(len(codes), 10_000, most=max(2, len(codes) >> 20)))
        return logs, orders

    def next_logs(self, history: list[int]) -> Floats:
        """The log-probability of every code after these."""
        logs = np.empty(self.levels[1])
        _next_logs(self, np.array(history[max(0, len(history) - self.order + 1) :], np.int32), logs)
        return logs

    def spelled(self, nodes: Integers, order: int) -> Integers:
        """A row of codes for each of these nodes of one order."""
        rows = np.empty((len(nodes), order), np.int32)
        for place in reversed(range(order)):
            rows[:, place] = self.codes[nodes]
            nodes = np.searchsorted(self.children, nodes.astype(np.int32), side="right") - 1
        return rows


@kernel
def _score(trie: Trie, codes: Integers, start: int, stop: int, logs: Floats, orders: Array) -> None:
    """A block of tokens at a time, and in it an order at a time. Each loop does one kind of look-up.

    A token's score is the log of its longest n-gram, plus the backoffs of the longer contexts before it.
    """
    order = len(trie.levels) - 1
    room = min(_BLOCK, stop - start) + order
    places, nodes, wanted = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room, np.int32)
    longest, lengths = np.empty(room, np.int32), np.empty(room, np.uint8)
    misses = np.empty((room * order, 3), np.uint32)  # a place, a context with no such child, and their order
    for first in range(start, stop, _BLOCK):
        begin = max(0, first - order + 1)
        block, count, missed = codes[begin : min(first + _BLOCK, stop)], np.uint64(0), np.uint64(0)
        for at in range(len(block)):
            longest[at], lengths[at] = block[at], 1
            places[count], nodes[count], wanted[count] = at, block[max(at - 1, 0)], block[at]
            count += np.uint64((at > 0) & (block[at] != START))
        for length in range(2, order + 1):
            found = find_children(trie.children, trie.codes, nodes[:count], wanted[:count], trie.levels[1])
            count = np.uint64(0)
            for item in range(len(found)):
                place, node = places[item], found[item]
                hit = node >= 0
                misses[missed, 0], misses[missed, 1], misses[missed, 2] = place, nodes[item], length
                missed += np.uint64(not hit)
                longest[place], lengths[place] = max(longest[place], node), max(lengths[place], hit * length)
                following = min(place + _ONE, np.uint64(len(block) - 1))
                places[count], nodes[count], wanted[count] = following, node, block[following]
                count += np.uint64(hit & (following > place) & (block[following] != START))
        scores = np.empty(len(block))
        for at in range(len(block)):
            scores[at] = trie.logs[np.uint64(longest[at])]
        for at in range(signed(missed)):
            prefetch(trie.backoffs, misses[min(at + 32, signed(missed) - 1), 1])
            place = misses[at, 0]
            if misses[at, 2] > lengths[place]:  # always, unless the table lacks an n-gram's suffix
                scores[place] += trie.backoffs[misses[at, 1]]
        for at in range(first - begin, len(block)):
            logs[begin + at], orders[begin + at] = (0.0 if block[at] == START else scores[at]), lengths[at]


@kernel
def _next_logs(trie: Trie, history: Integers, logs: Floats) -> None:
    for code in range(len(logs)):
        logs[code] = trie.logs[code]
    for first in range(len(history) - 1, -1, -1):
        node = signed(history[first])
        for at in range(first + 1, len(history)):
            if node >= 0:
                node = child(trie.children, trie.codes, node, history[at])
        if node >= 0:
            for code in range(len(logs)):
                logs[code] += trie.backoffs[node]
            for longer in range(trie.children[node], trie.children[node + 1]):
                logs[trie.codes[longer]] = trie.logs[longer]
