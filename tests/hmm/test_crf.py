from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import markova as mk


def examples(seed, count=60, labels="ABCDE", numeric=True):
    generator, features, answers = np.random.default_rng(seed), [], []
    for length in generator.integers(1, 7, count):
        path = (
            np.cumsum(generator.integers(0, 2, length)) % len(labels)
            if len(labels) < 9
            else generator.integers(0, len(labels), length)
        )
        words = (3 * path + generator.integers(0, 5, length)).tolist()
        sizes = generator.normal(path % 3 + 1) if numeric else np.ones(length)
        features.append(
            [
                {"word": str(word), "size": size, "rare": str(generator.integers(200))}
                for word, size in zip(words, sizes, strict=True)
            ]
        )
        answers.append([labels[state] for state in path])
    return features, answers


def loss(crf, l2, l1=0):
    weights = np.append(crf.weights.data, crf.transitions)
    return l2 * weights @ weights + l1 * np.abs(weights).sum() - crf.fitting.log_likelihood


@pytest.mark.parametrize("labels", ["AB", "ABCDE", "ABCDEFGHIJKLMNOPQ"])
@pytest.mark.parametrize(("l2", "l1", "all_pairs"), [(0.1, 0, False), (1, 0, True), (0.01, 0.3, False)])
def test_the_optimum_is_crfsuites(heavy, labels, l2, l1, all_pairs, tmp_path):
    pycrfsuite, (features, answers) = heavy("pycrfsuite"), examples(0, labels=labels, numeric=all_pairs)
    options = {"c1": l1, "c2": l2, "delta": 1e-12, "epsilon": 1e-9, "max_iterations": 3000}
    trainer = pycrfsuite.Trainer(
        "lbfgs",
        options
        | {
            "feature.possible_transitions": True,
            "feature.possible_states": all_pairs,
            "feature.minfreq": -1e9,
        },
        verbose=False,
    )
    for pair in zip(features, answers, strict=True):
        trainer.append(*pair)
    trainer.train(str(tmp_path / "model"))
    crf = mk.CRF.fit(features, answers, l2=l2, l1=l1, all_pairs=all_pairs, tol=1e-10, iterations=5000)
    assert crf.fitting.converged
    assert loss(crf, l2, l1) == pytest.approx(trainer.logparser.last_iteration["loss"], rel=1e-6)
    assert crf.log_likelihood(features, answers) == pytest.approx(crf.fitting.log_likelihood)
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "model"))
    for sequence in examples(1, 10, labels, all_pairs)[0]:
        tagger.set(sequence)
        expected = [[tagger.marginal(label, step) for label in crf.states] for step in range(len(sequence))]
        assert crf.marginals(sequence) == pytest.approx(np.array(expected), abs=3e-3)


@pytest.fixture(scope="module")
def constrained():
    features, answers = examples(0, labels="ABC")
    kept = [at for at, labels in enumerate(answers) if labels[-1] != "B"]
    forbidden = [("A", "C"), ("B", "A"), (None, "C"), ("B", None)]
    return mk.CRF.fit(
        [features[at] for at in kept], [answers[at] for at in kept], forbidden=forbidden
    ), forbidden


@given(seed=st.integers(1, 10**6))
def test_every_answer_agrees_with_enumeration(constrained, seed):
    (crf, forbidden), sequence = constrained, examples(seed, 1, "ABC")[0][0]
    weights = dict(zip(crf.features, crf.weights.toarray(), strict=True))
    scores = [
        step["size"] * weights["size"]
        + sum(weights.get(f"{name}:{step[name]}", 0) for name in ("word", "rare"))
        for step in sequence
    ]
    totals = {}
    for path in product(range(3), repeat=len(sequence)):
        labels = tuple("ABC"[state] for state in path)
        if not set(zip((None, *labels), (*labels, None), strict=True)) & set(forbidden):
            totals[labels] = (
                np.array(scores)[range(len(path)), path].sum() + crf.transitions[path[:-1], path[1:]].sum()
            )
    logs = dict(zip(totals, list(totals.values()) - logsumexp(list(totals.values())), strict=True))
    ranked = sorted(logs, key=logs.get, reverse=True)
    paths, found = crf.best_paths(sequence, 5)
    assert (list(map(tuple, paths)), tuple(crf.decode(sequence))) == (ranked[:5], ranked[0])
    assert found == pytest.approx([logs[labels] for labels in ranked[:5]])
    assert crf.log_likelihood(sequence, ranked[-1]) == pytest.approx(logs[ranked[-1]])
    assert crf.log_likelihood(sequence, "B" * len(sequence)) == -np.inf
    expected = [
        [sum(np.exp(logs[path]) for path in logs if path[step] == label) for label in "ABC"]
        for step in range(len(sequence))
    ]
    assert crf.marginals(sequence) == pytest.approx(np.array(expected))


