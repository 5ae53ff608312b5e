"""What makes tables a Bayesian network: one for each variable, with rows that sum to 1."""

from dataclasses import replace

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError, quoted
from markova.data.matrices import TOLERANCE
from markova.graphical.graph import FactorGraph, bounds, table_lengths
from markova.graphical.tables import Tables


def as_conditionals(tables: Tables) -> Tables:
    """The same with table v for variable v, and each row divided by its sum; or an error by place."""
    names = tables.variables.names
    if tables.log or not np.diff(tables.starts).all():
        raise InputError("Each table of a network holds the probabilities of its last variable.")
    children = tables.scopes[tables.starts[1:] - 1]
    counts = np.bincount(children, minlength=len(names))
    if (counts != 1).any():
        variable = int(np.argmax(counts != 1))
        raise InputError(
            f"The variable {quoted(names[variable])} has {counts[variable] or 'no'} tables. Each needs one, "
            "whose variables are its parents and then itself."
        )
    tables = tables.reordered(np.argsort(children))
    rows = row_bounds(tables.graph)
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(tables.values, rows[:-1])
    misses = np.abs(sums - 1)
    if misses.max() > TOLERANCE + 1e-12:
        row = np.argmax(misses > TOLERANCE + 1e-12)
        variable, states = tables.place(rows[row])
        given = f" given {', '.join(states[:-1])}" if len(states) > 1 else ""
        turned = len(states) > 1 and np.allclose(tables.table(variable).sum(axis=0), 1)
        raise InputError(
            f"The probabilities of {quoted(names[variable])}{given} sum to {sums[row]:.10g}, not 1."
            + " The table looks transposed: the variable itself must be its last axis." * turned
        )
    # Rows that are right up to rounding are left as they are, so saving and loading changes no bit.
    exact = misses <= 1e-14
    return (
        tables
        if exact.all()
        else replace(tables, values=tables.values / np.where(exact, 1, sums).repeat(np.diff(rows)))
    )


def row_bounds(graph: FactorGraph) -> Integers:
    """Where each row of a network's tables begins, and where the last one ends."""
    return bounds(graph.sizes.repeat(table_lengths(graph) // graph.sizes))


def as_rows(counts: Floats, rows: Integers, otherwise: Floats) -> Floats:
    """Each row of counts divided by its sum, or `otherwise` where it has none."""
    sums = np.add.reduceat(counts, rows[:-1]).repeat(np.diff(rows))
    return np.divide(counts, sums, out=otherwise.copy(), where=sums > 0)
