"""Solving MDPs to a proven error of 1e-6, beside QuantEcon, Storm and value iteration in plain SciPy.

Each side builds its model once and only solving is timed, because Storm's Python builder is much slower than
its solver. Each job keeps the fastest peers and methods for it.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import stormpy
from quantecon.markov import DiscreteDP
from scipy import sparse

import markova as mk
from benchmarks.harness import Job

TOL = 1e-6


class World(NamedTuple):
    matrices: list[Any]  # one an action
    rewards: np.ndarray
    discount: float
    terminal: list[int] | None = None  # these stay put and pay nothing, for the peers

    def by_pair(self) -> Any:
        """A row for each state and action."""
        states, actions = self.rewards.shape
        if not sparse.issparse(self.matrices[0]):
            return np.stack(self.matrices, axis=1).reshape(-1, states)
        return sparse.vstack(self.matrices, "csr")[np.arange(states * actions).reshape(actions, -1).T.ravel()]

    def shuffled(self) -> "World":
        order = np.random.default_rng(1).permutation(len(self.rewards))
        terminal = self.terminal and np.argsort(order)[self.terminal].tolist()
        matrices = [matrix[order][:, order].sorted_indices() for matrix in self.matrices]
        return World(matrices, self.rewards[order], self.discount, terminal)


def random_sparse(states: int = 100_000, actions: int = 8, successors: int = 10) -> World:
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(states, dtype=np.int32), successors)
    matrices = []
    for _ in range(actions):
        cells = rows, rng.integers(states, size=len(rows), dtype=np.int32)
        matrices.append(
            sparse.csr_array((rng.dirichlet(np.ones(successors), states).ravel(), cells), (states, states))
        )
    return World(matrices, rng.random((states, actions)), 0.99)


def grid(side: int = 500) -> World:
    """A move costs 1 and slips to each side with 0.1, until the last corner is reached."""
    states = np.arange(side * side, dtype=np.int32)
    row, column = np.divmod(states, side)
    moves = [
        np.clip(row + down, 0, side - 1) * side + np.clip(column + right, 0, side - 1)
        for down, right in [(-1, 0), (0, 1), (1, 0), (0, -1)]
    ]
    rewards = np.full((len(states), 4), -1.0)
    rewards[-1] = 0
    for move in moves:
        move[-1] = states[-1]
    chances = np.repeat([0.8, 0.1, 0.1], len(states))
    targets = [np.concatenate([moves[a], moves[a - 1], moves[a - 3]]) for a in range(4)]
    matrices = [sparse.csr_array((chances, (np.tile(states, 3), columns))) for columns in targets]
    return World(matrices, rewards, 0.999)


def dense(states: int = 1000, actions: int = 20) -> World:
    rng = np.random.default_rng(0)
    return World(list(rng.dirichlet(np.ones(states), (actions, states))), rng.random((states, actions)), 0.99)


def taxi() -> World:
    """With one more state for an episode that is over."""
    table = gymnasium.make("Taxi-v4").unwrapped.P
    matrices, rewards = np.zeros((6, 501, 501)), np.zeros((501, 6))
    matrices[:, 500, 500] = 1
    for state, action in np.ndindex(500, 6):
        ((_, target, rewards[state, action], over),) = table[state][action]
        matrices[action, state, 500 if over else target] = 1
    return World([sparse.csr_array(matrix) for matrix in matrices], rewards, 0.99)


def markova(world: World) -> Callable[[], Any]:
    mdp = mk.MDP(world.matrices, world.rewards, discount=world.discount)
    return lambda: mdp.solve(tol=TOL).values


def quantecon(world: World, method: str) -> Callable[[], Any]:
    (states, actions), matrix = world.rewards.shape, world.by_pair()
    model = DiscreteDP(
        world.rewards.ravel(), matrix, world.discount, *np.divmod(np.arange(states * actions), actions)
    )
    return lambda: model.solve(method, epsilon=TOL, max_iter=10**6).v


def storm(world: World) -> Callable[[], Any]:
    (states, actions), cells = world.rewards.shape, sparse.coo_array(world.by_pair())
    builder = stormpy.datastructures.SparseMatrixBuilder[float](*cells.shape, cells.nnz, True, True, states)
    builder.add_next_values(
        cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), range(0, states * actions, actions)
    )
    labels = stormpy.models.StateLabeling(states)
    labels.add_label("init")
    labels.add_label_to_state("init", 0)
    rewards = stormpy.models.SparseRewardModel[float](None, world.rewards.ravel().tolist())
    parts = stormpy.models.SparseModelComponents[float](builder.build(), labels, {"": rewards})
    model, environment = stormpy.models.SparseMdp[float](parts), stormpy.Environment()
    settings = environment.solver().min_max()
    settings.precision, settings.relative_termination_criterion = stormpy.Rational(TOL), False
    question = stormpy.parse_property(f"Rmax=? [ Cdiscount={world.discount} ]")
    return lambda: stormpy.model_checking(model, question, environment=environment, extract_scheduler=True)


def scipy_iteration(world: World) -> Callable[[], Any]:
    """Value iteration, stopped and centred by MacQueen's bounds."""
    matrix = (
        sparse.vstack(world.matrices, "csr")
        if sparse.issparse(world.matrices[0])
        else np.vstack(world.matrices)
    )
    matrix, rewards, ahead = (
        world.discount * matrix,
        world.rewards.T.copy(),
        world.discount / (1 - world.discount),
    )

    def solve() -> Any:
        values = np.zeros(rewards.shape[1])
        while True:
            q = rewards + (matrix @ values).reshape(rewards.shape)
            change, values = (best := q.max(axis=0)) - values, best
            if ahead * ((high := change.max()) - (low := change.min())) <= TOL:
                return values + ahead * (low + high) / 2, q.argmax(axis=0)

    return solve


PEERS = {
    "QuantEcon, modified policy iteration": partial(quantecon, method="mpi"),
    "QuantEcon, value iteration": partial(quantecon, method="vi"),
    "Storm": storm,
    "SciPy value iteration": scipy_iteration,
}


def agree(ours: Any, theirs: Any) -> bool:
    theirs = (
        theirs[0]
        if isinstance(theirs, tuple)
        else theirs.get_finite_value_vector()
        if hasattr(theirs, "get_scheduler")
        else theirs
    )
    return bool(np.abs(ours - np.array(theirs, float)).max() <= 2 * TOL)


def job(name: str, make: Callable[[], World], *peers: str) -> Job:
    """Models are built on first use, so that a job that is left out costs nothing."""
    world = cache(make)

    def side(build: Callable[[World], Callable[[], Any]]) -> Callable[[], Any]:
        built = cache(lambda: build(world()))
        return lambda: built()()

    return Job(name, side(markova), {peer: side(PEERS[peer]) for peer in peers}, agree)


def jobs() -> Iterator[Job]:
    modified, plain = "QuantEcon, modified policy iteration", "SciPy value iteration"
    yield job("Random sparse, 1e5 states, 8 actions", random_sparse, modified, plain)
    yield job("500x500 grid", grid, "Storm", plain)
    yield job("500x500 grid, states shuffled", lambda: grid().shuffled(), "Storm")
    yield job("60x60 grid", partial(grid, 60), "Storm", plain)
    yield job("Dense, 1,000 states, 20 actions", dense, modified, plain)
    yield job("Taxi", taxi, "Storm", "QuantEcon, value iteration", plain)
    yield job("Taxi, states shuffled", lambda: taxi().shuffled(), "Storm", plain)
