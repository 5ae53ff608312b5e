"""The compiled passes over a junction tree.

Every table is scaled to a largest entry of 1, and its smallest positive entry is known. So it is known before
a clique is multiplied out whether any product could underflow. If so, that clique works in logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.draws import uniform
from markova.graphical.graph import FactorGraph, bounds
from markova.graphical.junction import BLOCK, Layout, Tree

SUM, MAXIMUM, DOWN = 0, 1, 2
_LOWEST = -650.0  # the logarithm of the smallest product that plain numbers are trusted with


class Work(NamedTuple):
    """The tables of one query, without the states that are ruled out."""

    sizes: Integers  # the states left to each variable
    lengths: Integers
    places: Integers  # where each table is in `values`
    values: Floats
    patterns: Array  # the same memory as integers, whose minima and maxima can be vectorised
    origins: Integers  # for the variables' and factors' entries: their places in `unary` or `logs`
    floors: Floats  # the logarithm of each table's smallest positive entry
    logged: Flags  # which tables hold logarithms just now
    scales: Floats  # the logarithm of what each message was divided by
    outlets: Integers  # where each table's posterior law goes in `posteriors`, or -1
    posteriors: Floats
    digits: Integers  # the rest is scratch
    integers: Integers
    products: Floats
    maps: Array


def workspace(needs: Layout, keep: bool = True, wanted: int | None = None) -> Work:
    """Room for one query. With `wanted`, also for the laws of all variables and of so many last factors."""
    count, lengths = len(needs.cliques), needs.lengths.astype(np.int64)
    places, first = bounds(lengths), len(lengths) - count
    given, stack = int(places[first]), int(needs.stack)
    outlets = np.concatenate([places[:first], given + needs.stacked.astype(np.int64)])
    values = np.empty(places[-1] if keep else given + stack)
    places = places[:-1] if keep else outlets.copy()
    outlets[count : first - (wanted or 0)] = -1
    return Work(
        sizes=np.empty(count, np.int64),
        lengths=lengths,
        places=places,
        values=values,
        patterns=values.view(np.uint64),
        origins=np.empty(given, np.int64),
        floors=np.empty(len(lengths)),
        logged=np.empty(len(lengths), np.bool_),
        scales=np.empty(count),
        outlets=outlets,
        posteriors=np.empty(0 if wanted is None else given + stack),
        digits=np.empty(count, np.int64),
        integers=np.empty(int(needs.digits), np.int64),
        products=np.empty(int(needs.blocks)),
        maps=np.empty(int(needs.blocks), np.uint32),
    )


@kernel(borrow=True)
def load(graph: FactorGraph, work: Work) -> float:
    """Fill in the variables' and factors' tables. Returns the logarithm of all that was divided out."""
    count, origins, total = len(graph.sizes), work.origins, 0.0
    for table in range(count + len(graph.offsets)):
        at = work.places[table]
        if table < count:
            source, power, length = graph.unary, 1.0, 0
            for state in range(graph.firsts[table], graph.firsts[table + 1]):
                if source[state] > -np.inf:
                    origins[at + length] = state
                    length += 1
            work.sizes[table] = length
        else:
            factor = table - count
            source, power, length, origins[at] = graph.logs, graph.powers[factor], 1, graph.offsets[factor]
            for entry in range(graph.starts[factor + 1] - 1, graph.starts[factor] - 1, -1):
                variable = graph.scopes[entry]
                for state in range(work.sizes[variable] - 1, -1, -1):
                    own = origins[work.places[variable] + state] - graph.firsts[variable]
                    for inner in range(at, at + length):
                        origins[inner + state * length] = origins[inner] + own * graph.strides[entry]
                length *= work.sizes[variable]
        for inner in range(at, at + length):
            work.values[inner] = power * source[origins[inner]]
        work.lengths[table] = length
        total += _level(work, table)
        if total == -np.inf:
            break
    return total


@kernel(borrow=True, reorder=True)
def propagate(tree: Tree, work: Work, first: int, stop: int, mode: int) -> float:
    """Pass through cliques first..stop-1: up, returning the logarithm of their scales, or back DOWN.

    A clique's entries are counted off in a mixed radix, its own variable first. The last digits make a block.
    Row k of `products` is the block's product over k tables. The tables that change most often come last,
    so that most rows can stay as they are.
    """
    total = 0.0
    for step in range(first, stop):
        clique = first + stop - 1 - step if mode == DOWN else step
        message = len(work.lengths) - len(tree.variables) + clique
        members = tree.tables[tree.heads[clique] : tree.heads[clique + 1]]
        logs, count = _settle(work, members, mode == MAXIMUM), len(members)
        width = tree.starts[message + 1] - tree.starts[message] + 1
        radices, counter, firsts, tables, bases, plain, strides = _scratch(work, width, count)
        outer, block = _arrange(tree, work, clique, width, count)
        at, length = work.places[message], work.lengths[message]
        sums, weights = work.values[at : at + length], work.products[(count + 1) * block :][:block]
        if mode == DOWN:
            sums = work.posteriors[work.outlets[message] :][:length]
            _to_ratios(sums, work, message, clique, logs, width == 1)
            for table in members:
                if work.outlets[table] >= 0:
                    work.posteriors[work.outlets[table] :][: work.lengths[table]] = 0.0
        else:
            sums[:] = -np.inf if logs else 0.0
        work.products[:block] = 0.0 if logs else 1.0
        digit, stale, start = 0, 0, 0
        while digit >= 0:
            for row in range(stale, count):
                source = work.values[work.places[tables[row]] + bases[row] :]
                old, new = work.products[row * block :], work.products[(row + 1) * block :]
                spread = work.maps[row * block :]
                if logs:
                    for i in range(block):
                        new[i] = old[i] + source[spread[i]]
                elif plain[row]:
                    for i in range(block):
                        new[i] = old[i] * source[i]
                elif spread[block - 1] == 0:
                    value = source[0]
                    for i in range(block):
                        new[i] = old[i] * value
                else:
                    for i in range(block):
                        new[i] = old[i] * source[spread[i]]
            product, part = work.products[count * block :], sums[start:]
            if mode == DOWN:
                if logs:
                    for i in range(block):
                        weights[i] = math.exp(product[i] + part[i])
                else:
                    for i in range(block):
                        weights[i] = product[i] * part[i]
                for row in range(count):
                    if work.outlets[tables[row]] >= 0:
                        target = work.posteriors[work.outlets[tables[row]] + bases[row] :]
                        _spread(weights, work.maps[row * block :], plain[row], target)
            elif logs:
                for i in range(block):
                    high, low = max(part[i], product[i]), min(part[i], product[i])
                    if mode == SUM and low - high > -40:
                        high += math.log1p(math.exp(low - high))
                    part[i] = high
            else:
                for i in range(block):
                    part[i] += product[i]
            start, digit = 0 if start + block == length else start + block, outer - 1
            while digit >= 0:
                move = 1 if counter[digit] + 1 < radices[digit] else -counter[digit]
                counter[digit] += move
                stale = firsts[digit]
                for row in range(stale, count):
                    bases[row] += move * strides[row * width + digit]
                if move == 1:
                    break
                digit -= 1
        if mode != DOWN:
            work.scales[clique] = _level(work, message) if logs else _scale(work, message)
            if work.scales[clique] == -np.inf:
                return -np.inf
            total += work.scales[clique]
    return total


@kernel
def trace(tree: Tree, work: Work, firsts: Integers, stream: Array, best: bool, states: Array) -> None:
    """Fill each column of `states` from the roots down, with the `best` states or with random ones."""
    count, most = states.shape[1], 1
    for size in work.sizes:
        most = max(most, size)
    batch = max(1, min(count, BLOCK, 2**16 // most))
    weights, bases = np.zeros((most, batch)), np.zeros(batch, np.uint64)
    for clique in range(len(tree.variables) - 1, -1, -1):
        variable, members = tree.variables[clique], tree.tables[tree.heads[clique] : tree.heads[clique + 1]]
        size, logs = work.sizes[variable], _settle(work, members, best)
        for start in range(0, count, batch):
            width = min(batch, count - start)
            weights[:size] = 0.0 if logs else 1.0
            for table in members:
                stride, own = 1, 0
                bases[:] = 0
                for entry in range(tree.starts[table + 1] - 1, tree.starts[table] - 1, -1):
                    other = tree.scopes[entry]
                    if other == variable:
                        own = stride
                    elif work.sizes[other] > 1:
                        for i in range(width):
                            bases[i] += np.uint64(stride * states[other, start + i])
                    stride *= work.sizes[other]
                for state in range(size):
                    source, row = work.values[work.places[table] + state * own :], weights[state]
                    for i in range(width):
                        row[i] = row[i] + source[bases[i]] if logs else row[i] * source[bases[i]]
            for i in range(width):
                chosen = 0
                if logs:
                    for state in range(size):
                        chosen = state if weights[state, i] > weights[chosen, i] else chosen
                if not best:
                    peak, total, chosen = weights[chosen, i], 0.0, 0
                    for state in range(size):
                        total += math.exp(weights[state, i] - peak) if logs else weights[state, i]
                        weights[state, i] = total
                    total *= uniform(stream)
                    for state in range(size - 1):
                        chosen += weights[state, i] <= total
                states[variable, start + i] = chosen
    for variable in range(len(tree.variables)):
        own_states = work.origins[work.places[variable] :]
        for i in range(count):
            states[variable, i] = own_states[states[variable, i]] - firsts[variable]


@kernel(inline=True)
def _scratch(work: Work, width: int, count: int) -> tuple[Integers, ...]:
    """Three arrays with an entry a digit, three with one a table, and the tables' strides by digit."""
    digits, rows = work.integers, work.integers[3 * width :]
    return (
        digits,
        digits[width:],
        digits[2 * width :],
        rows,
        rows[count:],
        rows[2 * count :],
        rows[3 * count :],
    )


