"""The page of a `HigherOrderChain`. Matplotlib loads only with the page, so the findings alone are quick."""

import math
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import rel_entr

from markova.chain.higher_order import HigherOrderChain
from markova.data.arrays import Floats, Integers
from markova.data.display import number, percent
from markova.data.errors import counted, listed, quoted
from markova.data.matrices import row_sums
from markova.reports.page import Block, Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CONTEXTS, _FEW = 16, 10


def findings(chain: HigherOrderChain) -> list[str]:
    """What the chain says, in sentences."""
    order, tree, orders = chain.order, chain._memory.tree, chain.orders
    last = "the last state alone" if order == 1 else f"the last {order} states"
    if order and chain._shown.min() < tree.levels[-1].start:
        last = f"up to the last {order} states, with a length for each context"
    sentences = [
        f"The next state is predicted from {last}."
        if order
        else "The past does not help to predict the next state."
    ]
    if orders is not None:
        bic, aic = (orders[name].arg_min() for name in ("bic", "aic"))
        verdict = f"both BIC and AIC prefer {bic}" if bic == aic else f"BIC prefers {bic} and AIC {aic}"
        sentences.append(f"Of the fixed orders 0 to {len(orders) - 1}, on the same observations, {verdict}.")
    if order > 1 and chain.fitting and len(nodes := _telling(chain)[0]):
        context = chain._named(nodes[:1])[0]
        here, usual = chain.predict(list(context)), chain.predict([context[-1]])
        state = int(np.argmax(np.abs(here - usual)))
        sentences.append(
            f"Memory matters most after ({listed(context, most=12)}). Then {quoted(chain.states[state])} "
            f"follows with {percent(here[state])}, against {percent(usual[state])} after any "
            f"{quoted(context[-1])}."
        )
    if chain.fitting:
        choices = math.exp(-chain.fitting.log_likelihood / chain.fitting.observations)
        sentences.append(
            f"On the data that it was fitted to, a step is as hard to guess as one of {number(choices, 3)} "
            f"equally likely states, out of {len(chain.states):,}."
        )
    return sentences


def page(chain: HigherOrderChain, data: Any) -> Page:
    """What follows each context, and what the memory is worth."""
    plots: list[Block] = [_laws(chain)]
    if chain.order > 1 and chain.fitting and len(_telling(chain)[0]):
        plots.append(_gains(chain))
    numbers = [Table(chain._preview(), "The commonest contexts" if chain.fitting else "Contexts", 60)]
    sections = [Section("What follows what", plots)]
    if (orders := chain.orders) is not None:
        sections.append(Section("How much memory", [_criteria(chain), Table(orders, "Every fixed order")]))
    facts = [
        f"order {chain.order}",
        counted(len(chain.states), "state"),
        counted(len(chain._shown), "context"),
    ]
    sections += [Section("Checks", _checks(chain, data)), Section("The numbers", numbers)]
    return Page("Higher-order Markov chain", " · ".join(facts), findings(chain), sections)


def _telling(chain: HigherOrderChain) -> tuple[Integers, Floats]:
    """The contexts that gain most log-likelihood over their last state alone, and their gains."""
    tree = chain._memory.tree
    nodes = chain._shown[chain._shown >= tree.levels[1].stop]
    if not len(nodes):
        return nodes, np.empty(0)
    lasts, totals, cells = 1 + tree.spelled(nodes)[:, 0], row_sums(tree.counts), tree.counts[nodes].tocoo()
    expected = tree.counts[lasts[cells.row], cells.col] * (totals[nodes] / totals[lasts])[cells.row]
    gains = np.bincount(cells.row, rel_entr(cells.data, expected))
    best = np.argsort(-gains, kind="stable")[: min(_MOST_CONTEXTS, np.count_nonzero(gains > 1e-9))]
    return nodes[best], gains[best]  # type: ignore[return-value]


def _names(chain: HigherOrderChain, nodes: Integers, figure: "Figure") -> list[str]:
    """Contexts as tick labels. Runs fold up, and on a phone the states' names shrink."""
    from markova.reports.drawing import short

    room, names = int(5.2 * figure.get_figwidth()), []
    letters = all(len(str(state)) == 1 for state in chain.states[:100]) and len(chain.states) <= 100
    for context in chain._named(nodes):
        runs = [(state, len(list(run))) for state, run in groupby(context)]
        for cells in (24, 14, 9, 6, 4):
            name = " › ".join(short(state, cells) + f" ×{times}" * (times > 1) for state, times in runs)
            if len(name) <= room:
                break
        name = "".join(map(short, context)) if letters else name
        names.append((name if len(name) <= room else f"…{name[1 - room :]}") or "(any)")
    return names


