"""The best paths of every sequence, for HMMs and CRFs."""

from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, as_count
from markova.data.labels import Labels
from markova.data.matrices import check_dense_size
from markova.engines.trellis import Trellis, n_best_paths


def ranked_paths(trellis: Trellis, n: Any, states: Labels) -> list[tuple[Array, Floats]]:
    """For each sequence, up to `n` paths as rows of labels, best first, and their log weights."""
    n, lengths = as_count(n, "n", 1), np.diff(trellis.offsets)
    possible = len(states) ** min(int(lengths.max(initial=0)), 64)
    check_dense_size(min(n, possible), int(lengths.sum()), "So many paths")
    found = (
        n_best_paths(trellis, sequence, n) if length else (np.empty((1, 0), np.int64), np.zeros(1))
        for sequence, length in enumerate(lengths.tolist())
    )
    return [(states.take(paths), logs) for paths, logs in found]
