"""A solution in words, for the terminal and the report alike."""

import numpy as np
import polars as pl

from markova.data.arrays import Floats, Integers
from markova.data.display import number
from markova.data.errors import counted, listed, quoted
from markova.mdp.solution import Solution, rounded_up

_METHODS = {"gauss_seidel": "ordered Gauss-Seidel"}


def findings(solution: Solution) -> list[str]:
    """What the policy is worth, what it does, and how far that can be trusted."""
    mdp, pairs = solution.mdp, solution.mdp._problem.dynamics
    values, chosen = first_step(solution)
    starts, noun = np.flatnonzero(mdp.start), "cost" if mdp.costs else "reward"
    origin = f"From {quoted(mdp.states[starts[0]])}" if len(starts) == 1 else "From the start"
    origin = "Averaged over the states" if mdp._problem.start is None and len(starts) > 1 else origin
    discount = solution._objective.discount
    total = "in all" if discount == 1 else f"in all, discounted by {number(discount, 8)} a step"
    total = "a step in the long run" if solution.objective == "average" else total
    found = [f"{origin}, the best policy's expected {noun} is {number(solution.value, 6)} {total}."]

    counts = np.bincount(pairs.pair_actions[chosen][~pairs.terminal], minlength=len(mdp.actions))
    used = [action for action in np.argsort(-counts, kind="stable") if counts[action]]
    opening = "At the first step it takes the action" if solution.horizon else "It takes the action"
    if len(starts) == 1 and not pairs.terminal[starts[0]]:
        found.append(f"Its first action there is {quoted(solution.action(mdp.states[starts[0]]))}.")
    if len(used) == 1:
        found.append(f"{opening} {quoted(mdp.actions[used[0]])} in every state.")
    elif used:
        parts = [
            f"{quoted(mdp.actions[action])} in {counted(counts[action], 'state')}" for action in used[:4]
        ]
        parts += [f"{counted(len(used) - 4, 'other action')} elsewhere"] * (len(used) > 4)
        found.append(f"{opening} {', '.join(parts[:-1])} and {parts[-1]}.")
    if (dead := np.isinf(values)).any():
        found.append(
            f"No policy is sure to end from {listed(mdp.states[dead])}: the {noun} there is unbounded."
        )
    if mdp.fitting is not None:
        found.append(
            f"The model is estimated from {counted(int(mdp.fitting.observations), 'logged step')}, over "
            f"{counted(int((pairs.pair_actions >= 0).sum()), 'pair')} of a state and an action. The bound "
            "does not cover the error of that estimate."
        )
    found.append(
        f"Every value is within {rounded_up(solution.error)} of the optimum and of what the policy attains, "
        f"proven by {method_name(solution)}."
    )
    return found


def method_name(solution: Solution) -> str:
    """The solver, in a sentence."""
    return _METHODS.get(solution.method, solution.method.replace("_", " ")) or "the model's structure"


def first_step(solution: Solution) -> tuple[Floats, Integers]:
    """The values and the chosen pairs; of a horizon, those with all of it ahead."""
    return np.atleast_2d(solution.values)[0], np.atleast_2d(solution._best.policy)[0]


def text_map(solution: Solution) -> pl.DataFrame | None:
    """The policy's arrows, if the model has a map that a terminal can show."""
    grid, pairs = solution.mdp._problem.grid, solution.mdp._problem.dynamics
    if grid is None or len(grid.cells) > 20 or grid.cells.shape[1] > 11:
        return None
    values, chosen = first_step(solution)
    actions = pairs.pair_actions[chosen]
    marks = [
        grid.arrows[action] if action >= 0 else number(value, 3)
        for action, value in zip(actions, values, strict=True)
    ]
    cells = np.array([*marks, "#"])[grid.cells]
    return pl.DataFrame(
        {"row": np.arange(len(cells))} | {str(at): column for at, column in enumerate(cells.T)}
    )
