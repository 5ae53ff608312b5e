"""What a fit learns about the columns before it has a model. It is the same however the data is cut."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.columns import Column
from markova.data.encoding import recode, united
from markova.data.labels import Labels
from markova.data.parted import Parted
from markova.data.sequences import Sequences
from markova.hmm.observed import MOST_DISTINCT, sampled_steps
from markova.hmm.scattered import located

_KINDS = ("integer", "float", "text")  # a column is of the last kind that any of its parts is


class Profile(NamedTuple):
    """A column's values, in short."""

    stored: str  # one of _KINDS
    gaps: bool = False  # whether missing values may have turned its integers into floats
    integers: Floats | None = None  # the smallest of its values, if all are whole

    @property
    def kind(self) -> str:
        """text, float, integer or binary."""
        if self.integers is None or (self.stored == "float" and not self.gaps):
            return self.stored
        return "binary" if np.isin(self.integers, (0, 1)).all() else "integer"


def profiles(data: Sequences) -> tuple[Profile, ...]:
    """One for each column."""
    return Parted.of(data).parts.total(_profiles, _all_together)


def thinned(sequences: Sequences) -> Sequences:
    """Evenly spread steps, from which a family of emissions takes its shape. They know all the labels."""
    stride = sampled_steps(sequences.steps).step
    if stride == 1 and not isinstance(sequences, Parted):
        return sequences
    data = Parted.of(sequences)
    steps = np.arange(0, data.steps, stride)
    columns, covariates = (
        tuple(
            _Thinned(name, steps, "step {}".format, data=data, place=(group, at))
            for at, name in enumerate(names)
        )
        for group, names in (("columns", data.names), ("covariates", data.covariate_names))
    )
    return Sequences(columns, np.array([0, len(steps)]), covariates=covariates)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Thinned(Column):
    """Its cells are the numbers of its steps, whose values are fetched in the form that is asked for."""

    data: Parted
    place: tuple[str, int]

    def numbers(self) -> Floats:
        return self._numbers

    @cached_property
    def _numbers(self) -> Floats:
        found, order = self._fetched(_numbers)
        return np.concatenate(found)[order]

    @cached_property
    def _encoded(self) -> tuple[Integers, Labels]:
        found, order = self._fetched(_codes)
        labels = united([own for _, own in found])
        return np.concatenate([recode(codes, labels.find(own)) for codes, own in found])[order], labels

    def _fetched(self, read: Any) -> tuple[list[Any], Integers]:
        numbers, insides = zip(*located(self.data, self.cells), strict=True)
        return self.data.parts.each(partial(read, *self.place), insides), np.argsort(np.concatenate(numbers))


def _numbers(group: str, at: int, part: Sequences, steps: Integers) -> Floats:
    return getattr(part, group)[at].numbers()[steps] if part.steps else np.empty(0)


def _codes(group: str, at: int, part: Sequences, steps: Integers) -> tuple[Integers, Labels]:
    codes, labels = getattr(part, group)[at].encode() if part.steps else (steps, Labels([]))
    return codes[steps], labels


def _profiles(part: Sequences) -> tuple[Profile, ...]:
    return tuple(map(_profile, part.columns)) if part.steps else ()


def _all_together(parts: list[tuple[Profile, ...]]) -> tuple[Profile, ...]:
    return tuple(map(_together, zip(*filter(None, parts), strict=True)))


def _profile(column: Column) -> Profile:
    if column.kind == "text" or (column.kind == "float" and column.typed):
        return Profile(column.kind)
    numbers = column.numbers()
    if column.kind == "float" and not all(map(_is_whole, (numbers[:100], numbers))):
        return Profile("float")
    values = np.unique(numbers)
    seen = values[~np.isnan(values)]
    return Profile(column.kind, len(seen) < len(values), seen[:MOST_DISTINCT])


def _is_whole(numbers: Floats) -> bool:
    return bool((((numbers == np.floor(numbers)) & ~np.isinf(numbers)) | np.isnan(numbers)).all())


def _together(parts: tuple[Profile, ...]) -> Profile:
    stored = max((part.stored for part in parts), key=_KINDS.index)
    integers = [part.integers for part in parts if part.integers is not None]
    if len(integers) < len(parts):
        return Profile(stored)
    return Profile(
        stored, any(part.gaps for part in parts), np.unique(np.concatenate(integers))[:MOST_DISTINCT]
    )
