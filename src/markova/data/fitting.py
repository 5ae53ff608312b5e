"""What a fit found out about itself."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Fitting:
    """The `.fitting` of every fitted model."""

    log_likelihood: float
    observations: float  # how many were scored; with weights, their weighted number
    parameters: int  # how many are free
    converged: bool = True
    history: tuple[float, ...] = ()  # the log-likelihood after each iteration

    @property
    def aic(self) -> float:
        """Akaike's criterion, 2k - 2 log L. Lower is better."""
        return 2 * self.parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion, k log n - 2 log L. Lower is better."""
        return self.parameters * math.log(max(self.observations, 1)) - 2 * self.log_likelihood

    def figures(self) -> dict[str, float | bool]:
        """All but the history, by name."""
        names = ("log_likelihood", "observations", "parameters", "aic", "bic", "converged")
        return {name: getattr(self, name) for name in names}
