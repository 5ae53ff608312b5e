import numpy as np
import polars as pl
import pytest

import markova as mk
from tests.graphical.oracle import sprinkler


@pytest.fixture
def lawn(tmp_path):
    sprinkler().write(tmp_path / "lawn.bif")
    return tmp_path / "lawn.bif"


def test_before_and_after(run, lawn, tmp_path):
    files = ["--output", tmp_path / "a.csv", "--report", tmp_path / "a.html", "--save", tmp_path / "a.mk"]
    outcome = run("infer", lawn, "--evidence", "wet=yes", "--most-probable", *files)
    for text in (
        "probability 0.647",
        "rain = yes rises from 50% to 70.8%",
        "exact",
        "most probable assignment",
    ):
        assert text in outcome.out
    row = pl.read_csv(tmp_path / "a.csv").filter(variable="rain", state="yes").row(0)
    assert row[2:] == pytest.approx((0.5, 0.4581 / 0.6471))
    assert "Before and after the evidence" in (tmp_path / "a.html").read_text("utf-8")
    assert mk.load(tmp_path / "a.mk").evidence == {"wet": "yes"}
    assert run("infer", tmp_path / "a.mk", "--json").json["marginals"]["rain"] == pytest.approx([0.5, 0.5])


def test_json_with_soft_evidence_and_a_query(run, lawn):
    found = run("infer", lawn, "--evidence", "wet=0.2:0.8, cloudy = no", "--query", "rain", "--json").json
    expected = sprinkler().marginals({"wet": [0.2, 0.8], "cloudy": "no"})["rain"]
    assert found["marginals"] == {"rain": pytest.approx(expected)}
    assert (found["states"], found["method"], found["converged"]) == ({"rain": ["no", "yes"]}, "exact", True)


def test_names_with_equals_signs_and_commas(run, tmp_path):
    mk.BayesNet({"a=b": [0.3, 0.7], "c": [0.5, 0.5]}, states={"a=b": ["<7,5", ">=7,5"]}).write(
        tmp_path / "a.bif"
    )
    found = run("infer", tmp_path / "a.bif", "--evidence", "a=b=>=7,5,c=1", "--json").json
    assert found["evidence"] == {"a=b": ">=7,5", "c": "1"}


def test_uai_with_its_evidence_and_too_little_memory(run, tmp_path):
    path = tmp_path / "grid.uai"
    mk.GridField.ising((8, 8), coupling=0.2).write(path)
    (tmp_path / "grid.uai.evid").write_text("1 0 1")
    assert "grid.uai.evid was not used" in run("infer", path).out
    text = run("infer", path, "--evidence-file", f"{path}.evid", "--evidence", "63=0", "--memory", "1e-6").out
    assert "Given 0 = 1, 63 = 0" in text
    assert "approximate, by loopy belief propagation, which converged" in text


def test_a_saved_grid(run, tmp_path):
    mk.GridField.ising((2, 3), coupling=1).save(tmp_path / "grid.mk")
    found = run("infer", tmp_path / "grid.mk", "--evidence", "1:2=-1", "--method", "graph_cut", "--json").json
    assert (found["most_probable"], found["optimal"]) == (np.full((2, 3), -1).tolist(), True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--evidence", "wet"], "name=state"),
        (["--evidence", "Wet=yes"], "Did you mean 'wet'"),
        (["--evidence", "wet=damp"], "Unknown state 'damp'"),
        (["--evidence", "wet=a:b"], "real numbers"),
        (["--evidence", "wet=yes", "--evidence", "wet=no"], "given twice"),
        (["--evidence", "wet=yes,rain=no,sprinkler=no"], "probability 0"),
        (["--query", "snow"], "Unknown variable 'snow'"),
    ],
)
def test_bad_input(run, lawn, arguments, message):
    outcome = run("infer", lawn, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_rows_are_drawn_from_a_network(run, tmp_path):
    mk.BayesNet({"a": {"no": 0, "yes": 1}, ("a", "b"): [[1, 0], [0, 1]]}).write(tmp_path / "n.bif")
    assert run("sample", tmp_path / "n.bif", "--count", 2)[1] == "a,b\nyes,1\nyes,1\n"
    assert "--steps means nothing" in run("sample", tmp_path / "n.bif", "--steps", 2)[2]
    assert "100,000 chains" in run("infer", tmp_path / "n.bif", "--method", "gibbs", "--chains", 10**9)[2]
