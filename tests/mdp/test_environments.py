import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose, assert_array_equal

import markova as mk
from tests.mdp import worlds


@pytest.mark.parametrize("make", [worlds.forest, worlds.four_by_three, worlds.taxicab])
def test_an_environment_passes_gymnasiums_check_and_keeps_the_optimum(make):
    mdp = make().with_discount(0.9)
    check_env(mdp.to_gymnasium())
    back = mk.MDP.from_gymnasium(mdp.to_gymnasium(steps=50), discount=0.9)
    assert_allclose(back.solve().values, mdp.solve().values, atol=2e-6)


def test_steps_follow_the_model():
    env = worlds.forest(start=2, costs=True).to_gymnasium(steps=1)
    env.reset(seed=0)
    steps = [(env.reset(), env.step(0))[1] for _ in range(3000)]
    assert np.mean([step[0] == 0 for step in steps]) == pytest.approx(0.1, abs=0.02)
    assert {step[1:4] for step in steps} == {(-4, False, True)}


def test_the_environments_numbers_are_kept_and_its_policy_earns_its_value():
    env = gymnasium.make("Taxi-v4")
    mdp = mk.MDP.from_gymnasium(env, discount=1)
    solution = mdp.solve()
    assert_array_equal(mdp.states, np.arange(500))
    for seed in range(10):
        first = state = env.reset(seed=seed)[0]
        total, over = 0, False
        while not over:
            state, reward, over, cut, _ = env.step(solution.policy[state])
            total += reward
            assert not cut
        assert total == solution.values[first]
    assert mdp.chain(solution).hitting_time("end", start=first) == pytest.approx(21 - total)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gymnasium.make("CartPole-v1"), "must be discrete"),
        (lambda: gymnasium.make("Blackjack-v1"), "no full table"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "no full table"),
        (lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Taxi-v4"), 0, 1), "ClipReward may change"),
        (lambda: "Taxi-v4", "gymnasium.make"),
    ],
)
def test_a_table_that_would_mislead_is_refused(make, message):
    with pytest.raises(mk.InputError, match=message):
        mk.MDP.from_gymnasium(make(), discount=0.9)
