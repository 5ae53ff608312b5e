"""What a fit of rates knows beyond the rates: their uncertainty, and how covariates move them."""

from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.chain.continuous.covariates import Covariate
from markova.data.arrays import Flags, Floats, Integers, as_floats, as_fraction
from markova.data.display import frame_of
from markova.data.errors import InputError
from markova.data.labels import Labels

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class Estimates:
    """Move m has the rate exp(coefficients[m] @ [1, terms - centre])."""

    moves: Integers  # (2, moves): from and to
    coefficients: Floats  # (moves, 1 + terms); a rate of 0 is -inf
    covariance: Floats  # of the coefficients, flattened; or without terms, it may be their variances alone
    free: Flags  # which coefficients were fitted
    vague: Flags  # which of those the data does not determine
    covariates: list[Covariate]
    centre: Floats

    def at(self, centre: Floats) -> "Estimates":
        """The same model, written around other values of the terms."""
        count, width = self.coefficients.shape
        shift = np.eye(width)
        shift[0, 1:] = centre - self.centre
        coefficients, vague = self.coefficients.copy(), self.vague.copy()
        coefficients[:, 0] += self.coefficients[:, 1:] @ shift[0, 1:]
        vague[:, 0] = (self.vague & (shift[0] != 0)).any(axis=1)
        whole = np.kron(np.eye(count), shift)
        covariance = whole @ self.covariance @ whole.T
        return replace(self, coefficients=coefficients, covariance=covariance, vague=vague, centre=centre)

    @property
    def rates(self) -> Floats:
        """Of each move, at the centre."""
        return np.exp(self.coefficients[:, 0])

    @property
    def deviations(self) -> Floats:
        """The coefficients' standard errors: infinite where vague, and NaN for a rate of 0."""
        variances = self.covariance if self.covariance.ndim == 1 else np.diag(self.covariance)
        deviations = np.where(self.vague, np.inf, np.sqrt(variances.clip(0)).reshape(self.vague.shape))
        return np.where(self.rates[:, None] > 0, deviations, np.nan)

    def rate_table(self, states: Labels, level: float) -> "pl.DataFrame":
        """A row a move."""
        low, high = self._bounds(level)
        sources, targets = states.take(self.moves)
        columns = {"from": sources, "to": targets, "rate": self.rates}
        errors = self.rates * self.deviations[:, 0]
        return frame_of(columns | {"standard_error": errors, "low": low[:, 0], "high": high[:, 0]})

    def effect_table(self, states: Labels, level: float) -> "pl.DataFrame":
        """A row for each term and each move that it acts on."""
        term, move = np.nonzero(self.free[:, 1:].T)
        names = [name for covariate in self.covariates for name in covariate.terms]
        cells, (low, high) = (move, term + 1), self._bounds(level)
        with np.errstate(over="ignore"):
            ratios = np.exp(self.coefficients[cells])
        return frame_of(
            {
                "covariate": [names[place] for place in term],
                "from": states.take(self.moves[0, move]),
                "to": states.take(self.moves[1, move]),
                "coefficient": self.coefficients[cells],
                "standard_error": self.deviations[cells],
                "hazard_ratio": ratios,
                "low": low[cells],
                "high": high[cells],
            }
        )

    def _bounds(self, level: float) -> tuple[Floats, Floats]:
        reach = NormalDist().inv_cdf((1 + as_fraction(level, "level")) / 2) * self.deviations
        with np.errstate(over="ignore"):
            return np.exp(self.coefficients - reach), np.exp(self.coefficients + reach)

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_parts(cls, parts: dict[str, Any], size: int) -> "Estimates":
        """From a saved file, checked against the number of states."""
        covariates = [
            Covariate(str(name), levels and Labels.of(levels)) for name, levels in parts["covariates"]
        ]
        numbers = {name: as_floats(parts[name], name) for name in ("coefficients", "covariance", "centre")}
        moves, free, vague = (
            np.asarray(parts["moves"], np.int64),
            *(np.asarray(parts[n], bool) for n in ("free", "vague")),
        )
        found = cls(moves=moves, free=free, vague=vague, covariates=covariates, **numbers)
        shape = (moves.shape[1], 1 + sum(len(covariate.terms) for covariate in covariates))
        if (
            {
                found.coefficients.shape,
                free.shape,
                vague.shape,
                (found.covariance.shape[0] // shape[1], len(found.centre) + 1),
            }
            != {shape}
            or len(moves) != 2
            or not ((moves >= 0) & (moves < size)).all()
        ):
            raise InputError("its estimates do not match its states")
        return found
