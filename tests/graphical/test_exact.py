import json
import pickle
import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import chisquare

import markova as mk
from markova.graphical import exact
from tests.graphical.oracle import (
    flat,
    law,
    laws,
    log_joint,
    random_evidence,
    random_field,
    random_grid,
    random_network,
    sprinkler,
)

seeds = st.integers(0, 2**32).map(np.random.default_rng)

UAI = {
    "Grids_11": 390.077166474,
    "Grids_12": 697.881205530,
    "Segmentation_11": -55.253044179,
    "Segmentation_12": -23.687207058,
    "Promedus_24": -13.497318928,
    "Promedus_26": -16.820127609,
    "Promedus_30": -50.888316055,
    "Pedigree_12": -26.377143111,
    "Pedigree_13": -35.028914896,
    "DBN_11": 134.771832332,
    "DBN_14": 348.048169494,
    "ObjectDetection_11": -172.418404642,
    "ObjectDetection_74": -73.258164192,
    "CSP_12": 37.885749637,
    "pedigree1": -41.290076947,
    "ChestClinic": -2.204641656,
}


@pytest.mark.parametrize(("scale", "zeros"), [(1, 0), (1, 0.15), (100, 0.05), (3000, 0.1)])
@given(random=seeds)
def test_fields_agree_with_enumeration(random, scale, zeros):
    field = random_field(random, 9, scale, zeros, random.integers(0, 16))
    for evidence in ({}, random_evidence(random, field), random_evidence(random, field)):
        logs = log_joint(field, evidence)
        if logs.max() == -np.inf:
            assert field.log_partition(evidence) == -np.inf
            with pytest.raises(mk.InputError, match=r"probability 0|weight 0"):
                field.marginals(evidence)
            continue
        assert field.log_partition(evidence) == pytest.approx(logsumexp(logs), rel=1e-12, abs=1e-12)
        assert_allclose(flat(field.marginals(evidence)), laws(logs), rtol=1e-9, atol=1e-290)
        assert logs[tuple(field.most_probable(evidence).values())] == pytest.approx(logs.max(), rel=1e-12)
        some = random.permutation(9)[:3].tolist()
        assert_allclose(field.joint(some, evidence), law(logs, some), rtol=1e-9, atol=1e-290)
        assert np.isfinite(logs[tuple(field.sample(20, evidence=evidence, seed=0).to_numpy().T)]).all()


@pytest.mark.parametrize("scale", [0.3, 60])
def test_cliques_of_many_blocks(scale, monkeypatch):
    monkeypatch.setattr(exact, "_CHUNK", 1000)
    random = np.random.default_rng(0)
    sizes = np.array([2, 3, 2, 5, 2, 3, 2, 4, 2, 3, 2])
    scopes = [random.permutation(pair) for pair in [*combinations(range(11), 2), (9, 1, 5, 3)]]
    field = mk.MarkovField([(scope, scale * random.normal(size=sizes[scope])) for scope in scopes], log=True)
    logs = log_joint(field)
    assert_allclose(flat(field.marginals()), laws(logs), rtol=1e-9, atol=1e-290)
    assert field.log_partition() == pytest.approx(logsumexp(logs))
    assert field.log_weight(field.most_probable()) == pytest.approx(logs.max())


@given(random=seeds)
def test_networks_agree_with_enumeration(random):
    net = random_network(random)
    evidence = random_evidence(random, net)
    logs = log_joint(net, evidence)
    assert net.log_partition(evidence) == pytest.approx(logsumexp(logs))
    assert_allclose(flat(net.marginals(evidence)), laws(logs))
    assert_allclose(net.marginals(evidence, variables=[4])[4], law(logs, [4]))


@pytest.mark.parametrize("case", ["forward", "evidence", "logarithms"])
def test_samples_follow_the_law_on_any_number_of_threads(case):
    model, evidence = random_network(np.random.default_rng(3), 4), {}
    if case != "forward":
        evidence = {0: np.arange(1.0, len(model.states[0]) + 1)}
    if case == "logarithms":
        tiny = np.where(np.arange(len(model.states[1])) == 0, 1e-300, 1)
        model = mk.MarkovField([*model.factors, ((1,), tiny), ((1,), 1 / tiny)])
    drawn, expected = (
        model.sample(200_000, evidence=evidence, seed=1),
        law(log_joint(model, evidence), range(4)),
    )
    counts = np.bincount(np.ravel_multi_index(drawn.to_numpy().T, expected.shape), minlength=expected.size)
    assert chisquare(counts, expected.ravel() * len(drawn)).pvalue > 1e-3
    with mk.threads(1):
        assert model.sample(200_000, evidence=evidence, seed=1).equals(drawn)


