"""How far the data pins a fitted chain down."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markova.chain.estimation import Evidence
from markova.data.arrays import Floats, Matrix
from markova.data.errors import InputError
from markova.data.matrices import dense

MOST_STATES = 4096  # for the stationary law's intervals, which invert a dense matrix


class Interval(NamedTuple):
    """Lower and upper ends, each shaped as the estimate."""

    low: Matrix
    high: Matrix


def of_transitions(evidence: Evidence, transitions: Matrix, level: float) -> Interval:
    """Wilson's score intervals, or with a prior the central ones of each Beta posterior."""
    is_sparse, size = sparse.issparse(transitions), transitions.shape[0]
    rows = np.repeat(np.arange(size), np.diff(transitions.indptr)) if is_sparse else np.arange(size)[:, None]
    share, total = transitions.data if is_sparse else transitions, evidence.totals[rows]
    if evidence.prior is None:
        square = _quantile(level) ** 2
        high = (total * share + square / 2 + np.sqrt(square * (total * share * (1 - share) + square / 4))) / (
            total + square
        )
        low = total * share**2 / ((total + square) * high)  # from the roots' product, which cannot go below 0
    else:
        from scipy.special import betaincinv

        ends = (betaincinv(total * share, total * (1 - share), (1 + side * level) / 2) for side in (-1, 1))
        low, high = (np.where(np.isnan(end), share, end) for end in ends)
    fixed, unseen = evidence.absorbing[rows], evidence.unseen[rows]
    bounds = (
        np.where(fixed, share, np.where(unseen, 0, np.minimum(low, share))),
        np.where(fixed, share, np.where(unseen, 1, np.clip(high, share, 1))),
    )
    if not is_sparse:
        return Interval(*bounds)
    places = transitions.indices, transitions.indptr
    return Interval(*(sparse.csr_array((end, *places), transitions.shape, copy=True) for end in bounds))


def of_stationary(evidence: Evidence, transitions: Matrix, law: Floats, level: float) -> Interval:
    """The delta method on the log odds. A change dP moves the law by π dP Z, with Z = (I - P + 1π)⁻¹."""
    if len(law) > MOST_STATES:
        raise InputError(f"Intervals for the stationary law need {MOST_STATES:,} states or fewer.")
    matrix = dense(transitions)
    fundamental = np.linalg.inv(np.eye(len(law)) - matrix + law)
    spreads = np.maximum(matrix @ fundamental**2 - (matrix @ fundamental) ** 2, 0)
    weights = np.divide(law**2, evidence.totals, out=np.zeros(len(law)), where=evidence.totals > 0)
    inner = (law > 0) & (law < 1)
    errors = np.divide(np.sqrt(weights @ spreads), law * (1 - law), out=np.zeros(len(law)), where=inner)
    factor = np.exp(np.minimum(_quantile(level) * errors, 700))
    return Interval(law / (law + (1 - law) * factor), law / (law + (1 - law) / factor))


def _quantile(level: float) -> float:
    return NormalDist().inv_cdf((1 + level) / 2)
