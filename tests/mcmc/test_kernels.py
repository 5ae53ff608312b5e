"""Every step leaves its target invariant, over runs long enough to show a bias of 0.5%."""

import math

import numba
import numpy as np
import pytest

import markova as mk
from markova.mcmc import HMC, NUTS, Gibbs, Metropolis, Tempering


@numba.njit
def skewed(x, shape):
    """x0 is gamma, x1 is normal around it, x2 is beta(2, 3) on (1, 3), and -x3 is gamma too."""
    miss = x[1] - 5 - x[0] / 2
    value = (shape - 1) * math.log(-x[0] * x[3]) - x[0] + x[3] - miss**2 / 2
    value += math.log(x[2] - 1) + 2 * math.log(3 - x[2])
    return value, (
        (shape - 1) / x[0] - 1 + miss / 2,
        -miss,
        1 / (x[2] - 1) - 2 / (3 - x[2]),
        (shape - 1) / x[3] + 1,
    )


@numba.njit
def second_given_first(x, rng, shape):
    return 5 + x[0] / 2 + rng.standard_normal()


@numba.njit
def scaling(x, rng, shape):
    change = rng.standard_normal()
    return x[0] * math.exp(change), change


def assert_mean(series, expected):
    """Within four standard errors, by batch means, and those within 0.5%."""
    means = series.reshape(100, -1).mean(axis=1)
    error = means.std(ddof=1) / 10
    assert 3 * error < 0.005 * abs(expected)
    assert abs(means.mean() - expected) < 4 * error


METHODS = {
    "nuts": NUTS(metric="diagonal"),
    "dense": NUTS(metric="dense"),
    "low-rank": NUTS(metric="low-rank"),
    "hmc": "hmc",
    "fixed hmc": HMC(steps=2, metric="dense"),
    "metropolis": "metropolis",
    "slice": "slice",
    "ensemble": "ensemble",
    "mixed": [
        Gibbs(second_given_first, on=1),
        Metropolis(scaling, symmetric=False, on=0),
        NUTS(on=[0, 2, 3]),
    ],
    "tempered": Tempering([Gibbs(second_given_first, on=1), "nuts"], temperatures=2, hottest=0.6),
}


@pytest.mark.parametrize("name", METHODS)
def test_known_moments(name):
    shape = 4.0
    bounds = [(0, None), (None, None), (1, 3), (None, 0)]
    options = {"gradient": True, "data": (shape,), "bounds": bounds, "method": METHODS[name], "seed": 1}
    draws = mk.mcmc.sample(skewed, [1, 5, 2, -1], draws=400_000, chains=2, **options)
    first, second, third, fourth = np.moveaxis(draws.values, 2, 0)
    assert_mean(first, shape)
    assert_mean(second, 5 + shape / 2)
    assert_mean(third, 1.8)
    assert_mean(fourth, -shape)
    assert_mean(1 + (second - 5 - first / 2) ** 2, 2)
    assert_mean(1 + (third - 1.8) ** 2 / 0.16, 2)


@numba.njit
def mild(x, shape):
    """A log-gamma and a normal close beside it: near enough to normal for drifts along orbits."""
    miss = 30 * (x[1] - x[0])
    return shape * x[0] - math.exp(x[0]) - miss**2 / 2, (shape - math.exp(x[0]) + 30 * miss, -30 * miss)


@pytest.mark.parametrize("method", [NUTS(), NUTS(metric="low-rank"), HMC()], ids=["nuts", "low-rank", "hmc"])
def test_drifts_along_orbits_are_exact_for_a_target_that_is_not_normal(method):
    draws = mk.mcmc.sample(mild, [0, 0], gradient=True, data=(8.0,), method=method, draws=200_000, seed=0)
    assert all(chain.moves["orbits"].all() for chain in draws._chains)
    gamma = np.exp(draws.values[:, :, 0])
    assert_mean(gamma, 8)
    assert_mean(gamma**2, 72)
    assert_mean(1 + (30 * np.diff(draws.values)) ** 2, 2)


