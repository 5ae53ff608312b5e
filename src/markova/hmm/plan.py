"""What a fit learns and what it holds still, and what one run of EM comes to."""

from typing import NamedTuple

from markova.data.arrays import Floats
from markova.data.compiled import kernel
from markova.hmm.parameters import Parameters


class Plan(NamedTuple):
    """The emissions themselves know which of their parameters are fixed."""

    start: str  # fixed, free or stationary
    moving: bool = True  # whether the transitions are learnt
    start_prior: Floats | None = None  # imagined counts
    move_prior: Floats | None = None  # imagined counts, (states, states)
    emission_prior: tuple[Floats, Floats] | None = None  # imagined observations, and each state's weights

    @property
    def has_prior(self) -> bool:
        """Whether anything is imagined."""
        return any(prior is not None for prior in self[2:])


class Run(NamedTuple):
    """Where EM has got to."""

    parameters: Parameters
    log_likelihood: float
    objective: float  # with the log prior
    history: tuple[float, ...]
    converged: bool


@kernel(inline=True)
def settled(gain: float, earlier: float, objective: float, tol: float) -> bool:
    """Whether all gains from this one on, if they keep shrinking at this rate, add up to less than `tol`."""
    return tol > 0 and (
        gain <= 1e-14 * abs(objective) or (gain < earlier and gain < tol * (1 - gain / earlier))
    )
