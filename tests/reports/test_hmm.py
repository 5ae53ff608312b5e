import numpy as np
import pytest

import markova as mk
from markova.reports.figures import drawn
from markova.reports.hmm_analysis import Analysis
from markova.reports.html import page_of

E = mk.emissions
MOVES = [[0.9, 0.1], [0.2, 0.8]]


def test_the_page_of_a_fit_has_every_part(tmp_path):
    data = mk.HMM(0, MOVES, E.Gaussian([0, 4], [1, 1])).sample(300, seed=0)
    model = mk.HMM.fit(data, most_states=3, restarts=3)
    mk.report(model, tmp_path / "page.html", data=data)
    text = (tmp_path / "page.html").read_text("utf-8")
    for part in (
        "The series and its states",
        "What each state emits",
        "How long each state lasts",
        "BIC chose 2",
        "Memory left",
        "standard errors",
    ):
        assert part in text


def test_users_text_stays_text(tmp_path):
    model = mk.HMM([1, 0], MOVES, E.Categorical(MOVES, ["<script>", "$x^$"]), ["<b>_a", "_b"])
    mk.report(model, tmp_path / "page.html", data=model.sample(40, count=2, seed=0))
    text = (tmp_path / "page.html").read_text("utf-8")
    assert "&lt;script&gt;" in text
    assert "<script>" not in text
    assert "<b>_a" not in text


@pytest.mark.parametrize(
    "emissions",
    [E.Poisson([2, 9]), E.VonMises([0, 3], [2, 9]), E.Regression([0, 3], [1, 1], lags=[[0.5], [0.1]])],
)
def test_the_fitted_densities_add_up_to_the_histogram(emissions):
    model = mk.HMM(0, MOVES, emissions)
    plot = next(
        plot for plot in page_of(model, model.sample(20_000, seed=0)).plots if plot.name == "densities"
    )
    axes = drawn(plot, 5).axes[0]
    heights, edges, _ = axes.patches[0].get_data()
    total = np.interp((edges[:-1] + edges[1:]) / 2, *axes.lines[-1].get_data())
    assert np.abs(total - heights).max() < 0.15 * heights.max()


def test_checks_pass_for_the_true_model_and_fail_for_a_wrong_one():
    truth = mk.HMM(0, MOVES, E.Gaussian([0, 4], [1, 1]))
    data = truth.sample(2000, seed=0)
    assert [check.passed for check in Analysis(truth, data).checks] == [True, True]
    assert [check.passed for check in Analysis(mk.HMM.fit(data, states=1), data).checks] == [False, False]


def test_a_model_without_data_and_data_of_one_step():
    model = mk.HMM(0, [[0, 1], [0, 1]], E.Poisson([2, 9]))
    assert {"dwell", "transitions"} <= set(mk.plots(model))
    assert "series" in mk.plots(model, data=[3])
