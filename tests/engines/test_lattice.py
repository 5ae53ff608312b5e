"""The lattice search, against the enumeration of all paths, each scored by the n-gram model's own code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.engines.grams import END
from markova.engines.trellis import ImpossibleError
from markova.engines.trellis.lattice import NO_JOINS, NO_MODEL, Joins, Lattice, best_arcs, ranked_arcs

seeds = st.integers(0, 2**32)


def random_lattice(rng, steps, low=2):
    counts = rng.integers(1, 4, sum(steps))
    firsts = np.append(0, counts.cumsum())
    lengths = rng.integers(1, 4, firsts[-1]).astype(np.int32)
    lengths[firsts[:-1]] = 1  # so that there is a path
    codes = rng.integers(low, 7, firsts[-1]).astype(np.int32)
    return Lattice(np.cumsum([0, *steps]), firsts, lengths, codes, rng.normal(size=firsts[-1]))


def random_ngram(rng, order):
    corpus = [list("abcd"), *(list(rng.choice(list("abcd"), rng.integers(1, 6))) for _ in range(8))]
    return mk.text.NGram.fit([list(map(str, words)) for words in corpus], order=order)


def random_joins(rng, arcs):
    sides = rng.integers(0, 3, (2, 4, 2)).astype(np.int32)
    rows = rng.integers(-1, 4, arcs).astype(np.int32)
    return Joins(rows, 3 * sides[0], sides[1], rng.normal(size=9).astype(np.float32))


def paths(lattice, start, stop):
    if stop == start:
        yield []
    elif stop > start:
        for arc in range(lattice.firsts[stop - 1], lattice.firsts[stop]):
            yield from ([*path, arc] for path in paths(lattice, start, stop - lattice.lengths[arc]))


def weight(lattice, path, ngram, joins):
    total = lattice.scores[path].sum()
    if ngram:
        sentences = [[]]
        for code in lattice.codes[path]:
            sentences.append([]) if code == END else sentences[-1].append(ngram.vocabulary[code - 1])
        total += ngram.log_likelihood(sentences)
    if len(joins.weights):
        rows = [-1, *joins.rows[path], -1]
        total += joins.weights[joins.rights[rows[:-1]] + joins.lefts[rows[1:]]].sum(dtype=float)
    return total


@given(seeds, st.integers(0, 4), st.booleans(), st.lists(st.integers(0, 4), min_size=1, max_size=3))
def test_a_wide_beam_finds_every_path_in_order(seed, order, joined, steps):
    rng = np.random.default_rng(seed)
    lattice, ngram = random_lattice(rng, steps, low=END), random_ngram(rng, order) if order else None
    joins = random_joins(rng, len(lattice.scores)) if joined else NO_JOINS
    search = ngram._automaton if ngram else NO_MODEL, 200, np.inf, joins
    chosen, totals = best_arcs(lattice, *search)
    for sequence, (start, stop) in enumerate(zip(lattice.offsets, lattice.offsets[1:], strict=False)):
        expected = {tuple(path): weight(lattice, path, ngram, joins) for path in paths(lattice, start, stop)}
        ranked = list(ranked_arcs(lattice, sequence, *search))
        assert len(ranked) == len(expected)
        assert {tuple(path): log for path, log in ranked} == pytest.approx(expected)
        assert [log for _, log in ranked] == pytest.approx(sorted(expected.values(), reverse=True))
        best = tuple(arc for arc in chosen[start:stop] if arc >= 0)
        assert totals[sequence] == pytest.approx(expected[best]) == pytest.approx(max(expected.values()))


@given(seeds, st.integers(1, 3), st.sampled_from([0.5, 2.0, np.inf]), st.booleans())
def test_a_narrow_beam_gives_true_weights_in_order(seed, beam, width, joined):
    rng = np.random.default_rng(seed)
    lattice, ngram = random_lattice(rng, [6]), random_ngram(rng, 3)
    joins = random_joins(rng, len(lattice.scores)) if joined else NO_JOINS
    ranked = list(ranked_arcs(lattice, 0, ngram._automaton, beam, width, joins))
    logs = [log for _, log in ranked]
    assert logs == pytest.approx([weight(lattice, path, ngram, joins) for path, _ in ranked])
    assert logs == pytest.approx(sorted(logs, reverse=True))
    assert best_arcs(lattice, ngram._automaton, beam, width, joins)[1] == pytest.approx(logs[:1])


def test_parts_and_threads_change_nothing():
    rng = np.random.default_rng(0)
    lattice, model = random_lattice(rng, rng.integers(0, 40, 2000)), random_ngram(rng, 2)._automaton
    chosen, totals = best_arcs(lattice, model, 8)
    with mk.threads(1):
        assert np.array_equal(best_arcs(lattice, model, 8)[0], chosen)
    for sequence in (0, 777, 1999):
        assert totals[sequence] == pytest.approx(next(ranked_arcs(lattice, sequence, model, 8))[1])


@pytest.mark.parametrize("order", [0, 2])
def test_a_sequence_with_no_path(order):
    model = random_ngram(np.random.default_rng(0), order)._automaton if order else NO_MODEL
    lengths = np.array([1, 2], np.int32)  # the second arc would begin in the first sequence
    lattice = Lattice(np.arange(3), np.arange(3), lengths, np.full(2, 3, np.int32), np.zeros(2))
    with pytest.raises(ImpossibleError) as error:
        best_arcs(lattice, model)
    assert error.value.step == 1
    assert list(ranked_arcs(lattice, 1, model)) == []


def test_choices():
    starts, scores = np.array([0, 2, 3]), np.array([-2.0, -1.0, -5.0])
    lattice = Lattice.of_choices(np.array([1, 0, 0]), np.array([0, 3]), starts, np.array([3, 4, 5]), scores)
    chosen, totals = best_arcs(lattice)
    assert (lattice.codes[chosen].tolist(), totals.tolist()) == ([5, 4, 4], [-7])
