"""Exact answers: choose a junction tree, check that it fits, and propagate."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from markova.data.arrays import Array, Floats, Integers, Seed
from markova.data.errors import InputError
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.engines.draws import streams
from markova.graphical.graph import FactorGraph, Impossible, open_sizes
from markova.graphical.junction import Layout, Tree, ancestral_tree, junction_tree, layout
from markova.graphical.ordering import HOPELESS, best_order
from markova.graphical.propagation import DOWN, MAXIMUM, SUM, Work, load, propagate, trace, workspace

MEMORY = 2**31  # bytes, unless the user allows more
_CHUNK = 2**26  # entries between chances to press Ctrl-C
_COSTLY = 2**25  # entries from which evidence may get a tree of its own
_REPLAN = 50  # if there are also so many for each step of finding an order


class TooWide(InputError):
    """Exact inference does not fit."""

    def __init__(self, bits: float, memory: float = MEMORY, bound: bool = False) -> None:
        """`bits` is the binary logarithm of the bytes needed, or of a lower `bound` on them."""
        super().__init__(bits, memory, bound)

    def __str__(self) -> str:
        bits, memory, bound = self.args
        return (
            f"Exact inference would need {'over ' * bound}{_spelled(bits)} of memory, and the limit is "
            f"{_spelled(math.log2(memory))}. Use infer(), which approximates, or raise memory= (in bytes)."
        )


class Planner:
    """The trees of one graph. One serves all evidence, unless a tree of the evidence's own clearly pays."""

    def __init__(self, graph: FactorGraph) -> None:
        self._graph = graph
        self._latest: tuple[bytes, Tree | None] = (b"", None)

    def plan(self, sizes: Integers) -> Layout | None:
        """The layout for variables with so many states left, or None if it is beyond any memory."""
        # Of a large graph that is mostly observed, the tree for no evidence would be a waste of time.
        general, effort = (None, 0) if np.count_nonzero(sizes == 1) > 5000 + len(sizes) / 2 else self._general
        shared = layout(general, sizes) if general else None
        entries = float(shared.cliques.sum()) if shared else HOPELESS
        cheap = entries < max(_COSTLY, _REPLAN * effort)
        if cheap or (effort and np.array_equal(sizes, self._graph.sizes)):
            return shared
        key, tree = self._latest
        if key != sizes.tobytes():
            order = best_order(self._graph, sizes, entries)
            tree = junction_tree(self._graph, sizes, order) if order else None
            self._latest = (sizes.tobytes(), tree)
        return layout(tree, sizes) if tree else shared

    @cached_property
    def _general(self) -> tuple[Tree | None, float]:
        order = best_order(self._graph, self._graph.sizes)
        return (junction_tree(self._graph, self._graph.sizes, order), order.effort) if order else (None, 1)


def plan_once(graph: FactorGraph, sizes: Integers | None = None) -> Layout | None:
    """The layout for a graph that will meet no other evidence."""
    sizes = sizes_left(graph) if sizes is None else sizes
    order = best_order(graph, sizes)
    return layout(junction_tree(graph, sizes, order), sizes) if order else None


def fitting(needs: Layout | None, memory: float, keep: bool = True) -> Layout:
    """The layout, if it fits."""
    if needs is None:
        raise TooWide(math.log2(HOPELESS), memory, True)
    if needs.bytes(keep) > memory:
        raise TooWide(math.log2(needs.bytes(keep)), memory)
    return needs


def log_partition(graph: FactorGraph, needs: Layout) -> float:
    """The logarithm of the sum of all weights."""
    return _upward(graph, needs, workspace(needs, keep=False), SUM)


def marginals(graph: FactorGraph, needs: Layout) -> tuple[Floats, float]:
    """Every state's probability, and log Z."""
    work, total = _calibrated(graph, needs, 0)
    laws, end = np.zeros(len(graph.unary)), work.places[len(graph.sizes)]
    sums = np.add.reduceat(work.posteriors[:end], work.places[: len(graph.sizes)])
    laws[work.origins[:end]] = work.posteriors[:end] / sums.repeat(work.sizes)
    return laws, total


