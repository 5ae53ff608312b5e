"""The BIF format of Cozman's JavaBayes, with the free-form names of the bnlearn repository.

A file is a series of blocks, and a block a series of statements that end in semicolons. Rows are placed by
their labels. In a `table` statement the variable itself changes slowest, and its last parent fastest.
"""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels
from markova.data.matrices import MOST_DENSE_ENTRIES, TOLERANCE
from markova.graphical.graph import bounds
from markova.graphical.structure import parents_first
from markova.graphical.tables import MOST_AXES, Tables
from markova.graphical.uai import as_weight
from markova.graphical.variables import Named

_QUOTED = r'"[^"\n]*+"'
_COMMENT = re.compile(
    rf"{_QUOTED}|(?<=[;{{\s])property\s(?:{_QUOTED}|[^;{{}}\n])*+;?|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S | re.I
)
_TEXT = rf'(?:[^{{}}"]++|{_QUOTED})*+'
_BLOCK = re.compile(
    rf"(network|variable|probability)\b({_TEXT})\{{((?:{_TEXT}\{{{_TEXT}\}})*+{_TEXT})\}}[\s;]*+", re.I
)
_TYPE = re.compile(rf"\s*+type\s++discrete\s*+\[\s*+([0-9]{{1,9}})\s*+\]\s*+\{{({_TEXT})\}}[\s;]*+", re.I)
_FAMILY = re.compile(rf'\s*+\(((?:[^|"()]++|{_QUOTED})*+)(?:\|((?:[^|"()]++|{_QUOTED})*+))?\)\s*+')
_ROW = re.compile(
    rf'(?:(table|default)\b|\(((?:[^";()]++|{_QUOTED}|\([^();]*+\))*+)\))([^;]*+);[\s;]*+', re.I
)
_SPACE = re.compile(r"\s*")


def parse(text: str, name: str) -> Tables:
    """A network's tables, in the order in which its variables are declared."""
    return _Reader(text, name).tables()


