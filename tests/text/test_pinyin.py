import math
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import markova as mk
from markova.engines.trellis.lattice import _read
from markova.text import Pinyin
from markova.text.pinyin import readings
from markova.text.pinyin.language import _blended
from markova.text.pinyin.lexicon import Lexicon

CORPUS = ["项目 开发 事件 ， 马尔可娃 很 快", "我们 讨论 项目 开发 事件"] * 3
WORDS = {
    "西": "xi1",
    "洗": "xi3",
    "安": "an1",
    "先": "xian1",
    "现": "xian4",
    "西安": "xi1 an1",
    "安西安": "an1 xi1 an1",
}
SYLLABLES = ["an", "xi", "xian"]


@pytest.fixture(scope="module")
def default():
    return Pinyin.default()


@pytest.fixture(scope="module")
def fitted():
    return Pinyin.fit(CORPUS)


def small(logs):
    sounds = [
        8 * SYLLABLES.index(each[:-1]) + int(each[-1])
        for reading in WORDS.values()
        for each in reading.split()
    ]
    bounds, zeros = np.cumsum([0, *map(len, WORDS)]), np.zeros(len(WORDS))
    lexicon = Lexicon(
        SYLLABLES,
        "".join(WORDS),
        np.array(sounds, np.int16),
        bounds,
        zeros,
        logs,
        zeros.astype(np.int16),
        np.ones((2, 2)),
    )
    return Pinyin(lexicon.sorted_with())


@given(
    st.integers(0, 999),
    st.lists(
        st.tuples(st.sampled_from(["xi", "an"]), st.sampled_from(["", "1", "3"])), min_size=1, max_size=4
    ),
)
def test_candidates_against_enumeration(seed, typed):
    logs = np.log(np.random.default_rng(seed).dirichlet(np.ones(len(WORDS))))
    method = small(logs)
    language = method._language
    method._language = language._replace(joins=language.joins._replace(weights=0 * language.joins.weights))
    expected = {}
    for words in (each for count in range(len(typed)) for each in product(WORDS, repeat=count + 1)):
        sounds = " ".join(map(WORDS.get, words)).split()
        if [sound[:-1] for sound in sounds] == [syllable for syllable, _ in typed]:
            tones = [
                0.8 if tone == sound[-1] else 0.05
                for (_, tone), sound in zip(typed, sounds, strict=True)
                if tone
            ]
            score = sum(logs[list(WORDS).index(word)] - 0.3 for word in words) + np.log(tones).sum()
            expected["".join(words)] = max(score, expected.get("".join(words), -np.inf))
    found = method.candidates(" ".join(map("".join, typed)), n=100, tone_error=0.2)
    assert {each.text: each.score for each in found} == pytest.approx(expected)
    assert [each.score for each in found] == pytest.approx(sorted(expected.values(), reverse=True))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_the_blend_sums_to_one_in_every_context(order):
    ngram = mk.text.NGram.fit(["a b c a b", "b b a", "c"], order=order)
    model = _blended(ngram, np.array([0, 0, 0.4, 0.1, 0.2, 0.3]), 0.4)
    for state in range(-1, len(model.backoffs)):
        assert sum(math.exp(_read(model, state, code)[0]) for code in range(1, 6)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["lue", "lve", "lüe", "lu:e", "LÜE", "lu\u0308e4", "lüè"], "略"),
        (["xi'an", "xi’an", "Xi-an", "xi an", "xi1an1", "xīān"], "西安"),
        (["xiang4mu4", "xiàng mù", "xiàngmù", "ｘｉａｎｇ４ｍｕ", " xiang\tmu\n"], "项目"),
        (["xiangmukaifashijian", "xiang mu kai fa shi jian"], "项目开发时间"),
        (["yin hang", "yínháng"], "银行"),
        (["xuexi", "xve xi"], "学习"),
        (["wo3men5", "wo3men0", "wǒmen"], "我们"),
        (["zhrmghg", "zhonghuarmgongheg"], "中华人民共和国"),
        (["bjdx", "b j d x", "beijingdax"], "北京大学"),
        (["yidianr"], "一点儿"),
        (["“ni hao”，2024 nian!"], "“你好”，2024年!"),
        (["，"], "，"),
        (["", " "], ""),
    ],
)
def test_ways_to_type(default, spellings, expected):
    assert default.convert(spellings, n=1) == [[expected]] * len(spellings)
    assert [own[0] for own in default.convert(spellings)] == [expected] * len(spellings)


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("yue", "月"),
        ("xian", "先"),
        ("chang", "长"),
        ("chong lai", "重来"),
        ("xiang4 mu4 kai1 fa1 shi4 jian4", "项目开发时间"),
        ("ni zhi dao wo zai deng ni ma", "你知道我在等你吗"),
    ],
)
def test_among_the_first_ten(default, fitted, typed, wanted):
    assert wanted in default.convert(typed, n=10)
    assert wanted in fitted.convert(typed, n=10)


def test_many_candidates(default):
    found = default.candidates("shi", n=100)
    assert len({each.text for each in found}) == 100
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert "西安" in default.convert("xian", n=100)


