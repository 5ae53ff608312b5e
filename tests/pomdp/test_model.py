import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk
from tests.pomdp.problems import TIGER_VALUE, random_pomdp, tiger


def test_every_form_of_arrays_gives_the_same_model():
    pomdp = tiger()
    moves, sights, rewards = np.array(pomdp.transitions), np.array(pomdp.emissions), pomdp.rewards
    by_name = {a: {s: dict(enumerate(row)) for s, row in enumerate(own)} for a, own in enumerate(sights)}
    for forms in (
        (moves, sights, rewards),
        (moves.swapaxes(0, 1), sights.swapaxes(0, 1), rewards),
        (list(map(sparse.csr_array, moves)), list(map(sparse.coo_array, sights)), rewards),
        (list(moves), by_name, np.repeat(rewards.T[:, :, None], 2, axis=2)),
    ):
        other = mk.POMDP(*forms, discount=0.95)
        for name in ("transitions", "emissions", "rewards"):
            assert_allclose(getattr(other, name), getattr(pomdp, name))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"emissions": [[0.9, 0.2], [0.1, 0.8]]}, "looks transposed"),
        ({"emissions": np.ones((3, 1))}, "emissions of 0"),
        ({"emissions": np.full((2, 2, 2), 0.5)}, "reads both ways"),
        ({"transitions": [[[1.5, -0.5], [0, 1]]] * 2}, "is -0.5"),
        ({"rewards": [0, np.nan]}, "state 1 is nan"),
        ({"visible": ["a"]}, "each of the 2 states"),
        ({"discount": 2}, "discount"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    good = {"transitions": [np.eye(2)] * 2, "emissions": np.eye(2), "rewards": [0, 1], "discount": 0.9}
    with pytest.raises(mk.InputError, match=message):
        mk.POMDP(**good | change)


def test_bayes_rule():
    pomdp = tiger()
    once = pomdp.update(pomdp.start, "listen", "growl-left")
    assert_allclose(pomdp.update(once, "listen", "growl-left"), np.array([289, 9]) / 298)
    assert_allclose(pomdp.update(once, "open-left", "growl-left"), 0.5)


def test_the_visible_part_narrows_a_belief():
    pomdp = mk.POMDP([np.full((4, 4), 0.25)], np.ones((4, 1)), 0, discount=0.9, visible=lambda s: s // 2)
    assert_allclose(pomdp.update(0, 0, 0, visible=1), [0, 0, 0.5, 0.5])
    assert_allclose(pomdp.reveal(pomdp.start, 0), [0.5, 0.5, 0, 0])


@given(st.integers(0, 10**6))
def test_the_hmm_of_an_action_filters_as_the_pomdp_does(seed):
    pomdp = random_pomdp(seed, 0.9)
    seen, belief = pomdp.sample(6, policy=0, seed=seed)["observation"].to_numpy(), pomdp.start
    for observation in seen:
        belief = pomdp.update(belief, 0, observation)
    assert_allclose(pomdp.hmm(0).filter(seen)[-1], belief, atol=1e-12)


def test_the_mdp_sees_the_tiger():
    assert_allclose(tiger().mdp().solve().values, 200, atol=1e-5)


def test_particles_follow_the_exact_belief():
    pomdp = random_pomdp(12, 0.9)
    particles, belief = pomdp.particles(20_000, seed=0), pomdp.start
    for action, observation in pomdp.sample(15, seed=1).select("action", "observation").rows():
        belief = pomdp.update(belief, action, observation)
        assert_allclose(particles.update(action, observation), belief, atol=0.03)


def test_particles_recover_from_a_surprise_and_refuse_the_impossible():
    # Both rare states explain observation 1, but the history has ruled one of them out.
    sights = [[1, 0, 0], [0.5, 0.5, 0], [0, 0.5, 0.5]]
    pomdp = mk.POMDP([np.eye(3)], sights, 0, discount=0.9, start=[1 - 2e-9, 1e-9, 1e-9])
    particles = pomdp.particles(50, seed=0)
    particles.update(0, 0)
    with pytest.raises(mk.InputError, match="observation 2 cannot follow"):
        particles.update(0, 2)
    assert particles.update(0, 1).tolist() == [0, 1, 0]
    assert particles.recoveries == 1


def test_the_policy_graph_is_worth_the_tiger_value():
    pomdp = tiger()
    graph = pomdp.solve(gap=1e-6).graph()
    nodes, actions, sights = graph["node"].n_unique(), pomdp.actions.tolist(), pomdp.observations.tolist()
    moves, rewards = np.zeros((nodes, 2, nodes, 2)), np.zeros((nodes, 2))
    for node, action, observation, target in graph.rows():
        a = actions.index(action)
        moves[node, :, target] += pomdp.transitions[a] * pomdp.emissions[a][:, sights.index(observation)]
        rewards[node] = pomdp.rewards[:, a]
    values = np.linalg.solve(np.eye(2 * nodes) - 0.95 * moves.reshape(2 * nodes, -1), rewards.ravel())
    assert (nodes, values[:2].mean()) == (5, pytest.approx(TIGER_VALUE))
    with pytest.raises(mk.InputError, match="over 4 nodes"):
        pomdp.solve().graph(most=4)


def test_simulation_has_an_interval_that_covers_the_value():
    solution = tiger(0.6).solve(gap=1e-6)
    runs = [solution.simulate(400, confidence=0.8, seed=seed) for seed in range(40)]
    assert 25 <= sum(run.low <= solution.lower <= run.high for run in runs) <= 38
    assert_array_equal(solution.simulate(400, seed=0).returns, runs[0].returns)


def test_a_sample_follows_the_policy():
    pomdp = tiger()
    solution, belief = pomdp.solve(), pomdp.start
    rows = pomdp.sample(40, policy=solution, episodes=2, seed=0).filter(pl.col("episode") == 1)
    assert rows["state"][1:].to_list() == rows["next"][:-1].to_list()
    for action, observation in rows.select("action", "observation").rows():
        assert action == solution.action(belief)
        belief = pomdp.update(belief, action, observation)


@pytest.mark.parametrize("horizon", [None, 3])
@pytest.mark.parametrize("seed", range(6))
def test_a_saved_solution_opens_whole(seed, horizon, tmp_path):
    solution = random_pomdp(seed, 0.8).solve(horizon=horizon, seconds=0.05)
    solution.save(tmp_path / "policy")
    again = mk.load(tmp_path / "policy")
    for name in ("lower", "upper", "stopped", "horizon", "history", "vectors", "vector_actions"):
        assert_array_equal(getattr(again, name), getattr(solution, name))
    assert_array_equal(again.simulate(20, seed=0).returns, solution.simulate(20, seed=0).returns)
    assert (repr(again), repr(again.pomdp)) == (repr(solution), repr(solution.pomdp))


def test_the_alpha_file_has_an_action_line_and_a_value_line(tmp_path):
    solution = tiger(sign=-1, costs=True).solve(method="exact", horizon=1)
    solution.write(tmp_path / "tiger.alpha")
    assert (tmp_path / "tiger.alpha").read_text() == "0\n-1.0 -1.0\n\n1\n-100.0 10.0\n\n2\n10.0 -100.0\n\n"
