"""A belief as a sample of states."""

from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed, as_count, as_generator
from markova.data.errors import counted
from markova.engines.draws import alias_tables, draw_each
from markova.pomdp.beliefs import Step, likelihoods, updated
from markova.pomdp.process import Process


class ParticleFilter:
    """Particles that move by the model, and are drawn again by how well they explain each observation.

    When none explains one, the filter replays exactly the steps since it last knew the exact belief, and
    draws new particles from that. So it refuses only what the model forbids, and is then left as it was.
    """

    def __init__(self, process: Process, belief: Floats, count: int, seed: Seed) -> None:
        self._process, self._random = process, as_generator(seed)
        self._moves, self._count = alias_tables(process.transitions), as_count(count, "count", 1)
        self._known, self._recoveries = belief, 0
        self._since: list[Step] = []
        self._particles = self._resampled(belief)

    @property
    def particles(self) -> Array:
        """The state of each particle."""
        return self._process.states.values[self._particles]

    @property
    def belief(self) -> Floats:
        """The share of the particles in each state."""
        return np.bincount(self._particles, minlength=len(self._known)) / self._count

    @property
    def recoveries(self) -> int:
        """How often no particle explained an observation. If it is often, use more."""
        return self._recoveries

    def update(self, action: Any, observation: Any, *, visible: Any = None) -> Floats:
        """Take in one step, and return the new belief."""
        process, size = self._process, len(self._known)
        step = Step.of(process, action, observation, visible)
        moved = draw_each(self._moves, step.action * size + self._particles, self._random)
        weights = np.bincount(moved, minlength=size) * likelihoods(process, step)
        if weights.any():
            self._since.append(step)
        else:
            weights = self._known
            for past in [*self._since, step]:
                weights = updated(process, weights, past)
            self._known, self._since, self._recoveries = weights, [], self._recoveries + 1
        self._particles = self._resampled(weights)
        return self.belief

    def __repr__(self) -> str:
        return f"ParticleFilter with {counted(self._count, 'particle')}"

    def _resampled(self, weights: Floats) -> Integers:
        """Systematic resampling: each state gets its share of the particles, to within one."""
        states = np.flatnonzero(weights)
        marks = (np.arange(self._count) + self._random.random()) / self._count
        return states[np.searchsorted(np.cumsum(weights[states] / weights.sum())[:-1], marks, "right")]
