import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, linalg, sparse, stats

import markova as mk

ILLNESS = mk.ContinuousChain(
    {"well": {"ill": 0.3, "dead": 0.05}, "ill": {"well": 0.2, "dead": 0.4}}, start="well"
)
RATES = st.lists(st.sampled_from([0, 0, 0.01, 0.5, 2, 40]), min_size=16, max_size=16).map(
    lambda cells: np.reshape(cells, (4, 4)) * (1 - np.eye(4))
)


def test_the_worked_examples():
    assert_array_equal(mk.ContinuousChain([[-1, 1], [0, 0]]).jump_chain().transitions, [[0, 1], [0, 1]])
    chain = mk.ContinuousChain([[-2, 2], [1, -1]])
    assert_allclose(chain.distribution(0, time=0.5), [0.482086773, 0.517913227], atol=1e-9)
    assert_allclose(chain.distribution(0, time=[1e15, 0]), [[1 / 3, 2 / 3], [1, 0]], atol=1e-14)
    assert_allclose(chain.stationary(), [1 / 3, 2 / 3])
    assert_allclose(chain.sojourn_time(), [0.5, 1])
    assert_allclose(chain.hitting_time([1]), [0.5, 0])


def test_passage_against_first_step_analysis():
    times = np.linalg.solve([[0.35, -0.3], [-0.2, 0.6]], [1, 1])
    assert_allclose(ILLNESS.hitting_time("dead"), [*times, 0])
    assert ILLNESS.occupancy(time=np.inf)[:2].sum() == pytest.approx(times[0])
    assert ILLNESS.hitting_probability("ill", start="well") == pytest.approx(6 / 7)
    assert ILLNESS.hitting_time("ill", start="well") == np.inf
    with pytest.raises(mk.InputError, match="not unique"):
        mk.ContinuousChain([[0, 0, 0], [1, -2, 1], [0, 0, 0]]).stationary()


@given(RATES, st.sampled_from([0, 1e-3, 1, 30]))
def test_laws_and_occupancies_match_scipy(jumps, time):
    rates, start = jumps - np.diag(jumps.sum(axis=1)), [0.1, 0.2, 0.7, 0]
    whole = linalg.expm(np.block([[rates, np.eye(4)], [np.zeros((4, 8))]]) * time)
    for chain in (mk.ContinuousChain(jumps), mk.ContinuousChain(sparse.csr_array(rates))):
        assert_allclose(chain.transitions(time), whole[:4, :4], atol=1e-11)
        assert_allclose(chain.distribution(start, [time, time / 3])[0], start @ whole[:4, :4], atol=1e-11)
        assert_allclose(chain.occupancy(start, [time, time / 3])[0], start @ whole[:4, 4:], atol=1e-10)


def test_small_probabilities_of_a_stiff_chain_keep_their_digits():
    chain = mk.ContinuousChain([[0, 1e-12, 0], [1e8, 0, 1e-9], [0, 1e-3, 0]])
    with mpmath.workdps(80):
        rates = mpmath.matrix([[0, 1e-12, 0], [1e8, 0, 1e-9], [0, 1e-3, 0]])
        rates -= mpmath.diag(rates * mpmath.ones(3, 1))
        expected = np.array(mpmath.expm(rates * 1000).tolist(), float)
    assert expected.min() < 1e-25
    assert_allclose(chain.transitions(1000), expected, rtol=1e-10)
    assert_allclose(chain.distribution(0, 1000), expected[0], rtol=1e-10)


def test_a_large_sparse_queue_by_uniformisation():
    """With endless servers the queue's length is Poisson at every time."""
    size = 5000
    chain = mk.ContinuousChain(
        sparse.diags_array([np.full(size - 1, 20.0), np.arange(1.0, size) / 100], offsets=[1, -1])
    )
    assert sparse.issparse(chain.rates)

    def law(time):
        return stats.poisson.pmf(np.arange(size), 2000 * -np.expm1(-time / 100))

    assert_allclose(chain.distribution(0, [0.1, 30]), [law(0.1), law(30)], atol=1e-12)
    assert_allclose(chain.occupancy(0, 10), integrate.quad_vec(law, 0, 10, epsabs=1e-11)[0], atol=1e-9)
    assert_allclose(chain.stationary(), law(np.inf), atol=1e-12)


