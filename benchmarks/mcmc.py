"""Least bulk effective sample size a second, warm-up included, beside BlackJAX, nutpie, NumPyro and emcee.

A side is built from a target and then called with a seed. Its first run, with the building, counts the
model's compilation. All sides use float64, and both cores where they can.
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from time import perf_counter
from typing import Any

import emcee
import jax
import numba
import numpy as np
import nutpie
from arviz_stats.base import array_stats

import markova as mk
from benchmarks.mcmc_targets import BANANA, Target, with_gradients

CHAINS, WARMUP, ROUNDS = 4, 1000, 5
WALKERS, STEPS = 32, 4000  # of the peers' ensembles, after a warm-up of a quarter as many steps

Side = Callable[[int], Any]  # from a seed to (chains, draws, coordinates), or to a function that gives those

# XLA then compiles a whole chain as one loop, which makes small targets five times faster.
_WHOLE_LOOPS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=10000000"
_compiled = numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")


def ours(target: Target, compile_: Any = _compiled) -> Side:
    function, start = compile_(target.loops), np.zeros(target.size)
    gradient = target.loops is not target.arrays
    return lambda seed: (
        mk.mcmc.sample(
            function,
            start,
            gradient=gradient,
            data=target.data,
            draws=target.draws,
            seed=seed,
            progress=False,
        ).values
    )


def with_blackjax(target: Target) -> Side:
    import blackjax

    def chain(key: Any, start: Any) -> Any:
        def density(x: Any) -> Any:
            return target.arrays(x, *target.data)

        quiet = blackjax.adaptation.base.get_filter_adapt_info_fn()
        warmup = blackjax.window_adaptation(
            blackjax.nuts,
            density,
            not target.dense,
            target_acceptance_rate=target.acceptance,
            adaptation_info_fn=quiet,
        )
        keys = jax.random.split(key, target.draws + 1)
        (state, tuned), _ = warmup.run(keys[0], start, WARMUP)
        step = blackjax.nuts(density, **tuned).step
        return jax.lax.scan(lambda state, key: (new := step(key, state)[0], new.position), state, keys[1:])[1]

    return _on_threads(chain, target.size, CHAINS)


def with_numpyro(target: Target) -> Side:
    from numpyro.infer import NUTS

    def chain(key: Any, start: Any) -> Any:
        kernel = NUTS(
            potential_fn=lambda x: -target.arrays(x, *target.data),
            dense_mass=target.dense,
            target_accept_prob=target.acceptance,
        )
        return _scanned(kernel, kernel.init(key, WARMUP, start, (), {}), WARMUP + target.draws)[WARMUP:]

    return _on_threads(chain, target.size, CHAINS)


def with_numpyro_ensemble(target: Target) -> Side:
    from numpyro.infer import AIES

    def ensemble(key: Any, start: Any) -> Any:
        kernel, keys = AIES(potential_fn=lambda x: -target.arrays(x)), jax.random.split(key, WALKERS)
        state = kernel.init(keys, STEPS // 4, start + jax.random.normal(key, (WALKERS, target.size)), (), {})
        return _scanned(kernel, state, STEPS + STEPS // 4)[STEPS // 4 :].swapaxes(0, 1)

    both = _on_threads(ensemble, target.size, 2)
    return lambda seed: np.concatenate(both(seed))


def _scanned(kernel: Any, state: Any, steps: int) -> Any:
    """NumPyro's kernel in one compiled loop, which is far quicker than its own driver."""
    return jax.lax.scan(lambda state, _: (new := kernel.sample(state, (), {}), new.z), state, length=steps)[1]


def _on_threads(chain: Callable[[Any, Any], Any], size: int, count: int) -> Side:
    """A compiled chain on each core, which beats vmap here."""
    with jax.enable_x64():
        compiled = (
            jax.jit(lambda seed, start: chain(jax.random.key(seed), start)).lower(0, np.zeros(size)).compile()
        )

    def one(seed: int) -> Any:
        with jax.enable_x64():
            return np.asarray(compiled(seed, np.random.default_rng(seed).uniform(-1, 1, size)))

    def side(seed: int) -> Any:
        with ThreadPoolExecutor(2) as pool:
            return np.array(list(pool.map(one, range(seed * count, (seed + 1) * count))))

    return side


