"""`load`: any saved model, from a fixed table of kinds. A file can name nothing outside it."""

from pkgutil import resolve_name
from typing import Any

from markova.data.errors import InputError, quoted
from markova.data.files import PathLike
from markova.data.saved import read_saved

_KINDS = {
    "Aligner": "markova.text.aligner.model:Aligner",
    "BayesNet": "markova.graphical.network:BayesNet",
    "CRF": "markova.hmm.crf.model:CRF",
    "ContextMixture": "markova.text.tolerant.model:ContextMixture",
    "ContinuousChain": "markova.chain.continuous:ContinuousChain",
    "Draws": "markova.mcmc.draws:Draws",
    "GridField": "markova.graphical.grid:GridField",
    "HMM": "markova.hmm.model:HMM",
    "HierarchicalHMM": "markova.hmm.hierarchy.model:HierarchicalHMM",
    "HigherOrderChain": "markova.chain.higher_order:HigherOrderChain",
    "Inference": "markova.graphical.inference:Inference",
    "MDP": "markova.mdp.model:MDP",
    "MDPLearning": "markova.mdp.learning:Learning",
    "MDPSolution": "markova.mdp.solution:Solution",
    "MarkovChain": "markova.chain.discrete:MarkovChain",
    "MarkovField": "markova.graphical.field:MarkovField",
    "NGram": "markova.text.ngram.model:NGram",
    "POMDP": "markova.pomdp.model:POMDP",
    "POMDPSolution": "markova.pomdp.solution:Solution",
    "Pinyin": "markova.text.pinyin.model:Pinyin",
    "Ranking": "markova.chain.pagerank:Ranking",
    "Recognizer": "markova.speech.recognizer:Recognizer",
    "RewardProcess": "markova.mdp.reward_process:RewardProcess",
    "Segmenter": "markova.text.segmenter.model:Segmenter",
    "SequenceClassifier": "markova.hmm.classifier:SequenceClassifier",
    "Tagger": "markova.text.tagger.model:Tagger",
    "TolerantModel": "markova.text.tolerant.model:TolerantModel",
}


def load(path: PathLike) -> Any:
    """Open a model that `model.save(path)` wrote. No code in the file is ever run."""
    return read_saved(path, _build)


def _build(kind: str, parts: dict[str, Any]) -> Any:
    if kind not in _KINDS:
        raise InputError(f"it holds a {quoted(kind)}, which this release does not know. Upgrade to open it")
    return resolve_name(_KINDS[kind])._from_parts(parts)
