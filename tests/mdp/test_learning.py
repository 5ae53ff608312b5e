import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova as mk
from tests.mdp import worlds


def regret(mdp, learning):
    return mdp.solve(tol=1e-10).value - mdp.start @ mdp.evaluate(learning)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4"])
def test_q_learning_reaches_the_optimal_policy(name, seed):
    mdp = mk.MDP.from_gymnasium(gymnasium.make(name), discount=0.99)
    learning = mk.mdp.q_learning(mdp, episodes=50_000, seed=seed)
    assert regret(mdp, learning) < 1e-8
    curve = learning.curve(points=10)["return"]
    assert curve[-1] > curve[0] + 0.5


def test_q_learning_in_the_environment_itself():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    learning = mk.mdp.q_learning(env, discount=0.9, episodes=1000)
    assert regret(mk.MDP.from_gymnasium(env, discount=0.9), learning) < 1e-8
    assert_array_equal(mk.mdp.q_learning(env, discount=0.9, episodes=1000).q_values, learning.q_values)


def test_on_the_cliff_sarsa_keeps_away_from_the_edge_and_q_learning_does_not():
    mdp = mk.MDP.from_gymnasium(gymnasium.make("CliffWalking-v1"), discount=1)
    bold, careful = (learn(mdp, exploration=0.1) for learn in (mk.mdp.q_learning, mk.mdp.sarsa))
    assert mdp.evaluate(bold)[36] == -13
    assert -17 <= mdp.evaluate(careful)[36] < -13
    assert careful.returns[-2000:].mean() > bold.returns[-2000:].mean() + 10


@pytest.mark.parametrize("learn", [mk.mdp.q_learning, mk.mdp.sarsa])
@pytest.mark.parametrize("costs", [False, True])
def test_an_episode_that_is_cut_short_has_not_ended(learn, costs):
    mdp = worlds.forest(discount=0.8, costs=costs, allowed={0: ["wait"]})
    learning, solution = learn(mdp, steps=5, episodes=200_000), mdp.solve()
    assert_array_equal(learning.policy, solution.policy)
    assert_allclose(learning.values, solution.values, rtol=0.05)
    assert np.isnan(learning.q_values[0, 1])


@pytest.mark.parametrize(
    ("learn", "options"), [(mk.mdp.monte_carlo, {}), (mk.mdp.td_lambda, {}), (mk.mdp.td_lambda, {"trace": 0})]
)
def test_evaluation_approaches_the_exact_values(learn, options):
    mdp = worlds.four_by_three(0.9)
    exact, moving = mdp.evaluate("random"), mdp.allowed.any(axis=1)
    learning = learn(mdp, "random", episodes=100_000, **options)
    assert_allclose(learning.values[moving], exact[moving], atol=0.02)
    assert np.isnan(learning.values[~moving]).all()
    assert learning.curve()["value"][-1] == pytest.approx(mdp.start @ exact, abs=0.02)


def test_one_episode_moves_each_state_to_its_lambda_return():
    path = mk.MDP([[1, 2, 3, 3]], [1, 2, 4, 0], discount=0.5, terminal=[3], start=0)
    assert_allclose(
        mk.mdp.td_lambda(path, 0, trace=0.5, episodes=1, learning_rate=1).values[:3], [1.75, 3, 4]
    )
    loop = mk.MDP([[0]], [1], discount=0.5)
    assert mk.mdp.monte_carlo(loop, 0, episodes=1, steps=3).summary().row(0) == (0, 1.75, 1)


def test_an_environment_with_tuples_for_states():
    learning = mk.mdp.monte_carlo(
        gymnasium.make("Blackjack-v1"), lambda hand: int(hand[0] < 20), discount=1, episodes=3000
    )
    values = dict(zip(learning.states, learning.values, strict=True))
    assert values[20, 10, 0] > 0.2 > -0.3 > values[15, 10, 0]


def test_a_learning_saves(tmp_path):
    for learning in (
        mk.mdp.sarsa(worlds.four_by_three(), episodes=50),
        mk.mdp.td_lambda(worlds.forest(), "wait", episodes=5),
    ):
        learning.save(tmp_path / "l")
        copy = mk.load(tmp_path / "l")
        assert copy.summary().equals(learning.summary())
        assert copy.curve().equals(learning.curve())


@pytest.mark.parametrize(
    "options",
    [{"episodes": 0}, {"learning_rate": 0}, {"exploration": 2}, {"initial": np.nan}, {"discount": None}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(mk.InputError, match=next(iter(options))):
        mk.mdp.q_learning(gymnasium.make("FrozenLake-v1"), **{"discount": 0.9} | options)