def test_a_factor_given_twice_counts_twice():
    field = mk.MarkovField([(("a",), [1, 3]), (("a",), [1, 3])])
    assert_allclose(field.marginals()["a"], [0.1, 0.9])
    assert field.log_partition() == pytest.approx(np.log(10))


def test_two_thousand_children_do_not_underflow():
    net = mk.BayesNet(
        [("cause", [0.5, 0.5]), *((("cause", i), [[0.6, 0.4], [0.4, 0.6]]) for i in range(2000))]
    )
    evidence = {i: int(i > 1000) for i in range(2000)}
    assert net.marginals(evidence)["cause"][0] == pytest.approx(9 / 13)
    assert net.log_partition(evidence) == pytest.approx(-1427.036313, abs=1e-6)
    assert net.infer(evidence, method="belief_propagation").marginals["cause"][0] == pytest.approx(
        9 / 13, abs=1e-4
    )


def test_a_state_that_sinks_below_any_float_comes_back():
    copies = [((i, i + 1), np.eye(2)) for i in range(1199)]
    field = mk.MarkovField([*copies, *((i, [0.9, 0.1] if i < 600 else [0.1, 0.9]) for i in range(1200))])
    assert_allclose(flat(field.marginals()), 0.5)
    assert field.log_partition() == pytest.approx(np.log(2) + 600 * np.log(0.09))


def test_impossible_evidence_is_refused():
    net, evidence = sprinkler(), {"sprinkler": "no", "rain": "no", "wet": "yes"}
    methods = ["auto", "belief_propagation", "max_product", "gibbs", "annealing"]
    asks = [net.marginals, net.most_probable, lambda given: net.sample(1, evidence=given)]
    for ask in [*asks, *(lambda given, how=how: net.infer(given, method=how) for how in methods)]:
        with pytest.raises(mk.InputError, match="'sprinkler', 'rain', 'wet' has probability 0"):
            ask(evidence)
    assert net.log_partition(evidence) == -np.inf


def test_parts_single_states_and_everything_observed():
    field = mk.MarkovField([(("a", "one"), [[1], [3]]), ("b", [2, 2, 4])], states={"free": ["x", "y"]})
    assert_allclose(flat(field.marginals()), [0.25, 0.75, 1, 0.25, 0.25, 0.5, 0.5, 0.5])
    everything = {"a": 1, "one": 0, "b": 2, "free": "y"}
    assert (field.log_partition(), field.log_partition(everything)) == pytest.approx(np.log([64, 12]))
    assert (
        field.most_probable(everything)
        == everything
        == field.sample(1, evidence=everything).row(0, named=True)
    )


def test_kinds_of_evidence():
    net = sprinkler()
    assert net.marginals({"wet": "yes", "cloudy": None})["rain"][1] == pytest.approx(0.4581 / 0.6471)
    assert net.log_partition({"wet": {"no", "yes"}}) == pytest.approx(0)
    for soft in ([0.2, 0.8], (0.2, 0.8), np.array([0.2, 0.8]), {"yes": 0.8, "no": 0.2}):
        assert net.log_partition({"wet": soft}) == pytest.approx(np.log(0.2 * 0.3529 + 0.8 * 0.6471))


@pytest.mark.parametrize(("side", "expected"), [(4, 13.186573417), (10, 85.623736653)])
def test_ising_grids(side, expected):
    import networkx

    grid = mk.GridField.ising((side, side), coupling=0.4)
    field = mk.MarkovField.ising(networkx.grid_2d_graph(side, side), coupling=0.4)
    assert [model.log_partition() for model in (grid, field, grid.to_field())] == pytest.approx(
        [expected] * 3, abs=1e-9
    )


