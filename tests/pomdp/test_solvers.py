import csv
import signal
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import markova as mk
from markova.data.progress import showing
from markova.pomdp.clock import running
from markova.pomdp.pruning import pruned
from markova.pomdp.search import solver
from markova.pomdp.search.layout import Layout
from tests.pomdp.problems import TIGER_VALUE, enumerated, random_pomdp, tiger

seeds = st.integers(0, 10**6)


def test_tiger_by_search():
    pomdp = tiger()
    solution = pomdp.solve(gap=1e-7)
    assert solution.stopped == "gap"
    assert_allclose([solution.lower, solution.upper], TIGER_VALUE, atol=2e-7, rtol=0)
    assert [solution.action([p, 1 - p]) for p in (0.5, 0.85, 0.99, 0.01)] == [
        *("listen", "listen", "open-right", "open-left")
    ]
    assert (np.diff(solution.history, axis=0) * [1, 1, -1] >= 0).all()


def test_tiger_has_nine_vectors():
    solution = tiger().solve(method="exact", gap=1e-7, seconds=None)
    assert (solution.vectors.shape, solution.stopped) == ((9, 2), "gap")
    assert_allclose([solution.lower, solution.upper], TIGER_VALUE, atol=2e-7, rtol=0)


def test_the_quick_bounds_of_tiger():
    # Seen, the state is worth 200. Informed, listening is worth x = -1 + .95 (10 + .95 x).
    assert tiger().solve(method="qmdp").upper == pytest.approx(189, abs=1e-4)
    assert tiger().solve(method="fib").upper == pytest.approx(8.5 / (1 - 0.95**2), abs=1e-4)
    assert tiger().solve(method="fib").lower == pytest.approx(-20)


def test_costs_are_minimised_and_reported_as_costs():
    solution = tiger(sign=-1, costs=True).solve()
    assert solution.lower <= -TIGER_VALUE <= solution.upper <= solution.lower + 1e-3
    assert solution.value([0.5, 0.5]) == pytest.approx(solution.upper)
    assert solution.history[-1, 1:].tolist() == [solution.lower, solution.upper]
    assert solution.action("left") == "open-right"


@given(seeds, st.sampled_from([0, 0.6, 1]), st.integers(1, 3))
def test_a_horizon_agrees_with_enumeration(seed, discount, horizon):
    pomdp = random_pomdp(seed, discount)
    best = enumerated(pomdp, horizon)
    for method in ("exact", "search"):
        solution = pomdp.solve(method=method, horizon=horizon, gap=1e-9)
        earned = enumerated(pomdp, horizon, lambda belief, step, own=solution: own.action(belief, step=step))
        assert_allclose([solution.lower, solution.upper, earned], best, atol=1e-8)
    loose, tight = (pomdp.solve(method=method, horizon=horizon) for method in ("qmdp", "fib"))
    assert (np.diff([loose.lower, tight.lower, best, tight.upper, loose.upper]) >= -1e-9).all()


@given(seeds)
@settings(max_examples=60)
def test_every_bound_of_the_search_holds_the_exact_value(seed):
    pomdp = random_pomdp(seed, 0.7, most=3)
    exact, found = pomdp.solve(method="exact", gap=1e-3, seconds=0.1), pomdp.solve(gap=1e-6, seconds=0.05)
    assert found.history[:, 1].max() <= exact.upper + 1e-9
    assert found.history[:, 2].min() >= exact.lower - 1e-9


@given(seeds)
def test_a_policy_earns_its_promise_at_any_belief(seed):
    pomdp = random_pomdp(seed, 0.3)
    solution, sign = pomdp.solve(seconds=0.05), -1 if pomdp.costs else 1
    belief = np.random.default_rng(seed).dirichlet(np.ones(len(pomdp.states)))
    belief = belief if pomdp.visible is None else pomdp.reveal(belief, pomdp.visible[0])
    earned = enumerated(pomdp, 4, lambda own, _: solution.action(own), belief)
    tail = 0.3**4 / 0.7 * (sign * pomdp.rewards).max()
    assert sign * earned + tail >= sign * solution.value(belief) - 1e-9


@given(seeds, st.integers(2, 7))
@settings(max_examples=12)
def test_pruning_keeps_what_a_linear_program_would(seed, size):
    values = np.random.default_rng(seed).normal(size=(20, size))

    def is_needed(row):
        limits = np.column_stack([np.delete(values, row, 0) - values[row], np.ones(19)])
        ranges = [(0, 1)] * size + [(None, None)]
        return linprog([0] * size + [-1], limits, np.zeros(19), [[1] * size + [0]], [1], ranges).fun < -1e-9

    with running(np.inf, lambda *_: "") as clock:
        kept = pruned(np.vstack([values, values]), 1e-10, clock)[0]
    assert sorted(kept % 20) == [row for row in range(20) if is_needed(row)]


def test_a_position_that_follows_from_the_moves_splits_the_states():
    around, flip = np.roll(np.eye(5), 1, axis=1), [[0.9, 0.1], [0.2, 0.8]]
    moves = [np.kron(around, flip), np.kron(np.eye(5), flip)]
    pomdp = mk.POMDP(moves, np.tile(flip, (5, 1)), np.arange(10), discount=0.9, start=[0.5, 0.5] + [0] * 8)
    assert Layout.of(pomdp._process.task).sizes[:-1].tolist() == [2] * 5


