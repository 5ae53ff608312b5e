"""The best labelling of a grid by graph cuts: exact for two labels, and by alpha-expansion for more.

See Kolmogorov and Zabih (2004), and Boykov, Veksler and Zabih (2001).
"""

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.progress import progress
from markova.graphical.flow import DOWN, RIGHT, sink_side
from markova.graphical.graph import Impossible, finite_range
from markova.graphical.lattice import Lattice


def suits_cuts(pairwise: Floats) -> bool:
    """Whether every move is solved exactly, as it is for two labels and for costs that are a metric."""
    if len(pairwise) <= 2:
        return True
    return bool(np.isfinite(pairwise).all()) and all(
        np.all(pairwise + pairwise[alpha, alpha] >= pairwise[:, [alpha]] + pairwise[alpha] - 1e-9)
        for alpha in range(len(pairwise))
    )


def binary_cut(lattice: Lattice) -> Integers:
    """The best of all labellings with two labels."""
    softened, (rows, columns, _) = _softened(lattice), lattice.unary.shape
    first = np.zeros((rows, columns), np.uint16)
    if np.trace(softened.pairwise) < np.trace(softened.pairwise[::-1]):
        first[::2, ::2] = first[1::2, 1::2] = 1  # neighbours that repel attract, once every other is flipped
    labels = _fused(softened, first, 1 - first)
    if softened is not lattice and lattice.log_weight(labels) == -np.inf:
        raise Impossible
    return labels.ravel().astype(np.int64)


def expansion(lattice: Lattice, rounds: int) -> tuple[Integers, int, bool]:
    """Offer each label in turn to all pixels at once. Returns the rounds, and whether no offer helps."""
    lattice, count = _softened(lattice), len(lattice.pairwise)
    labels = lattice.unary.argmax(axis=2).astype(np.uint16)
    score, refused, move = lattice.log_weight(labels), 0, 0
    with progress("Cutting") as advance:
        while refused < count and move < rounds * count:
            offer = _fused(lattice, labels, np.full_like(labels, move % count))
            move, refused = move + 1, refused + 1
            if not np.array_equal(offer, labels) and (gained := lattice.log_weight(offer)) > score:
                labels, score, refused = offer, gained, 1
            advance()
    return labels.ravel().astype(np.int64), -(-move // count), refused >= count


def _softened(lattice: Lattice) -> Lattice:
    """With each forbidden pair at a cost that nothing else can outweigh."""
    if np.isfinite(lattice.pairwise).all():
        return lattice
    low, high = finite_range(lattice.pairwise)
    cost = lattice.unary[..., 0].size * (np.ptp(finite_range(lattice.unary)) + 2 * (high - low)) + 1
    return lattice._replace(pairwise=np.maximum(lattice.pairwise, low - cost))


def _fused(lattice: Lattice, first: Array, second: Array) -> Integers:
    """The best labelling that takes each pixel from one of two."""
    rows, columns = first.shape
    capacities, excess = np.zeros(((rows + 2) * columns, 4)), np.zeros((rows + 2) * columns)
    _network(*lattice, first, second, capacities, excess)
    return np.where(sink_side(capacities, excess, columns)[columns:-columns].reshape(rows, -1), second, first)


@kernel(borrow=True)
def _network(
    unary: Floats,
    pairwise: Floats,
    weights: Floats,
    first: Array,
    second: Array,
    capacities: Floats,
    excess: Floats,
) -> None:
    """An edge that no cut can express gets a cost that is too high where its ends choose differently."""
    rows, columns = first.shape
    for row in range(rows):
        for column in range(columns):
            node, a, b = (row + 1) * columns + column, first[row, column], second[row, column]
            excess[node] += unary[row, column, a] - unary[row, column, b]
            for across in range(2):
                y, x = row + 1 - across, column + across
                if y < rows and x < columns:
                    c, d, other = first[y, x], second[y, x], (y + 1) * columns + x
                    weight, way = (
                        weights[across, row, column] if len(weights) else 1.0,
                        RIGHT if across else DOWN,
                    )
                    tie = (pairwise[a, c] + pairwise[b, d] - pairwise[a, d] - pairwise[b, c]) / 2
                    excess[node] += weight * (pairwise[a, c] - pairwise[b, c] - tie)
                    excess[other] += weight * (pairwise[a, c] - pairwise[a, d] - tie)
                    capacities[node, way] = capacities[other, way ^ 1] = weight * max(tie, 0.0)
