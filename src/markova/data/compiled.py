"""The one way in which Markova compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# In a kernel, int(x) leaves an unsigned number unsigned, and its sum with a signed one is a float.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, reorder: bool = False, inline: bool = False, borrow: bool = False) -> Callable[[F], F]: ...
def kernel(
    function: Any = None, /, *, reorder: bool = False, inline: bool = False, borrow: bool = False
) -> Any:
    """Compile a function of plain loops: cached on disk, free of the GIL, dividing as NumPy does.

    `reorder` lets sums be reassociated, and so vectorised, while infinities and NaN keep their meaning.
    `inline` pastes a small helper into its callers. `borrow` is for a kernel that allocates nothing: it
    drops the atomic reference counts that passing arrays to helpers would cost in a hot loop.
    """

    def compile_(loop: Any) -> Any:
        dispatcher = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract"} if reorder else False,
            inline="always" if inline else "never",
            no_cfunc_wrapper=True,
            **({"_nrt": False} if borrow else {}),
        )(loop)
        # With no writable folder for the cache, each process compiles for itself.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compile_ if function is None else compile_(function)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(context: Any, array: Any, index: Any) -> Any:
    """In a kernel, start loading `array[index]` of a contiguous array. An index out of range is harmless."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        start = context.make_array(array)(context, builder, operands[0]).data
        place = builder.gep(start, [context.cast(builder, operands[1], index, numba.intp)])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(place, cgutils.voidptr_t), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return numba.void(array, index), emit


@intrinsic  # type: ignore[untyped-decorator]
def fused(context: Any, a: Any, b: Any, c: Any) -> Any:
    """In a kernel, a * b + c with one rounding. It keeps a gathered sum from being vectorised."""
    signature = numba.float64(numba.float64, numba.float64, numba.float64)
    return signature, lambda context, builder, signature, operands: builder.fma(*operands)