def test_a_grid_is_oriented_as_documented():
    grid = random_grid(np.random.default_rng(0), (2, 3), 3, weighted=True)
    labels, (vertical, horizontal) = np.array([[0, 1, 2], [2, 2, 1]]), grid.weights
    expected = sum(grid.log_unary[pixel][label] for pixel, label in np.ndenumerate(labels))
    expected += (vertical * grid.log_pairwise[labels[0], labels[1]]).sum()
    expected += (horizontal * grid.log_pairwise[labels[:, :2], labels[:, 1:]]).sum()
    assert grid.log_weight(labels) == pytest.approx(expected) == log_joint(grid)[tuple(labels.ravel())]
    seen = np.array([[np.nan, 1, np.nan], [np.nan, np.nan, 0]])
    expected = laws(log_joint(grid, {(0, 1): [0, 1, 0], (1, 2): [1, 0, 0]}))
    for evidence in (seen, np.ma.masked_equal([[9, 1, 9], [9, 9, 0]], 9), {(0, 1): 1, (1, 2): 0}):
        assert_allclose(grid.marginals(evidence).ravel(), expected)
    assert grid.sample(5, seed=0).shape == (5, 2, 3)


def test_too_wide_is_refused_with_the_memory_and_then_approximated():
    grid = mk.GridField.ising((60, 60), coupling=0.2, field=0.1)
    complete = mk.MarkovField.ising(combinations(range(40), 2), coupling=0.01)
    for model, amount in ((grid, "over 8 EiB"), (complete, r"\d+ TiB")):
        with pytest.raises(mk.InputError, match=f"would need {amount} of memory.*infer") as refusal:
            model.marginals()
        assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)
        result = model.infer()
        assert (result.method, result.converged) == ("belief_propagation", True)
    assert complete.infer(dict.fromkeys(range(30), 1)).method == "exact"
    assert grid.infer(np.where(np.arange(3600).reshape(60, 60) % 5, 1, np.nan)).method == "exact"


def test_a_wide_network_answers_what_needs_only_a_narrow_part():
    xor = [[[0.9, 0.1], [0.2, 0.8]], [[0.2, 0.8], [0.9, 0.1]]]
    pairs = [((a, b, f"{a}+{b}"), xor) for a, b in combinations(range(45), 2)]
    net = mk.BayesNet([*((a, [0.7, 0.3]) for a in range(45)), *pairs])
    assert net.memory_needed() > 2**45
    assert net.log_partition({"0+1": 1}) == pytest.approx(np.log(0.58 * 0.1 + 0.42 * 0.8))
    assert net.marginals({"0+1": 1}, variables=0)[0][1] == pytest.approx(0.3 * 0.59 / 0.394)
    assert net.sample(2000, seed=0)["3+4"].mean() == pytest.approx(0.394, abs=0.04)


def test_the_memory_is_known_beforehand_and_the_tree_is_reused(monkeypatch):
    field = mk.GridField.ising((14, 30), coupling=0.3).to_field()
    needed = field.memory_needed()
    field.marginals()
    monkeypatch.setattr(exact, "best_order", None)
    tracemalloc.start()
    field.marginals()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.8 * needed < peak < 1.05 * needed < 2**27
    assert field.marginals({(0, 0): 1, (7, 9): [1, 2]})[0, 1][1] > 0.6
    with pytest.raises(mk.InputError, match="MiB of memory, and the limit is 1 MiB"):
        field.marginals(memory=2**20)


def test_published_networks(shared):
    for query in json.loads((shared / "mrf/bif/queries.json").read_text()).values():
        net = mk.BayesNet.read(shared / "mrf/bif" / query["file"])
        found = net.marginals(query["evidence"])
        assert net.log_partition(query["evidence"]) == pytest.approx(query["log_p_evidence"], abs=1e-10)
        for name, expected in query["marginals"].items():
            assert dict(zip(net.states[name], found[name], strict=True)) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("name", "published"), [("Grids_15", 291.733), ("linkage_16", -38.5556)])
def test_good_orders_bring_the_widest_instances_within_reach(shared, name, published):
    field = mk.MarkovField.read(shared / "mrf/uai" / f"{name}.uai")
    assert field.log_partition() / np.log(10) == pytest.approx(published, rel=2e-6)


@pytest.mark.parametrize("name", UAI)
def test_published_solutions(shared, name):
    path = shared / "mrf/uai" / f"{name}.uai"
    field = mk.MarkovField.read(path)
    result = field.infer(field.read_evidence(f"{path}.evid"))
    assert (result.method, result.log_partition) == ("exact", pytest.approx(UAI[name], abs=1e-8))
    if name not in ("pedigree1", "ChestClinic"):
        published = path.with_suffix(".uai.MAR").read_text().split()[2:]
        ours = np.concatenate([[len(own), *own] for own in result.marginals.values()])
        assert_allclose(ours, np.array(published, float), atol=1e-6, rtol=0)
