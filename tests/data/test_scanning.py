import re

import polars as pl
from hypothesis import example, given, settings
from hypothesis import strategies as st

from markova.data.scanning import scanned_rows

ODD = ["007", "-0", "+1", "-", "1.5", "", "9" * 19, '"a"', "a\rb", "1;2"]
INTEGERS = st.integers(1 - 10**18, 10**18 - 1).map(str)
WORDS = st.text("ab é-0", min_size=1, max_size=20)
ROW = r'(0|-?[1-9][0-9]{0,17});[^;"\r]+;[^;"\r]+\r?'


@settings(max_examples=200)
@given(
    st.lists(st.tuples(INTEGERS, WORDS, WORDS).map(list), min_size=1, max_size=5),
    st.none() | st.tuples(st.integers(0, 2), st.sampled_from(ODD)),
    st.sampled_from(["\n", "\r\n"]),
    st.booleans(),
)
@example([[str(row), f"w{row % 3000}", "x" * (1 + row % 11)] for row in range(70_000)], None, "\n", False)
def test_agrees_with_splitting_or_declines(rows, fault, ending, closed):
    if fault:
        rows[-1][fault[0]] = fault[1]
    lines = [";".join(row) for row in rows]
    schema = {"a": pl.Int64} | {name: pl.Categorical(pl.Categories.random()) for name in "bc"}
    found = scanned_rows(f"head\n{ending.join(lines)}{ending * closed}".encode(), 5, ";", schema)
    if all(re.fullmatch(ROW, line) for line in lines):
        assert found.rows() == [(int(number), *words) for number, *words in rows]
    else:
        assert found is None
