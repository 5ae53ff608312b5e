"""`rank`, `attribute`, `fit --order` and `fit --continuous`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import markova as mk


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_rank(run, tmp_path):
    (tmp_path / "g.txt").write_text("# links\n0 1\n0 1\n0 2\n1 1\n1 2\n3 0\n")
    answer = run("rank", "g.txt", "--json", "--output", "all.csv", "--save", "saved").json
    assert_allclose(answer["scores"], [0.195757439, 0.376946169, 0.321481561, 0.105814832], atol=1e-9)
    assert (
        pl.read_csv("all.csv")["node"].to_list() == mk.load("saved").top()["node"].to_list() == [1, 2, 0, 3]
    )
    (tmp_path / "homes.csv").write_text("Node;Weight\n0;1,5\n3;0,5\n")
    expected = mk.pagerank("g.txt", teleport={0: 3, 3: 1}).scores
    for option in (["--teleport", "0=3,3"], ["--teleport-file", "homes.csv"]):
        assert_allclose(run("rank", "g.txt", "--json", *option).json["scores"], expected)
    refusal = run("rank", "g.txt", "--teleport", "7")
    assert (refusal.code, "Unknown node 7" in refusal.err) == (2, True)


def test_rank_teleports_among_numbers_with_gaps(run, tmp_path):
    (tmp_path / "g.txt").write_text("2 5\n5 9\n" * 50)
    answer = run("rank", "g.txt", "--teleport", "5", "--json").json
    assert answer["nodes"] == [2, 5, 9]
    assert_allclose(answer["scores"], [0, 1 / 1.85, 0.85 / 1.85], atol=1e-10)


def test_rank_shows_as_many_as_asked_and_keeps_labels_as_text(run, tmp_path):
    (tmp_path / "g.csv").write_text("from,to\n" + "".join(f"n{at},=hub\x1b[2J\n" for at in range(40)))
    out = run("rank", "g.csv", "--top", "30", "--teleport", "n1,n2=2").out
    assert "\x1b" not in out
    assert out.splitlines()[-1].split()[0] == "30"


def test_attribute(run, tmp_path):
    (tmp_path / "paths.csv").write_text("path,conversions,failures\na,1,1\na > b,1,0\nb,0,1\n")
    (tmp_path / "log.csv").write_text("who,page\n1,a\n1,buy\n2,a\n2,b\n2,buy\n3,b\n4,a\n")
    for arguments in (["paths.csv"], ["log.csv", "--id", "who", "--channel", "page", "--goal", "buy"]):
        answer = run("attribute", *arguments, "--json", "--output", "credit.csv").json
        assert_allclose(answer["removal_effect"], [0.75, 0.5])
        assert_allclose(pl.read_csv("credit.csv")["conversions"], [1.2, 0.8])
    assert "50% of the journeys convert" in run("attribute", "paths.csv").out


def test_fit_order(run, tmp_path):
    (tmp_path / "s.csv").write_text("state\n" + "a\na\nb\n" * 30)
    answer = run(
        "fit", "s.csv", "--order", "Variable", "--json", "--output", "rows.csv", "--save", "saved"
    ).json
    assert (answer["order"], sorted(answer["contexts"])) == (2, [["a", "a"], ["b"], ["b", "a"]])
    assert pl.read_csv("rows.csv")["probability"].to_list() == [None, None] + [1] * 88
    assert "from the last 2 states" in run("fit", "s.csv", "--order", "2").out
    assert run("fit", "s.csv", "--order", "two").code == 2


def test_fit_continuous(run, tmp_path):
    truth = mk.ContinuousChain({"well": {"ill": 0.3}, "ill": {"dead": 0.5}}, start="well")
    frame = truth.sample(visits=[0, 1, 3], count=300, seed=0).table.to_frame()
    unsure = (pl.col("id") % 5 == 0) & (pl.col("time") == 1) & (pl.col("state") != "dead")
    frame.with_columns(state=pl.when(unsure).then(pl.lit("alive")).otherwise("state")).write_csv("v.csv")
    command = ["fit", "v.csv", "--id", "id", "--time", "time", "--continuous"]
    options = ["--observed", "panel", "--allowed", "well:ill,ill>dead", "--censored", "alive=well,ill"]
    answer = run(*command, *options, "--json").json
    assert answer["states"] == ["dead", "ill", "well"]
    assert_allclose(np.diag(answer["rates"], -1), [0.5, 0.3], rtol=0.2)
    assert "--observed" in run(*command).err
