"""The parser of Cassandra's text format, for MDPs and POMDPs alike."""

import math
import re
from dataclasses import dataclass

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError, counted, quoted
from markova.data.labels import Labels
from markova.data.matrices import as_law
from markova.mdp.cassandra_entries import Entries, is_index, is_number
from markova.mdp.cassandra_rules import ANY, MOST_ENTRIES, Rules

MOST_LABELS = 10_000_000

_MANY_WORDS = 2000  # from here on, reading rules in bulk repays its setting up
_COMMENT = re.compile("#.*")
_SIZES = ("states", "actions", "observations")
_HEADER = ("discount", "values", *_SIZES, "start")
_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}
_OPENING = re.compile(rf"\s*(?:{'|'.join(_HEADER)})\s*:", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Specification:
    """What a file says. Whether its rows sum to 1 is for the model to check."""

    discount: float | None
    costs: bool
    states: Labels
    actions: Labels
    observations: Labels | None  # None in an MDP
    start: Floats | None  # None where the file gives none, which the format reads as even
    transitions: Rules  # by action, state and next state
    emissions: Rules  # by action, next state and observation
    rewards: Rules  # by action, state, next state and observation, of which an MDP has one


def is_cassandra(text: str) -> bool:
    """Whether the text begins as a Cassandra file does."""
    return bool(_OPENING.match(_COMMENT.sub("", text[:100_000])))


def parse(text: str, name: str) -> Specification:
    """Read a whole file. An error names its line in the file called `name`."""
    parser = _Parser(text)
    try:
        return parser.read()
    except InputError as error:
        raise InputError(f"In line {parser.line()} of {name}: {error}") from None


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = _COMMENT.sub("", text).replace(":", " : ")
        self._words = self._text.split()
        self._words += ["", "", ""]  # the blanks let it look ahead at the end
        self._at = self._blamed = 0
        self._discount: float | None = None
        self._costs = False
        self._start: Floats | None = None
        self._labels: dict[str, Labels] = {}
        self._positions: dict[str, dict[str, int]] = {}

    def line(self) -> int:
        """The line of the word that was read last."""
        seen = number = 0
        for number, line in enumerate(self._text.rstrip().split("\n"), 1):  # noqa: B007 (it is the result)
            seen += len(line.split())
            if seen > self._blamed:
                break
        return number

    def read(self) -> Specification:
        self._read_header()
        sizes = {"observations": 1} | {noun: len(labels) for noun, labels in self._labels.items()}
        tables = {key: Rules(tuple(sizes[axis] for axis in axes)) for key, axes in _AXES.items()}
        if sizes["states"] * sizes["actions"] > MOST_ENTRIES or math.prod(tables["r"].shape) > 2**62:
            self._blamed -= 1
            raise InputError(f"The header's sizes need over {MOST_ENTRIES:,} entries, which is the limit.")
        entries = self._entries() if len(self._words) > _MANY_WORDS else None
        while True:
            if entries is not None:
                self._at = entries.enter(self._at, tables)
            if not (word := self._next()):
                break
            key = word.lower()
            if key in _HEADER:
                raise InputError(f"{quoted(word)} belongs in the header, before the first T, O or R line.")
            if key not in tables:
                raise InputError(f"Expected a line that starts with T:, O: or R:, but found {quoted(word)}.")
            if key == "o" and "observations" not in self._labels:
                raise InputError("An O line needs 'observations:' in the header.")
            self._colon(word)
            self._read_rule(key, tables[key])
        labels = self._labels["states"], self._labels["actions"]
        observations = self._labels.get("observations")
        return Specification(
            self._discount,
            self._costs,
            *labels,
            observations,
            self._start,
            tables["t"],
            tables["o"],
            tables["r"],
        )

    def _entries(self) -> Entries:
        known = {
            noun: (len(self._labels.get(noun, ())), self._positions.get(noun, {"*": ANY})) for noun in _SIZES
        }
        axes = {key: [known[noun] for noun in nouns] for key, nouns in _AXES.items()}
        if "observations" not in self._labels:
            del axes["o"]
        return Entries(self._words, self._at, axes)

    def _read_header(self) -> None:
        seen: set[str] = set()
        while self._words[self._at].lower() in _HEADER:
            key = self._next().lower()
            if key in seen:
                raise InputError(f"{quoted(key)} is given twice.")
            seen.add(key)
            which = self._next().lower() if self._words[self._at].lower() in ("include", "exclude") else ""
            self._colon(key)
            if key == "discount":
                self._discount = self._number("the discount")
                if not 0 <= self._discount <= 1:
                    raise InputError(f"The discount must lie between 0 and 1, not {self._discount:g}.")
            elif key == "values":
                word = self._next()
                if word.lower() not in ("reward", "rewards", "cost", "costs"):
                    raise InputError(f"'values:' must be 'reward' or 'cost', not {quoted(word)}.")
                self._costs = word.lower().startswith("cost")
            elif key == "start":
                self._read_start(which)
            else:
                self._read_labels(key)
        self._blamed = self._at
        for noun in ("states", "actions"):
            if noun not in self._labels:
                raise InputError(f"Expected '{noun}:' in the header, but found {_shown(self._next())}.")

    def _read_labels(self, noun: str) -> None:
        count = self._count_words()
        names = [self._next() for _ in range(count)]
        if count == 1 and is_number(names[0]):
            if not is_index(names[0]) or not 0 < int(names[0]) <= MOST_LABELS:
                raise InputError(f"There can be 1 to {MOST_LABELS:,} {noun}, not {quoted(names[0])}.")
            self._labels[noun], names = Labels.of(None, int(names[0])), []
        elif not names:
            raise InputError(f"Give the number of {noun} or their names.")
        elif bad := next((name for name in names if name in ":*" or is_number(name)), None):
            self._blamed = self._at - count + names.index(bad)
            raise InputError(f"Give the number of {noun} or their names. {quoted(bad)} cannot be a name.")
        else:
            self._labels[noun] = Labels.of(names, noun=noun[:-1])
        self._positions[noun] = {"*": ANY} | {name: position for position, name in enumerate(names)}

    def _read_start(self, which: str) -> None:
        if "states" not in self._labels:
            raise InputError("'start' must come after 'states:'.")
        states, count, first = self._labels["states"], self._count_words(), self._words[self._at]
        one_state = count == 1 and is_index(first) and int(first) < len(states)
        if not which and is_number(first) and not one_state:
            self._start = as_law(self._numbers(len(states), "start"), states)
            return
        chosen = np.zeros(len(states), np.bool_)
        if not which and count == 1 and first.lower() == "uniform" and first not in states:
            chosen[:], count, self._at = True, 0, self._at + 1
        for _ in range(count):
            position = self._position("states")
            chosen[slice(None) if position == ANY else position] = True
        chosen ^= which == "exclude"
        if not chosen.any():
            raise InputError("'start' leaves no state to start in.")
        self._start = chosen / chosen.sum()

    def _read_rule(self, key: str, table: Rules) -> None:
        axes = _AXES[key]
        pattern = [self._position(axes[0])]
        while self._words[self._at] == ":" and len(pattern) < len(axes):
            self._at += 1
            pattern.append(self._position(axes[len(pattern)]))
        block, word = table.shape[len(pattern) :], self._words[self._at].lower()
        if key != "r" and block and word in ("uniform", "identity", "reset"):
            self._next()
            self._apply_word(word, key, table, pattern)
        elif math.prod(block) == 1:
            table.set(pattern, self._number("a reward" if key == "r" else "a probability"))
        else:
            values = self._numbers(math.prod(block), f"this {key.upper()} line").reshape(block)
            table.fill(pattern, np.nonzero(values), values[values != 0])

    def _apply_word(self, word: str, key: str, table: Rules, pattern: list[int]) -> None:
        size = table.shape[-1]
        if word == "identity":
            if len(pattern) > 1 or size != table.shape[1]:
                raise InputError("'identity' stands for a whole square matrix, as in 'T: action identity'.")
            table.fill(pattern, (np.arange(size), np.arange(size)), np.ones(size))
        elif word == "reset" and key != "t":
            raise InputError("'reset' stands for the start, so it belongs in a T line.")
        elif word == "reset" and self._start is not None:
            table.fill(pattern, np.nonzero(self._start), self._start[self._start != 0])
        else:
            table.set(pattern, 1 / size)

    def _next(self) -> str:
        self._blamed = self._at
        word = self._words[self._at]
        self._at += bool(word)
        return word

    def _colon(self, after: str) -> None:
        if (word := self._next()) != ":":
            raise InputError(f"Expected ':' after {quoted(after)}, but found {_shown(word)}.")

    def _count_words(self) -> int:
        """How many words come before the next statement."""
        end, words = self._at, self._words
        while words[end] and words[end + 1] != ":":
            if (
                words[end].lower() == "start"
                and words[end + 2] == ":"
                and words[end + 1].lower()[2:] == "clude"
            ):
                break
            end += 1
        return end - self._at

    def _position(self, noun: str) -> int:
        word = self._next()
        known = self._positions.get(noun, {"*": ANY})
        if word not in known:
            if noun not in self._labels:
                raise InputError(f"An MDP has no observations, so this field must be *, not {_shown(word)}.")
            labels = self._labels[noun]
            if word in ("", ":"):
                raise InputError(f"Expected one of the {noun}, but found {_shown(word)}.")
            if not is_index(word):
                raise InputError(labels.unknown(word, noun[:-1]))
            if int(word) >= len(labels):
                raise InputError(f"There is no {noun[:-1]} {word}: they run from 0 to {len(labels) - 1}.")
            known[word] = int(word)
        return known[word]

    def _number(self, what: str) -> float:
        word = self._next()
        if not is_number(word) or not math.isfinite(number := float(word)):
            hint = " Write numbers with a decimal point." if "," in word else ""
            raise InputError(f"Expected {what}, but found {_shown(word)}.{hint}")
        return number

    def _numbers(self, count: int, what: str) -> Floats:
        start = end = self._at
        while is_number(self._words[end]):
            end += 1
        if end - start != count:
            stray = self._words[end] and self._words[end + 1] != ":"
            self._blamed = end if stray else start - 1
            then = f" before {_shown(self._words[end])}" if stray else ""
            raise InputError(
                f"Expected {counted(count, 'number')} for {what}, but found {end - start:,}{then}."
            )
        self._at, self._blamed = end, start
        return np.array(self._words[start:end], np.float64)


def _shown(word: str) -> str:
    return quoted(word) if word else "the end of the file"
