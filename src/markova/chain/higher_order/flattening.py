"""The first-order chain whose states are contexts."""

from collections.abc import Iterable

import numpy as np

from markova.chain.discrete import MarkovChain
from markova.chain.higher_order.fit import Openings
from markova.chain.higher_order.memory import Memory
from markova.data.arrays import Integers
from markova.data.labels import Labels
from markova.data.matrices import from_entries

Context = tuple[int, ...]


def flattened(memory: Memory, states: Labels, openings: Openings) -> MarkovChain:
    """A state holds what the law of this step or of any later one can depend on.

    So the contexts are first closed under dropping their latest codes (Ron, Singer and Tishby, 1996).
    """
    tree = memory.tree
    contexts = memory.spelled(np.arange(len(tree)))
    known = {context[:length] for context in contexts for length in range(1, len(context) + 1)}
    known |= {(code,) for code in range(len(states))}

    def shortened(history: Context) -> Context:
        return next(history[cut:] for cut in range(len(history)) if history[cut:] in known)

    begun = [shortened(tuple(row[row >= 0].tolist())) for row in openings.rows if len(row)]
    leaves = [contexts[node] or (0,) for node in np.flatnonzero(np.diff(tree.children) == 0)]
    fresh, moves = {*begun, *leaves}, dict[Context, list[tuple[Context, float]]]()
    while fresh:
        wave = list(fresh)
        laws = memory.laws(_nodes(memory, wave))
        codes, chances, ends = laws.indices.tolist(), laws.data.tolist(), laws.indptr.tolist()
        for row, context in enumerate(wave):
            moves[context] = [
                (shortened((*context, codes[at])), chances[at]) for at in range(ends[row], ends[row + 1])
            ]
        fresh = {target for context in wave for target, _ in moves[context] if target not in moves}

    numbers = {context: number for number, context in enumerate(sorted(moves))}
    cells = [(number, numbers[to], p) for at, number in numbers.items() for to, p in moves[at] or [(at, 1.0)]]
    rows, columns, chances = (np.array(side) for side in zip(*cells, strict=True))
    names = list(states)
    labels = Labels([tuple(names[code] for code in context) for context in numbers])
    start = (
        np.bincount([numbers[context] for context in begun], openings.shares, len(numbers)) if begun else None
    )
    chain = MarkovChain(from_entries(rows, columns, chances, (len(numbers),) * 2), labels, start=start)
    chain._unseen = np.array([not moves[context] for context in numbers])
    return chain


def _nodes(memory: Memory, histories: list[Context]) -> Integers:
    lags: Iterable[Integers] = (
        np.array([history[-lag] if lag <= len(history) else -1 for history in histories])
        for lag in range(1, memory.order + 1)
    )
    return memory.tree.locate(lags, len(histories))
