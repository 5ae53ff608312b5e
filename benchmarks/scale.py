"""Data beyond memory, and clusters: `python -m benchmarks.scale [large] [rounds] [growth]`.

It takes several minutes, and about 15 GB in the temporary folder. Clusters are on the loopback address.
"""

import math
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

import markova as mk
from benchmarks.harness import _peak
from markova.data.parts import FAN_IN
from markova.data.progress import showing

LIMIT = 2 * 10**9  # bytes for each process
USERS, PATIENTS, STEPS, PAGES = 2_000_000, 1_000_000, 100, 20
MOVES = np.full((4, 4), 0.03) + 0.88 * np.eye(4)
TRUTH = mk.HMM(np.full(4, 0.25), MOVES, mk.emissions.Gaussian([0.0, 3, 6, 9], np.ones(4)))


@contextmanager
def cluster(workers: int) -> Iterator[Any]:
    from distributed import Client, LocalCluster

    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            memory_limit=LIMIT,
            dashboard_address=None,
            scheduler_kwargs=quiet,
            silence_logs=40,
            env={"POLARS_MAX_THREADS": "1"},
        ) as made,
        Client(made) as client,
    ):
        yield client


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fresh process, whose peak memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


# Large jobs. Each file holds a time step or two of every id, so every sequence straddles all the files.


def write_clicks(folder: Path) -> None:
    generator, counts = np.random.default_rng(0), np.zeros(PAGES**2, np.int64)
    names, pages = pl.Series([f"page {page}" for page in range(PAGES)]), generator.integers(PAGES, size=USERS)
    (folder / "clicks").mkdir()
    for step in range(STEPS):
        if step:
            before, pages = pages, (pages + generator.geometric(0.3, USERS)) % PAGES
            counts += np.bincount(before * PAGES + pages, minlength=PAGES**2)
        rows = {"user": np.arange(USERS), "at": np.full(USERS, step), "page": names.gather(pages)}
        pl.DataFrame(rows).write_parquet(folder / "clicks" / f"{step}.parquet", compression="snappy")
    np.save(folder / "counts.npy", counts.reshape(PAGES, PAGES))


def write_records(folder: Path) -> None:
    generator = np.random.default_rng(1)
    states = generator.integers(4, size=PATIENTS)
    (folder / "records").mkdir()
    for step in range(STEPS):
        states = np.where(generator.random(PATIENTS) < 0.12, generator.integers(4, size=PATIENTS), states)
        rows = {
            "patient": np.arange(PATIENTS),
            "at": np.full(PATIENTS, step),
            "x": generator.normal(3 * states),
        }
        pl.DataFrame(rows).write_parquet(folder / "records" / f"{step}.parquet", compression="snappy")


def fit_chain(source: Any, folder: Path) -> str:
    chain = mk.MarkovChain.fit(mk.read_sequences(source, value="page", id="user", time="at"))
    assert np.array_equal(chain.counts, np.load(folder / "counts.npy"))
    return "every count exact"


def fit_hidden(source: Any, folder: Path) -> str:
    hmm = mk.HMM.fit(mk.read_sequences(source, value="x", id="patient", time="at"), states=4)
    assert hmm.fitting.converged
    assert hmm.fitting.observations == PATIENTS * STEPS
    gap = np.abs(hmm.transitions - MOVES).max()
    return f"log-likelihood {hmm.fitting.log_likelihood:.4f}; transitions within {gap:.0e} of the truth"


JOBS = {
    "clicks": ("chain, 2e8 rows", write_clicks, fit_chain),
    "records": ("HMM of 4 states, 1e8 steps", write_records, fit_hidden),
}


def large_job(name: str, folder: Path, workers: int) -> str:
    title, _, fit = JOBS[name]
    with cluster(workers) if workers else nullcontext() as client:
        source, began = folder / name, perf_counter()
        if client:
            import dask.dataframe as dd

            source, processes = dd.read_parquet(source), client.run(os.getpid)
        found, took = fit(source, folder), perf_counter() - began
        peaks = [_peak(), *(client.run(_peak).values() if client else ())]
        assert not client or client.run(os.getpid) == processes, "a worker was restarted"
    assert max(peaks) * 2**20 < LIMIT, peaks
    where = f"{workers} workers" if workers else "one process"
    return f"| {title} | {where} | {took:.0f} s | {max(peaks):,.0f} | {found} |"


