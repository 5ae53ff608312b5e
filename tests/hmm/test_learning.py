import numpy as np
import polars as pl
import pytest

import markova as mk
from markova.hmm import short

E = mk.emissions


@pytest.mark.parametrize(
    ("start", "states", "best", "seeds"),
    [
        ("free", 1, 391.9189, 1),
        ("free", 2, 341.8787, 3),
        ("free", 3, 328.5275, 20),
        ("free", 4, 326.2850, 10),
        ("stationary", 2, 342.3183, 3),
        ("stationary", 3, 329.4603, 20),
        ("stationary", 4, 327.8316, 5),
    ],
)
def test_any_seed_finds_the_earthquake_optimum(series, start, states, best, seeds):
    data = series("earthquakes", "count")
    for seed in range(seeds):
        model = mk.HMM.fit(data, states=states, emissions="poisson", start=start, seed=seed)
        assert -model.fitting.log_likelihood == pytest.approx(best, abs=1e-4)
        assert (np.diff(model.emissions.rates) > 0).all()
    assert model.fitting.parameters == states**2 + (states - 1) * (start == "free")
    if start == "stationary":
        np.testing.assert_allclose(model.start, model.chain().stationary())


@pytest.mark.parametrize(("states", "best"), [(2, 1092.794), (3, 1051.138)])
def test_the_geyser(series, states, best):
    model = mk.HMM.fit(series("geyser", "waiting"), states=states, emissions="gaussian", start="stationary")
    assert -model.fitting.log_likelihood == pytest.approx(best, abs=1e-3)


def test_hamiltons_growth_series(series):
    model = mk.HMM.fit(
        series("hamilton_gnp", "growth"), states=2, order=4, switching="intercept", start="stationary"
    )
    assert model.fitting.log_likelihood == pytest.approx(-180.1844, abs=1e-4)
    assert (model.fitting.observations, model.fitting.parameters) == (131, 9)


def test_bic_chooses_and_says_so(series):
    model = mk.HMM.fit(series("earthquakes", "count"))
    assert "3 states and Poisson emissions, chosen by BIC" in repr(model)
    assert model.selection.filter("chosen")["bic"].item() == model.selection["bic"].min() == model.fitting.bic
    assert set(model.selection["emissions"]) == {"Poisson", "negative binomial", "Gaussian"}


@pytest.mark.parametrize(
    ("emissions", "name"),
    [
        (E.Categorical([[0.8, 0.1, 0.1], [0.1, 0.1, 0.8]], list("abc")), "categorical"),
        (E.Categorical([[0.9, 0, 0.1, 0], [0.1, 0.45, 0, 0.45]], [1, 2, 7, 9]), "categorical"),
        (E.Gaussian([0, 3], [1, 1]), "Gaussian"),
        (E.NegativeBinomial([3, 60], [2, 4]), "negative binomial"),
        (
            E.Independent(
                {"x": E.Gaussian([0, 3], [1, 1]), "s": E.Categorical([[0.9, 0.1], [0.2, 0.8]], ["u", "v"])}
            ),
            "Gaussian and categorical",
        ),
    ],
)
def test_auto_finds_the_family_and_the_number_of_states(with_chain, emissions, name):
    model = mk.HMM.fit(with_chain(emissions).sample(600, seed=0), most_states=3, restarts=4)
    assert (model.emissions.name, len(model.states)) == (name, 2)


@pytest.mark.parametrize("kind", ["gaussian", "student t", "autoregression"])
@pytest.mark.parametrize("width", [1, 2])
def test_units_do_not_matter(with_chain, kind, width):
    data = with_chain(E.StudentT([[0, 1], [3, -1]], [1, 2], 6)).sample(300, seed=0)[:, :width]
    plain = mk.HMM.fit(data, states=2, emissions=kind, restarts=3)
    for changed in (data * 1e-6, data * [1e6, 1e-6][:width], data + 1e9):
        model = mk.HMM.fit(changed, states=2, emissions=kind, restarts=3)
        assert np.array_equal(model.decode(changed), plain.decode(data))
        np.testing.assert_allclose(model.transitions, plain.transitions, atol=1e-4)


