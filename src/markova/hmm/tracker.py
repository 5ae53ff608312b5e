"""The online filter: one observation at a time, in constant memory."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from markova.data.arrays import Floats, as_count, is_frame, untensored
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.sequences import Sequences
from markova.engines.trellis import advance, last_filters
from markova.hmm.covariates import with_covariates
from markova.hmm.future import Present, laws_ahead
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters


class Tracker:
    """The law of the present state of one sequence, given all of it so far. Made by `HMM.tracker`.

    It keeps logarithms, so a state that has become very unlikely can always come back.
    """

    def __init__(
        self, parameters: Parameters, states: Labels, columns: tuple[str, ...], history: Observed
    ) -> None:
        self._parameters, self._states, self._columns = parameters, states, columns
        with history.possible():
            totals, logs = last_filters(parameters.trellis(history))
        self._logs, self._recent = logs[0], recent(parameters, history, 0)
        self.steps: int = history.steps
        self.log_likelihood: float = float(totals[0])

    @property
    def probabilities(self) -> Floats:
        """The law of the state at the latest step; before any, the start."""
        return np.exp(self._logs)

    @property
    def state(self) -> Any:
        """The most probable state at the latest step."""
        return self._states[self._logs.argmax()]

    def update(self, observation: Any, *, covariates: Any = None) -> Floats:
        """Take the next step and return `probabilities`. A refused observation changes nothing.

        `observation` is one value, a row or a dict of columns; None if it is missing. So is `covariates`.
        """
        _, moves, emissions = self._parameters
        data = with_covariates(self._step(observation), _one_row(covariates))
        observed = Observed.of(data, emissions, moves.names)._replace(where=lambda _: f"step {self.steps}")
        if emissions.memory:
            lags = self._recent[::-1].ravel()
            observed.values[0, -emissions.memory * emissions.width :][: len(lags)] = lags
        with observed.possible():
            self._logs, gained = advance(
                self._logs, self._parameters.trellis(observed).steps(0, 1), self.steps > 0
            )
        if emissions.memory:
            self._recent = np.vstack([self._recent, observed.values[:, : emissions.width]])[
                -emissions.memory :
            ]
        self.steps += 1
        self.log_likelihood += gained
        return self.probabilities

    def forecast(self, steps: int = 1, *, covariates: Any = None) -> Floats:
        """The law of the state at each of the next `steps`, whose `covariates` are given."""
        present = Present(self.probabilities if self.steps else None, self._recent)
        return laws_ahead(self._parameters, [present], coming(steps, covariates))[0]

    def __repr__(self) -> str:
        return f"<Tracker: most likely in {quoted(self.state)} after {self.steps:,} steps>"

    def _step(self, observation: Any) -> Sequences:
        width, observation = self._parameters.emissions.width, untensored(observation)
        if isinstance(observation, Mapping) or (self._columns and hasattr(observation, "keys")):
            if not self._columns or any(name not in observation for name in self._columns):
                raise InputError(
                    f"The observation needs the model's columns: {listed(self._columns) or 'unnamed'}."
                )
            observation = [observation[name] for name in self._columns]
        several = (
            isinstance(observation, list) or np.ndim(observation) > 0
            if width == 1 and not isinstance(observation, tuple)
            else width > 1
        )
        cells = (
            [None] * width
            if observation is None
            else list(observation)
            if several and np.iterable(observation)
            else [observation]
        )
        plain = all(isinstance(cell, int | float | np.number) for cell in cells)
        row = np.array(cells) if plain else np.fromiter(cells, object, len(cells))
        return Sequences.of(row if len(row) == 1 else row[None])


def recent(parameters: Parameters, history: Observed, sequence: int) -> Floats:
    """The last observations of a sequence, as many as the emissions depend on."""
    emissions, (start, stop) = parameters.emissions, history.offsets[sequence : sequence + 2]
    return history.x(max(start, stop - emissions.memory), stop)[:, : emissions.width].copy()


def coming(steps: Any, covariates: Any) -> Sequences:
    """Steps of which nothing is known but their covariates."""
    steps = as_count(steps, "steps", 1)
    return with_covariates(Sequences((), np.array([0, steps]), True), covariates)


def _one_row(covariates: Any) -> Any:
    if isinstance(covariates, Mapping):
        return {name: [value] for name, value in covariates.items()}
    return covariates if covariates is None or is_frame(covariates) else np.reshape(covariates, (1, -1))
