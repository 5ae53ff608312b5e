"""The page of a `CRF`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import number, percent
from markova.data.errors import InputError, counted, quoted
from markova.hmm.crf.model import CRF
from markova.reports.drawing import bar_plot, heat_map
from markova.reports.page import Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = 15


def page(crf: CRF, data: Any) -> Page:
    """What it has learned and, with a pair (features, labels), how well that holds."""
    fitting, strongest = crf.fitting, crf._strongest(100)
    said = [
        f"It learned {counted(fitting.parameters, 'weight')} "
        f"from {counted(int(fitting.observations), 'step')}."
    ]
    if len(strongest):
        feature, label, weight = strongest.row(0)
        said.append(
            f"The strongest feature is {quoted(feature)}, "
            f"{'for' if weight > 0 else 'against'} {quoted(label)}."
        )
    if data is not None:
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError("A CRF's data is a pair: (features, labels).")
        log_likelihood, found = crf.log_likelihood(*data), crf.decode(data[0])
        given, right = (
            [each for row in rows for each in row]
            for rows in ((found, data[1]) if isinstance(found, list) else ([found], [data[1]]))
        )
        share = sum(a == b for a, b in zip(given, right, strict=True)) / max(len(right), 1)
        said.insert(
            0,
            f"It labels {percent(share)} of {counted(len(right), 'step')} rightly, "
            f"with a log-likelihood of {number(log_likelihood)}.",
        )

    def moves(figure: "Figure") -> None:
        odds = np.exp(crf.transitions - crf.transitions.max(axis=1, keepdims=True, initial=-1e300))
        heat_map(figure, odds, crf.states, crf.states, probabilities=False)

    top = strongest.head(_ROWS)
    names = [f"{feature} → {label}" for feature, label, _ in top.iter_rows()]
    weights = bar_plot("weights", "The strongest weights", names, top["weight"].to_numpy())
    caption = "The factor of each move, where the best from each label is 1."
    steps = counted(len(fitting.history), "iteration")
    verdict = (
        f"The loss settled after {steps}."
        if fitting.converged
        else f"The loss was still falling after {steps}."
    )
    return Page(
        "Conditional random field",
        crf._headline(),
        said,
        [
            Section(
                "What it learned",
                [weights, Plot("transitions", "Transitions", moves, caption, weights.height)],
            ),
            Section("Checks", [Check("Convergence", fitting.converged, verdict)]),
            Section("The numbers", [Table(strongest, "The strongest weights")]),
        ],
    )
