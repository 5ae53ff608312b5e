"""The page of a `TolerantModel` or a `ContextMixture`: the bits along a sequence."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, number, percent
from markova.data.errors import InputError, counted, quoted
from markova.reports.page import Page, Plot, Section, Table
from markova.text.tolerant.model import Adaptive, Coded

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_WINDOWS, _LEAST_WIDTH, _ROWS = 1000, 20, 10


def figures(coded: Coded) -> dict[str, Any]:
    """The totals of a pass, by name."""
    bits, missing = float(np.nansum(coded.bits)), int(np.isnan(coded.bits).sum())
    if missing == len(coded.bits):
        raise InputError("The sequence has no symbol that is not missing.")
    symbols = len(coded.bits) - missing
    return {"bits": bits, "symbols": symbols, "bits_per_symbol": bits / symbols, "missing": missing}


def windows(coded: Coded, width: int | None = None) -> "pl.DataFrame":
    """The mean bits of each stretch of `width` symbols of a sequence. Positions count from 1."""
    offsets, width = coded.strings.offsets, min(width or _width(coded), max(len(coded.bits), 1))
    counts = -(-np.diff(offsets) // width)
    owners = np.repeat(np.arange(len(counts)), counts)
    starts = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]) * width
    known = ~np.isnan(coded.bits)
    totals, sizes = (
        np.add.reduceat(part, offsets[owners] + starts, dtype=float)
        for part in (np.where(known, coded.bits, 0), known)
    )
    columns = {
        "id": owners + 1 if coded.strings.ids is None else coded.strings.ids[owners],
        "start": starts + 1,
        "end": np.minimum(starts + width, np.diff(offsets)[owners]),
        "bits_per_symbol": totals / np.where(sizes, sizes, np.nan),
    }
    return frame_of(columns).fill_nan(None)


def findings(coded: Coded, given: str | None = None) -> list[str]:
    """What a pass says, in sentences."""
    totals, even = figures(coded), math.log2(len(coded.alphabet))
    said = [
        f"{f'Given {given}, the' if given else 'The'} {counted(totals['symbols'], 'symbol')} take "
        f"{number(totals['bits'])} bits, or {totals['bits_per_symbol']:.4f} each. "
        f"An even code of {counted(len(coded.alphabet), 'symbol')} takes {number(even)}."
    ]
    if totals["missing"]:
        said.append(f"That leaves out {counted(totals['missing'], 'missing symbol')}.")
    if len(rows := _valleys(coded)) >= _ROWS:
        owner, start, end, least = rows.row(0)
        of = f" of {quoted(owner)}" if len(coded.strings.offsets) > 2 else ""
        means = rows["bits_per_symbol"].to_numpy()
        said.append(
            f"The most predictable stretch is {start:,} to {end:,}{of}, at {number(least, 3)} bits a symbol."
        )
        if repeated := float(np.mean(means < np.median(means) / 2)):
            said.append(
                f"{percent(repeated)} of the stretches take under half the usual bits, as repeats do."
            )
    return said


def page(model: Adaptive, data: Any) -> Page:
    """The models and, with a sequence, its profile."""
    return page_of_pass(model, None if data is None else model._coded(data))


def page_of_pass(model: Adaptive, coded: Coded | None, given: str | None = None) -> Page:
    """The same, from a pass that has been made."""
    models = Section("The models", [Table(model.summary())])
    if coded is None:
        said = "It learns each sequence as it reads it. Pass one as data to see its profile."
        return Page("Context models", model._headline(), [said], [models])
    said_first, rows = findings(coded, given), windows(coded)

    def draw(figure: "Figure") -> None:
        from markova.reports.drawing import MUTED

        axes, edges = figure.subplots(), np.append(0, (rows["end"] - rows["start"] + 1).cum_sum())
        axes.stairs(rows["bits_per_symbol"].to_numpy(), edges, baseline=None, linewidth=1)
        axes.axhline(math.log2(len(coded.alphabet)), color=MUTED, linestyle="--", linewidth=1)
        axes.set(xlabel="Position", ylabel="Bits a symbol", xlim=(0, edges[-1]), ylim=(0, None))
        axes.xaxis.set_major_formatter(lambda value, _: number(value))
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="y")

    caption = f"Means of {_width(coded):,} symbols. A valley is a repeat, and the dashes an even code."
    blocks: list[Plot | Table] = [
        Plot("profile", "Bits along the sequence", draw, caption, wide=True),
        Table(_valleys(coded).head(_ROWS), "The most predictable stretches"),
    ]
    return Page(
        "Information profile", model._headline(), said_first, [Section("The profile", blocks), models]
    )


def _width(coded: Coded) -> int:
    """A round number of symbols that makes about `_WINDOWS` windows."""
    return max(_LEAST_WIDTH, int(float(f"{len(coded.bits) / _WINDOWS:.1g}")))


def _valleys(coded: Coded) -> "pl.DataFrame":
    """The windows, the fewest bits first, without the stubs at the ends of long sequences."""
    rows = windows(coded).drop_nulls()
    sizes = rows["end"] - rows["start"] + 1
    return rows.filter(2 * sizes >= sizes.max()).sort("bits_per_symbol", maintain_order=True)
