import gzip
import math
from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.text import ContextMixture, TolerantModel
from markova.text.tolerant import counting, mixing

OTHER_STRAND = str.maketrans("ACGT", "TGCA")


def bases(length, seed):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


def mutated(text, share, seed):
    hit = np.random.default_rng(seed).random(len(text)) < share
    return "".join(np.where(hit, list(bases(len(text), seed + 100)), list(text)))


def by_hand(text, alphabet, order, tolerance=0, inverted=False):
    """The counts that the true and the private context show before each symbol."""
    counts, shown = defaultdict(Counter), np.zeros((2, len(text), len(alphabet)))
    private, misses = text[:order], []
    for at in range(order, len(text)):
        context, symbol = text[at - order : at], text[at]
        shown[:, at] = [[counts[key][each] for each in alphabet] for key in (context, private)]
        guess = max([symbol, *alphabet], key=counts[private].__getitem__)
        private, misses = (private + guess)[1:], [*misses, guess != symbol][-order:]
        if sum(misses) > tolerance:
            private, misses = (context + symbol)[1:], []
        counts[context][symbol] += 1
        if inverted:
            mirrored = (context + symbol)[::-1].translate(OTHER_STRAND)
            counts[mirrored[:-1]][mirrored[-1]] += 1
    return shown


@given(text=st.text("ACGT", min_size=1, max_size=80), order=st.integers(0, 6), inverted=st.booleans())
def test_without_tolerance_it_is_the_plain_model(text, order, inverted):
    counts = by_hand(text, "ACGT", order, inverted=inverted)[0] + 0.25
    chances = counts[range(len(text)), list(map("ACGT".index, text))] / counts.sum(axis=1)
    model = TolerantModel(order, prior=0.25, inverted=inverted)
    assert model.profile(text) == pytest.approx(-np.log2(chances))
    assert model.bits(text) == pytest.approx(-np.log2(chances).sum())


@pytest.mark.parametrize(
    ("alphabet", "order", "tolerance", "inverted"),
    [
        ("ACGT", 3, 1, True),
        ("ACGT", 12, 3, True),
        ("ACGT", 31, 31, True),
        ("ACGT", 32, 4, False),
        ("ACGTXYZ", 64, 5, False),
    ],
)
def test_the_private_context_follows_its_guesses(alphabet, order, tolerance, inverted):
    unit = bases(400, 0)
    text = (
        unit
        + mutated(unit, 0.02, 1)
        + mutated(unit, 0.05, 2)[::-1].translate(OTHER_STRAND)
        + mutated(unit, 0.03, 3)
    )
    codes, size = np.array(list(map(alphabet.index, text)), np.uint8), len(alphabet)
    counter, shown = counting.Counter.empty(order, tolerance, 1.0, inverted, size, len(text)), []
    for start in range(0, len(text), 50):
        shown.append(np.empty((2, 50, size)))
        counter.observe(codes, start, start + 50, shown[-1], np.empty((2, 50, 3), np.uint8))
    expected = by_hand(text, alphabet, order, tolerance, inverted)
    assert (expected[0] != expected[1]).any()
    np.testing.assert_allclose(np.expm1(np.hstack(shown)), expected, atol=1e-9)


def test_tolerance_pays_on_a_mutated_copy_and_inversion_on_the_other_strand():
    unit = bases(5000, 0)
    copy, mirrored = mutated(unit, 0.1, 1), unit[::-1].translate(OTHER_STRAND)
    assert TolerantModel(11, tolerance=4).bits(copy, given=unit) < 0.5 * TolerantModel(11).bits(
        copy, given=unit
    )
    assert ContextMixture.dna().bits(mirrored, given=unit) < 0.1 * 5000
    assert ContextMixture([2, 11]).bits(mirrored, given=unit) == pytest.approx(2 * 5000, rel=0.01)


@pytest.mark.parametrize(
    "model", [ContextMixture.dna(), TolerantModel(4, tolerance=2), ContextMixture.text()]
)
@pytest.mark.parametrize("length", [0, 3, 190, 333])
def test_a_prediction_never_depends_on_its_symbol(model, length):
    text = (bases(150, 0) + mutated(bases(150, 0), 0.05, 1) * 2)[:length]
    law = model.predict(text)
    assert sum(law.values()) == pytest.approx(1, abs=1e-12)
    for symbol, chance in law.items():
        for future in ("", text):
            assert model.profile(text + symbol + future)[length] == pytest.approx(
                -math.log2(chance), abs=1e-12
            )


