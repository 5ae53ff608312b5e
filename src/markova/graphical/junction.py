"""The junction tree of an elimination order, and the memory that propagating over it takes.

There is one clique for each variable: it and its separator. Cliques are never stored. Only their inputs are,
which are all tables: a variable's own weights, the factors, and the messages of the cliques below.
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.compiled import kernel
from markova.graphical.graph import FactorGraph, bounds, owners
from markova.graphical.ordering import Order

BLOCK = 512  # entries of a clique that are worked on at once, in the fastest cache


class Tree(NamedTuple):
    """Cliques in an order in which each directly follows its descendants.

    The tables are numbered: one a variable, one a factor, and then the message of each clique.
    """

    variables: Integers  # the one that each clique sums out
    parents: Integers  # len(variables) for a root
    starts: Integers  # table t spans the variables scopes[starts[t] : starts[t + 1]]
    scopes: Integers
    heads: Integers  # clique c multiplies tables[heads[c] : heads[c + 1]]
    tables: Integers


class Layout(NamedTuple):
    """A tree's needs for variables of given sizes. They are floats, as they may be beyond any memory."""

    tree: Tree
    lengths: Floats  # of the tables
    stacked: Floats  # where each message lies if it is dropped once used
    stack: float  # the room that this takes
    blocks: float  # the most room that one clique's blocks take
    digits: float  # and their strides
    cliques: Floats  # their sizes

    def bytes(self, keep: bool = True) -> float:
        """The memory for a query that must `keep` its messages, or for one that needs only log Z."""
        count = len(self.cliques)
        given, messages = self.lengths[:-count].sum(), self.lengths[-count:].sum()
        numbers = 3 * given + self.stack + keep * messages + 1.5 * self.blocks + self.digits
        return 8 * float(numbers + 8 * len(self.lengths) + len(self.tree.scopes))


def junction_tree(graph: FactorGraph, sizes: Integers, order: Order) -> Tree:
    """The tree of an order that was found for variables of these sizes."""
    count = len(sizes)
    steps, places = np.empty(count, np.int64), np.empty(count, np.int64)
    steps[order.variables] = np.arange(count)
    senders, above = owners(order.cuts), np.full(count, count)
    np.minimum.at(above, senders, steps[order.separators])
    moved = _postorder(above)
    places[order.variables] = moved[:-1]
    variables, parents = np.argsort(places), np.empty(count, np.int64)
    parents[moved[:-1]] = moved[above]
    # Separators list their variables in one common order, so that a clique reads messages front to back.
    senders, members = np.divmod(np.sort(moved[senders] * count + places[order.separators]), count)
    homes = np.full(len(graph.offsets), count - 1)
    np.minimum.at(homes, owners(graph.starts), np.where(sizes > 1, places, count)[graph.scopes])
    return _tree(graph, variables, homes, parents, np.bincount(senders, minlength=count), variables[members])


def ancestral_tree(graph: FactorGraph, parents_first: Integers) -> Tree:
    """For a network whose factor v is the table of variable v: no messages, since each would be all ones."""
    variables, count = parents_first[::-1].copy(), len(parents_first)
    nothing = np.zeros(count, np.int64)
    return _tree(graph, variables, np.argsort(variables), nothing + count, nothing, nothing[:0])


def layout(tree: Tree, sizes: Integers) -> Layout:
    """What the tree needs when the variables have so many states left."""
    return Layout(tree, *_measure(tree, sizes))


def _tree(
    graph: FactorGraph,
    variables: Integers,
    homes: Integers,
    parents: Integers,
    widths: Integers,
    separators: Integers,
) -> Tree:
    count = len(variables)
    cliques = np.concatenate([np.argsort(variables), homes, parents])
    starts = bounds(np.concatenate([np.ones(count, np.int64), np.diff(graph.starts), widths]))
    scopes = np.concatenate([np.arange(count), graph.scopes, separators])
    heads = bounds(np.bincount(cliques, minlength=count + 1))
    return Tree(variables, parents, starts, scopes, heads, np.argsort(cliques, kind="stable"))


@kernel
def _postorder(parents: Integers) -> Integers:
    """Each node's new place, where parents come after their children. One more node is above the roots."""
    count = len(parents)
    below, places = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for node in range(count):
        below[parents[node]] += below[node] + 1
    places[count] = count
    for node in range(count - 1, -1, -1):  # `below` turns into the end of the room left under a node
        places[node] = below[parents[node]] - 1
        below[parents[node]] -= below[node] + 1
        below[node] = places[node]
    return places


@kernel
def _measure(tree: Tree, sizes: Integers) -> tuple[Floats, Floats, float, float, float, Floats]:
    """Messages go on two stacks by the parity of their depth, so a clique's own never covers its inputs."""
    count, lengths = len(sizes), np.zeros(len(tree.starts) - 1)
    first, block = len(lengths) - count, BLOCK
    for table in range(len(lengths)):
        lengths[table] = 1
        for at in range(tree.starts[table], tree.starts[table + 1]):
            lengths[table] *= sizes[tree.scopes[at]]
    sides, stacked, cliques = np.zeros(count + 1, np.int64), np.zeros(count), np.zeros(count)
    for clique in range(count - 1, -1, -1):
        sides[clique], block = 1 - sides[tree.parents[clique]], max(block, sizes[clique])
    tops, peaks, inputs, blocks, digits = np.zeros(2), np.zeros(2), np.zeros(count + 1), 0.0, 0.0
    for clique in range(count):
        side, length = sides[clique], lengths[first + clique]
        stacked[clique] = tops[side]
        tops[side] += length
        peaks[side] = max(peaks[side], tops[side])
        tops[1 - side] -= inputs[clique]
        inputs[tree.parents[clique]] += length
        rows = tree.heads[clique + 1] - tree.heads[clique] + 2.0
        width = tree.starts[first + clique + 1] - tree.starts[first + clique]
        blocks, digits = max(blocks, rows * min(length, block)), max(digits, (rows + 2) * (width + 4))
        cliques[clique] = length * sizes[tree.variables[clique]]
    for clique in range(count):
        stacked[clique] += sides[clique] * peaks[0]
    return lengths, stacked, peaks[0] + peaks[1], blocks, digits, cliques
