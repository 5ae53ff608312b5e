import gzip
import math
import sys
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.text import Segmenter, dictionary
from markova.text.segmenter.characters import Text
from markova.text.segmenter.corpus import Agreement, as_segmented
from markova.text.segmenter.hmm import WordHMM
from markova.text.segmenter.words import longest_words, table_of

CORPUS = ["我们 研究 生命 的 起源 。", "他 是 研究生 。", "项目 开发 时间 是 3 天", "我们 开发 项目 。"] * 5
MIXED = " iPhone15售价１２９９元\t\0👨‍👩‍👧\r\n\r\n我们研究生命\ud800的起源𠮷。 "
texts = st.text(st.sampled_from("我们研究生命的。 \n\0aＡ1.,%'…\u200d\u0301👍🏽🇨𠮷") | st.characters())


@cache
def made(name):
    if name == "added":
        return made("crf").with_words(["究生", "a 1", "。我"]).with_words(["的。"], force=False)
    return Segmenter.default() if name == "default" else Segmenter.fit(CORPUS, method=name)


every = pytest.mark.parametrize("name", ["default", "hmm", "crf", "added"])


@every
@given(st.lists(texts, max_size=4))
def test_the_pieces_join_to_the_text(name, batch):
    batch = [*batch, MIXED, ""]
    cut = made(name).cut(batch)
    assert ["".join(pieces) for pieces in cut] == batch
    assert all(map(all, cut))
    assert cut == [made(name).cut(text) for text in batch]
    assert cut == [
        [text[a:b] for a, b in rows] for text, rows in zip(batch, made(name).spans(batch), strict=True)
    ]


@every
@pytest.mark.parametrize(
    "piece",
    [
        "iPhone15",
        "1,299.5",
        "３．１４％",
        "don't",
        "café",
        "cafe\u0301",
        "……",
        "👨‍👩‍👧",
        "👍🏽",
        "🇨🇳",
        " \r\n",
        "한국어",
    ],
)
def test_what_is_never_cut(name, piece):
    assert piece in made(name).cut(f"（{piece}）")


def test_the_default():
    cut = Segmenter.default().cut
    assert cut("项目开发时间") == ["项目", "开发", "时间"]
    assert cut("他来到了网易杭研大厦") == ["他", "来到", "了", "网易", "杭研", "大厦"]  # 杭研 is new
    assert cut("1，234,56.🇨🇳🇺🇸5%6") == ["1", "，", "234", ",", "56", ".", "🇨🇳", "🇺🇸", "5%", "6"]
    assert cut("穿Ｔ恤") == ["穿", "Ｔ恤"]


@every
def test_a_long_text_is_cut_as_its_lines_are(name):
    line = "我们研究生命的起源。我是 a 1 研究生\n"
    with mk.threads(1):
        expected = made(name).cut(line)
    assert made(name).cut([line, line * 4000, "", line]) == [expected, expected * 4000, [], expected]


words = st.text("甲乙丙", min_size=1, max_size=4)


@given(
    st.dictionaries(words, st.integers(1, 1000), min_size=1),
    st.text("甲乙丙丁", min_size=1, max_size=8),
    st.sampled_from([1e-30, 0.5]),
)
def test_the_path_is_the_best_of_all_cuts(counts, text, novelty):
    total, long = sum(counts.values()), [word for word in counts if len(word) > 1]
    places = [
        [word[0] for word in long],
        [each for word in long for each in word[1:-1]],
        [word[-1] for word in long],
    ]
    goes_on = (len(places[1]) + 1) / (len(places[0]) + len(places[1]) + 2)

    def chance(word):
        if len(word) == 1:
            return counts.get(word, min(counts.values()) / 2) / total
        states = [places[0], *[places[1]] * (len(word) - 2), places[2]]
        spelled = math.prod(
            (seen.count(each) + 0.5) / (len(seen) + 1500) for each, seen in zip(word, states, strict=True)
        )
        return max(
            counts.get(word, 0) / total,
            novelty * spelled * goes_on ** (len(word) - 2) * (1 - goes_on) * (len(word) <= 6),
        )

    cuts = (
        "".join(map(str.__add__, text, (*gaps, ""))).split()
        for gaps in product(["", " "], repeat=len(text) - 1)
    )
    found = Segmenter(WordHMM(dictionary.Dictionary.of(counts), novelty)).cut(text)
    assert math.prod(map(chance, found)) == pytest.approx(
        max(math.prod(map(chance, cut)) for cut in cuts), abs=0, rel=1e-9
    )


@given(st.sets(words, min_size=1), st.text("甲乙丙", max_size=30))
def test_the_longest_words(known, text):
    table, read = table_of(Text.of(sorted(known), False), np.zeros(len(known))), Text.of([text], False)
    found = [(a, b) for a in range(len(text)) for b in range(a, len(text)) if text[a : b + 1] in known]
    roles = (lambda a, b, t: a == t, lambda a, b, t: a < t < b, lambda a, b, t: b == t)
    expected = [
        [max((b + 1 - a for a, b in found if role(a, b, t)), default=0) for role in roles]
        for t in range(len(text))
    ]
    assert longest_words(table, read, read.joints).tolist() == expected


