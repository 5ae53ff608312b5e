from itertools import pairwise, product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import markova as mk
from markova.chain.continuous.prevalence import observed_prevalence

fit = mk.ContinuousChain.fit
CAV = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
CELLS = tuple(np.transpose(CAV) - 1)
MOVES = [(0, 1), (0, 2), (1, 0), (1, 2)]
TRUTH = mk.ContinuousChain([[0, 0.3, 0.05], [0.2, 0, 0.4], [0, 0, 0]], start=0)


def read(frame, **options):
    return mk.read_sequences(frame, value="state", id="id", time="time", **options)


def rows(*cells):
    return read(pl.DataFrame(cells, ["id", "time", "state"], orient="row"))


@pytest.fixture(scope="module")
def cav(shared):
    path = shared / "chain" / "cav.csv"
    return lambda **options: mk.read_sequences(path, value="state", id="PTNUM", time="years", **options)


@pytest.mark.parametrize(
    ("exact", "at_start", "at_best", "rates"),
    [
        ([], 4833.006406, 3986.087077, [0.12607, 0.04864, 0.23789, 0.30506, 0.07589, 0.15064, 0.33439]),
        ([4], 4908.816768, 3968.797881, [0.12787, 0.04249, 0.22510, 0.34259, 0.04027, 0.13062, 0.30646]),
    ],
)
def test_cav(cav, exact, at_start, at_best, rates):
    start = np.zeros((4, 4))
    start[CELLS] = [0.25, 0.25, 0.166, 0.166, 0.166, 0.25, 0.25]
    given = mk.ContinuousChain(start, [1, 2, 3, 4]).log_likelihood(cav(), observed="panel", exact=exact)
    chain = fit(cav(), observed="panel", allowed=CAV, exact=exact)
    assert_allclose(
        -2 * np.array([given, chain.fitting.log_likelihood]), [at_start, at_best], rtol=0, atol=1e-6
    )
    assert_allclose(chain.rates[CELLS], rates, atol=1e-5)
    assert (chain.fitting.converged, chain.fitting.parameters, chain.fitting.observations) == (True, 7, 2224)


def test_cav_errors_stays_and_forecast(cav):
    chain = fit(cav(), observed="panel", allowed=CAV, exact=[4])
    errors = [0.009023, 0.004763, 0.033922, 0.039583, 0.026055, 0.033081, 0.039389]
    assert_allclose(chain.standard_errors[CELLS], errors, rtol=2e-4)
    assert_allclose(chain.sojourn_time(), [5.86994, 1.64484, 2.28790, np.inf], rtol=3e-5)
    assert_allclose(chain.distribution(1, time=10), [0.309425, 0.097503, 0.087873, 0.505199], atol=1e-5)


def test_cav_with_raw_age(cav, tmp_path):
    fit(cav(covariates="age"), observed="panel", allowed=CAV, exact=[4]).save(tmp_path / "saved")
    chain = mk.load(tmp_path / "saved")
    assert -2 * chain.fitting.log_likelihood == pytest.approx(3933.088347, abs=1e-6)
    young, old = chain.given(age=30), chain.given({"age": 31})
    assert -2 * young.log_likelihood(cav(covariates="age")) == pytest.approx(3933.088347, abs=1e-6)
    assert_allclose(old.rates[CELLS] / young.rates[CELLS], chain.hazard_ratios()["hazard_ratio"])


def test_a_rate_whose_best_value_is_zero(cav):
    chain = fit(cav(), observed="panel", exact=[4])
    assert (chain.rates[0, 2], chain.fitting.converged) == (0, True)
    assert np.isnan(chain.standard_errors[0, 2])
    assert -2 * chain.fitting.log_likelihood < 3968.797881


def test_psor(shared):
    data = mk.read_sequences(shared / "chain" / "psor.csv", value="state", id="ptnum", time="months")
    chain = fit(data, observed="panel", allowed=pairwise([1, 2, 3, 4]))
    assert -2 * chain.fitting.log_likelihood == pytest.approx(1246.01528, abs=1e-5)
    assert_allclose(chain.summary()["rate"], [0.0912, 0.1572, 0.2598], atol=1e-4)


