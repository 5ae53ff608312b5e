"""A chain as a graph, for Graphviz and NetworkX."""

from collections.abc import Iterator
from typing import Any

from scipy import sparse

from markova.data.arrays import Matrix
from markova.data.display import number, printable
from markova.data.labels import Labels


def dot(matrix: Matrix, states: Labels) -> str:
    """Graphviz's DOT language."""
    nodes = [f"  {state} [label={dot_text(label)}];" for state, label in enumerate(states)]
    edges = [
        f'  {source} -> {target} [label="{number(chance)}"];' for source, target, chance in _edges(matrix)
    ]
    return "\n".join(["digraph {", "  rankdir=LR;", *nodes, *edges, "}\n"])


def dot_text(label: object) -> str:
    """A quoted label in which Graphviz finds no escapes and no entities."""
    return '"' + printable(label).translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}) + '"'


def networkx(matrix: Matrix, states: Labels) -> Any:
    """A directed graph whose edges have the probabilities as their `weight`."""
    from networkx import DiGraph

    graph, labels = DiGraph(), list(states)
    graph.add_nodes_from(labels)
    graph.add_weighted_edges_from((labels[source], labels[target], p) for source, target, p in _edges(matrix))
    return graph


def _edges(matrix: Matrix) -> Iterator[tuple[int, int, float]]:
    cells = sparse.coo_array(matrix)
    return zip(cells.row.tolist(), cells.col.tolist(), cells.data.tolist(), strict=True)
