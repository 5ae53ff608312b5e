"""Exact removal effects, against ChannelAttribution's simulation with its default settings."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import markova as mk
from benchmarks.harness import SHARED, Job


def simulated(table, order):
    from ChannelAttribution import markov_model

    columns = {"var_value": "total_conversion_value", "var_null": "total_null"}
    return markov_model(
        table, "path", "total_conversions", order=order, verbose=False, flg_pro=False, **columns
    )


def agree(ours, theirs):
    """To a hundredth of all conversions, since theirs are estimates."""
    estimates = theirs.set_index("channel_name")["total_conversions"][ours["channel"].to_list()].to_numpy()
    return np.abs(ours["conversions"].to_numpy() - estimates).max() < 0.01 * estimates.sum()


def customers(count, channels):
    """A row a customer, with a few channels far commoner than the rest."""
    random = np.random.default_rng(1)
    lengths, won = random.geometric(0.25, count), random.random(count) < 0.1
    touches = np.char.add("channel ", (channels * random.random(lengths.sum()) ** 3).astype(int).astype(str))
    paths = [" > ".join(path) for path in np.split(touches, np.cumsum(lengths)[:-1])]
    outcomes = {"total_conversions": won * 1, "total_null": ~won * 1}
    return pd.DataFrame(
        {"path": paths, "total_conversion_value": won * random.integers(1, 50, count), **outcomes}
    )


def job(name, table, order):
    ours, theirs = partial(mk.attribution, table, order=order), partial(simulated, table, order)
    return Job(f"Attribution, {name}, order {order}", ours, {"ChannelAttribution": theirs}, agree)


def jobs() -> Iterator[Job]:
    if (path := SHARED / "chain" / "attribution_paths.csv.gz").exists():
        table = pd.read_csv(path)
        yield from (job("10,000 paths, 12 channels", table, order) for order in (1, 2, 3))
    table = customers(200_000, 50)
    yield from (job("200,000 paths, 50 channels", table, order) for order in (1, 2))
