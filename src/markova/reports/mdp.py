"""The report of an MDP or of its solution."""

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.mdp.model import MDP
from markova.mdp.search import DEFAULT_TOLERANCE
from markova.mdp.solution import Solution, rounded_up
from markova.mdp.to_table import label_series
from markova.reports.drawing import logarithmic
from markova.reports.mdp_findings import findings, first_step, method_name
from markova.reports.mdp_plots import map_plot, plan_plot, values_plot
from markova.reports.page import Block, Check, Page, Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = 300
_MOST_CHECKED = 20_000_000  # outcomes times steps


def page(subject: MDP | Solution, data: Any = None) -> Page:
    """The best policy, its values and their proof. A model is solved first."""
    refuse_data(data)
    notes = []
    try:
        solution = subject if isinstance(subject, Solution) else subject.solve()
    except InputError as error:
        assert isinstance(subject, MDP)
        solution, notes = subject.solve(objective="average"), [f"{error} This page shows the average."]
    mdp, problem = solution.mdp, solution.mdp._problem
    pairs, (values, chosen) = problem.dynamics, first_step(solution)
    actions, average = pairs.pair_actions[chosen], solution.objective == "average"
    name = "Bias" if average else "Expected cost" if mdp.costs else "Value"
    shown = solution.bias if average else values
    policy: list[Block] = []
    if problem.grid is not None:
        starts = None if problem.start is None else problem.start > 0
        policy.append(map_plot(problem.grid, shown, actions, pairs.terminal, starts))
    if not policy or len(mdp.states) <= 64:
        policy.append(values_plot(mdp.states, shown, name, actions, mdp.actions))
    if solution.horizon:
        policy.append(plan_plot(mdp.states, pairs.pair_actions[solution._best.policy], mdp.actions))
    if average:
        policy.append(
            "The bias is what a start in a state adds to the long-run average, summed over all steps."
        )
    policy += [
        "The margin is how much worse the next best action is. Near 0, either will do.",
        Table(_policy_table(solution), "At the first step" if solution.horizon else "", _ROWS),
    ]
    sections = [Section("Policy", policy), Section("Convergence", _proof(solution))]
    if len(pairs.targets) <= 1_000_000:
        sections.append(Section("Model", [Table(mdp.summary(), rows=30)]))
    return Page("The best policy", mdp._headline(), [*notes, *findings(solution)], sections)


def refuse_data(data: Any) -> None:
    """These reports have nothing to check against data."""
    if data is not None:
        raise InputError("The report of a decision or reward process takes no data. Leave data= out.")


def _policy_table(solution: Solution) -> pl.DataFrame:
    mdp, pairs = solution.mdp, solution.mdp._problem.dynamics
    table = solution.summary().head(len(mdp.states)).drop("step", strict=False)
    if len(mdp.states) * len(mdp.actions) * (solution.horizon or 1) > _MOST_CHECKED:
        return table
    scores = solution._objective.signed(
        solution.q_values[0] if solution.horizon else solution.q_values
    ).copy()
    states, taken = np.arange(len(table)), pairs.pair_actions[first_step(solution)[1]]
    best, scores[states, taken] = scores[states, taken], -np.inf
    others = scores.argmax(axis=1)
    alone = np.flatnonzero(pairs.terminal | np.isinf(scores[states, others]))
    with np.errstate(invalid="ignore"):
        margins = best - scores[states, others]
    margins[margins <= 2 * solution.error] = 0
    columns = frame_of({"next best": label_series(pairs.actions)[others], "margin": margins})
    extra = [pl.Series("bias", solution.bias)] if solution.objective == "average" else []
    return table.with_columns(*extra, *(column.scatter(alone, None) for column in columns))


def _proof(solution: Solution) -> list[Block]:
    history, error = solution.history, rounded_up(solution.error)
    work = counted(solution.horizon, "step") if solution.horizon else counted(len(history), "iteration")
    blocks: list[Block] = [
        f"After {work}, ending with {method_name(solution)}, no value is off by over {error}."
    ]
    if len(solution.mdp._problem.dynamics.targets) * (solution.horizon or 1) <= _MOST_CHECKED:
        blocks.append(_attained(solution))
    proven = np.flatnonzero(np.isfinite(history) & (history > 0))

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.plot(
            proven + 1,
            np.minimum.accumulate(history[proven]),
            marker="o" if len(proven) < 40 else "",
            markersize=4,
        )
        logarithmic(axes, "y")
        axes.locator_params(axis="x", integer=True)
        axes.set(xlabel="Iteration", ylabel="Error at most")
        axes.grid(axis="y")

    if len(proven) > 1:
        blocks.append(
            Plot("convergence", "The proven error", draw, "The best bound so far, after each iteration.")
        )
    return blocks


def _attained(solution: Solution) -> Check:
    objective = solution._objective
    final = None if objective.final is None else objective.signed(objective.final)
    mdp = solution.mdp.with_discount(objective.discount)
    own = mdp.evaluate(solution, objective="average" if objective.name == "average" else None, final=final)
    finite = np.isfinite(solution.values)
    gap = float(np.abs(own[finite] - solution.values[finite]).max(initial=0))
    # The evaluation has an error of its own.
    allowed = solution.error + 1e-9 + DEFAULT_TOLERANCE * np.abs(solution.values[finite]).max(initial=0)
    text = f"Evaluated on its own, the policy's values differ from these by at most {rounded_up(gap)}."
    return Check("The policy attains the values", bool(gap <= allowed), text)
