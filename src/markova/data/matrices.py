"""Matrices and probability vectors in every accepted form, checked and converted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix, as_floats, is_frame, library, untensored
from markova.data.errors import InputError, quoted
from markova.data.forks import check_polars
from markova.data.labels import Labels, by_label

TOLERANCE = 1e-5  # how far from 1 a row may sum
DENSE_STATES = 2000  # a matrix that Markova builds from labels or counts is sparse above this size
MOST_DENSE_ENTRIES = 2**28  # no dense result takes more than 2 GiB


class Labelled(NamedTuple):
    """A matrix with the labels that it brought along, if any."""

    values: Matrix
    rows: Labels | None = None
    columns: Labels | None = None


def as_matrix(matrix: Any, name: str) -> Labelled:
    """Any accepted matrix as a float64 array (which may share its memory) or a canonical CSR copy."""
    matrix = untensored(matrix)
    if isinstance(matrix, Labelled):
        return matrix
    if isinstance(matrix, Mapping):
        return _from_dicts(matrix, name)
    if is_frame(matrix):
        if library(matrix) == "polars":
            check_polars()
        return _from_frame(matrix, name)
    if isinstance(matrix, str) or hasattr(matrix, "__fspath__"):
        raise InputError(f"{name} must be a matrix. To open the file {quoted(str(matrix))}, use read(path).")
    values = matrix if sparse.issparse(matrix) else as_floats(matrix, name)
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(f"{name} must be a matrix with rows and columns, but its shape is {values.shape}.")
    return Labelled(as_csr(values, name) if sparse.issparse(values) else values)


def as_csr(matrix: Any, name: str = "The matrix") -> Matrix:
    """A CSR copy with sorted 32-bit indices (where they fit), no repeats and no stored zeros."""
    if matrix.dtype.kind == "c":
        raise InputError(f"{name} must hold real numbers, not {matrix.dtype}.")
    try:
        copy = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        if (copy.indptr[1:] < copy.indptr[:-1]).any():  # SciPy looks only if the last is positive
            raise ValueError("indptr must be a non-decreasing sequence")
        copy.check_format(full_check=True)
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}.") from None
    copy.sum_duplicates()
    if not copy.data.all():
        copy.eliminate_zeros()
    if max(copy.nnz, *copy.shape) < 2**31:
        copy.indices, copy.indptr = sparse.safely_cast_index_arrays(copy, np.int32)
    return copy


def as_square(matrix: Any, states: Any = None, name: str = "transitions") -> tuple[Matrix, Labels]:
    """A states by states matrix and its states. A matrix's own labels are matched to `states` by name."""
    values, rows, columns = as_matrix(matrix, name)
    if rows is None or columns is None:
        if values.shape[0] != values.shape[1]:
            raise InputError(f"{name} must be square, not {values.shape[0]:,} by {values.shape[1]:,}.")
        rows = columns = rows or columns
    if rows is None or columns is None:
        return values, Labels.of(states, values.shape[0])
    spelled = {str(label): label for label in rows}  # a header is text even where the first column is not
    columns = Labels.of([label if label in rows else spelled.get(str(label), label) for label in columns])
    labels = Labels([*dict.fromkeys([*rows, *columns])]) if states is None else Labels.of(states)
    return arranged(Labelled(values, rows, columns), labels, labels), labels


def arranged(
    matrix: Labelled, rows: Labels, columns: Labels, nouns: tuple[str, str] = ("state",) * 2
) -> Matrix:
    """The matrix with its own labels moved to their places in `rows` and `columns`; the rest is zero."""
    values, shape = matrix.values, (len(rows), len(columns))
    places = [
        np.arange(size) if own is None else wanted.indices(list(own), noun)
        for own, wanted, size, noun in zip(matrix[1:], (rows, columns), values.shape, nouns, strict=True)
    ]
    if any(own is None and a != b for own, a, b in zip(matrix[1:], values.shape, shape, strict=True)):
        raise InputError(
            f"Expected {shape[0]:,} {nouns[0]}s by {shape[1]:,} {nouns[1]}s, not {values.shape}."
        )
    if sparse.issparse(values):
        cells = values.tocoo()
        return as_csr(sparse.coo_array((cells.data, (places[0][cells.row], places[1][cells.col])), shape))
    moved = np.zeros(shape)
    moved[np.ix_(*places)] = values
    return moved


def from_entries(rows: Integers, columns: Integers, values: Floats, shape: tuple[int, int]) -> Matrix:
    """The matrix that sums these entries: dense if small, and sparse otherwise."""
    matrix = sparse.coo_array((values, (rows, columns)), shape, dtype=np.float64)
    return matrix.toarray() if shape[0] * shape[1] <= DENSE_STATES**2 else as_csr(matrix)


def check_entries(matrix: Matrix, rows: Labels, columns: Labels, name: str = "transitions") -> None:
    """Refuse negative, infinite and NaN entries, naming the first."""
    entries = matrix.data if sparse.issparse(matrix) else matrix.ravel()
    if entries.min(initial=0) >= 0 and entries.max(initial=0) < np.inf:
        return
    first = int(np.argmin(np.isfinite(entries) & (entries >= 0)))
    if sparse.issparse(matrix):
        row, column = int(np.searchsorted(matrix.indptr, first, side="right")) - 1, matrix.indices[first]
    else:
        row, column = divmod(first, matrix.shape[1])
    raise InputError(
        f"In {name}, the entry from {quoted(rows[row])} to {quoted(columns[column])} is {entries[first]}; "
        "it must be a finite number of 0 or more."
    )


