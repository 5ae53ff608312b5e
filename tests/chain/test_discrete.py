"""Worked examples with known answers, and the chain as an object."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import markova as mk

MARKET = [[0.9, 0.075, 0.025], [0.15, 0.8, 0.05], [0.25, 0.25, 0.5]]
MOODS = ["bull", "bear", "stagnant"]


def test_car_rental():
    chain = mk.MarkovChain([[0.5, 0.2, 0.3], [0.3, 0.1, 0.6], [0.3, 0.6, 0.1]])
    assert_allclose(chain.distribution(1, steps=3), [0.372, 0.241, 0.387])
    assert_allclose(chain.stationary(), [0.375, 0.3, 0.325])
    assert not chain.is_reversible


def test_study_or_sleep_as_float32_tensors(heavy):
    torch = heavy("torch")
    matrix = torch.tensor([[0.4, 0.6], [0.8, 0.2]], requires_grad=True)
    for form in (matrix, matrix.detach().to_sparse()):
        chain = mk.MarkovChain(form)
        assert_allclose(chain.distribution(torch.tensor([[0.8, 0.2]]), steps=2), [0.608, 0.392], atol=1e-7)
        assert_allclose(sparse.csr_array(chain.power(2)).toarray(), [[0.64, 0.36], [0.48, 0.52]], atol=1e-7)
        assert_allclose(chain.stationary(), [4 / 7, 3 / 7], atol=1e-7)
    assert mk.MarkovChain.fit(torch.tensor([3, 5, 3, 5])).states.tolist() == [3, 5]


@pytest.mark.parametrize(
    "form",
    [
        lambda: mk.MarkovChain(MARKET, MOODS),
        lambda: mk.MarkovChain(np.asfortranarray(MARKET), states=MOODS),
        lambda: mk.MarkovChain(sparse.coo_matrix(MARKET), MOODS),
        lambda: mk.MarkovChain(
            {a: dict(zip(MOODS, row, strict=True)) for a, row in zip(MOODS, MARKET, strict=True)}
        ),
        lambda: mk.MarkovChain(pd.DataFrame(MARKET, MOODS, MOODS)[MOODS[::-1]]),
        lambda: mk.MarkovChain(pl.DataFrame(MARKET, MOODS, orient="row")),
        lambda: mk.MarkovChain(mk.MarkovChain(MARKET, MOODS).to_frame()),
    ],
)
def test_market_in_every_form(form):
    chain = form()
    assert chain.states.tolist() == MOODS
    assert_allclose(chain.distribution([0.3, 0.4, 0.3], steps=1), [0.405, 0.4175, 0.1775])
    assert_allclose(chain.stationary(), [0.625, 0.3125, 0.0625])
    assert_allclose(chain.hitting_time(["bear"]), [12, 0, 8])
    assert chain.is_reversible
    assert chain.is_ergodic


def test_an_integer_is_a_label():
    chain = mk.MarkovChain([[0, 1], [0.5, 0.5]], states=[1, 0])
    assert_array_equal(chain.distribution(1, steps=0), [1, 0])
    assert chain.sample(2, start=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.5, 0.2], [0.5, 0.8]], "transposed"),
        ([[1.5, -0.5], [0, 1]], "from 0 to 1 is -0.5"),
        ([[1, 0], [np.nan, 1]], "from 1 to 0 is nan"),
        (sparse.csr_array([[1, 0], [np.inf, 1]]), "from 1 to 0 is inf"),
        ([[1, 0], [1]], "row 1 has 1"),
        ([[1, 0]], "square"),
        ([], "rows and columns"),
        ([[0.5, 0.4], [0, 1]], "row of 0 sums to 0.9"),
        ([["a", "b"], ["c", "d"]], "real numbers"),
        ("chain.csv", "read"),
    ],
)
def test_bad_matrices(matrix, message):
    with pytest.raises(mk.InputError, match=message):
        mk.MarkovChain(matrix)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda chain: chain.distribution("Bull"), "Did you mean 'bull'"),
        (lambda chain: chain.distribution([0.5, 0.6, 0]), "sums to 1.1"),
        (lambda chain: chain.distribution("bull", steps=-1), "whole number"),
        (lambda chain: chain.distribution("bull", steps=range(10**12)), "limit"),
        (lambda chain: chain.hitting_time([]), "at least one"),
        (lambda chain: chain.hitting_probability("bear", avoid="bear"), "both"),
        (lambda chain: chain.log_likelihood(["bull", "crab"]), "step 1.*'crab'"),
        (lambda chain: chain.sample(0), "1 or more"),
        (lambda chain: chain.sample(10**13), "limit"),
        (lambda chain: chain.transition_intervals(), "need counts"),
    ],
)
def test_bad_questions(call, message):
    with pytest.raises(mk.InputError, match=message):
        call(mk.MarkovChain(MARKET, MOODS))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_chain_cannot_be_changed(form):
    matrix = form(MARKET)
    chain = mk.MarkovChain(matrix)
    matrix[0, 0] = 7
    chain.stationary()[0] = 7
    with pytest.raises(ValueError, match="read-only"):
        chain.transitions[0, 0] = 7
    with pytest.raises(AttributeError, match="cannot be changed"):
        chain.start = [1, 0, 0]
    assert chain.transitions[0, 0] == 0.9
    assert chain.stationary()[0] == pytest.approx(0.625)


def test_rows_just_short_of_one_never_sample_past_the_last_state():
    path = mk.MarkovChain([[0.5, 0.499995], [0.5, 0.499995]]).sample(10**6, seed=0)
    assert np.unique(path).tolist() == [0, 1]


def test_samples_repeat_on_any_number_of_threads_and_can_be_fitted():
    chain = mk.MarkovChain(MARKET, MOODS)
    paths = chain.sample(50_000, start="bear", seed=1, count=4)
    with mk.threads(1):
        assert_array_equal(paths, chain.sample(50_000, start="bear", seed=1, count=4))
    assert {path[0] for path in paths} == {"bear"}
    assert_allclose(mk.MarkovChain.fit(paths, states=MOODS).transitions, MARKET, atol=0.015)
    assert chain.sample(200).tolist() != chain.sample(200).tolist()


def test_a_sample_stops_at_until():
    for path in mk.MarkovChain(MARKET, MOODS).sample(
        10**15, start="bull", until="stagnant", count=30, seed=0
    ):
        assert path.tolist().index("stagnant") == len(path) - 1


@pytest.mark.parametrize("size", [3, 2500])
def test_saving_and_pickling_keep_everything(tmp_path, size):
    journeys = [[(step, "x") for step in range(size)], [(1, "x"), (0, "x"), (1, "x"), None, "alone", None]]
    states = [*journeys[0], "alone"]
    chain = mk.MarkovChain.fit(journeys, states=states, end="exit", weights=[2, 0.5])
    chain.save(tmp_path / "chain")
    for copy in (mk.load(tmp_path / "chain"), pickle.loads(pickle.dumps(chain))):
        assert copy.states.tolist() == [*states, "exit"]
        assert sparse.issparse(copy.transitions) == (size > 2000)
        assert (copy.transitions != chain.transitions).sum() == (copy.counts != chain.counts).sum() == 0
        assert copy.fitting == chain.fitting
        assert copy.unseen.tolist() == ["alone"]
        assert copy.log_likelihood(journeys[:1]) == chain.log_likelihood(journeys[:1])
        assert_array_equal(copy.start, chain.start)


def test_printing_shows_labels_as_text():
    chain = mk.MarkovChain([[0.25, 0.75], [1, 0]], ["<b>", "\x1b[31m"])
    assert "0.75" in repr(chain)
    assert "\x1b" not in repr(chain)
    assert "&lt;b&gt;" in chain._repr_html_()
    assert chain.summary()["stationary"].to_list() == pytest.approx([4 / 7, 3 / 7])
