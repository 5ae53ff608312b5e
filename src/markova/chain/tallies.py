"""Add up what a chain counts in each part of the data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from markova.data.arrays import Integers
from markova.data.columns import Column
from markova.data.labels import Labels
from markova.data.parted import Parted
from markova.data.sequences import Sequences

R = TypeVar("R")

_NONE = np.empty(0, np.int64)


class Coded(NamedTuple):
    """A part as codes. One sequence that is cut into parts has its memory carried over each cut."""

    data: Sequences
    codes: Integers
    end: int | None  # the state that closes its sequences, unless they go on in the next part
    carried: int = 0  # how many of the first steps belong to earlier parts


def tallied(
    data: Parted,
    states: Labels,
    memory: int,
    end: int | None,
    count: Callable[[Coded], R],
    add: Callable[[list[R]], R],
) -> R:
    """The sum of `count` over the parts, where a step depends on `memory` steps before it."""
    parts = len(data.parts)
    befores, ends = [_NONE] * parts, [end] * parts
    if data.single and parts > 1:
        befores = list(_carried(data.parts.each(partial(_tail, states, memory)), memory))
        ends = [end if at == parts - 1 else None for at in range(parts)]
    return data.parts.total(partial(_count, states, count), add, befores, ends)


def _tail(states: Labels, memory: int, part: Sequences) -> Integers:
    return part.encode(states)[0][max(part.steps - memory, 0) :].copy()


def _carried(tails: list[Integers], memory: int) -> Iterator[Integers]:
    before = _NONE
    for tail in tails:
        yield before
        before = np.append(before, tail)[max(len(before) + len(tail) - memory, 0) :]


def _count(
    states: Labels, count: Callable[[Coded], R], part: Sequences, before: Integers, end: int | None
) -> R:
    codes = part.encode(states)[0]
    if not len(before):
        return count(Coded(part, codes, end))
    codes = np.append(before, codes)
    column = Column("", codes, lambda step: part.where(max(step - len(before), 0)))
    return count(Coded(Sequences((column,), np.array([0, len(codes)]), True), codes, end, len(before)))
