"""An n-gram model of a corpus that backs off to the dictionary, as the lattice's model."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from markova.data.arrays import Floats, Integers
from markova.engines.grams import END, START
from markova.engines.trellis.lattice import NO_MODEL, Automaton
from markova.text.ngram.model import NGram
from markova.text.ngram.vocabulary import UNKNOWN
from markova.text.pinyin.lexicon import Lexicon

_HALF_TRUSTED = 10_000  # words in a corpus whose word counts get half the trust of a large one's


class Language(NamedTuple):
    """The last three have a value for each entry of a lexicon. The codes and scores end with a literal's."""

    model: Automaton
    priors: Floats  # log P(word, reading) without a context
    codes: Integers
    scores: Floats  # log P(word, reading | code)

    @classmethod
    def of(cls, lexicon: Lexicon, ngram: NGram | None, trust: float) -> "Language":
        """The dictionary's words that the corpus lacks share <unk>."""
        if ngram is None:
            priors = lexicon.logs + lexicon.shares
            return cls(NO_MODEL, priors, np.zeros(len(priors) + 1, np.int32), np.append(priors, 0))
        codes = ngram._vocabulary.find(lexicon.words())
        base = np.bincount(codes, np.exp(lexicon.logs + lexicon.shares), len(ngram._vocabulary))
        within = (
            np.where(codes == UNKNOWN, lexicon.logs - np.log(max(base[UNKNOWN], 1e-300)), 0) + lexicon.shares
        )
        model = _blended(ngram, base / base.sum(), trust)
        return cls(model, model.logs[codes] + within, np.append(codes, np.int32(END)), np.append(within, 0))


def _blended(ngram: NGram, base: Floats, trust: float) -> Automaton:
    """An interpolated model is P(w | h) = own(w | h) + backoff(h) P(w | h less its first word).

    Each order keeps the share `trust` of its own part, and hands the rest down: the lowest to `base`.
    """
    model, levels = ngram._automaton, ngram._trie.levels
    old, backoffs = np.exp(model.logs), np.exp(model.backoffs)
    new, handed = old.copy(), 1 - trust * (1 - backoffs)
    size = ngram.fitting.observations if ngram.fitting else np.inf
    share = _UNIGRAM * trust / (1 + _HALF_TRUSTED / size)
    new[: len(base)] = share * old[: len(base)] + (1 - share) * (1 - old[END]) * base
    new[START], new[END] = 1, old[END]  # the dictionary has no sentences to end
    parents = np.repeat(np.arange(len(backoffs)), np.diff(model.children))
    for start, stop in pairwise(levels[1:]):
        above, shorter = parents[start - len(base) : stop - len(base)], model.shorter[start:stop]
        own = np.maximum(old[start:stop] - backoffs[above] * old[shorter], 0)
        new[start:stop] = trust * own + handed[above] * new[shorter]
    return model._replace(logs=np.log(new), backoffs=np.log(handed))


_UNIGRAM = 0.6
