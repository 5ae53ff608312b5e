"""The log-likelihood of intervals, and its slope along each log-rate (Kalbfleisch and Lawless, 1985).

Rates are constant within an interval: exp(coefficients @ [1, covariates at its start]), one for each
allowed move.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.chain.continuous.exponential import Exponential
from markova.chain.continuous.intervals import Intervals
from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.parallel import map_parts, spans

_CELLS = 2**14  # of one stack of matrices, so that a few stay in a core's cache


class Part(NamedTuple):
    """Some of the intervals. Equal ones that stand alone have become one, with their summed weight."""

    origins: Integers  # each one's place among all the intervals
    weights: Floats
    terms: Floats  # (1 + terms, intervals)


class Score(NamedTuple):
    """Each interval's log-likelihood, and its slope along each move's log-rate."""

    logs: Floats
    slopes: Floats


class Likelihood:
    """Statistics of the parts, added up."""

    def __init__(self, seen: Intervals, terms: Floats, moves: Integers, exact: Flags | None) -> None:
        """`moves` is (2, moves), from and to. `exact` marks states; it is None if all jumps were seen."""
        self.seen, self.moves, self.exact = seen, moves, exact
        size = len(seen.states)
        chained = (seen.starts >= size) | (seen.ends >= size)
        alone = np.flatnonzero(~chained)
        # Sorted by length, the intervals of a part need about as many squarings each.
        keys = np.vstack([seen.starts[alone], seen.ends[alone], terms[alone].T, seen.lengths[alone]])
        order = np.lexsort(keys)
        fresh = np.diff(keys[:, order], prepend=-1).any(axis=0)
        origins = np.append(alone[order[fresh]], np.flatnonzero(chained))
        weights = np.append(
            np.bincount(np.cumsum(fresh) - 1, seen.weights[alone[order]]), seen.weights[chained]
        )
        breaks = np.append(np.flatnonzero(seen.starts[origins] < size), len(origins))
        least = max(64, _CELLS // size**2) if exact is not None else 16 * _CELLS // (moves.shape[1] + 1) + 1
        cuts = np.unique(
            breaks[np.searchsorted(breaks, [0, *(b for _, b in spans(len(origins), least, 2**20))])]
        )
        self.parts = [
            Part(origins[a:b], weights[a:b].astype(float), np.vstack([np.ones(b - a), terms[origins[a:b]].T]))
            for a, b in pairwise(cuts)
        ]

    def __call__(self, coefficients: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient, for a row of coefficients a move."""

        def add(part: Part) -> tuple[float, Floats]:
            logs, slopes = self.score(part, coefficients)
            with np.errstate(invalid="ignore"):
                return part.weights @ logs, (slopes * part.weights) @ part.terms.T  # type: ignore[return-value]

        values, gradients = zip(*map_parts(add, self.parts), strict=True)
        return float(sum(values)), np.sum(gradients, axis=0)

    def logs(self, coefficients: Floats) -> tuple[Integers, Floats]:
        """The intervals that stand for all, and their log-likelihoods."""
        logs = [self.score(part, coefficients, slopes=False).logs for part in self.parts]
        return np.concatenate([part.origins for part in self.parts]), np.concatenate(logs)

    def total(self, coefficients: Floats) -> float:
        """The log-likelihood alone."""
        return float(np.concatenate([part.weights for part in self.parts]) @ self.logs(coefficients)[1])

    def information(self, coefficients: Floats) -> Floats:
        """The summed outer products of the intervals' gradients, a cheap likeness of minus the Hessian."""

        def add(part: Part) -> Floats:
            each = (self.score(part, coefficients).slopes[:, None] * part.terms).reshape(
                coefficients.size, -1
            )
            return (each * part.weights) @ each.T

        return np.sum(map_parts(add, self.parts), axis=0)

    def score(self, part: Part, coefficients: Floats, slopes: bool = True) -> Score:
        """Of one part."""
        seen, at = self.seen, part.origins
        with np.errstate(all="ignore"):  # a search may try rates that make the data impossible
            rates = np.exp(np.minimum(coefficients @ part.terms, 200))
            if self.exact is None:
                return _of_jumps(rates, self.moves, seen.starts[at], seen.ends[at], seen.lengths[at])
            return self._of_visits(rates, seen.starts[at], seen.ends[at], seen.lengths[at], slopes)

    def _of_visits(
        self, rates: Floats, starts: Integers, ends: Integers, lengths: Floats, slopes: bool
    ) -> Score:
        assert self.exact is not None
        size, (sources, targets) = len(self.exact), self.moves
        # An entry into an exactly timed state is always seen, so none happens inside an interval.
        unseen = ~self.exact[targets]
        stack = np.zeros((size, size, len(lengths)))
        stack[sources[unseen], targets[unseen]] = rates[unseen] * lengths
        stack[np.arange(size), np.arange(size)] = -((np.arange(size)[:, None] == sources) @ rates) * lengths
        entering = ~unseen[:, None] & (targets[:, None] == ends) & (starts != ends)
        entered = np.isin(ends, np.flatnonzero(self.exact)) & (starts != ends)
        # How much each state just before the interval's end explains what was seen there.
        evidence = np.where(
            entered, (np.arange(size)[:, None] == sources) @ (rates * entering), self.seen.members[ends].T
        )
        before, after, logs = np.zeros(evidence.shape), np.zeros(evidence.shape), np.empty(len(lengths))
        exponential = Exponential(stack, taped=slopes)
        matrices = exponential.value
        _forward_backward(matrices, starts, np.ascontiguousarray(evidence), before, after, logs)
        if not slopes or not np.isfinite(logs).all():
            return Score(logs, np.zeros(rates.shape))
        along = exponential.pulled_back(before[:, None] * after)
        inside = (along[sources, targets] * unseen[:, None] - along[sources, sources]) * lengths
        reached = np.einsum("il,ijl->jl", before, matrices)
        return Score(logs, rates * (inside + entering * reached[sources] * np.exp(-logs)))


def _of_jumps(rates: Floats, moves: Integers, starts: Integers, ends: Integers, lengths: Floats) -> Score:
    open_ = moves[0][:, None] == starts
    taken, expected = open_ & (moves[1][:, None] == ends), rates * open_ * lengths
    jumps = np.where(starts == ends, 0, np.log((rates * taken).sum(axis=0)))
    return Score(jumps - expected.sum(axis=0), taken - expected)


@kernel
def _forward_backward(
    matrices: Floats, starts: Integers, evidence: Floats, before: Floats, after: Floats, logs: Floats
) -> None:
    """The law at each interval's start, and the slope of the log-likelihood along the law at its end."""
    size, count = evidence.shape
    for at in range(count):
        if starts[at] < size:
            before[starts[at], at] = 1
        total = 0.0
        for end in range(size):
            for start in range(size):
                after[end, at] += before[start, at] * matrices[start, end, at] * evidence[end, at]
            total += after[end, at]
        logs[at] = np.log(total)
        if at + 1 < count and starts[at + 1] >= size and total > 0:
            for state in range(size):
                before[state, at + 1] = after[state, at] / total
    for at in range(count - 1, -1, -1):
        for state in range(size):
            later = 1.0
            if at + 1 < count and starts[at + 1] >= size:
                later = 0.0
                for end in range(size):
                    later += matrices[state, end, at + 1] * after[end, at + 1]
            after[state, at] = evidence[state, at] * later * np.exp(-logs[at])
