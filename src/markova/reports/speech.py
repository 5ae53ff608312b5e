"""The page of a `Recognizer`. Matplotlib loads only with the page, so that the findings alone are quick."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, percent
from markova.data.errors import InputError, counted, listed, quoted
from markova.reports.page import Block, Page, Plot, Section, Table
from markova.speech import audio
from markova.speech.features import FLOOR
from markova.speech.recognizer import Recognizer, Word
from markova.speech.scoring import WordErrors, word_errors
from markova.speech.transcripts import read_transcripts, transcripts_of

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

_MOST_BARS = 30
_SECONDS = 6.0  # of a recording that its picture shows


@dataclass
class Heard:
    """Recordings, the words heard in each, and what was said if that is known."""

    recordings: Sequence[Any]
    words: list[list[Word]]
    transcripts: Any = None

    @cached_property
    def texts(self) -> list[str]:
        """What was heard in each."""
        return [" ".join(word.word for word in own) for own in self.words]

    @cached_property
    def errors(self) -> WordErrors:
        """Against the transcripts."""
        return word_errors(self.transcripts, self.texts)

    def table(self, wrong: bool = False) -> "pl.DataFrame":
        """A row a recording; if `wrong`, only those with errors, the worst first."""
        files = [audio.name_of(recording, number) for number, recording in enumerate(self.recordings)]
        if self.transcripts is None:
            return frame_of({"file": files, "heard": self.texts})
        said = [" ".join(own) for own in transcripts_of(self.transcripts, len(files))]
        rows = frame_of(
            {"file": files, "said": said, "heard": self.texts, "errors": np.array(self.errors.errors)}
        )
        return (
            rows.filter(rows["errors"] > 0).sort("errors", descending=True, maintain_order=True)
            if wrong
            else rows
        )


def findings(recognizer: Recognizer, heard: Heard) -> list[str]:
    """How well it hears."""
    figures, pairs = heard.errors.figures(), heard.errors.confusions
    kinds = ", ".join(
        counted(figures[f"{kind}s"], kind) for kind in ("substitution", "deletion", "insertion")
    )
    said = [
        f"Word error is {percent(figures['word_error'])} on {counted(figures['words'], 'word')}: {kinds}.",
        f"It gets {figures['recordings_right']:,} of {counted(figures['recordings'], 'recording')} right.",
    ]
    swaps = Counter({pair: times for pair, times in pairs.items() if all(pair) and pair[0] != pair[1]})
    for (right, given), times in swaps.most_common(1):
        said.append(
            f"Its commonest confusion is {quoted(given)} for {quoted(right)}, {counted(times, 'time')}."
        )
    if unknown := sorted({word for word, _ in pairs if word} - set(recognizer.words)):
        said.append(f"It was never taught {listed(unknown)}.")
    return said


def page(recognizer: Recognizer, data: Any) -> Page:
    """Its words; with recordings, what it hears; with a table or (recordings, transcripts), its errors."""
    from markova.reports.classifier import confusion_plot
    from markova.reports.drawing import bar_plot

    words = recognizer.summary()
    rarest, shown = words.sort("examples", maintain_order=True).row(0), words.head(_MOST_BARS)
    said = [
        f"It learnt from {counted(int(words['examples'].sum()), 'spoken word')}; "
        f"the rarest, {quoted(rarest[0])}, came {counted(rarest[1], 'time')}."
    ]
    lengths = bar_plot(
        "durations", "How long each word lasts, in seconds", shown["word"], shown["seconds"].to_numpy()
    )
    sections = [Section("The words", [lengths, Table(words)])]
    if data is not None:
        heard = _heard(recognizer, data)
        longest = int(np.argmax([len(own) for own in heard.words]))
        blocks: list[Block] = [_alignment("alignment", heard, longest)]
        if heard.transcripts is None:
            blocks.append(Table(heard.table()))
        else:
            said = findings(recognizer, heard) + said
            errors: list[Block] = [
                confusion_plot(heard.errors.confusions, recognizer.words, ("Said", "Heard"))
            ]
            if any(heard.errors.errors):
                errors.append(Table(heard.table(wrong=True), "Recordings with errors", rows=50))
                if (worst := int(np.argmax(heard.errors.errors))) != longest:
                    blocks.append(_alignment("worst", heard, worst))
            sections.insert(0, Section("Its errors", errors))
        sections.insert(0, Section("What it hears", blocks))
    return Page("Speech recogniser", recognizer._headline(), said, sections)


def _heard(recognizer: Recognizer, data: Any) -> Heard:
    if isinstance(data, Heard):
        return data
    tabular = isinstance(data, str | PathLike) and Path(data).suffix.lower() in (
        ".csv",
        ".tsv",
        ".txt",
        ".xlsx",
        ".parquet",
    )
    data = read_transcripts(data) if tabular or hasattr(data, "columns") else data
    paired = isinstance(data, tuple) and len(data) == 2 and not audio.listed_recordings(data)[1]
    given = audio.listed_recordings(data[0] if paired else data)[0]
    if not given:
        raise InputError("There are no recordings to report on.")
    return Heard(given, recognizer._heard(given, False), data[1] if paired else None)


def _alignment(name: str, heard: Heard, number: int) -> Plot:
    recording, words = heard.recordings[number], heard.words[number]
    caption = "Darker is louder. Lines mark where each word heard starts and ends."
    if heard.transcripts is not None:
        caption += f" What was said: {quoted(heard.table()['said'][number])}."
    draw = partial(_draw_alignment, audio.spectrum(recording, number), words)
    return Plot(name, Path(audio.name_of(recording, number)).name, draw, caption, 3.0, wide=True)


def _draw_alignment(power: Any, words: list[Word], figure: "Figure") -> None:
    from markova.reports.drawing import COLOURS, INK, SHADES, short

    first = max(round((words[0].start - 0.5) / audio.FRAME), 0) if words else 0
    shown = power[first : first + round(_SECONDS / audio.FRAME)] if len(power) else np.zeros((1, audio.BANDS))
    decibels, axes = 10 * np.log10(shown / max(shown.max(), 1e-30) + FLOOR), figure.subplots()
    span = first * audio.FRAME, (first + len(shown)) * audio.FRAME
    axes.imshow(
        decibels.T,
        SHADES,
        vmin=-60,
        vmax=0,
        aspect="auto",
        origin="lower",
        extent=(*span, 0.5, audio.BANDS + 0.5),
        interpolation="none",
    )
    for word, start, end in words:
        if start < span[1]:
            axes.axvspan(start, min(end, span[1]), fill=False, edgecolor=COLOURS[5], linewidth=1.2)
            axes.text(
                (start + min(end, span[1])) / 2,
                audio.BANDS + 0.9,
                short(word, 10),
                ha="center",
                va="bottom",
                color=INK,
            )
    hertz = np.array([250, 500, 1000, 2000, 3000])
    low, high = np.log1p(np.array([audio.LOWEST, audio.HIGHEST]) / 700)  # the mel scale
    axes.set_yticks((np.log1p(hertz / 700) - low) / (high - low) * (audio.BANDS + 1), list(map(str, hertz)))
    axes.set(xlabel="Seconds", ylabel="Hertz", xlim=span)
    axes.grid(False)
