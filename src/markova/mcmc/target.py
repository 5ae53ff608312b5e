"""The target as every step sees it: a density on free coordinates, whatever the user's bounds.

A *point* is one row: the free coordinates, the gradient there, and the four numbers named below.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.extending import register_jitable

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel
from markova.engines import draws
from markova.mcmc.bridge import call_compiled, call_interpreted

F = TypeVar("F", bound=Callable[..., Any])

# The end of a point. LEVEL is the log-density with the JACOBIAN, and ANCHOR that of tempering's wide normal.
LEVEL, JACOBIAN, ANCHOR, KNOWN = -4, -3, -2, -1
NOTHING, VALUE, SLOPE = 0, 1, 2  # what is KNOWN of a point
# The rows of a target's table. The first six describe it, and the others are room to work in.
LOW, HIGH, MAPPED, WHOLE, CENTRE, PRECISION, X, STRETCH, BEND, ARGUMENT, OUT, ROWS = range(12)
DENSITY, GRADIENT = 0, 1  # hooks
EVALUATIONS, INVALID = 0, 1  # tallies


class Target(NamedTuple):
    """One chain's view of the user's functions."""

    hooks: Integers
    table: Floats
    mapped: Integers  # the coordinates that are transformed to respect their bounds
    wholes: Integers  # room for x as integers, if any are
    tallies: Integers


def inner(function: F, forceinline: bool = False) -> F:
    """A part of the sampling kernel. It allocates nothing, and gets no costly wrapper for Python."""
    options = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "_nrt": False}
    return register_jitable(no_cfunc_wrapper=True, forceinline=forceinline, **options)(function)


def pasted(function: F) -> F:
    """An `inner` part that does less work than passing its arrays would."""
    return inner(function, True)


@pasted
def uniform(stream: Array) -> float:
    """The engine's number in [0, 1), compiled once and not again wherever it is used."""
    return draws.uniform(stream)


@pasted
def copy(source: Floats, destination: Floats) -> None:
    """Overwrite the start of `destination`."""
    for at in range(len(source)):
        destination[at] = source[at]


@inner
def fill_normal(values: Floats, stream: Array) -> None:
    """Standard normal numbers, by Marsaglia's polar method."""
    at = 0
    while at < len(values):
        first, second = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        square = first * first + second * second
        if 0 < square < 1:
            factor = math.sqrt(-2 * math.log(square) / square)
            values[min(at + 1, len(values) - 1)] = second * factor
            values[at] = first * factor
            at += 2


@pasted
def accepts(change: float, stream: Array) -> tuple[bool, float]:
    """Metropolis's verdict on a change of log-density, and the chance that it had."""
    chance = 1.0 if change >= 0 else math.exp(change) if change < 0 else 0.0
    return uniform(stream) < chance, chance


@pasted
def call(target: Target, hook: int) -> float:
    """A user's function where `constrain` last was. Its vector goes to row OUT."""
    hooks, table, wholes = target.hooks, target.table, target.wholes
    if hooks[hook, 0] == 0:
        return call_interpreted(hooks[hook, 1])
    for at in range(len(wholes)):
        wholes[at] = np.int64(table[X, at])
    x, out = table[ARGUMENT].ctypes.data, table[OUT].ctypes.data
    return call_compiled(
        hooks[hook, 0], hooks[hook, 1], hooks[hook, 2], hooks[hook, 3], x, wholes.ctypes.data, out
    )


@inner
def freed(x: float, low: float, high: float) -> float:
    """The free coordinate of a value strictly within its bounds: a logarithm or a logit."""
    return (math.log(x - low) if low > -math.inf else 0.0) - (math.log(high - x) if high < math.inf else 0.0)


@pasted
def constrain(target: Target, point: Floats) -> bool:
    """Put the user's coordinates in row X. False if they overflow or round onto a bound.

    Row ARGUMENT gets a copy, which a compiled function may change.
    """
    table, jacobian, faults = target.table, 0.0, 0
    for at in range(table.shape[1]):
        table[X, at] = table[ARGUMENT, at] = point[at]
        faults += not abs(point[at]) < math.inf
    for at in target.mapped:
        free, low, high = point[at], table[LOW, at], table[HIGH, at]
        if high == math.inf:
            stretch, bend = math.exp(free), 1.0
            x, jacobian = low + stretch, jacobian + free
        elif low == -math.inf:
            stretch, bend = math.exp(-free), -1.0
            x, jacobian = high - stretch, jacobian - free
        else:
            odds = math.exp(-abs(free))
            share = odds / (1 + odds)  # measured from the nearer bound, which keeps its digits
            x = low + (high - low) * share if free < 0 else high - (high - low) * share
            stretch, bend = (high - low) * share * (1 - share), math.copysign(1 - 2 * share, -free)
            jacobian += math.log(stretch)
        table[X, at], table[ARGUMENT, at], table[STRETCH, at], table[BEND, at] = x, x, stretch, bend
        faults += not low < x < high
    point[JACOBIAN] = jacobian
    return faults == 0


@pasted
def evaluate_inline(target: Target, point: Floats, wanted: int) -> None:
    """Fill in a point's VALUE, or its SLOPE too. NaN and +inf are counted, and become -inf."""
    table, size = target.table, target.table.shape[1]
    point[LEVEL], point[ANCHOR], point[KNOWN] = -math.inf, 0.0, wanted
    if not constrain(target, point):
        return
    target.tallies[EVALUATIONS] += 1
    value = call(target, DENSITY)
    if not abs(value) < math.inf:
        target.tallies[INVALID] += value != -math.inf
        return
    if wanted == SLOPE:
        if target.hooks[GRADIENT, 1]:
            copy(table[X], table[ARGUMENT])
            call(target, GRADIENT)
        slope, faults = point[size : 2 * size], 0
        for at in range(size):
            slope[at] = table[OUT, at]
            faults += math.isnan(slope[at])
        if faults:
            target.tallies[INVALID] += 1
            return
        for at in target.mapped:
            slope[at] = slope[at] * table[STRETCH, at] + table[BEND, at]
    anchor = 0.0
    if table[PRECISION, 0] > 0:
        for at in range(size):
            anchor -= 0.5 * table[PRECISION, at] * (point[at] - table[CENTRE, at]) ** 2
    point[LEVEL], point[ANCHOR] = value + point[JACOBIAN], anchor


@inner
def evaluate(target: Target, point: Floats, wanted: int) -> None:
    """The same as a call. Only the hottest loops paste it in, which costs seconds to compile."""
    evaluate_inline(target, point, wanted)


@inner
def heated(point: Floats, power: float) -> float:
    """The tempered log-density. The anchor keeps it proper where a power of a heavy tail is not."""
    return power * point[LEVEL] + (1 - power) * point[ANCHOR]


@kernel(borrow=True)
def evaluate_all(target: Target, points: Floats, wanted: int) -> None:
    """`evaluate` for each row."""
    for row in range(len(points)):
        evaluate(target, points[row], wanted)
