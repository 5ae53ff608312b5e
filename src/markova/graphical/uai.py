"""The UAI format: words and numbers with any spacing. In a table, the last variable changes fastest."""

import math
import re
from itertools import islice
from typing import Any

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, as_path, read_text, write_text
from markova.data.labels import Labels
from markova.graphical.graph import bounds, open_sizes
from markova.graphical.tables import MOST_AXES, Tables
from markova.graphical.variables import MOST_STATES, Named, Variables, ranges


class _Words:
    """A file's words, taken in turn. Lines are counted only for an error."""

    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = re.sub("#.*", "", text), name
        self.words, self.at = self._text.split(), 0

    def error(self, problem: str, at: int | None = None) -> InputError:
        """About the word at this place, or the last one taken."""
        word = next(
            islice(re.finditer(r"\S+", self._text), max(self.at - 1 if at is None else at, 0), None), None
        )
        line = self._text.count("\n", 0, word.start() if word else 0) + 1
        return InputError(f"Line {line} of {self._name}: {problem}")

    def take(self, count: int, what: str) -> list[str]:
        if self.at + count > len(self.words):
            raise self.error(f"the file ends before {what} does. It may be cut off.", len(self.words) - 1)
        self.at += count
        return self.words[self.at - count : self.at]

    def whole(self, what: str, low: int = 0, high: int = 10**15) -> int:
        (word,) = self.take(1, what)
        if not (word.isascii() and word.isdigit() and len(word) < 16 and low <= int(word) <= high):
            wanted = (
                f"{low:,}"
                if low == high
                else f"a whole number from {low}" + f" to {high:,}" * (high < 10**15)
            )
            raise self.error(f"{what} must be {wanted}, not {quoted(word)}.")
        return int(word)

    def finish(self, what: str) -> None:
        if self.at < len(self.words):
            raise self.error(
                f"{quoted(self.words[self.at])} follows {what}, where the file should end.", self.at
            )


def parse(text: str, name: str) -> tuple[Tables, str]:
    """A model's tables, and whether it is headed "MARKOV" or "BAYES"."""
    words = _Words(text, name)
    kind = words.take(1, "the header")[0].upper()
    if kind not in ("MARKOV", "BAYES"):
        raise words.error(f"the file must start with MARKOV or BAYES, not {quoted(words.words[0])}.")
    count = words.whole("the number of variables", 1)
    sizes = [words.whole(f"the number of states of variable {v}", 1, MOST_STATES) for v in range(count)]
    scopes, values = [], list[float]()
    for factor in range(words.whole("the number of factors")):
        arity = words.whole(f"the number of variables of factor {factor}", 0, MOST_AXES)
        scopes.append([words.whole(f"a variable of factor {factor}", 0, count - 1) for _ in range(arity)])
        if len(set(scopes[-1])) < arity:
            raise words.error(f"factor {factor} names a variable twice.")
    for factor, scope in enumerate(scopes):
        length = math.prod(sizes[variable] for variable in scope)
        words.whole(f"the number of entries of factor {factor}", length, length)
        for at, word in enumerate(words.take(length, f"the table of factor {factor}"), words.at - length):
            if (value := as_weight(word)) is None:
                raise words.error(
                    f"{quoted(word)} in factor {factor} is not a finite number of 0 or more.", at
                )
            values.append(value)
    words.finish("the last table")
    members = np.array([variable for scope in scopes for variable in scope], np.int64)
    variables = Named(Labels.of(None, count), ranges(sizes))
    return Tables(variables, bounds(list(map(len, scopes))), members, np.array(values, np.float64)), kind


def as_weight(word: str) -> float | None:
    """The number that a word spells, if it can be a table's entry."""
    try:
        value = float(word)
    except ValueError:
        return None
    return value if 0 <= value < math.inf and "_" not in word else None


def as_text(tables: Tables, directed: bool) -> str:
    """The file, with every digit."""
    if tables.log and np.abs(tables.values[tables.values > -np.inf]).max(initial=0) > 700:
        raise InputError(
            "A UAI file holds plain potentials, and these are too large or small for that. Use save."
        )
    sizes, factors = tables.variables.sizes.tolist(), range(len(tables))
    lines = ["BAYES" if directed else "MARKOV", str(len(sizes)), " ".join(map(str, sizes)), str(len(tables))]
    lines += [" ".join(map(str, [len(scope), *scope.tolist()])) for scope in map(tables.scope, factors)]
    for table in map(tables.table, factors):
        entries = (np.exp(table) if tables.log else table).ravel().tolist()
        lines += ["", str(len(entries)), " ".join(map(repr, entries))]
    return "\n".join(lines) + "\n"


def read_evidence(path: PathLike, variables: Variables) -> dict[Any, Any]:
    """A count and so many (variable, state) pairs. The older layout has the number of such sets before it."""
    words, evidence = _Words(read_text(path), as_path(path).name), dict[Any, Any]()
    if len(words.words) % 2 == 0 and words.words[:1] == ["1"]:
        words.at = 1
    count = words.whole("the number of observed variables", 0, len(variables.sizes))
    if len(words.words) - words.at != 2 * count:
        raise words.error(
            f"{counted(count, 'pair')} of a variable and a state should follow, but there are "
            f"{counted(len(words.words) - words.at, 'number')}. The file may be cut off, or hold "
            "several sets of evidence."
        )
    for _ in range(count):
        variable = words.whole("a variable", 0, len(variables.sizes) - 1)
        states = variables.states_of(variable)
        state = states[words.whole(f"the state of variable {variable}", 0, len(states) - 1)]
        if evidence.setdefault(variables.name(variable), state) != state:
            raise words.error(f"variable {variable} is given two states.")
    return evidence


def write_evidence(path: PathLike, variables: Variables, logs: Floats) -> None:
    """Write the newer layout."""
    touched = np.flatnonzero(np.logical_or.reduceat(logs != 0, variables.firsts[:-1]))
    if len(soft := touched[open_sizes(variables.firsts, logs)[touched] > 1]):
        raise InputError(
            f"A .evid file holds only states, and the evidence on {quoted(variables.name(soft[0]))} is none."
        )
    pairs = [f" {variable} {variables.law_of(logs, variable).argmax()}" for variable in touched.tolist()]
    write_text(path, f"{len(pairs)}{''.join(pairs)}\n")
