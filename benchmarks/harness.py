"""Time one job for Markova and its peers in turn, once their answers are seen to agree."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from benchmarks.targets import verdict

SHARED = Path(__file__).parents[2] / "shared" / "data"
HEADER = """\
| job | Markova | peer | its time | ratio (range) | target | peak MiB, ours / its |
|---|--:|---|--:|--:|--:|--:|"""

_SAMPLE = 0.05  # quicker calls are repeated to fill this many seconds
_BUDGET = 4.0  # the seconds for all rounds of a job, as long as three rounds fit in twice that


def close(ours: Any, theirs: Any) -> bool:
    """Whether two arrays agree to 1e-8 of their largest entry."""
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    return ours.shape == theirs.shape and np.abs(ours - theirs).max() <= 1e-8 * np.abs(ours).max()


@dataclass(frozen=True)
class Job:
    """The same work for each side. A call does all of it, checks and construction included."""

    name: str
    ours: Callable[[], Any]
    peers: Mapping[str, Callable[[], Any]]
    agree: Callable[[Any, Any], bool] = close  # our result and a peer's
    work: Callable[[Any], float] | None = None  # how much a result achieved, where the time is per unit


class Row(NamedTuple):
    """One job against one peer."""

    job: str
    peer: str
    ours: list[float]
    theirs: list[float]
    memory: tuple[float, float]

    @property
    def ratio(self) -> float:
        """How many times faster Markova is: the median over the rounds."""
        return median(self._ratios())

    def __str__(self) -> str:
        spread = f"**{self.ratio:.3g}x** ({min(self._ratios()):.3g} to {max(self._ratios()):.3g})"
        memory = " / ".join(f"{peak:,.0f}" for peak in self.memory)
        cells = [
            self.job,
            _spelled(median(self.ours)),
            self.peer,
            _spelled(median(self.theirs)),
            spread,
            verdict(self.job, self.peer, self.ratio),
            memory,
        ]
        return f"| {' | '.join(cells)} |"

    def _ratios(self) -> list[float]:
        return [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]


def measure(job: Job) -> Iterator[Row]:
    """Warm each side up, check it, and time all in alternation."""
    sides = [job.ours, *job.peers.values()]
    with redirect_stdout(sys.stderr):
        expected = job.ours()
        for name, peer in job.peers.items():
            if not job.agree(expected, peer()):
                raise SystemExit(f"{job.name}: Markova and {name} disagree.")
        del expected
        first = [timed(side, 1, job.work) for side in sides]
        repeats = [max(1, int(_SAMPLE / seconds)) for seconds, _, _ in first]
        times = [[cost] if count == 1 else [] for (_, cost, _), count in zip(first, repeats, strict=True)]
        length = sum(max(seconds, _SAMPLE) for seconds, _, _ in first)
        for turn in range(min(9, max(int(_BUDGET / length), 3 if length < _BUDGET else 2))):
            for side, count, costs in zip(sides, repeats, times, strict=True):
                if len(costs) == turn:
                    costs.append(timed(side, count, job.work, fresh=False)[1])
    for name, costs, (_, _, peak) in zip(job.peers, times[1:], first[1:], strict=True):
        yield Row(job.name, name, times[0], costs, (first[0][2], peak))


def timed(
    side: Callable[[], Any], repeats: int, work: Callable[[Any], float] | None, fresh: bool = True
) -> tuple[float, float, float]:
    """Seconds a call, seconds a unit of work, and the MiB by which the process grew."""
    if fresh:
        gc.collect()
        with suppress(OSError, AttributeError):  # Linux alone can reset the peak
            ctypes.CDLL("libc.so.6").malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
    before, start = _peak(), perf_counter()
    for _ in range(repeats):
        result = side()
    seconds, grown = (perf_counter() - start) / repeats, _peak() - before
    return seconds, seconds / (work(result) if work else 1), grown


def _peak() -> float:
    with suppress(OSError):
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
    return float("nan")


def _spelled(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.0009995 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"