def test_l1_drops_features_and_the_limit_is_not_convergence():
    features, answers = examples(0)
    assert (
        len(mk.CRF.fit(features, answers, l1=1, l2=0).features)
        < len(mk.CRF.fit(features, answers).features) / 4
    )
    stopped = mk.CRF.fit(features, answers, iterations=3).fitting
    assert (stopped.converged, len(stopped.history)) == (False, 3)


def test_large_values_and_no_penalty():
    features, answers = examples(0, 300)
    fits = [
        mk.CRF.fit(
            [[{"bias": 1, "x": step["size"] * unit} for step in steps] for steps in features], answers, l2=0
        ).fitting
        for unit in (1, 1e6)
    ]
    assert fits[0].log_likelihood == pytest.approx(fits[1].log_likelihood, rel=1e-3)


def test_every_spelling_of_features():
    nested = [{"a": {"b": "c", "d": ["e", "f"]}, "on": True, "off": False, "none": None}, {"g": {"h"}}, {}]
    flat = [["a:b:c", "a:d:e", "a:d:f", "on"], ["g:h"], []]
    crf = mk.CRF.fit([[], nested], [[], [1, 2, 1]], l2=0.01)
    assert crf.summary().equals(mk.CRF.fit(flat, [1, 2, 1], l2=0.01).summary())
    assert [path.tolist() for path in crf.decode([flat, [], [["new", "g:h"]]])] == [[1, 2, 1], [], [2]]
    assert crf.decode([]) == []


def test_threads_change_nothing_and_saving_keeps_all(tmp_path):
    generator = np.random.default_rng(0)
    words = generator.zipf(1.2, (40_000, 6)) % 10**6
    features, answers = [list(map(str, row)) for row in words.tolist()], words[:, 0] % 5
    crf = mk.CRF.fit(features, answers, iterations=12)
    with mk.threads(1):
        assert mk.CRF.fit(features, answers, iterations=12).fitting == crf.fitting
    crf.save(tmp_path / "crf")
    assert (
        mk.load(tmp_path / "crf").marginals(features[:50]).tolist() == crf.marginals(features[:50]).tolist()
    )
    mk.report(crf, tmp_path / "crf.html", data=(features[:50], answers[:50]))
    assert "still falling" in (tmp_path / "crf.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("features", "labels", "options", "cause"),
    [
        ([[["a"]], [["a"], ["b"]]], [["x"], ["x"]], {}, "Sequence 1 has 2 steps but 1 label"),
        ([[["a"]], [["a"]]], [["x"]], {}, "2 sequences, but labels for 1"),
        ([[["a"]], [[3]]], [["x"], ["y"]], {}, "Step 0 of sequence 1 holds"),
        ([[{"a": 1}, {"a": np.nan}]], [["x", "y"]], {}, "Step 1 of sequence 0.*nan"),
        ([[["a"]]], [[None]], {}, "missing label"),
        (["a", "b"], ["x", "y"], {}, "Sequence 0 is 'a'"),
        ([], [], {}, "no steps"),
        (
            [[["a"], ["b"]]],
            [["x", "y"]],
            {"forbidden": [("x", "y")]},
            "sequence 0 take a forbidden transition at step 1",
        ),
        ([[["a"]]], [["x"]], {"forbidden": [("x", "z")]}, "Unknown label 'z'"),
        ([[["a"]]], [["x"]], {"l2": -1}, "l2"),
    ],
)
def test_bad_input_names_its_cause(features, labels, options, cause):
    with pytest.raises(mk.InputError, match=cause):
        mk.CRF.fit(features, labels, **options)


def test_a_sequence_with_no_allowed_labelling():
    crf = mk.CRF.fit([["a"], ["b"]], ["x", "y"], forbidden=[(None, "y"), ("x", None)])
    for method in (crf.decode, crf.marginals, lambda features: crf.best_paths(features, 2)):
        with pytest.raises(mk.InputError, match="no labelling of sequence 1"):
            method([[["a"], ["b"]], [["a"]]])
