"""One adaptive context model: what it had counted before each symbol came.

A context is a polynomial in its symbols, which rolls on in constant time at any order. While all possible
contexts fit a table it is their number. Otherwise it is hashed, and a row begins with a 32-bit check.
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats
from markova.data.compiled import kernel, prefetch, signed

GAP = 255  # the code between sequences, and of a missing symbol
MOST_BYTES = 2**30  # of one table. Once it is full, new contexts replace rare ones.

# Each prediction comes with three readings that say how far to trust it. See `_trust`.
TRUST_LEVELS = 8 + 17 + 16

_FULL = 2**16 - 1  # a count that reaches this halves its row
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ONE = np.uint64(1)
_AHEAD = 12
_ONES = np.array([pattern.bit_count() for pattern in range(256)], np.uint8)


class Counter(NamedTuple):
    """A model's settings, counts and running state."""

    order: int
    tolerance: int
    inverted: bool
    prior: float
    reach: int  # how many rows a search may try; 0 if contexts are not hashed
    base: np.uint64
    oldest: np.uint64  # base ** order: the weight of a symbol as it leaves the context
    rows: Array  # uint16
    logs: Floats  # log(1 + count / prior) for small counts
    guessed: Array  # uint64: guess - symbol for the latest 64 steps
    state: Array  # uint64: what `observe` keeps between blocks

    @classmethod
    def empty(
        cls, order: int, tolerance: int, prior: float, inverted: bool, size: int, steps: int
    ) -> "Counter":
        """With room for `steps` symbols of an alphabet of `size`."""
        possible, slots = size**order, 16 + int(1.4 * steps) * (1 + inverted)
        if possible <= 2 * slots and 2 * size * possible <= MOST_BYTES:
            reach, rows = 0, np.zeros((possible, size), np.uint16)
        else:
            fitting = MOST_BYTES // (2 * size + 4)
            reach, rows = (
                slots if slots <= fitting else 4,
                np.zeros((min(slots, fitting), size + 2), np.uint16),
            )
        base = size if possible < 2**64 else int(_GOLDEN)
        powers = np.uint64(base), np.uint64(pow(base, order, 2**64))
        logs, zeros = np.log1p(np.arange(min(steps + 1, 4096)) / prior), np.zeros(64 + 8, np.uint64)
        return cls(order, tolerance, inverted, prior, reach, *powers, rows, logs, zeros[:64], zeros[64:])

    @property
    def voices(self) -> int:
        """How many predictions it makes: from the true context, and perhaps from its private one."""
        return 1 + (self.tolerance > 0)

    def observe(self, codes: Array, start: int, stop: int, scores: Floats, trust: Array) -> None:
        """Go through a block. `scores` (voices, steps, symbols) gets logarithms of unnormalised laws."""
        contexts, known = np.empty((2, stop - start), np.uint64), np.empty(stop - start, np.bool_)
        _contexts(self, codes, start, contexts, known)
        _observe(self, codes, start, contexts, known, scores, trust)


@kernel
def _contexts(counter: Counter, codes: Array, start: int, contexts: Array, known: Array) -> None:
    """Each step's context, and the one that ends before it on the other strand, reading backwards."""
    order, context, mirrored, run = counter.order, np.uint64(0), np.uint64(0), 0
    unused = np.uint64(64 - 2 * min(max(order, 1), 32))  # bits, of two a base
    for at in range(max(0, start - order), start + len(known)):
        code = np.uint64(codes[at])
        mirrored = (mirrored >> np.uint64(2)) | (((np.uint64(3) - code) << np.uint64(62)) >> unused)
        if at >= start:
            contexts[0, at - start], contexts[1, at - start] = context, mirrored if order else np.uint64(0)
            known[at - start] = run >= order and code != GAP
        if code == GAP:
            context, run = np.uint64(0), 0
        else:
            context, run = context * counter.base + code, run + 1
            if run > order:
                context -= np.uint64(codes[at - order]) * counter.oldest


