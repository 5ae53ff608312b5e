import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose
from scipy import sparse

import markova as mk
from tests.mdp import worlds
from tests.mdp.worlds import METHODS, built, exact, optimum, random_arrays

every_method = pytest.mark.parametrize("method", METHODS)
SEEDS = 60


def check(solution, arrays, objective, discount, sign=1, tol=1e-6):
    best = optimum(arrays, objective, discount)
    attained = exact(arrays, solution.policy, objective, discount)
    slack = solution.error + 1e-11 * (
        1 + np.abs(best[np.isfinite(best)]).max(initial=0)
    )  # the oracle rounds too
    assert solution.error <= tol
    for one, other in [(sign * solution.values, best), (sign * solution.values, attained), (best, attained)]:
        assert_allclose(one, other, rtol=0, atol=slack)


@every_method
@pytest.mark.parametrize("tol", [0.3, 1e-7])
def test_discounted_bounds_hold_against_every_policy(method, tol):
    for seed in range(SEEDS):
        arrays, discount, costs = random_arrays(seed), [0, 0.5, 0.9, 0.99][seed % 4], seed % 3 == 0
        solution = built(arrays, discount, costs).solve(method=method, tol=tol)
        check(solution, arrays, "discounted", discount, -1 if costs else 1, tol)


@every_method
def test_total_bounds_hold_against_every_policy(method):
    kinds = set()
    for seed in range(2 * SEEDS):
        arrays, costs, tol = random_arrays(seed), seed % 3 == 0, [0.3, 1e-7][seed % 2]
        best, mdp = optimum(arrays, "total"), built(arrays, 1, costs)
        if not (best < np.inf).all() or np.isinf(np.delete(best, list(arrays[3]))).all():
            kinds.add("refused")
            with pytest.raises(mk.InputError, match=r"from state \d"):
                mdp.solve(method=method)
        else:
            kinds.add("dead end" if np.isinf(best).any() else "finite")
            check(mdp.solve(method=method, tol=tol), arrays, "total", 1, -1 if costs else 1, tol)
    assert kinds == {"refused", "dead end", "finite"}


def test_the_proof_that_counts_no_steps_holds_against_every_policy(monkeypatch):
    monkeypatch.setattr("markova.mdp.shortest_paths._proven_error", lambda bellman, tol: np.inf)
    test_total_bounds_hold_against_every_policy("auto")


def test_the_chance_of_crossing_a_large_slippery_lake():
    env = gymnasium.make("FrozenLake-v1", desc=generate_random_map(30, 0.9, seed=0))
    mdp = mk.MDP.from_gymnasium(env, discount=1)
    solution = mdp.solve()
    assert solution.error <= 1e-6
    chances = mdp.chain(solution).hitting_probability([899])
    assert_allclose(solution.values[:-1], chances[:-1], rtol=0, atol=solution.error + 1e-9)
    assert (mdp.with_discount(1 - 1e-7).solve().values <= solution.values + 2e-6).all()


@every_method
def test_average_bounds_hold_against_every_policy(method):
    multichain = 0
    for seed in range(SEEDS):
        arrays, costs, tol = random_arrays(seed), seed % 3 == 0, [0.3, 1e-7][seed % 2]
        solution = built(arrays, 0.5, costs).solve(method=method, objective="average", tol=tol)
        check(solution, arrays, "average", 1, -1 if costs else 1, tol)
        assert_allclose(
            solution.bias * (-1 if costs else 1), exact(arrays, solution.policy, "bias"), atol=1e-8
        )
        multichain += np.ptp(solution.gain) > 0.1
    assert multichain >= 3


def test_a_horizon_is_backward_induction():
    for seed in range(SEEDS):
        arrays, discount = random_arrays(seed), [0.8, 1][seed % 2]
        final = np.arange(len(arrays[1])) - 1.0
        later = np.array([arrays[3].get(state, value) for state, value in enumerate(final)])
        mdp = built(arrays, discount)
        solution = mdp.solve(horizon=4, final=final)
        for step in reversed(range(4)):
            moves = [worlds.under(arrays, policy) for policy in worlds.policies(arrays)]
            later = np.max([pay + discount * matrix @ later for matrix, pay in moves], axis=0)
            assert_allclose(solution.values[step], later, atol=1e-12)
        assert_allclose(mdp.evaluate(solution, final=final), solution.values, atol=1e-12)
        assert_allclose(solution.q_values.max(axis=2), solution.values, atol=1e-12)


def test_the_last_move_of_a_horizon_can_reach_the_goal():
    mdp = mk.MDP.from_grid("S.G", discount=1)
    assert [mdp.solve(horizon=moves).value for moves in (1, 2)] == [0, 1]


