"""Models of language and other strings. Names load on first use."""

from typing import TYPE_CHECKING

from markova import _lazily

if TYPE_CHECKING:
    from markova.text.aligner.bitext import read_pairs as read_pairs
    from markova.text.aligner.model import Aligner as Aligner
    from markova.text.conll import read_tagged as read_tagged
    from markova.text.ngram.model import NGram as NGram
    from markova.text.pinyin.model import Pinyin as Pinyin
    from markova.text.segmenter.model import Segmenter as Segmenter
    from markova.text.tagger.model import Tagger as Tagger
    from markova.text.tolerant.model import ContextMixture as ContextMixture
    from markova.text.tolerant.model import TolerantModel as TolerantModel

_HOMES = {
    "Aligner": "text.aligner.model",
    "ContextMixture": "text.tolerant.model",
    "NGram": "text.ngram.model",
    "Pinyin": "text.pinyin.model",
    "Segmenter": "text.segmenter.model",
    "Tagger": "text.tagger.model",
    "TolerantModel": "text.tolerant.model",
    "read_pairs": "text.aligner.bitext",
    "read_tagged": "text.conll",
}

__all__ = [*_HOMES]

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name
    __getattr__, __dir__ = _lazily(globals(), _HOMES, {})
