"""Best paths through a lattice of arcs that span several steps, scored by a back-off model of their codes.

Viterbi's recursion runs forward over hypotheses, one for each state of the model at each position, and keeps
a beam of them. The n best paths then come best first, as in Dijkstra's search: a hypothesis knows its best
way back, so each further path is a detour from an earlier one, at a known loss.
"""

import heapq
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel, signed
from markova.data.parallel import map_parts, spans
from markova.engines.contexts import child
from markova.engines.grams import END, START
from markova.engines.trellis.problem import ImpossibleError

_ROOT = -1  # the state that remembers nothing


class Automaton(NamedTuple):
    """A back-off model whose states are the nodes of its trie, where a unigram's node is its code."""

    codes: Integers  # int32, as are `children` and `shorter`
    logs: Floats
    children: Integers
    backoffs: Floats
    shorter: Integers  # each node's longest proper suffix among the nodes

    @classmethod
    def of(
        cls, size: int, codes: Integers, logs: Floats, children: Integers, backoffs: Floats
    ) -> "Automaton":
        """From a trie over `size` codes, sorted by order."""
        model = cls(codes, logs, children, backoffs, np.full(len(codes), _ROOT, np.int32))
        if len(codes) > size:
            _link(model)
        return model


NO_MODEL = Automaton(
    np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32)
)


class Lattice(NamedTuple):
    """Sequences laid end to end. The arcs `firsts[t]` to `firsts[t + 1]` end with step t.

    The model reads each path between START and END. An arc with the code END ends a sentence and starts one.
    """

    offsets: Integers  # int64, as is `firsts`
    firsts: Integers
    lengths: Integers  # int32: how many steps each arc spans. One that leaves its sequence is passed over.
    codes: Integers  # int32: what the model reads, if there is one
    scores: Floats  # log weights

    @classmethod
    def of_choices(
        cls, rows: Integers, offsets: Integers, starts: Integers, codes: Integers, scores: Floats
    ) -> "Lattice":
        """Arcs of one step. A step with the row r has the choices `starts[r]` to `starts[r + 1]`."""
        counts = np.diff(starts)[rows]
        firsts = np.append(0, np.cumsum(counts, dtype=np.int64))
        arcs = np.repeat(starts[rows] - firsts[:-1], counts) + np.arange(firsts[-1])
        return cls(offsets, firsts, np.ones(len(arcs), np.int32), codes[arcs].astype(np.int32), scores[arcs])


class Joins(NamedTuple):
    """A score for two arcs that meet: the sum of `weights[rights[first's row] + lefts[second's row]]`.

    The last row, -1, also stands for either edge of a sequence.
    """

    rows: Integers  # int32, one an arc
    rights: Integers  # int32, as is `lefts`, with a column for each term of the sum
    lefts: Integers
    weights: Array  # float32


NO_JOINS = Joins(
    np.empty(0, np.int32), np.empty((1, 0), np.int32), np.empty((1, 0), np.int32), np.empty(0, np.float32)
)


class _Table(NamedTuple):
    """Position p, counted from its sequence's start, has the hypotheses `bounds[p]` to `bounds[p + 1]`."""

    bounds: Integers
    scores: Floats  # falling, at each position
    links: Integers  # a row each: its state, the hypothesis before it, and the arc from that
    rivals: Floats  # the scores of one position's candidates
    rival_links: Integers  # their links, their slots and their keys
    slots: Integers  # a hash table from a state to its candidate

    @classmethod
    def empty(cls, lattice: Lattice, first: int, last: int, beam: int) -> "_Table":
        offsets = lattice.offsets[first : last + 1]
        steps = int(np.diff(offsets).max(initial=0))
        most = beam * int(np.diff(lattice.firsts[offsets[0] : offsets[-1] + 1]).max(initial=1))
        size, slots = steps * beam + 1, np.zeros(2 ** (2 * most).bit_length(), np.int64)
        return cls(
            np.empty(steps + 2, np.int64),
            np.empty(size),
            np.empty((size, 3), np.int64),
            np.empty(most + 1),
            np.empty((most + 1, 5), np.int64),
            slots,
        )


