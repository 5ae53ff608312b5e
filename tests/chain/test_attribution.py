from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import markova as mk
from markova.chain.attribution import removal

# Removal effect, conversions, removal effect at order 2, first touch, last touch, linear.
PUBLISHED = {
    "alpha": (0.558399, 5344.947682, 0.547803, 6308, 8447, 7574.718594),
    "beta": (0.264039, 2527.352167, 0.237910, 2831, 989, 2083.500145),
    "delta": (0.000482, 4.613618, 0.000503, 1, 5, 1.725000),
    "epsilon": (0.062639, 599.570650, 0.059913, 99, 531, 272.170438),
    "eta": (0.349026, 3340.847402, 0.330767, 3164, 4167, 3539.951157),
    "gamma": (0.017880, 171.145443, 0.016765, 165, 92, 121.041639),
    "iota": (0.405835, 3884.614702, 0.371594, 4606, 3355, 3857.096221),
    "kappa": (0.028663, 274.363256, 0.025942, 74, 230, 137.964078),
    "lambda": (0.134022, 1282.847223, 0.115995, 902, 1207, 1035.257572),
    "mi": (0.000180, 1.722425, 0.000202, 2, 2, 2.222222),
    "theta": (0.206010, 1971.912880, 0.185526, 1606, 653, 1022.801394),
    "zeta": (0.039811, 381.062553, 0.036475, 27, 107, 136.551540),
}


def by_definition(paths, taken, gains, order, without=None):
    """The mean gain of a journey, when reaching a channel ends it with nothing."""
    moves, visits, paid = Counter(), Counter(), Counter()
    for path, count, gain in zip(paths, taken, gains, strict=True):
        states = [tuple(path[max(0, stop - order) : stop]) for stop in range(len(path) + 1)]
        paid[states[-1]] += gain
        for state in states:
            visits[state] += count
        for move in pairwise(states):
            moves[move] += count
    states = [state for state in visits if without not in state]
    matrix = np.array([[moves[a, b] / visits[a] for b in states] for a in states])
    return np.linalg.solve(np.eye(len(states)) - matrix, [paid[state] / visits[state] for state in states])[0]


@pytest.mark.parametrize(
    "paths", [["a", "a > b", "b", " a"], [["a"], ("a", "b"), ["b"], "a"], pd.Series(["a", "a>b", "b", "a"])]
)
def test_the_worked_example(paths):
    result = mk.attribution(paths, [1, 1, 0, 0], [0, 0, 1, 1])
    assert result["channel"].to_list() == ["a", "b"]
    assert_allclose(result.drop("channel"), [[0.75, 1.2, 2, 1, 1.5], [0.5, 0.8, 0, 1, 0.5]])
    assert_frame_equal(mk.attribution(paths, [1, 1, 0, 0]), result)


@pytest.mark.parametrize("dense_states", [0, 2000])
@given(
    rows=st.lists(
        st.tuples(
            st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), st.integers(1, 4), st.integers(0, 9)
        ),
        min_size=1,
        max_size=8,
    ),
    order=st.integers(1, 4),
)
def test_both_methods_match_the_definition(dense_states, rows, order):
    paths, won, lost = zip(*rows, strict=True)
    values, taken = np.arange(1.0, len(rows) + 1) ** 2, np.add(won, lost)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(removal, "DENSE_STATES", dense_states)
        result = mk.attribution(paths, won, lost, values=values, order=order)
    for gains, effect, total in (
        (won, "removal_effect", "conversions"),
        (values, "removal_effect_value", "value"),
    ):
        left = [by_definition(paths, taken, gains, order, channel) for channel in result["channel"]]
        assert_allclose(
            result[effect], 1 - np.divide(left, by_definition(paths, taken, gains, order)), atol=1e-10
        )
        assert result[total].sum() == pytest.approx(sum(gains))


def test_a_tiny_effect_keeps_its_digits():
    effects = mk.attribution(["a", "a > b"], [1e18, 1], [1e18, 0])["removal_effect"]
    assert_allclose(effects, [1, 1e-18], rtol=1e-9)


