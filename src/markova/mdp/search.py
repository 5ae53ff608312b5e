"""When a search for the optimum stops, and what it hands back."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from markova.data.arrays import Floats, Integers
from markova.data.errors import ConvergenceError, InputError, counted
from markova.data.progress import Advance
from markova.mdp.methods import Method

DEFAULT_TOLERANCE = 1e-6
MOST_ITERATIONS = 100_000


class Optimum(NamedTuple):
    """`values`, the best possible values and those of `policy` (a pair a state) lie within `error`."""

    values: Floats
    policy: Integers
    error: float


class Unbounded(InputError):
    """A total reward that has no finite value. The model puts the name of `state` into the message."""

    def __init__(self, state: int, sign: int) -> None:
        super().__init__(f"The total reward from the state at position {state} has no finite value.")
        self.state, self.sign = state, sign  # the sign of the long-run reward; 0 for rewards that cancel


@dataclass
class Search:
    """The method, the tolerance and the iteration limit of one call, and the errors that it has seen."""

    method: Method
    tol: float
    strict: bool = True  # otherwise a relative error will do where rounding rules out `tol`
    limit: int = MOST_ITERATIONS
    advance: Advance | None = None
    history: list[float] = field(default_factory=list)
    used: str = ""  # the solver that finished

    def count(self, error: float) -> None:
        """Record an iteration, after which the best proven bound is `error`."""
        if len(self.history) >= self.limit:
            best = min(self.history)
            reached = f"an error of {best:.3g}" if best < math.inf else "no bound"
            raise ConvergenceError(
                f"{counted(self.limit, 'iteration')} reached {reached}, where tol is {self.tol:.3g}. "
                'Allow more iterations, or try method="auto" or "policy_iteration".'
            )
        self.history.append(error)
        if self.advance:
            self.advance(1, f"error {error:.1e}" if error < math.inf else "")

    def allowed(self, size: float) -> float:
        """The largest error to accept on values of this `size`, where rounding rules out `tol`."""
        return self.tol if self.strict else max(self.tol, DEFAULT_TOLERANCE * size)

    def settle(self, error: float, size: float) -> None:
        """Accept `error` on values of this `size`, as rounding allows no better, or else raise."""
        if not error <= self.allowed(size):
            reached = f"no error below {error:.3g}" if error < math.inf else "no bound on the error"
            raise ConvergenceError(
                f"With values as large as {size:.3g}, and as many steps as count here, rounding lets "
                f"{reached} be proven, where tol is {self.tol:.3g}. Raise tol, or lower the discount."
            )
