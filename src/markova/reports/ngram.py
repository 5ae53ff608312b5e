"""The page of an `NGram`. Matplotlib loads only with the page, so that the findings alone are quick."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, number, percent
from markova.data.errors import counted
from markova.engines.grams import START
from markova.reports.page import Block, Check, Page, Plot, Section, Table
from markova.text.ngram.model import NGram, Scored
from markova.text.ngram.smoothing import FALLBACK
from markova.text.ngram.vocabulary import UNKNOWN
from markova.text.sentences import joined

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_ROWS = 10


def figures(scored: Scored) -> dict[str, Any]:
    """A text's totals, by name."""
    return {
        "perplexity": scored.perplexity,
        "log_likelihood": scored.logs.sum(),
        "sentences": len(scored.sentences),
        "tokens": scored.tokens,
        "unknown": np.count_nonzero(scored.codes == UNKNOWN),
    }


def findings(model: NGram, scored: Scored | None) -> list[str]:
    """What the model learned from and, with a text, how well it does on that."""
    said = [f"It learned from {counted(int(model.fitting.observations), 'token')}."] if model.fitting else []
    if (
        model.discounts is not None
        and (few := np.flatnonzero((model.discounts == FALLBACK).all(axis=1))).size
    ):
        said.append(
            f"The counts cannot give the discounts of order {', '.join(map(str, few + 1))}, "
            "so they are 0.5, 1 and 1.5 there."
        )
    return [*(text_findings(scored) if scored else []), *said]


def text_findings(scored: Scored) -> list[str]:
    """How well a text is predicted."""
    perplexity, unknown = scored.perplexity, int(np.count_nonzero(scored.codes == UNKNOWN))
    said = [
        f"The perplexity is {number(perplexity, 5)}, or {number(math.log2(perplexity))} bits a token, on "
        f"{counted(len(scored.sentences), 'sentence')} with {counted(scored.tokens, 'token')}, "
        "end marks included."
    ]
    if unknown:
        said.append(
            f"{percent(unknown / scored.tokens)} of those tokens count as <unk>, "
            "so compare this perplexity only among models with the same vocabulary."
        )
    return said


def sentence_rows(scored: Scored, which: Any = slice(None)) -> "pl.DataFrame":
    """A row for each of these sentences."""
    sentences, lengths, totals = scored.sentences, np.diff(scored.offsets)[which] - 1, scored.totals[which]
    numbers = np.arange(len(sentences))[which]
    with np.errstate(over="ignore"):
        columns = {"tokens": lengths, "log_probability": totals, "perplexity": np.exp(-totals / lengths)}
    texts = [joined(sentences.tokens(number), sentences.split) for number in numbers]
    return frame_of({"line": _lines(scored)[which], "sentence": texts, **columns})


def token_rows(model: NGram, scored: Scored) -> "pl.DataFrame":
    """A row a token, spelled as the model knows it, with the order of the n-gram that gave its score."""
    predicted = scored.codes != START
    return frame_of(
        {
            "line": np.repeat(_lines(scored), np.diff(scored.offsets) - 1),
            "token": frame_of({"": model.vocabulary}).to_series().gather(scored.codes[predicted] - 1),
            "log_probability": scored.logs[predicted],
            "order": scored.orders[predicted],
        }
    )


def page(model: NGram, data: Any) -> Page:
    """What the model holds and says and, with text, where that surprises it."""
    from markova.reports.drawing import bar_plot

    scored, generator = None if data is None else model._scored(data), np.random.default_rng(0)
    examples = [
        model.generate(longest=30 if model.split == "words" else 150, seed=generator) for _ in range(5)
    ]
    openers = model.suggest(n=_ROWS)
    held: list[Block] = [
        bar_plot("sizes", "N-grams of each order", range(1, model.order + 1), model.sizes),
        bar_plot(
            "openers", "How sentences begin", openers["token"], openers["probability"].to_numpy(), shares=True
        ),
        Table(model.summary(), "By order"),
    ]
    return Page(
        "N-gram language model",
        model._headline(),
        findings(model, scored) or ["It was read from an ARPA file."],
        [
            *([Section("On this text", _on_text(model, scored))] if scored else []),
            Section("What it holds", held),
            Section("Sentences that it makes up", examples),
            Section("Checks", [_sums(model, examples)]),
        ],
    )


def _lines(scored: Scored) -> Any:
    return (
        np.arange(1, len(scored.sentences) + 1) if scored.sentences.lines is None else scored.sentences.lines
    )


def _on_text(model: NGram, scored: Scored) -> list[Block]:
    from markova.reports.drawing import bar_plot, bars_height

    predicted = scored.codes != START
    bits = -scored.logs[predicted] / math.log(2)

    def surprise(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.hist(bits[np.isfinite(bits)], 40)
        axes.set(xlabel="Bits", ylabel="Tokens")

    used = np.bincount(scored.orders[predicted], minlength=model.order + 1)[1:] / scored.tokens
    caption = "The share of tokens by the longest n-gram found. An order that is seldom used adds little."
    worst = np.argsort(scored.totals / (np.diff(scored.offsets) - 1), kind="stable")[:_ROWS]
    return [
        bar_plot(
            "orders", "Which order gave the score", range(1, model.order + 1), used, caption, shares=True
        ),
        Plot(
            "surprise",
            "Surprise of each token",
            surprise,
            "A bit halves the probability.",
            bars_height(_ROWS),
        ),
        Table(sentence_rows(scored, worst), "The most surprising sentences"),
    ]


def _sums(model: NGram, examples: list[str]) -> Check:
    gap = max(abs(model.predict(context).sum() - 1) for context in ["", *examples])
    text = f"At the start, and after each sentence above, the next token's law is within {gap:.1e} of 1."
    return Check("Probabilities sum to 1", bool(gap < 1e-4), text)
