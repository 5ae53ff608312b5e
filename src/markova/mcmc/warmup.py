"""Warm-up: the steps' first settings, and what they learn at the end of each of a row of growing windows."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from markova.data.arrays import Array, Floats
from markova.mcmc import metrics
from markova.mcmc.methods import HMC, NUTS, Ensemble, Gibbs, Hamiltonian, Slice, Step, own_function
from markova.mcmc.metrics import LARGEST_DENSE, LARGEST_RANK, Metric
from markova.mcmc.moves import MOVE, Kind
from markova.mcmc.problem import Plan
from markova.mcmc.sweeps import REFINING, TUNING
from markova.mcmc.tempering import respaced

if TYPE_CHECKING:
    from markova.mcmc.chain import Chain

_LONGEST_WINDOW = 512  # draws that are remembered
_EARLY_DEPTH = 5  # short paths teach the metric as much as long ones, while it is still poor


class Stage(NamedTuple):
    """A stretch of warm-up. A traced one ends with new metrics."""

    end: int
    traced: bool
    phase: int


def stage(plan: Plan, done: int) -> Stage:
    """The stage of the next draw."""
    dense = max((len(step.on) for step in plan.steps if getattr(step, "metric", "") == "dense"), default=0)
    memory = max(_LONGEST_WINDOW if plan.layout.size <= LARGEST_DENSE else 96, 2 * dense)
    learns = len(plan.powers) > 1 or any(own_function(step) is None for step in plan.steps)
    return next(one for one in _stages(plan.warmup, memory, learns) if done < one.end)


@cache
def _stages(warmup: int, memory: int, learns: bool) -> list[Stage]:
    last = 3 * warmup // 4 if learns else 0  # the rest tunes the step size alone
    stages, start, length = [], 0, 10
    while start + length <= last:
        end = start + length if start + 3 * length <= last else last
        phase = REFINING if 4 * start >= warmup else TUNING
        stages += [Stage(max(start, end - memory), False, phase), Stage(end, True, phase)]
        start, length = end, 2 * length
    return [*stages, Stage(warmup, False, REFINING)]


def first_moves(plan: Plan) -> tuple[Array, int]:
    """The moves at each temperature, and the length of a row of tunings."""
    moves, first, offset = np.zeros((len(plan.powers), len(plan.steps)), MOVE), 0, 0
    for number, step in enumerate(plan.steps):
        size = len(step.on)
        settings = {
            "first": first,
            "size": size,
            "offset": offset,
            "room": 0,
            "repeats": 1,
            "power": plan.powers,
        }
        settings |= _settings(step, size, bool(plan.layout.whole[step.on[0]]), plan.warmup)
        settings["hook"] = 0 if own_function(step) is None else 2 + number
        for name, value in settings.items():
            moves[name][:, number] = value
        first, offset = first + size, offset + size + int(moves[0, number]["room"]) * (size + 1)
    return moves, offset


def _settings(step: Step, size: int, whole: bool, warmup: int) -> dict[str, Any]:
    square = size if size <= LARGEST_DENSE else 0
    if isinstance(step, Hamiltonian):
        few = min(size, LARGEST_RANK)
        room = {"diagonal": 0, "dense": 2 * size, "low-rank": few, "auto": 2 * square or few}[step.metric]
        shared = {"room": room + 1, "aim": step.acceptance, "step": size**-0.25}
        if isinstance(step, HMC):
            return shared | {"kind": Kind.HMC, "length": step.steps or 0}
        assert isinstance(step, NUTS)
        limit = min(step.depth, _EARLY_DEPTH) if warmup >= 100 else step.depth
        return shared | {"kind": Kind.NUTS, "length": step.depth, "limit": limit}
    if own_function(step) is not None:
        return {"kind": Kind.GIBBS if isinstance(step, Gibbs) else Kind.PROPOSAL}
    if isinstance(step, Slice):
        return {"kind": Kind.SLICE, "room": square}
    if whole:
        return {"kind": Kind.HOP, "repeats": 4 + 4 * size, "step": 1.0}
    # A random walk needs about three steps a coordinate to forget where it was.
    walk = {"repeats": 8 + 4 * size, "aim": 0.234 + 0.15 / size, "step": 2.38 / math.sqrt(size)}
    if isinstance(step, Ensemble):
        members = {"rank": _fewest_members(size), "room": max(_LONGEST_WINDOW, _fewest_members(size))}
        return walk | members | {"kind": Kind.ENSEMBLE, "aim": 0.22, "step": 1.68 / math.sqrt(size)}
    return walk | {"kind": Kind.WALK, "room": square}


def _fewest_members(size: int) -> int:
    return 8 + 3 * size


def tuning_of(move: Any, tunings: Floats) -> tuple[Floats, Floats]:
    """Views of a move's scales, and of all the rows that it has room for."""
    size, start = int(move["size"]), int(move["offset"])
    rows = tunings[start + size : start + size + int(move["room"]) * (size + 1)]
    return tunings[start : start + size], rows.reshape(-1, size + 1)


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's threads would take the chains' cores, and its rounding would depend on their number."""
    with _blas().limit(limits=1):
        yield


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def retune(plan: Plan, chain: "Chain", window: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """Give each move a new metric, and space the ladder. Returns points for the next window to reuse."""
    trace, size = window[0] if len(window) == 1 else np.concatenate(window), plan.layout.size
    for level, moves in enumerate(chain.moves):
        for move, step in zip(moves, plan.steps, strict=True):
            if own_function(step) is not None:
                continue
            scales, rows = tuning_of(move, chain.tunings[level])
            draws, metric = (
                trace[:, level, step.on],
                Metric(scales, rows[: move["rank"]], bool(move["dense"])),
            )
            if isinstance(step, Hamiltonian):
                slopes, power = trace[:, level, size + step.on], move["power"]
                if power < 1:
                    centre, precision = chain.anchor[:, step.on]
                    slopes = power * slopes - (1 - power) * precision * (draws - centre)
                with suppress(np.linalg.LinAlgError):  # a chain that runs off to infinity keeps its metric
                    metric = metrics.from_gradients(draws, slopes, scales, step.metric)
                    centre, move["orbits"] = metrics.nearest_normal(draws, slopes, metric)
                    rows[-1, :-1] = centre
                    if metric.dense:
                        rows[len(scales) : -1, :-1] = metric.inverse
                if 8 * chain.done >= plan.warmup:
                    move["limit"] = move["length"]
            elif isinstance(step, Ensemble):
                spared = metric.rows[: max(0, _fewest_members(len(scales)) - len(draws)), :-1]
                metric = metric._replace(rows=np.vstack([draws[::-1], spared])[: len(rows)])
            elif move["kind"] == Kind.HOP:
                metric = metric._replace(scales=1.5 * draws.std(axis=0) + 0.3)
            else:
                with suppress(np.linalg.LinAlgError):
                    metric = metrics.from_draws(draws, metric)
                if isinstance(step, Slice) and 8 * chain.done < plan.warmup:
                    # On the way to the mode all coordinates drift together, which looks like correlation.
                    metric = Metric(metric.scales, rows[:0])
            scales[:], rows[: len(metric.rows), : metric.rows.shape[1]] = metric.scales, metric.rows
            move["rank"], move["dense"], move["tuned"] = len(metric.rows), metric.dense, 0
    if len(plan.powers) > 1:
        chain.moves["power"] = respaced(chain.moves["power"][:, 0], chain.ladder)[:, None]
        chain.ladder[:] = 0
    # Gradients from anywhere help to find a dense metric, until one window has enough of its own.
    short = plan.sloped.any() and len(trace) <= size + 4 <= LARGEST_DENSE + 4
    return (trace,) if short else ()
