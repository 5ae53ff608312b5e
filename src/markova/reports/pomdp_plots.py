"""The pictures of a POMDP's solution."""

from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.pomdp.policy_graph import Graph
from markova.pomdp.process import Process
from markova.pomdp.simulation import Simulation
from markova.pomdp.solution import Solution
from markova.reports.diagram import Arrow, network
from markova.reports.drawing import COLOURS, FAINT, INK, colour, in_percent, logarithmic, short
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_LINES = 60


def bounds_plot(solution: Solution) -> Plot:
    """Both bounds at the start, against time."""
    seconds, lower, upper = solution.history.T

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.fill_between(seconds, lower, upper, step="post", color=FAINT, linewidth=0)
        axes.step(seconds, upper, where="post", color=COLOURS[1], label="Upper bound")
        axes.step(seconds, lower, where="post", color=COLOURS[0], label="Lower bound")
        if seconds[-1] > 30 * seconds[0]:
            logarithmic(axes, "x")
        axes.set(xlabel="Seconds", ylabel=_noun(solution))
        axes.grid(axis="y")
        axes.legend()

    return Plot("bounds", "The bounds over time", draw, "The best value at the start lies in the grey band.")


def gap_plot(solution: Solution) -> Plot:
    """The distance between the bounds, against time."""
    seconds, lower, upper = solution.history.T
    apart = upper > lower

    def draw(figure: "Figure") -> None:
        axes, gaps = figure.subplots(), (upper - lower)[apart]
        axes.step(seconds[apart], gaps, where="post")
        if len(gaps) and gaps[0] > 30 * gaps[-1]:
            logarithmic(axes, "y")
        else:
            axes.set_ylim(bottom=0)
        axes.set(xlabel="Seconds", ylabel="Gap")
        axes.grid(axis="y")

    return Plot("gap", "The gap", draw, "Where the curve has flattened, more time will gain little.")


def value_plot(solution: Solution) -> Plot:
    """For two states, the vectors as lines over the belief, and the best of them in its action's colour."""
    process, vectors = solution._process, solution.vectors
    chances = np.linspace(0, 1, 1001)
    beliefs = np.column_stack([1 - chances, chances])
    actions, values = map(np.array, zip(*(solution._best(belief, 0) for belief in beliefs), strict=True))
    values = process.sign * values
    lines = np.unique([solution._found.policies[0].best(belief)[0] for belief in beliefs])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for action in np.unique(actions):
            own = np.convolve(actions == action, [0, 1, 1], "same") > 0
            name = f" {short(process.actions[action])}"  # a legend hides names that begin with _
            axes.plot(
                chances, np.where(own, values, np.nan), color=colour(action), lw=3, label=name, zorder=3
            )
        axes.set(xlim=(0, 1), ylim=axes.get_ylim(), ylabel=_noun(solution))
        for line in lines[:: -(-len(lines) // _MOST_LINES)]:
            ink = colour(int(solution._found.policies[0].actions[line]))
            axes.plot([0, 1], vectors[line], color=ink, linewidth=0.7, alpha=0.45)
        axes.set_xlabel(f"Belief in {short(process.states[1], 24)}")
        in_percent(axes.xaxis)
        axes.legend()

    caption = "Each thin line is a plan. The policy takes the first action of the best, which is drawn thick."
    return Plot("values", "The value function", draw, caption, 3.8)


def graph_plot(graph: Graph, process: Process) -> Plot:
    """Nodes with their actions, and arrows with the observations that lead along them."""
    sights = process.signals[1]
    named: dict[tuple[int, int], list[str]] = {}
    for (node, signal), target in graph.edges.items():
        named.setdefault((node, target), []).append(short(process.observations[sights[signal]], 12))
    forks = np.bincount([node for node, _ in named], minlength=len(graph.actions)) > 1
    arrows = [
        Arrow(*pair, 0.25, "" if not forks[pair[0]] else f"{names[0]} …" if len(names) > 1 else names[0])
        for pair, names in named.items()
    ]
    count = len(graph.actions)
    draw = partial(
        network,
        names=[process.actions[action] for action in graph.actions],
        arrows=arrows,
        colours=[colour(action) for action in graph.actions],
        notes=[f"{node}, start" if node < graph.starts else str(node) for node in range(count)],
        places=_ring_places(list(named), count) if count > 3 else None,
        font=9.5,
    )
    caption = (
        "Take a node's action, then follow the arrow of what is seen. One without a name is always taken."
    )
    return Plot("graph", "The policy graph", draw, caption, 2.2 if count <= 2 else 3.8 if count <= 5 else 4.8)


def returns_plot(solution: Solution, runs: Simulation) -> Plot:
    """The spread of single episodes, which the bounds on their mean do not show."""

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        pad = 1e-3 * (abs(runs.mean) or 1)
        span = runs.returns.min() - pad, runs.returns.max() + pad
        axes.hist(runs.returns, bins=30, range=span, color=COLOURS[4])
        axes.axvline(runs.mean, color=INK, linewidth=1.2)
        axes.set(xlabel=f"Total {'cost' if solution.pomdp.costs else 'reward'}", ylabel="Episodes")

    return Plot(
        "returns", "Single episodes", draw, "The line is their mean, which is what the bounds speak of."
    )


def _ring_places(pairs: list[tuple[int, int]], count: int) -> Floats:
    """Places on a ring with node 0 on top, swapped for as long as that shortens the arrows."""
    angles = 2 * np.pi * np.arange(count) / count
    places, (sources, targets) = np.column_stack([np.sin(angles), np.cos(angles)]), np.array(pairs).T

    def length(order: Integers) -> float:
        return float(np.hypot(*(places[order[sources]] - places[order[targets]]).T).sum())

    order = np.arange(count)
    for one, other in 3 * list(combinations(range(1, count), 2)):
        swapped = order.copy()
        swapped[[one, other]] = order[[other, one]]
        order = swapped if length(swapped) < length(order) - 1e-9 else order
    return places[order]


def _noun(solution: Solution) -> str:
    return "Expected cost" if solution.pomdp.costs else "Value"
