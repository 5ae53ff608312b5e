"""A CRF that labels each character as the Beginning, Middle or End of a word, or as a Single one.

Beside the characters around a step, it sees what dictionaries make of the text. The corpus's own dictionary
holds every word of the corpus, and the CRF would learn to trust it blindly. So in training each tenth of the
corpus is read with the dictionary of the other nine.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from markova.data.arrays import Flags, Integers
from markova.data.errors import InputError
from markova.data.fitting import Fitting
from markova.data.parallel import spans
from markova.engines.trellis import Steps, best_paths
from markova.hmm.crf.training import Settings
from markova.text.dictionary import Dictionary
from markova.text.segmenter.characters import BREAK, CUT, DIGIT, GLUED, Text
from markova.text.segmenter.corpus import ends_of
from markova.text.segmenter.hmm import WordHMM
from markova.text.segmenter.words import longest_words
from markova.text.templates import Labeller, Template, Tokens

# A state is 2 if its character starts a word, plus 1 if it ends one: Middle, End, Beginning, Single.
_STARTS, _ENDS = np.arange(4) >= 2, np.arange(4) % 2 == 1
_ALLOWED = np.append(_ENDS, True)[:, None] == np.append(_STARTS, True)
_ALLOWED[-1, -1] = False

_CHARACTER, _KIND, _REPEATS = range(3)
_OWN, _GUIDED = 3, 4  # a character's properties, and those that each dictionary adds
_FOLDS = 10
_LARGE = 1_000_000  # characters, beyond which features that occur once are not worth their memory
_LONG = 6  # longer words count as this long


@dataclass(frozen=True, eq=False)
class CharacterCRF:
    """The first guide has the corpus's dictionary."""

    method: ClassVar[str] = "crf"

    labeller: Labeller
    guides: list[WordHMM]

    @classmethod
    def fit(
        cls, sentences: list[list[str]], runs: bool, others: list[WordHMM], settings: Settings
    ) -> tuple[Self, Fitting]:
        """From sentences that are not empty, and the guides beside their own."""
        counts, properties, breaks = Counter(chain.from_iterable(sentences)), [], []
        for start, stop in spans(len(sentences), 1, most=_FOLDS):
            rest = counts - Counter(chain.from_iterable(sentences[start:stop])) or Counter(" ")
            text = Text.of(list(map("".join, sentences[start:stop])), runs)
            properties.append(_properties(text, [WordHMM.fit(Dictionary.counted(rest)), *others]))
            breaks.append(text.joints[1:] == BREAK)
        ends = ends_of(list(chain.from_iterable(sentences)))
        tokens = _tokens(np.concatenate(properties), np.concatenate(breaks) & ends)
        labeller, fitting = Labeller.fit(
            _templates(1 + len(others)), tokens, _states(ends), _ALLOWED, settings, 1 + (len(ends) > _LARGE)
        )
        return cls(labeller, [WordHMM.fit(Dictionary.counted(counts)), *others]), fitting

    @property
    def dictionary(self) -> Dictionary:
        """The corpus's words."""
        return self.guides[0].dictionary

    def ends(self, text: Text) -> Flags:
        """Which characters end a word on the best path that respects the text's joints."""
        trellis = self.labeller.trellis(_tokens(_properties(text, self.guides), text.joints[1:] == BREAK))

        def steps(start: int, stop: int) -> Steps:
            free, joints = trellis.steps(start, stop), text.joints[start + 1 : stop + 1, None]
            free.scores[np.where(_ENDS, joints == GLUED, joints >= CUT)] = -np.inf
            return free

        return _ENDS[best_paths(trellis._replace(steps=steps))[0]]

    def parts(self) -> dict[str, Any]:
        """For a saved file."""
        return {"labeller": self.labeller.parts(), "guides": [guide.parts() for guide in self.guides]}

    @classmethod
    def from_parts(cls, parts: dict[str, Any]) -> Self:
        """From a saved file, checked."""
        guides = [WordHMM.from_parts(guide) for guide in parts["guides"]]
        labeller = Labeller.from_parts(parts["labeller"], _OWN + _GUIDED * len(guides), len(_ENDS))
        if not guides or not np.array_equal(labeller.weights.pattern.allowed, _ALLOWED):
            raise InputError("its CRF is not a segmenter's")
        return cls(labeller, guides)


def _templates(guides: int) -> list[Template]:
    def of(column: int, *offsets: int) -> Template:
        return tuple((offset, column) for offset in offsets)

    windows = [(), (-2,), (-1,), (0,), (1,), (2,), (-2, -1), (-1, 0), (0, 1), (1, 2), (-1, 1)]
    own = of(_CHARACTER, 0)
    templates = [*(of(_CHARACTER, *window) for window in windows), of(_KIND, -1, 0, 1), of(_REPEATS, 0, 1)]
    templates += [of(_KIND, -1) + own, own + of(_KIND, 1)]
    for first in range(_OWN, _OWN + _GUIDED * guides, _GUIDED):
        begins, through, ends, guess = (of(first + column, 0) for column in range(_GUIDED))
        templates += [begins + through + ends, own + begins, own + ends, own + guess, of(first + 3, -1, 0, 1)]
    return templates


def _states(ends: Flags) -> Integers:
    return 2 * np.append(True, ends[:-1]).astype(np.int64) + ends


def _properties(text: Text, guides: list[WordHMM]) -> Integers:
    folded, properties = text.folded, np.zeros((len(text.kinds), _OWN + _GUIDED * len(guides)), np.int32)
    properties[:, _CHARACTER] = np.where(text.kinds == DIGIT, ord("0"), np.minimum(folded, 0x40000))
    properties[:, _KIND], joined = text.kinds, text.joints[:-1] != BREAK
    properties[1:, _REPEATS] = (folded[1:] == folded[:-1]) & joined[1:]  # as in 看看 and 研究研究
    properties[2:, _REPEATS] += 2 * ((folded[2:] == folded[:-2]) & joined[2:] & joined[1:-1])
    for first, guide in zip(range(_OWN, properties.shape[1], _GUIDED), guides, strict=True):
        properties[:, first : first + 3] = np.minimum(longest_words(guide.table, text, text.joints), _LONG)
        properties[:, first + 3] = _states(guide.ends(text))
    return properties


def _tokens(properties: Integers, lasts: Flags) -> Tokens:
    return Tokens(properties, np.arange(len(lasts), dtype=np.int32), np.append(0, np.flatnonzero(lasts) + 1))
