"""Pseudo-residuals (Zucchini, MacDonald and Langrock, 2016, section 6.2)."""

import numpy as np
from scipy import special

from markova.data.arrays import Floats
from markova.engines.trellis import filtered
from markova.hmm.moves import Driven
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters

_CELLS = 2**18


def pseudo_residuals(parameters: Parameters, data: Observed, generator: np.random.Generator) -> Floats:
    """Each observation's place in the law forecast for it one step earlier, on the standard normal scale.

    A discrete value takes a random place within its jump, so all are exactly normal under the model.
    """
    start, moves, emissions = parameters
    with data.possible():
        filters = filtered(parameters.trellis(data))
    residuals, firsts = np.empty((data.steps, emissions.width)), data.offsets[:-1]
    chunk = max(_CELLS // len(start) ** (2 if moves.names else 1), 1)
    for at in range(0, data.steps, chunk):
        x = data.x(at, at + chunk)
        span = slice(at, at + len(x))
        before = filters[np.arange(at - 1, at - 1 + len(x))]
        if isinstance(moves, Driven) and data.drivers is not None:
            forecast = np.einsum("ti,tij->tj", before, moves.at(data.drivers[span]))
        else:
            forecast = before @ moves.matrix()
        forecast[firsts[(firsts >= at) & (firsts < span.stop)] - at] = start
        for column in range(emissions.width):
            place = np.einsum("tk,tk->t", forecast, emissions.distribution(x, column))
            if emissions.column(column).support in ("count", "binary", "symbol"):
                below = np.einsum("tk,tk->t", forecast, emissions.distribution(x - 1, column))
                place -= generator.random(len(x)) * (place - below)
            residuals[span, column] = special.ndtri(np.clip(place, 1e-15, 1 - 1e-15))
        residuals[span][np.isnan(x[:, : emissions.width]) | ~emissions.scored(x)[:, None]] = np.nan
    return residuals
