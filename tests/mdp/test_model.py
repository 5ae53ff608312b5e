import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk
from tests.mdp import worlds
from tests.mdp.worlds import CUT, FOREST_REWARDS, FOREST_VALUES, WAIT, built, random_arrays

AGES = ["young", "grown", "old"]
seeds = st.integers(0, 10**6)


def named(matrix):
    return pd.DataFrame(matrix, AGES, AGES).iloc[::-1]


@pytest.mark.parametrize(
    ("transitions", "options"),
    [
        ([WAIT, CUT], {}),
        (np.array([WAIT, CUT]), {}),
        (np.array([WAIT, CUT]).swapaxes(0, 1), {"axes": "san"}),
        (np.array([WAIT, CUT], np.float32), {"axes": "asn"}),
        ([sparse.csc_matrix(WAIT), sparse.coo_array(CUT)], {}),
        ([WAIT, [0, 0, 0]], {}),
        ({0: named(WAIT), 1: dict.fromkeys(AGES, "young")}, {"states": AGES}),
    ],
)
def test_every_spelling_of_the_forest(transitions, options):
    mdp = mk.MDP(transitions, FOREST_REWARDS, discount=0.96, **options)
    assert_allclose(mdp.solve().values, FOREST_VALUES, atol=1e-5)
    assert_allclose(mdp.transitions, [WAIT, CUT], atol=1e-7)


def test_rewards_on_states_and_on_transitions():
    by_state = mk.MDP([WAIT, CUT], {"old": 4}, discount=0.9, states=AGES)
    assert_array_equal(by_state.rewards, [[0, 0], [0, 0], [4, 4]])
    by_move = mk.MDP([WAIT, CUT], [np.eye(3) * 10, np.arange(9).reshape(3, 3)], discount=0.9)
    assert_allclose(by_move.rewards, [[1, 0], [0, 3], [9, 6]])


def test_the_model_keeps_its_own_copy():
    transitions, rewards = np.array([WAIT, CUT]), np.array(FOREST_REWARDS, float)
    mdp = mk.MDP(transitions, rewards, discount=0.96)
    transitions[:], rewards[:] = 0, 0
    assert_allclose(mdp.solve().values, FOREST_VALUES)
    with pytest.raises(AttributeError):
        mdp.discount = 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transitions": np.full((3, 3, 3), 1 / 3)}, "reads both ways"),
        ({"allowed": {"grown": []}}, "state 'grown' has no action"),
        ({"transitions": [WAIT, [[1, 0, 0], [0.5, 0.4, 0], [1, 0, 0]]]}, "1 in state 'grown' sum to 0.9"),
        ({"transitions": [np.transpose(WAIT), CUT]}, "looks transposed"),
        (
            {"transitions": [WAIT, [[1, 0, 0], [1, 0, 0], [1.5, -0.5, 0]]]},
            "state 'old' leads to 'grown' is -0.5",
        ),
        (
            {"transitions": [WAIT, [[1, 0, 0], [1, 0, 0], [np.nan, 0, 0]]]},
            "state 'old' leads to 'young' is nan",
        ),
        ({"rewards": [[0, 0], [0, np.nan], [4, 2]]}, "state 'grown' is nan"),
        ({"rewards": [[0, 0], [0, 1], [np.inf, 2]]}, "state 'old' is inf"),
        ({"rewards": np.transpose(FOREST_REWARDS)}, "looks transposed"),
        ({"discount": 1.01}, "from 0 to 1, not 1.01"),
        ({"discount": -0.1}, "from 0 to 1"),
        ({"discount": np.nan}, "from 0 to 1"),
        ({"terminal": ["Old"]}, "Did you mean 'old'"),
        ({"costs": FOREST_REWARDS}, "costs=True"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"transitions": [WAIT, CUT], "rewards": FOREST_REWARDS, "discount": 0.9, "states": AGES}
    with pytest.raises(mk.InputError, match=message):
        mk.MDP(**arguments | change)


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"method": "magic"},
        {"objective": "mean"},
        {"horizon": 0},
        {"horizon": 10**12},
        {"final": 1},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(mk.InputError, match=next(iter(options))):
        worlds.forest().solve(**options)


@given(seeds)
def test_a_random_policy_has_the_values_of_its_chain(seed):
    transitions, rewards, allowed, terminal = arrays = random_arrays(seed)
    policy = np.random.default_rng(seed).random(allowed.shape) * allowed
    policy /= policy.sum(axis=1, keepdims=True)
    matrix, pay = np.einsum("sa,asn->sn", policy, transitions), (policy * rewards).sum(axis=1)
    matrix[list(terminal)], pay[list(terminal)] = 0, list(terminal.values())
    mdp, eye = built(arrays, 0.9), np.eye(len(pay))
    assert_allclose(mdp.evaluate(policy), np.linalg.solve(eye - 0.9 * matrix, pay), atol=1e-9)
    assert_allclose(mdp.evaluate(policy, objective="average"), worlds.limit(matrix) @ pay, atol=1e-9)
    last = pay + 0.9 * matrix @ [terminal.get(state, 0) for state in range(len(pay))]
    assert_allclose(mdp.evaluate(policy, horizon=2), [pay + 0.9 * matrix @ last, last], atol=1e-12)
    assert_allclose(mdp.chain(policy).transitions, matrix + np.diag(1 - matrix.sum(axis=1)), atol=1e-12)


