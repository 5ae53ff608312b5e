"""Tagged text: CoNLL-U, files with a word a line, and lines of word/tag."""

import re
from collections import Counter
from typing import NamedTuple

from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, as_path, read_text

_NAMED = {"lemma": 3, "upos": 4, "xpos": 5, "feats": 6, "deprel": 8}
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_SLASHED = re.compile(r"\S+/[^\s/]+")


class Tagged(NamedTuple):
    """Sentences, and a tag for each word."""

    sentences: list[list[str]]
    tags: list[list[str]]


def read_tagged(path: PathLike, *, column: int | str | None = None) -> Tagged:
    """Read CoNLL-U, a file with a word and its tags a line and blank lines between sentences, or word/tag.

    `column` says which has the tags, counting from 1: by default CoNLL-U's "upos", and otherwise the second.
    """
    return tagged_text(read_text(path), as_path(path).name, column)


def layout_of(text: str) -> str:
    """One of "conllu", "slashes" and "columns", as the first lines suggest."""
    head = _head(text)
    rows = [line.split() for line in head]
    if 2 * sum(
        len(row) >= 10 and bool(_ID.fullmatch(row[0])) and ("\t" in line or "_" in row)
        for row, line in zip(rows, head, strict=True)
    ) > len(rows):
        return "conllu"
    slashed = sum(bool(_SLASHED.fullmatch(word)) for row in rows for word in row)
    return "slashes" if slashed > 0.8 * sum(map(len, rows)) else "columns"


def tagged_text(text: str, name: str, column: int | str | None = None) -> Tagged:
    """`read_tagged`, from a file's text."""
    layout = layout_of(text)
    if layout == "slashes":
        return _slashes(text, name)
    is_conllu, tagged = layout == "conllu", Tagged([[]], [[]])
    widths = Counter(len(_cells(line)) for line in _head(text))
    place, width = (
        _place(column, is_conllu),
        10 if is_conllu else max(widths, key=widths.__getitem__, default=0),
    )
    for number, line in enumerate(text.split("\n"), 1):
        line = line.strip()
        cells = _cells(line)
        # In a column file, # may be a word. A comment does not fit the columns, or reads as CoNLL-U's do.
        if line.startswith("#") and (is_conllu or " = " in line or len(cells) != width):
            continue
        if not line or cells[0] == "-DOCSTART-":
            if tagged.sentences[-1]:
                tagged.sentences.append([])
                tagged.tags.append([])
            continue
        if len(cells) != width or place >= width:
            wanted = (
                f"the others have {width}" if place < width else f"the tags should be in column {place + 1}"
            )
            raise InputError(f"Line {number} of {name} has {counted(len(cells), 'column')}, but {wanted}.")
        if is_conllu and not cells[0].isdecimal():  # a token of several words, or an empty node
            if not _ID.fullmatch(cells[0]):
                raise InputError(
                    f"Line {number} of {name} must begin with a word's number, not {quoted(cells[0])}."
                )
            continue
        if is_conllu and cells[0] == "1" and tagged.sentences[-1]:
            tagged.sentences.append([])
            tagged.tags.append([])
        tagged.sentences[-1].append(cells[is_conllu].strip())
        tagged.tags[-1].append(cells[place].strip())
    if not tagged.sentences[0]:
        raise InputError(f"{name} has no tagged words.")
    return Tagged(*(rows if rows[-1] else rows[:-1] for rows in tagged))


def _head(text: str) -> list[str]:
    lines = (line.strip() for line in text[:20_000].split("\n")[:200])
    return [line for line in lines if line and not line.startswith(("#", "-DOCSTART-"))]


def _cells(line: str) -> list[str]:
    return line.split("\t") if "\t" in line else line.split()


def _place(column: int | str | None, is_conllu: bool) -> int:
    if column is None:
        return 3 if is_conllu else 1
    text = str(column).lower()
    if is_conllu and text in _NAMED:
        return _NAMED[text] - 1
    if not text.isdecimal() or int(text) < 2:
        raise InputError(
            f"column must be a number from 2, or in CoNLL-U a name such as 'xpos', not {quoted(column)}."
        )
    return int(text) - 1


def _slashes(text: str, name: str) -> Tagged:
    tagged = Tagged([], [])
    for number, line in enumerate(text.split("\n"), 1):
        if pairs := [word.rpartition("/") for word in line.split()]:
            words, _, tags = zip(*pairs, strict=True)
            if not all(words) or not all(tags):
                stray = next("".join(pair) for pair in pairs if not all(pair))
                raise InputError(f"Line {number} of {name} has {quoted(stray)}, which is not word/tag.")
            tagged.sentences.append(list(words))
            tagged.tags.append(list(tags))
    return tagged
