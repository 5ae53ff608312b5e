"""The M step for transitions whose stationary law is also the start. It has no closed form."""

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats
from markova.data.matrices import dense
from markova.engines.trellis import Transitions
from markova.hmm.moves import Constant

_HALVINGS = 20


def stationary_law(matrix: Floats) -> Floats:
    """For a matrix with one closed class."""
    return _law(_fundamental(matrix))


def maximised(moves: Constant, counts: Floats, firsts: Floats) -> tuple[Floats, Constant]:
    """A start δ and transitions P that raise Σ firsts log δ(P) + Σ counts log P.

    The derivative of the first sum by P[i, j] is δ[i] (Z firsts/δ)[j], with Z the fundamental matrix
    (Schweitzer, 1968). At the maximum each row of P is in proportion to counts + P times that derivative.
    """
    pointers, sources, _ = layout = moves.transitions
    matrix, taken = dense(moves.matrix()), dense(Transitions(pointers, sources, counts).matrix())
    fundamental = _fundamental(matrix)
    law = _law(fundamental)
    pull = fundamental @ np.divide(firsts, law, out=np.zeros_like(law), where=law > 0)
    weights = taken + matrix * law[:, None] * (pull - pull.min())
    totals = weights.sum(axis=1, keepdims=True)
    proposal = np.divide(weights, totals, out=matrix.copy(), where=totals > 1e-300)

    def objective(start: Floats, transitions: Floats) -> float:
        return special.xlogy(firsts, start).sum() + special.xlogy(taken, transitions).sum()

    least = objective(law, matrix)
    for _ in range(_HALVINGS):
        start = stationary_law(proposal)
        if objective(start, proposal) >= least:
            return start, Constant(layout._replace(values=proposal[sources, layout.targets][None]))
        proposal = (proposal + matrix) / 2
    return law, moves


def _fundamental(matrix: Floats) -> Array:
    try:
        return np.linalg.inv(np.eye(len(matrix)) - matrix + 1)
    except np.linalg.LinAlgError:  # EM has cut the chain in two
        return np.linalg.pinv(np.eye(len(matrix)) - matrix + 1)


def _law(fundamental: Floats) -> Floats:
    law = np.maximum(fundamental.sum(axis=0), 0)
    return law / law.sum()
