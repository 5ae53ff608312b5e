"""`MarkovChain`: finitely many states, in discrete time."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.chain import assumptions, estimation, graph_files, intervals, passage, powers, transforms
from markova.chain.estimation import Evidence
from markova.chain.structure import Structure
from markova.data.arrays import (
    Array,
    Flags,
    Floats,
    Matrix,
    Seed,
    as_count,
    as_fraction,
    as_generator,
    frozen,
)
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.files import PathLike, suffix, write_text
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import (
    DENSE_STATES,
    as_law,
    as_square,
    check_dense_size,
    dense,
    row_sums,
    stochastic,
)
from markova.data.model import Model
from markova.data.parted import Parted
from markova.data.sequences import Sequences
from markova.engines import draws, graph

if TYPE_CHECKING:
    import polars as pl

    from markova.chain.matrix_files import Unit


class MarkovChain(Model):
    """A process whose next state depends only on its present one.

    Args:
        transitions: `transitions[i][j]` is the chance of moving from state i to state j. Lists, NumPy, SciPy
            sparse, a dict of dicts, a frame or a PyTorch tensor.
        states: The states' labels; by default the matrix's own, or 0..n-1.
        start: The first state or its law; even by default.

    Wherever a method takes `start`, that is a state, a probability vector, or a dict of probabilities.
    """

    kind = "MarkovChain"

    def __init__(self, transitions: Any, states: Any = None, *, start: Any = None) -> None:
        matrix, self._labels = as_square(transitions, states)
        self._matrix = stochastic(matrix, self._labels)
        size = len(self._labels)
        self._start = np.full(size, 1 / size) if start is None else as_law(start, self._labels)
        self._unseen: Flags = np.zeros(size, np.bool_)
        self._evidence: Evidence | None = None
        self._end: int | None = None

    # Making one

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        states: Any = None,
        end: Any = None,
        absorbing: Any = (),
        prior: Any = None,
        weights: Any = None,
    ) -> Self:
        """Learn a chain from one sequence or many, by maximum likelihood.

        Args:
            data: No transition is counted between two sequences or across a missing value.
            states: All the states, in order; by default those found, in natural order.
            end: A state with which to close each sequence, such as "exit".
            absorbing: States that are never left.
            prior: Imagined counts, one number or a matrix. The fit is then the Dirichlet posterior's mean.
            weights: How many times each sequence counts; by default the data's own.
        """
        sequences = Parted.of(data, None if states is None else Labels.of(states)).with_weights(weights)
        labels = estimation.states_of(sequences, states, end)
        last = None if end is None else labels.index(end)
        fixed = labels.indices(absorbing) if last is None else np.append(labels.indices(absorbing), last)
        counts, start = estimation.count(sequences, labels, last, fixed)
        chain = cls._fitted(estimation.evidence_of(counts, labels, labels.take(fixed), prior), labels, start)
        chain._end = last
        return chain

    @classmethod
    def from_counts(
        cls, counts: Any, states: Any = None, *, absorbing: Any = (), prior: Any = None, start: Any = None
    ) -> Self:
        """`fit`, from a matrix that says how often each transition was seen."""
        matrix, labels = as_square(counts, states, "the counts")
        return cls._fitted(estimation.evidence_of(matrix.copy(), labels, absorbing, prior), labels, start)

    @classmethod
    def from_stationary(cls, law: Any, *, proposal: Any = None, states: Any = None) -> Self:
        """The Metropolis-Hastings chain whose stationary law is `law`, which need not sum to 1.

        `proposal` is a transition matrix. By default every state is proposed alike.
        """
        return cls(*transforms.metropolis(law, proposal, states))

    @classmethod
    def read(
        cls, path: PathLike, *, unit: "Unit | None" = None, absorbing: Any = (), sheet: str | None = None
    ) -> Self:
        """Read a table of probabilities, percentages or counts: a square, or the columns from, to and value.

        Rows may miss their total by the rounding of their printed digits. `unit` is "probability",
        "percent" or "count"; by default the rows' sums tell.
        """
        from markova.chain.matrix_files import read_matrix

        matrix, labels, are_counts = read_matrix(path, unit, sheet)
        evidence = estimation.evidence_of(matrix, labels, absorbing, None)
        if are_counts:
            return cls._fitted(evidence, labels, None)
        chain = cls(matrix + sparse.diags_array((evidence.totals == 0).astype(np.float64)), labels)
        chain._unseen = evidence.unseen
        return chain

    # Parameters

    @property
    def states(self) -> Array:
        """The labels, in the order of every result."""
        return self._labels.values

    @property
    def transitions(self) -> Matrix:
        """The transition matrix, with a row for each state left."""
        return frozen(self._matrix)

    @property
    def start(self) -> Floats:
        """The law of the first state. A fit learns it from many sequences, and leaves it even for one."""
        return frozen(self._start)

    @property
    def counts(self) -> Matrix | None:
        """How often a fitted chain saw each transition."""
        return None if self._evidence is None else frozen(self._evidence.counts)

    @cached_property
    def fitting(self) -> Fitting | None:
        """A fitted chain's likelihood and information criteria."""
        return None if self._evidence is None else self._evidence.fitting(self._matrix)

    @property
    def unseen(self) -> Array:
        """States that the data never leaves. Their rows stay put, and answers that need them are refused."""
        return self.states[self._unseen]

    # Structure

    @property
    def classes(self) -> list[list[Any]]:
        """The communicating classes: sets of states that all lead to each other."""
        return [self.states[states].tolist() for states in self._structure.members()]

    @property
    def closed_classes(self) -> list[list[Any]]:
        """The classes that are never left."""
        structure = self._whole("Which classes are closed")
        return [self.states[states].tolist() for states in structure.members(structure.closed)]

    @property
    def period(self) -> int:
        """The length of the cycle that the chain keeps to in the long run; 1 if there is none."""
        return self._whole("The period").period

    @property
    def is_ergodic(self) -> bool:
        """Whether every state leads to every other, and the period is 1."""
        return len(self._whole("Ergodicity").closed) == 1 and self.period == 1

    @property
    def is_reversible(self) -> bool:
        """Whether detailed balance holds: π[i] P[i, j] = π[j] P[j, i] for a positive π."""
        return self._whole("Reversibility").is_reversible

    def explain(self) -> str:
        """In plain words, whether the chain converges, and why not."""
        return self._whole("The long run").explain(self._labels)

    # The future

    def distribution(self, start: Any = None, steps: int | Iterable[int] = 1) -> Floats:
        """The law after `steps` transitions. A range or a list of steps gives a row each."""
        if isinstance(steps, range):
            check_dense_size(
                (steps.stop - steps.start) // steps.step, len(self._labels), "A law for each of these steps"
            )
        many = np.iterable(steps) and not isinstance(steps, str)
        counts = [as_count(count, "steps") for count in (steps if many else [steps])]  # type: ignore[union-attr]
        law = self._law(start)
        self._refuse_unseen("This law", law, max(counts, default=0))
        laws = powers.laws_after(self._matrix, law, counts, lambda: self._structure)
        return laws if many else laws[0]

    def power(self, steps: int) -> Matrix:
        """The matrix of transitions over so many steps."""
        if as_count(steps, "steps") > 1:
            self._refuse_unseen("This power")
        return powers.power(self._matrix, int(steps))

    def stationary(self) -> Floats:
        """The law π with πP = π. It is refused if there are several."""
        return self._whole("The stationary law").stationary(self._labels)

    def stationaries(self) -> Matrix:
        """A stationary law for each of the `closed_classes`, a row each."""
        structure = self._whole("The stationary laws")
        laws = structure.by_closed_class(structure.shares)
        return laws if sparse.issparse(self._matrix) else laws.toarray()

    def long_run(self, start: Any = None) -> Floats:
        """The share of all time spent in each state. Every chain has one, even if it does not converge."""
        law = self._law(start)
        self._refuse_unseen("The long run", law)
        return passage.class_chances(self._structure, law)[self._structure.numbers] * self._structure.shares

    def spectral_gap(self) -> float:
        """1 - |λ₂|: in the end, the start is forgotten by this share a step. 0 if it never is."""
        from markova.chain.mixing import spectral_gap

        return spectral_gap(self._whole("The spectral gap"))

    def mixing_time(self, epsilon: float = 0.25, *, start: Any = None) -> float:
        """The fewest steps to within total variation `epsilon` of the stationary law, from the worst state.

        Infinite if the chain does not converge.
        """
        from markova.chain.mixing import mixing_time

        law = None if start is None else self._law(start)
        return mixing_time(self._whole("The mixing time"), as_fraction(epsilon, "epsilon"), law)

    def entropy_rate(self) -> float:
        """The long-run uncertainty of a step, -Σ π[i] P[i, j] log P[i, j], in nats."""
        return float(
            self.stationary() @ row_sums(passage.surprisals(self._matrix).multiply(self._matrix).tocsr())
        )

    # First passage. Each gives a value for every state, or one for `start`.

    def hitting_time(self, targets: Any, *, start: Any = None) -> Any:
        """The mean number of steps to the first of `targets`; infinite where it may never come."""
        goal, _ = self._goal(targets)
        self._refuse_unseen("This hitting time", start, stop=goal)
        return self._from(start, passage.hitting_time(self._matrix, goal))

    def hitting_probability(self, targets: Any, *, avoid: Any = (), start: Any = None) -> Any:
        """The chance of ever reaching one of `targets`, before any state to `avoid`."""
        goal, barred = self._goal(targets, avoid)
        self._refuse_unseen("This hitting probability", start, stop=goal | barred)
        return self._from(start, passage.hitting_probability(self._matrix, goal, barred))

    def return_time(self) -> Floats:
        """The mean number of steps until each state comes again: 1 / π (Kac); infinite if it may not."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / self._whole("Return times").shares

    def absorption(self, *, start: Any = None) -> Floats:
        """The chance of ending in each of the `closed_classes`, which are the columns."""
        structure = self._whole("Absorption")
        if start is None:
            return passage.absorption(structure)
        return passage.class_chances(structure, self._law(start))[structure.closed]

    def absorption_time(self, *, start: Any = None) -> Any:
        """The mean number of steps until a closed class is entered."""
        self._refuse_unseen("The time to absorption", start)
        return self._from(start, passage.hitting_time(self._matrix, self._structure.recurrent))

    def expected_visits(self, *, start: Any = None) -> Floats:
        """The mean number of visits to each state, the first included; infinite in a closed class."""
        self._refuse_unseen("The number of visits", start)
        if start is None:
            return passage.all_visits(self._structure)
        return passage.visits_from(self._structure, self._law(start))

    def most_probable_path(self, source: Any, target: Any) -> Array:
        """The likeliest single route between two states, both included."""
        path, nearer = passage.likeliest_path(
            self._matrix, self._labels.index(source), self._labels.index(target)
        )
        self._refuse_unseen("The likeliest path", stop=~nearer)
        if not len(path):
            raise InputError(f"No path leads from {quoted(source)} to {quoted(target)}.")
        return self._labels.take(path)

    # Data

    def sample(
        self, steps: int, *, start: Any = None, seed: Seed = None, count: int | None = None, until: Any = ()
    ) -> Any:
        """A sequence of `steps` states, the first included, or a list of `count` of them.

        A sequence ends early at a state in `until`.
        """
        steps, number = as_count(steps, "steps", 1), 1 if count is None else as_count(count, "count")
        law, stop, generator = self._law(start), self._marked(until), as_generator(seed)
        self._refuse_unseen("This sample", law, steps - 1, stop)
        firsts = draws.first_states(law, number, generator)
        paths = [self._labels.take(path) for path in draws.walks(self._alias, firsts, steps, generator, stop)]
        return paths[0] if count is None else paths

    def log_likelihood(self, data: Any, *, weights: Any = None) -> float:
        """The log probability of the data, given each sequence's first state. A fit's `end` is added."""
        sequences = Parted.of(data, self._labels).with_weights(weights)
        counts = estimation.count(sequences, self._labels, self._end, np.empty(0, np.int64))[0]
        self._refuse_unseen("This likelihood", stop=row_sums(counts) == 0)
        return estimation.log_likelihood(counts, self._matrix)

    def transition_intervals(self, level: float = 0.95) -> intervals.Interval:
        """Wilson's interval for each transition, or with a prior the credible one. Sparse stays sparse."""
        return intervals.of_transitions(self._needed_evidence(), self._matrix, as_fraction(level, "level"))

    def stationary_intervals(self, level: float = 0.95) -> intervals.Interval:
        """An interval for each stationary probability, by the delta method."""
        evidence, level = self._needed_evidence(), as_fraction(level, "level")
        return intervals.of_stationary(evidence, self._matrix, self.stationary(), level)

    def markov_test(self, data: Any) -> assumptions.Verdict:
        """Test that the state before the present one adds nothing to predicting the next."""
        sequences = Sequences.of(data, self._labels)
        return assumptions.markov_test(sequences, sequences.encode(self._labels)[0])

    def homogeneity_test(self, data: Any, *, periods: int = 2, groups: Any = None) -> assumptions.Verdict:
        """Test that the transitions are the same in so many `periods`, or in `groups`, one a sequence.

        Periods hold equally many transitions, by the data's times or else by the step within each sequence.
        """
        sequences, periods = Sequences.of(data, self._labels), as_count(periods, "periods", 2)
        return assumptions.homogeneity_test(sequences, sequences.encode(self._labels)[0], periods, groups)

    # Other forms

    def reversed(self) -> "MarkovChain":
        """The stationary chain, run backwards in time."""
        return MarkovChain(transforms.reversed_in_time(self._whole("Reversal"), self._labels), self._labels)

    def with_absorbing(self, states: Any) -> "MarkovChain":
        """The chain in which these states are never left."""
        final, evidence = self._marked(states), self._evidence
        matrix = sparse.diags_array(1.0 * ~final) @ self._matrix + sparse.diags_array(1.0 * final)
        chain = MarkovChain(matrix, self._labels, start=self._start)
        chain._unseen, chain._end = self._unseen & ~final, self._end
        if evidence is not None:
            counts, fixed = sparse.diags_array(1.0 * ~final) @ evidence.counts, evidence.absorbing | final
            chain._evidence = estimation.evidence_of(counts, self._labels, self.states[fixed], evidence.prior)
        return chain

    def lumped(self, groups: Any, *, weights: Any = None) -> "MarkovChain":
        """The chain on groups of states, given as {name: states}. Other states stay on their own.

        It is refused unless it is exactly a Markov chain, or `weights` is a law to average each group by.
        """
        self._refuse_unseen("Lumping")
        numbers, names = transforms.grouping(groups, self._labels)
        law = None if weights is None else as_law(weights, self._labels, "weights")
        matrix = transforms.lumped(self._matrix, self._labels, numbers, names, law)
        return MarkovChain(matrix, names, start=np.bincount(numbers, self._start))

    def summary(self) -> "pl.DataFrame":
        """A row a state: its class, its chances of starting and of staying, and its share of the long run."""
        table = self._state_table()
        if self._unseen.any():
            return table
        name = "stationary" if self._structure.closed.sum() == 1 else "long_run"
        return table.hstack(frame_of({name: self.long_run()}))

    def to_frame(self) -> "pl.DataFrame":
        """The transitions as a labelled square; of a sparse chain, a row for each. Unseen rows are empty."""
        from markova.chain.matrix_files import long_frame, square_frame

        known = self._matrix - sparse.diags_array(self._unseen.astype(np.float64))
        if len({str(label) for label in self._labels}) < len(self._labels):
            raise InputError("Two states are spelled alike, so a table could not tell them apart.")
        if sparse.issparse(known) or len(self._labels) > DENSE_STATES:
            return long_frame(known, self._labels)
        return square_frame(known, self.states, self.states)

    def write(self, path: PathLike) -> None:
        """Write the transitions as CSV, TSV, xlsx or Parquet, which `read` opens, or as .dot for Graphviz."""
        from markova.data.table_writing import write_table

        if suffix(path) in (".dot", ".gv"):
            write_text(path, self.to_dot())
        else:
            write_table(self.to_frame(), path)

    def to_dot(self) -> str:
        """The state diagram in Graphviz's language."""
        return graph_files.dot(self._matrix, self._labels)

    def to_networkx(self) -> Any:
        """A NetworkX `DiGraph` whose edges have the probabilities as their `weight`."""
        return graph_files.networkx(self._matrix, self._labels)

    @classmethod
    def _fitted(cls, evidence: Evidence, labels: Labels, start: Any) -> Self:
        moving = ~evidence.unseen & ~evidence.absorbing
        even = moving / moving.sum() if moving.any() else None
        chain = cls(evidence.transitions(), labels, start=even if start is None else start)
        chain._evidence, chain._unseen = evidence, evidence.unseen
        return chain

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self._matrix)

    @cached_property
    def _alias(self) -> draws.Alias:
        return draws.alias_tables(self._matrix)

    def _law(self, start: Any) -> Floats:
        return self._start if start is None else as_law(start, self._labels)

    def _from(self, start: Any, values: Floats) -> Any:
        if start is None:
            return values
        law = self._law(start)
        return float(law[law > 0] @ values[law > 0])

    def _marked(self, states: Any) -> Flags:
        marks = np.zeros(len(self._labels), np.bool_)
        marks[self._labels.indices(states)] = True
        return marks

    def _goal(self, targets: Any, avoid: Any = ()) -> tuple[Flags, Flags]:
        goal, barred = self._marked(targets), self._marked(avoid)
        if not goal.any():
            raise InputError("Name at least one target state.")
        if (goal & barred).any():
            raise InputError(f"{listed(self.states[goal & barred])} cannot be both a target and avoided.")
        return goal, barred

    def _whole(self, answer: str) -> Structure:
        """The structure, for an answer that needs every row."""
        self._refuse_unseen(answer)
        return self._structure

    def _refuse_unseen(
        self, answer: str, start: Any = None, steps: float = np.inf, stop: Flags | None = None
    ) -> None:
        """Refuse if a walk from `start`, or from anywhere, may use an unseen row within its limits."""
        needed = self._unseen if stop is None else self._unseen & ~stop
        if needed.any() and start is not None:
            sources = np.flatnonzero(self._law(start) * (1 if stop is None else ~stop))
            depths = graph.distances(*graph.pattern(self._matrix), sources, stop)
            needed = needed & (depths >= 0) & (depths < min(steps, len(depths)))
        if needed.any():
            names = self.states[needed]
            raise InputError(
                f"{answer} depends on what follows {listed(names)}, which the data never shows. If "
                f"{'it is' if len(names) == 1 else 'they are'} final, say so with "
                f"absorbing=[{listed(names)}]. Or close each sequence with end='exit', or use prior=."
            )

    def _needed_evidence(self) -> Evidence:
        if self._evidence is None:
            raise InputError("Intervals need counts. Make the chain with fit or from_counts.")
        return self._evidence

    def _parts(self) -> dict[str, Any]:
        parts = {"transitions": self._matrix, "states": self._labels, "start": self._start}
        evidence = None if self._evidence is None else vars(self._evidence)
        return parts | {"unseen": self._unseen, "end": self._end, "evidence": evidence}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        chain = cls(parts["transitions"], parts["states"], start=parts["start"])
        labels, evidence, end = chain._labels, parts["evidence"], parts["end"]
        chain._unseen = chain._marked(labels.values[parts["unseen"]])
        chain._end = None if end is None else labels.index(labels[end])
        if evidence is not None:
            counts, absorbing = as_square(evidence["counts"], labels)[0], labels.values[evidence["absorbing"]]
            chain._evidence = estimation.evidence_of(counts, labels, absorbing, evidence["prior"])
        return chain

    def _state_table(self) -> "pl.DataFrame":
        structure = self._structure
        kinds = np.where(structure.recurrent, 1 + (structure.sizes[structure.numbers] == 1), 0) + self._unseen
        names = frame_of({"kind": ["transient", "recurrent", "absorbing", "unseen"]}).to_series()
        columns = {"state": self.states, "class": structure.numbers, "kind": names.gather(kinds)}
        columns |= {"start": self._start, "stay": np.where(self._unseen, np.nan, self._matrix.diagonal())}
        if self._evidence is not None:
            columns["departures"] = row_sums(self._evidence.counts)
        return frame_of(columns)

    def _headline(self) -> str:
        fitted = "" if self.fitting is None else f", fitted to {self.fitting.observations:,.10g} transitions"
        return f"MarkovChain with {counted(len(self._labels), 'state')}{fitted}"

    def _preview(self) -> "pl.DataFrame":
        from markova.chain.matrix_files import long_frame, square_frame

        if len(self._labels) < 12 and len({str(label) for label in self._labels}) == len(self._labels):
            return square_frame(dense(self._matrix), self.states, self.states)
        return long_frame(self._matrix, self._labels)
