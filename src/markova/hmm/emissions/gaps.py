"""Correlated Gaussian columns of which some are missing.

Given the seen columns, the missing ones are Gaussian, with the inverse of their block of the precision
matrix as covariance. The density of the seen ones is the joint density divided by that conditional one.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers

_CELLS = 2**19


class Filled(NamedTuple):
    """Steps that miss equally many columns, as each state would complete them."""

    steps: Integers
    columns: Integers  # (steps, missing)
    deviations: Floats  # (states, steps, all columns), with conditional means in the gaps
    covariances: Floats  # (states, steps, missing, missing)


def filled(x: Floats, means: Floats, whiteners: Floats) -> Iterator[Filled]:
    """All steps of which some columns, and not all, are missing."""
    missing, precisions = np.isnan(x), whiteners.swapaxes(1, 2) @ whiteners
    counts = missing.sum(axis=1)
    for count in np.unique(counts[(counts > 0) & (counts < x.shape[1])]).tolist():
        alike, size = np.flatnonzero(counts == count), max(_CELLS // (means.size * count), 1)
        for steps in np.split(alike, range(size, len(alike), size)):
            columns, rows = np.nonzero(missing[steps])[1].reshape(-1, count), np.arange(len(steps))[:, None]
            deviations = np.where(missing[steps], 0, x[steps] - means[:, None])
            blocks = precisions[:, columns[:, :, None], columns[:, None]]
            covariances: Any = 1 / blocks if count == 1 else np.linalg.inv(blocks)
            pulls = (deviations @ precisions)[:, rows, columns]
            deviations[:, rows, columns] = -np.einsum("ktij,ktj->kti", covariances, pulls)
            yield Filled(steps, columns, deviations, covariances)
