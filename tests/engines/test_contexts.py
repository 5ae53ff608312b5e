from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from markova.engines import contexts
from markova.engines.contexts import ContextTree, Windows, count_windows, number_windows

SEQUENCES = st.lists(st.lists(st.integers(-1, 2), max_size=14), min_size=1, max_size=5)


def flat(sequences):
    return np.array(sum(sequences, []), np.int64), np.cumsum([0, *map(len, sequences)])  # noqa: RUF017


def window_at(sequence, step, order):
    """The step's code, then those before it."""
    run = []
    while len(run) <= order and step - len(run) >= 0 and sequence[step - len(run)] >= 0:
        run.append(sequence[step - len(run)])
    return (*run, *[-1] * (order + 1 - len(run)))


def by_hand(sequences, order, weights):
    counts = Counter()
    for sequence, weight in zip(sequences, weights, strict=True):
        for step, code in enumerate(sequence):
            counts[window_at(sequence, step, order)] += weight * (code >= 0)
    return +counts


def spelled(windows):
    return list(zip(*(windows.back(lag).tolist() for lag in range(windows.order + 1)), strict=True))


def as_dict(windows):
    return dict(zip(spelled(windows), windows.counts, strict=True))


@pytest.mark.parametrize("size", [3, 1000, 2**30])  # a table, one word to sort, and several words
@given(sequences=SEQUENCES, order=st.integers(0, 5), weighted=st.booleans())
def test_windows_match_a_count_by_hand_in_parts_of_any_size(size, sequences, order, weighted):
    weights = np.arange(len(sequences)) % 3 * 0.5 if weighted else None
    expected = by_hand(sequences, order, [1] * len(sequences) if weights is None else weights)
    for part in (4, 1000):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(contexts, "_PART", part)
            windows = count_windows(*flat(sequences), size, order, weights)
        assert as_dict(windows) == expected
        assert spelled(windows) == sorted(expected, key=lambda window: (window[1:], window[0]))


@given(SEQUENCES, SEQUENCES)
def test_parts_with_their_own_labels_add_up_to_the_whole(first, second):
    table = np.array([4, 0, 2])
    renamed = [[-1 if code < 0 else int(table[code]) for code in sequence] for sequence in second]
    parts = [count_windows(*flat(first), 5, 3), count_windows(*flat(second), 3, 3).recoded(table, 5)]
    assert as_dict(Windows.total(parts)) == as_dict(count_windows(*flat(first + renamed), 5, 3))


@pytest.mark.parametrize("size", [3, 2**30])
@given(sequences=SEQUENCES)
def test_each_step_is_numbered_by_its_window(size, sequences):
    numbers, windows = number_windows(*flat(sequences), size, 2)
    expected = [window_at(sequence, step, 2) for sequence in sequences for step in range(len(sequence))]
    assert [spelled(windows)[number] for number in numbers] == expected


@given(SEQUENCES, st.integers(0, 4))
def test_the_tree_holds_every_lower_order_and_finds_the_longest_context(sequences, depth):
    windows = count_windows(*flat(sequences), 3, 4)
    tree, expected = ContextTree.of(windows, depth), Counter()
    for (code, *context), count in as_dict(windows).items():
        for length in range(min(depth, [*context, -1].index(-1)) + 1):
            expected[tuple(context[:length]), code] += count
    names = [tuple(row[row >= 0]) for row in tree.spelled(np.arange(len(tree)))]
    cells = tree.counts.tocoo()
    assert {(names[r], c): n for r, c, n in zip(cells.row, cells.col, cells.data, strict=True)} == expected
    assert all(len(a) <= len(b) for a, b in pairwise(names))

    histories = np.random.default_rng(0).integers(-1, 3, (30, 4))
    longest = [max((name for name in names if name == tuple(row[: len(name)])), key=len) for row in histories]
    assert [names[node] for node in tree.locate(histories.T, 30)] == longest
