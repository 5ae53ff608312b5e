"""Bayes' rule: b'(t) ∝ P(o | a, t) Σ_s P(t | s, a) b(s)."""

from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Floats
from markova.data.errors import InputError, quoted
from markova.pomdp.process import Process


class Step(NamedTuple):
    """What the agent did and saw, by position."""

    action: int
    observation: int
    visible: int | None

    @classmethod
    def of(cls, process: Process, action: Any, observation: Any, visible: Any) -> "Step":
        """From labels."""
        return cls(
            process.actions.index(action, "action"),
            process.observations.index(observation, "observation"),
            None if visible is None else visible_part(process, visible),
        )


def visible_part(process: Process, label: Any) -> int:
    """The position of a visible part."""
    if process.visible is None:
        raise InputError("No part of this model's state is visible, so leave visible= out.")
    return process.visible.labels.index(label, "visible part")


def likelihoods(process: Process, step: Step) -> Floats:
    """The chance of what was seen, for each state that may have been reached."""
    sights, chances = process.by_action[step.action][1], np.zeros(len(process.states))
    own = slice(*sights.indptr[step.observation : step.observation + 2])
    chances[sights.indices[own]] = sights.data[own]
    if process.visible is not None and step.visible is not None:
        chances *= process.visible.codes == step.visible
    return chances


def updated(process: Process, belief: Floats, step: Step) -> Floats:
    """The exact belief after a step."""
    joint = (process.by_action[step.action][0] @ belief) * likelihoods(process, step)
    if not joint.any():
        where = "" if step.visible is None else " with that visible part"
        raise InputError(
            f"The observation {quoted(process.observations[step.observation])}{where} cannot follow the "
            f"action {quoted(process.actions[step.action])} from this belief: its probability is 0."
        )
    return joint / joint.sum()


def revealed(process: Process, belief: Floats, visible: Any) -> Floats:
    """The belief once the visible part is known."""
    part = visible_part(process, visible)
    assert process.visible is not None
    joint = belief * (process.visible.codes == part)
    if not joint.any():
        raise InputError(f"The belief gives the visible part {quoted(visible)} probability 0.")
    return joint / joint.sum()
