import io

import polars as pl
import pytest

import markova as mk
from tests.mdp import worlds
from tests.pomdp.problems import LAMP_XML, TIGER_TEXT, TIGER_VALUE


@pytest.fixture
def tiger(tmp_path):
    (tmp_path / "tiger.pomdp").write_text(TIGER_TEXT)
    return tmp_path / "tiger.pomdp"


def test_a_pomdp_with_every_output(run, tiger, tmp_path):
    files = ["--save", tmp_path / "s", "--output", tmp_path / "o.csv", "--alpha", tmp_path / "t.alpha"]
    answer = run("solve", tiger, "--gap", 1e-5, "--simulate", 50, "--json", *files).json
    assert answer["lower"] - 1e-7 <= TIGER_VALUE <= answer["upper"] + 1e-7 <= answer["lower"] + 2e-5
    assert (answer["action"], answer["simulation"]["confidence"]) == ("listen", 0.95)
    vectors = mk.load(tmp_path / "s").vectors
    assert pl.read_csv(tmp_path / "o.csv")["left"].to_list() == vectors[:, 0].tolist()
    assert (tmp_path / "t.alpha").read_text().count("\n\n") == len(vectors)
    assert run("solve", tmp_path / "s", "--horizon", 1, "--start", "0.95,0.05", "--json").json["lower"] == 4.5


def test_the_answer_has_the_bounds_and_the_graph(run, tiger):
    out = run("solve", tiger).out
    assert "is between 19.37" in out
    assert "0listengrowl-left1" in "".join(out.split())


@pytest.mark.parametrize("text", [TIGER_TEXT, LAMP_XML], ids=["pomdp", "pomdpx"])
def test_a_pomdp_is_known_by_its_content(run, text, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run("solve", "-", "--method", "fib", "--json").json["method"] == "fib"


def test_options_of_the_other_kind_are_refused(run, tiger, tmp_path):
    worlds.forest().write(tmp_path / "forest.mdp")
    for file, option, value, message in (
        (tiger, "--tol", 0, "--tol is for an MDP"),
        (tiger, "--method", "gauss_seidel", "method must be one of 'search'"),
        (tiger, "--discount", 1, "--horizon"),
        (tiger, "--alpha", tiger, "would replace the input"),
        (tmp_path / "forest.mdp", "--seconds", 1, "--seconds is for a POMDP"),
    ):
        outcome = run("solve", file, option, value)
        assert (outcome.code, message in outcome.err) == (2, True), outcome.err


def test_a_saved_solution_is_sampled_by_its_policy(run, tiger, tmp_path):
    run("solve", tiger, "--save", tmp_path / "s")
    rows = run("sample", tmp_path / "s", "--steps", 2, "--count", 9, "--json").json["rows"]
    assert [row["action"] for row in rows] == ["listen"] * 18
    rows = run("sample", tiger, "--steps", 1, "--count", 50, "--start", "left", "--seed", 0, "--json").json[
        "rows"
    ]
    assert ({row["state"] for row in rows}, len({row["action"] for row in rows})) == ({"left"}, 3)