@pytest.mark.parametrize("name", ["default", "hmm", "crf"])
def test_added_words(name):
    segmenter = made(name).with_words(["冯·诺伊曼", "Edu Trust认证", "AI", "冯·诺"])
    assert {"冯·诺伊曼", "Edu Trust认证", "MAIL"} <= set(segmenter.cut("冯·诺伊曼通过了Edu Trust认证和MAIL"))
    assert segmenter.cut(["冯·", "诺伊曼"]) == made(name).cut(["冯·", "诺伊曼"])
    assert made(name).added == []


def test_words_that_only_join():
    default = Segmenter.default()
    assert default.with_words(["和服"]).cut("产品和服务") == ["产品", "和服", "务"]
    assert default.with_words(["和服", "项目开发"], force=False).cut("产品和服务项目开发时间")[:2] == [
        "产品",
        "和",
    ]
    assert default.with_words(["项目开发"], force=False).cut("项目开发时间") == ["项目开发", "时间"]


def test_a_file_of_words(tmp_path):
    (file := tmp_path / "words.txt").write_text(
        "云计算 5\n李小福 2 nr\n\n凯特琳 nz\nEdu Trust认证 2000\nmachine learning\n台中", "utf-8-sig"
    )
    expected = {
        "云计算": 5,
        "李小福": 2,
        "凯特琳": 1,
        "Edu Trust认证": 2000,
        "machine learning": 1,
        "台中": 1,
    }
    assert dict(Segmenter.from_dictionary(file).summary().rows()) == expected


@pytest.mark.parametrize("method", ["hmm", "crf"])
def test_fitting(method):
    assert made(method).cut("他研究生命的起源") == ["他", "研究", "生命", "的", "起源"]
    assert made(method).score(CORPUS)["f1"] == 1
    assert Segmenter.fit([["the", "cat"], ["a", "cat", "sat"]] * 9, method=method).cut("thecatsat") == [
        "the",
        "cat",
        "sat",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "我们  研究\r\n\r\n他\u3000是\r\n",
        "我们/r 研究/v\n他/r 是/v\n",
        "我们\tPRON\n研究\tVERB\n\n他\tPRON\n是\tVERB\n",
        "我 B\n们 E\n研 B\n究 E\n\n他 S\n是 S\n",
        "# text = 我们研究\n"
        + "".join(f"{row}\t_\tX" + "\t_" * 6 + "\n" for row in ("1\t我们", "2\t研究", "1\t他", "2\t是")),
    ],
)
def test_the_forms_of_a_corpus(tmp_path, text):
    (file := tmp_path / "corpus.txt").write_bytes(text.encode())
    assert as_segmented(file) == [["我们", "研究"], ["他", "是"]]


def test_scores_count_spans():
    figures = Agreement.of([["a", "ab", "c"], ["de"]], [["aa", "b", "c"], ["de"]], {"a", "de"}).figures()
    assert figures == {
        "f1": 0.5,
        "precision": 0.5,
        "recall": 0.5,
        "words": 4,
        "new_rate": 0.5,
        "new_recall": 0.5,
    }
    assert Agreement.of([["abc", "d"]], [["a", "b", "c", "d"]], ()).figures()["f1"] == pytest.approx(1 / 3)
    assert Agreement.of([["a", "bc", "d"]], [["ab", "cd"]], ()).figures()["f1"] == 0


@pytest.mark.parametrize("name", ["hmm", "added"])
def test_saving(name, tmp_path):
    made(name).save(tmp_path / "model")
    again = mk.load(tmp_path / "model")
    assert again.cut(MIXED + "的。") == made(name).cut(MIXED + "的。")
    assert (repr(again), again.fitting, again.added) == (
        repr(made(name)),
        made(name).fitting,
        made(name).added,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: made("hmm").cut(b"abc"), "not a bytes"),
        (lambda: made("hmm").cut(["我", None]), "Text 1 is None"),
        (lambda: made("hmm").with_words(["我", " "]), "not blank"),
        (lambda: made("hmm").with_words("云计算"), "put it in a list"),
        (lambda: made("hmm").score([]), "no words"),
        (lambda: Segmenter.fit([["我们研究"], ["他是"]]), "spaces between"),
        (lambda: Segmenter.fit([[1, 2]]), "must be text"),
        (lambda: Segmenter.fit(CORPUS, method="lstm"), "'crf' or 'hmm'"),
        (lambda: Segmenter.fit(CORPUS, l2=-1), "l2"),
        (lambda: Segmenter.from_dictionary({"我": -1}), "above 0"),
        (lambda: Segmenter.from_dictionary([]), "no words"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mk.InputError, match=message):
        call()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "jieba", None)
    with pytest.raises(ImportError, match=r"pip install .*\[text\]"):
        Segmenter.default.__wrapped__()


def test_the_default_on_real_text(shared):
    pku = gzip.decompress((shared / "text/zh/pku_test_gold.txt.gz").read_bytes()).decode().splitlines()
    figures = Segmenter.default().score([line.split() for line in pku])
    assert (figures["words"], figures["f1"] >= 0.84) == (104_372, True)
    assert Segmenter.default().score(shared / "text/zh/zh_gsdsimp-ud-test.conllu.gz")["f1"] >= 0.80


def test_training_on_real_text(shared):
    train, test = (
        shared / f"text/zh/zh_gsd{name}.conllu.gz" for name in ("_ud1_simplified-train", "simp-ud-test")
    )
    assert Segmenter.fit(train).score(test)["f1"] >= 0.93
    assert Segmenter.fit(train, method="hmm").score(test)["f1"] >= 0.90
