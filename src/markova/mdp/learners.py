"""Learn from episodes of an MDP, in compiled code, or of any discrete Gymnasium environment."""

import math
from numbers import Real
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Seed, as_count, as_floats
from markova.data.errors import InputError, quoted
from markova.data.progress import progress
from markova.engines.draws import streams
from markova.mdp.control import AVERAGE, VISITS, Rule, train_on_environment, train_on_model
from markova.mdp.dynamics import as_discount
from markova.mdp.environments import Stepper, grid_of
from markova.mdp.learning import Learning, Record
from markova.mdp.model import MDP
from markova.mdp.pairs import Pairs
from markova.mdp.policies import as_chances
from markova.mdp.prediction import learn_values
from markova.mdp.sampling import MOST_ROWS
from markova.mdp.simulator import Simulator, policy_tables, rollouts


def q_learning(
    source: Any,
    *,
    episodes: int = 10_000,
    steps: int = 1000,
    discount: float | None = None,
    learning_rate: float | None = None,
    exploration: Any = None,
    initial: float = 0.0,
    seed: Seed = 0,
) -> Learning:
    """Learn the best policy by moving Q(s, a) toward r + γ max Q(next, ·) (Watkins, 1989).

    Args:
        source: An MDP, or a Gymnasium environment with discrete observations and actions.
        steps: The most steps of an episode. One that is cut short is not taken to have ended.
        discount: The MDP's by default. An environment has none, so it needs one.
        learning_rate: A constant. By default it falls with each pair's visits, and estimates are averaged.
        exploration: The chance of a random action: one number, or one an episode. By default it falls from 1
            to 0 over the run.
        initial: The first estimate. A hopeful one makes the learner try everything.
    """
    run = _Run("q_learning", source, episodes, steps, discount, learning_rate, seed)
    return run.control(exploration, initial)


def sarsa(
    source: Any,
    *,
    episodes: int = 10_000,
    steps: int = 1000,
    discount: float | None = None,
    learning_rate: float | None = None,
    exploration: Any = None,
    initial: float = 0.0,
    seed: Seed = 0,
) -> Learning:
    """Like `q_learning`, toward r + γ Q(next, a') for the action a' that is taken next.

    So it learns the best policy for an agent that keeps exploring (Rummery and Niranjan, 1994).
    """
    return _Run("sarsa", source, episodes, steps, discount, learning_rate, seed).control(exploration, initial)


def td_lambda(
    source: Any,
    policy: Any,
    *,
    trace: float = 0.8,
    episodes: int = 10_000,
    steps: int = 1000,
    discount: float | None = None,
    learning_rate: float | None = None,
    seed: Seed = 0,
) -> Learning:
    """Estimate a policy's values by TD(λ) in its forward view, with λ = `trace` (Sutton, 1988).

    After each episode, every state visited moves toward its λ-return. The options are those of `q_learning`.
    """
    run = _Run("td_lambda", source, episodes, steps, discount, learning_rate, seed)
    return run.predict(policy, _as_share(trace, "trace"))


def monte_carlo(
    source: Any,
    policy: Any,
    *,
    episodes: int = 10_000,
    steps: int = 1000,
    discount: float | None = None,
    seed: Seed = 0,
) -> Learning:
    """Estimate a policy's values as the mean return after each state's first visit in an episode."""
    return _Run("monte_carlo", source, episodes, steps, discount, None, seed).predict(policy, 1.0)


