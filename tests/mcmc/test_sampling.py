"""The driver: the user's functions, bad input, stopping, saving and resuming."""

import pickle
import tracemalloc
from contextlib import contextmanager

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba.core import event

import markova as mk
from markova.data.progress import showing
from markova.mcmc import NUTS, Gibbs, Metropolis, Tempering, resume, sample
from markova.mcmc.chain import advance
from markova.mcmc.problem import Problem

SHORT = {"warmup": 100, "draws": 50, "chains": 2, "seed": 0}


def bowl(x):
    return -0.5 * x @ x


def shifted(x, centre):
    value, slope = 0.0, np.empty(len(x))
    for at in range(len(x)):
        slope[at] = centre[at] - x[at]
        value -= 0.5 * slope[at] * slope[at]
    x[0] = np.nan  # what a function does to its argument must not matter
    return value, slope


compiled = numba.njit(shifted)
CENTRE = {"gradient": True, "data": (np.array([1.0, 2.0]),)}


@pytest.mark.parametrize("method", ["nuts", "slice", "tempering"])
def test_plain_and_compiled_functions_give_the_same_draws_on_any_threads(method):
    expected = sample(shifted, [0, 0], method=method, **CENTRE, **SHORT)
    with mk.threads(1):
        assert np.array_equal(
            sample(compiled, [0, 0], method=method, **CENTRE, **SHORT).values, expected.values
        )
    assert np.array_equal(sample(compiled, [0, 0], method=method, **CENTRE, **SHORT).values, expected.values)
    assert expected.log_density == pytest.approx(-0.5 * ((expected.values - [1, 2]) ** 2).sum(axis=2))
    assert not np.array_equal(*expected.values)


def test_new_data_compiles_nothing():
    sample(compiled, [0, 0], **CENTRE, **SHORT)
    with event.install_recorder("numba:compile") as compiling:
        draws = sample(compiled, np.zeros(3), gradient=True, data=(np.array([5.0, 6, 7]),), seed=0)
    assert compiling.buffer == []
    assert draws.summary()["mean"].to_list() == pytest.approx([5, 6, 7], abs=0.1)


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit], ids=["plain", "compiled"])
def test_named_parameters_with_shapes_bounds_and_integers(wrap):
    @wrap
    def density(x, means, width=1.0):
        value = -x.rate + np.log(1 + means[0, x.count])
        for row in range(2):
            for column in range(3):
                value -= 0.5 * ((x.grid[row, column] - means[row, column]) / width) ** 2
        return value

    @wrap
    def gradient(x, means):
        return -1, means - x.grid, 0

    means = np.arange(6.0).reshape(2, 3)
    initial, bounds = {"rate": 1, "grid": np.zeros((2, 3)), "count": 0}, {"rate": (0, None), "count": (0, 1)}
    options = {"bounds": bounds, "integers": ["count"], "warmup": 200, "seed": 0}
    draws = sample(density, initial, gradient=gradient, data=(means,), **options)
    assert draws.method == "NUTS and Metropolis"
    assert draws["grid"].mean(axis=(0, 1)) == pytest.approx(means, abs=0.1)
    assert (draws["rate"].mean(), draws["count"].mean()) == pytest.approx((1, 2 / 3), abs=0.07)
    assert draws.summary()["parameter"].to_list()[::3] == ["rate", "grid[0, 2]", "grid[1, 2]"]


def test_pytorch(heavy):
    torch = heavy("torch")
    density = mk.mcmc.from_torch(lambda x, y: torch.distributions.Normal(x.mu, 1, False).log_prob(y).sum())
    draws = sample(
        density, {"mu": 0}, data=(torch.full((100,), 3.0),), warmup=100, draws=400, chains=1, seed=0
    )
    assert (draws["mu"].mean(), draws["mu"].std()) == pytest.approx((3, 0.1), abs=0.02)