def with_nutpie(target: Target) -> Side:
    """Through the C interface that its PyMC models use, so that it never calls Python."""
    from nutpie.compile_pymc import CompiledPyMCModel

    function, size, data = _compiled(target.loops), target.size, target.data
    doubles, whole, anything = numba.types.CPointer(numba.float64), numba.uint64, numba.types.voidptr

    @numba.cfunc(numba.int64(whole, doubles, doubles, doubles, anything))
    def density(_size, x, out, value, _data):
        value[0], slope = function(numba.carray(x, size), *data)
        for at in range(size):
            out[at] = slope[at]
        return 0 if np.isfinite(value[0]) else 4

    model = CompiledPyMCModel(
        dims={},
        compiled_logp_func=density,
        compiled_expand_func=_expand,
        initial_point_func=lambda seed: np.random.default_rng(seed).uniform(-1, 1, size),
        shared_data={},
        user_data=np.zeros(1),
        n_expanded=size,
        shape_info=(["x"], None, [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"x": (size,)},
        _coords={},
    )
    options = {
        "draws": target.draws,
        "tune": WARMUP,
        "chains": CHAINS,
        "progress_bar": False,
        "save_warmup": False,
    }

    def side(seed: int) -> Any:
        raw = nutpie.sample(
            model,
            seed=seed,
            low_rank_modified_mass_matrix=target.dense,
            target_accept=target.acceptance,
            return_raw_trace=True,
            **options,
        )
        return partial(_from_arrow, raw, target)  # which is not timed

    return side


@numba.cfunc("int64(uint64, uint64, CPointer(float64), CPointer(float64), voidptr)")
def _expand(size, _expanded, x, out, _data):
    for at in range(size):
        out[at] = x[at]
    return 0


def _from_arrow(raw: Any, target: Target) -> Any:
    import pyarrow

    columns = [pyarrow.record_batch(batch)["x"] for batch in raw.get_arrow_trace()[0]]
    return np.array(
        [column.flatten().to_numpy().reshape(-1, target.size)[-target.draws :] for column in columns]
    )


def with_emcee(target: Target, compile_: Any = _compiled) -> Side:
    function = compile_(target.loops)

    def side(seed: int) -> Any:
        sampler = emcee.EnsembleSampler(WALKERS, target.size, function, moves=emcee.moves.DEMove())
        sampler.random_state = np.random.RandomState(seed).get_state()
        sampler.run_mcmc(np.random.default_rng(seed).normal(size=(WALKERS, target.size)), STEPS + STEPS // 4)
        return sampler.get_chain(discard=STEPS // 4).swapaxes(0, 1)

    return side


def _rate(run: Callable[[], Any]) -> tuple[float, Any]:
    began = perf_counter()
    values, seconds = run(), perf_counter() - began
    values = values() if callable(values) else values
    return array_stats.ess(values, 0, 1, method="bulk").min() / seconds, values


def _rows(name: str, target: Target, builders: dict[str, Callable[[Target], Side]]) -> Iterator[str]:
    """Markova's builder comes first."""
    sides, cold, warm, pooled = {}, {}, {who: [] for who in builders}, {}
    for who, build in builders.items():
        cold[who] = _rate(lambda who=who, build=build: sides.setdefault(who, build(target))(0))[0]
    for seed, who in itertools.product(range(1, ROUNDS + 1), builders):
        rate, values = _rate(partial(sides[who], seed))
        warm[who].append(rate)
        pooled[who] = values.reshape(-1, target.size)
    us, *peers = builders
    for who in peers:
        if (np.abs(pooled[who].mean(axis=0) - pooled[us].mean(axis=0)) > 0.3 * pooled[us].std(axis=0)).any():
            raise SystemExit(f"{name}: Markova and {who} disagree.")
        pairs = (median(warm[us]), median(warm[who])), (cold[us], cold[who])
        cells = " | ".join(f"{mine:,.0f} | {its:,.0f} | **{mine / its:.3g}x**" for mine, its in pairs)
        yield f"| {name} | {who} | {cells} |"


def table() -> Iterator[str]:
    """The rows, from a process of their own, since XLA reads its flags only once."""
    command, environment = [sys.executable, "-m", __name__], os.environ | {"XLA_FLAGS": _WHOLE_LOOPS}
    yield from subprocess.check_output(command, env=environment, text=True).splitlines()


def _measured() -> Iterator[str]:
    """Effective draws a second: the median of a few seeds, and then a first run that compiles the model."""
    yield "| target | peer | Markova | peer's | ratio | compiling: Markova | peer's | ratio |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    builders = {"Markova": ours, "BlackJAX": with_blackjax, "nutpie": with_nutpie, "NumPyro": with_numpyro}
    opener = Target("", 2, lambda x: (-x @ x, -2 * x), lambda x: -x @ x, (), False)
    for build in builders.values():  # so that no first run pays for starting a library
        build(opener)(0)
    for target in with_gradients():
        yield from _rows(target.name, target, builders)
    yield from _rows(
        BANANA.name, BANANA, {"Markova": ours, "NumPyro": with_numpyro_ensemble, "emcee": with_emcee}
    )
    plain = {
        who: partial(build, compile_=lambda f: f) for who, build in (("Markova", ours), ("emcee", with_emcee))
    }
    yield from _rows("Banana, plain Python", BANANA, plain)


if __name__ == "__main__":
    print(*_measured(), sep="\n")
