"""Classes of words, and which follows which, from jieba's parts of speech and its HMM of them."""

import ast
import math

import numpy as np

from markova.data.arrays import Floats
from markova.text.dictionary import default_entries, package_file
from markova.text.pinyin.lexicon import UNTAGGED

_OWN_CLASS = 30_000  # the count from which a word is a class of its own
_DOUBT = 0.2  # the chance that a word is not used as its one tag says


def word_classes() -> tuple[dict[str, int], Floats]:
    """Each word's class; and for two classes, how many times more often than by chance they meet."""
    (words, counts), tags = default_entries()
    kinds: dict[tuple[bool, str, str], int] = {}
    numbers = [
        kinds.setdefault((len(word) > 1, tag, word if count >= _OWN_CLASS else ""), len(kinds) + UNTAGGED + 1)
        for word, tag, count in zip(words, tags, counts.tolist(), strict=True)
    ]
    # The HMM's states are the Beginning, Middle and End of a word with a tag, or a Single character.
    moves = ast.literal_eval(
        package_file("jieba", "posseg", "prob_trans.py").read_text("utf-8").partition("P=")[2]
    )
    rows = [moves.get(("E" if long else "S", tag), {}) for long, tag, _ in kinds]
    chances = np.array(
        [[math.exp(row.get(("B" if long else "S", tag), -np.inf)) for long, tag, _ in kinds] for row in rows]
    )
    shares = np.bincount(numbers, counts / counts.sum())[UNTAGGED + 1 :]
    ratios = np.where(chances.any(axis=1, keepdims=True), (chances + 1e-4) / (shares @ chances + 1e-4), 1)
    affinities = np.pad(_DOUBT + (1 - _DOUBT) * ratios, (UNTAGGED + 1, 0), constant_values=1)
    return dict(zip(words, numbers, strict=True)), affinities
