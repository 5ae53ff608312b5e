"""PageRank to an L1 error of 1e-10, against igraph (PRPACK) and power iteration in SciPy."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import igraph
import numpy as np
import polars as pl
from scipy import sparse

import markova as mk
from benchmarks.harness import SHARED, Job


def heavy_tailed(scale, edges):
    """R-MAT with Graph500's quadrant chances, and shuffled labels."""
    random, pairs = np.random.default_rng(1), np.zeros((edges, 2), np.int32)
    for _ in range(scale):
        chance = random.random(edges, np.float32)
        pairs <<= 1
        pairs[:, 0] += chance >= 0.76
        pairs[:, 1] += ((chance >= 0.57) & (chance < 0.76)) | (chance >= 0.95)
    return random.permutation(2**scale)[pairs]


def mostly_local(nodes, edges):
    """Nine links in ten stay within 200 places, as those of a web site stay within the site."""
    random = np.random.default_rng(1)
    sources = random.integers(nodes, size=edges)
    hops = np.where(
        random.random(edges) < 0.9, random.integers(-200, 201, edges), random.integers(nodes, size=edges)
    )
    return np.column_stack([sources, (sources + hops) % nodes])


def numbered(edges):
    """Nodes 0..n-1 with no gaps, which the peers need."""
    return (np.cumsum(np.bincount(edges.ravel()) > 0) - 1)[edges]


def adjacency(edges, size):
    return sparse.csr_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), (size, size))


def power_iteration(matrix):
    """It stops by the same guarantee: the error is at most d / (1 - d) times the last change."""
    size, totals = matrix.shape[0], matrix.sum(axis=1)
    shares, arriving = np.divide(0.85, totals, out=np.zeros(size), where=totals > 0), matrix.T
    scores, change = np.full(size, 1 / size), 1
    while change * 0.85 / 0.15 > 1e-10:
        following = arriving @ (scores * shares)
        following += (1 - following.sum()) / size
        scores, change = following, np.abs(following - scores).sum()
    return scores


def agree(ours, theirs):
    return np.abs(ours.scores - theirs).sum() < 5e-10


def from_file(name, edges, folder):
    path = Path(folder) / "edges.txt"
    pl.DataFrame(edges).write_csv(path, include_header=False, separator=" ")
    peer = {"igraph": lambda: igraph.Graph.Read_Edgelist(str(path)).pagerank()}
    return Job(f"PageRank, file to answer, {name}", lambda: mk.pagerank(path), peer, agree), path


def sides(name, edges, with_file=False):
    size = int(edges.max()) + 1
    with TemporaryDirectory() as folder:
        reading, path = from_file(name, edges, folder)
        graph, matrix = igraph.Graph.Read_Edgelist(str(path)), adjacency(edges, size)
        peers = {
            "igraph, its graph built beforehand": graph.pagerank,
            "SciPy power iteration": lambda: power_iteration(adjacency(edges, size)),
            "the same, its matrix built beforehand": lambda: power_iteration(matrix),
        }
        yield Job(f"PageRank, edge array, {name}", lambda: mk.pagerank(edges), peers, agree)
        if with_file:
            yield reading


def jobs() -> Iterator[Job]:
    for name in ("email-Eu-core", "wiki-Vote", "p2p-Gnutella31"):
        if (path := SHARED / "graph" / f"{name}.txt.gz").exists():
            yield from sides(name, numbered(np.loadtxt(path, np.int64)), name == "p2p-Gnutella31")
    yield from sides("mostly local, 3e6 edges", numbered(mostly_local(300_000, 3_000_000)))
    yield from sides("heavy-tailed, 1e7 edges", numbered(heavy_tailed(20, 10_000_000)), with_file=True)
