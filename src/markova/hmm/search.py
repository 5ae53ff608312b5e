"""The search for the best optimum: many short runs, of which ever fewer go on for ever longer.

The starts are tried on an excerpt of long data, with constant transitions and a plain start. The effort
depends on the sizes alone, so a seed gives the same model on every machine and any number of threads.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import repeat

import numpy as np

from markova.data.cluster import spread
from markova.data.matrices import dense
from markova.data.parallel import map_parts
from markova.hmm import short
from markova.hmm.em import climb
from markova.hmm.emissions.domains import softened
from markova.hmm.moves import Constant, Driven
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan, Run
from markova.hmm.scattered import Data
from markova.hmm.starts import Starts
from markova.hmm.stationary_start import stationary_law

_ROUNDS = (15, 40, 300)  # iterations; a third of the runs go on after each
_WORK = 2**26  # multiplications in one pass for all the starts
_PYTHON = 2**20  # what an iteration of the general loop costs beside them
_STARTS = 8, 200
_EXCERPT = 20_000
_PIECES = 100
_FINALISTS = 4
_PERSISTENT = 0.8  # the chance of staying


@dataclass
class Search:
    """One number of states and one family of emissions."""

    template: Parameters  # its zeros and fixed parameters are kept
    data: Data
    plan: Plan
    iterations: int
    tol: float
    report: Callable[[float], None]

    def best(self, generator: np.random.Generator, restarts: int | None, given: bool, rough: bool) -> Run:
        """Emissions `given` by the user are one of the starts. A `rough` search tries fewer."""
        states, matrix = len(self.template.start), dense(self.template.moves.matrix())
        ordered = states > 1 and not np.tril(matrix, -1).any()
        excerpt = self._excerpt(whole=ordered or bool(np.any(self.template.start == 0)))
        entire = excerpt.steps == self.data.steps
        cut = not entire and excerpt.offsets[1] not in np.diff(self.data.offsets)
        plan = self.plan._replace(start="fixed") if cut or self.plan.start == "stationary" else self.plan
        simple = self.template._replace(moves=Constant.of(matrix))
        work = excerpt.steps * (simple.cost(excerpt) + 32) + (
            0 if short.serves(simple, excerpt, plan) else _PYTHON * (3 if rough else 1)
        )
        if restarts is None:
            plain = (states == 1 or self._labelled) and "weights" not in self.template.emissions.domains
            restarts = 1 if plain else int(np.clip(_WORK // work, _STARTS[0], min(_STARTS[1], 4 * states**3)))
        starts = Starts(simple, excerpt, plan, ordered)
        fresh = [starts.fresh(number, own) for number, own in enumerate(generator.spawn(restarts))]
        runs = self._race([simple, *fresh[:-1]] if given else fresh, excerpt, plan)
        idle = 0
        for _ in range(2 * states if restarts > 1 and states > 2 and not ordered else 0):
            leader, origin = runs[0], runs[idle // 2 % len(runs)]
            near = starts.neighbours(origin.parameters, generator.spawn(max(restarts // 3, 4)))
            runs = _ranked([*runs, *self._race(near, excerpt, plan)])[:_FINALISTS]
            idle = 0 if runs[0].objective > leader.objective + 0.01 else idle + 1
            if idle > restarts // 50:  # where starts are cheap, a round without gain is not the last
                break
        if entire and plan is self.plan and not self.template.moves.names:
            return self.finished(runs[0])
        # A finalist far behind on the excerpt will not catch up on all the data.
        close = [run for run in runs if run.objective > runs[0].objective - 10]
        promoted = [self._promoted(run.parameters, not entire) for run in close]
        trial = min(_ROUNDS[-1] if entire else 5, self.iterations)
        return self.finished(_ranked([self._climbed(own, trial) for own in promoted])[0])

    def finished(self, run: Run) -> Run:
        """The run taken to convergence. If a state has collapsed, it is widened and held there."""
        run = _further(self.data, self.plan, self.tol, self.report, run, self.iterations)
        return widened(run, lambda parameters: self._climbed(parameters, self.iterations))

    @property
    def _labelled(self) -> bool:
        return self.data.known is not None and bool(self.data.known.min() >= 0)

    def _climbed(self, parameters: Parameters, iterations: int) -> Run:
        return climb(parameters, self.data, self.plan, iterations, self.tol, self.report)

    def _race(self, starts: list[Parameters], data: Observed, plan: Plan) -> list[Run]:
        runs, limit = [Run(start, -np.inf, -np.inf, (), False) for start in starts], 0
        tol = max(self.tol, 1e-3)
        # Threads would only queue for the interpreter between the passes over short data.
        worth = data.steps * len(starts[0].start) > 10_000
        bare = data._replace(where="step {} of an excerpt".format)  # which holds on to nothing else
        elsewhere = spread(partial(_further, bare, plan, tol, None)) if worth and len(starts) > 1 else None
        for iterations in _ROUNDS:
            limit = min(limit + iterations, self.iterations)
            runs = [run._replace(converged=False) for run in runs]
            here = partial(_further, data, plan, tol, self.report, limit=limit)
            onward = (
                elsewhere(runs, repeat(limit)) if elsewhere else (map_parts if worth else map)(here, runs)
            )
            runs = _ranked(list(onward))[: max(len(runs) // 3, _FINALISTS)]
        return [run._replace(converged=False) for run in runs[:_FINALISTS]]

    def _excerpt(self, whole: bool) -> Observed:
        """Evenly spread sequences or, unless they must stay `whole`, pieces of them."""
        data, size = self.data, max(_EXCERPT, 1000 * len(self.template.start))
        if data.steps <= 2 * size or (data.known is not None and not self._labelled):
            return data.whole()
        lengths = np.diff(data.offsets)
        if whole or lengths.max() <= size // 10:
            filled = np.flatnonzero(lengths)
            chosen = filled[:: min(data.steps // size, max(len(filled) // 10, 1))]
            return (
                data.whole()
                if len(chosen) == len(filled)
                else data.excerpt(data.offsets[chosen], data.offsets[chosen + 1])
            )
        starts = np.arange(_PIECES) * (data.steps // _PIECES)
        ends = data.offsets[np.searchsorted(data.offsets, starts, "right")]
        return data.excerpt(starts, np.minimum(starts + size // _PIECES, ends))

    def _promoted(self, parameters: Parameters, soften: bool) -> Parameters:
        """From the simplified problem to the real one, where nothing may be impossible that it rules out."""
        (start, moves, emissions), template = parameters, self.template
        matrix = dense(moves.matrix())
        if self.plan.moving:
            matrix = 0.9999 * matrix + 0.0001 * dense(template.moves.matrix())
        if self.plan.start == "stationary":
            start = stationary_law(matrix)
        elif self.plan.start == "free":
            start = 0.99 * start + 0.01 * template.start
        if soften:
            loose = emissions.free().keys() - emissions.shared
            emissions = emissions.replaced(
                {name: softened(emissions._values[name], emissions.domains[name]) for name in loose}
            )
        moves = (
            template.moves._replace(base=matrix)
            if isinstance(template.moves, Driven)
            else Constant.of(matrix)
        )
        return Parameters(start, moves, emissions.keeping_zeros(template.emissions))


def _further(
    data: Data, plan: Plan, tol: float, report: Callable[[float], None] | None, run: Run, limit: int
) -> Run:
    if run.converged:
        return run
    onward = climb(run.parameters, data, plan, max(limit - len(run.history), 0), tol, report)
    return onward._replace(history=run.history + onward.history)


def widened(run: Run, climb_from: Callable[[Parameters], Run]) -> Run:
    """The run, or a new one if a state has shrunk onto one value, where the likelihood has no top."""
    for _ in range(len(run.parameters.start)):
        emissions = run.parameters.emissions
        if not emissions.collapsed().any():
            break
        wider = emissions.widened()
        if all(
            np.allclose(values, emissions._values[name], 0.1, 0) for name, values in wider._values.items()
        ):
            break
        run = climb_from(run.parameters._replace(emissions=wider))
    return run


def _spurious(parameters: Parameters) -> bool:
    """Whether a state has collapsed onto scattered ties. Long runs of one value are a real state."""
    collapsed = parameters.emissions.collapsed()
    return bool(collapsed.any() and (parameters.moves.matrix().diagonal()[collapsed] < _PERSISTENT).any())


def _ranked(runs: list[Run]) -> list[Run]:
    """Best first, with spurious ones last, and without repeats of one optimum."""
    marked = sorted(((_spurious(run.parameters), -run.objective, at) for at, run in enumerate(runs)))
    distinct = [runs[marked[0][2]]]
    for *_, at in marked[1:]:
        if abs(runs[at].objective - distinct[-1].objective) > 1e-3:
            distinct.append(runs[at])
    return distinct
