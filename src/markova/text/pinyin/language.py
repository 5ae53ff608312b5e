"""How probable a sequence of words is: an n-gram model of a corpus that backs off to the dictionary."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers, Matrix
from markova.engines.grams import END, START
from markova.engines.trellis.lattice import NO_MODEL, Automaton, Joins
from markova.text.ngram.model import NGram
from markova.text.ngram.vocabulary import UNKNOWN
from markova.text.pinyin.affinities import Weights, evidence
from markova.text.pinyin.lexicon import Lexicon

_UNIGRAM = 0.5  # of the trust. A corpus says more about which word follows which than about which are common.
_HALF_TRUSTED = 10_000  # words in a corpus whose word counts get half the trust of a large one's
_ALONE = Weights(word=-0.3, dictionary=1.0, classes=0.7, spelling=0.7)
_FITTED = Weights(
    word=-0.19,
    dictionary=0.36,
    classes=0.22,
    spelling=0.56,
    ngram=0.59,
    single=-0.35,
    characters=0.2,
    pairs=0.22,
    heads=0.42,
)


class Corpus(NamedTuple):
    """What a user's text taught."""

    ngram: NGram
    pairs: Matrix  # how often each of its codes follows each
    trust: float


class Language(NamedTuple):
    """An arc has its entry's prior, so that pruning sees it, and the model adds what the context changes."""

    model: Automaton
    joins: Joins  # with the entries for rows
    priors: Floats  # for each entry and then a literal, its score without a context
    codes: Integers

    @classmethod
    def of(cls, lexicon: Lexicon, corpus: Corpus | None) -> "Language":
        """The dictionary's words that the corpus lacks share <unk>."""
        if corpus is None:
            scores, joins = evidence(lexicon, _ALONE)
            return cls(
                NO_MODEL, joins, np.append(scores + lexicon.shares, 0), np.zeros(len(scores) + 1, np.int32)
            )
        vocabulary = corpus.ngram._vocabulary
        codes, entries = vocabulary.find(lexicon.words()), np.full(len(vocabulary), -1)
        entries[codes] = np.arange(len(codes))
        base = np.bincount(codes, np.exp(lexicon.logs + lexicon.shares), len(vocabulary)) + 1e-300
        model, weight = _blended(corpus.ngram, base / base.sum(), corpus.trust), _FITTED.ngram
        logs = model.logs[codes] + np.where(codes == UNKNOWN, lexicon.logs - np.log(base[UNKNOWN]), 0)
        scores, joins = evidence(lexicon, _FITTED, corpus.pairs, entries)
        return cls(
            model._replace(
                logs=weight * (model.logs - model.logs[model.codes]), backoffs=weight * model.backoffs
            ),
            joins,
            np.append(scores + weight * logs + lexicon.shares, 0),
            np.append(codes, np.int32(END)),
        )


def share_of(words: float, trust: float) -> float:
    """The weight of a corpus's word counts against the dictionary's."""
    return _UNIGRAM * trust / (1 + _HALF_TRUSTED / max(words, 1))


def _blended(ngram: NGram, base: Floats, trust: float) -> Automaton:
    """An interpolated model is P(w | h) = own(w | h) + backoff(h) P(w | h less its first word).

    Each order keeps the share `trust` of its own part, and hands the rest down: the lowest to `base`.
    """
    model, levels = ngram._automaton, ngram._trie.levels
    old, backoffs = np.exp(model.logs), np.exp(model.backoffs)
    new, handed = old.copy(), 1 - trust * (1 - backoffs)
    share = share_of(ngram.fitting.observations if ngram.fitting else np.inf, trust)
    new[: len(base)] = share * old[: len(base)] + (1 - share) * (1 - old[END]) * base
    new[START], new[END] = 1, old[END]  # the dictionary has no sentences to end
    parents = np.repeat(np.arange(len(backoffs)), np.diff(model.children))
    for start, stop in pairwise(levels[1:]):
        above, shorter = parents[start - len(base) : stop - len(base)], model.shorter[start:stop]
        own = np.maximum(old[start:stop] - backoffs[above] * old[shorter], 0)
        new[start:stop] = trust * own + handed[above] * new[shorter]
    return model._replace(logs=np.log(new), backoffs=np.log(handed))
