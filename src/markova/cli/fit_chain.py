"""`markova fit`, for a plain chain."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from markova.cli.answer import Answer, with_columns
from markova.cli.cluster import checkable, unchecked
from markova.cli.options import Common, as_label, as_labels
from markova.data.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from markova.chain.discrete import MarkovChain
    from markova.data.sequences import Sequences

TAKES = ("states", "end", "absorbing", "prior", "seed")  # a chain's fit draws nothing, so any seed will do


def fit_chain(data: "Sequences", common: Common) -> Answer:
    """Fit and analyse a chain."""
    from markova.chain.discrete import MarkovChain
    from markova.cli.analyze import chain_answer
    from markova.reports.chain_analysis import Analysis

    if data.covariate_names:
        raise InputError("A plain chain has no covariates. They go with --hidden or --continuous.")
    chain = MarkovChain.fit(data, prior=common.prior, **labelled(data, common))
    answer = chain_answer(Analysis(chain, checkable(data)), rows=lambda: _scored(chain, data.whole()))
    return replace(answer, findings=[*answer.findings, *unchecked(data)])


def labelled(data: "Sequences", common: Common) -> dict[str, Any]:
    """--states, --end and --absorbing as the labels that the data uses."""
    from markova.data.parted import Parted

    found = Parted.of(data).labels()
    return {
        "states": as_labels(common.states, found) or None,
        "end": None if common.end is None else as_label(common.end, found),
        "absorbing": as_labels(common.absorbing, found),
    }


def _scored(chain: "MarkovChain", data: "Sequences") -> "pl.DataFrame":
    """The input's rows, each with the chance that its step had after the one before."""
    import numpy as np
    import polars as pl

    from markova.engines.counts import paired_steps

    codes, chances = data.encode(chain._labels)[0], np.full(data.steps, np.nan)
    steps = paired_steps(codes, data.offsets)
    chances[steps + 1] = chain._matrix[codes[steps], codes[steps + 1]]
    return with_columns(data, {"probability": chances}).with_columns(pl.last().fill_nan(None))
