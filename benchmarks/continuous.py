"""Continuous time. No Python package fits panels, so the peer is the same likelihood in SciPy."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import linalg, optimize, sparse

import markova as mk
from benchmarks.harness import SHARED, Job

MOVES = [(1, 2), (1, 4), (2, 1), (2, 3), (2, 4), (3, 2), (3, 4)]
CELLS = tuple(np.transpose(MOVES) - 1)


def ours(frame):
    data = mk.read_sequences(frame, value="state", id="PTNUM", time="years")
    chain = mk.ContinuousChain.fit(data, observed="panel", allowed=MOVES, exact=[4])
    return np.array([chain.rates[CELLS], chain.standard_errors[CELLS]])


def with_scipy(frame):
    """One eigendecomposition serves all intervals. BFGS finds the rates, and differences the Hessian."""
    same, states = np.diff(frame["PTNUM"]) == 0, frame["state"].to_numpy() - 1
    starts, ends, lengths = states[:-1][same], states[1:][same], np.diff(frame["years"])[same]

    def cost(logs):
        rates = np.zeros((4, 4))
        rates[CELLS] = np.exp(logs)
        rates -= np.diag(rates.sum(axis=1))
        values, vectors = linalg.eig(rates)
        closing = np.linalg.solve(vectors, np.column_stack([np.eye(4)[:, :3], rates[:, 3]]))
        chances = (vectors[starts] * np.exp(lengths[:, None] * values) * closing.T[ends]).sum(axis=1).real
        return -np.log(chances.clip(1e-300)).sum()

    best = optimize.minimize(cost, np.log([0.25, 0.25, 0.166, 0.166, 0.166, 0.25, 0.25]), tol=1e-3).x
    hessian = optimize.approx_fprime(best, lambda logs: optimize.approx_fprime(logs, cost, 1e-4), 1e-4)
    return np.exp(best) * np.array([np.ones(7), np.sqrt(np.diag(np.linalg.inv(hessian)))])


def jobs() -> Iterator[Job]:
    if (path := SHARED / "chain" / "cav.csv").exists():
        frame = pd.read_csv(path)
        yield Job(
            "Panel fit with standard errors, cav",
            lambda: ours(frame),
            {"SciPy BFGS": lambda: with_scipy(frame)},
            lambda ours, theirs: np.allclose(ours, theirs, rtol=5e-3),
        )
    random, size = np.random.default_rng(1), 100_000
    sources = np.repeat(np.arange(size), 5)
    jumps = sparse.csr_array(
        (random.random(5 * size), (sources, (sources + random.integers(1, size, 5 * size)) % size))
    )
    rates, start = sparse.csr_array(jumps - sparse.diags_array(jumps.sum(axis=1))), np.eye(1, size)[0]
    yield Job(
        "Law at time 20, sparse rates, 1e5 states",
        lambda: mk.ContinuousChain(rates).distribution(0, time=20),
        {"SciPy expm_multiply": lambda: sparse.linalg.expm_multiply(rates.T * 20, start)},
    )
