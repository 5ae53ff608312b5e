"""On whistled words, whose times are known exactly, and on spoken digits."""

import numpy as np
import pytest
import soundfile

import markova as mk
from benchmarks import speech as digits
from markova.speech import training
from tests.speech.whistles import RATE, TUNES, whistled


@pytest.fixture(scope="module")
def recognizer():
    """Trained on strings alone, with no time marks."""
    generator = np.random.default_rng(0)
    said = [generator.choice(list(TUNES), generator.integers(2, 5)).tolist() for _ in range(30)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "FRAMES", 40_000)
        return mk.speech.Recognizer.fit([whistled(own, generator)[0] for own in said], said, states=6)


def test_words_and_their_times(recognizer):
    said = ["rise", "rise", "hop", "fall", "fall"]
    recording, times = whistled(said, np.random.default_rng(1))
    assert recognizer.recognize(recording) == " ".join(said)
    for timings in (
        recognizer.timings(recording),
        recognizer.timings(recording, "Rise, rise: hop fall FALL!"),
    ):
        assert timings["word"].to_list() == said
        np.testing.assert_allclose(timings["start", "end"].to_numpy(), times, atol=0.05)
    assert recognizer.timings([recording], ["hop"])["word"].to_list() == ["hop"]
    assert recognizer.recognize([recording], isolated=True)[0] in TUNES
    heard = recognizer.hierarchy().segments(recognizer.features(recording))["state"]
    assert [word for word in heard if word != "(silence)"] == said


@pytest.mark.parametrize(
    ("name", "rate", "channels"),
    [
        ("a.wav", 44_100, [1, 1]),
        ("a.flac", 16_000, [0, 0, 0.01]),
        ("a.ogg", 22_050, [1, -1]),
        ("é.mp3", 48_000, [1]),
    ],
)
def test_any_format_rate_and_channels(recognizer, tmp_path, name, rate, channels):
    (samples, _), times = whistled(["fall", "hop"], np.random.default_rng(2), rate)
    soundfile.write(tmp_path / name, np.outer(samples, channels), rate)
    assert recognizer.recognize(tmp_path / name) == "fall hop"
    np.testing.assert_allclose(recognizer.timings(tmp_path / name)["start"], np.array(times)[:, 0], atol=0.05)
    assert recognizer.recognize((np.outer(channels, samples), rate)) == "fall hop"


NOISE = np.random.default_rng(0).normal(0, 0.1, 3 * RATE)
NOTHING = {
    "empty": [],
    "one sample": [0.5],
    "short": NOISE[:300],
    "silent": 0 * NOISE,
    "offset": 0 * NOISE + 0.2,
}


@pytest.mark.parametrize("kind", [*NOTHING, "hiss"])
def test_no_speech_gives_no_words(recognizer, tmp_path, kind):
    soundfile.write(path := tmp_path / "a.wav", NOTHING.get(kind, NOISE), RATE)
    assert recognizer.recognize(path) == recognizer.recognize(path, isolated=True) == ""
    assert recognizer.timings([path]).is_empty()
    if kind != "hiss":
        with pytest.raises(mk.InputError, match=r"a\.wav"):
            mk.speech.Recognizer.fit([path], ["hop"])


@pytest.mark.parametrize("kind", ["no bytes", "text", "cut header", "not finite", "missing", "folder"])
def test_a_corrupt_file_is_named(recognizer, tmp_path, kind):
    soundfile.write(whole := tmp_path / "whole.wav", [0.1, np.nan] * 500, RATE, "FLOAT")
    contents = {
        "no bytes": b"",
        "text": b"hello" * 99,
        "cut header": whole.read_bytes()[:20],
        "not finite": whole.read_bytes(),
    }
    if kind in contents:
        (tmp_path / "bad.wav").write_bytes(contents[kind])
    elif kind == "folder":
        (tmp_path / "bad.wav").mkdir()
    with pytest.raises(mk.InputError, match=r"bad\.wav"):
        recognizer.recognize([(NOISE, RATE), tmp_path / "bad.wav"])


