"""Starts for EM. Each is a guess at every step's state, turned into parameters by one M step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.matrices import dense
from markova.engines.counts import count_pairs
from markova.engines.trellis import best_paths
from markova.hmm.clusters import k_means, standardised
from markova.hmm.moves import Constant
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan


@dataclass
class Starts:
    """Makes starts that keep the zeros and the fixed parameters of `template`."""

    template: Parameters
    data: Observed
    plan: Plan
    ordered: bool  # the states are passed through in their order

    def fresh(self, number: int, generator: np.random.Generator) -> Parameters:
        """States may differ in level, in spread, in what surrounds a step or in time; starts try each."""

        if self.data.known is not None and number % 2 == 0:
            return self._from(self.data.known, generator, plain=number == 0)
        if self.ordered and number % 4 < 3:
            return self._from(self._in_turn(generator if number else None), generator, plain=number == 0)
        states, points, kind = len(self.template.start), self._points, number % 6
        if number == 1:
            ranks = np.argsort(points @ np.linalg.svd(points, full_matrices=False)[2][0], kind="stable")
            guess = np.argsort(ranks) * states // len(ranks)
        elif kind in (2, 4):
            guess = k_means(self._smoothed(generator, spread=kind == 4), states, generator)
        elif kind == 5:  # for states that alternate
            guess = k_means(
                np.hstack([points, np.roll(points, generator.choice([-1, 1]), axis=0)]), states, generator, 1
            )
        else:
            guess = k_means(points, states, generator, rounds=4 if kind == 0 else 0)
        return self._from(self._matched(guess), generator, plain=number < 2)

    def neighbours(self, parameters: Parameters, generators: list[np.random.Generator]) -> list[Parameters]:
        """Starts in which one state has joined the most similar other, and been given part of a third."""
        states, points = len(self.template.start), self._points
        path = best_paths(parameters.trellis(self.data))[0]
        sizes = np.bincount(path, minlength=states) + 1.0
        scores = np.maximum(parameters.emissions.scores(self._x), -1e100)
        fits = np.column_stack([np.bincount(path, own, states) for own in scores.T])
        losses = np.abs(fits.diagonal()[:, None] - fits) + np.diag(np.full(states, np.inf))
        spreads = np.bincount(path, (points**2).sum(axis=1), states)
        spreads -= sum(np.bincount(path, own, states) ** 2 for own in points.T) / sizes
        starts = []
        for generator in generators:
            dropped = np.argsort(losses.min(axis=1))[min(generator.geometric(0.5), states) - 1]
            guess = np.where(path == dropped, losses[dropped].argmin(), path)
            split = np.argsort(-spreads)[min(generator.geometric(max(0.25, 1 / states)), states) - 1]
            if len(own := np.flatnonzero(guess == split)):
                guess[self._part(own, generator)] = dropped
            starts.append(self._from(guess, generator, plain=generator.random() < 0.5))
        return starts

    def _part(self, steps: Integers, generator: np.random.Generator) -> Integers:
        """Some of a state's steps: the later ones, or those alike in themselves or their surroundings."""
        way = generator.integers(4)
        if way == 0:
            return steps[generator.integers(len(steps)) :]
        view = self._points if way > 1 else self._smoothed(generator, generator.random() < 0.3)
        return steps[k_means(view[steps], 2, generator, int(generator.integers(2)) * 4) == 1]

    def _from(self, guess: Integers, generator: np.random.Generator, plain: bool) -> Parameters:
        (start, moves, emissions), states = self.template, len(self.template.start)
        if self.data.known is not None:
            guess = np.where(self.data.known < 0, guess, self.data.known)
        # A little of every step in every state leaves no probability at zero, where EM would keep it.
        doubt = (
            (0.1 if self.data.rows is not None else 1e-4) if plain else 10 ** generator.uniform(-3.5, -0.3)
        )
        weights = np.vstack([np.eye(states) * (1 - doubt) + doubt / states, np.full(states, doubt / states)])[
            guess
        ]
        if self.plan.moving:
            counts = dense(count_pairs(guess, self.data.offsets, states)) + 0.5
            counts /= counts.sum(axis=1, keepdims=True)
            if not plain:
                share = generator.random()
                counts = share * counts + (1 - share) * (
                    generator.dirichlet(np.ones(states), states) + np.eye(states) * generator.exponential()
                )
            counts *= self._allowed
            moves = Constant.of(counts / counts.sum(axis=1, keepdims=True))
        if self.plan.start == "free" and not plain:
            start = start * generator.exponential(size=states) ** 2
        seeded = emissions.seeded(self._x, weights, generator).keeping_zeros(emissions)
        return Parameters(start / start.sum(), moves, seeded)

    def _matched(self, guess: Integers) -> Integers:
        """Clusters take the numbers of the labels that they most agree with."""
        if self.data.known is None:
            return guess
        from scipy.optimize import linear_sum_assignment

        states, seen = len(self.template.start), self.data.known >= 0
        agreement = np.bincount(guess[seen] * states + self.data.known[seen], minlength=states**2)
        return linear_sum_assignment(-agreement.reshape(states, states))[1][guess]

    def _in_turn(self, generator: np.random.Generator | None) -> Integers:
        """Each sequence is cut into a piece for each state: even pieces, or at random shares."""
        states, offsets = len(self.template.start), self.data.offsets
        lengths = np.diff(offsets)
        place = (np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths) + 0.5) / np.repeat(
            lengths, lengths
        )
        shares = np.full(states, 1 / states) if generator is None else generator.dirichlet(np.full(states, 2))
        return np.searchsorted(np.cumsum(shares)[:-1], place)

    def _smoothed(self, generator: np.random.Generator, spread: bool) -> Floats:
        """Moving averages, over a random window, of the points or of their size."""
        points = np.abs(self._points) if spread else self._points
        reach = int(np.exp(generator.uniform(0, np.log(max(len(points) / 20, 2)))))
        sums, steps = np.cumsum(np.vstack([points[:1] * 0, points]), axis=0), np.arange(len(points))
        low, high = np.maximum(steps - reach, 0), np.minimum(steps + reach + 1, len(points))
        return (sums[high] - sums[low]) / (high - low)[:, None]

    @cached_property
    def _x(self) -> Floats:
        return self.data.x()

    @cached_property
    def _points(self) -> Floats:
        return standardised(self.template.emissions.profile(self._x))

    @cached_property
    def _allowed(self) -> Flags:
        return dense(self.template.moves.matrix()) > 0
