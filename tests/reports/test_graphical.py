import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import markova as mk
from markova.reports.graphical_layout import arranged
from markova.reports.html import page_of
from markova.reports.page import Check
from tests.graphical.oracle import sprinkler


def test_the_bars_are_the_marginals_before_and_after():
    axes = mk.plots(sprinkler().infer({"wet": "yes"}))["marginals"].axes[0]
    row = [label.get_text() for label in axes.get_yticklabels()].index("rain = yes")
    assert [bars[row].get_width() for bars in axes.containers] == pytest.approx([0.5, 0.4581 / 0.6471])


def test_arrows_point_down_and_nodes_stand_apart():
    edges = np.array([(0, 2), (1, 2), (2, 3), (0, 4), (3, 5), (4, 5), (0, 5), (1, 6)])
    spots = arranged(8, edges, True)
    assert (spots[edges[:, 0], 1] > spots[edges[:, 1], 1]).all()
    assert len(np.unique(spots, axis=0)) == 8


@pytest.mark.parametrize(
    ("make", "plots"),
    [
        (lambda: mk.MarkovField({"a": [1]}), {"graph", "marginals"}),
        (lambda: mk.MarkovField({"a": [1, 2]}).infer({"a": 0}), {"graph"}),
        (lambda: sprinkler().infer(method="max_product"), {"graph"}),
        (
            lambda: mk.GridField.ising((9, 9), coupling=0.2).to_field(),
            {"graph", "marginals", "more_marginals"},
        ),
        (
            lambda: mk.GridField.ising((3, 4), coupling=1).infer({(0, 0): 1}),
            {"unary", "before", "after", "labelling", "doubt"},
        ),
        (
            lambda: mk.GridField.potts(np.zeros((1, 4, 12)), coupling=1).infer(method="graph_cut"),
            {"unary", "labelling"},
        ),
    ],
)
def test_every_kind_has_its_plots(make, plots):
    assert set(mk.plots(make())) == plots


def test_a_result_that_has_not_converged_says_so():
    page = page_of(sprinkler().infer(method="gibbs", sweeps=10, seed=0), sprinkler().sample(5, seed=0))
    (check,) = (block for section in page.sections for block in section.blocks if isinstance(block, Check))
    assert check.passed is False
    assert re.search("did not converge.*log-likelihood", " ".join(page.findings))


def test_names_stay_text(tmp_path):
    net = mk.BayesNet({"<b>": [0.5, 0.5], ("<b>", "$x$"): np.eye(2)}, states={"$x$": ["<script>", "&"]})
    mk.report(net.infer({"$x$": "<script>"}), tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text("utf-8")
    assert ("<script>" in text, "&lt;script&gt;" in text) == (False, True)


def test_the_example_denoises(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["denoise", str(tmp_path)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "denoise.py"))
    noisy, *cleaned = map(float, re.findall(r"([\d.]+)%", capsys.readouterr().out))
    assert (noisy > 20, len(cleaned), max(cleaned) < 2) == (True, 2, True)
    assert "The best labelling found" in (tmp_path / "denoise.html").read_text("utf-8")
