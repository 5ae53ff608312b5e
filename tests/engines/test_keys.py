import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from markova.engines.keys import Keys

wide = st.lists(
    st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3).map(lambda high: high << 60), max_size=50
)


@given(wide, wide)
def test_keys_are_found_where_a_list_has_them(entered, others):
    keys, distinct = Keys.of(np.array(entered, np.int64)), sorted(set(entered))
    assert keys.values.tolist() == distinct
    expected = [distinct.index(key) if key in distinct else -1 for key in entered + others]
    assert keys.find(np.array(entered + others, np.int64)).tolist() == expected