def enumerated(frame, coefficients):
    """The likelihood as a sum over all that the censored values could be. State 2 is timed exactly."""
    total = 0
    for patient in frame.partition_by("id"):
        matrices = []
        for (_, before, _, x), (_, after, state, _) in pairwise(patient.rows()):
            rates = np.zeros((3, 3))
            rates[tuple(np.transpose(MOVES))] = np.exp(coefficients[:4] + coefficients[4:] * x)
            values, vectors = np.linalg.eig(rates - np.diag(rates.sum(axis=1)))
            matrix = vectors * np.exp(values * (after - before)) @ np.linalg.inv(vectors)
            matrices.append(matrix @ rates if state == 2 else matrix)
        paths = product(*([0, 1] if state == 9 else [state] for state in patient["state"]))
        total += np.log(
            sum(np.prod([m[move] for m, move in zip(matrices, pairwise(p), strict=True)]) for p in paths)
        )
    return total


def test_censoring_exact_times_and_covariates_together_against_enumeration():
    random, cells = np.random.default_rng(3), []
    for path in TRUTH.sample(time=5, count=70, seed=2).table.to_frame().partition_by("id"):
        (patient, end, last), times = path.row(-1), path["time"].to_numpy()
        for visit in np.append(0, np.sort(random.uniform(0, end, 3))):
            state = path["state"][int(np.searchsorted(times, visit, side="right")) - 1]
            cells.append((patient, visit, 9 if visit and random.random() < 0.35 else state, random.normal()))
        cells.append((patient, end, last, 0.0))
    frame = pl.DataFrame(cells, ["id", "time", "state", "x"], orient="row")
    chain = fit(read(frame, covariates="x"), observed="panel", allowed=MOVES, exact=2, censored={9: [0, 1]})
    rates, effects = chain.given(x=0).summary(), chain.hazard_ratios()
    best = np.append(np.log(rates["rate"]), effects["coefficient"])
    assert chain.fitting.log_likelihood == pytest.approx(enumerated(frame, best), abs=1e-8)

    # Along a coefficient's own column of the covariance, the likelihood falls as its standard error says.
    errors = np.append(rates["standard_error"] / rates["rate"], effects["standard_error"])
    covariance = (
        chain.given(x=0)._estimates.covariance.reshape(4, 2, 4, 2).transpose(1, 0, 3, 2).reshape(8, 8)
    )
    for column, error in zip(covariance, errors, strict=True):
        up, down = (enumerated(frame, best + step * column / error) for step in (0.01, -0.01))
        assert abs(up - down) < 1e-5
        assert 2 * chain.fitting.log_likelihood - up - down == pytest.approx(1e-4, rel=0.01)


def test_jumps_are_counts_over_time_at_risk():
    data = rows(
        (1, 0, "a"),
        (1, 2, "b"),
        (1, 3, "a"),
        (1, 4, "a"),
        (2, 0, "a"),
        (2, 1, "b"),
        (2, 5, None),
        (2, 9, "a"),
    )
    chain = fit(data, observed="jumps")
    assert_allclose(chain.rates, [[-0.5, 0.5], [1, -1]])
    assert_allclose(chain.standard_errors, [[0, 2**0.5 / 4], [1, 0]])
    assert chain.fitting.log_likelihood == pytest.approx(2 * np.log(0.5) - 3) == chain.log_likelihood(data)
    assert fit(data, observed="jumps", weights=[2, 0]).rates[0, 1] == pytest.approx(1 / 3)


def test_a_panel_with_every_state_exact_is_all_the_jumps():
    data = TRUTH.sample(time=6, count=200, seed=0)
    jumps, panel = fit(data, observed="jumps"), fit(data, observed="panel", allowed=MOVES, exact=[0, 1, 2])
    assert_allclose(panel.rates, jumps.rates, atol=1e-5)
    assert_allclose(panel.standard_errors, jumps.standard_errors, rtol=1e-4)


def test_a_factor_gives_each_level_its_own_rates():
    frame = TRUTH.sample(time=6, count=300, seed=1).table.to_frame()
    frame = frame.with_columns(arm=pl.col("id").mod(3).replace_strict({0: "a", 1: "b", 2: "c"}))
    chain = fit(read(frame, covariates="arm"), observed="jumps")
    for arm in "abc":
        alone = fit(read(frame.filter(arm=arm)), observed="jumps")
        assert_allclose(chain.given(arm=arm).rates, alone.rates, atol=1e-5)
        assert_allclose(chain.given(arm=arm).standard_errors, alone.standard_errors, rtol=1e-3)
    some = fit(read(frame, covariates="arm"), observed="jumps", effects={"arm": [(0, 1)]})
    assert some.hazard_ratios().select("covariate", "from", "to").rows() == [("arm=b", 0, 1), ("arm=c", 0, 1)]
    assert some.fitting.parameters == 6


