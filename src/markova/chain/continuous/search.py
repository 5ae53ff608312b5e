"""The maximum of a likelihood, and how well the data pins each coefficient down."""

from typing import NamedTuple

import numpy as np

from markova.chain.continuous.likelihoods import Likelihood
from markova.data.arrays import Flags, Floats
from markova.data.progress import progress

_ITERATIONS = 500
_GAIN = 1e-12  # of log-likelihood for each unit of it, below which a step is not worth taking
_LONGEST = 2.0  # a step multiplies no rate by more than e to this


class Maximum(NamedTuple):
    """Where a search ended."""

    coefficients: Floats
    covariance: Floats  # of the free coefficients, in the directions that the data informs
    vague: Flags  # which of them move along a direction that it does not
    history: tuple[float, ...]
    converged: bool


def maximise(likelihood: Likelihood, start: Floats, free: Flags) -> Maximum:
    """BFGS from the outer-product information, then Newton steps with the observed information."""

    def placed(point: Floats) -> Floats:
        coefficients = start.copy()
        coefficients[free] = point
        return coefficients

    def evaluate(point: Floats) -> tuple[float, Floats]:
        value, gradient = likelihood(placed(point))
        return value, gradient[free]

    point = start[free]
    value, gradient = evaluate(point)
    information = likelihood.information(start)[np.ix_(free.ravel(), free.ravel())]
    inverse = np.linalg.inv(
        information + (1e-4 * np.trace(information) / len(point) + 1e-12) * np.eye(len(point))
    )
    history, small = [value], _GAIN * (abs(value) + 1)
    with progress("Fitting rates") as advance:
        for _ in range(4):
            while len(history) <= _ITERATIONS and gradient @ (step := inverse @ gradient) > small:
                step *= min(1, _LONGEST / np.abs(step).max())
                for _ in range(30):
                    higher, slope = evaluate(point + step)
                    if higher > value + 1e-4 * (gradient @ step) and np.isfinite(slope).all():
                        break
                    step /= 2
                else:
                    break
                inverse = _updated(inverse, step, gradient - slope)
                point, value, gradient = point + step, higher, slope
                history.append(value)
                advance(note=f"log-likelihood {value:,.4f}")
            # The gradient is exact, so its differences give the Hessian to about six digits.
            observed = (
                np.array([gradient - evaluate(point + step)[1] for step in 1e-6 * np.eye(len(point))]) / 1e-6
            )
            curvatures, directions = np.linalg.eigh((observed + observed.T) / 2)
            floor = 1e-7 * max(curvatures.max(), 1e-6)
            inverse = directions / np.maximum(np.abs(curvatures), floor) @ directions.T
            converged = gradient @ inverse @ gradient <= 1e3 * small and curvatures.min() > -1e3 * floor
            if converged or len(history) > _ITERATIONS:
                break
    firm = curvatures > floor
    covariance = directions[:, firm] / curvatures[firm] @ directions[:, firm].T
    vague = (directions[:, ~firm] ** 2).sum(axis=1) > 1e-3
    return Maximum(placed(point), covariance, vague, tuple(history), bool(converged))


def _updated(inverse: Floats, step: Floats, fall: Floats) -> Floats:
    """The BFGS update of the inverse information, from a step and the fall of the gradient along it."""
    if step @ fall <= 1e-10 * np.linalg.norm(step) * np.linalg.norm(fall):
        return inverse * 2  # the likelihood does not bend down here, so longer steps will do
    turn = np.eye(len(step)) - np.outer(step, fall) / (step @ fall)
    return turn @ inverse @ turn.T + np.outer(step, step) / (step @ fall)
