"""The pictures of a hidden Markov model beside its data."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy import special

from markova.data.errors import counted
from markova.hmm.emissions import Categorical
from markova.reports.drawing import COLOURS, INK, MUTED, colour, in_percent, short
from markova.reports.hmm_analysis import Analysis
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COLUMNS = 4
_MOST_POINTS = 6000  # of a series; a longer one is thinned
_MOST_BANDS = 500
MOST_STATES = len(COLOURS)


def series(analysis: Analysis) -> Plot:
    """Each column in the colour of its decoded state, above the states' probabilities."""
    data, emissions, observed = analysis.data, analysis.model.emissions, analysis.observed
    assert data is not None
    columns, stride = min(emissions.width, MOST_COLUMNS), -(-data.steps // _MOST_POINTS)
    timed = len(data) == 1 and data.times is not None and data.times[0] < data.times[-1]
    times = data.times if timed and data.times is not None else np.arange(1, data.steps + 1)
    palette = np.array([to_rgb(colour(state)) for state in range(len(analysis.model.states))])
    x, inks = observed.x()[::stride], palette[analysis.path[::stride]]

    def draw(figure: "Figure") -> None:
        ratios = [2.0] * columns + [1.0]
        *panels, below = figure.subplots(columns + 1, sharex=True, height_ratios=ratios)
        for column, axes in enumerate(panels):
            family = emissions.column(column)
            if len(x) <= 1000 and family.support not in ("symbol", "binary"):
                axes.plot(times[::stride], x[:, column], color=MUTED, linewidth=0.5, alpha=0.6, zorder=1)
            size = float(np.clip(2500 / len(x), 2.5, 16))
            axes.scatter(times[::stride], x[:, column], size, inks, linewidths=0, rasterized=len(x) > 500)
            axes.set_ylabel(short(analysis.names[column], 18))
            if family.support == "binary":
                axes.set(yticks=[0, 1], ylim=(-0.4, 1.4))
            if isinstance(family, Categorical):
                ticks = range(0, len(family.symbols), -(-len(family.symbols) // 8))
                axes.set_yticks(ticks, [short(family.symbols[at], 10) for at in ticks])
            if 1 < len(data) <= 40:
                for border in data.offsets[1:-1]:
                    axes.axvline(border + 0.5, color=INK, linewidth=0.6, linestyle=":")
        edges = np.unique(np.linspace(0, data.steps, _MOST_BANDS + 1).astype(int))
        bands = np.add.reduceat(analysis.posterior, edges[:-1]) / np.diff(edges)[:, None]
        if len(palette) > MOST_STATES:  # states that share a colour share a band
            bands = bands @ (np.arange(len(palette))[:, None] % MOST_STATES == np.arange(MOST_STATES))
        below.stackplot(
            times[(edges[:-1] + edges[1:]) // 2], bands.T, colors=palette, step="mid", linewidth=0
        )
        below.set(ylim=(0, 1), yticks=[0, 1], ylabel="Probability", xlabel="" if timed else "Step")
        below.margins(x=0.005)
        in_percent(below.yaxis)
        legend(figure, analysis)

    caption = "A step has the colour of its state on the best path. "
    caption += "Below is each state's probability, given all the data. "
    caption += f"The {counted(len(data), 'sequence')} lie end to end. " * (len(data) > 1)
    caption += f"One step in {stride:,} is drawn. " * (stride > 1)
    caption += f"The first {columns} of {emissions.width} columns. " * (columns < emissions.width)
    return Plot(
        "series", "The series and its states", draw, caption.strip(), 2.3 + 1.8 * columns**0.85, wide=True
    )


def dwell_times(analysis: Analysis) -> Plot:
    """How long stays last: geometric by the model, and as found on the best path."""
    stays = analysis.model.transitions.diagonal()
    shown = np.sort(np.argsort(-analysis.shares, kind="stable")[:MOST_STATES])
    with np.errstate(divide="ignore"):
        longest = np.clip(np.nan_to_num(3 / (1 - stays[shown]), posinf=0).max(), 6, 1e6)
    if analysis.data:
        longest = max(min(longest, 1.5 * analysis.stays[1].max()), 6)
    steps = np.unique(np.linspace(1, longest, 300).astype(int))

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for state in shown:
            axes.plot(
                steps,
                stays[state] ** (steps - 1.0),
                color=colour(state),
                linewidth=1,
                linestyle="--" if analysis.data else "-",
            )
            if analysis.data:
                firsts, lengths = analysis.stays
                if len(own := np.sort(lengths[analysis.path[firsts] == state])):
                    axes.step(
                        steps, 1 - np.searchsorted(own, steps) / len(own), where="mid", color=colour(state)
                    )
        axes.set(xlabel="Steps", ylabel="Stays at least this long", ylim=(0, 1.02), xlim=(1, steps[-1]))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        in_percent(axes.yaxis)
        legend(figure, analysis)

    caption = (
        "Dashed is the model. Solid is the best path, which overlooks some short stays."
        if analysis.data
        else ""
    )
    return Plot("dwell", "How long each state lasts", draw, caption)


def selection(table: Any) -> Plot:
    """BIC against the number of states, for each family that was tried."""

    def draw(figure: "Figure") -> None:
        axes, least = figure.subplots(), table["bic"].min()
        for (name,), rows in table.group_by("emissions", maintain_order=True):
            axes.plot(rows["states"], rows["bic"] - least, marker="o", markersize=4, label=short(name, 30))
        axes.plot(
            table.filter("chosen")["states"], [0], "o", markersize=13, markerfacecolor="none", color=INK
        )
        axes.set_yscale("symlog", linthresh=10)
        top = max(table["bic"].max() - least, 10)
        ticks = [0, *(10**power for power in range(1, int(np.log10(top)) + 1))]
        axes.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.set(
            xlabel="States",
            ylabel="BIC above the best",
            xticks=table["states"].unique(),
            ylim=(-1.5, 1.6 * top),
        )
        axes.grid(axis="y")
        figure.legend(loc="outside upper left", ncols=2, handlelength=1.2)

    return Plot(
        "selection", "The choice of model", draw, "Lower is better. A lead of less than about 2 means little."
    )


def residuals(analysis: Analysis, column: int) -> list[Plot]:
    """The residuals' quantiles against the normal law's, and their autocorrelation."""
    values, suffix = analysis.residuals[:, column], f" {column}" * bool(column)
    seen, name = np.sort(values[~np.isnan(values)]), short(analysis.names[column], 24)
    if len(seen) < 10:
        return []
    ranks = np.unique((special.ndtr(np.linspace(-5.5, 5.5, 500)) * len(seen)).astype(int))
    ranks = ranks if len(seen) > 300 else np.arange(len(seen))

    def quantiles(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8)
        axes.plot(special.ndtri((ranks + 0.5) / len(seen)), seen[ranks], "o", markersize=3)
        axes.set(xlabel="Normal quantile", ylabel="Residual")

    def memory(figure: "Figure") -> None:
        axes = figure.subplots()
        for shift, own, ink, label in (
            (-0.2, values, INK, "Residuals"),
            (0.2, np.abs(values), COLOURS[4], "Their sizes"),
        ):
            found, pairs = analysis.correlations(own)
            lags = np.arange(1, len(found) + 1)
            axes.bar(lags + shift, found, 0.4, color=ink, label=label)
        band = np.pad(1.96 / np.sqrt(np.maximum(pairs, 4)), 1, "edge")
        axes.fill_between(np.r_[0.4, lags, lags[-1] + 0.6], -band, band, color="#e3e7ed", zorder=0)
        axes.set(xlabel="Lag", ylabel="Autocorrelation")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        figure.legend(loc="outside upper left", ncols=2, handlelength=1.2)

    return [
        Plot(
            f"residuals{suffix}",
            f"Residuals of {name}",
            quantiles,
            "If the model is right, they follow the line.",
        ),
        Plot(
            f"autocorrelation{suffix}",
            f"Memory left in {name}",
            memory,
            "If the model is right, 95% of the bars end in the grey band.",
        ),
    ]


def legend(figure: "Figure", analysis: Analysis) -> None:
    """The states' colours, if each has its own."""
    states = analysis.model.states
    if 1 < len(states) <= MOST_STATES:
        names = [short(state, 12) if states.dtype == object else f"State {state}" for state in states]
        patches = [Patch(color=colour(at)) for at in range(len(states))]
        figure.legend(
            patches,
            names,
            loc="outside upper left",
            ncols=4 if figure.get_figwidth() < 6 else 9,
            handlelength=0.9,
            columnspacing=1.2,
            handletextpad=0.5,
        )
