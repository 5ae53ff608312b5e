"""Pairs of sentences, and the cells in which a source word meets a target word."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike as Path
from markova.data.files import as_path, text_lines
from markova.data.parallel import spans
from markova.text.sentences import Sentences

MOST_WORDS = 1000  # in a sentence

Pair = tuple[list[str], list[str]]


class Side(NamedTuple):
    """The sentences of one language, end to end."""

    stems: Integers  # int32
    offsets: Integers


@dataclass(frozen=True, eq=False)
class Bitext:
    """Pair p has the cells `bounds[p]` to `bounds[p + 1]`: a row a source word, a column a target word."""

    source: Side
    target: Side

    @cached_property
    def bounds(self) -> Integers:
        """Where each pair's cells begin."""
        return np.append(0, np.cumsum(np.diff(self.source.offsets) * np.diff(self.target.offsets)))

    @cached_property
    def parts(self) -> list[tuple[int, int]]:
        """Spans of pairs with about as many cells each."""
        cuts = np.searchsorted(self.bounds, spans(int(self.bounds[-1]), 2**18, most=2**20))
        return list(map(tuple, cuts.tolist()))

    def keys(self, first: int, last: int) -> Integers:
        """Each cell of these pairs as its source stem times 2**32, plus its target stem."""
        keys = np.empty(self.bounds[last] - self.bounds[first], np.int64)
        _fill(self.source, self.target, first, last, keys)
        return keys

    def places(self, cells: Integers) -> tuple[Integers, Integers, Integers]:
        """Each cell's pair, and the positions of its source and its target word."""
        pairs = np.searchsorted(self.bounds, cells, side="right") - 1
        return pairs, *np.divmod(cells - self.bounds[pairs], np.diff(self.target.offsets)[pairs])


def as_sides(pairs: Any) -> tuple[Sentences, Sentences]:
    """The two sides of a list of pairs, each of token lists or of texts; or of a file of pairs."""
    if isinstance(pairs, str | PathLike):
        pairs = read_pairs(pairs)
    if not np.iterable(pairs):
        raise InputError(f"Expected a list of pairs (source, target), not {quoted(pairs)}.")
    sides: tuple[list[Any], list[Any]] = [], []
    for number, pair in enumerate(pairs):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(
                f"Item {number} is {quoted(pair)}, not a pair (source, target). Pass a list of pairs."
            )
        for side, sentence in zip(sides, pair, strict=True):
            side.append(sentence.split() if isinstance(sentence, str) else sentence)
    source, target = (
        replace(side, found=list(map(str, side.found))) for side in map(Sentences.of_lists, sides)
    )
    lengths = np.maximum(np.diff(source.offsets), np.diff(target.offsets))
    if lengths.max(initial=0) > MOST_WORDS:
        raise InputError(
            f"Pair {lengths.argmax()}, counting from 0, has a sentence of {lengths.max():,} words. "
            f"The limit is {MOST_WORDS:,}."
        )
    return source, target


def read_pairs(path: Path, target: Path | None = None) -> list[Pair]:
    """Read lines of "source ||| target", or with a tab between; or two files, line for line."""
    name, lines = as_path(path).name, text_lines(path)
    if target is not None:
        others = text_lines(target)
        if len(others) != len(lines):
            raise InputError(
                f"{name} has {counted(len(lines), 'line')}, but {as_path(target).name} has {len(others):,}."
            )
        return list(zip(map(str.split, lines), map(str.split, others), strict=True))
    separator, pairs = "|||" if any("|||" in line for line in lines[:100]) else "\t", []
    for number, line in enumerate(lines, 1):
        sides = line.split(separator) if line.strip() else ["", ""]
        if len(sides) != 2:
            raise InputError(
                f"Line {number} of {name} must be a sentence, then ||| or a tab, and then its translation."
            )
        pairs.append((sides[0].split(), sides[1].split()))
    return pairs


@kernel
def _fill(source: Side, target: Side, first: int, last: int, keys: Integers) -> None:
    cell = 0
    for pair in range(first, last):
        for row in range(source.offsets[pair], source.offsets[pair + 1]):
            for column in range(target.offsets[pair], target.offsets[pair + 1]):
                keys[cell] = (source.stems[row] << 32) | target.stems[column]
                cell += 1
