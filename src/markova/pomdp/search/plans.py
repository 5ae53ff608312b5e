"""The vectors that make up the policy.

A vector is the value of one action followed by other vectors. If a set holds, with each vector, those others
or better ones, then acting on the best vector at each belief earns at least what that vector promises.
"""

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.policy import Group
from markova.pomdp.search.layout import Layout
from markova.pomdp.search.store import NONE, VECTORS, Store


def groups(store: Store, layout: Layout) -> list[Group]:
    """The vectors that are best at some node and all that they go on with, by block, bar the first ones."""
    numbers = np.flatnonzero(_needed(store)[len(store.below) :]) + len(store.below)
    homes = store.nodes["block"][store.vectors["node"][numbers]]
    order = np.argsort(homes, kind="stable")
    blocks, cuts = np.unique(homes[order], return_index=True)
    found = []
    for block, own in zip(blocks, np.split(store.vectors[numbers[order]], cuts[1:]), strict=False):
        first, size = layout.firsts[block], layout.sizes[block]
        rows = np.lib.stride_tricks.sliding_window_view(store.values, size)[own["place"] + first]
        found.append(Group(layout.order[first : first + size], rows, own["action"].astype(np.int64)))
    return found


def _needed(store: Store) -> Flags:
    needed = np.zeros(store.used[VECTORS], np.bool_)
    needed[store.nodes["vector"][: store.trial[0]["opened"]]] = True
    stack = np.zeros(len(needed), np.int64)
    _close(needed, stack, store.vectors, store.values, store.links, store.nodes, store.blocks)
    return needed


@kernel(borrow=True)
def _close(
    needed: Flags, stack: Integers, vectors: Array, values: Floats, links: Array, nodes: Array, blocks: Array
) -> None:
    """Mark all that the marked vectors go on with. One yields to its node's best if never better."""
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
            new, block, is_beaten = vectors[node["vector"]], blocks[node["block"]], True
            for state in range(block["first"], block["first"] + block["width"]):
                if values[new["place"] + state] < values[old["place"] + state]:
                    is_beaten = False
                    break
            if is_beaten:
                links[link] = node["vector"]
            else:
                needed[links[link]], stack[count] = True, links[link]
                count += 1
