"""Running text as the words of a tagger's training data."""

import re
import unicodedata
from collections.abc import Container

_PIECES = re.compile(r"\w(?:.*\w)?|\.\.+|--+|\S")
_CLITIC = re.compile(r"(.+?)(n['’]t|['’]\w{1,2})", re.IGNORECASE)
_JOINER = "\u200d"


def words_of(text: str, known: Container[str]) -> list[str]:
    """Cut at white space. An unknown word then loses the punctuation at its ends, and a known clitic."""
    words = []
    for chunk in text.split():
        if chunk in known or chunk.isalnum():
            words.append(chunk)
            continue
        for piece in _pieces(chunk):
            clitic = None if piece in known else _CLITIC.fullmatch(piece)
            if words and piece == "." and f"{words[-1]}." in known and not chunk.startswith("."):  # Mr.
                words[-1] += "."
            else:
                words += (
                    clitic.groups() if clitic and clitic[2].lower().replace("’", "'") in known else [piece]
                )
    return words


def _pieces(chunk: str) -> list[str]:
    """Accents, vowel signs and an emoji's modifiers stay with the character before them."""
    if chunk.isascii():
        return _PIECES.findall(chunk)
    starts = [
        at for at in range(len(chunk)) if not at or not (chunk[at - 1] == _JOINER or _clings(chunk[at]))
    ]
    bases, bounds = "".join(chunk[at] for at in starts), [*starts, len(chunk)]
    return [chunk[bounds[found.start()] : bounds[found.end()]] for found in _PIECES.finditer(bases)]


def _clings(character: str) -> bool:
    is_skin_tone = "\U0001f3fb" <= character <= "\U0001f3ff"
    return unicodedata.category(character)[0] == "M" or character == _JOINER or is_skin_tone
