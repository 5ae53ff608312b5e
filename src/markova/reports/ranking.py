"""The page of a `Ranking`. Matplotlib loads only with the page, so that the findings alone are quick."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.pagerank import Ranking
from markova.data.display import number, percent
from markova.data.errors import counted, listed, quoted
from markova.reports.page import Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_DOTS, _ROWS = 15, 3000, 30


def findings(ranking: Ranking) -> list[str]:
    """What the ranking says, in sentences."""
    scores, size, best = ranking.scores, len(ranking.scores), ranking._best(3)
    first, most_linked = best[0], int(np.argmax(ranking.links_in))
    if scores[first] - scores.min() <= ranking.error:
        return [f"Every node has the same score, {percent(1 / size)}."]
    then = f" Then come {listed(ranking.nodes[best[1:]])}." if len(best) > 2 else ""
    sentences = [
        f"{quoted(ranking.nodes[first])} ranks first with {percent(scores[first])} of the surfer's time, "
        f"{number(scores[first] * size, 3)} times the average.{then}"
    ]
    if size >= 200:
        held = np.partition(scores, -(size // 100))[-(size // 100) :].sum()
        sentences.append(f"The best 1% of the nodes hold {percent(held)} of the score.")
    if ranking.links_in[most_linked] > ranking.links_in[first] and scores[most_linked] < scores[first]:
        place = np.count_nonzero(scores > scores[most_linked]) + 1
        sentences.append(
            f"{quoted(ranking.nodes[most_linked])} has the most links in, {ranking.links_in[most_linked]:,}, "
            f"but only rank {place:,}: it matters where they come from."
        )
    if ranking.teleport is not None:
        homes = ranking.nodes[ranking.teleport > 0]
        sentences.append(f"The ranking is personalised: the surfer teleports to {listed(homes, most=3)}.")
    if ends := size - np.count_nonzero(ranking.links_out):
        sentences.append(
            f"From {counted(int(ends), 'dead end')}, with no link out, the surfer always teleports."
        )
    return sentences


def page(ranking: Ranking, data: Any) -> Page:
    """The best nodes, and how the score is spread over the rest."""
    from markova.reports.drawing import bars, bars_height, in_percent

    best, size = ranking._best(_MOST_BARS), len(ranking.scores)

    def leaders(figure: "Figure") -> None:
        bars(axes := figure.subplots(), ranking.nodes[best], ranking.scores[best])
        in_percent(axes.xaxis)

    caption = "The share of the surfer's time."
    plots = [Plot("top", "The best nodes", leaders, caption, max(3.4, bars_height(len(best))))]
    if size > _MOST_BARS:
        plots.append(_concentration(ranking, plots[0].height))
    edges = counted(ranking.edges, "weighted edge" if ranking.weighted else "edge")
    return Page(
        "PageRank",
        f"{counted(size, 'node')} · {edges} · damping {ranking.damping:g}",
        findings(ranking),
        [
            Section("Where the surfer spends the time", [*plots, _against_links(ranking)]),
            Section("Checks", _checks(ranking)),
            Section(
                "The numbers", [Table(ranking.top(_ROWS), f"The best {min(_ROWS, size)} of {size:,} nodes")]
            ),
        ],
    )


def _concentration(ranking: Ranking, height: float) -> Plot:
    from markova.reports.drawing import MUTED, in_percent, logarithmic

    held = np.cumsum(np.sort(ranking.scores)[::-1])
    ranks = np.unique(np.geomspace(1, len(held), 200).round().astype(np.int64))

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(ranks, held[ranks - 1], label="This graph")
        axes.plot(ranks, ranks / len(held), "--", color=MUTED, linewidth=1, label="If all were equal")
        logarithmic(axes, "x")
        in_percent(axes.yaxis)
        axes.set(xlabel="The best so many nodes", ylim=(0, 1.02))
        axes.grid()
        axes.legend()

    return Plot("concentration", "Score held by the best nodes", draw, "", height)


def _against_links(ranking: Ranking) -> Plot:
    from markova.reports.drawing import logarithmic

    scored = np.flatnonzero((ranking.scores > ranking.error) & (ranking.links_in > 0))
    shown = np.union1d(scored[:: len(scored) // _MOST_DOTS + 1], np.intersect1d(ranking._best(300), scored))

    def draw(figure: "Figure") -> None:
        axes, many = figure.subplots(), len(shown) > 200
        times = ranking.scores[shown] * len(ranking.scores)
        axes.scatter(
            ranking.links_in[shown], times, 9 if many else 30, alpha=0.5, linewidths=0, rasterized=many
        )
        for which, values in (("x", ranking.links_in[shown]), ("y", times)):
            if len(values) and values.max() > 30 * values.min():
                logarithmic(axes, which)
        axes.set(xlabel="Links in", ylabel="Times the average score")
        axes.grid()

    caption = "A dot is a node with links in. One above the crowd owes its score to a few strong links."
    sample = " The best nodes and a sample of the rest." if len(shown) < len(scored) else ""
    return Plot("links", "Score against links in", draw, caption + sample, wide=True)


def _checks(ranking: Ranking) -> list[Check]:
    best = ranking._best(11)
    close = np.flatnonzero(-np.diff(ranking.scores[best]) <= ranking.error)
    order = (
        f"Each of the best {min(10, len(best))} leads the next by more than that, so their order is certain."
    )
    if len(close):
        order = f"{listed(ranking.nodes[best[close[0] : close[0] + 2]])} tie, or differ by less than that."
    accuracy = (
        f"All scores together are within {ranking.error:.1e} of the exact ones. This is a proved bound."
    )
    return [Check("Accuracy", True, accuracy), Check("Order", None if len(close) else True, order)]
