import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import markova as mk

fit = mk.HigherOrderChain.fit
# After b the past is forgotten; after a it takes up to three steps to know. Not closed under prefixes.
TRUTH = {
    ("b",): {"a": 0.5, "b": 0.5},
    ("a", "a"): {"a": 0.2, "b": 0.8},
    ("a", "b", "a"): {"a": 0.9, "b": 0.1},
    ("b", "b", "a"): {"a": 0.4, "b": 0.6},
}
SEQUENCES = st.lists(st.lists(st.sampled_from("abc"), min_size=4, max_size=15), min_size=2, max_size=4)


@pytest.fixture(scope="module")
def drawn():
    return mk.HigherOrderChain(TRUTH).sample(40_000, seed=0)


@given(SEQUENCES, st.integers(1, 3), st.sampled_from([0, 0.5]))
def test_the_fit_is_the_counts_by_hand(sequences, order, prior):
    weights, closed, counts = (
        np.arange(1, len(sequences) + 1),
        [[*path, "$"] for path in sequences],
        Counter(),
    )
    for path, weight in zip(closed, weights, strict=True):
        for step in range(order, len(path)):
            counts[tuple(path[step - order : step + 1])] += weight
    chain, expected = fit(sequences, order=order, end="$", prior=prior, weights=weights), 0
    for (*context, state), count in counts.items():
        row = np.array([counts[*context, other] + prior for other in chain.states])
        assert_allclose(chain.predict(["a", *context]), row / row.sum())
        expected += count * math.log((count + prior) / row.sum())
        assert state in chain.states
    assert set(chain.contexts) == {window[:-1] for window in counts}
    assert chain.fitting.observations == counts.total()
    assert chain.fitting.log_likelihood == pytest.approx(expected)
    assert chain.log_likelihood(sequences, weights=weights) == pytest.approx(expected)
    assert np.nansum(np.concatenate(chain.score(closed))) == pytest.approx(chain.log_likelihood(closed))
    assert chain.predict(["a", "$"])[-1] == 1


@given(SEQUENCES)
def test_order_one_is_the_plain_chain(sequences):
    ours, plain = fit(sequences, order=1, end="$"), mk.MarkovChain.fit(sequences, end="$")
    assert_allclose([ours.predict([state]) for state in ours.states], plain.transitions)
    assert ours.fitting.figures() == pytest.approx(plain.fitting.figures())
    assert_allclose(ours.to_chain().start, plain.start)


@pytest.mark.parametrize(
    ("name", "column", "expected", "best"),
    [
        ("alofi_rain", "rain", [-1133.827305, -1038.062585, -1025.094881, -1005.563384], (1, 2)),
        ("preproglucacon", "base", [-2058.436086, -2026.015945, -1998.407891, -1923.253033], (0, 1)),
    ],
)
def test_every_order_scores_the_same_observations(shared, name, column, expected, best):
    data = mk.read_sequences(shared / "chain" / f"{name}.csv", value=column)
    chain = fit(data, order="auto", max_order=3)
    assert_allclose(chain.orders["log_likelihood"], expected, rtol=0, atol=1e-6)
    assert set(chain.orders["observations"]) == {data.steps - 3}
    assert (chain.order, fit(data, max_order=3, criterion="aic").order) == best


def test_the_true_order_and_the_true_tree_are_found(drawn):
    assert fit(drawn).order == 3
    chain = fit(drawn, order="variable")
    assert set(chain.contexts) == set(TRUTH)
    assert chain.fitting.parameters == 4
    for context, law in TRUTH.items():
        assert chain.context(["a", "b", *context]) == context
        assert_allclose(chain.predict(list(context)), list(law.values()), atol=0.02)


@pytest.mark.parametrize("seed", range(6))
def test_pruning_finds_the_best_of_all_trees(seed):
    text = "".join(mk.HigherOrderChain(TRUTH).sample(60 + 40 * seed, seed=seed))

    def trees(context):
        yield [context]
        if len(context) < 3:
            yield from (a + b for a, b in product(trees("a" + context), trees("b" + context)))

    def bic(leaves):
        seen = [
            Counter(text[at] for at in range(3, len(text)) if text[:at].endswith(leaf)) for leaf in leaves
        ]
        likelihood = sum(n * math.log(n / row.total()) for row in seen for n in row.values())
        return sum(map(bool, seen)) * math.log(len(text) - 3) - 2 * likelihood

    found = fit(list(text), order="variable", max_order=3).contexts
    assert bic(["".join(context) for context in found]) == pytest.approx(min(map(bic, trees(""))))