@kernel(inline=True)
def _home(context: np.uint64, rows: int, reach: int) -> tuple[np.uint64, np.uint64]:
    """The row where a search begins, and the context's check."""
    if reach == 0:
        return context, _ONE
    mixed = context * _GOLDEN
    mixed = (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN
    return ((mixed >> np.uint64(32)) * np.uint64(rows)) >> np.uint64(32), (
        mixed & np.uint64(2**32 - 1)
    ) | _ONE


@kernel(borrow=True)
def _find(rows: Array, reach: int, context: np.uint64, claim: bool) -> int:
    """A hashed context's row. If it has none, a cleared one to `claim`, or else -1."""
    row, check = _home(context, len(rows), reach)
    first = row
    for _ in range(reach):
        held = np.uint64(rows[row, 0]) | (np.uint64(rows[row, 1]) << np.uint64(16))
        if held == check:
            return signed(row)
        if held == 0:
            break
        row = row + _ONE if row + _ONE < len(rows) else np.uint64(0)
    if not claim:
        return -1
    if held:
        least = 2**62
        for tried in range(reach):
            other, total = np.uint64((signed(first) + tried) % len(rows)), 0
            for column in range(2, rows.shape[1]):
                total += rows[other, column]
            if total < least:
                least, row = total, other
        for column in range(2, rows.shape[1]):
            rows[row, column] = 0
    rows[row, 0], rows[row, 1] = check, check >> np.uint64(16)
    return signed(row)


@kernel(inline=True)
def _add(rows: Array, row: int, column: int, first: int) -> None:
    rows[np.uint64(row), np.uint64(column)] += 1
    if rows[np.uint64(row), np.uint64(column)] == _FULL:
        for other in range(first, rows.shape[1]):
            rows[row, other] >>= 1


@kernel(inline=True)
def _trust(total: int, hits: np.uint64, substitutions: int, trust: Array, voice: int, step: int) -> None:
    """Its evidence; its hits in the last 16 steps; and its last two outcomes, with its guesses."""
    low, high = hits & np.uint64(255), (hits >> np.uint64(8)) & np.uint64(255)
    trust[voice, step, 0] = min(total, 4) + (total > 7) + (total > 23) + (total > 255)
    trust[voice, step, 1] = 8 + _ONES[low] + _ONES[high]
    trust[voice, step, 2] = 8 + 17 + signed(hits & np.uint64(3)) + 4 * min(substitutions, 3)


@kernel(borrow=True)
def _observe(
    counter: Counter,
    codes: Array,
    start: int,
    contexts: Array,
    known: Array,
    scores: Floats,
    trust: Array,
) -> None:
    """The private context is the true one plus `drift`. `missed` has a bit for each guess that it holds."""
    rows, reach, order, logs, state = counter.rows, counter.reach, counter.order, counter.logs, counter.state
    size, drift, missed, misses = scores.shape[2], state[2], state[3], signed(state[4])
    first, block = rows.shape[1] - size, codes[start : start + len(known)]
    for step in range(len(block)):
        coming = min(step + _AHEAD, len(block) - 1)
        for strand in range(1 + counter.inverted):
            prefetch(rows, _home(contexts[strand, coming], len(rows), reach)[0] * np.uint64(rows.shape[1]))
        code, row, guess, own = signed(block[step]), -1, 0, -1
        if not known[step]:
            drift, missed, misses = np.uint64(0), np.uint64(0), 0
        for voice in range(len(scores)):
            if known[step] and (voice == 0 or misses):
                context = contexts[0, step] + (drift if voice else np.uint64(0))
                row = _find(rows, reach, context, voice == 0) if reach else signed(context)
            own = row if voice == 0 else own
            total, most, came = 0, 0, 0
            for symbol in range(size):
                count = signed(rows[np.uint64(row), np.uint64(first + symbol)]) if row >= 0 else 0
                scores[voice, step, symbol] = (
                    logs[np.uint64(count)] if count < len(logs) else np.log(1 + count / counter.prior)
                )
                guess, most = (symbol if count > most else guess), max(most, count)
                total, came = total + count, (count if symbol == code else came)
            _trust(total, state[voice], misses if voice else 0, trust, voice, step)
            state[voice] = (state[voice] << _ONE) | np.uint64((came == most) & (most > 0))
        if not known[step]:
            continue
        if counter.tolerance:
            # Where the symbol that came ties with the best, as in a new context, it stands.
            change = np.uint64(0 if came == most else guess - code)
            leaving = (missed >> np.uint64(order - 1)) & _ONE
            left = leaving * counter.guessed[(start + step - order) & 63]
            drift = drift * counter.base + change - left * counter.oldest
            counter.guessed[(start + step) & 63] = change
            missed = (missed << _ONE) | np.uint64(came != most)
            misses += signed(came != most) - signed(leaving)
            if misses > counter.tolerance:
                drift, missed, misses = np.uint64(0), np.uint64(0), 0
            following = contexts[0, min(step + 1, len(block) - 1)] + drift
            prefetch(rows, _home(following, len(rows), reach)[0] * np.uint64(rows.shape[1]))
        _add(rows, own, first + code, first)
        if counter.inverted:
            row = _find(rows, reach, contexts[1, step], True) if reach else signed(contexts[1, step])
            _add(rows, row, first + 3 - codes[start + step - order], first)
    state[2], state[3], state[4] = drift, missed, misses
