"""Discrete chains: stationary laws, hitting times, sampling and fitting."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import quantecon
from deeptime.markov import TransitionCountEstimator
from deeptime.markov.msm import MaximumLikelihoodMSM
from deeptime.markov.tools.analysis import mfpt, stationary_distribution
from scipy import linalg, sparse
from scipy.sparse.linalg import bicgstab, spsolve

import markova as mk
from benchmarks.harness import Job, close


def random_dense(size, generator):
    weights = generator.random((size, size))
    return weights / weights.sum(axis=1, keepdims=True)


def random_sparse(size, generator, successors=10):
    """Random successors, one of which closes a ring so that the chain is irreducible."""
    columns = generator.integers(size, size=(size, successors), dtype=np.int32)
    columns[:, 0] = np.roll(np.arange(size), -1)
    weights = generator.random(columns.shape)
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(size + 1, dtype=np.int32) * successors
    matrix = sparse.csr_array((weights.ravel(), columns.ravel(), starts), (size, size))
    matrix.sum_duplicates()
    return matrix


def grid(side, weights):
    """A walk with these weights for up, left, down and right. It stays put at the walls."""
    row, column = np.divmod(np.arange(side * side, dtype=np.int32), side)
    steps = [(-1, 0), (0, -1), (1, 0), (0, 1)]
    targets = [np.clip(row + a, 0, side - 1) * side + np.clip(column + b, 0, side - 1) for a, b in steps]
    weights = np.broadcast_to(weights, (side * side, 4))
    chances = (weights / weights.sum(axis=1, keepdims=True)).T.ravel()
    return sparse.csr_array((chances, (np.tile(row * side + column, 4), np.concatenate(targets))))


def solved(matrix, right):
    if sparse.issparse(matrix):
        return spsolve(sparse.csc_array(matrix), right, permc_spec="MMD_AT_PLUS_A")
    return linalg.solve(matrix, right, check_finite=False)


def others(matrix):
    """I - P without state 0."""
    size = matrix.shape[0] - 1
    return (sparse.eye_array(size) if sparse.issparse(matrix) else np.eye(size)) - matrix[1:, 1:]


def stationary_by_solve(matrix):
    entry = matrix[[0], 1:].toarray()[0] if sparse.issparse(matrix) else matrix[0, 1:]
    law = np.append(1, solved(others(matrix).T, entry))
    return law / law.sum()


def stationary_by_power(matrix):
    law, backwards = np.full(matrix.shape[0], 1 / matrix.shape[0]), matrix.T
    while np.abs((following := backwards @ law) - law).sum() > 1e-13:
        law = following
    return following


def hitting_by_solve(matrix):
    return np.append(0, solved(others(matrix), np.ones(matrix.shape[0] - 1)))


def hitting_by_krylov(matrix):
    return np.append(0, bicgstab(others(matrix), np.ones(matrix.shape[0] - 1), rtol=1e-10)[0])


def stationary_job(name, matrix, peers):
    sides = {peer: lambda call=call: call(matrix) for peer, call in peers.items()}
    return Job(f"Stationary law, {name}", lambda: mk.MarkovChain(matrix).stationary(), sides)


def hitting_job(name, matrix, peers):
    sides = {peer: lambda call=call: call(matrix) for peer, call in peers.items()}
    return Job(f"Hitting times, {name}", lambda: mk.MarkovChain(matrix).hitting_time([0]), sides)


def as_deeptime(call, *arguments, **options):
    """deeptime takes SciPy's older sparse class."""
    return lambda matrix: call(
        sparse.csr_matrix(matrix) if sparse.issparse(matrix) else matrix, *arguments, **options
    )


def sampling_job(size, generator):
    matrix, steps = random_dense(size, generator), 10**7

    def visits(path):
        return np.bincount(path, minlength=size) / steps

    return Job(
        f"Sample 1e7 steps, {size:,} states",
        lambda: mk.MarkovChain(matrix).sample(steps, start=0, seed=0),
        {"QuantEcon": lambda: quantecon.MarkovChain(matrix).simulate(steps, init=0, random_state=0)},
        lambda ours, theirs: np.abs(visits(ours) - visits(theirs)).max() < 7 * (size * steps) ** -0.5,
    )


def fit_by_deeptime(codes):
    counts = TransitionCountEstimator(1, "sliding").fit_fetch(codes)
    return MaximumLikelihoodMSM(reversible=False).fit_fetch(counts).transition_matrix


def fit_by_bincount(codes):
    size = codes.max() + 1
    counts = np.bincount(codes[:-1] * size + codes[1:], minlength=size * size).reshape(size, size)
    return counts / counts.sum(axis=1, keepdims=True)


def fit_by_pandas(path):
    rows = pd.read_csv(path).sort_values(["user", "at"], kind="stable")
    return pd.crosstab(rows["page"], rows.groupby("user")["page"].shift(-1), normalize="index").to_numpy()


def file_jobs(generator):
    pages = [f"page-{letter}" for letter in "abcdefghijklmnopqrst"]
    visits = mk.MarkovChain(random_dense(len(pages), generator), pages).sample(2 * 10**6, seed=0)
    users = np.sort(generator.integers(10**5, size=len(visits)))
    table = pd.DataFrame({"user": users, "at": np.arange(len(visits)), "page": visits})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "visits.csv"
        for name, rows in (("in order", table), ("shuffled", table.sample(frac=1, random_state=0))):
            rows.to_csv(path, index=False)
            yield Job(
                f"File to chain, 2e6 rows of text, {name}",
                lambda: (
                    mk.MarkovChain.fit(
                        mk.read_sequences(path, value="page", id="user", time="at")
                    ).transitions
                ),
                {"pandas": lambda: fit_by_pandas(path)},
                close,
            )


def jobs():
    generator = np.random.default_rng(0)
    full, scattered = random_dense(2000, generator), random_sparse(10**5, generator)
    drifting = grid(300, np.array([0.26, 0.26, 0.24, 0.24]))
    uneven = grid(300, 0.5 + generator.random((300 * 300, 4)))
    direct = {"deeptime": as_deeptime(stationary_distribution), "SciPy solve": stationary_by_solve}
    yield stationary_job("dense, 2,000 states", full, direct)
    eigenvector = as_deeptime(stationary_distribution, mode="eigenvector")
    peers = {"deeptime": eigenvector, "SciPy power iteration": stationary_by_power}
    yield stationary_job("random sparse, 1e5 states", scattered, peers)
    yield stationary_job("300x300 grid with drift", drifting, direct)
    yield stationary_job("300x300 grid, not reversible", uneven, direct)
    direct = {"deeptime": as_deeptime(mfpt, 0), "SciPy solve": hitting_by_solve}
    yield hitting_job("dense, 2,000 states", full, direct)
    yield hitting_job("random sparse, 1e5 states", scattered, {"SciPy BiCGSTAB": hitting_by_krylov})
    yield hitting_job("300x300 grid with drift", drifting, direct)
    yield sampling_job(10, generator)
    yield sampling_job(1000, generator)
    codes = mk.MarkovChain(random_dense(10, generator)).sample(10**7, seed=0)
    peers = {"deeptime": lambda: fit_by_deeptime(codes), "NumPy bincount": lambda: fit_by_bincount(codes)}
    yield Job("Fit 1e7 integers", lambda: mk.MarkovChain.fit(codes).transitions, peers)
    yield from file_jobs(generator)
