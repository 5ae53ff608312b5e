"""Labelled sequences in parts: one in memory, or a Dask bag's partitions, which stay on their workers."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count, pairwise
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.encoding import recode, united
from markova.data.errors import InputError
from markova.data.labels import Labels
from markova.data.parallel import spans
from markova.data.parts import Parts, is_dask
from markova.hmm.crf.features import Features, as_sequences, numbered
from markova.hmm.crf.labelling import check_allowed, coded_labels, label_rows
from markova.hmm.crf.training import Examples

Pair = tuple[list[Any], list[Any]]  # sequences of steps, and their labels

PART = 2**18  # the fewest steps that repay a gradient of their own


class Numbered(NamedTuple):
    """A part, with its own numbers for its features and its labels."""

    features: Features
    names: list[str]
    codes: Integers
    states: Labels


class Corpus:
    """Labelled sequences in parts. Features are numbered as they first appear, however the data is cut."""

    def __init__(self, features: Any, labels: Any, states: Labels | None) -> None:
        pairs, self._firsts = _recut(*paired(features, labels))
        self._parts = pairs.then(partial(_numbered, states), self._firsts)
        surveys = self._parts.each(_survey)
        self.names, found, self.steps = surveys[0] if len(surveys) == 1 else _together(surveys)
        self.states = found if states is None else states
        self._own_names = [names for names, _, _ in surveys]

    def examples(self, allowed: Flags) -> Parts[Examples]:
        """Each part, ready to give its loss."""
        tables: Iterable[Integers | None] = [None]
        if len(self._parts) > 1:
            numbers = dict(zip(self.names, count()))
            tables = (
                np.fromiter(map(numbers.__getitem__, own), np.int32, len(own)) for own in self._own_names
            )
        return self._parts.then(
            partial(_examples, len(self.names), self.states, allowed), tables, self._firsts
        )


def bagged(features: Any) -> tuple[Parts[list[Any]], list[int]]:
    """A bag's partitions of sequences, and the number of each one's first; the last is the total."""
    from markova.data.cluster import OnDask

    parts: Parts[list[Any]] = OnDask.of(features).then(list)
    return parts, np.cumsum([0, *parts.each(len)]).tolist()


def paired(features: Any, labels: Any) -> tuple[Parts[Pair], list[int]]:
    """Parts of sequences with their labels, and the number of each one's first sequence."""
    if not is_dask(features):
        sequences, single = as_sequences(features)
        return Parts([(sequences, label_rows([labels] if single else labels, len(sequences)))]), [0]
    parts, firsts = bagged(features)
    if is_dask(labels):
        theirs, starts = bagged(labels)
        if starts == firsts:
            return parts.then(_pair, theirs), firsts[:-1]  # type: ignore[arg-type]
    rows = label_rows(labels, firsts[-1])
    return parts.then(_pair, [rows[a:b] for a, b in pairwise(firsts)]), firsts[:-1]


def _recut(pairs: Parts[Pair], firsts: list[int]) -> tuple[Parts[Pair], list[int]]:
    """Cut by the data's size alone, wherever it is.

    L-BFGS magnifies a difference in rounding until it shows in the weights, so every sum must be the same.
    """
    steps = np.cumsum([0, *chain.from_iterable(pairs.each(_lengths))])
    cuts = [*np.unique(steps.searchsorted([start for start, _ in spans(steps[-1], PART, 2**20)])).tolist()]
    cuts = [cut for cut in cuts if cut < len(steps) - 1] or [0]
    if cuts == firsts:
        return pairs, firsts
    groups, slices = [], []
    for start, stop in pairwise([*cuts, len(steps) - 1]):
        group = range(bisect_right(firsts, start) - 1, bisect_right(firsts, max(stop - 1, start)))
        groups.append(group)
        slices.append([slice(max(start - firsts[at], 0), stop - firsts[at]) for at in group])
    return pairs.regrouped(_sliced, groups, slices), cuts


def _lengths(pair: Pair) -> list[int]:
    return list(map(len, pair[0]))


def _sliced(pairs: list[Pair], slices: list[slice]) -> Pair:
    sequences, labels = (
        [item for pair, own in zip(pairs, slices, strict=True) for item in pair[side][own]] for side in (0, 1)
    )
    return sequences, labels


def _pair(sequences: list[Any], labels: list[Any]) -> Pair:
    return many(sequences), labels


def many(items: list[Any]) -> list[Any]:
    """A partition's items, which must be sequences."""
    sequences, single = as_sequences(items)
    if single:
        raise InputError("Each item of a bag must be a sequence of steps, and not a step.")
    return sequences


def _numbered(states: Labels | None, pair: Pair, first: int) -> Numbered:
    numbering: dict[str, int] = defaultdict(count().__next__)
    with counting_from(first):
        codes, states = coded_labels(pair[1], list(map(len, pair[0])), states)
        features = numbered(pair[0], lambda names: map(numbering.__getitem__, names))
    return Numbered(features, list(numbering), codes, states)


def _survey(part: Numbered) -> tuple[list[str], Labels, int]:
    return part.names, part.states, len(part.codes)


def _together(surveys: list[tuple[list[str], Labels, int]]) -> tuple[list[str], Labels, int]:
    names, states, steps = zip(*surveys, strict=True)
    return list(dict.fromkeys(chain.from_iterable(names))), united(list(states)), sum(steps)


def _examples(
    size: int, states: Labels, allowed: Flags, part: Numbered, table: Integers | None, first: int
) -> Examples:
    features = (
        part.features if table is None else part.features._replace(numbers=table[part.features.numbers])
    )
    codes = recode(part.codes, states.find(part.states))
    with counting_from(first):
        check_allowed(codes, features.offsets, allowed)
    return Examples(features, size, codes, len(states))


@contextmanager
def counting_from(first: int) -> Iterator[None]:
    """Messages number a part's sequences from 0, so say which that is."""
    try:
        yield
    except InputError as error:
        if not first:
            raise
        raise InputError(f"{error} (Sequence 0 is here sequence {first:,} of all.)") from None
