"""A CRF over tokens, whose features are made of integer properties of the tokens around each step."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.data.parallel import map_parts, spans
from markova.engines.keys import Keys
from markova.engines.trellis import Steps, Trellis
from markova.hmm.crf.features import Features
from markova.hmm.crf.training import Settings, train
from markova.hmm.crf.weights import Weights

Template = tuple[tuple[int, int], ...]  # up to three (offset, property). The empty one is the bias.

_BITS = 57  # of a key, shared evenly by its cells; the rest number the template
_NONE = -1


class Tokens(NamedTuple):
    """Sequences laid end to end. Step t has the properties `properties[rows[t]]`, where -1 is none.

    A property is below 2**19 in a template of three cells, and below 2**28 otherwise.
    """

    properties: Integers  # int32, as is `rows`
    rows: Integers
    offsets: Integers


@dataclass(frozen=True, eq=False)
class Labeller:
    """Feature f of the weights has the key `keys.values[f]`."""

    cells: Integers  # (templates, 3, 2), with the property -1 in unused cells
    keys: Keys
    weights: Weights

    @classmethod
    def fit(
        cls,
        templates: list[Template],
        tokens: Tokens,
        labels: Integers,
        allowed: Flags,
        settings: Settings,
        least: int = 1,
    ) -> tuple["Labeller", Fitting]:
        """From up to 64 templates, and each step's label. `allowed` is as in a `Pattern`.

        A feature is left out unless it occurs `least` times or more.
        """
        cells = np.array([[*template, *[(0, _NONE)] * (3 - len(template))] for template in templates])

        def common(template: int) -> Integers:
            found = np.sort(_keys(cells, np.array([template]), tokens, 0, len(tokens.rows)), axis=None)
            firsts = np.flatnonzero(np.diff(found, prepend=_NONE))
            return found[firsts[np.diff(firsts, append=len(found)) >= least]]

        keys = Keys(np.concatenate(map_parts(common, range(len(cells)))))
        features = _features(keys, cells, np.arange(len(cells)), tokens)
        weights, fitting = train(features, len(keys), labels, allowed, settings)
        weights, kept = weights.without_zeros()
        return cls(cells, Keys(keys.values[kept]), weights), fitting

    def trellis(self, tokens: Tokens) -> Trellis:
        """For the trellis engine's best paths and sums."""
        used = self.cells[..., 1] >= 0
        offsets = self.cells[:, 0, 0]
        # Where tokens repeat, a template that looks at one of them is scored once for each distinct token.
        lone = (~used | (self.cells[..., 0] == offsets[:, None])).all(axis=1)
        lone &= 2 * len(tokens.properties) < len(tokens.rows)
        groups = {
            offset: np.flatnonzero(lone & (offsets == offset)) for offset in set(offsets[lone].tolist())
        }
        tables = map_parts(lambda group: self._by_token(*group, tokens.properties), groups.items())
        trellis = self.weights.trellis(_features(self.keys, self.cells, np.flatnonzero(~lone), tokens))[0]

        def steps(start: int, stop: int) -> Steps:
            block = trellis.steps(start, stop)
            for offset, table in zip(groups, tables, strict=True):
                _add(table, offset, tokens.rows, _from(tokens.offsets, start), start, block.scores)
            return block

        return trellis._replace(steps=steps)

    def _by_token(self, offset: int, which: Integers, properties: Integers) -> Floats:
        """These templates' scores for each row of properties, and last for the outside of a sequence."""
        count = len(properties)
        inside = Tokens(properties, np.arange(count, dtype=np.int32), np.array([0, count]))
        alone = Tokens(properties, inside.rows[:1], np.array([0, 1]))
        parts = (
            _features(self.keys, self.cells * np.array([0, 1]), which, inside),
            _features(self.keys, self.cells, which, alone),
        )
        numbers = np.concatenate([part.numbers for part in parts]).reshape(count + 1, -1)
        return self.weights.scores(Features.of_table(numbers, inside.offsets), 0, count + 1)

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return {"cells": self.cells, "keys": self.keys.values, "weights": self.weights.parts()}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], properties: int, size: int) -> "Labeller":
        """From a saved file, checked, for tokens of so many properties and `size` labels."""
        cells, keys = parts["cells"].astype(np.int64).reshape(-1, 3, 2), Keys(parts["keys"].ravel())
        if not (len(cells) <= 64 and (np.abs(cells) < 1000).all() and (cells[..., 1] < properties).all()):
            raise InputError("its templates are not consistent")
        return cls(cells, keys, Weights.from_parts(parts["weights"], len(keys), size))


def _features(keys: Keys, cells: Integers, which: Integers, tokens: Tokens) -> Features:
    numbers = np.empty((len(tokens.rows), len(which)), np.int32)

    def fill(span: tuple[int, int]) -> None:
        numbers[slice(*span)] = keys.find(_keys(cells, which, tokens, *span))

    map_parts(fill, spans(len(numbers), 4096, most=2**20))
    return Features.of_table(numbers, tokens.offsets)


def _keys(cells: Integers, which: Integers, tokens: Tokens, start: int, stop: int) -> Integers:
    keys = np.empty((stop - start, len(which)), np.int64)
    _fill(cells, which, tokens.properties, tokens.rows, _from(tokens.offsets, start), start, keys)
    return keys


def _from(offsets: Integers, step: int) -> Integers:
    """The offsets from the sequence of this step on."""
    return offsets[np.searchsorted(offsets, step, side="right") - 1 :]


@kernel
def _add(table: Floats, offset: int, rows: Integers, offsets: Integers, start: int, scores: Floats) -> None:
    sequence = 0
    for step in range(len(scores)):
        while offsets[sequence + 1] <= start + step:
            sequence += 1
        at = start + step + offset
        row = np.uint64(rows[at] if offsets[sequence] <= at < offsets[sequence + 1] else len(table) - 1)
        for state in range(scores.shape[1]):
            scores[step, state] += table[row, state]


@kernel
def _fill(
    cells: Integers,
    which: Integers,
    properties: Integers,
    rows: Integers,
    offsets: Integers,
    start: int,
    keys: Integers,
) -> None:
    """In a key, 0 stands for what is before the sequence and 1 for what is after it."""
    for place in range(len(which)):
        template, used = which[place], 0
        while used < 3 and cells[template, used, 1] >= 0:
            used += 1
        for step in range(len(keys)):
            keys[step, place] = template << _BITS
        for cell in range(used):
            offset, column, shift = (
                cells[template, cell, 0],
                np.uint64(cells[template, cell, 1]),
                cell * (_BITS // used),
            )
            sequence = 0
            for step in range(len(keys)):
                while offsets[sequence + 1] <= start + step:
                    sequence += 1
                at = start + step + offset
                if at >= offsets[sequence + 1]:
                    keys[step, place] |= 1 << shift
                elif at >= offsets[sequence]:
                    value = properties[np.uint64(rows[np.uint64(at)]), column]
                    keys[step, place] |= (value + 2) << shift if value >= 0 else _NONE
