"""Which column of a table plays which role, and the sequences that follow from that."""

from collections.abc import Sequence
from typing import NamedTuple

from markova.data.errors import InputError, listed
from markova.data.grouping import from_long, from_wide
from markova.data.sequences import Sequences
from markova.data.tables import Table


class Roles(NamedTuple):
    """The options of `read_sequences` that name columns."""

    values: list[str]
    id: str | None
    time: str | None
    steps: str | Sequence[str] | None
    weight: str | None
    covariates: list[str]
    date_format: str | None

    @property
    def hints(self) -> list[str]:
        """The names by which to find the header."""
        steps = self.steps.split(":") if isinstance(self.steps, str) else list(self.steps or ())
        return self.values + self._others + [str(name) for name in steps if name != ""]

    def settled(self, table: Table) -> "Roles":
        """With the values' column named, if it was left out because it is the only one."""
        if self.values or self.steps is not None:
            return self
        return self._replace(values=[_only_column(table, self._others)])

    def needed(self, table: Table) -> list[str]:
        """The table's own names of the columns that are read."""
        if self.steps is not None:
            return table.names
        return list(dict.fromkeys(table.column(name).name for name in self.settled(table).hints))

    def sequences(self, table: Table) -> Sequences:
        """The table's rows, grouped and sorted."""
        if self.steps is not None:
            return from_wide(table, self.steps, self.id, self.weight, self.covariates)
        columns = [table.column(name) for name in self.settled(table).values]
        return from_long(table, columns, self.id, self.time, self.weight, self.covariates, self.date_format)

    @property
    def _others(self) -> list[str]:
        return [name for name in (self.id, self.time, self.weight) if name is not None] + self.covariates


def _only_column(table: Table, roles: list[str]) -> str:
    taken = [table.column(name) for name in roles]
    left = [column for column in table.columns if column not in taken]
    if len(left) > 1:
        left = [column for column in left if column.text().str.strip_chars().str.len_bytes().sum()]
    if len(left) == 2 and table.has_header and left[0].name == "column 1":
        left = left[1:]  # the row numbers that pandas and R write
    if len(left) != 1:
        raise InputError(
            f"Say which column holds the values with value= (--value), or give steps='first:last' (--steps) "
            f"if each row is a sequence. {table.source} has the columns {listed(table.names, most=30)}."
        )
    return left[0].name
