"""Markov chain Monte Carlo: from a log-density to draws that say whether they can be trusted."""

from markova.mcmc.adapters import from_jax, from_torch
from markova.mcmc.draws import Draws
from markova.mcmc.methods import HMC, NUTS, Ensemble, Gibbs, Metropolis, Slice, Tempering
from markova.mcmc.sampling import resume, sample

__all__ = [
    "HMC",
    "NUTS",
    "Draws",
    "Ensemble",
    "Gibbs",
    "Metropolis",
    "Slice",
    "Tempering",
    "from_jax",
    "from_torch",
    "resume",
    "sample",
]
