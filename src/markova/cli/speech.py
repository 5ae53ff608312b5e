"""`markova speech`: train a recogniser, recognise recordings with it, and score it."""

from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import App

from markova.cli.answer import Answer
from markova.cli.options import File, Outputs, Reporting, opened_model, options
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    from markova.speech import Recognizer

speech = App("speech", help="Recognise spoken words.")


@options("Reading the data")
class Manifest:
    """The options of `read_transcripts`."""

    audio: str | None = None
    """The column of audio files, if it is not called file, path or the like."""
    text: str | None = None
    """The column of transcripts, if it is not called transcript, text or the like."""


@speech.default
def recognize(
    model: Path, /, *files: Path, isolated: bool = False, outputs: Reporting = Reporting()
) -> Answer:
    """Print the words of each recording. --output and --json have their timings too.

    Args:
        model: A saved recogniser.
        files: Audio files.
        isolated: Each holds at most one word.
    """
    import polars as pl

    from markova.data.display import printable
    from markova.reports.speech import Heard

    if not files:
        raise InputError("Name the audio files after the model: markova speech MODEL FILE...")
    recognizer: Recognizer = opened_model(model, "Recognizer")
    heard, names = Heard(list(files), recognizer._heard(files, isolated)), list(map(str, files))
    timings = [(name, *word) for name, own in zip(names, heard.words, strict=True) for word in own]
    schema = {"file": pl.String, "word": pl.String, "start": pl.Float64, "end": pl.Float64}
    rows = pl.DataFrame(timings, schema, orient="row")
    prefixes = [f"{name}: " for name in names] if len(files) > 1 else [""]
    return Answer(
        headline=f"Heard {counted(len(rows), 'word')} in {counted(len(files), 'recording')}.",
        json=lambda: {"files": names, "transcripts": heard.texts, "timings": rows},
        rows=lambda: rows,
        model=recognizer,
        data=heard,
        text=lambda: (printable(prefix + text) for prefix, text in zip(prefixes, heard.texts, strict=True)),
    )


@speech.command(sort_key=0)
def train(
    file: File,
    /,
    *,
    states: int = 14,
    components: int = 4,
    language: Path | None = None,
    seed: int = 0,
    test: Path | None = None,
    columns: Manifest = Manifest(),
    outputs: Outputs = Outputs(),
) -> Answer:
    """Train a recogniser.

    Args:
        file: A table of audio files and their transcripts. Paths count from its folder.
        states: How many each word's model has.
        components: The most Gaussians in each state.
        language: An n-gram model of what is likely to be said, saved or as an ARPA file.
        seed: The seed of the variations that are added to the recordings.
        test: Another such table, on which to measure the word error.
    """
    from markova.data.files import is_saved_model
    from markova.speech import Recognizer, read_transcripts
    from markova.text import NGram

    given = read_transcripts(file, **vars(columns))
    held = read_transcripts(test, **vars(columns)) if test else None
    grams = None
    if language:
        grams = opened_model(language, "NGram") if is_saved_model(language) else NGram.read(language)
    recognizer = Recognizer.fit(*given, states=states, components=components, seed=seed)
    return _scored(recognizer.with_language(grams), held, False)


@speech.command(sort_key=1)
def score(
    model: Path,
    file: File,
    /,
    *,
    isolated: bool = False,
    columns: Manifest = Manifest(),
    outputs: Reporting = Reporting(),
) -> Answer:
    """Measure a recogniser's word error.

    Args:
        model: A saved recogniser.
        file: A table of audio files and their transcripts. Paths count from its folder.
        isolated: Each holds at most one word.
    """
    from markova.speech import read_transcripts

    return _scored(opened_model(model, "Recognizer"), read_transcripts(file, **vars(columns)), isolated)


def _scored(recognizer: "Recognizer", held: tuple[list[Path], list[str]] | None, isolated: bool) -> Answer:
    from markova.reports.speech import Heard, findings

    headline, words = recognizer._headline(), {"vocabulary": recognizer.words}
    if held is None:
        table = recognizer.summary()
        return Answer(
            headline=headline,
            tables={"Words": table},
            json=lambda: words,
            rows=lambda: table,
            model=recognizer,
        )
    heard = Heard(held[0], recognizer._heard(held[0], isolated), held[1])
    wrong = heard.table(wrong=True)
    return Answer(
        headline=headline,
        findings=findings(recognizer, heard),
        tables={"Recordings with errors": wrong} if len(wrong) else {},
        json=lambda: words | heard.errors.figures() | {"transcripts": heard.texts},
        rows=heard.table,
        model=recognizer,
        data=heard,
    )
