"""Markov random fields."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.display import frame_of
from markova.data.errors import counted
from markova.data.files import PathLike
from markova.graphical.tables import Tables
from markova.graphical.tabular import TabularModel

if TYPE_CHECKING:
    import polars as pl


class MarkovField(TabularModel):
    """A law proportional to a product of potentials.

    Args:
        factors: Pairs (variables, table). A table has an axis for each of its variables.
        states: For any variable, the labels of its states. By default they are 0..n-1.
        log: Whether the tables hold the potentials' logarithms.
    """

    kind = "MarkovField"

    def __init__(self, factors: Any, *, states: Any = None, log: bool = False) -> None:
        self._adopt(Tables.of(factors, states, log))

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a UAI or BIF file. The tables of a network become potentials."""
        from markova.graphical.formats import read_tables

        return cls._of(read_tables(path)[0])

    @classmethod
    def ising(cls, edges: Any, *, coupling: Any, field: Any = 0.0) -> Self:
        """Spins of -1 and 1, with weight exp(Σ coupling · sᵢ · sⱼ + Σ field · sᵢ).

        `edges` are pairs of names, or a NetworkX graph. `coupling` is one number or one an edge, and `field`
        one number or a dict by name.
        """
        from markova.graphical.spins import ising

        return cls._of(ising(edges, coupling, field))

    @classmethod
    def potts(cls, edges: Any, *, states: Any, coupling: Any) -> Self:
        """Weight exp(Σ coupling) over the edges whose ends agree. `states` is a number or the labels."""
        from markova.graphical.spins import potts

        return cls._of(potts(edges, states, coupling))

    @classmethod
    def fit(
        cls, data: Any, *, edges: Any = None, states: Any = None, l2: float = 0.1, weight: str | None = None
    ) -> Self:
        """A pairwise field, by maximum pseudo-likelihood. That is also what `.fitting` reports.

        Args:
            data: A frame, a path, a dict of columns or a 2-D array, with a column a variable.
            edges: The pairs of variables that interact. All pairs by default.
            l2: The penalty on the sum of the squared log potentials.
            weight: The column that says how often each row counts.
        """
        from markova.graphical.pseudo_likelihood import fit_pairwise

        return cls._of(*fit_pairwise(data, edges, states, l2, weight))

    @property
    def log(self) -> bool:
        """Whether `factors` holds logarithms."""
        return self._tables.log

    def summary(self) -> "pl.DataFrame":
        """A row a variable: its states, and how many factors and neighbours it has."""
        return frame_of(
            {
                "variable": self.variables,
                "states": [
                    ", ".join(map(str, own[:12])) + ", …" * (len(own) > 12) for own in self.states.values()
                ],
                "factors": np.bincount(self._graph.scopes, minlength=len(self.variables)),
                "neighbours": np.diff(self._links.indptr),
            }
        )

    def _headline(self) -> str:
        sizes = counted(len(self.variables), "variable"), counted(len(self._tables), "factor")
        return f"MarkovField with {sizes[0]} and {sizes[1]}"
