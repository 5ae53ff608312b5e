"""EM for a hierarchy. Counts are gathered by parameter, so whatever was shared stays shared."""

from collections.abc import Collection
from typing import Any

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError, listed
from markova.data.fitting import Fitting
from markova.data.matrices import dense
from markova.engines.trellis import Expected, Trellis, expectations, log_totals
from markova.hmm import em
from markova.hmm.emissions import Emissions
from markova.hmm.emissions.domains import dimension
from markova.hmm.hierarchy.inference import Moves
from markova.hmm.hierarchy.network import Network
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters, weighted_total
from markova.hmm.plan import Plan, Run

_PARTS = ("start", "transitions", "exits", "emissions")


def learning(network: Network, data: Observed, fixed: Collection[str] = ()) -> Moves:
    """The network's own parameters, of which all but the `fixed` kinds are to be learnt."""
    if unknown := [name for name in fixed if name not in _PARTS]:
        raise InputError(f"fixed can name {listed(_PARTS)}, but not {listed(unknown)}.")
    free = np.zeros(len(network.parameters), np.bool_)
    for (part, *_), span in network.spans.items():
        free[span] = part not in fixed
    if np.count_nonzero(np.diff(data.offsets)) < 2:  # one sequence cannot teach a start
        free[network.span(network.root, "start")] = False
    return Moves(network, network.parameters, free)


def expected(
    moves: Moves, trellis: Trellis, emissions: Emissions, data: Observed
) -> tuple[Floats, Floats, Any]:
    """The E step: each sequence's log-likelihood, each parameter's uses, and the emissions' statistics."""
    network, columns = moves.network, moves.network.columns
    order = np.argsort(columns, kind="stable")
    copies = np.searchsorted(columns[order], np.arange(len(emissions)))
    shared = not np.array_equal(columns, np.arange(len(emissions)))

    def statistics(found: Expected) -> tuple[Floats, Floats, Any] | None:
        start, stop, weights = found.block.start, found.block.stop, found.posterior
        if start == stop:
            return None
        if shared:
            weights = np.ascontiguousarray(np.add.reduceat(weights.take(order, axis=1), copies, axis=1))
        return found.firsts, found.counts, emissions.gathered(data.x(start, stop), weights, data.complete)

    totals, (firsts, counts, emitted) = expectations(trellis, statistics)
    if not trellis.junctions:
        counts = network.routed(moves.parameters, dense(moves.for_sums._replace(values=counts).matrix()))
    return totals, network.used(firsts, counts.ravel()), emitted


def climb(
    moves: Any, emissions: Emissions, data: Observed, within: Integers | None, iterations: int, tol: float
) -> Run:
    """Baum-Welch. The hierarchy stands where a flat model has its transitions, and holds the starts too."""

    def expect(parameters: Any, counting: bool) -> em.Statistics:
        trellis = parameters.moves.trellis(parameters.emissions, data, within=within)
        if not counting:
            return weighted_total(log_totals(trellis), data.shares), None, None, None
        totals, used, emitted = expected(parameters.moves, trellis, parameters.emissions, data)
        return weighted_total(totals, data.shares), None, used, emitted

    with data.possible():
        return em.iterate(Parameters(moves.start, moves, emissions), expect, Plan("fixed"), iterations, tol)


def fitting_of(run: Run, moves: Moves, data: Observed) -> Fitting:
    """What a run from `moves` found."""
    emissions, groups = run.parameters.emissions, moves.network.groups[(moves.parameters > 0) & moves.free]
    free = sum(dimension(values, emissions.domains[name]) for name, values in emissions.free().items())
    free += len(groups) - len(np.unique(groups))
    return Fitting(float(run.log_likelihood), data.scored(emissions), free, bool(run.converged), run.history)
