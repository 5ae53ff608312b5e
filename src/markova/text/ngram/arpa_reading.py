"""Read a back-off table in the ARPA format."""

import math
import re
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, as_path, read_text
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.data.words import Lines, whole_lines
from markova.engines.grams import START
from markova.text.ngram.arpa_writing import SPELLINGS
from markova.text.ngram.backoff import MOST_ORDER, Level, Trie
from markova.text.ngram.families import find_children, first_children
from markova.text.ngram.vocabulary import MARKS, UNKNOWN, Vocabulary
from markova.text.sentences import Split

_NO_UNKNOWN = -100.0  # the log10 probability of an unknown token in a model without <unk>, as in KenLM
_PLUS, _MINUS, _POINT, _ZERO, _E = b"+-.0e"
_TENS = np.array([10.0**power for power in range(309)])
_HEADING = re.compile(rb"\n[ \t]*\\(data\\|end\\|[0-9]+-grams:)[ \t]*(?=\n)", re.IGNORECASE)


class _Rows(NamedTuple):
    """The n-grams of a section, or of a part of it, in the file's order."""

    codes: Integers  # a row each
    logs: Floats
    backoffs: Floats
    lines: Integers


@dataclass(frozen=True)
class _File:
    raw: bytes  # with a line end before and after
    name: str

    def line(self, at: int) -> int:
        return self.raw.count(b"\n", 0, at + 1)

    def error(self, line: int | np.integer, problem: str) -> InputError:
        return InputError(f"Line {line} of {self.name}: {problem}.")


def read_arpa(path: PathLike, split: Split) -> tuple[Trie, Vocabulary]:
    """The table and its tokens, which keep the file's order."""
    file = _File(f"\n{read_text(path)}\n".encode(), as_path(path).name)
    sections = _sections(file)
    levels: list[Level] = []
    numbering = {mark: code for code, mark in enumerate(MARKS)}
    families: list[Integers] = []  # for each order so far but the last, where its children begin
    with progress("Reading", len(file.raw)) as advance:
        for order, (size, start, stop) in enumerate(sections, 1):
            rows = _section(file, start, stop, order, numbering)
            if len(rows.logs) != size:
                problem = (
                    f"{counted(len(rows.logs), 'line')} follow this heading, but the top of the file says"
                )
                raise file.error(file.line(start - 1), f"{problem} {size:,}")
            if order == 1:
                levels.append(_unigrams(file, rows, len(numbering), file.line(start - 1)))
            else:
                levels.append(_sorted(file, rows, _prefixes(file, rows, levels, families), len(numbering)))
                families.append(np.empty(len(levels[-2].codes) + 1, np.int32))
                first_children(levels[-1].prefixes, 0, families[-1])
            advance(stop - start)
    spaces = {word: token for token, word in SPELLINGS.items() if split == "characters"}
    return Trie.of(levels), Vocabulary(spaces.get(word, word) for word in numbering)


def _sections(file: _File) -> list[tuple[int, int, int]]:
    """For each order, how many n-grams the file announces, and where they start and stop."""
    headings = list(_HEADING.finditer(file.raw))
    if not headings or headings[0][1].lower() != b"data\\":
        line = file.line(headings[0].start()) if headings else 1
        raise file.error(line, "an ARPA file must begin with the line \\data\\")
    bounds = [heading.start() for heading in headings[1:]] + [len(file.raw)]
    sizes: list[int] = []
    for number, text in enumerate(file.raw[headings[0].end() : bounds[0]].split(b"\n")):
        if text.strip():
            given = re.fullmatch(rb"\s*ngram\s+([0-9]{1,9})\s*=\s*([0-9]{1,18})\s*", text, re.IGNORECASE)
            if not given or int(given[1]) != len(sizes) + 1 or len(sizes) == MOST_ORDER:
                wanted = f"'ngram {len(sizes) + 1}=count', up to order {MOST_ORDER}"
                line = file.line(headings[0].start()) + number
                raise file.error(line, f"expected {wanted}, not {quoted(text.decode())}")
            sizes.append(int(given[2]))
    if not sizes:
        raise file.error(file.line(headings[0].start()), "'ngram 1=count' must follow \\data\\")
    for place, wanted in enumerate([*(f"{order + 1}-grams:" for order in range(len(sizes))), "end\\"], 1):
        if place == len(headings):
            raise file.error(file.line(len(file.raw.rstrip()) - 1), f"it is cut off before \\{wanted}")
        if headings[place][1].lower().decode() != wanted:
            raise file.error(file.line(headings[place].start()), f"expected \\{wanted}")
    return [(size, headings[order].end(), bounds[order]) for order, size in enumerate(sizes, 1)]


