"""The commonest large file, plain integers and recurring words without quotes, parsed in one strict pass."""

import mmap
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from markova.data.arrays import Array, Flags, Integers
from markova.data.compiled import kernel, signed
from markova.data.parallel import map_parts
from markova.data.words import coded_words, spelled_words, whole_lines

_NEWLINE, _RETURN, _QUOTE, _MINUS, _ZERO = b'\n\r"-0'
_ONE, _TEN, _MOST_DIGITS = np.uint64(1), np.uint64(10), 18
_PADDING = np.frombuffer(b"\n" * 9, np.uint8)  # ends the last line, and lets eight bytes be read anywhere


def scanned_rows(
    source: Path | bytes, start: int, separator: str, schema: dict[str, Any]
) -> pl.DataFrame | None:
    """The rows from byte `start` on, as Int64 and Categorical columns; None if any cell is neither."""
    raw: Any = source
    if isinstance(source, Path):
        with source.open("rb") as stream:
            raw = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    parts = [np.frombuffer(part, np.uint8) for part in whole_lines(raw, start, size=2**19)]
    ends = np.cumsum([0, *map_parts(_count_lines, parts)])
    if 2 * len(schema) * ends[-1] > len(raw) + 1:  # too few bytes for so many cells
        return None
    whole = np.array([kind == pl.Int64 for kind in schema.values()])
    numbers, codes = (
        np.empty((whole.sum(), ends[-1]), np.int64),
        np.empty(((~whole).sum(), ends[-1]), np.int32),
    )
    stops = np.isin(np.arange(256), [ord(separator), _NEWLINE, _RETURN, _QUOTE])  # the bytes that end a word

    def scan(at: int) -> list[list[str]]:
        text, (low, high) = np.concatenate([parts[at], _PADDING]), ends[at : at + 2]
        edges, found = np.empty((len(codes), high - low, 2), np.uint32), []
        if not _scan(text, ord(separator), stops, whole, low, numbers, edges):
            raise ValueError
        for own, places in zip(codes, edges, strict=True):
            own[low:high], spelled = coded_words(text, places, expected=1000)
            found.append(spelled_words(spelled))
        return found

    try:
        words = map_parts(scan, range(len(parts)))
    except ValueError:  # or text that is not UTF-8
        return None
    integers, texts = iter(numbers), zip(codes, zip(*words, strict=True), strict=True)
    return pl.DataFrame(
        [
            pl.Series(name, next(integers)) if kind == pl.Int64 else _joined(name, kind, ends, *next(texts))
            for name, kind in schema.items()
        ]
    )


def _joined(name: str, kind: Any, ends: Integers, codes: Integers, words: tuple[list[str], ...]) -> pl.Series:
    """One column from parts that each numbered their own words."""
    for at, first in enumerate(np.cumsum([0, *map(len, words[:-1])]).tolist()):
        codes[ends[at] : ends[at + 1]] += first
    return pl.Series(name, [word for part in words for word in part], kind).gather(codes.view(np.uint32))


@kernel
def _count_lines(text: Array) -> int:
    count = np.int32(text[-1] != _NEWLINE)
    for at in range(len(text)):
        count = np.int32(count + np.int32(text[at] == _NEWLINE))
    return int(count)


@kernel(borrow=True)
def _scan(
    text: Array, separator: int, stops: Flags, whole: Flags, first: int, numbers: Integers, edges: Array
) -> bool:
    """Fill `numbers` from row `first` on, and note where each word starts and stops."""
    at = np.uint64(0)
    for row in range(edges.shape[1]):
        number = word = np.uint64(0)
        for column in range(len(whole)):
            start = at
            if whole[column]:
                sign = 1 - 2 * signed(text[at] == _MINUS)
                start = at = at + np.uint64(sign < 0)
                value = np.uint64(0)
                while np.uint64(text[at]) - np.uint64(_ZERO) < _TEN:
                    value = value * _TEN + (np.uint64(text[at]) - np.uint64(_ZERO))
                    at += _ONE
                if (at - start > _MOST_DIGITS) | (
                    (text[start] == _ZERO) & ((sign < 0) | (at > start + _ONE))
                ):
                    return False
                numbers[number, np.uint64(first + row)] = sign * signed(value)
                number += _ONE
            else:
                while not stops[text[at]]:
                    at += _ONE
                edges[word, row, 0], edges[word, row, 1] = start, at
                word += _ONE
            if at == start:
                return False
            ending = separator
            if column == len(whole) - 1:
                at, ending = at + np.uint64(text[at] == _RETURN), _NEWLINE
            if text[at] != ending:
                return False
            at += _ONE
    return True
