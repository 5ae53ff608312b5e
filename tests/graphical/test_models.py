import pickle

import networkx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

import markova as mk
from tests.graphical.oracle import flat, log_joint, random_grid, random_network, sprinkler
from tests.graphical.test_exact import seeds

EVEN = [[0.5, 0.5], [0.5, 0.5]]


@given(random=seeds)
def test_separation_and_blankets_agree_with_networkx(random):
    net = random_network(random, 9)
    arcs = networkx.DiGraph(net.arcs)
    arcs.add_nodes_from(range(9))
    moral = networkx.moral_graph(arcs)
    for count in range(5):
        a, b, *given = random.permutation(9)[: 2 + count].tolist()
        assert net.separated(a, b, given=given) == networkx.is_d_separator(arcs, a, b, set(given))
        cut = networkx.restricted_view(moral, given, [])
        assert net.to_field().separated([a], [b], given=given) != networkx.has_path(cut, a, b)
        assert net.blanket(a) == sorted(moral[a])


def test_a_grid_s_structure():
    grid = mk.GridField.ising((3, 3), coupling=1)
    assert grid.blanket((0, 1)) == [(0, 0), (0, 2), (1, 1)]
    assert grid.separated((0, 0), (2, 2), given=[(0, 1), (1, 0)])
    assert not grid.separated((0, 0), (2, 2), given=(1, 1))


def test_spins():
    ising = mk.MarkovField.ising([("b", "a"), ("b", "c")], coupling=[1, -2], field={"c": 0.5})
    assert ising.log_weight({"a": 1, "b": -1, "c": 1}) == -1 + 2 + 0.5
    potts = mk.MarkovField.potts([(0, 1), (1, 2)], states=["r", "g", "b"], coupling=0.7)
    assert potts.log_partition() == pytest.approx(np.log(3 * (np.exp(0.7) + 2) ** 2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: mk.BayesNet({("a", "b"): EVEN, ("b", "c"): EVEN, ("c", "a"): EVEN}),
            "'b' → 'c' → 'a' → 'b'",
        ),
        (lambda: mk.BayesNet({("a", "b"): EVEN}), "'a' has no tables"),
        (lambda: mk.BayesNet([("a", [1, 0]), ("a", [1, 0])]), "'a' has 2 tables"),
        (lambda: mk.BayesNet({"a": [1, 0], ("a", "b"): [[0.5, 0.5], [1, 1]]}), "'b' given 'a' = 1 sum to 2"),
        (lambda: mk.BayesNet({"a": [1, 0], ("a", "b"): [[0.9, 0.3], [0.1, 0.7]]}), "transposed"),
        (lambda: mk.MarkovField({("a", "b"): [[1, 1], [-2, 1]]}), "-2 at 'a' = 1, 'b' = 0"),
        (lambda: mk.MarkovField({"a": [1, np.nan]}, states={"a": ["x", "y"]}), "nan at 'a' = 'y'"),
        (lambda: mk.MarkovField({"a": [1, np.inf]}, log=True), "inf at 'a' = 1"),
        (lambda: mk.MarkovField({("a", "b"): EVEN, "b": [1, 2, 3]}), "gives 'b' 3 states, but it has 2"),
        (lambda: mk.MarkovField({("a", "b"): [1, 2, 3, 4]}), "an axis for each variable"),
        (lambda: mk.MarkovField({("a", "a"): EVEN}), "twice"),
        (lambda: mk.MarkovField({"a": []}), "'a' has no states"),
        (lambda: mk.MarkovField([]), "at least one variable"),
        (lambda: mk.MarkovField("grid.uai"), "use read"),
        (lambda: mk.MarkovField.ising([(1, 1)], coupling=1), "two different variables"),
        (lambda: mk.GridField(np.zeros((3, 3)), np.eye(3)), r"\(rows, columns, labels\)"),
        (lambda: mk.GridField(np.zeros((3, 3, 2)), np.eye(3)), "must be 2 by 2"),
        (lambda: mk.GridField([[[0, np.nan]]], np.eye(2)), r"nan at \(0, 0, 1\)"),
        (lambda: mk.GridField([[[0], [-np.inf]]], [[0]]), r"every label of pixel \(0, 1\)"),
        (lambda: mk.GridField.ising((2, 2), coupling=1, weights=(1, np.ones((2, 2)))), "horizontal weights"),
        (lambda: mk.GridField.ising((2, 2), coupling=1).marginals({(2, 0): 1}), r"Unknown pixel \(2, 0\)"),
        (lambda: mk.GridField.ising((1, 2), coupling=1).marginals([[1, 0]]), r"pixel \(0, 1\).*state 0"),
        (lambda: sprinkler().marginals({"Rain": "yes"}), "Did you mean 'rain'"),
        (lambda: sprinkler().marginals({"rain": 1}), "evidence on 'rain': Unknown state 1"),
        (lambda: sprinkler().marginals({"rain": [1, 2, 3]}), "2 states but 3 likelihoods"),
        (lambda: sprinkler().marginals({"rain": [1, -2]}), "none negative"),
        (lambda: sprinkler().joint(["rain", "rain"]), "twice"),
        (lambda: sprinkler().log_weight({"cloudy": "no"}), "no single state for 'sprinkler'"),
    ],
)
def test_bad_input_is_refused_by_place(make, message):
    with pytest.raises(mk.InputError, match=message):
        make()


