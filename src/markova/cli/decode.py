"""`markova decode`: the hidden states of a file's sequences, by a saved model."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from markova.cli.answer import Answer, with_columns
from markova.cli.cluster import Cluster
from markova.cli.options import Columns, File, Outputs
from markova.data.errors import InputError, counted

if TYPE_CHECKING:
    import polars as pl

    from markova.reports.hmm_analysis import Analysis

_MOST_PROBABILITIES = 20  # with more states, --output has only the decoded state's


def decode(
    model: File,
    file: File,
    /,
    *,
    columns: Columns = Columns(),
    cluster: Cluster = Cluster(),
    outputs: Outputs = Outputs(),
) -> Answer:
    """Find the most probable hidden state of each step, and how probable it is.

    Args:
        model: A hidden Markov model, as `markova fit --hidden K --save MODEL` writes it.
        file: The data. Its columns are by default those that the model was fitted to.
    """
    import numpy as np

    from markova.data.display import number
    from markova.data.files import is_saved_model
    from markova.engines.trellis import smoothed
    from markova.hmm.model import HMM
    from markova.loading import load
    from markova.reports.hmm_analysis import Analysis

    if not is_saved_model(model) and str(file) != "-" and is_saved_model(file):
        model, file = file, model
    hmm = load(model)
    if not isinstance(hmm, HMM):
        raise InputError(
            f"{model.name} holds a {type(hmm).__name__}, which has no hidden states. Fit with --hidden."
        )
    needed = columns.covariates or (*dict.fromkeys([*hmm.effects, *hmm.emissions.covariates]),)
    columns = replace(columns, covariates=needed)
    try:
        named = columns if columns.value or columns.steps else replace(columns, value=hmm.columns)
        data = cluster.sequences(named, file)
    except InputError as error:
        if columns.value or len(hmm.columns) != 1 or str(file) == "-":
            raise
        try:  # a file with one column needs no name for it
            data = cluster.sequences(columns, file)
        except InputError:
            raise error from None
    analysis = Analysis(hmm, data)
    if cluster.scheduler is not None:
        path, posterior = (hmm._each_step(data, None, find) for find in (_best_path, smoothed))
        analysis.path, analysis.posterior = (
            own if data.single else np.concatenate(own) for own in (path, posterior)
        )
    stays, log_likelihood = _stays(analysis), hmm.log_likelihood(data)

    def json() -> dict[str, Any]:
        found = {
            "path": data.split(hmm.states[analysis.path]),
            "probabilities": data.split(analysis.posterior),
        }
        ids = {} if data.ids is None else {"ids": data.ids}
        return {"states": hmm.states, **ids, **found, "log_likelihood": log_likelihood}

    return Answer(
        headline=f"{counted(data.steps, 'step')} in {counted(len(data), 'sequence')}; "
        f"log-likelihood {number(log_likelihood, 7)}",
        findings=analysis.about_states(),
        tables={"Stays on the best path": stays},
        json=json,
        rows=lambda: decoded_rows(analysis),
        model=hmm,
        data=data,
    )


def _best_path(problem: Any) -> Any:
    from markova.engines.trellis import best_paths

    return best_paths(problem)[0]


def decoded_rows(analysis: "Analysis") -> "pl.DataFrame":
    """The input's rows, each with its state on the best path, that state's probability, and every state's."""
    import numpy as np

    assert analysis.data is not None
    states, path, posterior = analysis.model.states, analysis.path, analysis.posterior
    results = {"state": states[path], "probability": posterior[np.arange(len(path)), path]}
    if len(states) <= _MOST_PROBABILITIES:
        results |= {f"probability_{state}": posterior[:, at] for at, state in enumerate(states)}
    return with_columns(analysis.data, results)


def _stays(analysis: "Analysis") -> "pl.DataFrame":
    import numpy as np

    from markova.data.display import frame_of

    data, (firsts, lengths) = analysis.data, analysis.stays
    assert data is not None
    owners = np.searchsorted(data.offsets, firsts, "right") - 1
    table: dict[str, Any] = (
        {"id": owners + 1 if data.ids is None else data.ids[owners]} if len(data) > 1 else {}
    )
    for name, steps in (("from", firsts), ("to", firsts + lengths - 1)):
        table[name] = steps - data.offsets[owners] + 1 if data.times is None else _plain(data.times[steps])
    chances = np.add.reduceat(analysis.posterior[np.arange(data.steps), analysis.path], firsts) / lengths
    return frame_of(
        table
        | {"steps": lengths, "state": analysis.model.states[analysis.path[firsts]], "probability": chances}
    )


def _plain(times: Any) -> Any:
    """Years without a thousands separator, and dates without a midnight."""
    if times.dtype.kind == "M":
        return times.astype("datetime64[D]") if (times == times.astype("datetime64[D]")).all() else times
    return times.astype("int64") if (times % 1 == 0).all() and abs(times).max() < 2**53 else times
