"""`Sentences`: text in any of the forms that users bring, as numbered tokens."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, pairwise
from os import PathLike, path
from typing import Any, Literal

import numpy as np

from markova.data.arrays import Array, Integers, is_frame
from markova.data.encoding import occurring
from markova.data.errors import InputError, quoted
from markova.data.files import FASTA, as_path, read_text, suffix
from markova.data.labels import is_missing
from markova.data.sequences import Sequences
from markova.data.words import numbered_lines

Split = Literal["words", "characters"]

_MANY_LINES = 1000  # from here on, lines are cut as a file's are
# What str.split cuts at, beyond the ASCII white space that `numbered_lines` knows.
_OTHER_SPACES = [chr(point) for point in range(0x1C, 0x3001) if chr(point).isspace() and point != 0x20]


@dataclass(frozen=True, eq=False)
class Sentences:
    """Sentence i has the tokens `found[code]` for the codes `offsets[i]` to `offsets[i + 1]`."""

    codes: Integers  # int32
    found: list[Any]  # the distinct tokens
    offsets: Integers
    split: Split
    where: Callable[[int], str] = "sentence {}".format  # a sentence's place, for messages
    single: bool = False  # given as one sentence, so results are not wrapped in a list
    lines: Integers | None = None  # each one's line in its file, from 1

    @classmethod
    def of(cls, data: Any, split: Split | None = None) -> "Sentences":
        """From token lists, one token list, lines of text, `Sequences`, or a text or FASTA file."""
        checked_split(split)
        if isinstance(data, Sentences):
            return data
        if isinstance(data, str | PathLike):
            return _from_file(data, split)
        if isinstance(data, Sequences):
            return _from_sequences(data.whole(), split or "words")
        if isinstance(data, bytes | Mapping | set) or is_frame(data) or not isinstance(data, Iterable):
            raise InputError(
                f"Sentences must be a list of token lists or the path of a file, not a {type(data).__name__}."
            )
        items = list(data.to_list() if hasattr(data, "to_list") else data)
        texts = [item for item in items if isinstance(item, str) or not is_missing(item)]
        if texts and all(isinstance(item, str) for item in texts) and _are_lines(texts, split or "words"):
            if len(texts) < len(items):
                number = next(at for at, item in enumerate(items) if is_missing(item))
                raise InputError(f"Sentence {number} is missing. Drop it.")
            return _from_lines(items, split or "words")
        if items and (isinstance(items[0], str) or not np.iterable(items[0])):
            return cls.of_lists([items], split or "words", single=True)
        return cls.of_lists(items, split or "words")

    @classmethod
    def of_lists(cls, sentences: list[Any], split: Split = "words", single: bool = False) -> "Sentences":
        """From token lists."""
        if set(map(type, sentences)) - {list}:
            for number, sentence in enumerate(sentences):
                if isinstance(sentence, str | bytes) or not np.iterable(sentence):
                    raise InputError(
                        f"Sentence {number} is {quoted(sentence)}, but the first is a list of tokens."
                    )
            sentences = [part.tolist() if isinstance(part, np.ndarray) else list(part) for part in sentences]
        offsets = np.cumsum([0, *map(len, sentences)])
        numbering: dict[Any, int] = defaultdict(count().__next__)
        try:
            codes = np.fromiter(
                map(numbering.__getitem__, chain.from_iterable(sentences)), np.int32, offsets[-1]
            )
        except TypeError as error:
            raise InputError(f"Each token must be text, a number or a tuple of them ({error}).") from None
        for token, code in numbering.items():
            if type(token) is not str and is_missing(token):
                number = int(np.searchsorted(offsets, np.argmax(codes == code), side="right")) - 1
                raise InputError(
                    f"Sentence {number} has the missing token {quoted(token)}. Drop or replace it."
                )
        return cls(codes, list(numbering), offsets, split, single=single)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def tokens(self, sentence: int) -> list[Any]:
        """One sentence."""
        return [self.found[code] for code in self.codes[self.offsets[sentence] : self.offsets[sentence + 1]]]

    def cut(self, values: Array, offsets: Integers) -> Any:
        """Values of all sentences, cut as they came: one array, or a list of them."""
        return values if self.single else [values[a:b] for a, b in pairwise(offsets.tolist())]


def checked_split(split: Any) -> None:
    """Refuse an unknown way to cut text."""
    if split not in (None, "words", "characters"):
        raise InputError(f"split must be 'words' or 'characters', not {quoted(split)}.")


def of_text(text: str, name: str, split: Split | None, before: int = 0) -> Sentences:
    """A sentence a line, of a file in which so many lines come `before` this text."""
    codes, found, offsets, lines = _characters(text) if split == "characters" else _words(text)
    lines += before
    return Sentences(codes, found, offsets, split or "words", partial(_line, lines, name), False, lines)


def _line(lines: Integers, name: str, sentence: int) -> str:
    return f"line {lines[sentence]} of {name}"


def tokens_of(text: Any, split: Split) -> list[Any]:
    """The tokens of one line of text, or of a list of them."""
    if isinstance(text, str):
        return text.split() if split == "words" else list(text.rstrip("\r\n"))
    if not np.iterable(text):
        raise InputError(f"Expected text or a list of tokens, not {quoted(text)}.")
    return list(text)


def joined(tokens: Iterable[Any], split: Split) -> str:
    """Tokens as a line of text."""
    return (" " if split == "words" else "").join(map(str, tokens))


def numbered_characters(text: str) -> tuple[Integers, list[str]]:
    """An int32 code for each character, and the distinct characters, in order."""
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    seen = occurring(points.astype(np.int64), 0, int(points.max(initial=0)) + 1)
    assert seen is not None
    return (np.cumsum(seen, dtype=np.int32) - 1)[points], list(map(chr, np.flatnonzero(seen)))


def is_like_fasta(text: str, file: Any) -> bool:
    """Whether a file's name or the start of its text suggests FASTA."""
    return suffix(file) in FASTA or text[:1000].lstrip().startswith((">", ";"))


