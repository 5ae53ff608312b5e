import gzip
import math
from collections import Counter
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.text import NGram

FOUR_LINES = ["the cat sat on the mat", "the dog sat on the log", "a cat saw a dog", "the end"]
corpora = st.lists(st.lists(st.sampled_from(["a", "b", "c", "<unk>"]), max_size=9), min_size=1, max_size=25)
corpora = corpora.filter(any)


def by_the_book(corpus, order, smoothing, discounts, prune):
    """Chen and Goodman's recursions, on dictionaries."""
    marked = [("<s>", *sentence, "</s>") for sentence in corpus]
    raw = Counter(s[at : at + n] for s in marked for n in range(1, order + 1) for at in range(len(s) - n + 1))
    tokens = sorted({token for s in marked for token in s[1:]} | {"<unk>"})

    def count(gram):
        if smoothing != "kneser-ney" or len(gram) == order or gram[0] == "<s>":
            return raw[gram]
        return sum(raw[before, *gram] > 0 for before in ["<s>", *tokens])

    def law(context):
        counts = np.array([count((*context, token)) for token in tokens])
        if smoothing == "additive":
            return (counts + 0.3) / (counts.sum() + 0.3 * len(tokens))
        lower = law(context[1:]) if context else np.full(len(tokens), 1 / len(tokens))
        if not counts.any():
            return lower
        if smoothing == "witten-bell":
            kept, total = counts, counts.sum() + np.count_nonzero(counts)
        else:
            kept, total = counts - np.append(0, discounts[len(context)])[counts.clip(max=3)], counts.sum()
        kept = kept * np.array([not context or raw[*context, token] > prune for token in tokens])
        return kept / total + (1 - kept.sum() / total) * lower

    return lambda history: dict(
        zip(tokens, law(("<s>", *history)[max(0, len(history) + 2 - order) :]), strict=True)
    )


@pytest.mark.parametrize(
    ("smoothing", "prune"),
    [("kneser-ney", 0), ("kneser-ney", 1), ("witten-bell", 0), ("witten-bell", 2), ("additive", 0)],
)
@given(corpus=corpora, order=st.integers(1, 5), sentence=st.lists(st.sampled_from("abcz"), max_size=6))
def test_every_law_is_the_books(smoothing, prune, corpus, order, sentence):
    prior = 0.3 if smoothing == "additive" else None
    model = NGram.fit(corpus, order=order, smoothing=smoothing, prune=prune, prior=prior)
    book = by_the_book(corpus, order, smoothing, model.discounts, prune)
    known = [token if token in model.vocabulary else "<unk>" for token in sentence]
    scores = model.score_tokens([sentence])[0]
    for at, token in enumerate([*known, "</s>"]):
        law, expected = model.predict(sentence[:at]), book(known[:at])
        assert dict(zip(model.vocabulary, law, strict=True)) == pytest.approx(expected, rel=1e-12)
        assert law.sum() == pytest.approx(1, abs=1e-12)
        assert scores[at] == pytest.approx(math.log(expected[token]))
    assert model.fitting.log_likelihood == pytest.approx(model.log_likelihood(corpus))


@pytest.fixture(scope="module")
def treebank(shared):
    return NGram.fit(shared / "text/lm/ptb.train.txt.gz", order=5)


def test_penn_treebank(shared, treebank):
    test = shared / "text/lm/ptb.test.txt.gz"
    assert treebank.perplexity(test) == pytest.approx(141.186, abs=2e-3)
    assert NGram.fit(shared / "text/lm/ptb.train.txt.gz").perplexity(test) == pytest.approx(148.282, abs=2e-3)
    assert treebank.sizes[1:].tolist() == [264_990, 586_558, 717_733, 737_952]
    assert treebank.discounts[2] == pytest.approx([0.868879, 1.25462, 1.44822], abs=1e-5)
    lines = gzip.decompress(test.read_bytes()).decode().splitlines()
    with mk.threads(1):
        alone = [treebank.score([line])[0] for line in lines[::7]]
    assert treebank.score(test)[::7].tolist() == alone


def test_a_saved_model_is_small_and_mapped(shared, treebank, tmp_path):
    treebank.save(tmp_path / "lm")
    assert (tmp_path / "lm").stat().st_size < 24 * treebank.sizes.sum()
    opened = mk.load(tmp_path / "lm")
    source = opened._trie.logs
    while not isinstance(source, np.memmap):
        source = source.base
    assert source.filename == tmp_path / "lm"
    test = shared / "text/lm/ptb.valid.txt.gz"
    assert (opened.log_likelihood(test), opened.fitting) == (treebank.log_likelihood(test), treebank.fitting)
    assert repr(opened) == repr(treebank)


@pytest.mark.parametrize(
    ("name", "place", "value"), [("children", 3, 10**6), ("codes", -1, -5), ("levels", 1, 2)]
)
def test_a_forged_table_is_refused(name, place, value, tmp_path):
    model = NGram.fit(FOUR_LINES)
    getattr(model._trie, name)[place] = value
    model.save(tmp_path / "lm")
    with pytest.raises(mk.InputError, match="not consistent"):
        mk.load(tmp_path / "lm")


@pytest.mark.parametrize("corpus", [FOUR_LINES, ["one line"], ["<unk> a <unk>", "a <unk> b"] * 9])
def test_small_corpora_sum_to_one_in_every_context(corpus):
    model = NGram.fit(corpus, order=4)
    words = [*model.vocabulary[1:], "never"]
    for context, start in product(product(words, repeat=2), [True, False]):
        law = model.predict(context, start=start)
        assert law.sum() == pytest.approx(1, abs=1e-12)
        assert law.min() > 0


