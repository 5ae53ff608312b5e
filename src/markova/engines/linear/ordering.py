"""An elimination order that keeps a sparse matrix sparse.

Minimum degree on the quotient graph, with the approximate degrees of Amestoy, Davis and Duff (1996).
Eliminating a state leaves a *clique* of its neighbours, stored as a list and not as edges. States with the
same neighbours merge, and go together as one *front*.
"""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.compiled import kernel


class Order(NamedTuple):
    """Fronts in an order in which each directly follows its descendants."""

    states: Integers  # in order of elimination
    cuts: Integers  # front f eliminates states[cuts[f] : cuts[f + 1]]
    children: Integers  # how many fronts hand their remainder to each
    room: int  # at least the sum of the fronts' sizes


def minimum_degree(starts: Integers, neighbours: Integers, budget: float, last: int | None) -> Order | None:
    """The order for a symmetric pattern without a diagonal, or None if it needs over `budget` operations.

    The state `last` goes last.
    """
    size = len(starts) - 1
    # A hub's long list would be read at nearly every step, so hubs wait for a final front of their own.
    late = np.diff(starts) > 16 + 10 * np.sqrt(size)
    if last is not None:
        late[last] = True
    work = np.zeros((_ROWS, size + 1), np.int64)
    work[[_OWNER, _PARENT, _HEAD, _BUCKET]] = -1
    work[_WEIGHT, :size], work[_START], work[_LENGTH, :size] = ~late, starts, np.diff(starts)
    fronts = _eliminate(work, neighbours.astype(np.int32), budget) if not late.all() else 0
    if fronts < 0:
        return None
    places, children = np.empty(size, np.int64), np.zeros(fronts + 1, np.int64)
    _postorder(work, fronts, late, places, children)
    cuts = np.concatenate([[0], np.cumsum(np.bincount(places, minlength=fronts + 1))])
    if last is not None:
        places[last] += 1
    room = size + int(work[_SPAN, work[_PIVOTS, :fronts]].sum()) + fronts * int(late.sum())
    return Order(np.argsort(places, kind="stable"), cuts, children, room)


# The rows of the work array. A clique has the number of the state whose elimination made it.
(
    _START,  # where a state's list begins in `lists`, or a clique's in `members`
    _LENGTH,
    _CLIQUES,  # how many of a state's entries, at the front of its list, are cliques
    _WEIGHT,  # how many states it stands for; 0 once merged or eliminated
    _DEGREE,
    _SPAN,  # the total weight of a clique
    _OUTSIDE,  # the part of that outside the newest clique
    _MARK,
    _OWNER,  # the state that it was merged into
    _PARENT,  # the clique that absorbed it
    _HEAD,  # _HEAD, _NEXT and _PREVIOUS link the states of each degree
    _NEXT,
    _PREVIOUS,
    _BUCKET,  # _BUCKET, _HASH and _NEXT link states whose lists may be equal
    _HASH,
    _PIVOTS,  # the fronts, in order of elimination
    _ROWS,
) = range(17)


@kernel
def _eliminate(work: Integers, lists: Integers, budget: float) -> int:
    size = work.shape[1] - 1
    start, length, cliques, weight = work[_START], work[_LENGTH], work[_CLIQUES], work[_WEIGHT]
    degree, span, mark, parent = work[_DEGREE], work[_SPAN], work[_MARK], work[_PARENT]
    head, following, previous = work[_HEAD], work[_NEXT], work[_PREVIOUS]
    members = np.empty(len(lists) + 2 * size, np.int32)
    left = 0
    for state in range(size):
        if weight[state]:
            degree[state] = length[state]
            _link(work, state)
            left += 1
    fronts, used, stamp, least, cost = 0, 0, 0, 0, 0.0
    while left:
        while head[least] < 0:
            least += 1
        pivot = head[least]
        head[least] = following[pivot]
        previous[following[pivot]] = -1
        if used + size > len(members):
            larger = np.empty(2 * len(members), np.int32)
            for at in range(used):
                larger[at] = members[at]
            members = larger

        # The new clique: the pivot's neighbours, and the members of the cliques that it absorbs.
        stamp += 1
        first, before = used, left
        left -= weight[pivot]
        weight[pivot] = 0
        for turn in range(cliques[pivot] + 1):
            if turn < cliques[pivot]:
                clique = lists[start[pivot] + turn]
                parent[clique] = pivot
                source, low, high = members, start[clique], start[clique] + length[clique]
            else:
                source, low, high = lists, start[pivot] + turn, start[pivot] + length[pivot]
            for at in range(low, high):
                state = source[at]
                if weight[state] and mark[state] != stamp:
                    mark[state] = stamp
                    members[used] = state
                    used += 1
                    if previous[state] < 0:
                        head[degree[state]] = following[state]
                    else:
                        following[previous[state]] = following[state]
                    previous[following[state]] = previous[state]

        fresh = members[first:used]
        left -= _prune(work, lists, fresh, pivot, stamp)
        stamp = _merge_twins(work, lists, fresh, stamp)
        total = 0
        for state in fresh:
            total += weight[state]
        used = first
        for state in fresh:
            if weight[state]:
                degree[state] = min(degree[state] + total, left) - weight[state]
                least = min(least, degree[state])
                _link(work, state)
                members[used] = state
                used += 1
        start[pivot], length[pivot], span[pivot] = first, used - first, total
        work[_PIVOTS, fronts] = pivot
        fronts += 1
        width = float(total + before - left)
        cost += (width * width * width - float(total) * total * total) / 1.5
        if cost + float(total) * total * total / 1.5 > budget:
            return -1
    return fronts


