"""A user's constraints on a fit, checked: zero patterns, the start, fixed parameters, priors and labels."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from markova.data.arrays import Flags, Floats, Integers, as_floats
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.data.matrices import as_law, as_square, dense
from markova.data.sequences import Sequences
from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.domains import checked
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan
from markova.hmm.scattered import Data

START_RULES = ("auto", "even", "free", "stationary")
_GROUPS = ("start", "transitions", "emissions")


def pattern(allowed: Any, states: Labels) -> Flags:
    """The possible moves: all, "left-to-right", a matrix of flags, or (from, to) pairs and staying."""
    size = len(states)
    if allowed is None:
        return np.ones((size, size), np.bool_)
    if isinstance(allowed, str):
        if allowed != "left-to-right":
            raise InputError(
                f"allowed must be 'left-to-right', a matrix or (from, to) pairs, not {quoted(allowed)}."
            )
        return np.eye(size, dtype=np.bool_) | np.eye(size, k=1, dtype=np.bool_)
    if isinstance(allowed, list | tuple | set) and all(
        isinstance(pair, tuple) and len(pair) == 2 for pair in allowed
    ):
        marks = np.eye(size, dtype=np.bool_)
        for source, target in allowed:
            marks[states.index(source), states.index(target)] = True
        return marks
    marks = dense(as_square(allowed, states, "allowed")[0]) > 0
    if not marks.any(axis=1).all():
        raise InputError(f"allowed leaves {quoted(states[marks.any(axis=1).argmin()])} nowhere to go.")
    return marks


def fixed_names(fixed: Any, emissions: Emissions) -> set[str]:
    """Which of "start", "transitions" and the emissions' parameters are fixed."""
    names: set[str] = set()
    for name in [fixed] if isinstance(fixed, str) else fixed:
        own = {key for key in emissions.domains if name in ("emissions", key, key.rpartition(".")[2])}
        if not own and name not in _GROUPS:
            raise InputError(
                f"Cannot fix {quoted(name)}. Choose from {listed([*_GROUPS, *emissions.domains], most=20)}."
            )
        names |= own or {name}
    return names


def with_values(emissions: Emissions, values: Mapping[str, Any]) -> Emissions:
    """The emissions with some parameters set by the user, by name."""
    changes = {}
    for name in values.keys() - set(_GROUPS):
        for key in fixed_names(name, emissions):
            shape, given = emissions._values[key].shape, as_floats(values[name], name)
            if given.shape not in ((), shape, shape[1:] if key in emissions.shared else ()):
                raise InputError(f"{name} must have the shape {shape}, not {given.shape}.")
            changes[key] = checked(np.broadcast_to(given, shape), name, emissions.domains[key])
    return emissions.replaced(changes)


def known_states(labels: Sequences, data: Sequences, states: Labels) -> Integers:
    """Each step's state, or -1. A table's rows are matched by their place in it."""
    codes = labels.encode(states)[0]
    if labels.single and labels.places is None and data.places is not None and len(codes) == data.steps:
        return codes[data.places]
    if not np.array_equal(labels.offsets, data.offsets) and not (labels.single and len(codes) == data.steps):
        if len(labels) != len(data):
            raise InputError(f"There are {len(data):,} sequences of data, but {len(labels):,} of labels.")
        first = int(np.argmax(labels.lengths != data.lengths))
        raise InputError(
            f"Sequence {first} has {data.lengths[first]:,} steps, but {labels.lengths[first]:,} labels."
        )
    return codes


def planned(
    parameters: Parameters, data: Data, states: Labels, start: str, fixed: set[str], prior: Any
) -> Plan:
    """The plan for EM. `start` is "fixed", "free" or "stationary"."""
    if start == "stationary" and parameters.moves.names:
        raise InputError("Transitions that depend on covariates have no stationary law to start from.")
    plan = Plan(start, "transitions" not in fixed)
    if prior is None:
        return plan
    priors = dict(prior) if isinstance(prior, Mapping) else dict.fromkeys(_GROUPS, prior)
    if unknown := priors.keys() - set(_GROUPS):
        raise InputError(f"prior has no part {quoted(unknown.pop())}. Its parts are {listed(_GROUPS)}.")
    size = len(states)
    if "start" in priors:
        plan = plan._replace(start_prior=_counts(priors["start"], (size,), "start") * (parameters.start > 0))
    if "transitions" in priors:
        counts = _counts(priors["transitions"], (size, size), "transitions")
        plan = plan._replace(move_prior=counts * (dense(parameters.moves.matrix()) > 0))
    if "emissions" in priors:
        plan = plan._replace(
            emission_prior=_imagined(priors["emissions"], parameters.emissions, data, states)
        )
    return plan


def start_of(start: Any, states: Labels) -> tuple[str, Floats | None]:
    """A rule for the start, or "fixed" and the user's own law."""
    if isinstance(start, str) and start in START_RULES:
        return start, None
    if isinstance(start, str) and start not in states:
        raise InputError(f"start must be {listed(START_RULES)}, a state or a law, not {quoted(start)}.")
    return "fixed", as_law(start, states)


def tolerance(tol: Any, data: Data) -> float:
    """By default a small fraction of what chance alone does to the log-likelihood, whatever the units."""
    if tol is None:
        return 1e-6 * data.steps**0.5
    if not isinstance(tol, Real) or not 0 <= float(tol) < np.inf:
        raise InputError(f"tol must be a number of 0 or more, not {quoted(tol)}.")
    return float(tol)


def typical(data: Data, emissions: Emissions) -> Floats:
    """Observations like all the data's. Where a column's rare values escape a sample, they are added."""
    x = data.sample()
    if len(x) == data.steps:
        return x
    lows, highs = np.fmin.reduce(x), np.fmax.reduce(x)
    rare = {int(at): data.distinct(int(at)) for at in np.flatnonzero(~(lows < highs)[: emissions.width])}
    added = np.tile(highs, (max(map(len, rare.values()), default=0), 1))
    for column, values in rare.items():
        added[:, column] = np.resize(values, len(added)) if len(values) else np.nan
    return np.vstack([x, added])


def _counts(given: Any, shape: tuple[int, ...], name: str) -> Floats:
    counts = as_floats(given, f"The prior of the {name}")
    if counts.shape not in ((), shape):
        raise InputError(
            f"The prior of the {name} must be one number or have the shape {shape}, not {counts.shape}."
        )
    return checked(np.broadcast_to(counts, shape), f"prior[{name!r}]", "nonnegative")


def _imagined(given: Any, emissions: Emissions, data: Data, states: Labels) -> tuple[Floats, Floats]:
    if isinstance(given, Mapping):  # each state's own imagined observations
        parts = [Observed.of(Sequences.of(values), emissions).x() for values in given.values()]
        owners = np.repeat([states.index(state) for state in given], [len(part) for part in parts])
        x, weights = np.vstack(parts), np.eye(len(states))[owners]
    else:
        x, shares = emissions.pseudo_observations(typical(data, emissions))
        weights = np.outer(shares, _counts(given, (len(states),), "emissions"))
    # A model's zeros are kept, with a prior or without.
    return x, weights * (emissions.scores(x) > -np.inf)
