"""The result of `infer`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from markova.data.arrays import Floats, Integers, as_floats, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError
from markova.data.model import Model
from markova.graphical.model import GraphicalModel

if TYPE_CHECKING:
    import polars as pl

SPELLED = {
    "exact": "exact inference",
    "belief_propagation": "loopy belief propagation",
    "max_product": "max-product belief propagation",
    "gibbs": "Gibbs sampling",
    "annealing": "annealed importance sampling",
    "graph_cut": "graph cuts",
}


class Best(NamedTuple):
    """The best assignment that a method found."""

    states: Integers
    method: str
    optimal: bool
    converged: bool = True
    iterations: int = 0


class Inference(Model):
    """What a method found out, given some evidence. An answer that the method does not give is None."""

    kind = "Inference"

    def __init__(
        self,
        model: GraphicalModel,
        evidence: Floats,
        method: str,
        converged: bool,
        best: Best | Callable[[], Best],
        laws: Floats | None = None,
        log_partition: float | None = None,
        error: float | None = None,
        iterations: int = 0,
    ) -> None:
        self._model, self._evidence, self._method, self._converged = model, evidence, method, converged
        self._best, self._laws, self._log_partition = best, laws, log_partition
        self._error, self._iterations = error, iterations

    @property
    def model(self) -> GraphicalModel:
        """The model that was asked."""
        return self._model

    @property
    def evidence(self) -> dict[Any, Any]:
        """What was given."""
        return self._model._variables.findings(self._evidence)

    @property
    def method(self) -> str:
        """The method that made this. It is never "auto"."""
        return self._method

    @property
    def converged(self) -> bool:
        """Whether the method passed its own test. An approximation that has converged is still one."""
        return self._converged

    @property
    def iterations(self) -> int:
        """How many sweeps or rounds it took."""
        return self._iterations

    @property
    def marginals(self) -> Any:
        """Each variable's law, as the model's `marginals` gives them."""
        return None if self._laws is None else self._model._variables.laws(frozen(self._laws))

    @property
    def log_partition(self) -> float | None:
        """log Z with the evidence applied. From belief propagation it is Bethe's estimate."""
        return self._log_partition

    @property
    def error(self) -> float | None:
        """The standard error: the largest among Gibbs's marginals, or that of annealing's log Z."""
        return self._error

    @property
    def most_probable(self) -> Any:
        """The best assignment found. Unless the method is a search, it is sought when first asked for."""
        return self._model._variables.assignment(frozen(self._found().states))

    @property
    def search(self) -> str:
        """The method that found `most_probable`."""
        return self._found().method

    @property
    def optimal(self) -> bool:
        """Whether `most_probable` is proven to be the best of all."""
        return self._found().optimal

    def summary(self) -> "pl.DataFrame":
        """A row for each state with its probability; or after a search, for each variable with its state."""
        return self._rows(len(self._model._variables.sizes))

    def _preview(self) -> "pl.DataFrame":
        return self.summary() if len(self._model._variables.sizes) <= 2000 else self._rows(20).head(20)

    def _rows(self, count: int) -> "pl.DataFrame":
        named = self._model._variables
        columns = frame_of(named.columns(range(count)))
        if self._laws is None:
            return columns[named.firsts[:count] + self._found().states[:count]]
        return frame_of({**columns.to_dict(), "probability": self._laws[: len(columns)]})

    def _found(self) -> Best:
        if not isinstance(self._best, Best):
            self._best = self._best()
        return self._best

    def _headline(self) -> str:
        verdict = "" if self.converged else ", not converged"
        return f"{self._model._headline()}, by {SPELLED[self.method]}{verdict}"

    def _parts(self) -> dict[str, Any]:
        names = ("model", "evidence", "method", "converged", "laws", "log_partition", "error", "iterations")
        return {name: getattr(self, f"_{name}") for name in names} | {"best": tuple(self._found())}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        model, best = parts["model"], Best(*parts["best"])
        if not isinstance(model, GraphicalModel) or not {parts["method"], best.method} <= set(SPELLED):
            raise InputError("it names no known model or method")
        sizes, states = model._variables.sizes, np.array(best.states, np.int64)
        flat = {
            key: as_floats(parts[key], key).copy() for key in ("evidence", "laws") if parts[key] is not None
        }
        if "evidence" not in flat or any(values.shape != (sizes.sum(),) for values in flat.values()):
            raise InputError("its answers do not match its model")
        if states.shape != sizes.shape or (states < 0).any() or (states >= sizes).any():
            raise InputError("its assignment does not match its model")
        checked: dict[str, Any] = {**parts, **flat, "best": best._replace(states=states)}
        return cls(**checked)
