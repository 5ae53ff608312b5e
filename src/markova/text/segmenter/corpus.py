"""Segmented text, and how closely a segmenter's cuts agree with it."""

import re
from collections.abc import Collection
from itertools import chain, compress
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.errors import InputError, quoted
from markova.data.files import as_path, read_text
from markova.text.conll import layout_of, tagged_text
from markova.text.dictionary import offsets_of
from markova.text.sentences import Sentences

_TAG = re.compile("[A-Za-z][!-~]*")


def as_segmented(sentences: Any) -> list[list[str]]:
    """From lists of words, lines with spaces between words, or a file of such lines or of tagged text."""
    if isinstance(sentences, str | PathLike):
        return _from_text(read_text(sentences), as_path(sentences).name)
    corpus = Sentences.of(sentences)
    for word in corpus.found:
        if not isinstance(word, str):
            raise InputError(f"Each word must be text, but one is {quoted(word)}.")
    found = np.array([word.strip() for word in corpus.found], object)
    lists = (list(filter(None, words)) for words in np.split(found[corpus.codes], corpus.offsets[1:-1]))
    return list(filter(None, lists))


def ends_of(words: list[str]) -> Flags:
    """Which characters of the joined words end one."""
    offsets = offsets_of(words)
    ends = np.zeros(offsets[-1], np.bool_)
    ends[offsets[1:] - 1] = True
    return ends


class Agreement(NamedTuple):
    """Words are compared as spans of characters, as in the SIGHAN bakeoffs."""

    gold: list[list[str]]
    found: list[list[str]]
    right: Flags  # for each gold word, whether it was found
    new: Flags  # and whether it is all letters or Chinese characters, and the model's dictionary lacks it

    @classmethod
    def of(cls, gold: list[list[str]], found: list[list[str]], known: Collection[str]) -> "Agreement":
        """From two ways to cut the same sentences."""
        words = list(chain.from_iterable(gold))
        before: Integers = np.cumsum(np.append([False, True], ends_of(list(chain.from_iterable(found)))))
        starts, stops = (offsets := offsets_of(words))[:-1], offsets[1:]
        # Of the cuts found from a word's start to its stop, there are two, and none lies inside.
        right = (before[stops + 1] - before[starts] == 2) & (before[stops] == before[starts + 1])
        return cls(gold, found, right, np.array([word not in known and word.isalpha() for word in words]))

    def figures(self) -> dict[str, Any]:
        """Precision, recall and F1; the share of new words; and the recall of those."""
        right, found = int(self.right.sum()), sum(map(len, self.found))
        return {
            "f1": 2 * right / (found + len(self.right)),
            "precision": right / found,
            "recall": right / len(self.right),
            "words": len(self.right),
            "new_rate": float(self.new.mean()),
            "new_recall": float(self.right[self.new].mean()) if self.new.any() else None,
        }

    def missed(self) -> list[str]:
        """The gold words that were not found."""
        return list(compress(chain.from_iterable(self.gold), ~self.right))


def _from_text(text: str, name: str) -> list[list[str]]:
    if layout_of(text) != "columns":
        return tagged_text(text, name).sentences
    lines = [words for line in text.split("\n") if (words := line.split())]
    head = lines[:1000]
    if not all(len(row) == len(head[0]) > 1 and _TAG.fullmatch(row[1]) for row in head) or text.isascii():
        return lines
    sentences, tags = tagged_text(text, name)  # a word a line or, as in the bakeoffs, a character
    if max(map(len, chain.from_iterable(sentences))) > 1 or set(chain.from_iterable(tags)) - set("BMIES"):
        return sentences
    spaced = (
        (" " * (tag in "BS") + character for character, tag in zip(*both, strict=True))
        for both in zip(sentences, tags, strict=True)
    )
    return ["".join(line).split() for line in spaced]
