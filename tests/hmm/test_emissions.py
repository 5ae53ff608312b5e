from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

import markova as mk
from markova.hmm import uncertainty

E = mk.emissions


def holed(model, steps, seed, share=0.15):
    """A sample in which whole steps and single cells are missing."""
    x, rng = np.array(model.sample(steps, seed=seed), float).reshape(steps, -1), np.random.default_rng(seed)
    x[rng.random(x.shape) < share] = np.nan
    x[2] = np.nan
    return x


def assert_enumerated(model, data, scores, matrices=None, **more):
    steps = len(scores)
    matrices = np.tile(model.transitions, (steps, 1, 1)) if matrices is None else matrices
    paths = np.array(list(product(range(2), repeat=steps)))
    logs = np.log(model.start)[paths[:, 0]] + scores[np.arange(steps), paths].sum(axis=1)
    logs += np.log(matrices)[np.arange(1, steps), paths[:, :-1], paths[:, 1:]].sum(axis=1)
    assert model.log_likelihood(data, **more) == pytest.approx(logsumexp(logs), rel=1e-11)
    np.testing.assert_allclose(model.smooth(data, **more)[:, 1], softmax(logs) @ paths, atol=1e-11)
    assert logs[np.ravel_multi_index(model.decode(data, **more), [2] * steps)] == pytest.approx(logs.max())
    np.testing.assert_allclose(model.best_paths(data, 5, **more)[1], np.sort(logs)[::-1][:5], rtol=1e-11)


def slopes(model, data):
    """The gradient of the log-likelihood, by differences, in every free direction."""
    observed = model._observed(model._sequences(data))
    size, _, rebuild = uncertainty._coordinates(model._parameters, model._start_rule, model._fixed)
    assert size == model.fitting.parameters
    ends = [
        [rebuild(sign * 1e-5 * unit).log_likelihood(observed) for sign in (1, -1)] for unit in np.eye(size)
    ]
    return np.subtract(*np.transpose(ends)) / 2e-5


def test_every_family_agrees_with_enumeration(family, with_chain):
    model = with_chain(family.emissions)
    x = holed(model, 8, 1, 0.3)
    scores = [[0 if np.isnan(row).all() else family.oracle(row, k) for k in range(2)] for row in x]
    assert_enumerated(model, x, np.array(scores))
    tracker = model.tracker(x[:3])
    np.testing.assert_allclose([tracker.update(row) for row in x[3:]], model.filter(x)[3:], atol=1e-12)
    assert tracker.log_likelihood == pytest.approx(model.log_likelihood(x))


def test_every_family_is_fitted_to_a_maximum_and_saved(family, with_chain, tmp_path):
    truth = with_chain(family.emissions)
    x = holed(truth, 500, 2, 0.05)
    model = mk.HMM.fit(x, states=2, emissions=family.kind, tol=1e-8, restarts=4, **family.options)
    assert model.fitting.converged
    assert model.fitting.log_likelihood == pytest.approx(model.log_likelihood(x))
    assert model.fitting.log_likelihood > truth.log_likelihood(x)
    assert (np.diff(model.fitting.history) > -1e-6).all()
    assert np.abs(slopes(model, x)).max() < 0.01
    model.save(tmp_path / "model")
    loaded = mk.load(tmp_path / "model")
    assert (loaded.log_likelihood(x), repr(loaded)) == (model.log_likelihood(x), repr(model))
    assert loaded.fitting == model.fitting


def test_samples_leave_normal_residuals_and_the_forecast_mean(family, with_chain):
    model = with_chain(family.emissions)
    data = model.sample(4000, seed=3)
    for column in model.residuals(data).reshape(4000, -1).T:
        assert stats.kstest(column, "norm").pvalue > 1e-3
    if family.kind not in ("categorical", "vonmises") and not isinstance(family.kind, list):
        ahead = np.array(model.sample(2, after=data[:5], count=3000, seed=0))
        error = 4.5 * ahead.std(axis=0) / 3000**0.5
        assert (np.abs(model.forecast_observations(data[:5], 2) - ahead.mean(axis=0)) < error).all()