def _laws(chain: HigherOrderChain) -> Plot:
    from markova.reports.drawing import COLOURS, FAINT, bars_height, in_percent, short

    nodes = np.sort(chain._shown[:_MOST_CONTEXTS])
    laws = chain._memory.laws(nodes)
    shown = np.sort(np.argsort(-laws.sum(axis=0), kind="stable")[: len(COLOURS) - 1])
    shares, names = laws[:, shown].toarray().T, [short(state, 12) for state in chain.states[shown]]

    def draw(figure: "Figure") -> None:
        axes, places = figure.subplots(), range(len(nodes))
        axes.barh(places, 1, 0.72, color=FAINT)
        lefts = np.cumsum(shares, axis=0) - shares
        stacks = [
            axes.barh(places, share, 0.72, lefts[at], color=COLOURS[at]) for at, share in enumerate(shares)
        ]
        axes.set_yticks(places, _names(chain, nodes, figure))
        axes.set(xlim=(0, 1), ylim=(len(nodes) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        in_percent(axes.xaxis)
        figure.legend(
            [stack.patches[0] for stack in stacks],
            names,
            loc="outside lower center",
            ncols=int(figure.get_figwidth() * 0.7),
        )

    caption = "A bar is a context, its latest state last; its colours are the next states."
    caption += " Grey is all the others." * (len(shown) < len(chain.states))
    caption += f" The commonest {len(nodes)} of {len(chain._shown):,}." * (len(nodes) < len(chain._shown))
    return Plot(
        "transitions", "Chance of each next state", draw, caption, bars_height(len(nodes)) + 0.6, wide=True
    )


def _gains(chain: HigherOrderChain) -> Plot:
    from markova.reports.drawing import bars, bars_height

    nodes, gains = _telling(chain)

    def draw(figure: "Figure") -> None:
        bars(axes := figure.subplots(), nodes, gains)
        axes.set_yticks(range(len(nodes)), _names(chain, nodes, figure))

    caption = "The log-likelihood that each context gains over its last state alone."
    return Plot("gains", "Where memory matters", draw, caption, bars_height(len(nodes)), wide=True)


def _criteria(chain: HigherOrderChain) -> Plot:
    def draw(figure: "Figure") -> None:
        axes, orders = figure.subplots(), chain.orders
        assert orders is not None
        highest = 1.0
        for name in ("bic", "aic"):
            excess = orders[name].to_numpy() - orders[name].to_numpy().min()
            axes.plot(excess, "o-", label=name.upper())
            highest = max([highest, *excess[max(1, int(excess.argmin()) - 1) : int(excess.argmin()) + 4]])
        axes.set(xlabel="Order", ylabel="Above the best", xticks=range(0, len(orders), len(orders) // 14 + 1))
        axes.set_ylim(-0.05 * highest, 1.3 * highest)
        axes.grid(axis="y")
        axes.legend()

    caption = "Lower is better. Far worse orders are off the top."
    return Plot("orders", "Information criteria by order", draw, caption, wide=True)


def _checks(chain: HigherOrderChain, data: Any) -> list[Block]:
    checks: list[Block] = []
    if chain.fitting:
        seen = row_sums(chain._memory.tree.counts)[chain._shown]
        thin = seen[seen < _FEW].sum() / seen.sum()
        text = f"{percent(thin)} of the steps follow a context that was seen fewer than {_FEW} times."
        advice = " Their laws are mostly chance: try order='auto' or 'variable'." if thin > 0.1 else ""
        checks.append(Check("Enough data", bool(thin <= 0.1), text + advice))
    if (orders := chain.orders) is not None:
        within = chain.order < len(orders) - 1
        text = (
            "Longer contexts were tried, and did not pay."
            if within
            else "The longest context tried was chosen."
        )
        checks.append(Check("Enough memory", within or None, text))
    if data is not None:
        value = chain.log_likelihood(data)
        text = (
            f"Its log-likelihood is {value:,.1f}."
            if value > -np.inf
            else "It has a step of probability 0. Fit with a prior."
        )
        checks.append(Check("The data is possible", value > -np.inf, text))
    return checks
