"""`Pinyin`: an input method, whose hidden states are words and whose observations are keystrokes."""

import os
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from itertools import islice, pairwise
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import as_count, as_fraction
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, extra, quoted
from markova.data.model import Model
from markova.data.parallel import spans
from markova.data.saved import read_saved
from markova.engines.trellis import ImpossibleError
from markova.engines.trellis.lattice import Lattice, best_arcs, ranked_arcs
from markova.text.dictionary import as_texts, package_file
from markova.text.ngram.model import NGram
from markova.text.pinyin.language import Corpus, Language
from markova.text.pinyin.lexicon import Lexicon
from markova.text.pinyin.scoring import Marked, as_examples
from markova.text.pinyin.spelling import Speller, as_pairs

if TYPE_CHECKING:
    import polars as pl

TONE_ERROR = 0.15

_RECIPE = 1  # raise it with any change to how the default is built, so that cached copies are not used
_BEAM, _WIDTH = 8, 8.0
_WIDEST = 2000  # the beam, when the usual one yields too few candidates
_BATCH = 256


class Candidate(NamedTuple):
    """One way to write what was typed."""

    text: str
    score: float  # from the log-probabilities of its words and of typing them so, and the words' affinities
    words: list[str]


class Pinyin(Model):
    """Turns pinyin into Chinese characters. Make one with `default` or `fit`.

    Syllables may be spaced or run together, have tone digits, tone marks or neither, and be cut down to
    their initials. ü may be typed as v or u:. Punctuation, numbers and characters pass through.
    """

    kind = "Pinyin"

    def __init__(self, lexicon: Lexicon, corpus: Corpus | None = None) -> None:
        self._lexicon, self._corpus = lexicon, corpus
        self._speller = lru_cache(8)(lambda pairs: Speller(lexicon.syllables, pairs))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._lexicon, self._corpus)  # the spellers hold caches, which cannot be pickled

    @staticmethod
    @cache
    def default() -> "Pinyin":
        """Over jieba's dictionary and pypinyin's readings. Needs the text extra.

        The first call takes a few seconds, and keeps the model in the user's cache folder, or in the one
        that MARKOVA_CACHE_DIR names.
        """
        file = _cache_file()
        with suppress(InputError, OSError):
            return read_saved(file, lambda _, parts: Pinyin._from_parts(parts))
        from markova.text.pinyin.readings import default_lexicon

        model = Pinyin(default_lexicon())
        with suppress(InputError, OSError):  # with nowhere to write, each process builds its own
            file.parent.mkdir(parents=True, exist_ok=True)
            model.save(file)
        return model

    @classmethod
    def fit(cls, sentences: Any, *, order: int = 3, trust: float = 0.4) -> Self:
        """Add a corpus's words and n-grams to the default. Needs the text extra.

        Args:
            sentences: Text in any form that `Segmenter.fit` takes. If it is segmented, its words are added.
            order: The longest n-grams' length.
            trust: The weight of the corpus against the dictionary. Raise it if you type just such text.
        """
        from markova.text.pinyin.learning import learned
        from markova.text.segmenter.corpus import as_segmented

        trust, corpus = as_fraction(trust, "trust"), as_segmented(sentences)
        return cls(*learned(cls.default()._lexicon, corpus, order, trust))

    @property
    def ngram(self) -> NGram | None:
        """The model of the corpus, before it is blended with the dictionary."""
        return self._corpus.ngram if self._corpus else None

    def convert(self, pinyin: Any, *, n: int = 5, fuzzy: Any = False, tone_error: float = TONE_ERROR) -> Any:
        """The `n` most probable texts, best first, as a list of strings. Many inputs give a list of lists.

        Args:
            pinyin: What was typed, or a list of such texts.
            n: The most to return.
            fuzzy: Sounds that the typist confuses: True for z/zh, c/ch, s/sh, n/l, in/ing, en/eng and an/ang;
                a list of such pairs; or a dict of the chance of each slip, which is otherwise 0.1.
            tone_error: The chance that a typed tone is wrong.
        """
        texts, single = as_texts(pinyin)
        found = [
            [each.text for each in own]
            for own in self.candidates(texts, n=n, fuzzy=fuzzy, tone_error=tone_error)
        ]
        return found[0] if single else found

    def candidates(
        self, pinyin: Any, *, n: int = 5, fuzzy: Any = False, tone_error: float = TONE_ERROR
    ) -> Any:
        """As `convert`, where each has its `text`, `score` and `words`."""
        (texts, single), n = as_texts(pinyin), as_count(n, "n", 1)
        if not (isinstance(tone_error, Real) and 0 <= tone_error <= 0.8):
            raise InputError(
                f"tone_error must be from 0 to 0.8, at which tones say nothing, not {quoted(tone_error)}."
            )
        speller, found = self._speller(as_pairs(fuzzy)), []
        for start, stop in spans(len(texts), _BATCH, most=2**40):
            found += self._search(texts[start:stop], speller, n, float(tone_error))
        return found[0] if single else found

    def score(self, examples: Any, *, fuzzy: Any = False) -> dict[str, Any]:
        """The shares of `characters` and of whole `runs` that its first candidates get right.

        Examples are (pinyin, characters) pairs, or the path of a table with the columns pinyin and hanzi.
        """
        return self._marked(examples, fuzzy).figures()

    def summary(self) -> "pl.DataFrame":
        """Each word in each of its readings, most probable in the dictionary first."""
        return self._entries(len(self._lexicon.logs))

    @cached_property
    def _language(self) -> Language:
        return Language.of(self._lexicon, self._corpus)

    def _marked(self, examples: Any, fuzzy: Any = False) -> Marked:
        typed, gold = as_examples(examples)
        return Marked(typed, gold, ["".join(own) for own in self.convert(typed, n=1, fuzzy=fuzzy)])

    def _search(
        self, texts: list[str], speller: Speller, n: int, tone_error: float, width: float = _WIDTH
    ) -> list[list[Candidate]]:
        typed, (model, joins, priors, codes) = speller.read(texts), self._language
        firsts, lengths, entries, logs = self._lexicon.arcs(typed, priors, tone_error, width)
        lattice = Lattice(typed.offsets, firsts, lengths, codes[entries], logs + priors[entries])
        beam = _BEAM if width == _WIDTH else max(_BEAM, min(n, _WIDEST))
        search = model, beam, width, joins._replace(rows=entries)
        text, bounds = self._lexicon.text, self._lexicon.bounds

        def words_of(arcs: Any) -> list[str]:
            """With nothing for a literal."""
            own = entries[arcs]
            return [text[a:b] for a, b in zip(bounds[own].tolist(), bounds[own + 1].tolist(), strict=True)]

        def spelling(arc: int) -> str:
            entry = entries.item(arc)
            return text[bounds.item(entry) : bounds.item(entry + 1)] or " "

        if n == 1:
            with suppress(ImpossibleError):  # the search below tells the texts apart
                chosen, totals = best_arcs(lattice, *search)
                ends = np.flatnonzero(chosen >= 0)
                words, cuts = words_of(chosen[ends]), pairwise(ends.searchsorted(typed.offsets).tolist())
                rows = zip(cuts, totals.tolist(), typed.literals, strict=True)
                return [[_candidate(words[a:b], total, literals)] for (a, b), total, literals in rows]
        found = []
        for number, literals in enumerate(typed.literals):
            paths = islice(ranked_arcs(lattice, number, *search, spelling), min(n, 2**62))
            own = [_candidate(words_of(arcs), log, literals) for arcs, log in paths]
            if len(own) < n and width == _WIDTH:
                own = self._search([texts[number]], speller, n, tone_error, np.inf)[0]
            found.append(own)
        return found

    def _entries(self, count: int) -> "pl.DataFrame":
        lexicon = self._lexicon
        priors = lexicon.logs + lexicon.shares
        best = np.argsort(-priors, kind="stable")[:count]
        spelled = [f"{syllable}{tone or ''}" for syllable in lexicon.syllables for tone in range(8)]
        places, sounds = (
            list(map(slice, lexicon.bounds[best].tolist(), lexicon.bounds[best + 1].tolist())),
            lexicon.sounds,
        )
        return frame_of(
            {
                "word": [lexicon.text[place] for place in places],
                "pinyin": [
                    " ".join([spelled[sound] for sound in sounds[place].tolist()]) for place in places
                ],
                "probability": np.exp(priors[best]) / np.exp(priors).sum(),
            }
        )

    def _preview(self) -> "pl.DataFrame":
        return self._entries(10)

    def _headline(self) -> str:
        context = f", and n-grams up to order {self.ngram.order}" if self.ngram else ""
        return f"Pinyin input method with {counted(len(self._lexicon.logs), 'reading')} of words{context}"

    def _parts(self) -> dict[str, Any]:
        return {"lexicon": self._lexicon.parts(), "corpus": self._corpus and self._corpus._asdict()}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        corpus = parts["corpus"] and Corpus(**parts["corpus"])
        if corpus and not (
            isinstance(corpus.ngram, NGram)
            and sparse.issparse(corpus.pairs)
            and corpus.pairs.shape == (len(corpus.ngram._vocabulary),) * 2
            and 0 <= corpus.pairs.min() <= corpus.pairs.max() < np.inf
            and 0 < corpus.trust < 1
        ):
            raise InputError("its language model is not consistent")
        return cls(Lexicon.from_parts(parts["lexicon"]), corpus or None)


def _candidate(words: list[str], score: float, literals: list[str]) -> Candidate:
    if len(literals) > 2 or literals[0] or literals[1]:
        within = iter(literals[1:])
        words = list(filter(None, [literals[0], *(word or next(within) for word in words), literals[-1]]))
    return Candidate("".join(words), score, words)


def _cache_file() -> Path:
    folder = os.environ.get("MARKOVA_CACHE_DIR") or extra("platformdirs", "text").user_cache_dir("markova")
    # The sizes tell one release's tables from another's.
    sources = ("jieba", "dict.txt"), ("pypinyin", "pinyin_dict.json"), ("pypinyin", "phrases_dict.json")
    stamp = "-".join(str(package_file(*source).stat().st_size) for source in sources)
    return Path(folder).expanduser() / f"pinyin-{_RECIPE}-{stamp}.markova"