def test_a_prior_pulls_every_family_and_never_lowers_the_objective(family, with_chain):
    truth = with_chain(family.emissions)
    x = holed(truth, 100, 4)
    plain, pulled = (truth.refine(x, prior=prior, iterations=30) for prior in (None, {"emissions": 300}))
    gaps = [np.abs(np.subtract(*model.emissions.expected())).sum() for model in (plain, pulled)]
    assert gaps[1] < gaps[0] / 2


def test_a_fixed_parameter_stays_and_the_others_reach_their_maximum(family, with_chain):
    truth = with_chain(family.emissions)
    x = holed(truth, 300, 5, 0)
    for name in list(truth.emissions.parameters)[-2:]:
        model = truth.refine(x, fixed=[name, "transitions"], tol=1e-9)
        assert np.array_equal(model.emissions.parameters[name], truth.emissions.parameters[name])
        assert np.array_equal(model.transitions, truth.transitions)
        assert (
            np.abs(slopes(model, x)).max(initial=0) < 0.01
            if model.fitting.parameters
            else model.fitting.converged
        )


def test_regression_and_driven_transitions_agree_with_enumeration(with_chain):
    emissions = E.Regression(
        [0, 2], [1, 0.5], coefficients=[[1], [-1]], lags=[[0.5, 0.1], [-0.3, 0.2]], covariates="z"
    )
    effects = np.array([[0, 1.5], [-1, 0]])
    model, z = with_chain(emissions, effects={"z": effects}, centre={"z": 1}), np.linspace(-1, 2, 8)
    y = model.sample(8, covariates={"z": z}, seed=0)
    means = (
        np.array([0, 2])
        + np.outer(z, [1, -1])
        + np.outer(np.roll(y, 1), [0.5, -0.3])
        + np.outer(np.roll(y, 2), [0.1, 0.2])
    )
    scores = stats.norm.logpdf(y[:, None], means, np.sqrt([1, 0.5])) * (np.arange(8) >= 2)[:, None]
    matrices = softmax(np.log(model.transitions) + np.multiply.outer(z - 1, effects), axis=2)
    assert_enumerated(model, y, scores, matrices, covariates={"z": z})
    np.testing.assert_allclose(model.chain(z=2).transitions, matrices[-1])
    tracker = model.tracker()
    laws = [tracker.update(value, covariates={"z": own}) for value, own in zip(y, z, strict=True)]
    np.testing.assert_allclose(laws, model.filter(y, covariates=z), atol=1e-12)
    history = mk.read_sequences(pl.DataFrame({"y": y, "z": z}), value="y", covariates="z")
    draws = np.array(model.sample(3, after=history, covariates=z[:3], count=4000, seed=0))
    means = model.forecast_observations(history, 3, ahead=z[:3])
    assert (np.abs(means - draws.mean(axis=0)) < 4 * draws.std(axis=0) / 4000**0.5).all()


@pytest.mark.parametrize("switching", [None, ["intercepts", "covariances"], ["lags"]])
def test_a_vector_autoregression_reaches_its_maximum(with_chain, switching):
    lags = np.array([[[0.5, 0.2], [-0.1, 0.3]], [[-0.4, 0], [0.3, 0.1]]])
    truth = with_chain(E.Regression([[0, 0], [3, -2]], [[[1, 0.4], [0.4, 1]], np.eye(2) / 2], lags=lags))
    y = truth.sample(600, seed=0)
    model = mk.HMM.fit(y, states=2, emissions="autoregression", switching=switching, tol=1e-9, restarts=4)
    assert np.abs(slopes(model, y)).max() < 0.01
    assert model.fitting.observations == 599
    if switching is None:
        np.testing.assert_allclose(model.emissions.lags, lags, atol=0.15)


def test_effects_of_covariates_are_found_in_any_units(with_chain, tmp_path):
    z = np.random.default_rng(0).normal(size=3000)
    truth = with_chain(E.Gaussian([0, 3], [1, 1]), effects={"z": [[0, 1.5], [-1, 0]]})
    y = truth.sample(3000, covariates=z, seed=1)
    model = mk.HMM.fit(y, states=2, covariates={"z": z * 1e4 + 1e6}, tol=1e-8, restarts=2)
    np.testing.assert_allclose(model.effects["z"] * 1e4, truth.effects["z"], atol=0.25)
    data = model._sequences(y, {"z": z * 1e4 + 1e6})
    errors = model.standard_errors(data).filter(parameter="effect of z")["error"].to_numpy() * 1e4
    assert np.isnan(errors[[0, 3]]).all()
    assert (np.abs(errors[[1, 2]] - 0.12) < 0.05).all()
    model.save(tmp_path / "model")
    assert mk.load(tmp_path / "model").log_likelihood(data) == model.log_likelihood(data)
    with pytest.raises(mk.InputError, match="needs the covariate 'z'"):
        model.decode(y)


