"""Chains of a few large clusters with weak links, which neither iterate nor eliminate well as a whole.

Watch the chain only at one hub in each cluster. Between two hubs the walk is short, so iteration finds the
small chain on the hubs to full relative accuracy, and elimination solves that (Meyer, 1989).
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers
from markova.data.matrices import divide_rows
from markova.engines.graph import components
from markova.engines.linear.krylov import Krylov
from markova.engines.linear.system import SMALL, Solution, System

_WEAK = 1e-3  # of a state's outflow
_PATIENCE = 300


class _Stalled(Exception):
    """An inner iteration has given up."""


def through_hubs(
    system: System, right: Floats, left: bool, tolerance: float, on_hubs: Callable[[System, Floats], Floats]
) -> Solution | None:
    """Solve for a `right` without negative entries. `on_hubs` solves the small system."""
    hubs = _hubs(system)
    if not 0 < len(hubs) <= SMALL:
        return None
    others = np.delete(np.arange(len(system)), hubs)
    inner = System.of(system.moves, others, lost=system.leak[others])
    leaving, arriving = system.moves[hubs][:, others], system.moves[:, hubs][others]
    solvers = {side: Krylov(inner, side, _PATIENCE) for side in {True, left}}

    def solved(vector: Floats, side: bool) -> Floats:
        # A relative error in each of the small system's entries grows by at most twice its size.
        if (solution := solvers[side].solve(vector, tolerance / (2 * len(hubs) + 4))) is None:
            raise _Stalled
        return solution.values

    moves, leak = system.moves[hubs][:, hubs].toarray(), system.leak[hubs]
    inward, outward = (arriving.T, leaving.T) if left else (leaving, arriving)
    values = np.empty(len(system))
    try:
        for hub in range(len(hubs)):
            visits = solved(leaving[[hub]].toarray()[0], True)
            moves[hub] += visits @ arriving
            leak[hub] += visits @ system.leak[others]
        values[hubs] = on_hubs(
            System.of(moves, lost=leak), right[hubs] + inward @ solved(right[others], left)
        )
        values[others] = solved(right[others] + outward @ values[hubs], left)
    except _Stalled:
        return None
    return Solution(values, tolerance * values)


def _hubs(system: System) -> Integers:
    """The busiest state of each class that only weak moves leave."""
    strong = divide_rows(system.moves, system.outflow).copy()
    strong.data[strong.data < _WEAK] = 0
    strong.eliminate_zeros()
    numbers, closed = components(strong)
    busy = sparse.csr_array((1 + strong.sum(axis=0), (numbers, np.arange(len(system)))))
    return np.sort(busy[closed].argmax(axis=1)) if closed.sum() <= SMALL else np.empty(0, np.int64)