def best_arcs(
    lattice: Lattice,
    model: Automaton = NO_MODEL,
    beam: int = 1,
    width: float = np.inf,
    joins: Joins = NO_JOINS,
) -> tuple[Integers, Floats]:
    """For each step, the arc of the best path that ends with it, or -1; and each path's log weight.

    A position keeps its `beam` best hypotheses, of those within `width` of the best. An arc that is that far
    behind before the model reads it is not read.
    """
    chosen, totals = np.full(lattice.offsets[-1], -1), np.empty(len(lattice.offsets) - 1)
    parts = spans(len(chosen), max(1, 50_000 * len(chosen) // (beam * len(lattice.scores) + 1)), most=1024)

    def search(span: tuple[int, int]) -> None:
        first, last = np.searchsorted(lattice.offsets[:-1], span).tolist()
        last = len(totals) if span == parts[-1] else last
        if len(model.codes) or len(joins.weights):
            table = _Table.empty(lattice, first, last, beam)
            _best(lattice, model, joins, first, last, beam, float(width), table, chosen, totals)
        else:
            alone = lattice.offsets[first : last + 1], lattice.firsts, lattice.lengths, lattice.scores
            best_alone(*alone, chosen, totals[first:last])

    map_parts(search, parts)
    if (totals == -np.inf).any():
        raise ImpossibleError(int(lattice.offsets[np.argmin(totals) + 1]) - 1)
    return chosen, totals


def ranked_arcs(
    lattice: Lattice,
    sequence: int,
    model: Automaton = NO_MODEL,
    beam: int = 1,
    width: float = np.inf,
    joins: Joins = NO_JOINS,
    spelling: Callable[[int], str] | None = None,
) -> Iterator[tuple[list[int], float]]:
    """Every path of one sequence through the hypotheses kept, best first: its arcs and its log weight.

    Given each arc's `spelling`, only the best of the paths that spell the same text. A path is dropped where
    it meets a better one with the same text after it, since it could only repeat that one's detours.
    """
    table, start = _Table.empty(lattice, sequence, sequence + 1, beam), int(lattice.offsets[sequence])
    steps = int(lattice.offsets[sequence + 1]) - start
    _best(
        lattice,
        model,
        joins,
        sequence,
        sequence + 1,
        beam,
        float(width),
        table,
        np.empty(0, np.int64),
        np.empty(0),
    )

    @cache
    def ways(hypothesis: int, position: int) -> list[Any]:
        """(loss, hypothesis before, arc) for each way into a hypothesis, or with -1 into the end."""
        losses, links = _ways(lattice, model, joins, start, position, hypothesis, table)
        return sorted(zip(losses.tolist(), *links.T.tolist(), strict=True))

    # A waiting path keeps the arcs `tail`, before which it takes the way of this rank into a hypothesis.
    ticks, met, endings = (
        count(),
        set(),
        dict[tuple[int, str], int](),
    )  # the texts that tails spell, as a trie
    waiting: list[Any] = [(ways(-1, steps)[0][0], next(ticks), -1, steps, 0, None)] if ways(-1, steps) else []
    while waiting:
        loss, _, hypothesis, position, rank, tail = heapq.heappop(waiting)
        while hypothesis:
            options = ways(hypothesis, position)
            if rank + 1 < len(options):
                extra = options[rank + 1][0] - options[rank][0]
                heapq.heappush(waiting, (loss + extra, next(ticks), hypothesis, position, rank + 1, tail))
            (_, hypothesis, arc), rank = options[rank], 0
            if arc >= 0:
                ending = tail[2] if tail else 0
                for letter in reversed(spelling(arc)) if spelling else ():
                    ending = endings.setdefault((ending, letter), len(endings) + 1)
                tail, position = (arc, tail, ending), position - int(lattice.lengths[arc])
                if spelling and (hypothesis, ending) in met:
                    break
                met.add((hypothesis, ending))
        else:
            arcs = []
            while tail:
                arc, tail, _ = tail
                arcs.append(arc)
            yield arcs, -loss


@kernel(borrow=True)
def _read(model: Automaton, state: int, code: int) -> tuple[float, int]:
    """The code's log-probability in a state, and the state after it."""
    log, node = 0.0, signed(code)
    while state != _ROOT:
        found = child(model.children, model.codes, state, code)
        if found >= 0:
            node = found
            break
        log, state = log + model.backoffs[state], signed(model.shorter[state])
    return log + model.logs[node], node


@kernel(inline=True)
def read_code(model: Automaton, state: int, code: int) -> tuple[float, int]:
    """`_read`, with the state cut back to what can still matter, so that more hypotheses merge."""
    if not len(model.codes):
        return 0.0, _ROOT
    log, node = _read(model, state, code)
    inner = len(model.backoffs)
    node = START if code == END else node
    while node >= inner or (
        node != _ROOT and model.children[node] == model.children[node + 1] and model.backoffs[node] == 0
    ):
        node = signed(model.shorter[node])
    return log, node


@kernel(inline=True)
def _join(joins: Joins, first: int, second: int) -> float:
    """The score for two arcs that meet, where -1 is the edge of the sequence."""
    score = 0.0
    for term in range(joins.lefts.shape[1]):
        right = joins.rights[joins.rows[first] if first >= 0 else -1, term]
        score += joins.weights[right + joins.lefts[joins.rows[second] if second >= 0 else -1, term]]
    return score


@kernel
def _link(model: Automaton) -> None:
    for parent in range(len(model.backoffs)):
        for node in range(model.children[parent], model.children[parent + 1]):
            model.shorter[node] = _read(model, signed(model.shorter[parent]), signed(model.codes[node]))[1]


@kernel
def best_alone(
    offsets: Integers, firsts: Integers, lengths: Integers, weights: Floats, chosen: Integers, totals: Floats
) -> None:
    """`best_arcs` without a model, where a position has one hypothesis. `chosen` comes filled with -1."""
    longest = 0
    for sequence in range(len(totals)):
        longest = max(longest, offsets[sequence + 1] - offsets[sequence])
    scores, arcs = np.empty(longest + 2), np.empty(longest + 2, np.int64)
    scores[0], scores[1] = -np.inf, 0.0  # before the sequence, and at its start
    for sequence in range(len(totals)):
        start, steps = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        for step in range(steps):
            top, best = -np.inf, np.uint64(0)
            for arc in range(np.uint64(firsts[start + step]), np.uint64(firsts[start + step + 1])):
                score = scores[np.uint64(max(step + 2 - lengths[arc], 0))] + weights[arc]
                top, best = max(top, score), np.uint64(arc) if score > top else best
            scores[step + 2], arcs[step] = top, best
        totals[sequence] = scores[steps + 1]
        while steps > 0 and totals[sequence] > -np.inf:
            chosen[start + steps - 1] = arcs[steps - 1]
            steps -= lengths[arcs[steps - 1]]


@kernel(borrow=True)
def _best(
    lattice: Lattice,
    model: Automaton,
    joins: Joins,
    first: int,
    last: int,
    beam: int,
    width: float,
    table: _Table,
    chosen: Integers,
    totals: Floats,
) -> None:
    """Fill the table for each of these sequences in turn and, unless `totals` is empty, trace its path."""
    bounds, scores, links, rivals, rival_links, slots = table
    apart, links[0, 2] = len(joins.weights) > 0, -1  # with joins, a hypothesis remembers its last arc
    for sequence in range(first, last):
        start, steps = lattice.offsets[sequence], lattice.offsets[sequence + 1] - lattice.offsets[sequence]
        bounds[0], bounds[1], scores[0], links[0, 0] = 0, 1, 0.0, START if len(model.backoffs) else _ROOT
        for position in range(1, steps + 1):
            found, top = 0, -np.inf
            for arc in range(lattice.firsts[start + position - 1], lattice.firsts[start + position]):
                origin = position - lattice.lengths[arc]
                code = signed(lattice.codes[arc]) if len(model.codes) else 0
                for before in range(bounds[max(origin, 0)], bounds[origin + 1] if origin >= 0 else 0):
                    score = scores[before] + lattice.scores[arc]
                    if score < top - width:
                        break
                    log, state = read_code(model, links[before, 0], code)
                    score += log + _join(joins, links[before, 2], arc)
                    key = state + (arc << 32) * apart
                    slot = (state * 40503 + arc * apart) & (len(slots) - 1)
                    while slots[slot] and rival_links[slots[slot], 4] != key:
                        slot = (slot + 1) & (len(slots) - 1)
                    if not slots[slot]:
                        found += 1
                        slots[slot], rivals[found], rival_links[found, 0] = found, -np.inf, state
                        rival_links[found, 3], rival_links[found, 4] = slot, key
                    if score > rivals[slots[slot]]:
                        rivals[slots[slot]], rival_links[slots[slot], 1], rival_links[slots[slot], 2] = (
                            score,
                            before,
                            arc,
                        )
                        top = max(top, score)
            low = high = bounds[position]
            for rival in range(1, found + 1):  # insertion into the beam
                slots[rival_links[rival, 3]], score = 0, rivals[rival]
                if (
                    score > -np.inf
                    and score >= top - width
                    and (high - low < beam or score > scores[high - 1])
                ):
                    high = min(high + 1, low + beam)
                    at = high - 1
                    while at > low and scores[at - 1] < score:
                        scores[at] = scores[at - 1]
                        for part in range(3):
                            links[at, part] = links[at - 1, part]
                        at -= 1
                    scores[at] = score
                    for part in range(3):
                        links[at, part] = rival_links[rival, part]
            bounds[position + 1] = high
        if len(totals):
            totals[sequence], hypothesis, position = -np.inf, 0, start + steps
            for final in range(bounds[steps], bounds[steps + 1]):
                score = (
                    scores[final]
                    + read_code(model, links[final, 0], END)[0]
                    + _join(joins, links[final, 2], -1)
                )
                if score > totals[sequence]:
                    totals[sequence], hypothesis = score, final
            while hypothesis:
                hypothesis, chosen[position - 1] = links[hypothesis, 1], links[hypothesis, 2]
                position -= lattice.lengths[chosen[position - 1]]


@kernel
def _ways(
    lattice: Lattice,
    model: Automaton,
    joins: Joins,
    start: int,
    position: int,
    hypothesis: int,
    table: _Table,
) -> tuple[Floats, Integers]:
    """Minus the score of each way into a hypothesis or the end; and its hypothesis before, and its arc."""
    losses, links, found = np.empty(len(table.rivals)), np.empty((len(table.rivals), 2), np.int64), 0
    first, last = -1, 0
    if hypothesis >= 0 and len(joins.weights):
        first, last = table.links[hypothesis, 2], table.links[hypothesis, 2] + 1
    elif hypothesis >= 0:
        first, last = lattice.firsts[start + position - 1], lattice.firsts[start + position]
    for arc in range(first, last):
        origin = position - (lattice.lengths[arc] if arc >= 0 else 0)
        for before in range(table.bounds[max(origin, 0)], table.bounds[origin + 1] if origin >= 0 else 0):
            code = signed(lattice.codes[arc]) if arc >= 0 and len(model.codes) else END
            log, state = read_code(model, table.links[before, 0], code)
            score = table.scores[before] + (lattice.scores[arc] if arc >= 0 else 0.0)
            score += log + _join(joins, table.links[before, 2], arc)
            # A way that beats the hypothesis itself was pruned, and the scores after it do not count it.
            if score > -np.inf and (
                arc < 0 or (state == table.links[hypothesis, 0] and score <= table.scores[hypothesis])
            ):
                losses[found], links[found, 0], links[found, 1] = -score, before, arc
                found += 1
    return losses[:found], links[:found]
