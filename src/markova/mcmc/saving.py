"""A run as plain parts for a saved file, and back, checked so that no file can steer a kernel astray."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, as_count, as_floats
from markova.data.errors import InputError
from markova.mcmc.chain import Chain
from markova.mcmc.layout import Layout, read_bounds
from markova.mcmc.methods import STEPS, Step, own_function, resolved
from markova.mcmc.moves import LEARNT, RECORD, Kind
from markova.mcmc.problem import Plan
from markova.mcmc.tempering import COLUMNS
from markova.mcmc.warmup import first_moves

_OWN: Any = "the user's own"  # stands in for a proposal or a conditional


def without_functions(plan: Plan) -> Plan:
    """The plan with only a mark where a step had the user's code."""

    def marked(step: Any) -> Step:
        return replace(step, **{"proposal" if hasattr(step, "proposal") else "conditional": _OWN})

    if all(own_function(step) in (None, _OWN) for step in plan.steps):
        return plan
    return replace(plan, steps=[step if own_function(step) is None else marked(step) for step in plan.steps])


def parts_of(plan: Plan, chains: list[Chain], records: Array) -> dict[str, Any]:
    """All but the draws themselves."""
    steps = [(type(step).__name__.lower(), _fields(step)) for step in plan.steps]
    return {
        "plan": _fields(plan) | {"layout": _fields(plan.layout), "steps": steps},
        "chains": [
            _fields(chain) | {"moves": {name: chain.moves[name] for name in LEARNT}} for chain in chains
        ],
        "records": {name: records[name] for name in RECORD.names or ()},
    }


def rebuilt(parts: dict[str, Any]) -> tuple[Plan, list[Chain], Floats, Array, int, int]:
    """The arguments of `Draws`."""
    saved, values = parts["plan"], as_floats(parts["values"], "values")
    layout = Layout(**saved["layout"])
    lengths = [as_count(length, "a length") for shape in layout.shapes for length in shape]
    _require(values.ndim == 3 and 0 < layout.size == values.shape[2] >= max(lengths, default=0))
    _require(len(layout.fields) == 1 or layout.named)
    steps = resolved([STEPS[kind](**settings) for kind, settings in saved["steps"]], layout, True)[0]
    bounds, powers = read_bounds(saved["bounds"].T, layout), as_floats(saved["powers"], "powers")
    start = as_floats(saved["start"], "start")
    _require(powers.ndim == 1 and len(powers) > 0 and start.shape == (layout.size,))
    warmup, thin = as_count(saved["warmup"], "warmup"), as_count(saved["thin"], "thin", 1)
    plan = Plan(layout, start, bounds, steps, powers, warmup, thin)
    chains = [_chain(plan, **chain) for chain in parts["chains"]]
    _require(len(chains) == len(values) and len({chain.done for chain in chains}) == 1)
    _require(values.shape[1] == max(chains[0].done - plan.warmup, 0))
    records = np.empty(values.shape[:2], RECORD)
    for name in RECORD.names or ():
        records[name] = parts["records"][name]
    wanted, aim = as_count(parts["wanted"], "draws"), as_count(parts["aim"], "effective")
    return plan, chains, values, records, wanted, aim


def _chain(
    plan: Plan, moves: dict[str, Array], stream: Array, window: tuple[Floats, ...], **saved: Any
) -> Chain:
    """A chain whose offsets and sizes come from the plan, and only its learnt values from the file."""
    (built, width), levels, size = first_moves(plan), len(plan.powers), plan.layout.size
    for name in LEARNT:
        built[name] = moves[name]
    kind, rank = built["kind"], built["rank"]
    _require(((rank >= np.where(kind == Kind.ENSEMBLE, 2, 0)) & (rank <= built["room"])).all())
    rows = np.where((kind == Kind.NUTS) | (kind == Kind.HMC), 2 * rank + 1, rank)
    _require(((built["dense"] == 0) | ((rank == built["size"]) & (rows <= built["room"]))).all())
    _require(((kind != Kind.NUTS) | ((built["limit"] >= 1) & (built["limit"] <= built["length"]))).all())
    shapes = {
        "points": (levels, 2 * size + 4),
        "tunings": (levels, width),
        "ladder": (levels, COLUMNS),
        "anchor": (2, size),
    }
    arrays = {name: as_floats(saved[name], name) for name in shapes}
    window = tuple(as_floats(part, "window") for part in window)
    _require(all(arrays[name].shape == shape for name, shape in shapes.items()))
    _require(all(part.shape[1:] == shapes["points"] for part in window))
    _require(stream.shape == (4,) and stream.dtype == np.uint64 and stream.any())
    done, invalid = as_count(saved["done"], "done"), as_count(saved["invalid"], "invalid")
    return Chain(
        **arrays,
        moves=built,
        stream=stream,
        generator=saved["generator"],
        window=window,
        done=done,
        invalid=invalid,
    )


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _require(condition: Any) -> None:
    if not condition:
        raise InputError("its chains do not fit its method and parameters")
