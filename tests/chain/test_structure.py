"""Classes, periods, stationary laws and first passage, against exact fractions and matrix powers."""

import math
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk

FORMS = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


@st.composite
def chains(draw):
    """Small matrices with many zeros, so that all kinds of structure turn up."""
    size = draw(st.integers(1, 6))
    row = st.lists(st.sampled_from([0, 0, 0, 1, 2]), min_size=size, max_size=size).filter(any)
    weights = np.array(draw(st.lists(row, min_size=size, max_size=size)), float)
    matrix = weights / weights.sum(axis=1, keepdims=True)
    return matrix, mk.MarkovChain(draw(st.sampled_from([np.array, sparse.csr_array]))(matrix))


def limit(matrix):
    """The lazy chain has the same long run, and converges."""
    power = (matrix + np.eye(len(matrix))) / 2
    for _ in range(30):
        power = power @ power
        power /= power.sum(axis=1, keepdims=True)
    return power


def stopped(matrix, states):
    matrix = matrix.copy()
    matrix[states] = np.eye(len(matrix))[states]
    return matrix


@given(chains())
def test_classes_and_period_match_networkx(pair):
    matrix, chain = pair
    graph = nx.DiGraph(matrix)
    assert chain.classes == sorted(sorted(part) for part in nx.strongly_connected_components(graph))
    closed = sorted(sorted(part) for part in nx.attracting_components(graph))
    assert chain.closed_classes == closed
    periods = [math.gcd(*map(len, nx.simple_cycles(graph.subgraph(part)))) for part in closed]
    assert chain.period == math.lcm(*periods)
    assert chain.is_ergodic == (np.linalg.matrix_power(matrix, 36) > 0).all()


@given(chains())
def test_the_long_run_is_the_limit_of_powers(pair):
    matrix, chain = pair
    expected, closed = limit(matrix), chain.closed_classes
    assert_allclose([chain.long_run(state) for state in chain.states], expected, atol=1e-12)
    assert_allclose(
        sparse.csr_array(chain.stationaries()).toarray(), [expected[c[0]] for c in closed], atol=1e-12
    )
    ends = np.column_stack([expected[:, states].sum(axis=1) for states in closed])
    assert_allclose(chain.absorption(), ends, atol=1e-12)
    assert_allclose(chain.absorption(start=0), ends[0], atol=1e-12)
    assert_allclose(1 / chain.return_time(), expected.diagonal(), atol=1e-12)
    flows = expected.diagonal()[:, None] * matrix
    assert chain.is_reversible == (expected.diagonal().min() > 1e-9 and np.allclose(flows, flows.T))


@given(chains())
def test_first_passage_is_the_limit_of_the_stopped_chain(pair):
    matrix, chain = pair
    last = len(matrix) - 1
    chances = limit(stopped(matrix, [0]))[:, 0]
    assert_allclose(chain.hitting_probability([0]), chances, atol=1e-12)
    times, sure = chain.hitting_time(0), chances > 1 - 1e-9
    assert_array_equal(np.isfinite(times), sure)
    assert_allclose(times[sure][1:], (1 + matrix[sure][:, sure] @ times[sure])[1:])
    if last:
        assert_allclose(
            chain.hitting_probability(0, avoid=last), limit(stopped(matrix, [0, last]))[:, 0], atol=1e-12
        )


@given(chains())
def test_visits_are_the_sum_of_powers(pair):
    matrix, chain = pair
    total, power = np.eye(len(matrix)), matrix
    for _ in range(20):
        total, power = total + power @ total, power @ power
    expected = np.where(limit(matrix) > 1e-12, np.inf, total)
    assert_allclose(chain.expected_visits(), expected, atol=1e-9)
    assert_allclose(chain.expected_visits(start=0), expected[0], atol=1e-9)
    assert_allclose(
        chain.absorption_time(), np.where(np.isfinite(expected), expected, 0).sum(axis=1), atol=1e-9
    )


@given(chains())
def test_the_likeliest_path_beats_all_others(pair):
    matrix, chain = pair
    last = len(matrix) - 1
    routes = list(nx.all_simple_paths(nx.DiGraph(matrix), 0, last))
    if not routes:
        with pytest.raises(mk.InputError, match="No path"):
            chain.most_probable_path(0, last)
        return
    path = chain.most_probable_path(0, last).tolist()
    assert path in routes
    assert chain.log_likelihood(path) == pytest.approx(
        max(np.log(matrix[r[:-1], r[1:]]).sum() for r in routes)
    )


def test_two_closed_classes():
    chain = mk.MarkovChain([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]])
    with pytest.raises(mk.InputError, match=r"2 closed classes, \{0\} and \{2\}"):
        chain.stationary()
    assert "depends on where it starts" in chain.explain()
    assert_array_equal(chain.hitting_probability([0]), [1, 0.5, 0])
    assert_array_equal(chain.hitting_time([0]), [0, np.inf, np.inf])
    assert chain.hitting_time([0], start=0) == 0


@FORMS
def test_flows_below_rounding(form):
    chain = mk.MarkovChain(form([[1, 1e-17], [2e-17, 1]]))
    assert_allclose(chain.stationary(), [2 / 3, 1 / 3])
    assert_allclose(chain.hitting_time(1), [1e17, 0])
    assert_allclose(chain.spectral_gap(), 3e-17)
    assert_allclose(chain.distribution(0, steps=10**17)[1], (1 - np.exp(-3)) / 3)


def walk(size, up):
    matrix = np.diag(np.full(size - 1, up), 1) + np.diag(np.full(size - 1, 1 - up), -1)
    matrix[0, 0], matrix[-1, -1] = 1 - up, up
    return matrix


@FORMS
def test_a_rare_state_keeps_its_digits(form):
    chain = mk.MarkovChain(form(walk(200, 0.1)))
    assert chain.stationary()[199] == pytest.approx(1.13393484e-190, rel=1e-8, abs=0)
    assert chain.stationary().min() > 0
    exact = Fraction(9 - 1, 9**199 - 1)
    assert chain.hitting_probability(199, avoid=0, start=1) == pytest.approx(float(exact), rel=1e-11, abs=0)


@FORMS
def test_gambler(form):
    chain = mk.MarkovChain(form(stopped(walk(11, 0.4), [0, 10])))
    assert chain.hitting_probability([10])[5] == pytest.approx(0.116363636)
    assert chain.hitting_time([0, 10])[5] == chain.absorption_time(start=5) == pytest.approx(19.1818182)


@pytest.mark.parametrize("order", [1, -1])
def test_a_drifting_grid_in_either_order(order):
    line = sparse.csr_array(walk(300, 0.4)[::order, ::order])
    law = mk.MarkovChain(sparse.kronsum(line, line) / 2).stationary()
    side = (2 / 3) ** np.arange(300)[::order]
    assert_allclose(law, np.kron(side, side) / side.sum() ** 2, rtol=1e-9)


def test_many_closed_classes_cost_little():
    chain = mk.MarkovChain(sparse.eye_array(200_000))
    assert chain.stationaries().nnz == 200_000
    with pytest.raises(mk.InputError, match="199,995 more"):
        chain.stationary()