def test_tones_and_slips_are_probabilities(default):
    def score(typed, wanted, **options):
        return next(each.score for each in default.candidates(typed, n=20, **options) if each.text == wanted)

    assert default.convert(["shi2 jian1", "shi4 jian4", "shi2 jian4"], n=1) == [["时间"], ["事件"], ["实践"]]
    assert score("shi2 jian4", "时间", tone_error=0.2) - score("shi jian", "时间") == pytest.approx(
        math.log(0.8 * 0.05)
    )
    assert "时间" not in default.convert("shi4 jian4", n=50, tone_error=0)
    assert "中国" not in default.convert("zong guo", n=20)
    assert score("zong guo", "中国", fuzzy={"z/zh": 0.3}) - score("zhong guo", "中国") == pytest.approx(
        math.log(0.3)
    )
    assert default.convert(["zongguo renming", "zuang tai", "lan jing"], fuzzy=True, n=1) == [
        ["中国人民"],
        ["状态"],
        ["南京"],
    ]
    assert default.convert(["gei1", "ni hao"], n=1, tone_error=0)[1] == ["你好"]


def test_a_long_text(default):
    assert default.convert("xiangmukaifashijian，" * 300, n=2)[0] == "项目开发时间，" * 300
    assert len(default.convert("zhsh" * 20, n=1)) == 1


def test_fitting_adds_context_and_words(default, fitted):
    assert fitted.convert(["xiang mu kai fa shi jian", "ma er ke wa", "shi jian bu duo"], n=1) == [
        ["项目开发事件"],
        ["马尔可娃"],
        ["时间不多"],
    ]
    assert default.convert("ma er ke wa", n=1) != ["马尔可娃"]
    assert fitted.convert("ni hao，kai fa shi jian")[0] == "你好，开发事件"
    assert fitted.candidates("ma er k w")[0].words == ["马尔可娃"]


def test_saving(fitted, tmp_path):
    fitted.save(tmp_path / "model")
    again = mk.load(tmp_path / "model")
    assert again.candidates("xiang mu kai fa shi jian") == fitted.candidates("xiang mu kai fa shi jian")
    assert repr(again) == repr(fitted)
    parts = small(-np.ones(len(WORDS)))._parts()
    parts["lexicon"]["bounds"] = parts["lexicon"]["bounds"] + 1
    with pytest.raises(mk.InputError, match="not consistent"):
        Pinyin._from_parts(parts)


def test_the_default_is_built_once(tmp_path, monkeypatch):
    built, lexicon = [], small(-np.ones(len(WORDS)))._lexicon
    monkeypatch.setattr(readings, "default_lexicon", lambda: built.append(1) or lexicon)
    monkeypatch.setenv("MARKOVA_CACHE_DIR", str(tmp_path / "cache"))
    anew = Pinyin.default.__wrapped__
    assert (anew().convert("xi an")[0], anew().convert("xi an")[0], len(built)) == ("西安", "西安", 1)
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert (anew().convert("xi an")[0], len(built)) == ("西安", 2)
    monkeypatch.setenv("MARKOVA_CACHE_DIR", str(file / "not a folder"))
    assert anew().convert("xi an")[0] == "西安"
    monkeypatch.setitem(sys.modules, "pypinyin", None)
    with pytest.raises(ImportError, match=r"pip install .*\[text\]"):
        anew()


def test_scores(default):
    figures = default.score([("ni hao", "你好"), ("shi jian", "时艰"), ("wo", "我")])
    assert figures == {"characters": 4 / 5, "runs": 2 / 3, "examples": 3}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda method: method.convert("ni iphone"), "'iphone' is not pinyin"),
        (lambda method: method.convert(["ni", 3]), "Text 1 is 3"),
        (lambda method: method.convert("ni", n=0), "n must be"),
        (lambda method: method.convert("ni", fuzzy=["z-zh"]), "written like"),
        (lambda method: method.convert("ni", fuzzy="z/ing"), "two initials or two finals"),
        (lambda method: method.convert("ni", fuzzy={"z/zh": 2}), "at most 0.5"),
        (lambda method: method.convert("ni", tone_error=1), "tone_error"),
        (lambda method: method.score([("ni",)]), "Example 0"),
        (lambda method: Pinyin.fit(CORPUS, trust=1), "trust"),
        (lambda method: Pinyin.fit(["the cat"]), "no Chinese"),
    ],
)
def test_bad_input(default, call, message):
    with pytest.raises(mk.InputError, match=message):
        call(default)


def test_on_real_text(default, shared):
    test = shared / "text/zh/pinyin_gsdsimp_test.tsv"
    assert default.score(test)["characters"] >= 0.83
    assert Pinyin.fit(shared / "text/zh/peoples_daily_199801.txt.gz").score(test)["characters"] >= 0.85


def test_a_long_text_has_as_many_candidates_as_a_short_one(default):
    found = default.candidates("jintiantianqihenhao," * 100, n=20)
    assert len({each.text for each in found}) == 20
    assert np.diff([each.score for each in found]).max() < 1e-9