def degenerate():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=200)
    return {
        "constant": np.full(50, 5.0),
        "a constant column": np.column_stack([noise, np.zeros(200)]),
        "a repeated column": np.column_stack([noise, noise]),
        "two values": np.tile([1.0, 1.0, 2.0], 30),
        "runs of zeros": noise * (np.arange(200) // 20 % 2),
        "an outlier": np.r_[noise, 1000.0],
        "too few steps": np.array([1.0, 2.5]),
        "one step": np.array([1.5]),
    }


@pytest.mark.parametrize("kind", ["gaussian", "gaussian mixture"])
@pytest.mark.parametrize("name", degenerate())
def test_nothing_collapses(name, kind):
    data = degenerate()[name]
    model = mk.HMM.fit(data, states=3, emissions=kind, restarts=4, iterations=60)
    assert np.isfinite(model.fitting.log_likelihood)
    assert model.emissions.variances.min() > 1e-5
    np.testing.assert_allclose(model.transitions.sum(axis=1), 1)
    assert np.isfinite(model.smooth(data)).all()


def test_ties_do_not_capture_a_state(series):
    model = mk.HMM.fit(series("geyser", "duration"), states=4)
    assert model.emissions.covariances.min() > 1e-4


@pytest.mark.parametrize("kind", ["gaussian", "gamma", "student t"])
def test_a_stuck_reading_is_a_state(kind):
    data = np.r_[np.full(50, 3.0), np.random.default_rng(0).gamma(2, size=100)]
    path = mk.HMM.fit(data, states=2, emissions=kind).decode(data)
    assert np.flatnonzero(np.diff(path)).tolist() == [49]


def test_the_nile_is_amounts_with_one_change(series):
    data = series("nile", "volume", time="year")
    path = mk.HMM.fit(data, allowed="left-to-right", most_states=3).decode(data)
    assert data.times[1:][np.diff(path) != 0].tolist() == [1899]


def test_rounded_amounts_are_not_labels(with_chain):
    data = with_chain(E.Gaussian([0, 5], [1, 1])).sample(500, seed=0)
    assert mk.HMM.fit((data * 2).round().astype(int) * 10, states=2).emissions.name == "Gaussian"


def test_a_state_that_really_is_narrow_stays_so(with_chain):
    model = mk.HMM.fit(with_chain(E.Gaussian([0, 1000], [1e-4, 1e4])).sample(1000, seed=0), states=2)
    np.testing.assert_allclose(model.emissions.covariances, [1e-4, 1e4], rtol=0.25)


def test_left_to_right_keeps_its_zeros_and_does_not_count_them():
    matrix = [[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]]
    data = mk.HMM(0, matrix, E.Gaussian([5, -5, 0], [1, 1, 1])).sample(40, count=30, seed=0)
    model = mk.HMM.fit(data, states=3, allowed="left-to-right")
    assert np.array_equal(model.transitions > 0, np.array(matrix) > 0)
    np.testing.assert_allclose(model.emissions.means, [5, -5, 0], atol=0.2)
    assert model.fitting.parameters == model.refine(data).fitting.parameters == 2 + 6
    paired = mk.HMM.fit(data, states=list("abc"), allowed=[("a", "b"), ("b", "c")], start="a")
    assert paired.fitting.bic == pytest.approx(model.fitting.bic)


def test_the_limit_of_iterations_is_not_convergence(with_chain):
    truth = with_chain(E.Gaussian([0, 1], [1, 1]))
    data = truth.sample(500, seed=0)
    for model in (mk.HMM.fit(data, states=2, iterations=3), truth.refine(data, iterations=3, tol=0)):
        assert (model.fitting.converged, len(model.fitting.history)) == (False, 3)
        assert "has not converged" in repr(model)


def test_one_series_does_not_force_its_start_on_another():
    data = np.r_[np.zeros(50), np.full(50, 9.0)] + np.random.default_rng(0).normal(size=100)
    model = mk.HMM.fit(data, states=2)
    assert model.start.tolist() == model.refine(data).start.tolist() == [0.5, 0.5]
    assert model.filter(data[::-1])[0, 1] > 0.99


def test_supervised_learning_is_counting():
    words, tags = (
        [["the", "dog", "runs"], ["a", "dog"], ["dog", "runs"]],
        [list("DNV"), list("DN"), list("NN")],
    )
    model = mk.HMM.fit(words, labels=tags)
    assert (model.states.tolist(), model.emissions.symbols.tolist()) == (
        list("DNV"),
        ["a", "dog", "runs", "the"],
    )
    np.testing.assert_allclose(model.start, [2 / 3, 1 / 3, 0])
    np.testing.assert_allclose(model.transitions[:2], [[0, 1, 0], [0, 0.5, 0.5]])
    np.testing.assert_allclose(model.emissions.probabilities[1], [0, 0.75, 0.25, 0])
    smoothed = mk.HMM.fit(words, labels=tags, prior=1)
    np.testing.assert_allclose(smoothed.start, np.array([3, 2, 1]) / 6)
    np.testing.assert_allclose(smoothed.transitions[0], [0.2, 0.6, 0.2])
    np.testing.assert_allclose(smoothed.emissions.probabilities[1], np.array([1, 4, 2, 1]) / 8)


def test_a_few_labels_name_the_states(with_chain):
    states, data = with_chain(E.Gaussian([4, 0], [1, 1]), states=["high", "low"]).simulate(500, seed=0)
    model = mk.HMM.fit(data, labels=np.where(np.arange(500) % 50 == 0, states, None))
    assert np.mean(model.decode(data) == states) > 0.97


def test_states_that_no_label_names_are_added(with_chain):
    states, data = with_chain(E.Gaussian([0, 6], [1, 1])).simulate(200, seed=0)
    model = mk.HMM.fit(data, states=2, labels=np.where((states == 1) & (np.arange(200) < 99), "ill", None))
    assert np.array_equal(model.decode(data), np.where(states, "ill", "other 1"))


def test_the_zeros_of_given_emissions_are_kept(with_chain):
    data = with_chain(E.Categorical([[0.1, 0.3, 0.6], [0.6, 0.3, 0.1]])).sample(300, seed=0)
    model = mk.HMM.fit(data, emissions=E.Categorical([[0, 0.5, 0.5], [0.5, 0.5, 0]]))
    assert (model.emissions.probabilities[[0, 1], [0, 2]].tolist(), model.fitting.parameters) == ([0, 0], 4)


def test_weights_are_repeats(with_chain):
    truth = with_chain(E.Poisson([2, 8]))
    one, other = truth.sample(50, count=2, seed=0)
    weighted, repeated = truth.refine([one, other], weights=[2, 1]), truth.refine([one, one, other])
    np.testing.assert_allclose(weighted.emissions.rates, repeated.emissions.rates, rtol=1e-4)
    assert weighted.fitting.bic == pytest.approx(repeated.fitting.bic)


@pytest.mark.parametrize(
    "emissions",
    [
        E.Poisson([2, 8]),
        E.Gaussian([[0, 1], [3, 0]], np.ones((2, 2))),
        E.Categorical([[0.7, 0.3], [0.2, 0.8]]),
    ],
)
def test_the_compiled_loop_is_the_general_one(with_chain, monkeypatch, emissions):
    truth = with_chain(emissions)
    data = [own.astype(float) for own in truth.sample(60, count=3, seed=0)]
    data[1][5] = np.nan
    compiled = truth.refine(data, iterations=9, tol=0, weights=[1, 2, 0.5])
    monkeypatch.setattr(short, "_MOST_WORK", 0)
    general = truth.refine(data, iterations=9, tol=0, weights=[1, 2, 0.5])
    np.testing.assert_allclose(compiled.fitting.history, general.fitting.history, rtol=1e-12)
    np.testing.assert_allclose(compiled.summary(), general.summary(), rtol=1e-9)


def test_long_data_with_many_states_and_a_rare_symbol():
    rng = np.random.default_rng(0)
    moves = 0.9 * np.eye(8) + 0.1 * rng.dirichlet(np.ones(8), 8)
    truth = mk.HMM(0, moves, E.Gaussian(rng.normal(size=(8, 2)) * 3, rng.uniform(0.3, 2, (8, 2))))
    data = truth.sample(50_000, seed=0)
    assert mk.HMM.fit(data, states=8, covariance="diagonal").fitting.log_likelihood > truth.log_likelihood(
        data
    )
    symbols = (data[:, 0] > 0).astype(int)
    symbols[-1] = 2
    assert mk.HMM.fit(symbols, states=2, emissions="categorical").emissions.probabilities[:, 2].max() > 0


def test_a_large_vocabulary_is_counted_like_a_small_one():
    rng = np.random.default_rng(0)
    words, tags = rng.integers(70_000, size=3000), rng.integers(2, size=3000)
    model = mk.HMM.fit(words, labels=tags, symbols=range(70_000))
    counts = np.bincount(words[tags == 1], minlength=70_000)
    np.testing.assert_allclose(model.emissions.probabilities[1], counts / counts.sum())


def test_fixed_values_in_a_fit(with_chain):
    data = with_chain(E.Gaussian([4, 0], [1, 1])).sample(400, seed=0)
    model = mk.HMM.fit(data, states=2, fixed={"means": [4, 0], "covariances": 1})
    assert (model.emissions.means.tolist(), model.fitting.parameters) == ([4, 0], 2)
    assert model.transitions[0, 0] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_standard_errors_of_well_separated_states_have_a_closed_form(with_chain, scale):
    states, data = with_chain(E.Gaussian([0, 30], [1, 4])).simulate(800, seed=0)
    model = mk.HMM.fit(data * scale, states=2)
    errors, visits = model.standard_errors(data * scale), np.bincount(states)
    variances, stays = model.emissions.covariances, model.transitions.diagonal()
    found = {name: rows["error"].to_numpy() for (name,), rows in errors.group_by("parameter")}
    np.testing.assert_allclose(found["means"], np.sqrt(variances / visits), rtol=1e-3)
    np.testing.assert_allclose(found["covariances"], variances * np.sqrt(2 / visits), rtol=1e-3)
    np.testing.assert_allclose(
        found["transitions"][[0, 3]], np.sqrt(stays * (1 - stays) / np.bincount(states[:-1])), rtol=1e-3
    )
    assert np.isnan(found["start"]).all()


def test_an_estimate_at_the_edge_has_no_standard_error(series):
    data = series("earthquakes", "count")
    errors = mk.HMM.fit(data, states=3, emissions="poisson", start="stationary").standard_errors(data)
    assert errors.filter(pl.col("error").is_nan()).select("parameter", "state", "of").rows() == [
        ("transitions", 2, "0")
    ]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "nothing to learn"),
        ([None, None], {"emissions": "gaussian"}, "nothing to learn"),
        ([np.nan, np.nan], {}, "nothing to learn"),
        (np.array([[1.5, np.nan]] * 5), {}, "column '1' has no values"),
        (np.ones((3, 40)) / 3, {}, "3 steps cannot teach the covariances of 40 columns"),
        ([1.0, np.inf], {}, "not a finite number"),
        ([1, -1], {"emissions": "poisson"}, "whole number of 0 or more"),
        ([1, 2], {"states": 0}, "states"),
        ([1, 2], {"states": 10**9}, "at most 2,000 states"),
        ([1, 2], {"emissions": "poison"}, "Unknown emissions 'poison'"),
        ([1, 2], {"emissions": "poisson", "covariance": "full"}, "covariance= does not apply"),
        ([1.0, 2.0], {"covariance": "round"}, "covariance must be one of"),
        ([1, 2], {"start": "steady"}, "start must be"),
        ([1, 2], {"labels": ["a"]}, "2 steps, but 1 labels"),
        ([1, 2], {"prior": -1}, "prior"),
        ([1, 2], {"tol": -1}, "tol must be"),
        ([1, 2], {"fixed": {"slopes": 1}}, "Cannot fix 'slopes'"),
        ([1, 2], {"covariates": [1.0]}, "2 steps, but the covariates 1"),
        ([1, 2], {"covariates": [1.0, None]}, "is missing"),
        ([1, 2], {"states": 2, "allowed": np.eye(2), "start": "stationary"}, "closed classes"),
        (
            [1, 2],
            {"states": 2, "labels": [1, 0], "allowed": "left-to-right"},
            "the observation and the label at step 0",
        ),
    ],
)
def test_a_bad_request_is_named(data, options, message):
    with pytest.raises(mk.InputError, match=message):
        mk.HMM.fit(data, **options)
