"""The user's names for states, symbols, actions and nodes, and their positions."""

import math
import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np

from markova.data.arrays import Array, Integers, frozen, untensored
from markova.data.errors import InputError, listed, quoted

_DIGITS = re.compile("([0-9]+)")


class Labels:
    """Distinct labels in a fixed order. `values` is int64 if all are integers, and objects otherwise."""

    def __init__(self, distinct: Sequence[Any] | Array) -> None:
        """Trusts its input: `Labels.of` is the door."""
        self.values = frozen(_label_array(distinct))

    @classmethod
    def of(cls, given: Any, count: int | None = None, noun: str = "state") -> "Labels":
        """Check a user's labels, of which there must be `count`. None stands for 0..count-1."""
        if given is None and count is not None:
            return cls(np.arange(count))
        given = untensored(given)
        if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
            raise InputError(f"The {noun}s must be a list of labels, not {quoted(given)}.")
        if isinstance(given, Labels):
            labels = given
        else:
            labels = cls(given.copy() if isinstance(given, np.ndarray) and given.ndim == 1 else list(given))
            labels._check_distinct(noun)
        if count is not None and len(labels) != count:
            raise InputError(f"There are {count:,} {noun}s but {len(labels):,} labels for them.")
        return labels

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values.tolist())

    def __getitem__(self, position: int | np.integer[Any]) -> Any:
        return self.values.item(int(position))

    def __contains__(self, label: object) -> bool:
        return self._position(label) >= 0

    def __repr__(self) -> str:
        return f"Labels({listed(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self.values,)

    @cached_property
    def is_range(self) -> bool:
        """Whether the labels are 0..n-1, and so equal their positions."""
        return self.values.dtype != object and np.array_equal(self.values, np.arange(len(self)))

    def index(self, label: Any, noun: str = "state") -> int:
        """The position of one label."""
        position = self._position(label)
        if position < 0:
            raise InputError(self.unknown(label, noun))
        return position

    def indices(self, labels: Any, noun: str = "state") -> Integers:
        """The positions of a collection of labels, or of a single one."""
        labels = untensored(labels)
        if labels in self or isinstance(labels, str) or not np.iterable(labels):
            labels = [labels]
        return np.array([self.index(label, noun) for label in labels], dtype=np.int64)

    def find(self, others: "Labels") -> Integers:
        """The position here of each of `others`, or -1."""
        if self.is_range and others.values.dtype != object:
            return np.where((others.values >= 0) & (others.values < len(self)), others.values, -1)
        return np.array([self._positions.get(label, -1) for label in others], dtype=np.int64)

    def take(self, positions: Integers) -> Array:
        """The labels at these positions, as an array of the same shape."""
        return positions.astype(np.int64, copy=False) if self.is_range else self.values.take(positions)

    def unknown(self, label: Any, noun: str = "state") -> str:
        """The message for a label that is not among these."""
        spelling = str(label).strip().casefold()
        alike = next((known for known in self if str(known).casefold() == spelling), None)
        hint = f"The {noun}s are {listed(self)}." if alike is None else f"Did you mean {quoted(alike)}?"
        return f"Unknown {noun} {quoted(label)}. {hint}"

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: position for position, label in enumerate(self)}

    def _position(self, label: Any) -> int:
        if getattr(label, "ndim", None) == 0:
            label = as_python(label) if isinstance(label, np.generic) else label.item()
        if self.is_range:
            whole = isinstance(label, Real) and 0 <= label < len(self) and label % 1 == 0  # type: ignore[operator]
            return int(label) if whole else -1
        try:
            return self._positions.get(label, -1)
        except TypeError:
            return -1

    def _check_distinct(self, noun: str) -> None:
        if self.values.dtype != object and np.diff(np.sort(self.values)).all():
            return
        try:
            positions = self._positions
        except TypeError as error:
            raise InputError(f"Each {noun} must be text, a number or a tuple of them ({error}).") from None
        if len(positions) == len(self) and are_texts(positions):
            return
        for position, label in enumerate(self):
            if is_missing(label):
                raise InputError(f"{quoted(label)} marks a missing value, so it cannot name a {noun}.")
            if positions[label] != position:
                raise InputError(f"The {noun} {quoted(label)} is given twice.")


def is_missing(label: Any) -> bool:
    """None, NaN, and pandas' NA and NaT."""
    if isinstance(label, float | np.floating):
        return math.isnan(label)
    return label is None or type(label).__name__ in ("NAType", "NaTType")


def are_texts(labels: Iterable[Any]) -> bool:
    """Whether there are labels, and all are plain text."""
    return set(map(type, labels)) == {str}


def as_python(values: Any) -> Any:
    """An array's or a scalar's `tolist`, which alone would make integers of times in nanoseconds."""
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] == "ns":
        coarse = values.astype(f"{values.dtype.kind}8[us]")
        values = coarse if np.array_equal(coarse, values, equal_nan=True) else values
    return values.tolist()


def natural_order(labels: Sequence[Any]) -> list[int]:
    """The positions that sort labels as people do: numbers by size, then text, with 'a2' before 'a10'."""
    keys: list[Any]
    if are_texts(labels):
        try:
            keys = [(_finite(label), label) for label in labels]
        except ValueError:
            keys = list(map("\0".join, zip(_padded(labels), labels, strict=True)))
    else:
        keys = [_mixed_key(label) for label in labels]
    return sorted(range(len(keys)), key=keys.__getitem__)


def by_label(values: Any, labels: Labels, noun: str = "state") -> Array | None:
    """A dict or pandas series from labels to numbers, in the labels' order with 0 for the rest; else None."""
    if not isinstance(values, Mapping) and not (hasattr(values, "items") and hasattr(values, "index")):
        return None
    spread = np.zeros(len(labels), dtype=object)
    for label, value in values.items():
        spread[labels.index(label, noun)] = value
    return spread


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _padded(texts: Sequence[str]) -> list[str]:
    """With zeros before every number. One pass over all is several times quicker than one over each."""
    pieces = _DIGITS.split("\0".join(map(str.replace, texts, repeat("\0"), repeat("\1"))))
    pieces[1::2] = map(str.zfill, pieces[1::2], repeat(20))
    return "".join(pieces).split("\0")


def _mixed_key(label: Any) -> tuple[Any, ...]:
    if isinstance(label, Real):
        return 0, label
    if isinstance(label, tuple):
        return 2, [_mixed_key(part) for part in label]
    return 1, _DIGITS.sub(lambda digits: digits[0].zfill(20), str(label)), str(label)


def _label_array(labels: Sequence[Any] | Array) -> Array:
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "i":
        return labels.astype(np.int64, copy=False)
    if are_texts(labels):
        return np.fromiter(labels, dtype=object, count=len(labels))
    plain = [as_python(label) if isinstance(label, np.generic) else label for label in labels]
    if all(type(label) is int and -(2**63) <= label < 2**63 for label in plain):
        return np.array(plain, dtype=np.int64)
    return np.fromiter(plain, dtype=object, count=len(plain))
