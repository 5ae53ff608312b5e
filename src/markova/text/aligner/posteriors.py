"""The probability of each link, in IBM Model 1 and in the HMM (Vogel, Ney and Tillmann, 1996).

Direction 0 generates the target from the source, and direction 1 the source from the target. In both, a word
comes with the probability `UNLINKED` from no word at all. Each function multiplies the two directions'
probabilities, which is how they are trained to agree (Liang, Taskar and Klein, 2006).
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.parallel import map_parts
from markova.engines.trellis import Expected, Steps, Transitions, Trellis, expectations
from markova.text.aligner.bitext import Bitext, Side

UNLINKED = 0.2
REACH = 7  # longer jumps share one weight


class Emissions(NamedTuple):
    """Joint probabilities of a word and of whether it is linked."""

    entries: Integers  # int32: each cell's row of `linked`
    linked: Array  # float32, with a column a direction
    unlinked: Floats  # a row a direction, and a column a stem


def model_one(bitext: Bitext, emissions: Emissions, agreed: Array) -> float:
    """Fill `agreed`, a float32 a cell. Returns both directions' log-likelihood."""
    return sum(
        map_parts(
            lambda part: _model_one(bitext.source, bitext.target, bitext.bounds, *part, emissions, agreed),
            bitext.parts,
        )
    )


def hidden_markov(bitext: Bitext, emissions: Emissions, jumps: Floats, agreed: Array) -> tuple[float, Floats]:
    """The same with a row of weights a direction, for jumps of -REACH to REACH; and their expected counts."""
    agreed[:] = 1
    totals, counts = zip(
        *(_one_way(bitext, way, emissions, jumps[way], agreed) for way in (0, 1)), strict=True
    )
    return float(sum(totals)), np.array(counts)


def _one_way(
    bitext: Bitext, way: int, emissions: Emissions, jumps: Floats, agreed: Array
) -> tuple[float, Floats]:
    """Pairs with equally many words to come from share their transitions, and so one trellis."""
    given, said = (bitext.target, bitext.source) if way else (bitext.source, bitext.target)
    sizes, lengths = np.diff(given.offsets), np.diff(said.offsets)
    order = np.flatnonzero(sizes * lengths)
    order = order[np.argsort(-sizes[order], kind="stable")]

    def solve(pairs: Integers) -> tuple[float, Array]:
        size, offsets = int(sizes[pairs[0]]), np.append(0, np.cumsum(lengths[pairs]))
        # From the place before the sentence and each word, to each word and the place after it.
        kinds = (np.arange(size + 1) - np.arange(-1, size)[:, None]).clip(-REACH, REACH) + REACH
        sharing = np.where(kinds == 0, (kinds == 0).sum(axis=1)[:, None], 1)
        sharing = np.where(kinds == 2 * REACH, (kinds == 2 * REACH).sum(axis=1)[:, None], sharing)
        moves = jumps[kinds] / sharing
        moves /= moves.sum(axis=1, keepdims=True)
        transitions, held = Transitions.of(moves[1:, :-1]), {}

        def steps(start: int, stop: int) -> Steps:
            first = int(np.searchsorted(offsets, start, side="right")) - 1
            place = pairs[first:], start - offsets[first], said, bitext.bounds, way
            weights, shares = np.empty((stop - start, size)), np.empty((stop - start, size), np.float32)
            _weigh(*place, emissions, moves[1:, -1].copy(), weights, shares)
            held[start, stop] = place, shares
            return Steps(np.log(weights, out=weights), transitions)

        def statistics(expected: Expected) -> tuple[Floats, Floats]:
            place, shares = held.pop((expected.block.start, expected.block.stop))
            _multiply(*place, expected.posterior, shares, agreed)
            return expected.counts[0], expected.firsts

        trellis = Trellis(np.log(moves[0, :-1]), steps, offsets, size * size)
        totals, (taken, firsts) = expectations(trellis, statistics)
        own = kinds[1 + transitions.sources, transitions.targets]
        return totals.sum(), np.bincount(own, taken, len(jumps)) + np.bincount(
            kinds[0, :-1], firsts, len(jumps)
        )

    groups = np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1) if len(order) else []
    results = map_parts(solve, groups)
    return sum(total for total, _ in results), sum((counts for _, counts in results), np.zeros(len(jumps)))


