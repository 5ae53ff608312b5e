"""Steps as numbered features, from the lists and dicts that python-crfsuite takes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.errors import InputError, quoted

ALL_ONES = np.empty(0)

_DEEPEST = 20  # dicts within dicts

Numbering = Callable[[Iterable[str]], Iterable[int]]


class Features(NamedTuple):
    """Sequences laid end to end. Step t has the features `starts[t]` to `starts[t + 1]`."""

    offsets: Integers  # int64, as is `starts`
    starts: Integers
    numbers: Integers  # int32; -1 for a feature that the model does not know
    values: Floats = ALL_ONES

    @classmethod
    def of_table(cls, numbers: Integers, offsets: Integers) -> "Features":
        """From a row of feature numbers a step."""
        return cls(offsets, np.arange(len(numbers) + 1) * numbers.shape[1], numbers.reshape(-1))

    def cut(self, values: Array) -> list[Array]:
        """Values of all steps, by sequence."""
        return [values[a:b] for a, b in pairwise(self.offsets.tolist())]


def as_sequences(data: Any) -> tuple[list[Any], bool]:
    """A list of sequences of steps, and whether `data` was a single one."""
    if isinstance(data, str | bytes | Mapping) or not np.iterable(data):
        raise InputError(f"Features must be a list of sequences of steps, not a {type(data).__name__}.")
    items = list(data)
    first = next((item for item in items if not isinstance(item, list | tuple) or len(item)), None)
    if isinstance(first, Mapping | set) or (isinstance(first, list | tuple) and isinstance(first[0], str)):
        return [items], True
    for number, item in enumerate(items):
        if isinstance(item, str | bytes | Mapping) or not np.iterable(item):
            raise InputError(
                f"Sequence {number} is {quoted(item)}. It must be a list of steps, "
                "and a step a list of strings or a dict."
            )
    return [item if type(item) is list else list(item) for item in items], False


def numbered(sequences: list[Any], numbering: Numbering) -> Features:
    """The features of these sequences, with each name turned into its number."""
    offsets = np.cumsum([0, *map(len, sequences)])
    steps = list(chain.from_iterable(sequences))
    if set(map(type, steps)) <= {list, tuple} and set(map(type, chain.from_iterable(steps))) <= {str}:
        starts = np.cumsum([0, *map(len, steps)])
        return Features(
            offsets, starts, np.fromiter(numbering(chain.from_iterable(steps)), np.int32, starts[-1])
        )
    values: list[float] = []
    ends = [0]

    def names() -> Iterator[list[str]]:
        for sequence in sequences:
            found: list[str] = []
            for step in sequence:
                _flatten(step, "", 0, found, values)
                ends.append(len(values))
            yield found

    def place(step: int) -> str:
        sequence = int(np.searchsorted(offsets, step, side="right")) - 1
        return f"Step {step - offsets[sequence]} of sequence {sequence}"

    try:
        numbers = np.fromiter(numbering(chain.from_iterable(names())), np.int32)
    except InputError as error:
        raise InputError(f"{place(len(ends) - 1)} {error}.") from None
    amounts = np.array(values, float)
    if not (fit := np.abs(amounts) < 1e100).all():
        step = int(np.searchsorted(ends, np.argmin(fit), side="right")) - 1
        raise InputError(
            f"{place(step)} has a feature with the value {amounts[np.argmin(fit)]}. Leave it out."
        )
    return Features(offsets, np.array(ends), numbers, ALL_ONES if (amounts == 1).all() else amounts)


def _flatten(step: Any, prefix: str, depth: int, names: list[str], values: list[float]) -> None:
    """{"word": "cat"} is the feature word:cat, {"length": 3} has a value, and nested names join with ":"."""
    if type(step) is not dict and not isinstance(step, Mapping):
        if not isinstance(step, list | tuple | set | frozenset) or not all(
            isinstance(name, str) for name in step
        ):
            raise InputError(f"holds {quoted(step)} where a list of strings or a dict belongs")
        names += [prefix + name for name in (step if isinstance(step, list | tuple) else sorted(step))]
        values += [1.0] * len(step)
        return
    if depth > _DEEPEST:
        raise InputError(f"nests dicts more than {_DEEPEST} deep, the limit")
    for key, value in step.items():
        if isinstance(value, str):
            names.append(f"{prefix}{key}:{value}")
            values.append(1.0)
        elif isinstance(value, float | int | np.bool_ | Real):
            if value:
                names.append(f"{prefix}{key}")
                values.append(value)  # type: ignore[arg-type]
        elif value is not None:
            _flatten(value, f"{prefix}{key}:", depth + 1, names, values)