def fasta_records(text: str, file: Any) -> Sequences | None:
    """The records of a file's text, if it is FASTA."""
    if not is_like_fasta(text, file):
        return None
    from markova.data.plain_text import is_fasta, read_fasta

    return read_fasta(text, as_path(file).name) if suffix(file) in FASTA or is_fasta(text) else None


def _are_lines(items: list[str], split: Split) -> bool:
    """Whether texts are a sentence each, and not the tokens of one."""
    several = sum(len(item) > 1 if split == "characters" else len(item.split(None, 1)) > 1 for item in items)
    if split == "words" and 0 < 2 * several < sum(map(bool, items)):
        raise InputError(
            "A list of texts of which only some have spaces reads both ways. For a sentence each pass "
            "[line.split() for line in data]; for the tokens of one sentence, [data]."
        )
    return several > 0 or len(items) == 1 or any(item.endswith("\n") for item in items)


def _from_lines(items: list[str], split: Split) -> Sentences:
    if split == "words" and len(items) >= _MANY_LINES:
        with suppress(UnicodeError):  # half a character
            codes, found, offsets, filled = _words("\n".join([item.replace("\n", " ") for item in items]))
            return Sentences(
                codes, found, offsets[np.searchsorted(filled, np.arange(len(items) + 1) + 1)], split
            )
    return Sentences.of_lists([tokens_of(line, split) for line in items], split)


def _from_sequences(data: Sequences, split: Split) -> Sentences:
    codes, labels = data.encode(noun="token")
    if (codes < 0).any():
        raise InputError(f"The token at {data.where(np.argmax(codes < 0))} is missing. Drop or replace it.")
    if data.weights is not None:
        raise InputError("Language models count each sentence once, so they take no weights.")
    return Sentences(codes.astype(np.int32), list(labels), data.offsets, split, single=data.single)


def _from_file(file: Any, split: Split | None) -> Sentences:
    if isinstance(file, str) and " " in file and not path.exists(path.expanduser(file)):  # noqa: PTH110, PTH111
        raise InputError(
            f"There is no file {quoted(file)}. To give the text itself, put it in a list: [text]."
        )
    text, name = read_text(file), as_path(file).name
    if (records := fasta_records(text, file)) is not None:
        return _from_sequences(records, "characters")
    sentences = of_text(text, name, split)
    if not len(sentences):
        raise InputError(f"{name} is empty.")
    return sentences


def _characters(text: str) -> tuple[Integers, list[str], Integers, Integers]:
    kept = {number: line for number, line in enumerate(text.split("\n"), 1) if line and not line.isspace()}
    offsets = np.cumsum([0, *map(len, kept.values())])
    return *numbered_characters("".join(kept.values())), offsets, np.array(list(kept), np.int64)


def _words(text: str) -> tuple[Integers, list[str], Integers, Integers]:
    for space in _OTHER_SPACES:
        if space in text:
            text = text.replace(space, " ")
    return numbered_lines(text.encode())
