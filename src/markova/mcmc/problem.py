"""What the chains share: the plan, which a saved file holds, and the user's functions, which it does not."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.errors import InputError
from markova.mcmc.adapters import Adapter
from markova.mcmc.bridge import Returns
from markova.mcmc.functions import Function
from markova.mcmc.layout import Layout
from markova.mcmc.methods import Gibbs, Hamiltonian, Step, own_function
from markova.mcmc.target import CENTRE, OUT, ROWS, SLOPE, VALUE, Target, X


@dataclass(frozen=True)
class Plan:
    """What is sampled, and how."""

    layout: Layout
    start: Floats  # on the user's scale, where the functions are tried out
    bounds: Floats
    steps: list[Step]
    powers: Floats  # of the density, at each temperature before warm-up spaces them
    warmup: int
    thin: int

    @cached_property
    def smooth(self) -> Flags:
        """Which coordinates one of our own steps moves continuously."""
        return self._moved([step for step in self.steps if own_function(step) is None]) & ~self.layout.whole

    @cached_property
    def sloped(self) -> Flags:
        """Which coordinates are moved by their gradient."""
        return self._moved([step for step in self.steps if isinstance(step, Hamiltonian)])

    @cached_property
    def mapped(self) -> Flags:
        """Which coordinates are transformed to respect their bounds."""
        return self.smooth & np.isfinite(self.bounds).any(axis=0)

    @cached_property
    def places(self) -> Integers:
        """The blocks of all steps, end to end. Kernels index faster without signs."""
        return np.concatenate([step.on for step in self.steps]).astype(np.uint64)

    @cached_property
    def wanted(self) -> int:
        """What the steps need to know of a point."""
        return SLOPE if self.sloped.any() else VALUE

    @property
    def name(self) -> str:
        """The method in words."""
        steps = " and ".join(dict.fromkeys(type(step).__name__ for step in self.steps))
        return steps if len(self.powers) == 1 else f"{steps} at {len(self.powers)} temperatures"

    def _moved(self, steps: list[Any]) -> Flags:
        flags = np.zeros(self.layout.size, np.bool_)
        for step in steps:
            flags[step.on] = True
        return flags


class Problem:
    """A plan with its functions and data. It can be pickled if they can."""

    def __init__(self, plan: Plan, log_density: Any, gradient: Any, data: tuple[Any, ...]) -> None:
        if not isinstance(data, tuple):
            raise InputError(
                f"data must be a tuple of arguments, not a {type(data).__name__}: write data=(y,)."
            )
        if log_density is None and (
            len(plan.powers) > 1 or not all(isinstance(s, Gibbs) for s in plan.steps)
        ):
            raise InputError(
                "log_density may be None only when every step is a Gibbs step, without tempering."
            )
        self.plan, self.data, layout = plan, data, plan.layout
        joint = gradient is True or isinstance(log_density, Adapter)
        self.functions: dict[int, Function] = {}  # by hook
        if log_density is not None:
            returns = Returns.NUMBER_AND_VECTOR if joint else Returns.NUMBER
            self.functions[0] = Function("log_density", log_density, returns, layout, layout.size)
        if not joint and plan.wanted == SLOPE:
            self.functions[1] = Function("gradient", gradient, Returns.VECTOR, layout, layout.size)
        for hook, step in enumerate(plan.steps, 2):
            if (function := own_function(step)) is not None:
                role = "conditional" if isinstance(step, Gibbs) else "proposal"
                name = f"The {role} for {layout.labels[step.on[0]]}"
                returns = Returns.VECTOR if getattr(step, "symmetric", True) else Returns.VECTOR_AND_NUMBER
                self.functions[hook] = Function(name, function, returns, layout, len(step.on), random=True)
        self.threadsafe = all(function.threadsafe for function in self.functions.values())
        self._description = np.vstack([plan.bounds, plan.mapped, layout.whole])

    def try_out(self) -> None:
        """Call each function once from Python, which compiles it and checks what it returns."""
        x = self.plan.start
        for function in self.functions.values():
            rest = (np.random.default_rng(0), *self.data) if function.random else self.data
            with np.errstate(all="ignore"):
                function.interpreted(x, np.empty(len(x)), rest)()

    @contextmanager
    def target(
        self, anchor: Floats | None = None, generator: np.random.Generator | None = None
    ) -> Iterator[Target]:
        """The target for one thread's use. An exception from inside learns at which point it was raised."""
        plan, size = self.plan, self.plan.layout.size
        table, hooks = apart(np.zeros((ROWS, size))), np.zeros((2 + len(plan.steps), 4), np.int64)
        table[:CENTRE] = self._description
        table[CENTRE:X] = 0 if anchor is None else anchor
        wholes, tallies = (apart(np.zeros(n, np.int64)) for n in (size if plan.layout.integers else 0, 2))
        with ExitStack() as stack, np.errstate(all="ignore"):
            for hook, function in self.functions.items():
                rest = (generator or np.random.default_rng(0), *self.data) if function.random else self.data
                hooks[hook] = function.hook(table[X], table[OUT], rest, stack)
            try:
                yield Target(hooks, table, np.flatnonzero(plan.mapped), wholes, tallies)
            except Exception as error:
                error.add_note(f"The sampler was at {plan.layout.described(table[X])}.")
                raise


def apart(array: Array) -> Array:
    """A copy that shares no cache line with anything that another thread writes."""
    room = np.empty(array.nbytes + 256, np.uint8)
    copied = np.ndarray(array.shape, array.dtype, room, 128)
    copied[...] = array
    return copied