@given(st.floats(-1e6, 1e6), st.floats(1e-6, 1e6))
def test_a_flat_density_fills_its_bounds(low, width):
    options = {"bounds": [(low, low + width)], "warmup": 50, "draws": 300, "chains": 1, "seed": 0}
    shares = (sample(lambda x: 0, low + width / 3, method="slice", **options).values - low) / width
    assert (shares.mean(), shares.var()) == pytest.approx((1 / 2, 1 / 12), rel=0.2)


def wrong_at(place):
    return lambda x: -x * np.where(np.arange(len(x)) == place, 1.05, 1)


@pytest.mark.parametrize(
    ("density", "initial", "options", "message"),
    [
        (lambda x: np.log(x[0]), [[1], [0]], {}, "Chain 1 starts where the density is zero"),
        (lambda x: np.log(x[0]), [[1], [2], [-1]], {}, "Chain 2 starts where the log-density is NaN"),
        (lambda x: np.inf, [1], {}, r"NaN or \+inf"),
        (bowl, [0, np.nan], {}, r"x\[1\] = nan"),
        (bowl, [0, 0], {"bounds": [None, (0, 1)]}, r"x\[1\] = 0, which is not inside"),
        (bowl, [0, 0, 0], {"bounds": [(0, 1), (0, 1)]}, "2 pairs for 3 coordinates"),
        (bowl, [0], {"bounds": [(1, -1)]}, "low must be below high"),
        (bowl, {"a": 0}, {"bounds": {"b": (0, 1)}}, "no parameter 'b'"),
        (bowl, {"a b": 0}, {}, "cannot name a parameter"),
        (bowl, [0, 0, 0], {"gradient": wrong_at(1)}, r"does not match.*entry for x\[1\]"),
        (bowl, np.zeros(1000), {"gradient": wrong_at(777)}, r"entry for x\[777\]"),
        (
            lambda x: -2 * x,
            1,
            {"gradient": lambda x: 2, "bounds": (0, None)},
            "is 2, where differences give -2",
        ),
        (bowl, [0, 0], {"gradient": lambda x: x * np.nan}, r"x\[0\] is nan"),
        (bowl, [0, 0], {"gradient": lambda x: 1.0}, "must return 2 numbers, not 1"),
        (bowl, [0, 0], {"gradient": True}, r"pair \(value, gradient\)"),
        (lambda x: (0.0, x), [0, 0], {}, "say gradient=True"),
        (lambda x: -x * x, [0, 0], {}, r"not an array of shape \(2,\)"),
        (lambda x: None, [0], {}, "one number, not None"),
        (lambda x: bowl(x) if x[0] < 1 else x, [0, 0], {}, "not an array"),
        (numba.njit(lambda x: x[: 1 + (x[0] > 1)]), [0, 0], {}, "another size"),
        (bowl, [0], {"data": np.ones(3)}, r"data=\(y,\)"),
        (bowl, [0], {"method": "nuts"}, "NUTS needs a gradient"),
        (bowl, [0], {"method": "best"}, "method must be"),
        (bowl, [0], {"method": "slice", "integers": True}, "cannot move the integer"),
        (bowl, [0, 0], {"method": Metropolis(on=0)}, r"No step moves 'x\[1\]'"),
        (bowl, [[0], [1]], {"chains": 3}, "2 starts for 3 chains"),
        (bowl, [0], {"draws": 10**12}, "limit is"),
        (None, [0], {}, "only when every step is a Gibbs"),
        (None, [0], {"method": Gibbs(lambda x, rng: np.nan)}, "returned NaN"),
        (None, [0], {"method": Gibbs(lambda x, rng: 0.5), "integers": True}, "a fraction"),
        (None, [0], {"method": Gibbs(lambda x, rng: 2), "bounds": (0, 1)}, "outside its bounds"),
        (lambda x: np.log(x[0] < 1), [0], {"method": Gibbs(lambda x, rng: 2)}, "belongs to log_density"),
    ],
)
def test_bad_input_is_refused_with_its_cause(density, initial, options, message):
    with pytest.raises(mk.InputError, match=message):
        sample(density, initial, **{"seed": 0} | options)


