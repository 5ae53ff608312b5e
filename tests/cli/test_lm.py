import numpy as np
import polars as pl
import pytest

import markova as mk

LINES = ["the cat sat on the mat", "the <b>dog</b> sat \x1b[2J", "=1+1 a cat saw a dog"]


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus.txt").write_text("\n\n".join(LINES))
    return tmp_path / "corpus.txt"


def test_train_score_and_generate(run, corpus, tmp_path):
    saved, arpa, page, rows = (tmp_path / name for name in ("lm", "lm.arpa", "lm.html", "rows.csv"))
    model = mk.text.NGram.fit(LINES, order=2)
    trained = run(
        "lm", "train", corpus, "--order", 2, "--save", saved, "--arpa", arpa, "--test", corpus, "--json"
    )
    assert trained.json["perplexity"] == model.perplexity(LINES)
    for file in (saved, arpa):
        assert run("lm", "score", file, corpus, "--json").json["scores"] == pytest.approx(model.score(LINES))
    assert "perplexity is" in run("lm", "score", saved, corpus, "--output", rows, "--report", page).out
    assert pl.read_csv(rows)["line"].to_list() == [1, 3, 5]
    assert "'=1+1" in rows.read_text()
    assert "&lt;b&gt;dog" in page.read_text("utf-8")
    assert "<b>dog" not in page.read_text("utf-8")
    run("lm", "score", saved, corpus, "--tokens", "--output", rows)
    assert pl.read_csv(rows)["log_probability"].to_list() == pytest.approx(
        np.concatenate(model.score_tokens(LINES))
    )
    made = run("lm", "generate", saved, "--prompt", "the", "--count", 30, "--seed", 0).out
    assert [line[:3] for line in made.splitlines()] == ["the"] * 30
    assert "\\x1b" in made
    assert "\x1b" not in made


def test_pruning_and_a_vocabulary(run, corpus, tmp_path):
    (tmp_path / "words").write_text("the\ncat\n")
    found = run("lm", "train", corpus, "--prune", "0,1", "--vocabulary", tmp_path / "words", "--json").json
    assert found["sizes"] == mk.text.NGram.fit(LINES, prune=1, vocabulary=["the", "cat"]).sizes.tolist()


def test_a_profile_finds_the_repeat(run, corpus, tmp_path):
    first, second = ("".join(np.random.default_rng(seed).choice(list("ACGT"), 1000)) for seed in (0, 1))
    (tmp_path / "a.fa").write_text(f">one\n{first}\n>gap\n{'N' * 30}\n>two\n{second}{first}\n")
    (tmp_path / "b.fa").write_text(f">copy\n{second}\n")
    found = run(
        "lm", "profile", tmp_path / "a.fa", "--window", 1000, "--json", "--report", tmp_path / "a.html"
    ).json
    places = [(row["id"], row["start"], row["end"]) for row in found["profile"]]
    assert places == [("one", 1, 1000), ("gap", 1, 30), ("two", 1, 1000), ("two", 1001, 2000)]
    assert [row["bits_per_symbol"] for row in found["profile"]] == pytest.approx([2, None, 2, 0.1], abs=0.15)
    assert found["bits"] == mk.text.ContextMixture.dna().bits(tmp_path / "a.fa")
    assert "most predictable stretch" in (tmp_path / "a.html").read_text("utf-8")
    assert run("lm", "profile", tmp_path / "b.fa", "--given", tmp_path / "a.fa", "--json").json["bits"] < 200
    assert run("lm", "profile", corpus, "--json").json["bits"] == mk.text.ContextMixture.text().bits(corpus)


def test_bad_input_gets_one_message(run, corpus, tmp_path):
    mk.MarkovChain([[1]]).save(tmp_path / "chain")
    for arguments, cause in [
        (["score", corpus, corpus], "must begin"),
        (["generate", tmp_path / "chain"], "takes a saved NGram"),
        (["profile", corpus, "--model", tmp_path / "chain"], "holds a MarkovChain"),
        (["profile", corpus, "--tolerance", 2], "need --order"),
        (["train", corpus, "--arpa", corpus], "would replace the input"),
        (["train", corpus, "--prune", "x"], "whole numbers"),
    ]:
        outcome = run("lm", *arguments)
        assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
