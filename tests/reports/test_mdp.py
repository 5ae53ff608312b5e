import numpy as np
import pytest
from matplotlib.quiver import Quiver

import markova as mk
from markova.reports.html import page_of
from markova.reports.page import Check
from tests.mdp import worlds


def test_the_arrows_on_the_map_are_the_policy():
    axes = mk.plots(worlds.four_by_three())["map"].axes[0]
    (arrows,) = (part for part in axes.collections if isinstance(part, Quiver))
    drawn = {
        (round(y), x): (down, right)
        for x, y, right, down in zip(arrows.X, arrows.Y, arrows.U, arrows.V, strict=True)
    }
    assert (len(drawn), drawn[2, 0], drawn[0, 0], drawn[2, 3]) == (9, (-1, 0), (0, 1), (0, -1))
    assert axes.yaxis_inverted()


@pytest.mark.parametrize(
    ("make", "plots", "text"),
    [
        (
            lambda: worlds.forest().solve(method="value_iteration"),
            {"values", "convergence"},
            "value iteration",
        ),
        (
            lambda: worlds.forest(costs=True).solve(horizon=5, final=[1, 2, 3]),
            {"values", "plan"},
            "first step",
        ),
        (worlds.taxicab, {"values"}, "13.3445 a step"),
        (lambda: mk.MDP.from_grid("SG#.", discount=1, step=-1), {"map"}, "sure to end from (0, 3)"),
        (
            lambda: mk.mdp.sarsa(worlds.four_by_three(), episodes=99),
            {"return", "length", "map"},
            "9 of 11 states",
        ),
        (lambda: mk.mdp.td_lambda(worlds.forest(), "cut", episodes=3), {"value", "values"}, "no bound"),
        (lambda: mk.RewardProcess(np.eye(2), [1, 2], discount=1), {"values"}, "1 to 2"),
    ],
)
def test_pages(make, plots, text):
    page = page_of(make())
    assert plots <= set(mk.plots(page))
    assert text in " ".join(page.findings)
    assert all(
        block.passed for section in page.sections for block in section.blocks if isinstance(block, Check)
    )


def test_a_policy_that_misses_its_values_fails_the_check():
    solution = worlds.forest().solve()
    solution._best = solution._best._replace(policy=solution._best.policy + 1)
    assert [block.passed for block in page_of(solution).sections[1].blocks if isinstance(block, Check)] == [
        False,
    ]


def test_labels_stay_text(tmp_path):
    mk.report(worlds.forest(states=["<script>a</script>", "$x^$", "&"]), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "<script>a" not in page
    assert "&lt;script&gt;a" in page
