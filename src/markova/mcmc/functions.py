"""The user's functions, plain or compiled, made ready for the sampler, with their results checked."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba.extending import is_jitted

from markova.data.arrays import Floats, as_floats
from markova.data.errors import InputError, counted, listed, quoted
from markova.mcmc import bridge
from markova.mcmc.adapters import Adapter
from markova.mcmc.bridge import Returns
from markova.mcmc.layout import Layout


@dataclass
class Function:
    """One function of `x` and further arguments."""

    name: str  # as messages call it
    call: Any
    returns: Returns
    layout: Layout
    size: int  # of the vector that it returns
    random: bool = False  # whether a generator comes before the data
    _code: tuple[int, int] | None = field(default=None, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_code": None}  # addresses mean nothing to another process

    def __post_init__(self) -> None:
        if not callable(self.call) and not isinstance(self.call, Adapter):
            raise InputError(f"{self.name} must be a function, not {quoted(self.call)}.")

    @property
    def compiled(self) -> bool:
        """Whether it runs without the interpreter."""
        return is_jitted(self.call) and not self.call.targetoptions.get("forceobj")

    @property
    def threadsafe(self) -> bool:
        """Whether chains may call it at once. Numba's own thread pool can abort if they do."""
        return self.compiled and not self.call.targetoptions.get("parallel")

    def hook(self, x: Floats, out: Floats, rest: tuple[Any, ...], stack: ExitStack) -> list[int]:
        """Its row of addresses, which are valid until `stack` closes."""
        if not self.compiled:
            interpreted = self.interpreted(x, out, rest)
            stack.callback(id, interpreted)  # keeps it alive
            return [0, id(interpreted), 0, 0]
        sizes = np.array([self.size, *(n for one in self.layout.fields for n in (one.start, *one.shape))])
        stack.callback(id, sizes)
        if self._code is None:
            self._code = bridge.addresses(
                self.call, self.layout.unpacked(np.zeros(len(x))), rest, self.returns
            )
        return [*self._code, stack.enter_context(bridge.held(rest)), sizes.ctypes.data]

    def interpreted(self, x: Floats, out: Floats, rest: tuple[Any, ...]) -> Callable[[], float]:
        """A call at the point in `x`, which writes its vector to `out` and returns its number."""
        call, layout, room, copy = self.call, self.layout, out[: self.size], x.copy
        argument: Callable[[], Any] = copy  # the function may keep or change what it gets
        if isinstance(call, Adapter):
            call, rest = call.bound(layout, rest), ()
        elif layout.named or layout.integers or not layout.shapes[0]:
            argument = lambda: layout.unpacked(copy())  # noqa: E731

        def number() -> float:
            value = call(argument(), *rest)
            return value if isinstance(value, float) else self._number(value)

        def vector() -> float:
            room[:] = self._vector(call(argument(), *rest))
            return 0.0

        def pair() -> float:
            both = call(argument(), *rest)
            if not isinstance(both, tuple) or len(both) != 2:
                expected = "(value, gradient)" if number_first else "(new values, log ratio)"
                raise InputError(f"{self.name} must return the pair {expected}, not {quoted(both)}.")
            value, values = both if number_first else both[::-1]
            room[:] = self._vector(values)
            return value if isinstance(value, float) else self._number(value)

        number_first = self.returns is Returns.NUMBER_AND_VECTOR
        return {Returns.NUMBER: number, Returns.VECTOR: vector}.get(self.returns, pair)

    def _number(self, value: Any) -> float:
        if value is None or isinstance(value, tuple | str):
            hint = " If it returns its gradient too, say gradient=True." if isinstance(value, tuple) else ""
            raise InputError(f"{self.name} must return one number, not {quoted(value)}.{hint}")
        array = as_floats(value, f"The result of {self.name}")
        if array.size != 1:
            raise InputError(f"{self.name} must return one number, not an array of shape {array.shape}.")
        return array.item()

    def _vector(self, values: Any) -> Floats:
        if type(values) is np.ndarray and values.shape == (self.size,) and values.dtype.kind != "c":
            return values
        if values is None:
            raise InputError(f"{self.name} must return {counted(self.size, 'number')}, not None.")
        names = self.layout.names
        if isinstance(values, Mapping) and not self.random:
            if set(values) != set(names):
                raise InputError(f"The gradient names {listed(list(values))}, not {listed(names)}.")
            values = [values[name] for name in names]
        parts = values if isinstance(values, tuple | list) and values else [values]
        flat = np.concatenate([as_floats(part, f"The result of {self.name}").ravel() for part in parts])
        if len(flat) != self.size:
            raise InputError(f"{self.name} must return {counted(self.size, 'number')}, not {len(flat):,}.")
        return flat
