"""The share of sequences in each state over time, from the data alone, to hold a model against."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.continuous.intervals import Scheme, timed
from markova.data.arrays import Floats

if TYPE_CHECKING:
    from markova.chain.continuous.model import ContinuousChain

_FEWEST, _TIMES = 20, 101


def observed_prevalence(chain: "ContinuousChain", data: Any) -> tuple[Floats, Floats] | None:
    """Times since each sequence's start, and a law for each; None if there are too few sequences.

    This is Aalen and Johansen's estimate (1978) on a grid, so a sequence counts only while it is watched.
    A state holds until another is seen.
    """
    scheme, size = chain._scheme or Scheme.of("jumps", (), None), len(chain.states)
    seen = scheme.intervals(timed(data), chain._labels, chain.unit, None)
    firsts = np.flatnonzero(np.append(True, seen.steps[1:] != seen.last_steps[:-1]))
    if len(firsts) < _FEWEST:
        return None
    counts, clock = np.diff(firsts, append=len(seen.steps)), np.cumsum(seen.lengths)
    arrivals = clock - np.repeat(clock[firsts] - seen.lengths[firsts], counts)
    followed = arrivals[firsts + counts - 1]
    times = np.linspace(0, np.quantile(followed, 0.9), _TIMES)
    if not times[-1]:
        return None
    states, weights, laws = seen.starts[firsts], seen.weights[firsts], np.zeros((_TIMES, size))
    laws[0] = np.bincount(states, weights, size) / weights.sum()
    owners, bins = np.repeat(np.arange(len(firsts)), counts), np.searchsorted(times[1:], arrivals) + 1
    for step in range(1, _TIMES):
        later, news = states.copy(), np.flatnonzero((bins == step) & (seen.ends < size))
        later[owners[news]] = seen.ends[news]
        watched = weights * (followed >= times[step - 1])
        at_risk = np.bincount(states, watched, size)
        flows = watched * laws[step - 1, states] / np.where(at_risk > 0, at_risk, 1)[states]
        laws[step], states = np.bincount(later, flows, size) + laws[step - 1] * (at_risk == 0), later
    return times, laws
