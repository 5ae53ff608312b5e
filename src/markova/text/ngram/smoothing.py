"""From counts to a back-off table. Every method interpolates, in one form (Chen and Goodman, 1998):

    P(w | h) = (c(hw) - discount) / (c(h) + room) + backoff(h) P(w | h less its first token)

where backoff(h) is all that the first terms leave over, and below the unigrams stands the even law.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.engines.grams import START, Grams
from markova.text.ngram.backoff import Level, Trie

Smoothing = Literal["kneser-ney", "witten-bell", "additive"]

FALLBACK = (0.5, 1.0, 1.5)  # the discounts where the counts cannot give them


class Smoothed(NamedTuple):
    """A table, and what was learned on the way."""

    trie: Trie
    discounts: Floats  # (orders, 3)
    log_likelihood: float  # of the sentences that were counted


def smoothed(counted: Iterable[Grams], method: Smoothing, prior: float, prune: list[int]) -> Smoothed:
    """`prune` has, for each order, the largest count that is dropped."""
    with progress("Training", len(prune)) as advance:
        orders = list(counted)
        size = len(orders[0].codes)
        levels: list[Level] = []
        lower, discounts, total, opening = np.array([1 / (size - 1)]), [], 0.0, 1
        numbers: Integers | None = None  # the places of the order below, once it is pruned
        kept = None
        for order, dropped in enumerate(prune):
            grams = orders.pop(0)
            # The n-grams that begin with START come first, and nothing can stand before them.
            opening = int(np.searchsorted(grams.prefixes, np.int32(opening))) if order else 1
            counts = _effective(grams, orders[0] if orders else None, opening, method)
            if order == 0:
                counts = np.where(grams.codes == START, 0, counts)
            discounts.append(_discounts(counts) if method == "kneser-ney" else np.zeros(3))
            room = (float(method == "witten-bell"), prior * (size - 1) if method == "additive" else 0.0)
            chances, backoffs = _interpolated(grams, counts, discounts[-1], room, dropped, lower)
            logs = _logarithms(chances, np.empty_like(chances) if orders else chances)
            scored = slice(order == 0, opening if orders else None)
            total += float(np.einsum("i,i", logs[scored], grams.counts[scored]))
            if levels:
                _logarithms(backoffs, backoffs)
                levels[-1] = levels[-1]._replace(backoffs=backoffs if kept is None else backoffs[kept])
            else:
                logs[START] = -np.inf
            level, lower = Level(grams.prefixes, grams.codes, logs, np.empty(0)), chances
            if dropped:
                kept = grams.counts > dropped
                prefixes = grams.prefixes[kept] if numbers is None else numbers[grams.prefixes[kept]]
                level = level._replace(prefixes=prefixes, codes=grams.codes[kept], logs=logs[kept])
                numbers = np.cumsum(kept, dtype=np.int32) - 1
            levels.append(level)
            advance()
    del grams, counts, chances, backoffs, logs, lower, level
    return Smoothed(Trie.of(levels), np.array(discounts), total)


def _effective(grams: Grams, longer: Grams | None, opening: int, method: Smoothing) -> Integers:
    """The counts that a method uses. A shorter n-gram speaks only where the longer ones are silent."""
    if longer is None or method == "witten-bell":
        return grams.counts
    counts = np.zeros_like(grams.counts)
    if method == "kneser-ney":  # how many different tokens came before it
        _tally(longer.suffixes, counts)
    counts[:opening] = grams.counts[:opening]
    return counts


def _discounts(counts: Integers) -> Floats:
    """For counts of 1, 2, and 3 or more, from how many n-grams have each (Chen and Goodman's equation 26)."""
    having = np.array([np.count_nonzero(counts == count) for count in range(1, 5)], float)
    if having[:3].all():
        steps = np.arange(1, 4)
        discounts = steps - (steps + 1) * having[0] / (having[0] + 2 * having[1]) * having[1:] / having[:3]
        if (discounts > 0).all():
            return discounts
    return np.array(FALLBACK)


def _interpolated(
    grams: Grams, counts: Integers, discounts: Floats, room: tuple[float, float], dropped: int, lower: Floats
) -> tuple[Floats, Floats]:
    """The n-grams' probabilities, and their prefixes' backoffs."""
    chances, backoffs, taken = np.empty(len(counts)), np.ones(len(lower)), np.append(0, discounts)

    def fill(span: tuple[int, int]) -> None:
        start, stop = (
            int(np.searchsorted(grams.prefixes, grams.prefixes[at])) if at < len(counts) else at
            for at in span
        )
        _interpolate(grams, counts, taken, *room, dropped, lower, start, stop, chances, backoffs)

    map_parts(fill, spans(len(counts), 50_000))
    return chances, backoffs


def _logarithms(values: Floats, logs: Floats) -> Floats:
    map_parts(lambda span: np.log(values[slice(*span)], out=logs[slice(*span)]), spans(len(values), 100_000))
    return logs


@kernel
def _tally(places: Integers, counts: Integers) -> None:
    for place in places:
        counts[np.uint64(place)] += 1


@kernel
def _interpolate(
    grams: Grams,
    counts: Integers,
    discounts: Floats,
    room_each: float,
    room: float,
    dropped: int,
    lower: Floats,
    start: int,
    stop: int,
    chances: Floats,
    backoffs: Floats,
) -> None:
    """Fill in the n-grams from `start` to `stop`, which are whole families of a prefix."""
    first, total, left = start, room, room
    for at in range(start, stop):
        prefetch(lower, grams.suffixes[min(at + 24, stop - 1)])
        count = counts[at]
        taken = discounts[min(count, 3)] if grams.counts[at] > dropped else count
        chances[at] = count - taken
        total += count + room_each * (count > 0)
        left += taken + room_each * (count > 0)
        if at + 1 == stop or grams.prefixes[at + 1] != grams.prefixes[at]:
            backoffs[grams.prefixes[at]] = left / total
            for member in range(first, at + 1):
                chances[member] = min((chances[member] + left * lower[grams.suffixes[member]]) / total, 1.0)
            first, total, left = at + 1, room, room
