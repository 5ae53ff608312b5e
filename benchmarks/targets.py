"""The least ratio that each job should reach against each peer."""

import re

USUAL = 2

# The first whose patterns match the start of the job's name and of the peer's.
_OTHERS = [
    ("Stationary law|Hitting times", "SciPy", 1),
    ("Sample 1e7", "", 3),
    ("Fit 1e7", "deeptime", 5),
    ("File to chain", "", 3),
    ("PageRank, file", "", 5),
    ("PageRank.*1e7", "igraph", 4),
    ("Attribution", "", 5),
    (".*EM step", "hmmlearn", 5),
    ("Belief propagation", "", 5),
    ("Gibbs", "", 3),
    ("Binary cut", "", 1),
    ("Banana, no gradient", "emcee", 10),
    ("Train a CRF|Tag words", "", 5),
    ("Train.*digits", "", 10),
]


def target(job: str, peer: str) -> int:
    """For a job and a peer, by name."""
    return next(
        (least for jobs, peers, least in _OTHERS if re.match(jobs, job) and re.match(peers, peer)), USUAL
    )


def verdict(job: str, peer: str, ratio: float) -> str:
    """The target, marked if it is missed."""
    return f"{target(job, peer)}x" + (", **missed**" if ratio < target(job, peer) else "")