def test_neither_threads_nor_blocks_change_the_bits(monkeypatch):
    text, model = bases(9000, 0) * 3, ContextMixture.dna()
    expected = model.profile(text)
    monkeypatch.setattr(mixing, "_CELLS", 1000)
    with mk.threads(1):
        assert model.profile(text).tolist() == expected.tolist()


def test_a_full_table_keeps_what_is_common(monkeypatch):
    text = "".join(bases(100, 0) + bases(100, seed) for seed in range(1, 200))
    model = TolerantModel(16, prior=0.05)
    roomy = model.bits(text)
    monkeypatch.setattr(counting, "MOST_BYTES", 12 * 1000)
    assert model.bits(text) == pytest.approx(roomy, rel=0.02)
    assert roomy < 1.4 * len(text)


def test_counts_do_not_overflow():
    assert TolerantModel(1).profile("A" * 200_000)[1000:].max() < 0.01


@pytest.mark.parametrize(
    ("name", "geco3"), [("humhbb", 1.7927), ("hpylori_g27", 1.8102), ("ecoli_k12_mg1655", 1.8896)]
)
def test_the_preset_beats_geco3(shared, name, geco3):
    text = gzip.decompress((shared / f"text/dna/{name}.seq.gz").read_bytes()).decode()
    assert ContextMixture.dna().bits(text) / len(text) < geco3


def test_geco2s_order_two(shared):
    assert TolerantModel(2).bits(shared / "text/dna/hpylori_g27.seq.gz") / 1_652_982 < 1.8978 + 5e-3


def test_case_missing_bases_and_records(tmp_path):
    model = ContextMixture.dna()
    (tmp_path / "two.fa").write_text(">a\nacgtac\nGTNNAC\n>b\nGGTACA\n")
    (tmp_path / "wrapped.txt").write_text("ACGTAC\r\nGTAC\r\n")
    first, second = model.profile(tmp_path / "two.fa")
    assert np.flatnonzero(np.isnan(first)).tolist() == [8, 9]
    assert second.tolist() == model.profile("GGUACA", given="ACGTACGTNNAC").tolist()
    assert model.bits(["ACGTACGT", "AC", "GGTACA"]) == pytest.approx(model.bits(tmp_path / "two.fa"))
    assert model.bits(tmp_path / "wrapped.txt") == model.bits(b"ACGTACGTAC") == model.bits(list("ACGTACGTAC"))
    assert model.bits("") == 0


def test_other_alphabets():
    assert TolerantModel(0).predict([7, 7, None, 3]) == pytest.approx({3: 0.4, 7: 0.6})
    assert TolerantModel(0, alphabet="xyz").predict("x") == pytest.approx({"x": 0.5, "y": 0.25, "z": 0.25})
    assert list(TolerantModel(0).predict("banana")) == ["a", "b", "n"]
    assert list(TolerantModel(0).predict("aAcC")) == ["A", "C", "G", "T"]


@pytest.mark.parametrize(
    "model", [ContextMixture.dna(), TolerantModel(5, tolerance=2, prior=0.1, alphabet="TGCAX")]
)
def test_saving(model, tmp_path):
    model.save(tmp_path / "model")
    assert mk.load(tmp_path / "model").bits(bases(99, 0) * 2) == model.bits(bases(99, 0) * 2)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: TolerantModel(65), "limit is 64"),
        (lambda: TolerantModel(32, inverted=True), "limit is 31"),
        (lambda: TolerantModel(3, tolerance=4), "cannot be 4"),
        (lambda: TolerantModel(3, prior=0), "prior"),
        (lambda: TolerantModel(3, inverted=True).bits("hello"), "need DNA"),
        (lambda: ContextMixture([]), "1 to 64"),
        (lambda: ContextMixture([TolerantModel(1, alphabet="ab")], alphabet="abc"), "one alphabet"),
        (lambda: ContextMixture.dna().bits(["ACGT", "ACXT"]), "position 3 of sequence 1.*'X'"),
        (lambda: ContextMixture.dna().bits("genome.fa"), "Path"),
        (lambda: TolerantModel(1).bits(list(range(300))), "300 different"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(mk.InputError, match=cause):
        call()


def test_a_files_name_is_not_taken_for_text(tmp_path):
    (tmp_path / "notes.txt").write_text("some notes")
    with pytest.raises(mk.InputError, match="Path"):
        ContextMixture.text().bits(str(tmp_path / "notes.txt"))
