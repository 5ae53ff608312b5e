import numpy as np
import polars as pl
import pytest

import markova as mk
from markova.data import blocks


@pytest.fixture
def small_blocks(monkeypatch):
    """Files are cut into many parts."""
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 500)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8000)


@pytest.fixture(scope="session")
def truth():
    moves = [[0.9, 0.08, 0.02], [0.09, 0.8, 0.11], [0.07, 0.18, 0.75]]
    return mk.HMM([0.6, 0.3, 0.1], moves, mk.emissions.Gaussian([0.0, 2.5, 6.0], [1.0, 0.5, 2.0]))


@pytest.fixture(scope="session")
def log(truth):
    """A table of visits in no order: ids straddle any cut, times tie, and one page occurs once."""

    def made(users, seed=0):
        generator = np.random.default_rng(seed)
        lengths = generator.integers(1, 40, users)
        states, x = truth.simulate(int(lengths.sum()), seed=seed)
        pages = np.array(["home", "cart", "page 10", "page 2"], object)[states + (x % 1 < 0.2)]
        pages[len(pages) // 2], pages[5::97] = "rare", None
        rows = {
            "user": np.repeat([f"u{number}" for number in range(users)], lengths),
            "at": np.concatenate([np.arange(length) // 2 for length in lengths]),
            "page": pages.tolist(),
            "x": np.where(generator.random(len(x)) < 0.01, np.nan, x),
            "clicks": generator.poisson(1 + 4 * states),
            "z": generator.normal(size=len(x)),
            "share": np.repeat(generator.integers(0, 4, users) / 2, lengths),
        }
        return pl.DataFrame(rows)[generator.permutation(len(x))]

    return made


@pytest.fixture(scope="session")
def same():
    """Assert that two models, or anything that they are made of, agree to 1e-9."""

    def check(left, right):
        if hasattr(left, "_parts") and callable(left._parts):
            check(left._parts(), right._parts())
        elif isinstance(left, dict):
            assert left.keys() == right.keys()
            for key in left:
                check(left[key], right[key])
        elif isinstance(left, list | tuple):
            for own, other in zip(left, right, strict=True):
                check(own, other)
        elif hasattr(left, "toarray"):
            check(left.toarray(), right.toarray())
        elif hasattr(left, "__dict__") and not isinstance(left, np.ndarray):
            check(
                *(
                    {k: v for k, v in vars(own).items() if k[0] != "_" and k != "is_range"}
                    for own in (left, right)
                )
            )
        elif np.asarray(left).dtype.kind == "f":
            np.testing.assert_allclose(left, right, rtol=1e-9, atol=1e-9)
        else:
            assert np.asarray(left).tolist() == np.asarray(right).tolist()

    return check


@pytest.fixture(scope="module")
def cluster(heavy):
    """Two single-threaded worker processes on the loopback address."""
    with heavy("distributed").LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        silence_logs=50,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as made:
        yield made


@pytest.fixture
def client(cluster):
    with cluster.get_client() as made:
        made.wait_for_workers(2)
        yield made
