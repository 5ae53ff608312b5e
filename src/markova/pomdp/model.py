"""The partially observable Markov decision process."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, Matrix, Seed, as_count, frozen
from markova.data.display import frame_of, number
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, as_path, read_text, suffix, writing_bytes
from markova.data.matrices import DENSE_STATES, as_law, dense
from markova.data.model import Model
from markova.mdp.dynamics import as_discount
from markova.mdp.model import MDP
from markova.pomdp import beliefs, cassandra_pomdp, pomdpx
from markova.pomdp.from_arrays import from_arrays
from markova.pomdp.particles import ParticleFilter
from markova.pomdp.process import Process
from markova.pomdp.simulation import Rule, sample
from markova.pomdp.solution import Solution
from markova.pomdp.solving import observed, solved

if TYPE_CHECKING:
    import polars as pl

    from markova.hmm.model import HMM


class POMDP(Model):
    """In state s, action a pays r(s, a) and leads to t, and then o is seen with probability P(o | a, t).

    Args:
        transitions: A list or dict with a matrix for each action, or a 3-D array, as for `MDP`.
        emissions: A matrix with a row for each state reached and a column for each observation, or one such
            matrix for each action.
        rewards: One a state, a table of states by actions, or one a transition, laid out as `transitions`.
        discount: From 0 to 1.
        start: The first belief: a state or a law. By default it is even.
        costs: Whether the `rewards` are costs, to be minimised. Values and bounds are then costs too.
        visible: For each state, the part of it that the agent always sees, as a list, a dict or a function.
        axes: The order of the axes of 3-D arrays: "asn" if the action comes first, or "san".
    """

    kind = "POMDP"

    def __init__(
        self,
        transitions: Any,
        emissions: Any,
        rewards: Any,
        *,
        discount: float,
        states: Any = None,
        actions: Any = None,
        observations: Any = None,
        start: Any = None,
        costs: bool = False,
        visible: Any = None,
        axes: str | None = None,
    ) -> None:
        parts = from_arrays(transitions, emissions, rewards, states, actions, observations, axes)
        self._process = Process.checked(*parts, discount, costs, start, visible)

    @classmethod
    def read(cls, path: PathLike, *, discount: float | None = None) -> Self:
        """From Cassandra's `.pomdp` format or from POMDPX. `discount` takes the place of the file's own."""
        return cls._from_text(read_text(path), as_path(path).name, discount)

    @property
    def states(self) -> Array:
        """The labels of the states."""
        return self._process.states.values

    @property
    def actions(self) -> Array:
        """The labels of the actions."""
        return self._process.actions.values

    @property
    def observations(self) -> Array:
        """The labels of the observations."""
        return self._process.observations.values

    @property
    def visible(self) -> Array | None:
        """The part of each state that the agent always sees, if there is one."""
        seen = self._process.visible
        return None if seen is None else seen.labels.values[seen.codes]

    @property
    def discount(self) -> float:
        """The weight of a reward that comes one step later."""
        return self._process.discount

    @property
    def costs(self) -> bool:
        """Whether rewards and values are costs."""
        return self._process.costs

    @property
    def start(self) -> Floats:
        """The first belief."""
        return frozen(self._process.start)

    @property
    def transitions(self) -> list[Matrix]:
        """A matrix of states by states for each action, sparse if it is large."""
        return self._by_action(self._process.transitions)

    @property
    def emissions(self) -> list[Matrix]:
        """A matrix of states reached by observations for each action, sparse if it is large."""
        return self._by_action(self._process.emissions)

    @property
    def rewards(self) -> Floats:
        """The mean reward of each state and action."""
        return frozen(self._process.rewards)

    def with_discount(self, discount: float) -> Self:
        """The same process with another discount."""
        return self._of(replace(self._process, discount=as_discount(discount)))

    def with_start(self, start: Any) -> Self:
        """The same process from another first belief."""
        return self._of(replace(self._process, start=as_law(start, self._process.states)))

    def update(self, belief: Any, action: Any, observation: Any, *, visible: Any = None) -> Floats:
        """The belief after an action and the observation that followed it.

        `visible` is the part of the new state that the agent sees, if the model has one.
        """
        step = beliefs.Step.of(self._process, action, observation, visible)
        return beliefs.updated(self._process, as_law(belief, self._process.states, "belief"), step)

    def reveal(self, belief: Any, visible: Any) -> Floats:
        """A belief, such as the start, once the agent has seen the visible part of the state."""
        return beliefs.revealed(self._process, as_law(belief, self._process.states, "belief"), visible)

    def particles(self, count: int = 1000, *, belief: Any = None, seed: Seed = None) -> ParticleFilter:
        """A particle filter that begins at a belief, by default the start."""
        law = self._process.start if belief is None else as_law(belief, self._process.states, "belief")
        return ParticleFilter(self._process, law, count, seed)

    def solve(
        self,
        *,
        seconds: float | None = 10,
        gap: float | None = None,
        method: str = "search",
        horizon: int | None = None,
    ) -> Solution:
        """A policy, with a lower and an upper bound on the best value at the start. Ctrl-C keeps it so far.

        Args:
            seconds: When to stop at the latest, or None for no limit. Compiling does not count.
            gap: Stop once the bounds are this close. By default 1e-3, times the largest reward if below 1.
            method: "search" improves both bounds at the beliefs that can be reached. "exact" is value
                iteration over all beliefs, for small models. "qmdp" and "fib" (the fast informed bound)
                are quick upper bounds, whose policies come with no promise.
            horizon: The number of steps to plan for.
        """
        found, history = solved(self._process, method, seconds, gap, horizon)
        return Solution(self, found, horizon and int(horizon), history)

    def sample(
        self, steps: int, *, policy: Any = "random", episodes: int = 1, start: Any = None, seed: Seed = None
    ) -> "pl.DataFrame":
        """Episodes under a solution, one action or "random": a row a step, with its hidden states."""
        process, steps = (
            (self if start is None else self.with_start(start))._process,
            as_count(steps, "steps", 1),
        )
        rule: Rule = None
        if isinstance(policy, Solution):
            if not all(
                np.array_equal(getattr(self, n), getattr(policy.pomdp, n)) for n in ("states", "actions")
            ):
                raise InputError("The policy was found for a model with other states or actions.")
            rule, steps = policy._found.policies, min(steps, policy.horizon or steps)
        elif policy in process.actions or not (isinstance(policy, str) and policy == "random"):
            rule = process.actions.index(policy, "action")
        return sample(process, rule, as_count(episodes, "episodes", 1), steps, seed)

    def mdp(self) -> MDP:
        """The same process with its state in view."""
        return observed(self._process)

    def hmm(self, action: Any) -> "HMM":
        """The observations while one action is repeated. Its first state is that after the first move."""
        from markova.hmm.emissions import Categorical
        from markova.hmm.model import HMM

        position = self._process.actions.index(action, "action")
        moves, sights = self._process.by_action[position]
        emissions = Categorical(dense(sights, "An HMM's emissions"), symbols=self._process.observations)
        return HMM(moves @ self._process.start, self.transitions[position], emissions, self._process.states)

    def write(self, path: PathLike) -> None:
        """Write a Cassandra `.pomdp` file."""
        if suffix(path) in (".pomdpx", ".xml"):
            raise InputError(f"POMDPX is only read, so {quoted(str(path))} cannot be written. Use .pomdp.")
        with writing_bytes(path) as stream:
            stream.writelines(f"{line}\n".encode() for line in cassandra_pomdp.as_lines(self._process))

    def summary(self) -> "pl.DataFrame":
        """A row for each state and action: its reward, its likeliest next state and observation."""
        return self._table(len(self.states))

    def _table(self, count: int) -> "pl.DataFrame":
        from markova.mdp.to_table import label_series

        process, size = self._process, len(self.states)
        states, actions = np.divmod(np.arange(min(count, size) * len(self.actions)), len(self.actions))
        moves = process.transitions[actions * size + states]
        reached = _likeliest(moves)
        sights = process.emissions[actions * size + moves.indices[reached]]
        seen = _likeliest(sights)
        return frame_of(
            {
                "state": label_series(process.states)[states],
                "action": label_series(process.actions)[actions],
                "cost" if self.costs else "reward": process.rewards[states, actions],
                "likeliest next": label_series(process.states)[moves.indices[reached]],
                "P(next)": moves.data[reached],
                "then likeliest seen": label_series(process.observations)[sights.indices[seen]],
                "P(seen)": sights.data[seen],
            }
        )

    def _by_action(self, stacked: Matrix) -> list[Matrix]:
        size = len(self.states)
        parts = [stacked[first : first + size] for first in range(0, stacked.shape[0], size)]
        return [part.toarray() if size * part.shape[1] <= DENSE_STATES**2 else part for part in parts]

    @classmethod
    def _from_text(cls, text: str, name: str, discount: float | None) -> Self:
        read = pomdpx.from_xml if pomdpx.is_xml(text) else cassandra_pomdp.from_text
        return cls._of(read(text, name, discount))

    @classmethod
    def _of(cls, process: Process) -> Self:
        model = cls.__new__(cls)
        model._process = process
        return model

    def _parts(self) -> dict[str, Any]:
        return self._process.parts()

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls._of(Process.checked(**parts))

    def _headline(self) -> str:
        sizes = [counted(len(getattr(self, f"{noun}s")), noun) for noun in ("state", "action", "observation")]
        return f"POMDP with {sizes[0]}, {sizes[1]} and {sizes[2]}, discount {number(self.discount, 6)}"

    def _preview(self) -> "pl.DataFrame":
        return self._table(len(self.states) if self.rewards.size <= 10_000 else 20)


def _likeliest(matrix: Matrix) -> Array:
    """The place of each row's largest entry in the arrays of a CSR matrix that has no empty row."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    return np.lexsort((-matrix.data, rows))[matrix.indptr[:-1]]
