"""The bounds of the search at the start belief, beside SARSOP's, which has no package to run here."""

from collections.abc import Iterator
from time import perf_counter

import numpy as np

import markova as mk
from benchmarks.harness import SHARED, timed

SECONDS = 5
SARSOP = {  # after 10 s on one core
    "hallway.pomdp": (0.970, 1.220),
    "hallway2.pomdp": (0.268, 0.927),
    "tag_avoid.pomdp": (-6.328, -1.299),
    "rocksample_7_8.pomdpx": (20.89, 25.19),
}


def table() -> Iterator[str]:
    yield (
        f"| model | read | bounds after {SECONDS} s | SARSOP's after 10 s | passes both after | took "
        "| peak MiB | simulated, 95% |"
    )
    yield "|---|--:|--:|--:|--:|--:|--:|--:|"
    mk.POMDP.read(SHARED / "pomdp" / "tiger.pomdp").solve()  # loads the kernels
    for name, theirs in SARSOP.items():
        yield row(name, *theirs)


def row(name: str, lower: float, upper: float) -> str:
    began, found = perf_counter(), []
    pomdp = mk.POMDP.read(SHARED / "pomdp" / name)
    reading = perf_counter() - began
    took, _, peak = timed(lambda: found.append(pomdp.solve(seconds=SECONDS)), 1, None)
    solution, runs = found[0], found[0].simulate(1000, seed=0)
    seconds, lows, highs = solution.history.T
    passed = np.flatnonzero((lows >= lower) & (highs - lows <= upper - lower))
    cells = [
        f"`{name}`",
        f"{reading:.2f} s",
        f"**{solution.lower:.4g} to {solution.upper:.4g}**",
        f"{lower:.4g} to {upper:.4g}",
        f"{seconds[passed[0]]:.2f} s" if len(passed) else "never",
        f"{took:.2f} s",
        f"{peak:,.0f}",
        f"{runs.low:.4g} to {runs.high:.4g}",
    ]
    return f"| {' | '.join(cells)} |"
