import pytest

import markova as mk


def tiger_once(state, action, random):
    if action == "listen":
        return state, state if random.random() < 0.85 else 1 - state, -1
    return state, None, -100 if action == state else 10, True


def planner(step=tiger_once, start=lambda random: int(random.integers(2)), **options):
    return mk.pomdp.POMCP(step, start, **{"actions": ["listen", 0, 1], "discount": 0.95, "seed": 0} | options)


def test_it_listens_until_it_is_sure():
    agent = planner()
    assert agent.action(simulations=5000) == "listen"
    assert agent.values[1:] == pytest.approx([-45, -45], abs=25)
    agent.update("listen", 0)
    assert sum(agent.particles) / 1000 == pytest.approx(0.15, abs=0.05)
    for _ in range(3):
        agent.update("listen", 0)
    assert agent.action(simulations=5000) == 1


def test_returns_are_discounted_to_the_depth():
    agent = planner(lambda state, action, random: (state, 0, 1), actions=["go"], discount=0.5, depth=3)
    agent.action(simulations=10)
    assert agent.values.tolist() == [1.75]


def test_it_recovers_from_a_surprise_and_refuses_the_impossible():
    agent = planner(lambda state, *_: (state, state, 0), lambda random: random.random() < 0.01, particles=10)
    assert not any(agent.particles)
    with pytest.raises(mk.InputError, match="never went on with the observation 7"):
        agent.update("listen", 7)
    agent.update("listen", True)
    assert set(agent.particles) == {True}


@pytest.mark.parametrize(
    ("outcome", "message"),
    [(0, "must return"), ((0, [1], 0), "An observation"), ((0, 0, float("nan")), "nan")],
)
def test_a_bad_simulator_is_named(outcome, message):
    with pytest.raises(mk.InputError, match=message):
        planner(lambda *_: outcome).action()
