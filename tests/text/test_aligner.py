from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.text import Aligner, read_pairs
from markova.text.aligner.bitext import Bitext, Side
from markova.text.aligner.gold import read_gold
from markova.text.aligner.posteriors import REACH, Emissions, hidden_markov, model_one

NOUNS = {"cat": "chat", "dog": "chien", "horse": "cheval", "bird": "oiseau"}
COLOURS = {"black": "noir", "red": "rouge", "white": "blanc"}
VERBS = {"sleeps": "dort", "eats": "mange", "sings": "chante"}
PAIRS = [
    (f"the {colour} {noun} {verb}", f"le {NOUNS[noun]} {COLOURS[colour]} {VERBS[verb]}")
    for noun, colour, verb in product(NOUNS, COLOURS, VERBS)
] + [(f"a {noun}", f"un {NOUNS[noun]}") for noun in NOUNS] * 3


@pytest.fixture(scope="module")
def aligner():
    return Aligner.fit(PAIRS)


def enumerated(linked, unlinked, jumps):
    """Each link's probability and the likelihood, over all alignments. A row of `linked` is a state."""
    size, length = linked.shape

    def move(origin, target):
        if jumps is None:
            return 1 / size if target < size else 1
        kinds = [int(np.clip(place - origin, -REACH, REACH)) + REACH for place in range(size + 1)]
        weights = [jumps[kind] / kinds.count(kind) for kind in kinds]
        return weights[target] / sum(weights)

    chances = np.zeros((size, length))
    for path in product(range(size), repeat=length):
        moves = np.prod(list(map(move, (-1, *path), (*path, size))))
        chances[path, range(length)] += moves * np.prod(linked[path, range(length)] + unlinked)
    return chances / chances.sum(axis=0) * linked / (linked + unlinked), np.log(chances[:, 0].sum())


@given(
    shapes=st.lists(
        st.sampled_from([(1, 1), (3, 2), (2, 4), (3, 3), (0, 2), (2, 0), (9, 1)]), min_size=1, max_size=3
    )
)
def test_both_models_agree_with_enumeration(shapes):
    generator = np.random.default_rng(0)
    sides = [
        Side(generator.integers(5, size=sum(sizes), dtype=np.int32), np.cumsum([0, *sizes]))
        for sizes in zip(*shapes, strict=True)
    ]
    bitext, jumps = Bitext(*sides), generator.random((2, 2 * REACH + 1))
    cells = bitext.bounds[-1]
    emissions = Emissions(
        np.arange(cells, dtype=np.int32), generator.random((cells, 2), np.float32), generator.random((2, 5))
    )
    for weights in ([None, None], jumps):
        agreed, expected = np.empty(cells, np.float32), 0
        total = (
            hidden_markov(bitext, emissions, jumps, agreed)[0]
            if weights is jumps
            else model_one(bitext, emissions, agreed)
        )
        for pair, shape in enumerate(shapes):
            if all(shape):
                own = slice(*bitext.bounds[pair : pair + 2])
                linked = emissions.linked[own].reshape(*shape, 2)
                source, target = (side.stems[slice(*side.offsets[pair : pair + 2])] for side in sides)
                there, first = enumerated(linked[..., 0], emissions.unlinked[0, target], weights[0])
                back, second = enumerated(linked[..., 1].T, emissions.unlinked[1, source], weights[1])
                assert agreed[own] == pytest.approx((there * back.T).ravel(), rel=1e-5)
                expected += first + second
        assert total == pytest.approx(expected, abs=1e-5)


def test_new_sentences_new_names_and_empty_sides(aligner):
    pair = (["The", "red", "dog", "sings"], ["Le", "chien", "rouge", "chante"])
    links = [(0, 0), (1, 2), (2, 1), (3, 3)]
    assert aligner.align([("", "le"), pair, ([], []), ("Rex eats", "Rex mange")]) == [
        [],
        links,
        [],
        [(0, 0), (1, 1)],
    ]
    assert aligner.align([]) == []
    assert aligner.probabilities([pair])[0].argmax(axis=1).tolist() == [0, 2, 1, 3]


