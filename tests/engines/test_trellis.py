"""The engine against enumeration on short problems, and against a plain log recursion on long ones."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import logsumexp, softmax

import markova as mk
from markova.engines import trellis as engine
from markova.engines.trellis import IN_ORDER, Steps, Transitions, Trellis, logarithm, problem


def built(start, matrices, which, scores, offsets, layout=np.asarray, shares=None):
    moves = Transitions.of(matrices if len(matrices) > 1 else layout(matrices[0]))

    def steps(a, b):
        return Steps(scores[a:b], moves, IN_ORDER, which[a:b] if len(matrices) > 1 else IN_ORDER)

    return Trellis(logarithm(start), steps, np.array(offsets), len(moves.sources), shares)


def random_problem(seed, states, steps, matrices, scale, zeros):
    rng = np.random.default_rng(seed)
    weights = rng.random((matrices, states, states)) ** 4 * (rng.random((states, states)) >= zeros)
    weights[:, np.arange(states), np.arange(states)] = 0.5
    scores = rng.normal(size=(steps, states)) * scale
    return rng.dirichlet(np.ones(states)), weights, rng.integers(matrices, size=steps), scores


def enumerated(start, matrices, which, scores):
    paths = np.array(list(product(range(len(start)), repeat=len(scores))))
    moves = logarithm(matrices)[which[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, logarithm(start)[paths[:, 0]] + moves + scores[np.arange(len(scores)), paths].sum(axis=1)


def summed_counts(trellis):
    def counts(found):
        pointers, sources, _ = found.steps.transitions
        total = Transitions(pointers, sources, found.counts.sum(axis=0, keepdims=True)).matrix()
        return found.firsts, sparse.csr_array(total).toarray()

    return engine.expectations(trellis, counts)[1]


@given(
    st.integers(0, 10**6),
    st.integers(1, 6),
    st.integers(1, 5),
    st.sampled_from([1, 3]),
    st.sampled_from([1, 60, 3000]),
    st.sampled_from([0, 0.6]),
)
def test_every_answer_agrees_with_enumeration(seed, states, steps, matrices, scale, zeros):
    given = random_problem(seed, states, steps, matrices, scale, zeros)
    trellis, (paths, logs) = built(*given, [0, steps]), enumerated(*given)
    chances, visits = softmax(logs), np.eye(states)[paths]
    assert engine.log_totals(trellis) == pytest.approx([logsumexp(logs)], rel=1e-12)
    np.testing.assert_allclose(engine.smoothed(trellis), np.einsum("p,ptk->tk", chances, visits), atol=1e-11)
    for step, law in enumerate(engine.filtered(trellis), 1):
        heads, weights = enumerated(*given[:2], given[2][:step], given[3][:step])
        np.testing.assert_allclose(law, np.bincount(heads[:, -1], softmax(weights)), atol=1e-11)
    pairs = np.einsum("p,pti,ptj->ij", chances, visits[:, :-1], visits[:, 1:])
    np.testing.assert_allclose(summed_counts(trellis)[1], pairs, atol=1e-11)
    assert engine.best_paths(trellis)[0].tolist() == paths[logs.argmax()].tolist()
    best, scores = engine.n_best_paths(trellis, 0, 12)
    np.testing.assert_allclose(scores, np.sort(logs[logs > -np.inf])[::-1][:12], rtol=1e-11)
    places = np.ravel_multi_index(best.T, [states] * steps)
    np.testing.assert_allclose(logs[places], scores, rtol=1e-11)
    assert len(set(places)) == len(places)


def test_sampled_paths_follow_their_weights():
    given = random_problem(1, 3, 4, 2, 1, 0.3)
    drawn = engine.sample_paths(built(*given, [0, 4]), 100_000, np.random.default_rng(0))
    shares, chances = (
        np.bincount(np.ravel_multi_index(drawn.T, [3] * 4), minlength=81) / 1e5,
        softmax(enumerated(*given)[1]),
    )
    assert (np.abs(shares - chances) <= 4.5 * np.sqrt(chances / 1e5)).all()


def recursion(start, matrices, which, scores):
    logs, ahead = logarithm(matrices)[which], np.zeros_like(scores)
    behind, best = (np.tile(logarithm(start) + scores[0], (len(scores), 1)) for _ in range(2))
    for t in range(1, len(scores)):
        behind[t] = np.logaddexp.reduce(behind[t - 1, :, None] + logs[t]) + scores[t]
        best[t] = (best[t - 1, :, None] + logs[t]).max(axis=0) + scores[t]
        ahead[-t - 1] = np.logaddexp.reduce(logs[-t] + scores[-t] + ahead[-t], axis=1)
    total = logsumexp(behind[-1])
    pairs = np.exp(behind[:-1, :, None] + logs[1:] + (scores + ahead)[1:, None] - total).sum(axis=0)
    return total, softmax(behind, axis=1), softmax(behind + ahead, axis=1), pairs, best[-1].max()


def band(states):
    return (np.eye(states) * 0.99 + np.eye(states, k=1) * 0.01)[None]


LONG = {
    "forgets quickly": lambda: random_problem(0, 5, 3000, 1, 1, 0),
    "changes by step": lambda: random_problem(1, 3, 3000, 4, 1, 0),
    "loses states": lambda: random_problem(2, 6, 3000, 1, 300, 0.7),
    "never forgets": lambda: (
        np.full(3, 1 / 3),
        np.eye(3)[None],
        *random_problem(3, 3, 3000, 1, 0.02, 0)[2:],
    ),
    "left to right": lambda: (np.eye(24)[0], band(24), *random_problem(4, 24, 3000, 1, 3, 0)[2:]),
    "forgets only here and there": lambda: (
        np.full(2, 0.5),
        np.array([[[0.6, 0.4], [0.3, 0.7]], np.eye(2)]),
        (np.arange(3000) % 1000 > 400).astype(np.int64),
        random_problem(5, 2, 3000, 1, 0.1, 0)[3],
    ),
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(problem, "_BLOCK_CELLS", 1)
    monkeypatch.setattr(problem, "_LEAST_STEPS", 300)
    monkeypatch.setattr(problem, "_LEAST_NANOSECONDS", 1)


@pytest.mark.parametrize("offsets", [[0, 3000], [0, 0, 1, 1700, 1700, 1750, 3000, 3000]])
@pytest.mark.parametrize("name", LONG)
def test_long_sequences_cut_into_blocks_stay_exact(small_blocks, name, offsets):
    start, matrices, which, scores = LONG[name]()
    shares = np.linspace(1, 2, len(offsets) - 1)
    trellis = built(start, matrices, which, scores, offsets, shares=shares)
    assert sum(block.resumes for block in trellis.blocks()) > 3
    filled = np.flatnonzero(np.diff(offsets))
    spans = [slice(a, b) for a, b in pairwise(offsets) if b > a]
    totals, filters, posteriors, pairs, maxima = zip(
        *(recursion(start, matrices, which[s], scores[s]) for s in spans), strict=True
    )
    np.testing.assert_allclose(
        engine.log_totals(trellis), np.bincount(filled, totals, len(shares)), rtol=1e-11
    )
    np.testing.assert_allclose(engine.filtered(trellis), np.vstack(filters), atol=1e-8)
    np.testing.assert_allclose(engine.smoothed(trellis), np.vstack(posteriors), atol=1e-8)
    np.testing.assert_allclose(
        np.exp(engine.last_filters(trellis)[1][filled]), [own[-1] for own in filters], atol=1e-8
    )
    firsts, counts = summed_counts(trellis)
    np.testing.assert_allclose(firsts, shares[filled] @ [own[0] for own in posteriors], atol=1e-8)
    np.testing.assert_allclose(counts, np.einsum("s,sij->ij", shares[filled], pairs), rtol=1e-7, atol=1e-7)

    def weight(path, span):
        own = path[span]
        moves = logarithm(matrices)[which[span][1:], own[:-1], own[1:]].sum()
        return logarithm(start)[own[0]] + moves + scores[span][np.arange(len(own)), own].sum()

    path, found = engine.best_paths(trellis)
    np.testing.assert_allclose([weight(path, span) for span in spans], maxima, rtol=1e-11)
    np.testing.assert_allclose(found[filled], maxima, rtol=1e-11)
    drawn = engine.sample_paths(trellis, 1, np.random.default_rng(0))[0]
    assert all(weight(drawn, span) > -np.inf for span in spans)


@pytest.mark.parametrize("step", [0, 299, 300, 1234, 2999])
def test_the_first_step_without_a_path_is_named(small_blocks, step):
    start, matrices, which, scores = LONG["forgets quickly"]()
    scores[[step, 2999]] = -np.inf
    trellis = built(start, matrices, which, scores, [0, 3000])
    assert engine.log_totals(trellis)[0] == -np.inf
    for algorithm in (engine.smoothed, engine.filtered, engine.best_paths, summed_counts):
        with pytest.raises(engine.ImpossibleError) as caught:
            algorithm(trellis)
        assert caught.value.step == step


def test_threads_do_not_change_a_bit(small_blocks):
    trellis = built(*LONG["forgets quickly"](), [0, 3000])

    def answers():
        paths = engine.sample_paths(trellis, 2, np.random.default_rng(0))
        return engine.smoothed(trellis), summed_counts(trellis)[1], paths

    with mk.threads(1):
        alone = answers()
    for one, other in zip(alone, answers(), strict=True):
        assert np.array_equal(one, other)


def test_a_band_is_stored_by_its_entries():
    assert len(Transitions.of(band(500)[0]).sources) == 999
