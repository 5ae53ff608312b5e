"""The tables and decision diagrams of a POMDPX file. Later entries overwrite earlier ones; the rest is 0."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import counted, listed, quoted
from markova.data.matrices import TOLERANCE
from markova.pomdp.xml_tree import DEEPEST, Element

MOST_CELLS = 50_000_000
_MOST_WRITES = 10 * MOST_CELLS
_MOST_AXES = 60  # NumPy allows 64

Values = Mapping[str, int]  # a variable's values, and their positions


class Factor(NamedTuple):
    """A function of the `parents`, or with an axis more for each of its `own` variables, their law."""

    own: list[str]
    parents: list[str]
    table: Floats
    source: Element


def read_factor(element: Element, variables: Mapping[str, Values], previous: Mapping[str, str]) -> Factor:
    """A <CondProb> or a <Func>. `previous` gives a state variable's name before the step from that after."""
    own = element.one("Var").words if element.tag == "condprob" else []
    parents = [word for word in element.one("Parent").words if word != "null"]
    names = [*parents, *own]
    for name in names:
        if name not in variables:
            element.refuse(f"Unknown variable {quoted(name)}. The variables are {listed(variables)}.")
        if names.count(name) > 1 or len(names) > _MOST_AXES:
            element.refuse(f"A table takes at most {_MOST_AXES} variables, each once; see {quoted(name)}.")
    shape = [len(variables[name]) for name in names]
    if math.prod(shape) > MOST_CELLS:
        element.refuse(f"This table has {math.prod(shape):,} cells; the limit is {MOST_CELLS:,}.")
    parameter = element.one("Parameter")
    filler = _Filler(names, variables, previous, parameter, len(own))
    kind = parameter.attributes.get("type", "TBL").strip().upper()
    if kind == "TBL":
        parameter.allow("Entry")
        for entry in parameter.children:
            filler.entry(entry)
    elif kind == "DD":
        filler.diagram(parameter.one("DAG"), {}, 0)
    else:
        parameter.refuse(f"A parameter's type is TBL or DD, not {quoted(kind)}.")
    return Factor(own, parents, filler.table, element)


def check_law(factor: Factor, rows: Any, variables: Mapping[str, Values]) -> Floats:
    """The table with a row for each case of the parents, normalised. The `rows` in use must sum to 1."""
    shape = factor.table.shape[: len(factor.parents)]
    table = factor.table.reshape(math.prod(shape), -1)
    sums = table.sum(axis=1)
    bad = ((np.abs(sums - 1) > TOLERANCE + 1e-12) | (table < 0).any(axis=1))[rows]
    if bad.any():
        row = rows[np.argmax(bad)]
        case = zip(factor.parents, np.unravel_index(row, shape or (1,)), strict=False)
        given = ", ".join(f"{name} = {list(variables[name])[value]}" for name, value in case)
        problem = "include a negative one" if (table[row] < 0).any() else f"sum to {sums[row]:.10g}, not 1"
        factor.source.refuse(
            f"The probabilities of {listed(factor.own)}{given and f' given {given}'} {problem}."
        )
    return table / np.where(sums > 0, sums, 1)[:, None]


def numbers(element: Element, count: int) -> Floats:
    """The `count` numbers that an element must hold."""
    try:
        values = np.array(element.words, np.float64)
    except ValueError as error:
        element.refuse(f"Expected numbers with decimal points ({str(error)[:100]}).")
    if len(values) != count or not (np.abs(values) < 1e200).all():
        element.refuse(f"Expected {counted(count, 'finite number')}, but found {len(values):,} words.")
    return values


