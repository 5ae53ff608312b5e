"""The summary of each coordinate, and the checks behind `converged` (Vehtari and others, 2021)."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from markova.data.arrays import Floats
from markova.data.display import number
from markova.data.errors import counted, listed
from markova.mcmc.tempering import RETURNS

if TYPE_CHECKING:
    from markova.mcmc.draws import Draws

LARGEST_R_HAT = 1.01
LEAST_EFFECTIVE = 400
_LEAST_ENERGY_MIXING = 0.3
_LEAST_RETURNS = 10
FEWEST_DRAWS = 8
_FAULTS = {
    "The chains move": "the chains stand still",
    "The chains agree": "the chains disagree",
    "Enough draws": "too few draws are effective",
    "No divergences": "paths diverged",
    "Energies mix": "the tails are explored too slowly",
    "Temperatures mix": "the temperatures do not mix",
    "The density is defined": "the density is undefined in places",
}


class Finding(NamedTuple):
    """One check and its outcome."""

    title: str
    passed: bool
    text: str

    @property
    def fault(self) -> str:
        """What its failure means, in a clause."""
        return _FAULTS[self.title]


def measures(values: Floats) -> dict[str, Floats]:
    """Monte Carlo errors, effective sizes and R-hat. They are NaN where no chain has moved."""
    from arviz_stats.base import array_stats as stats

    chains, draws, size = values.shape
    found = np.full((5, size), np.nan)
    for place in range(size if draws >= FEWEST_DRAWS else 0):
        series = values[:, :, place]
        if np.ptp(series, axis=1).any():
            with np.errstate(all="ignore"):
                spread = series.std()
                series = (series - series.mean()) / spread  # arviz-stats takes tiny values for constants
                halves = series if chains > 1 else series[:, draws % 2 :].reshape(2, -1)
                found[:, place] = (
                    spread * stats.mcse(series, method="mean"),
                    spread * stats.mcse(series, method="sd"),
                    stats.ess(series, method="bulk"),
                    stats.ess(series, method="tail", prob=(0.05, 0.95)),
                    stats.rhat(halves),
                )
    return dict(zip(("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat"), found, strict=True))


def findings(draws: "Draws") -> list[Finding]:
    """Every check that applies to a run."""
    count, labels = draws.values.shape[1], draws.labels
    if count < FEWEST_DRAWS:
        return [Finding("Enough draws", False, f"Each chain has only {counted(count, 'draw')}.")]
    still = np.flatnonzero(np.isnan(draws._measures["r_hat"]))
    if len(still):
        found = [
            Finding("The chains move", False, f"No chain moves in {listed([labels[at] for at in still])}.")
        ]
    else:
        found = [_agreement(draws), _enough(draws)]
    if draws._plan.sloped.any():
        found += [_divergences(draws), _energy(draws)]
    if len(draws._plan.powers) > 1:
        returns = int(min(chain.ladder[0, RETURNS] for chain in draws._chains))
        text = f"In each chain, at least {counted(returns, 'point')} came down from the highest temperature."
        passed = returns >= _LEAST_RETURNS
        found.append(
            Finding("Temperatures mix", passed, text if passed else f"{text} Use more temperatures.")
        )
    if draws.invalid:
        text = (
            f"The log-density or its gradient was NaN or +inf at {counted(draws.invalid, 'point')}, which "
            "were rejected. If the density is zero there, return -inf or give bounds."
        )
        found.append(Finding("The density is defined", False, text))
    return found


def _agreement(draws: "Draws") -> Finding:
    r_hat = draws._measures["r_hat"]
    worst = int(r_hat.argmax())
    passed, text = (
        bool(r_hat[worst] <= LARGEST_R_HAT),
        f"R-hat is {r_hat[worst]:.3f} for {draws.labels[worst]}",
    )
    if passed:
        return Finding("The chains agree", True, f"{text}, and no higher for any other.")
    advice = "Draw more, or try tempering if the chains sit in different modes."
    return Finding("The chains agree", False, f"{text}, above {LARGEST_R_HAT}. {advice}")


def _enough(draws: "Draws") -> Finding:
    sizes = np.minimum(draws._measures["ess_bulk"], draws._measures["ess_tail"])
    worst, needed = int(sizes.argmin()), max(LEAST_EFFECTIVE, draws._aim)
    text = f"The least effective size is {number(float(np.floor(sizes[worst])))}, for {draws.labels[worst]}"
    passed = bool(sizes[worst] >= needed)
    return Finding("Enough draws", passed, f"{text}." if passed else f"{text}, below {needed:,}. Draw more.")


def _divergences(draws: "Draws") -> Finding:
    if not draws.divergences:
        return Finding("No divergences", True, "Every path kept its energy.")
    text = (
        f"{counted(draws.divergences, 'path')} diverged, so a part of the target may be missed. Give "
        "bounds for any hard edge, write a hierarchy in its non-centred form, or use NUTS(acceptance=0.99)."
    )
    return Finding("No divergences", False, text)


def _energy(draws: "Draws") -> Finding:
    from arviz_stats.base import array_stats as stats

    with np.errstate(all="ignore"):
        least = float(np.min(stats.bfmi(draws.energies)))
    passed, text = least >= _LEAST_ENERGY_MIXING, f"The least E-BFMI of a chain is {least:.2f}"
    advice = f", below {_LEAST_ENERGY_MIXING}: the tails are explored too slowly. Try other parameters"
    return Finding("Energies mix", passed, f"{text}{'' if passed else advice}.")
