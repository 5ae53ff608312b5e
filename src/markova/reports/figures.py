"""Plots as Matplotlib figures and as SVG, in one style and with the user's text left as text."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import StringIO
from threading import RLock
from typing import Any

from cycler import cycler
from matplotlib import rc_context, rcdefaults
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names

from markova.reports.drawing import COLOURS, FAINT, INK, MUTED
from markova.reports.page import Plot

NARROW, WIDE = 5.0, 10.0  # inches

_CHINESE_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "Arial Unicode MS",
)
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "date.converter": "concise",
    "font.size": 10.5,
    "grid.color": FAINT,
    "legend.fontsize": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser sets the text, so every script shows and can be searched
    "text.color": INK,
    "text.parse_math": False,  # a label such as "$5 to $9" is not a formula
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}
_lock = RLock()  # Matplotlib's settings are global


def drawn(plot: Plot, width: float) -> Figure:
    """A plot as a figure that pyplot does not know of."""
    with _styled():
        figure = Figure((width, plot.height), layout="constrained")
        plot.draw(figure)
    return figure


def svg(plot: Plot, width: float) -> str:
    """A plot as an element to stand in a page."""
    text = StringIO()
    with _styled(), rc_context({"svg.hashsalt": f"{plot.name}{width}"}):
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        drawn(plot, width).savefig(text, format="svg", dpi=150, metadata=blank)
    element = text.getvalue()[text.getvalue().index("<svg") :]
    return re.sub(r'<g id="[^"]*"', "<g", element)  # these names repeat from plot to plot


@contextmanager
def _styled() -> Iterator[None]:
    with _lock, rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        rcdefaults()
        installed = set(get_font_names())
        fonts = ["DejaVu Sans", *(font for font in _CHINESE_FONTS if font in installed)]
        with rc_context({**_STYLE, "font.family": fonts}):
            yield
