import importlib
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import markova as mk

E = mk.emissions
SMALL = mk.HMM([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], E.Categorical([[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]]))


def test_the_worked_example():
    assert np.exp(SMALL.log_likelihood([0, 1, 2])) == pytest.approx(0.033612)
    assert np.exp(SMALL.log_likelihood([0, None, 2])) == pytest.approx(0.09456)
    paths, logs = SMALL.best_paths([0, 1, 2], 3)
    assert paths.tolist() == [[1, 0, 0], [1, 1, 0], [0, 0, 0]]
    np.testing.assert_allclose(np.exp(logs), [0.01344, 0.00864, 0.00588])
    assert len(SMALL.best_paths([0, 1, 2], 100)[0]) == 8


def test_a_state_lost_to_underflow_comes_back():
    model, data = (
        mk.HMM([0.5, 0.5], np.eye(2), E.Categorical([[0.9, 0.1], [0.1, 0.9]])),
        [0] * 400 + [1] * 800,
    )
    assert model.log_likelihood(data) == pytest.approx(-1006.015597, abs=1e-6)
    np.testing.assert_allclose(model.smooth(data), [[0, 1]] * 1200, atol=1e-300)
    assert model.decode(data).all()
    assert model.sample_paths(data, 3, seed=0).all()
    tracker = model.tracker(data[:400])
    for symbol in data[400:]:
        tracker.update(symbol)
    assert (tracker.state, tracker.log_likelihood) == (1, pytest.approx(-1006.015597, abs=1e-6))
    np.testing.assert_allclose(model.refine(data, iterations=5).emissions.probabilities[1], [1 / 3, 2 / 3])


def test_an_impossible_sequence():
    model, data = mk.HMM([1, 0], np.eye(2), E.Categorical(np.eye(2))), [[0, 0], [0, 0, 1, 0]]
    assert model.log_likelihoods(data).tolist() == [0, -np.inf]
    assert model.log_likelihood(data, weights=[1, 0]) == 0
    for method in (
        model.decode,
        model.smooth,
        model.filter,
        model.forecast,
        model.refine,
        model.sample_paths,
    ):
        with pytest.raises(mk.InputError, match="step 2 of sequence 1"):
            method(data)
    tracker = model.tracker([0])
    with pytest.raises(mk.InputError, match="step 1"):
        tracker.update(1)
    assert tracker.update(0).tolist() == [1, 0]


def test_a_far_outlier(with_chain):
    model, data = with_chain(E.Gaussian([0, 3], [1, 1])), [0.0, 1003.0, 0.0]
    assert model.log_likelihood(data) == pytest.approx(-500_000, abs=20)
    assert model.smooth(data)[1, 1] == 1


def test_two_readings_of_a_pinyin_phrase():
    words = ["项目", "橡木", "开发", "时间", "事件", "其他"]
    moves = {"项目": {"开发": 0.25}, "橡木": {"开发": 0.015}, "开发": {"时间": 0.3, "事件": 0.05}}
    moves = {word: {**moves.get(word, {}), "其他": 1 - sum(moves.get(word, {}).values())} for word in words}
    sounds = zip(
        words,
        ["xiangmu", "xiangmu", "kaifa", "shijian", "shijian", "qita"],
        [0.8, 0.8, 0.9, 0.05, 0.85, 0.5],
        strict=True,
    )
    emissions = E.Categorical(
        {word: {sound: chance, "?": 1 - chance} for word, sound, chance in reversed(list(sounds))}
    )
    model = mk.HMM({"项目": 0.5, "橡木": 0.5}, moves, emissions)
    paths, logs = model.best_paths(["xiangmu", "kaifa", "shijian"], 4)
    chances = dict(zip(map("".join, paths), np.exp(logs) / 0.5, strict=True))
    assert (chances["项目开发时间"], chances["橡木开发事件"]) == pytest.approx((0.0027, 0.000459))


