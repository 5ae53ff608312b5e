"""The page of a `HierarchicalHMM`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, number
from markova.data.errors import counted, quoted
from markova.hmm.hierarchy.model import HierarchicalHMM
from markova.reports.drawing import INK, SHADES, bar_plot, heat_map, short
from markova.reports.page import Block, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS = 20
_MOST_ROWS = 24  # of one level's picture
_MOST_LEVELS = 3
_STEPS = 400


def page(model: HierarchicalHMM, data: Any) -> Page:
    """Its top level, its leaves' states and, with data, the segments of each level."""
    summary = model.summary()
    steps = summary["mean_steps"].to_numpy()
    ending = np.flatnonzero(np.isfinite(steps))
    said = [f"{quoted(model.states[at])} may never end." for at in np.flatnonzero(np.isinf(steps))[:3]]
    blocks: list[Block] = [
        Plot(
            "transitions",
            "Which child follows which",
            lambda figure: heat_map(figure, model.transitions, model.states, model.states),
            "The chances once a child has ended.",
        )
    ]
    if len(ending):
        longest, shown = ending[steps[ending].argmax()], ending[:_MOST_BARS]
        said.insert(
            0,
            f"The child that runs longest is {quoted(model.states[longest])}, "
            f"at {number(steps[longest], 3)} steps on average.",
        )
        blocks.append(
            bar_plot("durations", "How many steps each child runs", model.states[shown], steps[shown])
        )
    sections = [Section("The top level", [*blocks, Table(summary)]), Section("The leaves", _leaves(model))]
    if data is not None and (sequences := model._sequences(data)).steps:
        said.append(
            f"The data's {counted(sequences.steps, 'step')} have the log-likelihood "
            f"{model.log_likelihood(sequences):,.2f}, "
            f"and fall into {counted(len(model.segments(sequences)), 'segment')}."
        )
        levels = [level for level in range(min(model.depth, _MOST_LEVELS)) if len(model.labels(level)) <= 300]
        sections.insert(0, Section("The data", [_timeline(model, sequences, level) for level in levels]))
    return Page("Hierarchical hidden Markov model", model._headline(), said, sections)


def _spelled(label: Any) -> str:
    return " › ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _leaves(model: HierarchicalHMM) -> list[Block]:
    """A table for each of the first distinct leaves."""
    blocks: dict[Any, Block] = {}
    for path in model.paths:
        parent = model
        for label in path[:-2]:
            parent = parent[label]
        if (leaf := parent[path[-2]]) not in blocks and len(blocks) < _MOST_BARS:
            exits = frame_of({"exit": parent.exits[parent._labels.index(path[-2])]})
            table = leaf.summary().drop("dwell")
            blocks[leaf] = Table(table.insert_column(2, exits["exit"]), _spelled(path[:-1]))
    return list(blocks.values())


def _timeline(model: HierarchicalHMM, data: Any, level: int) -> Plot:
    first, labels = int(np.argmax(data.lengths > 0)), model.labels(level)
    laws, begins = (
        (found if data.single else found[first])[:_STEPS]
        for found in (model.smooth(data, level=level), model.boundaries(data, level=level))
    )
    rows = np.sort(np.argsort(-laws.sum(axis=0), kind="stable")[:_MOST_ROWS])

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.imshow(laws[:, rows].T, SHADES, vmin=0, vmax=1.3, aspect="auto", interpolation="none")
        if level < model.depth - 1:
            axes.vlines(np.flatnonzero(begins[1:] > 0.5) + 0.5, -0.5, len(rows) - 0.5, INK, linewidth=0.7)
        axes.set_yticks(range(len(rows)), [short(_spelled(label), 20) for label in labels[rows]])
        axes.set(xlabel="Step")
        axes.tick_params(axis="y", length=0)

    caption = f"Darker is more probable, over the first {counted(len(laws), 'step')}."
    caption += " A line marks where a new segment probably begins." * (level < model.depth - 1)
    return Plot(f"level_{level}", f"Level {level}", draw, caption, 1.2 + 0.22 * len(rows), wide=True)
