"""The columns of a table of outcomes or of a log: which plays which role, and their cells as codes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.columns import Column
from markova.data.encoding import recode
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels, natural_order
from markova.data.layout import name_key
from markova.data.tables import Table, read_table
from markova.engines.keys import Keys

NAMES = {
    "state": ("state", "from", "from_state", "current_state", "source", "observation", "s"),
    "action": ("action", "decision", "choice", "a"),
    "next": ("next", "next_state", "to", "to_state", "new_state", "target", "next_observation", "s'"),
    "probability": ("probability", "prob", "chance", "p"),
    "reward": ("reward", "rewards", "r"),
    "cost": ("cost", "costs"),
    "terminated": ("terminated", "done"),
    "episode": ("episode", "episode_id"),
    "step": ("step", "time", "t"),
}
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False)


class Roles(NamedTuple):
    """A table, and the caller's names for some of its columns."""

    table: Table
    names: Mapping[str, str]

    def find(self, role: str) -> Column | None:
        """The column that plays this role, if any."""
        if role in self.names:
            return self.table.column(self.names[role])
        column = self.table.find(*NAMES[role])
        return None if any(column is self.table.column(name) for name in self.names.values()) else column

    def column(self, role: str) -> Column:
        """The column that plays this role."""
        column = self.find(role)
        if column is None:
            raise InputError(
                f"{self.table.source} has no column {quoted(role)}. Its columns are "
                f'{listed(self.table.names)}. Say which it is with columns={{"{role}": ...}} (--{role}).'
            )
        return column

    def pay(self) -> tuple[Column, bool]:
        """The column of rewards or of costs, and whether it is costs."""
        named = [role for role in ("reward", "cost") if role in self.names]
        found = named or [role for role in ("reward", "cost") if self.find(role) is not None] or ["reward"]
        if len(found) > 1:
            raise InputError(
                f"{self.table.source} has rewards and costs. Pick one with columns= (--reward or --cost)."
            )
        return self.column(found[0]), found[0] == "cost"

    def flags(self, role: str) -> Flags:
        """A column of true and false, where an empty cell or no column at all is false."""
        column = self.find(role)
        if column is None:
            return np.zeros(len(self.table), np.bool_)
        codes, found = column.groups()
        truths = [_TRUTHS.get(str(label).casefold()) for label in found]
        if None in truths:
            raise column.refuse(np.argmax(codes == truths.index(None)), "is neither true nor false.")
        return np.array([*truths, False], np.bool_)[codes]


def as_roles(
    source: Any, names: Mapping[str, str] | None, order: Sequence[str], raw: bytes | None = None
) -> Roles:
    """A path, a frame, a dict of columns, or rows as dicts or as tuples in this `order`."""
    if not isinstance(names, Mapping | None):
        raise InputError(f'columns must be a dict such as {{"state": "town"}}, not {quoted(names)}.')
    names = dict(names or {})
    for role in names:
        if role not in NAMES:
            raise InputError(f"The keys of columns are among {listed(NAMES, most=9)}, not {quoted(role)}.")
    if isinstance(source, Table):
        return Roles(source, names)
    if isinstance(source, list | tuple | np.ndarray):
        source = _by_column(source, order)
    if not isinstance(source, Mapping):
        wanted = [*names.values()] or ["action"]
        return Roles(read_table(source, wanted=wanted, spaces=True, raw=raw), names)
    for name, cells in source.items():
        if isinstance(cells, str | Mapping) or not np.iterable(cells):
            raise InputError(f"The column {quoted(name)} must be a list of cells, not {quoted(cells)}.")
    columns = [Column(str(name), _cells(cells), _where) for name, cells in source.items()]
    if len({len(column) for column in columns}) != 1 or not len(columns[0]):
        raise InputError("The table must have rows, and as many in each column.")
    return Roles(Table("The table", tuple(columns)), names)


def shared_codes(columns: list[Column], given: Any) -> tuple[list[Integers], Labels]:
    """Codes into one list of states for several columns."""
    if given is not None:
        labels = Labels.of(given)
        return [column.encode(labels)[0] for column in columns], labels
    codes, found = zip(*(column.encode() for column in columns), strict=True)
    if all(labels.values.dtype != object for labels in found):
        distinct = Keys.distinct(np.concatenate([labels.values for labels in found]))
        tables = [np.searchsorted(distinct, labels.values) for labels in found]
        return list(map(recode, codes, tables)), Labels(distinct)
    if all(column.typed or not isinstance(column.cells, np.ndarray) for column in columns):
        # One word such as "end" makes a whole column text, and its 7 is still the other column's 7.
        found = tuple(Labels([*map(str, own)]) if own.values.dtype != object else own for own in found)
    names = [*dict.fromkeys(label for labels in found for label in labels)]
    labels = Labels([names[position] for position in natural_order(names)])
    return [recode(own, labels.find(part)) for own, part in zip(codes, found, strict=True)], labels


def action_codes(column: Column, given: Any) -> tuple[Integers, Labels]:
    """Codes into the actions."""
    codes, labels = column.encode(None if given is None else Labels.of(given, noun="action"), "action")
    if not len(labels):
        raise InputError(f"The column {quoted(column.name)} names no action.")
    # In a log, a slip of the pen would pass for a new action, seen once and perhaps lucky.
    spellings: dict[str, Any] = {}
    for position, label in enumerate(labels) if column.typed and given is None else ():
        other = spellings.setdefault(name_key(label).rstrip("."), label)
        if other != label and len(str(label)) > 1:
            raise column.refuse(
                np.argmax(codes == position),
                f"looks like another spelling of {quoted(other)}. Use one, or list both with actions=.",
            )
    return codes, labels


def require(
    column: Column, sound: Flags, what: str, state: Integers | None = None, labels: Labels | None = None
) -> None:
    """Refuse the first cell that is not `sound`, with its state if that is known."""
    if not sound.all():
        row = np.argmin(sound)
        owner = "" if state is None or labels is None else f", for state {quoted(labels[state[row]])}"
        raise column.refuse(row, f"must be {what}{owner}.")


def _by_column(rows: Any, order: Sequence[str]) -> dict[str, Any]:
    if len(rows) and all(isinstance(row, Mapping) for row in rows):
        return {
            name: [row.get(name) for row in rows] for name in dict.fromkeys(k for row in rows for k in row)
        }
    for number, row in enumerate(rows):
        if not isinstance(row, list | tuple | np.ndarray) or len(row) not in (len(order) - 1, len(order)):
            raise InputError(
                f"Row {number} must be ({', '.join(order[:-1])}) with an optional {order[-1]}, "
                f"not {quoted(row)}."
            )
    return {name: [row[at] if at < len(row) else None for row in rows] for at, name in enumerate(order)}


def _cells(cells: Any) -> Floats:
    return cells if isinstance(cells, np.ndarray) and cells.ndim == 1 else np.fromiter(cells, object)


def _where(row: int) -> str:
    return f"row {row}, counting from 0"