@given(st.integers(0, 1000))
def test_a_right_gradient_passes_although_the_density_is_rounded(seed):
    rounded = lambda x: np.float32(bowl(x) - 1e4)  # noqa: E731
    assert sample(rounded, np.zeros(3), gradient=np.negative, warmup=0, draws=1, seed=seed).method == "NUTS"


def test_a_proposal_must_say_whether_it_is_symmetric():
    with pytest.raises(mk.InputError, match="whether the proposal is symmetric"):
        Metropolis(lambda x, rng: x)


@pytest.mark.parametrize("wrap", [lambda function: function, numba.njit], ids=["plain", "compiled"])
def test_an_exception_reaches_the_user_with_its_traceback(wrap):
    @wrap
    def fragile(x):
        if x > 3.5:
            raise KeyError("too far")
        return -x * x / 2

    with pytest.raises(KeyError, match="too far") as caught:
        sample(fragile, 0, seed=0)
    assert caught.traceback[-1].name == "fragile"
    assert "The sampler was at x = " in caught.value.__notes__[0]


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_undefined_points_are_rejected_and_counted(fault):
    draws = sample(lambda x: fault if x < 0 else -x, 1, warmup=200, seed=0)
    assert draws.invalid > 0
    assert draws.values.min() >= 0
    assert not draws.converged
    assert f"{draws.invalid:,} points" in repr(draws)
    assert sample(lambda x: -np.inf if x < 0 else -x, 1, warmup=200, seed=0).converged


@pytest.mark.parametrize("initial", [[0.0], [[0.0], [1.0]]])
def test_chains_that_never_move_have_not_converged(initial):
    draws = sample(bowl, initial, method=Metropolis(lambda x, rng: x + 1e3, symmetric=True), seed=0)
    assert not draws.converged
    assert not draws.acceptance.any()


def test_an_improper_density_has_not_converged():
    assert not sample(lambda x: x, 0, **SHORT).converged
    assert not sample(lambda x: (x, 1), 0, gradient=True, method=NUTS(depth=4), **SHORT).converged


def test_the_summary_of_independent_draws():
    draws = sample(
        None, 0, method=Gibbs(lambda x, rng: rng.normal(3e-20, 2e-20)), warmup=0, draws=5000, seed=0
    )
    row = draws.summary(level=0.95).row(0, named=True)
    expected = {"mean": 3, "sd": 2, "low": -0.92, "median": 3, "high": 6.92}
    assert {name: row[name] * 1e20 for name in expected} == pytest.approx(expected, abs=0.1)
    assert (row["mcse_mean"] * 1e20, row["mcse_sd"] * 1e20) == pytest.approx((2 / 20_000**0.5, 0.01), rel=0.1)
    assert (row["ess_bulk"], row["ess_tail"]) == pytest.approx((20_000, 20_000), rel=0.1)
    assert draws.converged
    assert repr(draws).startswith("4 chains of 5,000 draws by Gibbs. Converged")


def test_one_chain_can_converge_and_a_short_run_cannot():
    assert sample(compiled, [0, 0], chains=1, seed=0, **CENTRE).converged
    assert "below 400" in sample(compiled, [0, 0], **CENTRE, **SHORT).problems[-1]


def test_running_until_an_effective_size():
    draws = sample(compiled, [0, 0], effective=5000, **CENTRE, **SHORT)
    assert 5000 <= draws.effective < 10_000
    straight = sample(compiled, [0, 0], **CENTRE, **SHORT | {"draws": draws.values.shape[1]})
    assert np.array_equal(draws.values, straight.values)


OWN = [Gibbs(lambda x, rng, centre: rng.normal(centre[0]), on=0), "auto"]


