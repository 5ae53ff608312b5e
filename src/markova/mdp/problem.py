"""All that an MDP holds, and how it is saved."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Matrix, as_floats
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import DENSE_STATES, as_csr, as_law
from markova.mdp.choices import Choices
from markova.mdp.dynamics import Dynamics, as_discount
from markova.mdp.grid import ARROWS, Grid
from markova.mdp.pairs import STOP, Pairs
from markova.mdp.simulator import Simulator


@dataclass(eq=False)
class Problem:
    """Checked parameters, with the `choices` that the solvers read."""

    dynamics: Dynamics
    discount: float
    costs: bool = False
    start: Any = None  # a law, if one was given
    grid: Grid | None = None
    fitting: Fitting | None = None
    choices: Choices = field(init=False)

    def __post_init__(self) -> None:
        self.discount, self.costs = as_discount(self.discount), as_costs(self.costs)
        self.start = None if self.start is None else as_law(self.start, self.dynamics.states)
        self.choices = self.dynamics.choices(self.costs)

    def start_law(self, start: Any = None) -> Floats:
        """This start, or the model's, or an even one over the states that are not terminal."""
        if start is not None:
            return as_law(start, self.dynamics.states)
        weights = ~self.dynamics.terminal | self.dynamics.terminal.all()
        return weights / weights.sum() if self.start is None else self.start

    def simulator(self, start: Any = None) -> Simulator:
        """What episodes are drawn from."""
        return Simulator.of(self.dynamics, self.discount, self.start_law(start))

    def transitions(self, action: int) -> Matrix:
        """The matrix of one action. A state that lacks the action, or is terminal, has a row of zeros."""
        dynamics, count = self.dynamics, len(self.dynamics.states)
        pairs = np.flatnonzero(dynamics.pair_actions == action)
        rows = sparse.csr_array(
            (np.ones(len(pairs)), (dynamics.owners[pairs], pairs)), (count, len(dynamics.rewards))
        )
        return _shaped(rows @ dynamics.matrix())

    def induced(self, chances: Floats) -> tuple[Matrix, Labels, Floats]:
        """The chain under a policy, its states and its start.

        A terminal state stays put. Outcomes that end the episode elsewhere lead to one more state, "end".
        """
        dynamics, states, start = self.dynamics, self.dynamics.states, self.start_law()
        matrix = self.choices.mixed(chances).matrix + sparse.diags_array(dynamics.terminal.astype(float))
        ending = np.bincount(dynamics.owners, chances * dynamics.ending())
        if ending.any():
            name = "end"
            while name in states:
                name += "_"
            matrix = sparse.block_array(
                [[matrix, sparse.csr_array(ending[:, None])], [None, sparse.eye_array(1)]]
            )
            states, start = Labels([*states, name]), np.append(start, 0.0)
        return _shaped(matrix), states, start

    def parts(self) -> dict[str, Any]:
        """What a saved file holds."""
        parts = {part.name: getattr(self.dynamics, part.name) for part in fields(Dynamics)}
        grid = self.grid and tuple(self.grid)
        return (
            parts
            | {"discount": self.discount, "costs": self.costs, "start": self.start}
            | {"grid": grid, "fitting": self.fitting}
        )

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> "Problem":
        """The problem again, with every index checked, because kernels trust them."""
        pairs = restored_pairs(parts)
        count, outcomes = len(pairs.pair_actions), len(parts["targets"])
        offsets = indices(parts["offsets"], (count + 1,), 0, outcomes + 1)
        lengths = np.diff(offsets)
        if (
            offsets[0]
            or offsets[-1] != outcomes
            or lengths.min() < 0
            or lengths[pairs.pair_actions == STOP].any()
        ):
            raise InputError("its outcomes do not fit its actions")
        payoffs, terminated = (parts[name] for name in ("payoffs", "terminated"))
        dynamics = Dynamics(
            pairs.states,
            pairs.actions,
            pairs.first,
            pairs.pair_actions,
            numbers(parts["rewards"], (count,)),
            offsets,
            indices(parts["targets"], (outcomes,), 0, len(pairs.states)),
            numbers(parts["probabilities"], (outcomes,)),
            None if payoffs is None else numbers(payoffs, (outcomes,)),
            None if terminated is None else numbers(terminated, (outcomes,)) != 0,
        )
        grid = restored_grid(parts["grid"], pairs)
        return cls(dynamics, parts["discount"], parts["costs"], parts["start"], grid, parts["fitting"])


def as_costs(costs: Any) -> bool:
    """True or false."""
    if not isinstance(costs, bool | np.bool_):
        raise InputError(
            f"Give the costs in the place of the rewards, with costs=True, not costs={quoted(costs)}."
        )
    return bool(costs)


def restored_pairs(parts: dict[str, Any]) -> Pairs:
    """The pairs of a saved file."""
    states, actions = Labels.of(parts["states"]), Labels.of(parts["actions"], noun="action")
    count = len(parts["pair_actions"])
    first = indices(parts["first"], (len(states) + 1,), 0, count + 1)
    pairs = Pairs(states, actions, first, indices(parts["pair_actions"], (count,), STOP, len(actions)))
    sound = not first[0] and first[-1] == count and np.diff(first).min() > 0
    if not sound or np.diff(pairs.keys).min(initial=1) <= 0 or (np.diff(first)[pairs.terminal] > 1).any():
        raise InputError("its actions do not fit its states")
    return pairs


def restored_grid(saved: Any, pairs: Pairs) -> Grid | None:
    """The map of a saved file, if it has one."""
    if saved is None:
        return None
    cells, arrows = saved
    if cells.ndim != 2 or len(arrows) != len(pairs.actions) or not set(arrows) <= set(ARROWS):
        raise InputError("its map does not fit its actions")
    return Grid(indices(cells, cells.shape, -1, len(pairs.states)), arrows)


def indices(saved: Array, shape: tuple[int, ...], low: int, high: int) -> Array:
    """A saved array of this shape, with whole numbers from `low` up to `high`."""
    if saved.dtype.kind != "i" or saved.shape != shape or not ((low <= saved) & (saved < high)).all():
        raise InputError("it holds a position that is out of range")
    return np.require(saved, np.int32, ["C", "W"])


def numbers(saved: Any, shape: tuple[int, ...]) -> Floats:
    """A saved array of this shape."""
    if np.shape(saved) != shape:
        raise InputError("its arrays differ in length")
    return np.require(as_floats(saved, "it"), requirements="W")


def _shaped(matrix: Matrix) -> Matrix:
    return matrix.toarray() if matrix.shape[0] <= DENSE_STATES else as_csr(matrix)
