"""`HMM`: a Markov chain that is seen only through what its states emit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Matrix, Seed, as_count, as_floats, as_generator, frozen
from markova.data.display import as_text, excerpt, frame_of
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import as_csr, as_law, as_square, check_dense_size, dense, stochastic
from markova.data.model import Model
from markova.data.parted import Parted, is_parted
from markova.data.parts import summed
from markova.data.sequences import Sequences
from markova.engines import trellis
from markova.hmm import constraints, future, learning, selection, tables, uncertainty
from markova.hmm.covariates import with_covariates
from markova.hmm.emissions import Categorical, Emissions, families
from markova.hmm.moves import Constant, Driven
from markova.hmm.observed import Observed, column_names, in_order
from markova.hmm.parameters import Parameters
from markova.hmm.ranked import ranked_paths
from markova.hmm.residuals import pseudo_residuals
from markova.hmm.tracker import Tracker, coming, recent

if TYPE_CHECKING:
    import polars as pl

    from markova.chain.discrete import MarkovChain


class HMM(Model):
    """A hidden Markov model (Rabiner, 1989).

    Args:
        start: The first state or its law.
        transitions: `transitions[i][j]` is the chance of moving from state i to state j; dense or sparse.
        emissions: What each state emits, from `mk.emissions`.
        states: The states' labels; by default the matrix's own, or 0..n-1.
        effects: For each covariate's name, a matrix of what one unit of it adds to each move's log odds.
        centre: The covariates' values at which `transitions` hold; 0 by default.

    `data` is one sequence or many. Where a method takes `covariates`, they are laid out as the data is, or
    are a dict of such columns; they may also come with the data from `mk.read_sequences`.
    """

    kind = "HMM"

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Emissions,
        states: Any = None,
        *,
        effects: Mapping[str, Any] | None = None,
        centre: Mapping[str, float] | None = None,
    ) -> None:
        matrix, labels = as_square(transitions, states)
        matrix = stochastic(matrix, labels)
        moves = Driven.of(dense(matrix), effects, centre or {}) if effects else Constant.of(matrix)
        self._set(
            Parameters(as_law(start, labels), moves, _matched(emissions, labels)),
            labels,
            sparse.issparse(matrix),
        )

    # Learning

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        states: Any = "auto",
        emissions: Any = "auto",
        start: Any = "auto",
        allowed: Any = None,
        labels: Any = None,
        covariates: Any = None,
        drivers: Any = None,
        fixed: Mapping[str, Any] | None = None,
        prior: Any = None,
        weights: Any = None,
        most_states: int = 10,
        restarts: int | None = None,
        iterations: int = 1000,
        tol: float | None = None,
        seed: Seed = 0,
        **options: Any,
    ) -> Self:
        """Learn a model by maximum likelihood: Baum-Welch from many starts, of which the best goes on.

        Args:
            data: One sequence or many.
            states: How many, their labels, or "auto" to choose up to `most_states` by BIC.
            emissions: A family's name or class; a list or dict with one for each column; emissions to start
                from; or "auto": categorical for text, Gaussian for floats, and by BIC for integers.
            start: "free", "even", "stationary", a state or a law. "auto" is free for many sequences and even
                for one, which cannot teach a start; a left-to-right model starts in its first state.
            allowed: "left-to-right", a matrix of flags, or the (from, to) pairs allowed besides staying.
            labels: The state at each step, or None where it is not known.
            covariates: Numbers for each step, which a regression reads and which otherwise drive transitions.
            drivers: The names of the covariates that drive the transitions.
            fixed: Values that are not learnt, for "start", "transitions" or any parameter of the emissions.
            prior: Imagined counts: one number, or a dict with "start", "transitions" and "emissions".
            weights: How many times each sequence counts; by default the data's own.
            most_states: The limit for "auto".
            restarts: How many starts to try; by default from 8 to 200, by what they cost.
            iterations: The most steps of EM. `fitting.converged` is false if they do not suffice.
            tol: EM stops when the log-likelihood is expected to gain less than this in all further steps.
            seed: Of the starts.
            options: `covariance` ("spherical", "diagonal", "full" or "tied"), `components` of a mixture,
                `symbols`, and a regression's `order`, `regressors` and `switching`.
        """
        sequences = _sequences(data, None, covariates, weights, labels is None)
        known = None if labels is None else Sequences.of(labels)
        request = learning.Request(
            sequences,
            known,
            start,
            allowed,
            drivers,
            {} if fixed is None else fixed,
            prior,
            None if restarts is None else as_count(restarts, "restarts", 1),
            as_count(iterations, "iterations"),
            tol,
            seed,
            options,
        )
        learnt, rows = selection.chosen(request, emissions, states, as_count(most_states, "most_states", 1))
        model = cls._learnt(learnt, column_names(sequences), False)
        model._selection = rows
        return model

    def refine(
        self,
        data: Any,
        *,
        start: Any = "auto",
        labels: Any = None,
        covariates: Any = None,
        fixed: Any = (),
        prior: Any = None,
        weights: Any = None,
        iterations: int = 1000,
        tol: float | None = None,
    ) -> Self:
        """Baum-Welch from these parameters. Zeros stay zero, and the states keep their order.

        `fixed` names what is not learnt: "start", "transitions", "emissions" or their parameters. One
        sequence leaves the start as it is, unless `start` says otherwise. The rest is as in `fit`.
        """
        sequences = self._sequences(data, covariates, weights, labels is None)
        observed = learning.learnable_in_place(
            sequences, self.emissions, self._parameters.moves.names, self._columns
        )
        if labels is not None:
            observed = self._labelled(observed.whole(), sequences, labels)
        if isinstance(start, str) and start == "auto" and self._start_rule == "stationary":
            start = "stationary"
        steps = as_count(iterations, "iterations")
        fixed = () if fixed is None else fixed
        learnt = learning.refined(self._parameters, self._labels, observed, start, fixed, prior, steps, tol)
        return self._learnt(learnt, self._columns or column_names(sequences), self._sparse)

    def standard_errors(
        self, data: Any, *, labels: Any = None, covariates: Any = None, weights: Any = None
    ) -> "pl.DataFrame":
        """Each estimate and its standard error, from the observed information of the data it was fitted to.

        The error is NaN for what was fixed, and for an estimate at the edge of its range.
        """
        sequences = self._sequences(data, covariates, weights)
        observed = self._labelled(self._observed(sequences), sequences, labels)
        errors = uncertainty.standard_errors(self._parameters, observed, self._start_rule, self._fixed)
        return tables.estimates(self._parameters, self._labels, self._columns, errors)

    # Parameters

    @property
    def states(self) -> Array:
        """The labels, in the order of every result."""
        return self._labels.values

    @property
    def start(self) -> Floats:
        """The law of the first state."""
        return frozen(self._parameters.start)

    @property
    def transitions(self) -> Matrix:
        """The transition matrix; if covariates drive it, that at their `centre`."""
        matrix = self._parameters.moves.matrix()
        return frozen(as_csr(matrix) if self._sparse else dense(matrix))

    @property
    def emissions(self) -> Emissions:
        """What each state emits. Its parameters are its attributes."""
        return self._parameters.emissions

    @property
    def effects(self) -> dict[str, Floats]:
        """What one unit of each covariate of the transitions adds to each move's log odds."""
        moves = self._parameters.moves
        return dict(zip(moves.names, frozen(moves.effects), strict=True)) if isinstance(moves, Driven) else {}

    @property
    def centre(self) -> dict[str, float]:
        """The covariates' values at which `transitions` hold. A fit takes their means."""
        moves = self._parameters.moves
        return dict(zip(moves.names, moves.centre.tolist(), strict=True)) if isinstance(moves, Driven) else {}

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that it was fitted to, if they had any. Other data is matched to them."""
        return self._columns

    @property
    def fitting(self) -> Fitting | None:
        """A fitted model's likelihood, information criteria and convergence."""
        return self._fitting

    @property
    def selection(self) -> "pl.DataFrame | None":
        """The models that "auto" compared, with their BIC, and which it chose."""
        rows = self._selection
        return frame_of({name: [row[name] for row in rows] for name in rows[0]}) if rows else None

    def chain(self, **covariates: float) -> "MarkovChain":
        """The chain of hidden states, at these values of the covariates and the `centre` of the others."""
        from markova.chain.discrete import MarkovChain

        moves, matrix = self._parameters.moves, self.transitions
        if unknown := covariates.keys() - set(moves.names):
            raise InputError(f"The transitions do not depend on {listed(unknown)}.")
        if isinstance(moves, Driven):
            matrix = moves.at(as_floats([list((self.centre | covariates).values())], "The covariates"))[0]
        return MarkovChain(matrix, self._labels, start=self.start)

    def summary(self) -> "pl.DataFrame":
        """A row a state: its chances of starting and of staying, its mean stay, and what it emits."""
        return tables.summary(self._parameters, self._labels, self._columns)

    # Inference

    def log_likelihood(self, data: Any, *, covariates: Any = None, weights: Any = None) -> float:
        """The log probability of all the data; -inf if the model cannot emit it."""
        sequences = self._sequences(data, covariates, weights, True)
        if isinstance(sequences, Parted):
            return sequences.uncut().parts.total(self.log_likelihood, summed)
        return self._parameters.log_likelihood(self._observed(sequences))

    def log_likelihoods(self, data: Any, *, covariates: Any = None) -> Floats:
        """The log probability of each sequence."""
        sequences = self._sequences(data, covariates, None, True)
        if isinstance(sequences, Parted):
            return np.array(sequences.in_order(sequences.map_parts(self.log_likelihoods)))
        return trellis.log_totals(self._parameters.trellis(self._observed(sequences)))

    def decode(self, data: Any, *, covariates: Any = None) -> Any:
        """The most probable path of states (Viterbi, 1967)."""
        return self._each_step(data, covariates, partial(_best_labels, self._labels))

    def filter(self, data: Any, *, covariates: Any = None) -> Any:
        """The law of each step's state given the data up to it: (steps, states)."""
        return self._each_step(data, covariates, trellis.filtered)

    def smooth(self, data: Any, *, covariates: Any = None) -> Any:
        """The law of each step's state given its whole sequence: (steps, states)."""
        return self._each_step(data, covariates, trellis.smoothed)

    def best_paths(self, data: Any, n: int, *, covariates: Any = None) -> Any:
        """The `n` most probable paths, a row each, and their log joint probabilities with the data."""
        sequences = self._sequences(data, covariates)
        observed = self._observed(sequences)
        with observed.possible():
            return _as_given(sequences, ranked_paths(self._parameters.trellis(observed), n, self._labels))

    def sample_paths(self, data: Any, count: int = 1, *, covariates: Any = None, seed: Seed = None) -> Any:
        """Independent paths from their law given the data, a row each."""
        sequences, count = self._sequences(data, covariates), as_count(count, "count", 1)
        observed = self._observed(sequences)
        check_dense_size(count, sequences.steps, "So many paths")
        with observed.possible():
            paths = trellis.sample_paths(self._parameters.trellis(observed), count, as_generator(seed))
        return _as_given(sequences, np.split(self._labels.take(paths), sequences.offsets[1:-1], axis=1))

    def residuals(self, data: Any, *, covariates: Any = None, seed: Seed = 0) -> Any:
        """One-step pseudo-residuals, shaped as the data. If the model is right, they are white and normal."""
        sequences = self._sequences(data, covariates)
        found = pseudo_residuals(self._parameters, self._observed(sequences), as_generator(seed))
        return sequences.split(found[:, 0] if self.emissions.width == 1 else found)

    def tracker(self, history: Any = None, *, covariates: Any = None) -> Tracker:
        """An online filter that goes on from `history`, or from the start."""
        sequences = self._sequences([] if history is None else history, covariates)
        if len(sequences) != 1:
            raise InputError(f"A tracker follows one sequence, but the history has {len(sequences):,}.")
        return Tracker(self._parameters, self._labels, self._columns, self._observed(sequences))

    # The future

    def forecast(self, data: Any, steps: int = 1, *, covariates: Any = None, ahead: Any = None) -> Any:
        """The law of the state at each of the next `steps`: (steps, states). `ahead` is their covariates."""
        sequences, coming_steps = self._sequences(data, covariates), coming(steps, ahead)
        laws = future.laws_ahead(self._parameters, self._presents(sequences), coming_steps)
        return _as_given(sequences, list(laws))

    def forecast_observations(
        self, data: Any, steps: int = 1, *, covariates: Any = None, ahead: Any = None
    ) -> Any:
        """The mean observation at each of the next `steps`; of symbols, the chance of each.

        For intervals, take quantiles of `sample(steps, after=data, count=...)`.
        """
        sequences, coming_steps = self._sequences(data, covariates), coming(steps, ahead)
        means = future.means_ahead(self._parameters, self._presents(sequences), coming_steps)
        flat = self.emissions.width == 1 and not isinstance(self.emissions, Categorical)
        return _as_given(sequences, list(means[..., 0] if flat else means))

    def simulate(
        self,
        steps: int,
        *,
        seed: Seed = None,
        count: int | None = None,
        after: Any = None,
        covariates: Any = None,
    ) -> tuple[Any, Any]:
        """States and their observations, or lists of `count` of each. `after` is a history to go on from."""
        coming_steps, number = coming(steps, covariates), 1 if count is None else as_count(count, "count", 1)
        presents = [future.Present()] if after is None else self._presents(self._sequences(after))
        if len(presents) != 1:
            raise InputError(f"after must be one sequence, not {len(presents):,}.")
        paths, x = future.simulated(self._parameters, presents[0], coming_steps, number, as_generator(seed))
        written, length = self.emissions.written(x), coming_steps.steps
        if count is None:
            return self._labels.take(paths[0]), written
        return [self._labels.take(path) for path in paths], [
            written[at : at + length] for at in range(0, len(x), length)
        ]

    def sample(
        self,
        steps: int,
        *,
        seed: Seed = None,
        count: int | None = None,
        after: Any = None,
        covariates: Any = None,
    ) -> Any:
        """The observations of `simulate`."""
        return self.simulate(steps, seed=seed, count=count, after=after, covariates=covariates)[1]

    def _set(self, parameters: Parameters, labels: Labels, is_sparse: bool) -> None:
        self._parameters, self._labels, self._sparse = parameters, labels, is_sparse
        self._fitting: Fitting | None = None
        self._columns: tuple[str, ...] = ()
        self._selection: list[selection.Row] = []
        self._start_rule = "fixed"
        self._fixed: set[str] = set()

    @classmethod
    def _learnt(cls, learnt: learning.Learnt, columns: tuple[str, ...], is_sparse: bool) -> Self:
        model = object.__new__(cls)
        model._set(learnt.parameters, learnt.states, is_sparse)
        model._fitting, model._start_rule, model._fixed = learnt.fitting, learnt.start, learnt.fixed
        model._columns = columns
        return model

    def _sequences(
        self, data: Any, covariates: Any = None, weights: Any = None, parts: bool = False
    ) -> Sequences:
        symbols = self.emissions.labels if isinstance(self.emissions, Categorical) else None
        sequences = _sequences(data, symbols, covariates, weights, parts)
        return sequences if isinstance(sequences, Parted) else in_order(sequences, self._columns)

    def _observed(self, data: Sequences) -> Observed:
        return Observed.of(data, self.emissions, self._parameters.moves.names)

    def _labelled(self, observed: Observed, data: Sequences, labels: Any) -> Observed:
        if labels is None:
            return observed
        return observed._replace(
            known=constraints.known_states(Sequences.of(labels, self._labels), data, self._labels)
        )

    def _each_step(self, data: Any, covariates: Any, algorithm: Any) -> Any:
        sequences = self._sequences(data, covariates, None, True)
        if not isinstance(sequences, Parted):
            return sequences.split(self._all_steps(algorithm, sequences))
        return sequences.each_step(partial(self._all_steps, algorithm))

    def _all_steps(self, algorithm: Any, data: Sequences) -> Array:
        observed = self._observed(in_order(data, self._columns))
        with observed.possible():
            return algorithm(self._parameters.trellis(observed))

    def _presents(self, data: Sequences) -> list[future.Present]:
        observed = self._observed(data)
        with observed.possible():
            laws = np.exp(trellis.last_filters(self._parameters.trellis(observed))[1])
        parameters, memory = self._parameters, self.emissions.memory
        return [
            future.Present(law if length else None, recent(parameters, observed, number) if memory else None)
            for number, (law, length) in enumerate(zip(laws, data.lengths.tolist(), strict=True))
        ]

    def _parts(self) -> dict[str, Any]:
        model = {
            "start": self.start,
            "transitions": self.transitions,
            "emissions": families.packed(self.emissions),
        }
        fit = {
            "fitting": self._fitting,
            "selection": self._selection,
            "rule": self._start_rule,
            "fixed": sorted(self._fixed),
        }
        return (
            model
            | fit
            | {
                "states": self._labels,
                "effects": self.effects,
                "centre": self.centre,
                "columns": self._columns,
            }
        )

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        emissions, driven = (
            families.unpacked(parts["emissions"]),
            {key: parts[key] for key in ("effects", "centre")},
        )
        model = cls(parts["start"], parts["transitions"], emissions, parts["states"], **driven)
        model._fitting, model._selection, model._start_rule = (
            parts["fitting"],
            parts["selection"],
            parts["rule"],
        )
        model._fixed, model._columns = (
            constraints.fixed_names(parts["fixed"], emissions),
            tuple(map(str, parts["columns"])),
        )
        return model

    def _headline(self) -> str:
        line = f"HMM with {counted(len(self._labels), 'state')} and {self.emissions.name} emissions"
        if self._selection:
            line += f", chosen by BIC from {counted(len(self._selection), 'model')}"
        if self._fitting:
            line += f"; log-likelihood {self._fitting.log_likelihood:,.4f}"
        return line + ("; EM has not converged" if self._fitting and not self._fitting.converged else "")

    def __repr__(self) -> str:
        compared = self.selection
        return super().__repr__() + ("" if compared is None else f"\n\n{as_text(excerpt(compared, rows=40))}")


