"""`markova tag`: train a tagger, tag text with it, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.options import STANDARD_INPUT, File, Outputs, Printing, Reporting, opened_model
from markova.data.errors import counted

if TYPE_CHECKING:
    from markova.text import Tagger

tag = App("tag", help="Tag words with their parts of speech.")


@tag.default
def apply(model: Path, file: File = STANDARD_INPUT, /, *, outputs: Printing = Printing()) -> Answer:
    """Tag text, and print each sentence as word/tag.

    Args:
        model: A saved tagger.
        file: Text with a sentence a line, or CoNLL-U. By default, standard input.
    """
    from markova.data.display import frame_of, printable
    from markova.data.files import read_text
    from markova.text.conll import layout_of, tagged_text

    tagger: Tagger = opened_model(model, "Tagger")
    text = read_text(file)
    if layout_of(text) == "conllu":
        sentences = tagged_text(text, file.name).sentences
    else:
        sentences = list(map(tagger.split, text.removesuffix("\n").split("\n")))
    tags = tagger.tag(sentences)
    return Answer(
        headline=f"Tagged {counted(sum(map(len, sentences)), 'word')}.",
        json=lambda: {"sentences": sentences, "tags": tags},
        rows=lambda: frame_of(
            {
                "sentence": [number for number, words in enumerate(sentences, 1) for _ in words],
                "word": [word for words in sentences for word in words],
                "tag": [each for own in tags for each in own],
            }
        ),
        text=lambda: (
            printable(" ".join(map("{}/{}".format, *both))) for both in zip(sentences, tags, strict=True)
        ),
    )


@tag.command(sort_key=0)
def train(
    file: File,
    /,
    *,
    method: Literal["crf", "hmm"] = "crf",
    column: str | None = None,
    l2: float = 0.2,
    test: Path | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Train a tagger.

    Args:
        file: CoNLL-U, a file with a word and its tags a line, or lines of word/tag.
        method: A CRF is more accurate, and an HMM trains at once.
        column: The column of the tags, from 1, or its name in CoNLL-U. By default upos, or the second.
        l2: The CRF's penalty on squared weights.
        test: Other tagged text, on which to measure the accuracy.
    """
    from markova.text import Tagger, read_tagged

    corpus, held = read_tagged(file, column=column), read_tagged(test, column=column) if test else None
    return _scored(Tagger.fit(*corpus, method=method, l2=l2), held)


@tag.command(sort_key=1)
def score(
    model: Path, file: File, /, *, column: str | None = None, outputs: Reporting = Reporting()
) -> Answer:
    """Score a tagger against the right tags.

    Args:
        model: A saved tagger.
        file: CoNLL-U, a file with a word and its tags a line, or lines of word/tag.
        column: The column of the tags, from 1, or its name in CoNLL-U. By default upos, or the second.
    """
    from markova.text import read_tagged

    return _scored(opened_model(model, "Tagger"), read_tagged(file, column=column))


def _scored(tagger: "Tagger", held: tuple[list[list[str]], list[list[str]]] | None) -> Answer:
    from markova.reports.tagger import by_tag, findings

    marked = tagger._marked(*held) if held else None
    table = by_tag(marked) if marked else tagger.summary()
    return Answer(
        headline=tagger._headline(),
        findings=findings(marked) if marked else [],
        tables={"By tag": table},
        json=lambda: {"method": tagger.method, "tags": tagger.tags} | (marked.figures() if marked else {}),
        rows=lambda: table,
        model=tagger,
        data=held,
    )
