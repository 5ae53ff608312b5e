"""What was said: as words, and as a table of files and transcripts."""

import unicodedata
from collections.abc import Iterable, Mapping, Set
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from markova.data.errors import InputError, counted, listed, quoted
from markova.data.files import as_path
from markova.data.labels import is_missing

_FILES = ("file", "path", "audio", "recording", "filename", "file_name", "wav", "wav_filename")
_TEXTS = ("transcript", "text", "words", "word", "sentence", "transcription", "label")
_PUNCTUATION = ".,;:!?\"'()…“”‘’«»¿¡。，、！？"
_DASHES = "-\u2013\u2014"  # punctuation where they stand alone


def words_of(transcript: Any) -> list[str]:
    """The words of a text or a list, in lower case and without the punctuation around them."""
    if isinstance(transcript, list | tuple):
        return [word for part in transcript for word in words_of(part)]
    if not isinstance(transcript, str | Integral):
        problem = "missing" if is_missing(transcript) else quoted(transcript)
        raise InputError(
            f"A transcript must be text, but one is {problem}. For a recording of silence give ''."
        )
    words = unicodedata.normalize("NFC", str(transcript)).lower().replace("\u2019", "'").split()
    return list(filter(None, (word.strip(_PUNCTUATION) for word in words if word.strip(_DASHES))))


def transcripts_of(transcripts: Any, count: int) -> list[list[str]]:
    """The words of each of `count` recordings."""
    if isinstance(transcripts, Mapping | Set) or not isinstance(transcripts, Iterable | Integral):
        raise InputError(
            f"Transcripts must be a list in the recordings' order, not a {type(transcripts).__name__}."
        )
    given = [transcripts] if isinstance(transcripts, str | Integral) else list(transcripts)
    if len(given) != count:
        raise InputError(f"There are {counted(count, 'recording')} but {counted(len(given), 'transcript')}.")
    return list(map(words_of, given))


def read_transcripts(
    source: Any, *, audio: str | None = None, text: str | None = None
) -> tuple[list[Path], list[str]]:
    """The files and transcripts of a table, whose paths count from its own folder.

    `audio` and `text` name the columns, unless they are called "file" and "transcript" or the like. An empty
    transcript is a recording of silence.
    """
    from markova.data.tables import read_table

    table = read_table(source, wanted=[name for name in (audio, text) if name])
    files = table.column(audio) if audio else table.find(*_FILES)
    texts = table.column(text) if text else table.find(*_TEXTS)
    if files is None or texts is None:
        raise InputError(
            f"The table needs the columns 'file' and 'transcript', but has {listed(table.names)}. "
            "Rename them, or name them with audio and text."
        )
    folder = as_path(source).parent if isinstance(source, str | PathLike) else Path()
    paths = []
    for row, name in enumerate(files.text()):
        paths.append(folder / Path((name or "").replace("\\", "/")).expanduser())
        if not paths[-1].is_file():
            raise files.refuse(row, f"is not a file. Paths count from the folder {quoted(str(folder))}.")
    return paths, [words or "" for words in texts.text()]
