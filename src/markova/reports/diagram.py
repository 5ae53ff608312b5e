"""Diagrams of labelled nodes and curved arrows. All lengths are inches."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyBboxPatch
from rich.cells import cell_len
from scipy import sparse

from markova.data.arrays import Flags, Floats, Matrix
from markova.data.display import number, percent
from markova.data.labels import Labels
from markova.data.matrices import dense
from markova.reports.drawing import INK, MUTED, colours_of, short
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STATES, _MOST_ARROWS, _MOST_TEXTS = 10, 24, 16
_CURVE = np.linspace(0, 1, 81)[:, None]


class Arrow(NamedTuple):
    """From one node to another, or to itself."""

    source: int
    target: int
    strength: float = 0.3  # 0 to 1; sets the width
    text: str = ""


def state_diagram(matrix: Matrix, states: Labels, importance: Floats, probabilities: bool = True) -> Plot:
    """The positive entries of a transition or rate matrix; of a large one, those that matter most."""
    shown = np.sort(np.argsort(-importance, kind="stable")[:_MOST_STATES])
    block = dense(sparse.csr_array(matrix[shown])[:, shown])
    spell = percent if probabilities else lambda rate: number(rate, 3)
    notes = None
    if len(shown) > 6:  # a crowded ring has no room for loops
        notes = [f"stays {spell(stay)}" if stay > 0 else "" for stay in block.diagonal()]
        np.fill_diagonal(block, 0)
    sources, targets = np.nonzero(block > 0)
    weights = block[sources, targets]
    kept = np.argsort(-weights, kind="stable")[:_MOST_ARROWS]
    top = weights.max(initial=0)
    arrows = [
        Arrow(sources[at], targets[at], weights[at] / top, spell(weights[at]) if rank < _MOST_TEXTS else "")
        for rank, at in enumerate(kept)
    ]
    caption = "A thicker arrow is a " + ("likelier move." if probabilities else "higher rate.")
    if len(shown) < len(states):
        caption += f" Only the {len(shown)} busiest of {len(states):,} states are drawn."
    if len(kept) < len(weights):
        caption += f" {len(weights) - len(kept)} weaker moves among them are left out."
    names, colours = [states[state] for state in shown], colours_of(shown, len(states))
    height = 2.2 if len(shown) <= 2 else 3.8 if len(shown) <= 4 else 4.8
    draw = partial(network, names=names, arrows=arrows, colours=colours, notes=notes)
    return Plot("diagram", "State diagram", draw, caption, height)


def network(
    figure: "Figure",
    names: Sequence[object],
    arrows: Sequence[Arrow],
    colours: Sequence[str],
    places: Floats | None = None,
    *,
    notes: Sequence[str] | None = None,
    heads: bool = True,
    font: float = 10.5,
) -> None:
    """Fill a figure with nodes on a ring, or at `places` (x, y), which are stretched to fit.

    `notes` are small second lines in the nodes.
    """
    size = figure.get_size_inches()
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(0, size[1]))
    axes.set_axis_off()
    texts = [short(name, 16 if len(names) <= 6 else 11) for name in names]
    notes = notes or [""] * len(names)
    cells = np.array(
        [max(cell_len(text), 0.75 * cell_len(note)) for text, note in zip(texts, notes, strict=True)]
    )
    ups = np.array([1.5 if note else 1.2 for note in notes])
    halves = np.column_stack([np.maximum(ups, 0.31 * cells + 0.7), ups]) * font / 72
    loops = any(arrow.source == arrow.target for arrow in arrows)
    margin = np.array([max(halves[:, 0].max() + 0.12, 0.5), 0.74 if loops else 0.5])
    centres = _stretched(_ring(len(names)) if places is None else places, margin, size - margin)
    pairs = {arrow[:2] for arrow in arrows}
    lines, tips, written = [], [], np.hstack([centres, np.add(halves, [0.22, 0.07])])
    for source, target, strength, text in arrows:
        if source == target:
            curve = _loop(centres[source], up=centres[source, 1] >= size[1] / 2 - 1e-9)
        else:
            bend = 0.14 if (target, source) in pairs else 0.04 * (places is None)
            if places is not None and (target, source) not in pairs:
                bend = _bend_around(centres, halves, source, target, size)
            curve = _arc(centres[source], centres[target], bend)
        free = _outside(curve, centres[source], halves[source]) & _outside(
            curve, centres[target], halves[target]
        )
        curve = curve[free] if free.sum() > 3 else curve
        line, tip = _headed(curve, 0.09 + 0.06 * strength)
        lines.append(line if heads else curve)
        tips.append(tip)
        if text:
            spots = curve[
                (len(curve) * np.array([0.5] if source == target else [0.5, 0.35, 0.65, 0.22])).astype(int)
            ]
            room = (np.abs(spots[:, None] - written[:, :2]) / written[:, 2:]).max(axis=2).min(axis=1)
            spot = spots[np.argmax(np.minimum(room, 1))]
            if room.max() > 0.9 or source == target:
                written = np.vstack([written, [*spot, 0.5, 0.2]])
                box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.9}
                axes.text(*spot, text, ha="center", va="center", size=font - 1, bbox=box, zorder=4)  # type: ignore[call-arg]
    inks = [colours[arrow.source] if heads else MUTED for arrow in arrows]
    widths = [0.6 + 3.2 * arrow.strength for arrow in arrows]
    axes.add_collection(LineCollection(lines, colors=inks, linewidths=widths), autolim=False)
    if heads:
        axes.add_collection(PolyCollection(tips, facecolors=inks, linewidths=0), autolim=False)
    for (x, y), (across, up), text, note, ink in zip(centres, halves, texts, notes, colours, strict=True):
        tint = tuple(0.84 + 0.16 * np.array(to_rgb(ink)))
        style = f"round,pad=0,rounding_size={up}"
        corner = (x - across, y - up)
        axes.add_artist(FancyBboxPatch(corner, 2 * across, 2 * up, style, fc=tint, ec=ink, lw=1.4, zorder=3))
        centred: Any = {"ha": "center", "va": "center_baseline", "zorder": 5}
        axes.text(x, y + 0.07 * bool(note), text, size=font, color=INK, **centred)
        if note:
            axes.text(x, y - 0.09, note, size=0.75 * font, color=INK, **centred)


def _ring(count: int) -> Floats:
    """Clockwise places. Many nodes stand at even heights in two arcs, so that labels never touch."""
    if count <= 4:
        angles = (np.arange(count) - (0.5 if count % 2 == 0 else 0)) * 2 * np.pi / count
        return np.column_stack([np.sin(angles), np.cos(angles)]).round(9)
    turns = 2 * np.arange(count) / count
    heights = 2 * np.abs(turns - 1) - 1
    return np.column_stack([np.sign(1 - turns) * (1 - heights**2) ** 0.8, heights])


def _stretched(places: Floats, low: Floats, high: Floats) -> Floats:
    span = np.ptp(places, axis=0)
    shares = np.where(span > 0, (places - places.min(axis=0)) / np.where(span > 0, span, 1), 0.5)
    return low + shares * (high - low)


def _arc(start: Floats, end: Floats, bend: float) -> Floats:
    middle = (start + end) / 2 + bend * (end - start)[::-1] * [-1, 1]
    return (1 - _CURVE) ** 2 * start + 2 * _CURVE * (1 - _CURVE) * middle + _CURVE**2 * end


def _bend_around(centres: Floats, halves: Floats, source: int, target: int, size: Floats) -> float:
    """The least bend that keeps an arc in the figure and clear of the other nodes, or as nearly as any."""
    others = np.delete(np.arange(len(centres)), [source, target])

    def hidden(bend: float) -> int:
        curve = _arc(centres[source], centres[target], bend)
        behind = ~_outside(curve[:, None], centres[others], halves[others].T[..., None] + 0.02)
        return int(np.count_nonzero(behind) + np.count_nonzero((curve < 0) | (curve > size)))

    bends = [side * bend for bend in (0.08, 0.16, 0.24, 0.32, 0.44) for side in (1, -1)]
    return min([0.0, *bends], key=hidden) if hidden(0) else 0.0


def _loop(centre: Floats, up: bool) -> Floats:
    angles = 2 * np.pi * _CURVE
    return centre + np.hstack([-0.24 * np.sin(angles), 0.06 + 0.26 * (1 - np.cos(angles))]) * (
        1 if up else -1
    )


def _outside(points: Floats, centre: Floats, halves: Floats) -> Flags:
    """Which points are clear of a pill-shaped node."""
    across, up = np.abs(points - centre).T
    return np.hypot(np.maximum(across - (halves[0] - halves[1]), 0), up) > halves[1] + 0.015


def _headed(curve: Floats, length: float) -> tuple[Floats, Floats]:
    """A curve cut short, and the triangle that completes it."""
    behind = np.flatnonzero(np.hypot(*(curve - curve[-1]).T) >= 0.8 * length)
    last = behind[-1] if len(behind) else 0
    way = (curve[-1] - curve[last]) / (np.hypot(*(curve[-1] - curve[last])) or 1)
    base, side = curve[-1] - length * way, 0.42 * length * way[::-1] * [-1, 1]
    return np.vstack([curve[: last + 1], base + 0.01 * way]), np.array([curve[-1], base + side, base - side])
