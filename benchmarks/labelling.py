"""CRFs and tagging against python-crfsuite, and alignment against fast_align (and atools) if on PATH."""

import subprocess
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import numpy as np
import pycrfsuite

import markova as mk
from benchmarks.harness import SHARED, Job
from benchmarks.treebanks import character_features, character_labels, conllu, word_features
from markova.text.aligner.gold import read_gold

L2 = 0.1


def crfsuite(features, labels, path, iterations=100):
    options = {"c1": 0, "c2": L2, "max_iterations": iterations, "feature.possible_transitions": True}
    trainer = pycrfsuite.Trainer("lbfgs", options, verbose=False)
    for pair in zip(features, labels, strict=True):
        trainer.append(*pair)
    trainer.train(str(path))
    return trainer.logparser.last_iteration["loss"]


def ours(features, labels, iterations):
    crf = mk.CRF.fit(features, labels, l2=L2, iterations=iterations)
    return L2 * (np.sum(crf.weights.data**2) + np.sum(crf.transitions**2)) - crf.fitting.log_likelihood


def training(name, features, labels, path):
    """Ours gets as many iterations, in fives, as it needs to pass the loss that 100 of CRFsuite's reach."""
    goal = crfsuite(features, labels, path)
    low, high = 0, 40
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if ours(features, labels, 5 * middle) <= goal else (middle, high)
    return Job(
        f"Train a CRF to the same loss, {name}",
        lambda: ours(features, labels, 5 * high),
        {"python-crfsuite": lambda: crfsuite(features, labels, path)},
        lambda ours, theirs: ours <= theirs,
    )


def tagging(words, tags, path):
    tagger, peer = mk.text.Tagger.fit(words, tags), pycrfsuite.Tagger()
    peer.open(str(path))
    test, right = conllu("en/en_lines-ud-test")
    return Job(
        "Tag words, features included, LinES",
        lambda: tagger.tag(test),
        {"python-crfsuite": lambda: [peer.tag(word_features(sentence)) for sentence in test]},
        lambda ours, theirs: (
            np.sum(np.hstack(ours) == np.hstack(right)) >= np.sum(np.hstack(theirs) == np.hstack(right))
        ),
    )


def aligning(folder):
    data, path = SHARED / "text/align", folder / "pairs"
    pairs = mk.text.read_pairs(data / "hansards_test.e", data / "hansards_test.f")
    pairs += mk.text.read_pairs(data / "hansards_train.e.gz", data / "hansards_train.f.gz")[:10_000]
    path.write_text(
        "".join(f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in pairs), "utf-8"
    )
    gold = read_gold(data / "hansards_test.wa")

    def run(*arguments):
        return subprocess.run(arguments, check=True, capture_output=True, text=True).stdout

    def fast_align():
        for name, flags in (("forward", []), ("reverse", ["-r"])):
            (folder / name).write_text(run("fast_align", "-i", path, "-d", "-o", "-v", *flags))
        lines = run(
            "atools", "-i", folder / "forward", "-j", folder / "reverse", "-c", "intersect"
        ).splitlines()
        return [[tuple(map(int, link.split("-"))) for link in line.split()] for line in lines[: gold.pairs]]

    return Job(
        "File to links, 10,447 Hansard pairs",
        lambda: mk.text.Aligner.fit(path).align(path),
        {"fast_align, both ways": fast_align},
        lambda ours, theirs: gold.figures(ours)["error"] < gold.figures(theirs)["error"],
    )


def jobs():
    if not (SHARED / "text").exists():
        return
    with TemporaryDirectory() as name:
        folder = Path(name)
        if which("fast_align") and which("atools"):
            yield aligning(folder)
        words, tags = conllu("en/en_lines-ud-train")
        yield training("LinES, 17 tags", list(map(word_features, words)), tags, folder / "tagger")
        yield tagging(words, tags, folder / "tagger")
        words, _ = conllu("zh/zh_gsd_ud1_simplified-train")
        features = [character_features("".join(sentence)) for sentence in words]
        yield training("GSD, 4 labels", features, list(map(character_labels, words)), folder / "segmenter")