def test_many_sequences_of_unequal_length_and_empty_ones():
    data = [[0, 1, 2], [], [2], np.array([1, 1], np.uint8), []]
    assert SMALL.log_likelihood(data) == pytest.approx(sum(map(SMALL.log_likelihood, data)))
    for method in (SMALL.decode, SMALL.filter, SMALL.smooth, SMALL.forecast, SMALL.residuals):
        assert [own.shape for own in method(data)] == [method(own).shape for own in data]
    for found, own in zip(SMALL.smooth(data), data, strict=True):
        np.testing.assert_allclose(found, SMALL.smooth(own))
    assert [own.shape for own in SMALL.sample_paths(data, 2)] == [(2, len(own)) for own in data]
    assert SMALL.best_paths(data, 2)[1][0].shape == (1, 0)
    assert (SMALL.log_likelihood([]), SMALL.smooth([]).shape) == (0, (0, 2))
    np.testing.assert_allclose(SMALL.forecast([], 2), [SMALL.start, SMALL.start @ SMALL.transitions])


def test_forecasts():
    law = SMALL.filter([0, 1, 2])[-1]
    laws = np.array([law @ np.linalg.matrix_power(SMALL.transitions, steps) for steps in (1, 2, 3)])
    np.testing.assert_allclose(SMALL.forecast([0, 1, 2], steps=3), laws)
    np.testing.assert_allclose(SMALL.tracker([0, 1, 2]).forecast(3), laws)
    np.testing.assert_allclose(
        SMALL.forecast_observations([0, 1, 2], 3), laws @ SMALL.emissions.probabilities
    )


def test_simulation_uses_the_labels_and_the_seed():
    model = mk.HMM(
        "wet", [[0.7, 0.3], [0.4, 0.6]], E.Categorical(np.eye(2), ["walk", "read"]), ["dry", "wet"]
    )
    states, seen = model.simulate(20_000, seed=0)
    assert states[0] == "wet"
    assert np.array_equal(states == "wet", seen == "read")
    assert np.mean(states == "dry") == pytest.approx(4 / 7, abs=0.02)
    assert np.array_equal(model.sample(20_000, seed=0), seen)
    assert np.array_equal(model.decode(seen), states)
    assert model.tracker().update("read").tolist() == [0, 1]


def test_sparse_transitions_stay_sparse_and_agree_with_dense_ones(tmp_path):
    ring = sparse.csr_array(0.8 * np.eye(40) + 0.2 * np.roll(np.eye(40), 1, axis=1))
    emissions, start = E.Gaussian(np.arange(40.0), np.ones(40)), np.full(40, 1 / 40)
    model, nearly = (mk.HMM(start, matrix, emissions) for matrix in (ring, ring.toarray() + 1e-200))
    data = model.sample(500, seed=0)
    np.testing.assert_allclose(model.smooth(data), nearly.smooth(data), atol=1e-9)
    refined = model.refine(data, iterations=5)
    np.testing.assert_allclose(
        refined.transitions.toarray(), nearly.refine(data, iterations=5).transitions, atol=1e-7
    )
    refined.save(tmp_path / "model")
    assert mk.load(tmp_path / "model").transitions.nnz <= 80
    assert refined.fitting.parameters == 40 + 80


def test_columns_are_matched_by_name(with_chain):
    frame = pd.DataFrame(
        with_chain(E.Gaussian([[0, 10], [4, 20]], [1, 1])).sample(200, seed=0), columns=["a", "b"]
    )
    model = mk.HMM.fit(frame, states=2, restarts=2)
    expected = model.log_likelihood(frame.to_numpy())
    assert (
        model.log_likelihood(
            pl.DataFrame({"b": frame["b"].to_list(), "c": [1] * 200, "a": frame["a"].to_list()})
        )
        == expected
    )
    assert (
        model.tracker().update({"b": 20, "a": None}).argmax()
        == model.tracker().update(frame.iloc[0] * 0 + [4, 20]).argmax()
        == 1
    )
    with pytest.raises(mk.InputError, match="lacks 'b'"):
        model.decode(frame.rename(columns={"b": "c"}))


