"""What is too large is refused before anything is allocated, and odd labels keep their meaning."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import markova as mk

MOVES = [[0.9, 0.1], [0.2, 0.8]]
CHAIN, RATES = mk.MarkovChain(MOVES), mk.ContinuousChain([[0, 1], [2, 0]])
HMM = mk.HMM(0, MOVES, mk.emissions.Poisson([1, 5]))


def memory():
    return mk.HigherOrderChain.fit(list("abbabaabbab"), order=2)


@pytest.mark.parametrize(
    "ask",
    [
        lambda: CHAIN.sample(2, count=10**12),
        lambda: CHAIN.distribution(0, steps=range(10**30)),
        lambda: memory().sample(10**12),
        lambda: memory().sample(2, count=10**12),
        lambda: RATES.sample(2, count=10**12),
        lambda: RATES.sample(visits=np.linspace(0, 1, 10**5), count=10**6),
        lambda: HMM.sample(2, count=10**12),
        lambda: HMM.best_paths(np.ones(200, int), 10**9),
        lambda: mk.pagerank(sparse.coo_array((2**40, 2**40))),
    ],
)
def test_too_much_is_refused_at_once(ask):
    with pytest.raises(mk.InputError, match="limit"):
        ask()


def test_more_periods_than_steps_are_one_a_step():
    path = CHAIN.sample(30, seed=0)
    np.testing.assert_equal(*(tuple(CHAIN.homogeneity_test(path, periods=n)) for n in (29, 10**12)))


def test_times_in_nanoseconds_stay_times():
    days = np.array(["2020-01-02", "2020-01-01", "NaT", "2020-01-01", "2020-01-02"], "M8[ns]")
    chain = mk.MarkovChain.fit(days)
    assert chain.states.tolist() == [datetime(2020, 1, 1), datetime(2020, 1, 2)]
    assert chain.hitting_time([days[0]], start=days[1]) == 1


@pytest.mark.parametrize(
    ("labels", "shown"), [([1, 2**200], ["1", str(2**200)]), (["a", "b\udcff"], ["a", "b\\udcff"])]
)
def test_labels_that_polars_cannot_hold_are_shown_as_text(labels, shown):
    assert mk.MarkovChain(MOVES, labels).summary()["state"].to_list() == shown


def test_binary_ids_stream(tmp_path):
    pl.DataFrame({"id": [b"\xff1", b"x", b"\xff1"], "page": list("aab")}).write_parquet(tmp_path / "log.pq")
    data = mk.read_sequences(tmp_path / "log.pq", id="id", stream=True)
    assert mk.MarkovChain.fit(data).counts.tolist() == [[0, 1], [0, 0]]


def test_a_late_quote_in_a_large_file_is_still_a_quote(tmp_path):
    (tmp_path / "log.csv").write_text("user,page\n" + "1,home\n1,cart\n" * 80_000 + '1,"home"\n')
    assert list(mk.read_sequences(tmp_path / "log.csv", id="user").encode()[1]) == ["cart", "home"]
