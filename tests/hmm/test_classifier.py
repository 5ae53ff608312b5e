import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import markova as mk

EXAMPLE = Path(__file__).parents[2] / "examples" / "handwriting.py"


def ramps(count=60, seed=0):
    """The classes have the same values, in opposite orders."""
    generator = np.random.default_rng(seed)
    labels = generator.choice(["up", "down"], count, p=[0.7, 0.3])
    lines = [np.linspace(0, 3, generator.integers(8, 20))[:: 1 if label == "up" else -1] for label in labels]
    return [line + generator.normal(0, 0.3, len(line)) for line in lines], labels


def test_one_state_is_a_gaussian_classifier():
    sequences, labels = ramps()
    model = mk.SequenceClassifier(1, branches=1, components=1, deltas=False).fit(sequences, labels)
    joint = []
    for label in model.classes_:
        own = np.concatenate([x for x, given in zip(sequences, labels, strict=True) if given == label])
        law = stats.norm(own.mean(), own.std())
        joint.append([law.logpdf(x).sum() + np.log(np.mean(labels == label)) for x in sequences])
    np.testing.assert_allclose(model.predict_proba(sequences), special.softmax(joint, axis=0).T, atol=1e-9)


def test_order_tells_classes_apart_in_any_units_and_on_any_threads():
    (sequences, labels), (others, answers) = ramps(), ramps(seed=1)
    model = mk.SequenceClassifier(3).fit(sequences, labels)
    assert model.predict(others).tolist() == answers.tolist()
    assert not np.tril(model.models_[0].transitions, -1).any()
    with mk.threads(1):
        scaled = mk.SequenceClassifier(3).fit([1e6 * x + 1e7 for x in sequences], labels)
    found = scaled.predict_log_proba([1e6 * x + 1e7 for x in others])
    np.testing.assert_allclose(found, model.predict_log_proba(others), rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba([[], [np.nan]]), [model.priors_] * 2)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "spherical"])
def test_splitting_finds_the_components(covariance):
    generator, centres = np.random.default_rng(0), np.array([[-6.0, 0], [0, 1], [6, 0]])
    sequences = centres[generator.integers(3, size=(30, 40))] + generator.normal(0, 0.5, (30, 40, 2))
    settings = {"branches": 1, "components": 3, "deltas": False, "floor": 0.001, "iterations": 50}
    model = mk.SequenceClassifier(1, covariance=covariance, **settings).fit(sequences, [0] * 30)
    means = model.models_[0].emissions.means[0]
    np.testing.assert_allclose(means[means[:, 0].argsort()], centres, atol=0.1)


def test_fully_connected_models_of_symbols():
    chains = [mk.MarkovChain([[stay, 1 - stay], [1 - stay, stay]], states=["a", "b"]) for stay in (0.9, 0.2)]
    sequences = ["".join(chains[seed % 2].sample(40, start="a", seed=seed)) for seed in range(60)]
    model = mk.SequenceClassifier(2, topology="full").fit(sequences[:40], [0, 1] * 20)
    assert model.score(sequences[40:], [0, 1] * 10) == 1


def test_in_scikit_learn(heavy):
    selection, (sequences, labels) = heavy("sklearn.model_selection"), ramps()
    assert selection.cross_val_score(mk.SequenceClassifier(3), sequences, labels, cv=3).min() == 1
    search = selection.GridSearchCV(
        mk.SequenceClassifier(deltas=False, branches=1), {"states": [1, 3]}, scoring="neg_log_loss", cv=2
    )
    numbered = np.where(labels == "up", "a10", "a9")  # in another order naturally than to scikit-learn
    assert search.fit(sequences, numbered).best_params_ == {"states": 3}
    assert search.best_score_ > -0.01


def test_it_needs_no_optional_package():
    code = (
        "import sys, markova as mk; mk.SequenceClassifier(); mk.speech.Recognizer\n"
        "assert not {'sklearn', 'soundfile', 'soxr', 'kaldi_native_fbank', 'rapidfuzz'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_saving_and_the_report(tmp_path):
    sequences, labels = ramps()
    labels = [f"<{label}>" for label in labels]
    model = mk.SequenceClassifier(3).fit(sequences, labels)
    model.save(tmp_path / "m.mk")
    again = mk.load(tmp_path / "m.mk")
    assert repr(again) == "SequenceClassifier(states=3)"
    np.testing.assert_allclose(again.log_likelihoods(sequences), model.log_likelihoods(sequences))
    mk.report(again, tmp_path / "m.html", data=(sequences, ["<down>"] * 60))
    assert "&lt;up&gt;" in (tmp_path / "m.html").read_text("utf-8")


def test_a_class_with_one_short_sequence():
    sequences, labels = ramps()
    model = mk.SequenceClassifier().fit([*sequences, np.array([9.0])], [*labels, "rare"])
    assert model.predict([np.array([9.1])]).tolist() == ["rare"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict([[1.0]]), "not fitted"),
        (lambda model: model.fit([[1.0, 2.0]], ["a", "b"]), "1 sequence and 2 labels"),
        (lambda model: model.fit([[1.0], [2.0]], ["a", None]), "Sequence 1 has no label"),
        (lambda model: model.fit([[1.0, 2.0], []], ["a", "b"]), "'b' has only empty"),
        (lambda model: model.fit([[1.0, np.inf]], ["a"]), "step 1 of sequence 0"),
        (lambda model: model.fit(*ramps()).predict([1.0, 2.0]), r"pass \[sequence\]"),
        (lambda model: model.fit(*ramps()).predict([np.ones((3, 2))]), "1 column, but"),
        (lambda model: model.set_params(topology="ring").fit(*ramps()), "topology"),
        (lambda model: model.set_params(layers=2), "Unknown setting 'layers'"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(mk.InputError, match=message):
        call(mk.SequenceClassifier())


def test_pen_digits_of_unseen_writers(shared):
    folder, example = shared / "hmm" / "pendigits", runpy.run_path(str(EXAMPLE))
    tables = (np.loadtxt(folder / f"pendigits.{part}", delimiter=",") for part in ("tra", "tes"))
    train, test = ((table[:, :16].reshape(-1, 8, 2), table[:, 16]) for table in tables)
    assert mk.SequenceClassifier(8).fit(*train).score(*test) >= 0.96
    files = (example["read_unipen"](folder / f"pendigits-orig.{part}.xz") for part in ("tra", "tes"))
    train, test = ((list(map(example["features"], digits)), labels) for digits, labels in files)
    assert example["classifier"]().fit(*train).score(*test) >= 0.97


def test_the_handwriting_example(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](tmp_path)
    assert float(capsys.readouterr().out.split("reads ")[1].split("%")[0]) > 95
    assert "Confusion matrix" in (tmp_path / "handwriting.html").read_text("utf-8")


def test_the_columns_of_frames_are_matched_by_name():
    sequences, labels = ramps()
    frames = [pl.DataFrame({"a": x, "b": -x}) for x in sequences]
    model = mk.SequenceClassifier(3).fit(frames, labels)
    swapped = [frame["b", "a"] if at % 2 == 0 else frame for at, frame in enumerate(frames)]
    np.testing.assert_allclose(model.log_likelihoods(swapped), model.log_likelihoods(frames))
    with pytest.raises(mk.InputError, match="Sequence 1 has the columns"):
        model.predict([frames[0], frames[1].rename({"b": "c"})])
