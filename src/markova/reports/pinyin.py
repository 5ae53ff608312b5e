"""The page of a `Pinyin` input method. Matplotlib loads only with the page."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, percent
from markova.data.errors import InputError, counted
from markova.reports.page import Block, Page, Section, Table
from markova.text.pinyin.model import Pinyin
from markova.text.pinyin.scoring import Marked

if TYPE_CHECKING:
    import polars as pl

_ROWS = 15
_EXAMPLES = ["xiang mu kai fa shi jian", "jintiantianqihenhao", "xi'an", "shi2 jian4", "bjdx"]


def findings(method: Pinyin, marked: Marked | None) -> list[str]:
    """How well it converts, and what it learned from."""
    said = []
    if marked:
        figures = marked.figures()
        said.append(
            f"Its first candidates have {percent(figures['characters'])} of the characters right, "
            f"and {percent(figures['runs'])} of {counted(figures['examples'], 'run')} wholly right."
        )
    if method.ngram and method.ngram.fitting:
        return [*said, f"It learned from {counted(int(method.ngram.fitting.observations), 'token')}."]
    return [*said, "It has seen no corpus. Train it on text like yours to let words depend on those before."]


def runs(marked: Marked) -> "pl.DataFrame":
    """A row a run."""
    return frame_of({"pinyin": marked.typed, "hanzi": marked.gold, "found": marked.found})


def mistakes(marked: Marked) -> "pl.DataFrame":
    """Each character that came for another, the most often first."""
    pairs = (
        pair for both in zip(marked.gold, marked.found, strict=True) for pair in zip(*both, strict=False)
    )
    rows = [(*pair, times) for pair, times in Counter(pairs).most_common() if pair[0] != pair[1]]
    return frame_of({name: [row[at] for row in rows] for at, name in enumerate(("meant", "found", "times"))})


def page(method: Pinyin, data: Any) -> Page:
    """What it holds and, with examples as `Pinyin.score` takes them, its mistakes."""
    return page_of(method, None if data is None else method._marked(data))


def page_of(method: Pinyin, marked: Marked | None) -> Page:
    """`page`, from examples that are marked already."""
    from markova.reports.drawing import bar_plot

    lexicon = method._lexicon
    alone = lexicon.sounds[lexicon.bounds[:-1][np.diff(lexicon.bounds) == 1]] // 8
    crowded = Counter(lexicon.syllables[syllable] for syllable in alone.tolist()).most_common(10)
    examples = {}
    for typed in _EXAMPLES:
        with suppress(InputError):  # a small lexicon lacks some syllables
            examples[typed] = " ".join(method.convert(typed, n=3))
    held: list[Block] = [
        bar_plot(
            "syllables",
            "Syllables with the most characters",
            [name for name, _ in crowded],
            np.array([count for _, count in crowded]),
        ),
        Table(frame_of({"typed": list(examples), "candidates": list(examples.values())}), "Examples"),
        Table(method._entries(_ROWS), "The most probable words"),
    ]
    sections = [Section("What it holds", held)]
    if marked:
        wrong = runs(marked).filter([a != b for a, b in zip(marked.gold, marked.found, strict=True)])
        tables = [
            Table(mistakes(marked), "The commonest mistakes", _ROWS),
            Table(wrong, "Runs with mistakes", _ROWS),
        ]
        sections.insert(0, Section("On these examples", tables if len(wrong) else ["It makes no mistake."]))
    return Page("Pinyin input method", method._headline(), findings(method, marked), sections)
