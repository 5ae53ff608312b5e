"""Pinyin with the characters that were meant, and how many of those an input method finds."""

from operator import eq
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import is_frame
from markova.data.errors import InputError, quoted

_COLUMNS = ("pinyin", "hanzi")


class Marked(NamedTuple):
    """Each run as it was typed, as it was meant, and as it came out."""

    typed: list[str]
    gold: list[str]
    found: list[str]

    def figures(self) -> dict[str, Any]:
        """A character is right if it stands in its own place."""
        right = sum(sum(map(eq, *both)) for both in zip(self.gold, self.found, strict=True))
        return {
            "characters": right / sum(map(len, self.gold)),
            "runs": sum(map(eq, self.gold, self.found)) / len(self.gold),
            "examples": len(self.gold),
        }


def as_examples(examples: Any) -> tuple[list[str], list[str]]:
    """What was typed and what was meant, from pairs, or a file or frame with the columns pinyin and hanzi."""
    if isinstance(examples, str | PathLike) or is_frame(examples):
        from markova.data.tables import read_table

        table = read_table(examples, wanted=_COLUMNS)
        examples = zip(*(table.column(name).text() for name in _COLUMNS), strict=True)
    pairs = list(examples) if np.iterable(examples) else [examples]
    for number, pair in enumerate(pairs):
        if not (
            isinstance(pair, tuple | list)
            and len(pair) == 2
            and all(isinstance(part, str) and part.strip() for part in pair)
        ):
            raise InputError(f"Example {number} must be pinyin and its characters, not {quoted(pair)}.")
    if not pairs:
        raise InputError("There are no examples to score.")
    return [typed for typed, _ in pairs], ["".join(gold.split()) for _, gold in pairs]
