"""Running text as the words of a tagger's training data."""

import re
from collections.abc import Container

_PIECES = re.compile(r"\w(?:.*\w)?|\.\.+|--+|\S")
_CLITIC = re.compile(r"(.+?)(n['’]t|['’]\w{1,2})", re.IGNORECASE)


def words_of(text: str, known: Container[str]) -> list[str]:
    """Cut at white space. An unknown word then loses the punctuation at its ends, and a known clitic."""
    words = []
    for chunk in text.split():
        if chunk in known or chunk.isalnum():
            words.append(chunk)
            continue
        for piece in _PIECES.findall(chunk):
            clitic = None if piece in known else _CLITIC.fullmatch(piece)
            if words and piece == "." and f"{words[-1]}." in known and not chunk.startswith("."):  # Mr.
                words[-1] += "."
            else:
                words += (
                    clitic.groups() if clitic and clitic[2].lower().replace("’", "'") in known else [piece]
                )
    return words
