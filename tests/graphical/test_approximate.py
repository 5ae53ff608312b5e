from itertools import combinations

import networkx
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import markova as mk
from tests.graphical.oracle import (
    flat,
    laws,
    log_joint,
    random_evidence,
    random_field,
    random_grid,
    sprinkler,
)
from tests.graphical.test_exact import seeds


@pytest.mark.parametrize(("scale", "zeros"), [(1, 0), (1, 0.2), (500, 0.1)])
@given(random=seeds)
def test_belief_propagation_is_exact_on_trees(random, scale, zeros):
    field = random_field(random, scale=scale, zeros=zeros, tree=True)
    evidence = random_evidence(random, field)
    logs = log_joint(field, evidence)
    if logs.max() == -np.inf:
        with pytest.raises(mk.InputError, match="probability 0"):
            field.infer(evidence, method="belief_propagation")
        return
    result = field.infer(evidence, method="belief_propagation", tol=1e-10)
    assert (result.converged, result.search) == (True, "max_product")
    assert_allclose(flat(result.marginals), laws(logs), atol=1e-8)
    assert result.log_partition == pytest.approx(logsumexp(logs), abs=1e-7)
    assert logs[tuple(result.most_probable.values())] == pytest.approx(logs.max())


@pytest.mark.parametrize(
    ("shape", "labels"), [((1, 1), 2), ((1, 6), 3), ((6, 1), 3), ((7, 9), 2), ((5, 4), 4)]
)
def test_the_grid_s_own_messages_equal_the_general_ones(shape, labels):
    grid = random_grid(np.random.default_rng(1), shape, labels)
    own, general = (
        model.infer({(0, 0): 1}, method="belief_propagation") for model in (grid, grid.to_field())
    )
    assert (own.converged, general.converged) == (True, True)
    assert_allclose(flat(own.marginals), flat(general.marginals), atol=1e-6)
    assert own.log_partition == pytest.approx(general.log_partition)
    assert_allclose(own.marginals, grid.marginals({(0, 0): 1}), atol=0.02)
    if 1 in shape:
        assert np.array_equal(grid.infer(method="max_product").most_probable, grid.most_probable())


def test_max_product_does_not_mix_tied_optima():
    chain = mk.MarkovField.ising([(i, i + 1) for i in range(30)], coupling=-1)
    assert chain.log_weight(chain.infer(method="max_product").most_probable) == pytest.approx(30)


def test_an_iteration_limit_is_not_convergence():
    grid = random_grid(np.random.default_rng(0), (8, 8), 3)
    for model in (grid, grid.to_field()):
        result = model.infer(method="belief_propagation", iterations=2)
        assert (result.converged, result.iterations) == (False, 2)
        assert "not converged" in repr(result)


@given(random=seeds)
def test_hard_zeros_give_no_nan_and_nothing_impossible(random):
    field = random_field(random, zeros=0.2)
    evidence = random_evidence(random, field)
    logs = log_joint(field, evidence)
    if logs.max() == -np.inf:
        with pytest.raises(mk.InputError, match="probability 0"):
            field.infer(evidence, method="gibbs")
        return
    passed, drawn = (
        field.infer(evidence, method="belief_propagation"),
        field.infer(evidence, method="gibbs", seed=0),
    )
    assert np.isfinite([*flat(passed.marginals), passed.log_partition]).all()
    assert not flat(drawn.marginals)[laws(logs) == 0].any()
    assert passed.marginals[next(iter(evidence))].max() == 1
    assert logs[tuple(passed.most_probable.values())] > -np.inf


@pytest.mark.parametrize("method", ["exact", "belief_propagation", "gibbs", "annealing", "graph_cut"])
def test_evidence_against_a_pixel_s_own_zero(method):
    with pytest.raises(mk.InputError, match=r"\(0, 0\) has probability 0"):
        mk.GridField([[[0, -np.inf], [0, 0]]], np.eye(2)).infer({(0, 0): 1}, method=method)


def test_constraints_that_need_backtracking():
    differ = 1 - np.eye(3)
    petersen = mk.MarkovField((edge, differ) for edge in networkx.petersen_graph().edges)
    assert petersen.log_weight(petersen.infer(method="max_product").most_probable) == 0
    with pytest.raises(mk.InputError, match="every assignment weight 0"):
        mk.MarkovField((edge, differ) for edge in combinations(range(4), 2)).infer(method="gibbs")