def row_sums(matrix: Matrix) -> Floats:
    """The sum of each row."""
    return matrix @ np.ones(matrix.shape[1]) if sparse.issparse(matrix) else matrix.sum(axis=1)


def divide_rows(matrix: Matrix, divisors: Floats) -> Matrix:
    """A new matrix, each row divided by its number."""
    if not sparse.issparse(matrix):
        return matrix / divisors[:, None]
    entries = np.repeat(divisors, np.diff(matrix.indptr))
    np.divide(matrix.data, entries, out=entries)
    return sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape)


def stochastic(
    matrix: Matrix, rows: Labels, columns: Labels | None = None, name: str = "transitions"
) -> Matrix:
    """What `as_matrix` gave, sharing nothing with the user, with rows that sum to 1; or an error by row."""
    check_entries(matrix, rows, columns or rows, name)
    sums = row_sums(matrix)
    misses = np.abs(sums - 1)
    off = misses > TOLERANCE + 1e-12
    if not off.any():
        # Rows that are right up to rounding are left as they are, so saving and loading changes no bit.
        exact = misses <= 1e-14
        if exact.all():
            return matrix if sparse.issparse(matrix) else matrix.copy()
        return divide_rows(matrix, np.where(exact, 1.0, sums))
    row = int(np.argmax(off))
    problem = f"In {name}, the row of {quoted(rows[row])} sums to {sums[row]:.10g}, not 1."
    if np.all(np.abs(row_sums(matrix.T) - 1) <= TOLERANCE):
        raise InputError(f"{problem} The columns do, so the matrix looks transposed: rows must be 'from'.")
    if sums[row] == 0:
        raise InputError(f"{problem} A state that is never left needs a 1 to itself.")
    raise InputError(f"{problem} If these are counts or percentages, divide each row by its sum.")


def as_law(law: Any, labels: Labels, name: str = "start", noun: str = "state") -> Floats:
    """A probability vector, from one label, a vector, or a dict or pandas series from labels to numbers."""
    law = untensored(law)
    if law in labels or isinstance(law, str) or not (np.iterable(law) or sparse.issparse(law)):
        vector = np.zeros(len(labels))
        vector[labels.index(law, noun)] = 1
        return vector
    spread = by_label(law, labels, noun)
    vector = as_floats(spread if spread is not None else law.toarray() if sparse.issparse(law) else law, name)
    if vector.shape not in ((len(labels),), (1, len(labels)), (len(labels), 1)):
        raise InputError(
            f"{name} must be one {noun} or {len(labels):,} probabilities, but its shape is {vector.shape}."
        )
    vector = vector.ravel()
    if (bad := np.flatnonzero(~(np.isfinite(vector) & (vector >= 0)))).size:
        raise InputError(f"{name} gives {quoted(labels[bad[0]])} the probability {vector[bad[0]]}.")
    total = vector.sum()
    if abs(total - 1) > TOLERANCE + 1e-12:
        raise InputError(f"{name} sums to {total:.10g}, not 1. Divide it by its sum.")
    return vector / (1.0 if abs(total - 1) <= 1e-14 else total)


def dense(matrix: Matrix, what: str = "This") -> Floats:
    """The matrix as a dense array, unless it is sparse and too large for that."""
    if not sparse.issparse(matrix):
        return matrix
    check_dense_size(matrix.shape[0], matrix.shape[1], what)
    return matrix.toarray()


def check_dense_size(rows: int, columns: int, what: str) -> None:
    """Refuse a dense result that would take more than the stated limit."""
    if rows * columns > MOST_DENSE_ENTRIES:
        raise InputError(
            f"{what} needs a table of {rows:,} by {columns:,} numbers ({rows * columns / 2**27:,.0f} GiB); "
            f"the limit is {MOST_DENSE_ENTRIES // 2**27} GiB."
        )


def _from_dicts(matrix: Mapping[Any, Any], name: str) -> Labelled:
    if not matrix or not all(isinstance(row, Mapping) for row in matrix.values()):
        raise InputError(f"As a dict, {name} must map each 'from' label to a dict of 'to' labels.")
    columns: dict[Any, int] = {}
    places = [columns.setdefault(label, len(columns)) for row in matrix.values() for label in row]
    entries = as_floats([value for row in matrix.values() for value in row.values()], name)
    if entries.ndim != 1:
        raise InputError(f"As a dict of dicts, {name} must hold one number for each pair of labels.")
    rows = np.repeat(np.arange(len(matrix)), [len(row) for row in matrix.values()])
    values = from_entries(rows, np.array(places, np.int64), entries, (len(matrix), len(columns)))
    return Labelled(values, Labels.of(matrix), Labels.of(columns))


def _from_frame(frame: Any, name: str) -> Labelled:
    names, rows = list(frame.columns), None
    if library(frame) == "pandas":
        numbered = list(frame.index) == list(range(len(frame)))
        if not numbered or {str(label) for label in frame.index} >= {str(label) for label in names}:
            rows = Labels.of(frame.index.tolist())
    if rows is None and names and len(frame):
        first = frame[names[0]].to_list()
        if isinstance(first[0], str) or {str(label) for label in first} == {str(n) for n in names[1:]}:
            rows, names = Labels.of(first), names[1:]
    values = as_matrix(frame[names].to_numpy(), name).values
    if rows is None and names in (list(range(len(names))), [f"column_{i}" for i in range(len(names))]):
        return Labelled(values)  # names that the library made up
    return Labelled(values, rows, Labels.of(names))
