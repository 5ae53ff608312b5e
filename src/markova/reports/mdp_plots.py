"""The pictures of decision processes: maps, values, and plans over a horizon."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.display import number
from markova.mdp.grid import ARROWS, Grid
from markova.reports.drawing import COLOURS, FAINT, INK, SHADES, bars, bars_height, colour, short
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_ARROWS, _MOST_POINTS = 24, 36, 1500
_WALL = "#3a4250"


def map_plot(
    grid: Grid, values: Floats, actions: Integers | None, terminal: Flags, starts: Flags | None = None
) -> Plot:
    """Values as shades, and each state's action (-1 for none) as an arrow."""
    height, width = grid.cells.shape
    stride, numbered = -(-max(height, width) // _MOST_ARROWS), max(height, width) <= 8
    shown = np.append(np.where(np.isfinite(values), values, np.nan), np.nan)[grid.cells]
    known = shown[np.isfinite(shown)]
    # On a large map, a few traps should not take up the whole scale.
    low, high = np.quantile(known, [0 if numbered else 0.02, 1]) if len(known) else (0.0, 1.0)
    scale = Normalize(low, high if high > low else low + 1)
    shades = ListedColormap(SHADES(np.linspace(0.05, 0.55, 128)))  # light enough for dark arrows

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.imshow(grid.cells < 0, ListedColormap([FAINT, _WALL]), vmin=0, vmax=1, interpolation="none")
        image = axes.imshow(shown, shades, scale, interpolation="none")
        if actions is not None:
            cells = grid.cells[stride // 2 :: stride, stride // 2 :: stride]
            taken = np.append(actions, -1)[cells]
            rows, columns = (axis * stride + stride // 2 for axis in np.nonzero(taken >= 0))
            down, right = np.array([ARROWS[arrow] for arrow in grid.arrows])[taken[taken >= 0]].T
            length = stride * (0.4 if numbered else 0.7)
            style: Any = {
                "angles": "xy",
                "scale_units": "xy",
                "units": "xy",
                "scale": 1 / length,
                "pivot": "mid",
            }
            if len(rows):
                axes.quiver(
                    columns,
                    rows - 0.12 * numbered,
                    right,
                    down,
                    color=INK,
                    width=length / 9,
                    headwidth=4,
                    headlength=4,
                    headaxislength=3.6,
                    **style,
                )
        for (row, column), state in np.ndenumerate(grid.cells) if stride == 1 else ():
            if state >= 0:
                _mark(
                    axes,
                    row,
                    column,
                    values[state],
                    terminal[state],
                    starts is not None and starts[state],
                    numbered,
                    actions is None,
                )
        if not numbered:
            key = figure.colorbar(image, format=FuncFormatter(lambda value, _: number(value, 3)), shrink=0.8)
            key.outline.set_visible(False)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(9, integer=True, min_n_ticks=1))
        axes.set(xlabel="Column", ylabel="Row")
        axes.tick_params(length=0)
        axes.spines[:].set(visible=True, color=FAINT)

    caption = "A bluer cell has a higher value."
    caption += " A framed cell ends the episode." * (stride == 1 and bool(terminal.any()))
    caption += " The orange dot is the start." * (stride == 1 and starts is not None)
    caption += f" One cell in {stride} each way shows its arrow." * (stride > 1 and actions is not None)
    title = "The values on the map" if actions is None else "The policy on the map"
    wide = width > 16
    tall = float(np.clip((5.5 if wide else 4.3) * height / width + 0.6, 1.8, 6.2))
    return Plot("map", title, draw, caption, tall, wide)


def values_plot(
    states: Array, values: Floats, name: str, actions: Integers | None = None, names: Any = ()
) -> Plot:
    """A bar a state or, for many, a point, in the colour of its action (-1 for none)."""
    kept = np.flatnonzero(np.isfinite(values))
    few, stride = len(states) <= _MOST_BARS, -(-len(kept) // _MOST_POINTS) or 1
    kept = kept[::stride]
    colours, key = (np.array(COLOURS[:1]), []) if actions is None else _action_colours(actions[kept], names)

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        if few and len(kept):
            bars(axes, states[kept], values[kept], colours=colours)
            axes.set_xlabel(name)
        else:
            axes.scatter(kept, values[kept], 9, colours, linewidths=0)
            _name_states(axes.xaxis, states, 4)
            axes.set(xlabel="State", ylabel=name)
            axes.grid(axis="y")
        if key:
            figure.legend(handles=key, loc="outside upper left", ncols=3, handlelength=1)

    caption = "The colour is the action taken there." * bool(key) + f" One state in {stride} is shown." * (
        stride > 1
    )
    caption += " States without a finite value are left out." * (not np.isfinite(values).all())
    return Plot(
        "values", f"{name} of each state", draw, caption.strip(), bars_height(len(kept)) + 0.5 if few else 3.6
    )


def plan_plot(states: Array, actions: Integers, names: Array) -> Plot:
    """The action of each step and state."""
    steps, count = actions.shape
    thinned = actions[:: -(-steps // 300), :: -(-count // 300)].T
    colours, key = _action_colours(thinned.ravel(), names)

    def draw(figure: "Figure") -> None:
        axes, (palette, codes) = figure.subplots(), np.unique(colours, return_inverse=True)
        extent = (-0.5, steps - 0.5, count - 0.5, -0.5)
        shades = ListedColormap(palette.tolist())
        axes.imshow(codes.reshape(thinned.shape), shades, aspect="auto", interpolation="none", extent=extent)
        _name_states(axes.yaxis, states, 12)
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
        axes.set(xlabel="Step", ylabel="State")
        figure.legend(handles=key, loc="outside upper left", ncols=3, handlelength=1)

    return Plot("plan", "The action at each step", draw, "The best action can change as the end comes near.")


def _mark(
    axes: "Axes", row: int, column: int, value: float, ends: bool, starts: bool, numbered: bool, bare: bool
) -> None:
    if ends:
        across, down = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]]) * 0.42
        axes.plot(column + across, row + down, color=INK, linewidth=1.2 if numbered else 0.7)
    if starts:
        axes.plot(column - 0.33, row - 0.33, "o", color=COLOURS[1], markersize=7 if numbered else 4)
    if numbered:
        drop = 0 if ends or bare else 0.28
        axes.text(
            column,
            row + drop,
            number(value, 3),
            ha="center",
            va="center",
            size=8.5,
            weight="bold" if ends else None,
        )


def _action_colours(actions: Integers, names: Any) -> tuple[Array, list[Patch]]:
    """The most used actions get a colour each, and the rest share grey."""
    counts = np.bincount(actions[actions >= 0], minlength=len(names))
    named = np.sort(np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), len(COLOURS) - 1)])
    palette = np.array([COLOURS[-1]] * len(names) + [FAINT])
    palette[named] = [
        colour(action if len(names) < len(COLOURS) else rank) for rank, action in enumerate(named)
    ]
    key = [Patch(color=palette[action], label=short(names[action], 14)) for action in named]
    key += [Patch(color=COLOURS[-1], label="others")] * (int(np.count_nonzero(counts)) > len(named))
    return palette[actions], key + [Patch(color=FAINT, label="terminal")] * bool((actions < 0).any())


def _name_states(axis: Any, states: Array, most: int) -> None:
    places = np.unique(np.linspace(0, len(states) - 1, min(most, len(states))).round().astype(int))
    axis.set_ticks(places, [short(states[place], 12) for place in places])
