"""The pages of rankings, attributions, and continuous and higher-order chains."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import markova as mk

ODD = ["<script>x</script>", "北京 $5 $6", "_plain"]


def panel():
    truth = mk.ContinuousChain([[0, 0.3, 0.1], [0.2, 0, 0.4], [0, 0, 0]], ODD, start=ODD[0])
    frame = (
        truth.sample(visits=[0, 1, 2, 4], count=100, seed=0).table.to_frame().with_columns(x=pl.col("id") % 2)
    )
    data = mk.read_sequences(frame, value="state", id="id", time="time", covariates="x")
    return mk.ContinuousChain.fit(data, observed="panel"), data


def memory():
    data = np.array(ODD, object)[[0, 0, 1, 2, 0, 1] * 40 + [0]]
    return mk.HigherOrderChain.fit(data, order="variable"), data


def unseen():
    frame = pl.DataFrame({"time": [0, 2], "state": ODD[:2]})
    return mk.ContinuousChain.fit(mk.read_sequences(frame, time="time"), observed="jumps"), None


def credit():
    return mk.attribution([ODD[:1], ODD[:2], ODD[1:2], ODD[:1]], [1, 1, 0, 0], values=[2, 6, 0, 0])


@pytest.mark.parametrize(
    ("make", "sentence"),
    [
        (lambda: (mk.pagerank([ODD[:2]]), None), "ranks first with 64.9%"),
        (lambda: (mk.pagerank([(ODD[0], n) for n in range(300)], teleport=ODD[0]), None), "300 dead ends"),
        (lambda: (mk.pagerank({ODD[0]: []}), None), "the same score"),
        (lambda: (credit(), None), "Without it, 75% of all conversions"),
        (lambda: (credit().head(1), None), "earns the most: 1.2 "),
        (memory, "Memory matters most"),
        (lambda: (mk.HigherOrderChain({(): {ODD[0]: 1}}), None), "does not help"),
        (panel, "dots the data"),
        (unseen, "never shows what follows"),
        (lambda: (mk.ContinuousChain([[0, 2], [1, 0]], ODD[:2]), None), "(66.7%)"),
        (
            lambda: (mk.ContinuousChain(sparse.eye_array(3000, k=1), [*ODD, *range(2997)]), None),
            "longest stays",
        ),
    ],
)
def test_a_page_gives_its_finding_and_keeps_labels_as_text(tmp_path, make, sentence):
    subject, data = make()
    mk.report(subject, tmp_path / "page.html", data=data)
    text = (tmp_path / "page.html").read_text("utf-8")
    assert sentence in text
    assert "<script>" not in text
    assert "&lt;script&gt;" in text