@kernel(borrow=True)
def _arrange(tree: Tree, work: Work, clique: int, width: int, count: int) -> tuple[int, int]:
    """Fill the scratch for a clique. Returns how many digits lie outside the block, and the block's size."""
    radices, counter, firsts, tables, bases, plain, strides = _scratch(work, width, count)
    message, length = len(work.lengths) - len(tree.variables) + clique, 1
    for digit in range(width):
        variable = tree.scopes[tree.starts[message] + digit - 1] if digit else tree.variables[clique]
        work.digits[variable], radices[digit], counter[digit] = digit, work.sizes[variable], 0
        length *= radices[digit] if digit else 1
    work.lengths[message] = length
    outer, block, row = width, 1, 0
    while outer > 1 and (block == 1 or block * radices[outer - 1] <= BLOCK):
        outer -= 1
        block *= radices[outer]
    for turn in range(outer):  # takes the tables whose last digit outside the block is this one
        firsts[turn] = row
        for table in tree.tables[tree.heads[clique] : tree.heads[clique + 1]]:
            own, stride, last = strides[row * width :], 1, 0
            own[:width] = 0
            for entry in range(tree.starts[table + 1] - 1, tree.starts[table] - 1, -1):
                variable = tree.scopes[entry]
                if work.sizes[variable] > 1:
                    digit = work.digits[variable]
                    own[digit], stride = stride, stride * work.sizes[variable]
                    last = max(last, digit) if digit < outer else last
            if last == turn:
                spread, filled = work.maps[row * block :], 1
                tables[row], bases[row], plain[row], spread[0] = table, 0, 1, 0
                for digit in range(width - 1, outer - 1, -1):
                    if radices[digit] > 1 and own[digit] != filled:
                        plain[row] = 0
                    for i in range(filled, filled * radices[digit]):
                        spread[i] = spread[i - filled] + own[digit]
                    filled *= radices[digit]
                row += 1
    return outer, block


