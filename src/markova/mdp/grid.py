"""A grid world from a text map."""

import re
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers, as_floats
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes

ARROWS = {"↑": (-1, 0), "→": (0, 1), "↓": (1, 0), "←": (0, -1)}
_ACTIONS = ("up", "right", "down", "left")
_WALL, _START, _OPEN = "#", "S", (".", "F", "_")
_ENDS = {"G": 1.0, "H": 0.0, "X": -1.0}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)").fullmatch
_MAP_LINE = re.compile(r"[#.SFGHX_0-9+−\s-]*", re.IGNORECASE).fullmatch


class Grid(NamedTuple):
    """Where the states lie on a map."""

    cells: Integers  # the position of each cell's state, or -1 for a wall
    arrows: str  # the direction of each action


def is_map(text: str) -> bool:
    """Whether most of the first lines look like a map's."""
    lines = [line for line in text[:100_000].split("\n")[:50] if line.strip()]
    return 2 * sum(bool(_MAP_LINE(line)) for line in lines) > len(lines)


def from_map(
    text: Any, step: Any, slip: Any, terminal: Mapping[str, float] | None, rewards: Mapping[str, float] | None
) -> tuple[Dynamics, Grid, Floats | None]:
    """The dynamics, the layout, and the start if the map marks one."""
    if not isinstance(slip, Real) or not 0 <= float(slip) <= 1:
        raise InputError(f"slip must be a probability, not {quoted(slip)}.")
    paid = dict.fromkeys((*_OPEN, _START), step) | _marks(rewards, "rewards")
    ends = {mark: value for mark, value in _ENDS.items() if mark not in paid} | _marks(terminal, "terminal")
    marks, codes = _read(text, {_WALL, *paid, *ends})
    ends |= {mark: float(mark) for mark in marks if mark not in paid | ends and _NUMBER(mark)}
    is_open = np.array([mark != _WALL for mark in marks])[codes]
    if not is_open.any():
        raise InputError("The map has only walls.")
    rows, columns = np.nonzero(is_open)
    count, kinds = len(rows), codes[is_open]
    cells = np.full(codes.shape, -1, np.int32)
    cells[is_open] = np.arange(count)
    walled = np.pad(cells, 1, constant_values=-1)
    moves = np.column_stack([walled[rows + 1 + down, columns + 1 + right] for down, right in ARROWS.values()])
    moves = np.where(moves < 0, np.arange(count)[:, None], moves)
    turns: Any = (np.arange(4)[:, None] + [0, 1, 3]) % 4  # ahead, and to each side
    pay = as_floats([paid.get(mark, 0.0) for mark in marks], "step and rewards")[kinds]
    outcomes = Outcomes(
        np.repeat(np.arange(count), 12),
        np.tile(np.repeat(np.arange(4), 3), count),
        moves[:, turns].ravel(),
        np.tile([1 - float(slip), float(slip) / 2, float(slip) / 2], 4 * count),
        np.repeat(pay, 12),
        np.zeros(12 * count, np.bool_),
    )
    finals = np.array([ends.get(mark, np.nan) for mark in marks])[kinds]
    states = Labels(np.fromiter(zip(rows.tolist(), columns.tolist(), strict=True), object, count))
    starts = np.array([mark == _START for mark in marks])[kinds]
    dynamics = from_outcomes(states, Labels(_ACTIONS), outcomes, finals)
    return dynamics, Grid(cells, "".join(ARROWS)), starts / starts.sum() if starts.any() else None


def _marks(given: Any, name: str) -> dict[str, float]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(v, Real) and v == v for v in given.values()):
        raise InputError(
            f'For a map, {name} must be a dict from marks to numbers, such as {{"G": 10}} (G=10).'
        )
    return {str(mark): float(value) for mark, value in given.items()}


def _read(text: Any, known: set[str]) -> tuple[list[str], Integers]:
    """The distinct marks, and each cell's place among them."""
    lines = text.split("\n") if isinstance(text, str) else list(text) if np.iterable(text) else None
    if lines is None or not all(isinstance(line, str) for line in lines):
        raise InputError("A map is text, or a list of lines. To open a file, use MDP.read.")
    rows = {number: line.replace("−", "-").split() for number, line in enumerate(lines, 1) if line.strip()}
    if not rows:
        raise InputError("The map is empty.")
    words = [row[0] for row in rows.values()]
    if all(len(row) == 1 for row in rows.values()) and not all(w in known or _NUMBER(w) for w in words):
        rows = {number: list(row[0]) for number, row in rows.items()}
    places: dict[str, int] = {}
    marks: list[str] = []
    codes, top = [], next(iter(rows))
    for number, row in rows.items():
        for cell in sorted(set(row) - places.keys(), key=row.index):
            mark = cell if cell in known else cell.upper()
            if mark not in known and not _NUMBER(mark):
                raise InputError(
                    f"Line {number} of the map has the mark {quoted(cell)}. The marks are "
                    f"{listed(sorted(known), most=20)} and numbers, with spaces between all cells or none. "
                    "Add others with terminal= (--terminal) or rewards= (--terrain)."
                )
            places[cell] = len(marks)
            marks.append(mark)
        if len(row) != len(rows[top]):
            raise InputError(
                f"Line {number} of the map has {len(row)} cells, but line {top} has {len(rows[top])}."
            )
        codes.append([places[cell] for cell in row])
    return marks, np.array(codes)
