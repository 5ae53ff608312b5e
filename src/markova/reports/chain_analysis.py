"""A chain's answers and findings, which the command line prints and the report shows."""

import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from markova.chain.assumptions import Verdict
from markova.chain.discrete import MarkovChain
from markova.data.arrays import Floats
from markova.data.display import number, percent
from markova.data.errors import ConvergenceError, InputError, counted, listed, quoted
from markova.data.sequences import Sequences
from markova.reports.page import Check

QUICK_STATES = 1000  # above this, what takes cubic time is computed only on request, through the library
SETTLED = 0.01  # the distance from the long run at which the start counts as forgotten
_FEW = 10  # a row with fewer departures than this is a rough guess


class Analysis:
    """All that can be said of a chain. An answer that is refused goes into `left_out`, with the reason."""

    def __init__(self, chain: MarkovChain, data: Any = None, start: Any = None) -> None:
        self.chain, self.start = chain, start
        self.data = None if data is None else Sequences.of(data, chain._labels)
        self.answers: dict[str, Any] = {}
        self.left_out: dict[str, str] = {}
        structure, small = chain._structure, len(chain.states) <= QUICK_STATES
        self.answers["classes"] = chain.classes
        for name in ("closed_classes", "period", "is_ergodic", "is_reversible"):
            self.attempt(name, lambda name=name: getattr(chain, name))  # type: ignore[misc]
        self.attempt("stationary", chain.stationary)
        if structure.closed.sum() > 1:
            self.attempt("long_run", lambda: chain.long_run(start))
        if not structure.recurrent.all():
            self.attempt(
                "absorption", lambda: chain.absorption(start=chain.start if start is None else start)
            )
            self.attempt("absorption_time", chain.absorption_time)
        if "stationary" in self.answers:
            self.attempt("entropy_rate", chain.entropy_rate)
            if small:
                self.attempt("spectral_gap", chain.spectral_gap)
                self.attempt("mixing_time", chain.mixing_time)
            if small and chain.counts is not None:
                self.attempt("stationary_intervals", lambda: chain.stationary_intervals()._asdict())

    def attempt(self, name: str, compute: Callable[[], Any]) -> None:
        """Keep an answer, or the reason why there is none."""
        try:
            self.answers[name] = compute()
        except (InputError, ConvergenceError) as error:
            self.left_out[name] = str(error)

    @property
    def long_run(self) -> Floats | None:
        """The share of time in each state, if it is known."""
        return self.answers.get("stationary", self.answers.get("long_run"))

    @cached_property
    def settling(self) -> float | None:
        """The steps after which any start is forgotten, if that is known."""
        known = np.isfinite(self.answers.get("mixing_time", np.inf))
        return self.chain.mixing_time(SETTLED) if known else None

    @cached_property
    def tests(self) -> dict[str, Verdict]:
        """The tests of the chain's assumptions, if there is data."""
        if self.data is None:
            return {}
        return {
            "markov_test": self.chain.markov_test(self.data),
            "homogeneity_test": self.chain.homogeneity_test(self.data),
        }

    @cached_property
    def checks(self) -> list[Check]:
        """What might make the model mislead."""
        checks = []
        if self.data is not None:
            memory = "The state before the present one seems to matter too.", "Try a higher order (--order)."
            change = "The earlier and the later half seem to differ.", "Try a chain for each period."
            checks += [
                _tested("Only the present matters", self.tests["markov_test"], *memory),
                _tested("The rules stay the same over time", self.tests["homogeneity_test"], *change),
            ]
        if (evidence := self.chain._evidence) is not None:
            thin = self.chain.states[(evidence.totals < _FEW) & ~evidence.absorbing & ~evidence.unseen]
            text = f"Fewer than {_FEW} moves start from {listed(thin, most=5)}, so those rows are rough."
            fine = f"Every row that was seen rests on {_FEW} moves or more."
            checks.append(
                Check("Every state was seen often enough", not len(thin), text if len(thin) else fine)
            )
        if twins := _lookalikes(self.chain):
            text = f"{listed(twins)} differ only in case, spaces or width, but count as different states."
            checks.append(Check("The labels are consistent", False, text))
        return checks

    def findings(self) -> list[str]:
        """The main results, in sentences."""
        failures = [check.text for check in self.checks if check.passed is False]
        return [*self._long_run(), *self._moves(), *self._convergence(), *failures, *self._omissions()]

    def table(self) -> pl.DataFrame:
        """A row a state, with each answer that has a value for it."""
        columns = {name: self.answers[name] for name in _BY_STATE if name in self.answers}
        if interval := self.answers.get("stationary_intervals"):
            columns = {
                "stationary": columns["stationary"],
                "low_95": interval["low"],
                "high_95": interval["high"],
            } | columns
        frame = self.chain._state_table()
        dull = ["class"] * (frame["class"].n_unique() == 1) + ["kind"] * (frame["kind"].n_unique() == 1)
        dull += ["start"] * (frame["start"].n_unique() == 1)
        return frame.drop(dull).with_columns(pl.Series(name, values) for name, values in columns.items())

    def _long_run(self) -> Iterator[str]:
        states, law = self.chain.states, self.long_run
        if "absorption" in self.answers:
            first = self.chain._law(self.start)
            origin = "its start" if first.max() < 1 else quoted(states[first.argmax()])
            ends = [listed(members, most=3) for members in self.answers["closed_classes"][:1000]]
            chances, mean = (
                self.answers["absorption"][:1000],
                first @ self.answers.get("absorption_time", first * np.nan),
            )
            shares = [
                f"{ends[at]} with {percent(chances[at])}" for at in np.argsort(-chances, kind="stable")[:3]
            ]
            where = ends[0] if len(ends) == 1 else _joined(shares, len(self.answers["absorption"]))
            yield f"From {origin}, the chain ends in {where}, after {number(mean, 3)} steps on average."
        if law is not None and self.chain._structure.sizes[self.chain._structure.closed].max() > 1:
            top = [at for at in np.argsort(-law, kind="stable")[:3] if law[at] > 0]
            shares = [f"{percent(law[at])} in {quoted(states[at])}" for at in top]
            yield f"In the long run, the chain spends its time {_joined(shares, int((law > 0).sum()))}."

    def _moves(self) -> Iterator[str]:
        states, cells = self.chain.states, sparse.coo_array(self.chain.transitions)
        leaving = np.bincount(cells.row, cells.data * (cells.row != cells.col), len(states))
        sticky = int(np.argmin(np.where(leaving > 0, leaving, 1)))
        if 0 < leaving[sticky] < 0.9:
            yield (
                f"{quoted(states[sticky])} lasts longest: it stays with {percent(1 - leaving[sticky])}, so a "
                f"spell is {number(1 / leaving[sticky], 3)} steps long on average."
            )
        evidence = self.chain._evidence
        volume = evidence.totals if evidence else self.chain.start if self.long_run is None else self.long_run
        flows = cells.data * (cells.row != cells.col) * volume[cells.row]
        if flows.max() > 0 and len(states) > 2:
            at = int(np.argmax(flows))
            source, target = quoted(states[cells.row[at]]), quoted(states[cells.col[at]])
            chance = percent(cells.data[at])
            yield f"The most frequent change is from {source} to {target}, with a chance of {chance}."

    def _convergence(self) -> Iterator[str]:
        if "period" not in self.answers:
            return
        if self.answers["is_ergodic"] or not self.chain._structure.converges:
            yield self.chain.explain()
        if self.settling and self.answers["is_ergodic"]:
            steps = counted(int(self.settling), "step")
            yield f"After {steps}, every chance is within {percent(SETTLED)} of its long-run value."

    def _omissions(self) -> Iterator[str]:
        unseen = self.chain.unseen
        if len(unseen):
            names = ", ".join(_NOUNS.get(name, name.replace("_", " ")) for name in self.left_out)
            yield (
                f"The data never shows what follows {listed(unseen, most=5)}, so these are left out: "
                f"{names}. Name final states with absorbing= (--absorbing), or close each sequence with "
                "end= (--end)."
            )
        else:
            several = self.chain._structure.closed.sum() > 1  # the findings explain that already
            for name, reason in self.left_out.items():
                if not (name == "stationary" and several):
                    yield f"The {_NOUNS.get(name, name.replace('_', ' '))} is left out. {reason}"