@every_method
def test_forest(method):
    solution = worlds.forest().solve(method=method)
    assert_allclose(solution.values, worlds.FOREST_VALUES, rtol=0, atol=solution.error)
    assert list(solution.policy) == ["wait"] * 3


@every_method
def test_russell_and_norvig(method):
    solution = worlds.four_by_three().solve(method=method, tol=1e-8)
    assert_allclose(
        [*solution.values[:3], solution.value], [0.811558, 0.867808, 0.917808, 0.705308], atol=5e-7
    )
    assert [solution.action(cell) for cell in [(2, 0), (2, 2), (1, 2), (0, 3)]] == ["up", "left", "up", None]


@every_method
def test_gambler_who_may_stake_nothing(method):
    mdp = worlds.gambler()
    solution = mdp.solve(method=method, tol=1e-10)
    values = dict(zip(mdp.states, solution.values, strict=True))
    assert_allclose([values[25], values[50], values[99]], [0.16, 0.4, 0.964332967], rtol=0, atol=1e-9)
    assert_allclose(mdp.evaluate(solution), solution.values, atol=1e-9)


def test_sutton_and_barto():
    top = [21.977485, 24.419428, 21.977485, 19.419428, 17.477485]
    assert_allclose(worlds.gridworld().solve(tol=1e-8).values[:5], top, rtol=0, atol=5e-7)
    assert_allclose(worlds.gridworld().evaluate("random")[:5], [3.3, 8.8, 4.4, 5.3, 1.5], atol=0.05)


def test_jacks_car_rental():
    assert_allclose(
        worlds.car_rental().solve(tol=1e-8).values[[0, -1]], [421.414063, 636.989607], rtol=0, atol=6e-7
    )


@every_method
def test_howards_taxicab(method):
    solution = worlds.taxicab().solve(objective="average", method=method)
    assert_allclose(solution.gain, 1588 / 119, rtol=0, atol=solution.error)
    assert list(solution.policy) == ["stand"] * 3
    assert_allclose(solution.q_values.max(axis=1), solution.bias, atol=1e-5)


@every_method
def test_a_periodic_chain_has_a_gain(method):
    solution = mk.MDP([[1, 0]], [1, 0], discount=1).solve(objective="average", method=method)
    assert_allclose([solution.gain, solution.bias], [[0.5, 0.5], [0.25, -0.25]], atol=1e-6)


@every_method
@pytest.mark.parametrize(("name", "value"), [("FrozenLake8x8-v1", 0.41464036), ("Taxi-v4", 18.8)])
def test_gymnasium(method, name, value):
    solution = mk.MDP.from_gymnasium(gymnasium.make(name), discount=0.99).solve(method=method, tol=1e-9)
    assert solution.values[0] == pytest.approx(value, abs=1e-8)


def test_policy_iteration_ends_on_ties_up_to_rounding():
    matrix = np.random.default_rng(0).dirichlet(np.ones(30), 30)
    twin = matrix * 3 / (matrix * 3).sum(axis=1, keepdims=True)
    rewards = np.linspace(0, 1, 30)[:, None] + [0.3, 0.1 + 0.2]
    solution = mk.MDP([matrix, twin], rewards, discount=0.999).solve(method="policy_iteration")
    assert len(solution.history) <= 3
    assert_allclose(
        solution.values, np.linalg.solve(np.eye(30) - 0.999 * matrix, rewards[:, 0]), rtol=0, atol=1e-6
    )


@pytest.mark.parametrize("discount", [0.999, 1])
def test_a_large_maze_in_any_numbering(discount):
    rng = np.random.default_rng(3)
    cells = rng.choice(list(".#X"), (40, 40), p=[0.8, 0.18, 0.02])
    cells[20, 20] = "G"
    mdp = mk.MDP.from_grid(["".join(row) for row in cells], discount=discount, step=-0.01, slip=0.3)
    order = rng.permutation(len(mdp.states))
    shuffled = mk.MDP.from_table(
        mdp.summary(), discount=discount, states=[str(state) for state in mdp.states[order]]
    )
    reference = mdp.solve(method="policy_iteration", tol=1e-8)
    finite = np.isfinite(reference.values)
    assert_allclose(reference.q_values.max(axis=1)[finite], reference.values[finite], atol=1e-8)
    for method in ("auto", "gauss_seidel", "modified_policy_iteration"):
        solution = shuffled.solve(method=method)
        assert_allclose(solution.values, reference.values[order], rtol=0, atol=solution.error + 1e-8)
        assert_allclose(shuffled.evaluate(solution), solution.values, rtol=0, atol=solution.error + 1e-9)


