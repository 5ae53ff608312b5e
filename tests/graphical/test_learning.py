from itertools import combinations

import networkx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, xlogy

import markova as mk
from tests.graphical.oracle import law, log_joint, random_network, sprinkler

DATA = {"a": ["x", "x", "x", "y"], "b": [0, 0, 1, 1]}


def test_counts_and_priors():
    plain = mk.BayesNet.fit(DATA, arcs=[("a", "b")], states={"a": ["x", "y", "z"]})
    assert_allclose(plain.tables["b"], [[2 / 3, 1 / 3], [0, 1], [0.5, 0.5]])
    assert plain.fitting.log_likelihood == pytest.approx(np.log(0.5 * 0.5 * 0.25 * 0.25))
    assert (plain.fitting.parameters, plain.fitting.observations, plain.fitting.converged) == (5, 4, True)
    assert_allclose(mk.BayesNet.fit(DATA, arcs={"b": "a"}, prior=1).tables["b"], [[0.6, 0.4], [1 / 3, 2 / 3]])
    bdeu = mk.BayesNet.fit(DATA, arcs={"b": ["a"]}, prior_rows=4)
    assert_allclose([bdeu.tables["a"], bdeu.tables["b"][0]], [[5 / 8, 3 / 8], [0.6, 0.4]])


def test_every_form_of_data_gives_the_same(tmp_path):
    import pandas as pd

    gappy = {"a": [*DATA["a"], None], "b": [*DATA["b"], 1]}
    (tmp_path / "data.csv").write_text("Survey\n\nA;b;id\nx;0;1\nx;0;2\nx;1;3\ny;1;4\n;1;5\n")
    rows = pl.DataFrame(gappy)
    expected = mk.BayesNet.fit(gappy, arcs=[("a", "b")])
    for data in (rows, pd.DataFrame(gappy), rows.to_dicts(), rows.rows(), tmp_path / "data.csv"):
        assert_allclose(mk.BayesNet.fit(data, arcs=[("a", "b")]).tables["b"], expected.tables["b"])
    counted = rows.group_by("a", "b").len()
    assert_allclose(mk.BayesNet.fit(counted, arcs=expected, weight="len").tables["b"], expected.tables["b"])


def test_fit_accepts_samples_with_any_labels():
    net = mk.BayesNet(
        {0: [0.3, 0.7], (0, (1, 2)): [[1, 0], [0.5, 0.5]]}, states={0: [7, "x"], (1, 2): [True, False]}
    )
    again = mk.BayesNet.fit(net.sample(5000, seed=0), arcs=net)
    assert_allclose(again.tables[1, 2], net.tables[1, 2], atol=0.03)


def test_one_step_of_em_agrees_with_enumeration():
    random = np.random.default_rng(5)
    net = random_network(random, 5)
    data = np.where(random.random((60, 5)) < 0.3, np.nan, net.sample(60, seed=0).to_numpy())
    logs = [log_joint(net, {v: net.states[v] == s for v, s in enumerate(row) if s == s}) for row in data]
    assert net.log_likelihood(data) == pytest.approx(sum(map(logsumexp, logs)))
    stepped = net.refine(data, iterations=1, prior=0.5)
    assert not stepped.fitting.converged
    for scope, table in stepped.factors:
        counts = 0.5 + sum(law(own, scope) for own in logs)
        assert_allclose(table, counts / counts.sum(axis=-1, keepdims=True))


def test_em_recovers_tables_where_dropping_rows_would_not():
    net = sprinkler()
    data = net.sample(40_000, seed=0).with_row_index()
    hidden = (pl.col("wet") == "yes") & (pl.col("index") % 4 > 0)
    data = data.with_columns(rain=pl.when(~hidden).then("rain"))
    fitted = mk.BayesNet.fit(data, arcs=net.arcs)
    assert fitted.fitting.converged
    assert np.diff(fitted.fitting.history).min() > -1e-8
    assert fitted.fitting.log_likelihood == pytest.approx(fitted.log_likelihood(data))
    assert_allclose(fitted.tables["rain"], net.tables["rain"], atol=0.015)


def test_a_hidden_cause_is_found():
    net = mk.BayesNet({"h": [0.3, 0.7], **{("h", name): [[0.9, 0.1], [0.2, 0.8]] for name in "abcd"}})
    data = net.sample(5000, seed=0).drop("h")
    fitted = mk.BayesNet.fit(data, arcs=net.arcs, states={"h": 2})
    assert_allclose(np.sort(fitted.tables["h"]), [0.3, 0.7], atol=0.03)
    assert fitted.fitting.log_likelihood > net.log_likelihood(data)
    with pytest.raises(mk.InputError, match=r"no column 'h'.*hidden"):
        mk.BayesNet.fit(data, arcs=net.arcs)


def test_chow_liu_is_the_spanning_tree_of_most_information():
    data = random_network(np.random.default_rng(1), 8).sample(500, seed=0).to_numpy()
    graph = networkx.Graph()
    for a, b in combinations(range(8), 2):
        joint = np.histogram2d(data[:, a], data[:, b], np.arange(4))[0] / 500
        graph.add_edge(
            a, b, weight=xlogy(joint, joint).sum() - xlogy(joint, np.outer(joint.sum(1), joint.sum(0))).sum()
        )
    tree = mk.BayesNet.chow_liu(data, root=3)
    assert set(map(frozenset, tree.arcs)) == set(map(frozenset, networkx.maximum_spanning_tree(graph).edges))
    assert tree.parents[3] == ()
    assert mk.BayesNet.fit(data).fitting.log_likelihood == pytest.approx(tree.fitting.log_likelihood)


def test_pseudo_likelihood_recovers_a_field():
    random, edges = np.random.default_rng(0), [(0, 1), (2, 1), (2, 3), (3, 0)]
    sizes = np.array([2, 3, 2, 3])
    field = mk.MarkovField([(edge, 0.7 * random.normal(size=sizes[list(edge)])) for edge in edges], log=True)
    data = field.sample(20_000, seed=0).to_numpy()
    gappy = np.where(random.random(data.shape) < 0.1, np.nan, data)
    for fitted in (mk.MarkovField.fit(gappy), mk.MarkovField.fit(data, edges=edges)):
        assert fitted.fitting.converged
        assert_allclose(fitted.joint([0, 1, 2, 3]), field.joint([0, 1, 2, 3]), atol=0.008)
    logs = log_joint(fitted)
    expected = sum((logs - logsumexp(logs, axis, keepdims=True))[tuple(data.T)].sum() for axis in range(4))
    assert (fitted.fitting.log_likelihood, fitted.fitting.parameters) == (pytest.approx(expected), 14)
    assert fitted.log_likelihood(data) == pytest.approx((logs - logsumexp(logs))[tuple(data.T)].sum())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arcs": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"states": {"a": ["x", "z"]}}, "row 3.*Unknown state 'y'"),
        ({"states": {"c": 2}}, "Unknown variable 'c'"),
        ({"prior": -1}, "prior must be"),
        ({"weight": "a"}, "not a number"),
    ],
)
def test_bad_fits(options, message):
    with pytest.raises(mk.InputError, match=message):
        mk.BayesNet.fit(DATA, **options)