def test_every_spelling_of_a_policy():
    mdp = worlds.forest(states=AGES)
    expected = np.linalg.solve(np.eye(3) - 0.96 * np.array([WAIT[0], WAIT[1], CUT[2]]), [0, 0, 2])
    plain = {"old": "cut", "young": "wait", "grown": "wait"}
    mixed = plain | {"old": {"cut": 1.0}}
    for policy in (
        ["wait", "wait", "cut"],
        plain,
        plain.get,
        pd.Series(plain),
        mixed,
        [[1, 0], [1, 0], [0, 1]],
    ):
        assert_allclose(mdp.evaluate(policy), expected)
    assert_allclose(mdp.evaluate("wait"), FOREST_VALUES)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("cut", "'cut' in state 'young', which does not allow it"),
        ([[0.5, 0.5]] * 3, "'cut' in state 'young'"),
        ({"young": "wait"}, "no action for state 'grown'"),
        (["wait", "burn", "cut"], "state 'grown': Unknown action 'burn'"),
        ([0, 0, 1], "Unknown action 0"),
        (["wait"], "each of 3 states"),
        ([[1, 0], [0.5, 0.2], [0, 1]], "row of 'grown' sums to 0.7"),
    ],
)
def test_a_bad_policy_is_named(policy, message):
    with pytest.raises(mk.InputError, match=message):
        worlds.forest(states=AGES, allowed={"young": ["wait"]}).evaluate(policy)


def test_q_values_rule_out_what_is_not_allowed():
    solution = worlds.forest(allowed={0: ["wait"]}).solve()
    assert_allclose(solution.q_values[:, 1], [-np.inf, 1 + 0.96 * 74.6496, 2 + 0.96 * 74.6496])
    costly = worlds.forest(allowed={0: ["wait"]}, costs=True)
    values = costly.solve(tol=1e-9).values
    assert costly.q_values(values)[0, 1] == np.inf
    assert_allclose(costly.q_values(values).min(axis=1), values)


def test_rollouts_earn_the_value_and_fit_the_model_back():
    mdp = worlds.four_by_three(0.9)
    solution = mdp.solve()
    log = mdp.sample(500, policy=solution, episodes=20_000, seed=0)
    returns = np.bincount(log["episode"], log["reward"] * 0.9 ** log["step"].to_numpy())
    assert abs(returns.mean() - solution.value) < 4 * returns.std() / np.sqrt(len(returns))
    assert log.equals(mdp.sample(500, policy=solution, episodes=20_000, seed=0))
    fitted = mk.MDP.fit(worlds.forest().sample(200_000, seed=0), discount=0.96, actions=["wait", "cut"])
    assert_allclose(fitted.transitions, [WAIT, CUT], atol=0.01)
    assert_array_equal(fitted.rewards, FOREST_REWARDS)


def test_rollouts_follow_a_plan_step_by_step():
    solution = worlds.forest().solve(horizon=3)
    log = solution.mdp.sample(3, policy=solution, episodes=200, seed=0)
    assert log["action"].to_list() == [solution.action(s, step=t) for s, t in log["state", "step"].rows()]
    assert set(log["action"]) == {"wait", "cut"}


@pytest.mark.parametrize("options", [{}, {"horizon": 3, "final": 1}, {"objective": "average"}])
def test_saving_keeps_everything(tmp_path, options):
    solution = worlds.four_by_three().solve(**options)
    solution.save(tmp_path / "s")
    for copy in (mk.load(tmp_path / "s"), pickle.loads(pickle.dumps(solution))):
        assert repr(copy) == repr(solution)
        assert copy.mdp.summary().equals(solution.mdp.summary())
        assert_array_equal(copy.q_values, solution.q_values)
        assert_array_equal(copy.mdp.solve(**options).values, solution.values)
        assert_array_equal(copy.mdp._problem.grid.cells, solution.mdp._problem.grid.cells)


@pytest.mark.parametrize("name", ["first", "pair_actions", "offsets", "targets"])
def test_a_saved_index_out_of_range_is_refused(name):
    parts = worlds.forest()._parts()
    with pytest.raises(mk.InputError):
        mk.MDP._from_parts(parts | {name: parts[name] + 3})


