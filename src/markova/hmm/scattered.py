"""`Scattered`: `Observed` data that stays in parts, and answers what a fit asks of the whole."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError
from markova.data.parted import MOST_GATHERED, Parted
from markova.data.parts import summed
from markova.data.sequences import Sequences
from markova.hmm.emissions.base import Emissions
from markova.hmm.observed import MOST_DISTINCT, Observed, in_order, sampled_steps


class Scattered:
    """Excerpts and samples are those of the whole data, so a fit does not depend on how it is cut."""

    known = None  # labelled data is held in memory

    def __init__(
        self, data: Parted, emissions: Emissions, drivers: Sequence[str], columns: tuple[str, ...] = ()
    ) -> None:
        self._data = data.uncut()
        self.parts = self._data.parts.then(partial(observed, emissions, drivers, columns))

    @property
    def steps(self) -> int:
        """The number of steps in all."""
        return self._data.steps

    @property
    def offsets(self) -> Integers:
        """Of all the sequences, as if they were laid end to end."""
        return self._data.offsets

    @cached_property
    def complete(self) -> bool:
        """Whether nothing is missing."""
        return self.parts.total(attrgetter("complete"), all)

    def scored(self, emissions: Emissions) -> float:
        """The weighted number of steps that count towards the likelihood."""
        return self.parts.total(methodcaller("scored", emissions), summed)

    def driver_sums(self) -> Floats:
        """The sum of each covariate of the transitions."""
        return self.parts.total(methodcaller("driver_sums"), summed)

    def distinct(self, column: int) -> Floats:
        """The smallest of the values in a column."""
        return self.parts.total(methodcaller("distinct", column), _smallest)

    def sample(self) -> Floats:
        """Evenly spread observations."""
        return self._sample

    def whole(self) -> Observed:
        """All of it in memory."""
        if self.steps > MOST_GATHERED:
            raise InputError(
                "The starts of this model need whole sequences, and these are too few and too long for one "
                "process. Fit some of the data, and refine that model on all."
            )
        filled = np.flatnonzero(np.diff(self.offsets))
        return self.excerpt(self.offsets[filled], self.offsets[filled + 1])

    def excerpt(self, starts: Integers, stops: Integers) -> Observed:
        """These spans, each within one sequence, as sequences of their own in memory."""
        numbers, insides = zip(*located(self._data, starts), strict=True)
        lengths = [(stops - starts)[own] for own in numbers]
        pieces = self.parts.each(_excerpt, insides, lengths)
        joined = _joined([piece for piece in pieces if piece.steps])
        order = np.argsort(np.concatenate(numbers))
        owners = np.searchsorted(self.offsets, starts, "right") - 1
        excerpt = joined.excerpt(joined.offsets[order], joined.offsets[order + 1])
        return excerpt._replace(where=partial(_place, excerpt.offsets, owners, starts - self.offsets[owners]))

    @cached_property
    def _sample(self) -> Floats:
        steps = np.arange(0, self.steps, sampled_steps(self.steps).step)
        return self.excerpt(steps, steps + 1).x()


Data = Observed | Scattered


def observed(
    emissions: Emissions, drivers: Sequence[str], columns: tuple[str, ...], part: Sequences
) -> Observed:
    """A part as a model that was fitted to these `columns` reads it."""
    return Observed.of(in_order(part, columns), emissions, drivers)


def located(data: Parted, steps: Integers) -> list[tuple[Integers, Integers]]:
    """For each part, which of these rising steps of the whole it holds, and their numbers there."""
    if data.single:
        firsts = np.cumsum([0, *data.parts.each(attrgetter("steps"))])
        owners = np.searchsorted(firsts, steps, "right") - 1
        return [
            (np.flatnonzero(owners == at), steps[owners == at] - firsts[at]) for at in range(len(data.parts))
        ]
    (offsets, ranks), found = data.order, []
    for own in ranks:
        lengths, low = offsets[own + 1] - offsets[own], np.searchsorted(steps, offsets[own])
        high = np.searchsorted(steps, offsets[own + 1])
        counts = high - low
        which = np.arange(counts.sum()) + np.repeat(low - (np.cumsum(counts) - counts), counts)
        found.append((which, steps[which] + np.repeat(np.cumsum(lengths) - lengths - offsets[own], counts)))
    return found


def _smallest(found: list[Floats]) -> Floats:
    return np.unique(np.concatenate(found))[:MOST_DISTINCT]


def _excerpt(part: Observed, starts: Integers, lengths: Integers) -> Observed:
    return part.excerpt(starts, starts + lengths)._replace(where=str)  # its own would hold all of the part


def _place(offsets: Integers, owners: Integers, starts: Integers, step: int) -> str:
    span = np.searchsorted(offsets, step, "right") - 1
    return f"step {starts[span] + step - offsets[span]} of sequence {owners[span]}"


def _joined(pieces: list[Observed]) -> Observed:
    def stacked(read: Callable[[Observed], Any]) -> Any:
        return None if read(pieces[0]) is None else np.concatenate(list(map(read, pieces)))

    offsets, rows = np.append(0, np.cumsum(stacked(lambda piece: np.diff(piece.offsets)))), None
    values = stacked(Observed.x)
    if pieces[0].rows is not None:  # each has a table of its own, in which NaN comes last
        x, values = values[:, 0], np.unique(stacked(attrgetter("values")))[:, None]
        rows = np.where(np.isnan(x), -1, np.searchsorted(values[:, 0], x))
    complete, drivers = all(piece.complete for piece in pieces), stacked(attrgetter("drivers"))
    return Observed(values, rows, complete, offsets, str, drivers, None, stacked(attrgetter("shares")))
