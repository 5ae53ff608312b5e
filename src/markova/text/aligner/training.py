"""EM for both directions at once. They share one table of expected links."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.engines.keys import Keys
from markova.text.aligner.bitext import Bitext
from markova.text.aligner.posteriors import REACH, UNLINKED, Emissions, hidden_markov, model_one

_MODEL_ONE_ITERATIONS = 5
_PRIOR = 5.0  # imagined links of a stem, spread over all the others
_SAME = 1.0  # and with the same spelling, as names and numbers have
_FAINT = 1e-4  # fewer expected links than this are not kept


@dataclass(frozen=True, eq=False)
class Counts:
    """All that the models know. Both languages draw their stems from one list."""

    keys: Keys  # of two stems, as `Bitext.keys` makes them
    links: Floats  # how often they were linked
    occurrences: Floats  # of each stem, in the source and in the target
    jumps: Floats  # a row a direction

    def emissions(self, entries: Integers, wanted: Integers, stems: int) -> Emissions:
        """For cells whose keys are `wanted[entries]`, of `stems` stems, of which it knows the first."""
        known = self.occurrences.shape[1]
        links = self.links if wanted is self.keys.values else self._padded[self.keys.find(wanted)]
        totals, linked = np.zeros((2, stems)), np.empty((len(wanted), 2), np.float32)
        totals[:, :known] = self._margins
        _divide(wanted, links, 1 / (totals + _PRIOR), _PRIOR / known, _SAME, 1 - UNLINKED, linked)
        alone = (np.pad(self.occurrences, [(0, 0), (0, stems - known)]) - totals).clip(0)[::-1] + 1 / known
        return Emissions(entries, linked, UNLINKED * alone / alone[:, :known].sum(axis=1, keepdims=True))

    @cached_property
    def _padded(self) -> Floats:
        return np.append(self.links, 0)

    @cached_property
    def _margins(self) -> Floats:
        totals = np.zeros_like(self.occurrences)
        _add_margins(self.keys.values, self.links, totals)
        return totals

    def agreed(self, bitext: Bitext, stems: int) -> Array:
        """For each cell, the product of both directions' probabilities of a link."""
        keys, entries = _numbered(bitext)
        agreed = np.empty(len(entries), np.float32)
        hidden_markov(bitext, self.emissions(entries, keys.values, stems), self.jumps, agreed)
        return agreed


def train(bitext: Bitext, stems: int, iterations: int) -> tuple[Counts, Array, list[float]]:
    """The counts after Model 1 and so many steps of the HMM; the last `agreed`; and the log-likelihoods."""
    with progress("Aligning", 1 + _MODEL_ONE_ITERATIONS + 4 * iterations) as advance:
        keys, entries = _numbered(bitext)
        occurrences = np.array(
            [np.bincount(side.stems, minlength=stems) for side in (bitext.source, bitext.target)], float
        )
        jumps = np.tile(0.6 ** np.abs(np.arange(-REACH, REACH + 1) - 1), (2, 1))
        counts, agreed, history = (
            Counts(keys, np.zeros(len(keys)), occurrences, jumps),
            np.empty(len(entries), np.float32),
            [],
        )
        advance()
        for iteration in range(_MODEL_ONE_ITERATIONS + iterations):
            emissions = counts.emissions(entries, keys.values, stems)
            if iteration == 0:  # every word is as likely as any other
                emissions.linked[:], emissions.unlinked[:] = (1 - UNLINKED) / stems, UNLINKED / stems
            if iteration < _MODEL_ONE_ITERATIONS:
                history.append(model_one(bitext, emissions, agreed))
                advance()
            else:
                total, taken = hidden_markov(bitext, emissions, jumps, agreed)
                history.append(total)
                jumps = taken + counts.jumps / counts.jumps.sum(axis=1, keepdims=True)
                advance(4)
            links = np.zeros(len(keys))
            _add_links(entries, agreed, links)
            counts = Counts(keys, links, occurrences, jumps)
    kept = counts.links >= _FAINT
    return Counts(Keys(keys.values[kept]), counts.links[kept], occurrences, jumps), agreed, history


def _numbered(bitext: Bitext) -> tuple[Keys, Integers]:
    """The distinct keys of the cells, and which each has."""
    found = map_parts(lambda part: Keys.distinct(bitext.keys(*part)), bitext.parts)
    keys, entries = Keys.of(np.concatenate(found)), np.empty(bitext.bounds[-1], np.int32)

    def fill(part: tuple[int, int]) -> None:
        entries[slice(*bitext.bounds[list(part)])] = keys.find(bitext.keys(*part))

    map_parts(fill, bitext.parts)
    return keys, entries


@kernel
def _add_links(entries: Integers, agreed: Array, links: Floats) -> None:
    for cell in range(len(entries)):
        links[np.uint64(entries[cell])] += agreed[cell]


@kernel
def _add_margins(keys: Integers, links: Floats, totals: Floats) -> None:
    for at in range(len(keys)):
        totals[0, np.uint64(keys[at] >> 32)] += links[at]
        totals[1, np.uint64(keys[at] & 0xFFFFFFFF)] += links[at]


@kernel
def _divide(
    keys: Integers, links: Floats, shares: Floats, prior: float, same: float, linking: float, linked: Array
) -> None:
    for at in range(len(keys)):
        source, target = np.uint64(keys[at] >> 32), np.uint64(keys[at] & 0xFFFFFFFF)
        count = linking * (links[at] + prior + same * (source == target))
        linked[at, 0], linked[at, 1] = (
            min(count * shares[0, source], linking),
            min(count * shares[1, target], linking),
        )
