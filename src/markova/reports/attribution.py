"""The page of an attribution. Matplotlib loads only with the page, so that the findings alone are quick."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from markova.chain.attribution.journeys import Journeys
from markova.data.display import number, percent
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.matrices import divide_rows, from_entries, row_sums
from markova.engines.counts import count_pairs
from markova.reports.page import Block, Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RULES = {"first_touch": "First touch", "last_touch": "Last touch", "linear": "Linear"}
_MOST_BARS, _LONGEST, _FEW = 15, 10, 30


def ranked(result: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The tables of conversions and of value, best channel first."""
    tables = {"Conversions": result.select("channel", "removal_effect", "conversions", *_RULES)}
    if "value" in result.columns:
        tables["Value"] = result.select(
            "channel", "removal_effect_value", "value", *(f"{r}_value" for r in _RULES)
        )
    return {
        title: table.sort(table.columns[2], descending=True, maintain_order=True)
        for title, table in tables.items()
    }


def subtitle(result: pl.DataFrame) -> str:
    """The size of the problem."""
    facts, journeys = [counted(len(result), "channel")], _journeys(result)
    if journeys is not None:
        taken = (journeys.conversions + journeys.failures).sum()
        facts += [f"{number(taken)} journeys", f"order {getattr(result, 'order', 1)}"]
    return " · ".join(facts)


def findings(result: pl.DataFrame) -> list[str]:
    """What the attribution says, in sentences."""
    tables, journeys = ranked(result), _journeys(result)
    table = tables["Conversions"]
    best, total = table.row(0, named=True), table["conversions"].to_numpy().sum()
    sentences = [
        f"{quoted(best['channel'])} earns the most: {number(best['conversions'])} of {number(total)} "
        f"conversions. Without it, {percent(best['removal_effect'])} of all conversions would be lost."
    ]
    gaps = (table["conversions"] - table["last_touch"]).to_numpy()
    for row, verb in ((int(gaps.argmax()), "underrates"), (int(gaps.argmin()), "overrates")):
        if abs(gaps[row]) > 0.01 * total:
            crude, fair = (number(table[name][row]) for name in ("last_touch", "conversions"))
            sentences.append(
                f"Crediting the last touch most {verb} {quoted(table['channel'][row])}, with "
                f"{crude} conversions against {fair} here."
            )
    if "Value" in tables:
        (channel, _, value, *_), worth = tables["Value"].row(0), result["value"].to_numpy().sum()
        sentences.append(f"By value {quoted(channel)} leads, with {number(value)} of {number(worth)}.")
    if journeys is not None and journeys.failures.any():
        rate = journeys.conversions.sum() / (journeys.conversions + journeys.failures).sum()
        sentences.append(f"{percent(rate)} of the journeys convert.")
    if journeys is not None and journeys.uncredited:
        sentences.append(
            f"Conversions with no touch before them ({number(journeys.uncredited)}) are credited to nobody."
        )
    return sentences


def page(result: Any, data: Any) -> Page:
    """Each channel's credit beside the rules of thumb, and the journeys behind it."""
    if not isinstance(result, pl.DataFrame):
        result = pl.DataFrame({str(name): result[name].to_list() for name in result.columns})
    if not len(result) or not {"channel", "conversions", *_RULES} <= {*result.columns}:
        raise InputError("The report needs the rows and columns that mk.attribution gives.")
    tables, journeys = ranked(result), _journeys(result)
    table = tables["Conversions"].head(_MOST_BARS)
    meaning = (
        "A removal effect assumes that a journey which reaches the missing channel ends there. It describes "
        "the journeys seen; only an experiment shows what customers would do instead."
    )
    sections = [Section("Credit", [_credit(table, len(result)), _removal(table), meaning])]
    if journeys is not None:
        sections += [
            Section("Journeys", [_flows(journeys), _lengths(journeys)]),
            Section("Checks", _checks(journeys)),
        ]
    numbers = Section("The numbers", [Table(frame, title) for title, frame in tables.items()])
    return Page("Attribution", subtitle(result), findings(result), [*sections, numbers])


