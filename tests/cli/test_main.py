"""The command frame, through fit, analyze and sample."""

import json
import subprocess
import sys

import polars as pl
import pytest

import markova as mk

LOG = "user,at,page\nx,2,buy\ny,1,home\nx,1,home\ny,2,home\n"
MARKET = "from,bull,bear,stagnant\nbull,90,7.5,2.5\nbear,15,80,5\nstagnant,25,25,50\n"
FIT = ("fit", "log.csv", "--id", "user", "--time", "at")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)
    (tmp_path / "market.csv").write_text(MARKET)
    return tmp_path


def test_the_main_job(run, shared, folder):
    answer = run(
        "fit", shared / "chain" / "alofi_rain.csv", "--value", "rain", "--report", "rain.html", "--json"
    ).json
    assert answer["states"] == ["0", "1-5", "6+"]
    assert answer["transitions"][0] == pytest.approx([0.66058394, 0.22992701, 0.10948905])
    assert answer["stationary"] == pytest.approx([0.50088706, 0.26936561, 0.22974733])
    assert "50.1%" in (folder / "rain.html").read_text("utf-8")


def test_fit_says_what_it_left_out(run):
    outcome = run(*FIT)
    assert (outcome.code, outcome.err) == (0, "")
    assert "never shows what follows 'buy'" in outcome.out
    answer = run(*FIT, "--json").json
    assert answer["transitions"] == [[1, 0], [0.5, 0.5]]
    assert "absorbing=" in answer["left_out"]["stationary"]
    assert run(*FIT, "--absorbing", "buy", "--json").json["stationary"] == [1, 0]


def test_fit_saves_the_model_and_scores_the_rows(run):
    assert run(*FIT, "--end", "exit", "--states", "home,buy", "--save", "m", "--output", "rows.csv").code == 0
    assert mk.load("m").states.tolist() == ["home", "buy", "exit"]
    assert pl.read_csv("rows.csv")["probability"].to_list() == [1 / 3, None, None, 1 / 3]
    assert run("analyze", "m", "--target", "buy", "--json").json["hitting_time"] == [None, 0, None]


def test_analyze(run):
    answer = run(
        "analyze", "market.csv", "--start", "0.3,0.4,0.3", "--steps", 1, "--target", "bear", "--json"
    ).json
    assert answer["distribution"] == pytest.approx([0.405, 0.4175, 0.1775])
    assert answer["hitting_time"] == pytest.approx([12, 0, 8])
    assert "after 12 steps" in run("analyze", "market.csv", "--start", "bull", "--target", "bear").out


def test_a_sample_can_be_fitted_again(run, folder):
    drawn = run("sample", "market.csv", "--steps", 3000, "--count", 5, "--start", "bear", "--seed", 1).out
    assert drawn.startswith("id,state\n1,bear\n")
    run(
        "sample",
        "market.csv",
        "--steps",
        3000,
        "--count",
        5,
        "--start",
        "bear",
        "--seed",
        1,
        "--output",
        "s.csv",
    )
    assert (folder / "s.csv").read_text() == drawn
    assert run("fit", "s.csv", "--id", "id", "--json").json["stationary"][1] == pytest.approx(0.625, abs=0.04)


@pytest.mark.parametrize(
    "model",
    [
        lambda: mk.HMM([1], [[1]], mk.emissions.Gaussian([[0, 1]], [[1, 1]])),
        lambda: mk.ContinuousChain([[-1, 1], [2, -2]]),
        lambda: mk.HigherOrderChain.fit(list("abbabaabbbaaab"), order=2),
        lambda: mk.MDP([[[1]]], [[1]], discount=0.5),
    ],
)
def test_any_saved_model_can_be_sampled_and_analysed(run, model):
    model().save("m")
    assert len(run("sample", "m", "--steps", 5, "--count", 2, "--seed", 0).out.splitlines()) == 11
    assert run("analyze", "m", "--json").json["summary"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "nowhere.csv"], "No such file"),
        (["fit", "log.csv"], "'user', 'at', 'page'"),
        (["fit", "log.csv", "--valeu", "page"], "--valeu"),
        (["fit"], "FILE"),
        (["fly"], "fly"),
        ([*FIT, "--output", "./log.csv"], "would replace the input"),
        ([*FIT, "--save", "a", "--report", "a"], "would replace"),
        ([*FIT, "--report", "no/such/page.html"], "folder does not exist"),
        ([*FIT, "--emissions", "poisson"], "needs --hidden"),
        ([*FIT, "--hidden", "2", "--order", "2"], "does not go with"),
        ([*FIT, "--threads", "0"], "threads"),
        (["analyze", "log.csv"], "use fit"),
        (["analyze", "market.csv", "--target", "crab"], "'crab'"),
        (["analyze", "market.csv", "--start", "crab"], "'crab'"),
        (["analyze", "market.csv", "--steps", "many"], "--steps"),
        (["sample", "market.csv", "--time", "3"], "--time"),
    ],
)
def test_bad_input_gets_one_message(run, folder, arguments, message):
    outcome = run(*arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert (folder / "log.csv").read_text() == LOG


def test_labels_cannot_steer_the_terminal(run):
    mk.MarkovChain([[0.5, 0.5], [1, 0]], ["\x1b[2J", "\x9b[red]"]).save("m")
    for arguments in (
        ["analyze", "m"],
        ["analyze", "m", "--json"],
        ["sample", "m"],
        ["sample", "m", "--start", "\x1b"],
    ):
        outcome = run(*arguments)
        assert "2J" in outcome.out + outcome.err
        assert not {"\x1b", "\x9b"} & set(outcome.out + outcome.err)


def test_standard_input_in_a_real_process():
    command = [sys.executable, "-m", "markova", "fit", "-", "--json"]
    printed = subprocess.run(command, input="a b a a", text=True, capture_output=True, check=True)
    assert json.loads(printed.stdout)["counts"] == [[1, 1], [1, 0]]


def test_import_and_help_load_nothing_heavy():
    script = (
        "import sys, markova.cli.main as cli\n"
        "assert not any(cli.main([*command, '--help']) for command in [[], *zip(cli._COMMANDS)])\n"
        "sys.exit(' '.join({'numpy', 'numba', 'polars', 'matplotlib'} & set(sys.modules)) or None)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""