def test_reward_process(tmp_path):
    chain = mk.MarkovChain(
        [[0.9, 0.075, 0.025], [0.15, 0.8, 0.05], [0.25, 0.25, 0.5]], ["bull", "bear", "flat"]
    )
    process, rewards = mk.RewardProcess(chain, {"bull": 2, "bear": -3}, discount=0.9), np.array([2, -3, 0])
    assert_allclose(
        process.values(), np.linalg.solve(np.eye(3) - 0.9 * chain.transitions, rewards), atol=1e-9
    )
    assert_allclose(process.gain(), 0.3125, atol=1e-9)
    assert_allclose(process.bias() + 0.3125, rewards + chain.transitions @ process.bias())
    assert_allclose(process.values(horizon=2)[0], rewards + 0.9 * chain.transitions @ rewards)
    steps = mk.RewardProcess(chain, np.ones((3, 3)), discount=1, terminal=["bear"])
    steps.save(tmp_path / "p")
    assert_allclose(mk.load(tmp_path / "p").values(), [12, 0, 8])
    with pytest.raises(mk.InputError, match="'bull' is unbounded"):
        mk.RewardProcess(chain, [1, 0, 0], discount=1).values()


def test_a_reward_process_does_not_rest_on_an_unseen_row():
    chain = mk.MarkovChain.fit([["home", "home", "buy"]])
    with pytest.raises(mk.InputError, match="what follows 'buy'"):
        mk.RewardProcess(chain, {"buy": 5}, discount=1)
    assert_allclose(mk.RewardProcess(chain, {"buy": 5}, discount=1, terminal="buy").values(), 5)


def test_large_sparse_matrices_are_checked_and_never_changed():
    size = 15_000
    columns = np.sort([np.arange(size), (np.arange(size) + 1) % size], axis=0).T.ravel().astype(np.int32)

    def ring(change=lambda matrix: None):
        offsets = np.arange(0, 2 * size + 1, 2, dtype=np.int32)
        matrix = sparse.csr_array((np.full(2 * size, 0.500001), columns.copy(), offsets))
        change(matrix)
        return matrix

    given = ring()
    mdp = mk.MDP([given], np.arange(size), discount=0.5)
    assert (given.data == 0.500001).all()
    given.data[:] = 0
    assert_allclose(mdp.transitions[0].data, 0.5)
    repeated = mk.MDP([ring(lambda matrix: matrix.indices.put(1, 0))], 0, discount=0.5).transitions[0]
    assert (repeated[0, 0], repeated.nnz) == (1, 2 * size - 1)
    for change, message in (
        (lambda matrix: matrix.indices.put(-1, size), "not a valid sparse"),
        (lambda matrix: matrix.indptr.put(5, 10**9), "not a valid sparse"),
        (lambda matrix: matrix.data.put([2, 3], [1.5, -0.5]), "state 1 leads to 2 is -0.5"),
    ):
        with pytest.raises(mk.InputError, match=message):
            mk.MDP([ring(change)], 0, discount=0.5)


def test_another_models_solution_is_matched_by_label():
    rows = [
        ("a", "stay", "a", 1, 0),
        ("a", "go", "b", 1, 0),
        ("b", "stay", "b", 1, 1),
        ("b", "go", "a", 1, 0),
    ]
    mine, other = (mk.MDP.from_table(rows, discount=0.5, states=list(order)) for order in ("ab", "ba"))
    assert mine.evaluate(other.solve()) == pytest.approx([1, 2])
    assert mine.evaluate(other.solve(horizon=2))[0] == pytest.approx([0.5, 1.5])
    assert mine.sample(3, policy=other.solve(), start="a")["action"].to_list() == ["go", "stay", "stay"]
    with pytest.raises(mk.InputError, match="no action for state 'b'"):
        mine.evaluate(mk.MDP.from_table([rows[0], ("c", "go", "a", 1, 0)], discount=0.5).solve())


def test_a_function_may_offer_its_actions_as_an_array():
    model = mk.MDP.from_function(
        lambda left, take: (left - 1, take + 1), start=2, actions=np.arange, discount=1
    )
    assert model.solve().value == pytest.approx(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.sample(10**5, episodes=10**5), "200,000,000"),
        (lambda model: mk.mdp.q_learning(model, episodes=10**12), "200,000,000"),
        (lambda model: mk.MDP.from_table(model.summary(), discount=1, columns=["town"]), "must be a dict"),
        (lambda model: mk.MDP.from_table({"state": "town"}, discount=1), "list of cells"),
        (lambda model: mk.MDP.from_function(max, start=[], actions=[1], discount=1), "start must"),
    ],
)
def test_is_refused_at_the_door(call, message):
    with pytest.raises(mk.InputError, match=message):
        call(mk.MDP([[[1.0]]], [1], discount=0.5))
