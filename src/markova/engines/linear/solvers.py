"""Choose among the methods by trying each with a budget."""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.errors import ConvergenceError
from markova.data.matrices import dense
from markova.engines.linear.balance import balanced_weights, normalised
from markova.engines.linear.factors import factorise
from markova.engines.linear.iteration import Krylov, power_iteration
from markova.engines.linear.system import EPSILON, SMALL, Solution, System

_LEAST_PIVOT = 1e-290  # below this, underflow has eaten a pivot's digits
_OUT_OF_RANGE = "Some states are left with a probability below 1e-290, which floating point cannot follow."


def solve(
    matrix: Matrix,
    right: Floats,
    *,
    discount: float = 1.0,
    within: Integers | None = None,
    leak: Floats | None = None,
    left: bool = False,
    tolerance: float = 1e-10,
) -> Solution:
    """Solve (I - discount * P) x = right, or with `left` x (I - discount * P) = right.

    Args:
        matrix: Transition probabilities, dense or CSR. The diagonal is never read: each row is taken to
            sum to 1. So a matrix of rates serves too, and gives -Qx = right.
        right: A value a state, or a column of them for each of several problems.
        within: The rising positions of the states to solve for, to which `right` and `leak` then refer.
            Moves to other states end the walk. It must be able to end from every state.
        leak: What each row lacks to sum to 1, if it does.
        tolerance: The error allowed: relative to each value if `right` has no negative entry, and to the
            largest value otherwise. Iteration proves its bound. Elimination is exact but for rounding,
            which it estimates.
    """
    system = System.of(matrix, within, discount, leak)
    if len(system) == 0:
        return Solution(np.zeros(right.shape), np.zeros(right.shape))
    problems = np.asarray(right, np.float64).reshape(len(system), -1)

    def iterate(patience: int) -> Solution | None:
        krylov, solved = Krylov(system, left, patience), []
        for problem in problems.T:
            if (solution := krylov.solve(problem.copy(), tolerance)) is None:
                return None
            solved.append(solution)
        return Solution(*map(np.column_stack, zip(*solved, strict=True)))

    eliminate = partial(_eliminated, system, problems, left)
    values, error = _first(_attempts(system, iterate, eliminate, problems.shape[1]))
    return Solution(values.reshape(right.shape), error.reshape(right.shape))


def estimate(
    matrix: Matrix, right: Floats, *, discount: float = 1.0, leak: Floats | None = None, goal: float = 1e-10
) -> Floats:
    """`solve` for one problem without the proof, for callers that bound the error themselves.

    It aims at residuals below `goal` times the largest of `right`. If every method fails, it returns zeros.
    """
    system = System.of(matrix, None, discount, leak)

    def iterate(patience: int) -> Solution | None:
        values = Krylov(system, False, patience).estimate(right, goal)
        return None if values is None else Solution(values, np.full(len(values), inf))

    try:
        eliminate = partial(_eliminated, system, right.reshape(-1, 1), False)
        return _first(_attempts(system, iterate, eliminate, 1)).values.ravel() if right.any() else 0.0 * right
    except ConvergenceError:
        return np.zeros(len(right))


def stationary(matrix: Matrix, *, within: Integers | None = None, tolerance: float = 1e-10) -> Solution:
    """The law x with xP = x, or xQ = 0, of an irreducible chain or of the closed class `within`."""
    system = System.of(matrix, within)
    if system.is_sparse and (weights := balanced_weights(system.moves, 1e-12)) is not None:
        law = normalised(*weights)
        return Solution(law, _rounding(system) * law)
    pinned = None
    if len(system) > SMALL:
        solution, pinned = power_iteration(system, 400 if system.is_sparse else len(system) // 25)
        if solution is not None:
            return solution

    def iterate(patience: int) -> Solution | None:
        """The visits to every other state between two to the pinned one."""
        assert pinned is not None
        others = np.delete(np.arange(len(system)), pinned)
        entry = dense(system.moves[[pinned]])[0, others]
        visits = Krylov(System.of(system.moves, others), True, patience).solve(entry, tolerance / 2)
        if visits is None:
            return None
        law = np.insert(visits.values, pinned, 1.0)
        law /= law.sum()
        return Solution(law, tolerance * law)

    # Power iteration has had the quick try.
    return _first(_attempts(system, iterate, lambda budget: _eliminated_law(system, budget), problems=inf))


def _attempts(
    system: System,
    iterate: Callable[[int], Solution | None],
    eliminate: Callable[[float], Solution | None],
    problems: float,
) -> Iterator[Solution | None]:
    if len(system) > SMALL and problems <= (4 if system.is_sparse else len(system) // 500):
        yield iterate(12 if system.is_sparse else 6)
    yield eliminate(1e9 + 2e4 * system.moves.size)
    yield iterate(1000)
    yield eliminate(inf)


def _first(attempts: Iterator[Solution | None]) -> Solution:
    with np.errstate(all="ignore"):  # a failing attempt may overflow on its way
        for solution in attempts:
            if solution is not None:
                return solution
    raise ConvergenceError(
        "The chain mixes too slowly for iteration to prove an answer, and elimination would need more than "
        "4 GiB. Lump states together, or analyse its nearly closed parts one by one."
    )


def _eliminated(system: System, problems: Floats, left: bool, budget: float) -> Solution | None:
    if (factors := factorise(system, budget)) is None:
        return None
    if not factors.diagonal.min() >= _LEAST_PIVOT:
        raise ConvergenceError(_OUT_OF_RANGE)
    values = factors.solve(problems, left)
    sizes = values if problems.min() >= 0 else factors.solve(np.abs(problems), left)
    if not np.isfinite(sizes).all():
        raise ConvergenceError("The answer is above 1e308, the largest floating-point number.")
    return Solution(values, _rounding(system) * sizes)


def _eliminated_law(system: System, budget: float) -> Solution | None:
    """A tiny pivot marks a deep well, whose inflow may underflow. It is harmless as the last state."""
    last, best, depth = len(system) - 1, None, 0.0
    for _ in range(3):
        if (factors := factorise(system, budget, last)) is None:
            return None
        pivots = factors.diagonal / system.outflow
        pivots[last] = 1
        last = int(np.argmin(pivots))
        if pivots[last] > depth:
            best, depth = factors.null_vector(), pivots[last]
        if depth > 1e-100:
            break
    if best is None or depth < _LEAST_PIVOT:
        raise ConvergenceError(_OUT_OF_RANGE)
    law = normalised(*best)
    return Solution(law, _rounding(system) * law)


def _rounding(system: System) -> float:
    return 4 * len(system) * EPSILON
