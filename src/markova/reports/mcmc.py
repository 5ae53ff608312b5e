"""The report of a sampling run: the verdict, the estimates, and the plots that show a run going wrong."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from markova.data.arrays import Integers
from markova.data.errors import InputError
from markova.mcmc.draws import Draws
from markova.reports.drawing import COLOURS, MUTED, colour, short
from markova.reports.page import Block, Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TRACED, _MOST_PAIRED = 6, 4  # coordinates
_MOST_POINTS = 2000  # of a chain in a trace, and of all chains in a pair plot
_BINS = 20
_DIVERGENT = "#c1121f"


def page(draws: Draws, data: Any = None) -> Page:
    """Whether the draws can be trusted, and the evidence."""
    if data is not None:
        raise InputError("The report of a sampling run takes no data. Leave data= out.")
    checks = [Check(*finding) for finding in draws._findings]
    sections = [Section("Checks", checks)]
    if draws.values.shape[1] > 1:
        note = (
            "Low and high hold the central 90%. A Monte Carlo error (mcse) is what more draws would remove."
        )
        sections.insert(0, Section("Estimates", [Table(draws.summary().drop("divergences")), note]))
        sections.append(Section("Chains", _plots(draws)))
    return Page("Draws", draws._size(), [draws.verdict], sections)


def _plots(draws: Draws) -> list[Block]:
    sizes = np.minimum(draws._measures["ess_bulk"], draws._measures["ess_tail"])
    worst = np.argsort(np.nan_to_num(sizes), kind="stable")
    traced, paired = np.sort(worst[:_MOST_TRACED]), np.sort(worst[:_MOST_PAIRED])
    blocks: list[Block] = []
    if len(worst) > _MOST_TRACED:
        blocks.append("The plots show the coordinates with the smallest effective sizes.")
    height, marks = 0.7 + 0.95 * len(traced), " Red marks are divergences." if draws.divergences else ""
    traces = f"A colour for each chain. All should cover one band, with no drift and no flat stretch.{marks}"
    ranks = "Each chain's share of the pooled draws, from the lowest to the highest. All should be level."
    blocks += [
        Plot("traces", "Traces", lambda figure: _traces(figure, draws, traced), traces, height),
        Plot("ranks", "Ranks", lambda figure: _ranks(figure, draws, traced), ranks, height),
    ]
    caption = f"Each coordinate's histogram, and each pair's draws.{marks}"
    height = 1.6 + 1.2 * len(paired)
    return [
        *blocks,
        Plot("pairs", "Pairs", lambda f: _pairs(f, draws, paired), caption, height, len(paired) > 2),
    ]


def _rows(figure: "Figure", draws: Draws, places: Integers, below: str) -> Any:
    rows = figure.subplots(len(places), sharex=True, squeeze=False)[:, 0]
    for axes, place in zip(rows, places, strict=True):
        axes.set_ylabel(short(draws.labels[place], 11))
        axes.locator_params(axis="y", nbins=3)
    rows[-1].set_xlabel(below)
    figure.align_ylabels(rows)
    return zip(rows, places, strict=True)


def _traces(figure: "Figure", draws: Draws, places: Integers) -> None:
    count = draws.values.shape[1]
    shown, divergent = (
        np.arange(0, count, -(-count // _MOST_POINTS)),
        np.flatnonzero(draws.divergent.any(axis=0)),
    )
    for axes, place in _rows(figure, draws, places, "Draw"):
        for chain, series in enumerate(draws.values[:, shown, place]):
            axes.plot(shown, series, color=colour(chain), linewidth=0.5, alpha=0.8, rasterized=True)
        foot = {"transform": axes.get_xaxis_transform(), "rasterized": True}
        axes.plot(divergent, np.zeros(len(divergent)), "|", color=_DIVERGENT, markersize=9, **foot)
        axes.margins(x=0)


def _ranks(figure: "Figure", draws: Draws, places: Integers) -> None:
    chains, edges = len(draws.values), np.linspace(0, 100, _BINS + 1)
    for axes, place in _rows(figure, draws, places, "Rank among all draws (%)"):
        series = draws.values[:, :, place]
        # Ties, as among integers, are broken at random, so that good chains still look level.
        order, ranks = np.random.default_rng(0).permutation(series.size), np.empty(series.size)
        ranks[order] = rankdata(series.ravel()[order], "ordinal") - 0.5
        for chain, own in enumerate(ranks.reshape(series.shape) * 100 / series.size):
            shares = np.histogram(own, edges)[0] * _BINS / series.size
            axes.stairs(shares, edges, baseline=None, color=colour(chain), linewidth=1.2)
        axes.axhline(1 / chains, color=MUTED, linewidth=0.7, linestyle="--")
        axes.set(xlim=(0, 100), ylim=(0, max(2 / chains, axes.get_ylim()[1])), yticks=[])


def _pairs(figure: "Figure", draws: Draws, places: Integers) -> None:
    pooled = draws.values[:, :, places].reshape(-1, len(places))
    shown, divergent = (
        pooled[:: -(-len(pooled) // _MOST_POINTS)],
        pooled[draws.divergent.ravel()][:_MOST_POINTS],
    )
    grid = figure.subplots(len(places), len(places), sharex="col", squeeze=False)
    for (row, column), axes in np.ndenumerate(grid):
        if column > row:
            axes.remove()
            continue
        if column == row:
            axes.hist(pooled[:, row], 40, color=COLOURS[0], histtype="stepfilled", alpha=0.75)
        else:
            for points, ink, size, alpha in ((shown, COLOURS[0], 2.5, 0.25), (divergent, _DIVERGENT, 5, 0.9)):
                style = {"color": ink, "markersize": size, "alpha": alpha, "markeredgewidth": 0}
                axes.plot(points[:, column], points[:, row], "o", rasterized=True, **style)
        axes.locator_params(nbins=3)
        if column == 0 < row:
            axes.set_ylabel(short(draws.labels[places[row]], 12))
        else:
            axes.set_yticks([])
        if row == len(places) - 1:
            axes.set_xlabel(short(draws.labels[places[column]], 12))
