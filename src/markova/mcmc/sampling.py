"""`sample` and `resume`: the driver, which advances all chains a chunk at a time."""

import math
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from itertools import repeat
from time import perf_counter
from typing import Any

import numpy as np

from markova.data import progress as bars
from markova.data.arrays import Array, Floats, Seed, as_count, as_generator
from markova.data.cluster import spread
from markova.data.errors import InputError, counted
from markova.data.matrices import check_dense_size
from markova.data.parallel import map_parts
from markova.mcmc.adapters import Adapter
from markova.mcmc.chain import Chain, Chunk, advance
from markova.mcmc.diagnostics import FEWEST_DRAWS
from markova.mcmc.draws import Draws
from markova.mcmc.layout import read_bounds, read_initial
from markova.mcmc.methods import Method, own_function, resolved
from markova.mcmc.moves import RECORD
from markova.mcmc.problem import Plan, Problem
from markova.mcmc.starts import started
from markova.mcmc.target import DENSITY, KNOWN, LEVEL, NOTHING, VALUE, evaluate_all
from markova.mcmc.warmup import serial_blas

Map = Callable[[Callable[[Chain], Chunk], list[Chain]], Any]

_ROUND = 0.2  # seconds between chances to show progress, and the most that Ctrl-C loses
_CLUSTER_ROUND = 2.0  # long beside what it costs to hand out the chains
_CHUNK = 2**16  # numbers that one chain hands back at a time
_PATIENCE = 100  # times `draws`, or `effective`, after which a run gives up on its effective size


def sample(
    log_density: Callable[..., Any] | Adapter | None,
    initial: Any,
    *,
    gradient: Callable[..., Any] | bool | None = None,
    data: tuple[Any, ...] = (),
    bounds: Any = None,
    integers: Any = False,
    method: Method = "auto",
    draws: int = 1000,
    warmup: int = 1000,
    chains: int | None = None,
    thin: int = 1,
    effective: int | None = None,
    seed: Seed = None,
    progress: bool | None = None,
) -> Draws:
    """Draw from the distribution whose log-density, up to a constant, is `log_density(x, *data)`.

    `initial` is a number, a vector, or a dict that names the parameters, in which case `x` is a named tuple.
    The chains, 4 by default, are spread around it; a list of starts gives each its own. `gradient` is a
    function of the same arguments, or True if `log_density` returns (value, gradient). `bounds` has a
    (low, high) pair for each coordinate, or by name. `integers` is True, or says which parameters are.

    Each chain keeps `draws` draws, `thin` sweeps apart, and goes on until all bulk and tail effective sizes
    reach `effective`, if that is given. Ctrl-C returns the draws so far. `progress` shows a bar, by default
    on a terminal only. With a Dask client open, the chains run on its workers.
    Look at the result's `converged` before using it.
    """
    layout, starts, several = read_initial(initial, integers)
    count = as_count((len(starts) if several else 4) if chains is None else chains, "chains", 1)
    if several and count != len(starts):
        raise InputError(f"initial has {counted(len(starts), 'start')} for {counted(count, 'chain')}.")
    steps, tempering = resolved(method, layout, _has_gradient(log_density, gradient))
    powers = np.ones(1)
    if tempering:
        levels = tempering.temperatures or min(3 + round(3 * math.sqrt(layout.size)), 48)
        powers = np.geomspace(1, tempering.hottest, int(levels))
    lengths = as_count(warmup, "warmup"), as_count(thin, "thin", 1)
    plan = Plan(layout, starts[0].copy(), read_bounds(bounds, layout), steps, powers, *lengths)
    problem = Problem(plan, log_density, gradient, data)
    draws, effective = as_count(draws, "draws", 1), _as_effective(effective)
    draws = max(draws, FEWEST_DRAWS) if effective else draws
    first = started(problem, starts, count, not several, as_generator(seed))
    empty = Draws(plan, first, np.empty((count, 0, layout.size)), np.empty((count, 0), RECORD), draws)
    return _completed(problem, empty, draws, effective, progress)


