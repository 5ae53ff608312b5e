"""Colours and the small plots that several families share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import FuncFormatter, NullFormatter
from rich.cells import cell_len, set_cell_size
from scipy import sparse

from markova.data.arrays import Floats, Matrix
from markova.data.display import number, percent, printable
from markova.reports.page import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

INK, MUTED, FAINT = "#1c2430", "#6b7686", "#e3e7ed"
# The first six are Okabe and Ito's, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b5ea7", "#8c8c3a", "#6b7686")
SHADES = LinearSegmentedColormap.from_list("markova", ["#ffffff", "#9ccbe8", "#0072b2", "#06304f"])

_MOST_CELLS = 300  # a larger heat map adds up blocks of states


def colour(position: int) -> str:
    """The colour of a state, the same in every plot."""
    return COLOURS[position % len(COLOURS)]


def colours_of(positions: Iterable[int], total: int) -> list[str]:
    """The colours of some of `total` states: their own if each can have one, and otherwise distinct ones."""
    return [colour(own if total <= len(COLOURS) else rank) for rank, own in enumerate(positions)]


def short(label: object, cells: int = 16) -> str:
    """A label in at most so many cells, of which a Chinese character takes two. Its end is kept too."""
    text = printable(label)
    if cell_len(text) <= cells:
        return text
    tail = set_cell_size(text[::-1], cells // 3).rstrip()[::-1]
    return f"{set_cell_size(text, cells - 1 - cell_len(tail)).rstrip()}…{tail}"


def in_percent(axis: "Axis") -> None:
    """Label an axis of probabilities in percent."""
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{share * 100:.6g}%"))


def logarithmic(axes: "Axes", which: str) -> None:
    """Give the "x" or "y" axis a logarithmic scale with plain numbers. Matplotlib's own are formulas."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value, 3)))
    axis.set_minor_formatter(NullFormatter())


def bars_height(count: int) -> float:
    """The height of a plot of so many `bars`."""
    return max(1.9, 0.9 + 0.27 * count)


def bars(
    axes: "Axes",
    labels: Iterable[object],
    values: Floats,
    intervals: tuple[Floats, Floats] | None = None,
    colours: Any = COLOURS[0],
) -> None:
    """A bar a label from the top down, with whiskers for the `intervals` (low, high)."""
    places = np.arange(len(values))
    axes.barh(places, values, 0.68, color=colours)
    if intervals is not None:
        axes.hlines(places, *intervals, color=INK, linewidth=1.3)
        axes.plot(np.concatenate(intervals), np.tile(places, 2), "|", color=INK, markersize=6)
    axes.set_yticks(places, [short(label, 20) for label in labels])
    axes.set_ylim(len(values) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="x")


def bar_plot(
    name: str, title: str, labels: Any, values: Any, caption: str = "", shares: bool = False
) -> Plot:
    """A plot of `bars` alone. `shares` show in percent."""

    def draw(figure: "Figure") -> None:
        bars(axes := figure.subplots(), labels, values)
        if shares:
            in_percent(axes.xaxis)
        else:
            axes.xaxis.set_major_formatter(lambda value, _: number(value))

    return Plot(name, title, draw, caption, bars_height(max(len(values), 10)))


def heat_map(
    figure: "Figure",
    matrix: Matrix,
    rows: Sequence[object] | Any,
    columns: Sequence[object] | Any,
    names: tuple[str, str] = ("From", "To"),
    probabilities: bool = True,
) -> None:
    """A matrix without negative entries, of any size. Few cells show their numbers, and many a scale."""
    cells, spell = _pooled(matrix), percent if probabilities else lambda value: number(value, 3)
    axes, (height, width) = figure.subplots(), matrix.shape
    scale = PowerNorm(0.5, 0, cells.max() or 1)  # a square root, so that small entries show
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    image = axes.imshow(cells, SHADES, scale, aspect="auto", interpolation="none", extent=extent)
    if height <= 16 and width <= 8:
        for (row, column), value in np.ndenumerate(cells):
            text = "<0.1%" if probabilities and 0 < value < 0.001 else spell(value) if value else ""
            ink = "white" if scale(value) > 0.55 else INK
            axes.text(column, row, text, ha="center", va="center", color=ink, size=10.5 if width < 7 else 9)
    else:
        key = figure.colorbar(image, format=FuncFormatter(lambda value, _: spell(value)), aspect=30)
        key.outline.set_visible(False)
    across, down = (range(0, size, -(-size // 16)) for size in (width, height))
    texts = [short(columns[place], 14) for place in across]
    slanted = max(map(cell_len, texts)) * len(texts) > 32
    turn: Any = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(across, texts, **turn)
    axes.set_yticks(down, [short(rows[place], 14) for place in down])
    axes.set(ylabel=names[0], xlabel=names[1])
    axes.tick_params(length=0)
    axes.spines[:].set(visible=True, color=FAINT)


def _pooled(matrix: Matrix) -> Floats:
    """Blocks of a large matrix: summed along a row, and averaged down a column."""
    if max(matrix.shape) <= _MOST_CELLS:
        return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
    down, across = (
        sparse.csr_array((np.ones(size), (np.arange(size), np.arange(size) * min(size, _MOST_CELLS) // size)))
        for size in matrix.shape
    )
    return _pooled(down.T @ (matrix @ across)) / down.sum(axis=0)[:, None]