@kernel
def _model_one(
    source: Side, target: Side, bounds: Integers, first: int, last: int, emissions: Emissions, agreed: Array
) -> float:
    entries, linked, unlinked = emissions
    total = 0.0
    for pair in range(first, last):
        rows = source.stems[source.offsets[pair] : source.offsets[pair + 1]]
        columns = target.stems[target.offsets[pair] : target.offsets[pair + 1]]
        if len(rows) == 0 or len(columns) == 0:
            continue
        sums, cell = np.empty(len(columns)), np.uint64(bounds[pair])
        for column in range(len(columns)):
            sums[column] = len(rows) * unlinked[0, columns[column]]
        for row in range(len(rows)):
            own = len(columns) * unlinked[1, rows[row]]
            for column in range(len(columns)):
                at = cell + np.uint64(column)
                prefetch(linked, 2 * entries[min(at + np.uint64(32), np.uint64(len(entries) - 1))])
                there, back = linked[np.uint64(entries[at]), 0], linked[np.uint64(entries[at]), 1]
                sums[column] += there
                own, agreed[at] = own + back, there * back
            for column in range(len(columns)):
                agreed[cell + np.uint64(column)] *= np.float32(1 / own)
            total, cell = total + np.log(own / len(columns)), cell + np.uint64(len(columns))
        for column in range(len(columns)):
            total, sums[column] = total + np.log(sums[column] / len(rows)), 1 / sums[column]
        for row in range(len(rows)):
            for column in range(len(columns)):
                agreed[np.uint64(bounds[pair] + row * len(columns) + column)] *= sums[column]
    return total


@kernel(inline=True)
def _cells(bounds: Integers, pair: int, word: int, length: int, size: int, way: int) -> tuple[int, int]:
    """The first cell of a generated word, and the stride to the next."""
    return (bounds[pair] + word * size, 1) if way else (bounds[pair] + word, length)


@kernel
def _weigh(
    pairs: Integers,
    word: int,
    said: Side,
    bounds: Integers,
    way: int,
    emissions: Emissions,
    ends: Floats,
    weights: Floats,
    shares: Array,
) -> None:
    """From this word of the first pair on, each state's weight and the share of it that is a link."""
    (entries, linked, unlinked), size, number = emissions, weights.shape[1], 0
    for step in range(len(weights)):
        pair = pairs[number]
        length, alone = (
            said.offsets[pair + 1] - said.offsets[pair],
            unlinked[way, said.stems[said.offsets[pair] + word]],
        )
        cell, stride = _cells(bounds, pair, word, length, size, way)
        for state in range(size):
            weights[step, state] = linked[
                np.uint64(entries[np.uint64(cell + state * stride)]), np.uint64(way)
            ]
        for state in range(size):
            shares[step, state] = weights[step, state] / (weights[step, state] + alone)
            weights[step, state] += alone
        word += 1
        if word == length:
            word, number = 0, number + 1
            for state in range(size):
                weights[step, state] *= ends[state]


@kernel
def _multiply(
    pairs: Integers,
    word: int,
    said: Side,
    bounds: Integers,
    way: int,
    posterior: Floats,
    shares: Array,
    agreed: Array,
) -> None:
    size, number = posterior.shape[1], 0
    for step in range(len(posterior)):
        length = said.offsets[pairs[number] + 1] - said.offsets[pairs[number]]
        cell, stride = _cells(bounds, pairs[number], word, length, size, way)
        for state in range(size):
            chance = posterior[step, state] * shares[step, state]
            agreed[np.uint64(cell + state * stride)] *= (
                chance if chance > 1e-15 else 0.0
            )  # no slow subnormals
        word, number = (0, number + 1) if word + 1 == length else (word + 1, number)
