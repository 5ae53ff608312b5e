"""`markova attribute`: share conversions among channels."""

from pathlib import Path
from typing import Literal

from markova.cli.answer import Answer
from markova.cli.options import File, Printing, items, options


@options("Output")
class Reporting(Printing):
    """The result is a table, so there is no model to save."""

    report: Path | None = None
    """Write a self-contained HTML report."""


def attribute(
    file: File,
    /,
    *,
    order: int = 1,
    path: str | None = None,
    conversions: str | None = None,
    failures: str | None = None,
    values: str | None = None,
    separator: str = ">",
    id: str | None = None,
    time: str | None = None,
    channel: str | None = None,
    goal: tuple[str, ...] = (),
    per: Literal["row", "id"] | None = None,
    date_format: str | None = None,
    outputs: Reporting = Reporting(),
) -> Answer:
    """Share conversions among marketing channels, by exact removal effects.

    Args:
        file: A table with a row a path or, with --id, an event log with a row a touch.
        order: How many of the last channels the next step depends on.
        path: The column of paths, such as "search > email".
        conversions: The column that counts or marks conversions.
        failures: The column that counts the journeys that did not convert.
        values: The column of what the conversions were worth.
        separator: What stands between the channels of a path.
        id: An event log's column of customers.
        time: Its column to sort by.
        channel: Its column of channels.
        goal: The value in that column that marks a conversion, in place of --conversions.
        per: Whether --conversions marks the row of a conversion, or says how each id's one journey ended.
        date_format: The spelling of the dates, such as %d/%m/%Y, where they read in two ways.
    """
    from markova.chain.attribution import attribution
    from markova.reports.attribution import findings, ranked, subtitle

    result = attribution(
        file,
        conversions,
        failures,
        values=values,
        order=order,
        separator=separator,
        path=path,
        id=id,
        time=time,
        channel=channel,
        goal=items(goal) or None,
        per=per,
        date_format=date_format,
    )
    return Answer(
        headline=f"Attribution: {subtitle(result)}",
        findings=findings(result),
        tables=ranked(result),
        json=lambda: {"order": order, **result.to_dict(as_series=False)},
        rows=lambda: result,
        model=result,
    )