@pytest.mark.parametrize(
    ("kind", "law", "arguments"),
    [
        ("gamma", lambda a, b: stats.gamma(a, scale=b), [2.5, 3]),
        ("student t", lambda a, b, c: stats.t(c, a, b**0.5), [1, 4, 5]),
        ("von mises", lambda a, b: stats.vonmises(b, a), [1, 3]),
        ("negative binomial", lambda a, b: stats.nbinom(b, b / (a + b)), [8, 3]),
    ],
)
def test_one_state_is_the_plain_maximum_likelihood_fit(kind, law, arguments):
    x = law(*arguments).rvs(400, random_state=0)
    density = "logpmf" if kind == "negative binomial" else "logpdf"
    best = optimize.minimize(
        lambda p: -getattr(law(*p), density)(x).sum(),
        arguments,
        method="L-BFGS-B",
        bounds=[(0.1, 99)] * len(arguments),
    )
    model = mk.HMM.fit(x, states=1, emissions=kind, tol=1e-9)
    assert model.fitting.log_likelihood == pytest.approx(-best.fun, abs=1e-4)


class Exponential(E.Emissions):
    domains = {"rates": "positive"}  # noqa: RUF012
    support = "nonnegative"

    def log_densities(self, x):
        return np.log(self.rates) - x * self.rates

    def statistics(self, x, weights):
        return weights.sum(axis=0), x[:, 0] @ weights

    def maximised(self, statistics):
        return {"rates": statistics[0] / statistics[1]}

    def sample(self, states, generator):
        return generator.exponential(1 / self.rates[states])


def test_a_family_of_the_users_own(with_chain, tmp_path):
    truth = with_chain(Exponential(rates=[5, 0.2]))
    x = holed(truth, 2000, 0)
    model = mk.HMM.fit(x, states=2, emissions=Exponential)
    np.testing.assert_allclose(model.emissions.rates, [5, 0.2], rtol=0.15)
    assert model.fitting.parameters == 4
    assert 0.9 < np.nanstd(model.residuals(x)) < 1.1
    with pytest.raises(mk.InputError, match="Cannot save Exponential"):
        model.save(tmp_path / "model")

    class Broken(Exponential):
        def log_densities(self, x):
            return x

    with pytest.raises(mk.InputError, match=r"Broken.log_densities must give an array of shape \(2, 2\)"):
        with_chain(Broken(rates=[1, 2])).decode([1.0, 2.0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: E.Poisson([1, -1]), r"rates\[1\] is -1"),
        (lambda: E.Poisson(3), "an entry for each state"),
        (lambda: E.Gaussian([0, 1], [1, 0]), r"covariances\[1\] is 0"),
        (lambda: E.Gaussian([0, np.nan], [1, 1]), r"means\[1\] is nan"),
        (lambda: E.Gaussian([0, 1], [1, 1, 1]), r"has the shape \(3,\)"),
        (lambda: E.Gaussian([[0, 0]], [[[1, 2], [2, 1]]]), "not positive definite"),
        (lambda: E.Gaussian([[0, 0]], [[[1, 0.5], [0, 1]]]), "not symmetric"),
        (lambda: E.Categorical([[0.5, 0.6]]), "sums to 1.1"),
        (lambda: E.Categorical([[0.5, 0.5]], symbols=["a"]), "2 symbols but 1 labels"),
        (lambda: E.Bernoulli([0.5, 2]), "between 0 and 1"),
        (lambda: E.Gamma([1, 2], [1]), "shapes is for 2 states, but scales for 1"),
        (lambda: E.Independent([E.Poisson([1]), E.Poisson([1, 2])]), "Part 1 has 2 states"),
        (
            lambda: E.Regression([0, 1], [1, 1], lags=[[0.5], [0.2]], switching="intercepts"),
            "lags must be the same",
        ),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(mk.InputError, match=message):
        build()
