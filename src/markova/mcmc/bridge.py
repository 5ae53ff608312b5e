"""How one cached sampler calls any function of the user's.

A function is a *hook*: a row of four addresses. For a Python function the second is an object to call. For
a compiled one they are a bridge, the function, its further arguments and a table of sizes. The bridge builds
`x`, calls the function and copies out its result. It depends on types alone, so neither a new function nor
new data compiles the sampler again. Exceptions travel back by Numba's own calling convention.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from markova.data.errors import InputError

_SIGNATURE = types.float64(*[types.intp] * 6)  # function, arguments, sizes, x, x as integers, out
_MISSHAPEN = "A compiled function returned an array of another size than it did at the start."


class Returns(Enum):
    """What a function returns: where among its results a number and a vector stand."""

    NUMBER = "n"
    VECTOR = "v"
    NUMBER_AND_VECTOR = "nv"
    VECTOR_AND_NUMBER = "vn"


@intrinsic  # type: ignore[untyped-decorator]
def call_compiled(
    typing: Any, bridge: Any, function: Any, rest: Any, sizes: Any, x: Any, whole: Any, out: Any
) -> Any:
    """In a kernel, call a compiled function through its bridge."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return _call(context, builder, operands[0], _SIGNATURE, operands[1:])

    return types.float64(*[types.intp] * 7), emit


@intrinsic  # type: ignore[untyped-decorator]
def call_interpreted(typing: Any, address: Any) -> Any:
    """In a kernel, call the Python object at `address`, which takes nothing and returns a float."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        result = python.call_function_objargs(builder.inttoptr(operands[0], python.pyobj), ())
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        number = python.float_as_double(result)
        python.decref(result)
        python.gil_release(lock)
        return number

    return types.float64(types.intp), emit


def addresses(function: Any, x: Any, rest: tuple[Any, ...], returns: Returns) -> tuple[int, int]:
    """The bridge and the machine code for `function(x, *rest)`, which has been called once."""
    x_type, rest_type = numba.typeof(x), numba.typeof(rest)
    compiled = function.overloads.get((x_type, *rest_type))
    if compiled is None:  # it has defaults, stars or a declared signature
        _spreading(function).compile((x_type, rest_type))
        compiled = _spreading(function).overloads[x_type, rest_type]
    return _address(_bridge(x_type, rest_type, compiled.signature.return_type, returns)), _address(compiled)


@contextmanager
def held(rest: tuple[Any, ...]) -> Iterator[int]:
    """The address of Numba's own form of a tuple, for the time of the block."""
    room = np.empty(_hold(rest, 0, False), np.uint8)
    _hold(rest, room.ctypes.data, False)
    try:
        yield room.ctypes.data
    finally:
        _hold(rest, room.ctypes.data, True)


def _address(compiled: Any) -> int:
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


@cache
def _spreading(function: Any) -> Any:
    # A tuple is passed as its items are, so this takes the same machine arguments as a plain function.
    return numba.njit(lambda x, rest: function(x, *rest))


def _call(context: Any, builder: Any, address: Any, signature: Any, operands: Any) -> Any:
    convention, kinds = context.call_conv, (signature.return_type, signature.args)
    function = builder.inttoptr(address, convention.get_function_type(*kinds).as_pointer())
    status, result = convention.call_function(builder, function, *kinds, operands)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result


