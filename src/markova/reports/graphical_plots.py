"""The pictures of a graphical model: its graph, its marginals, and a grid's images."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch

from markova.data.arrays import Array, Floats, Integers
from markova.data.display import percent
from markova.graphical.graph import favourites
from markova.graphical.grid import GridField
from markova.graphical.network import BayesNet
from markova.reports.diagram import Arrow, network
from markova.reports.drawing import COLOURS, MUTED, SHADES, colour, in_percent, short
from markova.reports.graphical_findings import Comparison
from markova.reports.graphical_layout import arranged
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_NODES, _MOST_EDGES, _MOST_BARS, _MOST_STATES = 40, 80, 12, 6
_BEFORE, _AFTER, _SEEN = "#b9c1cc", COLOURS[0], COLOURS[1]


def graph_plot(found: Comparison) -> Plot:
    """The graph, with each variable's likeliest state; of a large one, the part around the evidence."""
    model, laws = found.after.model, found.after._laws
    named, directed, shown = model._variables, isinstance(model, BayesNet), _shown(found)
    if isinstance(model, BayesNet):
        shown = model._parents_first[np.isin(model._parents_first, shown)]
        places = {variable: place for place, variable in enumerate(shown.tolist())}
        pairs = [[places[p], places[v]] for v in places for p in model._tables.scope(v)[:-1] if p in places]
    else:
        pairs = np.argwhere(np.triu(model._links[shown][:, shown].toarray())).tolist()
    edges = np.array(pairs, np.int64).reshape(-1, 2)
    spots = arranged(len(shown), edges, directed)
    states = found.after._found().states if laws is None else favourites(named.firsts, laws)
    notes = [short(named.states_of(at)[states[at]], 9) for at in shown]
    if laws is not None:
        notes = [
            f"{note} {percent(round(named.law_of(laws, at).max(), 3))}"
            for note, at in zip(notes, shown, strict=True)
        ]
    moved = (
        np.maximum.reduceat(np.abs(found.changes), named.firsts[:-1]) >= 0.01
        if found.before
        else ~found.touched
    )
    colours = [_SEEN if found.touched[at] else _AFTER if moved[at] else MUTED for at in shown]

    def draw(figure: "Figure") -> None:
        arrows, font = (
            [Arrow(source, target, 0.12) for source, target in edges.tolist()],
            10 if figure.get_figwidth() > 6 or len(shown) < 7 else 7,
        )
        network(
            figure,
            [named.name(at) for at in shown],
            arrows,
            colours,
            spots,
            notes=notes,
            heads=directed,
            font=font,
        )

    note = "state in the best assignment found" if laws is None else "likeliest state"
    caption = f"Each variable shows its {note}."
    if found.touched.any():
        caption += " Orange marks the evidence" + (
            ", and blue what it moves by 1% or more." if found.before else "."
        )
    if len(shown) < len(named.sizes):
        caption += f" Only {len(shown)} of {len(named.sizes):,} variables are drawn."
    return Plot(
        "graph", "Graph", draw, caption, 1.1 + 1.45 * float(np.ptp(spots[:, 1])), wide=len(shown) >= 7
    )


def marginals_plot(found: Comparison, variables: Integers, name: str = "marginals") -> Plot:
    """Bars for some variables, before and after the evidence."""
    named, labels, rows, places, top = found.after.model._variables, [], [], [], 0.0
    series = [result._laws for result in (found.before, found.after) if result and result._laws is not None]
    for variable in variables:
        interest = sum(named.law_of(laws, variable) for laws in series)
        for state in np.sort(np.argsort(-interest, kind="stable")[:_MOST_STATES]):
            labels.append(
                f"{short(named.name(variable), 16)} = {short(named.states_of(variable)[state], 12)}"
            )
            rows.append(named.firsts[variable] + state)
            places.append(top := top + 1)
        top += 0.6

    def draw(figure: "Figure") -> None:
        axes, paired = figure.subplots(), len(series) == 2
        if paired:
            axes.barh(np.array(places) - 0.21, series[0][rows], 0.42, color=_BEFORE, label="before")
        axes.barh(
            np.array(places) + 0.21 * paired,
            series[-1][rows],
            0.42 if paired else 0.7,
            color=_AFTER,
            label="after",
        )
        axes.set_yticks(places, labels, size=9.5)
        axes.set(xlim=(0, 1), ylim=(top, 0.4), xticks=[0, 0.5, 1])
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")
        in_percent(axes.xaxis)
        if paired:
            figure.legend(loc="outside upper right", ncols=2)

    cut = (named.sizes[variables] > _MOST_STATES).any()
    title = "Before and after the evidence" if found.before else "Marginals"
    caption = f"Only a variable's {_MOST_STATES} likeliest states are drawn." * bool(cut)
    return Plot(name, title if name == "marginals" else f"{title}, continued", draw, caption, 1 + 0.25 * top)


