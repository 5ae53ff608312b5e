"""The choice of the number of states and of the family of emissions, by BIC."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from markova.data.arrays import Floats, as_count
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.matrices import as_square
from markova.hmm.emissions import Emissions, Gaussian, Independent, families
from markova.hmm.learning import Learnt, Request
from markova.hmm.survey import Profile, profiles

Row = dict[str, Any]

_MOST_SYMBOLS = 100  # more distinct integers than this are taken for amounts, never for labels
MOST_STATES = 2000  # that a fit makes starts for
_PATIENCE = 2  # larger models that may fail to improve before the search stops


def candidates(columns: Sequence[Profile], steps: int, options: dict[str, Any]) -> list[Any]:
    """What "auto" tries: categorical for text, Gaussian for floats, and several for integers."""
    kinds = [column.kind for column in columns]
    if options.keys() & {"order", "switching", "regressors"}:
        return ["regression"]
    if "components" in options:
        return ["gaussian mixture"]
    if "symbols" in options:
        return ["categorical"]
    tried = ["gaussian"]
    if "integer" in kinds and not ("covariance" in options and set(kinds) <= {"integer", "float"}):
        values = [own.integers for own in columns if own.kind == "integer" and own.integers is not None]
        tried = ["poisson", "negative binomial"] if all(own.min(initial=0) >= 0 for own in values) else []
        tried += ["gaussian"] + ["categorical"] * all(_may_be_labels(own, steps) for own in values)
    choices = []
    for family in tried:
        by_kind = {"text": "categorical", "binary": "bernoulli", "float": "gaussian", "integer": family}
        chosen = [by_kind[kind] for kind in kinds]
        choices.append(chosen[0] if len(set(chosen)) == 1 else chosen)
    return choices


def chosen(request: Request, emissions: Any, states: Any, most: int) -> tuple[Learnt, list[Row]]:
    """The model that `HMM.fit` returns, and a row for each that was compared."""
    data, options = request.data, request.options
    if not data.steps:
        raise InputError("There is nothing to learn from: the data is empty.")
    if not isinstance(request.fixed, Mapping):
        raise InputError(
            "In a fit, fixed maps names to values. To keep a model's own, use model.refine(fixed=...)."
        )
    if "emissions" in request.fixed:
        emissions = request.fixed["emissions"]
    columns = profiles(data) if _is_auto(emissions) else ()
    kinds = candidates(columns, data.steps, options) if columns else [emissions]
    _check_options(kinds, options)
    names, drivers = data.covariate_names, request.drivers
    regresses = "regressors" in families.accepted(kinds[0])
    if drivers is None:
        read = options.get("regressors", names) if regresses else getattr(kinds[0], "covariates", ())
        drivers = [name for name in names if name not in ([read] if isinstance(read, str) else read)]
    request.drivers = (drivers,) if isinstance(drivers, str) else tuple(map(str, drivers))
    if regresses:
        options.setdefault("regressors", [name for name in names if name not in request.drivers])
    return _select(request, kinds, _states(request, emissions, states), most, columns)


def _states(request: Request, emissions: Any, states: Any) -> Labels | None:
    """The states' labels, unless BIC is to choose how many there are."""
    found = None if request.labels is None else request.labels.encode()[1]
    if _is_auto(states):
        if found is not None and len(found):
            return found
        for shaped in (request.fixed.get("transitions"), request.allowed):
            if (
                getattr(shaped, "ndim", 0) == 2
                or isinstance(shaped, Mapping)
                or (isinstance(shaped, list) and shaped and isinstance(shaped[0], list))
            ):
                return as_square(shaped)[1]
        return Labels.of(None, len(emissions)) if isinstance(emissions, Emissions) else None
    if isinstance(states, str) or not np.iterable(states):
        count = as_count(states, "states, unless it is 'auto' or a list of labels,", 1)
        if count > MOST_STATES:
            raise InputError(
                f"A fit takes at most {MOST_STATES:,} states. Build a larger model, and refine it."
            )
        numbered = Labels.of(None, count)
        if found is None or (numbered.find(found) >= 0).all():
            return numbered
        if len(found) > count:
            raise InputError(f"The labels name {len(found):,} states, which is more than {count}.")
        return Labels.of([*found, *(f"other {at + 1}" for at in range(count - len(found)))])
    if not 0 < len(labels := Labels.of(states)) <= MOST_STATES:
        raise InputError(f"A fit takes from 1 to {MOST_STATES:,} states, not {len(labels):,}.")
    return labels


def _is_auto(choice: Any) -> bool:
    return isinstance(choice, str) and choice.casefold() == "auto"


def _select(
    request: Request, kinds: list[Any], states: Labels | None, most: int, columns: Sequence[Profile]
) -> tuple[Learnt, list[Row]]:
    """The model with the lowest BIC, and a row for each that was compared. With `states`, only those."""
    if states is not None and len(kinds) == 1:
        return request.fit(kinds[0], states)[0], []
    found: list[tuple[Learnt, Callable[[], Learnt]]] = []
    for kind in kinds:
        best, since = np.inf, 0
        for labels in (
            [states] if states is not None else (Labels.of(None, size) for size in range(1, most + 1))
        ):
            learnt, finish = request.fit(kind, labels, rough=True)
            if (
                len(kinds) > 1
                and not _comparable(learnt.parameters.emissions, columns)
                and (found or kind is not kinds[-1])
            ):
                break
            found.append((learnt, finish))
            best, since = min(best, learnt.fitting.bic), 0 if learnt.fitting.bic < best else since + 1
            if since >= _PATIENCE or learnt.fitting.parameters >= learnt.fitting.observations:
                break
    winner = min(range(len(found)), key=lambda at: round(found[at][0].fitting.bic, 6))
    models = [finish() if at == winner else learnt for at, (learnt, finish) in enumerate(found)]
    return models[winner], [_row(learnt, at == winner) for at, learnt in enumerate(models)]


def _check_options(kinds: list[Any], options: dict[str, Any]) -> None:
    """Refuse an option that no candidate would use."""
    if unused := options.keys() - set().union(*map(families.accepted, kinds)):
        name = min(unused)
        takers = [key for key, family in families.FAMILIES.items() if name in family.options]
        if not takers:
            raise TypeError(f"HMM.fit() got an unexpected keyword argument {name!r}")
        raise InputError(
            f"{name}= does not apply to these emissions. It is for {' or '.join(takers)} emissions."
        )


def _may_be_labels(values: Floats, steps: int) -> bool:
    """Symbols come from the data for free, so BIC flatters categorical emissions on sparse values."""
    rounded = len(values) > 10 and np.gcd.reduce(np.diff(values).clip(max=2**62).astype(np.int64)) > 1
    return len(values) <= min(_MOST_SYMBOLS, max(steps / 5, 1)) and not rounded


def _comparable(emissions: Emissions, profiled: Sequence[Profile]) -> bool:
    """A Gaussian density stands for the chance of an integer only if it is about a unit wide, or more."""
    parts = list(emissions.parts.values()) if isinstance(emissions, Independent) else [emissions]
    columns = iter(profiled)
    for part in parts:
        whole = [next(columns).kind == "integer" for _ in range(part.width)]
        if isinstance(part, Gaussian) and (part.variances[:, whole] < 0.5).any():
            return False
    return True


def _row(learnt: Learnt, chosen: bool) -> Row:
    figures = learnt.fitting.figures()
    shown = {name: figures[name] for name in ("log_likelihood", "parameters", "aic", "bic")}
    return {
        "emissions": learnt.parameters.emissions.name,
        "states": len(learnt.states),
        **shown,
        "chosen": chosen,
    }
