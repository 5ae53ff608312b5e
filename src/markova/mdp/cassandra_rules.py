"""The T, O or R lines of a Cassandra file: rules with wildcards, where the last that fits a cell counts."""

import math
from array import array

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError
from markova.engines.keys import Keys

ANY = -1
MOST_ENTRIES = 50_000_000


class Rules:
    """A table of this shape that is never spelled out, so a wildcard costs no more than a single entry."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self._patterns, self._values = array("q"), array("d")

    def __len__(self) -> int:
        return len(self._values)

    def set(self, pattern: list[int], value: float) -> None:
        """Give `value` to every cell that fits `pattern`. Axes that it leaves out fit anything."""
        self._patterns.extend(pattern + [ANY] * (len(self.shape) - len(pattern)))
        self._values.append(value)

    def fill(self, pattern: list[int], cells: tuple[Integers, ...], values: Floats) -> None:
        """Clear what fits `pattern`, then set these `cells` of its last axes."""
        _check_size(len(self) + len(values))
        self.set(pattern, 0.0)
        patterns = np.full((len(values), len(self.shape)), ANY, np.int64)
        patterns[:, : len(pattern)] = pattern
        patterns[:, -len(cells) :] = np.column_stack(cells)
        self.extend(patterns, values)

    def extend(self, patterns: Integers, values: Floats) -> None:
        """`set` each of these whole int64 patterns in turn."""
        _check_size(len(self) + len(values))
        self._patterns.frombytes(patterns.tobytes())
        self._values.frombytes(values.tobytes())

    def names(self, axis: int) -> bool:
        """Whether any rule singles out a place on this axis."""
        return bool((np.asarray(self._patterns)[axis :: len(self.shape)] != ANY).any())

    def at(self, *cells: Integers) -> Floats:
        """The values of these cells, given as an array of indices for each axis. The default is 0."""
        latest = np.full(len(cells[0]), -1)
        for wild, rules, patterns in self._by_wildcards():
            keys, first = np.unique(self._keys(patterns.T, wild)[::-1], return_index=True)
            wanted = self._keys(cells, wild)
            places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            np.maximum(latest, np.where(keys[places] == wanted, rules[::-1][first][places], -1), out=latest)
        return np.append(self._values, 0.0)[latest]

    def nonzero(self) -> tuple[tuple[Integers, ...], Floats]:
        """The cells that are not 0, in order, and their values."""
        values, keys, total = np.asarray(self._values), [np.zeros(0, np.int64)], 0
        for wild, rules, patterns in self._by_wildcards():
            corners = Keys.distinct(self._keys(patterns[values[rules] != 0].T, wild))
            block = [size if free else 1 for size, free in zip(self.shape, wild, strict=True)]
            total += len(corners) * math.prod(block)
            _check_size(total)
            if len(corners):
                steps = np.ravel_multi_index(np.indices(block, sparse=True), self.shape)
                keys.append(np.add.outer(corners, steps).ravel())
        cells = np.unravel_index(Keys.distinct(np.concatenate(keys)), self.shape)
        found = self.at(*cells)
        return tuple(axis[found != 0] for axis in cells), found[found != 0]

    def _by_wildcards(self) -> list[tuple[list[bool], Integers, Integers]]:
        """The rules, grouped by which axes are wild: those axes, the rules' numbers and their patterns."""
        patterns = np.asarray(self._patterns).reshape(-1, len(self.shape))
        kinds = (patterns == ANY) @ (1 << np.arange(len(self.shape)))
        groups = [np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds))]
        return [((patterns[rules[0]] == ANY).tolist(), rules, patterns[rules]) for rules in groups]

    def _keys(self, cells: Integers | tuple[Integers, ...], wild: list[bool]) -> Integers:
        fixed = [np.zeros_like(axis) if free else axis for axis, free in zip(cells, wild, strict=True)]
        return np.ravel_multi_index(fixed, self.shape)


def _check_size(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise InputError(
            f"The file spells out to {entries:,} entries or more; the limit is {MOST_ENTRIES:,}."
        )
