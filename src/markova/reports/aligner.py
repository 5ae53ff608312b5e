"""The page of an `Aligner`."""

from functools import partial
from itertools import islice
from os import PathLike
from typing import Any

from markova.data.display import percent
from markova.data.errors import counted, quoted
from markova.reports.drawing import heat_map
from markova.reports.page import Check, Page, Plot, Section, Table
from markova.text.aligner.bitext import as_sides, read_pairs
from markova.text.aligner.model import Aligner

_EXAMPLES, _LOOKED_AT, _MOST_WORDS = 4, 2000, 16


def page(aligner: Aligner, data: Any) -> Page:
    """Its translation table and, with pairs, some of their links."""
    table, fitting = aligner._rows(100), aligner.fitting
    said, sections = [f"It learned from {counted(int(fitting.observations), 'word')}."], []
    if len(table):
        said.append(
            f"Its commonest link joins {quoted(table['source'][0])} and {quoted(table['target'][0])}."
        )
    if data is not None:
        sides = as_sides(islice(read_pairs(data) if isinstance(data, str | PathLike) else data, _LOOKED_AT))
        pairs = [(sides[0].tokens(at), sides[1].tokens(at)) for at in range(len(sides[0]))]
        linked = sum(len({source for source, _ in links}) for links in aligner.align(pairs))
        share = percent(linked / max(len(sides[0].codes), 1))
        said.append(f"In the first {counted(len(pairs), 'pair')}, {share} of the source words get a link.")
        fitting_pairs = [pair for pair in pairs if all(0 < len(side) <= _MOST_WORDS for side in pair)]
        shown = sorted(fitting_pairs, key=lambda pair: abs(len(pair[0]) - 10))[:_EXAMPLES]
        plots = [
            Plot(
                f"pair_{at}",
                f"Example {at}",
                partial(heat_map, matrix=chances, rows=pair[0], columns=pair[1], names=("Source", "Target")),
                height=4.2,
            )
            for at, (pair, chances) in enumerate(zip(shown, aligner.probabilities(shown), strict=True), 1)
        ]
        sections = [Section("The probability of each link", plots)] if plots else []
    moved = percent(abs(1 - fitting.history[-2] / fitting.history[-1]))
    check = Check(
        "Convergence", fitting.converged, f"The last step of EM changed the log-likelihood by {moved}."
    )
    rest = [Section("Checks", [check]), Section("The numbers", [Table(table, "The commonest translations")])]
    return Page("Word alignment", aligner._headline(), said, [*sections, *rest])
