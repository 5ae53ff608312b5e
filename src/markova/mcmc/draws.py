"""`Draws`: the result of a run, with its diagnostics and all that resuming it needs."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from markova.data.arrays import Array, Flags, Floats, Integers, as_fraction, frozen
from markova.data.display import frame_of
from markova.data.errors import InputError, counted
from markova.data.model import Model
from markova.mcmc import diagnostics, saving
from markova.mcmc.chain import Chain
from markova.mcmc.problem import Plan

if TYPE_CHECKING:
    import polars as pl


class Draws(Model):
    """Draws from several chains. `mk.mcmc.sample` makes them."""

    kind = "Draws"

    def __init__(
        self, plan: Plan, chains: list[Chain], values: Floats, records: Array, wanted: int, aim: int = 0
    ) -> None:
        self._plan, self._chains = saving.without_functions(plan), chains
        self._values, self._records = values, records
        self._wanted, self._aim = wanted, aim  # the draws and the effective size that were asked for

    @property
    def values(self) -> Floats:
        """(chains, draws, coordinates), on the user's own scale and without warm-up."""
        return frozen(self._values)

    def __getitem__(self, name: str) -> Array:
        """One parameter, as (chains, draws, *its shape)."""
        _, shape, start, stop, whole = self._plan.layout.field(name)
        part = self.values[:, :, start:stop].reshape(*self._values.shape[:2], *shape)
        return part.astype(np.int64) if whole else part

    def __contains__(self, name: object) -> bool:
        return name in self.names

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters' names."""
        return self._plan.layout.names

    @property
    def labels(self) -> list[str]:
        """A name for each coordinate, such as 'mu' or 'z[2]'."""
        return list(self._plan.layout.labels)

    @property
    def method(self) -> str:
        """The samplers that were used."""
        return self._plan.name

    @property
    def log_density(self) -> Floats:
        """(chains, draws): the user's function at each draw."""
        return frozen(self._records["log_density"])

    @property
    def energies(self) -> Floats:
        """(chains, draws): the Hamiltonian, or NaN where no step has one."""
        return frozen(self._records["energy"])

    @property
    def evaluations(self) -> Integers:
        """(chains, draws): how often the density was evaluated for each draw."""
        return frozen(self._records["evaluations"])

    @property
    def divergent(self) -> Flags:
        """(chains, draws): whether the path to each draw diverged."""
        return frozen(self._records["divergent"])

    @property
    def divergences(self) -> int:
        """How many paths diverged after warm-up."""
        return int(self.divergent.sum())

    @property
    def invalid(self) -> int:
        """How many points were rejected after warm-up because the log-density was NaN or +inf."""
        return sum(chain.invalid for chain in self._chains)

    @property
    def acceptance(self) -> Floats:
        """(chains, steps): each step's mean chance of acceptance."""
        moves = np.array([chain.moves[0] for chain in self._chains])
        return moves["accepted"] / np.maximum(moves["tried"], 1)

    @property
    def interrupted(self) -> bool:
        """Whether the run was stopped before it had all its draws."""
        return self._values.shape[1] < self._wanted

    @property
    def effective(self) -> float:
        """The least bulk or tail effective size of any coordinate."""
        return float(np.min([self._measures["ess_bulk"], self._measures["ess_tail"]]))

    @property
    def problems(self) -> list[str]:
        """What speaks against these draws, with what to do about it."""
        return [finding.text for finding in self._findings if not finding.passed]

    @property
    def converged(self) -> bool:
        """Whether every check passes: R-hat, effective sizes, divergences and the rest."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """Whether the draws can be trusted, in a sentence."""
        if not self.converged:
            *others, last = (finding.fault for finding in self._findings if not finding.passed)
            return f"Not converged: {', '.join(others)}{' and ' if others else ''}{last}."
        return (
            f"Converged: the chains agree (R-hat at most {self._measures['r_hat'].max():.3f}) and are worth "
            f"at least {int(self.effective):,} independent draws."
        )

    def summary(self, *, level: float = 0.9) -> "pl.DataFrame":
        """A row for each coordinate. `low` and `high` hold the central `level` of its draws."""
        tail = (1 - as_fraction(level, "level")) / 2
        chains, count, size = self._values.shape
        plain = np.full((5, size), np.nan)
        for place in range(size if chains * count > 1 else 0):
            series = self._values[:, :, place]
            plain[:, place] = series.mean(), series.std(ddof=1), *np.quantile(series, [tail, 0.5, 1 - tail])
        columns = dict(zip(("mean", "sd", "low", "median", "high"), plain, strict=True))
        divergences = np.full(size, self.divergences)
        return frame_of({"parameter": self.labels, **columns, **self._measures, "divergences": divergences})

    def to_arviz(self) -> Any:
        """The draws and the sampler's statistics, in the container of the installed ArviZ."""
        try:
            import arviz
        except ImportError:
            raise ImportError("to_arviz needs ArviZ: pip install arviz") from None
        if clash := {"chain", "draw"} & set(self.names):
            raise InputError(f"ArviZ keeps the name {clash.pop()!r} for an axis. Rename that parameter.")
        stats: dict[str, Array] = {"lp": self.log_density, "n_steps": self.evaluations}
        if self._plan.sloped.any():
            stats |= {"diverging": self.divergent, "energy": self.energies}
        parts = {"posterior": {name: self[name] for name in self.names}, "sample_stats": stats}
        groups = {
            group: {name: np.array(part) for name, part in named.items()} for group, named in parts.items()
        }
        # ArviZ 1 needs Python 3.12, and takes its groups in one dict.
        return arviz.from_dict(**groups) if arviz.__version__.startswith("0.") else arviz.from_dict(groups)

    @cached_property
    def _measures(self) -> dict[str, Floats]:
        return diagnostics.measures(self._values)

    @cached_property
    def _findings(self) -> list[diagnostics.Finding]:
        return diagnostics.findings(self)

    def _size(self) -> str:
        chains, count, _ = self._values.shape
        early = f", stopped short of {self._wanted:,}" if self.interrupted else ""
        return f"{counted(chains, 'chain')} of {counted(count, 'draw')} by {self.method}{early}"

    def _headline(self) -> str:
        return f"{self._size()}. {self.verdict}"

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.problems])

    def _preview(self) -> "pl.DataFrame":
        hidden = ("median", "mcse_sd", "divergences")
        return frame_of({column.name: column for column in self.summary() if column.name not in hidden})

    def _parts(self) -> dict[str, Any]:
        run = saving.parts_of(self._plan, self._chains, self._records)
        return run | {"values": self._values, "wanted": self._wanted, "aim": self._aim}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        return cls(*saving.rebuilt(parts))