def last_factor_law(graph: FactorGraph, needs: Layout) -> Floats:
    """The joint law of the last factor's variables, laid out as its table is."""
    work, _ = _calibrated(graph, needs, 1)
    start, law = work.places[-len(graph.sizes) - 1], np.zeros(len(graph.logs) - graph.offsets[-1])
    law[work.origins[start:] - graph.offsets[-1]] = work.posteriors[start : len(work.origins)]
    return law / law.sum()


def most_probable(graph: FactorGraph, needs: Layout) -> Integers:
    """An assignment of the highest weight."""
    work, states = workspace(needs), np.empty((len(graph.sizes), 1), np.int32)
    if _upward(graph, needs, work, MAXIMUM) == -np.inf:
        raise Impossible
    trace(needs.tree, work, graph.firsts, np.ones(4, np.uint64), True, states)
    return states[:, 0].astype(np.int64)


def sample(graph: FactorGraph, needs: Layout, count: int, seed: Seed) -> Array:
    """Independent assignments, a column each."""
    work = workspace(needs)
    if _upward(graph, needs, work, SUM) == -np.inf:
        raise Impossible
    return _drawn(graph, needs.tree, work, count, seed)


def sample_forward(graph: FactorGraph, parents_first: Integers, count: int, seed: Seed) -> Array:
    """The same for a network without evidence, however wide."""
    tree = ancestral_tree(graph, parents_first)
    work = workspace(layout(tree, graph.sizes))
    load(graph, work)
    _drawn(graph, tree, work, 0, 0)  # settles the tables' form before threads share them
    return _drawn(graph, tree, work, count, seed)


def sizes_left(graph: FactorGraph) -> Integers:
    """How many states each variable has left. One without any counts as 1, and fails when it is loaded."""
    return np.maximum(open_sizes(graph.firsts, graph.unary), 1)


def _calibrated(graph: FactorGraph, needs: Layout, factors: int) -> tuple[Work, float]:
    work = workspace(needs, wanted=factors)
    total = _upward(graph, needs, work, SUM)
    if total == -np.inf:
        raise Impossible
    _pass(needs, work, DOWN)
    return work, total


def _upward(graph: FactorGraph, needs: Layout, work: Work, mode: int) -> float:
    total = load(graph, work)
    return total if total == -np.inf else total + _pass(needs, work, mode)


def _pass(needs: Layout, work: Work, mode: int) -> float:
    done, count = needs.cliques.cumsum(), len(needs.cliques)
    if done[-1] < _CHUNK:
        return propagate(needs.tree, work, 0, count, mode)
    chunks, total = list(pairwise([0, *(np.flatnonzero(np.diff(done // _CHUNK)) + 1).tolist(), count])), 0.0
    with progress("Propagating", done[-1]) as advance:
        for first, stop in reversed(chunks) if mode == DOWN else chunks:
            total += propagate(needs.tree, work, first, stop, mode)
            if total == -np.inf:
                break
            advance(needs.cliques[first:stop].sum())
    return total


def _drawn(graph: FactorGraph, tree: Tree, work: Work, count: int, seed: Seed) -> Array:
    states = np.empty((len(graph.sizes), count), np.int32)
    parts = spans(count, max(64, 2**18 // len(graph.sizes)), most=2**14)

    def draw(task: tuple[tuple[int, int], Array]) -> None:
        (start, stop), stream = task
        part = np.empty((len(graph.sizes), stop - start), np.int32)
        trace(tree, work, graph.firsts, stream.copy(), False, part)
        states[:, start:stop] = part

    map_parts(draw, zip(parts, streams(seed, len(parts)), strict=True))
    return states


def _spelled(bits: float) -> str:
    units = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    unit = max(int(bits // 10), 0)
    if unit >= len(units):
        return f"10^{int(bits * math.log10(2))} bytes"
    amount = 2 ** (bits - 10 * unit)
    return f"{amount:.3g} {units[unit]}" if amount < 999 else f"{amount:,.0f} {units[unit]}"