def _section(file: _File, start: int, stop: int, order: int, numbering: dict[str, int]) -> _Rows:
    """Its rows. The unigrams' words are added to `numbering`."""

    def parse(raw: memoryview) -> tuple[_Rows, list[str], int, tuple[int, str] | None]:
        lines = Lines.of(raw)
        firsts, widths = lines.offsets[:-1], np.diff(lines.offsets)
        fault = None
        if (odd := (widths <= order) | (widths > order + 2)).any():
            problem = f"expected a log probability, {counted(order, 'word')} and perhaps a backoff"
            fault = lines.numbers[np.argmax(odd)], problem
            firsts, widths = firsts[:0], widths[:0]
        backoffs, given = np.zeros(len(firsts)), np.flatnonzero(widths == order + 2)
        logs, backoffs[given] = _logarithms(lines, firsts), _logarithms(lines, firsts[given] + order + 1)
        if (odd := ~(logs <= 0) | ~(backoffs < np.inf)).any():
            row = np.argmax(odd)
            role, word = ("a backoff", order + 1) if logs[row] <= 0 else ("a log probability, 0 or less", 0)
            fault = lines.numbers[row], f"{quoted(lines.word(firsts[row] + word))} is not {role}"
        codes, words = lines.numbered((firsts[:, None] + np.arange(1, order + 1)).ravel())
        return _Rows(codes.reshape(-1, order), logs, backoffs, lines.numbers), words, lines.length, fault

    parts, line = [], file.line(start - 1)
    for rows, words, length, fault in map_parts(parse, whole_lines(file.raw, start, stop)):
        if fault:
            raise file.error(line + fault[0], fault[1])
        if order == 1:
            for word in words:
                numbering.setdefault(word, len(numbering))
        codes = np.fromiter(map(numbering.get, words, repeat(-1)), np.int32, len(words))
        if (codes < 0).any():
            stray = int(np.argmax(codes < 0))
            row = np.argmax((rows.codes == stray).any(axis=1))
            raise file.error(line + rows.lines[row], f"{quoted(words[stray])} is not among the 1-grams")
        parts.append(rows._replace(codes=codes[rows.codes], lines=rows.lines + line))
        line += length
    return _Rows(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _logarithms(lines: Lines, which: Integers) -> Floats:
    """These words as natural logarithms, NaN where they are not numbers."""
    values = np.empty(len(which))
    _parse(lines.text, lines.edges, which, _TENS, values)
    for at in np.flatnonzero(np.isnan(values)):
        if lines.word(which[at]).lower() not in ("-inf", "-infinity"):
            break
        values[at] = -np.inf
    return values * math.log(10)


def _unigrams(file: _File, rows: _Rows, size: int, heading: int) -> Level:
    level = _sorted(file, rows, np.zeros(len(rows.logs), np.int32), size)
    for code, mark in enumerate(MARKS[:UNKNOWN]):
        if code not in level.codes[:UNKNOWN]:
            raise file.error(heading, f"the 1-grams lack {mark}")
    logs, backoffs = np.full(size, _NO_UNKNOWN * math.log(10)), np.zeros(size)
    logs[level.codes], backoffs[level.codes] = level.logs, level.backoffs
    logs[START] = -np.inf  # it is never predicted, whatever number the file gives it
    return Level(np.zeros(size, np.int32), np.arange(size, dtype=np.int32), logs, backoffs)


def _prefixes(file: _File, rows: _Rows, levels: list[Level], families: list[Integers]) -> Integers:
    nodes = rows.codes[:, 0].copy()

    def descend(span: tuple[int, int]) -> None:
        own = nodes[slice(*span)]
        for place, children in enumerate(families, 1):
            codes = rows.codes[slice(*span), place].copy()
            own[:] = np.where(
                own < 0,
                -1,
                find_children(children, levels[place].codes, own.clip(0), codes, len(levels[0].codes)),
            )

    map_parts(descend, spans(len(nodes), 20_000, most=2**16))
    _refuse(file, rows.lines, nodes < 0, f"its context is not among the {len(levels)}-grams")
    return nodes


def _sorted(file: _File, rows: _Rows, prefixes: Integers, size: int) -> Level:
    keys = prefixes.astype(np.int64) * size + rows.codes[:, -1]
    places = np.arange(len(keys)) if (keys[1:] > keys[:-1]).all() else np.argsort(keys)
    later = np.maximum(rows.lines[places[1:]], rows.lines[places[:-1]])
    _refuse(file, later, np.diff(keys[places]) == 0, "this n-gram is given twice")
    return Level(prefixes[places], rows.codes[places, -1], rows.logs[places], rows.backoffs[places])


def _refuse(file: _File, lines: Integers, faulty: Flags, problem: str) -> None:
    if faulty.any():
        raise file.error(lines[faulty].min(), problem)


@kernel
def _parse(text: Array, edges: Array, which: Integers, tens: Floats, values: Floats) -> None:
    """Decimal numbers, to within a rounding or two."""
    for item in range(len(which)):
        at, stop = np.int64(edges[which[item], 0]), np.int64(edges[which[item], 1])
        sign = -1.0 if text[at] == _MINUS else 1.0
        at += text[at] == _MINUS or text[at] == _PLUS
        value, digits, point = 0.0, 0, -1
        while _ZERO <= text[at] < _ZERO + 10 or (text[at] == _POINT and point < 0):
            if text[at] == _POINT:
                point = digits
            else:
                value, digits = 10 * value + (text[at] - _ZERO), digits + 1
            at += 1
        power = 0
        if text[at] | 32 == _E:
            direction = -1 if text[at + 1] == _MINUS else 1
            at += 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
            digits *= at < stop
            while _ZERO <= text[at] < _ZERO + 10:
                power, at = min(10 * power + (text[at] - _ZERO), 1000), at + 1
            power *= direction
        power -= digits - point if point >= 0 else 0
        value = value / tens[min(-power, 308)] if power < 0 else value * tens[min(power, 308)]
        values[item] = sign * value if at == stop and digits and value < 1e300 else np.nan
