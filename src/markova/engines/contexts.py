"""Count which code follows which context. Memory follows the contexts seen, and parts' counts add up.

A window is a step's code with the codes before it. `Windows` holds the distinct ones of one order, which
also determine every lower order; `ContextTree` lays all those orders out for looking up.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers, Matrix
from markova.data.compiled import kernel
from markova.data.parallel import map_parts, spans

_PART = 500_000  # steps


@dataclass(frozen=True, eq=False)
class Windows:
    """Distinct windows and their counts, sorted by the latest code of the context, then the one before...

    So the windows that share a context, of whatever length, stand together. Where a sequence had not
    begun, or at a missing step and before it, the context holds -1.
    """

    keys: Integers  # (words, windows): each code plus 1 in `bits` bits, the context first and the step last
    counts: Floats
    size: int  # of the alphabet
    order: int

    def __len__(self) -> int:
        return len(self.counts)

    def back(self, lag: int) -> Integers:
        """Each window's code `lag` steps back; at 0, the code that came."""
        word, shift = _layout(self.size, self.order)[lag]
        return ((self.keys[word] >> shift) & ((1 << self.size.bit_length()) - 1)) - 1

    def complete(self, order: int) -> "Windows":
        """Those whose context has at least `order` codes."""
        return self.where(self.back(order) >= 0)

    def where(self, kept: Flags) -> "Windows":
        """These windows."""
        return Windows(self.keys[:, kept], self.counts[kept], self.size, self.order)

    def recoded(self, table: Integers, size: int) -> "Windows":
        """With table[code] for each code, as when parts of the data each found their own labels."""
        layout, table = _layout(size, self.order), np.append(table, -1).astype(np.int64)
        keys = np.zeros((layout[0, 0] + 1, len(self)), np.int64)
        for lag, (word, shift) in enumerate(layout):
            keys[word] |= (table[self.back(lag)] + 1) << shift
        return Windows(*_totals(keys, self.counts), size, self.order)

    @classmethod
    def total(cls, parts: Sequence["Windows"]) -> "Windows":
        """The counts of all parts together. They share an alphabet and an order."""
        if len(parts) == 1:
            return parts[0]
        keys, counts = np.hstack([part.keys for part in parts]), np.hstack([part.counts for part in parts])
        return cls(*_totals(keys, counts), parts[0].size, parts[0].order)


def count_windows(
    codes: Integers, offsets: Integers, size: int, order: int, weights: Floats | None = None
) -> Windows:
    """The window of every step that is not missing (-1). `weights` has one number a sequence."""

    def count(span: tuple[int, int]) -> Windows:
        keys, amounts = _packed(codes, offsets, size, order, *span), None
        if weights is not None:
            amounts = np.repeat(weights, np.diff(offsets.clip(*span)))
        keys, counts = _totals(keys, amounts)
        return Windows(keys, counts, size, order).where((counts > 0) & keys.any(axis=0))

    return Windows.total(map_parts(count, spans(len(codes), _PART, most=4096)))


def number_windows(codes: Integers, offsets: Integers, size: int, order: int) -> tuple[Integers, Windows]:
    """Which of the distinct windows each step has, and those. A missing step's window is all -1."""
    keys = _packed(codes, offsets, size, order, 0, len(codes))
    if _is_small(keys):
        counts = np.bincount(keys[0])
        distinct, numbers = np.flatnonzero(counts)[None], (np.cumsum(counts > 0) - 1)[keys[0]]
    else:
        places, fresh = _sorted(keys)
        distinct, numbers = keys[:, places[fresh]], np.empty(len(codes), np.int64)
        numbers[places] = np.cumsum(fresh) - 1
    return numbers, Windows(distinct, np.bincount(numbers).astype(float), size, order)