@pytest.mark.parametrize(
    "make",
    [
        lambda random: random_grid(random, (3, 4), 2),
        lambda random: random_grid(random, (3, 2), 3),
        lambda random: random_grid(random, (2, 3), 3, weighted=True),
        lambda random: random_field(random, scale=0.5),
    ],
)
def test_gibbs_has_no_bias_and_knows_its_error(make):
    model = make(np.random.default_rng(2))
    result = model.infer(method="gibbs", sweeps=50_000, seed=0)
    assert (result.converged, result.log_partition) == (True, None)
    assert (
        result.error / 4
        < np.abs(flat(result.marginals) - laws(log_joint(model))).max()
        < 4 * result.error
        < 0.015
    )
    with mk.threads(1):
        assert np.array_equal(
            flat(model.infer(method="gibbs", sweeps=50_000, seed=0).marginals), flat(result.marginals)
        )


@pytest.mark.parametrize("seed", range(5))
def test_chains_that_are_stuck_have_not_converged(seed):
    copy, cold = mk.MarkovField([(("a", "b"), np.diag([1, 9]))]), mk.GridField.ising((6, 6), coupling=2)
    assert not any(model.infer(method="gibbs", seed=seed).converged for model in (copy, cold))
    assert not sprinkler().infer(method="gibbs", chains=1, seed=seed).converged


@pytest.mark.parametrize(
    ("model", "evidence"),
    [(mk.GridField.ising((6, 6), coupling=0.4, field=0.1), {}), (sprinkler(), {"wet": "yes"})],
)
def test_annealing(model, evidence):
    result = model.infer(evidence, method="annealing", chains=100, seed=0)
    assert result.converged
    assert abs(result.log_partition - model.log_partition(evidence)) < 3 * result.error < 0.15
    assert_allclose(flat(result.marginals), flat(model.marginals(evidence)), atol=0.08)


def test_hasty_annealing_has_not_converged():
    assert (
        not mk.GridField.ising((20, 20), coupling=0.5).infer(method="annealing", sweeps=5, seed=0).converged
    )


@given(random=seeds)
def test_a_binary_cut_is_exact_for_any_table(random):
    shape = tuple(random.integers(1, [9, 14]))
    grid = random_grid(random, shape, 2, random.choice([0.3, 2]), weighted=random.random() < 0.5)
    if grid.weights is None and random.random() < 0.5:
        grid = mk.GridField(
            grid.log_unary, np.where(random.permutation(4).reshape(2, 2), grid.log_pairwise, -np.inf)
        )
    evidence, field = {(0, 0): 1}, grid.to_field()
    result = grid.infer(evidence, method="graph_cut")
    assert (result.optimal, result.marginals, result.most_probable[0, 0]) == (True, None, 1)
    assert grid.log_weight(result.most_probable) == pytest.approx(
        field.log_weight(field.most_probable(evidence))
    )


def test_a_large_cut_equals_the_maximum_flow():
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_flow

    costs, size = np.random.default_rng(0).integers(0, 20, (60, 70, 2)), 4200
    capacities = np.zeros((size + 2, size + 2), np.int32)
    capacities[:size, :size] = 6 * networkx.to_numpy_array(networkx.grid_2d_graph(60, 70), dtype=np.int8)
    capacities[size, :size], capacities[:size, size + 1] = costs.reshape(-1, 2).T
    grid = mk.GridField(-costs, 6 * (np.eye(2) - 1))
    assert (
        -grid.log_weight(grid.most_probable())
        == maximum_flow(csr_array(capacities), size, size + 1).flow_value
    )


@given(random=seeds)
def test_no_expansion_improves_the_result(random):
    grid = mk.GridField(random.normal(size=(3, 3, 3)), -0.7 * np.abs(np.subtract.outer(range(3), range(3))))
    result, logs = grid.infer(method="graph_cut"), log_joint(grid)
    labels = result.most_probable.ravel()
    assert (result.converged, result.optimal) == (True, False)
    for alpha in range(3):
        assert logs[np.ix_(*([label, alpha] for label in labels))].max() <= logs[tuple(labels)] + 1e-12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "bp"}, "Unknown method 'bp'"),
        ({"method": "graph_cut"}, "for a GridField"),
        ({"sweeps": 10}, "sweeps means nothing to the method 'auto'"),
        ({"damping": 1}, "below 1"),
        ({"method": "gibbs", "chains": 0}, "chains must be"),
        ({"memory": "2GB"}, "number of bytes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(mk.InputError, match=message):
        sprinkler().infer(**options)
