"""Text as segmenters see it: folded characters, and the joints between them at which it may be cut."""

import unicodedata
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.compiled import kernel
from markova.text.dictionary import offsets_of, points_of

FREE, GLUED, CUT, BREAK = range(4)  # a joint. No context reaches across a break.
HAN, NUMERAL, SYMBOL, SYLLABLE, SPACE, MARK, FLAG, DIGIT, LETTER = range(9)  # a character's kind

PLANE = 0x10000  # tables by code point stop here

_STOP, _JOINER, _POINT, _COMMA, _APOSTROPHE, _PERCENT, _DASH, _ELLIPSIS = map(ord, "。\u200d.,'%—…")


class Text(NamedTuple):
    """Texts laid end to end. Joint t lies before character t."""

    points: Integers  # int32, as is `folded`
    folded: Integers  # without regard to width or case
    kinds: Array  # uint8, as is `joints`
    joints: Array
    offsets: Integers

    @classmethod
    def of(cls, texts: list[str], runs: bool) -> "Text":
        """With `runs`, numbers and words in alphabets are never cut."""
        points, offsets = points_of("".join(texts)), offsets_of(texts)
        folded, kinds = np.empty(len(points), np.int32), np.empty(len(points), np.uint8)
        joints = np.empty(len(points) + 1, np.uint8)
        _survey(points, offsets, *_tables(), runs, folded, kinds, joints)
        return cls(points, folded, kinds, joints, offsets)


@cache
def _tables() -> tuple[Integers, Array]:
    """By code point, the folded character and the kind."""
    folds, kinds = np.arange(PLANE, dtype=np.int32), np.full(0x110000, SYMBOL, np.uint8)
    kinds[0x3400:0xA000] = kinds[0x20000:0x40000] = HAN
    kinds[0xAC00:0xD7A4] = LETTER  # Korean is written with spaces
    for point in chain(range(0x3400), range(0xA000, 0xAC00), range(0xF900, PLANE)):
        character = chr(point)
        wide = unicodedata.east_asian_width(character) in "WFH"
        plain = (unicodedata.normalize("NFKC", character) if wide else character).lower()
        folds[point], category = ord(plain) if len(plain) == 1 else point, unicodedata.category(character)
        if character.isspace() or category[0] == "M" or category == "Nd":
            kinds[point] = {"M": MARK, "N": DIGIT}.get(category[0], SPACE)
        elif category[0] == "L":
            kinds[point] = SYLLABLE if wide and category in ("Lo", "Lm") else LETTER
    kinds[0xF900:0xFB00] = HAN
    kinds[_JOINER] = kinds[0x200C] = kinds[0x1F3FB:0x1F400] = kinds[0xE0020:0xE01F0] = MARK
    kinds[0x1F1E6:0x1F200] = FLAG
    kinds[points_of("〇○零一二两三四五六七八九十百千万亿")] = NUMERAL
    return folds, kinds


@kernel(borrow=True)
def _survey(
    points: Integers,
    offsets: Integers,
    folds: Integers,
    table: Array,
    runs: bool,
    folded: Integers,
    kinds: Array,
    joints: Array,
) -> None:
    for at in range(len(points)):
        point = np.uint32(points[at])
        folded[at], kinds[at] = folds[point] if point < PLANE else point, table[point]
    for text in range(len(offsets) - 1):
        start, stop, before, flagged = offsets[text], offsets[text + 1], SPACE, False
        for at in range(start, stop):
            kind, joint = int(kinds[at]), FREE
            if at == start or (kind == SPACE) != (before == SPACE):
                joint = BREAK
            elif kind < SYMBOL:
                joint = BREAK if folded[at - 1] == _STOP else FREE
            elif (
                kind in (SPACE, MARK)
                or (kind == FLAG and flagged)
                or (kind == SYMBOL and folded[at - 1] == _JOINER)
            ):
                joint = GLUED
            elif runs and _in_run(points, folded, kinds, at, before, stop):
                joint, kind = GLUED, max(kind, before)
            joints[at], flagged = joint, kind == FLAG and joint != GLUED
            before = before if kind == MARK and joint == GLUED else kind
    joints[len(points)] = BREAK


@kernel(inline=True)
def _in_run(points: Integers, folded: Integers, kinds: Array, at: int, before: int, stop: int) -> bool:
    """Whether a character goes on with what is before it, as in mp3, don't, 1,024.5% and ……."""
    own, after = folded[at], kinds[at + 1] if at + 1 < stop else SPACE
    if before < DIGIT or folded[at - 1] == _PERCENT:
        return own == folded[at - 1] and own in (_DASH, _ELLIPSIS)
    if kinds[at] >= DIGIT:
        return True
    if kinds[at - 1] != DIGIT:
        return own == _APOSTROPHE and after == LETTER
    if points[at] == _COMMA:  # a full-width one parts numbers
        digits = 0
        while digits < 4 and at + digits + 1 < stop and kinds[at + digits + 1] == DIGIT:
            digits += 1
        return digits == 3
    return own == _PERCENT or (own == _POINT and after == DIGIT)
