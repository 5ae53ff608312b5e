"""Six posteriors of posteriordb against its reference draws. The models are written for NumPy and JAX."""

import json

import numpy as np
import polars as pl
import pytest
from arviz_stats.base import array_stats

import markova as mk

POSITIVE, UNIT = (0, None), (0, 1)


def normal(xp, misses, scale):
    return -0.5 * (misses / scale) ** 2 - xp.log(scale)


def eight_schools_noncentered(jax, data):
    def density(x, y, sigma):
        misses = (y - x.mu - x.tau * x.z) / sigma
        return -(x.mu**2) / 50 - jax.numpy.log(25 + x.tau**2) - 0.5 * (x.z @ x.z + misses @ misses)

    def shown(d):
        return [*np.moveaxis(d["mu"][..., None] + d["tau"][..., None] * d["z"], 2, 0), d["mu"], d["tau"]]

    return (
        density,
        {"mu": 0, "tau": 1, "z": np.zeros(8)},
        {"tau": POSITIVE},
        (data["y"], data["sigma"]),
        shown,
    )


def kidscore_momiq(jax, data):
    def density(x, score, iq):
        return normal(jax.numpy, score - x[0] - x[1] * iq, x[2]).sum() - jax.numpy.log(6.25 + x[2] ** 2)

    return density, [0, 0, 1], [None, None, POSITIVE], (data["kid_score"], data["mom_iq"]), coordinates


def arK(jax, data):
    def density(x, lags, y):
        prior = -(x.alpha**2 + x.beta @ x.beta) / 200 - jax.numpy.log(6.25 + x.sigma**2)
        return prior + normal(jax.numpy, y - x.alpha - lags @ x.beta, x.sigma).sum()

    y = data["y"]
    lags = np.column_stack([y[5 - lag : -lag] for lag in range(1, 6)])
    return (
        density,
        {"alpha": 0, "beta": np.zeros(5), "sigma": 1},
        {"sigma": POSITIVE},
        (lags, y[5:]),
        coordinates,
    )


def garch11(jax, data):
    def density(x, y):
        def step(variance, miss):
            return x[1] + x[2] * miss**2 + (1 - x[2]) * x[3] * variance, variance

        variances = jax.lax.scan(step, 0.25, y - x[0])[1]
        return normal(jax.numpy, y - x[0], variances**0.5).sum() + jax.numpy.log(1 - x[2])

    def shown(draws):
        *rest, alpha, share = coordinates(draws)
        return [*rest, alpha, (1 - alpha) * share]

    return density, [0, 1, 0.5, 0.5], [None, POSITIVE, UNIT, UNIT], (data["y"],), shown


def low_dim_gauss_mix(jax, data):
    xp = jax.numpy

    def density(x, y):
        means, shares = xp.cumsum(x[:2]), xp.log(xp.array([x[4], 1 - x[4]]))
        first, second = normal(xp, y - means[:, None], x[2:4, None]) + shares[:, None]
        return xp.logaddexp(first, second).sum() - (means @ means + x[2:4] @ x[2:4]) / 8 + 4 * shares.sum()

    def shown(draws):
        low, gap, *rest = coordinates(draws)
        return [low, low + gap, *rest]

    return density, [-1, 2, 1, 1, 0.5], [None, POSITIVE, POSITIVE, POSITIVE, UNIT], (data["y"],), shown


def hmm_example(jax, data):
    xp = jax.numpy

    def density(x, y):
        means, moves = xp.cumsum(x[2:]), xp.array([[x[0], 1 - x[0]], [x[1], 1 - x[1]]])

        def step(belief, fit):
            joint = belief * fit
            return (joint[0] * moves[0] + joint[1] * moves[1]) / joint.sum(), joint.sum()

        chances = jax.lax.scan(step, xp.ones(2), xp.exp(-0.5 * (y[:, None] - means) ** 2))[1]
        return xp.log(chances).sum() - ((means[0] - 3) ** 2 + (means[1] - 10) ** 2) / 2

    def shown(draws):
        first, second, low, gap = coordinates(draws)
        return [first, 1 - first, second, 1 - second, low, low + gap]

    return density, [0.5, 0.5, 3, 7], [UNIT, UNIT, POSITIVE, POSITIVE], (data["y"],), shown


def coordinates(draws):
    return list(np.moveaxis(draws.values, 2, 0))


def check(shared, name, draws, shown):
    """Means and deviations agree within four of the two runs' joint Monte Carlo errors."""
    assert draws.converged, draws.problems
    reference = pl.read_csv(shared / "mcmc" / f"{name}.reference.csv")
    for series, (label, mean, sd, *_) in zip(shown(draws), reference.iter_rows(), strict=True):
        assert abs(series.mean() - mean) < 4 * np.hypot(array_stats.mcse(series), sd / 100), label
        squares = (series - series.mean()) ** 2
        error = np.hypot(array_stats.mcse(squares), squares.std() / 100)
        assert abs(squares.mean() - sd**2) < 4 * error, label


def data_of(shared, name):
    return {
        key: np.array(value, float)
        for key, value in json.loads((shared / "mcmc" / f"{name}.data.json").read_text()).items()
    }


@pytest.mark.parametrize(
    "model", [eight_schools_noncentered, kidscore_momiq, arK, garch11, low_dim_gauss_mix, hmm_example]
)
def test_with_the_gradients_of_jax(model, shared, heavy):
    density, initial, bounds, data, shown = model(heavy("jax"), data_of(shared, model.__name__))
    draws = mk.mcmc.sample(mk.mcmc.from_jax(density), initial, bounds=bounds, data=data, seed=0)
    assert draws.method == "NUTS"
    check(shared, model.__name__, draws, shown)


@pytest.mark.parametrize("model", [kidscore_momiq, arK])
def test_without_gradients(model, shared):
    class plain:
        numpy = np

    density, initial, bounds, data, shown = model(plain, data_of(shared, model.__name__))
    draws = mk.mcmc.sample(density, initial, bounds=bounds, data=data, warmup=500, draws=500, seed=0)
    assert draws.method == "Ensemble"
    check(shared, model.__name__, draws, shown)
