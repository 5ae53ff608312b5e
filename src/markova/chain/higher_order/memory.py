"""`Memory`: the law of the next state for any history, from a tree of contexts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from markova.data.arrays import Flags, Floats, Integers, Matrix
from markova.data.errors import InputError, quoted
from markova.data.labels import Labels, natural_order
from markova.data.matrices import arranged, as_csr, as_matrix, check_dense_size, row_sums, stochastic
from markova.engines.contexts import ContextTree, Windows


@dataclass(frozen=True, eq=False)
class Memory:
    """A history takes the law of its longest context in the tree. A context without weight has none."""

    tree: ContextTree
    absorbing: Flags
    prior: float
    main: Flags  # the contexts that a full history has; the others serve to fall back on

    @classmethod
    def fitted(cls, tree: ContextTree, absorbing: Flags, prior: float) -> "Memory":
        """Every state becomes a context, so that one never left does not borrow the others' law."""
        if len(tree) == 1:
            return cls(tree, absorbing, prior, np.ones(1, np.bool_))
        size, first = len(absorbing), tree.levels[1]
        added = size + 1 - first.stop
        numbers = np.concatenate([[0], 1 + tree.codes[first], np.arange(first.stop, len(tree)) + added])
        parents, codes = np.zeros(len(tree) + added, np.int64), np.arange(-1, len(tree) + added - 1)
        parents[numbers], codes[numbers] = np.append(-1, numbers[tree.parents[1:]]), tree.codes
        cells, final = tree.counts.tocoo(), np.flatnonzero(absorbing)
        entries = np.append(numbers[cells.row], 1 + final), np.append(cells.col, final)
        counts = sparse.csr_array((np.append(cells.data, np.ones(len(final))), entries), (len(codes), size))
        return cls(ContextTree(parents, codes, counts), absorbing, prior, np.ones(len(codes), np.bool_))

    @classmethod
    def given(cls, laws: Any, states: Any) -> tuple["Memory", Labels]:
        """From a dict of each context, oldest state first, to a dict of probabilities."""
        if not isinstance(laws, Mapping) or not laws:
            raise InputError("transitions must be a dict such as {('a', 'b'): {'a': 0.3, 'b': 0.7}, ...}.")
        contexts = Labels.of([key if isinstance(key, tuple) else (key,) for key in laws], noun="context")
        table = as_matrix(dict(enumerate(laws.values())), "transitions")
        assert table.columns is not None
        names = [*{*table.columns, *(state for context in contexts for state in context)}]
        labels = Labels([names[at] for at in natural_order(names)]) if states is None else Labels.of(states)
        rows = stochastic(arranged(table, Labels.of(None, len(laws)), labels), contexts, labels)
        latest_first = [tuple(labels.index(state) for state in reversed(context)) for context in contexts]
        nodes = sorted(
            {key[:length] for key in latest_first for length in range(len(key) + 1)},
            key=lambda key: (len(key), key),
        )
        numbers = {key: number for number, key in enumerate(nodes)}
        parents = np.array([-1, *(numbers[key[:-1]] for key in nodes[1:])])
        cells = sparse.coo_array(rows)
        places = np.array([numbers[key] for key in latest_first])[cells.row], cells.col
        counts = sparse.csr_array((cells.data, places), (len(nodes), len(labels)))
        tree = ContextTree(parents, np.array([-1, *(key[-1] for key in nodes[1:])]), counts)
        return cls(tree, np.zeros(len(labels), np.bool_), 0.0, row_sums(counts) > 0), labels

    @classmethod
    def from_parts(cls, parts: dict[str, Any], size: int) -> "Memory":
        """From a saved file, checked against the number of states."""
        parents, codes = (np.asarray(parts[name], np.int64) for name in ("parents", "codes"))
        counts, absorbing = as_csr(parts["counts"]), np.asarray(parts["absorbing"], np.bool_)
        main = np.asarray(parts["main"], np.bool_)
        if not (
            main.shape == codes.shape
            and counts.shape == (*parents.shape, size) == (*codes.shape, *absorbing.shape)
            and parents[0] == -1
            and ((parents >= 0) & (parents < np.arange(len(codes))) & (codes >= 0) & (codes < size))[1:].all()
            and (np.diff(parents * size + codes) > 0).all()
            and np.isfinite(weights := np.append(counts.data, parts["prior"])).all()
            and weights.min() >= 0
        ):
            raise InputError("its contexts do not form a tree of counts")
        return cls(ContextTree(parents, codes, counts), absorbing, float(parts["prior"]), main)

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        tree = {"parents": self.tree.parents, "codes": self.tree.codes, "counts": self.tree.counts}
        return tree | {"absorbing": self.absorbing, "prior": self.prior, "main": self.main}

    @property
    def order(self) -> int:
        """The length of the longest context."""
        return len(self.tree.levels) - 1

    @cached_property
    def priors(self) -> Floats:
        """The imagined count of each state after each context."""
        priors = np.full(len(self.tree), self.prior)
        priors[1 + np.flatnonzero(self.absorbing)] = 0
        return priors

    @cached_property
    def totals(self) -> Floats:
        """The real and imagined counts after each context."""
        return row_sums(self.tree.counts) + self.priors * len(self.absorbing)

    def laws(self, nodes: Integers) -> Matrix:
        """A sparse row for each node; an empty one where there is no law."""
        rows, totals = self.tree.counts[nodes], self.totals[nodes]
        if self.prior:
            check_dense_size(len(nodes), len(self.absorbing), "With a prior, this")
            rows = sparse.csr_array(rows.toarray() + self.priors[nodes, None])
        return sparse.csr_array(sparse.diags_array(1 / np.where(totals > 0, totals, 1)) @ rows)

    def locate(self, windows: Windows) -> Integers:
        """The context that predicts each window."""
        return self.tree.locate(map(windows.back, range(1, self.order + 1)), len(windows))

    def log_chances(self, windows: Windows, nodes: Integers) -> Floats:
        """Of each window's step, after these contexts."""
        if not len(windows):
            return np.empty(0)
        chances = (self.tree.counts[nodes, windows.back(0)] + self.priors[nodes]) / self.totals[nodes]
        with np.errstate(divide="ignore"):
            return np.log(chances)

    def spelled(self, nodes: Integers) -> list[tuple[int, ...]]:
        """Each node's codes, oldest first."""
        rows = self.tree.spelled(nodes)
        lengths = (rows >= 0).sum(axis=1).tolist()
        return [tuple(row[:length][::-1]) for row, length in zip(rows.tolist(), lengths, strict=True)]

    def refuse_unknown(self, nodes: Integers, states: Labels, answer: str, fitted: bool) -> None:
        """Refuse an answer that needs a context without a law."""
        unknown = nodes[self.totals[nodes] == 0]
        if not len(unknown):
            return
        context = tuple(states[code] for code in self.spelled(unknown[:1])[0])
        if not fitted:
            raise InputError(f"{answer} needs a longer history than {quoted(context)}, or a law for that.")
        last = quoted(context[-1])
        raise InputError(
            f"{answer} depends on what follows {last}, which the data never shows. If it is final, say so "
            f"with absorbing=[{last}]. Or close each sequence with end='exit', or fill the gap with prior=."
        )
