"""The page of a `Tagger`. Matplotlib loads only with the page, so that the findings alone are quick."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, percent
from markova.data.errors import counted, quoted
from markova.reports.page import Page, Plot, Section, Table
from markova.text.tagger.model import Marked, Tagger

if TYPE_CHECKING:
    import polars as pl

_MOST_BARS = 20


def findings(marked: Marked) -> list[str]:
    """How well it tags."""
    figures = marked.figures()
    said = [f"It tags {percent(figures['accuracy'])} of {counted(figures['words'], 'word')} rightly."]
    if figures["unseen"]:
        said.append(
            f"It gets {percent(figures['unseen_accuracy'])} of the {figures['unseen']:,} that are new to it."
        )
    for (right, given), times in _mistakes(marked).most_common(1):
        said.append(
            f"Its commonest mistake is {quoted(given)} for {quoted(right)}, {counted(times, 'time')}."
        )
    return said


def by_tag(marked: Marked) -> "pl.DataFrame":
    """Each right tag's precision and recall, the commonest first."""
    right, given = Counter(marked.right.tolist()), Counter(marked.given.tolist())
    hits = Counter(marked.right[marked.right == marked.given].tolist())
    tags = [tag for tag, _ in right.most_common()]
    precision = [hits[tag] / given[tag] if given[tag] else None for tag in tags]
    recall = [hits[tag] / right[tag] for tag in tags]
    return frame_of(
        {"tag": tags, "words": [right[tag] for tag in tags], "precision": precision, "recall": recall}
    )


def page(tagger: Tagger, data: Any) -> Page:
    """Its tags and, with a tagged file or a pair (sentences, tags), its mistakes."""
    from markova.reports.drawing import bar_plot

    shares = tagger.summary().sort("share", descending=True, maintain_order=True).head(_MOST_BARS)
    plots: list[Plot | Table] = [
        bar_plot(
            "tags", "The commonest tags in training", shares["tag"], shares["share"].to_numpy(), shares=True
        )
    ]
    if data is None:
        said = [
            f"The commonest tag is {quoted(shares['tag'][0])}, on {percent(shares['share'][0])} of the words."
        ]
        return Page(
            "Tagger", tagger._headline(), said, [Section("The tags", [*plots, Table(tagger.summary())])]
        )
    marked = tagger._marked(*data) if isinstance(data, tuple) else tagger._marked(data)
    if mistakes := _mistakes(marked).most_common(len(shares)):
        names = [f"{given} for {right}" for (right, given), _ in mistakes]
        plots.append(
            bar_plot("mistakes", "The commonest mistakes", names, np.array([times for _, times in mistakes]))
        )
    return Page(
        "Tagger",
        tagger._headline(),
        findings(marked),
        [Section("The tags", [*plots, Table(by_tag(marked), "By tag")])],
    )


def _mistakes(marked: Marked) -> Counter[tuple[Any, Any]]:
    wrong = marked.right != marked.given
    return Counter(zip(marked.right[wrong].tolist(), marked.given[wrong].tolist(), strict=True))
