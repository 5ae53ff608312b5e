"""`markova pinyin`: turn pinyin into Chinese characters, train an input method, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.options import (
    STANDARD_INPUT,
    File,
    Outputs,
    Printing,
    Reporting,
    items,
    opened_model,
    options,
)
from markova.data.errors import counted

if TYPE_CHECKING:
    from markova.text import Pinyin

pinyin = App("pinyin", help="Turn pinyin into Chinese characters.")


@options("Typing")
class Typing:
    """What the typist confuses."""

    fuzzy: bool = False
    """Allow for z/zh, c/ch, s/sh, n/l, in/ing, en/eng and an/ang."""
    confuse: tuple[str, ...] = ()
    """Allow for these pairs of sounds, such as n/l,f/h."""

    def pairs(self) -> list[str]:
        """For `fuzzy=`."""
        from markova.text.pinyin.spelling import USUAL_PAIRS

        return [*(USUAL_PAIRS if self.fuzzy else ()), *items(self.confuse)]


@pinyin.default
def apply(
    file: File = STANDARD_INPUT,
    /,
    *,
    model: Path | None = None,
    best: int = 1,
    typing: Typing = Typing(),
    outputs: Printing = Printing(),
) -> Answer:
    """Print the characters for each line of pinyin.

    Args:
        file: Pinyin, spaced or not, with tones or without. By default, standard input.
        model: A saved input method. By default, the one over jieba's dictionary.
        best: How many candidates to print for each line, with tabs between them.
    """
    from markova.data.arrays import as_count
    from markova.data.display import frame_of, printable
    from markova.data.files import text_lines

    lines = text_lines(file)
    found = _opened(model).candidates(lines, n=as_count(best, "--best", 1), fuzzy=typing.pairs())
    rows = (
        (number, line, rank, each.text, each.score)
        for number, (line, own) in enumerate(zip(lines, found, strict=True), 1)
        for rank, each in enumerate(own, 1)
    )
    names = ("line", "pinyin", "rank", "text", "score")
    return Answer(
        headline=f"Converted {counted(len(lines), 'line')}.",
        json=lambda: {"candidates": [[each._asdict() for each in own] for own in found]},
        rows=lambda: frame_of(dict(zip(names, zip(*rows, strict=True), strict=True))),
        text=lambda: ("\t".join(printable(each.text) for each in own) for own in found),
    )


@pinyin.command(sort_key=0)
def train(
    file: File,
    /,
    *,
    order: int = 3,
    trust: float = 0.4,
    test: Path | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Add a corpus's words and n-grams to the default input method.

    Args:
        file: Chinese with spaces between the words, lines of word/tag, CoNLL-U, or a column file.
        order: The longest n-grams' length.
        trust: The weight of the corpus against the dictionary, between 0 and 1.
        test: A table with the columns pinyin and hanzi, on which to measure the accuracy.
    """
    from markova.text import Pinyin

    return _scored(Pinyin.fit(file, order=order, trust=trust), test, [])


@pinyin.command(sort_key=1)
def score(
    file: File, /, *, model: Path | None = None, typing: Typing = Typing(), outputs: Reporting = Reporting()
) -> Answer:
    """Score an input method against the characters that were meant.

    Args:
        file: A table with the columns pinyin and hanzi.
        model: A saved input method. By default, the one over jieba's dictionary.
    """
    return _scored(_opened(model), file, typing.pairs())


def _opened(model: Path | None) -> "Pinyin":
    from markova.text import Pinyin

    return opened_model(model, "Pinyin") if model else Pinyin.default()


def _scored(method: "Pinyin", file: Path | None, pairs: list[str]) -> Answer:
    from markova.reports.pinyin import findings, mistakes, page_of, runs

    marked = method._marked(file, pairs) if file else None
    return Answer(
        headline=method._headline(),
        findings=findings(method, marked),
        tables={"The commonest mistakes": mistakes(marked).head(10)} if marked else {},
        json=lambda: (
            {"order": method.ngram.order if method.ngram else 1} | (marked.figures() if marked else {})
        ),
        rows=lambda: runs(marked) if marked else method.summary(),
        model=method,
        page=lambda: page_of(method, marked),
    )
