"""Write a back-off table in the ARPA format."""

import math
import re
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError, quoted
from markova.data.files import PathLike, writing_bytes
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.text.ngram.backoff import Trie

SPELLINGS = {" ": "<space>", "\t": "<tab>"}  # of a character model's white space
NEVER = -99.0  # the format's logarithm of 0

_NEWLINE, _SPACE, _TAB, _MINUS, _POINT, _ZERO = b"\n \t-.0"
_DECIMALS = 7
_TO_TENS = 1 / math.log(10)
_LINES = 2**15  # in a part


def write_arpa(trie: Trie, tokens: list[Any], path: PathLike) -> None:
    """`tokens` are those of the codes."""
    words = [SPELLINGS.get(token, str(token)) for token in tokens]
    _check_spelling(words, tokens)
    encoded = [word.encode(errors="backslashreplace") for word in words]
    letters = np.frombuffer(bytearray().join(encoded), np.uint8)
    starts = np.cumsum([0, *map(len, encoded)])
    sizes = np.diff(starts)

    def lines(part: tuple[int, int, int]) -> Array:
        order, start, stop = part
        rows = np.empty((stop - start, order), np.int32)
        ancestors = [start]
        while len(ancestors) < order:
            ancestors.append(int(np.searchsorted(trie.children, np.int32(ancestors[-1]), side="right")) - 1)
        text = np.empty(_spell(trie, np.array(ancestors[::-1]), sizes, rows) + 48 * len(rows), np.uint8)
        return text[: _print(trie, start, rows, letters, starts, text)]

    with writing_bytes(path) as stream, progress("Writing", len(trie.codes)) as advance:
        counts = "".join(f"ngram {order}={size}\n" for order, size in enumerate(np.diff(trie.levels), 1))
        stream.write(f"\\data\\\n{counts}".encode())
        for order, (first, last) in enumerate(pairwise(trie.levels.tolist()), 1):
            stream.write(f"\n\\{order}-grams:\n".encode())
            parts = [(order, start, min(start + _LINES, last)) for start in range(first, last, _LINES)]
            texts: list[Any] = []
            for batch in range(0, len(parts) + 8, 8):  # a batch is written while the next is printed
                tasks: list[partial[Any]] = [
                    partial(stream.writelines, texts),
                    *(partial(lines, part) for part in parts[batch : batch + 8]),
                ]
                _, *texts = map_parts(lambda task: task(), tasks)
                advance(sum(stop - start for _, start, stop in parts[batch : batch + 8]))
        stream.write(b"\n\\end\\\n")


def _check_spelling(words: list[str], tokens: list[Any]) -> None:
    unfit = re.compile(r"[ \t-\r\x00]")
    if not unfit.search("".join(words)) and all(words) and len(set(words)) == len(words):
        return
    seen = set()
    for word, token in zip(words, tokens, strict=True):
        if word in seen or not word or unfit.search(word):
            cause = "is spelled like another" if word in seen else "is empty or has white space"
            raise InputError(f"ARPA cannot hold the token {quoted(token)}, which {cause}. Use save instead.")
        seen.add(word)


@kernel
def _spell(trie: Trie, path: Integers, sizes: Integers, rows: Integers) -> int:
    """The codes of the nodes from the last of `path` on. Returns the bytes that their words need."""
    total, last = 0, len(path) - 1
    for row in range(len(rows)):
        for place in range(last, -1, -1):
            if place < last:
                while trie.children[path[place] + 1] <= path[place + 1]:
                    path[place] += 1
            rows[row, place] = trie.codes[path[place]]
            total += sizes[rows[row, place]] + 1
        path[last] += 1
    return total


@kernel(borrow=True)
def _print(trie: Trie, first: int, rows: Integers, letters: Array, starts: Integers, text: Array) -> int:
    size = 0
    for row in range(len(rows)):
        size = _print_number(trie.logs[first + row], text, size)
        for place in range(rows.shape[1]):
            text[np.uint64(size)] = _SPACE if place else _TAB
            at, stop = starts[rows[row, place]], starts[rows[row, place] + 1]
            size += 1
            while at < stop:
                text[np.uint64(size)] = letters[np.uint64(at)]
                at, size = at + 1, size + 1
        if first + row < len(trie.backoffs) and trie.backoffs[first + row] != 0:
            text[size] = _TAB
            size = _print_number(trie.backoffs[first + row], text, size + 1)
        text[size] = _NEWLINE
        size += 1
    return size


@kernel(inline=True)
def _print_number(log: float, text: Array, size: int) -> int:
    """A natural logarithm as one to base 10, with a fixed number of decimals."""
    value = NEVER if log == -np.inf else log * _TO_TENS
    digits, width = np.uint64(min(abs(value), 1e9) * 10**_DECIMALS + 0.5), _DECIMALS + 2
    text[np.uint64(size)] = _MINUS
    size += value < 0
    whole = digits // np.uint64(10 ** (_DECIMALS + 1))
    while whole:
        whole, width = whole // np.uint64(10), width + 1
    for place in range(width):
        at = np.uint64(size + width - 1 - place)
        if place == _DECIMALS:
            text[at] = _POINT
        else:
            text[at] = _ZERO + digits % np.uint64(10)
            digits //= np.uint64(10)
    return size + width
