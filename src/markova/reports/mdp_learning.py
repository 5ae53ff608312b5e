"""The report of a learner: its curves, and what it ended with."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import number
from markova.data.errors import counted
from markova.mdp.learning import METHODS, Learning
from markova.reports.mdp import refuse_data
from markova.reports.mdp_plots import map_plot, values_plot
from markova.reports.page import Block, Page, Plot, Section, Table

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


def page(learning: Learning, data: Any = None) -> Page:
    """The learning curves, the policy and the values."""
    refuse_data(data)
    record, curve, seen = learning._record, learning.curve(points=100), learning.visits > 0
    noun, tenth = "cost" if record.costs else "return", -(-len(learning.returns) // 10)
    early, late = (number(part.mean()) for part in (learning.returns[:tenth], learning.returns[-tenth:]))
    findings = [
        f"The mean {noun} was {early} in the first {counted(tenth, 'episode')} and {late} in the last.",
        f"Steps began in {seen.sum():,} of {counted(len(seen), 'state')}."
        + ("" if seen.all() else " The others have no estimate: they are terminal, or were not reached."),
        f"The values are estimates, at discount {number(record.discount, 8)}, and carry no bound.",
    ]
    titles = {"return": f"Mean {noun} of an episode", "length": "Mean steps of an episode"}
    titles["value"] = "Estimated value of the start"
    curves = [_curve(curve, name, title) for name, title in titles.items() if name in curve]
    actions = np.where(seen, record.pairs.pair_actions[learning._chosen], -1) if learning._controls else None
    learned: list[Block] = [
        values_plot(learning.states, learning.values, "Estimated value", actions, learning.actions)
    ]
    if record.grid is not None:
        learned.insert(0, map_plot(record.grid, learning.values, actions, record.pairs.terminal))
    sections = [
        Section("Learning curves", curves),
        Section("What was learned", [*learned, Table(learning.summary())]),
    ]
    return Page(METHODS[learning.method], learning._headline(), findings, sections)


def _curve(curve: "pl.DataFrame", name: str, title: str) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(curve["episode"], curve[name], marker="o" if len(curve) < 20 else "")
        axes.set(xlabel="Episode")
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y")

    return Plot(name, title, draw, height=2.8)
