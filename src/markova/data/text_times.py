"""Text cells as times: numbers, or dates in the spellings that people use."""

from typing import TYPE_CHECKING

import polars as pl

from markova.data.arrays import Array
from markova.data.errors import quoted
from markova.data.forks import check_polars
from markova.data.text_numbers import is_absent, looks_numeric, parse_numbers, trimmed

if TYPE_CHECKING:
    from markova.data.columns import Column

_ISO = {
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    # Whole seconds come first, since Polars reads them several times quicker.
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$": "%Y-%m-%dT%H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$": "%Y-%m-%dT%H:%M:%SZ",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$": "%Y-%m-%dT%H:%M:%S%.fZ",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?$": "%Y-%m-%dT%H:%M:%S%.f",
}
_CLOCK = (
    r"(?:^|[ t,]+)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)? ?"
    r"(?:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?$"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = "^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
# Spellings that can be read in one way only, once their parts are joined by single spaces.
_CERTAIN = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d{4} [a-z]{3} \d\d?$": "%Y %b %d",
    r"^\d\d? [a-z]{3} \d{4}$": "%d %b %Y",
    r"^\d\d? [a-z]{3} \d\d$": "%d %b %y",
    r"^[a-z]{3} \d\d? \d{4}$": "%b %d %Y",
    r"^[a-z]{3} \d\d? \d\d$": "%b %d %y",
    r"^\d{4} \d\d?$": "%Y %m",
    r"^\d\d? \d{4}$": "%m %Y",
    r"^[a-z]{3} \d{4}$": "%b %Y",
    r"^[a-z]{3} \d\d$": "%b %y",
}
_LONG, _SHORT = r"^\d\d? \d\d? \d{4}$", r"^\d\d? \d\d? \d\d$"
_READINGS = {
    "day-first": {_LONG: "%d %m %Y", _SHORT: "%d %m %y"},
    "month-first": {_LONG: "%m %d %Y", _SHORT: "%m %d %y"},
    "year-first": {_SHORT: "%y %m %d"},
}
_HINT = "Give the spelling with date_format= (--date-format), such as '%d/%m/%Y' or '%m/%d/%Y'."


def parse_times(column: "Column", date_format: str | None) -> Array:
    """A column of text as numbers or datetime64, with NaN or NaT where it is empty."""
    check_polars()
    cells = column.text()
    if date_format is None:
        integers = cells.cast(pl.Int64, strict=False)
        if not integers.has_nulls():  # kept exact: nanosecond stamps do not fit a float
            return integers.to_numpy(writable=True)
        for pattern, spelling in _ISO.items():
            if cells.head(1).str.contains(pattern).any():
                dates = _dates(cells, spelling)
                if not dates.has_nulls() and dates.dt.year().ge(1000).all():
                    return dates.to_numpy()

    cells = trimmed(cells)
    cells = cells.set(is_absent(cells), None)
    if date_format is not None:
        try:
            dates = _dates(cells, date_format)
        except pl.exceptions.PolarsError:
            dates = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
        return _whole(column, cells, dates, f"does not match the date format {quoted(date_format)}.")
    if looks_numeric(cells.drop_nulls().head(100)).mean() == 1:
        return parse_numbers(column)
    return _any_spelling(column, cells)


def _any_spelling(column: "Column", cells: pl.Series) -> Array:
    text = cells.str.normalize("NFKC").str.to_lowercase()
    clock = _clock(text)
    days = _plain_days(text.str.replace(_CLOCK, ""))
    if (days == "").all():  # times of day alone
        days = days.replace("", "1970 1 1")
    certain = _matching(days, _CERTAIN)
    readings = {name: certain.fill_null(_matching(days, forms)) + clock for name, forms in _READINGS.items()}
    fewest = min(dates.null_count() for dates in readings.values())
    best = {name: dates for name, dates in readings.items() if dates.null_count() == fewest}
    # 13/01/24 could be in 2013, but that is a rival only if it brings the dates closer together.
    if "year-first" in best and any(_span(best["year-first"]) > _span(dates) for dates in best.values()):
        del best["year-first"]
    (name, dates), *rivals = best.items()
    times = _whole(column, cells, dates, f"is not a number, or a date like the others. {_HINT}")
    for other, rival in rivals:
        if not rival.equals(dates):
            raise column.refuse((rival != dates).arg_true()[0], f"could be {name} or {other}. {_HINT}")
    return times


def _plain_days(text: pl.Series) -> pl.Series:
    """'Fri, 5th January 2024' as '5 jan 2024', and a quarter as its first month."""
    text = text.str.replace(_WEEKDAY, "").str.replace(r"(\d)(st|nd|rd|th)\b", "$1")
    text = text.str.replace(_MONTH, " $1 ").str.replace(r"^(q[1-4])\W*(\d{4})$", "$2$1")
    text = text.str.replace_many(["q1", "q2", "q3", "q4"], [" 1", " 4", " 7", " 10"])
    return text.str.replace_all("[-/., 年月日]+", " ").str.strip_chars()


def _clock(text: pl.Series) -> pl.Series:
    """The time of day in UTC, or null where it is impossible."""
    hour, minute, second, hours, minutes = (
        pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for part in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    zone = (60 * hours + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    microseconds = (1e6 * (3600 * hour + 60 * (minute - zone) + second)).round().cast(pl.Int64)
    parts = text.str.extract_groups(_CLOCK).struct.unnest()
    return parts.select(pl.when(possible).then(microseconds.cast(pl.Duration("us")))).to_series()


def _matching(days: pl.Series, spellings: dict[str, str]) -> pl.Series:
    dates = pl.repeat(None, len(days), dtype=pl.Datetime("us"), eager=True)
    for pattern, spelling in spellings.items():
        fits = days.str.contains(pattern).fill_null(False)
        if fits.any():
            found = days.set(~fits, None)
            if "%d" not in spelling:  # a month stands for its first day
                found, spelling = found + " 1", spelling + " %d"
            dates = dates.fill_null(_dates(found, spelling))
    return dates


def _dates(cells: pl.Series, spelling: str) -> pl.Series:
    dates = cells.str.to_datetime(spelling, time_unit="us", strict=False, cache="%S" not in spelling)
    return dates.dt.replace_time_zone(None)


def _span(dates: pl.Series) -> float:
    ticks = dates.drop_nulls().cast(pl.Int64).to_numpy()
    return float(ticks.max() - ticks.min()) if len(ticks) else 0.0


def _whole(column: "Column", cells: pl.Series, dates: pl.Series, problem: str) -> Array:
    unread = dates.is_null() & cells.is_not_null()
    if unread.any():
        raise column.refuse(unread.arg_true()[0], problem)
    return dates.to_numpy()
