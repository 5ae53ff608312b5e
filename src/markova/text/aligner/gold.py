"""Links that people have marked, and the alignment error rate (Och and Ney, 2003)."""

import re
from typing import NamedTuple

from markova.data.errors import InputError, quoted
from markova.data.files import PathLike, as_path, text_lines

Links = list[list[tuple[int, int]]]  # for each pair, its (source, target) positions from 0

_NAACL = re.compile(r"([0-9]{1,9})\s+([0-9]{1,9})\s+([0-9]{1,9})(?:\s+([SP]))?(?:\s+[0-9.]+)?", re.IGNORECASE)
_PHARAOH = re.compile(r"([0-9]{1,9})([-?p])([0-9]{1,9})")


class Gold(NamedTuple):
    """Links as (pair, source, target), all from 0, for the first `pairs` pairs. Sure ones are possible."""

    sure: set[tuple[int, int, int]]
    possible: set[tuple[int, int, int]]
    pairs: int

    def figures(self, links: Links) -> dict[str, float]:
        """The error rate, precision and recall of the links of those pairs, by name."""
        if len(links) < self.pairs:
            raise InputError(
                f"The gold links are for {self.pairs:,} pairs, but there are only {len(links):,}."
            )
        found = {(pair, *link) for pair in range(self.pairs) for link in links[pair]}
        sure, possible = len(found & self.sure), len(found & self.possible)
        error = 1 - (sure + possible) / (len(found) + len(self.sure))
        return {"error": error, "precision": possible / max(len(found), 1), "recall": sure / len(self.sure)}


def read_gold(path: PathLike) -> Gold:
    """Read a line a pair of i-j, or i?j where unsure, from 0; or NAACL's lines of "pair i j S", from 1."""
    lines, name, marked = text_lines(path), as_path(path).name, []
    is_naacl = bool(_NAACL.fullmatch(next((line.strip() for line in lines if line.strip()), "")))
    for number, line in enumerate(lines, 1):
        for text in filter(None, [line.strip()]) if is_naacl else line.split():
            if not (link := (_NAACL if is_naacl else _PHARAOH).fullmatch(text)):
                raise InputError(f"Line {number} of {name} has {quoted(text)}, which is not a link.")
            if not is_naacl:
                marked.append(((number - 1, int(link[1]), int(link[3])), link[2] == "-"))
            elif int(link[2]) and int(link[3]):  # position 0 is no word
                marked.append(
                    ((int(link[1]) - 1, int(link[2]) - 1, int(link[3]) - 1), link[4] not in ("P", "p"))
                )
    sure, possible = {link for link, certain in marked if certain}, {link for link, _ in marked}
    if not sure:
        raise InputError(f"{name} has no sure link.")
    return Gold(sure, possible, max(possible)[0] + 1 if is_naacl else len(lines))


def pharaoh(links: list[tuple[int, int]]) -> str:
    """One pair's links as a line, such as 0-0 1-2."""
    return " ".join(f"{source}-{target}" for source, target in links)
