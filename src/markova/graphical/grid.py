"""Markov random fields on a grid of pixels."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Floats, Integers, as_count, as_floats, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.labels import Labels
from markova.graphical.exact import TooWide
from markova.graphical.field import MarkovField
from markova.graphical.graph import FactorGraph, Impossible, bounds
from markova.graphical.junction import Layout
from markova.graphical.lattice import Lattice
from markova.graphical.model import GraphicalModel, as_memory
from markova.graphical.spins import SPINS, spread
from markova.graphical.tables import LARGEST_LOG, Tables
from markova.graphical.variables import Named, Pixels

if TYPE_CHECKING:
    import polars as pl

_MOST_LABELS = 4096


class GridField(GraphicalModel):
    """A field in which each pixel, named (row, column), interacts with its four neighbours.

    Marginals are (rows, columns, labels) arrays, and assignments (rows, columns) arrays. Evidence may also be
    such an array, with NaN or a mask where a pixel is not seen.

    Args:
        log_unary: (rows, columns, labels). Higher is likelier, so pass energies negated. -inf forbids.
        log_pairwise: (labels, labels). Its row is the label of the pixel above, or to the left.
        weights: A pair of arrays that multiply `log_pairwise` edge by edge: (rows - 1, columns) for the
            vertical edges, and (rows, columns - 1) for the horizontal ones. None may be negative.
        states: The labels. By default they are 0..n-1.
    """

    kind = "GridField"
    _variables: Pixels

    def __init__(self, log_unary: Any, log_pairwise: Any, *, weights: Any = None, states: Any = None) -> None:
        unary, pairwise = _logs(log_unary, "log_unary"), _logs(log_pairwise, "log_pairwise")
        if unary.ndim != 3 or not unary.size or unary.shape[2] > _MOST_LABELS:
            raise InputError(
                f"log_unary needs the shape (rows, columns, labels), with {_MOST_LABELS:,} labels at most, "
                f"not {unary.shape}."
            )
        rows, columns, count = unary.shape
        if pairwise.shape != (count, count):
            raise InputError(
                f"For {count} labels, log_pairwise must be {count} by {count}, not {pairwise.shape}."
            )
        if len(shut := _shut(unary)):
            raise InputError(f"log_unary forbids every label of pixel {tuple(shut[0].tolist())}.")
        if weights is not None and pairwise.min() == -np.inf:
            raise InputError("With weights, log_pairwise must be finite.")
        self._own = Lattice(unary, pairwise, _weights(weights, rows, columns))
        self._variables = Pixels((rows, columns), Labels.of(states, count))

    @classmethod
    def ising(cls, shape: tuple[int, int], *, coupling: float, field: Any = 0.0, weights: Any = None) -> Self:
        """Spins of -1 and 1, with weight exp(Σ coupling · sᵢ · sⱼ + Σ field · sᵢ). `field` may vary."""
        if np.shape(shape) != (2,):
            raise InputError(f"shape must be (rows, columns), not {quoted(shape)}.")
        fields = spread(field, tuple(as_count(side, "A side", 1) for side in shape), "field")
        pairwise = spread(coupling, (), "coupling") * np.outer(SPINS, SPINS)
        return cls(np.stack([-fields, fields], axis=-1), pairwise, weights=weights, states=SPINS)

    @classmethod
    def potts(cls, log_unary: Any, *, coupling: float, weights: Any = None, states: Any = None) -> Self:
        """Each pair of neighbours with the same label adds `coupling` to the log weight."""
        unary = as_floats(log_unary, "log_unary")
        pairwise = spread(coupling, (), "coupling") * np.eye(
            min(unary.shape[-1], _MOST_LABELS) if unary.ndim else 0
        )
        return cls(unary, pairwise, weights=weights, states=states)

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns)."""
        return self._variables.shape

    @property
    def states(self) -> Array:
        """The labels, which all pixels share."""
        return self._variables.states.values

    @property
    def log_unary(self) -> Floats:
        """Each pixel's own log weight for each label."""
        return frozen(self._own.unary)

    @property
    def log_pairwise(self) -> Floats:
        """The log weight of each pair of neighbouring labels."""
        return frozen(self._own.pairwise)

    @property
    def weights(self) -> tuple[Floats, Floats] | None:
        """Those of the vertical edges and of the horizontal ones, if any were given."""
        both = frozen(self._own.weights)
        return (both[0, :-1], both[1, :, :-1]) if both.size else None

    def to_field(self) -> MarkovField:
        """The same law as a general field."""
        return MarkovField._of(self._as_tables())

    def summary(self) -> "pl.DataFrame":
        """A row a label: how many pixels favour it on their own, and its log weight beside each label."""
        favoured = np.bincount(self._own.unary.argmax(axis=2).ravel(), minlength=len(self.states))
        beside = {
            f"beside {label}": column for label, column in zip(self.states, self._own.pairwise.T, strict=True)
        }
        return frame_of({"state": self.states, "pixels": favoured, **beside})

    def _headline(self) -> str:
        rows, columns = self.shape
        return f"GridField of {rows:,} by {columns:,} pixels with {counted(len(self.states), 'state')}"

    def _parts(self) -> dict[str, Any]:
        tables = {"log_unary": self._own.unary, "log_pairwise": self._own.pairwise}
        return tables | {"weights": self.weights, "states": self._variables.states}

    @cached_property
    def _graph(self) -> FactorGraph:
        return self._own.as_graph()

    def _as_tables(self) -> Tables:
        graph, pixels = self._graph, self._variables
        count = len(graph.sizes)
        return Tables(
            Named(pixels.names, [pixels.states] * count),
            bounds([1] * count + [2] * len(graph.powers)),
            np.append(np.arange(count), graph.scopes),
            np.append(graph.unary, np.outer(graph.powers, graph.logs)),
            True,
        )

    def _lattice(self, evidence: Floats) -> Lattice:
        if not evidence.any():
            return self._own
        unary = self._own.unary + evidence.reshape(self._own.unary.shape)
        if len(_shut(unary)):
            raise Impossible
        return self._own._replace(unary=unary)

    def _planned(
        self, evidence: Floats, memory: float, about: Integers | None = None, keep: bool = True
    ) -> tuple[FactorGraph, Layout]:
        """No order can cross a free square of side n without a table over n pixels. That refuses at once."""
        unary, side, labels = self._own.unary, min(self.shape), len(self.states)
        if evidence.any() or unary.min() == -np.inf:
            from scipy.ndimage import distance_transform_cdt

            sizes = np.count_nonzero(unary + evidence.reshape(unary.shape) > -np.inf, axis=2)
            side = max(0, 2 * int(distance_transform_cdt(np.pad(sizes > 1, 1)).max()) - 1)
            labels = sizes[sizes > 1].min(initial=labels)
        bits = 3 + side * math.log2(labels)
        if bits > 40 and bits > min(math.log2(as_memory(memory)), 65):
            raise TooWide(bits, memory, True)
        return super()._planned(evidence, memory, about, keep)

    def _best(self, evidence: Floats, memory: float) -> Integers:
        from markova.graphical.cuts import binary_cut

        return (
            binary_cut(self._lattice(evidence)) if len(self.states) == 2 else super()._best(evidence, memory)
        )


