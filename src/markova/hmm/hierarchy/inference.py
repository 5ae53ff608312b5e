"""A hierarchy with its parameters, and the trellises that it makes with data."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers
from markova.data.matrices import as_csr, check_dense_size
from markova.engines.draws import alias_tables, walks
from markova.engines.trellis import Steps, Transitions, Trellis, best_routes, logarithm
from markova.hmm.emissions import Emissions
from markova.hmm.hierarchy.network import Network
from markova.hmm.observed import Observed

FEW_NODES = 256  # up to so many states and junctions, a dense flat matrix is quicker than the junctions


class Route(NamedTuple):
    """A complete path: each step's state, and the level whose chain moved to reach it (0 at the start)."""

    states: Integers
    movers: Integers


@dataclass(frozen=True)
class Moves:
    """A network and its parameters."""

    network: Network
    parameters: Floats
    free: Flags | bool = True  # which of them EM learns

    @cached_property
    def start(self) -> Floats:
        """The weight of each first state."""
        return self.network.start(self.parameters)

    @cached_property
    def through_junctions(self) -> Transitions:
        """The network's own entries."""
        return self.network.transitions(self.parameters)

    @cached_property
    def for_sums(self) -> Transitions:
        """The quicker of those and the flat matrix."""
        if self.through_junctions.states > FEW_NODES:
            return self.through_junctions
        return Transitions.of(self.network.dense(self.parameters)[0])

    def maximised(self, used: Floats) -> "Moves":
        """The M step: each law in proportion to how often its outcomes were used."""
        totals = np.bincount(self.network.groups, used)[self.network.groups]
        learnt = np.divide(used, totals, out=self.parameters.copy(), where=(totals > 0) & self.free)
        return Moves(self.network, learnt, self.free)

    def toward(self, other: "Moves") -> "Moves":
        """Half way to other parameters."""
        return Moves(self.network, (self.parameters + other.parameters) / 2, self.free)

    def trellis(
        self,
        emissions: Emissions,
        data: Observed,
        junctions: bool = False,
        within: Integers | None = None,
        ending: Floats | None = None,
    ) -> Trellis:
        """A shared leaf is scored once.

        Each step's state lies from `within[:, 0]` up to `within[:, 1]`. `ending` is the log weight of each
        state as a sequence's last.
        """
        network, states, lasts = self.network, np.arange(self.network.states), data.offsets[1:] - 1
        transitions = self.through_junctions if junctions else self.for_sums
        table = emissions.scores(data.values, data.complete) if data.pools(len(emissions)) else None
        copied = not np.array_equal(network.columns, np.arange(len(emissions)))

        def steps(start: int, stop: int) -> Steps:
            if stop == start:
                return Steps(np.empty((0, len(states))), transitions)
            if table is not None and data.rows is not None:
                scores = table.take(data.rows[start:stop], axis=0)
            else:
                scores = emissions.scores(data.x(start, stop), data.complete)
            scores = scores.take(network.columns, axis=1) if copied else scores
            if within is not None:
                low, high = within[start:stop].T[:, :, None]
                scores = np.where((low <= states) & (states < high), scores, -np.inf)
            if ending is not None:
                scores[lasts[(start <= lasts) & (lasts < stop)] - start] += ending
            return Steps(scores, transitions)

        cost = len(transitions.sources) + sum(values.size for values in emissions._values.values())
        extra = transitions.states - len(states)
        return Trellis(logarithm(self.start), steps, data.offsets, cost + 100 * extra, data.shares, extra)

    def best_route(self, emissions: Emissions, data: Observed, ending: Floats | None = None) -> Route:
        """The most probable complete path of each sequence, end to end."""
        states, passed, _ = best_routes(self.trellis(emissions, data, True, ending=ending))
        # A move passes one junction for each level that it climbs, and one for each that it descends.
        depths = self.network.depths[states]
        movers = (np.roll(depths, 1) + depths - passed) // 2
        movers[data.offsets[:-1][np.diff(data.offsets) > 0]] = 0
        return Route(states, movers)

    def walked(self, steps: int, count: int, generator: np.random.Generator) -> Integers:
        """`count` paths of states drawn from the model, end to end."""
        network, matrix = self.network, sparse.csr_array(self.through_junctions.matrix())
        # A junction that is never reached may have no way on.
        tables = alias_tables(as_csr(matrix + sparse.diags_array(1.0 * (matrix.sum(axis=1) == 0))))
        check_dense_size(count, steps * 2 * network.depth, "Such a sample")
        firsts = generator.choice(network.states, count, p=self.start / self.start.sum())
        paths = walks(tables, firsts, steps * (2 * network.depth - 1), generator)
        return np.concatenate([nodes[nodes < network.states][:steps] for nodes in paths])
