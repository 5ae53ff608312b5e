"""What fields and networks share: named variables, and a table for each factor."""

from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

from markova.data.arrays import Array, Floats
from markova.data.fitting import Fitting
from markova.graphical.graph import FactorGraph
from markova.graphical.model import GraphicalModel
from markova.graphical.tables import Tables


class TabularModel(GraphicalModel):
    """A graphical model that keeps its tables as they were given."""

    def _adopt(self, tables: Tables, fitting: Fitting | None = None) -> None:
        self._tables, self._variables, self._fitting = tables, tables.variables, fitting

    @classmethod
    def _of(cls, tables: Tables, fitting: Fitting | None = None) -> Self:
        model = cls.__new__(cls)
        model._adopt(tables, fitting)
        return model

    @property
    def states(self) -> MappingProxyType[Any, Array]:
        """Each variable's states."""
        return MappingProxyType(self._states)

    @property
    def factors(self) -> list[tuple[tuple[Any, ...], Floats]]:
        """The (variables, table) pairs, as the constructor takes them."""
        return [
            (self._tables.names(factor), self._tables.table(factor)) for factor in range(len(self._tables))
        ]

    @property
    def fitting(self) -> Fitting | None:
        """What the fit found out about itself, if the model was fitted."""
        return self._fitting

    @cached_property
    def _states(self) -> dict[Any, Array]:
        named = self._tables.variables
        return {name: own.values for name, own in zip(named.names, named.states, strict=True)}

    @property
    def _graph(self) -> FactorGraph:
        return self._tables.graph

    def _as_tables(self) -> Tables:
        return self._tables

    def _parts(self) -> dict[str, Any]:
        return self._tables.parts() | {"fitting": self._fitting}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        fitting = parts["fitting"]
        return cls._of(Tables.from_parts(parts), fitting if isinstance(fitting, Fitting) else None)
