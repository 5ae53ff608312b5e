"""Journeys from a raw log with a row a touch: each conversion closes one, and what is left has failed."""

from typing import Any

import numpy as np

from markova.chain.attribution.journeys import CONVERSIONS, VALUES, Journeys, amounts, chosen, worth
from markova.data.arrays import Flags, Floats, Integers
from markova.data.columns import Column
from markova.data.errors import InputError, listed, quoted
from markova.data.grouping import from_long
from markova.data.labels import Labels
from markova.data.tables import Table


def from_log(
    table: Table,
    id: str,
    time: str | None,
    channel: str | None,
    conversions: str | None,
    goal: Any,
    values: str | None,
    per: str | None,
    date_format: str | None,
) -> Journeys:
    """The arguments are those of `attribution`."""
    if per not in (None, "row", "id"):
        raise InputError(f"per must be 'row' or 'id', not {quoted(per)}.")
    if goal is not None and (conversions is not None or per is not None):
        raise InputError("goal= marks the conversions, so it takes no conversions= or per=.")
    touched = chosen(table, channel, ("channel", "touchpoint", "source", "event"))
    marks = chosen(table, conversions, CONVERSIONS) if goal is None else touched
    if touched is None or marks is None:
        raise InputError(
            "Name the log's channels with channel= (--channel), and its conversions with conversions= "
            f"(--conversions) or goal= (--goal). {table.source} has {listed(table.names, most=30)}."
        )
    paid = chosen(table, values, VALUES)
    log = from_long(
        table, [touched, marks] + ([] if paid is None else [paid]), id, time, None, [], date_format
    )
    (codes, channels), offsets = log.columns[0].encode(), log.offsets
    if goal is None:
        converted = amounts(log.columns[1], blank_is_zero=True)
    else:
        reached = np.isin(codes, _goals(goal, channels))
        codes, converted = np.where(reached, -1, codes), reached.astype(float)
    gained = worth(None if paid is None else log.columns[2], converted, on_each=per != "id")
    if (blank := (codes < 0) & (converted == 0)).any():
        raise log.columns[0].refuse(np.argmax(blank), "names no channel. Fill it in, or remove the row.")

    last = np.zeros(len(codes), np.bool_)
    last[offsets[1:] - 1] = True
    if goal is None and _is_by_id(log.columns[1], converted, offsets, per):
        converted = converted * last
        if gained is not None:
            gained = _once(log.columns[2], gained, offsets) * last
    return _cut(codes, channels, last | (converted > 0), converted, gained)


def _goals(goal: Any, channels: Labels) -> list[int]:
    spelled = {str(label): label for label in channels}  # the command line knows only text
    goals = goal if isinstance(goal, list | set) else [goal]
    return [channels.index(spelled.get(str(label), label), "channel") for label in goals]


def _is_by_id(column: Column, converted: Floats, offsets: Integers, per: str | None) -> bool:
    if per == "row":
        return False
    lengths, firsts = np.diff(offsets), converted[offsets[:-1]]
    differs = converted != np.repeat(firsts, lengths)
    if per == "id" and differs.any():
        raise column.refuse(np.argmax(differs), "differs within its id, so it cannot say how the id ended.")
    if per is None and not differs.any() and firsts[lengths > 1].any():
        raise InputError(
            f"Column {quoted(column.name)} is the same on all rows of each id. Say per='id' (--per id) if it "
            "tells how the id's one journey ended, or per='row' if each marked row is a conversion."
        )
    return per == "id"


def _once(column: Column, values: Floats, offsets: Integers) -> Floats:
    """Each id's one value on all its rows. It may stand on one of them, or on several."""
    largest = np.repeat(np.maximum.reduceat(values, offsets[:-1]), np.diff(offsets))
    if (differs := (values > 0) & (values != largest)).any():
        raise column.refuse(np.argmax(differs), "differs within its id, which has one journey and one value.")
    return largest


def _cut(
    codes: Integers, channels: Labels, closes: Flags, converted: Floats, values: Floats | None
) -> Journeys:
    ends = np.flatnonzero(closes)
    offsets = np.append(0, np.cumsum(codes >= 0)[ends])
    conversions, touched = converted[ends], np.diff(offsets) > 0
    return Journeys(
        codes[codes >= 0],
        offsets,
        channels,
        conversions * touched,
        (conversions == 0).astype(float),
        None if values is None else values[ends],
        float(conversions[~touched].sum()),
    ).tidied()
