"""`markova solve`: the best policy of a decision process."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from markova.cli.answer import Answer
from markova.cli.options import File, as_label, items, options
from markova.cli.solve_pomdp import Anytime, Policies, pomdp_answer, pomdp_in
from markova.data.errors import InputError, quoted

if TYPE_CHECKING:
    from markova.mdp.model import MDP
    from markova.mdp.solution import Solution

Method = Literal[
    "auto",
    "value_iteration",
    "policy_iteration",
    "modified_policy_iteration",
    "gauss_seidel",
    "linear_programming",
    "search",
    "exact",
    "qmdp",
    "fib",
]


@options("Solving")
class Solving:
    """The options of `MDP.solve`, most of which serve a POMDP too."""

    discount: float | None = None
    """From 0 to 1. It is needed unless the file has one, or --objective or --horizon is given."""
    objective: Literal["discounted", "total", "average"] | None = None
    """What to add up: average is the long-run reward a step."""
    horizon: int | None = None
    """Plan for this many steps."""
    tol: float | None = None
    """The error to prove; 1e-6 by default."""
    method: Method | None = None
    """The solver; by default it is picked by the model's structure. The last four are for POMDPs."""
    iterations: int | None = None
    """Give up after this many iterations."""
    start: str | None = None
    """The state whose value to report. For a POMDP, a state or a probability for each."""


@options("Tables and logs")
class Names:
    """Which column is which, where the names do not say."""

    state: str | None = None
    """The column of states."""
    action: str | None = None
    """The column of actions."""
    next: str | None = None
    """The column of next states."""
    probability: str | None = None
    """The column of probabilities."""
    reward: str | None = None
    """The column of rewards."""
    cost: str | None = None
    """The column of costs, to be minimised."""
    episode: str | None = None
    """In a log, the column that says which episode a row belongs to."""


@options("The model")
class World:
    """The other options of `MDP.read`."""

    terminal: tuple[str, ...] = ()
    """The states where the process ends. For a map, a mark and its value, as G=10."""
    log: bool = False
    """The rows are logged steps, from which to estimate the model."""
    ended: Annotated[bool | None, Parameter(negative="--no-ended")] = None
    """Whether a log's episodes end with their last rows, or were cut off there."""
    step: float | None = None
    """For a map, the reward of each move, such as -0.04."""
    slip: float | None = None
    """For a map, the chance that a move goes to one of the sides."""
    terrain: tuple[str, ...] = ()
    """For a map, a mark and the reward of a move from it, as ~=-5."""


def solve(
    file: File,
    /,
    *,
    solving: Solving = Solving(),
    world: World = World(),
    names: Names = Names(),
    anytime: Anytime = Anytime(),
    outputs: Policies = Policies(),
) -> Answer:
    """Find the best policy of a decision process, with a proven bound on the error of its values.

    Args:
        file: A table of state, action, next, probability and reward; a log of episodes; a text map of a grid
            world; a Cassandra .mdp or .pomdp file; a .pomdpx file; or a saved model.
    """
    from markova.data.files import is_saved_model, read_bytes
    from markova.loading import load
    from markova.reports.mdp_findings import findings, text_map

    content = load(file) if is_saved_model(file) else read_bytes(file)
    if (pomdp := pomdp_in(file, content, solving.discount)) is not None:
        only = {name: getattr(solving, name) for name in ("objective", "tol", "iterations")}
        _refuse(only | vars(world) | vars(names), "an MDP", file)
        return pomdp_answer(pomdp, solving, anytime, outputs)
    _refuse(vars(anytime) | {"alpha": outputs.alpha}, "a POMDP", file)
    solution = _model(file, content, solving, world, names).solve(
        tol=solving.tol,
        method=solving.method or "auto",
        objective=solving.objective,
        horizon=solving.horizon,
        iterations=solving.iterations,
    )
    drawn = text_map(solution)
    return Answer(
        headline=solution._headline(),
        findings=findings(solution),
        tables=({} if drawn is None else {"Map": drawn}) | {"Policy": solution.summary()},
        json=lambda: _json(solution),
        rows=solution.summary,
        model=solution,
    )


def _refuse(given: dict[str, Any], kind: str, file: Path) -> None:
    for name, value in given.items():
        if value is not None and value is not False and value != ():
            raise InputError(f"--{name} is for {kind}, which {file.name} is not.")


def _model(file: Path, content: Any, solving: Solving, world: World, names: Names) -> "MDP":
    from dataclasses import replace

    from markova.mdp.formats import Reading, read_problem
    from markova.mdp.model import MDP

    if world.terminal and world.ended is not None:
        raise InputError("--ended says where episodes end, so it does not go with --terminal.")
    ends, has_values = items(world.terminal), any("=" in text for text in world.terminal)
    spellings = {*ends, *world.terminal}
    terminal = (
        _numbers(ends, "--terminal")
        if has_values
        else (lambda state: str(state) in spellings)
        if ends
        else world.ended
    )
    columns = {role: name for role, name in vars(names).items() if name is not None}
    terrain = _numbers(items(world.terrain), "--terrain")
    reading = Reading(
        solving.discount,
        None,
        terminal,
        columns or None,
        world.step,
        world.slip,
        terrain or None,
        world.log or None,
    )
    if not isinstance(content, bytes):
        reading.allow("a saved model")
        mdp = getattr(content, "mdp", content)
        if not isinstance(mdp, MDP):
            raise InputError(
                f"{file.name} holds a {type(content).__name__}, which has no actions to choose among."
            )
        problem = replace(mdp._problem, discount=reading.discount_of(file.name, mdp.discount))
    else:
        undiscounted = solving.objective in ("total", "average") or solving.horizon is not None
        problem = read_problem(file, reading, 1.0 if undiscounted else None, content)
    states = problem.dynamics.states
    for text in () if has_values else world.terminal:
        for name in [text] if as_label(text, states) in states else items([text]):
            states.index(as_label(name, states))
    if solving.start is not None:
        problem = replace(problem, start={as_label(solving.start, states): 1})
    return MDP._of(problem)


def _numbers(texts: list[str], option: str) -> dict[str, float]:
    numbers = {}
    for text in texts:
        mark, _, number = text.rpartition("=")
        try:
            numbers[mark] = float(number if mark else "")
        except ValueError:
            raise InputError(f"{option} takes a mark and a number, as G=10, not {quoted(text)}.") from None
    return numbers


def _json(solution: "Solution") -> dict[str, Any]:
    names = ["objective", "horizon", "method", "error", "value", "states", "policy", "values"]
    names += ["gain", "bias"] if solution.objective == "average" else []
    model = {name: getattr(solution.mdp, name) for name in ("discount", "costs", "actions", "terminal")}
    return model | {name: getattr(solution, name) for name in names}
