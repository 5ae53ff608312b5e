"""The page of an `HMM`."""

from typing import Any

from markova.data.display import frame_of, number
from markova.data.errors import counted
from markova.hmm.emissions import Categorical
from markova.hmm.model import HMM
from markova.reports import hmm_plots
from markova.reports.diagram import state_diagram
from markova.reports.drawing import heat_map
from markova.reports.hmm_analysis import Analysis
from markova.reports.hmm_densities import densities
from markova.reports.page import Block, Page, Plot, Section, Table

_FAINTEST = 1e-8  # a rarer move is what EM has left of a zero, and gets no arrow
_FIGURES = {
    "log_likelihood": "Log-likelihood",
    "observations": "Observations",
    "parameters": "Free parameters",
    "aic": "AIC",
    "bic": "BIC",
}


def page(model: HMM, data: Any) -> Page:
    """The model's page; with data, its states are decoded and its assumptions tested."""
    return analysis_page(Analysis(model, data))


def analysis_page(analysis: Analysis) -> Page:
    """The page of an analysis."""
    model, data = analysis.model, analysis.data
    columns = range(min(model.emissions.width, hmm_plots.MOST_COLUMNS) if data else 0)
    facts = [counted(len(model.states), "state"), f"{model.emissions.name} emissions"]
    if data:
        facts += [
            counted(data.steps, "step"),
            counted(len(data), "sequence"),
            *([data.table.source] if data.table else []),
        ]
    named = ", ".join(model.columns[:3]) + ", …" * (len(model.columns) > 3)
    fitted = [plot for column in columns if (plot := densities(analysis, column))]
    residuals = [plot for column in columns for plot in hmm_plots.residuals(analysis, column)]
    compared = model.selection
    choice: list[Block] = (
        [] if compared is None else [hmm_plots.selection(compared), Table(compared, "The models compared")]
    )
    return Page(
        f"Hidden Markov model of {named}" if named else "Hidden Markov model",
        " · ".join(facts),
        analysis.findings(),
        [
            Section("The states in the data", [hmm_plots.series(analysis)] if data else []),
            Section("What the states are like", [*fitted, *_states(analysis)]),
            Section("How many states", choice),
            Section("Checks", [*analysis.checks, *residuals]),
            Section("The numbers", _numbers(analysis)),
        ],
    )


def _states(analysis: Analysis) -> list[Plot]:
    model, emissions = analysis.model, analysis.model.emissions
    matrix, states = model.transitions, model.states
    caption = (
        "A row is the present state, and a column the next."
        + " Covariates are at their centre." * bool(model.effects)
    )
    plots = [
        hmm_plots.dwell_times(analysis),
        state_diagram(matrix * (matrix > _FAINTEST), model._labels, analysis.shares),
        Plot(
            "transitions",
            "Chance of each move",
            lambda figure: heat_map(figure, matrix, states, states),
            caption,
        ),
    ]
    if isinstance(emissions, Categorical):
        table = emissions.probabilities, states, emissions.symbols, ("State", "Symbol")
        plots.insert(0, Plot("emissions", "Chance of each symbol", lambda figure: heat_map(figure, *table)))
    return plots


def _numbers(analysis: Analysis) -> list[Block]:
    blocks: list[Block] = [Table(analysis.table(), "States")]
    if (errors := analysis.errors()) is not None:
        blocks.append(Table(errors, "Estimates and their standard errors"))
    if fitting := analysis.model.fitting:
        values = [number(getattr(fitting, name), 7) for name in _FIGURES]
        figures = {
            "property": [*_FIGURES.values(), "Converged"],
            "value": [*values, "yes" if fitting.converged else "no"],
        }
        blocks.append(Table(frame_of(figures), "The fit"))
    return blocks
