"""Sequences in plain text and FASTA."""

import re
from itertools import chain
from typing import Literal

import numpy as np
import polars as pl

from markova.data.arrays import Array, Integers
from markova.data.columns import Column
from markova.data.delimited import find_separator, head_lines
from markova.data.errors import InputError
from markova.data.layout import first_full_row, is_note
from markova.data.sequences import Sequences

Split = Literal["words", "characters"]


def is_fasta(text: str) -> bool:
    """Whether the first line that is neither blank nor a comment names a record."""
    return re.match(r"\s*(;.*\n\s*)*>[^,;\t\n]*(\n|[ |].*\n)\s*[A-Za-z*-]+[ \t]*(\n|$)", text) is not None


def has_header_row(text: str) -> bool:
    """Whether text that could be a sequence a line is a table: even columns under names of their own."""
    head = [line for line in head_lines(text) if line.strip()]
    separator = find_separator(head)
    if separator is None:
        return False
    rows = [[cell.strip() for cell in line.split(separator)] for line in head]
    names, *body = rows[first_full_row(rows) :]
    below = set(chain.from_iterable(body))
    return bool(body) and all(len(row) == len(names) for row in body) and not below & (set(names) - {""})


def read_fasta(text: str, name: str) -> Sequences:
    """A sequence a record, in capitals, named by the first word of its title."""
    preamble, *records = re.split(r"\n[ \t]*>", re.sub(r"\n;.*", "", f"\n{text}"))
    if preamble.strip() or not records:
        raise InputError(f"{name} is not FASTA: it must start with a line such as '>name'.")
    ids, parts = [], []
    for record in records:
        title, _, body = record.partition("\n")
        ids.append(next(iter(title.split()), ""))
        parts.append("".join(body.split()).upper())
    offsets = np.cumsum([0, *map(len, parts)])

    def where(step: int) -> str:
        record = _part_of(offsets, step)
        return f"position {step - offsets[record] + 1} of record {ids[record]!r} in {name}"

    letters = _characters("".join(parts))
    column, points = Column("", letters, where), letters.view(np.uint32)
    if (odd := ((points < ord("A")) | (points > ord("Z"))) & ~np.isin(points, list(b"*-."))).any():
        raise column.refuse(np.argmax(odd), "is not a letter of a FASTA sequence.")
    return Sequences((column,), offsets, single=len(ids) == 1, ids=np.array(ids, dtype=object))


def read_lines(text: str, name: str, split: Split | None) -> Sequences:
    """A sequence a line; or, if every line holds one word, one sequence."""
    if split not in (None, "words", "characters"):
        raise InputError(f"split must be 'words' or 'characters', not {split!r}.")
    lines = pl.Series([text]).str.split("\n").explode().str.normalize("NFC")
    stripped = lines.str.strip_chars()
    skipped = (stripped == "") | stripped.str.starts_with("```")
    numbers = (~skipped).arg_true().to_numpy() + 1
    lines, stripped = lines.filter(~skipped), stripped.filter(~skipped)
    if split is None:
        notes = next((at for at, line in enumerate(stripped) if not is_note(line)), 0)
        numbers, stripped = numbers[notes:], stripped[notes:]
    if stripped.is_empty():
        raise InputError(f"{name} is empty.")
    words = _words(stripped, split) if split != "characters" else None
    if split is None and len(stripped) == 1 and words is not None and len(words[0]) == 1:
        words, lines = None, stripped  # one unbroken run, such as ACGT...
    lengths = lines.str.len_chars() if words is None else words.list.len()
    starts = np.concatenate([[0], np.cumsum(lengths.to_numpy(), dtype=np.int64)])

    def where(step: int) -> str:
        return f"line {numbers[_part_of(starts, step)]} of {name}"

    if words is None:
        return Sequences((Column("", _characters("".join(lines)), where),), starts, single=len(lines) == 1)
    offsets = starts[[0, -1]] if lengths.max() == 1 else starts
    return Sequences((Column("", words.explode(), where, typed=True),), offsets, single=len(offsets) == 2)


def _words(lines: pl.Series, split: Split | None) -> pl.Series:
    """Lines cut at arrows, at a separator that most of them have, or else at spaces."""
    if split is None:
        head = lines.head(200)
        for arrow in ("->", "→", ">"):
            if 2 * head.str.contains(arrow, literal=True).sum() >= len(head):
                return lines.str.split(arrow)
        separator = find_separator(head.to_list())
        # Prose has commas too, but far fewer than it has spaces.
        if (
            separator
            and 3 * head.str.count_matches(separator, literal=True).sum() > head.str.count_matches(" ").sum()
        ):
            return lines.str.strip_chars_end(separator).str.split(separator)
    return lines.str.extract_all(r"\S+")


def _characters(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), "<U1")


def _part_of(offsets: Integers, step: int) -> int:
    return int(np.searchsorted(offsets, step, side="right")) - 1
