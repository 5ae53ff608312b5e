"""Gauss-Seidel value iteration, in an order that follows the flow of value and ignores the states' numbers.

Strongly connected components are solved one at a time, each after those it leads to. Within one, states are
taken best first, as in Dijkstra's algorithm, and join the sweeps a layer at a time. A state is swept only
while its successors still change, so the work stays in a narrow band that moves outward from the rewards.
"""

import heapq
from typing import Any

import numpy as np

from markova.data.arrays import Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.engines.graph import components_of
from markova.mdp.bellman import EPSILON
from markova.mdp.choices import Choices, sources


class Sweeps:
    """`estimates` are rough values at once; `sweep` improves them."""

    def __init__(self, choices: Choices, discount: float) -> None:
        offsets, targets, _ = choices.rows
        self._choices, self._discount, self._joined = choices, discount, 0
        into = sources(offsets.take(choices.first), targets, choices.states)
        self._components = -components_of(*into)[0]  # of the reversed graph
        members = np.argsort(self._components, kind="stable")
        self.estimates, self._order, self._opens_layer = _best_first(
            choices.first, *choices.rows, choices.rewards, discount, *into, self._components, members
        )

    @property
    def widest_layer(self) -> int:
        """The most states that join at once."""
        return int(np.diff(np.flatnonzero(self._opens_layer)).max())

    def sweep(self, threshold: float, sweeps: int) -> Floats:
        """The values after the work of so many full sweeps, or once no residual is above `threshold`."""
        count = len(self._order)
        if not self._joined:
            # A copy in the order of the sweeps keeps the band in the processor's cache.
            self._places = np.empty(count, np.int32)
            self._places[self._order] = np.arange(count)
            choices = self._choices
            first, offsets, targets, *rest = _renumbered(
                choices.first, *choices.rows, choices.rewards, self._order, self._places
            )
            into = sources(offsets.take(first), targets, count)
            self._model: Any = (
                first,
                offsets,
                targets,
                *rest,
                self._discount,
                *into,
                self._components[self._order],
            )
            self._values, self._unseen = np.full(count, np.nan), np.full(count, np.inf)
        band = (self._opens_layer, self._joined, self._values, self._unseen, threshold, sweeps * count)
        arguments: Any = self._model + band
        self._joined = _sweep(*arguments)
        values = self._values.take(self._places)
        return np.where(np.isnan(values), self.estimates, values)


@kernel
def _renumbered(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    order: Integers,
    places: Integers,
) -> tuple[Integers, Integers, Integers, Floats, Floats]:
    """The same five arrays, with state `order[i]` as state i."""
    new_first, new_offsets, new_targets = np.zeros_like(first), np.zeros_like(offsets), np.empty_like(targets)
    new_probabilities, new_rewards = np.empty_like(probabilities), np.empty_like(rewards)
    pairs = entries = 0
    for place, state in enumerate(order):
        for pair in range(first[state], first[state + 1]):
            for entry in range(np.uint32(offsets[pair]), np.uint32(offsets[pair + 1])):
                new_targets[entries], new_probabilities[entries] = (
                    places[targets[entry]],
                    probabilities[entry],
                )
                entries += 1
            new_rewards[pairs], new_offsets[pairs + 1] = rewards[pair], entries
            pairs += 1
        new_first[place + 1] = pairs
    return new_first, new_offsets, new_targets, new_probabilities, new_rewards


@kernel(inline=True)
def _settled(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    state: Any,
    values: Floats,
) -> float:
    """The value of a state that is its own backup, if moves to states valued NaN count as staying put."""
    best = -np.inf
    for pair in range(np.uint32(first[state]), np.uint32(first[np.uint32(state + 1)])):
        ahead, stay = 0.0, 0.0
        for entry in range(np.uint32(offsets[pair]), np.uint32(offsets[np.uint32(pair + 1)])):
            value = values[np.uint32(targets[entry])]
            if np.isnan(value):
                stay += probabilities[entry]
            else:
                ahead += probabilities[entry] * value
        q = rewards[pair] + discount * ahead
        if stay:
            leave = 1 - discount * stay
            q = q / leave if leave > 8 * EPSILON else -np.inf
        best = max(best, q)
    return best


