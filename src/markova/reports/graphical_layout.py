"""Places for the nodes of a small graph: staggered rows, and short edges that avoid nodes and each other."""

from itertools import chain, product

import numpy as np

from markova.data.arrays import Floats, Integers

_COLUMNS = 5
_MOVES = 300  # for each node


def arranged(count: int, edges: Integers, directed: bool) -> Floats:
    """Each node's (x, y), by simulated annealing. Directed edges lead from lower numbers, and point down."""
    columns, cells = min(_COLUMNS, max(2, round(count**0.5) + 1)), np.full(count, -1)
    for node in reversed(range(count)):  # the first free cell above all children
        start = (cells[edges[edges[:, 0] == node, 1]].max(initial=-1) // columns + 1) * columns * directed
        cells[node] = next(cell for cell in range(start, start + count) if cell not in cells)
    height = max(cells.max() // columns + 1, -(-3 * count // (2 * columns)))
    rows, across = np.divmod(np.arange(height * columns), columns)
    spots, random = np.column_stack([across + rows % 2 / 2, 0.5 * rows]), np.random.default_rng(0)
    cost = _cost(spots[cells], edges)
    heats = np.geomspace(2.5, 0.05, _MOVES * count)
    steps = random.integers(-2 * columns, 2 * columns + 1, len(heats))
    nearby = zip(
        heats.tolist(), random.integers(count, size=len(heats)).tolist(), steps.tolist(), strict=True
    )
    anywhere = product([0.0, 0.0], range(count), range(1, len(spots)))  # to finish, every single move twice
    for heat, node, step in chain(nearby, anywhere) if len(edges) else ():
        cell, trial = (cells[node] + step) % len(spots), cells.copy()
        trial[cells == cell], trial[node] = cells[node], cell
        if directed and (rows[trial[edges[:, 0]]] <= rows[trial[edges[:, 1]]]).any():
            continue
        if (new := _cost(spots[trial], edges)) < cost + heat * random.exponential():
            cells, cost = trial, new
    return spots[cells]


def _cost(points: Floats, edges: Integers) -> float:
    """The edges' length, their crossings, and the nodes that they pass through."""
    nodes = points[:, 0] + 1j * points[:, 1]
    starts, ways = nodes[edges[:, 0]], nodes[edges[:, 1]] - nodes[edges[:, 0]]
    relative = (nodes - starts[:, None]) / ways[:, None]  # along each edge, and across it
    reach = (0.45 * np.abs(ways.imag) + 0.16 * np.abs(ways.real)) / np.abs(ways) ** 2
    hidden = (np.abs(relative.real - 0.5) < 0.499) & (np.abs(relative.imag) < reach[:, None])
    straddles = relative.imag[:, edges[:, 0]] * relative.imag[:, edges[:, 1]] < -1e-9
    return float(
        np.abs(ways).sum() + 0.4 * np.count_nonzero(straddles & straddles.T) + 8 * np.count_nonzero(hidden)
    )
