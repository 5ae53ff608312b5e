"""The sampling benchmark's targets, each written as well as we can for Numba and for JAX."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Target(NamedTuple):
    """Both spellings take `(x, *data)`. `loops` is for Numba, and gives the gradient too if there is one."""

    name: str
    size: int
    loops: Callable[..., Any]
    arrays: Callable[..., Any]
    data: tuple[Any, ...]
    dense: bool  # whether the peers do better with a dense or low-rank metric
    draws: int = 1000  # a chain
    acceptance: float = 0.8  # the peers' aim


def _schools_loops(x, effects, errors):
    mu, tau, slope = x[0], math.exp(x[1]), np.empty(len(x))
    value = x[1] - mu * mu / 50 - math.log(25 + tau * tau)
    slope[0], slope[1] = -mu / 25, 1 - 2 * tau * tau / (25 + tau * tau)
    for school in range(len(effects)):
        z = x[2 + school]
        miss = effects[school] - mu - tau * z
        pull = miss / errors[school] ** 2
        value -= 0.5 * (z * z + miss * pull)
        slope[0] += pull
        slope[1] += pull * tau * z
        slope[2 + school] = pull * tau - z
    return value, slope


def _schools_arrays(x, effects, errors):
    import jax.numpy as jnp

    mu, tau, z = x[0], jnp.exp(x[1]), x[2:]
    misses = (effects - mu - tau * z) / errors
    return x[1] - mu * mu / 50 - jnp.log(25 + tau * tau) - 0.5 * jnp.sum(z * z + misses * misses)


def _normal_loops(x, precision):
    value, slope = 0.0, np.empty(len(x))
    for row in range(len(x)):
        total = 0.0
        for column in range(len(x)):
            total -= precision[row, column] * x[column]
        slope[row] = total
        value += 0.5 * total * x[row]
    return value, slope


def _normal_arrays(x, precision):
    return -0.5 * x @ (precision @ x)


def _logistic_loops(x, signed):
    """`signed` has a row for each feature, times the outcome as -1 or 1."""
    margins, slope = x @ signed, np.empty(len(x))
    value, product = 0.0, 1.0
    for case in range(len(margins)):
        margin = margins[case]
        odds = math.exp(-abs(margin))
        value += min(margin, 0.0)
        product *= 1 + odds
        margins[case] = (odds if margin > 0 else 1.0) / (1 + odds)
        if case % 512 == 511:  # one logarithm serves many factors, none of which is above 2
            value, product = value - math.log(product), 1.0
    pull = signed @ margins
    for feature in range(len(x)):
        slope[feature] = pull[feature] - x[feature] / 6.25
        value -= x[feature] ** 2 / 12.5
    return value - math.log(product), slope


def _logistic_arrays(x, signed):
    import jax

    return jax.nn.log_sigmoid(x @ signed).sum() - x @ x / 12.5


def _banana(x):
    return -0.5 * (x[0] * x[0] / 100 + (x[1] + 0.03 * (x[0] * x[0] - 100)) ** 2)


def with_gradients() -> list[Target]:
    """Eight schools (Rubin, 1981), and two targets from a fixed seed."""
    rng = np.random.default_rng(0)
    schools = np.array([28.0, 8, -3, 7, -1, 1, 18, 12]), np.array([15.0, 10, 16, 11, 9, 11, 10, 18])
    axes = np.linalg.qr(rng.normal(size=(50, 50)))[0]
    precision = (axes * np.geomspace(1e-2, 1e2, 50)) @ axes.T
    features = rng.normal(size=(25, 1000)) + 0.5 * rng.normal(size=1000)
    outcomes = np.sign(0.3 * rng.normal(size=25) @ features + rng.logistic(size=1000))
    # At their default of 0.8 the peers' paths diverge, and Markova's do not.
    eight = Target("Eight schools", 10, _schools_loops, _schools_arrays, schools, False, acceptance=0.95)
    return [
        eight._replace(name="Eight schools, peers at their default acceptance", acceptance=0.8),
        eight,
        eight._replace(name="Eight schools, 10,000 draws", draws=10_000),
        Target("Correlated Gaussian, 50 dimensions", 50, _normal_loops, _normal_arrays, (precision,), True),
        Target(
            "Logistic regression, 1,000 by 25",
            25,
            _logistic_loops,
            _logistic_arrays,
            (features * outcomes,),
            True,
        ),
    ]


BANANA = Target("Banana, no gradient", 2, _banana, _banana, (), False, draws=4000)
