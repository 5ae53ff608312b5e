"""Turn values into codes: the position of each value's label, or -1 where it is missing."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

from markova.data.arrays import Array, Flags, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.labels import Labels, are_texts, as_python, is_missing, natural_order
from markova.data.parallel import map_parts, spans

_SMALL = 4096  # labels below this are found without first looking for the largest


def encode(values: Array, *, ordered: bool = True) -> tuple[Integers, Labels]:
    """Writable, contiguous int64 codes and their labels: in natural order, or any if not `ordered`.

    Integers that already are 0..n-1 come back without a copy, so do not write to the codes.
    """
    if values.dtype.kind == "f":
        return _encode_floats(values)
    if values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64):
        return _encode_integers(np.require(values, np.int64, ["C", "W"]))
    if values.dtype == "U1":  # characters, as in DNA: their code points are integers
        codes, points = encode(values.view(np.uint32))
        return tidy(codes, [chr(point) if point else "" for point in points], ordered=ordered)
    numbering: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(numbering.__getitem__, as_python(values)), np.int64, len(values))
    except TypeError as error:
        raise InputError(f"Each label must be text, a number or a tuple of them ({error}).") from None
    return tidy(codes, list(numbering), ordered=ordered)


def tidy(codes: Integers, found: Sequence[Any], *, ordered: bool = True) -> tuple[Integers, Labels]:
    """Finish codes into `found`, a list that may hold repeats and missing values."""
    distinct = list(dict.fromkeys(found))
    if not are_texts(distinct):
        distinct = [label for label in distinct if not is_missing(label)]
    labels, table = Labels(distinct), np.arange(len(distinct))
    if ordered:
        order = np.array(natural_order(distinct), np.int64)
        labels, table[order] = Labels(labels.values[order]), table.copy()
    if len(distinct) < len(found):
        positions = dict(zip(distinct, table.tolist(), strict=True))
        table = np.fromiter(map(positions.get, found, repeat(-1)), np.int64, len(found))
    return recode(codes, table), labels


def united(found: list[Labels]) -> Labels:
    """All the labels that several parts of the data found, in natural order."""
    if all(labels.values.dtype != object for labels in found):
        return Labels(np.unique(np.concatenate([labels.values for labels in found])))
    values = [label for labels in found for label in labels]
    if set(map(type, values)) == {int, float}:  # a part whose floats were all whole took them for integers
        values = list(map(float, values))
    return tidy(np.empty(0, np.int64), values)[1]


def recode(codes: Integers, table: Integers) -> Integers:
    """`table[codes]`, where -1 stays -1."""
    if codes.dtype == np.int64 and np.array_equal(table, np.arange(len(table))):
        return np.require(codes, requirements=["C", "W"])
    return look_up(np.require(codes, np.int64, ["C", "W"]), -1, np.append(-1, table).astype(np.int64))


def _encode_floats(values: Array) -> tuple[Integers, Labels]:
    present = ~np.isnan(values)
    numbers = values[present]
    codes = np.full(len(values), -1)
    # Integers turn into floats as soon as one of them is missing; their labels should not.
    if np.all(np.abs(numbers) < 2.0**53) and np.array_equal(numbers, np.rint(numbers)):
        codes[present], labels = _encode_integers(numbers.astype(np.int64))
        return codes, labels
    distinct, codes[present] = np.unique(numbers, return_inverse=True)
    return codes, Labels(distinct)


def _encode_integers(values: Integers) -> tuple[Integers, Labels]:
    low, seen = 0, occurring(values, 0, _SMALL)
    if seen is None:
        low, high = int(values.min()), int(values.max())
        if high - low > 4 * len(values):
            distinct, codes = np.unique(values, return_inverse=True)
            return codes, Labels(distinct)
        seen = occurring(values, low, high - low + 1)
        assert seen is not None
    labels = Labels(np.flatnonzero(seen) + low)
    return (values if labels.is_range else look_up(values, low, np.cumsum(seen) - 1)), labels


def occurring(values: Integers, low: int, size: int) -> Flags | None:
    """Which of low..low+size-1 occur, or None if something else does."""

    def mark(span: tuple[int, int]) -> Flags | None:
        seen = np.zeros(size, np.bool_)
        return seen if _mark(values[slice(*span)], low, seen) else None

    parts = map_parts(mark, spans(len(values), max(500_000, size), most=8))
    marked = [part for part in parts if part is not None]
    return np.logical_or.reduce(marked) if len(marked) == len(parts) else None


def look_up(values: Integers, low: int, table: Integers) -> Integers:
    """`table[values - low]`, on all cores."""
    codes = np.empty(len(values), np.int64)
    parts = [slice(*span) for span in spans(len(values), 500_000)]
    map_parts(lambda part: _gather(values[part], low, table, codes[part]), parts)
    return codes


@kernel
def _mark(values: Integers, low: int, seen: Flags) -> bool:
    size = np.uint64(len(seen))
    for step in range(len(values)):
        position = np.uint64(values[step] - low)
        if position >= size:
            return False
        seen[position] = True
    return True


@kernel
def _gather(values: Integers, low: int, table: Integers, codes: Integers) -> None:
    for step in range(len(values)):
        codes[step] = table[np.uint64(values[step] - low)]
