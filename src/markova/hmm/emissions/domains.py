"""Where parameters and observations may lie, and coordinates in which parameters are unconstrained."""

from collections.abc import Callable
from typing import Any

import numpy as np

from markova.data.arrays import Floats, as_floats
from markova.data.compiled import kernel
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.matrices import stochastic
from markova.data.sequences import Sequences

Rebuild = Callable[[Floats], Floats]

_RULES: dict[str, tuple[Callable[[Floats], Any], str]] = {
    "real": (lambda x: True, "a finite number"),
    "positive": (lambda x: x > 0, "a finite number above 0"),
    "nonnegative": (lambda x: x >= 0, "a finite number of 0 or more"),
    "probability": (lambda x: (x >= 0) & (x <= 1), "between 0 and 1"),
    "count": (lambda x: (x >= 0) & (x == np.floor(x)), "a whole number of 0 or more"),
    "angle": (lambda x: np.abs(x) < 6.3, "an angle in radians from -2π to 2π"),
    "binary": (lambda x: (x == 0) | (x == 1), "0 or 1"),
}
_CHUNK = 2**15  # rows checked at a time, so that checking takes no memory to speak of
LARGEST = 1e150  # the square of an observation must be a number too


def checked(values: Any, name: str, domain: str) -> Floats:
    """A copy of a parameter with a row a state, or an error that names the first bad entry."""
    array = as_floats(values, name).copy()
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} must have an entry for each state, but its shape is {array.shape}.")
    if domain == "simplex":
        if array.ndim != 2:
            raise InputError(f"{name} must have a row for each state, but its shape is {array.shape}.")
        return stochastic(array, Labels.of(None, len(array)), Labels.of(None, array.shape[1]), name)
    allows, wording = _RULES["real" if domain == "covariance" else domain]
    if not (good := np.isfinite(array) & allows(array)).all():
        place = np.argwhere(~good)[0].tolist()
        raise InputError(f"{name}{place} is {array[tuple(place)]}; it must be {wording}.")
    if domain == "covariance":
        for index in np.ndindex(array.shape[:-2]):
            _check_covariance(array[index], f"{name}{list(index)}")
        return (array + array.swapaxes(-1, -2)) / 2
    return array


def check_support(data: Sequences, x: Floats, support: str, needing: str) -> None:
    """Refuse the first observation that no member of the family can give."""
    if support == "real" and ordinary(x):
        return
    allows, wording = _RULES[support]
    for start in range(0, len(x), _CHUNK):
        part = x[start : start + _CHUNK]
        if not (good := ((np.abs(part) < LARGEST) & allows(part)) | np.isnan(part)).all():
            row, column = np.argwhere(~good)[0]
            problem = f"is not {wording}, as {needing} must be"
            if LARGEST <= abs(part[row, column]) < np.inf:
                problem = f"is beyond the limit of {LARGEST:g}"
            raise data.columns[column].refuse(start + row, f"{problem}. Mark an unknown value as missing.")


@kernel
def ordinary(x: Floats) -> bool:
    """Whether nothing is NaN, infinite or beyond `LARGEST`."""
    flat, odd = x.reshape(x.size), 0
    for at in range(len(flat)):
        odd += not abs(flat[at]) < LARGEST
    return odd == 0


def dimension(values: Floats, domain: str) -> int:
    """How many numbers are free. Probabilities and rates that are zero stay zero, and so are not."""
    if domain == "simplex":
        return int(np.count_nonzero(values)) - len(values)
    if domain == "covariance":
        return values.size // values.shape[-1] * (values.shape[-1] + 1) // 2
    if domain == "probability":
        return int(np.count_nonzero((values > 0) & (values < 1)))
    return values.size if domain == "real" else int(np.count_nonzero(values))


def rebuilder(values: Floats, domain: str) -> Rebuild:
    """A map from `dimension` unconstrained numbers to valid values, which takes zeros to `values`."""
    if domain == "real":
        return lambda change: values + change.reshape(values.shape)
    if domain == "covariance":
        roots, (rows, columns) = np.linalg.cholesky(values), np.tril_indices(values.shape[-1])

        def covariances(change: Floats) -> Floats:
            factor = np.zeros_like(values)
            factor[..., rows, columns] = change.reshape(*values.shape[:-2], -1)
            factor = roots @ np.where(np.eye(values.shape[-1], dtype=bool), np.exp(factor), factor)
            return factor @ factor.swapaxes(-1, -2)

        return covariances
    free = (values > 0) & (values < (1 if domain == "probability" else np.inf))
    if domain == "simplex":
        free[np.arange(len(values)), values.argmax(axis=1)] = False

    def scaled(change: Floats) -> Floats:
        grown = values.copy()
        grown[free] *= np.exp(change)
        if domain == "simplex":
            return grown / grown.sum(axis=1, keepdims=True)
        return grown / (1 - values + grown) if domain == "probability" else grown

    return scaled


def softened(values: Floats, domain: str) -> Floats:
    """The values a little way in from the edge of their domain, so that no observation is impossible."""
    if domain in ("simplex", "probability"):
        return values * (1 - 1e-4) + 1e-4 / (values.shape[-1] if domain == "simplex" else 2)
    return np.maximum(values, 1e-6) if domain == "nonnegative" else values


def with_zeros(values: Floats, template: Floats, domain: str) -> Floats:
    """The values, with the probabilities and rates that are certain in `template` kept so."""
    if domain == "simplex" and not template.all():
        kept = np.where(template > 0, values + 1e-12, 0)
        return kept / kept.sum(axis=1, keepdims=True)
    if domain in ("probability", "nonnegative"):
        return np.where((template == 0) | ((template == 1) & (domain == "probability")), template, values)
    return values


def _check_covariance(matrix: Floats, name: str) -> None:
    scale = np.sqrt(np.abs(np.diag(matrix)))
    if (np.abs(matrix - matrix.T) > 1e-6 * np.outer(scale, scale)).any():
        raise InputError(f"{name} is not symmetric.")
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        raise InputError(f"{name} is not positive definite.") from None
