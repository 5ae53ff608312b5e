"""Data with a column a variable, and lists of edges, at the door."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Array, Floats, is_frame, library, untensored
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.graphical.variables import Named, declared

if TYPE_CHECKING:
    from markova.data.columns import Column
    from markova.data.tables import Table


def as_pairs(edges: Any, name: str) -> list[tuple[Any, Any]]:
    """Pairs of different variables, from a list, an array or a NetworkX graph."""
    edges = edges.edges() if callable(getattr(edges, "edges", None)) else untensored(edges)
    if isinstance(edges, str) or not np.iterable(edges):
        raise InputError(f"{name} must be pairs of variables, not {quoted(edges)}.")
    pairs = []
    for pair in edges.tolist() if isinstance(edges, np.ndarray) else edges:
        try:
            if not isinstance(pair, tuple | list) or len(pair) != 2 or len(set(pair)) != 2:
                raise TypeError
        except TypeError:
            raise InputError(
                f"Each of the {name} must join two different variables, unlike {quoted(pair)}."
            ) from None
        pairs.append((pair[0], pair[1]))
    return pairs


def observed(data: Any, names: Labels, states: Mapping[Any, Labels]) -> tuple[Named, Array]:
    """The variables, and their states with a row an observation and -1 where one is missing."""
    return _encoded(_table(data, names)[0], names, states, None)


def weighted(data: Any, names: Labels | None, states: Any, weight: str | None) -> tuple[Named, Array, Floats]:
    """The same with each row's weight, for these variables or for all columns."""
    (table, keys), known = _table(data, names), declared(states)
    counts = None if weight is None else table.column(weight)
    weights = np.ones(len(table)) if counts is None else counts.numbers().copy()
    if counts is not None and not (good := (weights >= 0) & (weights < np.inf)).all():
        raise counts.refuse(good.argmin(), "is no weight: that must be finite and not negative.")
    if not weights.any():
        raise InputError("Every row has weight 0.")
    if names is None:
        kept = [key for key, column in zip(keys, table.columns, strict=True) if column is not counts]
        names = Labels.of(kept, noun="variable")
    for name in known:
        names.index(name, "variable")
    variables, rows = _encoded(table, names, known, counts)
    return variables, rows[weights > 0], weights[weights > 0]


def _table(data: Any, names: Labels | None) -> "tuple[Table, list[Any]]":
    """The data's columns, and their names as the user has them."""
    from markova.data.columns import Column
    from markova.data.tables import Table, read_table

    data = untensored(data)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        data = {
            key: [row.get(key) for row in data] for key in dict.fromkeys(key for row in data for key in row)
        }
    elif isinstance(data, list | tuple | np.ndarray):
        cells = data if isinstance(data, np.ndarray) else np.array(data, object)
        if cells.ndim != 2:
            raise InputError(
                f"The data needs a row an observation and a column a variable, not the shape {cells.shape}."
            )
        positional = names is not None and not all(isinstance(name, int) for name in names)
        if positional and len(names or ()) != cells.shape[1]:
            raise InputError(
                f"The data has {cells.shape[1]:,} columns for {len(names or ()):,} variables. Name them."
            )
        data = dict(zip((names if positional else None) or range(cells.shape[1]), cells.T, strict=True))
    if not isinstance(data, Mapping):
        table = read_table(data, wanted=[str(name) for name in names or ()][:1], header=True)
        own = {str(key): key for key in data.columns} if is_frame(data) else {}
        return table, [own.get(name, name) for name in table.names]
    columns: list[Column] = []
    for key, values in data.items():
        if isinstance(values, str) or not np.iterable(values):
            values = [values]
        if not (library(values) in ("pandas", "polars") or isinstance(values, np.ndarray)):
            values = np.fromiter(untensored(values), object)
        if np.ndim(values) != 1 or (columns and len(values) != len(columns[0])) or not len(values):
            raise InputError(
                f"The column {quoted(key)} must be a flat list as long as the others, and not empty."
            )
        columns.append(Column(str(key), values, lambda row: f"row {row} of the data, counting from 0"))
    if not columns:
        raise InputError("The data has no columns.")
    return Table("The data", tuple(columns)), list(data)


def _encoded(
    table: "Table", names: Labels, known: Mapping[Any, Labels], skipped: "Column | None"
) -> tuple[Named, Array]:
    exact = dict(zip(table.names, table.columns, strict=True))
    unique, spelled = len(exact) == len(table.columns), set(map(str, names))
    rows, states, matched = np.full((len(names), len(table)), -1, np.int32), [], 0
    for place, name in enumerate(names):
        column = exact[str(name)] if unique and str(name) in exact else table.find(str(name))
        if column is None or column is skipped or (column.name != str(name) and column.name in spelled):
            if name not in known:
                raise InputError(
                    f"{table.source} has no column {quoted(name)}. Its columns are {listed(table.names)}. "
                    "If the variable is hidden, give its states with states=."
                )
            states.append(known[name])
            continue
        try:
            rows[place], own = _codes(column, known.get(name))
        except InputError as error:
            raise InputError(f"Variable {quoted(name)}: {error}") from None
        states.append(own)
        matched += 1
    if not matched:
        raise InputError(f"{table.source} has a column for none of the variables {listed(names)}.")
    return Named(names, states), np.ascontiguousarray(rows.T)


def _codes(column: "Column", states: Labels | None) -> tuple[Array, Labels]:
    """A sample's frame spells mixed labels as text, so those are also known by their spelling."""
    from markova.data.encoding import recode

    if states is not None and states.values.dtype == object and len(set(map(str, states))) == len(states):
        codes, found = column.encode()
        if ((places := Labels([str(state) for state in states]).find(found)) >= 0).all():
            return recode(codes, places), states
    return column.encode(states)