@pytest.mark.parametrize("method", ["nuts", "ensemble", Tempering("metropolis", temperatures=3), OWN])
@pytest.mark.parametrize("share", [0.3, 0.9])
def test_ctrl_c_keeps_the_draws_and_a_saved_run_resumes_to_the_same(method, share, tmp_path):
    calls, last = 0, None

    def density(x, centre):
        nonlocal calls
        calls += 1
        if calls == last:
            raise KeyboardInterrupt
        return shifted(x, centre)

    options = {"method": method, **CENTRE, **SHORT, "warmup": 200, "draws": 200}
    whole = sample(density, [0, 0], **options)
    calls, last = 0, int(share * calls)
    part = sample(density, [0, 0], **options)
    assert part.interrupted
    assert "stopped short of 200" in repr(part)
    assert (part.values.size > 0) == (share > 0.5)
    part.save(tmp_path / "run.markova")
    again = resume(
        mk.load(tmp_path / "run.markova"), density, method=OWN if method is OWN else None, **CENTRE
    )
    assert np.array_equal(again.values, whole.values)
    assert again.summary().equals(whole.summary())
    assert np.array_equal(again.acceptance, whole.acceptance)


def test_resuming_is_refused_for_another_problem():
    draws = sample(shifted, [0, 0], method=OWN, **CENTRE, **SHORT)
    with pytest.raises(mk.InputError, match="same method"):
        resume(draws, shifted, **CENTRE)
    with pytest.raises(mk.InputError, match="steps and blocks of the earlier run"):
        resume(draws, shifted, method="nuts", **CENTRE)
    with pytest.raises(mk.InputError, match="differs from that of the earlier run"):
        resume(draws, shifted, method=OWN, gradient=True, data=(np.zeros(2),))


@pytest.mark.parametrize("field", ["rank", "dense", "limit"])
def test_saved_parts_cannot_index_outside_an_array(field):
    parts = sample(compiled, [0, 0], **CENTRE, **SHORT)._parts()
    parts["chains"][0]["moves"][field] = np.array([[99]])
    with pytest.raises(mk.InputError, match="do not fit"):
        mk.mcmc.Draws._from_parts(parts)


def test_a_chunk_is_a_function_of_picklable_state():
    draws = sample(compiled, [0, 0], **CENTRE, **SHORT)
    task = Problem(draws._plan, compiled, True, CENTRE["data"]), 160, draws._chains[1]
    expected = resume(draws, compiled, draws=60, **CENTRE).values[1, 50:]
    assert np.array_equal(advance(*task).values, expected)
    assert np.array_equal(advance(*pickle.loads(pickle.dumps(task))).values, expected)


def test_memory_is_the_kept_draws_and_little_more():
    options = {"gradient": True, "data": (np.zeros(20),), "seed": 0}
    sample(compiled, np.zeros(20), draws=10, **options)
    tracemalloc.start()
    draws = sample(compiled, np.zeros(20), draws=100_000, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * draws.values.nbytes


def test_progress_counts_every_draw(capsys):
    seen = []

    @contextmanager
    def display(job, total):
        yield lambda done, note: seen.append(done / total)

    with showing(display):
        sample(compiled, [0, 0], **CENTRE, **SHORT)
    assert sum(seen) == pytest.approx(1)
    sample(compiled, [0, 0], progress=True, **CENTRE, **SHORT)
    assert capsys.readouterr().out == ""


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_the_draws(heavy):
    arviz = heavy("arviz")
    draws = sample(lambda x: (bowl(x.z), {"z": -x.z}), {"z": [0, 0]}, gradient=True, **SHORT)
    opened = draws.to_arviz()
    assert arviz.ess(opened)["z"].values == pytest.approx(draws.summary()["ess_bulk"].to_numpy())
    assert opened.sample_stats["diverging"].shape == (2, 50)
