import math
import random

import numpy as np
import pytest

import markova as mk
from markova.text import NGram

SMALL = """\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-1\t<unk>
-99\t<s>\t-0.5
-0.6\t</s>
-0.4\ta\t-0.25
-7e-1\tb

\\2-grams:
-0.1\ta b
-0.2\t<s> a\t-0.125
-0.3\tb </s>

\\3-grams:
-0.05\t<s> a a

\\end\\
"""


@pytest.fixture
def read(tmp_path):
    def model(text):
        (tmp_path / "lm.arpa").write_text(text, "utf-8", newline="")
        return NGram.read(tmp_path / "lm.arpa")

    return model


@pytest.mark.parametrize(
    "text",
    [SMALL, "made by hand\r\n" + SMALL.replace("\t", "  ").replace("\n", " \r\n\r\n"), "\ufeff" + SMALL[:-1]],
)
def test_backing_off_by_hand(read, text):
    scores = read(text).score_tokens(["a b", "a a zzz"])
    assert scores[0] / math.log(10) == pytest.approx([-0.2, -0.125 - 0.1, -0.3])
    assert scores[1] / math.log(10) == pytest.approx([-0.2, -0.05, -0.25 - 1, -0.6])


def test_kenlms_own_files(shared):
    sentences = ["looking on a little more loin", "on a little zzz"]
    scores = NGram.read(shared / "text/lm/kenlm_test.arpa").score(sentences) / math.log(10)
    assert scores == pytest.approx([-1.5680, -27.0181], abs=1e-4)
    assert NGram.read(shared / "text/lm/kenlm_test_nounk.arpa").score(["zzz"]) / math.log(10) < -100


@pytest.mark.parametrize(
    "options", [{}, {"prune": 1}, {"smoothing": "additive"}, {"smoothing": "witten-bell"}]
)
def test_kenlm_and_we_read_what_we_write(options, heavy, tmp_path):
    generator = np.random.default_rng(0)
    lines = [
        " ".join(f"词{word}" for word in generator.zipf(1.5, size))
        for size in generator.integers(1, 20, 6000)
    ]
    model, test = NGram.fit(lines[500:], order=4, **options), lines[:500]
    for name in ("lm.arpa", "lm.arpa.gz"):
        model.write(tmp_path / name)
        assert NGram.read(tmp_path / name).score(test) == pytest.approx(model.score(test), rel=1e-7)
    peer = heavy("kenlm").Model(str(tmp_path / "lm.arpa"))
    assert [peer.score(line) * math.log(10) for line in test] == pytest.approx(model.score(test), rel=1e-5)


@pytest.mark.parametrize("order", [1, 12])
def test_a_character_model_keeps_its_spaces(order, tmp_path):
    model = NGram.fit(["to be", "or not"], order=order, split="characters")
    model.write(tmp_path / "lm.arpa")
    again = NGram.read(tmp_path / "lm.arpa", split="characters")
    assert again.vocabulary.tolist() == model.vocabulary.tolist()
    assert again.predict("to") == pytest.approx(model.predict("to"))


@pytest.mark.parametrize("tokens", [["New York"], [""], [1, "1"]])
def test_tokens_that_the_format_cannot_hold(tokens, tmp_path):
    with pytest.raises(mk.InputError, match="ARPA cannot hold"):
        NGram.fit([tokens]).write(tmp_path / "lm.arpa")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\\data\\", "data", "Line 6.*must begin"),
        ("ngram 2=3", "ngram 2=many", "Line 3.*ngram 2=count"),
        ("ngram 2=3", "ngram 2=999999999999", "Line 13.*3 lines follow"),
        ("-0.4\ta", "0.4\ta", "Line 10.*'0.4' is not a log probability"),
        ("-0.25", "-0,25", "Line 10.*not a backoff"),
        ("-7e-1", "-7e", "Line 11.*'-7e'"),
        ("-0.6\t</s>", "-0.6\tc", "Line 6.*lack </s>"),
        ("\ta b\n", "\ta\n", "Line 14.*2 words"),
        ("\ta b\n", "\ta c\n", "Line 14.*'c' is not among"),
        ("b </s>", "a b", "Line 16.*twice"),
        ("<s> a a", "b a a", "Line 19.*context is not among the 2-grams"),
        ("\\3-grams:", "\\4-grams:", "Line 18.*expected .3-grams"),
        ("\\end\\", "", "Line 19.*cut off"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(read, old, new, cause):
    with pytest.raises(mk.InputError, match=cause):
        read(SMALL.replace(old, new))


def test_mutations_give_a_model_or_an_input_error(read):
    chance, opened = random.Random(0), 0
    for _ in range(500):
        text = SMALL
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(text))
            piece = chance.choice(["", "\n", " ", "9", "-", "e999", "<s>", "</s>", "é", "\0", "inf", "a"])
            text = text[:at] + piece + text[at + chance.choice([0, 1, 1, 5]) :]
        try:
            model = read(text)
        except mk.InputError:
            continue
        opened += 1
        assert not math.isnan(model.log_likelihood(["a b a", "b c"]))
        assert isinstance(model.generate(seed=0), str)
    assert 20 < opened < 480