def test_threads_change_no_bit():
    rng = np.random.default_rng(0)
    rows = np.arange(0, 100_001, 5)
    parts = [(np.full(100_000, 0.2), rng.integers(20_000, size=100_000), rows) for _ in range(4)]
    matrices, rewards = [sparse.csr_array(part, (20_000, 20_000)) for part in parts], rng.random((20_000, 4))
    mdp = mk.MDP(matrices, rewards, discount=0.99)
    solution = mdp.solve()
    with mk.threads(1):
        assert np.array_equal(mdp.solve().values, solution.values)
    backup = (rewards + 0.99 * np.column_stack([matrix @ solution.values for matrix in matrices])).max(axis=1)
    assert_allclose(backup, solution.values, rtol=0, atol=2 * solution.error)


@every_method
def test_a_loop_that_earns_is_named(method):
    table = [("in", "go", "mill", 1, 0), ("mill", "turn", "shop", 1, 3), ("shop", "back", "mill", 1, -1)]
    mdp = mk.MDP.from_table([*table, ("shop", "leave", "out", 1, 0)], discount=1, terminal=["out"])
    with pytest.raises(mk.InputError, match=r"'mill' is unbounded.*earns for ever"):
        mdp.solve(method=method)


def test_rewards_that_cancel_and_a_missing_goal_are_named():
    with pytest.raises(mk.InputError, match=r"state 0 has no value.*cancel"):
        mk.MDP([[1, 0]], [1, -1], discount=1).solve()
    with pytest.raises(mk.InputError, match=r"cost from state 0 is unbounded.*terminal="):
        mk.MDP([[1, 0]], [1, 2], discount=1, costs=True).solve()


def test_a_dead_end_is_avoided_at_any_price():
    table = [("a", "dash", "goal", 0.999, 1), ("a", "dash", "pit", 0.001, 1), ("a", "walk", "goal", 1, 1e6)]
    rows = [dict(zip(["state", "action", "next", "p", "cost"], row, strict=True)) for row in table]
    rows.append({"state": "pit", "action": "walk", "next": "pit", "p": 1, "cost": 1e-9})
    solution = mk.MDP.from_table(rows, discount=1, terminal="goal").solve()
    assert solution.summary().rows() == [("a", "walk", 1e6), ("goal", None, 0), ("pit", "walk", np.inf)]


@every_method
def test_a_tolerance_below_rounding_is_an_error(method):
    with pytest.raises(mk.ConvergenceError, match="rounding"):
        worlds.forest().solve(method=method, tol=1e-30)


def test_a_slow_solver_stops_at_its_limit():
    swap = mk.MDP([[1, 0]], [1, 0], discount=1 - 1e-9)
    with pytest.raises(mk.ConvergenceError, match="50 iterations"):
        swap.solve(method="value_iteration", iterations=50)
    solution = swap.solve()
    assert solution.values[0] == pytest.approx(
        1 / (1 - swap.discount) / (1 + swap.discount), abs=solution.error
    )


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_default_tolerance_follows_the_rewards(scale):
    mdp = mk.MDP([worlds.WAIT, worlds.CUT], scale * np.array(worlds.FOREST_REWARDS), discount=0.96)
    assert_allclose(mdp.solve().values / scale, worlds.FOREST_VALUES, rtol=1e-7)


@pytest.mark.parametrize("discount", [0.9, 0.9999])
def test_deterministic_graphs_with_cycles(discount):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        targets, rewards = rng.integers(300, size=(2, 300)), rng.normal(size=(300, 2))
        solution = mk.MDP(list(targets), rewards, discount=discount, terminal=range(seed % 3)).solve()
        backup = (rewards + discount * solution.values[targets.T]).max(axis=1)
        assert_allclose(backup[seed % 3 :], solution.values[seed % 3 :], rtol=0, atol=1e-6 * (1 - discount))


@pytest.mark.parametrize("discount", [0.999, 1])
def test_solving_takes_at_most_three_times_the_models_memory(discount):
    def grid(side):
        return mk.MDP.from_grid(
            ["." * side] * (side - 1) + ["." * (side - 1) + "G"], discount=discount, step=-1, slip=0.2
        )

    grid(50).solve()  # compiling is not counted
    mdp = grid(150)
    size = sum(part.nbytes for part in mdp._parts().values() if isinstance(part, np.ndarray))
    tracemalloc.start()
    try:
        mdp.solve()
        assert size / 2 < tracemalloc.get_traced_memory()[1] < 3 * size
    finally:
        tracemalloc.stop()