def marginals_plots(found: Comparison) -> list[Plot]:
    """The variables that the evidence moves most, in one plot or two."""
    chosen = found.ranked[:_MOST_BARS] if found.after._laws is not None else found.ranked[:0]
    halves = np.array_split(chosen, 2 if len(chosen) > 3 else 1)
    return [
        marginals_plot(found, half, name)
        for half, name in zip(halves, ("marginals", "more_marginals"), strict=False)
        if len(half)
    ]


def grid_plots(found: Comparison, grid: GridField) -> list[Plot]:
    """A grid's labels without and with its neighbours and the evidence, and how sure they are."""
    result, height = found.after, float(np.clip(4.6 * grid.shape[0] / grid.shape[1], 1.2, 5)) + 0.7
    images = {"unary": ("Each pixel on its own", grid.log_unary.argmax(axis=2))}
    if found.before:
        images["before"] = ("Likeliest labels before the evidence", found.before.marginals.argmax(axis=2))
        images["after"] = ("Likeliest labels after the evidence", result.marginals.argmax(axis=2))
    best = "The most probable labelling" if result.optimal else "The best labelling found"
    images["labelling"] = (best, result._found().states.reshape(grid.shape))
    plots = [
        Plot(name, title, partial(_labels, labels, grid.states), "", height)
        for name, (title, labels) in images.items()
    ]
    if result.marginals is not None:
        caption = "The chance that a pixel does not have its likeliest label."
        plots.append(
            Plot("doubt", "Doubt", partial(_doubt, 1 - result.marginals.max(axis=2)), caption, height)
        )
    return plots


def _shown(found: Comparison) -> Integers:
    """Some evidence, what it moves most, and then neighbours, for as long as the picture stays readable."""
    links, seen = found.after.model._links, np.flatnonzero(found.touched)
    count, shown, edges = links.shape[0], list[int](), 0
    waiting = [*seen[:8].tolist(), *found.ranked[: 12 if found.before else 1].tolist()]
    others = iter(range(count))
    while len(shown) < min(count, _MOST_NODES) and edges < _MOST_EDGES:
        variable = waiting.pop(0) if waiting else next(others)
        if variable not in shown:
            neighbours = links.indices[links.indptr[variable] : links.indptr[variable + 1]]
            edges += int(np.isin(shown, neighbours).sum())
            shown.append(variable)
            waiting += neighbours[:_MOST_NODES].tolist()
    return np.sort(shown)


def _labels(labels: Array, states: Array, figure: "Figure") -> None:
    axes, few = figure.subplots(), len(states) <= len(COLOURS)
    shades = ListedColormap([colour(state) for state in range(len(states))]) if few else "viridis"
    image = axes.imshow(labels, shades, vmin=-0.5, vmax=len(states) - 0.5, interpolation="nearest")
    axes.locator_params(integer=True)
    if few:
        keys = [Patch(color=colour(place), label=short(state, 10)) for place, state in enumerate(states)]
        figure.legend(handles=keys, loc="outside lower center", ncols=5, handlelength=1)
    else:
        ticks = np.linspace(0, len(states) - 1, 5).astype(int)
        key = figure.colorbar(image, location="bottom", aspect=40)
        key.set_ticks(ticks.tolist(), labels=[short(state, 10) for state in states[ticks]])


def _doubt(doubt: Floats, figure: "Figure") -> None:
    axes = figure.subplots()
    image = axes.imshow(doubt, SHADES, vmin=0, vmax=max(0.5, doubt.max()))
    axes.locator_params(integer=True)
    in_percent(figure.colorbar(image, location="bottom", aspect=40).ax.xaxis)