def resume(
    earlier: Draws,
    log_density: Callable[..., Any] | Adapter | None,
    *,
    gradient: Callable[..., Any] | bool | None = None,
    data: tuple[Any, ...] = (),
    method: Method | None = None,
    draws: int | None = None,
    effective: int | None = None,
    progress: bool | None = None,
) -> Draws:
    """Go on with a run until each chain has `draws` in all, by default as many as were first asked for.

    The result is the same as that of one unbroken run. Draws hold no code, so give the same functions and
    data again, and the same `method` if it has proposals or conditionals of your own.
    """
    if not isinstance(earlier, Draws):
        raise InputError(f"resume needs the Draws of a run, not a {type(earlier).__name__}.")
    plan, have = earlier._plan, earlier.values.shape[1]
    if method is not None:
        steps = resolved(method, plan.layout, _has_gradient(log_density, gradient))[0]
        old, new = (
            [(type(s), list(s.on), own_function(s) is None) for s in one] for one in (plan.steps, steps)
        )
        if old != new:
            raise InputError(
                f"method must have the steps and blocks of the earlier run, which used {plan.name}."
            )
        pairs = zip(plan.steps, steps, strict=True)
        plan = replace(plan, steps=[saved if own_function(step) is None else step for saved, step in pairs])
    elif any(own_function(step) is not None for step in plan.steps):
        raise InputError("The run had proposals or conditionals of your own. Give the same method= again.")
    wanted = max(earlier._wanted, have) if draws is None else as_count(draws, "draws", 1)
    if wanted < have:
        raise InputError(
            f"draws counts the {have:,} that each chain has already, so it cannot be {wanted:,}."
        )
    problem = Problem(plan, log_density, gradient, data)
    problem.try_out()
    _check_same_density(problem, earlier._chains)
    aim = earlier._aim if draws is None and effective is None else _as_effective(effective)
    return _completed(problem, earlier, wanted, aim, progress)


def _has_gradient(log_density: Any, gradient: Any) -> bool:
    return isinstance(log_density, Adapter) or not (gradient is None or gradient is False)


def _as_effective(effective: Any) -> int:
    return 0 if effective is None else as_count(effective, "effective", 1)


def _check_same_density(problem: Problem, chains: list[Chain]) -> None:
    if DENSITY not in problem.functions:
        return
    before = np.array([chain.points[0] for chain in chains])
    now, known = before.copy(), before[:, KNOWN] != NOTHING
    with problem.target() as target:
        evaluate_all(target, now, VALUE)
    if not np.allclose(now[known, LEVEL], before[known, LEVEL], rtol=1e-9, atol=1e-9):
        raise InputError(
            "log_density or data differs from that of the earlier run, so its chains cannot go on."
        )


def _completed(problem: Problem, result: Draws, draws: int, effective: int, progress: bool | None) -> Draws:
    """Draw on until there are `draws`, and then until the effective size is reached."""
    with ExitStack() as stack:
        if problem.threadsafe and len(result._chains) > 1:
            stack.enter_context(serial_blas())
        if sys.stderr and sys.stderr.isatty() if progress is None else progress:
            stack.enter_context(bars.showing(bars.terminal_bar))
        most = _PATIENCE * max(draws, effective // len(result._chains))
        result = _extended(problem, result, draws)
        with suppress(KeyboardInterrupt):
            # Chains that stand still have an effective size of NaN, which ends this too.
            while effective and not result.interrupted and draws < most and result.effective < effective:
                growth = min(max(1.1 * effective / result.effective, 1.25), 4)
                draws = min(most, math.ceil(draws * growth))
                result = _extended(problem, result, draws)
    result._aim = effective
    return result


def _extended(problem: Problem, earlier: Draws, draws: int) -> Draws:
    """Advance all chains in step, so that they are equally long whenever the run is stopped."""
    plan, chains, kept = problem.plan, earlier._chains, earlier.values.shape[1]
    check_dense_size(len(chains) * draws, plan.layout.size, "Such a sample")
    values: Floats = np.empty((len(chains), draws, plan.layout.size))
    records: Array = np.empty((len(chains), draws), RECORD)
    values[:, :kept], records[:, :kept] = earlier._values, earlier._records
    threadsafe = problem.threadsafe
    map_: Map = map_parts if threadsafe else map
    elsewhere = spread(partial(advance, problem))
    total, length = plan.warmup + draws, 8 if threadsafe else 1
    try:
        with bars.progress(f"Sampling with {plan.name}", total - chains[0].done) as show:
            while (done := chains[0].done) < total:
                stop, began = min(done + length, total), perf_counter()
                here = partial(advance, problem, stop)
                chunks = elsewhere(repeat(stop), chains) if elsewhere else list(map_(here, chains))
                span = slice(max(done - plan.warmup, 0), max(stop - plan.warmup, 0))
                for number, chunk in enumerate(chunks):
                    values[number, span], records[number, span] = chunk.values, chunk.records
                chains = [chunk.chain for chunk in chunks]
                show(
                    stop - done, "warm-up" if stop < plan.warmup else f"{counted(span.stop, 'draw')} a chain"
                )
                fitting = int(length * (_CLUSTER_ROUND if elsewhere else _ROUND) / (perf_counter() - began))
                longest = 256 * length if threadsafe or elsewhere else min(4 * length, 100 + stop // 20)
                length = max(1, min(fitting, longest, max(8, _CHUNK // plan.layout.size)))
    except KeyboardInterrupt:
        pass
    kept = max(chains[0].done - plan.warmup, 0)
    return Draws(plan, chains, values[:, :kept], records[:, :kept], draws)
