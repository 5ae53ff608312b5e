"""Count the n-grams of every order in sentences, in time linear in their length.

`contexts` serves chains, which look back from a step. Language models look forward from a context, over
large alphabets, so here an n-gram is the child of its first n - 1 codes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Integers
from markova.data.compiled import kernel, prefetch
from markova.data.errors import InputError

START, END = 0, 1  # the codes that open and close every sentence, and stand nowhere else
MOST = 2**31 - 2  # codes, and n-grams

_AHEAD = 24


class Grams(NamedTuple):
    """The distinct n-grams of one order, sorted. All four are int32."""

    prefixes: Integers  # where each one's first n - 1 codes stand in the order below
    suffixes: Integers  # and its last n - 1
    codes: Integers  # its last code
    counts: Integers


def count_grams(codes: Integers, size: int, order: int) -> Iterator[Grams]:
    """The n-grams of orders 1 to `order` in int32 codes. The first has a row for every code, seen or not.

    Places sorted by their n-gram, then dealt out by the code before them, are sorted by their (n + 1)-gram.
    So nothing is ever compared, as in induced suffix sorting.
    """
    if len(codes) > MOST:
        raise InputError(f"There are {len(codes):,} tokens, and the limit is {MOST:,}.")
    bounds, sorted_ = np.zeros(size + 1, np.int64), np.empty((len(codes), 2), np.int32)
    _sort_by_code(codes, bounds, sorted_)
    nowhere = np.zeros(size, np.int32)
    grams = Grams(nowhere, nowhere, np.arange(size, dtype=np.int32), np.diff(bounds).astype(np.int32))
    yield grams
    dealt = np.empty_like(sorted_)
    for _ in range(order - 1):
        stops = bounds[:-1].copy()
        _deal(codes, sorted_, stops, dealt)
        longer = Grams(*(np.empty(len(sorted_), np.int32) for _ in range(4)))  # untouched pages cost nothing
        found, places = _gather(dealt, bounds, stops, grams, longer, sorted_)
        grams, sorted_ = Grams(*(column[:found] for column in longer)), sorted_[:places]
        yield grams


def total_grams(parts: list[list[Grams]]) -> list[Grams]:
    """What `count_grams` finds in all the parts together, from what it found in each with the same codes."""
    size = len(parts[0][0].codes)
    counts = np.sum([part[0].counts for part in parts], axis=0, dtype=np.int64)
    if counts.max() > MOST:
        raise InputError(f"A token occurs {counts.max():,} times, and the limit is {MOST:,}.")
    totals, places = (
        [parts[0][0]._replace(counts=np.asarray(counts, np.int32))],
        [parts[0][0].codes] * len(parts),
    )
    for level in list(zip(*parts, strict=True))[1:]:
        bounds = np.cumsum([0, *(len(grams.codes) for grams in level)])
        if bounds[-1] > MOST:
            raise InputError(f"There are more than {MOST:,} n-grams of one order, the limit.")
        keys = np.concatenate(
            [
                own[grams.prefixes] * np.int64(size) + grams.codes
                for own, grams in zip(places, level, strict=True)
            ]
        )
        numbers = np.empty(len(keys), np.int32)
        found = _merge(keys, bounds, numbers)
        total = Grams(*(np.zeros(found, np.int32) for _ in range(4)))
        del keys
        shorter, places = places, np.split(numbers, bounds[1:-1])
        for below, own, grams in zip(shorter, places, level, strict=True):
            total.prefixes[own], total.suffixes[own] = below[grams.prefixes], below[grams.suffixes]
            total.codes[own] = grams.codes
            total.counts[own] += grams.counts
        totals.append(total)
    return totals


@kernel
def _merge(keys: Integers, bounds: Integers, numbers: Integers) -> int:
    """Number the distinct keys of a few rising runs in their order, and say how many there are."""
    heads, found = bounds[:-1].copy(), 0
    while True:
        least = -1
        for run in range(len(heads)):
            if heads[run] < bounds[run + 1] and (least < 0 or keys[heads[run]] < least):
                least = keys[heads[run]]
        if least < 0:
            return found
        for run in range(len(heads)):
            if heads[run] < bounds[run + 1] and keys[heads[run]] == least:
                numbers[heads[run]] = found
                heads[run] += 1
        found += 1


@kernel
def _sort_by_code(codes: Integers, bounds: Integers, sorted_: Integers) -> None:
    """A row of `sorted_` holds a place and the number of its n-gram."""
    for code in codes:
        bounds[np.uint64(code)] += 1
    for code in range(1, len(bounds)):
        bounds[code] += bounds[code - 1]
    for place in range(len(codes) - 1, -1, -1):
        code = np.uint64(codes[place])
        bounds[code] -= 1
        sorted_[np.uint64(bounds[code]), 0], sorted_[np.uint64(bounds[code]), 1] = place, code


@kernel
def _deal(codes: Integers, sorted_: Integers, stops: Integers, dealt: Integers) -> None:
    for at in range(len(sorted_)):
        prefetch(codes, sorted_[min(at + _AHEAD, len(sorted_) - 1), 0])
        place = sorted_[at, 0]
        if codes[np.uint64(place)] != START:
            code = np.uint64(codes[np.uint64(place - 1)])
            to = np.uint64(stops[code])
            dealt[to, 0], dealt[to, 1] = place - 1, sorted_[at, 1]
            stops[code] += 1


@kernel
def _gather(
    dealt: Integers, bounds: Integers, stops: Integers, shorter: Grams, grams: Grams, sorted_: Integers
) -> tuple[int, int]:
    """Number the distinct n-grams. Each shorter one that goes on is the prefix of the next run of them."""
    found, places, prefix = 0, 0, -1
    for code in range(len(stops)):
        last, middle = -1, -1
        for at in range(bounds[code], stops[code]):
            coming = dealt[min(at + _AHEAD, stops[code] - 1), 1]
            prefetch(shorter.prefixes, coming)
            prefetch(shorter.codes, coming)
            suffix = dealt[at, 1]
            if suffix != last:
                if shorter.prefixes[suffix] != middle:
                    prefix += 1
                    while shorter.codes[prefix] == END or shorter.counts[prefix] == 0:
                        prefix += 1
                last, middle = suffix, shorter.prefixes[suffix]
                grams.prefixes[found], grams.suffixes[found] = prefix, suffix
                grams.codes[found], grams.counts[found] = shorter.codes[suffix], 0
                found += 1
            grams.counts[found - 1] += 1
            sorted_[places, 0], sorted_[places, 1] = dealt[at, 0], found - 1
            places += 1
    return found, places
