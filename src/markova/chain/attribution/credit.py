"""`attribution`: from journeys to a table of credit."""

from os import PathLike
from typing import Any, Literal

import numpy as np
import polars as pl

from markova.chain.attribution.event_logs import from_log
from markova.chain.attribution.journeys import Journeys, from_paths, from_table
from markova.chain.attribution.removal import removal_effects
from markova.data.arrays import Floats, as_count, is_frame
from markova.data.display import frame_of
from markova.data.errors import InputError
from markova.data.forks import check_polars
from markova.data.tables import read_table

MOST_ORDER = 32


class Attribution(pl.DataFrame):
    """A Polars frame with a row a channel. `mk.report` takes it."""

    kind = "Attribution"
    order: int | None = None
    journeys: Journeys | None = None  # what it was computed from; a frame derived from this one has none


def attribution(
    paths: Any,
    conversions: Any = None,
    failures: Any = None,
    *,
    values: Any = None,
    order: int = 1,
    separator: str = ">",
    path: str | None = None,
    id: str | None = None,
    time: str | None = None,
    channel: str | None = None,
    goal: Any = None,
    per: Literal["row", "id"] | None = None,
    date_format: str | None = None,
) -> Attribution:
    """Share conversions among channels by their removal effects (Anderl et al., 2016), exactly.

    The journeys make a chain whose state is the last `order` channels. A channel's removal effect is the
    share of conversions that is lost when reaching that channel ends a journey unconverted.

    Args:
        paths: Journeys, each a list of channels or text such as "a > b". Or a file or a frame: a table
            with a row a path or, with `id`, an event log with a row a touch.
        conversions: How many journeys along each path converted. For a table, the column's name.
        failures: How many did not. An event log needs none: touches that no conversion follows have failed.
        values: What each path's conversions were worth in all.
        order: How many of the last channels the next step depends on.
        separator: What stands between the channels of a path in text.
        path: A path table's column of paths.
        id: An event log's column of customers.
        time: Its column to sort by. Tied rows keep their order.
        channel: Its column of channels.
        goal: The value in `channel` that marks a conversion, or a list of them, in place of `conversions`.
        per: Whether `conversions` marks the "row" at which one happened, or says on every row of an "id"
            how its one journey ended. Needed only where a log reads both ways.
        date_format: The spelling of `time`, where it could be read in two ways.

    Returns:
        A frame of `channel`, `removal_effect`, `conversions`, and the conversions that the `first_touch`,
        `last_touch` and `linear` rules would give. With values, the same five for `value`.
    """
    check_polars()
    order = as_count(order, "order", 1)
    if order > MOST_ORDER:
        raise InputError(f"order is {order}; the limit is {MOST_ORDER}.")
    if not isinstance(separator, str) or not separator:
        raise InputError("separator must be some text, such as '>'.")
    if id is None and any(option is not None for option in (time, channel, goal, per, date_format)):
        raise InputError("An event log needs id= (--id), the column that says whose touch each row is.")
    if isinstance(paths, str | PathLike | pl.LazyFrame) or is_frame(paths):
        names = [
            name for name in (conversions, failures, values, path, id, time, channel) if name is not None
        ]
        if not all(isinstance(name, str) for name in names):
            raise InputError("With a table, conversions, failures and values are the names of its columns.")
        table = read_table(paths, wanted=names, header=True)
        if id is None:
            journeys = from_table(table, path, conversions, failures, values, separator)
        elif failures is not None or path is not None:
            raise InputError("id= reads an event log, which takes no path= or failures=.")
        else:
            journeys = from_log(table, id, time, channel, conversions, goal, values, per, date_format)
    elif id is not None or path is not None:
        raise InputError("path= and id= name the columns of a file or a frame.")
    else:
        journeys = from_paths(paths, conversions, failures, values, separator)
    result = Attribution(_credit(journeys, order))
    result.order, result.journeys = order, journeys
    return result


def _credit(journeys: Journeys, order: int) -> pl.DataFrame:
    if not journeys.conversions.any():
        raise InputError("No journey converted after a touch, so there is nothing to share out.")
    gains = [journeys.conversions] + ([] if journeys.values is None else [journeys.values])
    effects = removal_effects(journeys, np.column_stack(gains), order)
    columns: dict[str, Any] = {"channel": journeys.channels.values}
    for gain, effect, name, tail in zip(
        gains, effects.T, ("conversions", "value"), ("", "_value"), strict=False
    ):
        columns[f"removal_effect{tail}"] = effect
        columns[name] = gain.sum() * effect / (effect.sum() or 1)
        columns |= {f"{rule}{tail}": credit for rule, credit in _rules_of_thumb(journeys, gain).items()}
    return frame_of(columns)


def _rules_of_thumb(journeys: Journeys, gain: Floats) -> dict[str, Floats]:
    codes, offsets, size = journeys.codes, journeys.offsets, len(journeys.channels)
    lengths = np.diff(offsets)
    return {
        "first_touch": np.bincount(codes[offsets[:-1]], gain, size),  # type: ignore[dict-item]
        "last_touch": np.bincount(codes[offsets[1:] - 1], gain, size),  # type: ignore[dict-item]
        "linear": np.bincount(codes, np.repeat(gain / lengths, lengths), size),  # type: ignore[dict-item]
    }
