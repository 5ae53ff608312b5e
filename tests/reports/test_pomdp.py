import numpy as np
import pytest

import markova as mk
from markova.pomdp.solution import Solution
from markova.reports.html import page_of
from markova.reports.page import Check
from tests.pomdp.problems import random_pomdp, tiger


def verdicts(subject):
    blocks = [block for section in page_of(subject).sections for block in section.blocks]
    return [block.passed for block in blocks if isinstance(block, Check)]


def test_two_states_show_the_value_function_the_graph_and_the_bounds():
    solution = tiger().solve()
    plots = mk.plots(solution)
    assert list(plots) == ["values", "graph", "bounds", "gap", "returns"]
    assert [line.get_ydata()[-1] for line in plots["bounds"].axes[0].lines] == [
        solution.upper,
        solution.lower,
    ]
    thick = np.array([line.get_ydata() for line in plots["values"].axes[0].lines[:3]])
    assert np.nanmax(thick, axis=0)[[0, 500]] == pytest.approx([solution.value("left"), solution.lower])


def test_the_check_fails_on_false_bounds():
    true = tiger(0.8).solve()
    false = Solution(true.pomdp, true._found._replace(lower=50.0, upper=51.0), None, true._history)
    assert (verdicts(true), verdicts(false)) == ([True], [False])


@pytest.mark.parametrize("options", [{"method": "qmdp"}, {"horizon": 1}, {"horizon": 3, "method": "exact"}])
def test_every_kind_of_solution_has_a_page(options):
    for seed in range(4):
        assert verdicts(random_pomdp(seed, 0.5).solve(**options)) == [True]


def test_labels_stay_text(tmp_path):
    names = {"states": ["<b>$x$", "_y"], "actions": ["<script>", "_b"], "observations": ["</svg>", "$^$"]}
    sights = [[0.9, 0.1], [0.1, 0.9]]
    mk.report(
        mk.POMDP([np.full((2, 2), 0.5)] * 2, sights, np.eye(2), discount=0.5, **names), tmp_path / "p.html"
    )
    page = (tmp_path / "p.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>$x$" not in page
