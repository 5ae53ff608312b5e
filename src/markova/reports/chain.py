"""The page of a `MarkovChain`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from markova.chain.discrete import MarkovChain
from markova.chain.mixing import distance
from markova.data.arrays import Floats
from markova.data.display import frame_of, number
from markova.data.errors import counted, quoted
from markova.reports.chain_analysis import QUICK_STATES, Analysis
from markova.reports.diagram import state_diagram
from markova.reports.drawing import COLOURS, bars, bars_height, colours_of, heat_map, in_percent, short
from markova.reports.page import Block, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BARS, _MOST_LINES, _MOST_MOVES = 15, 8, 100


def page(chain: MarkovChain, data: Any) -> Page:
    """The chain's page; with data, its assumptions are tested too."""
    return analysis_page(Analysis(chain, data))


def analysis_page(analysis: Analysis, answers: list[str] | None = None) -> Page:
    """The page of an analysis, led by the `answers` to what the user asked."""
    chain, data, evidence = analysis.chain, analysis.data, analysis.chain._evidence
    law = chain.start if analysis.long_run is None else analysis.long_run
    traffic = law + chain.start * 1e-9 if evidence is None else evidence.totals + evidence.counts.sum(axis=0)
    known = chain._matrix - sparse.diags_array(chain._unseen.astype(np.float64))
    heat = Plot(
        "transitions",
        "Chance of each move",
        lambda figure: heat_map(figure, known, chain.states, chain.states),
        "A row is the present state, and a column the next.",
        3.8 if len(chain.states) <= 4 else 4.8,
    )
    name = data.columns[0].name if data else ""
    facts = [counted(len(chain.states), "state")]
    if chain.fitting:
        facts.append(f"{number(chain.fitting.observations)} transitions")
    if data:
        facts += [counted(len(data), "sequence"), *([data.table.source] if data.table else [])]
    return Page(
        f"Markov chain of {name}" if name else "Markov chain",
        " · ".join(facts),
        [*(answers or []), *analysis.findings()],
        [
            Section("How it moves", [state_diagram(known, chain._labels, traffic), heat]),
            Section("The long run", _long_run(analysis)),
            Section("Checks", analysis.checks),
            Section("The numbers", _numbers(analysis)),
        ],
    )


def _long_run(analysis: Analysis) -> list[Block]:
    chain, law = analysis.chain, analysis.long_run
    if law is None:
        return []
    blocks: list[Block] = []
    if np.count_nonzero(law) > 1:
        interval = analysis.answers.get("stationary_intervals")
        caption = "Whiskers are 95% intervals, if the model holds. " if interval else ""
        caption += "" if "stationary" in analysis.answers else "It depends on the start. "
        ends = (interval["low"], interval["high"]) if interval else None
        blocks.append(_bars("stationary", "Share of time in each state", chain, law, ends, caption))
    if "absorption_time" in analysis.answers:
        caption = "The mean, from each state, until a class is entered that is never left. "
        blocks.append(
            _bars("absorption", "Steps to the end", chain, analysis.answers["absorption_time"], None, caption)
        )
    return [*blocks, _convergence(analysis, law)]


def _bars(
    name: str,
    title: str,
    chain: MarkovChain,
    values: Floats,
    ends: tuple[Floats, Floats] | None,
    caption: str,
) -> Plot:
    top = np.argsort(-values, kind="stable")[: min(_MOST_BARS, np.count_nonzero(values))]

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        whiskers = (ends[0][top], ends[1][top]) if ends else None
        bars(
            axes,
            chain.states[top],
            values[top],
            whiskers,
            colours_of(top, len(values)) if len(values) <= len(COLOURS) else COLOURS[0],
        )
        if name == "stationary":
            in_percent(axes.xaxis)

    if len(top) < np.count_nonzero(values):
        caption += f"The largest {len(top)} of {len(values):,} states."
    return Plot(name, title, draw, caption, max(3.0, bars_height(len(top))))


