"""A POMDP's solution in words, for the terminal and the report alike."""

from contextlib import suppress

from markova.data.display import number
from markova.data.errors import InputError, counted, quoted
from markova.mdp.solution import rounded_up
from markova.pomdp.policy_graph import Graph, graph_of
from markova.pomdp.simulation import Simulation
from markova.pomdp.solution import Solution, spelled

METHODS = {
    "search": "The search",
    "exact": "Exact value iteration",
    "qmdp": "QMDP",
    "fib": "The fast informed bound",
}
_ENDINGS = {
    "gap": "closed the gap to {gap} in {time}.",
    "done": "finished in {time}.",
    "seconds": "stopped at its limit of time, after {time}, with a gap of {gap}. Longer may narrow it.",
    "memory": "stopped at its limit of memory, after {time}, with a gap of {gap}.",
    "interrupt": "was interrupted after {time}, with a gap of {gap}.",
}


def findings(solution: Solution) -> list[str]:
    """What the best policy is worth, how near this one comes, and why the solver stopped."""
    pomdp, noun = solution.pomdp, "cost" if solution.pomdp.costs else "reward"
    span = f" over {counted(solution.horizon, 'step')}" if solution.horizon else ""
    span += f", discounted by {number(pomdp.discount, 8)} a step," if pomdp.discount < 1 else ""
    bounds = spelled(solution.lower, solution.upper)
    promise = f"is proven to attain the {'upper' if pomdp.costs else 'lower'} bound"
    promise = promise if bounds.startswith("between") else "attains it"
    vectors = counted(len(solution.vector_actions), "vector")
    time = f"{number(solution.history[-1, 0], 2)} s"
    ending = _ENDINGS[solution.stopped].format(gap=rounded_up(solution.gap), time=time)
    found = [
        f"From the start, the best policy's expected {noun}{span} is {bounds}.",
        f"The policy found has {vectors} and {promise if is_proven(solution) else 'comes with no promise'}.",
        f"{METHODS[solution.method]} {ending}",
    ]
    if pomdp._process.task.roots.shape[0] == 1:  # otherwise it depends on what is visible
        found.insert(2, f"Its first action is {quoted(solution.action(pomdp.start))}.")
    return found


def is_proven(solution: Solution) -> bool:
    """Whether the policy attains one of the bounds."""
    return solution.method in ("search", "exact")


def simulated(solution: Solution, episodes: int, confidence: float = 0.95) -> tuple[Simulation | None, str]:
    """A repeatable simulation and a sentence on it, or only a sentence on why there is none."""
    try:
        runs = solution.simulate(episodes, confidence=confidence, seed=0)
    except InputError:
        return None, "The policy was not simulated, because its episodes go on for too long."
    interval = f"{confidence * 100:g}% interval {number(runs.low, 5)} to {number(runs.high, 5)}"
    return runs, f"Over {episodes:,} simulated episodes its mean was {number(runs.mean, 5)} ({interval})."


def small_graph(solution: Solution, most: int) -> Graph | None:
    """The policy graph, if it has at most so many nodes."""
    with suppress(InputError):
        return graph_of(solution._process, solution._found.policies, solution.horizon, most)
    return None
