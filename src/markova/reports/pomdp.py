"""The report of a POMDP or of its solution."""

from typing import Any

from markova.pomdp.model import POMDP
from markova.pomdp.simulation import usual_steps
from markova.pomdp.solution import Solution
from markova.reports.mdp import refuse_data
from markova.reports.page import Block, Check, Page, Section, Table
from markova.reports.pomdp_findings import findings, is_proven, simulated, small_graph
from markova.reports.pomdp_plots import bounds_plot, gap_plot, graph_plot, returns_plot, value_plot

_SECONDS = 2  # for a model that is not solved yet
_DRAWN, _LISTED = 12, 100  # nodes
_PRODUCTS = 5e10  # that the simulation may take


def page(subject: POMDP | Solution, data: Any = None) -> Page:
    """The bounds, the policy, and a check by simulation. A model is solved first."""
    refuse_data(data)
    solution = subject if isinstance(subject, Solution) else subject.solve(seconds=_SECONDS)
    pomdp = solution.pomdp
    bounds: list[Block] = [bounds_plot(solution), gap_plot(solution)] if len(solution.history) > 2 else []
    sections = [
        Section("Policy", _policy(solution)),
        Section("Bounds", bounds),
        Section("Simulation", _simulation(solution)),
        Section("Model", [Table(pomdp._preview(), rows=30)]),
    ]
    shown = [section for section in sections if section.blocks]
    return Page("A policy for a hidden state", pomdp._headline(), findings(solution), shown)


def _policy(solution: Solution) -> list[Block]:
    blocks: list[Block] = [value_plot(solution)] if len(solution.pomdp.states) == 2 else []
    graph = small_graph(solution, _LISTED)
    if graph is None:
        blocks.append(f"The policy graph has over {_LISTED} nodes, so it is not shown.")
    else:
        blocks += [graph_plot(graph, solution._process)] if len(graph.actions) <= _DRAWN else []
        blocks.append(Table(solution.graph(), "The policy graph, from node 0", 60))
    if len(solution.pomdp.states) <= 30:
        blocks.append(
            Table(solution._preview(), "Alpha vectors: what each plan is worth in each state", 30, 31)
        )
    return blocks


def _simulation(solution: Solution) -> list[Block]:
    steps = solution.horizon or min(usual_steps(solution.pomdp.discount), 2000)
    products = steps * max(
        group.values.size for policy in solution._found.policies for group in policy.groups
    )
    episodes = int(min(max(_PRODUCTS / products, 100), 1000))
    runs, text = simulated(solution, episodes, 0.999)
    if runs is None:
        return [text]
    slack = 1e-9 * (abs(runs.mean) + abs(solution.upper))
    # A policy without a promise need only not beat the best.
    high_enough = runs.high >= solution.lower - slack or not (is_proven(solution) or solution.pomdp.costs)
    low_enough = runs.low <= solution.upper + slack or (not is_proven(solution) and solution.pomdp.costs)
    # Equal returns say nothing of how much an outcome that never came up would count.
    verdict = True if high_enough and low_enough else None if runs.returns.std() <= slack else False
    return [Check("The simulated return agrees with the bounds", verdict, text), returns_plot(solution, runs)]
