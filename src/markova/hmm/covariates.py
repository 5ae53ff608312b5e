"""Covariates, as transitions and regressions both use them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from markova.data.arrays import Floats, is_frame
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.layout import name_key
from markova.data.sequences import Sequences
from markova.hmm.emissions.domains import check_support, ordinary


def with_covariates(data: Sequences, covariates: Any) -> Sequences:
    """The data with covariates that are laid out as it is, or given as a dict of such columns."""
    if covariates is None:
        return data
    if isinstance(covariates, dict):
        given = [(str(name), Sequences.of(values)) for name, values in covariates.items()]
        columns = [replace(found.columns[0], name=name) for name, found in given]
    else:
        found = Sequences.of(covariates)
        columns = [replace(column, name=column.name or "0") for column in found.columns]
    if data.places is not None and not is_frame(covariates):
        raise InputError("This data was regrouped from a table. Name its covariates in mk.read_sequences.")
    for column in columns:
        if len(column) != data.steps:
            raise InputError(
                f"The data has {counted(data.steps, 'step')}, but the covariates {len(column):,}."
            )
    ordered = columns if data.places is None else [column.take(data.places) for column in columns]
    return replace(data, covariates=tuple(ordered))


def covariate_names(names: Any, count: int) -> tuple[str, ...]:
    """The names of `count` covariates: the given ones, or their positions."""
    found = tuple(map(str, range(count) if names is None else [names] if isinstance(names, str) else names))
    if len(found) != count or len(set(found)) < count:
        raise InputError(
            f"There are coefficients for {counted(count, 'covariate')}, but the names are {listed(found)}."
        )
    return found


def read_covariates(data: Sequences, names: Sequence[str], complete: bool = True) -> Floats:
    """These covariates as (steps, names). Where either side has no names, they go in order."""
    if not names:
        return np.empty((data.steps, 0))
    have = {name_key(column.name): column for column in data.covariates}
    positions = [str(at) for at in range(len(names))]
    if len(have) == len(names) and positions in (list(have), list(names)):
        columns = data.covariates
    elif lacking := [name for name in names if name_key(name) not in have]:
        raise InputError(
            f"The model needs the covariate {quoted(lacking[0])}. "
            "Pass covariates=, or name it in mk.read_sequences."
        )
    else:
        columns = tuple(have[name_key(name)] for name in names)
    chosen = replace(data, columns=columns, _block=None)
    values = chosen.numbers()
    check_support(chosen, values, "real", "covariates")
    if complete and not ordinary(values):
        row, column = np.argwhere(np.isnan(values))[0]
        raise columns[column].refuse(row, "is missing, but the transitions depend on it. Fill it in.")
    return values


def solved(products: Floats, right: Floats) -> Floats:
    """The shortest solution of normal equations, whatever the units of the unknowns."""
    scales = np.sqrt(np.abs(np.diag(products)))
    scales[scales == 0] = 1
    scaled = products / scales / scales[:, None]
    return (np.linalg.lstsq(scaled, (right.T / scales).T, rcond=1e-12)[0].T / scales).T
