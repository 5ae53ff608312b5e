"""Models from tables, logs, functions and maps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import markova as mk
from tests.mdp import worlds

TABLE = "state,action,next,probability,reward\n1,go,2,0.5,1\n1,go,end,0.5,3\n"
TABLE += "2,go,end,1,2\n2,back,1,1,0.5\nend,,,,10\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "Our model\n\n" + TABLE.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        TABLE.replace("state,action,next,probability,reward", "From,ACTION,Next State,Prob,Reward"),
        TABLE.replace(",go,2,0.5", ",go,2,50%"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    solution = mk.MDP.read(tmp_path / "t.csv", discount=0.5).solve(tol=1e-10)
    assert solution.summary().rows() == [
        ("1", "go", pytest.approx(6.25)),
        ("2", "go", pytest.approx(7)),
        ("end", None, pytest.approx(10)),
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_frames_with_their_own_names_and_deterministic_actions(frame):
    table = frame({"town": [1, 1, 2], "road": ["slow", "fast", "on"], "to": [3, 2, 3], "km": [9, 2, 3]})
    mdp = mk.MDP.from_table(
        table, discount=1, terminal=True, columns={"state": "town", "action": "road", "cost": "km"}
    )
    assert mdp.solve().summary().rows() == [(1, "fast", 5), (2, "on", 3), (3, None, 0)]


def test_a_word_in_one_column_does_not_split_the_numbered_states(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE.removesuffix("end,,,,10\n"))
    for table in (tmp_path / "t.csv", pd.read_csv(tmp_path / "t.csv")):
        assert list(mk.MDP.from_table(table, discount=0.5, terminal="end").states) == ["1", "2", "end"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("end,,,,10\n", "", "state 'end' has no action"),
        ("2,0.5,1", "2,0.4,1", "action 'go' in state '1' sum to 0.9"),
        ("1,0.5\n", "1,\n", r"line 5.*finite number, for state '2'"),
        ("2,0.5,1", "2,-0.5,1", r"line 2.*probability, for state '1'"),
        ("2,back,1", "2,back,", r"line 5.*must be a state"),
        ("10\n", "10\nTotal,,,3,16.5\n", "line 7.*row of totals"),
        ("2,back,1,1,", "2,,,,", "line 5.*has in other rows"),
        ("2,go", "2,Go", "another spelling of 'Go'"),
        ("reward", "gold", "no column 'reward'"),
    ],
)
def test_a_bad_table_is_named(tmp_path, old, new, message):
    (tmp_path / "t.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(mk.InputError, match=message):
        mk.MDP.read(tmp_path / "t.csv", discount=0.5)


@given(st.integers(0, 10**6), st.sampled_from(["csv", "parquet", "tsv.gz"]), st.booleans())
def test_a_written_table_reads_back(tmp_path, seed, kind, costs):
    mdp = worlds.built(worlds.random_arrays(seed), 0.9, costs)
    mdp.write(tmp_path / f"m.{kind}")
    assert mk.MDP.read(tmp_path / f"m.{kind}", discount=0.9).summary().equals(mdp.summary())


LOG = {
    "episode": list("babab"),
    "step": [2, 1, 0, 0, 1],
    "state": list("yyxxx"),
    "action": ["go"] * 5,
    "reward": [4, 6, 1, 2, 3],
}


def test_a_log_is_sorted_within_episodes_and_never_crosses_them():
    mdp = mk.MDP.fit(LOG, discount=1, terminal=True)
    assert mdp.summary().rows() == [
        ("x", "go", "x", 1 / 3, 1, False),
        ("x", "go", "y", 2 / 3, 2.5, False),
        ("y", "go", "y", 1, 5, True),
    ]
    assert_allclose(mdp.solve().values, [8, 5])
    assert mdp.fitting.log_likelihood == pytest.approx(np.log(4 / 27))
    assert (mdp.fitting.observations, mdp.fitting.parameters) == (5, 1)
    assert_array_equal(mdp.start, [1, 0])
    assert list(mdp.chain("go").states) == ["x", "y", "end"]


def test_a_log_must_say_how_its_episodes_end():
    with pytest.raises(mk.InputError, match="terminal=True"):
        mk.MDP.fit(LOG, discount=1)
    with pytest.raises(mk.InputError, match="state 'y' has no action"):
        mk.MDP.fit(LOG, discount=1, terminal=False)


def test_episodes_as_lists():
    episodes = [[((0, 0), "a", 1, (0, 1)), ((0, 1), "b", 2, "out", True)], [((0, 0), "b", 0, "out", True)]]
    mdp = mk.MDP.fit(episodes, discount=1)
    assert dict(zip(mdp.states, mdp.solve().values, strict=True)) == {"out": 0, (0, 0): 3, (0, 1): 2}
    assert mdp.solve().value == 3
    assert_array_equal(mdp.allowed, [[False, False], [True, True], [False, True]])


@pytest.mark.parametrize(
    ("successors", "message"),
    [
        (lambda state, action: (state + 1, 0), "More than 100 states"),
        (lambda state, action: state, "in state 0, the function gave"),
        (lambda state, action: [([1], 1, 0)], "unhashable"),
        (lambda state, action: [(0, 0.5, 0)], "state 0 sum to 0.5"),
        (lambda state, action: None, "No action leads anywhere"),
    ],
)
def test_a_bad_function_is_named(successors, message):
    with pytest.raises(mk.InputError, match=message):
        mk.MDP.from_function(successors, start=0, actions=["on"], discount=0.9, limit=100)


def test_an_exception_in_the_function_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal") as caught:
        mk.MDP.from_function(lambda state, action: (int("x"), 0), start=0, actions=["on"], discount=0.9)
    assert not isinstance(caught.value, mk.InputError)


@pytest.mark.parametrize(
    "text", ["...G\n.#.X\nS...", "\n  . . . 1\n  . # . −1\n\n  s . . .\n", ["...G", ".#.x", "S..."]]
)
def test_every_spelling_of_a_map(text):
    assert mk.MDP.from_grid(text, discount=1, step=-0.04, slip=0.2).solve().value == pytest.approx(
        0.705308, abs=1e-6
    )


def test_marks_of_ones_own():
    mdp = mk.MDP.from_grid("S~$\n...", discount=1, step=-1, terminal={"$": 20}, rewards={"~": -5})
    assert (mdp.solve().value, mdp.solve().action((0, 0))) == (16, "down")


@pytest.mark.parametrize(
    ("text", "message"),
    [("S..\n.G", "Line 2.*2 cells"), ("S.\n?G", r"Line 2.*'\?'"), ("##", "only walls"), (" ", "empty")],
)
def test_a_bad_map_is_named(text, message):
    with pytest.raises(mk.InputError, match=message):
        mk.MDP.from_grid(text, discount=0.9)