def _sequences(data: Any, symbols: Labels | None, covariates: Any, weights: Any, parts: bool) -> Sequences:
    """Where the caller can work on `parts`, data that is in parts stays so."""
    if parts and covariates is None and is_parted(data):
        return Parted.of(data).with_weights(weights)
    sequences = with_covariates(Sequences.of(data, symbols), covariates)
    return sequences if weights is None else replace(sequences, weights=sequences.weighted(weights))


def _best_labels(labels: Labels, problem: trellis.Trellis) -> Array:
    return labels.take(trellis.best_paths(problem)[0])


def _as_given(data: Sequences, results: list[Any]) -> Any:
    return results[0] if data.single else results


def _matched(emissions: Any, states: Labels) -> Emissions:
    """The emissions, with rows that have names put in the order of the states."""
    if not isinstance(emissions, Emissions):
        raise InputError(
            "emissions must come from mk.emissions, such as mk.emissions.Categorical(matrix), "
            f"not {quoted(emissions)}."
        )
    if len(emissions) != len(states):
        raise InputError(
            f"The transitions have {counted(len(states), 'state')}, but the emissions {len(emissions):,}."
        )
    if isinstance(emissions, Categorical) and emissions.rows is not None and not states.is_range:
        return emissions.replaced(
            {"probabilities": emissions.probabilities[emissions.rows.indices(list(states))]}, rows=None
        )
    return emissions
