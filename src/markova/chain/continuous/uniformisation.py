"""The law at a time, and the time spent on the way, for a chain that jumps at the ticks of one clock.

With a clock of rate λ and P = I + Q/λ, the law at time t is the mixture of xP^k by the Poisson(λt) law of k
(Jensen, 1953). Only products with P are needed, so a sparse chain stays sparse.
"""

import math
from collections.abc import Callable

import numpy as np

from markova.chain.continuous.exponential import transitions_of
from markova.chain.continuous.generators import with_diagonal
from markova.data.arrays import Floats, Matrix
from markova.data.errors import ConvergenceError
from markova.data.matrices import dense
from markova.data.progress import progress
from markova.engines.linear.products import push

Limit = Callable[[], Floats]  # the stationary law that the chain tends to

_MOST_SQUARED = 4000  # states
_MOST_WORK = 1e11  # entries read: a minute or two
_OVERHEAD = 20_000  # of one product, in entries
_SETTLED = 2e-10  # in L1; the stationary law is itself proved to 1e-10


def advance(law: Floats, moves: Matrix, ticks: float, limit: Limit, *, summed: bool = False) -> Floats:
    """The law after an expected number of `ticks`; or if `summed`, the ticks spent in each state by then."""
    size, cost = len(law), moves.size + _OVERHEAD
    if ticks == 0:
        return law * (not summed)
    squaring = (30 + math.log2(1 + ticks)) * (size**3 / 16 + _OVERHEAD)
    if size <= _MOST_SQUARED and squaring < (ticks + 40) * cost:
        return _by_squaring(law, dense(moves), ticks, summed)
    reach = 9 * math.sqrt(ticks) + 30
    first = max(0, int(ticks - reach))
    before, settled = np.zeros(size), None
    with progress("Moving in time", first) as tell:
        for tick in range(first):
            if tick % 64 == 0:
                tell(64)
                # P never moves a law away from a stationary one, so from here on the error is bounded.
                settled = limit() if tick == 1024 and first > 10_000 else settled
                if settled is not None and np.abs(law - settled).sum() < _SETTLED:
                    return before + (ticks - tick) * settled if summed else settled
                if tick * cost > _MOST_WORK:
                    raise ConvergenceError(
                        f"This time holds {ticks:.3g} jumps at the fastest rate, too many to follow for "
                        f"{size:,} states. Ask for a shorter time, or lump the fast states together."
                    )
            if summed:
                before += law
            law = push(law, moves)
    weights = _poisson(ticks, first, int(ticks + reach))
    if summed:
        weights = np.cumsum(weights[::-1])[::-1][1:]  # the chance of more ticks than each number
    for weight in weights:
        before += weight * law
        law = push(law, moves)
    return before if summed else before / before.sum()


def _poisson(mean: float, first: int, last: int) -> Floats:
    """The probabilities of first..last, by ratios from the mode, so that none underflows on the way."""
    mode = int(mean)
    down = np.cumprod(np.arange(mode, first, -1) / mean)[::-1]
    weights = np.concatenate([down, [1], np.cumprod(mean / np.arange(mode + 1, last + 1))])
    return weights / weights.sum()


def _by_squaring(law: Floats, moves: Floats, ticks: float, summed: bool) -> Floats:
    rates = with_diagonal(moves * ticks)
    if not summed:
        return law @ transitions_of(rates)
    # An extra state leaks into the start law so slowly that the moment is even over the whole time. Where
    # the leak has got to by the end is then the law averaged over that time.
    size = len(law)
    extended = np.zeros((size + 1, size + 1))
    extended[:size, :size], extended[size, :size] = rates, law * 2.0**-80
    spent = transitions_of(with_diagonal(extended))[size, :size]
    return ticks * spent / spent.sum()
