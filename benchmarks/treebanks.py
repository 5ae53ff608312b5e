"""Labelled text, and the hand-made features that python-crfsuite's users give it."""

import gzip

from benchmarks.harness import SHARED


def conllu(name):
    """Each sentence's words, and each one's tags."""
    blocks = gzip.decompress((SHARED / "text" / f"{name}.conllu.gz").read_bytes()).decode().split("\n\n")
    rows = [
        [line.split("\t") for line in block.split("\n") if line.split("\t")[0].isdecimal()]
        for block in blocks
    ]
    return [[[row[column] for row in sentence] for sentence in rows if sentence] for column in (1, 3)]


def word_features(words):
    lower = ["<s>", *map(str.lower, words), "</s>"]
    steps = []
    for before, own, after, word in zip(lower, lower[1:], lower[2:], words, strict=False):
        step = [
            "bias",
            "w=" + own,
            "p=" + before,
            "n=" + after,
            "p1=" + own[:1],
            "p2=" + own[:2],
            "p3=" + own[:3],
        ]
        step += ["s1=" + own[-1:], "s2=" + own[-2:], "s3=" + own[-3:]]
        flags = word.istitle(), word.isupper(), any(map(str.isdigit, word)), "-" in word
        steps.append(step + [name for name, flag in zip("TUDH", flags, strict=True) if flag])
    return steps


def character_features(text):
    padded = f"^^{text}$$"
    return [
        [
            "bias",
            "a" + a,
            "b" + b,
            "c" + c,
            "d" + d,
            "e" + e,
            "f" + a + b,
            "g" + b + c,
            "h" + c + d,
            "i" + d + e,
            "j" + b + d,
        ]
        for a, b, c, d, e in zip(*(padded[shift:] for shift in range(5)), strict=False)
    ]


def character_labels(words):
    return list("".join("S" if len(word) == 1 else f"B{'M' * (len(word) - 2)}E" for word in words))
