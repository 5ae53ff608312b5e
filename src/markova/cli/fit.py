"""`markova fit`: read the data, and hand it to the kind of model that the options choose."""

from dataclasses import fields
from typing import Any

from markova.cli.answer import Answer
from markova.cli.cluster import Cluster
from markova.cli.fit_chain import TAKES, fit_chain
from markova.cli.fit_continuous import Continuous
from markova.cli.fit_hidden import Hidden
from markova.cli.fit_order import Order
from markova.cli.options import Columns, Common, File, Outputs
from markova.data.errors import InputError


def fit(
    file: File,
    /,
    *,
    columns: Columns = Columns(),
    common: Common = Common(),
    hidden: Hidden = Hidden(),
    order: Order = Order(),
    continuous: Continuous = Continuous(),
    cluster: Cluster = Cluster(),
    outputs: Outputs = Outputs(),
) -> Answer:
    """Fit a Markov chain to the sequences in a file, or the model that an option asks for.

    Args:
        file: A CSV, TSV, xlsx, Parquet, plain text or FASTA file, gzipped or not, or a Parquet folder.
    """
    # A family's first option chooses it, and its `takes` names the common options that it understands.
    families: list[Any] = [hidden, order, continuous]
    chosen = next((family for family in families if _switch(family) in _given(family)), None)
    understood = TAKES if chosen is None else (*_given(chosen), *chosen.takes)
    for group in (common, *families):
        for name in _given(group):
            if name not in understood and chosen is None:
                raise InputError(f"{_flag(name)} needs {_flag(_switch(group))}.")
            if name not in understood:
                raise InputError(f"{_flag(name)} does not go with {_flag(_switch(chosen))}.")
    return (fit_chain if chosen is None else chosen.fit)(cluster.sequences(columns, file), common)


def _switch(family: Any) -> str:
    return fields(family)[0].name


def _given(options: Any) -> list[str]:
    return [field.name for field in fields(options) if getattr(options, field.name) != field.default]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
