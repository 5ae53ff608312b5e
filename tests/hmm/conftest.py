from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import special, stats

import markova as mk

E = mk.emissions
MEANS = np.array([[0.0, 1.0, -1.0], [3.0, -1.0, 2.0]])
FULL = np.array(
    [[[1, 0.5, 0.2], [0.5, 2, -0.3], [0.2, -0.3, 1]], [[0.5, -0.2, 0], [-0.2, 1, 0.4], [0, 0.4, 1.5]]]
)
DIAGONAL = np.array([[1, 2, 0.5], [0.3, 1, 2]])
TABLE = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
COMPONENTS, PARTS = np.array([[0.3, 0.7], [0.6, 0.4]]), np.stack([MEANS, MEANS + 6], axis=1)


class Family(NamedTuple):
    emissions: Any
    oracle: Any  # SciPy's log density of one row, which may hold NaN, in one state
    kind: Any
    options: dict = {}  # noqa: RUF012


def joint(law, means, covariances):
    def oracle(x, k):
        seen = ~np.isnan(x)
        return law(k, means[k][seen], np.asarray(covariances[k])[np.ix_(seen, seen)]).logpdf(x[seen])

    return oracle


def normal(means, covariances):
    return joint(lambda k, *moments: stats.multivariate_normal(*moments), means, covariances)


def student(covariances):
    return joint(lambda k, *moments: stats.multivariate_t(*moments, df=[4, 9][k]), MEANS, covariances)


def columns(density):
    return lambda x, k: np.nansum(density(x, k))


def mixed(x, k):
    return special.logsumexp([normal(PARTS[k], FULL)(x, part) for part in range(2)], b=COMPONENTS[k])


def independent(x, k):
    symbol = 0 if np.isnan(x[2]) else np.log(TABLE[k, int(x[2])])
    return np.nansum([stats.norm.logpdf(x[0], 3 * k), stats.poisson.logpmf(x[1], 2 + 5 * k), symbol])


FAMILIES = {
    "categorical": Family(E.Categorical(TABLE), lambda x, k: np.log(TABLE[k, int(x[0])]), "categorical"),
    "bernoulli": Family(
        E.Bernoulli(TABLE), columns(lambda x, k: stats.bernoulli.logpmf(x, TABLE[k])), "bernoulli"
    ),
    "poisson": Family(E.Poisson([2, 9]), columns(lambda x, k: stats.poisson.logpmf(x, [2, 9][k])), "poisson"),
    "poisson columns": Family(
        E.Poisson(DIAGONAL * 4), columns(lambda x, k: stats.poisson.logpmf(x, DIAGONAL[k] * 4)), "Poisson"
    ),
    "negative binomial": Family(
        E.NegativeBinomial([3, 20], [2, 5]),
        columns(lambda x, k: stats.nbinom.logpmf(x, [2, 5][k], [2 / 5, 5 / 25][k])),
        "negative-binomial",
    ),
    "gaussian": Family(
        E.Gaussian([0, 3], [1, 4]), columns(lambda x, k: stats.norm.logpdf(x, 3 * k, 1 + k)), "gaussian"
    ),
    "spherical": Family(
        E.Gaussian(MEANS, [1, 2]),
        normal(MEANS, [np.eye(3), 2 * np.eye(3)]),
        "gaussian",
        {"covariance": "spherical"},
    ),
    "diagonal": Family(
        E.Gaussian(MEANS, DIAGONAL),
        normal(MEANS, [*map(np.diag, DIAGONAL)]),
        "gaussian",
        {"covariance": "diagonal"},
    ),
    "full": Family(E.Gaussian(MEANS, FULL), normal(MEANS, FULL), "gaussian"),
    "tied": Family(
        E.Gaussian(MEANS, FULL[0], tied=True), normal(MEANS, FULL[[0, 0]]), "gaussian", {"covariance": "tied"}
    ),
    "mixture": Family(
        E.GaussianMixture(COMPONENTS, PARTS, [FULL, FULL]), mixed, "gaussian mixture", {"covariance": "full"}
    ),
    "student": Family(E.StudentT(MEANS, FULL, [4, 9]), student(FULL), "student_t"),
    "student diagonal": Family(
        E.StudentT(MEANS, DIAGONAL, [4, 9]),
        student([*map(np.diag, DIAGONAL)]),
        "student t",
        {"covariance": "diagonal"},
    ),
    "gamma": Family(
        E.Gamma([0.8, 6], [1, 2]),
        columns(lambda x, k: stats.gamma.logpdf(x, [0.8, 6][k], scale=1 + k)),
        "gamma",
    ),
    "von mises": Family(
        E.VonMises([-1, 2], [1, 8]),
        columns(lambda x, k: stats.vonmises.logpdf(x, [1, 8][k], [-1, 2][k])),
        "vonmises",
    ),
    "independent": Family(
        E.Independent([E.Gaussian([0, 3], [1, 1]), E.Poisson([2, 7]), E.Categorical(TABLE)]),
        independent,
        ["gaussian", "poisson", "categorical"],
    ),
}


@pytest.fixture(params=FAMILIES)
def family(request):
    return FAMILIES[request.param]


@pytest.fixture
def with_chain():
    """An HMM of two sticky states with these emissions."""
    return lambda emissions, **more: mk.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], emissions, **more)


@pytest.fixture
def series(shared):
    """Columns of a reference file."""
    return lambda name, value, **more: mk.read_sequences(shared / "hmm" / f"{name}.csv", value=value, **more)
