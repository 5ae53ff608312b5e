"""A POMDP from the factored XML format POMDPX. The last variable changes fastest among the flat states."""

import math
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import product

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix
from markova.data.errors import InputError, listed, quoted
from markova.data.labels import Labels
from markova.pomdp.pomdpx_tables import MOST_CELLS, Factor, Values, check_law, numbers, read_factor
from markova.pomdp.process import Process
from markova.pomdp.task import spread
from markova.pomdp.xml_tree import Element, LineError, parse

MOST_STATES = 2_000_000
MOST_PAIRS = 20_000_000
_SECTIONS = ("InitialStateBelief", "StateTransitionFunction", "ObsFunction", "RewardFunction")

Cases = dict[str, Integers]  # each variable's value in each of many cases


def is_xml(text: str) -> bool:
    """Whether the text begins as XML does."""
    return text[:10_000].lstrip().startswith("<")


def from_xml(text: str, name: str, discount: float | None) -> Process:
    """Read a file. `discount` takes the place of its own."""
    try:
        return _Reader(parse(text)).process(discount)
    except LineError as error:
        raise InputError(f"In line {error.line} of {name}: {error}") from None
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None


class _Reader:
    def __init__(self, root: Element) -> None:
        if root.tag != "pomdpx":
            root.refuse(f"Expected <pomdpx>, but found <{root.tag[:60]}>.")
        root.allow("Description", "Discount", "Variable", *_SECTIONS)
        self.root, declared = root, root.one("Variable")
        declared.allow("StateVar", "ObsVar", "ActionVar", "RewardVar")
        states, actions, sights = (declared.all(tag) for tag in ("StateVar", "ActionVar", "ObsVar"))
        if not states or not actions:
            declared.refuse("A POMDP needs a <StateVar> and an <ActionVar>.")
        sizes = [_product(parts) for parts in (states, actions, sights)]
        if max(sizes) > MOST_STATES or sizes[0] * sizes[1] > MOST_PAIRS:
            declared.refuse(
                f"These variables make too large a model. The limits are {MOST_STATES:,} states, actions or "
                f"observations, and {MOST_PAIRS:,} pairs of a state and an action."
            )
        self.variables: dict[str, Values] = {}
        self.before, self.after = (
            self._declare(states, "vnamePrev", "s"),
            self._declare(states, "vnameCurr", "s"),
        )
        self.actions, self.sights = self._declare(actions, "vname", "a"), self._declare(sights, "vname", "o")
        self.seen = [name for name, part in zip(self.before, states, strict=True) if _fully_observed(part)]

    def process(self, discount: float | None) -> Process:
        start, moves, sights = _SECTIONS[:3]
        labels = self._labels(self.before, "state"), self._labels(self.actions, "action")
        size, pairs = len(labels[0]), len(labels[0]) * len(labels[1])
        first = self._law(start, [], self.before)
        transitions = self._law(moves, [*self.actions, *self.before], self.after)
        emissions = self._law(sights, [*self.actions, *self.after], self.sights)
        rewards = np.zeros(pairs)
        for section in self.root.all("RewardFunction"):
            section.allow("Func")
            for element in section.children:
                rewards += self._mean(self._factor(element), transitions, emissions)
        visible = None
        if self.seen:
            codes = self._code(self.seen, self._cases(self.before, np.arange(size)), size)
            visible = self._labels(self.seen, "visible part").values[codes]
        return Process.checked(
            *(*labels, self._labels(self.sights, "observation"), transitions, emissions),
            rewards.reshape(-1, size).T,
            float(numbers(self.root.one("Discount"), 1)[0]) if discount is None else discount,
            *(False, first.toarray()[0], visible),
        )

    def _declare(self, elements: list[Element], attribute: str, letter: str) -> list[str]:
        for element in elements:
            name, given = element.attribute(attribute), element.one("ValueEnum", "NumValues")
            words = (
                given.words if given.tag == "valueenum" else [f"{letter}{n}" for n in range(_size(element))]
            )
            if name in self.variables or len(set(words)) < len(words):
                element.refuse(f"The variable {quoted(name)}, or one of its values, is declared twice.")
            self.variables[name] = {word: position for position, word in enumerate(words)}
        return [element.attribute(attribute) for element in elements]

    def _labels(self, names: list[str], noun: str) -> Labels:
        joint = product(*(self.variables[name] for name in names))
        return Labels.of(["_".join(values) or "nothing" for values in joint], noun=noun)

    def _factor(self, element: Element) -> Factor:
        return read_factor(element, self.variables, dict(zip(self.after, self.before, strict=True)))

    def _law(self, tag: str, given: list[str], wanted: list[str]) -> Matrix:
        """The joint law of `wanted` for each case of `given`, built a table at a time without zeros."""
        count = self._count(given)
        if not wanted:
            return sparse.csr_array(np.ones((count, 1)))
        section = self.root.one(tag)
        section.allow("CondProb")
        rows, chances = np.arange(count), np.ones(count)
        cases = self._cases(given, rows)
        for factor in self._ordered(section, given, wanted):
            codes = self._code(factor.parents, cases, len(rows))
            table = sparse.csr_array(check_law(factor, codes, self.variables))
            entries = int(np.diff(table.indptr)[codes].sum(dtype=np.int64))
            if entries > MOST_CELLS:
                section.refuse(
                    f"This spells out to {entries:,} entries or more; the limit is {MOST_CELLS:,}."
                )
            if entries == len(rows):
                places = table.indptr[codes]
            else:
                owners, places = spread(table, codes)
                rows, chances = rows[owners], chances[owners]
                cases = {name: values[owners] for name, values in cases.items()}
            cases |= self._cases(factor.own, table.indices[places])
            chances = chances * table.data[places]
        columns = self._code(wanted, cases, len(rows))
        return sparse.csr_array((chances, (rows, columns)), (count, self._count(wanted)))

    def _ordered(self, section: Element, given: list[str], wanted: list[str]) -> list[Factor]:
        """A section's tables, each after those of its parents."""
        if len(section.children) > len(wanted):
            section.refuse(f"There are more tables here than variables, which are {listed(wanted)}.")
        factors = [self._factor(element) for element in section.children]
        if (
            section.tag == "initialstatebelief"
        ):  # either name of a state variable can only mean the first state
            same = dict(zip(self.after, self.before, strict=True))
            for factor in factors:
                factor.own[:] = [same.get(name, name) for name in factor.own]
                factor.parents[:] = [same.get(name, name) for name in factor.parents]
        homes = {name: number for number, factor in enumerate(factors) for name in factor.own}
        if sorted(name for factor in factors for name in factor.own) != sorted(wanted):
            section.refuse(
                f"Expected one table for each of {listed(wanted)}, but found {listed(homes) or 'none'}."
            )
        for factor in factors:
            if stray := [name for name in factor.parents if name not in given and name not in homes]:
                factor.source.refuse(f"{listed(factor.own)} cannot depend on {quoted(stray[0])}.")
        needs = {
            n: [homes[name] for name in factor.parents if name in homes] for n, factor in enumerate(factors)
        }
        try:
            return [factors[number] for number in TopologicalSorter(needs).static_order()]
        except CycleError:
            section.refuse("These variables depend on each other in a circle.")

    def _mean(self, factor: Factor, transitions: Matrix, emissions: Matrix) -> Floats:
        """A reward for each action and state, averaged over whatever else it depends on."""
        count, size = transitions.shape
        rows, chances = np.arange(count), np.ones(count)
        cases = self._cases([*self.actions, *self.before], rows)
        stages = [(self.after, transitions), (self.sights, emissions)]
        needed = 2 if {*factor.parents} & {*self.sights} else 1 if {*factor.parents} & {*self.after} else 0
        lookup = rows
        for names, matrix in stages[:needed]:
            if np.diff(matrix.indptr)[lookup].sum(dtype=np.int64) > MOST_CELLS:
                factor.source.refuse(
                    f"This reward depends on over {MOST_CELLS:,} outcomes, which is the limit."
                )
            owners, places = spread(matrix, lookup)
            rows, chances = rows[owners], chances[owners] * matrix.data[places]
            cases = {name: values[owners] for name, values in cases.items()}
            cases |= self._cases(names, matrix.indices[places])
            lookup = rows - rows % size + matrix.indices[places]
        paid = factor.table.ravel()[self._code(factor.parents, cases, len(rows))]
        return np.bincount(rows, chances * paid, count).astype(np.float64)

    def _count(self, names: Sequence[str]) -> int:
        return math.prod(len(self.variables[name]) for name in names)

    def _cases(self, names: Sequence[str], codes: Integers) -> Cases:
        cases = {}
        for name in reversed(names):
            codes, values = np.divmod(codes, len(self.variables[name]))
            cases[name] = values.astype(np.min_scalar_type(-len(self.variables[name])))
        return cases

    def _code(self, names: Sequence[str], cases: Cases, count: int) -> Integers:
        codes = np.zeros(count, np.int64)
        for name in names:
            codes = codes * len(self.variables[name]) + cases[name]
        return codes


def _size(variable: Element) -> int:
    given = variable.one("ValueEnum", "NumValues")
    size = len(given.words) if given.tag == "valueenum" else numbers(given, 1)[0]
    if size < 1 or size % 1:
        given.refuse("A variable needs a whole number of values, and at least one.")
    return int(size)


def _product(variables: list[Element]) -> int:
    """The number of joint values, or some number past the limit."""
    total = 1
    for variable in variables:
        total = min(total * _size(variable), MOST_PAIRS + 1)
    return total


def _fully_observed(variable: Element) -> bool:
    word = variable.attributes.get("fullyobs", "false").strip().lower()
    if word not in ("true", "false", "1", "0"):
        variable.refuse(f"fullyObs is true or false, not {quoted(word)}.")
    return word in ("true", "1")
