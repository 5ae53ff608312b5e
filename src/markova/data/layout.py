"""Where a table starts in a file, judged from its first rows."""

import unicodedata
from collections.abc import Sequence
from statistics import median_low

Rows = Sequence[Sequence[str]]


def name_key(name: object) -> str:
    """A column's name without what people vary: case, spaces, underscores and Unicode form."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", " ").split())


def named_row(rows: Rows, wanted: Sequence[str]) -> int | None:
    """The first row that holds all the wanted names."""
    keys = {name_key(name) for name in wanted}
    return next((at for at, row in enumerate(rows) if keys and keys <= set(map(name_key, row))), None)


def first_full_row(rows: Rows) -> int:
    """The first row that is about as full as most: what stands above it is a title or a note."""
    filled = {at: count for at, row in enumerate(rows) if (count := sum(bool(cell.strip()) for cell in row))}
    notes = [at for at in filled if is_note(rows[at][0])]
    if len(notes) < len(filled):
        for at in notes:
            del filled[at]
    if not filled:
        return 0
    usual = median_low(filled.values())
    # A matrix's header lacks its corner cell, and so does the header above row names.
    return next(
        at for at, count in filled.items() if count >= usual or 2 <= count == usual - 1 >= _edge(rows[at])
    )


def is_note(cell: str) -> bool:
    """Whether a row that starts with this cell is a comment, a code fence or Excel's separator line."""
    return cell.startswith(("# ", "##", "```", "sep="))


def _edge(row: Sequence[str]) -> int:
    """How many cells there are from the first filled one to the last."""
    places = [at for at, cell in enumerate(row) if cell.strip()]
    return places[-1] - places[0] + 1
