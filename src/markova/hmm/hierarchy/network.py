"""A hierarchy as a network for the trellis engine: its leaves' states, and junctions between them.

Each place in the tree has a junction for leaving it and one for entering it. An entry's weight is a product
of two parameters, and places that share a child use the same parameters.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Integers, Matrix
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.engines.trellis import Transitions

MOST_STATES = 100_000
MOST_ENTRIES = 20_000_000
MOST_DEPTH = 100

_ONE = 0  # the parameter that is always 1


@dataclass(frozen=True, eq=False)
class Level:
    """A leaf, or a chain over children. Its weights need not sum to 1. To share a child, use it twice."""

    labels: Labels
    start: Floats
    transitions: Matrix  # CSR
    children: tuple["Level", ...] = ()
    exits: tuple[Floats, ...] = ()
    first: int = 0  # a leaf's first state among the emissions

    @cached_property
    def size(self) -> tuple[int, int, int]:
        """Its states, entries and depth, with each shared child counted wherever it is used."""
        if not self.children:
            return len(self.start), self.transitions.nnz + 2 * len(self.start), 1
        states, entries, depths = zip(*(child.size for child in self.children), strict=True)
        return sum(states), sum(entries) + self.transitions.nnz + 2 * len(self.start), 1 + max(depths)


class Place(NamedTuple):
    """One use of a level. Its states are `first` to `stop`."""

    path: tuple[Any, ...]
    first: int
    stop: int


class Network:
    """The structure of a tree. `parameters` are those that it came with; its methods take any like them."""

    def __init__(self, root: Level) -> None:
        self.root, (self.states, entries, self.depth) = root, root.size
        if self.states > MOST_STATES or entries > MOST_ENTRIES or self.depth > MOST_DEPTH:
            raise InputError(
                f"The hierarchy has {self.states:,} states, {entries:,} moves and {self.depth} levels. "
                f"The limits are {MOST_STATES:,}, {MOST_ENTRIES:,} and {MOST_DEPTH}."
            )
        self.places: list[Place] = []  # all but the root, each before its children
        self.paths: list[tuple[Any, ...]] = []  # of each state
        self.columns = np.empty(self.states, np.int64)  # each state's place among the emissions
        self.spans: dict[Any, Integers] = {}  # the parameters of each start, matrix and exit
        self._descents = np.full((self.states, self.depth), _ONE)  # the starts that lead to each state
        self._values, self._groups, self._count = [np.ones(1)], [np.zeros(1, np.int64)], 1
        self._entries: list[Array] = []
        self._visit(root, (), None, -1)
        self.parameters, self.groups = np.concatenate(self._values), np.concatenate(self._groups)

        # Junctions for leaving go from the deepest up, and those for entering from the top down.
        count, (sources, targets, left, right) = len(self.places), np.hstack(self._entries)
        ranks = np.column_stack([np.arange(count)[::-1], count + np.arange(count)]).ravel()
        numbers = np.append(np.arange(self.states), self.states + ranks)
        sources, targets = numbers[sources], numbers[targets]
        kept = np.flatnonzero(self.parameters[left] * self.parameters[right])
        kept = kept[np.lexsort((sources[kept], targets[kept]))]
        self.junctions, self._factors = 2 * count, (left[kept], right[kept])
        self._sources = sources[kept].astype(np.uint32)
        self._pointers = np.searchsorted(targets[kept], np.arange(self.states + 2 * count + 1)).astype(
            np.uint32
        )
        self.depths = np.array([len(path) - 1 for path in self.paths])  # of each state's leaf

    def start(self, parameters: Floats) -> Floats:
        """The weight of each first state."""
        return parameters[self._descents].prod(axis=1)

    def transitions(self, parameters: Floats) -> Transitions:
        """The moves among the states and junctions."""
        left, right = self._factors
        return Transitions(self._pointers, self._sources, (parameters[left] * parameters[right])[None])

    def entering(self, places: Any) -> Integers:
        """The node through which each of these places is entered."""
        return self.states + len(self.places) + np.asarray(places, np.int64)

    def flat(self, parameters: Floats) -> Matrix:
        """The CSR matrix between states, with all routes through the junctions added up."""
        matrix, states = sparse.csr_array(self.transitions(parameters).matrix()), self.states
        flat, onward = matrix[:states, :states], matrix[:states, states:]
        while onward.nnz:
            reached = onward @ matrix[states:]
            flat, onward = flat + reached[:, :states], reached[:, states:]
        return flat

    @cached_property
    def flat_entries(self) -> int:
        """How many routes lead from a state to a state, which bounds the entries of `flat`."""
        pattern = sparse.csr_array(self.transitions(np.ones_like(self.parameters)).matrix())
        routes, total = (np.arange(pattern.shape[0]) < self.states).astype(float), 0.0
        while routes.any():
            routes = routes @ pattern
            total, routes[: self.states] = total + routes[: self.states].sum(), 0
        return int(min(total, self.states**2))

    def dense(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """For few states: the flat matrix, and the weights of all routes from states to nodes and back."""
        transitions, states = self.transitions(parameters), self.states
        matrix = np.zeros((transitions.states,) * 2)
        matrix[transitions.sources, transitions.targets] = transitions.values[0]
        up, down = np.eye(states, len(matrix)), np.eye(len(matrix), states)
        for _ in range(2 * self.depth - 2):  # a sum of powers never subtracts, as an inverse would
            up[:, states:], down[states:] = up @ matrix[:, states:], matrix[states:] @ down
        return up @ matrix[:, :states], up, down

    def routed(self, parameters: Floats, counts: Floats) -> Floats:
        """How often each entry was taken, from a dense matrix of how often each flat move was."""
        transitions, (flat, up, down) = self.transitions(parameters), self.dense(parameters)
        slopes = up.T @ (counts / np.maximum(flat, 1e-250)) @ down.T
        return transitions.values[0] * slopes[transitions.sources, transitions.targets]

    def used(self, firsts: Floats, counts: Floats) -> Floats:
        """How often each parameter was used, from the counts of first states and of entries."""
        users = np.concatenate([self._descents.ravel(), *self._factors])
        uses = np.r_[firsts.repeat(self.depth), counts, counts]
        return np.asarray(np.bincount(users, uses, len(self.parameters)), np.float64)

    def span(self, level: Level, part: str) -> Integers:
        """Where a level's "start" or "transitions" are among the parameters."""
        return self.spans[part, level]

    def tree(self, parameters: Floats) -> Level:
        """The root again with other parameters, and the same sharing."""
        made: dict[Level, Level] = {}

        def make(level: Level) -> Level:
            if level not in made:
                matrix = level.transitions.copy()
                matrix.data = parameters[self.span(level, "transitions")]
                matrix.eliminate_zeros()
                exits = (self._exits(*both) for both in zip(level.children, level.exits, strict=True))
                made[level] = Level(
                    level.labels,
                    parameters[self.span(level, "start")],
                    matrix,
                    tuple(map(make, level.children)),
                    tuple(parameters[ending] for ending, _ in exits),
                    level.first,
                )
            return made[level]

        return make(self.root)

    def _kept(self, key: Any, values: Floats, groups: Integers) -> Integers:
        """The numbers of some parameters, which are added if they are new. Each group is one law."""
        if key not in self.spans:
            self.spans[key] = self._count + np.arange(len(values))
            self._values.append(values)
            self._groups.append(self._count + groups)
            self._count += len(values)
        return self.spans[key]

    def _exits(self, level: Level, exits: Floats) -> Array:
        """The parameters for ending and for going on. A shared child shares them wherever they are equal."""
        key, groups = ("exits", level, exits.tobytes()), np.tile(np.arange(len(exits)), 2)
        return self._kept(key, np.r_[exits, 1 - exits], groups).reshape(2, -1)

    def _visit(self, level: Level, path: tuple[Any, ...], exits: Floats | None, place: int) -> None:
        """Place p is left through node `states + 2p` and entered through the next, until they are sorted."""
        count, matrix, depth = len(level.start), level.transitions, len(path)
        rows = np.repeat(np.arange(count), np.diff(matrix.indptr))
        start = self._kept(("start", level), level.start, np.zeros(count, np.int64))
        moves = self._kept(("transitions", level), matrix.data, matrix.indptr[rows])
        outs = ins = len(self.paths) + np.arange(count)
        if level.children:
            for at, (label, child) in enumerate(zip(level.labels, level.children, strict=True)):
                first, outs[at] = len(self.paths), self.states + 2 * len(self.places)
                self.places.append(Place((*path, label), first, first + child.size[0]))
                self._descents[first : first + child.size[0], depth] = start[at]
                self._visit(child, (*path, label), level.exits[at], len(self.places) - 1)
            ins = outs + 1
        else:
            self.paths += [(*path, label) for label in level.labels]
            self._descents[ins, depth], self.columns[ins] = start, level.first + np.arange(count)
        entries, going = list[Any](), np.full(count, _ONE)
        if exits is not None:
            (ending, going), leaving = self._exits(level, exits), self.states + 2 * place
            entries += [(outs, leaving, ending, _ONE), (leaving + 1, ins, start, _ONE)]
        entries.append((outs[rows], ins[matrix.indices], moves, going[rows]))
        self._entries += [np.array(np.broadcast_arrays(*entry)) for entry in entries]
