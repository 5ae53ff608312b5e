import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse, stats

import markova as mk
from markova.engines import draws


def test_the_generator_gives_xoshiro256_plus_plus_reference_output():
    stream = np.array([1, 2, 3, 4], np.uint64)
    assert [draws.bits(stream) for _ in range(4)] == [41943041, 58720359, 3588806011781223, 3591011842654386]


def test_alias_draws_follow_the_weights_on_any_number_of_threads():
    weights = np.array([[5, 0, 1, 0.02, 2], [0, 0, 0, 3, 0]])
    tables, rows = draws.alias_tables(sparse.csr_array(weights)), np.repeat([0, 1], [10**6, 100])
    outcomes = draws.draw_each(tables, rows, 0)
    with mk.threads(1):
        assert_array_equal(outcomes, draws.draw_each(tables, rows, 0))
    assert set(outcomes[rows == 1]) == {3}
    counts, possible = np.bincount(outcomes[rows == 0]), weights[0] > 0
    assert counts[1] == 0
    assert stats.chisquare(counts[possible], 1e6 * weights[0, possible] / weights[0].sum()).pvalue > 0.001


@pytest.mark.parametrize("size", [5, 300])  # the larger draws its successors ahead
def test_walks_follow_the_matrix(size):
    matrix = np.random.default_rng(0).dirichlet(np.full(size, 20), size)
    (path,) = draws.walks(draws.alias_tables(matrix), np.array([2]), 5 * 10**6, seed=0)
    counts = np.bincount(path[:-1] * size + path[1:]).reshape(size, size)
    expected = counts.sum(axis=1, keepdims=True) * matrix
    assert path[0] == 2
    assert 0.001 < stats.chisquare(counts.ravel(), expected.ravel(), size - 1).pvalue < 0.999
