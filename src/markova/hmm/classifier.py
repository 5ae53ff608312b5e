"""`SequenceClassifier`: one HMM for each class, as an estimator that scikit-learn can use."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import special

from markova.data.arrays import Array, Floats, Seed, as_count, as_floats, as_generator, is_frame, untensored
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels
from markova.data.matrices import check_dense_size
from markova.data.model import Model
from markova.data.parallel import map_parts
from markova.data.progress import progress
from markova.data.sequences import Sequences
from markova.engines.trellis import log_totals
from markova.hmm.classifier_training import Recipe, trained, with_deltas
from markova.hmm.emissions import Categorical, Emissions, GaussianMixture, families
from markova.hmm.emissions.spread import variance_floors
from markova.hmm.learning import learnable
from markova.hmm.model import HMM
from markova.hmm.observed import Observed, column_names, in_order

if TYPE_CHECKING:
    import polars as pl

_TOPOLOGIES = ("left-to-right", "full")
_SETTINGS = (
    "states",
    "branches",
    "components",
    "topology",
    "covariance",
    "deltas",
    "floor",
    "emissions",
    "iterations",
    "seed",
)
_MOST_CORRELATED = 16  # columns, for covariance="auto"


class SequenceClassifier(Model):
    """Classifies whole sequences by Bayes' rule, with an HMM for each class (Rabiner, 1989).

    Args:
        states: How many each class's model has, in each branch.
        branches: The most left-to-right chains side by side, for a class's styles, such as ways to write a 7.
        components: The most Gaussians in each state. A class with little data gets fewer of both.
        topology: "left-to-right", where a state stays, goes on or skips one; or "full".
        covariance: "full", "diagonal" or "spherical". "auto" is full for up to 16 columns, deltas included.
        deltas: Whether Gaussians see each step's change from the one before as well.
        floor: The least variance of a Gaussian in any direction, as a share of each column's variance.
        emissions: "auto" is categorical for text and Gaussian mixtures for numbers; or a family's name.
        iterations: The most steps of EM for each size of mixture.
        seed: Of the clusters that training starts from.

    Sequences are a list, `Sequences`, or an array with one along its first axis. After `fit` it has
    `classes_`, their shares `priors_`, and their HMMs `models_`.
    """

    kind = "SequenceClassifier"

    def __init__(
        self,
        states: int = 5,
        *,
        branches: int = 8,
        components: int = 2,
        topology: str = "left-to-right",
        covariance: str = "auto",
        deltas: bool = True,
        floor: float = 0.04,
        emissions: Any = "auto",
        iterations: int = 10,
        seed: Seed = 0,
    ) -> None:
        self.states, self.branches, self.components, self.topology = states, branches, components, topology
        self.covariance, self.deltas, self.floor = covariance, deltas, floor
        self.emissions, self.iterations, self.seed = emissions, iterations, seed

    def fit(self, sequences: Any, labels: Any) -> Self:
        """Train the classes' models, in parallel. `labels` has one for each sequence."""
        given = _as_sequences(sequences)
        codes, found = _encoded(labels, len(given))
        if self.topology not in _TOPOLOGIES:
            raise InputError(f"topology must be one of {listed(_TOPOLOGIES)}, not {quoted(self.topology)}.")
        if not given.steps:
            raise InputError("There is nothing to learn from: the sequences are empty.")
        numeric = all(column.kind != "text" for column in given.columns)
        kind = self.emissions if self.emissions != "auto" else "gaussian" if numeric else "categorical"
        mixed = isinstance(kind, str) and families.family_of(kind).__name__.startswith("Gaussian")
        data = _extended(given, mixed and bool(self.deltas))
        template = self._template(data, GaussianMixture if mixed else kind)
        observed = learnable(data, template, ())
        counts = [as_count(getattr(self, name), name, 1) for name in ("branches", "components", "iterations")]
        recipe = Recipe(template, self._floors(observed.values), self.topology == "left-to-right", *counts)
        streams = as_generator(self.seed).spawn(len(found))

        def train(code: int) -> HMM:
            members = np.flatnonzero((codes == code) & (data.lengths > 0))
            own = observed.excerpt(data.offsets[members], data.offsets[members + 1])
            if not own.steps or not own.scored(template):
                raise InputError(f"The class {quoted(found[code])} has only empty sequences.")
            (start, moves, emissions), fitting = trained(recipe, own, streams[code])
            model = HMM(start, moves.matrix(), emissions)
            model._fitting = fitting
            advance()
            return model

        with progress("Training", len(found)) as advance:
            models = map_parts(train, range(len(found)))
        priors = np.bincount(codes, given.weights)
        return self._set(found, priors / priors.sum(), models, data is not given, column_names(given))

    def log_likelihoods(self, sequences: Any) -> Floats:
        """Each sequence's log probability in each class's model: (sequences, classes)."""
        self._check_fitted()
        emissions = self.models_[0].emissions
        given = in_order(_as_sequences(sequences), self._columns)
        width = emissions.width // (1 + self._extends)
        if given.steps and len(given.columns) != width:
            raise InputError(
                f"It was fitted to {counted(width, 'column')}, but the data has {len(given.columns)}."
            )
        observed = Observed.of(_extended(given, self._extends), emissions)
        return np.column_stack(
            map_parts(lambda model: log_totals(model._parameters.trellis(observed)), self.models_)
        )

    def predict_log_proba(self, sequences: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        joint = self.log_likelihoods(sequences) + np.log(self.priors_)
        if (lost := np.flatnonzero(~np.isfinite(joint.max(axis=1)))).size:
            raise InputError(f"No class's model can emit sequence {lost[0]}.")
        return special.log_softmax(joint, axis=1)

    def predict_proba(self, sequences: Any) -> Floats:
        """Each class's probability, in the order of `classes_`. It errs towards certainty."""
        return np.exp(self.predict_log_proba(sequences))

    def predict(self, sequences: Any) -> Array:
        """The most probable class of each sequence."""
        best = self.predict_log_proba(sequences).argmax(axis=1)
        return self.classes_[best]

    def score(self, sequences: Any, labels: Any) -> float:
        """The share of the sequences that it classifies rightly."""
        given = self.predict(sequences)
        codes, found = _encoded(labels, len(given))
        return float(
            np.mean(Labels(self.classes_).find(found)[codes] == Labels(self.classes_).indices(list(given)))
        )

    def summary(self) -> "pl.DataFrame":
        """A row a class: its share of the sequences, and its model's size and fit."""
        self._check_fitted()
        fits = [model.fitting for model in self.models_ if model.fitting]
        columns = {"class": self.classes_, "share": self.priors_}
        columns["states"] = np.array([len(model.states) for model in self.models_])
        if isinstance(self.models_[0].emissions, GaussianMixture):
            columns["components"] = np.array([model.emissions.weights.shape[1] for model in self.models_])
        columns["steps"] = np.array([fit.observations for fit in fits])
        return frame_of(
            columns | {"log_likelihood_a_step": [fit.log_likelihood / fit.observations for fit in fits]}
        )

    # What scikit-learn calls

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings, by name."""
        return {name: getattr(self, name) for name in _SETTINGS}

    def set_params(self, **settings: Any) -> Self:
        """Change settings for the next `fit`."""
        if unknown := settings.keys() - set(_SETTINGS):
            raise InputError(f"Unknown setting {listed(unknown)}. Choose from {listed(_SETTINGS, most=20)}.")
        vars(self).update(settings)
        return self

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)  # unlike other models, an estimator changes in place

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "models_")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        inputs = InputTags(three_d_array=True, allow_nan=True)
        return Tags(
            "classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs
        )

    def __repr__(self) -> str:
        defaults = SequenceClassifier().get_params()
        changed = (
            f"{name}={value!r}" for name, value in self.get_params().items() if value != defaults[name]
        )
        return f"SequenceClassifier({', '.join(changed)})"

    def _repr_html_(self) -> str:
        return (
            super()._repr_html_()
            if self.__sklearn_is_fitted__()
            else "<p>SequenceClassifier, not yet fitted</p>"
        )

    def _template(self, data: Sequences, kind: Any) -> Emissions:
        states, width, covariance = as_count(self.states, "states", 1), len(data.columns), self.covariance
        check_dense_size(states, states * width, "So many states")
        if covariance == "auto":
            covariance = "full" if width <= min(_MOST_CORRELATED, data.steps - 1) else "diagonal"
        template = families.template(kind, data, states, {"components": 1, "covariance": covariance})
        if template.memory or template.covariates:
            raise InputError("A classifier's emissions cannot read covariates or earlier steps.")
        return template

    def _floors(self, x: Floats) -> Floats:
        if not (isinstance(self.floor, Real) and 0 <= float(self.floor) < np.inf):
            raise InputError(f"floor must be a number of 0 or more, not {quoted(self.floor)}.")
        variances = np.ma.masked_invalid(x).var(axis=0).filled(0)
        return np.maximum(variance_floors(x), self.floor * variances)

    def _set(
        self, classes: Labels, priors: Floats, models: list[HMM], extends: bool, columns: tuple[str, ...]
    ) -> Self:
        # scikit-learn's metrics want a plain type, and expect its own order of the classes.
        plain = len(set(map(type, classes))) == 1 and isinstance(classes[0], str | int | float)
        values = np.array(list(classes)) if plain else classes.values
        order = np.argsort(values) if plain else np.arange(len(values))
        self.classes_, self.priors_, self.models_ = values[order], priors[order], [models[at] for at in order]
        self._extends, self._columns = extends, columns
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise InputError("This SequenceClassifier is not fitted yet. Call fit(sequences, labels) first.")

    def _parts(self) -> dict[str, Any]:
        self._check_fitted()
        settings = self.get_params() | ({"seed": None} if isinstance(self.seed, np.random.Generator) else {})
        fitted = {"classes": Labels(self.classes_), "priors": self.priors_, "models": self.models_}
        return fitted | {"settings": settings, "extends": self._extends, "columns": self._columns}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        models, priors = list(parts["models"]), as_floats(parts["priors"], "priors")
        forms = {
            (type(own), own.width, tuple(own.labels) if isinstance(own, Categorical) else ())
            for own in (model.emissions for model in models)
        }
        whole = all(isinstance(model, HMM) and model.fitting and not model.effects for model in models)
        if len(forms) != 1 or not whole or priors.shape != (len(models),):
            raise InputError("its models do not match")
        classes, columns = Labels.of(parts["classes"], len(models)), tuple(map(str, parts["columns"]))
        return cls(**parts["settings"])._set(classes, priors, models, bool(parts["extends"]), columns)

    def _headline(self) -> str:
        self._check_fitted()
        model = self.models_[0]
        return (
            f"SequenceClassifier with {counted(len(self.classes_), 'class', 'classes')}, each an HMM with "
            f"{model.emissions.name} emissions"
        )


def _as_sequences(given: Any) -> Sequences:
    """Many sequences. As in scikit-learn, each row of an array or a frame is one."""
    if isinstance(given, Sequences):
        return given
    given = np.asarray(given) if is_frame(given) else untensored(given)
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(f"The sequences must be a list, not {quoted(given)}.")
    parts: list[Any] = [list(part) if isinstance(part, str) else part for part in given]
    if (lone := next((at for at, part in enumerate(parts) if not np.iterable(part)), None)) is not None:
        raise InputError(
            f"Item {lone} is {quoted(parts[lone])}, not a sequence. To classify one, pass [sequence]."
        )
    return Sequences._joined(parts, single=False)


def _extended(data: Sequences, extends: bool) -> Sequences:
    if not (extends and data.steps):
        return data
    x = data.numbers()
    wide = Sequences.of(with_deltas(x, data.offsets))
    columns = data.columns + tuple(replace(column, where=data.where) for column in wide.columns[x.shape[1] :])
    return replace(data, columns=columns, _block=wide.numbers())


def _encoded(labels: Any, count: int) -> tuple[Array, Labels]:
    labels = untensored(labels)
    given = Sequences.of(np.fromiter(labels, object) if isinstance(labels, list | tuple) else labels)
    if given.steps != count or not count:
        raise InputError(f"There are {counted(count, 'sequence')} and {counted(given.steps, 'label')}.")
    codes, found = given.encode(noun="class")
    if (codes < 0).any():
        raise InputError(f"Sequence {codes.argmin()} has no label.")
    return codes, found
