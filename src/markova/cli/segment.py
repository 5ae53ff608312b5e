"""`markova segment`: cut Chinese text into words, train a segmenter, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.options import STANDARD_INPUT, File, Outputs, Printing, Reporting, opened_model
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

    from markova.text import Segmenter

segment = App("segment", help="Cut Chinese text into words.")


@segment.default
def apply(
    file: File = STANDARD_INPUT,
    /,
    *,
    model: Path | None = None,
    words: Path | None = None,
    separator: str = " ",
    outputs: Printing = Printing(),
) -> Answer:
    """Print each line of a text with spaces between its words.

    Args:
        file: The text. By default, standard input.
        model: A saved segmenter. By default, the one over jieba's dictionary.
        words: A file of words to keep whole, one a line.
        separator: What to print between words.
    """
    from markova.data.display import frame_of, printable
    from markova.data.files import text_lines

    lines = text_lines(file)
    pieces = _opened(model, words).cut(lines)

    def rows() -> "pl.DataFrame":
        import polars as pl

        flat = [piece for own in pieces for piece in own]
        frame = frame_of({"line": [line for line, own in enumerate(pieces, 1) for _ in own], "word": flat})
        length = pl.col("word").str.len_chars()
        stop = length.cum_sum().over("line")
        return frame.with_columns(start=stop - length, stop=stop).filter(pl.col("word").str.contains(r"\S"))

    return Answer(
        headline=f"Cut {counted(len(lines), 'line')}.",
        json=lambda: {"words": pieces},
        rows=rows,
        text=lambda: (
            "\t".join(map(printable, separator.join(filter(str.strip, own)).split("\t"))) for own in pieces
        ),
    )


@segment.command(sort_key=0)
def train(
    file: File,
    /,
    *,
    method: Literal["crf", "hmm"] = "crf",
    dictionary: Path | None = None,
    default_dictionary: bool = False,
    l2: float = 0.1,
    l1: float = 0.0,
    test: Path | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Train a segmenter.

    Args:
        file: Lines with spaces between the words, lines of word/tag, CoNLL-U, or a column file.
        method: A CRF is more accurate, and an HMM trains at once.
        dictionary: A file of more words for the CRF to consult, one a line, with a count or without.
        default_dictionary: Let the CRF consult jieba's dictionary.
        l2: The CRF's penalty on squared weights.
        l1: Its penalty on their sizes, which makes the model smaller.
        test: Other segmented text, on which to measure F1.
    """
    from markova.text import Segmenter
    from markova.text.segmenter.corpus import as_segmented

    if dictionary and default_dictionary:
        raise InputError("Give only one of --dictionary and --default-dictionary.")
    held = as_segmented(test) if test else None
    guide = Segmenter.default() if default_dictionary else dictionary
    return _scored(Segmenter.fit(file, method=method, dictionary=guide, l2=l2, l1=l1), held)


@segment.command(sort_key=1)
def score(
    file: File, /, *, model: Path | None = None, words: Path | None = None, outputs: Reporting = Reporting()
) -> Answer:
    """Score a segmenter against the right words.

    Args:
        file: Lines with spaces between the words, lines of word/tag, CoNLL-U, or a column file.
        model: A saved segmenter. By default, the one over jieba's dictionary.
        words: A file of words to keep whole, one a line.
    """
    from markova.text.segmenter.corpus import as_segmented

    return _scored(_opened(model, words), as_segmented(file))


def _opened(model: Path | None, words: Path | None) -> "Segmenter":
    from markova.text import Segmenter

    segmenter = opened_model(model, "Segmenter") if model else Segmenter.default()
    return segmenter.with_words(words) if words else segmenter


def _scored(segmenter: "Segmenter", held: list[list[str]] | None) -> Answer:
    from markova.reports.segmenter import findings, missed

    agreement = None if held is None else segmenter._agreement(held)
    table = missed(agreement) if agreement else segmenter.summary()
    return Answer(
        headline=segmenter._headline(),
        findings=findings(segmenter, agreement),
        tables={"Words most often missed" if agreement else "The commonest words": table.head(10)},
        json=lambda: {"method": segmenter.method} | (agreement.figures() if agreement else {}),
        rows=lambda: table,
        model=segmenter,
        data=held,
    )
