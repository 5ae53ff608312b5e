"""Standard errors from the curvature of the log-likelihood at its maximum, and the delta method.

The curvature is found by differences, in coordinates that are unconstrained, with a step in each that
lowers the log-likelihood by about as much. So it serves every family of emissions, in any units.
"""

from collections.abc import Callable
from itertools import accumulate, combinations

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError
from markova.data.matrices import dense
from markova.data.progress import progress
from markova.hmm.emissions.domains import Rebuild, dimension, rebuilder
from markova.hmm.moves import Constant, Driven
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.stationary_start import stationary_law

MOST_PARAMETERS = 500
_DROP = 1e-4  # of the log-likelihood, over one step: about a hundredth of a standard error
_EDGE = 0.02  # a coordinate that one unit changes the log-likelihood less than this is at a boundary


def named(parameters: Parameters) -> dict[str, Floats]:
    """Every parameter, with a row a state."""
    start, moves, emissions = parameters
    effects = dict(zip(moves.names, moves.effects, strict=True)) if isinstance(moves, Driven) else {}
    chain = {"start": start, "transitions": dense(moves.matrix())}
    return chain | {f"effect of {name}": values for name, values in effects.items()} | emissions._values


def standard_errors(parameters: Parameters, data: Observed, start: str, fixed: set[str]) -> dict[str, Floats]:
    """Shaped as `named`. NaN for what is fixed, or lies on the edge of its range and is held there."""
    size, bounded, rebuild = _coordinates(parameters, start, fixed)
    if size > MOST_PARAMETERS:
        raise InputError(
            f"Standard errors take at most {MOST_PARAMETERS} free parameters, and this model has {size:,}."
        )
    with data.possible():
        top = parameters.log_likelihood(data)
    if top == -np.inf:
        raise InputError("The model gives this data probability 0. Pass the data that it was fitted to.")

    def drop(change: Floats) -> float:
        """Half of change' H change, up to terms of fourth order."""
        return top - (rebuild(change).log_likelihood(data) + rebuild(-change).log_likelihood(data)) / 2

    goal = max(_DROP, 1e-9 * abs(top))
    found = [
        _step(drop, unit, goal, 1.0 if edged else 1e100)
        for unit, edged in zip(np.eye(size), bounded, strict=True)
    ]
    steps = [step for step in found if step is not None]
    drops = [drop(step) for step in steps]
    curvature = np.diag(2 * np.array(drops))
    with progress("Standard errors", len(steps) * (len(steps) - 1) / 2) as advance:
        for i, j in combinations(range(len(steps)), 2):
            curvature[i, j] = curvature[j, i] = drop(steps[i] + steps[j]) - drops[i] - drops[j]
            advance()
    try:
        root = np.linalg.cholesky(curvature)
    except np.linalg.LinAlgError:
        raise InputError(
            "This data's likelihood has no strict maximum at these parameters. Pass the data that the "
            "model was fitted to; if you did, it has more states or parameters than the data can tell apart."
        ) from None
    ends = [(named(rebuild(step)), named(rebuild(-step))) for step in steps]
    errors = {}
    for name, values in named(parameters).items():
        slopes = np.array([(up[name] - down[name]).ravel() / 2 for up, down in ends]).reshape(
            len(steps), values.size
        )
        own = np.linalg.norm(np.linalg.solve(root, slopes), axis=0).reshape(values.shape)
        errors[name] = np.where(own > 1e-12 * np.abs(values), own, np.nan)
        if name in ("start", "transitions") or parameters.emissions.domains.get(name) in (
            "simplex",
            "probability",
        ):
            errors[name][np.minimum(values, 1 - values) * data.steps < _EDGE] = np.nan
    return errors


def _step(drop: Callable[[Floats], float], unit: Floats, goal: float, longest: float) -> Floats | None:
    """The step along `unit` that costs about `goal`; None if the log-likelihood is flat that way."""
    length = 1e-3
    for _ in range(60):
        with np.errstate(all="ignore"):
            lost = drop(length * unit)
        if goal / 3 < lost < 3 * goal:
            return length * unit if longest > 1 or lost / length**2 > _EDGE / 2 else None
        if length >= longest and lost < goal:
            return None
        length = min(
            length * (np.clip(np.sqrt(goal / max(lost, 1e-300)), 1e-3, 1e3) if lost == lost else 1e-3),
            longest,
        )
    return None


def _coordinates(
    parameters: Parameters, start: str, fixed: set[str]
) -> tuple[int, list[bool], Callable[[Floats], Parameters]]:
    """How many there are, which are logarithms, and the parameters at any offset from these."""
    law, moves, emissions = parameters
    parts = {
        name: (values, emissions.domains[name])
        for name, values in emissions.free().items()
        if name not in fixed
    }
    if start == "free":
        parts["start"] = law[None], "simplex"
    if "transitions" not in fixed:
        parts["transitions"] = dense(moves.matrix()), "simplex"
        if isinstance(moves, Driven):
            parts["effects"] = moves.effects[:, moves.free()], "real"
    sizes = [dimension(*part) for part in parts.values()]
    makers: dict[str, Rebuild] = {name: rebuilder(*part) for name, part in parts.items()}

    def rebuild(change: Floats) -> Parameters:
        pieces = np.split(change, list(accumulate(sizes))[:-1])
        new = {name: make(piece) for (name, make), piece in zip(makers.items(), pieces, strict=False)}
        matrix = new.pop("transitions", dense(moves.matrix()))
        first = stationary_law(matrix) if start == "stationary" else new.pop("start", law[None])[0]
        moved = (
            moves._replace(base=matrix, effects=moves.effects.copy())
            if isinstance(moves, Driven)
            else Constant.of(matrix)
        )
        if isinstance(moved, Driven) and "effects" in new:
            moved.effects[:, moved.free()] = new.pop("effects")
        whole = {
            name: np.broadcast_to(values, emissions._values[name].shape).copy()
            for name, values in new.items()
        }
        return Parameters(first, moved, emissions.replaced(whole))

    return sum(sizes), np.repeat([domain != "real" for _, domain in parts.values()], sizes).tolist(), rebuild
