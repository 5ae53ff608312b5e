"""The trellis engine: sums over paths, best paths and random paths, from step scores and transitions."""

from markova.engines.trellis.junctions import best_routes
from markova.engines.trellis.n_best import n_best_paths
from markova.engines.trellis.problem import IN_ORDER, ImpossibleError, Steps, Trellis, logarithm
from markova.engines.trellis.sampling import sample_paths
from markova.engines.trellis.seams import added
from markova.engines.trellis.sums import (
    Expected,
    advance,
    expectations,
    filtered,
    last_filters,
    log_totals,
    smoothed,
)
from markova.engines.trellis.transitions import Transitions
from markova.engines.trellis.viterbi import best_paths

__all__ = [
    "IN_ORDER",
    "Expected",
    "ImpossibleError",
    "Steps",
    "Transitions",
    "Trellis",
    "added",
    "advance",
    "best_paths",
    "best_routes",
    "expectations",
    "filtered",
    "last_filters",
    "log_totals",
    "logarithm",
    "n_best_paths",
    "sample_paths",
    "smoothed",
]
