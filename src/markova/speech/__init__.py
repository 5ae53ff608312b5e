"""Speech recognition with a small vocabulary. Names load on first use."""

from typing import TYPE_CHECKING

from markova import _lazily

if TYPE_CHECKING:
    from markova.speech.recognizer import Recognizer as Recognizer
    from markova.speech.scoring import word_errors as word_errors
    from markova.speech.transcripts import read_transcripts as read_transcripts

_HOMES = {
    "Recognizer": "speech.recognizer",
    "read_transcripts": "speech.transcripts",
    "word_errors": "speech.scoring",
}

__all__ = [*_HOMES]

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name
    __getattr__, __dir__ = _lazily(globals(), _HOMES, {})
