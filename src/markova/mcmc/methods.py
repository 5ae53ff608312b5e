"""The samplers that a user can choose and combine.

Each takes `on`, the block that it moves: a name, a position, a slice or a list of them. Without `on`, it
moves all that no other step in the list claims.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from markova.data.arrays import Integers, as_count, as_fraction
from markova.data.errors import InputError, listed, quoted
from markova.mcmc.layout import Layout

_METRICS = ("auto", "diagonal", "dense", "low-rank")
_LARGEST_ENSEMBLE = 30  # beyond this many coordinates, slices need fewer evaluations to warm up


@dataclass(frozen=True, kw_only=True)
class Step:
    """An update of a block of coordinates that leaves the target invariant."""

    on: Any = None


@dataclass(frozen=True, kw_only=True)
class Hamiltonian(Step):
    """What HMC and NUTS share. Warm-up raises `acceptance` where it meets sharp curvature."""

    metric: str = "auto"
    acceptance: float = 0.8

    def __post_init__(self) -> None:
        if self.metric not in _METRICS:
            raise InputError(f"metric must be one of {listed(_METRICS)}, not {quoted(self.metric)}.")
        as_fraction(self.acceptance, "acceptance")


@dataclass(frozen=True, kw_only=True)
class NUTS(Hamiltonian):
    """The multinomial no-U-turn sampler, whose path doubles at most `depth` times."""

    depth: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if as_count(self.depth, "depth", 1) > 20:
            raise InputError(f"depth must be 20 or less, not {self.depth}: the path has 2**depth steps.")


@dataclass(frozen=True, kw_only=True)
class HMC(Hamiltonian):
    """Hamiltonian Monte Carlo with so many leapfrog `steps`, by default about a quarter of an orbit."""

    steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.steps is not None:
            as_count(self.steps, "steps", 1)


@dataclass(frozen=True)
class Metropolis(Step):
    """An adaptive random walk, or Metropolis-Hastings with the user's `proposal(x, rng, *data)`.

    A proposal returns the block's new values. Unless it is `symmetric`, it returns them together with
    log q(old | new) - log q(new | old).
    """

    proposal: Callable[..., Any] | None = None
    _: KW_ONLY
    symmetric: bool | None = None

    def __post_init__(self) -> None:
        if self.proposal is not None and self.symmetric is None:
            raise InputError(
                "Say whether the proposal is symmetric. With symmetric=False it returns the new values "
                "and log q(old | new) - log q(new | old)."
            )


@dataclass(frozen=True)
class Gibbs(Step):
    """`conditional(x, rng, *data)` draws the block's new values, given all the others."""

    conditional: Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Slice(Step):
    """Slice sampling with stepping out, along the axes of the covariance that warm-up finds."""


@dataclass(frozen=True, kw_only=True)
class Ensemble(Step):
    """Differential evolution: jumps along differences within an ensemble of the chain's warm-up states."""


@dataclass(frozen=True)
class Tempering:
    """Parallel tempering over any `method`, with the density raised to powers from 1 down to `hottest`."""

    method: Any = "auto"
    _: KW_ONLY
    temperatures: int | None = None
    hottest: float = 1e-3

    def __post_init__(self) -> None:
        as_fraction(self.hottest, "hottest")
        if self.temperatures is not None:
            as_count(self.temperatures, "temperatures", 2)


Method: TypeAlias = str | Step | Tempering | list[Any] | tuple[Any, ...]

STEPS: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (NUTS, HMC, Metropolis, Gibbs, Slice, Ensemble)
}


def own_function(step: Step) -> Callable[..., Any] | None:
    """The user's proposal or conditional, if the step has one."""
    return getattr(step, "proposal", None) or getattr(step, "conditional", None)


def resolved(method: Method, layout: Layout, has_gradient: bool) -> tuple[list[Step], Tempering | None]:
    """The steps of a sweep, each with its coordinates as `on`, and the tempering over them."""
    if isinstance(method, str) and method.casefold() == "tempering":
        method = Tempering()
    tempering = method if isinstance(method, Tempering) else None
    inner = tempering.method if tempering else method
    given: list[Any] = list(inner) if isinstance(inner, list | tuple) else [inner]
    unclaimed = np.ones(layout.size, np.bool_)
    for step in given:
        if getattr(step, "on", None) is not None:
            unclaimed[layout.places(step.on)] = False
    rest, steps = np.flatnonzero(unclaimed), []
    for step in given:
        steps += _placed(step, rest, layout, has_gradient)
    for step in steps:
        unclaimed[step.on] = False
    if unclaimed.any():
        idle = listed([layout.labels[place] for place in np.flatnonzero(unclaimed)])
        raise InputError(f'No step moves {idle}. Add one, or "auto", to the method\'s list.')
    return steps, tempering


def _placed(step: Any, rest: Integers, layout: Layout, has_gradient: bool) -> list[Step]:
    if isinstance(step, str) and step.casefold() == "auto":
        smooth, integers = rest[~layout.whole[rest]], rest[layout.whole[rest]]
        best = NUTS if has_gradient else Ensemble if len(smooth) <= _LARGEST_ENSEMBLE else Slice
        return [one for one in (best(on=smooth), Metropolis(on=integers)) if len(one.on)]
    if isinstance(step, str) and step.casefold() in STEPS.keys() - {"gibbs"}:
        step = STEPS[step.casefold()]()
    if not isinstance(step, Step):
        raise InputError(
            'method must be "auto", "nuts", "hmc", "metropolis", "slice", "ensemble", "tempering", a step '
            f"such as mk.mcmc.Gibbs(conditional), or a list of steps, not {quoted(step)}."
        )
    name, places = type(step).__name__, rest if step.on is None else layout.places(step.on)
    if not 0 < len(places) == len(np.unique(places)):
        raise InputError(f"The block of {name} must hold one coordinate or more, each once. Check its on=.")
    if isinstance(step, Hamiltonian) and not has_gradient:
        raise InputError(f'{name} needs a gradient. Give gradient=, or use method="auto".')
    whole = layout.whole[places]
    if own_function(step) is not None or not whole.any():
        return [replace(step, on=places)]
    if not isinstance(step, Metropolis):
        label = layout.labels[places[whole][0]]
        raise InputError(f'{name} cannot move the integer {label}. Use Metropolis, Gibbs or "auto" for it.')
    return [replace(step, on=part) for part in (places[~whole], places[whole]) if len(part)]
