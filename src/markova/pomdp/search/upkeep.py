"""Between walks: stock the shelves, clear them of what is outdated, and draw the policy from the plans."""

from collections.abc import Iterator

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers
from markova.data.compiled import kernel
from markova.pomdp.policy import Group
from markova.pomdp.search.backups import refresh, shelve_plan, shelve_point
from markova.pomdp.search.store import Store

WORK = 1_000_000  # between looks at the clock: a few milliseconds
_REFRESH, _PLAN, _POINT = range(3)
_SMALL = 200_000  # numbers in a policy that is cheap to keep whole


def stock(store: Store, blind: Floats, regions: int) -> Iterator[None]:
    """Begin with the plans that repeat one action for ever. They span all states, and need no others."""
    (actions, size), plans = blind.shape, store.plans
    own = plans.records[:actions]
    own["offset"], own["low"], own["high"] = np.arange(actions) * size, 0, size
    own["action"] = own["heir"] = np.arange(actions)
    own["first"] = own["last"] = 0
    plans.values[: blind.size], plans.champions[:] = blind.ravel(), blind.argmax(axis=0)
    store.counts["plans"], store.counts["values"] = actions, blind.size
    return _each(store, _PLAN, np.repeat(np.arange(actions), regions), np.tile(np.arange(regions), actions))


def tidy(store: Store) -> Iterator[None]:
    """Keep the vectors that are best at some node, and each node's last point. It pauses for the clock."""
    nodes, world = store.tree.nodes[: store.counts["nodes"][0]], store.world
    yield from refreshed(store, np.arange(len(nodes)))
    regions = len(world.spans)
    plans, homes = np.divmod(np.unique(nodes["plan"] * regions + nodes["region"]), regions)
    champions = store.plans.champions * regions + world.blocks
    bare = champions[~np.isin(world.blocks, homes) & (store.vectors.heads[world.blocks] >= 0)]
    plans, homes = np.divmod(np.union1d(plans * regions + homes, bare), regions)
    store.vectors.clear()
    yield from _each(store, _PLAN, plans, homes)

    certain = nodes[nodes["last"] - nodes["first"] == 1]
    states = store.tree.states[certain["first"]]
    if (certain["upper"] < world.corners[states]).any():  # every point now says more
        world.corners[states] = np.minimum(world.corners[states], certain["upper"])
        nodes["points"], store.tree.choices["points"][: len(nodes)] = -1, -1
    pointed = np.flatnonzero(nodes["point"] >= 0)
    store.points.clear()
    yield from _each(store, _POINT, pointed[np.argsort(nodes["point"][pointed])])


def refreshed(store: Store, nodes: Integers) -> Iterator[None]:
    """Bring these nodes' lower bounds up to date."""
    return _each(store, _REFRESH, nodes)


def policy_groups(store: Store, roots: Integers, order: Integers) -> list[Group]:
    """The roots' plans with all that they go on to, so that acting greedily earns at least their value.

    The best plans of all other nodes are kept too if that costs little. `order` names the states.
    """
    nodes, records = store.tree.nodes[: store.counts["nodes"][0]], store.plans.records
    sizes = records["high"][: store.counts["plans"][0]] - records["low"][: store.counts["plans"][0]]
    for seeds in (nodes["plan"], nodes["plan"][roots]):
        kept = np.zeros(len(sizes), np.bool_)
        _reach(records, store.plans.links, np.append(np.arange(len(store.world.rewards)), seeds), kept)
        if sizes[kept].sum() <= _SMALL:
            break
    chosen = records[np.flatnonzero(kept)]
    chosen = chosen[np.lexsort((chosen["low"], -chosen["high"]))]
    cuts = np.flatnonzero(np.diff(chosen["low"]) | np.diff(chosen["high"])) + 1
    groups = []
    for part in np.split(chosen, cuts):
        states = order[part["low"][0] : part["high"][0]]
        values = np.lib.stride_tricks.sliding_window_view(store.plans.values, len(states))[part["offset"]]
        groups.append(Group(states, values, part["action"].copy()))
    return groups


def _each(store: Store, job: int, items: Integers, regions: Integers | None = None) -> Iterator[None]:
    done = 0
    while done < len(items):
        done = _some(store, job, items, items if regions is None else regions, done)
        yield


@kernel(borrow=True)
def _some(store: Store, job: int, items: Integers, regions: Integers, done: int) -> int:
    counts, spans = store.counts[0], store.world.spans
    counts.work = 0
    while done < len(items) and counts.work < WORK:
        region = regions[done] if job == _PLAN else store.tree.nodes[items[done]].region
        if job == _REFRESH:
            refresh(store, items[done], np.bool_(False))
        elif job == _PLAN:
            shelve_plan(store, items[done], region)
        else:
            shelve_point(store, items[done])
        counts.work += 20 + 2 * (spans[region, 1] - spans[region, 0])
        done += 1
    return done


@kernel
def _reach(records: Array, links: Array, seeds: Integers, kept: Flags) -> None:
    """Mark the last heirs of these plans, of the plans in their links, and so on."""
    heirs, waiting, count = np.empty(len(kept), np.int64), np.empty(len(kept), np.int64), 0
    for plan in range(len(kept) - 1, -1, -1):
        heirs[plan] = plan if records[plan].heir == plan else heirs[records[plan].heir]
    for seed in seeds:
        if not kept[heirs[seed]]:
            kept[heirs[seed]], waiting[count] = True, heirs[seed]
            count += 1
    while count:
        count -= 1
        record = records[waiting[count]]
        for link in links[record.first : record.last]:
            if not kept[heirs[link]]:
                kept[heirs[link]], waiting[count] = True, heirs[link]
                count += 1