class _Run:
    """The checked options of one run. Inside it, costs are negative rewards."""

    def __init__(
        self, method: str, source: Any, episodes: Any, steps: Any, discount: Any, rate: Any, seed: Seed
    ) -> None:
        self.method, self.stream = method, streams(seed, 1)[0]
        self.episodes, self.steps = as_count(episodes, "episodes", 1), as_count(steps, "steps", 1)
        if max(self.episodes, self.steps) > MOST_ROWS:
            raise InputError(f"There can be at most {MOST_ROWS:,} episodes, and as many steps in one.")
        self.rate = 0.0 if rate is None else _as_share(rate, "learning_rate")
        if rate is not None and not self.rate:
            raise InputError("learning_rate must be above 0.")
        self.world: Simulator | Stepper
        self.pairs: Pairs
        if isinstance(source, MDP):
            problem = (source if discount is None else source.with_discount(discount))._problem
            self.pairs, self.discount, self.costs, self.grid = (
                problem.dynamics,
                problem.discount,
                problem.costs,
                problem.grid,
            )
            world = problem.simulator()
            self.world = world._replace(rewards=self._signed(world.rewards))
        else:
            self.world = Stepper(source, self.stream)
            if discount is None:
                raise InputError(
                    "An environment has no discount of its own. Give one, such as discount=0.99."
                )
            self.pairs, self.discount, self.costs = self.world.pairs, as_discount(discount), False
            self.grid = grid_of(source, self.pairs)

    def control(self, exploration: Any, initial: Any) -> Learning:
        if not isinstance(initial, Real) or not math.isfinite(initial):
            raise InputError(f"initial must be a finite number, not {quoted(initial)}.")
        table = np.zeros((len(self.pairs.pair_actions), 3))
        table[:, :VISITS] = self._signed(np.array(float(initial)))
        rule = Rule(self.discount, self.method == "sarsa", self.rate)
        train: Any = train_on_model if isinstance(self.world, Simulator) else train_on_environment
        with progress("Learning", self.episodes) as advance:
            plan = (rule, self._chances(exploration), self.steps, self.stream, advance)
            returns, lengths = train(self.world, self.pairs.first, table, *plan)
        return self._result(table, returns, lengths, None)

    def predict(self, policy: Any, trace: float) -> Learning:
        plan = (
            policy_tables(self.pairs, as_chances(policy, self.pairs)),
            self.episodes,
            self.steps,
            self.stream,
        )
        batches = (
            rollouts(self.world, *plan) if isinstance(self.world, Simulator) else self.world.rollouts(*plan)
        )
        table, seen = np.zeros((len(self.pairs.states), 3)), np.zeros(len(self.pairs.states), np.bool_)
        rule, found = (self.discount, trace, self.rate, self.method == "monte_carlo"), []
        with progress("Learning", self.episodes) as advance:
            for offsets, states, _, rewards, following, ends in batches:
                targets, results = np.empty(len(states)), tuple(np.zeros((2, len(offsets) - 1)))
                learn_values(offsets, states, rewards, following, ends, table, *rule, seen, targets, *results)
                found.append((*results, np.diff(offsets)))
                advance(len(offsets) - 1)
        returns, curve, lengths = map(np.concatenate, zip(*found, strict=True))
        return self._result(table, returns, lengths, self._signed(curve))

    def _chances(self, exploration: Any) -> Floats:
        if exploration is None:
            return np.linspace(1, 0, self.episodes) ** 2
        chances = as_floats(exploration, "exploration")
        if chances.shape not in ((), (self.episodes,)) or not ((chances >= 0) & (chances <= 1)).all():
            raise InputError(
                f"exploration must be a probability, or one for each of {self.episodes:,} episodes."
            )
        return np.broadcast_to(chances, self.episodes).copy()

    def _result(self, table: Floats, returns: Floats, lengths: Any, curve: Floats | None) -> Learning:
        visits = table[:, VISITS].astype(np.int64)
        estimates = np.where(visits > 0, self._signed(table[:, AVERAGE]), np.nan)
        model = (self.pairs, self.discount, self.costs, self.grid)
        return Learning(Record(self.method, *model, estimates, visits, self._signed(returns), lengths, curve))

    def _signed(self, values: Floats) -> Floats:
        return 0.0 - values if self.costs else values


def _as_share(value: Any, name: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {quoted(value)}.")
    return float(value)