def test_a_large_panel_recovers_the_rates_in_any_unit_and_on_any_threads():
    frame = TRUTH.sample(visits=[0, 1, 2.5, 4], count=3000, seed=0).table.to_frame()
    frame = frame.with_columns(pl.col("time") * (1 + pl.col("id") * 1e-9))  # no two intervals alike
    chain = fit(read(frame), observed="panel", allowed=MOVES)
    assert (np.abs(chain.rates - TRUTH.rates) * (1 - np.eye(3)) <= 3 * chain.standard_errors).all()
    with mk.threads(1):
        assert fit(read(frame), observed="panel", allowed=MOVES).fitting == chain.fitting
    for scale in (1e-9, 1e9):
        scaled = fit(read(frame.with_columns(pl.col("time") * scale)), observed="panel", allowed=MOVES)
        assert_allclose(scaled.rates * scale, chain.rates, rtol=1e-5)


def test_what_the_data_cannot_tell_has_no_useful_interval():
    """Visits that forget the one before show the ratio of two rates, and nothing of their size."""
    table = fit(
        rows(*((1, time, state) for time, state in enumerate("aababb" * 50))), observed="panel"
    ).summary()
    assert (table["high"] > 100 * table["low"]).all()


def test_a_stay_far_too_long_for_the_other_rows_is_named():
    def with_stay(length, others):
        quick = [(number, time, state) for number in range(others) for time, state in ((0, "a"), (1, "b"))]
        return fit(rows((-1, 0, "a"), (-1, length, "a"), *quick), observed="panel", absorbing="b")

    assert with_stay(1e6, 300).rates[0, 1] == pytest.approx(np.log1p(300 / 1e6), rel=1e-4)
    with pytest.raises(mk.InputError, match=r"row 1 .* too unlikely"):
        with_stay(1e6, 3000)


def test_dates_need_a_unit():
    data = rows((1, "2024-01-01", "a"), (1, "2024-01-15", "b"), (1, "2024-01-22", "a"))
    with pytest.raises(mk.InputError, match="unit="):
        fit(data, observed="jumps")
    assert_allclose(fit(data, observed="jumps", unit="weeks").sojourn_time(), [2, 1])


def test_a_state_in_which_no_time_is_spent_is_not_taken_for_final():
    data = rows((1, 0, "a"), (1, 2, "b"))
    chain = fit(data, observed="jumps")
    assert chain.hitting_time("b", start="a") == 2
    with pytest.raises(mk.InputError, match=r"absorbing=\['b'\]"):
        chain.distribution("a", 1)
    assert fit(data, observed="jumps", absorbing=["b"]).distribution("a", 2)[0] == pytest.approx(np.exp(-1))


def test_observed_prevalence_is_not_misled_by_early_leavers():
    short, long = (TRUTH.sample(time=time, count=4000, seed=time).table.to_frame() for time in (1, 8))
    times, laws = observed_prevalence(TRUTH, read(pl.concat([short, long.with_columns(-pl.col("id"))])))
    assert_allclose(laws, TRUTH.distribution(0, times), atol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "observed='panel'"),
        (
            {"observed": "panel", "allowed": [("a", "b"), ("b", "c")]},
            "line 6 of v.csv, 'a' follows 'b'.*impossible",
        ),
        ({"observed": "jumps", "allowed": [("a", "b"), ("b", "a")]}, "line 4 of v.csv, 'c' follows 'b'"),
        ({"observed": "panel", "absorbing": ["a", "b"]}, "line 3 of v.csv"),
        ({"observed": "panel", "allowed": [("a", "B")]}, "Did you mean 'b'"),
        ({"observed": "panel", "allowed": ("a", "b")}, "pairs"),
        ({"observed": "jumps", "exact": ["c"]}, "describe a panel"),
        ({"observed": "panel", "effects": {"x": []}}, "effects names 'x'"),
        ({"observed": "panel", "covariates": "same"}, "'same' never varies"),
        ({"observed": "panel", "covariates": "gap"}, "line 3 of v.csv.* no value"),
        ({"observed": "panel", "time": "same"}, "line 3 of v.csv.* same time"),
        ({"observed": "panel", "time": None}, "needs a time"),
    ],
)
def test_bad_input(tmp_path, options, message):
    (tmp_path / "v.csv").write_text("id,t,s,same,gap\n1,0,a,1,1\n1,1,b,1,\n1,2,c,1,2\n2,0,b,1,3\n2,1,a,1,\n")
    reading = {"time": options.pop("time", "t"), "covariates": options.pop("covariates", ())}
    with pytest.raises(mk.InputError, match=message):
        fit(mk.read_sequences(tmp_path / "v.csv", value="s", id="id", **reading), **options)