def _pointer(context: Any, builder: Any, address: Any, kind: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(kind).as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def _store(typing: Any, value: Any, address: Any, release: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        place = _pointer(context, builder, operands[1], value)
        with (
            builder.if_then(cgutils.is_not_null(builder, place)),
            builder.if_else(operands[2]) as (drop, keep),
        ):
            with drop:
                context.nrt.decref(builder, value, builder.load(place))
            with keep:
                context.nrt.incref(builder, value, operands[0])
                builder.store(operands[0], place)
        return context.get_constant(types.intp, 1 + context.get_abi_sizeof(context.get_value_type(value)))

    return types.intp(value, types.intp, types.boolean), emit


@numba.njit(no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _hold(value: Any, address: int, release: bool) -> int:
    """Store or release a value at an address that is not 0, and return the bytes that it takes."""
    return _store(value, address, release)


@cache
def _bridge(x_type: Any, rest_type: Any, result_type: Any, returns: Returns) -> Any:
    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        function, rest, sizes, x, whole, out = operands
        table = _pointer(context, builder, sizes, types.intp)
        numbers = (builder.load(cgutils.gep(builder, table, at)) for at in range(2**31))
        size = next(numbers)
        argument = _argument(context, builder, x_type, numbers, x, whole)
        further = _uncounted(
            context, builder, rest_type, builder.load(_pointer(context, builder, rest, rest_type))
        )
        result = _call(context, builder, function, result_type(x_type, rest_type), (argument, further))
        number = cgutils.alloca_once_value(builder, context.get_constant(types.float64, 0))
        rooms = {
            "n": (number, context.get_constant(types.intp, 1)),
            "v": (_pointer(context, builder, out, types.float64), size),
        }
        pair = len(returns.value) == 2
        parts = (
            zip(result_type, cgutils.unpack_tuple(builder, result), strict=True)
            if pair
            else [(result_type, result)]
        )
        for letter, (kind, part) in zip(returns.value, parts, strict=True):
            _copy_out(context, builder, kind, part, *rooms[letter])
        context.nrt.decref(builder, result_type, result)
        return builder.load(number)

    body = intrinsic(lambda typing, function, rest, sizes, x, whole, out: (_SIGNATURE, emit))
    compile_ = numba.njit(_SIGNATURE, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    bridge = compile_(lambda function, rest, sizes, x, whole, out: body(function, rest, sizes, x, whole, out))
    return bridge.overloads[_SIGNATURE.args]


def _uncounted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The same value, whose arrays skip the atomic reference counts. `held` keeps them alive."""
    if isinstance(kind, types.BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)
        return context.make_tuple(builder, kind, [_uncounted(context, builder, *item) for item in items])
    if not isinstance(kind, types.Array):
        return value
    array = context.make_array(kind)(context, builder, value)
    array.meminfo = cgutils.get_null_value(array.meminfo.type)
    return array._getvalue()


def _argument(context: Any, builder: Any, kind: Any, sizes: Iterator[Any], x: Any, whole: Any) -> Any:
    """`x` as views of the flat vector. For each field, `sizes` gives its start and then its shape."""
    if isinstance(kind, types.BaseTuple):
        fields = [_argument(context, builder, field, sizes, x, whole) for field in kind]
        return context.make_tuple(builder, kind, fields)
    item = getattr(kind, "dtype", kind)
    flat = _pointer(context, builder, whole if item == types.int64 else x, item)
    start = builder.gep(flat, [next(sizes)])
    if not isinstance(kind, types.Array):
        return builder.load(start)
    shape, strides = [next(sizes) for _ in range(kind.ndim)], [context.get_constant(types.intp, 8)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=start, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None
    )
    return array._getvalue()


def _copy_out(context: Any, builder: Any, kind: Any, value: Any, out: Any, size: Any) -> None:
    """Write a number, an array or a tuple of them to `out`, and raise unless they fill it exactly."""
    written = cgutils.alloca_once_value(builder, size.type(0))

    def write(kind: Any, value: Any) -> None:
        if isinstance(kind, types.BaseTuple):
            for part in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
                write(*part)
        elif isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            with cgutils.loop_nest(builder, cgutils.unpack_tuple(builder, array.shape), size.type) as index:
                item = cgutils.get_item_pointer(context, builder, kind, array, index)
                write(kind.dtype, context.unpack_value(builder, kind.dtype, item))
        elif isinstance(kind, types.Integer | types.Float | types.Boolean):
            at = builder.load(written)
            with builder.if_then(builder.icmp_signed("<", at, size), likely=True):
                builder.store(context.cast(builder, value, kind, types.float64), builder.gep(out, [at]))
            builder.store(builder.add(at, size.type(1)), written)
        else:
            raise InputError(
                f"A compiled function must return numbers, arrays or tuples of them, not {kind}."
            )

    write(kind, value)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", builder.load(written), size)):
        context.call_conv.return_user_exc(builder, InputError, (_MISSHAPEN,))
