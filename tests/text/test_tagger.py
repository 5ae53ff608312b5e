import pytest

import markova as mk
from markova.text import Tagger, read_tagged

SENTENCES = [["Do", "n't", "go", "#", "New York"], ["1/2", "."]]
TAGS = [["AUX", "PART", "VERB", "SYM", "PROPN"], ["NUM", "PUNCT"]]


def conllu():
    lines = ["# text = Don't go", "1-2\tDon't" + "\t_" * 8]
    for words, tags in zip(SENTENCES, TAGS, strict=True):
        lines += [
            f"{at}\t{word}\t_\t{tag}\t{tag.lower()}" + "\t_" * 5
            for at, (word, tag) in enumerate(zip(words, tags, strict=True), 1)
        ]
        lines += ["2.1\tgone" + "\t_" * 8, ""]
    return "\n".join(lines)


@pytest.mark.parametrize("method", ["crf", "hmm"])
def test_an_unseen_word_in_a_tiny_corpus(method, tmp_path):
    tagger = Tagger.fit([["the", "dog", "runs"]], [["D", "N", "V"]], method=method)
    assert tagger.tag(["the", "cat", "runs"]) == ["D", "N", "V"]
    assert tagger.tag([[], ["the", "cat", "runs"], []]) == [[], ["D", "N", "V"], []]
    assert tagger.tag([]) == tagger.tag_text("") == []
    assert Tagger.fit([[("the", "D"), ("dog", "N"), ("runs", "V")]], method=method).fitting == tagger.fitting


@pytest.mark.parametrize(("method", "least"), [("crf", 0.955), ("hmm", 0.937)])
def test_lines(shared, method, least, tmp_path):
    tagger = Tagger.fit(shared / "text/en/en_lines-ud-train.conllu.gz", method=method)
    sentences, tags = read_tagged(shared / "text/en/en_lines-ud-test.conllu.gz")
    assert sum(map(len, sentences)) == 19_984
    assert tagger.accuracy(sentences, tags) >= least
    tagger.save(tmp_path / "tagger")
    with mk.threads(1):
        assert mk.load(tmp_path / "tagger").tag(sentences) == tagger.tag(sentences)
    assert [tagger.tag(words) for words in sentences] == tagger.tag(sentences)
    expected = "Harry/PROPN did/AUX n't/PART blorfle/VERB the/DET snarks/NOUN ./PUNCT"
    assert " ".join(map("/".join, tagger.tag_text("Harry didn't blorfle the snarks."))) == expected


def test_the_hmm_looks_two_tags_back():
    tagger = Tagger.fit(
        [["a", "m", "x"], ["b", "m", "x"]] * 20, [["A", "M", "1"], ["B", "M", "2"]] * 20, method="hmm"
    )
    assert tagger.tag([["a", "m", "x"], ["b", "m", "x"]]) == [["A", "M", "1"], ["B", "M", "2"]]


def test_running_text_is_cut_as_the_training_data_was():
    tagger = Tagger.fit([["Mr.", "n't", "'s", "C++"]], [[1, 2, 3, 4]], method="hmm")
    words = ["(", "Mr.", "Li", "'s", "C++", "is", "n’t", "well-known", "...", "3.5", "o'clock", "?", "!", ")"]
    assert tagger.split("(Mr. Li's C++ isn’t well-known... 3.5 o'clock?!)") == words


def test_every_layout_of_a_file(tmp_path):
    def read(text, **options):
        (tmp_path / "file").write_text(text, "utf-8")
        return read_tagged(tmp_path / "file", **options)

    rows = [list(zip(*both, strict=True)) for both in zip(SENTENCES, TAGS, strict=True)]
    columns = "\n\n\n".join("\n".join(f"{word}\t?\t{tag}" for word, tag in sentence) for sentence in rows)
    assert (
        read(conllu())
        == read(conllu().replace("\n\n", "\n"))
        == read(f"-DOCSTART- -X- O\n\n{columns}", column=3)
        == (SENTENCES, TAGS)
    )
    assert read(conllu().replace("\t", "  ").replace("New York", "York")).tags == TAGS
    assert read(conllu(), column="XPOS").tags[1] == ["num", "punct"]
    assert read("# SYM\n1 NUM\n") == ([["#", "1"]], [["SYM", "NUM"]])
    assert read("1/2/NUM ./PUNCT\n\n") == (SENTENCES[1:], TAGS[1:])
    for text, cause in [
        (conllu()[:-40], "Line 11 of file has . columns"),
        ("a X\nb\n", "Line 2 of file has 1 column"),
        ("a/X " * 9 + "\nb/X c\n", "Line 2 of file has 'c'"),
        ("Running text is not tagged .\nIt has no columns\n", "Line 2"),
    ]:
        with pytest.raises(mk.InputError, match=cause):
            read(text)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([["a"], ["b", "c"]], [["X"], ["X"]]), "Sequence 1 has 2 steps but 1 tag"),
        (([["to", "be"]],), "pairs"),
        (([], []), "no tagged words"),
        (([["a"]], [["_"]]), "column is empty"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(mk.InputError, match=cause):
        Tagger.fit(*arguments)


def test_the_command(run, tmp_path):
    gold, model, text = tmp_path / "gold.conllu", tmp_path / "tagger", tmp_path / "text.txt"
    gold.write_text(conllu())
    text.write_text("Don't go\n\n1/2.\n")
    assert run("tag", "train", gold, "--save", model, "--test", gold, "--json").json["accuracy"] == 1
    assert run("tag", model, text).out == "Do/AUX n't/PART go/VERB\n\n1/2/NUM ./PUNCT\n"
    assert run("tag", model, gold, "--json").json == {"sentences": SENTENCES, "tags": TAGS}
    text.write_text("Do/<b> go/VERB\n")
    assert "50% of 2 words" in run("tag", "score", model, text, "--report", tmp_path / "page.html").out
    assert "&lt;b&gt;" in (tmp_path / "page.html").read_text("utf-8")


def test_marks_stay_with_their_letters():
    tagger = mk.text.Tagger.fit([["a", "."]], [["X", "Y"]], method="hmm")
    words = ["किताबें", "।", "(", "cafe\u0301", ")", "👍🏽", "👩\u200d🔬", "!"]
    assert tagger.split("किताबें। (cafe\u0301) 👍🏽👩\u200d🔬!") == words