@pytest.mark.parametrize("emissions", [SMALL.emissions, E.Poisson([2, 8]), E.Gaussian([0, 3], [1, 1])])
def test_memory_does_not_grow_with_the_length(with_chain, emissions):
    model, peaks = with_chain(emissions), []
    data = model.sample(2_000_000, seed=0)
    model.refine(data[:9], iterations=1)
    for steps in (400_000, 2_000_000):
        tracemalloc.start()
        with mk.threads(1):
            model.log_likelihood(data[:steps])
            model.refine(data[:steps], iterations=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(
    ("emissions", "data", "message"),
    [
        (SMALL.emissions, [0, 3], "step 1: Unknown symbol 3"),
        (SMALL.emissions, np.array([0, -1], np.int8), "step 1: Unknown symbol -1"),
        (SMALL.emissions, [0.5], "Unknown symbol 0.5"),
        (E.Poisson([1, 2]), [1, -2], r"-2 \(step 1\) is not a whole number of 0 or more"),
        (E.Poisson([1, 2]), [1, 2.5], "2.5 .* not a whole number"),
        (E.Poisson([1, 2]), [1, np.inf], "inf"),
        (E.Bernoulli([0.1, 0.9]), [0, 2], "not 0 or 1"),
        (E.VonMises([0, 1], [1, 1]), [1.0, 270.0], "in radians"),
        (E.Gamma([1, 2], [1, 1]), [1.0, 0.0], "above 0"),
        (E.Gaussian([0, 1], [1, 1]), [0, -np.inf], r"-inf \(step 1\) is not a finite number"),
        (E.Gaussian([0, 1], [1, 1]), [0, 1e200], "beyond the limit"),
        (E.Gaussian([0, 1], [1, 1]), ["1", "x"], "'x' .* not a number"),
        (E.Gaussian([0, 1], [1, 1]), np.zeros((3, 2)), "have 1 column, but the data has 2"),
        (E.Gaussian(np.eye(2), [1, 1]), [0.0, 1.0], "have 2 columns, but the data has 1"),
    ],
)
def test_bad_data_is_named(with_chain, emissions, data, message):
    with pytest.raises(mk.InputError, match=message):
        with_chain(emissions).log_likelihood(data)


def test_a_model_is_checked_and_cannot_be_changed(with_chain):
    with pytest.raises(mk.InputError, match="2 states, but the emissions 3"):
        with_chain(E.Poisson([1, 2, 3]))
    with pytest.raises(mk.InputError, match=r"must come from mk\.emissions"):
        with_chain([[1, 0], [0, 1]])
    rates = np.array([1.0, 2.0])
    model = with_chain(E.Poisson(rates))
    rates[0] = 5
    model.refine([1, 2, 3, 9, 9, 9])
    assert (model.emissions.rates.tolist(), model.transitions[0, 0]) == ([1, 2], 0.9)
    with pytest.raises(ValueError, match="read-only"):
        model.emissions.rates[0] = 3
    with pytest.raises(AttributeError):
        model.emissions.rates = rates


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_the_columns_of_many_frames_are_matched_by_name(library):
    frame = importlib.import_module(library).DataFrame
    low, high = np.random.default_rng(0).normal([[0], [50]], 1, (2, 40))
    straight, swapped = frame({"low": low, "high": high}), frame({"high": high, "low": low})
    hmm = mk.HMM.fit([straight, swapped], states=1)
    assert hmm.emissions.means[0] == pytest.approx([low.mean(), high.mean()])
    assert hmm.log_likelihood([swapped, swapped]) == pytest.approx(2 * hmm.log_likelihood(straight))
    with pytest.raises(mk.InputError, match="Sequence 1 has the columns"):
        hmm.decode([straight, frame({"low": low, "other": high})])