@kernel(borrow=True, reorder=True)
def _spread(weights: Floats, spread: Array, plain: int, target: Floats) -> None:
    """Add a block to the entries of a table that it stands on."""
    if plain:
        for i in range(len(weights)):
            target[i] += weights[i]
    elif spread[len(weights) - 1] == 0:
        total = 0.0
        for i in range(len(weights)):
            total += weights[i]
        target[0] += total
    else:
        for i in range(len(weights)):
            target[spread[i]] += weights[i]


@kernel(borrow=True)
def _to_ratios(law: Floats, work: Work, message: int, clique: int, logs: bool, root: bool) -> None:
    """Turn a separator's law into what the clique's product must be multiplied by to be the clique's law."""
    _convert(work, message, logs)
    sums, scale = work.values[work.places[message] :], work.scales[clique]
    if root:
        law[0] = 1.0
    if logs:
        for i in range(len(law)):
            law[i] = math.log(law[i]) - sums[i] - scale if law[i] > 0 else -np.inf
    else:
        scale = math.exp(scale)
        for i in range(len(law)):
            law[i] = law[i] / (sums[i] * scale) if law[i] > 0 else 0.0


@kernel(borrow=True)
def _settle(work: Work, tables: Integers, logs: bool) -> bool:
    """Bring a clique's tables into one form, and say whether that is logarithms."""
    floor = 0.0
    for table in tables:
        floor += work.floors[table]
    logs = logs or floor < _LOWEST
    for table in tables:
        _convert(work, table, logs)
    return logs


@kernel(inline=True)
def _convert(work: Work, table: int, logs: bool) -> None:
    if work.logged[table] != logs:
        work.logged[table], values = logs, work.values[work.places[table] :]
        for i in range(work.lengths[table]):
            values[i] = np.log(values[i]) if logs else math.exp(values[i])


@kernel(inline=True)
def _level(work: Work, table: int) -> float:
    """Shift a table of logarithms to a peak of 0, and return the old peak."""
    values, peak, floor = work.values[work.places[table] :], -np.inf, np.inf
    for i in range(work.lengths[table]):
        peak, floor = max(peak, values[i]), min(floor, values[i] if values[i] > -np.inf else np.inf)
    for i in range(work.lengths[table]):
        values[i] -= peak
    work.floors[table], work.logged[table] = floor - peak, True
    return peak


@kernel(inline=True)
def _scale(work: Work, table: int) -> float:
    """Divide a table of plain numbers by its peak, and return the peak's logarithm."""
    values, patterns = work.values[work.places[table] :], work.patterns[work.places[table] :]
    one, high, low = np.uint64(1), np.uint64(0), np.uint64(2**63)
    for i in range(work.lengths[table]):
        high, low = max(high, patterns[i]), min(low, patterns[i] - one)  # zero wraps round to the top
    peak, floor = np.uint64(high).view(np.float64), np.uint64(low + one).view(np.float64)
    inverse = 1 / peak
    for i in range(work.lengths[table]):
        values[i] *= inverse
    work.floors[table], work.logged[table] = np.log(floor * inverse), False
    return np.log(peak)
