"""Places for the nodes of a small graph: staggered rows, and short edges that avoid nodes and each other."""

import numpy as np

from markova.data.arrays import Floats, Integers

_COLUMNS = 5
_MOVES = 150  # for each node


def arranged(count: int, edges: Integers, directed: bool) -> Floats:
    """Each node's (x, y), by simulated annealing. Directed edges lead from lower numbers, and point down."""
    columns = min(_COLUMNS, max(2, round(count**0.5) + 1))
    cells: list[int] = []
    for node in range(count):  # the first free cell below all parents
        above = [cells[parent] // columns + 1 for parent in edges[edges[:, 1] == node, 0]] if directed else []
        start = max(above, default=0) * columns
        cells.append(next(cell for cell in range(start, start + count) if cell not in cells))
    rows, across = np.divmod(
        np.arange(max(max(cells) // columns + 1, -(-3 * count // (2 * columns))) * columns), columns
    )
    spots, random = np.column_stack([across + rows % 2 / 2, -0.5 * rows]), np.random.default_rng(0)
    places = np.array(cells)
    cost = _cost(spots[places], edges)
    for heat in np.geomspace(2, 0.03, _MOVES * count if len(edges) else 0):
        node, trial = int(random.integers(count)), places.copy()
        cell = (places[node] + random.integers(-2 * columns, 2 * columns + 1)) % len(spots)
        trial[places == cell], trial[node] = places[node], cell
        if directed and (rows[trial[edges[:, 0]]] >= rows[trial[edges[:, 1]]]).any():
            continue
        if (new := _cost(spots[trial], edges)) < cost + heat * random.exponential():
            places, cost = trial, new
    return spots[places]


def _cost(points: Floats, edges: Integers) -> float:
    """The edges' length, their crossings, and the nodes that they pass through."""
    nodes = points[:, 0] + 1j * points[:, 1]
    starts, ways = nodes[edges[:, 0]], nodes[edges[:, 1]] - nodes[edges[:, 0]]
    relative = (nodes - starts[:, None]) / ways[:, None]  # along each edge, and across it
    reach = (0.45 * np.abs(ways.imag) + 0.16 * np.abs(ways.real)) / np.abs(ways) ** 2
    hidden = (np.abs(relative.real - 0.5) < 0.499) & (np.abs(relative.imag) < reach[:, None])
    straddles = relative.imag[:, edges[:, 0]] * relative.imag[:, edges[:, 1]] < -1e-9
    return float(
        np.abs(ways).sum() + 0.4 * np.count_nonzero(straddles & straddles.T) + 3 * np.count_nonzero(hidden)
    )