def test_a_state_in_full_view_gives_the_value_of_the_mdp():
    pomdp = random_pomdp(3, 0.9)
    size = len(pomdp.states)
    seen = mk.POMDP(pomdp.transitions, np.ones((size, 1)), pomdp.rewards, discount=0.9, visible=range(size))
    assert seen.solve(gap=1e-7).lower == pytest.approx(seen.mdp().solve().value, abs=1e-5)


def test_discount_one_needs_finite_bounds_or_a_horizon():
    with pytest.raises(mk.InputError, match="Give a horizon"):
        tiger(1).solve()
    # Opening a door ends the game, and listening for ever has no finite total.
    over, hear = np.eye(3)[[2, 2, 2]], [[0.85, 0.15], [0.15, 0.85], [1, 0]]
    rewards = [[-1, -100, 10], [-1, 10, -100], [0, 0, 0]]
    once = mk.POMDP([np.eye(3), over, over], hear, rewards, discount=1, start=[0.5, 0.5, 0])
    solution = once.solve(gap=1e-6)
    assert solution.stopped == "gap"
    assert solution.lower == pytest.approx(once.solve(method="exact", horizon=40).lower, abs=1e-5)
    runs = solution.simulate(4000, confidence=0.999, seed=0)
    assert runs.low <= solution.lower <= runs.high


@given(seeds)
@settings(max_examples=60)
def test_at_discount_one_a_policy_does_not_put_off_its_reward(seed):
    random = np.random.default_rng(seed)
    moves = [np.append(random.integers(7, size=7), 7) for _ in range(3)] + [np.full(8, 7)]
    rewards = np.zeros((8, 4))
    rewards[:7, 3] = random.permutation([0, 0, 0, 0, 0.5, 1, 1])  # only leaving pays
    pomdp = mk.POMDP(moves, np.eye(2)[random.integers(2, size=8)], rewards, discount=1)
    solution, earned = pomdp.solve(seconds=0.01), 0
    for state in range(8):
        belief = pomdp.start
        for _ in range(200):
            action = solution.action(belief)
            earned, state = earned + rewards[state, action] / 8, moves[action][state]
            if state == 7:
                break
            belief = pomdp.update(belief, action, pomdp.emissions[0][state].argmax())
    assert solution.lower - 1e-8 <= earned <= solution.upper + 1e-8


def hard():
    random = np.random.default_rng(0)
    moves, sights = random.dirichlet([0.05] * 20, (3, 20)), random.dirichlet([1] * 4, 20)
    return mk.POMDP(moves, sights, random.normal(size=(20, 3)), discount=0.98)


@pytest.mark.parametrize("method", ["search", "exact"])
def test_ctrl_c_keeps_the_policy_so_far(method):
    @contextmanager
    def display(job, total):
        notes = []

        def advance(done=1, note=""):
            notes.append(note)
            if len(notes) == 2:
                signal.raise_signal(signal.SIGINT)

        yield advance

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with showing(display):
        solution = hard().solve(seconds=None, method=method)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert solution.stopped == "interrupt"
    assert solution.value(solution.pomdp.start) >= solution.lower - 1e-9


def test_the_limits_stop_a_solver(monkeypatch):
    assert hard().solve(seconds=0).stopped == "seconds"
    with pytest.raises(mk.ConvergenceError, match="ran out of"):
        hard().solve(method="exact", horizon=50, seconds=0.05)
    monkeypatch.setattr(solver, "MOST_BYTES", 2**18)
    assert hard().solve(seconds=None).stopped == "memory"


@pytest.mark.parametrize(
    "options",
    [{"seconds": -1}, {"gap": np.nan}, {"method": "sarsop"}, {"horizon": 0}, {"horizon": 10**9}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(mk.InputError, match=next(iter(options))):
        tiger().solve(**options)


def test_on_every_discounted_file_the_simulation_agrees_with_the_bounds(shared):
    rows = csv.DictReader((shared / "pomdp" / "models.csv").read_text().splitlines())
    for name in [row["file"] for row in rows if row["observations"] and float(row["discount"]) < 1]:
        pomdp = mk.POMDP.read(shared / "pomdp" / name)
        solution = pomdp.solve(seconds=0.03, gap=1e-2)
        assert (solution.history[:, 1] <= solution.history[:, 2] + 1e-9).all(), name
        # The rest after the last step lies between the worst reward for ever and the best.
        steps = min(int(6 / (1 - pomdp.discount)), 250)
        runs = solution.simulate(60, steps=steps, confidence=0.99999, seed=0)
        rest = pomdp.discount**steps / (1 - pomdp.discount) * pomdp.rewards
        assert runs.low + rest.min() <= solution.upper + 1e-9, name
        assert runs.high + rest.max() >= solution.lower - 1e-9, name


def test_dense_and_sparse_beliefs_give_the_same_episodes(monkeypatch):
    random = np.random.default_rng(0)
    moves, sights = random.dirichlet(np.ones(4), (3, 4)), random.dirichlet(np.ones(2) / 3, (3, 4))
    model = mk.POMDP(list(moves), list(sights), np.eye(4, 3), discount=0.8)
    solution = model.solve(gap=0.01)
    dense = model.sample(30, policy=solution, episodes=5, seed=0)
    monkeypatch.setattr("markova.pomdp.tracking._SMALL", 0)
    assert dense["action"].n_unique() > 1
    assert dense.equals(model.sample(30, policy=solution, episodes=5, seed=0))
