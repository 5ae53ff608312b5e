"""Log-densities written in PyTorch or JAX, with their own gradients, in double precision."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError
from markova.mcmc.layout import Layout

Flat = Callable[[Floats], tuple[Any, Any]]


class Adapter(ABC):
    """A log-density that another library differentiates."""

    def __init__(self, log_density: Callable[..., Any]) -> None:
        self.log_density = log_density

    @abstractmethod
    def bound(self, layout: Layout, data: tuple[Any, ...]) -> Flat:
        """A function from the flat vector to the value and the gradient."""


def from_torch(log_density: Callable[..., Any]) -> Adapter:
    """For `sample`: a function of float64 tensors. Arrays in `data` become tensors too."""
    return _Torch(log_density)


def from_jax(log_density: Callable[..., Any]) -> Adapter:
    """For `sample`: a function that JAX can trace. It is compiled once for each shape of `data`."""
    return _Jax(log_density)


class _Torch(Adapter):
    def bound(self, layout: Layout, data: tuple[Any, ...]) -> Flat:
        import torch

        def converted(item: Any) -> Any:
            item = torch.tensor(item) if isinstance(item, np.ndarray) else item
            return item.double() if isinstance(item, torch.Tensor) and item.is_floating_point() else item

        tensors = tuple(map(converted, data))

        def evaluate(flat: Floats) -> tuple[Any, Any]:
            with torch.enable_grad():
                x = torch.from_numpy(flat).requires_grad_()
                value = self.log_density(layout.unpacked(x, torch.Tensor.long), *tensors)
            if not isinstance(value, torch.Tensor) or value.numel() != 1 or not value.requires_grad:
                return value, np.zeros(len(flat))  # such as a plain -inf
            return value.item(), torch.autograd.grad(value, x)[0].numpy()

        return evaluate


class _Jax(Adapter):
    def bound(self, layout: Layout, data: tuple[Any, ...]) -> Flat:
        import jax

        traced = _traced(self.log_density, layout)
        with jax.enable_x64():
            arrays = jax.device_put(data)

        def evaluate(flat: Floats) -> tuple[Any, Any]:
            with jax.enable_x64():
                both = np.asarray(traced(flat, arrays))
            return both[0], both[1:]

        return evaluate


@lru_cache(maxsize=32)
def _traced(log_density: Callable[..., Any], layout: Layout) -> Any:
    import jax

    def value(flat: Any, data: tuple[Any, ...]) -> Any:
        result = jax.numpy.asarray(log_density(layout.unpacked(flat), *data))
        if result.size != 1:
            raise InputError(f"log_density must return one number, not an array of shape {result.shape}.")
        return result.reshape(())

    # One array comes back, since each transfer costs more than a small model does.
    return jax.jit(lambda flat, data: jax.numpy.append(*jax.value_and_grad(value)(flat, data)))
