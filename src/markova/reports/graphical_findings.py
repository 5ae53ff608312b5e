"""What an inference found, in tables and sentences, for the report and the command line."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.display import frame_of, number, percent, printable
from markova.data.errors import counted
from markova.graphical.exact import MEMORY
from markova.graphical.graph import open_sizes
from markova.graphical.inference import SPELLED, Inference
from markova.graphical.network import BayesNet

if TYPE_CHECKING:
    import polars as pl

_ADVICE = {
    "belief_propagation": "Raise the damping or the iterations, or try Gibbs sampling.",
    "max_product": "The assignment is possible, but may be far from the best.",
    "gibbs": "The chains disagree, or are too few or too short to tell. Run more sweeps.",
    "annealing": "A few runs carry most of the weight. Run more sweeps.",
    "graph_cut": "Allow more iterations.",
}


@dataclass(frozen=True)
class Comparison:
    """An inference, and the same model's without the evidence."""

    after: Inference
    before: Inference | None

    @classmethod
    def of(cls, after: Inference, memory: float = MEMORY) -> "Comparison":
        if after._laws is None or not after._evidence.any():
            return cls(after, None)
        return cls(after, after.model.infer(memory=memory))

    @cached_property
    def touched(self) -> Flags:
        """The variables that the evidence speaks of."""
        return np.logical_or.reduceat(self.after._evidence != 0, self._firsts[:-1])

    @cached_property
    def changes(self) -> Floats:
        """How far the evidence moves each state's probability."""
        if self.before is None or self.before._laws is None or self.after._laws is None:
            return np.zeros(self._firsts[-1])
        return self.after._laws - self.before._laws

    @cached_property
    def ranked(self) -> Integers:
        """The variables that are not observed, from the most moved to the least."""
        free = np.flatnonzero((open_sizes(self._firsts, self.after._evidence) > 1) | ~self.touched)
        shifts = np.maximum.reduceat(np.abs(self.changes), self._firsts[:-1]).round(12)
        return free[np.argsort(-shifts[free], kind="stable")]

    def table(self, variables: Integers | None = None) -> "pl.DataFrame":
        """A row a state of these variables, or of all."""
        named = self.after.model._variables
        chosen = np.arange(len(named.sizes)) if variables is None else variables
        laws = {"before": self.before, "after": self.after} if self.before else {"probability": self.after}
        rows = np.concatenate([chosen[:0], *(np.arange(*self._firsts[at : at + 2]) for at in chosen)])
        numbers = {name: result._laws[rows] for name, result in laws.items() if result._laws is not None}
        return frame_of(named.columns(chosen.tolist()) | numbers)

    def assignment(self, variables: Integers) -> "pl.DataFrame":
        """These variables' states in the best assignment found."""
        named, states = self.after.model._variables, self.after._found().states
        labels = [named.states_of(at)[states[at]] for at in variables]
        return frame_of({"variable": [named.name(at) for at in variables], "state": labels})

    def findings(self) -> list[str]:
        """The evidence, what it changed, and how far to trust that."""
        return [*self._on_evidence(), *self._on_changes(), *self.on_method()]

    def on_method(self) -> list[str]:
        result, sentences = self.after, []
        if result.method == "exact":
            sentences.append("The answers are exact.")
        elif result._laws is None and result.optimal:
            sentences.append("The assignment is the best of all, by a graph cut.")
        else:
            error = (
                ""
                if result.error is None
                else f" The standard error of {_ERRORS[result.method]} {result.error:.2g}."
            )
            verdict = "converged" if result.converged else "did not converge"
            steps = counted(result.iterations, "round" if result.method == "graph_cut" else "sweep")
            sentences.append(
                f"The answers are approximate, by {SPELLED[result.method]}, which {verdict} "
                f"in {steps}.{error}"
            )
            if not result.converged:
                sentences.append(_ADVICE[result.method])
        if self.before and self.before.method != "exact":
            verdict = "" if self.before.converged else ", which did not converge"
            sentences.append(
                f"The figures before the evidence are approximate, by loopy belief propagation{verdict}."
            )
        return sentences

    @property
    def _firsts(self) -> Integers:
        return self.after.model._variables.firsts

    def _on_evidence(self) -> list[str]:
        model, total, count = self.after.model, self.after.log_partition, int(self.touched.sum())
        given = model._variables.findings(self.after._evidence, 6)
        sentences = []
        if count:
            more = f" and {count - len(given):,} more" * (count > len(given))
            sentences.append(f"Given {', '.join(_finding(*item) for item in given.items())}{more}.")
        hard = (open_sizes(self._firsts, self.after._evidence)[self.touched] == 1).all()
        about = "" if self.after.method == "exact" else "about "
        if total is not None and not isinstance(model, BayesNet):
            sentences.append(f"log Z is {about}{number(total, 7)}{' with this evidence' * bool(count)}.")
        elif total is not None and count:
            size = number(math.exp(total), 3) if abs(total) < 700 else f"exp({number(total, 6)})"
            sentences.append(f"The evidence has {'probability' if hard else 'likelihood'} {about}{size}.")
        return sentences

    def _on_changes(self) -> list[str]:
        named, laws, sentences = self.after.model._variables, self.after._laws, []
        for variable in self.ranked[:3] if self.before and laws is not None else ():
            state = named.law_of(self.changes, variable).argmax()
            change, now = (named.law_of(flat, variable)[state] for flat in (self.changes, laws))  # type: ignore[arg-type]
            if change > 1e-9:
                name = _finding(named.name(variable), named.states_of(variable)[state])
                sentences.append(
                    f"The chance of {name} rises from {percent(max(now - change, 0))} to {percent(now)}."
                )
        return sentences


_ERRORS = {"gibbs": "the marginals is at most", "annealing": "log Z is"}


def _finding(name: Any, state: Any) -> str:
    if isinstance(state, dict):
        return f"likelihoods for {printable(name, 40)}"
    return f"{printable(name, 40)} = {printable(state, 40)}"