class _Filler:
    def __init__(
        self,
        names: list[str],
        variables: Mapping[str, Values],
        previous: Mapping[str, str],
        parameter: Element,
        own: int,
    ) -> None:
        self.names, self.variables, self.previous, self.own = names, variables, previous, own
        self.table = np.zeros([len(variables[name]) for name in names])
        self.templates = {part.attribute("id"): part for part in parameter.all("SubDAGTemplate")}
        self.writes = 0

    def entry(self, entry: Element) -> None:
        """A `*` gives all of a variable's values one number, and a `-` gives each its own."""
        instance, body = entry.one("Instance"), entry.one("ProbTable", "ValueTable")
        words = instance.words
        if len(words) != len(self.names):
            instance.refuse(f"Expected a value for each of {listed(self.names)}, but found {len(words)}.")
        fields = list(zip(self.names, words, strict=True))
        where = tuple(
            slice(None) if word in ("*", "-") else self._value(instance, name, word) for name, word in fields
        )
        shape = [
            len(self.variables[name]) if word == "-" else 1 for name, word in fields if word in ("*", "-")
        ]
        keyword, count = [word.lower() for word in body.words[:2]], math.prod(shape)
        values: Any
        if keyword == ["uniform"] and self.own:
            values = 1 / math.prod(self.table.shape[-self.own :])
        elif keyword == ["identity"]:
            side = math.isqrt(count)
            if side * side != count or words.count("-") < 2:
                body.refuse("'identity' needs two '-' for variables of the same size.")
            values = np.eye(side).reshape(shape)
        else:
            values = numbers(body, count).reshape(shape)
        self._write(entry, where, values)

    def diagram(self, holder: Element, fixed: dict[str, int], depth: int) -> None:
        """Fill the cells that agree with `fixed` from the one node, leaf or shorthand in `holder`."""
        part = holder.one("Node", "Terminal", "SubDAG")
        self.writes += 1000  # templates may call each other, so the walk itself must be limited
        if depth > DEEPEST or self.writes > _MOST_WRITES:
            part.refuse("This diagram never ends, or is too large to spell out.")
        if part.tag == "terminal":
            self._set(part, fixed, numbers(part, 1)[0])
            return
        kind = "node" if part.tag == "node" else part.attribute("type").lower()
        if kind == "template":
            if part.attribute("idref") not in self.templates:
                part.refuse(f"There is no template {quoted(part.attribute('idref'))}.")
            self.diagram(self.templates[part.attribute("idref")], fixed, depth + 1)
            return
        name = self._variable(part, part.attribute("var"))
        if kind == "node":
            part.allow("Edge")
            for edge in part.children:
                value = self._value(edge, name, edge.attribute("val"))
                if fixed.get(name, value) == value:
                    self.diagram(edge, fixed | {name: value}, depth + 1)
        elif kind == "deterministic":
            self._set(part, fixed | {name: self._value(part, name, part.attribute("val"))}, 1.0)
        elif kind == "uniform":
            self._set(part, fixed, 1 / len(self.variables[name]))
        elif kind == "persistent":
            before = self._variable(part, self.previous.get(name, f"{name} before the step"))
            for value in [fixed[before]] if before in fixed else self.variables[name].values():
                self._set(part, fixed | {name: value, before: value}, 1.0)
        else:
            part.refuse(f"A SubDAG is deterministic, persistent, uniform or template, not {quoted(kind)}.")

    def _set(self, element: Element, fixed: dict[str, int], value: float) -> None:
        self._write(element, tuple(fixed.get(name, slice(None)) for name in self.names), value)

    def _write(self, element: Element, where: tuple[Any, ...], values: Any) -> None:
        self.writes += self.table[where].size
        if self.writes > _MOST_WRITES:
            element.refuse(f"This table's entries cover over {_MOST_WRITES:,} cells, which is the limit.")
        self.table[where] = values

    def _variable(self, element: Element, name: str) -> str:
        if name not in self.names:
            element.refuse(f"{quoted(name)} is not among this table's variables, {listed(self.names)}.")
        return name

    def _value(self, element: Element, name: str, word: str) -> int:
        if word not in self.variables[name]:
            element.refuse(
                f"{quoted(name)} has no value {quoted(word)}, only {listed(self.variables[name])}."
            )
        return self.variables[name][word]
