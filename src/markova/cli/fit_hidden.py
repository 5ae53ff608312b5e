"""`markova fit --hidden`."""

from typing import TYPE_CHECKING, Any, ClassVar, Literal

from markova.cli.answer import Answer
from markova.cli.cluster import checkable, unchecked
from markova.cli.decode import decoded_rows
from markova.cli.options import Common, count_or_auto, items, options
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    from markova.data.sequences import Sequences
    from markova.reports.hmm_analysis import Analysis


@options("Hidden Markov model")
class Hidden:
    """The options of this kind of model. The first chooses it."""

    takes: ClassVar[tuple[str, ...]] = ("states", "prior", "seed")  # the fields of Common that it understands

    hidden: str | None = None
    """The number of hidden states, or auto to choose it by BIC."""
    emissions: tuple[str, ...] = ()
    """categorical, bernoulli, poisson, negative-binomial, gaussian, gaussian-mixture, student-t, gamma,
    von-mises, regression or autoregression; or one for each column, as a,b. By default the data decides."""
    covariance: Literal["spherical", "diagonal", "full", "tied"] | None = None
    """The form of the covariances of several columns."""
    components: int | None = None
    """The number of Gaussians in each state's mixture."""
    lags: int | None = None
    """The number of earlier steps in an autoregression."""
    switching: tuple[str, ...] = ()
    """What differs between a regression's states: intercepts, coefficients, lags, covariances."""
    start: Literal["even", "free", "stationary"] | None = None
    """The law of the first state. By default it is learnt from many sequences, and even for one."""
    left_to_right: bool = False
    """Pass through the states in order, and never go back."""
    labels: str | None = None
    """A column with the state where it is known, and empty elsewhere."""
    restarts: int | None = None
    """How many starts to try."""
    iterations: int | None = None
    """The most steps of EM; 1,000 by default."""

    def fit(self, data: "Sequences", common: Common) -> Answer:
        """Fit and analyse the model."""
        from markova.hmm.model import HMM
        from markova.reports.hmm_analysis import Analysis

        states, names, kinds = (
            count_or_auto(self.hidden or "", "--hidden"),
            items(common.states),
            items(self.emissions),
        )
        if names and states not in ("auto", len(names)):
            raise InputError(
                f"--hidden {states} does not match the {counted(len(names), 'name')} in --states."
            )
        given: dict[str, Any] = {
            "states": names or states,
            "emissions": kinds[0] if len(kinds) == 1 else kinds or None,
            "covariance": self.covariance,
            "components": self.components,
            "order": self.lags,
            "switching": items(self.switching) or None,
            "start": self.start,
            "allowed": "left-to-right" if self.left_to_right else None,
            "labels": None if self.labels is None else _labels(data, self.labels),
            "prior": common.prior,
            "restarts": self.restarts,
            "iterations": self.iterations,
            "seed": common.seed,
        }
        model = HMM.fit(data, **{name: value for name, value in given.items() if value is not None})
        return _answer(Analysis(model, checkable(data)), data)


def _labels(data: "Sequences", name: str) -> "Sequences":
    from markova.data.sequences import Sequences

    if data.table is None or data.width is not None:
        raise InputError("--labels needs a table with a row a step.")
    column = data.table.column(name)
    return Sequences((column if data.places is None else column.take(data.places),), data.offsets)


def _answer(analysis: "Analysis", data: "Sequences") -> Answer:
    from markova.chain.matrix_files import square_frame
    from markova.data.matrices import dense

    model = analysis.model
    assert model.fitting is not None
    tables = {
        "States": analysis.table(),
        "Transitions": square_frame(dense(model.transitions), model.states, model.states),
    }
    tables |= {
        f"Effect of {name} on the log odds": square_frame(own, model.states, model.states)
        for name, own in model.effects.items()
    }
    tables |= {} if model.selection is None else {"Models compared": model.selection}

    def json() -> dict[str, Any]:
        assert model.fitting is not None
        symbols = {"symbols": model.emissions.symbols} if hasattr(model.emissions, "symbols") else {}
        emissions = {"family": model.emissions.name, **model.emissions.parameters, **symbols}
        found = {
            "states": model.states,
            "start": model.start,
            "transitions": model.transitions,
            "emissions": emissions,
        }
        chain = model.chain()
        found["stationary"] = chain.stationary() if len(chain.closed_classes) == 1 else None
        driven = {"effects": model.effects, "centre": model.centre} if model.effects else {}
        return found | driven | model.fitting.figures() | {"selection": model.selection}

    return Answer(
        headline=model._headline(),
        findings=[*analysis.findings(), *unchecked(data)],
        tables=tables,
        json=json,
        rows=lambda: decoded_rows(analysis if analysis.data else type(analysis)(model, data)),
        model=model,
        page=lambda: _page(analysis),
    )


def _page(analysis: "Analysis") -> Any:
    from markova.reports.hmm import analysis_page

    return analysis_page(analysis)
