"""What is worth saying about a hidden Markov model and its data, for the terminal and the page alike."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Integers
from markova.data.display import frame_of, number, percent
from markova.data.errors import InputError, counted, quoted
from markova.engines.trellis import best_paths, smoothed
from markova.hmm.emissions import Categorical
from markova.hmm.model import HMM
from markova.hmm.uncertainty import MOST_PARAMETERS
from markova.reports.page import Check

LAGS = 20
_LEVEL = 0.01
_MOST_NAMED = 6
_MOST_CHECKED = 4  # columns
_ERROR_WORK = 3e7  # passes over a state of a step


class Analysis:
    """Everything is worked out when it is first asked for. Without data, only the model is described."""

    def __init__(self, model: HMM, data: Any = None) -> None:
        self.model, self.data = model, None if data is None else model._sequences(data)
        if self.data is not None and not self.data.steps:
            raise InputError("The data is empty.")

    @cached_property
    def observed(self) -> Any:
        """The data as the model reads it."""
        return None if self.data is None else self.model._observed(self.data)

    @cached_property
    def path(self) -> Integers:
        """The position of each step's state on the best path."""
        with self.observed.possible():
            return best_paths(self.model._parameters.trellis(self.observed))[0]

    @cached_property
    def posterior(self) -> Floats:
        """The smoothed law of each step's state."""
        with self.observed.possible():
            return smoothed(self.model._parameters.trellis(self.observed))

    @cached_property
    def shares(self) -> Floats:
        """Each state's share of the data or, without data, of the long run."""
        return self.model.chain().long_run() if self.data is None else self.posterior.mean(axis=0)

    @cached_property
    def stays(self) -> tuple[Integers, Integers]:
        """The first step and the length of each stay on the best path."""
        firsts = np.union1d(np.flatnonzero(np.diff(self.path)) + 1, self.observed.offsets)
        return firsts[:-1], np.diff(firsts)

    @cached_property
    def names(self) -> list[str]:
        """Of the observations' columns."""
        width = self.model.emissions.width
        own = [column.name for column in self.data.columns] if self.data else list(self.model.columns)
        return [name or "value" for name in own or [f"column {at}" * (width > 1) for at in range(width)]]

    @cached_property
    def residuals(self) -> Floats:
        """(steps, columns)."""
        found = self.model.residuals(self.data)
        return np.reshape(
            np.concatenate(found) if isinstance(found, list) else found, (self.observed.steps, -1)
        )

    def correlations(self, values: Floats) -> tuple[Floats, Array]:
        """The autocorrelation within sequences at each lag, and the number of pairs that it rests on."""
        seen, offsets = ~np.isnan(values), self.observed.offsets
        centred = np.where(seen, values - values[seen].mean(), 0)
        age = np.arange(len(values)) - np.repeat(offsets[:-1], np.diff(offsets))
        lags = range(1, int(np.clip(seen.sum() // 10, 1, LAGS)) + 1)
        sums = np.array([(centred[lag:] * (age[lag:] >= lag)) @ centred[:-lag] for lag in lags])
        pairs = np.array([np.count_nonzero(seen[lag:] & seen[:-lag] & (age[lag:] >= lag)) for lag in lags])
        return sums / np.maximum(pairs, 1) / max(centred @ centred / seen.sum(), 1e-300), pairs

    @cached_property
    def checks(self) -> list[Check]:
        """Tests of the residuals at the 1% level: Jarque and Bera's, and Box and Pierce's."""
        checks = []
        for column in range(min(self.model.emissions.width, _MOST_CHECKED) if self.data else 0):
            values, name = self.residuals[:, column], self.names[column]
            seen = values[~np.isnan(values)]
            if len(seen) < 30 or not seen.std():
                checks.append(Check(f"The residuals of {name}", None, "There are too few steps to test."))
                continue
            z = (seen - seen.mean()) / seen.std()
            shape = len(z) * (np.mean(z**3) ** 2 / 6 + (np.mean(z**4) - 3) ** 2 / 24)
            title, advice = (
                f"Do the emissions suit {name}?",
                "Try more states, or another family of emissions.",
            )
            checks.append(
                _check(title, shape, 2, "The residuals are %s normal", ("plausibly", "not"), advice)
            )
            both = [self.correlations(own) for own in (values, np.abs(values))]
            if lags := sum(int(np.count_nonzero(pairs)) for _, pairs in both):
                title, advice = (
                    f"Do the states explain the memory in {name}?",
                    "Try more states, or a model in which a step depends on earlier ones.",
                )
                statistic, text = (
                    sum(float(pairs @ found**2) for found, pairs in both),
                    "The residuals and their sizes show %s",
                )
                checks.append(
                    _check(title, statistic, lags, text, ("no autocorrelation", "autocorrelation"), advice)
                )
        return checks

    def table(self) -> Any:
        """The model's summary, with each state's share."""
        summary = self.model.summary()
        return summary.insert_column(1, frame_of({"share": self.shares}).to_series())

    def errors(self) -> Any:
        """The estimates with standard errors, if this is the data of the fit and they are quick to find."""
        fitting = self.model.fitting
        if self.data is None or fitting is None or fitting.parameters > MOST_PARAMETERS / 10:
            return None
        if fitting.parameters**2 * self.posterior.size > _ERROR_WORK:
            return None
        if not np.isclose(self.model.log_likelihood(self.data), fitting.log_likelihood, 1e-9, 1e-6):
            return None
        try:
            table = self.model.standard_errors(self.data)
        except InputError:  # it has no strict maximum
            return None
        return table.filter(table["error"].is_not_nan())

    def findings(self) -> list[str]:
        """The main points, in sentences."""
        model, found = self.model, []
        if (compared := model.selection) is not None:
            best, second = (
                compared.sort("bic").head(2).to_dicts()[0],
                compared.sort("bic").head(2).to_dicts()[-1],
            )
            found.append(f"BIC chose {_spelled(best)} from {counted(len(compared), 'model')}.")
            if second != best:
                found[-1] += (
                    f" The next best, {_spelled(second)}, is {number(second['bic'] - best['bic'], 2)} behind."
                )
        if model.fitting and not model.fitting.converged:
            found.append("EM stopped at its limit of iterations before it converged.")
        failed = [f"{check.title} No. {check.text}" for check in self.checks if check.passed is False]
        return [*found, *self.about_states(), *failed]

    def about_states(self) -> list[str]:
        """A sentence for each of the commonest states, and one for the best path."""
        model, shown = self.model, np.sort(np.argsort(-self.shares, kind="stable")[:_MOST_NAMED])
        found = [self._described(int(state)) for state in shown]
        if self.data is not None and len(self.data) == 1 and len(model.states) > 1:
            last, chance = self.path[-1], self.posterior[-1, self.path[-1]]
            found.append(
                f"The best path changes state {counted(len(self.stays[0]) - 1, 'time')}, and ends in state "
                f"{quoted(model.states[last])}, whose probability there is {percent(round(chance, 4))}."
            )
        return found

    def _described(self, state: int) -> str:
        emissions, stay = self.model.emissions, self._stays[state]
        if isinstance(emissions, Categorical):
            chances = emissions.probabilities[state]
            top = np.argsort(-chances, kind="stable")[:2]
            emits = "most often emits " + " and ".join(
                f"{quoted(emissions.symbols[at])} ({percent(round(chances[at], 3))})" for at in top
            )
        elif emissions.memory or emissions.covariates or emissions.expected().shape[1] != len(self.names):
            emits = ""
        else:
            means = zip(self.names[:3], emissions.expected()[state], strict=False)
            emits = "has a mean " + " and ".join(f"{name} of {number(mean)}" for name, mean in means)
            if len(self.names) == 1 and hasattr(emissions, "covariances") and emissions.covariances.ndim == 1:
                emits += f" (standard deviation {number(emissions.covariances[state] ** 0.5)})"
        lasts = "is never left" if stay > 1 - 1e-10 else f"lasts {number(1 / (1 - stay), 3)} steps on average"
        share = f"takes {percent(round(self.shares[state], 3))} of the {'steps' if self.data else 'long run'}"
        traits = f"{emits}, {lasts}," if emits else lasts
        return f"State {quoted(self.model.states[state])} {traits} and {share}."

    @cached_property
    def _stays(self) -> Array:
        return self.model.transitions.diagonal()


def _check(
    title: str, statistic: float, freedom: int, text: str, words: tuple[str, str], advice: str
) -> Check:
    chance = float(special.chdtrc(freedom, statistic))
    passed, shown = chance >= _LEVEL, "p < 0.001" if chance < 0.001 else f"p = {number(chance, 2)}"
    return Check(title, passed, f"{text % words[not passed]} ({shown}). {'' if passed else advice}".strip())


def _spelled(row: dict[str, Any]) -> str:
    return counted(row["states"], f"{row['emissions']} state")