def test_the_grammar_weighs_as_the_language_model_does(recognizer):
    from markova.speech.grammar import Grammar

    generator = np.random.default_rng(0)
    sentences = [
        generator.choice(["rise", "FALL", "other"], generator.integers(1, 5)).tolist() for _ in range(20)
    ]
    language = mk.text.NGram.fit(sentences, order=3)
    logs, nexts, ends = Grammar.of(language, recognizer._words, 2.0)
    for _ in range(30):
        codes, context, total = generator.integers(3, size=generator.integers(1, 6)), 0, 0.0
        for code in codes:
            context, total = nexts[context, code], total + logs[context, code]
        spelled = [word.replace("fall", "FALL") for word in recognizer.words[codes]]
        assert total + ends[context] == pytest.approx(2 * language.score(spelled))


def test_a_language_model_tells_homophones_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "FRAMES", 40_000)
    generator, sounds = np.random.default_rng(0), {"two": "hop", "too": "hop", "rise": "rise", "fall": "fall"}
    takes = {sound: [whistled([sound], generator)[0] for _ in range(12)] for sound in TUNES}
    recordings = [take for sound in sounds.values() for take in takes[sound]]
    plain = mk.speech.Recognizer.fit(recordings, np.repeat(list(sounds), 12), states=6)
    language = mk.text.NGram.fit(["rise two", "fall too"] * 50, order=2, smoothing="witten-bell")
    plain.with_language(language).save(tmp_path / "m.mk")
    others = [whistled([first, "hop"], generator)[0] for first in ("rise", "fall") * 3]
    assert mk.load(tmp_path / "m.mk").recognize(others) == ["rise two", "fall too"] * 3


def test_word_errors():
    errors = mk.speech.word_errors(["a b c d", "A, b.", ""], ["a x c", "a b", "y"])
    assert errors.errors == (2, 0, 1)
    assert errors.rate == 3 / 6
    assert errors.confusions == {
        ("a", "a"): 2,
        ("b", "b"): 1,
        ("c", "c"): 1,
        ("b", "x"): 1,
        ("d", None): 1,
        (None, "y"): 1,
    }


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.fit([(NOISE, RATE)], ["a", "b"]), "1 recording but 2"),
        (lambda r: r.fit([(NOISE, RATE)], [""]), "0 distinct words"),
        (lambda r: r.fit([(NOISE, RATE)], [None]), "missing"),
        (lambda r: r.recognize([NOISE]), r"\(samples, rate\)"),
        (lambda r: r.recognize((NOISE, 16)), "16 samples a second"),
        (lambda r: r.timings((NOISE, RATE), "hip"), "Unknown word 'hip'"),
        (lambda r: r.with_language(mk.text.NGram.fit(["x y"])), "none of the words"),
    ],
)
def test_bad_input(recognizer, call, message):
    with pytest.raises(mk.InputError, match=message):
        call(recognizer)


def test_spoken_digits(shared):
    takes = digits.takes()
    train, test = ([take for take in takes if (take.number < 5) == held] for held in (False, True))
    recognizer = mk.speech.Recognizer.fit(*digits.laid_out(train))
    assert recognizer.score(*digits.laid_out(test)).errors.count(0) >= 298
    assert recognizer.score(*digits.strings(test, 100)).rate <= 0.03


def test_typography_is_no_error_and_odd_containers_are_refused(recognizer):
    assert mk.speech.word_errors(["Don\u2019t - stop"], ["don't stop"]).rate == 0
    for transcripts in ({"a.wav": "hop"}, None):
        with pytest.raises(mk.InputError, match="must be a list"):
            recognizer.score([(NOISE, RATE)], transcripts)
    with pytest.raises(mk.InputError, match="a column a channel"):
        recognizer.recognize((np.empty((9000, 0)), RATE))
