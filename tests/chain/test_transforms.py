import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import markova as mk

FORMS = pytest.mark.parametrize("form", [np.array, sparse.csr_array])
OZ = [[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0.25, 0.25, 0.5]]  # Kemeny and Snell's Land of Oz


def dense(chain):
    return sparse.csr_array(chain.transitions).toarray()


@given(st.lists(st.sampled_from([0, 1e-200, 0.3, 1, 50]), min_size=1, max_size=6).filter(any))
def test_from_stationary_has_that_law(weights):
    assert_allclose(mk.MarkovChain.from_stationary(weights).stationary(), np.divide(weights, sum(weights)))


@FORMS
def test_from_stationary_corrects_a_lopsided_proposal(form):
    proposal = form([[0.1, 0.9, 0], [0.2, 0, 0.8], [0, 1, 0]])
    chain = mk.MarkovChain.from_stationary({"a": 5, "b": 3, "c": 2}, proposal=proposal)
    assert_allclose(dense(chain)[0], [0.88, 0.12, 0])
    assert_allclose(chain.stationary(), [0.5, 0.3, 0.2])
    assert chain.is_reversible
    assert chain.states.tolist() == ["a", "b", "c"]


def test_a_proposal_must_join_the_states():
    with pytest.raises(mk.InputError, match="3 closed classes"):
        mk.MarkovChain.from_stationary([1, 1, 1], proposal=np.roll(np.eye(3), 1, axis=1))
    with pytest.raises(mk.InputError, match="0 or more"):
        mk.MarkovChain.from_stationary([1, -1])


@FORMS
def test_reversal_turns_the_flows_round(form):
    chain = mk.MarkovChain(form([[0.5, 0.2, 0.3], [0.3, 0.1, 0.6], [0.3, 0.6, 0.1]]))
    law = chain.stationary()[:, None]
    assert_allclose(law * dense(chain.reversed()), (law * dense(chain)).T)
    with pytest.raises(mk.InputError, match="leaves 0 for good"):
        mk.MarkovChain(form([[0.5, 0.5], [0, 1]])).reversed()


@FORMS
def test_lumping(form):
    chain = mk.MarkovChain(form(OZ), ["rain", "nice", "snow"])
    lumped = chain.lumped({"bad": ["rain", "snow"]})
    assert lumped.states.tolist() == ["bad", "nice"]
    assert_allclose(dense(lumped), [[0.75, 0.25], [1, 0]])
    with pytest.raises(mk.InputError, match="do not form a Markov chain"):
        chain.lumped({"warm": ["rain", "nice"]})
    assert_allclose(
        chain.lumped({"warm": ["rain", "nice"]}, weights=chain.stationary()).stationary(), [0.6, 0.4]
    )
    with pytest.raises(mk.InputError, match="in both"):
        chain.lumped({"a": ["rain"], "b": ["rain", "snow"]})
    with pytest.raises(mk.InputError, match="names a group and a state"):
        chain.lumped({"nice": ["rain", "snow"]})