def large() -> Iterator[str]:
    yield "| job | on | time | largest peak of any process, MiB | result |\n|---|---|--:|--:|---|"
    for name, (_, write, _) in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder))
            for workers in (0, 2):
                yield apart(large_job, name, Path(folder), workers)


# The cost of a round of EM.


def sequences(seed: int, steps: int) -> list[np.ndarray]:
    return TRUTH.sample(min(steps, 1000), count=max(steps // 1000, 1), seed=seed)


def one_round(client: Any, parts: int, steps: int, iterations: int) -> tuple[float, float]:
    """The median seconds of a round, and the bytes that all processes sent in one."""
    import dask.bag

    bag = dask.bag.from_sequence(range(parts), npartitions=parts).map(sequences, steps // parts).flatten()
    marks = []

    @contextmanager
    def display(job: str, total: float | None) -> Iterator[Any]:
        yield lambda done=1, note="": marks.append((perf_counter(), sent()))

    with showing(display):
        TRUTH.refine(bag, iterations=iterations, tol=0)
    seconds, moved = np.median(np.diff(marks[1:-1], axis=0), axis=0)
    return seconds, moved


def sent() -> int:
    """Everything on the loopback interface, with Dask's own messages and TCP's headers."""
    import psutil

    return next(
        own.bytes_sent for name, own in psutil.net_io_counters(pernic=True).items() if name[:2] == "lo"
    )


def rounds() -> Iterator[str]:
    steps, parts, many, took = 100_000_000, 10, 128, {}
    yield "| a round of EM, 4 Gaussian states | workers | parts | time | kB sent |\n|---|--:|--:|--:|--:|"
    for workers in (1, 2):
        with cluster(workers) as client:
            jobs = [(steps, parts, 7)] + [(count * 10, count, 12) for count in (2, many) if workers == 2]
            for size, count, iterations in jobs:
                seconds, moved = took[workers, count] = one_round(client, count, size, iterations)
                cost = f"{1000 * seconds:,.0f} ms | {moved / 1000:,.0f}"
                yield f"| {size:,} steps | {workers} | {count} | {cost} |"
    yield f"\nTwo workers are {took[1, parts][0] / took[2, parts][0]:.2f} times as fast as one.\n"
    (few, _), (lots, moved) = took[2, 2], took[2, many]
    each, step = (lots - few) / (many - 2), took[1, parts][0] / steps
    yield (
        f"A step costs {1e9 * step:.1f} ns, a round {1000 * few:.0f} ms, and each part {1000 * each:.2f} ms "
        f"and {moved / many / 1000:.1f} kB more. A projection from these, with a part a worker:\n"
    )
    yield "| workers | steps | round, projected | speed-up, projected | sent |\n|--:|--:|--:|--:|--:|"
    for workers in (100, 1000):
        for size in (1e9, 1e10, 1e11):
            seconds = size * step / workers + few * math.ceil(math.log(workers, FAN_IN)) + each * workers
            cells = f"{seconds:.2f} s | {size * step / seconds:,.0f} | {moved / many * workers / 1e6:.1f} MB"
            yield f"| {workers:,} | {size:.0e} | {cells} |"


def growth() -> Iterator[str]:
    from benchmarks.scale_growth import FAMILIES, measured

    yield "| job | size | time | ten times | ratio | MiB | ten times | ratio |"
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    # Polars' allocator would keep what the warm-up took, and so hide the smaller size's memory.
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:0,muzzy_decay_ms:0"
    for name in FAMILIES:
        yield apart(measured, name)


def table() -> Iterator[str]:
    for section in (large, rounds, growth):
        yield from (*section(), "")


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["table"]:
        for line in {"table": table, "large": large, "rounds": rounds, "growth": growth}[wanted]():
            print(line, flush=True)