def test_models_share_nothing_with_their_input():
    table, unary = np.array([1.0, 3.0]), np.zeros((1, 1, 2))
    field, grid = mk.MarkovField({"a": table}), mk.GridField(unary, np.eye(2))
    table[0] = unary[0, 0, 0] = 9
    assert_allclose([field.marginals()["a"], grid.marginals()[0, 0]], [[0.25, 0.75], [0.5, 0.5]])
    assert not field.factors[0][1].flags.writeable


@pytest.mark.parametrize(
    "make",
    [
        sprinkler,
        lambda: mk.BayesNet.fit(sprinkler().sample(50, seed=0), prior=1),
        lambda: mk.MarkovField.ising([((0, "x"), 7)], coupling=900),
        lambda: random_grid(np.random.default_rng(0), (2, 2), 3, weighted=True),
    ],
)
def test_models_and_results_are_saved_whole(make, tmp_path):
    model, path = make(), tmp_path / "saved"
    model.save(path)
    for again in (mk.load(path), pickle.loads(pickle.dumps(model))):
        assert repr(again) == repr(model)
        assert np.array_equal(log_joint(again), log_joint(model))
        assert getattr(again, "fitting", None) == getattr(model, "fitting", None)
    result = model.infer(
        {model.variables[0]: {1} if model.kind != "BayesNet" else "yes"}, method="gibbs", seed=0
    )
    result.save(path)
    again = mk.load(path)
    assert (repr(again), again.evidence, again.error) == (repr(result), result.evidence, result.error)
    assert np.array_equal(flat(again.marginals), flat(result.marginals))
    assert str(again.most_probable) == str(result.most_probable)


@pytest.mark.parametrize(
    "change", [{"scopes": [0, 0, 1, 0, 2, 1, 2, 4]}, {"arities": [1, 2, 2, 2]}, {"values": [1.0]}]
)
def test_a_saved_file_cannot_point_outside_its_tables(change):
    with pytest.raises(mk.InputError):
        mk.BayesNet._from_parts(sprinkler()._parts() | change)


def test_a_tables_own_labels_are_matched_to_the_states():
    import pandas as pd

    rain = pd.DataFrame({"wet": [0.8, 0.1], "dry": [0.2, 0.9]}, index=["yes", "no"])
    for cloudy in ({"no": 0.75, "yes": 0.25}, pd.Series({"no": 0.75, "yes": 0.25})):
        for table in (rain, rain.to_dict("index")):
            net = mk.BayesNet({"cloudy": cloudy, ("cloudy", "rain"): table}, states={"rain": ["dry", "wet"]})
            assert list(net.states["cloudy"]) == ["no", "yes"]
            assert net.marginals()["rain"] == pytest.approx([0.725, 0.275])
    with pytest.raises(mk.InputError, match="no entry for 'cloudy' = 'no'"):
        mk.BayesNet({"cloudy": {"yes": 1}}, states={"cloudy": ["no", "yes"]})