def test_the_reference_table(shared):
    first, second = (mk.attribution(shared / "chain" / "attribution_paths.csv.gz", order=k) for k in (1, 2))
    found = first.select(
        "removal_effect",
        "conversions",
        second["removal_effect"].alias("2"),
        "first_touch",
        "last_touch",
        "linear",
    )
    assert first["channel"].to_list() == list(PUBLISHED)
    assert_allclose(found, list(PUBLISHED.values()), rtol=0, atol=1e-6)
    assert first["value"].sum() == pytest.approx(74802.971587)
    assert (first.journeys.conversions.sum(), first.journeys.failures.sum()) == (19785, 68602)


def test_event_logs_are_cut_into_journeys(tmp_path):
    expected = mk.attribution(["a > b", "b", "a", "c > a"], [1, 1, 0, 0], values=[5, 7, 0, 0])
    (tmp_path / "marked.csv").write_text(
        "User;At;Channel;Converted;Revenue\nx;2024-01-03;b;no;\ny;2024-01-02;a;no;\nx;2024-01-02;b;YES;5,0\n"
        "y;2024-01-01;c;;\nx;2024-01-01;a;no;0\nx;2024-01-04;;yes;7\nx;2024-01-05;a;no;\n"
    )
    assert_frame_equal(mk.attribution(tmp_path / "marked.csv", id="user", time="at"), expected)
    log = pl.DataFrame({"id": [*"xxxxxxyyz"], "event": [*"ab$b$aca$"], "value": [0, 0, 5, 0, 7, 0, 0, 0, 9]})
    for frame in (log, pd.DataFrame(log.to_dict(as_series=False))):
        result = mk.attribution(frame, id="id", goal="$")
        assert_frame_equal(result, expected)
        assert result.journeys.uncredited == 1


def test_an_outcome_on_every_row_of_an_id_reads_both_ways():
    log = pl.DataFrame(
        {
            "id": [1, 1, 2, 2],
            "channel": [*"abba"],
            "converted": [True, True, False, False],
            "value": [3, 3, 0, 0],
        }
    )
    with pytest.raises(mk.InputError, match="per='id'"):
        mk.attribution(log, id="id")
    assert_frame_equal(
        mk.attribution(log, id="id", per="id"), mk.attribution(["a>b", "b>a"], [1, 0], values=[3, 0])
    )
    assert mk.attribution(log, id="id", per="row")["last_touch_value"].to_list() == [3, 3]


def test_a_row_of_totals_is_no_path():
    assert_frame_equal(mk.attribution(["a", "b", "Total"], [1, 2, 3]), mk.attribution(["a", "b"], [1, 2]))
    assert "Total" in mk.attribution(["a", "b", "Total"], [1, 2, 4])["channel"]


def test_paths_that_nobody_took_change_nothing():
    assert_frame_equal(mk.attribution(["a > b", "z"], [1, 0], [1, 0]), mk.attribution(["a > b"], [1], [1]))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["a", "b"], [1, -1]), {}, "row 1 of the paths.* 0 or more"),
        ((["a", "b"], [1, 1], [0, np.nan]), {}, "'failures' .row 1"),
        ((["a", "b"], [1]), {}, "2 paths but 1 conversions"),
        ((["a", "a > > b"], [1, 1]), {}, "row 1 .* without a channel"),
        ((["a", ""], [1, 1]), {}, "row 1 "),
        (([["a"], []], [1, 1]), {}, "row 1 .* is empty"),
        (([], []), {}, "no paths"),
        ((["a"], [0]), {}, "No journey converted"),
        ((["a"], [0], [0]), {}, "No journey converted"),
        ((["a", "b"], [1, 0]), {"values": [1, 1]}, "value without a conversion"),
        ((["a", "b"], [1, 1]), {"values": [1, None]}, "row 1 .* no value"),
        ((["a"], [1]), {"order": 0}, "order"),
        ((pl.DataFrame({"x": ["a"]}),), {}, "path=.* has 'x'"),
        ((pl.DataFrame({"u": [1], "channel": ["a"]}),), {"id": "u", "goal": "buy"}, "Unknown channel 'buy'"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(mk.InputError, match=message):
        mk.attribution(*arguments, **options)
