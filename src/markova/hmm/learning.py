"""From a user's request to a fitted model: one family of emissions and one number of states."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from markova.chain.structure import Structure
from markova.data.arrays import Floats, Seed, as_generator
from markova.data.errors import InputError, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import as_square, check_dense_size, dense, stochastic
from markova.data.parted import Parted
from markova.data.progress import progress
from markova.data.sequences import Sequences
from markova.hmm import constraints
from markova.hmm.em import climb
from markova.hmm.emissions import Emissions, families
from markova.hmm.emissions.domains import dimension
from markova.hmm.moves import Constant, Driven, Moves
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan, Run
from markova.hmm.scattered import Data, Scattered
from markova.hmm.search import Search, widened
from markova.hmm.survey import thinned

Kept = TypeVar("Kept", Observed, Scattered)


class Learnt(NamedTuple):
    """A fitted model, and what is needed to go on with it or to find its standard errors."""

    parameters: Parameters
    states: Labels
    fitting: Fitting
    start: str  # fixed, free or stationary
    fixed: set[str]


@dataclass
class Request:
    """The arguments of `HMM.fit` that hold for every candidate."""

    data: Sequences
    labels: Sequences | None
    start: Any
    allowed: Any
    drivers: Any  # a tuple of names, once the emissions are known
    fixed: Mapping[str, Any]
    prior: Any
    restarts: int | None
    iterations: int
    tol: float | None
    seed: Seed
    options: dict[str, Any] = field(default_factory=dict)

    def fit(self, kind: Any, states: Labels, rough: bool = False) -> tuple[Learnt, Callable[[], Learnt]]:
        """The best model found, and a way to finish it: if `rough`, it is only good enough to compare."""
        emissions = constraints.with_values(
            families.template(kind, self._thinned, len(states), self.options), self.fixed
        )
        fixed, data = (
            constraints.fixed_names(self.fixed, emissions),
            learnable_in_place(self.data, emissions, self.drivers),
        )
        x = constraints.typical(data, emissions)
        if not data.complete and (blank := np.isnan(np.fmax.reduce(x[:, : emissions.width]))).any():
            raise InputError(f"The column {quoted(self.data.names[blank.argmax()])} has no values.")
        if self.labels is not None:
            data = data.whole()._replace(known=constraints.known_states(self.labels, self.data, states))
        rule, start, moves = self._chain(states, data)
        template = Parameters(start, moves, emissions.holding(fixed & emissions.domains.keys()).guarded(x))
        plan = constraints.planned(template, data, states, rule, fixed, self.prior)
        tol, free = constraints.tolerance(self.tol, data), free_parameters(template, plan)

        def learnt(run: Run) -> Learnt:
            parameters = run.parameters
            if self._exchangeable(emissions):
                parameters = parameters.reordered(parameters.emissions.order())
            return Learnt(parameters, states, _fitting(run, data, free), rule, fixed)

        def searched(tol: float, step: Callable[[Search], Run]) -> Run:
            with progress(f"Fitting {len(states)} {emissions.name} states") as advance:
                return step(Search(template, data, plan, self.iterations, tol, _reporter(advance)))

        generator, given = as_generator(self.seed), isinstance(kind, Emissions)
        # Differences in BIC below about 2 mean nothing.
        run = searched(
            max(tol, 1e-3 * data.steps**0.5) if rough else tol,
            lambda s: s.best(generator, self.restarts, given, rough),
        )
        return learnt(run), lambda: learnt(searched(tol, lambda s: s.finished(run._replace(converged=False))))

    @cached_property
    def _thinned(self) -> Sequences:
        return thinned(self.data)

    def _chain(self, states: Labels, data: Data) -> tuple[str, Floats, Moves]:
        """The rule for the start, and a start and transitions with the right zeros."""
        allowed = constraints.pattern(self.allowed, states)
        matrix = allowed / allowed.sum(axis=1, keepdims=True)
        if "transitions" in self.fixed:
            matrix = dense(stochastic(as_square(self.fixed["transitions"], states)[0], states))
        rule, start = constraints.start_of(self.fixed.get("start", self.start), states)
        if rule == "auto" and isinstance(self.allowed, str):
            rule, start = "fixed", np.eye(len(states))[0]
        if rule == "stationary":
            start = Structure(matrix).stationary(states)
        start = np.full(len(states), 1 / len(states)) if start is None else start
        if not self.drivers:
            return _rule(rule, data), start, Constant.of(matrix)
        effects = np.zeros((len(self.drivers), *matrix.shape))
        return (
            _rule(rule, data),
            start,
            Driven(matrix, effects, data.driver_sums() / data.steps, self.drivers),
        )

    def _exchangeable(self, emissions: Emissions) -> bool:
        """Whether nothing that the user said tells one state from another."""
        if any(
            of == "simplex" and not emissions._values[name].all() for name, of in emissions.domains.items()
        ):
            return False
        priors = self.prior.values() if isinstance(self.prior, Mapping) else [self.prior]
        even = all(np.isscalar(value) or value is None for value in [*priors, *self.fixed.values()])
        plain = (
            isinstance(self.start, str)
            and self.start in constraints.START_RULES
            and "start" not in self.fixed
        )
        return (
            even and plain and self.allowed is None and self.labels is None and "emissions" not in self.fixed
        )


def refined(
    parameters: Parameters,
    states: Labels,
    data: Data,
    start: Any,
    fixed: Any,
    prior: Any,
    iterations: int,
    tol: float | None,
) -> Learnt:
    """EM from these parameters, whose zeros are kept."""
    names = constraints.fixed_names(fixed, parameters.emissions)
    rule, law = ("fixed", None) if "start" in names else constraints.start_of(start, states)
    if rule == "stationary":
        check_dense_size(len(states), len(states), "A stationary start")
        law = Structure(parameters.moves.matrix()).stationary(states)
    elif rule == "even":
        law = np.full(len(states), 1 / len(states))
    emissions = parameters.emissions.holding(names & parameters.emissions.domains.keys())
    emissions = emissions.guarded(constraints.typical(data, emissions))
    parameters = Parameters(parameters.start if law is None else law, parameters.moves, emissions)
    plan = constraints.planned(parameters, data, states, _rule(rule, data), names, prior)
    limit = constraints.tolerance(tol, data)
    with progress("Fitting") as advance:

        def climb_from(parameters: Parameters) -> Run:
            return climb(parameters, data, plan, iterations, limit, _reporter(advance))

        run = widened(climb_from(parameters), climb_from)
    return Learnt(
        run.parameters, states, _fitting(run, data, free_parameters(parameters, plan)), plan.start, names
    )


def learnable(data: Sequences, emissions: Emissions, drivers: tuple[str, ...]) -> Observed:
    """The data, unless there is nothing in it to learn from."""
    return _filled(Observed.of(data, emissions, drivers), emissions)


def learnable_in_place(
    data: Sequences, emissions: Emissions, drivers: tuple[str, ...], columns: tuple[str, ...] = ()
) -> Data:
    """The same, but data in parts stays there. Its columns are matched to a fitted model's `columns`."""
    if isinstance(data, Parted):
        return _filled(Scattered(data, emissions, drivers, columns), emissions)
    return learnable(data, emissions, drivers)