def test_an_empty_side_leaves_the_other_pairs_as_they_were(aligner):
    with_gaps = Aligner.fit([("", "le chat nouveau " * 50), *PAIRS, ("the dog", "")])
    assert np.hstack(with_gaps.probabilities(PAIRS[:36])) == pytest.approx(
        np.hstack(aligner.probabilities(PAIRS[:36]))
    )


def test_the_table_and_translation(aligner):
    best = aligner.summary().unique("source", keep="first")
    assert dict(best.select("source", "target").iter_rows()) == NOUNS | COLOURS | VERBS | {
        "the": "le",
        "a": "un",
    }
    assert aligner.translate("The cat eats Rex") == "le chat mange Rex"
    assert aligner.translate("") == ""
    two = Aligner.fit([("the", "le"), ("the", "la"), ("cat", "chat"), ("cow", "vache")] * 5)
    language = mk.text.NGram.fit(["le chat", "la vache"] * 5)
    assert two.translate("the cow", n=5, language=language) == ["la vache", "le vache"]
    assert two.translate("the cat", language=language) == "le chat"


def test_hansards(shared, tmp_path):
    folder = shared / "text/align"
    test = read_pairs(folder / "hansards_test.e", folder / "hansards_test.f")
    pairs = test + read_pairs(folder / "hansards_train.e.gz", folder / "hansards_train.f.gz")[:10_000]
    aligner = Aligner.fit(pairs)
    assert aligner.error_rate(test, folder / "hansards_test.wa") <= 0.08
    aligner.save(tmp_path / "aligner")
    with mk.threads(1):
        assert mk.load(tmp_path / "aligner").align(test) == aligner.align(pairs)[:447]


def test_the_error_rate_from_either_format(tmp_path):
    (tmp_path / "naacl").write_text("0001 1 1 S\n1 2 3 P\n\n3 1 2\n3 0 1 S\n")
    (tmp_path / "pharaoh").write_text("0-0 1?2\n\n0-1\n")
    assert read_gold(tmp_path / "naacl") == read_gold(tmp_path / "pharaoh")
    figures = read_gold(tmp_path / "naacl").figures([[(0, 0), (1, 2)], [(5, 5)], [], [(9, 9)]])
    assert figures == pytest.approx({"error": 1 - 3 / 5, "precision": 2 / 3, "recall": 1 / 2})


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([], "No pair"),
        ([("a", "")], "No pair"),
        (("a b", "c d"), "not a pair"),
        ([("a", "b"), ("a " * 1001, "b")], "Pair 1.*limit"),
    ],
)
def test_bad_input_names_its_cause(pairs, cause):
    with pytest.raises(mk.InputError, match=cause):
        Aligner.fit(pairs)


def test_the_command(run, tmp_path):
    both, source, target, model, gold = (
        tmp_path / name for name in ("both", "source", "target", "model", "gold")
    )
    both.write_text("\n".join(map(" ||| ".join, PAIRS)))
    source.write_text("a cat\n\nthe red dog\n")
    target.write_text("un chat\n\nle chien rouge\n")
    gold.write_text("0-0 1-2 2-1 3-3\n")
    assert run("align", both).out.splitlines()[0] == "0-0 1-2 2-1 3-3"
    assert (
        run(
            "align", "train", both, "--save", model, "--gold", gold, "--json", "--report", tmp_path / "a.html"
        ).json["error"]
        == 0
    )
    assert "cheval" in (tmp_path / "a.html").read_text("utf-8")
    assert run("align", source, target, "--model", model).out == "0-0 1-1\n\n0-0 1-2 2-1\n"
    assert run("align", "score", model, source, target, "--gold", gold, "--json").json["recall"] == 0.25
    assert run("align", "translate", model, source).out == "un chat\n\nle rouge chien\n"
    assert "has 3 lines, but both has 48" in run("align", source, both).err
    assert "Line 1 of source" in run("align", source).err


def test_a_list_of_sentences_is_translated_one_by_one():
    aligner = mk.text.Aligner.fit(
        [("the cat", "le chat"), ("the dog", "le chien"), ("a dog", "un chien")] * 5
    )
    assert (
        aligner.translate(["a cat", "dog"])
        == aligner.translate([["a", "cat"], ["dog"]])
        == ["un chat", "chien"]
    )
    assert aligner.translate(["a", "cat"]) == "un chat"
