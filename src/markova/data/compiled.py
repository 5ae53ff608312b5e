"""The one way in which Markova compiles a loop."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, overload

import numba

F = TypeVar("F", bound=Callable[..., Any])


@overload
def kernel(function: F, /) -> F: ...
@overload
def kernel(*, reorder: bool = False, inline: bool = False) -> Callable[[F], F]: ...
def kernel(function: Any = None, /, *, reorder: bool = False, inline: bool = False) -> Any:
    """Compile a function of plain loops: cached on disk, free of the GIL, dividing as NumPy does.

    `reorder` lets sums be reassociated, and so vectorised, while infinities and NaN keep their meaning.
    `inline` pastes a small helper into its callers.
    """

    def compile_(loop: Any) -> Any:
        dispatcher = numba.njit(
            nogil=True,
            error_model="numpy",
            fastmath={"reassoc", "contract"} if reorder else False,
            inline="always" if inline else "never",
            no_cfunc_wrapper=True,
        )(loop)
        # With no writable folder for the cache, each process compiles for itself.
        with suppress(RuntimeError):
            dispatcher.enable_caching()
        return dispatcher

    return compile_ if function is None else compile_(function)
