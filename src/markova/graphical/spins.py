"""Ising and Potts fields on any graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markova.data.arrays import Floats, as_count, as_floats
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, natural_order
from markova.graphical.graph import bounds
from markova.graphical.observations import as_pairs
from markova.graphical.tables import Tables
from markova.graphical.variables import Named, ranges

SPINS = np.array([-1, 1])


def ising(edges: Any, coupling: Any, field: Any) -> Tables:
    """The tables of `MarkovField.ising`."""
    pairs, by_name = as_pairs(edges, "edges"), isinstance(field, Mapping)
    names = _names(edges, pairs, field if by_name else ())
    fields = spread([field.get(name, 0) for name in names] if by_name else field, (len(names),), "field")
    return _tables(names, Labels(SPINS), pairs, coupling, np.outer(SPINS, SPINS), np.outer(fields, SPINS))


def potts(edges: Any, states: Any, coupling: Any) -> Tables:
    """The tables of `MarkovField.potts`."""
    pairs = as_pairs(edges, "edges")
    labels = Labels.of(states) if np.iterable(states) else ranges([as_count(states, "states", 1)])[0]
    return _tables(_names(edges, pairs, ()), labels, pairs, coupling, np.eye(len(labels)), np.empty(0))


def spread(values: Any, shape: tuple[int, ...], name: str) -> Floats:
    """One finite number, or an array of this shape, as such an array."""
    numbers = as_floats(values, name)
    if numbers.shape not in ((), shape) or not np.isfinite(numbers).all():
        raise InputError(
            f"{name} must be one finite number or an array of shape {shape}, not {quoted(values)}."
        )
    return np.broadcast_to(numbers, shape)


def _names(edges: Any, pairs: list[tuple[Any, Any]], more: Any) -> Labels:
    found = list(
        dict.fromkeys([*getattr(edges, "nodes", ()), *(name for pair in pairs for name in pair), *more])
    )
    return Labels.of([found[place] for place in natural_order(found)], noun="variable")


def _tables(
    names: Labels, states: Labels, pairs: list[tuple[Any, Any]], coupling: Any, shape: Floats, unary: Floats
) -> Tables:
    places = {name: place for place, name in enumerate(names)}
    ends = np.array([places[name] for pair in pairs for name in pair], np.int64)
    values = np.append(np.outer(spread(coupling, (len(pairs),), "coupling"), shape), unary)
    starts, scopes = bounds([2] * len(pairs) + [1] * len(unary)), np.append(ends, np.arange(len(unary)))
    return Tables(Named(names, [states] * len(names)), starts, scopes, values, True).checked()
