"""What the states of a hidden Markov model emit. Subclass `Emissions` to add a family."""

from markova.hmm.emissions.base import Emissions
from markova.hmm.emissions.categorical import Categorical
from markova.hmm.emissions.exponential import Bernoulli, Poisson
from markova.hmm.emissions.gaussian import Gaussian
from markova.hmm.emissions.independent import Independent
from markova.hmm.emissions.mixture import GaussianMixture
from markova.hmm.emissions.negative_binomial import NegativeBinomial
from markova.hmm.emissions.peaked import Gamma, VonMises
from markova.hmm.emissions.regression import Regression
from markova.hmm.emissions.student import StudentT

__all__ = [
    "Bernoulli",
    "Categorical",
    "Emissions",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "Independent",
    "NegativeBinomial",
    "Poisson",
    "Regression",
    "StudentT",
    "VonMises",
]
