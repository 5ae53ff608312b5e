"""`markova infer`: marginals and the most probable assignment of a graphical model."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from markova.cli.answer import Answer
from markova.cli.options import File, Outputs, as_label, items
from markova.data.errors import InputError, quoted

if TYPE_CHECKING:
    from markova.graphical.model import GraphicalModel
    from markova.graphical.variables import Variables

Method = Literal["auto", "exact", "belief_propagation", "max_product", "gibbs", "annealing", "graph_cut"]


def infer(
    file: File,
    /,
    *,
    evidence: tuple[str, ...] = (),
    evidence_file: Path | None = None,
    query: tuple[str, ...] = (),
    most_probable: bool = False,
    method: Method = "auto",
    iterations: int | None = None,
    damping: float | None = None,
    tol: float | None = None,
    sweeps: int | None = None,
    chains: int | None = None,
    seed: int | None = None,
    memory: float = 2,
    outputs: Outputs = Outputs(),
) -> Answer:
    """Query a Bayesian network or a Markov random field.

    Args:
        file: A BIF or UAI file, gzipped or not, or a saved model.
        evidence: What is known, as name=state or a=yes,b=no. For likelihoods, write name=0.8:0.2.
        evidence_file: The same from a UAI .evid file.
        query: Show only these variables. By default those that the evidence moves most come first.
        most_probable: Also find the likeliest assignment of all variables together.
        method: "auto" is exact if that fits in the memory, and otherwise belief propagation.
        iterations: The most sweeps of messages, or rounds of cuts.
        damping: How much of its old value a message keeps.
        tol: The relative change under which a message has settled.
        sweeps: Of each Gibbs chain or annealing run.
        chains: How many Gibbs chains or annealing runs.
        seed: The seed of those.
        memory: The GiB that exact inference may take.
    """
    import numpy as np

    from markova.reports.graphical_findings import Comparison

    if not memory > 0:
        raise InputError(f"--memory must be a positive number of GiB, not {memory:g}.")
    model = _model(file)
    named, given = model._variables, model.read_evidence(evidence_file) if evidence_file else {}
    for name, finding in (pair for text in evidence for pair in _findings(text, named)):
        if given.setdefault(name, finding) != finding:
            raise InputError(f"The evidence on {quoted(name)} is given twice, and differs.")
    asked = [name for text in query for name in ([text] if _name(text, named) is not None else items([text]))]
    chosen = np.array([_variable(name, named) for name in asked], np.int64)
    options: dict[str, Any] = {"iterations": iterations, "damping": damping, "tol": tol, "sweeps": sweeps}
    result = model.infer(given, method=method, chains=chains, seed=seed, memory=memory * 2**30, **options)
    found, searched = Comparison.of(result, memory * 2**30), result._laws is None
    shown, kept = (chosen, chosen) if query else (found.ranked[:2000], np.arange(len(named.sizes)))
    tables = {} if searched or not len(shown) else {"Marginals": found.table(shown)}
    if most_probable or searched:
        title = "The most probable assignment" if result.optimal else "The best assignment found"
        tables[title] = found.assignment(shown if len(shown) else kept)

    def as_json() -> dict[str, Any]:
        def laws(flat: Any) -> Any:
            return None if flat is None else {named.name(at): named.law_of(flat, at) for at in kept}

        keys = ["evidence", "method", "converged", "log_partition", "error"]
        keys += ["most_probable", "optimal"] * (most_probable or searched)
        return {key: getattr(result, key) for key in keys} | {
            "states": {named.name(at): named.states_of(at).values for at in kept},
            "marginals": laws(result._laws),
            "before": laws(found.before and found.before._laws),
        }

    def page() -> Any:
        from markova.reports.graphical import comparison_page

        return comparison_page(found)

    long = any(len(table) > 20 for table in tables.values()) and not (query or outputs.output)
    more = ["Choose variables with --query, or get them all with --output or --json."] * long
    beside = Path(f"{file}.evid")
    unused = [f"{beside.name} was not used. To apply it, add --evidence-file."] * (
        not given and not evidence_file and beside.is_file()
    )
    return Answer(
        headline=model._headline(),
        findings=[*found.findings(), *unused, *more],
        tables=tables,
        json=as_json,
        rows=lambda: found.assignment(kept) if searched else found.table(kept),
        model=result,
        page=page,
    )


def _model(file: Path) -> "GraphicalModel":
    from markova.data.files import is_saved_model
    from markova.graphical.formats import read_model
    from markova.graphical.inference import Inference
    from markova.graphical.model import GraphicalModel
    from markova.loading import load

    model = load(file) if is_saved_model(file) else read_model(file)
    if not isinstance(model, GraphicalModel | Inference):
        raise InputError(
            f"{file.name} holds a {model.kind}, not a Bayesian network or a Markov random field."
        )
    return model.model if isinstance(model, Inference) else model


def _findings(text: str, named: "Variables") -> list[tuple[Any, Any]]:
    """Names and states may hold commas and equals signs, so the known names decide where to cut."""
    pairs, rest = [], text
    while rest:
        cuts = [sign.start() for sign in re.finditer("=", rest)]
        if not cuts:
            raise InputError(f"--evidence takes name=state, not {quoted(rest)}.")
        cut = next((cut for cut in cuts if _name(rest[:cut], named) is not None), cuts[0])
        variable, rest = _variable(rest[:cut], named), rest[cut + 1 :]
        states = named.states_of(variable)
        ends = [comma.start() for comma in re.finditer(",|$", rest)]
        end = next((end for end in reversed(ends) if as_label(rest[:end].strip(), states) in states), ends[0])
        state, rest = as_label(rest[:end].strip(), states), rest[end + 1 :].strip()
        likelihoods = state not in states and ":" in str(state)
        pairs.append((named.name(variable), state.split(":") if likelihoods else state))
    return pairs


def _name(text: str, named: "Variables") -> int | None:
    """The number of the variable that is spelled so. A pixel is row:column, or (row, column)."""
    from markova.graphical.variables import Pixels

    if isinstance(named, Pixels):
        pixel = re.fullmatch(r"\(?([0-9]{1,9})[:,] *([0-9]{1,9})\)?", text.strip())
        return named.index((int(pixel[1]), int(pixel[2]))) if pixel else None
    label = as_label(text.strip(), named.names)
    return named.index(label) if label in named.names else None


def _variable(text: str, named: "Variables") -> int:
    variable = _name(text, named)
    return named.index(text.strip()) if variable is None else variable
