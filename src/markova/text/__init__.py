"""Models of language and other strings. Names load on first use."""

from typing import TYPE_CHECKING

from markova import _lazily

if TYPE_CHECKING:
    from markova.text.ngram.model import NGram as NGram
    from markova.text.tolerant.model import ContextMixture as ContextMixture
    from markova.text.tolerant.model import TolerantModel as TolerantModel

_HOMES = {
    "ContextMixture": "text.tolerant.model",
    "NGram": "text.ngram.model",
    "TolerantModel": "text.tolerant.model",
}

__all__ = [*_HOMES]

if not TYPE_CHECKING:  # so that type checkers still catch a misspelt name
    __getattr__, __dir__ = _lazily(globals(), _HOMES, {})
