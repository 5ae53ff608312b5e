"""The report of a reward process."""

from typing import Any

import numpy as np

from markova.data.display import number
from markova.data.errors import quoted
from markova.mdp.reward_process import RewardProcess
from markova.reports.diagram import state_diagram
from markova.reports.mdp import refuse_data
from markova.reports.mdp_plots import values_plot
from markova.reports.page import Page, Section, Table


def page(process: RewardProcess, data: Any = None) -> Page:
    """What each state is worth, in all and in the long run."""
    refuse_data(data)
    table, states = process.summary(), process.states
    gains, findings = table["gain"].to_numpy(), []
    if "value" in table:
        name, values = "Value", table["value"].to_numpy()
        best, worst = np.argmax(values), np.argmin(values)
        findings.append(
            f"The expected total is highest from {quoted(states[best])}, at {number(values[best], 6)}, and "
            f"lowest from {quoted(states[worst])}, at {number(values[worst], 6)}."
        )
    else:
        name, values = "Bias", process.bias()
        findings.append(
            "The total has no finite value, so the plot shows what each state adds to the average."
        )
    low, high = number(gains.min(), 6), number(gains.max(), 6)
    span = low if low == high else f"{low} to {high}, depending on the start"
    findings.append(f"In the long run a step earns {span}.")
    labels = process._problem.dynamics.states
    plots = [
        values_plot(states, values, name),
        state_diagram(process.chain.transitions, labels, np.abs(process.rewards)),
    ]
    return Page("Reward process", process._headline(), findings, [Section("Values", [*plots, Table(table)])])
