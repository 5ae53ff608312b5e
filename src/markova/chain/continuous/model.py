"""`ContinuousChain`: finitely many states, left at any moment."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy import sparse

from markova.chain import estimation, passage
from markova.chain.continuous import fit as fitter
from markova.chain.continuous import paths
from markova.chain.continuous.covariates import design, row_at
from markova.chain.continuous.estimates import Estimates
from markova.chain.continuous.exponential import transitions_of
from markova.chain.continuous.generators import as_jumps, as_times, with_diagonal
from markova.chain.continuous.intervals import Scheme, timed, unit_name
from markova.chain.continuous.likelihoods import Likelihood
from markova.chain.continuous.uniformisation import advance
from markova.chain.discrete import MarkovChain
from markova.data.arrays import Array, Flags, Floats, Matrix, Seed, as_count, as_generator, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, listed
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import check_dense_size, dense, divide_rows, from_entries, row_sums
from markova.data.model import Model
from markova.data.parted import Parted
from markova.data.sequences import Sequences
from markova.engines import draws, graph

if TYPE_CHECKING:
    import polars as pl


class ContinuousChain(Model):
    """A process that jumps from state i to state j at the rate Q[i, j], so that P(t) = exp(Qt).

    Args:
        rates: Q, in any form of matrix. Its diagonal is minus each row's other entries, or all zero.
        states: The states' labels; by default the matrix's own, or 0..n-1.
        start: The first state or its law; even by default.
        unit: What the rates are per, such as "day" or "year". Data with dates needs it.
    """

    kind = "ContinuousChain"

    def __init__(self, rates: Any, states: Any = None, *, start: Any = None, unit: str | None = None) -> None:
        self._jumps, self._labels = as_jumps(rates, states)
        self._exits, self._unit = row_sums(self._jumps), unit_name(unit)
        # Seen at the ticks of a clock a little faster than every state, it is a chain without a period.
        self._clock = 1.02 * self._exits.max() or 1.0
        stays = sparse.diags_array(1 - self._exits / self._clock)
        self._ticks = MarkovChain(self._jumps / self._clock + stays, self._labels, start=start)
        self._unseen: Flags = np.zeros(len(self._labels), np.bool_)
        self._estimates: Estimates | None = None
        self._fitting: Fitting | None = None
        self._scheme: Scheme | None = None

    # Making one

    @classmethod
    def fit(
        cls,
        data: Sequences,
        *,
        observed: Literal["panel", "jumps"] | None = None,
        allowed: Any = None,
        exact: Any = (),
        censored: Mapping[Any, Any] | None = None,
        absorbing: Any = (),
        effects: Mapping[str, Any] | None = None,
        states: Any = None,
        unit: str | None = None,
        weights: Any = None,
    ) -> Self:
        """Learn the rates by maximum likelihood, given each sequence's first known state.

        Args:
            data: From `mk.read_sequences` with `time=`. Its `covariates=` act log-linearly on the rates,
                each with its value at the start of an interval.
            observed: "panel" if the state was seen only at visits, or "jumps" if every change is a row.
            allowed: The (from, to) pairs with a rate. By default, every move from a state seen to be left.
            exact: States of a panel whose every entry is recorded at its time, such as death.
            censored: Values of a panel that stand for one of several states: {"alive": ["well", "ill"]}.
            absorbing: States that are never left.
            effects: The moves on which a covariate acts, where not on all: {"age": [("well", "ill")]}.
            states: All the states, in order; by default those found, and any others in `allowed`.
            unit: What the rates are per: "second", "minute", "hour", "day", "week", "month" or "year".
            weights: How many times each sequence counts; by default the data's own.
        """
        scheme, unit = Scheme.of(observed, exact, censored), unit_name(unit)
        allowed = None if allowed is None else fitter.as_pairs(allowed, "allowed")
        labels = (
            scheme.states(estimation.states_of(Parted.of(timed(data)), None), allowed)
            if states is None
            else Labels.of(states)
        )
        seen, timely = scheme.intervals(data, labels, unit, weights), scheme.timely(labels)
        final = np.isin(np.arange(len(labels)), labels.indices(absorbing))
        moves = fitter.allowed_moves(seen, allowed, final, timely)
        estimates, fitting = fitter.estimate(data, seen, moves, timely, effects)
        chain = cls._estimated(estimates, labels, seen.first_law, unit, scheme)
        chain._fitting = fitting
        if allowed is None:
            chain._unseen = ~(final | (False if timely is None else timely) | seen.stayed_in) & (
                chain._exits == 0
            )
        return chain

    @classmethod
    def from_transitions(
        cls, transitions: Any, *, time: float = 1.0, states: Any = None, unit: str | None = None
    ) -> Self:
        """The chain whose transitions over `time` are nearest to a matrix, or to a `MarkovChain`'s.

        Few matrices are exactly exp(Qt) for valid rates. `transitions(time)` shows how near this comes.
        """
        from markova.chain.continuous.embedding import MOST_STATES, nearest_generator

        chain = transitions if isinstance(transitions, MarkovChain) else MarkovChain(transitions, states)
        if len(chain.states) > MOST_STATES:
            raise InputError(f"The nearest generator needs {MOST_STATES} states or fewer.")
        if (period := as_times(time)).ndim or not period:
            raise InputError("time must be one number above 0.")
        rates = nearest_generator(dense(chain.transitions)) / period
        nearest = cls(rates, chain.states, start=chain.start, unit=unit)
        nearest._unseen = chain._unseen
        return nearest

    def given(self, covariates: Mapping[str, Any] | None = None, /, **more: Any) -> Self:
        """The chain for these values of the covariates. Those left out stay as they are."""
        estimates = self._needed_estimates()
        if not estimates.covariates:
            raise InputError("This chain has no covariates. Read its data with covariates=.")
        centre = row_at(estimates.covariates, estimates.centre, {**(covariates or {}), **more})
        chain = self._estimated(estimates.at(centre), self._labels, self.start, self._unit, self._scheme)
        chain._fitting, chain._unseen = self._fitting, self._unseen
        return chain

    # Parameters

    @property
    def states(self) -> Array:
        """The labels, in the order of every result."""
        return self._labels.values

    @cached_property
    def rates(self) -> Matrix:
        """The generator Q, whose rows sum to 0. Covariates are at their means unless `given` others."""
        return frozen(with_diagonal(self._jumps))

    @property
    def start(self) -> Floats:
        """The law of the first state."""
        return self._ticks.start

    @property
    def unit(self) -> str | None:
        """What the rates are per, if that was said."""
        return self._unit

    @property
    def fitting(self) -> Fitting | None:
        """A fitted chain's likelihood and information criteria."""
        return self._fitting

    @property
    def unseen(self) -> Array:
        """States in which the data spends no time. They stay put, and answers that need them are refused."""
        return self.states[self._unseen]

    @property
    def standard_errors(self) -> Matrix:
        """Of each fitted rate off the diagonal, from the observed information."""
        estimates = self._needed_estimates()
        errors = estimates.rates * estimates.deviations[:, 0]
        return from_entries(estimates.moves[0], estimates.moves[1], errors, self._jumps.shape)

    def summary(self, level: float = 0.95) -> "pl.DataFrame":
        """A row a move: its rate and, after a fit, its standard error and an interval at this `level`."""
        if self._estimates is not None:
            return self._estimates.rate_table(self._labels, level)
        cells = sparse.coo_array(self._jumps)
        return frame_of({"from": self.states[cells.row], "to": self.states[cells.col], "rate": cells.data})

    def hazard_ratios(self, level: float = 0.95) -> "pl.DataFrame":
        """By what factor one more unit of each covariate multiplies each rate, with an interval."""
        return self._needed_estimates().effect_table(self._labels, level)

    # The future

    def distribution(self, start: Any = None, time: Any = 1.0) -> Floats:
        """The law after `time`. A list of times gives a row each."""
        return self._at_times("This law", start, time, summed=False)

    def occupancy(self, start: Any = None, time: Any = 1.0) -> Floats:
        """The mean time spent in each state up to `time`, which may be infinite. A list gives a row each."""
        if np.ndim(time) == 0 and time == np.inf:
            self._refuse_unseen("This occupancy", law := self._ticks._law(start))
            return self._ticks.expected_visits(start=law) / self._clock
        return self._at_times("This occupancy", start, time, summed=True)

    def transitions(self, time: float = 1.0) -> Floats:
        """exp(Qt): the chance of being in each state, `time` after being in each."""
        self._refuse_unseen("These transitions")
        if (period := as_times(time, self._clock)).ndim:
            raise InputError("time must be one number.")
        return transitions_of(dense(self.rates, "The transitions from every state") * period)

    def to_chain(self, time: float = 1.0) -> MarkovChain:
        """The chain as seen every `time`."""
        return MarkovChain(self.transitions(time), self._labels, start=self.start)

    def jump_chain(self) -> MarkovChain:
        """The chain of the states visited. One that is never left stays put."""
        final = self._exits == 0
        jumps = divide_rows(self._jumps, self._exits + final) + sparse.diags_array(final.astype(float))
        chain = MarkovChain(jumps, self._labels, start=self.start)
        chain._unseen = self._unseen
        return chain

    def stationary(self) -> Floats:
        """The law π with πQ = 0. It is refused if there are several."""
        self._refuse_unseen("The stationary law")
        return self._ticks.stationary()

    def stationaries(self) -> Matrix:
        """A stationary law for each closed class, a row each."""
        self._refuse_unseen("The stationary laws")
        return self._ticks.stationaries()

    def long_run(self, start: Any = None) -> Floats:
        """The law that the chain tends to."""
        self._refuse_unseen("The long run", self._ticks._law(start))
        return self._ticks.long_run(start)

    def sojourn_time(self) -> Floats:
        """The mean length of one stay in each state: infinite if it is never left, and NaN if `unseen`."""
        with np.errstate(divide="ignore"):
            return np.where(self._unseen, np.nan, 1 / self._exits)

    def hitting_time(self, targets: Any, *, start: Any = None) -> Any:
        """The mean time to the first of `targets`, from each state or from `start`; infinite if unsure."""
        goal = self._ticks._goal(targets)[0]
        self._refuse_unseen("This hitting time", start, goal)
        return self._ticks._from(start, passage.hitting_time(self._jumps, goal))

    def hitting_probability(self, targets: Any, *, avoid: Any = (), start: Any = None) -> Any:
        """The chance of ever reaching one of `targets` before any state to `avoid`."""
        stop = np.logical_or(*self._ticks._goal(targets, avoid))
        self._refuse_unseen("This hitting probability", start, stop)
        return self._ticks.hitting_probability(targets, avoid=avoid, start=start)

    # Data

    def sample(
        self,
        steps: int | None = None,
        *,
        time: float | None = None,
        visits: Any = None,
        start: Any = None,
        seed: Seed = None,
        count: int | None = None,
    ) -> Sequences:
        """One path from time 0, or `count` of them. `.table.to_frame()` has its id, time and state columns.

        A path has a row for each state that it enters, until it has `steps` rows, or is absorbed, or gets a
        last row at `time`. Or it has a row at each of the times in `visits`, as a panel does.
        """
        if (visits is None) == (steps is None and time is None):
            raise InputError("Say how long a path is: steps=, time= or both, or else visits=.")
        law, generator = self._ticks._law(start), as_generator(seed)
        self._refuse_unseen("This sample", law)
        firsts = draws.first_states(law, 1 if count is None else as_count(count, "count", 1), generator)
        grid = None if visits is None else np.sort(as_times(visits), axis=None)
        end = (
            np.inf
            if time is None and grid is None
            else as_times(time if grid is None else grid).max(initial=0)
        )
        rows = 0 if steps is None else as_count(steps, "steps", 1)
        check_dense_size(len(firsts), 0 if grid is None else len(grid), "Such a panel")
        drawn = paths.paths(self._alias, self._exits, firsts, rows, float(end), generator)
        return paths.as_data(
            drawn if grid is None else paths.visited(drawn, grid), self._labels, count is None
        )

    def log_likelihood(
        self,
        data: Sequences,
        *,
        observed: Literal["panel", "jumps"] | None = None,
        exact: Any = (),
        censored: Mapping[Any, Any] | None = None,
        weights: Any = None,
    ) -> float:
        """Of the data, given each sequence's first known state. By default it is read as the fit's was."""
        as_fitted = observed is None and np.size(exact) == 0 and censored is None
        scheme = self._scheme if as_fitted and self._scheme else Scheme.of(observed, exact, censored)
        seen = scheme.intervals(timed(data), self._labels, self._unit, weights)
        self._refuse_unseen("This likelihood", stop=~seen.stayed_in)
        if scheme.observed == "jumps" and not (self._estimates and self._estimates.covariates):
            moved = seen.starts != seen.ends
            counts = from_entries(
                seen.starts[moved], seen.ends[moved], seen.weights[moved], self._jumps.shape
            )
            stays = (seen.weights * seen.lengths) @ self._exits[seen.starts]
            return estimation.log_likelihood(counts, self._jumps) - float(stays)
        if (estimates := self._estimates) is None:
            cells = sparse.coo_array(self._jumps)
            moves, coefficients = np.array(cells.coords, np.int64), np.log(cells.data)[:, None]
            terms = np.empty((len(seen.steps), 0))
        else:
            moves, coefficients = estimates.moves, estimates.coefficients
            terms = design(estimates.covariates, data, seen.steps) - estimates.centre
        return Likelihood(seen, terms, moves, scheme.timely(self._labels)).total(coefficients)

    @classmethod
    def _estimated(
        cls, estimates: Estimates, labels: Labels, start: Any, unit: str | None, scheme: Scheme | None
    ) -> Self:
        rates = from_entries(estimates.moves[0], estimates.moves[1], estimates.rates, (len(labels),) * 2)
        chain = cls(rates, labels, start=start, unit=unit)
        chain._estimates, chain._scheme = estimates, scheme
        return chain

    @cached_property
    def _alias(self) -> draws.Alias:
        return draws.alias_tables(self._jumps)

    def _at_times(self, answer: str, start: Any, time: Any, summed: bool) -> Floats:
        times, law = as_times(time, self._clock), self._ticks._law(start)
        self._refuse_unseen(answer, law)
        check_dense_size(times.size, len(law), "A row for each of these times")
        rows, now, spent = np.empty((times.size, len(law))), 0.0, np.zeros(len(law))
        order, first = np.argsort(times, axis=None), law
        for place in order:
            ticks, now = (times.flat[place] - now) * self._clock, times.flat[place]
            step = (law, self._ticks._matrix, ticks, lambda: self._ticks.long_run(first))
            if summed:
                spent += advance(*step, summed=True) / self._clock
            if not summed or place != order[-1]:
                law = advance(*step)
            rows[place] = spent if summed else law
        return rows if times.ndim else rows[0]

    def _refuse_unseen(self, answer: str, start: Any = None, stop: Flags | None = None) -> None:
        """Refuse if a path from `start`, or from anywhere, could reach an unseen state before `stop`."""
        needed = self._unseen if stop is None else self._unseen & ~stop
        if needed.any() and (
            start is None or self._ticks._law(start)[graph.reaching(self._jumps, needed, stop)].any()
        ):
            names = listed(self.states[needed])
            raise InputError(
                f"{answer} depends on what follows {names}, which the data never shows. If nothing does, "
                f"say so with absorbing=[{names}]."
            )

    def _needed_estimates(self) -> Estimates:
        if self._estimates is None:
            raise InputError("Only a fitted chain has standard errors and covariates. Make it with fit.")
        return self._estimates

    def _parts(self) -> dict[str, Any]:
        parts = {"rates": self._jumps, "states": self._labels, "start": self.start, "unit": self._unit}
        estimates = None if self._estimates is None else self._estimates.parts()
        scheme = None if self._scheme is None else self._scheme._asdict()
        return parts | {
            "unseen": self._unseen,
            "estimates": estimates,
            "fitting": self._fitting,
            "scheme": scheme,
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        chain = cls(parts["rates"], parts["states"], start=parts["start"], unit=parts["unit"])
        chain._unseen = chain._ticks._marked(chain.states[parts["unseen"]])
        if parts["estimates"] is not None:
            chain._estimates = Estimates.from_parts(parts["estimates"], len(chain.states))
            chain._fitting, chain._scheme = Fitting(**vars(parts["fitting"])), Scheme.of(**parts["scheme"])
        return chain

    def _headline(self) -> str:
        fitted = "" if self._fitting is None else f", fitted to {self._fitting.observations:,.10g} intervals"
        unit = "" if self._unit is None else f", in rates a {self._unit}".replace("a hour", "an hour")
        return f"ContinuousChain with {counted(len(self._labels), 'state')}{unit}{fitted}"