@kernel(inline=True)
def _link(work: Integers, state: int) -> None:
    """Put a state first among those of its degree. Writes to -1 land in the spare last column."""
    second = work[_HEAD, work[_DEGREE, state]]
    work[_NEXT, state], work[_PREVIOUS, state], work[_PREVIOUS, second] = second, -1, state
    work[_HEAD, work[_DEGREE, state]] = state


@kernel
def _prune(work: Integers, lists: Integers, fresh: Integers, pivot: int, stamp: int) -> int:
    """Shorten the lists of the new clique's members and bound their degrees outside it.

    Returns the weight of those with no other neighbours, which go with the pivot.
    """
    start, length, cliques, weight = work[_START], work[_LENGTH], work[_CLIQUES], work[_WEIGHT]
    outside, mark, parent = work[_OUTSIDE], work[_MARK], work[_PARENT]
    for state in fresh:
        for at in range(start[state], start[state] + cliques[state]):
            clique = lists[at]
            if mark[clique] != stamp:
                mark[clique], outside[clique] = stamp, work[_SPAN, clique]
            outside[clique] -= weight[state]
    gone = 0
    for state in fresh:
        low = kept = start[state]
        reach, total = 0, 0
        for at in range(low, low + cliques[state]):
            clique = lists[at]
            if parent[clique] < 0 and outside[clique] == 0:
                parent[clique] = pivot
            if parent[clique] < 0:
                lists[kept] = clique
                kept, reach, total = kept + 1, reach + outside[clique], total + clique
        boundary = kept
        for at in range(low + cliques[state], low + length[state]):
            other = lists[at]
            if weight[other] and mark[other] != stamp:
                lists[kept] = other
                kept, reach, total = kept + 1, reach + weight[other], total + other
        if reach == 0:
            gone += weight[state]
            weight[state], work[_OWNER, state] = 0, pivot
            continue
        # There is room for the new clique: the list has lost the pivot, or a clique that held it.
        lists[kept] = lists[boundary]
        lists[boundary] = pivot
        cliques[state], length[state] = boundary + 1 - low, kept + 1 - low
        work[_DEGREE, state] = min(work[_DEGREE, state], reach)
        key = work[_HASH, state] = total % len(mark)
        work[_NEXT, state], work[_BUCKET, key] = work[_BUCKET, key], state
    return gone


@kernel
def _merge_twins(work: Integers, lists: Integers, fresh: Integers, stamp: int) -> int:
    start, length, weight = work[_START], work[_LENGTH], work[_WEIGHT]
    mark, following = work[_MARK], work[_NEXT]
    for member in fresh:
        if not weight[member]:
            continue
        state = work[_BUCKET, work[_HASH, member]]
        work[_BUCKET, work[_HASH, member]] = -1
        while state >= 0 and following[state] >= 0:
            if weight[state]:
                stamp += 1
                for at in range(start[state], start[state] + length[state]):
                    mark[lists[at]] = stamp
                other = following[state]
                while other >= 0:
                    at, stop = start[other], start[other] + length[other]
                    if weight[other] and length[other] == length[state]:
                        while at < stop and mark[lists[at]] == stamp:
                            at += 1
                        if at == stop:
                            weight[state] += weight[other]
                            weight[other], work[_OWNER, other] = 0, state
                    other = following[other]
            state = following[state]
    return stamp


@kernel
def _postorder(work: Integers, fronts: int, late: Flags, places: Integers, children: Integers) -> None:
    """Number each state's front. The late states' front is the root, which is column -1 of `work`."""
    pivots, parent, owner = work[_PIVOTS], work[_PARENT], work[_OWNER]
    below, free = work[_DEGREE], work[_MARK]
    for state in range(len(below)):
        below[state] = 1
    for front in range(fronts):
        below[parent[pivots[front]]] += below[pivots[front]]
    number = work[_HASH]
    number[-1] = free[-1] = fronts
    for front in range(fronts - 1, -1, -1):
        pivot = pivots[front]
        number[pivot] = free[pivot] = free[parent[pivot]] - 1
        free[parent[pivot]] -= below[pivot]
        children[number[parent[pivot]]] += 1
    for state in range(len(places)):
        top = state
        while owner[top] >= 0:
            top = owner[top]
        places[state] = fronts if late[state] else number[top]
