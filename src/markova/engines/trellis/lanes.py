"""Four floats side by side: a Numba type that compiles to the processor's vector instructions.

Numba vectorises long loops well, but a loop over a few states costs more in set-up than in work. Written
on `Lanes`, one compiled kernel is fast for 2 states and for 2,000. Positions are flat, count from the
start of a contiguous array and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from markova.data.compiled import kernel

LANES = 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_WHOLE = ir.VectorType(ir.IntType(64), LANES)
_INT = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("markova.Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, LANES), order))


def _repeated(builder: Any, value: Any) -> Any:
    blank = ir.Constant(ir.VectorType(value.type, LANES), ir.Undefined)
    return _shuffled(builder, builder.insert_element(blank, value, _INT(0)), [0] * LANES)


def _converted(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """An array becomes its address, a float the same in every lane, and an integer 64 bits wide."""
    if isinstance(kind, types.Array):
        assert kind.layout == "C" and kind.dtype == types.float64  # noqa: PT018
        return context.make_array(kind)(context, builder, value).data
    if isinstance(kind, types.Integer):
        return context.cast(builder, value, kind, types.int64)
    return value if kind == _lanes else _repeated(builder, value)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        result = emit(builder, *(_converted(context, builder, *pair) for pair in pairs))
        return context.get_dummy_value() if signature.return_type == types.none else result

    return lower


def _instruction(returns: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM code, `emit(builder, *arguments)`, callable in a kernel."""

    def declare(emit: Callable[..., Any]) -> Any:
        def typed(_: Any, *kinds: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = cgutils.unpack_tuple(builder, packed[0])
                return _lowering(emit)(context, builder, returns(*signature.args[0]), values)

            return returns(types.StarArgTuple.from_types(kinds)), lower

        typed.__name__ = emit.__name__
        return intrinsic(typed)

    return declare


def _arithmetic(operation: Any, name: str) -> None:
    @type_callable(operation)  # type: ignore[untyped-decorator]
    def declare(_: Any) -> Any:
        return lambda left, right: _lanes if left == _lanes and right in (_lanes, types.float64) else None

    lower = _lowering(lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"]))
    lower_builtin(operation, _Lanes, _Lanes)(lower)
    lower_builtin(operation, _Lanes, types.float64)(lower)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.iadd, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")


def _address(builder: Any, array: Any, position: Any) -> Any:
    return builder.bitcast(builder.gep(array, [position]), _VECTOR.as_pointer())


def _masked(builder: Any, action: str, returns: Any, *arguments: Any) -> Any:
    shape = ir.FunctionType(returns, [argument.type for argument in arguments])
    name = f"llvm.masked.{action}.v{LANES}f64.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _first(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", ir.Constant(_WHOLE, list(range(LANES))), _repeated(builder, count))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _folded(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    for order in ([2, 3, 0, 1], [1, 0, 3, 2]):
        vector = combine(builder, vector, _shuffled(builder, vector, order))
    return builder.extract_element(vector, _INT(0))


@_instruction(_lanes)
def spread(builder: Any, value: Any) -> Any:
    """One float in every lane."""
    return value


@_instruction(_lanes)
def load(builder: Any, array: Any, position: Any) -> Any:
    """The floats from `position` on."""
    return builder.load(_address(builder, array, position), align=8, typ=_VECTOR)


@_instruction(_lanes)
def fetch(builder: Any, array: Any, position: Any) -> Any:
    """The float at `position`, in every lane."""
    return _repeated(builder, builder.load(builder.gep(array, [position])))


@_instruction(types.none)
def store(builder: Any, array: Any, position: Any, vector: Any) -> None:
    """Write the floats from `position` on."""
    builder.store(vector, _address(builder, array, position), align=8)


@_instruction(_lanes)
def load_some(builder: Any, array: Any, position: Any, count: Any, rest: Any) -> Any:
    """`load` that reads at most `count` floats, and fills the other lanes with `rest`."""
    address = _address(builder, array, position)
    return _masked(builder, "load", _VECTOR, address, _INT(8), _first(builder, count), rest)


@_instruction(types.none)
def store_some(builder: Any, array: Any, position: Any, count: Any, vector: Any) -> None:
    """`store` that writes at most `count` floats."""
    address = _address(builder, array, position)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES))) as (whole, part):
        with whole:
            builder.store(vector, address, align=8)
        with part:
            _masked(builder, "store", ir.VoidType(), vector, address, _INT(8), _first(builder, count))


@_instruction(_lanes)
def if_above(builder: Any, vector: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where `vector` is above `limit` or NaN, and `otherwise` in the others."""
    return builder.select(builder.fcmp_unordered(">", vector, limit), then, otherwise)


@_instruction(types.UniTuple(_lanes, LANES))
def each(builder: Any, vector: Any) -> Any:
    """Each lane, spread over all lanes."""
    return cgutils.pack_array(builder, [_shuffled(builder, vector, [lane] * LANES) for lane in range(LANES)])


# Lane by lane; where either is NaN, the second.
larger = _instruction(_lanes)(_larger)
smaller = _instruction(_lanes)(_smaller)


@_instruction(types.float64)
def total(builder: Any, vector: Any) -> Any:
    """The sum of the lanes."""
    return _folded(builder, vector, ir.IRBuilder.fadd)


@_instruction(types.float64)
def largest(builder: Any, vector: Any) -> Any:
    """The largest lane."""
    return _folded(builder, vector, _larger)


@_instruction(types.float64)
def smallest(builder: Any, vector: Any) -> Any:
    """The smallest lane."""
    return _folded(builder, vector, _smaller)


@kernel(inline=True)
def padded(count: int) -> int:
    """The least whole number of lanes' worth of floats that holds `count`."""
    return (count + LANES - 1) // LANES * LANES
