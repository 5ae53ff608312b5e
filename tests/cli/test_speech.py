import numpy as np
import polars as pl
import pytest
import soundfile

import markova as mk
from markova.speech import training
from tests.speech.whistles import TUNES, whistled


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "FRAMES", 20_000)
    generator, lines = np.random.default_rng(0), ["File;Transcript"]
    (tmp_path / "audio").mkdir()
    for number, words in enumerate([[word] for word in TUNES] * 8 + [["hop", "rise"], []]):
        soundfile.write(tmp_path / "audio" / f"{number}.wav", *whistled(words, generator)[0])
        lines.append(f"audio/{number}.wav;{' '.join(words).title()}")
    (tmp_path / "said.csv").write_text("\n".join(lines))
    return tmp_path / "said.csv"


def test_train_recognise_and_score(run, table, tmp_path):
    model, files = tmp_path / "m.mk", [tmp_path / "audio" / f"{number}.wav" for number in (24, 25)]
    mk.text.NGram.fit([["hop", "rise"], ["fall"], ["rise"], ["hop"]], order=2).write(tmp_path / "lm.arpa")
    options = "--states", 6, "--language", tmp_path / "lm.arpa", "--test", table, "--save", model, "--json"
    trained = run("speech", "train", table, *options).json
    assert (trained["vocabulary"], trained["words"], trained["word_error"]) == (
        ["fall", "hop", "rise"],
        26,
        0,
    )

    assert run("speech", model, files[0]).out == "hop rise\n"
    assert run("speech", model, *files).out == f"{files[0]}: hop rise\n{files[1]}: \n"
    run("speech", model, *files, "--output", tmp_path / "times.csv")
    assert pl.read_csv(tmp_path / "times.csv")["word"].to_list() == ["hop", "rise"]

    table.write_text("file,text\naudio/24.wav,<b> rise\naudio/0.wav,rise rise\n")
    scored = run("speech", "score", model, table, "--report", tmp_path / "r.html")
    assert "50% on 4 words: 1 substitution, 1 deletion, 0 insertions" in scored.out
    page = (tmp_path / "r.html").read_text("utf-8")
    assert all(text in page for text in ("Confusion matrix", "Hertz", "&lt;b&gt; rise"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,text\naudio/0.wav,rise\naudio/gone.wav,hop\n", "line 3"),
        ("file,text\nsaid.csv,rise\n", "said.csv as audio"),
        ("sound,said\naudio/0.wav,rise\n", "'file' and 'transcript'"),
    ],
)
def test_a_bad_table(run, table, text, message):
    table.write_text(text)
    outcome = run("speech", "train", table)
    assert outcome.code == 2
    assert message in outcome.err
