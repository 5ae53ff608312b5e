"""Counts that vary more than Poisson counts do."""

from typing import Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers
from markova.hmm.emissions.base import newton
from markova.hmm.emissions.exponential import Columnwise, log_factorials

_SIZES = 1e-4, 1e6  # at the upper limit the law is Poisson's for all purposes


class NegativeBinomial(Columnwise):
    """Counts with the given means and the variances mean + mean^2 / size."""

    domains = {"means": "nonnegative", "sizes": "positive"}  # noqa: RUF012
    support = "count"

    def __init__(self, means: Any, sizes: Any) -> None:
        super().__init__(means=means, sizes=sizes)

    @property
    def name(self) -> str:
        return "negative binomial"

    def log_densities(self, x: Floats) -> Floats:
        (means, sizes), counts = self.tables, np.nan_to_num(x)[:, None]
        ways = special.gammaln(counts + sizes) - special.gammaln(sizes) - log_factorials(counts)
        logs = ways - sizes * np.log1p(means / sizes) + special.xlogy(counts, means / (means + sizes))
        return logs.sum(axis=2, where=~np.isnan(x)[:, None])

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """The weight, the sum and the sum of squares, and two derivatives with respect to the size."""
        (means, sizes), missing = self.tables, np.isnan(x)[:, None]
        counts, shares = np.where(missing, 0, x[:, None]), weights[:, :, None] * ~missing
        excess = (counts - means) / (means + sizes)
        slope = special.digamma(counts + sizes) - special.digamma(sizes) - np.log1p(means / sizes) - excess
        bend = special.zeta(2, counts + sizes) - special.zeta(2, sizes)
        bend += (means / sizes + excess) / (means + sizes)
        return np.array([(shares * term).sum(axis=0) for term in (1, counts, counts**2, slope, bend)])

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        """The means are exact, and the sizes take one Newton step."""
        sizes, (weight, total, _, slope, bend) = self.tables[1], statistics
        return {
            "means": total / weight,
            "sizes": newton(sizes, sizes * slope, sizes * slope + sizes**2 * bend, *_SIZES),
        }

    def seeded(self, x: Floats, weights: Floats, generator: np.random.Generator) -> Self:
        """By the method of moments."""
        counts = np.nan_to_num(x)
        weight = np.maximum(weights.T @ ~np.isnan(x), 1e-300)
        means, squares = weights.T @ counts / weight, weights.T @ counts**2 / weight
        sizes = np.clip(means**2 / np.maximum(squares - means**2 - means, 1e-12), 0.01, 100 + 100 * means)
        found = {"means": means, "sizes": sizes}
        return self.replaced({name: found[name].reshape(old.shape) for name, old in self.free().items()})

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        means, sizes = (table[states] for table in self.tables)
        return generator.poisson(generator.gamma(sizes, means / sizes))

    def expected(self) -> Floats:
        return self.tables[0]

    def distribution(self, x: Floats, column: int) -> Floats:
        (means, sizes), counts = (table[:, column] for table in self.tables), np.floor(x[:, column, None])
        return np.where(
            counts < 0, 0, special.betainc(sizes, np.maximum(counts, 0) + 1, sizes / (sizes + means))
        )

    def profile(self, x: Floats) -> Floats:
        return np.sqrt(x)
