"""Language models against KenLM and GeCo3. Their programs, lmplz and GeCo3, take part if they are on PATH."""

import gzip
import math
import subprocess
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import kenlm
import numpy as np

import markova as mk
from benchmarks.harness import SHARED, Job


def unpacked(source, folder):
    """A plain copy. lmplz refuses a literal <unk>."""
    path = folder / source.stem
    path.write_bytes(gzip.decompress(source.read_bytes()).replace(b"<unk>", b"UNK"))
    return path


def made_up(path, tokens, seed):
    """Sentences of 20 words, of which half follow from the word before, from a Zipf law over 200,000."""
    generator = np.random.default_rng(seed)
    words = generator.zipf(1.15, (tokens // 20, 20)) % 200_000
    for place in range(1, 20):
        follows = generator.random(len(words)) < 0.5
        words[follows, place] = (words[follows, place - 1] * 31 + words[follows, place] % 5) % 200_000
    path.write_text("".join(" ".join(map("w{}".format, row)) + "\n" for row in words.tolist()))
    return path


def ngram_jobs(name, train, test, order, folder):
    ours, theirs = folder / "ours.arpa", folder / "theirs.arpa"

    def lmplz():
        arguments = ["-o", str(order), "-S", "2G", "-T", folder, "--text", train, "--arpa", theirs]
        subprocess.run(["lmplz", *arguments, "--discount_fallback"], check=True, capture_output=True)

    def with_kenlm(model):
        with test.open() as lines:
            return np.array([model.score(line) for line in lines]) * math.log(10)

    def alike(ours, theirs):
        return np.allclose(ours, theirs, rtol=1e-4)

    model = mk.text.NGram.fit(train, order=order)
    if which("lmplz"):
        yield Job(
            f"Text file to ARPA file, {name}, order {order}",
            lambda: mk.text.NGram.fit(train, order=order).write(ours),
            {"lmplz": lmplz},
            lambda *_: alike(model.score(test), mk.text.NGram.read(theirs).score(test)),
        )
    model.write(ours)
    quiet = kenlm.Config()
    quiet.show_progress, quiet.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    peer = kenlm.Model(str(ours), quiet)
    yield Job(
        f"Score a file, {name}, order {order}",
        lambda: model.score(test),
        {"kenlm": lambda: with_kenlm(peer)},
        alike,
    )


def geco3(path):
    subprocess.run(
        ["GeCo3", "-F", "-l", "4", "-lr", "0.04", "-hs", "40", path], check=True, capture_output=True
    )
    return 8 * Path(f"{path}.co").stat().st_size


def jobs():
    with TemporaryDirectory() as name:
        folder = Path(name)
        if (SHARED / "text").exists():
            train, test = (
                unpacked(SHARED / f"text/lm/ptb.{part}.txt.gz", folder) for part in ("train", "test")
            )
            for order in (3, 5):
                yield from ngram_jobs("Penn Treebank", train, test, order, folder)
        train, test = made_up(folder / "train", 5 * 10**6, 0), made_up(folder / "test", 10**6, 1)
        yield from ngram_jobs("5e6 made-up tokens", train, test, 4, folder)
        for source in sorted(SHARED.glob("text/dna/*.gz")) if which("GeCo3") else []:
            path = unpacked(source, folder)
            yield Job(
                f"DNA to fewer bits, {path.stem}",
                lambda path=path: mk.text.ContextMixture.dna().bits(path),
                {"GeCo3": lambda path=path: geco3(path)},
                lambda ours, theirs: ours < theirs,
            )
