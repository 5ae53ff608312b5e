"""`HierarchicalHMM`: a Markov chain whose states are models of their own."""

from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import (
    Array,
    Floats,
    Integers,
    Matrix,
    Seed,
    as_count,
    as_generator,
    frozen,
)
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import as_csr, as_law, as_square, check_dense_size, from_entries, stochastic
from markova.data.model import Model
from markova.data.sequences import Sequences
from markova.engines import trellis
from markova.hmm import constraints
from markova.hmm.emissions import Categorical, Emissions
from markova.hmm.emissions.stacking import stacked, taken
from markova.hmm.hierarchy import inputs, learning, search, shapes
from markova.hmm.hierarchy.durations import mean_steps
from markova.hmm.hierarchy.inference import Moves, Route
from markova.hmm.hierarchy.network import MOST_DEPTH, Level, Network
from markova.hmm.learning import learnable
from markova.hmm.model import HMM
from markova.hmm.observed import Observed, column_names, in_order
from markova.hmm.parameters import weighted_total

if TYPE_CHECKING:
    import polars as pl


class HierarchicalHMM(Model):
    """A hierarchical hidden Markov model (Fine, Singer and Tishby, 1998), in linear time (Murphy, 2001).

    Args:
        start: The first child or its law.
        transitions: `transitions[i][j]` is the chance that child j follows once child i has ended.
        children: HMMs or hierarchies, in a list or in a dict by label. One used twice is shared.
        exits: `exits[i][s]` is the chance that child i ends after its state s; otherwise it moves by its own
            transitions. One number serves all states, and a dict may name some.
        states: The children's labels; by default their keys, the matrix's own, or 0..n-1.

    A sequence may stop anywhere. Results are for the leaves' states, whose labels are the `paths`, unless
    a `level` is given: 0 is the top, and `labels(level)` is the order.
    """

    kind = "HierarchicalHMM"

    def __init__(self, start: Any, transitions: Any, children: Any, exits: Any, states: Any = None) -> None:
        if states is None and isinstance(children, Mapping):
            states = list(children)
        matrix, labels = as_square(transitions, states)
        self._children = tuple(inputs.for_each_child(children, labels, "children"))
        for label, child in zip(labels, self._children, strict=True):
            _check_child(label, child)
        given = zip(labels, self._children, inputs.for_each_child(exits, labels, "exits"), strict=True)
        self._exits = tuple(inputs.exits_of(*each) for each in given)
        self._labels, self._sparse = labels, sparse.issparse(matrix)
        self._start, self._transitions = as_law(start, labels), as_csr(stochastic(matrix, labels))
        self._depth: int = 1 + max(getattr(child, "depth", 1) for child in self._children)
        if self._depth > MOST_DEPTH:
            raise InputError(f"A hierarchy can have at most {MOST_DEPTH} levels.")
        self._fitting: Fitting | None = None
        leaves = [model for model in self._members() if isinstance(model, HMM)]
        self._columns: tuple[str, ...] = next((leaf.columns for leaf in leaves if leaf.columns), ())
        if any(leaf.columns not in ((), self._columns) for leaf in leaves):
            raise InputError("The leaves were fitted to different columns, or to the same in another order.")
        self._emissions = stacked([leaf.emissions for leaf in leaves])

    # Learning

    @classmethod
    def fit(
        cls,
        data: Any,
        *,
        shape: Any = None,
        labels: Any = None,
        emissions: Any = "auto",
        restarts: int = 8,
        iterations: int = 1000,
        tol: float | None = None,
        seed: Seed = 0,
        **options: Any,
    ) -> Self:
        """Learn a hierarchy by maximum likelihood. No child follows itself, since data could hardly tell.

        Args:
            data: One sequence or many. Without `shape` and `labels` its steps are paths, such as
                ("commute", "walk") or rows with a column for each level: a hierarchical Markov chain.
            shape: A count for each level, as (2, 3); nested dicts, as {"rest": 1, "travel": {"bus": 2,
                "walk": 3}}; or with `labels`, how many states lie under each.
            labels: For each step its label at the top level, the beginning of its path, or None.
            emissions: The leaves' family. This, `options` and the rest are as in `HMM.fit`.
        """
        steps, generator = as_count(iterations, "iterations"), as_generator(seed)
        if "states" in options:
            raise InputError("A hierarchy takes shape=, with a count for each level, in place of states=.")
        if shape is None and labels is None:
            return cls._counted(data, steps, tol)
        sequences = Sequences.of(data)
        codes, paths = (None, []) if labels is None else inputs.labelled(labels, sequences)
        network = shapes.network_of(shapes.shape_of(shape, paths))
        size = 1 if any(paths) else network.states
        flat = HMM.fit(
            sequences,
            states=size,
            emissions=emissions,
            tol=1e-3 * sequences.steps**0.5,
            seed=generator,
            **options,
        )
        _check_child("leaf", flat)
        template = taken(flat.emissions, np.arange(network.states) % size)
        observed = learnable(sequences, template, ())
        template, count = template.guarded(observed.values), as_count(restarts, "restarts", 1)
        if codes is None or not any(paths):
            path = np.hstack([flat.decode(sequences)] if sequences.single else flat.decode(sequences))
            within, guesses = None, search.arranged(network, path, observed.offsets, generator)
        else:
            within = shapes.spans_of(network, codes, paths)
            guesses = search.clustered(template, observed, within, generator)
            count = count if (np.diff(within) > 1).any() else 1
        moves, limit = learning.learning(network, observed), constraints.tolerance(tol, observed)
        run = search.best_run(
            moves, template, observed, within, list(islice(guesses, count)), steps, limit, generator
        )
        return cls._learnt(run, learning.fitting_of(run, moves, observed), column_names(sequences))

    def refine(
        self,
        data: Any,
        *,
        labels: Any = None,
        fixed: Any = (),
        iterations: int = 1000,
        tol: float | None = None,
    ) -> Self:
        """EM from these parameters. Zeros stay zero, and shared children stay shared, with equal exits too.

        `fixed` names what is not learnt at any level: "start", "transitions", "exits" or "emissions".
        """
        sequences, network = self._sequences(data), self._moves.network
        observed, names = (
            learnable(sequences, self._emissions, ()),
            [fixed] if isinstance(fixed, str) else list(fixed or ()),
        )
        within = None if labels is None else shapes.spans_of(network, *inputs.labelled(labels, sequences))
        moves = learning.learning(network, observed, names)
        emissions = self._emissions.holding(self._emissions.domains if "emissions" in names else ())
        limits = as_count(iterations, "iterations"), constraints.tolerance(tol, observed)
        run = learning.climb(moves, emissions.guarded(observed.values), observed, within, *limits)
        return self._learnt(
            run, learning.fitting_of(run, moves, observed), self._columns or column_names(sequences)
        )

    # Parameters

    @property
    def states(self) -> Array:
        """The children's labels."""
        return self._labels.values

    @property
    def start(self) -> Floats:
        """The law of the first child."""
        return frozen(self._start)

    @property
    def transitions(self) -> Matrix:
        """Which child follows which."""
        return frozen(self._transitions if self._sparse else self._transitions.toarray())

    @property
    def children(self) -> tuple[Any, ...]:
        """The models under it, in the order of `states`. `model[label]` gives one."""
        return self._children

    @property
    def exits(self) -> tuple[Floats, ...]:
        """For each child, the chance that it ends after each of its states."""
        return tuple(map(frozen, self._exits))

    @property
    def depth(self) -> int:
        """The number of levels, that of the leaves' states included."""
        return self._depth

    @property
    def paths(self) -> Array:
        """Each state of each leaf as a tuple of labels from the top down: the flat model's states."""
        return self.labels()

    @property
    def fitting(self) -> Fitting | None:
        """A fitted model's likelihood, information criteria and convergence."""
        return self._fitting

    def labels(self, level: int | None = None) -> Array:
        """The order of results at a level: `states` at 0, and below it the paths cut off there."""
        return self._at(level)[0].values

    def __getitem__(self, label: Any) -> Any:
        return self._children[self._labels.index(label)]

    def __contains__(self, label: Any) -> bool:
        return label in self._labels

    def flatten(self) -> HMM:
        """The HMM over `paths` that gives data the same probability. It knows no boundaries or sharing."""
        network = self._moves.network
        check_dense_size(1, network.flat_entries, "The flat model")
        flat = network.flat(network.parameters).tocoo()
        matrix = from_entries(flat.row, flat.col, flat.data, flat.shape)
        model = HMM(self._moves.start, matrix, taken(self._emissions, network.columns), self._at(None)[0])
        model._columns = self._columns
        return model

    def summary(self) -> "pl.DataFrame":
        """A row a child: its size, and its chance of coming first, how long it runs and what follows it."""
        root, sharing = self._root, [self._children.count(child) > 1 for child in self._children]
        columns = {
            "state": self.states,
            "start": self._start,
            "mean_steps": [mean_steps(*both) for both in zip(root.children, root.exits, strict=True)],
            "likeliest_next": self._labels.take(np.ravel(self._transitions.argmax(axis=1))),
            "leaf_states": [child.size[0] for child in root.children],
        }
        return frame_of(columns | ({"shared": sharing} if any(sharing) else {}))

    # Inference

    def log_likelihood(self, data: Any) -> float:
        """The log probability of all the data; -inf if the model cannot emit it."""
        sequences = self._sequences(data)
        return weighted_total(self.log_likelihoods(sequences), sequences.weights)

    def log_likelihoods(self, data: Any) -> Floats:
        """The log probability of each sequence."""
        observed = Observed.of(self._sequences(data), self._emissions)
        return trellis.log_totals(self._moves.trellis(self._emissions, observed))

    def filter(self, data: Any, *, level: int | None = None) -> Any:
        """The law of each step's state given the data up to it: (steps, labels)."""
        return self._laws(data, level, trellis.filtered)

    def smooth(self, data: Any, *, level: int | None = None) -> Any:
        """The law of each step's state given its whole sequence: (steps, labels)."""
        return self._laws(data, level, trellis.smoothed)

    def boundaries(self, data: Any, *, level: int = 0) -> Any:
        """The chance that a new segment of this level begins at each step, given its whole sequence."""
        sequences, network, level = self._sequences(data), self._moves.network, self._level(level)
        observed = Observed.of(sequences, self._emissions)
        with observed.possible():
            laws = trellis.smoothed(self._moves.trellis(self._emissions, observed, junctions=True))
        entered = network.entering(
            [at for at, place in enumerate(network.places) if len(place.path) == level + 1]
        )
        chances = laws[:, np.append(entered, np.flatnonzero(network.depths <= level))].sum(axis=1)
        chances[sequences.offsets[:-1][sequences.lengths > 0]] = 1
        return sequences.split(np.minimum(chances, 1))

    def decode(self, data: Any, *, level: int | None = None) -> Any:
        """Each step's label on the most probable complete path, which includes where each child ends."""
        sequences, (labels, owners) = self._sequences(data), self._at(level)
        return sequences.split(labels.take(owners[self._best(sequences).states]))

    def segments(self, data: Any, *, level: int = 0) -> "pl.DataFrame":
        """That path with a row for each run of a child: its `state`, its first step, and its `stop`."""
        sequences, (labels, owners) = self._sequences(data), self._at(self._level(level))
        states, movers = self._best(sequences)
        starts = np.flatnonzero(movers <= level)
        numbers = np.searchsorted(sequences.offsets, starts, "right") - 1
        stops, shifts = np.append(starts, sequences.steps)[1:], sequences.offsets[numbers]
        ids = (
            {}
            if sequences.single
            else {"sequence": numbers if sequences.ids is None else sequences.ids[numbers]}
        )
        return frame_of(
            ids
            | {"state": labels.take(owners[states[starts]]), "start": starts - shifts, "stop": stops - shifts}
        )

    def simulate(
        self, steps: int, *, count: int | None = None, level: int | None = None, seed: Seed = None
    ) -> tuple[Any, Any]:
        """Labels and their observations, or lists of `count` of each."""
        length, number = as_count(steps, "steps", 1), 1 if count is None else as_count(count, "count", 1)
        generator, (labels, owners), emissions = as_generator(seed), self._at(level), self._emissions
        states = self._moves.walked(length, number, generator)
        x = np.reshape(
            emissions.sample(self._moves.network.columns[states], generator), (-1, emissions.width)
        )
        both = labels.take(owners[states]), emissions.written(x)
        cuts = range(0, len(states), length)
        return (
            both
            if count is None
            else ([both[0][at : at + length] for at in cuts], [both[1][at : at + length] for at in cuts])
        )

    def sample(self, steps: int, *, count: int | None = None, seed: Seed = None) -> Any:
        """The observations of `simulate`."""
        return self.simulate(steps, count=count, seed=seed)[1]

    def _laws(self, data: Any, level: int | None, algorithm: Any) -> Any:
        sequences, (labels, owners) = self._sequences(data), self._at(level)
        observed = Observed.of(sequences, self._emissions)
        with observed.possible():
            laws = algorithm(self._moves.trellis(self._emissions, observed))[:, : len(owners)]
        if len(labels) < len(owners):
            laws = np.add.reduceat(laws, np.searchsorted(owners, np.arange(len(labels))), axis=1)
        return sequences.split(laws)

    def _best(self, data: Sequences) -> Route:
        observed = Observed.of(data, self._emissions)
        with observed.possible():
            return self._moves.best_route(self._emissions, observed)

    def _level(self, level: Any) -> int:
        if as_count(level, "level") >= self._depth:
            raise InputError(f"The levels go from 0, the top, to {self._depth - 1}, but level is {level}.")
        return int(level)

    def _at(self, level: int | None) -> tuple[Labels, Integers]:
        """The labels of a level, and the one that each state lies under."""
        length, places = self._depth if level is None else self._level(level) + 1, dict[Any, int]()
        cut = (path[:length] if length > 1 else path[0] for path in self._moves.network.paths)
        owners = np.array([places.setdefault(label, len(places)) for label in cut])
        return Labels(list(places)), owners

    def _sequences(self, data: Any) -> Sequences:
        symbols = self._emissions.labels if isinstance(self._emissions, Categorical) else None
        if symbols is not None and all(isinstance(symbol, tuple) for symbol in symbols):
            return inputs.as_paths(*shapes.paths_in(data))
        return in_order(Sequences.of(data, symbols), self._columns)

    def _members(self) -> list[Any]:
        """Each distinct model in the tree, after its children."""
        found: dict[Any, None] = {}

        def visit(model: Any) -> None:
            if model not in found:
                for child in getattr(model, "children", ()):
                    visit(child)
                found[model] = None

        visit(self)
        return list(found)

    @cached_property
    def _root(self) -> Level:
        levels: dict[Any, Level] = {}
        first = 0
        for model in self._members():
            if isinstance(model, HMM):
                levels[model] = Level(model._labels, model.start, as_csr(model.transitions), first=first)
                first += len(model.start)
            else:
                children = tuple(levels[child] for child in model.children)
                levels[model] = Level(model._labels, model.start, model._transitions, children, model.exits)
        return levels[self]

    @cached_property
    def _moves(self) -> Moves:
        network = Network(self._root)
        return Moves(network, network.parameters)

    @classmethod
    def _counted(cls, data: Any, iterations: int, tol: float | None) -> Self:
        """A hierarchical Markov chain: each state emits its own path."""
        given, codes, paths = shapes.paths_in(data)
        network = shapes.network_of(shapes.shape_of(None, paths))
        if short := set(paths) - {(), *network.paths}:
            raise InputError(
                f"The path {quoted(min(short, key=str))} stops above the lowest level. Give it as labels=."
            )
        emissions = Categorical(np.eye(network.states), network.paths).holding({"probabilities"})
        observed = learnable(inputs.as_paths(given, codes, paths), emissions, ())
        moves = learning.learning(network, observed)
        run = learning.climb(
            moves, emissions, observed, None, iterations, constraints.tolerance(tol, observed)
        )
        return cls._learnt(run, learning.fitting_of(run, moves, observed), ())

    @classmethod
    def _learnt(cls, run: Any, fitting: Fitting, columns: tuple[str, ...]) -> Self:
        _, moves, emissions = run.parameters
        model = cls._of(moves.network.tree(moves.parameters), emissions, columns)
        model._fitting = fitting
        return model

    @classmethod
    def _of(cls, root: Level, emissions: Emissions, columns: tuple[str, ...] = ()) -> Self:
        made: dict[Level, Any] = {}

        def make(level: Level) -> Any:
            if level not in made:
                moves = level.transitions.tocoo()
                matrix = from_entries(moves.row, moves.col, moves.data, moves.shape)
                if level.children:
                    made[level] = cls(
                        level.start, matrix, list(map(make, level.children)), level.exits, level.labels
                    )
                else:
                    own = taken(emissions, level.first + np.arange(len(level.start)))
                    made[level] = HMM(level.start, matrix, own, level.labels)
                    made[level]._columns = columns
            return made[level]

        return make(root)

    def _parts(self) -> dict[str, Any]:
        """Each distinct model once, with its children as places in that list."""
        members = {model: number for number, model in enumerate(self._members())}
        return {
            "members": [
                model
                if isinstance(model, HMM)
                else {name: getattr(model, name) for name in ("start", "transitions", "exits", "fitting")}
                | {"states": model._labels, "children": [members[child] for child in model.children]}
                for model in members
            ]
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        members: list[Any] = []
        for own in parts["members"]:
            if not isinstance(own, HMM):
                children, fitting = [members[number] for number in own["children"]], own["fitting"]
                own = cls(own["start"], own["transitions"], children, own["exits"], own["states"])
                own._fitting = fitting
            members.append(own)
        if not isinstance(members[-1], cls):
            raise InputError("it has no top level")
        return members[-1]

    def _headline(self) -> str:
        line = (
            f"HierarchicalHMM with {self._depth} levels, {counted(len(self._labels), 'child', 'children')}, "
            f"{counted(self._root.size[0], 'leaf state')} and {self._emissions.name} emissions"
        )
        if self._fitting:
            line += f"; log-likelihood {self._fitting.log_likelihood:,.4f}"
        return line + ("; EM has not converged" if self._fitting and not self._fitting.converged else "")


def _check_child(label: Any, child: Any) -> None:
    if not isinstance(child, HMM | HierarchicalHMM):
        raise InputError(
            f"Child {quoted(label)} must be an HMM or a HierarchicalHMM, not a {type(child).__name__}."
        )
    if isinstance(child, HMM) and (child.effects or child.emissions.memory or child.emissions.covariates):
        raise InputError(
            f"Child {quoted(label)} reads covariates or earlier steps, which a hierarchy's leaves cannot."
        )
