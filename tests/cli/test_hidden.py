"""`markova fit --hidden` and `markova decode`."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

import markova as mk
from markova.data.progress import showing


@pytest.fixture
def machines(tmp_path):
    """Two machines' readings, with the rows shuffled and a tenth of the states written down."""
    truth = mk.HMM(0, [[0.9, 0.1], [0.2, 0.8]], mk.emissions.Gaussian([[0, 5], [8, 0]], [1, 1]))
    states, x = truth.simulate(400, seed=0)
    steps, names = np.arange(400), np.array(["idle", "busy"])[states]
    columns = {"unit": steps // 200, "at": steps % 200, "load": x[:, 0], "heat": x[:, 1], "truth": states}
    frame = pl.DataFrame(columns | {"noted": np.where(steps % 10, "", names)})
    frame.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "log.csv")
    return tmp_path / "log.csv", "--id", "unit", "--time", "at"


def test_fit_save_and_decode(run, machines, tmp_path):
    model, rows = tmp_path / "model", tmp_path / "rows.csv"
    fitted = run("fit", *machines, "--value", "load,heat", "--hidden", 2, "--save", model, "--json").json
    np.testing.assert_allclose(fitted["emissions"]["means"], [[0, 5], [8, 0]], atol=0.3)
    assert (fitted["states"], fitted["converged"], sum(fitted["stationary"])) == (
        [0, 1],
        True,
        pytest.approx(1),
    )
    decoded = run("decode", model, *machines, "--output", rows, "--json").json
    assert decoded["log_likelihood"] == pytest.approx(fitted["log_likelihood"])
    assert [len(path) for path in decoded["path"]] == [200, 200]
    table = pl.read_csv(rows)
    assert (table["state"] == table["truth"]).all()
    assert table["probability"].min() > 0.99
    assert "Stays on the best path" in run("decode", model, *machines).out


def test_labels_name_the_states(run, machines, tmp_path):
    run(
        "fit",
        *machines,
        "--value",
        "load",
        "--hidden",
        2,
        "--labels",
        "noted",
        "--output",
        tmp_path / "rows.csv",
    )
    table = pl.read_csv(tmp_path / "rows.csv")
    assert ((table["state"] == "busy") == table["truth"]).all()


def test_auto_says_what_it_chose(run, machines):
    out = run("fit", *machines, "--value", "load", "--hidden", "auto", "--restarts", 3).out
    assert "BIC chose 2 Gaussian states" in out
    assert "Models compared" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--hidden", "two"], "whole number or 'auto'"),
        (["--hidden", "2", "--emissions", "poisson"], "of log.csv) is not a whole number"),
        (["--hidden", "2", "--states", "a,b,c"], "does not match"),
        (["--emissions", "gaussian"], "--emissions needs --hidden"),
    ],
)
def test_bad_options_get_one_message(run, machines, options, message):
    outcome = run("fit", *machines, "--value", "load", *options)
    assert outcome.code == 2
    assert message in outcome.err


def test_decode_needs_hidden_states(run, machines, tmp_path):
    mk.MarkovChain([[1]]).save(tmp_path / "chain")
    assert "has no hidden states" in run("decode", tmp_path / "chain", *machines).err


def test_a_fit_shows_progress_and_stops_on_ctrl_c(run, machines, tmp_path):
    notes = []

    @contextmanager
    def display(job, total):
        def advance(done=1, note=""):
            notes.append(note)
            if len(notes) == 3:
                raise KeyboardInterrupt

        yield advance

    with showing(display):
        outcome = run("fit", *machines, "--value", "load", "--hidden", 2, "--save", tmp_path / "model")
    assert (outcome.code, (tmp_path / "model").exists()) == (130, False)
    assert notes[0].startswith("log-likelihood")
