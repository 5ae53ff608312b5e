"""The questions that every graphical model answers."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed, as_count
from markova.data.errors import InputError, listed, quoted
from markova.data.files import PathLike
from markova.data.matrices import check_dense_size
from markova.data.model import Model
from markova.graphical import exact, structure
from markova.graphical.exact import MEMORY, Planner, TooWide
from markova.graphical.graph import FactorGraph, Impossible, log_weight, with_factor
from markova.graphical.junction import Layout
from markova.graphical.lattice import Lattice
from markova.graphical.tables import Tables
from markova.graphical.variables import Variables

if TYPE_CHECKING:
    from markova.graphical.inference import Inference


class GraphicalModel(Model):
    """A law over discrete variables that is a product of tables.

    `evidence` maps variables to what is known of each: its state, a set of possible states, or a likelihood
    for every state, as a list or a dict. All methods but `infer` are exact. They refuse, before they start,
    a job that needs more than `memory` bytes.
    """

    _variables: Variables

    @property
    @abstractmethod
    def _graph(self) -> FactorGraph: ...

    @abstractmethod
    def _as_tables(self) -> Tables:
        """The model with a table for each factor."""

    @property
    def variables(self) -> Array:
        """The names of the variables."""
        return self._variables.names.values

    def marginals(self, evidence: Any = None, *, variables: Any = None, memory: float = MEMORY) -> Any:
        """Each variable's law, in the order of its states. With `variables`, a dict of just those."""
        logs, named = self._variables.evidence(evidence), self._variables
        chosen = None if variables is None else named.indices(variables)
        with self._explaining(logs):
            laws = exact.marginals(*self._planned(logs, memory, chosen))[0]
        return named.laws(laws) if chosen is None else {named.name(v): named.law_of(laws, v) for v in chosen}

    def joint(self, variables: Any, evidence: Any = None, *, memory: float = MEMORY) -> Floats:
        """The joint law of some variables, with an axis for each."""
        logs, chosen = self._variables.evidence(evidence), self._variables.indices(variables)
        if len(set(chosen.tolist())) < len(chosen):
            raise InputError("A joint law cannot name a variable twice.")
        shape = self._variables.sizes[chosen]
        if (bits := 5 + np.log2(shape).sum()) > math.log2(as_memory(memory)):
            raise TooWide(bits, memory, True)
        graph = with_factor(self._planned(logs, memory, chosen)[0], chosen)
        with self._explaining(logs):
            return exact.last_factor_law(graph, exact.fitting(exact.plan_once(graph), memory)).reshape(shape)

    def log_partition(self, evidence: Any = None, *, memory: float = MEMORY) -> float:
        """log Z, the total weight that agrees with the evidence. For a network, that is log P(evidence)."""
        logs = self._variables.evidence(evidence)
        return exact.log_partition(*self._planned(logs, memory, np.zeros(0, np.int64), keep=False))

    def most_probable(self, evidence: Any = None, *, memory: float = MEMORY) -> Any:
        """The likeliest assignment of all variables together."""
        logs = self._variables.evidence(evidence)
        with self._explaining(logs):
            return self._variables.assignment(self._best(logs, memory))

    def sample(self, count: int, *, evidence: Any = None, seed: Seed = None, memory: float = MEMORY) -> Any:
        """Independent assignments: a frame with a column a variable, or for a grid an array of labellings."""
        logs, count = self._variables.evidence(evidence), as_count(count, "count")
        check_dense_size(count, len(self._variables.sizes), "Such a sample")
        with self._explaining(logs):
            return self._variables.samples(self._drawn(logs, count, seed, memory))

    def memory_needed(self, evidence: Any = None) -> float:
        """The bytes that exact marginals would take, without taking them. Infinite if beyond any machine."""
        try:
            return self._planned(self._variables.evidence(evidence), math.inf)[1].bytes()
        except TooWide:
            return math.inf

    def infer(
        self,
        evidence: Any = None,
        *,
        method: str = "auto",
        iterations: int | None = None,
        damping: float | None = None,
        tol: float | None = None,
        sweeps: int | None = None,
        warmup: int | None = None,
        chains: int | None = None,
        seed: Seed = None,
        memory: float = MEMORY,
    ) -> "Inference":
        """All answers at once, approximate where they must be. The result names its method.

        Args:
            method: "auto" is "exact" if that fits in `memory`, and otherwise "belief_propagation". The rest
                are "max_product", "gibbs", "annealing" and, for grids, "graph_cut".
            iterations: The most sweeps of messages, or rounds of cuts.
            damping: How much of its old value a message keeps, from 0 up to 1.
            tol: The relative change under which a message has settled.
            sweeps: Of each Gibbs chain or annealing run.
            warmup: The sweeps that a Gibbs chain first discards.
            chains: How many Gibbs chains or annealing runs.
        """
        from markova.graphical.methods import infer

        logs, passing = (
            self._variables.evidence(evidence),
            {"iterations": iterations, "damping": damping, "tol": tol},
        )
        options = passing | {"sweeps": sweeps, "warmup": warmup, "chains": chains}
        with self._explaining(logs):
            return infer(self, logs, method, options, seed, as_memory(memory))

    def log_weight(self, assignment: Any) -> float:
        """The logarithm of the product of all factors at one whole assignment. It needs no inference."""
        logs, named = self._variables.evidence(assignment), self._variables
        states = np.flatnonzero(logs > -np.inf)
        if len(states) != len(named.sizes):
            variable = int(np.argmax(np.add.reduceat(logs > -np.inf, named.firsts[:-1], dtype=int) > 1))
            raise InputError(f"The assignment gives no single state for {quoted(named.name(variable))}.")
        return log_weight(self._graph, states - named.firsts[:-1])

    def log_likelihood(self, data: Any, *, memory: float = MEMORY) -> float:
        """The total over the rows of some data. Missing values, and variables it lacks, are summed out."""
        from markova.graphical.expectation import Expectation

        states, total = self._variables.observations(data), self.log_partition(memory=memory)
        if total == -np.inf:
            raise Impossible("The model gives every assignment weight 0.")
        rows = Expectation(self._graph, states, np.ones(len(states)), memory)
        return rows.log_weight(self._graph) - len(states) * total

    def blanket(self, variable: Any) -> list[Any]:
        """Its Markov blanket: given these variables, no other says anything about it."""
        at, links = self._variables.index(variable), self._links
        return [
            self._variables.name(other) for other in links.indices[links.indptr[at] : links.indptr[at + 1]]
        ]

    def separated(self, first: Any, second: Any, *, given: Any = ()) -> bool:
        """Whether the graph alone makes two variables, or lists of them, independent `given` some others.

        For a network, this is d-separation.
        """
        sets = [self._variables.indices(names) for names in (first, second, given)]
        return structure.separated(self._bearing_on(np.concatenate(sets)), *sets)

    def write(self, path: PathLike) -> None:
        """Write a .uai file, which keeps no names; or for a network a .bif file, which does."""
        from markova.graphical.formats import write_model

        write_model(self, path)

    def read_evidence(self, path: PathLike) -> dict[Any, Any]:
        """The evidence in a UAI .evid file."""
        from markova.graphical.uai import read_evidence

        return read_evidence(path, self._variables)

    def write_evidence(self, path: PathLike, evidence: Any) -> None:
        """Write hard evidence as a UAI .evid file."""
        from markova.graphical.uai import write_evidence

        write_evidence(path, self._variables, self._variables.evidence(evidence))

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self._graph)

    @cached_property
    def _links(self) -> Any:
        return structure.links(self._graph)

    def _given(self, evidence: Floats) -> FactorGraph:
        return self._graph._replace(unary=self._graph.unary + evidence)

    def _lattice(self, evidence: Floats) -> Lattice | None:
        return None

    def _bearing_on(self, variables: Integers) -> FactorGraph:
        """The graph with only the factors that can matter to the joint law of these variables."""
        return self._graph

    def _planned(
        self, evidence: Floats, memory: float, about: Integers | None = None, keep: bool = True
    ) -> tuple[FactorGraph, Layout]:
        """A graph and a tree that fits, for a question `about` some variables or all."""
        graph = self._given(evidence)
        return graph, exact.fitting(self._planner.plan(exact.sizes_left(graph)), as_memory(memory), keep)

    def _best(self, evidence: Floats, memory: float) -> Integers:
        return exact.most_probable(*self._planned(evidence, memory))

    def _drawn(self, evidence: Floats, count: int, seed: Seed, memory: float) -> Array:
        return exact.sample(*self._planned(evidence, memory), count, seed)

    @contextmanager
    def _explaining(self, evidence: Floats) -> Iterator[None]:
        """Say which evidence it was, if the block finds that nothing is possible."""
        try:
            yield
        except Impossible:
            if not evidence.any():
                raise Impossible("The model gives every assignment weight 0, so it has no law.") from None
            names = listed(self._variables.findings(evidence))
            raise Impossible(f"The evidence on {names} has probability 0: the model rules it out.") from None


def as_memory(memory: Any) -> float:
    if not isinstance(memory, Real) or not float(memory) >= 1:
        raise InputError(f"memory must be a positive number of bytes, not {quoted(memory)}.")
    return float(memory)
