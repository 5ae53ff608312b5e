"""Choose among the methods by trying each with a budget."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.errors import ConvergenceError
from markova.data.matrices import dense
from markova.engines.graph import distances
from markova.engines.linear.balance import balanced_weights, normalised
from markova.engines.linear.factors import factorise
from markova.engines.linear.hubs import through_hubs
from markova.engines.linear.krylov import Krylov
from markova.engines.linear.sweeps import swept_law, swept_values
from markova.engines.linear.system import EPSILON, SMALL, TINY, Solution, System

_OUT_OF_RANGE = "Some states are left with a probability below 1e-290, which floating point cannot follow."


class _Methods(NamedTuple):
    """Each returns None where it gives up."""

    iterate: Callable[[int], Solution | None]  # takes its patience
    eliminate: Callable[[float], Solution | None]  # takes its budget
    by_hubs: Callable[[], Solution | None] = lambda: None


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

    if len(system) > SMALL and right.ndim == 1 and not left and right.min() > 0:
        with np.errstate(all="ignore"):
            if solution := swept_values(system, problems[:, 0].copy(), tolerance, 40):
                return solution

    def each(method: Callable[[Floats], Solution | None]) -> Solution | None:
        solved = []
        for problem in problems.T:
            if (solution := method(problem.copy())) is None:
                return None
            solved.append(solution)
        return Solution(*map(np.column_stack, zip(*solved, strict=True)))

    def on_hubs(small: System, gathered: Floats) -> Floats:
        return _first([_eliminated(small, gathered[:, None], left, inf)]).values[:, 0]

    def by_hubs(problem: Floats) -> Solution | None:
        gains, losses = (
            through_hubs(system, np.maximum(side * problem, 0), left, tolerance, on_hubs) for side in (1, -1)
        )
        return gains and losses and Solution(gains.values - losses.values, gains.error + losses.error)

    methods = _Methods(
        lambda patience: each(partial(Krylov(system, left, patience).solve, tolerance=tolerance)),
        partial(_eliminated, system, problems, left),
        lambda: each(by_hubs),
    )
    values, error = _first(_attempts(system, methods, problems.shape[1]))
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
        methods = _Methods(iterate, partial(_eliminated, system, right.reshape(-1, 1), False))
        return _first(_attempts(system, methods, 1)).values.ravel() if right.any() else 0.0 * right
    except ConvergenceError:
        return np.zeros(len(right))


def stationary(matrix: Matrix, *, within: Integers | None = None, tolerance: float = 1e-10) -> Solution:
    """The law x with xP = x, or xQ = 0, of an irreducible chain or of the closed class `within`."""
    # The first two methods pass over the diagonal themselves, which spares a large chain the copy.
    whole = within is None and sparse.issparse(matrix) and matrix.shape[0] > SMALL
    moves = matrix if whole else System.of(matrix, within).moves
    if sparse.issparse(moves) and (weights := balanced_weights(moves, 1e-12)) is not None:
        law = normalised(*weights)
        return Solution(law, _rounding(len(law)) * law)
    pinned, size = 0, moves.shape[0]
    if size > SMALL:
        solution, pinned = swept_law(moves, 200 if sparse.issparse(moves) else size // 25)
        if solution is not None:
            return solution
    system = System.of(moves) if whole else System(moves, np.zeros(size))

    def iterate(patience: int) -> Solution | None:
        """The visits to every other state between two to the pinned one."""
        others = np.delete(np.arange(len(system)), pinned)
        entry = dense(system.moves[[pinned]])[0, others]
        visits = Krylov(System.of(system.moves, others), True, patience).solve(entry, tolerance / 2)
        if visits is None:
            return None
        law = np.insert(visits.values, pinned, 1.0)
        law /= law.sum()
        return Solution(law, tolerance * law)

    def by_hubs() -> Solution | None:
        def on_hubs(small: System, _: Floats) -> Floats:
            return _first([_eliminated_law(small, inf)]).values

        found = through_hubs(system, np.zeros(size), True, tolerance / 2, on_hubs)
        return found and Solution(found.values / found.values.sum(), 2 * found.error / found.values.sum())

    methods = _Methods(iterate, partial(_eliminated_law, system), by_hubs)
    return _first(_attempts(system, methods, problems=inf))  # the sweeps have had the quick try


def _attempts(system: System, methods: _Methods, problems: float) -> Iterator[Solution | None]:
    if len(system) > SMALL and problems <= (4 if system.is_sparse else len(system) // 500):
        yield methods.iterate(12 if system.is_sparse else 6)
    if tangled := _is_tangled(system):
        yield methods.by_hubs()
        yield methods.iterate(100)
    yield methods.eliminate(1e9 + 2e4 * system.moves.size)
    if system.is_sparse and not tangled:
        yield methods.by_hubs()
    yield methods.iterate(1000)
    yield methods.eliminate(inf)


def _is_tangled(system: System) -> bool:
    """Whether the graph is like a random one, with no small cuts. Elimination would take long to give up."""
    if not system.is_sparse or len(system) < 5000 or system.moves.size < 2.5 * len(system):
        return False
    depths = distances(system.moves.indptr, system.moves.indices, np.array([len(system) // 2]))
    return bool(np.bincount(depths[depths >= 0]).max() > 10 * np.sqrt(len(system)))


def _first(attempts: Iterable[Solution | None]) -> Solution:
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
    if not factors.diagonal.min() >= TINY:
        raise ConvergenceError(_OUT_OF_RANGE)
    values = factors.solve(problems, left)
    sizes = values if problems.min() >= 0 else factors.solve(np.abs(problems), left)
    if not np.isfinite(sizes).all():
        raise ConvergenceError("The answer is above 1e308, the largest floating-point number.")
    return Solution(values, _rounding(len(system)) * sizes)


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
    if best is None or depth < TINY:
        raise ConvergenceError(_OUT_OF_RANGE)
    law = normalised(*best)
    return Solution(law, _rounding(len(system)) * law)


def _rounding(size: int) -> float:
    return 4 * size * EPSILON
