"""`infer`: choose a method, check its options, and run it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Floats, Seed, as_count
from markova.data.errors import InputError, listed, quoted
from markova.graphical import exact
from markova.graphical.annealing import anneal
from markova.graphical.belief import Beliefs, Schedule, graph_beliefs
from markova.graphical.constraints import possible_assignment
from markova.graphical.cuts import binary_cut, expansion, suits_cuts
from markova.graphical.gibbs import gibbs
from markova.graphical.graph import FactorGraph, log_weight
from markova.graphical.grid_belief import grid_beliefs
from markova.graphical.inference import Best, Inference
from markova.graphical.lattice import Lattice
from markova.graphical.updates import Walker

if TYPE_CHECKING:
    from markova.graphical.model import GraphicalModel

_PASSING = ("iterations", "damping", "tol")
OPTIONS = {
    "auto": _PASSING,
    "exact": (),
    "belief_propagation": _PASSING,
    "max_product": _PASSING,
    "gibbs": ("sweeps", "warmup", "chains"),
    "annealing": ("sweeps", "chains"),
    "graph_cut": ("iterations",),
}
MOST_CHAINS = 100_000
_TIE_BREAK = 1e-5


def infer(
    model: "GraphicalModel", evidence: Floats, method: str, options: dict[str, Any], seed: Seed, memory: float
) -> Inference:
    """The work of `GraphicalModel.infer`. An option that is None has its default."""
    if not isinstance(method, str) or method not in OPTIONS:
        raise InputError(f"Unknown method {quoted(method)}. The methods are {listed(OPTIONS)}.")
    options = {name: _checked(name, value, method) for name, value in options.items() if value is not None}
    schedule = Schedule(**{name: options[name] for name in _PASSING if name in options})
    made: Callable[..., Inference] = partial(Inference, model, evidence)
    if method in ("auto", "exact"):
        with suppress(*[exact.TooWide] * (method == "auto")):
            laws, total = exact.marginals(*model._planned(evidence, memory))
            return made("exact", True, partial(_exact_best, model, evidence, memory), laws, total)
    search = partial(_search, model, evidence, schedule)
    if method in ("max_product", "graph_cut"):
        best = (_max_product if method == "max_product" else _cut)(model, evidence, schedule)
        return made(method, best.converged, best, iterations=best.iterations)
    sweeps = options.get("sweeps", 1000)
    if options.get("chains", 1) > MOST_CHAINS:
        raise InputError(f"There can be at most {MOST_CHAINS:,} chains, not {options['chains']:,}.")
    if method == "gibbs":
        warmup, chains = options.get("warmup", sweeps // 5), options.get("chains", 4)
        drawn = gibbs(_quickest(model, evidence), sweeps, warmup, chains, seed)
        return made(method, drawn.converged, search, drawn.laws, error=drawn.error, iterations=sweeps)
    if method == "annealing":
        runs = anneal(model._given(evidence), sweeps, options.get("chains", 64), seed)
        return made(method, runs.converged, search, runs.laws, runs.log_partition, runs.error, sweeps)
    found = _beliefs(_quickest(model, evidence), schedule, False)
    return made("belief_propagation", found.converged, search, *found[:2], iterations=found.iterations)


def _checked(name: str, value: Any, method: str) -> Any:
    if name not in OPTIONS[method]:
        users = [other for other, names in OPTIONS.items() if name in names]
        raise InputError(f"{name} means nothing to the method {quoted(method)}. It is for {listed(users)}.")
    if name not in ("damping", "tol"):
        return as_count(value, name, {"warmup": 0, "sweeps": 2}.get(name, 1))
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0 and below 1, not {quoted(value)}.")
    return float(value)


def _quickest(model: "GraphicalModel", evidence: Floats) -> FactorGraph | Lattice:
    lattice = model._lattice(evidence)
    return lattice if lattice and lattice.is_mild else model._given(evidence)


def _beliefs(form: FactorGraph | Lattice, schedule: Schedule, maximum: bool) -> Beliefs:
    if isinstance(form, Lattice):
        return grid_beliefs(form, schedule, maximum)
    return graph_beliefs(form, schedule, maximum)


def _exact_best(model: "GraphicalModel", evidence: Floats, memory: float) -> Best:
    return Best(model._best(evidence, memory), "exact", True)


def _search(model: "GraphicalModel", evidence: Floats, schedule: Schedule) -> Best:
    lattice = model._lattice(evidence)
    with model._explaining(evidence):
        return (_cut if lattice and suits_cuts(lattice.pairwise) else _max_product)(model, evidence, schedule)


def _cut(model: "GraphicalModel", evidence: Floats, schedule: Schedule) -> Best:
    lattice = model._lattice(evidence)
    if lattice is None:
        raise InputError("Graph cuts are for a GridField. For this model, use the method 'max_product'.")
    if len(lattice.pairwise) == 2:
        return Best(binary_cut(lattice), "graph_cut", True, iterations=1)
    labels, rounds, converged = expansion(lattice, schedule.iterations)
    if lattice.pairwise.min() == -np.inf:  # expansion may have stopped short of all that is forbidden
        graph, chosen = model._given(evidence), np.zeros(len(evidence))
        chosen[graph.firsts[:-1] + labels] = 1
        labels = Walker(graph).climb(possible_assignment(graph, chosen))
    return Best(labels, "graph_cut", False, converged, rounds)


def _max_product(model: "GraphicalModel", evidence: Floats, schedule: Schedule) -> Best:
    """Max-marginals suggest each state alone. A little noise keeps tied optima from being mixed up."""
    form, graph = _quickest(model, evidence), model._given(evidence)
    noise = _TIE_BREAK * np.random.default_rng(0).random(form.unary.shape)
    found = _beliefs(form._replace(unary=form.unary + noise), schedule, True)
    # Max-product can swing, or settle far from the best, where the marginals are the better guide.
    guides = [found.laws, _beliefs(form, schedule, False).laws]
    walker = Walker(graph)
    states = max(
        (walker.climb(possible_assignment(graph, laws)) for laws in guides), key=partial(log_weight, graph)
    )
    return Best(states, "max_product", False, found.converged, found.iterations)
