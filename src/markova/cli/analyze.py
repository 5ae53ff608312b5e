"""`markova analyze`: what a chain does next, in the long run, and on its way to a target."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from markova.cli.answer import Answer
from markova.cli.options import File, Outputs, as_label, as_labels, items
from markova.data.errors import InputError, counted, listed, quoted

if TYPE_CHECKING:
    import polars as pl

    from markova.data.labels import Labels
    from markova.reports.chain_analysis import Analysis

Unit = Literal["probability", "percent", "count"]


def analyze(
    file: File,
    /,
    *,
    start: str | None = None,
    steps: int | None = None,
    target: tuple[str, ...] = (),
    avoid: tuple[str, ...] = (),
    absorbing: tuple[str, ...] = (),
    unit: Unit | None = None,
    sheet: str | None = None,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Analyse a chain from a matrix file or a saved model.

    Args:
        file: A table of probabilities, percentages or counts, or any saved model.
        start: The first state, or a probability for each state, such as 0.3,0.4,0.3.
        steps: Give the law after this many steps.
        target: Give the chance of reaching these states, and the time that it takes.
        avoid: Count only the routes to the target that avoid these states.
        absorbing: States that are never left, where the matrix has no row for them.
        unit: What the matrix holds. By default the rows' sums tell.
        sheet: Which sheet of a workbook to read.
    """
    from markova.chain.discrete import MarkovChain
    from markova.reports.chain_analysis import Analysis

    chain = opened(file, absorbing, unit, sheet)
    if not isinstance(chain, MarkovChain):
        if start is not None or steps is not None or target or avoid:
            raise InputError(
                f"--start, --steps and --target are for chains, but {file.name} holds a {chain.kind}."
            )
        summary = chain.summary()
        return Answer(
            headline=chain._headline(),
            tables={"Summary": summary},
            json=lambda: {"kind": chain.kind, "summary": summary},
            rows=lambda: summary,
            model=chain,
        )
    if avoid and not target:
        raise InputError("--avoid needs --target.")
    labels = chain._labels
    analysis, answers = Analysis(chain, start=start_of(start, labels)), []
    if steps is not None:
        answers += _forecast(analysis, steps)
    if target:
        answers += _passage(analysis, as_labels(target, labels), as_labels(avoid, labels))
    return chain_answer(analysis, answers)


def opened(
    file: Path, absorbing: tuple[str, ...] = (), unit: Unit | None = None, sheet: str | None = None
) -> Any:
    """A saved model of any kind, or the chain in a matrix file."""
    from markova.chain.discrete import MarkovChain
    from markova.data.files import is_saved_model
    from markova.loading import load

    if not is_saved_model(file):
        chain = MarkovChain.read(file, unit=unit, sheet=sheet)
    elif unit or sheet:
        raise InputError(f"--unit and --sheet are for matrix files, but {file.name} is a saved model.")
    else:
        chain = load(file)
    if absorbing and not isinstance(chain, MarkovChain):
        raise InputError(f"--absorbing is for chains, but {file.name} holds a {chain.kind}.")
    return chain.with_absorbing(as_labels(absorbing, chain._labels)) if absorbing else chain


def start_of(text: str | None, states: "Labels") -> Any:
    """--start as a probability vector."""
    from markova.data.matrices import as_law

    if text is None:
        return None
    label, parts = as_label(text, states), items([text.replace(", ", ",")])
    return as_law(parts if label not in states and len(parts) > 1 else label, states)


def chain_answer(
    analysis: "Analysis", answers: list[str] | None = None, rows: "Callable[[], pl.DataFrame] | None" = None
) -> Answer:
    """An analysis as a command's answer, led by the sentences that answer the user's own questions."""
    chain, table = analysis.chain, analysis.table()

    def everything() -> dict[str, Any]:
        parameters = {name: getattr(chain, name) for name in ("states", "transitions", "start", "unseen")}
        if chain.fitting:
            parameters |= {"counts": chain.counts, "fitting": chain.fitting.figures()}
        tests = {name: verdict._asdict() for name, verdict in analysis.tests.items()}
        return parameters | analysis.answers | tests | {"left_out": analysis.left_out}

    def page() -> Any:
        from markova.reports.chain import analysis_page

        return analysis_page(analysis, answers)

    return Answer(
        headline=chain._headline(),
        findings=[*(answers or []), *analysis.findings()],
        tables={"Transitions": chain._preview(), "States": table},
        json=everything,
        rows=rows or (lambda: table),
        model=chain,
        page=page,
    )


def _origin(analysis: "Analysis") -> str:
    law = analysis.chain._law(analysis.start)
    if law.max() == 1:
        return f"From {quoted(analysis.chain.states[law.argmax()])}"
    return "From an even start" if law.min() == law.max() else "From the start"


def _forecast(analysis: "Analysis", steps: int) -> list[str]:
    from markova.data.arrays import as_count
    from markova.data.display import percent

    chain, steps = analysis.chain, as_count(steps, "--steps")
    analysis.attempt("distribution", lambda: chain.distribution(analysis.start, steps))
    if (law := analysis.answers.get("distribution")) is None:
        return []
    shares = ", ".join(
        f"{quoted(chain.states[at])} {percent(law[at])}" for at in (-law).argsort()[:5] if law[at]
    )
    return [f"{_origin(analysis)}, the likeliest states after {counted(steps, 'step')} are {shares}."]


def _passage(analysis: "Analysis", targets: list[Any], avoid: list[Any]) -> list[str]:
    from markova.data.display import number, percent

    chain, law = analysis.chain, analysis.chain._law(analysis.start)
    chain._goal(targets, avoid)  # a mistake in these is the user's to correct, not an answer to leave out
    analysis.attempt("hitting_probability", lambda: chain.hitting_probability(targets, avoid=avoid))
    analysis.attempt("hitting_time", lambda: chain.hitting_time(targets))
    if "hitting_probability" not in analysis.answers:
        return []
    chance = chain._from(law, analysis.answers["hitting_probability"])
    time = chain._from(law, analysis.answers.get("hitting_time", law + float("inf")))
    sentence = f"{_origin(analysis)}, the chain reaches {listed(targets)}"
    if avoid:
        return [f"{sentence} before {listed(avoid)} with {percent(chance)}."]
    if time == float("inf"):
        return [f"{sentence} with {percent(chance)}."]
    return [f"{sentence} for certain, after {number(time)} steps on average."]
