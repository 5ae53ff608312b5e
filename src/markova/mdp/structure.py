"""What can be told from the graph alone: where a process can stay for ever, and where it can end."""

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.compiled import kernel
from markova.engines.graph import components_of
from markova.mdp.choices import Choices, sources


def end_components(choices: Choices, usable: Flags) -> tuple[Integers, Flags]:
    """The largest sets of states in which `usable` pairs can go on for ever, visiting each.

    Gives each state's component (-1 for none) and the pairs that stay inside theirs.
    """
    inside = usable & ~choices.ends
    components = np.full(choices.states, -1, np.int32)
    if not inside.any():
        return components, inside
    offsets, targets, _ = choices.rows
    lengths = np.diff(offsets)
    into = sources(offsets, targets, choices.states)
    waits = inside & (lengths == 1) & (targets.take(offsets[:-1], mode="clip") == choices.owners)
    inside &= ~waits  # waiting joins no two states, and without it most pairs fall in one pass
    while True:
        _prune(choices.owners, *into, inside)
        counts = lengths * inside
        kept = np.append(0, np.cumsum(counts)).astype(np.int32)[choices.first]
        found = components_of(kept, targets[np.repeat(inside, lengths)])[0]
        if not _cut(choices.owners, offsets, targets, found, inside):
            break
    inside |= waits
    held = np.zeros(choices.states, np.bool_)
    held[choices.owners[inside]] = True
    components[held] = np.unique(found[held], return_inverse=True)[1]
    return components, inside


def sure_to_end(choices: Choices) -> tuple[Flags, Flags]:
    """The states from which some policy ends with probability 1, and the pairs that keep that possible."""
    into = sources(*choices.rows[:2], choices.states)
    safe = np.full(len(choices.rewards), True)
    while True:
        hopeful = _distances(choices.owners, *into, safe, choices.ends) >= 0
        before = np.count_nonzero(safe)
        safe &= hopeful[choices.owners]
        if np.count_nonzero(safe) == before:
            return hopeful, safe
        _prune(choices.owners, *into, safe)


def made_to_end(choices: Choices, policy: Integers) -> Integers:
    """`policy`, changed only in states from which it never ends. Ending must be possible from all."""
    own = choices.following(policy)
    stuck = _distances_of(own) < 0
    if not stuck.any():
        return policy
    offsets, targets, _ = choices.rows
    distances = _distances_of(choices)
    nearest = np.minimum.reduceat(np.append(distances[targets], choices.states), offsets[:-1])
    closer = choices.ends | (nearest < distances[choices.owners])
    directest = choices.best(np.where(closer, -(choices.matrix @ (distances + 1.0)), -np.inf))
    return np.where(stuck, directest, policy)


def _distances_of(choices: Choices) -> Integers:
    into = sources(*choices.rows[:2], choices.states)
    return _distances(choices.owners, *into, np.full(len(choices.rewards), True), choices.ends)


@kernel
def _distances(owners: Integers, offsets: Integers, pairs: Integers, usable: Flags, ends: Flags) -> Integers:
    """The fewest `usable` moves from each state to one that may end, or -1."""
    distances = np.full(len(offsets) - 1, -1, np.int32)
    queue, done, length = np.empty(len(distances), np.int32), 0, 0
    for pair in range(len(owners)):
        if ends[pair] and usable[pair] and distances[owners[pair]] < 0:
            distances[owners[pair]], queue[length] = 0, owners[pair]
            length += 1
    while done < length:
        state = queue[done]
        for entry in range(offsets[state], offsets[state + 1]):
            source = owners[pairs[entry]]
            if distances[source] < 0 and usable[pairs[entry]]:
                distances[source], queue[length] = distances[state] + 1, source
                length += 1
        done += 1
    return distances


@kernel
def _prune(owners: Integers, offsets: Integers, pairs: Integers, kept: Flags) -> None:
    """Drop each pair that may lead to a state with no pair left, until there is none."""
    left = np.zeros(len(offsets) - 1, np.int32)
    for pair in range(len(owners)):
        left[owners[pair]] += kept[pair]
    stack, length = np.empty(len(left), np.int32), 0
    for state in range(len(left)):
        if left[state] == 0:
            stack[length] = state
            length += 1
    while length:
        length -= 1
        state = stack[length]
        for entry in range(offsets[state], offsets[state + 1]):
            pair = pairs[entry]
            if kept[pair]:
                kept[pair] = False
                left[owners[pair]] -= 1
                if left[owners[pair]] == 0:
                    stack[length] = owners[pair]
                    length += 1


@kernel
def _cut(owners: Integers, offsets: Integers, targets: Integers, components: Integers, kept: Flags) -> bool:
    """Drop each pair that may leave its component, and say whether there was one."""
    dropped = False
    for pair in range(len(owners)):
        if kept[pair]:
            for entry in range(offsets[pair], offsets[pair + 1]):
                if components[targets[entry]] != components[owners[pair]]:
                    kept[pair], dropped = False, True
    return dropped
