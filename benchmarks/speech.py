"""Spoken digits beside hmmlearn's mixture models, pen digits, and a hierarchy beside its flat model."""

import runpy
import tarfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
import soundfile

import markova as mk
from benchmarks.harness import SHARED
from markova.speech import audio, features

RATE = 8000


class Take(NamedTuple):
    digit: str
    speaker: str
    number: int  # 0 to 4 are the test takes
    samples: np.ndarray


def takes() -> list[Take]:
    found = []
    with tarfile.open(SHARED / "hmm" / "fsdd" / "fsdd.tar.xz") as archive:
        for member in archive:
            if member.name.endswith(".wav"):
                digit, speaker, number = Path(member.name).stem.split("_")
                samples = soundfile.read(BytesIO(archive.extractfile(member).read()))[0]
                found.append(Take(digit, speaker, int(number), samples))
    return sorted(found, key=lambda take: take[:3])


def laid_out(some):
    return [(take.samples, RATE) for take in some], [take.digit for take in some]


def strings(some, count):
    """Three to seven takes of any speakers, with gaps of up to 0.3 s. Every other string has a faint hiss."""
    generator, recordings, transcripts = np.random.default_rng(0), [], []
    for number in range(count):
        chosen = [some[at] for at in generator.integers(len(some), size=generator.integers(3, 8))]
        joined = np.concatenate(
            [np.pad(take.samples, (0, generator.integers(0.3 * RATE))) for take in chosen]
        )
        recordings.append((joined + number % 2 * generator.normal(0, 3e-4, len(joined)), RATE))
        transcripts.append([take.digit for take in chosen])
    return recordings, transcripts


def timed(call, *arguments):
    start = perf_counter()
    return call(*arguments), perf_counter() - start


def table() -> Iterator[str]:
    yield "| job | Markova | beside |\n|---|--:|--:|"
    for section in (spoken, left_out, pen, structure):
        yield from (f"| {' | '.join(row)} |" for row in section())


def spoken():
    everything = takes()
    train, test = ([take for take in everything if (take.number < 5) == held] for held in (False, True))
    mk.speech.Recognizer.fit(*laid_out(train[::9])).recognize(laid_out(test[:1])[0])  # loads the kernels
    recognizer, ours = timed(mk.speech.Recognizer.fit, *laid_out(train))
    models, theirs = timed(with_hmmlearn, [(cepstra(take), take.digit) for take in train])
    yield "Train on 2,700 takes", f"{ours:.2f} s", f"hmmlearn {theirs:.1f} s: **{theirs / ours:.1f}x**"

    errors, ours = timed(recognizer.score, *laid_out(test))
    given, theirs = timed(lambda: [max(models, key=lambda d: models[d].score(x)) for x in map(cepstra, test)])
    right = sum(digit == take.digit for digit, take in zip(given, test, strict=True))
    seconds = sum(len(take.samples) for take in test) / RATE
    yield "Test takes right, of 300", str(errors.errors.count(0)), f"hmmlearn {right}"
    yield "Recognise them, times real time", f"{seconds / ours:,.0f}", f"hmmlearn {seconds / theirs:,.0f}"

    recordings, transcripts = strings(test, 400)
    errors, ours = timed(recognizer.score, recordings, transcripts)
    yield f"Word error on 400 strings, {errors.words:,} words", f"{errors.rate:.2%}", ""
    yield "Recognise them, times real time", f"{sum(len(x) for x, _ in recordings) / RATE / ours:,.0f}", ""


def cepstra(take):
    """For hmmlearn: 13 cepstra less their mean, with two derivatives."""
    from scipy.fft import dct

    frames = dct(np.log(audio.spectrum((take.samples, RATE)) + 1e-8), norm="ortho")[:, : features.CEPSTRA]
    return features.projected(frames - frames.mean(axis=0), features.slopes())


def with_hmmlearn(examples):
    """Eight left-to-right states of four diagonal Gaussians, and hmmlearn's default of ten steps of EM."""
    from hmmlearn.hmm import GMMHMM

    models = {}
    for digit in sorted({label for _, label in examples}):
        own = [x for x, label in examples if label == digit]
        model = GMMHMM(
            8,
            4,
            covariance_type="diag",
            init_params="mcw",
            covars_prior=-1.0,
            covars_weight=0.1,
            weights_prior=2.0,
            means_weight=0.01,
            random_state=0,
        )
        moves = np.eye(8) + np.eye(8, k=1)
        model.startprob_, model.transmat_ = np.eye(8)[0], moves / moves.sum(axis=1, keepdims=True)
        models[digit] = model.fit(np.vstack(own), list(map(len, own)))
    return models


def left_out():
    everything, right = takes(), []
    for speaker in sorted({take.speaker for take in everything}):
        train = [take for take in everything if take.speaker != speaker and take.number >= 5]
        own = [take for take in everything if take.speaker == speaker]
        errors = mk.speech.Recognizer.fit(*laid_out(train)).score(*laid_out(own)).errors
        right += [(take.number < 5, count == 0) for take, count in zip(own, errors, strict=True)]
    tested, right = np.array(right).T
    yield "A speaker left out: test takes; all takes", f"{right[tested].mean():.1%}; {right.mean():.1%}", ""


def pen():
    folder, example = SHARED / "hmm" / "pendigits", Path(__file__).parents[1] / "examples" / "handwriting.py"
    tables = [np.loadtxt(folder / f"pendigits.{part}", delimiter=",") for part in ("tra", "tes")]
    points = [(rows[:, :16].reshape(-1, 8, 2), rows[:, 16]) for rows in tables]
    script = runpy.run_path(str(example))
    files = [script["read_unipen"](folder / f"pendigits-orig.{part}.xz") for part in ("tra", "tes")]
    strokes = [(list(map(script["features"], digits)), labels) for digits, labels in files]
    for name, model, (train, test) in (
        ("resampled points", mk.SequenceClassifier(8), points),
        ("raw strokes", script["classifier"](), strokes),
    ):
        seconds = timed(model.fit, *train)[1]
        yield f"Pen digits from {name}", f"{model.score(*test):.1%}, trained in {seconds:.1f} s", ""


def structure():
    generator, count, size = np.random.default_rng(0), 50, 20

    def chain(states):
        return generator.dirichlet(np.ones(states)), generator.dirichlet(np.ones(states), states)

    symbols = (mk.emissions.Categorical(generator.dirichlet(np.ones(30), size)) for _ in range(count))
    model = mk.HierarchicalHMM(*chain(count), [mk.HMM(*chain(size), own) for own in symbols], 0.1)
    flat, data = model.flatten(), model.sample(5000, seed=0)
    for method in ("log_likelihood", "smooth", "decode"):
        ours, theirs = (min(timed(getattr(own, method), data)[1] for _ in range(2)) for own in (model, flat))
        beside = f"its flat model {theirs:.2f} s: **{theirs / ours:.1f}x**"
        yield f"`{method}`, 50 children of 20 states, 5,000 steps", f"{ours:.3f} s", beside
