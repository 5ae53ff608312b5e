"""The page of a `ContinuousChain`. Matplotlib loads only with the page, so the findings alone are quick."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from markova.chain.continuous import ContinuousChain
from markova.chain.continuous.prevalence import observed_prevalence
from markova.data.arrays import Floats
from markova.data.display import frame_of, number, percent
from markova.data.errors import InputError, counted, listed, quoted
from markova.reports.page import Block, Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS, _MOST_LINES = 16, 8


def findings(chain: ContinuousChain) -> list[str]:
    """What the rates say, in sentences."""
    stays, states, sentences = chain.sojourn_time(), chain.states, []
    if chain.fitting and not chain.fitting.converged:
        sentences.append("The fit did not converge, so its rates and intervals cannot be relied on.")
    if len(left := np.flatnonzero(np.isfinite(stays))):
        longest = left[np.argsort(-stays[left], kind="stable")[:4]]
        first, *others = (f"{number(stays[at], 3)} in {_state(states[at])}" for at in longest)
        lengths = ", ".join([first.replace(" ", f" {_units(chain)} ", 1), *others])
        which = "a stay lasts" if len(left) == len(longest) else "the longest stays last"
        sentences.append(f"On average {which} {lengths}.")
    with suppress(InputError):
        final, law = np.isinf(stays), chain.long_run()
        if final.any() and 0 < (time := chain.hitting_time(states[final], start=chain.start)) < np.inf:
            goal = _state(states[final][0]) if final.sum() == 1 else f"one of {listed(states[final], most=4)}"
            wait = f"{number(time, 3)} {_units(chain)}"
            sentences.append(
                f"From {_origin(chain, chain.start)} it takes {wait} on average to reach {goal}."
            )
        if np.count_nonzero(law) > 1:
            likeliest = [at for at in (-law).argsort()[:4] if law[at]]
            shares = ", ".join(f"{_state(states[at])} ({percent(law[at])})" for at in likeliest)
            sentences.append(f"In the long run the likeliest are {shares}.")
    if len(chain.unseen):
        sentences.append(
            f"The data never shows what follows {listed(chain.unseen)}, so the long run is left out. "
            "If nothing does, say so with absorbing= (--absorbing)."
        )
    return sentences + _effects(chain)


def tables(chain: ContinuousChain) -> dict[str, pl.DataFrame]:
    """The rates and any hazard ratios, by title."""
    if not _has_covariates(chain):
        return {"Rates, with 95% intervals" if chain.fitting else "Rates": chain.summary()}
    return {
        "Rates, with 95% intervals": chain.summary(),
        "Hazard ratios, with 95% intervals": chain.hazard_ratios(),
    }


def page(chain: ContinuousChain, data: Any) -> Page:
    """The rates, and the law over time; with data, beside what it shows."""
    from markova.reports.diagram import state_diagram

    rates, size = chain.summary(), len(chain.states)
    moves: list[Block] = [
        state_diagram(chain._jumps, chain._labels, chain._exits + chain.start, probabilities=False)
    ]
    if len(rates):
        moves.append(_forest("rates", f"Rates, per {chain.unit or 'unit of time'}", rates, "rate"))
    if _has_covariates(chain):
        moves.append(_forest("hazard_ratios", "Hazard ratios", chain.hazard_ratios(), "hazard_ratio"))
    states = frame_of({"state": chain.states, "start": chain.start, "mean_stay": chain.sojourn_time()})
    facts = [counted(size, "state"), counted(len(rates), "move")]
    facts += [f"{number(chain.fitting.observations)} intervals"] if chain.fitting else []
    return Page(
        "Continuous-time Markov chain",
        " · ".join(facts),
        findings(chain),
        [
            Section("How it moves", moves),
            Section("Over time", [] if len(chain.unseen) or not len(rates) else [_over_time(chain, data)]),
            Section("Checks", _checks(chain)),
            Section(
                "The numbers",
                [*(Table(frame, title) for title, frame in tables(chain).items()), Table(states, "States")],
            ),
        ],
    )


def _units(chain: ContinuousChain) -> str:
    return f"{chain.unit}s" if chain.unit else "units of time"


def _state(label: Any) -> str:
    return quoted(label) if isinstance(label, str) else f"state {quoted(label)}"


def _origin(chain: ContinuousChain, law: Floats) -> str:
    return _state(chain.states[law.argmax()]) if law.max() == 1 else "the start"


def _has_covariates(chain: ContinuousChain) -> bool:
    return chain._estimates is not None and bool(chain._estimates.covariates)


def _effects(chain: ContinuousChain) -> list[str]:
    if not _has_covariates(chain):
        return []
    clear = chain.hazard_ratios().filter(
        pl.col("low").is_finite() & ((pl.col("low") > 1) | (pl.col("high") < 1))
    )
    clearest = clear.sort(-(pl.col("coefficient") / pl.col("standard_error")).abs()).head(3)
    sentences = [
        f"{'Having' if '=' in row['covariate'] else 'Each unit of'} {quoted(row['covariate'])} multiplies "
        f"the rate from {_state(row['from'])} to {_state(row['to'])} by {number(row['hazard_ratio'])} "
        f"(95% interval {number(row['low'])} to {number(row['high'])})."
        for row in clearest.iter_rows(named=True)
    ]
    assert chain._estimates is not None
    terms = [name for covariate in chain._estimates.covariates for name in covariate.terms]
    at = ", ".join(
        f"{name} {number(value, 3)}" for name, value in zip(terms, chain._estimates.centre, strict=True)
    )
    return [
        *(sentences or ["No covariate has a clear effect on any rate."]),
        f"Rates and times are those at {at}.",
    ]


def _forest(name: str, title: str, table: pl.DataFrame, column: str) -> Plot:
    from markova.reports.drawing import INK, MUTED, bars_height, logarithmic, short

    known = table.filter((pl.col(column) > 0) & pl.col(column).is_finite())
    shown = known if len(known) <= _MOST_ROWS else known.sort(column, descending=True).head(_MOST_ROWS)
    rows, values = shown.to_dicts(), shown[column].to_numpy()
    names = [
        f"{short(row.get('covariate', ''), 12)} {short(row['from'], 10)} → {short(row['to'], 10)}"
        for row in rows
    ]

    def draw(figure: "Figure") -> None:
        axes, places = figure.subplots(), np.arange(len(rows))
        axes.plot(values, places, "o", zorder=3)
        if "low" in shown.columns and len(rows):
            low, high = (
                shown[end].to_numpy().clip(values.min() / 30, values.max() * 30) for end in ("low", "high")
            )
            axes.hlines(places, low, high, color=INK, linewidth=1.2)
        if column == "hazard_ratio":
            axes.axvline(1, color=MUTED, linewidth=1, linestyle="--")
        if len(rows) and values.max() > 30 * values.min():
            logarithmic(axes, "x")
        axes.set_yticks(places, names)
        axes.set_ylim(max(len(rows), 1) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")

    caption = "Lines are 95% intervals, if the model holds." if "low" in shown.columns else ""
    caption += f" The largest {len(shown)} of {len(known):,}." if len(shown) < len(known) else ""
    return Plot(name, title, draw, caption, max(3.4, bars_height(len(rows))), wide=column == "hazard_ratio")


def _over_time(chain: ContinuousChain, data: Any) -> Plot:
    from markova.reports.drawing import colours_of, in_percent, short

    seen: tuple[Floats, Floats] | None = None if data is None else observed_prevalence(chain, data)
    stays = chain.sojourn_time()
    span = min(4 * np.median(stays[np.isfinite(stays)]) * np.log2(len(stays)), 1e4 / chain._clock)
    first = (
        chain.start
        if chain.fitting or np.ptp(chain.start)
        else chain._ticks._law(chain.states[np.isfinite(stays).argmax()])
    )
    first, span = (first, span) if seen is None else (seen[1][0], seen[0][-1])
    times = np.linspace(0, 1, 60 if len(stays) <= 100_000 else 12) ** 1.5 * span
    laws = chain.distribution(first, times)
    shown = np.sort(np.argsort(-laws.max(axis=0), kind="stable")[:_MOST_LINES])

    def draw(figure: "Figure") -> None:
        axes, lines = figure.subplots(), []
        for state, colour in zip(shown, colours_of(shown, len(stays)), strict=True):
            lines += axes.plot(times, laws[:, state], color=colour)
            if seen is not None:
                axes.plot(seen[0][::5], seen[1][::5, state], "o", color=colour, markersize=3.5)
        in_percent(axes.yaxis)
        axes.set(xlabel=f"Time since the start, in {_units(chain)}", ylim=(0, None))
        axes.grid(axis="y")
        figure.legend(
            lines, [short(state, 12) for state in chain.states[shown]], loc="outside lower center", ncols=4
        )

    caption = f"From {_origin(chain, first)}."
    if seen is not None:
        caption += " Lines are the model, and dots the data."
        if chain._scheme and chain._scheme.observed == "panel":
            caption += " The dots lag, since a change shows only at the next visit."
    return Plot("distribution", "Chance of being in each state", draw, caption, 3.8, wide=True)


def _checks(chain: ContinuousChain) -> list[Block]:
    if (fitting := chain.fitting) is None:
        return []
    rates = chain.summary()
    loose = (
        rates.filter((pl.col("rate") > 0) & (pl.col("high") > 100 * pl.col("low")))
        .select("from", "to")
        .rows()
    )
    zeros = rates.filter(pl.col("rate") == 0).select("from", "to").rows()
    figures = f"-2 log-likelihood {-2 * fitting.log_likelihood:,.2f}, AIC {fitting.aic:,.2f}."
    vague = f"The interval spans more than a factor of 100 for {listed(loose)}. Allow fewer moves."
    checks: list[Block] = [
        Check(
            "Convergence",
            fitting.converged,
            f"{'At' if fitting.converged else 'Not at'} a maximum: {figures}",
        ),
        Check(
            "Enough data", not loose, vague if loose else "Every rate above 0 is known within a factor of 10."
        ),
    ]
    if zeros:
        checks.append(
            Check(
                "Rates of 0", None, f"The data is likeliest without {listed(zeros)}, so they get no interval."
            )
        )
    return checks
