"""The families by name: as users ask for them in a fit, and as saved files hold them."""

from collections.abc import Mapping
from inspect import isclass
from typing import Any

from markova.data.errors import InputError, counted, listed, quoted
from markova.data.layout import name_key
from markova.data.sequences import Sequences
from markova.hmm import emissions
from markova.hmm.emissions import Categorical, Emissions, Independent
from markova.hmm.emissions.independent import columns_of

FAMILIES: dict[str, type[Emissions]] = {
    "categorical": Categorical,
    "bernoulli": emissions.Bernoulli,
    "poisson": emissions.Poisson,
    "negative binomial": emissions.NegativeBinomial,
    "gaussian": emissions.Gaussian,
    "gaussian mixture": emissions.GaussianMixture,
    "student t": emissions.StudentT,
    "gamma": emissions.Gamma,
    "von mises": emissions.VonMises,
    "regression": emissions.Regression,
    "autoregression": emissions.Regression,
}
_OTHER_NAMES = {"normal": "gaussian", "mixture": "gaussian mixture", "student": "student t", "t": "student t"}
_SAVED: dict[str, Any] = {family.__name__: family for family in FAMILIES.values()} | {
    "Independent": Independent
}


def family_of(name: Any) -> type[Emissions]:
    """The class that a name stands for, in any case and with any separator."""
    if isclass(name) and issubclass(name, Emissions):
        return name
    key = _key(_OTHER_NAMES.get(_key(name), name))
    for known, family in FAMILIES.items():
        if _key(known) == key:
            return family
    raise InputError(f"Unknown emissions {quoted(name)}. Choose from 'auto', {listed(FAMILIES, most=20)}.")


def accepted(kind: Any) -> set[str]:
    """The options that `template` uses."""
    if isinstance(kind, Mapping | list | tuple):
        return set().union(*map(accepted, kind.values() if isinstance(kind, Mapping) else kind))
    return set() if isinstance(kind, Emissions) else set(family_of(kind).options)


def template(kind: Any, data: Sequences, states: int, options: Mapping[str, Any]) -> Emissions:
    """Emissions of the right shape, from a name or a class, or from a list or a dict with one a column."""
    names = [column.name for column in data.columns]
    if isinstance(kind, Emissions):
        if len(kind) != states:
            raise InputError(f"The emissions are for {counted(len(kind), 'state')}, not {states}.")
        return kind
    if isinstance(kind, Mapping):
        keyed = {name_key(name): family for name, family in kind.items()}
        if keyed.keys() != set(map(name_key, names)):
            raise InputError(f"emissions names the columns {listed(kind)}, but the data has {listed(names)}.")
        kind = [keyed[name_key(name)] for name in names]
    if not isinstance(kind, list | tuple):
        family = family_of(kind)
        if family is not Categorical or len(names) == 1:
            order = {"order": 1} if _key(kind) == "autoregression" else {}
            own = {name: value for name, value in options.items() if name in family.options}
            return family.template(data, states, **order | own)
        kind = [family] * len(names)
    if len(kind) != len(names):
        raise InputError(
            f"emissions has {counted(len(kind), 'kind')}, but the data {counted(len(names), 'column')}."
        )
    parts = [template(part, columns_of(data, [at]), states, options) for at, part in enumerate(kind)]
    if len(parts) == 1:
        return parts[0]
    return Independent(dict(zip(names, parts, strict=True)) if len(set(names)) == len(names) else parts)


def packed(source: Emissions) -> dict[str, Any]:
    """The emissions as plain values."""
    family = type(source).__name__
    if _SAVED.get(family) is not type(source):
        raise InputError(
            f"Cannot save {family} emissions: a saved model never holds code. Keep emissions.parameters, "
            "and build the model again from them."
        )
    if isinstance(source, Independent):
        return {"family": family, "parts": {name: packed(part) for name, part in source.parts.items()}}
    return {"family": family, **source.saved()}


def unpacked(parts: Mapping[str, Any]) -> Emissions:
    """The emissions again, with every check."""
    arguments = dict(parts)
    family = _SAVED[arguments.pop("family")]
    if family is Independent:
        return Independent({name: unpacked(part) for name, part in arguments["parts"].items()})
    return family(**arguments)


def _key(name: Any) -> str:
    return name_key(name).replace("-", "")
