"""A user's labels as codes, and the transitions that they may not take."""

from itertools import chain
from typing import Any

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.encoding import encode, recode
from markova.data.errors import InputError, counted, quoted
from markova.data.labels import Labels


def label_rows(labels: Any, sequences: int, noun: str = "label") -> list[Any]:
    """The labels of each of so many sequences."""
    if isinstance(labels, str) or not np.iterable(labels):
        raise InputError(
            f"The {noun}s must be a list with a list of them for each sequence, not {quoted(labels)}."
        )
    rows = list(labels)
    if len(rows) != sequences:
        raise InputError(f"There are {counted(sequences, 'sequence')}, but {noun}s for {len(rows):,}.")
    return rows


def coded_labels(
    labels: Any, lengths: list[int], known: Labels | None = None, noun: str = "label"
) -> tuple[Integers, Labels]:
    """The codes of a label for each step of sequences of these lengths."""
    rows = [list(row) if np.iterable(row) else [row] for row in label_rows(labels, len(lengths), noun)]
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if len(row) != length:
            raise InputError(
                f"Sequence {number} has {counted(length, 'step')} but {counted(len(row), noun)}."
            )
    codes, found = encode(np.fromiter(chain.from_iterable(rows), object, sum(lengths)))
    if (codes < 0).any():
        sequence = np.searchsorted(np.cumsum(lengths), np.argmin(codes), side="right")
        raise InputError(f"Sequence {sequence} has a missing {noun}.")
    return (codes, found) if known is None else (recode(codes, known.indices(list(found), noun)), known)


def allowed_of(forbidden: Any, states: Labels) -> Flags:
    """Which label may follow which. The last row is the start's, and the last column the end's."""
    allowed = np.ones((len(states) + 1,) * 2, bool)
    for pair in forbidden if np.iterable(forbidden) else [forbidden]:
        if isinstance(pair, str) or not np.iterable(pair) or len(ends := list(pair)) != 2:
            raise InputError(f"forbidden must list pairs (from, to), not {quoted(pair)}.")
        allowed[tuple(-1 if end is None else states.index(end, "label") for end in ends)] = False
    return allowed


def breaks(codes: Integers, offsets: Integers, allowed: Flags) -> Flags:
    """The steps that a forbidden transition leads into, or that may not be last."""
    filled = np.diff(offsets) > 0
    before = np.roll(codes, 1)
    before[offsets[:-1][filled]] = -1
    broken, lasts = ~allowed[before, codes], offsets[1:][filled] - 1
    broken[lasts] |= ~allowed[codes[lasts], -1]
    return broken


def check_allowed(codes: Integers, offsets: Integers, allowed: Flags) -> None:
    """Refuse labels that take a forbidden transition."""
    if (broken := breaks(codes, offsets, allowed)).any():
        sequence = int(np.searchsorted(offsets, np.argmax(broken), side="right")) - 1
        step = np.argmax(broken) - offsets[sequence]
        raise InputError(f"The labels of sequence {sequence} take a forbidden transition at step {step}.")
