"""The vectors that make up the policy.

A vector is the value of one action followed by other vectors. If a set holds, with each vector, those others
or better ones, then acting on the best vector at each belief earns at least what that vector promises.

At discount 1, two plans of equal value could pass the turn to each other for ever. So there each vector is
lowered by a trifle that grows with its number: a tie goes to the older plan, which is nearer its end.
"""

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.policy import Group
from markova.pomdp.search.layout import Layout
from markova.pomdp.search.store import NONE, VECTORS, Store

_TRIFLE = 1e-14


def groups(store: Store, layout: Layout, *, endless: bool) -> list[Group]:
    """The vectors that are best at some node and all that they go on with, by block, bar the first ones."""
    numbers = np.flatnonzero(_needed(store, not endless)[len(store.below) :]) + len(store.below)
    homes = store.nodes["block"][store.vectors["node"][numbers]]
    order = np.argsort(homes, kind="stable")
    blocks, cuts = np.unique(homes[order], return_index=True)
    trifle, found = _TRIFLE * np.abs(store.rewards).max() * endless, []
    for block, part in zip(blocks, np.split(numbers[order], cuts[1:]), strict=False):
        own = store.vectors[part]
        first, size = layout.firsts[block], layout.sizes[block]
        rows = np.lib.stride_tricks.sliding_window_view(store.values, size)[own["place"] + first]
        rows -= trifle * part[:, None]
        found.append(Group(layout.order[first : first + size], rows, own["action"].astype(np.int64)))
    return found


def _needed(store: Store, merge: bool) -> Flags:
    needed = np.zeros(store.used[VECTORS], np.bool_)
    needed[store.nodes["vector"][: store.trial[0]["opened"]]] = True
    stack = np.zeros(len(needed), np.int64)
    _close(needed, stack, store.vectors, store.values, store.links, store.nodes, store.blocks, merge)
    return needed


@kernel(borrow=True)
def _close(
    needed: Flags,
    stack: Integers,
    vectors: Array,
    values: Floats,
    links: Array,
    nodes: Array,
    blocks: Array,
    merge: bool,
) -> None:
    """Mark what the marked vectors go on with. To `merge`, a node's best replaces those it beats."""
    count = 0
    for number in range(len(needed)):
        if needed[number]:
            stack[count] = number
            count += 1
    while count:
        count -= 1
        vector = vectors[stack[count]]
        for link in range(vector["first"], vector["last"]):
            old = vectors[links[link]]
            if needed[links[link]] or old["node"] == NONE:
                continue
            node = nodes[old["node"]]
            new, block, is_beaten = vectors[node["vector"]], blocks[node["block"]], merge
            for state in range(block["first"], block["first"] + block["width"]):
                if values[new["place"] + state] < values[old["place"] + state]:
                    is_beaten = False
                    break
            if is_beaten:
                links[link] = node["vector"]
            else:
                needed[links[link]], stack[count] = True, links[link]
                count += 1
