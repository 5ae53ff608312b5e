"""Number 64-bit keys that lie far apart, such as account numbers or pairs of words, by hashing."""

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel, prefetch
from markova.data.parallel import map_parts, spans

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_AHEAD = 16


class Keys:
    """Distinct int64 `values`, and a hash table of their places."""

    def __init__(self, values: Integers) -> None:
        self.values = np.require(values, np.int64, ["C", "W"])
        bits = (2 * len(values) + 1).bit_length()
        self._slots, self._shift = np.full(2**bits, -1, np.int32), 64 - bits
        _search(self.values, self.values, self._slots, self._shift, True, np.empty(len(values), np.int32))

    @classmethod
    def of(cls, keys: Array) -> "Keys":
        """The distinct ones among these, rising. It works in parts, to take little memory."""
        parts, found = _parts(keys), np.empty(0, np.int64)
        for first in range(0, len(parts), 4):
            more = map_parts(lambda part: cls.distinct(keys[part]), parts[first : first + 4])
            found = cls.distinct(np.concatenate([found, *more]))
        return cls(found)

    @staticmethod
    def distinct(keys: Array) -> Integers:
        """By sorting, which is several times quicker than `np.unique`."""
        keys = np.sort(keys, axis=None)
        return np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]]).astype(np.int64, copy=False)

    def __len__(self) -> int:
        return len(self.values)

    def find(self, keys: Array) -> Integers:
        """Each key's place, or -1, as int32 of the same shape."""
        places = np.empty(keys.shape, np.int32)

        def look_up(part: slice) -> None:
            wanted = np.require(keys[part], np.int64, ["C", "W"]).ravel()
            _search(wanted, self.values, self._slots, self._shift, False, places[part].ravel())

        map_parts(look_up, _parts(keys))
        return places


def _parts(keys: Array) -> list[slice]:
    return [
        slice(*span) for span in spans(len(keys), max(1, 250_000 * len(keys) // max(keys.size, 1)), most=16)
    ]


@kernel
def _search(keys: Integers, values: Integers, slots: Array, shift: int, enter: bool, places: Array) -> None:
    """With `enter`, the keys are the values, and each takes the free slot at which its search ends."""
    mask, drop, last = np.uint64(len(slots) - 1), np.uint64(shift), len(keys) - 1
    for at in range(len(keys)):
        prefetch(slots, _mixed(keys[min(at + 2 * _AHEAD, last)]) >> drop)
        prefetch(values, slots[_mixed(keys[min(at + _AHEAD, last)]) >> drop])
        slot = _mixed(keys[at]) >> drop
        while slots[slot] >= 0 and values[slots[slot]] != keys[at]:
            slot = (slot + np.uint64(1)) & mask
        if enter:
            slots[slot] = at
        places[at] = slots[slot]


@kernel(inline=True)
def _mixed(key: int) -> np.uint64:
    mixed = np.uint64(key) * _GOLDEN
    return (mixed ^ (mixed >> np.uint64(32))) * _GOLDEN