def _logs(values: Any, name: str) -> Floats:
    logs = as_floats(values, name).copy()
    if not (logs.max(initial=0) <= LARGEST_LOG and logs.min(initial=0) >= -LARGEST_LOG):
        bad = np.argwhere(~(np.abs(logs) <= LARGEST_LOG) & (logs != -np.inf))
        if len(bad):
            place = tuple(bad[0].tolist())
            raise InputError(
                f"{name} has {logs[place]:g} at {place}. Logarithms must be -inf or within ±1e100."
            )
    return logs


def _shut(unary: Floats) -> Array:
    """The pixels without a label."""
    return np.argwhere(unary.max(axis=2) == -np.inf) if unary.min() == -np.inf else np.empty((0, 2))


def _weights(weights: Any, rows: int, columns: int) -> Floats:
    if weights is None:
        return np.empty((0, 0, 0))
    if not isinstance(weights, tuple | list) or len(weights) != 2:
        raise InputError("weights must be a pair: those of the vertical edges, and of the horizontal ones.")
    both = np.zeros((2, rows, columns))
    both[0, :-1] = spread(weights[0], (rows - 1, columns), "The vertical weights")
    both[1, :, :-1] = spread(weights[1], (rows, columns - 1), "The horizontal weights")
    if not 0 <= both.min() <= both.max() <= LARGEST_LOG:
        raise InputError("weights must lie between 0 and 1e100.")
    return both
