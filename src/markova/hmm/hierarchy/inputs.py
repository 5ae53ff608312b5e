"""A hierarchy's children, exits and labels, as users give them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from markova.data.arrays import (
    Floats,
    Integers,
    as_floats,
)
from markova.data.columns import Column
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels, by_label
from markova.data.model import Model
from markova.data.sequences import Sequences
from markova.hmm.hierarchy import shapes


def for_each_child(given: Any, labels: Labels, name: str) -> list[Any]:
    """One item for each child, from a list, a dict by label, or for the exits one number."""
    if hasattr(given, "to_dict") and set(getattr(given, "index", ())) == set(labels):
        given = given.to_dict()  # a pandas series by label
    if isinstance(given, Mapping):
        if set(given) != set(labels):
            raise InputError(f"{name} has the keys {listed(given)}, but the states are {listed(labels)}.")
        return [given[label] for label in labels]
    if isinstance(given, Model):
        raise InputError(f"{name} must be a list or a dict, with an item for each state.")
    items = list(given) if np.iterable(given) else [given] * len(labels)
    if len(items) != len(labels):
        raise InputError(
            f"The transitions have {counted(len(labels), 'state')}, but {name} has {len(items):,}."
        )
    return items


def exits_of(label: Any, child: Any, given: Any) -> Floats:
    """A child's exits, from one number, one for each state, or a dict that names some."""
    named, count = by_label(given, child._labels), len(child.states)
    exits = as_floats(given if named is None else named, f"The exits of child {quoted(label)}")
    if exits.shape not in ((), (count,)):
        raise InputError(
            f"Child {quoted(label)} has {counted(count, 'state')}, but exits of the shape {exits.shape}."
        )
    if not ((exits >= 0) & (exits <= 1)).all():
        raise InputError(
            f"The exits of child {quoted(label)} must lie from 0 to 1, but are {quoted(exits.tolist())}."
        )
    return np.array(np.broadcast_to(exits, count))


def labelled(labels: Any, data: Sequences) -> tuple[Integers, list[tuple[Any, ...]]]:
    """Each step's code, and the distinct paths that the labels stand for."""
    given, codes, paths = shapes.paths_in(labels)
    if not np.array_equal(given.offsets, data.offsets):
        raise InputError(
            f"labels must be laid out as the data is, but their lengths are {listed(given.lengths)} "
            f"and the data's {listed(data.lengths)}."
        )
    return codes, paths


def as_paths(data: Sequences, codes: Integers, paths: list[tuple[Any, ...]]) -> Sequences:
    """The data as one column of tuples."""
    if len(data.columns) == 1:
        return data
    cells = np.fromiter([path or None for path in [*paths, ()]], object)[codes]
    return replace(data, columns=(Column("", cells, data.where),), _block=None)