def test_a_very_long_time_ends_at_the_limit():
    random = np.random.default_rng(0)
    cells = np.repeat(np.arange(5000), 5), random.integers(1, 5000, 25_000)
    chain = mk.ContinuousChain(sparse.csr_array((random.random(25_000) + 0.5, (cells[0], sum(cells) % 5000))))
    law = chain.distribution(0, 1e12)
    assert np.abs(law @ chain.rates).sum() < 1e-9
    assert_allclose(chain.occupancy(0, 1e12) / 1e12, law, atol=1e-10)


def test_samples_follow_the_law():
    panel = ILLNESS.sample(visits=[0, 1, 4], count=20_000, seed=0).table.to_frame()
    seen = panel["state"].to_numpy().reshape(-1, 3, 1) == ILLNESS.states
    assert_allclose(seen.mean(axis=0), ILLNESS.distribution(time=[0, 1, 4]), atol=0.012)
    paths = ILLNESS.sample(time=3, count=50, seed=0).table.to_frame().group_by("id").last()
    assert ((paths["time"] == 3) != (paths["state"] == "dead")).all()
    swap = mk.ContinuousChain([[0, 1], [1, 0]])
    assert swap.sample(5000, seed=0).steps == 5000
    assert_array_equal(swap.sample(9, seed=1).times, swap.sample(9, seed=1).times)


def test_a_valid_logarithm_is_the_generator():
    assert_allclose(
        mk.ContinuousChain.from_transitions(ILLNESS.to_chain(2), time=2).rates, ILLNESS.rates, atol=1e-12
    )


@pytest.mark.parametrize(
    "matrix", [[[0, 1], [1, 0]], [[0.5, 0.5], [0.5, 0.5]], [[1, 0], [0, 1]], [[0, 1], [0, 1]]]
)
def test_matrices_without_one_get_the_nearest(matrix):
    nearest = mk.ContinuousChain.from_transitions(matrix).transitions()
    assert_allclose(nearest, matrix if matrix[1] != [1, 0] else np.full((2, 2), 0.5), atol=1e-4)


def test_the_rating_matrix_gets_valid_rates_nearer_than_its_clipped_logarithm(shared):
    yearly = mk.MarkovChain.read(shared / "chain" / "sp_one_year_rating_percent.csv")
    logarithm, off = linalg.logm(yearly.transitions).real, 1 - np.eye(8)
    assert_allclose(np.sort(logarithm * off, axis=None)[:3], [-4.5389e-4, -3.0334e-4, -1.8901e-4], rtol=1e-4)

    def distance(jumps):
        return np.linalg.norm(linalg.expm(jumps - np.diag(jumps.sum(axis=1))) - yearly.transitions)

    jumps = mk.ContinuousChain.from_transitions(yearly).rates * off
    assert jumps.min() == 0 == jumps[-1].max()
    assert distance(jumps) < 0.95 * distance((logarithm * off).clip(0))
    for nudge in np.random.default_rng(0).normal(0, 1e-6, (20, 8, 8)):
        assert distance(jumps) <= distance((jumps + nudge * off).clip(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mk.ContinuousChain([[1, -1], [1, -1]], ["a", "b"]), "from 'a' to 'b' is -1"),
        (lambda: mk.ContinuousChain([[-1, 1], [1, -3]], ["a", "b"]), "row of 'b' sums to -2"),
        (lambda: mk.ContinuousChain([[np.nan, 1], [1, -1]]), "row of 0 sums to nan"),
        (lambda: mk.ContinuousChain([[-2, 1], [2, -1]]), "transposed"),
        (lambda: mk.ContinuousChain([[0.9, 0.1], [0.5, 0.5]]), "from_transitions"),
        (lambda: mk.ContinuousChain([[0]], unit="eon"), "unit must be"),
        (lambda: ILLNESS.distribution("well", -1), "0 or more"),
        (lambda: ILLNESS.sample(), "how long"),
        (lambda: ILLNESS.standard_errors, "fitted"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mk.InputError, match=message):
        call()
