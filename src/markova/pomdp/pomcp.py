"""Online planning by Monte Carlo tree search over histories (Silver and Veness, 2010)."""

import math
import random
from collections.abc import Callable, Hashable
from time import perf_counter
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Seed, as_count, as_generator
from markova.data.errors import InputError, counted, quoted
from markova.data.labels import Labels
from markova.mdp.dynamics import as_discount
from markova.pomdp.clock import as_limit

_TRIES = 20  # simulated steps for each particle wanted
_REPLAYS = (1, 10, 100)  # how many times the usual particles each replay of the history has


class _Node:
    """A history: how often each action was tried after it, and its mean return."""

    __slots__ = ("children", "counts", "means", "visits")

    def __init__(self, actions: int) -> None:
        self.visits, self.counts, self.means = 0, [0] * actions, [0.0] * actions
        self.children: dict[tuple[int, Hashable], _Node] = {}


class POMCP:
    """Chooses each action when it is needed, for a model that exists only as a simulator. It proves nothing.

    Args:
        step: `step(state, action, random)` gives (next state, observation, reward), and may add whether the
            episode has ended. It must leave `state` as it is. `random` is a NumPy generator.
        start: `start(random)` draws a first state.
        actions: The list of actions.
        discount: From 0 to 1.
        depth: How many steps to look ahead. By default, until the discount has shrunk to 1%.
        exploration: The weight of the bonus for actions seldom tried. By default, the range of the returns.
        rollout: `rollout(state, random)` picks the actions beyond the tree. By default they are random.
        value: `value(state)` estimates the return beyond the tree, in place of a rollout.
        particles: How many states stand for the belief.
    """

    def __init__(
        self,
        step: Callable[[Any, Any, np.random.Generator], tuple[Any, ...]],
        start: Callable[[np.random.Generator], Any],
        *,
        actions: Any,
        discount: float,
        depth: int | None = None,
        exploration: float | None = None,
        rollout: Callable[[Any, np.random.Generator], Any] | None = None,
        value: Callable[[Any], float] | None = None,
        particles: int = 1000,
        seed: Seed = None,
    ) -> None:
        if not callable(step) or not callable(start):
            raise InputError("POMCP needs two functions: step(state, action, random) and start(random).")
        self._labels, self._discount = Labels.of(actions, noun="action"), as_discount(discount)
        if not len(self._labels):
            raise InputError("POMCP needs at least one action.")
        if depth is None and self._discount == 1:
            raise InputError("At discount 1, say how many steps to look ahead with depth=.")
        usual = math.ceil(math.log(0.01, self._discount)) if 0 < self._discount < 1 else 1
        self._depth = usual if depth is None else as_count(depth, "depth", 1)
        self._exploration = None if exploration is None else as_limit(exploration, "exploration")
        self._step, self._start, self._rollout, self._value = step, start, rollout, value
        self._actions, self._count = list(self._labels), as_count(particles, "particles", 1)
        self._random = as_generator(seed)
        self._choose = random.Random(int(self._random.integers(2**63))).choice  # far quicker for one draw
        self._particles = [start(self._random) for _ in range(self._count)]
        self._root, self._worst, self._best = _Node(len(self._actions)), math.inf, -math.inf
        self._history: list[tuple[Any, Hashable]] = []

    @property
    def particles(self) -> list[Any]:
        """States drawn from the current belief."""
        return list(self._particles)

    @property
    def values(self) -> Floats:
        """The mean simulated return of each action from here, or NaN for one that was never tried."""
        return np.where(self._root.counts, self._root.means, np.nan)

    def action(self, *, simulations: int | None = None, seconds: float | None = None) -> Any:
        """Search from the current belief, for 1,000 simulations or as given, and return the best action."""
        deadline = math.inf if seconds is None else perf_counter() + as_limit(seconds, "seconds")
        usual = 1000 if deadline == math.inf else 2**62
        for _ in range(usual if simulations is None else as_count(simulations, "simulations", 1)):
            self._simulate(self._choose(self._particles))
            if perf_counter() >= deadline:
                break
        return self._actions[int(np.nanargmax(self.values))]

    def update(self, action: Any, observation: Hashable) -> None:
        """Move on after a real step, keeping what the tree knows of it.

        If no particle explains the observation, the history is replayed with ever more.
        """
        position = self._labels.index(action, "action")
        history = [*self._history, (action, observation)]
        particles = self._filtered(self._particles, action, observation, self._count)
        for factor in _REPLAYS:
            if not particles:
                particles = [self._start(self._random) for _ in range(factor * self._count)]
                for past, seen in history:
                    particles = particles and self._filtered(particles, past, seen, factor * self._count)
        if not particles:
            raise InputError(
                f"The simulator never went on with the observation {quoted(observation)} after this history, "
                f"even from {_REPLAYS[-1] * self._count:,} first states. Observations must repeat exactly, "
                "so round those that are real numbers."
            )
        self._particles, self._history = particles[: self._count], history
        self._root = self._root.children.get((position, observation)) or _Node(len(self._actions))

    def __repr__(self) -> str:
        return (
            f"POMCP with {counted(len(self._actions), 'action')}, after {counted(len(self._history), 'step')}"
        )

    def _moved(self, state: Any, action: Any) -> tuple[Any, ...]:
        outcome = self._step(state, action, self._random)
        if type(outcome) is not tuple or len(outcome) not in (3, 4):
            raise InputError(f"step must return (next state, observation, reward), not {quoted(outcome)}.")
        return outcome if len(outcome) == 4 else (*outcome, False)

    def _filtered(self, particles: list[Any], action: Any, observation: Hashable, count: int) -> list[Any]:
        found = []
        for _ in range(_TRIES * count):
            state, seen, _, ended = self._moved(self._choose(particles), action)
            if seen == observation and not ended:
                found.append(state)
                if len(found) == count:
                    break
        return found

    def _simulate(self, state: Any) -> None:
        node, total = self._root, 0.0
        path: list[tuple[_Node, int, float]] = []
        while True:
            action = self._selected(node)
            state, seen, reward, ended = self._moved(state, self._actions[action])
            path.append((node, action, reward))
            if ended or len(path) == self._depth:
                break
            try:
                node = node.children[action, seen]
            except TypeError:
                raise InputError(
                    f"An observation must be text, a number or a tuple, not {quoted(seen)}."
                ) from None
            except KeyError:
                node.children[action, seen] = _Node(len(self._actions))
                total = self._beyond(state, self._depth - len(path))
                break
        for node, action, reward in reversed(path):
            total = reward + self._discount * total
            node.visits += 1
            node.counts[action] += 1
            node.means[action] += (total - node.means[action]) / node.counts[action]
        if not math.isfinite(total):
            raise InputError(f"A simulated return was {total}. Rewards and values must be finite numbers.")
        self._worst, self._best = min(self._worst, total), max(self._best, total)

    def _selected(self, node: _Node) -> int:
        """Each action once, and then the highest upper confidence bound."""
        if node.visits < len(node.counts):
            return node.visits
        weight = (self._best - self._worst or 1.0) if self._exploration is None else self._exploration
        bonus = weight * math.sqrt(math.log(node.visits))
        scores = [mean + bonus / count**0.5 for mean, count in zip(node.means, node.counts, strict=True)]
        return scores.index(max(scores))

    def _beyond(self, state: Any, steps: int) -> float:
        if self._value is not None:
            return self._value(state)
        total, weight = 0.0, 1.0
        for _ in range(steps):
            action = self._rollout(state, self._random) if self._rollout else self._choose(self._actions)
            state, _, reward, ended = self._moved(state, action)
            total, weight = total + weight * reward, weight * self._discount
            if ended:
                break
        return total
