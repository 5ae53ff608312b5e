"""Policy iteration where each action has one outcome and the discount is below 1.

An improvement spreads backward along the moves, as in Bellman and Ford's algorithm. Around a cycle that would
never finish, so after a while the policy is evaluated exactly, which takes one walk along it.
"""

from typing import Any

import numpy as np

from markova.data.arrays import Array, Floats, Integers
from markova.data.compiled import kernel

_PASSES = 8  # how often a state may be taken up, on average, before the policy is evaluated
_NONE = 2**32 - 1


@kernel
def improved(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    values: Floats,
) -> Floats:
    """Higher values, from some that a backup does not lower."""
    count, values = len(values), values.copy()
    chosen, queue = np.empty(count, np.uint32), np.empty(count, np.uint32)
    # The moves into each state form a linked list, which one pass can build.
    heads, links = np.full(count, _NONE, np.uint32), np.empty((len(rewards), 2), np.uint32)
    for state in range(np.uint32(count)):
        choice: Any = np.uint32(0)
        best = -np.inf
        for pair in range(np.uint32(first[state]), np.uint32(first[state + np.uint32(1)])):
            q, entry = rewards[pair], np.uint32(offsets[pair])
            if entry < np.uint32(offsets[pair + np.uint32(1)]):
                target, weight = np.uint32(targets[entry]), discount * probabilities[entry]
                if target == state:
                    q /= 1 - weight
                else:
                    q += weight * values[target]
                    links[pair, 0], links[pair, 1], heads[target] = heads[target], state, pair
            if q > best:
                best, choice = q, pair
        values[state], chosen[state], queue[state] = best, choice, state
    waiting, front, back, length = np.full(count, True), 0, 0, count
    for _ in range(_PASSES * count):
        state = queue[np.uint32(front)]
        front, length, waiting[state] = front + 1 if front + 1 < count else 0, length - 1, False
        move, later = heads[state], discount * values[state]
        while move != _NONE:
            source, q = links[move, 1], rewards[move] + probabilities[np.uint32(offsets[move])] * later
            if q > values[source]:
                values[source], chosen[source] = q, move
                if not waiting[source]:
                    queue[np.uint32(back)], waiting[source] = source, True
                    back, length = back + 1 if back + 1 < count else 0, length + 1
            move = links[move, 0]
        if not length:
            return values
    return _evaluated(offsets, targets, probabilities, rewards, discount, chosen)


@kernel
def _evaluated(
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    chosen: Array,
) -> Floats:
    """Walk to the end, to a state that has its value, or around a cycle, and fill the values in backward."""
    count = len(chosen)
    values, weights = np.empty(count), np.zeros(count)
    path, walks = np.empty(count, np.int64), np.full(count, -1)
    for origin in range(count):
        state, length = origin, 0
        while walks[state] < 0:
            walks[state], path[length], pair = origin, state, chosen[state]
            length += 1
            if offsets[pair] < offsets[pair + 1]:
                weights[state], state = discount * probabilities[offsets[pair]], targets[offsets[pair]]
        later = values[state]
        if walks[state] == origin:  # the end counts as a cycle of weight 0
            total, weight, at = 0.0, 1.0, length
            while at == length or path[at] != state:
                at -= 1
                total, weight = (
                    rewards[chosen[path[at]]] + weights[path[at]] * total,
                    weights[path[at]] * weight,
                )
            later = total / (1 - weight)
        for at in range(length - 1, -1, -1):
            later = values[path[at]] = rewards[chosen[path[at]]] + weights[path[at]] * later
    return values
