"""What Chinese segmentation and pinyin input share: word lists, and text as code points."""

from collections import Counter
from collections.abc import Mapping
from importlib.util import find_spec
from itertools import accumulate
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers, is_frame
from markova.data.errors import InputError, extra, quoted
from markova.data.files import as_path, read_text


class Dictionary(NamedTuple):
    """Words, and how often each occurs."""

    words: list[str]
    counts: Floats

    @classmethod
    def default(cls) -> "Dictionary":
        """jieba's dictionary, by Sun Junyi, under the MIT licence."""
        return default_entries()[0]

    @classmethod
    def counted(cls, counts: Counter[str]) -> "Dictionary":
        """From a corpus's counts."""
        return cls(list(counts), np.fromiter(counts.values(), float, len(counts)))

    @classmethod
    def of(cls, words: Any) -> "Dictionary":
        """From a list of words, a dict of their counts, or a file with lines of `word [count [tag]]`."""
        if isinstance(words, str | PathLike):
            return _from_file(words)
        if isinstance(words, bytes) or is_frame(words) or not np.iterable(words):
            raise InputError(f"Words must be a list, a dict of counts or a file, not {quoted(words)}.")
        counts: dict[str, float] = {}
        for word, count in words.items() if isinstance(words, Mapping) else ((word, 1) for word in words):
            if not isinstance(word, str) or not word.strip() or "\n" in word.strip():
                raise InputError(
                    f"A word must be text on one line, and not blank, but one is {quoted(word)}."
                )
            if not (isinstance(count, Real) and 0 < float(count) < 1e100):
                raise InputError(f"The count of {quoted(word)} must be above 0, not {quoted(count)}.")
            counts[word.strip()] = counts.get(word.strip(), 0) + float(count)
        return cls(list(counts), np.array(list(counts.values())))


def default_entries() -> tuple[Dictionary, list[str]]:
    """jieba's dictionary, and each word's part of speech."""
    fields = package_file("jieba", "dict.txt").read_text("utf-8").split()
    return Dictionary(fields[::3], np.fromiter(map(float, fields[1::3]), float)), fields[2::3]


def package_file(package: str, *names: str) -> Path:
    """A data file of a package of the `text` extra. The package is not imported, which would take long."""
    spec = find_spec(package) or extra(package, "text").__spec__
    return Path(str(spec.origin)).parent.joinpath(*names)


def points_of(text: str) -> Integers:
    """A text's code points, as int32."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def text_of(points: Integers) -> str:
    """The text of int32 code points."""
    return str(points.data, "utf-32-le", "surrogatepass")


def offsets_of(texts: list[Any]) -> Integers:
    """Where each of these starts when they are joined, and where the last ends."""
    if len(texts) < 50:
        return np.array([0, *accumulate(map(len, texts))], np.int64)
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.fromiter(map(len, texts), np.int64, len(texts)).cumsum(out=offsets[1:])
    return offsets


def as_texts(text: Any) -> tuple[list[str], bool]:
    """One text or many as a list, and whether it was one."""
    if isinstance(text, str):
        return [text], True
    if isinstance(text, bytes | Mapping | set) or is_frame(text) or not np.iterable(text):
        raise InputError(f"Expected text or a list of texts, not a {type(text).__name__}.")
    texts: list[Any] = list(text)
    if set(map(type, texts)) - {str}:
        for number, item in enumerate(texts):
            if not isinstance(item, str):
                raise InputError(f"Text {number} is {quoted(item)}, which is not a string.")
    return texts, False


def _from_file(path: Any) -> Dictionary:
    if isinstance(path, str) and not as_path(path).suffix and not as_path(path).exists() and path != "-":
        raise InputError(f"There is no file {quoted(path)}. To give one word, put it in a list: [word].")
    counts: dict[str, float] = {}
    for line in read_text(path).split("\n"):
        fields = line.split()
        if len(fields) > 1 and _is_tag(fields[-1]) and (fields[-2].isdecimal() or not fields[-2].isascii()):
            fields.pop()
        count = max(float(fields.pop()[:99]), 1) if len(fields) > 1 and fields[-1].isdecimal() else 1
        if word := " ".join(fields):
            counts[word] = counts.get(word, 0) + count
    return Dictionary.of(counts)


def _is_tag(field: str) -> bool:
    return field.isascii() and field.isalpha() and field.islower()
