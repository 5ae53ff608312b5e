"""`HigherOrderChain`: the next state depends on several before it."""

from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from markova.chain import estimation
from markova.chain.discrete import MarkovChain
from markova.chain.higher_order import fit as fitter
from markova.chain.higher_order.fit import Openings
from markova.chain.higher_order.flattening import flattened
from markova.chain.higher_order.memory import Memory
from markova.chain.higher_order.sampling import walks
from markova.data.arrays import Array, Floats, Integers, Matrix, Seed, as_count, as_generator
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels, is_missing
from markova.data.matrices import as_law
from markova.data.model import Model
from markova.data.parted import Parted
from markova.data.sequences import Sequences
from markova.engines import draws
from markova.engines.contexts import Windows, number_windows

if TYPE_CHECKING:
    import polars as pl


class HigherOrderChain(Model):
    """A process whose next state depends on a context: its last few states, written oldest first.

    A history takes the law of the longest context that it ends in. So a short history, or one that the data
    never showed, falls back on what is known of its last states.

    Args:
        transitions: A dict from each context, a tuple, to a dict of the next state's probabilities.
        states: The states' labels; by default those named, in natural order.
    """

    kind = "HigherOrderChain"

    def __init__(self, transitions: Any, states: Any = None) -> None:
        memory, labels = Memory.given(transitions, states)
        longest = memory.tree.levels[-1]
        rows = memory.tree.spelled(np.arange(longest.start, longest.stop))[:, ::-1]
        self._set(memory, labels, Openings(rows, np.full(len(rows), 1 / len(rows))), None, None, [])

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        order: int | Literal["auto", "variable"] = "auto",
        max_order: int | None = None,
        criterion: Literal["bic", "aic"] = "bic",
        states: Any = None,
        end: Any = None,
        absorbing: Any = (),
        prior: float | None = None,
        weights: Any = None,
    ) -> Self:
        """Learn the law after each context that the data shows, by maximum likelihood.

        Args:
            data: No context reaches into another sequence or across a missing value.
            order: The length of a context. "auto" chooses it by the `criterion`, and "variable" chooses a
                length for each context. Both score every candidate on the same observations.
            max_order: The longest to consider. By default up to 8, or 12 if variable, as the data allows.
            criterion: "bic" finds the true order in the long run; "aic" leans to longer contexts.
            states: All the states, in order; by default those found, in natural order.
            end: A state with which to close each sequence, such as "exit".
            absorbing: States that are never left.
            prior: An imagined count for every state after every context, so that nothing is impossible.
            weights: How many times each sequence counts; by default the data's own.
        """
        depth = fitter.deepest_order(order, max_order, criterion)
        if not (prior is None or (isinstance(prior, Real) and 0 <= prior < np.inf)):
            raise InputError(f"prior must be one number of 0 or more, not {quoted(prior)}.")
        sequences = Parted.of(data, None if states is None else Labels.of(states)).with_weights(weights)
        labels = estimation.states_of(sequences, states, end)
        last = None if end is None else labels.index(end)
        final = np.isin(np.arange(len(labels)), [*labels.indices(absorbing), -1 if last is None else last])
        windows = fitter.windows_of(sequences, labels, depth, last, np.flatnonzero(final))
        bounded, imagined = max_order is not None, float(prior or 0)
        memory, fitting, compared = fitter.estimate(windows, order, bounded, criterion, final, imagined)
        openings = fitter.openings_of(sequences, labels, memory.order, last)
        return cls.__new__(cls)._set(memory, labels, openings, last, fitting, compared)

    @property
    def states(self) -> Array:
        """The labels, in the order of every result."""
        return self._labels.values

    @property
    def order(self) -> int:
        """The length of the longest context."""
        return self._memory.order

    @property
    def contexts(self) -> list[tuple[Any, ...]]:
        """The contexts that were given or, commonest first, those that predict the fitted data."""
        return self._named(self._shown)

    @property
    def transitions(self) -> Matrix:
        """A sparse matrix with the law of the next state after each of the `contexts`."""
        return self._memory.laws(self._shown)

    @property
    def fitting(self) -> Fitting | None:
        """A fitted chain's likelihood, given the first `order` steps of each sequence."""
        return self._fitting

    @property
    def orders(self) -> "pl.DataFrame | None":
        """Where the order was chosen: the fit of every fixed order to the same observations."""
        if not self._compared:
            return None
        names = ("log_likelihood", "observations", "parameters", "aic", "bic")
        columns = {name: [getattr(fitting, name) for fitting in self._compared] for name in names}
        return frame_of({"order": np.arange(len(self._compared))} | columns)

    def context(self, history: Any) -> tuple[Any, ...]:
        """The end of `history` on which its prediction rests."""
        return self._named(self._node(history))[0]

    def predict(self, history: Any) -> Floats:
        """The law of the state after `history`, a list with the latest state last."""
        node = self._node(history)
        self._refuse_unknown(node, "This prediction")
        return self._memory.laws(node).toarray()[0]

    def log_likelihood(self, data: Any, *, weights: Any = None, given: int | None = None) -> float:
        """The log probability of the data, `given` the first steps of each sequence: `order` by default.

        To compare chains of different orders, give all the same number. Sequences close as the fit's did.
        """
        given = self.order if given is None else as_count(given, "given")
        sequences = Parted.of(data, self._labels).with_weights(weights)
        depth = fitter.deepest_order(max(given, self.order), None, "bic")
        windows = fitter.windows_of(sequences, self._labels, depth, self._end).complete(given)
        return float(windows.counts @ self._logs(windows))

    def score(self, data: Any) -> Any:
        """The log probability of each step. It is NaN for the first `order`, and likewise after a gap."""
        sequences = Sequences.of(data, self._labels)
        numbers, windows = number_windows(
            sequences.encode(self._labels)[0], sequences.offsets, len(self._labels), self.order
        )
        complete, logs = windows.back(self.order) >= 0, np.full(len(windows), np.nan)
        logs[complete] = self._logs(windows.where(complete))
        return sequences.split(logs[numbers])

    def sample(
        self, steps: int, *, start: Any = None, seed: Seed = None, count: int | None = None, until: Any = ()
    ) -> Any:
        """A sequence of `steps` states, or a list of `count` of them. One ends early at a state in `until`.

        It begins with the history `start`, or else as the fitted sequences did.
        """
        steps, number = as_count(steps, "steps", 1), 1 if count is None else as_count(count, "count")
        stop, generator = (
            np.isin(np.arange(len(self._labels)), self._labels.indices(until)),
            as_generator(seed),
        )
        rows, shares = self._openings if start is None else (self._codes(start)[None], np.ones(1))
        if self._fitting is not None and self.order and steps > rows.shape[1] + 1:
            entered = self._memory.tree.counts[[0]].toarray()[0] > 0
            self._refuse_unknown(1 + np.flatnonzero(entered & ~stop), "This sample")
        begun = rows[draws.first_states(shares, number, generator)]
        found, stuck = walks(self._memory, self._alias, begun, steps, stop, draws.streams(generator, number))
        if len(stuck):
            self._refuse_unknown(stuck[:1], "This sample")
        paths = list(map(self._labels.take, found))
        return paths[0] if count is None else paths

    def to_chain(self) -> MarkovChain:
        """The same process as a `MarkovChain`. Its states are tuples that end in the present state."""
        return flattened(self._memory, self._labels, self._openings)

    def summary(self) -> "pl.DataFrame":
        """A row for each context and each state that followed it, the most frequent contexts first."""
        return self._table(self._shown)

    def _logs(self, windows: Windows) -> Floats:
        nodes = self._memory.locate(windows)
        self._refuse_unknown(nodes, "This likelihood")
        return self._memory.log_chances(windows, nodes)

    def _table(self, nodes: Integers) -> "pl.DataFrame":
        memory = self._memory
        cells = memory.tree.counts[nodes].tocoo()
        names = np.array([" > ".join(map(str, context)) for context in self._named(nodes)], object)
        chances = (cells.data + memory.priors[nodes][cells.row]) / memory.totals[nodes][cells.row]
        columns = {"context": names[cells.row], "next": self.states[cells.col], "probability": chances}
        return frame_of(columns if self._fitting is None else columns | {"count": cells.data})

    def _set(
        self,
        memory: Memory,
        labels: Labels,
        openings: Openings,
        end: int | None,
        fitting: Fitting | None,
        compared: list[Fitting],
    ) -> Self:
        self._memory, self._labels, self._openings = memory, labels, openings
        self._end, self._fitting, self._compared = end, fitting, compared
        return self

    @cached_property
    def _shown(self) -> Integers:
        """The nodes of `contexts`."""
        nodes = np.flatnonzero(self._memory.main)
        if self._fitting is None:
            return nodes
        return nodes[np.argsort(-self._memory.totals[nodes], kind="stable")]

    @cached_property
    def _alias(self) -> draws.Alias:
        return draws.alias_tables(self._memory.tree.counts)

    def _named(self, nodes: Integers) -> list[tuple[Any, ...]]:
        return [tuple(self._labels[code] for code in context) for context in self._memory.spelled(nodes)]

    def _codes(self, history: Any) -> Integers:
        """A history's codes after its last missing value."""
        single = history in self._labels or isinstance(history, str) or not np.iterable(history)
        steps = [history] if single else list(history)
        first = max((at + 1 for at, state in enumerate(steps) if is_missing(state)), default=0)
        return np.array([self._labels.index(state) for state in steps[first:]], np.int64)

    def _node(self, history: Any) -> Integers:
        return self._memory.tree.locate(self._codes(history)[::-1, None][: self.order], 1)

    def _refuse_unknown(self, nodes: Integers, answer: str) -> None:
        self._memory.refuse_unknown(nodes, self._labels, answer, self._fitting is not None)

    def _parts(self) -> dict[str, Any]:
        parts = {"states": self._labels, "memory": self._memory.parts(), "openings": self._openings._asdict()}
        return parts | {"end": self._end, "fitting": self._fitting, "compared": self._compared}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        labels, rows = Labels.of(parts["states"]), np.asarray(parts["openings"]["rows"], np.int64)
        if rows.ndim != 2 or rows.max(initial=0) >= len(labels):
            raise InputError("its openings do not match its states")
        openings = Openings(rows, as_law(parts["openings"]["shares"], Labels.of(None, len(rows)), "openings"))
        end = None if parts["end"] is None else labels.index(labels[parts["end"]])
        memory = Memory.from_parts(parts["memory"], len(labels))
        return cls.__new__(cls)._set(memory, labels, openings, end, parts["fitting"], parts["compared"])

    def _headline(self) -> str:
        sizes = f"{counted(len(self._labels), 'state')} and {counted(len(self._shown), 'context')}"
        fitted = "" if self._fitting is None else f", fitted to {self._fitting.observations:,.10g} steps"
        return f"HigherOrderChain of order {self.order} with {sizes}{fitted}"

    def _preview(self) -> "pl.DataFrame":
        return self._table(self._shown[:100])
