"""The generator whose exponential is nearest to a one-period matrix."""

import warnings

import numpy as np
from scipy import linalg, optimize

from markova.chain.continuous.exponential import Exponential
from markova.chain.continuous.generators import with_diagonal
from markova.data.arrays import Floats

MOST_STATES = 200
_FASTEST = 50.0  # jumps a period; e^-50 is lost in the rounding of any probability


def nearest_generator(transitions: Floats) -> Floats:
    """Rates of 0 or more that locally minimise the Frobenius distance of exp(Q) from the matrix.

    The search starts from the principal logarithm without its negative rates (Israel, Rosenthal and Wei,
    2001), so a matrix that has a valid one gets it. States that are never left stay so.
    """
    size = len(transitions)
    free = ~np.eye(size, dtype=np.bool_) & (np.diag(transitions) < 1)[:, None]

    def generator(rates: Floats) -> Floats:
        jumps = np.zeros((size, size))
        jumps[free] = rates
        return with_diagonal(jumps)

    def misfit(rates: Floats) -> tuple[float, Floats]:
        exponential = Exponential(generator(rates)[..., None], taped=True)
        gaps = exponential.value - transitions[..., None]
        slopes = exponential.pulled_back(2 * gaps)[..., 0]
        return float((gaps**2).sum()), (slopes - np.diag(slopes)[:, None])[free]

    with warnings.catch_warnings():  # a singular matrix has no logarithm, and the other start serves
        warnings.simplefilter("ignore")
        logarithm = np.nan_to_num(np.real(linalg.logm(transitions)))[free]
    starts = [np.where(logarithm < 1e-15, 0, logarithm.clip(max=_FASTEST)), transitions[free]]
    start = min(starts, key=lambda rates: misfit(rates)[0])
    scale = misfit(start)[0]
    if scale < 1e-28 * size**2:
        return generator(start)
    best = optimize.minimize(
        lambda rates: tuple(part / scale for part in misfit(rates)),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(0, _FASTEST),
        options={"ftol": 1e-13, "gtol": 0, "maxiter": 2000},
    )
    return generator(best.x)