@kernel
def _best_first(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    source_offsets: Integers,
    source_states: Integers,
    components: Integers,
    members: Integers,
) -> tuple[Floats, Integers, Flags]:
    """Estimates, the order of the states, and the places in it where a layer begins (the end included)."""
    count = len(members)
    values, offers = np.full(count, np.nan), np.empty(count)
    order, opens_layer = np.empty(count, np.int32), np.full(count + 1, True)
    offered_by = np.full(count, -1, np.int32)  # the place of the successor that made the best offer
    queue = [(0.0, np.uint32(0)) for _ in range(0)]
    placed = 0
    while placed < count:
        begin = end = layer = placed
        component = components[members[begin]]
        lowest, highest = np.inf, -np.inf
        while end < count and components[members[end]] == component:
            state = np.uint32(members[end])
            offers[state] = _settled(first, offsets, targets, probabilities, rewards, discount, state, values)
            lowest, highest = min(lowest, offers[state]), max(highest, offers[state])
            end += 1
        # The common run of states waits to be reached from a better one, which keeps the queue short.
        waiting = begin
        for place in range(begin, end):
            state = np.uint32(members[place])
            if offers[state] > lowest:
                heapq.heappush(queue, (-offers[state], state))
        while placed < end:
            if queue:
                state = heapq.heappop(queue)[1]
            else:
                state = np.uint32(members[waiting])
                waiting += 1
            if not np.isnan(values[state]):
                continue
            values[state] = offers[state] if np.isfinite(offers[state]) else 0.0
            layer = placed if offered_by[state] >= layer else layer
            order[placed], opens_layer[placed] = state, layer == placed
            for entry in range(np.uint32(source_offsets[state]), np.uint32(source_offsets[state + 1])):
                source = np.uint32(source_states[entry])
                if np.isnan(values[source]) and components[source] == component:
                    offer = _settled(
                        first, offsets, targets, probabilities, rewards, discount, source, values
                    )
                    if offer > offers[source] or offered_by[source] < 0:
                        offers[source], offered_by[source] = offer, placed
                        heapq.heappush(queue, (-offer, source))
            placed += 1
        queue.clear()
    return values, order, opens_layer


@kernel(borrow=True)
def _sweep(
    first: Integers,
    offsets: Integers,
    targets: Integers,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    source_offsets: Integers,
    source_states: Integers,
    components: Integers,
    opens_layer: Flags,
    joined: int,
    values: Floats,
    unseen: Floats,
    threshold: float,
    work: float,
) -> int:
    """Sweep the first `joined` states and more, and say how many have joined then.

    `unseen` is how far a state's successors have moved since it was last swept.
    """
    count, begin = len(values), 0
    while work > 0 and begin < count:
        settled = begin == joined
        if joined < count and (settled or components[joined] == components[joined - 1]):
            joined += 1
            while not opens_layer[joined]:
                joined += 1
        again = joined
        work -= (joined - begin) / 32
        for state in range(np.uint32(begin), np.uint32(joined)):
            if unseen[state] <= threshold:
                continue
            old, values[state] = values[state], np.nan
            new = _settled(first, offsets, targets, probabilities, rewards, discount, state, values)
            values[state] = new if np.isfinite(new) else 0.0
            change = np.inf if np.isnan(old) else abs(values[state] - old)
            if change > EPSILON * abs(new):
                for entry in range(np.uint32(source_offsets[state]), np.uint32(source_offsets[state + 1])):
                    source = np.uint32(source_states[entry])
                    unseen[source] += change
                    if source < state and source < again and unseen[source] > threshold:
                        again = source_states[entry]
            unseen[state] = 0.0
            work -= 1
        begin = again
    return joined
