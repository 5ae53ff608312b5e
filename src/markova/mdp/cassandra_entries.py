"""The one-number rules of a long Cassandra file, read all at once. The parser reads whatever lies between."""

import re
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.mdp.cassandra_rules import ANY, Rules

Axis = tuple[int, Mapping[str, int]]  # its size, and the positions of its names and of "*"

is_number = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?").fullmatch
is_index = re.compile("[0-9]{1,18}").fullmatch

_UNKNOWN = ANY - 1


class Entries:
    """It passes over any rule that is not plainly right, so the parser alone words the errors."""

    def __init__(self, words: list[str], start: int, axes: Mapping[str, Sequence[Axis]]) -> None:
        """The rules run from the word `start` to the first blank. `axes` has each table's, by its letter."""
        self._words = np.fromiter(words, object, len(words))
        self._colons = self._words == ":"
        heads = start + np.flatnonzero(self._colons[start + 1 :] & ~self._colons[start - 1 : -2])
        ends, letters = np.append(heads[1:], words.index("", -3)), list(axes)
        kinds = _each(self._words[heads], lambda word: [*letters, word.lower()].index(word.lower()), int)
        self._tables, plain = {}, np.zeros(len(heads), np.bool_)
        for kind, letter in enumerate(letters):
            rules = np.flatnonzero(kinds == kind)
            patterns, values = self._read(heads[rules], ends[rules] - heads[rules], axes[letter])
            sound = np.isfinite(values) & (patterns != _UNKNOWN).all(axis=1)
            plain[rules[sound]] = True
            self._tables[letter] = heads[rules[sound]].data, patterns[sound], values[sound]
        edges = np.flatnonzero(np.diff(plain, prepend=False, append=False))
        self._runs = dict(zip(heads[edges[::2]].tolist(), ends[edges[1::2] - 1].tolist(), strict=True))

    def enter(self, start: int, tables: Mapping[str, Rules]) -> int:
        """Add the run of rules that begins at this word, if one does, and say where it ends."""
        stop = self._runs.get(start, start)
        for letter, (heads, patterns, values) in self._tables.items() if stop > start else ():
            own = slice(bisect_left(heads, start), bisect_left(heads, stop))
            tables[letter].extend(patterns[own], values[own])
        return stop

    def _read(self, heads: Integers, lengths: Integers, axes: Sequence[Axis]) -> tuple[Integers, Floats]:
        patterns = np.full((len(heads), len(axes)), _UNKNOWN, np.int64)
        for field, axis in enumerate(axes):
            places = heads + 2 * field + 2
            given = np.flatnonzero(places < heads + lengths - 1)
            given = given[self._colons[places[given] - 1]]
            patterns[given, field] = _positions(self._words[places[given]], *axis)
        short = (lengths == 2 * len(axes)) & (axes[-1][0] == 0)  # an MDP's rewards need name no observation
        patterns[short, -1] = ANY
        lasts = self._words[heads + lengths - 1]
        values = _each(lasts, lambda word: float(word) if is_number(word) else np.nan, float)
        return patterns, np.where(short | (lengths == 2 * len(axes) + 2), values, np.nan)


def _positions(words: Array, size: int, names: Mapping[str, int]) -> Integers:
    positions = _each(words, lambda word: int(word) if is_index(word) else names.get(word, _UNKNOWN), int)
    return np.where(positions < size, positions, _UNKNOWN)


def _each(words: Array, function: Callable[[str], Any], kind: type) -> Array:
    """The function's value for each word, worked out once for each distinct one."""
    listed = words.tolist()
    values = {word: function(word) for word in set(listed)}
    return np.fromiter(map(values.__getitem__, listed), kind, len(listed))
