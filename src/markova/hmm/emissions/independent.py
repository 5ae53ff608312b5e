"""Columns of different kinds that are independent given the state."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.sequences import Sequences
from markova.hmm.emissions.base import Emissions


class Independent(Emissions):
    """`parts` is a list of emissions, or a dict that names them. Each takes the next columns of the data.

    A parameter is called "part.parameter", such as "0.means" or "speed.means".
    """

    partial = True

    def __init__(self, parts: Any) -> None:
        named = dict(parts) if isinstance(parts, Mapping) else dict(enumerate(parts))
        if not named:
            raise InputError("Independent emissions need at least one part.")
        for name, part in named.items():
            if (
                not isinstance(part, Emissions)
                or isinstance(part, Independent)
                or part.memory
                or part.covariates
            ):
                raise InputError(f"Part {quoted(name)} must be emissions without covariates, lags or parts.")
            if len(part) != len(first := next(iter(named.values()))):
                raise InputError(f"Part {quoted(name)} has {counted(len(part), 'state')}, not {len(first)}.")
        self.parts: dict[str, Emissions] = {str(name): part for name, part in named.items()}
        self.domains = self._merged(lambda part: part.domains)
        self.shared = frozenset(self._merged(lambda part: dict.fromkeys(part.shared)))
        self.fixed = frozenset(self._merged(lambda part: dict.fromkeys(part.fixed)))
        self._values = self._merged(lambda part: part._values)
        edges = accumulate((part.width for part in self.parts.values()), initial=0)
        self._spans = [slice(*span) for span in pairwise(edges)]

    @property
    def name(self) -> str:
        names = list(dict.fromkeys(part.name for part in self.parts.values()))
        return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))

    @property
    def width(self) -> int:
        return int(self._spans[-1].stop)

    def read(self, data: Sequences) -> Floats:
        return np.hstack([part.read(columns_of(data, span)) for part, span in self._each()])

    def written(self, x: Floats) -> Any:
        """A Polars frame, since the columns differ in kind."""
        columns: dict[str, Any] = {}
        for name, (part, own) in zip(self.parts, self._cut(x), strict=True):
            values = part.written(own)
            columns |= (
                {name: values} if part.width == 1 else {f"{name} {at}": v for at, v in enumerate(values.T)}
            )
        return frame_of(columns)

    def log_densities(self, x: Floats) -> Floats:
        return sum((part.scores(own) for part, own in self._cut(x)), np.zeros((len(x), len(self))))

    def statistics(self, x: Floats, weights: Floats) -> tuple[Any, ...]:
        return tuple(part.gathered(own, weights) for part, own in self._cut(x))

    def maximised(self, statistics: tuple[Any, ...]) -> dict[str, Floats]:
        sums = iter(statistics)
        return self._merged(lambda part: part.maximised(next(sums)))

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return np.column_stack([part.sample(states, generator) for part in self.parts.values()])

    def expected(self) -> Floats:
        """The parts' means side by side; a categorical part has a column a symbol."""
        return np.hstack([part.expected() for part in self.parts.values()])

    def order(self) -> Integers:
        return next(iter(self.parts.values())).order()

    def distribution(self, x: Floats, column: int) -> Floats:
        part, span = self._holder(column)
        return part.distribution(x[:, span], column - span.start)

    def column(self, column: int) -> Emissions:
        return self._holder(column)[0]

    def entries(self, name: str, columns: list[str]) -> list[str]:
        key, _, own = name.rpartition(".")
        return self.parts[key].entries(own, columns[self._spans[list(self.parts).index(key)]])

    def profile(self, x: Floats) -> Floats:
        return np.hstack([part.profile(own) for part, own in self._cut(x)])

    def seeded(self, x: Floats, weights: Floats, generator: np.random.Generator) -> Self:
        return self._of([part.seeded(own, weights, generator) for part, own in self._cut(x)])

    def pseudo_observations(self, x: Floats) -> tuple[Floats, Floats]:
        """Each part's own, with the other columns missing."""
        rows, weights = zip(*(part.pseudo_observations(own) for part, own in self._cut(x)), strict=True)
        margins = [((0, 0), (span.start, self.width - span.stop)) for span in self._spans]
        wide = [
            np.pad(own, margin, constant_values=np.nan) for own, margin in zip(rows, margins, strict=True)
        ]
        return np.vstack(wide), np.concatenate(weights)

    def guarded(self, x: Floats) -> Self:
        return self._of([part.guarded(own) for part, own in self._cut(x)])

    def collapsed(self) -> Flags:
        return np.logical_or.reduce([part.collapsed() for part in self.parts.values()])

    def widened(self) -> Self:
        return self._of([part.widened() for part in self.parts.values()])

    def holding(self, names: Collection[str]) -> Self:
        return self._of(
            [part.holding(_within(key, dict.fromkeys(names))) for key, part in self.parts.items()]
        )

    def replaced(self, parameters: Mapping[str, Floats], **attributes: Any) -> Self:
        parts = {key: part.replaced(_within(key, parameters)) for key, part in self.parts.items()}
        return super().replaced(parameters, parts=parts, **attributes)

    def saved(self) -> dict[str, Any]:
        return {"parts": self.parts}

    def __repr__(self) -> str:
        return f"Independent({self.parts})"

    def _merged(self, of: Callable[[Emissions], Mapping[str, Any]]) -> dict[str, Any]:
        return {
            f"{key}.{name}": value for key, part in self.parts.items() for name, value in of(part).items()
        }

    def _of(self, parts: list[Emissions]) -> Self:
        return type(self)(dict(zip(self.parts, parts, strict=True)))

    def _each(self) -> Iterator[tuple[Emissions, slice]]:
        return zip(self.parts.values(), self._spans, strict=True)

    def _cut(self, x: Floats) -> Iterator[tuple[Emissions, Floats]]:
        return ((part, np.ascontiguousarray(x[:, span])) for part, span in self._each())

    def _holder(self, column: int) -> tuple[Emissions, slice]:
        return next((part, span) for part, span in self._each() if column < span.stop)


def columns_of(data: Sequences, chosen: slice | list[int]) -> Sequences:
    """The data with only these columns."""
    columns = data.columns[chosen] if isinstance(chosen, slice) else tuple(data.columns[at] for at in chosen)
    return replace(data, columns=columns, _block=None)


def _within(key: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {name.rpartition(".")[2]: value for name, value in named.items() if name.rpartition(".")[0] == key}
