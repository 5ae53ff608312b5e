"""A grid as plain arrays, for the algorithms that gain from its shape."""

from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.graphical.graph import FactorGraph


class Lattice(NamedTuple):
    """An edge adds its weight times pairwise[a, b], where a is the label above or to the left."""

    unary: Floats  # (rows, columns, labels)
    pairwise: Floats
    weights: Floats  # (2, rows, columns): of each pixel's edges down and to the right. Empty if all are 1

    @property
    def is_mild(self) -> bool:
        """Whether all edges are alike, and products of four of their weights cannot underflow."""
        return not self.weights.size and bool(self.pairwise.min() > self.pairwise.max() - 100)

    def log_weight(self, labels: Integers) -> float:
        """The logarithm of the weight of a (rows, columns) labelling."""
        down, right = self.pairwise[labels[:-1], labels[1:]], self.pairwise[labels[:, :-1], labels[:, 1:]]
        if self.weights.size:
            down, right = down * self.weights[0, :-1], right * self.weights[1, :, :-1]
        return float(np.take_along_axis(self.unary, labels[..., None], 2).sum() + down.sum() + right.sum())

    def as_graph(self) -> FactorGraph:
        """The same as a factor graph, with the pixels numbered row by row."""
        rows, columns, labels = self.unary.shape
        pixels = np.arange(rows * columns).reshape(rows, columns)
        ends = ((pixels[:-1], pixels[1:]), (pixels[:, :-1], pixels[:, 1:]))
        scopes = np.concatenate([np.stack(pair, axis=-1).ravel() for pair in ends])
        edges = len(scopes) // 2
        weights = self.weights
        return FactorGraph(
            sizes=np.full(pixels.size, labels),
            firsts=labels * np.arange(pixels.size + 1),
            unary=self.unary.ravel(),
            starts=2 * np.arange(edges + 1),
            scopes=scopes,
            strides=np.tile([labels, 1], edges),
            offsets=np.zeros(edges, np.int64),
            powers=np.append(weights[0, :-1], weights[1, :, :-1]) if weights.size else np.ones(edges),
            logs=self.pairwise.ravel(),
        )


def planes(unary: Floats) -> tuple[Floats, Floats]:
    """Weights shaped (rows, labels, columns) with a peak of 1 at each pixel, and the peaks' logarithms."""
    weights = unary.transpose(0, 2, 1).copy()
    peaks = weights.max(axis=1, keepdims=True)
    weights -= peaks
    return np.exp(weights, out=weights), peaks
