import polars as pl
import pytest
from numpy.testing import assert_allclose

import markova as mk
from tests.mdp import worlds


@pytest.fixture
def forest(tmp_path):
    worlds.forest().write(tmp_path / "forest.csv")
    return tmp_path / "forest.csv"


def test_a_table_with_every_output(run, forest, tmp_path):
    files = ["--save", tmp_path / "s", "--output", tmp_path / "o.csv", "--report", tmp_path / "r.html"]
    answer = run("solve", forest, "--discount", 0.96, "--start", 2, "--json", *files).json
    assert_allclose(answer["values"], worlds.FOREST_VALUES, atol=answer["error"], rtol=0)
    assert (answer["policy"], answer["value"]) == (["wait"] * 3, answer["values"][2])
    assert pl.read_csv(tmp_path / "o.csv")["value"].to_list() == answer["values"]
    assert mk.load(tmp_path / "s").action(0) == "wait"
    assert "82.1056" in (tmp_path / "r.html").read_text("utf-8")
    assert_allclose(
        run("solve", tmp_path / "s", "--objective", "average", "--json").json["gain"], 3.24, atol=1e-6
    )


def test_a_horizon_needs_no_discount(run, forest):
    assert run("solve", forest, "--horizon", 2, "--json").json["values"] == [[0.9, 3.6, 7.6], [0, 1, 4]]


def test_a_map_is_answered_with_arrows(run, tmp_path):
    (tmp_path / "world.txt").write_text("...$\n.#.X\nS...\n")
    out = run(
        "solve", tmp_path / "world.txt", "--discount", 1, "--step", -0.04, "--slip", 0.2, "--terminal", "$=1"
    ).out
    assert "0.705308" in out
    assert "0→→→1" + "1↑#↑-1" + "2↑←←←" in "".join(out.split())


def test_costs_with_numbered_terminal_states(run, tmp_path):
    (tmp_path / "roads.csv").write_text("town,road,to,km\n1,slow,3,9\n1,fast,2,2\n2,on,3,3\n")
    options = ["--state", "town", "--action", "road", "--cost", "km", "--discount", 1, "--json", "--terminal"]
    assert run("solve", tmp_path / "roads.csv", *options, 3).json["values"] == [5, 3, 0]
    assert "Unknown state 4" in run("solve", tmp_path / "roads.csv", *options, "3,4").err


def test_a_log(run, tmp_path):
    worlds.forest().sample(5000, seed=0).write_csv(tmp_path / "log.csv")
    out = run("solve", tmp_path / "log.csv", "--discount", 0.96).out
    assert "'wait' in every state" in out
    assert "5,000 logged steps" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "--discount"),
        (["--discount", 1], "state 2 is unbounded"),
        (["--discount", 0.9, "--slip", 0.1], "slip"),
    ],
)
def test_bad_input_gets_one_message(run, forest, options, message):
    code, out, err = run("solve", forest, *options)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_saved_solution_is_sampled_by_its_policy(run, forest, tmp_path):
    run("solve", forest, "--discount", 0.1, "--save", tmp_path / "s")
    solution = mk.load(tmp_path / "s")
    rows = run("sample", tmp_path / "s", "--steps", 30, "--count", 2, "--start", 2, "--seed", 0, "--json")
    rows = rows.json["rows"]
    assert (len(rows), rows[0]["state"], rows[30]["state"]) == (60, 2, 2)
    assert [row["action"] for row in rows] == [solution.action(row["state"]) for row in rows]
    assert {row["action"] for row in rows} == {"wait", "cut"}
