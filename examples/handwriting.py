"""Classify handwritten digits from the strokes of the pen.

    python examples/handwriting.py [FOLDER]            digits that this script writes itself
    python examples/handwriting.py FOLDER TRAIN TEST   files in UNIPEN's format, such as UCI's pen digits

It writes handwriting.html to the folder.
"""

import lzma
import sys
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

import markova as mk

POINTS = 16

# Each digit's styles, as strokes through points "xy" of a 10 by 10 grid.
STYLES = {
    "0": ["59 16 12 50 82 87 59", "59 87 82 50 12 16 59"],
    "1": ["59 55 50", "26 59 55 50"],
    "2": ["17 49 77 43 10 40 80"],
    "3": ["18 59 77 45 73 50 11"],
    "4": ["39 13 83, 67 60", "60 69 13 83"],
    "5": ["29 25 65 72 40 11, 29 89", "89 29 25 65 72 40 11"],
    "6": ["79 25 21 50 72 54 22"],
    "7": ["19 89 30", "19 89 30, 35 75"],
    "8": ["78 49 27 73 40 22 78"],
    "9": ["78 49 17 45 78 73 50"],
}


def features(strokes):
    """Evenly spaced points along the pen's way, in a unit square, each with the share of the way so far."""
    path = np.vstack(strokes).astype(float)
    sides = np.ptp(path, axis=0)
    path = (path - path.min(axis=0) - sides / 2) / np.maximum(sides, max(sides.max() / 3, 1e-9))
    travelled = np.append(0, np.cumsum(np.hypot(*np.diff(path, axis=0).T)))
    marks = np.linspace(0, travelled[-1], POINTS)
    points = np.column_stack([np.interp(marks, travelled, column) for column in path.T])
    return np.column_stack([points, np.linspace(0, 1, POINTS)])


def read_unipen(path):
    """The strokes and the label of each `.SEGMENT`."""
    digits, labels = [], []
    with (lzma.open if Path(path).suffix == ".xz" else open)(path, "rt") as lines:
        for line in lines:
            if line.startswith(".SEGMENT"):
                digits.append([])
                labels.append(line.split('"')[1])
            elif line.startswith(".PEN_DOWN"):
                digits[-1].append([])
            elif line.strip() and not line.startswith("."):
                digits[-1][-1].append([float(number) for number in line.split()[:2]])
    return [[stroke for stroke in strokes if stroke] for strokes in digits], labels


def written(count, seed):
    """Digits in an unsteady, slanted hand."""
    generator = np.random.default_rng(seed)
    digits, labels = [], generator.choice(list(STYLES), count).tolist()
    for label in labels:
        slant, strokes = np.eye(2) + generator.normal(0, 0.15, (2, 2)), []
        for stroke in generator.choice(STYLES[label]).split(","):
            knots = np.array([[int(x), int(y)] for x, y in stroke.split()], float)
            knots += generator.normal(0, 0.8, knots.shape)
            curve = make_interp_spline(np.linspace(0, 1, len(knots)), knots, k=min(2, len(knots) - 1))
            strokes.append(curve(np.linspace(0, 1, generator.integers(15, 40))) @ slant)
        digits.append(strokes)
    return digits, labels


def classifier():
    return mk.SequenceClassifier(states=10, components=1)


def main(folder=".", train=None, test=None):
    digits, labels = read_unipen(train) if train else written(1500, seed=0)
    others, answers = read_unipen(test) if test else written(500, seed=1)
    model, unseen = classifier().fit(list(map(features, digits)), labels), list(map(features, others))
    right = model.score(unseen, answers)
    print(f"Trained on {len(digits):,} digits, it reads {right:.1%} of {len(others):,} others.")
    mk.report(model, page := Path(folder) / "handwriting.html", data=(unseen, answers))
    print(f"Wrote {page}")


if __name__ == "__main__":
    main(*sys.argv[1:])
