"""`markova solve` for a POMDP."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from markova.cli.answer import Answer
from markova.cli.options import Outputs, options
from markova.data.errors import InputError

if TYPE_CHECKING:
    from markova.cli.solve import Solving
    from markova.pomdp.model import POMDP


@options("POMDPs")
class Anytime:
    """The options that only `POMDP.solve` has."""

    seconds: float | None = None
    """Stop after this long; 10 by default. Ctrl-C stops sooner, and keeps the policy."""
    gap: float | None = None
    """Stop when the bounds are this close; 0.001 by default."""
    simulate: int | None = None
    """Then run the policy for this many episodes."""


@options("Output")
class Policies(Outputs):
    """The outputs, with one more for a POMDP's policy."""

    alpha: Path | None = None
    """Write a POMDP's vectors to this .alpha file, as pomdp-solve does."""


def pomdp_in(file: Path, content: Any, discount: float | None) -> "POMDP | None":
    """The POMDP in a file's bytes or in what it was loaded as, if it has one."""
    if not isinstance(content, bytes):
        model = getattr(content, "pomdp", content)
        if model.kind != "POMDP":
            return None
        return model if discount is None else model.with_discount(discount)
    from markova.mdp.formats import text_of
    from markova.pomdp.cassandra_pomdp import has_observations
    from markova.pomdp.model import POMDP
    from markova.pomdp.pomdpx import is_xml

    text = text_of(file, content)
    is_pomdp = has_observations(text) or (is_xml(text) and "<pomdpx" in text.lower())
    return POMDP._from_text(text, file.name, discount) if is_pomdp or file.suffix == ".pomdpx" else None


def pomdp_answer(pomdp: "POMDP", solving: "Solving", anytime: Anytime, outputs: Policies) -> Answer:
    """Solve it, and say what was found."""
    from markova.cli.analyze import start_of
    from markova.data.arrays import as_count
    from markova.data.files import suffix
    from markova.reports.pomdp_findings import findings, simulated, small_graph

    if outputs.alpha is not None and suffix(outputs.alpha) != ".alpha":
        raise InputError(f"--alpha needs a name that ends in .alpha, not {outputs.alpha.name}.")
    episodes = None if anytime.simulate is None else as_count(anytime.simulate, "--simulate", 2)
    if solving.start is not None:
        pomdp = pomdp.with_start(start_of(solving.start, pomdp._process.states))
    solution = pomdp.solve(
        seconds=10 if anytime.seconds is None else anytime.seconds,
        gap=anytime.gap,
        method="search" if solving.method in (None, "auto") else str(solving.method),
        horizon=solving.horizon,
    )
    if outputs.alpha is not None:
        solution.write(outputs.alpha)
    runs, said = (None, "") if episodes is None else simulated(solution, episodes)

    def everything() -> dict[str, Any]:
        own = ("lower", "upper", "gap", "method", "stopped", "horizon", "history")
        model = ("discount", "costs", "states", "actions", "observations", "start")
        found = {name: getattr(solution, name) for name in own} | {"action": solution.action(pomdp.start)}
        if runs is not None:
            found["simulation"] = {
                name: getattr(runs, name) for name in ("mean", "low", "high", "confidence")
            }
        return {name: getattr(pomdp, name) for name in model} | found

    return Answer(
        headline=pomdp._headline(),
        findings=[*findings(solution), *filter(None, [said])],
        tables={"Policy graph": solution.graph()} if small_graph(solution, 10) else {},
        json=everything,
        rows=solution.summary,
        model=solution,
    )
