"""The page of a Bayesian network, a Markov random field, or an inference in either."""

from typing import Any

import numpy as np

from markova.data.display import number
from markova.graphical.exact import TooWide
from markova.graphical.grid import GridField
from markova.graphical.inference import SPELLED, Inference
from markova.graphical.model import GraphicalModel
from markova.graphical.network import BayesNet
from markova.reports.graphical_findings import Comparison
from markova.reports.graphical_plots import graph_plot, grid_plots, marginals_plots
from markova.reports.page import Block, Check, Page, Section, Table

_MOST_ROWS = 300


def page(subject: GraphicalModel | Inference, data: Any = None) -> Page:
    """A model is shown without evidence. With `data`, the page also says how well it fits."""
    return comparison_page(
        Comparison.of(subject if isinstance(subject, Inference) else subject.infer()), data
    )


def comparison_page(found: Comparison, data: Any = None) -> Page:
    """The page of an inference whose counterpart without evidence is at hand."""
    result, model = found.after, found.after.model
    if isinstance(model, GridField):
        sections = [Section("The labels", grid_plots(found, model))]
    else:
        sections = [Section("The variables", [graph_plot(found)]), *_answers(found)]
    if result.method != "exact":
        check = Check(SPELLED[result.method].capitalize(), result.converged, " ".join(found.on_method()))
        sections.append(Section("Convergence", [check]))
    sections.append(Section("The model", [Table(model.summary())]))
    title = "Bayesian network" if isinstance(model, BayesNet) else "Markov random field"
    return Page(title, model._headline(), [*found.findings(), *_on_fit(model, data)], sections)


def _answers(found: Comparison) -> list[Section]:
    result, variables = found.after, found.ranked[:_MOST_ROWS]
    if not len(variables):
        return []
    cut = [f"Only {len(variables)} of {len(found.ranked):,} variables are listed."] * (
        len(found.ranked) > len(variables)
    )
    marginals: list[Block] = [*marginals_plots(found)]
    if marginals:
        marginals += [
            Table(found.table(variables), "The most moved first" if found.before else "", rows=2000),
            *cut,
        ]
    how = (
        "No other is likelier."
        if result.optimal
        else f"It was found by {SPELLED[result.search]}, and another may be likelier."
    )
    best: list[Block] = [
        f"The best assignment of all variables together. {how}",
        Table(found.assignment(variables)),
    ]
    return [Section("Marginals", marginals), Section("The most probable explanation", best)]


def _on_fit(model: GraphicalModel, data: Any) -> list[str]:
    if data is None:
        return []
    try:
        total = model.log_likelihood(data)
    except TooWide:
        return ["The model is too wide for the data's likelihood to be computed."]
    if total == -np.inf:
        return ["The model rules out some of the data."]
    return [f"The data's log-likelihood is {number(total, 6)}."]
