import io
import sys

import polars as pl
import pytest


@pytest.fixture
def piped(run, monkeypatch):
    def command(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return run(*arguments)

    return command


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MARKOVA_CACHE_DIR", str(tmp_path))
    (tmp_path / "corpus.txt").write_text("项目 开发事件 很 多 。\n我们 讨论 <b> 开发事件\n" * 5, "utf-8")
    (tmp_path / "runs.tsv").write_text("Pinyin\tHanzi\nkai fa shi jian\t开发事件\nni hao\t你好\n", "utf-8")
    return tmp_path


def test_segment_in_a_pipe(piped, folder):
    assert piped("项目开发时间\n\n你好 \x1b世界\n", "segment") == (
        0,
        "项目 开发 时间\n\n你好 \\x1b 世界\n",
        "",
    )
    (folder / "words.txt").write_text("开发时间\n", "utf-8")
    assert (
        piped("项目开发时间", "segment", "-", "--words", "words.txt", "--separator", "\t").out
        == "项目\t开发时间\n"
    )
    assert piped("项目 开发\n", "segment", "--json").json == {"words": [["项目", " ", "开发"]]}
    assert piped("项目 开发\n时间", "segment", "--output", "words.csv").code == 0
    assert pl.read_csv("words.csv").rows() == [(1, "项目", 0, 2), (1, "开发", 3, 5), (2, "时间", 0, 2)]


@pytest.mark.parametrize("options", [("--method", "hmm"), ("--dictionary", "corpus.txt")])
def test_train_and_score_a_segmenter(run, piped, folder, options):
    assert (
        run(
            "segment", "train", "corpus.txt", *options, "--test", "corpus.txt", "--save", "model", "--json"
        ).json["f1"]
        == 1
    )
    assert piped("我们讨论开发事件", "segment", "--model", "model").out == "我们 讨论 开发事件\n"
    assert "F1 is 1.0000" in run("segment", "score", "corpus.txt", "--model", "model").out
    assert "takes a saved Pinyin" in piped("ni", "pinyin", "--model", "model").err


def test_the_segmenter_s_report(run, folder):
    assert "开发事件" in run("segment", "score", "corpus.txt", "--report", "page.html").out
    page = (folder / "page.html").read_text("utf-8")
    assert "Its first mistakes" in page
    assert "&lt;b&gt;" in page


def test_pinyin_in_a_pipe(piped, folder):
    assert piped("xiangmukaifashijian\n\nni hao!\n", "pinyin") == (0, "项目开发时间\n\n你好!\n", "")
    assert piped("shi jian", "pinyin", "--best", 2).out == "时间\t事件\n"
    assert piped("zong guo", "pinyin", "--fuzzy").out == "中国\n"
    assert piped("hu jian", "pinyin", "--confuse", "f/h", "--json").json["candidates"][0][0]["words"] == [
        "福建"
    ]
    assert piped("shi jian", "pinyin", "--best", 2, "--output", "rows.csv").code == 0
    assert pl.read_csv("rows.csv")["rank", "text"].rows() == [(1, "时间"), (2, "事件")]
    refused = piped("ni iphone", "pinyin")
    assert (refused.code, refused.out, "'iphone' is not pinyin" in refused.err) == (2, "", True)


def test_train_and_score_an_input_method(run, folder):
    assert "66.7% of the characters" in run("pinyin", "score", "runs.tsv", "--report", "page.html").out
    assert "Runs with mistakes" in (folder / "page.html").read_text("utf-8")
    assert run("pinyin", "train", "corpus.txt", "--save", "model").code == 0
    assert run("pinyin", "score", "runs.tsv", "--model", "model", "--json").json["characters"] == 1
