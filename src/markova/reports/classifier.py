"""The page of a `SequenceClassifier`, and the confusion matrix."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from markova.data.display import frame_of, percent
from markova.data.errors import InputError, counted, quoted
from markova.hmm.classifier import SequenceClassifier, _encoded
from markova.hmm.emissions import Categorical
from markova.reports.drawing import INK, bar_plot, colour, heat_map, short
from markova.reports.page import Block, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_SHOWN = 12  # classes in a picture
_MOST_NUMBERED = 16


def confusion_plot(
    pairs: Mapping[tuple[Any, Any], int], known: Iterable[Any], names: tuple[str, str]
) -> Plot:
    """How often each right label, down the side, got each answer. None stands for nothing."""
    sides = [
        list(dict.fromkeys([*(known := list(known)), *(pair[side] for pair in pairs)])) for side in (0, 1)
    ]
    rows, columns = ({label: at for at, label in enumerate(side)} for side in sides)
    counts = np.zeros((len(rows), len(columns)))
    for (right, given), times in pairs.items():
        counts[rows[right], columns[given]] = times

    def draw(figure: "Figure") -> None:
        down, across = (["(nothing)" if label is None else label for label in side] for side in sides)
        heat_map(figure, counts, down, across, names, probabilities=False)
        if (
            len(figure.axes) > 1 and max(counts.shape) <= _MOST_NUMBERED
        ):  # single errors are what matters here
            for row, column in np.argwhere(counts):
                ink = "white" if counts[row, column] > 0.3 * counts.max() else INK
                figure.axes[0].text(
                    column, row, f"{counts[row, column]:.0f}", ha="center", va="center", color=ink, size=8
                )

    return Plot("confusion", "Confusion matrix", draw, "Counts off the diagonal are errors.", 4.4)


def page(classifier: SequenceClassifier, data: Any) -> Page:
    """Its classes' models and, with a pair (sequences, labels), its mistakes."""
    summary = classifier.summary()
    name, share = summary.sort("share", descending=True, maintain_order=True).row(0)[:2]
    said = [f"The commonest class in training is {quoted(name)}, with {percent(share)} of the sequences."]
    blocks: list[Block] = [Table(summary)]
    if not isinstance(classifier.models_[0].emissions, Categorical):
        blocks.insert(0, _means_plot(classifier))
    sections = [Section("The classes", blocks)]
    if data is not None:
        if not (isinstance(data, tuple) and len(data) == 2):
            raise InputError("A classifier's report takes data=(sequences, labels).")
        given = classifier.predict(data[0]).tolist()
        codes, found = _encoded(data[1], len(given))
        pairs = Counter(zip(found.take(codes).tolist(), given, strict=True))
        wrong = Counter({pair: times for pair, times in pairs.items() if pair[0] != pair[1]})
        said[:0] = [
            f"It gets {percent(1 - wrong.total() / len(given))} of {counted(len(given), 'sequence')} right."
        ] + [
            f"Its commonest mistake is {quoted(answer)} for {quoted(right)}, {counted(times, 'time')}."
            for (right, answer), times in wrong.most_common(1)
        ]
        sizes = np.bincount(codes)
        recall = np.array([pairs[label, label] for label in found]) / sizes
        worst = np.argsort(recall, kind="stable")[:_MOST_SHOWN]
        errors: list[Block] = [
            confusion_plot(pairs, classifier.classes_.tolist(), ("Right", "Given")),
            bar_plot(
                "errors",
                "The share of each class that it gets wrong",
                found.take(worst),
                1 - recall[worst],
                shares=True,
            ),
            Table(frame_of({"class": found.values, "sequences": sizes, "recall": recall}), "By class"),
        ]
        sections.insert(0, Section("Its errors", errors))
    return Page("Sequence classifier", classifier._headline(), said, sections)


def _means_plot(classifier: SequenceClassifier) -> Plot:
    shown = list(zip(classifier.classes_[:_MOST_SHOWN].tolist(), classifier.models_, strict=False))
    flat = shown[0][1].emissions.width == 1 + classifier._extends
    across = min(len(shown), 4)
    down = -(-len(shown) // across)

    def draw(figure: "Figure") -> None:
        grid = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
        for at, (axes, (label, model)) in enumerate(zip(grid, shown, strict=False)):
            ordered = classifier.topology == "left-to-right"
            firsts = np.flatnonzero(model.start) if ordered else np.zeros(1, int)
            shares = model.start[firsts] / model.start[firsts].max() if ordered else [1]
            for means, share in zip(np.split(model.emissions.expected(), firsts[1:]), shares, strict=True):
                x, y = (np.arange(len(means)), means[:, 0]) if flat else means.T[:2]
                axes.plot(x, y, "-" if ordered else "o", color=colour(at), alpha=0.1 + 0.9 * share**2)
                axes.plot(x[0], y[0], "o", color=colour(at), markersize=4, alpha=0.1 + 0.9 * share**2)
            axes.set_title(short(label, 12), size=10)
            axes.locator_params(nbins=2)
        for axes in grid[len(shown) :]:
            axes.set_visible(False)

    what = "by state" if flat else "in the first two columns"
    return Plot(
        "means",
        "Each class's states",
        draw,
        f"Their means {what}. A line is a branch, which begins at its dot and is fainter if it is rarer.",
        0.8 + 1.3 * down,
    )
