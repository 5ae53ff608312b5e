"""Switching regression and autoregression (Hamilton, 1989; Krolzig, 1997)."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers, as_count, as_floats
from markova.data.compiled import kernel
from markova.data.errors import InputError, listed, quoted
from markova.data.sequences import Sequences
from markova.hmm.covariates import covariate_names, read_covariates, solved
from markova.hmm.emissions.moments import LOG_ROOT_TWO_PI
from markova.hmm.emissions.spread import Spread, pooled

_TERMS = ("intercepts", "coefficients", "lags")
_SPELLINGS = {"intercept": "intercepts", "variance": "covariances", "variances": "covariances"}


class Regression(Spread):
    """In state k, y[t] = intercepts[k] + coefficients[k] @ covariates[t] + lags[k] @ past + Gaussian noise.

    For one column, `intercepts` and `covariances` are (K,), `coefficients` (K, C) and `lags` (K, p), with
    the latest step first. For D columns they are (K, D), as a Gaussian's, (K, D, C) and (K, D, p * D).
    Only what is named in `switching` differs between states; by default all does. A step is scored when
    it, its covariates and its p predecessors are all known, so the likelihood conditions on the first p.
    """

    options = ("order", "switching", "regressors", "covariance")

    def __init__(
        self,
        intercepts: Any,
        covariances: Any,
        *,
        coefficients: Any = None,
        lags: Any = None,
        covariates: Any = None,
        switching: Any = None,
    ) -> None:
        given = zip(_TERMS, (intercepts, coefficients, lags), strict=True)
        terms = {name: as_floats(values, name) for name, values in given if values is not None}
        shape = terms["intercepts"].shape
        if len(shape) not in (1, 2) or 0 in shape:
            raise InputError(f"intercepts must be (states,) or (states, columns), not {shape}.")
        width, self.domains = int(np.prod(shape[1:])), dict.fromkeys([*terms, "covariances"], "real")
        for name, values in list(terms.items())[1:]:
            if values.shape[:-1] != shape or (name == "lags" and values.shape[-1] % width):
                size = "covariates" if name == "coefficients" else "order * columns"
                raise InputError(
                    f"{name} must be ({', '.join(map(str, shape))}, {size}), not {values.shape}."
                )
        self.shared = frozenset(self.domains) - _switching(switching, list(self.domains))
        spreads = self._shaped(
            as_floats(covariances, "covariances"), shape[:1], width, "covariances" in self.shared
        )
        super().__init__(**terms, covariances=spreads)
        for name in self.shared:
            if (self._values[name] != self._values[name][:1]).any():
                raise InputError(f"{name} must be the same in every state, or be named in switching.")
        self.covariates = covariate_names(
            covariates, terms["coefficients"].shape[-1] if "coefficients" in terms else 0
        )
        self.memory = terms["lags"].shape[-1] // width if "lags" in terms else 0
        self._centre = np.zeros(self.slopes.shape[2] - 1)

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        names = options.get("regressors", [column.name for column in data.covariates])
        names = [names] if isinstance(names, str) else list(names)
        order, width = as_count(options.get("order", 0), "order"), len(data.columns)
        if not names and not order:
            raise InputError("A regression needs covariates, or order= for the number of earlier steps.")
        means, covariances, tied = pooled(data.numbers(), (states,), options.get("covariance", "full"))
        sizes = {"coefficients": len(names), "lags": order * width}
        slopes = {name: np.zeros((*means.shape, size)) for name, size in sizes.items() if size}
        switching = _switching(options.get("switching"), ["intercepts", *slopes, "covariances"])
        switching -= {"covariances"} if tied else set()
        return cls(means, covariances, **slopes, covariates=names, switching=switching)

    @property
    def name(self) -> str:
        return "autoregression" if self.memory else "regression"

    def read(self, data: Sequences) -> Floats:
        """The observation, then the covariates, then the earlier observations."""
        y, parts = super().read(data), [read_covariates(data, self.covariates, complete=False)]
        age = np.arange(len(y)) - np.repeat(data.offsets[:-1], data.lengths)
        for lag in range(1, self.memory + 1):
            parts.append(np.where((age >= lag)[:, None], np.roll(y, lag, axis=0), np.nan))
        return np.hstack([y, *parts])

    def log_densities(self, x: Floats) -> Floats:
        whitened = self._residuals(x) @ self._whiteners.swapaxes(1, 2)
        squares = np.einsum("ktd,ktd->tk", whitened, whitened, order="C")
        return -0.5 * squares - (self._log_roots + self._width * LOG_ROOT_TWO_PI)

    def statistics(self, x: Floats, weights: Floats) -> Floats:
        """For each state, the weighted products of 1, the centred regressors and the present residual."""
        design = np.column_stack([np.ones(len(x)), x[:, self._width :] - self._centre])
        rows = (np.hstack([design, residuals]) for residuals in self._residuals(x))
        return np.array([(own.T * weight) @ own for own, weight in zip(rows, weights.T, strict=True)])

    def maximised(self, statistics: Floats) -> dict[str, Floats]:
        """Generalised least squares for the change in all coefficients at once, and then the covariances."""
        places, size = self._places(), self.slopes.shape[2]
        design, cross, squares = (
            statistics[:, :size, :size],
            statistics[:, size:, :size],
            statistics[:, size:, size:],
        )
        precisions = self._whiteners.swapaxes(1, 2) @ self._whiteners
        count = places.max() + 2  # the last place takes what is fixed
        system, pull = np.zeros((count, count)), np.zeros(count)
        for own, precision, products, along in zip(
            places.reshape(len(self), -1), precisions, design, cross, strict=True
        ):
            system[own[:, None], own] += np.kron(precision, products)
            pull[own] += (precision @ along).ravel()
        change = np.append(solved(system[:-1, :-1], pull[:-1]), 0)[places]
        moved = change @ cross.swapaxes(1, 2)
        scatters = squares - moved - moved.swapaxes(1, 2) + change @ design @ change.swapaxes(1, 2)
        counts = design[:, :1, :1]
        if not self.correlated:
            scatters, counts = (
                np.diagonal(scatters, axis1=1, axis2=2),
                counts[:, 0].repeat(self._width, axis=1),
            )
        change[:, :, 0] -= change[:, :, 1:] @ self._centre
        terms = np.split(self.slopes + change, [1, 1 + len(self.covariates)], axis=2)
        found = {name: values for name, values in zip(_TERMS, terms, strict=True) if name in self._values}
        return {**found, "covariances": self._estimate(scatters, counts)}

    def guarded(self, x: Floats) -> Self:
        """Regressors are centred for the sake of precision, where the intercepts can make up for that."""
        absorbs = "intercepts" not in self.fixed and (
            "intercepts" not in self.shared or self.shared >= self._terms
        )
        centre = x[self.scored(x), self._width :].mean(axis=0) * absorbs
        return super().guarded(x).replaced({}, _centre=centre)

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return self.continued(states, generator, np.zeros((len(states), 0)), None)

    def continued(
        self, states: Integers, generator: np.random.Generator, given: Floats, past: Floats | None
    ) -> Floats:
        """A series with these covariates, after the observations `past` or from its first state's level."""
        known = 1 + len(self.covariates)
        inputs = np.column_stack([np.ones(len(states)), given])
        y = np.einsum("tdc,tc->td", self.slopes[states, :, :known], inputs)
        if past is None:
            pull = (
                self.slopes[states[0], :, known:].reshape(self._width, self.memory, self._width).sum(axis=1)
            )
            stable = np.abs(np.linalg.eigvals(pull)).max() < 0.999
            past = np.tile(np.linalg.solve(np.eye(self._width) - pull * stable, y[0]), (self.memory, 1))
        series = np.vstack([past, y + self._noise(states, generator)])
        _add_lags(series, np.ascontiguousarray(self.slopes[:, :, known:]), states)
        return series[self.memory :]

    def expected(self) -> Floats:
        """Each state's prediction at the mean regressors of the last fit, or its intercept."""
        return self.slopes[:, :, 0] + self.slopes[:, :, 1:] @ self._centre

    def distribution(self, x: Floats, column: int) -> Floats:
        return special.ndtr(self._residuals(x)[:, :, column].T / np.sqrt(self.variances[:, column]))

    def profile(self, x: Floats) -> Floats:
        """The observation, and its residual from one regression for all states."""
        seen, y = self.scored(x), x[:, : self._width]
        centred = np.where(seen[:, None], x - x[seen].mean(axis=0), 0)
        inputs = centred[:, self._width :]
        fitted = inputs @ solved(inputs.T @ inputs, inputs.T @ centred[:, : self._width])
        return np.hstack([y, np.where(seen[:, None], y - fitted, np.nan)])

    def entries(self, name: str, columns: list[str]) -> list[str]:
        if name not in ("coefficients", "lags"):
            return super().entries(name, columns)
        earlier = [
            f"{column} {lag + 1}" if self._width > 1 else str(lag + 1)
            for lag in range(self.memory)
            for column in columns
        ]
        inputs = list(self.covariates) if name == "coefficients" else earlier
        return (
            inputs if self._width == 1 else [f"{column}, {source}" for column in columns for source in inputs]
        )

    def saved(self) -> dict[str, Any]:
        switching = [name for name in self._values if name not in self.shared]
        return {**self._values, "covariates": list(self.covariates), "switching": switching}

    @cached_property
    def slopes(self) -> Floats:
        """All coefficients as (states, columns, 1 + regressors)."""
        terms = [self._values[name] for name in _TERMS if name in self._values]
        return np.concatenate([values.reshape(len(self), self._width, -1) for values in terms], axis=2)

    @property
    def _terms(self) -> set[str]:
        return self._values.keys() - {"covariances"}

    def _residuals(self, x: Floats) -> Floats:
        """(states, steps, columns)."""
        inputs = np.column_stack([np.ones(len(x)), x[:, self._width :]])
        return x[:, : self._width] - inputs @ self.slopes.swapaxes(1, 2)

    def _places(self) -> Integers:
        """Each of the `slopes`' number among the unknowns, or -1 if it is fixed."""
        parts, count = [], 0
        for name in (name for name in _TERMS if name in self._values):
            shape = self._values[name].reshape(len(self), self._width, -1).shape
            own = (1 if name in self.shared else len(self), *shape[1:])
            numbers = np.full(own, -1) if name in self.fixed else count + np.arange(np.prod(own)).reshape(own)
            count = max(count, numbers.max() + 1)
            parts.append(np.broadcast_to(numbers, shape))
        return np.concatenate(parts, axis=2)


def _switching(names: Any, known: list[str]) -> frozenset[str]:
    names = known if names is None else [names] if isinstance(names, str) else names
    found = frozenset(_SPELLINGS.get(name, name) for name in names)
    if unknown := found - set(known):
        raise InputError(f"switching names {quoted(min(unknown))}, but the parameters are {listed(known)}.")
    return found


@kernel
def _add_lags(series: Floats, lags: Floats, states: Integers) -> None:
    memory, width = len(series) - len(states), series.shape[1]
    for t in range(memory, len(series)):
        for column in range(width):
            for at in range(memory * width):
                series[t, column] += (
                    lags[states[t - memory], column, at] * series[t - 1 - at // width, at % width]
                )