def _journeys(result: pl.DataFrame) -> Journeys | None:
    return getattr(result, "journeys", None)


def _credit(table: pl.DataFrame, channels: int) -> Plot:
    from markova.reports.drawing import COLOURS, INK, bars, bars_height

    def draw(figure: "Figure") -> None:
        bars(axes := figure.subplots(), table["channel"], table["conversions"].to_numpy(), colours=COLOURS[4])
        for (rule, name), marker, colour in zip(
            _RULES.items(), "><o", (COLOURS[5], INK, COLOURS[2]), strict=True
        ):
            axes.plot(
                table[rule].to_numpy(), range(len(table)), marker, color=colour, markersize=5, label=name
            )
        figure.legend(loc="outside lower center", ncols=3, handletextpad=0.1)

    caption = "Bars share the conversions by removal effect; marks show the rules of thumb."
    caption += f" The best {len(table)} of {channels:,} channels." if len(table) < channels else ""
    return Plot("conversions", "Conversions earned", draw, caption, bars_height(len(table)) + 0.4)


def _removal(table: pl.DataFrame) -> Plot:
    from markova.reports.drawing import bars, bars_height, in_percent

    def draw(figure: "Figure") -> None:
        bars(axes := figure.subplots(), table["channel"], table["removal_effect"].to_numpy())
        in_percent(axes.xaxis)

    caption = "The share of all conversions lost without the channel. One journey can need several."
    return Plot("removal_effect", "Removal effects", draw, caption, bars_height(len(table)) + 0.4)


def _flows(journeys: Journeys) -> Plot:
    from scipy import sparse

    from markova.reports.drawing import heat_map

    size, lasts = len(journeys.channels), journeys.codes[journeys.offsets[1:] - 1]
    ends = np.append(journeys.conversions, journeys.failures)
    ended = from_entries(np.tile(lasts, 2), np.repeat([0, 1], len(lasts)), ends, (size, 2))
    moved = count_pairs(journeys.codes, journeys.offsets, size, journeys.conversions + journeys.failures)
    counts = sparse.hstack([sparse.csr_array(moved), sparse.csr_array(ended)], format="csr")
    busiest = np.argsort(-row_sums(counts), kind="stable")[:14]
    shares = divide_rows(counts, row_sums(counts))[busiest][:, [*busiest, size, size + 1]]
    names = journeys.channels.values[busiest].tolist()
    return Plot(
        "flows",
        "What follows each touch",
        lambda figure: heat_map(figure, shares, names, [*names, "(converts)", "(leaves)"], ("Touch", "Next")),
        "The busiest channels first.",
        4.4,
    )


def _lengths(journeys: Journeys) -> Plot:
    from markova.reports.drawing import FAINT

    lengths = np.diff(journeys.offsets).clip(max=_LONGEST)
    won, lost = (np.bincount(lengths, part)[1:] for part in (journeys.conversions, journeys.failures))
    names = [f"{length}{'+' * (length == _LONGEST)}" for length in range(1, len(won) + 1)]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.bar(names, won, label="Converted")
        axes.bar(names, lost, bottom=won, color=FAINT, label="Did not")
        axes.set(xlabel="Touches", ylabel="Journeys")
        axes.legend()

    return Plot("lengths", "Length of the journeys", draw, "", 4.4)


def _checks(journeys: Journeys) -> list[Block]:
    touches = np.bincount(journeys.codes, np.repeat(journeys.conversions, np.diff(journeys.offsets)))
    thin, failed = journeys.channels.values[touches < _FEW], bool(journeys.failures.any())
    enough = f"Every channel has {_FEW} or more touches in converting journeys."
    few = f"Fewer than {_FEW} touches in converting journeys make the credit rough for {listed(thin)}."
    none = "Every journey converted, so the data cannot show which channels lose customers."
    return [
        Check("Enough data", not len(thin), few if len(thin) else enough),
        Check(
            "Failed journeys", failed, "Journeys that did not convert are counted too." if failed else none
        ),
    ]
