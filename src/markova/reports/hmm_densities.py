"""A hidden Markov model's fitted densities, over the histogram of its data."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from markova.data.arrays import Floats
from markova.hmm.emissions import Categorical
from markova.reports.drawing import INK, colour, in_percent, short
from markova.reports.hmm_analysis import Analysis
from markova.reports.hmm_plots import MOST_STATES, legend
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_SYMBOLS = 20


def densities(analysis: Analysis, column: int) -> Plot | None:
    """The histogram of a column, under what each state adds to it."""
    emissions, rows = analysis.model.emissions, analysis.observed.x()
    seen = np.flatnonzero(~np.isnan(rows[:, column]) & emissions.scored(rows))
    if not len(seen):
        return None
    family, values = emissions.column(column), rows[seen, column]
    if family.name == "von Mises":
        values = (values + np.pi) % (2 * np.pi) - np.pi
    discrete = family.support in ("count", "binary", "symbol")
    edges = np.arange(3) - 0.5 if family.support == "binary" else _bins(values, discrete)
    fine = edges if discrete else np.linspace(edges[0], edges[-1], 241)
    # Where a state's law depends on the past, it is averaged over the steps that the state takes.
    conditional = bool(emissions.memory or emissions.covariates)
    picked = seen[:: -(-len(seen) // 2000)] if conditional else seen[:1]
    weights = (
        analysis.posterior[picked] / len(picked) if conditional else analysis.posterior[seen].mean(axis=0)
    )
    probes, below = rows[picked], []
    for edge in fine:
        probes[:, column] = np.floor(edge) if discrete else edge
        below.append((emissions.distribution(probes, column) * weights).sum(axis=0))
    curves = np.maximum(np.diff(below, axis=0), 0) * (edges[1] - edges[0]) / (fine[1] - fine[0])
    heights, middles = np.histogram(values, edges)[0] / len(values), (fine[:-1] + fine[1:]) / 2

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        if isinstance(family, Categorical):
            _symbols(axes, family.symbols, values, family.probabilities * weights[:, None])
        elif family.support == "binary":
            _symbols(axes, np.arange(2), values, curves.T)
        else:
            axes.stairs(heights, edges, fill=True, color="#d5dae2")
            marks: Any = {"marker": "o", "markersize": 3} if discrete and len(middles) < 25 else {}
            for state in np.argsort(-analysis.shares)[:MOST_STATES]:
                axes.plot(middles, curves[:, state], color=colour(state), **marks)
            axes.plot(middles, curves.sum(axis=1), color=INK, linewidth=1, linestyle="--")
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=discrete))
        axes.set(xlabel=short(analysis.names[column], 40), ylabel="Share of steps")
        in_percent(axes.yaxis)
        legend(figure, analysis)

    caption = (
        "Grey is the data. A colour is one state's part of it, by the model, and the dashed line their sum."
    )
    if family.support in ("symbol", "binary"):
        caption = "A colour is one state's part of a symbol, by the model. The black marks are the data."
    return Plot(
        "densities" + f" {column}" * bool(column),
        f"What each state emits: {short(analysis.names[column], 30)}",
        draw,
        caption,
    )


def _bins(values: Floats, discrete: bool) -> Floats:
    """Even bins, in step with any grid that the values lie on. Far outliers are left out."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    count = int(np.clip(2 * len(values) ** 0.4, 8, 60))
    grid = (
        1.0
        if discrete
        else np.diff(np.unique(values[:5000])).min(initial=max(high - low, abs(high) / 10) or 1.0)
    )
    width = grid * max(round((high - low) / (60 if discrete else count) / grid), 1)
    return low - grid / 2 + width * np.arange(int((high - low + grid / 2) / width) + 2)


def _symbols(axes: "Axes", symbols: Any, codes: Floats, parts: Floats) -> None:
    shares = np.bincount(codes.astype(int)) / len(codes)
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_SYMBOLS])
    places, bottoms = np.arange(len(shown)), np.cumsum(parts[:, shown], axis=0) - parts[:, shown]
    for state in np.argsort(-parts.sum(axis=1))[: 4 * MOST_STATES]:
        axes.bar(places, parts[state, shown], 0.7, bottoms[state], color=colour(state))
    axes.hlines(shares[shown], places - 0.45, places + 0.45, color=INK)
    texts = [short(symbol, 10) for symbol in symbols[shown]]
    turn: Any = (
        {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if sum(map(len, texts)) > 32 else {}
    )
    axes.set_xticks(places, texts, **turn)
