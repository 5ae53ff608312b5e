"""Emissions from a finite set of symbols."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.matrices import arranged, as_matrix, check_dense_size, dense, stochastic
from markova.data.sequences import Sequences
from markova.engines.draws import alias_tables, draw_each
from markova.engines.trellis import logarithm
from markova.hmm.emissions.base import Emissions, small_integers

_DENSE_CELLS = 2**17  # a larger table of counts would cost a block more than its steps do
_PROFILE = 16


class Categorical(Emissions):
    """State k emits symbol m with `probabilities[k, m]`. The symbols are 0..M-1 unless they are named."""

    domains = {"probabilities": "simplex"}  # noqa: RUF012
    support = "symbol"
    options = ("symbols",)

    def __init__(self, probabilities: Any, symbols: Any = None) -> None:
        matrix = as_matrix(probabilities, "probabilities")
        values, self.rows = matrix.values, matrix.rows  # `HMM` matches named rows to its states
        states = matrix.rows or Labels.of(None, values.shape[0])
        if matrix.columns is None:
            self.labels = Labels.of(symbols, values.shape[1], "symbol")
        else:
            self.labels = Labels.of(matrix.columns if symbols is None else symbols, noun="symbol")
            values = arranged(matrix, states, self.labels, ("state", "symbol"))
        table = dense(stochastic(values, states, self.labels, "probabilities"), "probabilities")
        self._values = {"probabilities": np.ascontiguousarray(table)}

    @classmethod
    def template(cls, data: Sequences, states: int, **options: Any) -> Self:
        given = options.get("symbols")
        symbols = data.encode(noun="symbol")[1] if given is None else Labels.of(given, noun="symbol")
        if not len(symbols):
            raise InputError("There is nothing to learn from: every step is missing.")
        check_dense_size(states, len(symbols), "Categorical emissions")
        return cls(np.full((states, len(symbols)), 1 / len(symbols)), symbols)

    @property
    def name(self) -> str:
        return "categorical"

    @property
    def symbols(self) -> Array:
        """The symbols, in the order of the columns of `probabilities`."""
        return self.labels.values

    @property
    def width(self) -> int:
        return 1

    def read(self, data: Sequences) -> Floats:
        codes = data.encode(self.labels, "symbol")[0]
        return np.where(codes < 0, np.nan, codes)[:, None]

    def tabulate(self, data: Sequences) -> tuple[Floats, Array]:
        rows = data.columns[0].cells
        if not self.labels.is_range or small_integers(rows, len(self.labels) - 1) is None:
            rows = data.encode(self.labels, "symbol")[0]
        return self._codes, rows

    def written(self, x: Floats) -> Array:
        return self.labels.take(x[:, 0].astype(np.int64))

    def log_densities(self, x: Floats) -> Floats:
        if len(x) < len(self.labels) // 8 and "_logs" not in vars(self):
            return log_chances(self._values["probabilities"], x)
        return self._logs.take(x[:, 0].astype(np.intp), axis=0)

    def statistics(self, x: Floats, weights: Floats) -> Any:
        shape = self._values["probabilities"].shape
        if shape[0] * shape[1] <= _DENSE_CELLS:
            return symbol_counts(x, weights, shape[1])
        steps, states = np.nonzero(weights)
        return sparse.csr_array((weights[steps, states], (states, x[steps, 0].astype(np.intp))), shape)

    def maximised(self, statistics: Any) -> dict[str, Floats]:
        counts = dense(statistics)
        return {"probabilities": counts / counts.sum(axis=1, keepdims=True)}

    def sample(self, states: Integers, generator: np.random.Generator) -> Array:
        return draw_each(alias_tables(self._values["probabilities"]), states, generator)

    def expected(self) -> Floats:
        """The chance of each symbol: (states, symbols)."""
        return self._values["probabilities"]

    def order(self) -> Integers:
        """By the mean position of the symbol."""
        return np.argsort(self._values["probabilities"] @ self._codes[:, 0], kind="stable")

    def distribution(self, x: Floats, column: int) -> Floats:
        below = np.cumsum(np.pad(self._values["probabilities"], ((0, 0), (1, 0))), axis=1)
        return below.T[np.nan_to_num(x[:, 0]).astype(np.intp) + 1]

    def entries(self, name: str, columns: list[str]) -> list[str]:
        return [str(symbol) for symbol in self.labels]

    def profile(self, x: Floats) -> Floats:
        size = len(self.labels)
        corners = np.eye(size) if size <= _PROFILE else np.random.default_rng(0).normal(size=(size, _PROFILE))
        return np.where(np.isnan(x), np.nan, corners[np.nan_to_num(x[:, 0]).astype(np.intp)])

    def pseudo_observations(self, x: Floats) -> tuple[Floats, Floats]:
        """One of each symbol."""
        return self._codes, np.ones(len(self.labels))

    def saved(self) -> dict[str, Any]:
        return {**self._values, "symbols": self.labels}

    @cached_property
    def _codes(self) -> Floats:
        return np.arange(float(len(self.labels)))[:, None]

    @cached_property
    def _logs(self) -> Floats:
        return logarithm(np.ascontiguousarray(self._values["probabilities"].T))


@kernel
def log_chances(probabilities: Floats, x: Floats) -> Floats:
    """The log chance of each code in each state; 0 for NaN."""
    logs = np.zeros((len(x), len(probabilities)))
    for t in range(len(x)):
        for state in range(len(probabilities) if x[t, 0] >= 0 else 0):
            logs[t, state] = np.log(probabilities[state, int(x[t, 0])])
    return logs


@kernel
def symbol_counts(x: Floats, weights: Floats, symbols: int) -> Floats:
    """The weight of each code in each state."""
    counts = np.zeros((weights.shape[1], symbols))
    for t in range(len(x)):
        for state in range(len(counts) if x[t, 0] >= 0 else 0):
            counts[state, int(x[t, 0])] += weights[t, state]
    return counts