_NOUNS = {"is_ergodic": "ergodicity", "is_reversible": "reversibility", "stationary": "stationary law"}
_BY_STATE = (
    "stationary",
    "long_run",
    "absorption_time",
    "distribution",
    "hitting_probability",
    "hitting_time",
)


def _joined(parts: list[str], total: int) -> str:
    if total > len(parts):
        return f"{', '.join(parts)}, and the rest in {counted(total - len(parts), 'other')}"
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _tested(title: str, verdict: Verdict, otherwise: str, advice: str) -> Check:
    if np.isnan(verdict.p_value):
        return Check(title, None, "There is too little data to tell.")
    chance = "p < 0.0001" if verdict.p_value < 1e-4 else f"p = {number(verdict.p_value, 2)}"
    freedom = counted(verdict.degrees_of_freedom, "degree")
    figures = f"χ² = {number(verdict.statistic)} on {freedom} of freedom, {chance}"
    if verdict.p_value >= 0.05:
        return Check(title, True, f"Nothing in the data speaks against it ({figures}).")
    size = "weak" if verdict.strength < 0.1 else "moderate" if verdict.strength < 0.3 else "strong"
    return Check(title, False, f"{otherwise} The effect is {size} ({figures}). {advice}")


def _lookalikes(chain: MarkovChain) -> list[str]:
    """The first two labels that are probably one state typed in two ways."""
    spellings: dict[str, str] = {}
    for label in chain.states[:100_000]:
        if isinstance(label, str) and len(label) > 1:
            key = "".join(unicodedata.normalize("NFKC", label).casefold().split())
            if spellings.setdefault(key, label) != label:
                return [spellings[key], label]
    return []
