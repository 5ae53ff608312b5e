"""The page of a `Segmenter`. Matplotlib loads only with the page, so that the findings alone are quick."""

from collections import Counter
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, percent
from markova.data.errors import counted
from markova.reports.page import Block, Page, Section, Table
from markova.text.dictionary import offsets_of
from markova.text.segmenter.corpus import Agreement
from markova.text.segmenter.model import Segmenter

if TYPE_CHECKING:
    import polars as pl

_ROWS = 15
_LENGTHS = np.array(["1", "2", "3", "4", "5 or more"])


def findings(segmenter: Segmenter, agreement: Agreement | None) -> list[str]:
    """How well it cuts, and how its training went."""
    said = []
    if agreement:
        figures = agreement.figures()
        said.append(
            f"F1 is {figures['f1']:.4f}: it finds {percent(figures['recall'])} of "
            f"{counted(figures['words'], 'word')}, and {percent(figures['precision'])} of its own are right."
        )
        if figures["new_rate"]:
            said.append(
                f"{percent(figures['new_rate'])} of the words are new to it, "
                f"and it finds {percent(figures['new_recall'])} of those."
            )
    if fitting := segmenter.fitting:
        said.append(f"It learned from {counted(int(fitting.observations), 'character')}.")
        said += [] if fitting.converged else ["Training stopped at its limit of iterations."]
    return said


def missed(agreement: Agreement) -> "pl.DataFrame":
    """Each word that was missed, the most often first."""
    times, totals = Counter(agreement.missed()).most_common(), Counter(chain.from_iterable(agreement.gold))
    words = [word for word, _ in times]
    return frame_of(
        {"word": words, "missed": [count for _, count in times], "of": [totals[word] for word in words]}
    )


def page(segmenter: Segmenter, data: Any) -> Page:
    """Its dictionary and, with segmented text, its mistakes."""
    from markova.reports.drawing import bar_plot

    agreement, (words, counts) = (
        None if data is None else segmenter._agreement(data),
        segmenter._cutter.dictionary,
    )
    shares = np.bincount(_bins(words), counts / counts.sum(), len(_LENGTHS))
    held: list[Block] = [
        bar_plot(
            "lengths", "Words by their characters", _LENGTHS, shares, "Shares of all counts.", shares=True
        ),
        Table(segmenter.summary(), "The commonest words", _ROWS),
    ]
    if segmenter.added:
        held.append(Table(frame_of({"word": segmenter.added}), "Added words", _ROWS))
    said = findings(segmenter, agreement) or [
        f"{percent(shares[0])} of its words have one character, by count."
    ]
    on_text = [Section("On this text", _on_text(agreement))] if agreement else []
    return Page("Word segmenter", segmenter._headline(), said, [*on_text, Section("Its dictionary", held)])


def _bins(words: list[str]) -> Any:
    return np.minimum(np.diff(offsets_of(words)), len(_LENGTHS)) - 1


def _on_text(agreement: Agreement) -> list[Block]:
    from markova.reports.drawing import bar_plot

    bins = _bins(list(chain.from_iterable(agreement.gold)))
    seen = np.unique(bins)
    recall = np.bincount(bins, agreement.right)[seen] / np.bincount(bins)[seen]
    blocks: list[Block] = [
        bar_plot("recall", "Words found, by their characters", _LENGTHS[seen], recall, shares=True)
    ]
    pairs = zip(agreement.gold, agreement.found, strict=True)
    if wrong := list(islice((both for both in pairs if both[0] != both[1]), _ROWS)):
        columns = zip(*(map(" ".join, _differences(*both)) for both in wrong), strict=True)
        blocks.append(Table(missed(agreement), "Words most often missed", _ROWS))
        blocks.append(
            Table(frame_of(dict(zip(("right", "found"), columns, strict=True))), "Its first mistakes")
        )
    return blocks


def _differences(gold: list[str], found: list[str]) -> tuple[list[str], list[str]]:
    """The words of each from just before the first place where they part."""
    first = max(next(at for at, (a, b) in enumerate(zip(gold, found, strict=False)) if a != b) - 1, 0)
    stops = [offsets_of(words).tolist() for words in (gold, found)]
    stop = min(
        (stop for stop in set(stops[0]) & set(stops[1]) if stop >= stops[0][first] + 8), default=stops[0][-1]
    )
    return gold[first : stops[0].index(stop)], found[first : stops[1].index(stop)]