def _filled(observed: Kept, emissions: Emissions) -> Kept:
    if not observed.scored(emissions):
        raise InputError(
            "There is nothing to learn from: the data is empty, or every step is missing or has no weight."
        )
    return observed


def free_parameters(parameters: Parameters, plan: Plan) -> int:
    """How many numbers a fit from these parameters chooses."""
    start, moves, emissions = parameters
    count = sum(dimension(values, emissions.domains[name]) for name, values in emissions.free().items())
    if plan.start == "free":
        count += int(np.count_nonzero(start)) - 1
    if plan.moving:
        entries = moves.transitions.values if isinstance(moves, Constant) else moves.base
        count += (int(np.count_nonzero(entries)) - len(start)) * (1 + len(moves.names))
    return count


def _rule(rule: str, data: Data) -> str:
    if rule == "auto":  # one sequence cannot teach a start
        return "free" if len(data.offsets) > 2 and np.count_nonzero(np.diff(data.offsets)) > 1 else "fixed"
    return "fixed" if rule == "even" else rule


def _fitting(run: Run, data: Data, free: int) -> Fitting:
    scored = data.scored(run.parameters.emissions)
    return Fitting(float(run.log_likelihood), scored, free, bool(run.converged), run.history)


def _reporter(advance: Any) -> Callable[[float], None]:
    return lambda value: advance(1, f"log-likelihood {value:,.2f}")
