from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from markova.engines.counts import count_pairs


@pytest.mark.parametrize("size", [4, 5000])
@given(sequences=st.lists(st.lists(st.integers(-1, 3), max_size=8), min_size=1, max_size=6))
def test_pairs_match_a_counter(size, sequences):
    expected = Counter()
    for weight, sequence in enumerate(sequences, 1):
        for pair in pairwise(sequence):
            expected[pair] += weight * (min(pair) >= 0)
    codes = np.array([code for sequence in sequences for code in sequence], np.int64)
    offsets, weights = np.cumsum([0, *map(len, sequences)]), np.arange(1.0, len(sequences) + 1)
    assert dict(sparse.dok_array(count_pairs(codes, offsets, size, weights)).items()) == +expected


def test_no_pair_is_lost_between_the_threads_parts():
    codes = np.random.default_rng(0).integers(3, size=2_000_001)
    expected = np.bincount(np.delete(codes[:-1] * 3 + codes[1:], 999_999))
    assert count_pairs(codes, np.array([0, 10**6, len(codes)]), 3).ravel().tolist() == expected.tolist()