@pytest.mark.parametrize("options", [{"order": 0}, {"order": 2, "prior": 5}, {"order": "variable"}])
def test_the_first_order_chain_is_the_same_process(drawn, options):
    chain = fit(drawn, **options)
    flat = chain.to_chain()
    emits = np.array([[state[-1] == symbol for symbol in "ab"] for state in flat.states])
    for here, state in enumerate(flat.states):
        law, history = np.eye(len(emits))[here], list(state)
        for symbol in "abaabb":
            assert_allclose(law @ flat.transitions @ emits, chain.predict(history))
            law = law @ flat.transitions * emits[:, "ab".index(symbol)]
            law, history = law / law.sum(), [*history, symbol]
    assert_allclose(flat.stationary() @ emits, [np.mean(drawn == "a"), np.mean(drawn == "b")], atol=0.01)


def test_samples_begin_and_end_as_the_data_did():
    chain = fit([[*"abc"], [*"abc"], [*"abc"], [*"cb"]], order=2, end="$")
    paths = Counter("".join(path) for path in chain.sample(10**9, count=2000, until="$", seed=0))
    assert set(paths) == {"abc$", "cb$"}
    assert paths["abc$"] == pytest.approx(1500, abs=80)
    assert "".join(chain.sample(5, start=["c", "b"])) == "cb$$$"


def test_a_prior_is_sampled_too():
    chain = fit([*"aaaaaaaa"], order=0, states=["a", "b"], prior=1)
    assert np.mean(chain.sample(20_000, seed=0) == "b") == pytest.approx(0.1, abs=0.01)
    assert_array_equal(chain.sample(50, seed=1), chain.sample(50, seed=1))


def test_unseen_contexts_fall_back_but_a_state_never_left_is_refused():
    data = [[*"aabab"], [*"abz"]]
    chain = fit(data, order=2)
    assert chain.context(["b", "b"]) == chain.context(["a", None, "b"]) == ("b",)
    assert_allclose(chain.predict(["b", "b"]), [0.5, 0, 0.5])
    assert chain.log_likelihood([*"abb"]) == -np.inf
    for answer in (
        lambda: chain.predict(["b", "z"]),
        lambda: chain.sample(9),
        lambda: chain.to_chain().stationary(),
    ):
        with pytest.raises(mk.InputError, match=r"'z'.*absorbing=.*end="):
            answer()
    assert_allclose(fit(data, order=2, absorbing=["z"], prior=1).predict(["b", "z"]), [0, 0, 1])


def test_no_context_crosses_a_gap():
    assert fit([*"abc", None, *"cab"], order=2).contexts == [("c", "a"), ("a", "b")]


def test_memory_follows_the_contexts_seen():
    data = np.tile(np.random.default_rng(0).permutation(5000), 3)
    chain = fit(data, order=20)
    assert (len(chain.contexts), chain.fitting.log_likelihood) == (5000, 0)
    assert_array_equal(chain.sample(100, start=data[:20]), data[:100])


def test_saving(tmp_path, drawn):
    for chain in (
        mk.HigherOrderChain(TRUTH),
        fit([drawn[:900], drawn[900:]], order="variable", end="$", prior=0.1),
    ):
        chain.save(tmp_path / "saved")
        again = mk.load(tmp_path / "saved")
        assert (repr(again), again.fitting, str(again.orders)) == (
            repr(chain),
            chain.fitting,
            str(chain.orders),
        )
        assert_array_equal(again.sample(99, seed=0), chain.sample(99, seed=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit([*"abab"], order=4), "5 steps in a row"),
        (lambda: fit([["a"], ["b"]]), "2 steps in a row"),
        (lambda: fit([*"abab"], order="best"), "'auto' or 'variable'"),
        (lambda: fit([*"abab"], order=65), "limit is 64"),
        (lambda: fit([*"abab"], order=1, max_order=2), "max_order"),
        (lambda: fit([*"abab"], order=1, prior=-1), "prior"),
        (lambda: fit([*"abab"], order=0, end="$"), "order 0"),
        (lambda: fit([*"abab"], order=1, absorbing=["b"]), "step 2"),
        (lambda: fit([*"abab"], order=1).predict(["x"]), "Unknown state 'x'"),
        (lambda: mk.HigherOrderChain({("a", "a"): {"a": 0.5}}), r"\('a', 'a'\) sums to 0.5"),
        (lambda: mk.HigherOrderChain(TRUTH).predict(["a"]), "longer history"),
        (lambda: mk.HigherOrderChain({"a": {"b": 1}}).sample(3), "a law for that"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mk.InputError, match=message):
        call()
