"""Numbers and arrays at the door, and the array types that every layer shares."""

from functools import lru_cache
from numbers import Integral, Real
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from markova.data.errors import InputError, quoted

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.signedinteger[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a 2-D float64 array, or a SciPy CSR array
Seed: TypeAlias = int | np.random.Generator | None

M = TypeVar("M")


def library(thing: object) -> str:
    """Which of pandas, Polars and PyTorch made `thing`, or "". Imports none of them."""
    return _home(type(thing))  # type: ignore[arg-type]


@lru_cache(256)
def _home(kind: type) -> str:
    homes = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((home for home in homes if home in ("pandas", "polars", "torch")), "")


def is_frame(thing: object) -> bool:
    """Whether `thing` is a pandas or Polars data frame."""
    return library(thing) in ("pandas", "polars") and hasattr(type(thing), "columns")


def untensored(thing: Any) -> Any:
    """A PyTorch tensor as a NumPy or SciPy array; anything else as it is."""
    if library(thing) != "torch":
        return thing
    tensor = thing.detach().cpu()
    if tensor.is_floating_point():
        tensor = tensor.double()
    if str(tensor.layout) == "torch.strided":
        return tensor.numpy()
    from scipy.sparse import coo_array

    entries = tensor.to_sparse().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), shape=tuple(tensor.shape))


def as_floats(values: Any, name: str) -> Floats:
    """`values` as a contiguous float64 array, which may share their memory. NaN passes."""
    values = untensored(values)
    if isinstance(values, list | tuple) and values and library(values[0]) == "torch":
        values = [untensored(part) for part in values]
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        return np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        if isinstance(values, list | tuple):
            lengths = [len(row) if isinstance(row, list | tuple | np.ndarray) else 1 for row in values]
            for row, length in enumerate(lengths):
                if length != lengths[0]:
                    raise InputError(
                        f"The rows of {name} differ in length: row 0 has {lengths[0]} entries "
                        f"and row {row} has {length}."
                    ) from None
        raise InputError(f"{name} must hold real numbers ({error}).") from None


def as_count(value: Any, name: str, least: int = 0) -> int:
    """A whole number of at least `least`. 1e6 counts as one."""
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    if not whole or isinstance(value, bool) or value < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {quoted(value)}.")
    return int(value)


def as_fraction(value: Any, name: str) -> float:
    """A number strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{name} must lie strictly between 0 and 1, not {quoted(value)}.")
    return float(value)


def as_generator(seed: Seed) -> np.random.Generator:
    """The random generator that a user's `seed` stands for."""
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(as_count(seed, "seed"))


def frozen(array: M) -> M:
    """A read-only view of a dense or CSR array, to hand to users. Kernels keep the writable original."""
    source: Any = array
    if isinstance(source, np.ndarray):
        view: Any = source.view()
        view.flags.writeable = False
        return view
    view = type(source)((frozen(source.data), frozen(source.indices), frozen(source.indptr)), source.shape)
    view.has_canonical_format = source.has_canonical_format
    return view
