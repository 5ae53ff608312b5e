"""One class's HMM: an even cut or clusters to begin with, and then mixtures that grow by splitting."""

from functools import partial
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.data.fitting import Fitting
from markova.hmm import em
from markova.hmm.clusters import k_means, standardised
from markova.hmm.emissions import Emissions, GaussianMixture
from markova.hmm.emissions.spread import Spread
from markova.hmm.emissions.stacking import taken
from markova.hmm.learning import free_parameters
from markova.hmm.moves import Constant
from markova.hmm.observed import Observed
from markova.hmm.parameters import Parameters
from markova.hmm.plan import Plan

_STEPS_EACH = 10  # that a component needs on average, besides one for each column
_GAIN = 1e-3  # a step, below which EM stops; classes are told apart long before it converges
_SHARE = 0.02  # of each state's first guess that goes to the others
_IMAGINED = 0.1  # observations in each state, and moves of each kind, so that none is impossible


class Recipe(NamedTuple):
    """What all classes have in common."""

    template: Emissions  # with one component, if it is a mixture
    floors: Floats  # the least variances. They are the same in all classes, or the narrowest could win
    ordered: bool
    branches: int
    components: int
    iterations: int


def trained(recipe: Recipe, data: Observed, generator: np.random.Generator) -> tuple[Parameters, Fitting]:
    """The model of one class. It gets fewer components if its data cannot support them all."""
    x, length = data.x(), len(recipe.template)
    points = standardised(recipe.template.profile(x))
    room = data.steps // (length * (_STEPS_EACH + recipe.template.width))  # for so many Gaussians a state
    if recipe.ordered:
        styles = _styles(points, data.offsets, length, max(min(recipe.branches, room), 1), generator)
        guess = _in_turn(data.offsets, length) + length * np.repeat(styles, np.diff(data.offsets))
        start = np.kron(np.bincount(styles) / len(styles), np.eye(length)[0])
        branch = np.eye(length) + np.eye(length, k=1) + 0.1 * np.eye(length, k=2)
        allowed = np.kron(np.eye(styles.max() + 1), branch)
    else:
        guess, start, allowed = (
            k_means(points, length, generator),
            np.full(length, 1 / length),
            np.ones((length, length)),
        )
    states = len(start)
    emissions = taken(recipe.template, np.arange(states) % length)
    emissions = emissions.above(recipe.floors) if isinstance(emissions, Spread) else emissions.guarded(x)
    weights = (np.eye(states) * (1 - _SHARE) + _SHARE / states)[guess]
    moves = Constant.of(allowed / allowed.sum(axis=1, keepdims=True))
    parameters = Parameters(start, moves, emissions.updated(emissions.gathered(x, weights)))
    plan = Plan(
        "free", True, np.where(start > 0, _IMAGINED, 0.0), _IMAGINED * allowed, _imagined(emissions, x)
    )
    most = min(recipe.components, room * length // states)
    size, history = 1, tuple[float, ...]()
    while True:
        with data.possible():
            run = em.iterate(
                parameters, partial(em.expect, data), plan, recipe.iterations, _GAIN * data.steps
            )
        parameters, history = run.parameters, history + run.history
        if size >= most or not isinstance(parameters.emissions, GaussianMixture):
            break
        size = min(2 * size, most)
        parameters = parameters._replace(emissions=parameters.emissions.split(size))
    free = free_parameters(parameters, plan)
    return parameters, Fitting(run.log_likelihood, data.scored(emissions), free, bool(run.converged), history)


def with_deltas(x: Floats, offsets: Integers) -> Floats:
    """Each step beside its change from the step before, which is 0 at the start of a sequence."""
    changes = np.diff(x, axis=0, prepend=x[:1])
    firsts = offsets[:-1][np.diff(offsets) > 0]
    changes[firsts] = np.where(np.isnan(x[firsts]), np.nan, 0)
    return np.hstack([x, changes])


def _styles(
    points: Floats, offsets: Integers, length: int, count: int, generator: np.random.Generator
) -> Integers:
    """Each sequence's branch: its cluster, by `length` evenly spaced steps. No branch is empty."""
    steps = offsets[:-1, None] + (np.diff(offsets)[:, None] * (np.arange(length) + 0.5) / length).astype(
        np.int64
    )
    clusters = k_means(points[steps].reshape(len(steps), -1), min(count, len(steps)), generator, rounds=10)
    return np.unique(clusters, return_inverse=True)[1]


def _in_turn(offsets: Integers, states: int) -> Integers:
    lengths = np.diff(offsets)
    places = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    return np.minimum(places * states // np.repeat(lengths, lengths), 2 * places)


def _imagined(emissions: Emissions, x: Floats) -> tuple[Floats, Floats] | None:
    """Floors keep a Gaussian wide enough. Other families get a little data that is like the class's own."""
    if isinstance(emissions, Spread):
        return None
    rows, weights = emissions.pseudo_observations(x)
    return rows, np.outer(weights, np.full(len(emissions), _IMAGINED))
