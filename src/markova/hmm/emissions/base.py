"""The protocol that every family of emissions follows."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache, cached_property
from typing import Any, ClassVar, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers, frozen
from markova.data.errors import InputError, counted
from markova.data.sequences import Sequences
from markova.hmm.emissions import domains

_DRAWS = 20_000  # for the summaries of a family that gives no formula for them


class Emissions(ABC):
    """What each state emits. A new family sets `domains` and writes the four abstract methods.

    Observations `x` are floats with a row a step. Missing steps are taken out first, unless the family
    sets `partial` to say that it handles NaN itself. Each parameter is an attribute with a row a state.
    """

    domains: Mapping[str, str]  # name: real, positive, nonnegative, probability, simplex or covariance
    support: ClassVar[str] = "real"  # of an observation: real, positive, nonnegative, count or binary
    partial: ClassVar[bool] = False
    options: ClassVar[tuple[str, ...]] = ()  # the keywords that `HMM.fit` passes on to `template`
    shared: frozenset[str] = frozenset()  # parameters that are the same in all states
    fixed: frozenset[str] = frozenset()  # parameters that the present fit leaves alone
    covariates: tuple[str, ...] = ()  # the names of those that it reads
    memory = 0  # how many earlier steps an observation depends on

    def __init__(self, **parameters: Any) -> None:
        if set(parameters) != set(self.domains):
            raise InputError(f"{self.name} emissions take {', '.join(self.domains)}.")
        self._values = {
            name: domains.checked(parameters[name], name, of) for name, of in self.domains.items()
        }
        for name, values in self._values.items():
            if len(values) != len(self):
                first = next(iter(self._values))
                raise InputError(
                    f"{first} is for {counted(len(self), 'state')}, but {name} for {len(values)}."
                )

    @abstractmethod
    def log_densities(self, x: Floats) -> Floats:
        """The log density of each row of `x` in each state: (steps, states)."""

    @abstractmethod
    def statistics(self, x: Floats, weights: Floats) -> Any:
        """Sums over steps, given (steps, states) weights: an array or a tuple of them, which add up."""

    @abstractmethod
    def maximised(self, statistics: Any) -> Mapping[str, Floats]:
        """Better parameters, by name. Where one is NaN, as for a state never visited, the old one stays."""

    @abstractmethod
    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        """An observation for each of `states`."""

    # The rest has defaults.

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        """Any member of the family that has the right shape for the data."""
        shape = (states,) if len(data.columns) == 1 else (states, len(data.columns))
        return cls(**{name: np.full(shape, 0.5) for name in cls.domains})

    @property
    def name(self) -> str:
        """The family's name in a sentence."""
        return type(self).__name__

    @property
    def parameters(self) -> dict[str, Floats]:
        """All parameters, by name."""
        return {name: frozen(values) for name, values in self._values.items()}

    @property
    def width(self) -> int:
        """How many columns an observation has."""
        return int(next(iter(self._values.values()))[0].size)

    def read(self, data: Sequences) -> Floats:
        """The data as `x`, checked."""
        x = data.numbers()
        domains.check_support(data, x, self.support, f"{self.name} observations")
        return x

    def tabulate(self, data: Sequences) -> tuple[Floats, Array] | None:
        """For data with few distinct values: those as `x`, and each step's row in it or -1 if missing."""
        if self.support not in ("count", "binary") or len(data.columns) > 1:
            return None
        column = data.columns[0]
        if (top := small_integers(column.cells, 1 if self.support == "binary" else 1023)) is not None:
            return np.arange(top + 1.0)[:, None], column.cells
        rows, found = Sequences.of(self.read(data)[:, 0]).encode()
        return found.values.astype(np.float64)[:, None], rows

    def written(self, x: Floats) -> Any:
        """Observations in the form in which users give them."""
        values = x.astype(np.int64) if self.support in ("count", "binary") else x
        return values[:, 0] if self.width == 1 else values

    def expected(self) -> Floats:
        """Each state's mean observation: (states, width)."""
        return self._draws.mean(axis=1)

    def distribution(self, x: Floats, column: int) -> Floats:
        """In each state, the chance that a column is at most its value in `x`: (steps, states)."""
        ordered = np.sort(self._draws[:, :, column])
        return np.column_stack([np.searchsorted(own, x[:, column], "right") for own in ordered]) / _DRAWS

    def order(self) -> Integers:
        """The states by their mean observation: by its first column, then its second, and so on."""
        return np.lexsort(self.expected().T[::-1])

    def column(self, column: int) -> "Emissions":
        """The family that a column belongs to."""
        return self

    def entries(self, name: str, columns: list[str]) -> list[str]:
        """What each of a state's numbers in a parameter is of, given the names of the data's columns."""
        shape = self._values[name].shape[1:]
        axes = [columns if size == len(columns) else list(map(str, range(size))) for size in shape]
        return [
            ", ".join(axis[at] for axis, at in zip(axes, index, strict=True)) for index in np.ndindex(shape)
        ]

    def profile(self, x: Floats) -> Floats:
        """Numbers in which the steps of one state lie close together, to cluster for a start."""
        return x

    def seeded(self, x: Floats, weights: Floats, generator: np.random.Generator) -> Self:
        """A start for EM, from a guess at each step's state."""
        return self.updated(self.gathered(x, weights))

    def pseudo_observations(self, x: Floats) -> tuple[Floats, Floats]:
        """What one unit of prior weight stands for, as rows and their weights: data like all of `x`."""
        rows = np.flatnonzero(self.scored(x))
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), 1000)).astype(int)]
        return x[rows], np.full(len(rows), 1 / len(rows))

    def guarded(self, x: Floats) -> Self:
        """Ready to learn from data like `x`, with limits that keep its likelihood finite."""
        return self

    def collapsed(self) -> Flags:
        """Which states have shrunk to those limits."""
        return np.zeros(len(self), np.bool_)

    def widened(self) -> Self:
        """With the limits of collapsed states raised to a tenth of the width of the narrowest other."""
        return self

    def saved(self) -> dict[str, Any]:
        """The arguments that build it again."""
        return dict(self._values)

    # What the algorithms call.

    def scored(self, x: Floats) -> Flags:
        """Which steps say anything about their state."""
        return (np.logical_or if self.partial else np.logical_and).reduce(x == x, axis=1)

    def scores(self, x: Floats, complete: bool = False) -> Floats:
        """`log_densities`, with 0 for a missing step. `complete` promises that there is no NaN."""
        if not (complete or self.partial or (seen := self.scored(x)).all()):
            scores = np.zeros((len(x), len(self)))
            scores[seen] = self.scores(x[seen], True)
            return scores
        scores = self.log_densities(x)
        if type(self).__module__.startswith("markova."):
            return scores
        scores = np.require(scores, np.float64, ["C", "W"])  # the engine checks nothing
        if scores.shape != (len(x), len(self)) or not scores.max(initial=0) < np.inf:
            raise InputError(
                f"{self.name}.log_densities must give an array of shape {(len(x), len(self))} without NaN "
                f"or +inf. It gave the shape {scores.shape} and a maximum of {scores.max(initial=0)}."
            )
        return scores

    def gathered(self, x: Floats, weights: Floats, complete: bool = False) -> Any:
        """`statistics` of the steps that are not missing."""
        if complete or self.partial or (seen := self.scored(x)).all():
            return self.statistics(x, weights)
        return self.statistics(x[seen], weights[seen])

    def updated(self, statistics: Any) -> Self:
        """The emissions after an M step."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            found = self.maximised(statistics)
        changes = {}
        for name in found.keys() - self.fixed:
            old = self._values[name]
            new = np.reshape(found[name], old.shape)
            changes[name] = np.ascontiguousarray(np.where(np.isfinite(new), new, old))
        return self.replaced(changes)

    def replaced(self, parameters: Mapping[str, Floats], **attributes: Any) -> Self:
        """A copy with other parameters, which are not checked."""
        copy, stale = object.__new__(type(self)), _derived(type(self))
        kept = {key: value for key, value in vars(self).items() if key not in stale}
        vars(copy).update(kept, **attributes, _values={**self._values, **parameters})
        return copy

    def keeping_zeros(self, template: "Emissions") -> Self:
        """A copy in which what `template` rules out is ruled out."""
        pairs = ((name, values, template._values[name]) for name, values in self._values.items())
        return self.replaced(
            {name: domains.with_zeros(new, old, self.domains[name]) for name, new, old in pairs}
        )

    def holding(self, names: Collection[str]) -> Self:
        """A copy that does not learn these parameters."""
        return self if self.fixed == set(names) else self.replaced({}, fixed=frozenset(names))

    def free(self) -> dict[str, Floats]:
        """The parameters that are learnt; of a shared one, its first row."""
        learnt = (name for name in self._values if name not in self.fixed)
        return {name: self._values[name][: 1 if name in self.shared else None] for name in learnt}

    def __len__(self) -> int:
        return len(next(iter(self._values.values())))

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("_values", ()):
            return frozen(self._values[name])
        raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self).get("_values", ()):
            raise AttributeError(f"Emissions cannot be changed. Build new ones to set {name}.")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        shown = (
            f"{name}={np.array2string(v, precision=4, separator=', ')}" for name, v in self._values.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    @cached_property
    def _draws(self) -> Floats:
        draws = self.sample(np.repeat(np.arange(len(self)), _DRAWS), np.random.default_rng(0))
        return np.reshape(draws, (len(self), _DRAWS, -1))


@cache
def _derived(family: type) -> frozenset[str]:
    """The names of what a family works out from its parameters and keeps."""
    return frozenset(name for name in dir(family) if isinstance(getattr(family, name), cached_property))


def small_integers(cells: Any, most: int) -> int | None:
    """The largest cell, if all are integers from 0 to `most`: they are then rows of a table."""
    if not (
        isinstance(cells, np.ndarray) and cells.dtype.kind in "iu" and cells.dtype.isnative and len(cells)
    ):
        return None
    top = int(cells.view(f"u{cells.itemsize}").max())  # a negative number is then a large one
    return top if top <= min(most, 2 ** (8 * cells.itemsize - 1) - 1) else None


def newton(values: Floats, slope: Floats, curvature: Floats, low: float, high: float) -> Floats:
    """A bounded Newton step uphill, from the derivatives with respect to the logarithm of `values`."""
    step = np.where(curvature < 0, -slope / curvature, np.sign(slope))
    moved = values * np.exp(np.clip(step, -1, 1))
    return np.clip(moved, np.minimum(low, values), np.maximum(high, values))
