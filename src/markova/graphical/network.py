"""Bayesian networks."""

from contextlib import suppress
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers, Seed
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.files import PathLike, as_path
from markova.data.fitting import Fitting
from markova.graphical import exact
from markova.graphical.conditionals import as_conditionals
from markova.graphical.exact import MEMORY, TooWide
from markova.graphical.field import MarkovField
from markova.graphical.graph import FactorGraph, only_factors, table_lengths
from markova.graphical.junction import Layout
from markova.graphical.structure import parents_first, reached
from markova.graphical.tables import Tables
from markova.graphical.tabular import TabularModel

if TYPE_CHECKING:
    import polars as pl


class BayesNet(TabularModel):
    """A law that is the product of each variable's law given its parents.

    Args:
        factors: A pair (variables, table) for each variable: its parents and then itself, and its
            probabilities with an axis for each of those. So they sum to 1 along the last axis.
        states: For any variable, the labels of its states. By default they are 0..n-1.
    """

    kind = "BayesNet"

    def __init__(self, factors: Any, *, states: Any = None) -> None:
        self._adopt(Tables.of(factors, states, directed=True))

    def _adopt(self, tables: Tables, fitting: Fitting | None = None) -> None:
        tables = as_conditionals(tables)
        self._parents_first = parents_first(tables.starts, tables.scopes, tables.variables.names)
        super()._adopt(tables, fitting)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a BIF file, or a UAI file headed BAYES."""
        from markova.graphical.formats import read_tables

        (tables, kind), name = read_tables(path), as_path(path).name
        if kind == "MARKOV":
            raise InputError(f"{name} holds a Markov field. Open it with mk.MarkovField.read(path).")
        try:
            return cls._of(tables)
        except InputError as error:
            hint = " To use its tables as they are, open it with mk.MarkovField.read(path)." * (
                kind == "BAYES"
            )
            raise InputError(f"In {name}: {error}{hint}") from None

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        arcs: Any = None,
        states: Any = None,
        prior: float = 0.0,
        prior_rows: float = 0.0,
        weight: str | None = None,
        iterations: int = 500,
        tol: float = 1e-7,
        restarts: int = 5,
        seed: Seed = 0,
    ) -> Self:
        """Tables from data: by counting, or by EM where values are missing. A row without data is even.

        Args:
            data: A frame, a path, a dict of columns or a 2-D array, with a column a variable.
            arcs: Pairs (parent, child), a dict from variables to their parents, or a network to copy them
                from. By default the Chow-Liu tree over all columns.
            states: For any variable, its states. A hidden variable is one named here that has no column.
            prior: Imagined counts to add to every cell.
            prior_rows: Imagined rows of data to spread evenly over each table, which is the BDeu prior.
            weight: The column that says how often each row counts.
            tol: EM stops when an iteration gains less than this for each row.
            restarts: How many random starts to try, if a variable is hidden.
        """
        from markova.graphical.estimation import Settings, fit_network

        if isinstance(arcs, BayesNet):
            arcs, states = arcs.parents, {**arcs.states, **(states or {})}
        settings = Settings(prior, prior_rows, iterations, tol)
        return cls._of(*fit_network(data, arcs, states, weight, settings, restarts, seed))

    @classmethod
    def chow_liu(
        cls, data: Any, *, root: Any = None, states: Any = None, weight: str | None = None, **fit: Any
    ) -> Self:
        """The likeliest network in which no variable has two parents. Other options are those of `fit`."""
        from markova.graphical.chow_liu import tree_parents
        from markova.graphical.observations import weighted

        arcs = tree_parents(*weighted(data, None, states, weight), root)
        return cls.fit(data, arcs=arcs, states=states, weight=weight, **fit)

    def refine(
        self,
        data: Any,
        *,
        prior: float = 0.0,
        prior_rows: float = 0.0,
        weight: str | None = None,
        iterations: int = 500,
        tol: float = 1e-7,
    ) -> Self:
        """EM from these tables, with the options of `fit`. A row without data stays as it is."""
        from markova.graphical.estimation import Settings, refine_network

        return self._of(
            *refine_network(self._tables, data, weight, Settings(prior, prior_rows, iterations, tol))
        )

    @property
    def parents(self) -> MappingProxyType[Any, tuple[Any, ...]]:
        """Each variable's parents, in the order of its table's axes."""
        return MappingProxyType({scope[-1]: scope[:-1] for scope, _ in self._factors})

    @property
    def tables(self) -> MappingProxyType[Any, Floats]:
        """Each variable's probabilities, with an axis for each parent and a last one for itself."""
        return MappingProxyType({scope[-1]: table for scope, table in self._factors})

    @property
    def arcs(self) -> list[tuple[Any, Any]]:
        """The pairs (parent, child)."""
        return [(parent, child) for child, parents in self.parents.items() for parent in parents]

    def to_field(self) -> MarkovField:
        """The same law as a field, whose graph is the moral graph."""
        return MarkovField._of(self._tables)

    def log_partition(self, evidence: Any = None, *, memory: float = MEMORY) -> float:
        """log P(evidence), which is -inf if the evidence is impossible."""
        return (
            super().log_partition(evidence, memory=memory)
            if self._variables.evidence(evidence).any()
            else 0.0
        )

    def summary(self) -> "pl.DataFrame":
        """A row a variable: its states, its parents, and how many free parameters its table has."""
        sizes = self._graph.sizes
        return frame_of(
            {
                **self.to_field().summary()[:, :2].to_dict(),
                "parents": [", ".join(map(str, own)) for own in self.parents.values()],
                "parameters": table_lengths(self._graph) // sizes * (sizes - 1),
            }
        )

    def _headline(self) -> str:
        arcs = counted(len(self._graph.scopes) - len(self.variables), "arc")
        return f"BayesNet with {counted(len(self.variables), 'variable')} and {arcs}"

    @cached_property
    def _factors(self) -> list[tuple[tuple[Any, ...], Floats]]:
        return self.factors

    def _ancestors(self, variables: Integers) -> Flags:
        return reached(self._graph.starts, self._graph.scopes, variables)

    def _bearing_on(self, variables: Integers) -> FactorGraph:
        return only_factors(self._graph, self._ancestors(variables))

    def _planned(
        self, evidence: Floats, memory: float, about: Integers | None = None, keep: bool = True
    ) -> tuple[FactorGraph, Layout]:
        """A variable that leads to neither the question nor the evidence sums out to 1, so it can go."""
        if about is None:
            return super()._planned(evidence, memory, about, keep)
        with suppress(TooWide):
            graph, needs = super()._planned(evidence, memory, about, keep)
            if needs.cliques.sum() < 1000 * len(graph.sizes):
                return graph, needs
        graph = self._given(evidence)
        seen = np.flatnonzero(np.logical_or.reduceat(evidence != 0, graph.firsts[:-1]))
        needed = self._ancestors(np.append(about, seen))
        graph.unary[~needed.repeat(graph.sizes)] = -np.inf
        graph.unary[graph.firsts[:-1][~needed]] = 0
        graph = only_factors(graph, needed)
        return graph, exact.fitting(exact.plan_once(graph), memory, keep)

    def _drawn(self, evidence: Floats, count: int, seed: Seed, memory: float) -> Array:
        if evidence.any():
            return super()._drawn(evidence, count, seed, memory)
        return exact.sample_forward(self._graph, self._parents_first, count, seed)
