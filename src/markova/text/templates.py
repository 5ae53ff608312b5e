"""A CRF over tokens, whose features are made of integer properties of the tokens around each step."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.data.parallel import map_parts, spans
from markova.engines.keys import Keys
from markova.engines.trellis import Trellis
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
        cls, templates: list[Template], tokens: Tokens, labels: Integers, allowed: Flags, settings: Settings
    ) -> tuple["Labeller", Fitting]:
        """From up to 64 templates, and each step's label. `allowed` is as in a `Pattern`."""
        cells = np.array([[*template, *[(0, _NONE)] * (3 - len(template))] for template in templates])
        found = _keys(cells, tokens, 0, len(tokens.rows))
        distinct = Keys.of(found).values
        keys = Keys(distinct[distinct != _NONE])
        features = Features.of_table(keys.find(found), tokens.offsets)
        del found
        weights, fitting = train(features, len(keys), labels, allowed, settings)
        weights, kept = weights.without_zeros()
        return cls(cells, Keys(keys.values[kept]), weights), fitting

    def trellis(self, tokens: Tokens) -> Trellis:
        """For the trellis engine's best paths and sums."""
        numbers = np.empty((len(tokens.rows), len(self.cells)), np.int32)

        def fill(span: tuple[int, int]) -> None:
            numbers[slice(*span)] = self.keys.find(_keys(self.cells, tokens, *span))

        map_parts(fill, spans(len(numbers), 4096, most=2**20))
        return self.weights.trellis(Features.of_table(numbers, tokens.offsets))[0]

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


def _keys(cells: Integers, tokens: Tokens, start: int, stop: int) -> Integers:
    keys = np.empty((stop - start, len(cells)), np.int64)
    _fill(
        cells,
        tokens.properties,
        tokens.rows,
        tokens.offsets[np.searchsorted(tokens.offsets, start, side="right") - 1 :],
        start,
        keys,
    )
    return keys


@kernel
def _fill(
    cells: Integers, properties: Integers, rows: Integers, offsets: Integers, start: int, keys: Integers
) -> None:
    """In a key, 0 stands for what is before the sequence and 1 for what is after it."""
    for template in range(len(cells)):
        used = 0
        while used < 3 and cells[template, used, 1] >= 0:
            used += 1
        for step in range(len(keys)):
            keys[step, template] = template << _BITS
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
                    keys[step, template] |= 1 << shift
                elif at >= offsets[sequence]:
                    value = properties[np.uint64(rows[np.uint64(at)]), column]
                    keys[step, template] |= (value + 2) << shift if value >= 0 else _NONE