def test_an_unseen_word_has_a_finite_perplexity():
    assert 1 < NGram.fit([["a", "car"], ["a", "herd"]]).perplexity([["a", "bike"]]) < 100


def test_every_form_of_a_corpus_gives_one_model(tmp_path):
    lists = [line.split() for line in FOUR_LINES]
    (tmp_path / "windows.txt").write_text(
        "\r\n\r\n".join(FOUR_LINES).replace(" ", "\u00a0 "), "utf-16", newline=""
    )
    (tmp_path / "marked.gz").write_bytes(
        gzip.compress("".join(f"<s> {s}\t</s>\n" for s in FOUR_LINES).encode())
    )
    frame = pl.DataFrame({"id": range(4), "word": lists}).explode("word")
    forms = [
        FOUR_LINES,
        pl.Series(FOUR_LINES),
        iter(lists),
        [np.array(words) for words in lists],
        tmp_path / "windows.txt",
        str(tmp_path / "marked.gz"),
        mk.read_sequences(frame, value="word", id="id"),
    ]
    expected = NGram.fit(lists).score(lists)
    for form in forms:
        assert NGram.fit(form).score(lists).tolist() == expected.tolist()
    assert NGram.fit(lists).score(lists[0]) == expected[0]


def test_characters_and_integers(tmp_path):
    model = NGram.fit(FOUR_LINES, order=4, split="characters")
    assert model.suggest("the do")["token"][0] == "g"
    assert model.generate("the do", temperature=0, longest=1) == "the dog"
    (tmp_path / "genes.fa").write_text(">one\nacg\nt\n>two\nGGA\n")
    assert NGram.fit(tmp_path / "genes.fa").fitting == NGram.fit([list("ACGT"), list("GGA")]).fitting
    numbers = NGram.fit([[10, 2, 2], [2, 10]])
    (tmp_path / "numbers.txt").write_text("2 10\n")
    assert numbers.vocabulary.tolist() == ["</s>", "<unk>", 2, 10]
    assert numbers.score(tmp_path / "numbers.txt") == numbers.score([2, 10])


def test_a_fixed_vocabulary():
    model = NGram.fit(FOUR_LINES, vocabulary=["the", "cat", "unused"])
    masked = [[word if word in ("the", "cat") else "<unk>" for word in line.split()] for line in FOUR_LINES]
    assert model.vocabulary.tolist() == ["</s>", "<unk>", "the", "cat", "unused"]
    assert model.fitting == NGram.fit(masked, vocabulary=["the", "cat", "unused"]).fitting
    assert model.predict("unused the").sum() == pytest.approx(1)
    assert NGram.fit(FOUR_LINES, vocabulary=1).vocabulary.tolist() == ["</s>", "<unk>", "the"]


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_generation_follows_the_tempered_law(temperature):
    model, generator = NGram.fit(FOUR_LINES), np.random.default_rng(0)
    drawn = Counter(
        model.generate("the", temperature=temperature, longest=1, seed=generator) for _ in range(4000)
    )
    law = model.predict("the") ** (1 / temperature) * (model.vocabulary != "<unk>")
    texts = ["the", *(f"the {token}" for token in model.vocabulary[1:])]
    assert [drawn[text] / 4000 for text in texts] == pytest.approx(law / law.sum(), abs=0.025)


def test_a_sample_teaches_its_model():
    model = NGram.fit(FOUR_LINES, order=2)
    again = NGram.fit(model.sample(3000, seed=0), order=2)
    assert again.predict("the") == pytest.approx(model.predict("the"), abs=0.03)
    assert model.sample(3, seed=1) == model.sample(3, seed=1)


@pytest.mark.parametrize(
    ("corpus", "options", "cause"),
    [
        ([], {}, "no tokens"),
        ("the cat sat", {}, "put it in a list"),
        (["New York", "is", "big"], {}, "reads both ways"),
        ([["a"], ["b", "</s>", "c"]], {}, "middle of sentence 1"),
        ([["a"], ["b", None]], {}, "Sentence 1 has the missing"),
        ([["a"], "b"], {}, "Sentence 1 is 'b'"),
        ([[["a"]]], {}, "Each token"),
        (FOUR_LINES, {"order": 0}, "order"),
        (FOUR_LINES, {"order": 10**9}, "limit is 100"),
        (FOUR_LINES, {"prune": [0, 2, 1]}, "never fall"),
        (FOUR_LINES, {"smoothing": "katz"}, "kneser-ney"),
        (FOUR_LINES, {"prior": 1}, "additive"),
    ],
)
def test_bad_input_names_its_cause(corpus, options, cause):
    with pytest.raises(mk.InputError, match=cause):
        NGram.fit(corpus, **options)


def test_a_file_of_many_words_scores_as_its_lines_do(tmp_path):
    lines = [f"w{at} é{at % 7} w{at + 1}" for at in range(3000)]
    model = mk.text.NGram.fit(lines[:2000])
    (tmp_path / "text.txt").write_text("\n".join(lines[1000:]), "utf-8")
    assert (model.score(tmp_path / "text.txt") == model.score(lines[1000:])).all()


def test_a_missing_line_is_named():
    with pytest.raises(mk.InputError, match="Sentence 1 is missing"):
        mk.text.NGram.fit(["a b", None, "b c"])


def test_many_lines_are_cut_as_few_are():
    lines = ["", "a b\n", " ", "c\u3000a\nb", ""] * 250
    model = mk.text.NGram.fit(lines)
    assert (model.score(lines) == model.score([line.split() for line in lines])).all()
