"""Fits, intervals and tests, against published figures and simulation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import markova as mk

MVAD = [
    [7927, 54, 227, 73, 8, 33],
    [1, 5787, 60, 11, 0, 3],
    [115, 56, 22039, 146, 39, 58],
    [120, 9, 182, 3892, 39, 64],
    [50, 74, 59, 23, 4120, 19],
    [21, 0, 197, 69, 4, 4973],
]
PUBLISHED = [
    (
        "alofi_rain.csv",
        {"value": "rain"},
        ["0", "1-5", "6+"],
        [[362, 126, 60], [136, 90, 68], [50, 79, 124]],
        [0.50088706, 0.26936561, 0.22974733],
        -1040.418547,
    ),
    (
        "preproglucacon.csv",
        {"time": "position"},
        list("ACGT"),
        [[185, 74, 86, 171], [101, 41, 6, 115], [69, 45, 34, 78], [161, 103, 100, 202]],
        [0.3284532, 0.1674093, 0.1438574, 0.3602801],
        -2028.343412,
    ),
    (
        "holson.csv",
        {"steps": "time1:time11", "id": "id"},
        [1, 2, 3],
        [[6562, 379, 9], [289, 1020, 219], [6, 174, 1342]],
        [0.6070703, 0.1746392, 0.2182905],
        -3437.733188,
    ),
    (
        "mvad.csv.gz",
        {"steps": "Jul.93:Jun.99"},
        ["FE", "HE", "employment", "joblessness", "school", "training"],
        MVAD,
        [0.1058850, 0.2102569, 0.5401710, 0.0592680, 0.0312311, 0.0531881],
        -9692.032740,
    ),
]


@pytest.mark.parametrize(("name", "columns", "states", "counts", "stationary", "score"), PUBLISHED)
def test_published_fits(shared, name, columns, states, counts, stationary, score):
    data = mk.read_sequences(shared / "chain" / name, **columns)
    chain = mk.MarkovChain.fit(data)
    assert chain.states.tolist() == states
    assert_array_equal(chain.counts, counts)
    assert_allclose(chain.stationary(), stationary, atol=1e-7)
    assert chain.log_likelihood(data) == chain.fitting.log_likelihood == pytest.approx(score, abs=1e-6)
    assert (chain.fitting.observations, chain.fitting.parameters) == (
        np.sum(counts),
        len(states) * (len(states) - 1),
    )


def test_published_passage_times():
    chain = mk.MarkovChain.from_counts(PUBLISHED[0][3])
    expected = [[0, 4.0903115, 7.1528258], [2.6322574, 0, 6.2097270], [3.5732429, 3.5466324, 0]]
    assert_allclose(np.column_stack([chain.hitting_time(state) for state in range(3)]), expected, atol=1e-7)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_nothing_is_counted_across_a_gap(missing):
    chain = mk.MarkovChain.fit(["a", "b", missing, "b", "a"])
    assert chain.states.tolist() == ["a", "b"]
    assert_array_equal(chain.counts, [[0, 1], [1, 0]])


def test_an_end_state_closes_each_journey():
    journeys = [["home", "buy"], ["home"]]
    chain = mk.MarkovChain.fit(journeys, end="exit")
    assert chain.hitting_probability(["buy"], start="home") == 0.5
    assert chain.log_likelihood(journeys) == pytest.approx(np.log(0.25))
    assert chain.start.tolist() == [0, 1, 0]
    again = mk.MarkovChain.fit(
        chain.sample(9, count=2000, until="exit", seed=0), end="exit", states=chain.states
    )
    assert_allclose(again.transitions, chain.transitions, atol=0.04)


class TestAStateThatIsOnlyEverLast:
    data = (["a", "b", "a", "b", "c", "gone"], ["a", "a"])

    @pytest.mark.parametrize(
        "question",
        [
            lambda chain: chain.stationary(),
            lambda chain: chain.long_run("a"),
            lambda chain: chain.distribution("a", steps=4),
            lambda chain: chain.power(2),
            lambda chain: chain.hitting_time("b"),
            lambda chain: chain.hitting_probability("a", start="b"),
            lambda chain: chain.sample(5, start="a"),
            lambda chain: chain.log_likelihood(["gone", "gone"]),
            lambda chain: chain.most_probable_path("c", "a"),
            lambda chain: chain.absorption_time(),
            lambda chain: chain.is_ergodic,
        ],
    )
    def test_what_rests_on_its_row_is_refused(self, question):
        with pytest.raises(mk.InputError, match=r"'gone'.*absorbing=.*end="):
            question(mk.MarkovChain.fit(self.data))

    def test_the_rest_is_answered(self):
        chain = mk.MarkovChain.fit(self.data)
        assert chain.transitions[3].tolist() == [0, 0, 0, 1]
        assert chain.distribution("a", steps=3)[3] == pytest.approx(1 / 3)
        assert_allclose(chain.hitting_time("gone"), [6, 4.5, 1, 0])
        assert chain.hitting_time("b", start="a") == 1.5
        assert len(chain.sample(4, start="a")) == 4
        assert chain.sample(10**6, start="a", until="gone")[-1] == "gone"
        assert "stationary" not in chain.summary().columns

    def test_saying_what_follows_lifts_the_refusal(self):
        assert mk.MarkovChain.fit(self.data, absorbing=["gone"]).stationary().tolist() == [0, 0, 0, 1]
        assert mk.MarkovChain.fit(self.data).with_absorbing("gone").stationary().tolist() == [0, 0, 0, 1]
        assert mk.MarkovChain.fit(self.data, prior=1).transitions[3].tolist() == [0.25] * 4


def test_weights_are_repeats_and_a_prior_is_imagined_counts():
    weighted = mk.MarkovChain.fit([["a", "b"], ["b", "b", "a"]], weights=[3, 1], prior={"a": {"a": 1}})
    assert_allclose(weighted.transitions, [[0.25, 0.75], [0.5, 0.5]])
    assert_allclose(weighted.start, [0.75, 0.25])
    assert weighted.fitting.observations == 5


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "empty"),
        (["a"], {}, "no transition"),
        (np.arange(10**6), {}, "1,000,000 distinct values"),
        (np.arange(10**6) // 2, {}, "500,000 distinct values"),
        (["a", "b", "a"], {"absorbing": ["b"]}, r"'b' is meant never to be left.*step 2"),
        (["a", "exit", "a"], {"end": "exit"}, "never to be left"),
        (["a", "b"], {"absorbing": ["c"]}, "Unknown state 'c'"),
        (["a", "b"], {"states": ["a"]}, "step 1.*'b'"),
        (["a", "b"], {"prior": -1}, "prior"),
        (["a", "b"], {"weights": [1, 2]}, "2 weights"),
        ("abab", {}, "list"),
    ],
)
def test_bad_fits(data, options, message):
    with pytest.raises(mk.InputError, match=message):
        mk.MarkovChain.fit(data, **options)


def test_transition_intervals_match_scipy():
    counts = np.array([[7, 3, 0], [1, 40, 9], [0, 0, 0]])
    low, high = mk.MarkovChain.from_counts(counts).transition_intervals(0.9)
    for (row, column), count in np.ndenumerate(counts[:2]):
        wilson = stats.binomtest(count, counts[row].sum()).proportion_ci(0.9, "wilson")
        assert (low[row, column], high[row, column]) == pytest.approx(wilson)
    assert (low[2].tolist(), high[2].tolist()) == ([0] * 3, [1] * 3)
    low, high = mk.MarkovChain.from_counts(counts, prior=0.5).transition_intervals()
    assert (low[0, 1], high[0, 1]) == pytest.approx(stats.beta(3.5, 8).interval(0.95))


def test_stationary_intervals_cover_the_truth_as_often_as_they_say():
    chain = mk.MarkovChain([[0.9, 0.08, 0.02], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]])
    fits = (mk.MarkovChain.fit(path) for path in chain.sample(2000, count=600, seed=0))
    low, high = np.transpose([fit.stationary_intervals(0.9) for fit in fits], (1, 0, 2))
    assert_allclose(((low < chain.stationary()) & (chain.stationary() < high)).mean(axis=0), 0.9, atol=0.04)


@pytest.mark.parametrize(("size", "steps"), [(3, 500), (40, 2000)])
def test_both_tests_keep_their_level_even_on_sparse_tables(size, steps):
    chain = mk.MarkovChain(np.random.default_rng(0).dirichlet(np.full(size, 1.0), size))
    paths = chain.sample(steps, count=300, seed=0)
    for test in (chain.markov_test, chain.homogeneity_test):
        chances = np.array([test(path).p_value for path in paths])
        assert 0.015 < (chances < 0.05).mean() < 0.09
        assert 0.4 < (chances < 0.5).mean() < 0.6


def test_the_tests_find_memory_and_change():
    sticky, jumpy = mk.MarkovChain([[0.8, 0.2], [0.2, 0.8]]), mk.MarkovChain([[0.5, 0.5], [0.5, 0.5]])
    first, second = sticky.sample(500, seed=0), jumpy.sample(500, seed=0)
    assert sticky.markov_test(np.column_stack([first, sticky.sample(500, seed=1)]).ravel()).p_value < 1e-9
    assert sticky.homogeneity_test(np.concatenate([first, second])).p_value < 1e-9
    verdict = sticky.homogeneity_test([first, second], groups=["x", "y"])
    tables = np.stack([mk.MarkovChain.fit(path).counts for path in (first, second)], axis=1)
    assert verdict.statistic == pytest.approx(
        sum(stats.chi2_contingency(t, correction=False)[0] for t in tables)
    )
    assert verdict.degrees_of_freedom == 2
    assert np.isnan(sticky.markov_test([0, 1]).p_value)