def _convergence(analysis: Analysis, law: Floats) -> Plot:
    """The law step by step; or, where that would be too many lines, its distance from the long run."""
    chain, size = analysis.chain, len(law)
    waits = analysis.answers.get("absorption_time", np.zeros(1)).max()
    length = analysis.settling or max(3 * waits, 3 * chain.period, 20)
    last = int(np.clip(1.2 * length, 8, 1e15 if size <= QUICK_STATES else 200))
    steps = np.unique((np.linspace(0, 1, 60 if size <= 100_000 else 12) ** 2 * last).astype(np.int64))
    first = chain._law(analysis.start)
    if analysis.start is None and chain.is_ergodic:
        lags = distance(chain.power(max(1, last // 4)), law) if size <= QUICK_STATES else law
        first = chain._law(chain.states[np.argmax(lags)])
    laws = chain.distribution(first, steps)
    origin = quoted(chain.states[first.argmax()]) if first.max() == 1 else "the start"
    by_state = size <= _MOST_BARS or not chain._structure.converges

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        if by_state:
            shown = np.sort(np.argsort(-laws.max(axis=0) - law, kind="stable")[:_MOST_LINES])
            lines = [
                axes.plot(steps, laws[:, at], color=ink)[0]
                for at, ink in zip(shown, colours_of(shown, size), strict=True)
            ]
            axes.hlines(law[shown], 0, last, colors=colours_of(shown, size), linewidth=0.8, linestyle=":")
            names = [short(label, 12) for label in chain.states[shown]]
            figure.legend(lines, names, loc="outside right upper", handlelength=1.2, handletextpad=0.5)
        else:
            axes.plot(steps, distance(laws, law))
        axes.set(xlabel="Steps", xlim=(0, last), ylim=(0, None))
        axes.locator_params(axis="x", integer=True, nbins=5)
        in_percent(axes.yaxis)

    if by_state:
        return Plot(
            "convergence", f"Chance of each state, from {origin}", draw, "Dotted lines are the long run.", 3.0
        )
    return Plot(
        "convergence",
        "How fast the start is forgotten",
        draw,
        f"The distance from the long run, in total variation, from {origin}.",
        3.0,
    )


def _numbers(analysis: Analysis) -> list[Block]:
    chain, answers = analysis.chain, analysis.answers
    cells = sparse.coo_array(chain.transitions if chain.counts is None else chain.counts)
    kept = np.flatnonzero(~chain._unseen[cells.row])
    kept = np.sort(kept[np.argsort(-cells.data[kept], kind="stable")[:_MOST_MOVES]])
    places = cells.row[kept], cells.col[kept]
    moves = {
        "from": chain.states[places[0]],
        "to": chain.states[places[1]],
        "probability": chain._matrix[places],
    }
    if chain.counts is not None:
        low, high = chain.transition_intervals()
        moves |= {"low_95": low[places], "high_95": high[places], "count": cells.data[kept]}
    figures = {name: answers[name] for name in _FIGURES if name in answers}
    figures |= chain.fitting.figures() if chain.fitting else {}
    figures.pop("converged", None)
    spelled = [
        ("yes" if value else "no") if isinstance(value, bool) else number(value, 6)
        for value in figures.values()
    ]
    names = [
        _FIGURES.get(name, name.upper() if len(name) == 3 else name.replace("_", " ").capitalize())
        for name in figures
    ]
    title = "Transitions" if len(kept) < _MOST_MOVES else f"The {_MOST_MOVES} most frequent transitions"
    return [
        Table(analysis.table(), "States"),
        Table(frame_of(moves), title),
        Table(frame_of({"property": names, "value": spelled}), "The model"),
    ]


_FIGURES = {
    "is_ergodic": "Ergodic",
    "is_reversible": "Reversible",
    "period": "Period",
    "spectral_gap": "Spectral gap",
    "mixing_time": "Mixing time, to 25%",
    "entropy_rate": "Entropy rate, in nats",
}