def as_text(tables: Tables) -> str:
    """The file, with every digit."""
    named, lines = tables.variables, ["network unknown {", "}"]
    names, states = _spelled(named.names), [_spelled(own) for own in named.states]
    for name, own in zip(names, states, strict=True):
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for variable, name in enumerate(names):
        parents = tables.scope(variable)[:-1]
        given = " | " + ", ".join(names[parent] for parent in parents) if len(parents) else ""
        lines.append(f"probability ( {name}{given} ) {{")
        rows = tables.table(variable).reshape(-1, len(states[variable])).tolist()
        for labels, row in zip(itertools.product(*(states[parent] for parent in parents)), rows, strict=True):
            start = f"({', '.join(labels)})" if labels else "table"
            lines.append(f"  {start} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join(lines) + "\n"


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self._name, self._room = name, MOST_DENSE_ENTRIES // 8
        self._text = _COMMENT.sub(_blanked, text) if re.search("(?i)//|/[*]|property", text) else text
        self._states: dict[str, dict[str, int]] = {}  # each variable's states, and their places

    def tables(self) -> Tables:
        blocks, families = list(self._series(_BLOCK, 0, len(self._text), _BLOCKS)), {}
        for block in blocks:
            if block[1].lower() == "variable":
                self._declare(block)
        for block in blocks:
            if block[1].lower() == "probability":
                family = self._family(block)
                if family[-1] in families:
                    raise self._error(block.start(), f"{quoted(family[-1])} already has its probabilities.")
                families[family[-1]] = family, self._table(block, family)
        if missing := [name for name in self._states if name not in families]:
            raise InputError(f"{self._name} has no probabilities for {listed(missing)}. It may be cut off.")
        if not families:
            raise InputError(f"{self._name} declares no variable.")
        names, places = Labels(list(self._states)), {name: place for place, name in enumerate(self._states)}
        shared = {own: Labels(own) for own in set(map(tuple, self._states.values()))}
        scopes, values = zip(*(families[name] for name in names), strict=True)
        members = np.array([places[name] for scope in scopes for name in scope], np.int64)
        starts = bounds(list(map(len, scopes)))
        try:
            parents_first(starts, members, names)
        except InputError as error:
            raise InputError(f"In {self._name}: {error}") from None
        variables = Named(names, [shared[tuple(own)] for own in self._states.values()])
        return Tables(variables, starts, members, np.concatenate(values))

    def _error(self, at: int, problem: str) -> InputError:
        line = self._text.count("\n", 0, at) + 1
        return InputError(f"Line {line} of {self._name}: {problem}")

    def _series(
        self, pattern: re.Pattern[str], start: int, stop: int, expected: str
    ) -> Iterator[re.Match[str]]:
        """Matches that follow one another and fill a stretch of the text."""
        at = _SPACE.match(self._text, start, stop).end()  # type: ignore[union-attr]
        while at < stop:
            if not (found := pattern.match(self._text, at, stop)):
                seen = self._text[at : min(stop, at + 80)].partition("\n")[0].strip()
                raise self._error(at, f"cannot read what starts with {quoted(seen)}. Expected {expected}")
            yield found
            at = found.end()

    def _declare(self, block: re.Match[str]) -> None:
        name, kind = _bare(block[2]), _TYPE.fullmatch(block[3])
        if not name or name in self._states:
            raise self._error(
                block.start(), f"{quoted(name)} is declared twice." if name else "a variable has no name."
            )
        if not kind:
            raise self._error(
                block.start(), f"{quoted(name)} needs a line like 'type discrete [ 2 ] {{ yes, no }};'."
            )
        states = _names(kind[2], int(kind[1]))
        self._states[name] = {state: place for place, state in enumerate(states)}
        if not len(states) == len(self._states[name]) == int(kind[1]) > 0 or "" in states:
            problem = f"{quoted(name)} should have {kind[1]} different states, not {quoted(states)}."
            raise self._error(block.start(), problem)

    def _family(self, block: re.Match[str]) -> list[str]:
        """A block's parents, and then its variable."""
        if not (head := _FAMILY.fullmatch(block[2])):
            raise self._error(block.start(), "expected a head like 'probability ( child | parent, parent )'.")
        family = [
            name
            for part in (head[1], head[2] or "")
            for name in ([_bare(part)] if _bare(part) in self._states else _names(part))
        ]
        for name in family or [""]:
            if name not in self._states:
                raise self._error(block.start(), f"no variable {quoted(name)} is declared.")
        if len(set(family)) < len(family):
            raise self._error(block.start(), f"{listed(family)} names a variable twice.")
        self._room -= math.prod(len(self._states[name]) for name in family)
        if self._room < 0 or len(family) > MOST_AXES:
            limit = f"{MOST_DENSE_ENTRIES // 8:,} entries in all, and {MOST_AXES - 1} parents"
            raise self._error(block.start(), f"the table of {quoted(family[0])} passes the limit of {limit}.")
        return [*family[1:], family[0]]

    def _table(self, block: re.Match[str], family: list[str]) -> Floats:
        *parents, size = (len(self._states[name]) for name in family)
        count, child = math.prod(parents), quoted(family[-1])
        rows: dict[int, list[float]] = {}  # -1 is the default
        for found in self._series(
            _ROW, *block.span(3), "a row like '(yes, no) 0.1, 0.9;' or 'table 0.1, 0.9;'."
        ):
            words, keyword = found[3].replace(",", " ").split(), (found[1] or "").lower()
            if len(words) != (wanted := size * count if keyword == "table" else size):
                problem = f"{child} needs {counted(wanted, 'number')} here, not {len(words):,}."
                raise self._error(found.start(), problem)
            if keyword == "table":
                given = {row: words[row::count] for row in range(count)}
            else:
                given = {-1 if keyword else self._row(found, family[:-1]): words}
            for row, own in given.items():
                if row in rows:
                    raise self._error(found.start(), f"this row of {child} is given twice.")
                rows[row] = self._law(own, found.start(), child)
        if len(rows) < count and -1 not in rows:
            absent = np.unravel_index(next(row for row in range(count) if row not in rows), parents)
            labels = [list(self._states[name])[state] for name, state in zip(family, absent, strict=False)]
            raise self._error(
                block.start(), f"{child} has no probabilities{' given ' * bool(labels)}{listed(labels)}."
            )
        table = np.full((count, size), rows.pop(-1, 0.0))
        if rows:
            table[list(rows)] = list(rows.values())
        return table.ravel()

    def _row(self, found: re.Match[str], parents: list[str]) -> int:
        labels, row = _names(found[2], len(parents)), 0
        if len(labels) != len(parents):
            raise self._error(
                found.start(), f"this row should name {counted(len(parents), 'state')}, one a parent."
            )
        for name, label in zip(parents, labels, strict=True):
            states = self._states[name]
            if label not in states:
                raise self._error(
                    found.start(), f"{quoted(name)} has no state {quoted(label)}, only {listed(states)}."
                )
            row = row * len(states) + states[label]
        return row

    def _law(self, words: list[str], at: int, child: str) -> list[float]:
        """A row may miss 1 by the rounding of its printed digits, if they are three or more."""
        law: list[Any] = list(map(as_weight, words))
        if None in law:
            raise self._error(at, f"{quoted(words[law.index(None)])} is not a probability.")
        total = sum(law)
        if abs(total - 1) <= TOLERANCE:
            return law
        digits = max(len(word.partition(".")[2]) if "e" not in word.lower() else 9 for word in words)
        if digits < 3 or abs(total - 1) > min(0.5 * len(words) * 10.0**-digits + 1e-12, 0.01):
            raise self._error(at, f"the probabilities of {child} sum to {total:.10g}, not 1.")
        return [value / total for value in law]


_BLOCKS = "a network, variable or probability block, closed by '}'. The file may be cut off."


def _blanked(found: re.Match[str]) -> str:
    """Comments and properties go, and their lines stay."""
    text = found[0]
    return " " + "\n" * text.count("\n") if text[0] == "/" or text[-1] == ";" else text


def _bare(text: str) -> str:
    text = text.strip()
    return text[1:-1] if text.count('"') == 2 and text[0] == text[-1] == '"' else text


def _names(text: str, count: int | None = None) -> list[str]:
    """A list with commas or, as in the first files, with spaces."""
    if '"' in text:
        return [_bare(name) for name in re.findall(rf'{_QUOTED}|[^\s,"]+', text)]
    if "," in text or (count == 1 and text.strip()):
        return [name.strip() for name in text.split(",")]
    return text.split()


def _spelled(labels: Labels) -> list[str]:
    texts = [str(label) for label in labels]
    for text in texts:
        if not text or '"' in text or not text.isprintable():
            raise InputError(f"A BIF file cannot spell the name {quoted(text)}. Use save, or a .uai file.")
    if len(set(texts)) < len(texts):
        raise InputError(f"In a BIF file, two of {listed(labels)} would be spelled alike. Use save.")
    plain = re.compile(r"(?i)(?!property$)(?:[\w.+<>=-]|/(?!/))+")
    return [text if plain.fullmatch(text) else f'"{text}"' for text in texts]