@dataclass(frozen=True, eq=False)
class ContextTree:
    """Contexts, the empty one first. A child is its parent with one earlier code.

    Nodes are sorted by parent and code, and so by length.
    """

    parents: Integers  # -1 for the root
    codes: Integers  # each context's earliest code
    counts: Matrix  # CSR, nodes by codes: what followed

    @classmethod
    def of(cls, windows: Windows, depth: int) -> "ContextTree":
        """Every context of up to `depth` codes that something followed."""
        nodes, parents, codes = np.zeros(len(windows), np.int64), [np.array([-1])], [np.array([-1])]
        count = 1
        for lag in range(1, depth + 1):
            grown = np.empty((2, len(windows)), np.int64)
            added = _grow(windows.back(lag), nodes, count, grown[0], grown[1])
            parents.append(grown[0, :added].copy())
            codes.append(grown[1, :added].copy())
            count += added
        # Each window counts at its longest context, and each level then adds up the one below.
        own = sparse.csr_array((windows.counts, (nodes, windows.back(0))), (count, windows.size))
        tree = cls(np.concatenate(parents), np.concatenate(codes), own)
        counts = [own[tree.levels[-1]]]
        for level in reversed(tree.levels[:-1]):
            starts, below = tree.children[level.start : level.stop + 1] - level.stop, counts[-1].shape[0]
            adding = sparse.csr_array((np.ones(below), np.arange(below), starts), (len(starts) - 1, below))
            counts.append((adding @ counts[-1]).sorted_indices() + own[level])
        return cls(tree.parents, tree.codes, sparse.vstack(counts[::-1], format="csr"))

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def children(self) -> Integers:
        """Node i's children are children[i] to children[i + 1]."""
        return np.bincount(self.parents + 1, minlength=len(self) + 1).cumsum()

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes of each length."""
        starts = [0, 1]
        while starts[-1] < len(self):
            starts.append(int(self.children[starts[-1]]))
        return [slice(*span) for span in pairwise(starts)]

    def only(self, kept: Flags) -> "ContextTree":
        """These nodes, which include their parents."""
        numbers = np.append(np.cumsum(kept) - 1, -1)
        return ContextTree(numbers[self.parents[kept]], self.codes[kept], self.counts[kept])

    def locate(self, history: Iterable[Integers], count: int) -> Integers:
        """The longest context of each of `count` histories, given as their codes 1, 2... steps back."""
        nodes, open_ = np.zeros(count, np.int64), np.ones(count, np.bool_)
        for earlier in history:
            _descend(self.children, self.codes, np.array(earlier, np.int64), open_, nodes)
        return nodes

    def spelled(self, nodes: Integers) -> Integers:
        """A row for each node: its codes 1, 2... steps back, then -1."""
        rows = np.full((len(nodes), len(self.levels) - 1), -1)
        for lag, level in reversed(list(enumerate(self.levels[1:]))):
            here = nodes >= level.start
            rows[here, lag] = self.codes[nodes[here]]
            nodes = np.where(here, self.parents[nodes], nodes)
        return rows


@kernel(inline=True)
def child(children: Integers, codes: Integers, node: int, code: int) -> int:
    """The node's child with this code, or -1."""
    low, high = children[node], children[node + 1]
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if codes[middle] < code else (low, middle)
    return low if low < children[node + 1] and codes[low] == code else -1


def _layout(size: int, order: int) -> Integers:
    """The word and the shift of each lag."""
    bits = max(size.bit_length(), 1)
    words, places = np.divmod(np.roll(np.arange(order + 1), 1), 63 // bits)
    return np.column_stack([words, (np.bincount(words)[words] - 1 - places) * bits])


def _packed(codes: Integers, offsets: Integers, size: int, order: int, start: int, stop: int) -> Integers:
    layout = _layout(size, order)
    keys = np.zeros((layout[0, 0] + 1, stop - start), np.int64)
    _pack(codes, offsets[np.searchsorted(offsets, start, side="right") - 1 :], layout, start, keys)
    return keys


def _is_small(keys: Integers) -> bool:
    """Whether a table of all possible keys is cheaper than sorting."""
    return len(keys) == 1 and keys.max(initial=0) < 4 * keys.size


def _sorted(keys: Integers) -> tuple[Integers, Flags]:
    """The order that sorts the keys, and which of the sorted differ from the one before."""
    places = np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])
    return places, np.asarray(np.diff(keys[:, places], prepend=-1).any(axis=0))


def _totals(keys: Integers, counts: Floats | None) -> tuple[Integers, Floats]:
    """The distinct keys, sorted, and their summed counts, which are 1 each by default."""
    if _is_small(keys):
        totals = np.bincount(keys[0], counts)
        distinct = np.flatnonzero(totals)
        return distinct[None], totals[distinct].astype(float)
    if len(keys) == 1 and counts is None:
        distinct, totals = np.unique(keys[0], return_counts=True)
        return distinct[None], totals.astype(float)
    places, fresh = _sorted(keys)
    totals = np.bincount(np.cumsum(fresh) - 1, None if counts is None else counts[places])
    return keys[:, places[fresh]], totals.astype(float)


@kernel
def _pack(codes: Integers, offsets: Integers, layout: Integers, start: int, keys: Integers) -> None:
    """The key of each step from `start` on. A missing step's stays 0."""
    stop = start + keys.shape[1]
    for sequence in range(len(offsets) - 1):
        if offsets[sequence] >= stop:
            break
        known = 0
        for step in range(max(offsets[sequence], start - len(layout)), min(stop, offsets[sequence + 1])):
            known = min(known + 1, len(layout)) if codes[step] >= 0 else 0
            if step >= start:
                for lag in range(known):
                    digit = (codes[np.uint64(step - lag)] + 1) << layout[lag, 1]
                    keys[np.uint64(layout[lag, 0]), np.uint64(step - start)] |= digit


@kernel
def _grow(earlier: Integers, nodes: Integers, first: int, parents: Integers, codes: Integers) -> int:
    """Move each window to its context with one earlier code, numbered from `first`; returns how many."""
    added = 0
    for at in range(len(nodes)):
        if earlier[at] >= 0:
            if added == 0 or parents[added - 1] != nodes[at] or codes[added - 1] != earlier[at]:
                parents[added], codes[added] = nodes[at], earlier[at]
                added += 1
            nodes[at] = first + added - 1
    return added


@kernel
def _descend(children: Integers, codes: Integers, earlier: Integers, open_: Flags, nodes: Integers) -> None:
    for at in range(len(nodes)):
        if open_[at]:
            found = child(children, codes, nodes[at], earlier[at])
            open_[at] = found >= 0
            nodes[at] = max(found, nodes[at])
