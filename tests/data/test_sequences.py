import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk


@given(
    st.lists(st.none() | st.integers(-(2**70), 2**70) | st.integers(0, 9), max_size=20)
    | st.lists(st.none() | st.text(), max_size=20)
)
def test_codes_lead_back_to_the_values(values):
    codes, labels = mk.Sequences.of(values).encode()
    assert [None if code < 0 else labels[code] for code in codes] == values
    assert len(labels) == len(set(values) - {None})


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series, iter])
@pytest.mark.parametrize(
    ("values", "order"),
    [
        (["s10", "s2", "s1"], ["s1", "s2", "s10"]),
        ([10**12, -3, 5], [-3, 5, 10**12]),
        ([2.0, np.nan, 1.0], [1, 2]),
    ],
)
def test_labels_come_in_natural_order(form, values, order):
    data = mk.Sequences.of(form(values))
    assert data.single
    assert repr(list(data.encode()[1])) == repr(order)


def test_one_and_many():
    assert mk.Sequences.of(np.zeros((4, 2))).numbers().shape == (4, 2)
    assert mk.Sequences.of([np.zeros((4, 2)), np.zeros((1, 2))]).lengths.tolist() == [4, 1]
    assert mk.Sequences.of([[1, 2], [], [2]]).lengths.tolist() == [2, 0, 1]
    with pytest.raises(mk.InputError, match=r"np\.array\(data\).*np\.array\(row\)"):
        mk.Sequences.of([[0.5, 1.5], [2.5, 3.5]])
    with pytest.raises(mk.InputError, match="sequence 1"):
        mk.Sequences.of([np.zeros((4, 2)), np.zeros((4, 3))])
