"""`markova align`: train a word aligner, align and translate with it, and score it."""

from pathlib import Path
from typing import Any

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.options import STANDARD_INPUT, File, Outputs, Printing, opened_model
from markova.data.errors import counted

align = App("align", help="Align the words of translated sentences.")


@align.default
def apply(
    file: File = STANDARD_INPUT,
    target: Path | None = None,
    /,
    *,
    model: Path | None = None,
    threshold: float = 0.35,
    outputs: Printing = Printing(),
) -> Answer:
    """Align pairs of sentences, and print each pair's links as 0-0 1-2.

    Args:
        file: Lines of "source ||| target", or the source sentences. By default, standard input.
        target: The translations, line for line.
        model: A saved aligner. Without one, it learns from these pairs.
        threshold: The least probability of a link.
    """
    from markova.data.display import frame_of
    from markova.text import Aligner, read_pairs
    from markova.text.aligner.gold import pharaoh

    pairs = read_pairs(file, target)
    aligner: Aligner = opened_model(model, "Aligner") if model else Aligner.fit(pairs)
    links = aligner.align(pairs, threshold=threshold)

    def rows() -> Any:
        found = [
            (line, i, j, pair[0][i], pair[1][j])
            for line, (pair, own) in enumerate(zip(pairs, links, strict=True), 1)
            for i, j in own
        ]
        names = ("line", "source_position", "target_position", "source", "target")
        return frame_of({name: [row[at] for row in found] for at, name in enumerate(names)})

    return Answer(
        headline=f"Made {counted(sum(map(len, links)), 'link')} in {counted(len(pairs), 'pair')}.",
        json=lambda: {"links": links},
        rows=rows,
        text=lambda: map(pharaoh, links),
    )


@align.command(sort_key=0)
def train(
    file: File,
    target: Path | None = None,
    /,
    *,
    stem: int = 5,
    iterations: int = 4,
    gold: Path | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Train an aligner. --output writes its translation table.

    Args:
        file: Lines of "source ||| target", or the source sentences.
        target: The translations, line for line.
        stem: Words count as the same if so many first letters are. 0 keeps all apart.
        iterations: The HMM's steps of EM.
        gold: The right links of the first pairs, in Pharaoh's or NAACL's format.
    """
    from markova.text import Aligner, read_pairs
    from markova.text.aligner.gold import read_gold

    pairs, right = read_pairs(file, target), read_gold(gold) if gold else None
    aligner = Aligner.fit(pairs, stem=stem or None, iterations=iterations)
    figures = right.figures(aligner.align(pairs[: right.pairs])) if right else {}
    return Answer(
        headline=aligner._headline(),
        findings=_findings(figures),
        tables={"The commonest translations": aligner._preview()},
        json=lambda: {"fitting": aligner.fitting.figures(), **figures},
        rows=aligner.summary,
        model=aligner,
        data=pairs,
    )


@align.command(sort_key=1)
def score(
    model: Path, file: File, target: Path | None = None, /, *, gold: Path, outputs: Printing = Printing()
) -> Answer:
    """Score an aligner against the right links.

    Args:
        model: A saved aligner.
        file: Lines of "source ||| target", or the source sentences.
        target: The translations, line for line.
        gold: The right links of the first pairs, in Pharaoh's or NAACL's format.
    """
    from markova.data.display import frame_of
    from markova.text import read_pairs
    from markova.text.aligner.gold import read_gold

    aligner, right = opened_model(model, "Aligner"), read_gold(gold)
    figures = right.figures(aligner.align(read_pairs(file, target)[: right.pairs]))
    return Answer(
        headline=aligner._headline(),
        findings=_findings(figures),
        json=lambda: figures,
        rows=lambda: frame_of({name: [value] for name, value in figures.items()}),
    )


@align.command(sort_key=2)
def translate(
    model: Path,
    file: File = STANDARD_INPUT,
    /,
    *,
    language: Path | None = None,
    outputs: Printing = Printing(),
) -> Answer:
    """Translate word by word.

    Args:
        model: A saved aligner.
        file: Text with a sentence a line. By default, standard input.
        language: An n-gram model of the target language, saved or in ARPA.
    """
    from markova.cli.lm import opened_ngram
    from markova.data.display import frame_of, printable
    from markova.data.files import text_lines

    aligner, fluency = opened_model(model, "Aligner"), opened_ngram(language) if language else None
    lines = text_lines(file)
    texts = [aligner.translate(line, language=fluency) for line in lines]
    return Answer(
        headline=f"Translated {counted(len(lines), 'sentence')}.",
        json=lambda: {"translations": texts},
        rows=lambda: frame_of({"source": lines, "translation": texts}),
        text=lambda: map(printable, texts),
    )


def _findings(figures: dict[str, float]) -> list[str]:
    if not figures:
        return []
    return [
        "The alignment error rate is {error:.4f}: precision {precision:.3f}, recall {recall:.3f}.".format(
            **figures
        )
    ]
