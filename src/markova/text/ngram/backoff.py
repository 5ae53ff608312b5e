"""The table of a back-off model, and the probabilities that it gives.

log P(w | h) is that of the n-gram hw if the table has it, and otherwise backoff(h) + log P(w | h less its
first token), where a context that the table lacks has a backoff of 0.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.engines.contexts import child
from markova.engines.grams import MOST, START

MOST_ORDER = 100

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
def first_children(prefixes: Integers, first: int, children: Integers) -> None:
    """Where each node's children begin, if they are numbered from `first`."""
    for node in range(len(children)):
        children[node] = 0
    for prefix in prefixes:
        children[np.uint64(prefix)] += 1
    for node in range(len(children)):
        first, children[node] = first + children[node], first


@kernel
def _score(trie: Trie, codes: Integers, start: int, stop: int, logs: Floats, orders: Array) -> None:
    """An order at a time. `places` lists the tokens whose context is known, and `nodes` those contexts."""
    order, children, lasts = len(trie.levels) - 1, trie.children, trie.codes
    places, nodes = np.empty(_BLOCK + order, np.int64), np.empty(_BLOCK + order, np.int64)
    found = np.empty(_BLOCK + order, np.int64)
    for first in range(start, stop, _BLOCK):
        last, count = min(first + _BLOCK, stop), 0
        for at in range(first, last):
            logs[at], orders[at] = (0.0 if codes[at] == START else trie.logs[codes[at]]), 1
        for at in range(max(1, first - order + 2), last):
            places[count], nodes[count] = at, codes[at - 1]
            count += codes[at] != START
        for length in range(2, order + 1):
            for item in range(count):
                found[item] = child(children, lasts, nodes[item], codes[places[item]])
            kept = 0
            for item in range(count):
                at, node = places[item], found[item]
                if at >= first:
                    matched, backed = trie.logs[max(node, 0)], logs[at] + trie.backoffs[nodes[item]]
                    logs[at], orders[at] = (
                        (matched if node >= 0 else backed),
                        (length if node >= 0 else orders[at]),
                    )
                places[kept], nodes[kept] = at + 1, node
                kept += (node >= 0) & (at + 1 < last) & (codes[min(at + 1, last - 1)] != START)
            count = kept


@kernel
def _next_logs(trie: Trie, history: Integers, logs: Floats) -> None:
    for code in range(len(logs)):
        logs[code] = trie.logs[code]
    for first in range(len(history) - 1, -1, -1):
        node = np.int64(history[first])
        for at in range(first + 1, len(history)):
            if node >= 0:
                node = child(trie.children, trie.codes, node, history[at])
        if node >= 0:
            for code in range(len(logs)):
                logs[code] += trie.backoffs[node]
            for longer in range(trie.children[node], trie.children[node + 1]):
                logs[trie.codes[longer]] = trie.logs[longer]
