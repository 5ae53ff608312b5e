"""A decision process from a function that says what can happen, explored from the start."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from markova.data.errors import InputError, quoted
from markova.data.labels import Labels
from markova.data.progress import progress
from markova.mdp.dynamics import Dynamics, Outcomes, from_outcomes

MOST_STATES = 1_000_000


def explore(
    successors: Callable[[Any, Any], Any], starts: Iterable[Any], actions: Any, limit: int
) -> Dynamics:
    """Breadth first, so states are numbered by their distance from the start."""
    if not callable(successors):
        raise InputError(f"successors must be a function of a state and an action, not {quoted(successors)}.")
    choices = actions if callable(actions) else _always(Labels.of(actions, noun="action"))
    places: dict[Hashable, int] = {}
    action_places: dict[Hashable, int] = (
        {} if callable(actions) else {a: n for n, a in enumerate(choices(None))}
    )
    states: list[Any] = []
    codes, numbers, finals = array("q"), array("d"), array("d")

    def place(state: Any) -> int:
        if places.setdefault(state, len(states)) == len(states):
            states.append(state)
        return places[state]

    for start in Labels.of(starts):
        place(start)
    if not states:
        raise InputError("start must be a state, or a list that has one.")
    with progress("Exploring") as advance:
        for position, state in enumerate(states):  # the list grows as it is read
            before = len(codes)
            offered = choices(state)
            for action in () if offered is None else offered:
                found = successors(state, action)
                # Only the answer's shape is judged: an exception in the caller's function passes as it is.
                outcomes = [found] if isinstance(found, tuple) else [] if found is None else _listed(found)
                try:
                    number = action_places.setdefault(action, len(action_places))
                    for outcome in outcomes:
                        target, chance, reward = (
                            (outcome[0], 1, outcome[1]) if len(outcome) == 2 and outcome is found else outcome
                        )
                        numbers.extend((chance, reward))
                        codes.extend((position, number, place(target) if chance else position))
                except (TypeError, ValueError) as error:
                    raise InputError(
                        f"For action {quoted(action)} in state {quoted(state)}, the function gave "
                        f"{quoted(outcomes)} ({error}). It must give a tuple (next, reward), a list of "
                        "(next, probability, reward), or None. A state is text, a number or a tuple."
                    ) from None
            finals.append(np.nan if len(codes) > before else 0.0)
            if len(states) > limit:
                raise InputError(
                    f"More than {limit:,} states can be reached, such as {quoted(states[-1])}. Bound them, "
                    "or raise limit."
                )
            advance()
    if not codes:
        raise InputError(f"No action leads anywhere from the start, {quoted(states[0])}.")
    state, action, target = np.asarray(codes).reshape(-1, 3).T
    chances, rewards = np.asarray(numbers).reshape(-1, 2).T
    rows = Outcomes(state, action, target, chances, rewards, np.zeros(len(state), np.bool_))
    return from_outcomes(Labels.of(states), Labels.of(action_places, noun="action"), rows, np.asarray(finals))


def _always(actions: Labels) -> Callable[[Any], list[Any]]:
    listed = list(actions)
    return lambda state: listed


def _listed(found: Any) -> list[Any]:
    return list(found) if np.iterable(found) and not isinstance(found, str | Mapping) else [found]
