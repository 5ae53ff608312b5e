"""Edge lists in files and frames."""

import re
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.pagerank.edges import Edges
from markova.chain.pagerank.integer_pairs import read_pairs
from markova.data.columns import Column
from markova.data.errors import InputError, listed, quoted
from markova.data.files import is_folder, read_bytes, suffix

if TYPE_CHECKING:
    from markova.data.tables import Table

_SOURCES = ("source", "from", "src", "FromNodeId", "origin")
_TARGETS = ("target", "to", "dst", "ToNodeId", "destination")
_HEADER = re.compile(
    rf'(?:[#%].*\n)*"?(?:{"|".join(_SOURCES)})"?[ \t,;]"?(?:{"|".join(_TARGETS)})"?\r?\n'.encode(),
    re.IGNORECASE,
)


def read_edges(
    graph: Any, source: str | None, target: str | None, weight: str | bool | None, header: bool | None
) -> Edges:
    """The edges of a table. The arguments are those of `pagerank`."""
    wanted = [name for name in (source, target, weight) if isinstance(name, str)]
    raw = read_bytes(graph) if isinstance(graph, str | PathLike) and not is_folder(graph) else None
    if raw is not None and not wanted and not weight and header is None:
        named = _HEADER.match(raw)
        pairs = read_pairs(raw, named.end() if named else 0)
        if pairs is not None:
            del raw, named
            return Edges.of_pairs(pairs, str)
    start, end, weights = edge_columns(_table(graph, raw, wanted, header), source, target, weight)
    edges = edges_between(start, end)
    return edges if weights is None else edges.weighing(weights.numbers(), weights.where)


def edge_columns(
    table: "Table", source: str | None, target: str | None, weight: str | bool | None
) -> tuple[Column, Column, Column | None]:
    """The columns of the edges' starts, ends and weights."""
    start, end = _ends(table, source, target)
    if weight is False:
        return start, end, None
    weights = table.column(weight) if isinstance(weight, str) else table.find("weight", "weights")
    others = [column for column in table.columns if column not in (start, end)]
    if weights is None and others and (weight or not table.has_header):
        if not weight or len(others) > 1:
            raise InputError(
                f"In {table.source}, {listed([column.name for column in others])} may hold weights or "
                f"something else, such as times. Say weight={quoted(others[0].name)} (--weight) or "
                "weight=False (--unweighted)."
            )
        weights = others[0]
    return start, end, weights


def _table(graph: Any, raw: bytes | None, wanted: list[str], header: bool | None) -> "Table":
    from markova.data.tables import read_table

    if raw is None:
        return read_table(graph)
    if raw.startswith(b"%%MatrixMarket"):
        raise InputError("This is a Matrix Market file. Pass scipy.io.mmread(path) as the graph.")
    # Among numbers every # starts a comment; among words, #tag is a node.
    numeric = re.match(rb"(?:[#%].*\n|\s)*+[0-9]", raw)
    comment = "%" if numeric and raw.startswith(b"%") else "#" if numeric else "# "

    def read(header: bool | None) -> "Table":
        spaces = suffix(graph) not in (".csv", ".tsv")
        return read_table(graph, wanted=wanted, header=header, spaces=spaces, comment=comment, raw=raw)

    table = read(header)
    if header is not None or not table.has_header or not table.columns[0].typed or len(table.columns) < 2:
        return table
    if table.find(*wanted, *_SOURCES, *_TARGETS, "weight"):
        return table
    first, second = table.columns[:2]
    if any(name.replace(".", "", 1).isdigit() for name in table.names) or any(
        column.text().str.strip_chars().is_in([first.name, second.name]).any() for column in (first, second)
    ):
        return read(False)
    if all(column.kind == "text" for column in table.columns):
        raise InputError(
            f"The first row of {table.source} ({listed(table.names)}) could be a header or an edge. "
            "Say header=True (--header) or header=False (--no-header)."
        )
    return table


def _ends(table: "Table", source: str | None, target: str | None) -> tuple[Column, Column]:
    start = table.find(*_SOURCES) if source is None else table.column(source)
    end = table.find(*_TARGETS) if target is None else table.column(target)
    spare = [column for column in table.columns if column not in (start, end, table.find("weight"))]
    if table.has_header and spare and spare[0].name == "column 1":
        del spare[0]  # the row numbers that pandas and R write
    ends = [column if column is not None else spare.pop(0) if spare else None for column in (start, end)]
    if ends[0] is None or ends[1] is None or ends[0] is ends[1]:
        raise InputError(
            f"An edge needs a source and a target, but {table.source} has only {listed(table.names)}."
        )
    return ends[0], ends[1]


def edges_between(start: Column, end: Column) -> Edges:
    """An edge for each row of two columns of nodes."""
    from markova.data.grouping import stacked

    if not start.typed:
        arrays = [np.asarray(column.cells) for column in (start, end) if column.kind == "integer"]
        if len(arrays) == 2 and arrays[0].dtype == arrays[1].dtype and arrays[0].dtype.kind in "iu":
            return Edges.of_pairs(np.column_stack(arrays), start.where)
    return Edges.of_ends(stacked([start, end]), slice(len(start)), slice(len(start), None))