WEIGHTS = np.array([[4.0, 2.0, 3.0], [2.0, 0.0, 5.0]])


@numba.njit
def table(x, weights):
    return np.log(weights[x[0], x[1]])


@numba.njit
def row_given_column(x, rng, weights):
    return rng.random() * (weights[0, x[1]] + weights[1, x[1]]) < weights[1, x[1]]


@numba.njit
def mostly_upward(x, rng, weights):
    up = rng.random() < 0.7
    return (x[1] + (1 if up else 2)) % 3, math.log(3 / 7 if up else 7 / 3)


OWN = [Gibbs(row_given_column, on=0), Metropolis(mostly_upward, symmetric=False, on=1)]


@pytest.mark.parametrize(
    ("method", "thin"),
    [("auto", 1), (OWN, 3), (Tempering(OWN, temperatures=2, hottest=0.3), 2)],
    ids=["auto", "own", "tempered"],
)
def test_a_small_discrete_target(method, thin):
    options = {
        "data": (WEIGHTS,),
        "bounds": [(0, 1), (0, 2)],
        "integers": True,
        "method": method,
        "thin": thin,
    }
    rows, columns = np.moveaxis(mk.mcmc.sample(table, [0, 0], draws=400_000, seed=0, **options)["x"], 2, 0)
    assert rows.dtype == np.int64
    assert not ((rows == 1) & (columns == 1)).any()
    assert_mean(rows, 7 / 16)
    assert_mean(columns == 2, 8 / 16)
    assert_mean(columns == 0, 6 / 16)


@numba.njit
def two_modes(x):
    left, right = math.log(0.3) - (x + 10) ** 2 / 2, math.log(0.7) - (x - 10) ** 2 / 2
    value = np.logaddexp(left, right)
    return value, 20 * math.exp(right - value) - 10 - x


@pytest.mark.parametrize("inner", ["nuts", "hmc", "metropolis", "slice", "ensemble"])
def test_tempering_recovers_the_weights_of_distant_modes(inner):
    draws = mk.mcmc.sample(two_modes, -10, gradient=True, method=Tempering(inner), draws=10_000, seed=0)
    assert draws.converged, draws.problems
    assert (draws.values > 0).mean() == pytest.approx(0.7, abs=0.02)
    assert (np.abs(draws.values) - 10).std() == pytest.approx(1, abs=0.02)


def test_chains_in_different_modes_have_not_converged():
    draws = mk.mcmc.sample(lambda x: two_modes(x[0]), [[-10], [10]], gradient=True, seed=0)
    assert not draws.converged
    assert "disagree" in draws.verdict


@numba.njit
def normal(x, scales, lean):
    """Independent, with these scales, but for a stretch by 1 / lean along the diagonal."""
    z = x / scales
    pull = z - (1 - lean**2) * z.sum() / len(z)
    return -0.5 * (z * pull).sum(), -pull / scales


@pytest.mark.parametrize("method", ["nuts", "hmc", "metropolis", "slice", "ensemble"])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_scales_far_apart_need_no_tuning(method, start):
    scales = np.array([1e-4, 1, 1e4])
    draws = mk.mcmc.sample(
        normal, np.full(3, start), gradient=True, data=(scales, 1.0), method=method, seed=0
    )
    assert draws.converged, draws.problems
    assert draws.values.std(axis=(0, 1)) == pytest.approx(scales, rel=0.08)


@pytest.mark.parametrize(("size", "rank"), [(20, 20), (300, 1)])
def test_the_metric_suits_the_size_and_finds_a_long_direction(size, rank):
    scales = np.geomspace(1e-4, 1e4, size)
    draws = mk.mcmc.sample(normal, np.zeros(size), gradient=True, data=(scales, 0.01), chains=2, seed=0)
    assert all(rank <= chain.moves["rank"].item() <= rank + 10 for chain in draws._chains)
    assert draws.evaluations.mean() < 20
    assert (draws.values / scales).sum(axis=2).std() == pytest.approx(100 * math.sqrt(size), rel=0.1)
