"""Damped loopy belief propagation on any factor graph, in logarithms.

A message of zero proves a state impossible, so the state is dropped from all later messages. Zeros are thus
never divided by, and never arise from rounding.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.data.progress import progress
from markova.graphical.graph import FactorGraph, Impossible, bounds, finite_range, normalised, table_lengths


class Schedule(NamedTuple):
    """Sweep until no message would change by a relative `tol`, keeping `damping` of the old one each time."""

    iterations: int = 500
    damping: float = 0.3
    tol: float = 1e-7

    def run(self, sweep: Callable[[bool], bool]) -> tuple[int, bool]:
        """Sweep forwards and backwards in turn. Returns how often, and whether the last sweep settled."""
        with progress("Passing messages", self.iterations) as advance:
            for done in range(self.iterations):
                if sweep(done % 2 == 1):
                    return done + 1, True
                advance()
        return self.iterations, False


class Beliefs(NamedTuple):
    """Marginals and Bethe's estimate of log Z; or after max-product, max-marginals."""

    laws: Floats
    log_partition: float
    iterations: int
    converged: bool


def graph_beliefs(graph: FactorGraph, schedule: Schedule, maximum: bool = False) -> Beliefs:
    """Sum-product, or max-product."""
    slots = bounds(graph.sizes[graph.scopes])
    messages, beliefs = np.zeros(slots[-1]), graph.unary.copy()
    rows = np.empty((3, np.diff(slots[graph.starts]).max(initial=1)))
    joint = np.empty(table_lengths(graph).max(initial=1))
    # No two possible assignments differ by more. Messages round loops of constraints would fall for ever.
    depth = np.ptp(finite_range(graph.logs)) * graph.powers.sum() + np.log(graph.sizes).sum() + 50
    depth += np.ptp(finite_range(graph.unary)) * len(graph.sizes)

    def sweep(backward: bool, step: float) -> tuple[float, float]:
        change, total = _sweep(graph, slots, messages, beliefs, rows, joint, backward, maximum, step, -depth)
        if total == -np.inf:
            raise Impossible
        return change, total

    iterations, converged = schedule.run(lambda back: sweep(back, 1 - schedule.damping)[0] < schedule.tol)
    _, total = sweep(False, 0.0)
    laws, sums = normalised(graph.firsts, beliefs)
    degrees = np.bincount(graph.scopes, minlength=len(graph.sizes))
    return Beliefs(laws, total + float(sums @ (1 - degrees)), iterations, converged)


@kernel(borrow=True)
def _sweep(
    graph: FactorGraph,
    slots: Integers,
    messages: Floats,
    beliefs: Floats,
    rows: Floats,
    joint: Floats,
    backward: bool,
    maximum: bool,
    step: float,
    lowest: float,
) -> tuple[float, float]:
    """Move each factor's messages a `step` of the way. Returns the longest way, and Σ log Z of factors."""
    cavities, peaks, sums = rows[0], rows[1], rows[2]
    factors, change, total = len(graph.offsets), 0.0, 0.0
    for turn in range(factors):
        factor = factors - 1 - turn if backward else turn
        first, stop = graph.starts[factor], graph.starts[factor + 1]
        length, base = 1, slots[first]
        joint[0] = 0.0
        for entry in range(stop - 1, first - 1, -1):
            variable = graph.scopes[entry]
            for state in range(graph.sizes[variable] - 1, -1, -1):
                at = slots[entry] + state
                cavity = beliefs[graph.firsts[variable] + state] - messages[at]
                cavities[at - base], peaks[at - base], sums[at - base] = cavity, -np.inf, 0.0
                for i in range(length):
                    joint[state * length + i] = joint[i] + cavity
            length *= graph.sizes[variable]
        peak, table = -np.inf, graph.logs[graph.offsets[factor] :]
        for i in range(length):
            joint[i] += graph.powers[factor] * table[i]
            peak = max(peak, joint[i])
        if peak == -np.inf:
            return 0.0, peak
        whole = 0.0
        for summing in range(1 if maximum else 2):
            if summing:
                for i in range(length):
                    joint[i] = math.exp(joint[i] - peak)
                    whole += joint[i]
            for entry in range(first, stop):
                i = 0
                while i < length:
                    for at in range(slots[entry] - base, slots[entry + 1] - base):
                        for _ in range(graph.strides[entry]):
                            if summing:
                                sums[at] += joint[i]
                            else:
                                peaks[at] = max(peaks[at], joint[i])
                            i += 1
        if step == 0:
            total += peak + (0.0 if maximum else math.log(whole))
            continue
        share = step if stop - first > 1 else 1.0  # the message of a factor on one variable never changes
        for entry in range(first, stop):
            top, shift = -np.inf, graph.firsts[graph.scopes[entry]] + base - slots[entry]
            for at in range(slots[entry] - base, slots[entry + 1] - base):
                if peaks[at] > -np.inf:  # where a sum underflows, its largest term stands for it
                    peaks[at] = (peak + math.log(sums[at]) if sums[at] > 1e-290 else peaks[at]) - cavities[at]
                    top = max(top, peaks[at])
            for at in range(slots[entry] - base, slots[entry + 1] - base):
                if peaks[at] > -np.inf:
                    way = max(peaks[at] - top, lowest) - messages[base + at]
                    messages[base + at] += share * way
                    beliefs[shift + at] += share * way
                    change = max(change, abs(way))
                elif beliefs[shift + at] > -np.inf:
                    beliefs[shift + at], change = -np.inf, np.inf
    return change, total
