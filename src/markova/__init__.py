"""Markov models that are right by default, fast, and one vocabulary.

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from markova.data import forks as _forks  # noqa: F401 (it must see every fork from now on)

if TYPE_CHECKING:
    from markova import mcmc as mcmc
    from markova import mdp as mdp
    from markova import pomdp as pomdp
    from markova import speech as speech
    from markova import text as text
    from markova.chain.attribution import attribution as attribution
    from markova.chain.continuous import ContinuousChain as ContinuousChain
    from markova.chain.discrete import MarkovChain as MarkovChain
    from markova.chain.higher_order import HigherOrderChain as HigherOrderChain
    from markova.chain.pagerank import pagerank as pagerank
    from markova.data.errors import ConvergenceError as ConvergenceError
    from markova.data.errors import InputError as InputError
    from markova.data.parallel import threads as threads
    from markova.data.reading import read_sequences as read_sequences
    from markova.data.sequences import Sequences as Sequences
    from markova.graphical.field import MarkovField as MarkovField
    from markova.graphical.grid import GridField as GridField
    from markova.graphical.network import BayesNet as BayesNet
    from markova.hmm import emissions as emissions
    from markova.hmm.classifier import SequenceClassifier as SequenceClassifier
    from markova.hmm.crf.model import CRF as CRF
    from markova.hmm.hierarchy.model import HierarchicalHMM as HierarchicalHMM
    from markova.hmm.model import HMM as HMM
    from markova.loading import load as load
    from markova.mdp.model import MDP as MDP
    from markova.mdp.reward_process import RewardProcess as RewardProcess
    from markova.pomdp.model import POMDP as POMDP
    from markova.reports.html import plots as plots
    from markova.reports.html import report as report

__version__ = "0.1.0"

_HOMES = {
    "BayesNet": "graphical.network",
    "CRF": "hmm.crf.model",
    "ContinuousChain": "chain.continuous",
    "ConvergenceError": "data.errors",
    "GridField": "graphical.grid",
    "HMM": "hmm.model",
    "HierarchicalHMM": "hmm.hierarchy.model",
    "HigherOrderChain": "chain.higher_order",
    "InputError": "data.errors",
    "MDP": "mdp.model",
    "MarkovChain": "chain.discrete",
    "MarkovField": "graphical.field",
    "POMDP": "pomdp.model",
    "RewardProcess": "mdp.reward_process",
    "SequenceClassifier": "hmm.classifier",
    "Sequences": "data.sequences",
    "attribution": "chain.attribution",
    "load": "loading",
    "pagerank": "chain.pagerank",
    "plots": "reports.html",
    "read_sequences": "data.reading",
    "report": "reports.html",
    "threads": "data.parallel",
}
_MODULES = {
    "emissions": "hmm.emissions",
    "mcmc": "mcmc",
    "mdp": "mdp",
    "pomdp": "pomdp",
    "speech": "speech",
    "text": "text",
}

__all__ = [*_HOMES, *_MODULES]


def _lazily(namespace: dict[str, Any], homes: dict[str, str], modules: dict[str, str]) -> tuple[Any, Any]:
    """A package's `__getattr__` and `__dir__`, from where its names and its modules live."""

    def find(name: str) -> object:
        if name in modules:
            namespace[name] = import_module(f"markova.{modules[name]}")
        elif name in homes:
            namespace[name] = getattr(import_module(f"markova.{homes[name]}"), name)
        else:
            raise AttributeError(f"module {namespace['__name__']!r} has no attribute {name!r}")
        return namespace[name]

    return find, lambda: [*homes, *modules]


if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name
    __getattr__, __dir__ = _lazily(globals(), _HOMES, _MODULES)
