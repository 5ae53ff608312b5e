"""What a corpus adds to an input method: its new words, and its n-grams."""

import math
from collections import Counter
from itertools import chain, groupby

from scipy import sparse

from markova.data.errors import InputError
from markova.engines.counts import count_pairs
from markova.text.dictionary import Dictionary
from markova.text.ngram.model import NGram
from markova.text.pinyin.language import Corpus, share_of
from markova.text.pinyin.lexicon import Lexicon
from markova.text.pinyin.readings import Readings
from markova.text.segmenter.hmm import WordHMM
from markova.text.segmenter.model import Segmenter
from markova.text.sentences import Sentences

_NOVELTY, _FINENESS = 1e-9, 1.5  # so that the cuts are the dictionary's own


def learned(base: Lexicon, sentences: list[list[str]], order: int, trust: float) -> tuple[Lexicon, Corpus]:
    """The n-grams are counted in the text as the dictionary cuts it.

    Otherwise each word that the dictionary holds whole, and the corpus in parts, would have no context.
    """
    readings = Readings.shared()
    cut = Segmenter(WordHMM(Dictionary.default(), _NOVELTY, _FINENESS)).cut(list(map("".join, sentences)))
    readable = set(filter(readings.can_read, set(chain.from_iterable(cut))))
    if not readable:
        raise InputError("There are no Chinese words to train on.")
    # People convert a clause at a time, so punctuation starts a sentence.
    clauses = Sentences.of(
        [list(run) for words in cut for kept, run in groupby(words, readable.__contains__) if kept]
    )
    ngram = NGram.fit(clauses, order=order)
    pairs = sparse.csr_array(count_pairs(*ngram._vocabulary.marked(clauses), len(ngram._vocabulary)))
    counts = Counter(chain.from_iterable(sentences))
    new, unit = (
        sorted(filter(readings.can_read, counts.keys() - base.words())),
        share_of(counts.total(), trust) / counts.total(),
    )
    more = readings.lexicon(
        (word, *each, math.log(unit * counts[word])) for word in new for each in readings.of(word)
    )
    return base.sorted_with(more), Corpus(ngram, pairs, trust)
