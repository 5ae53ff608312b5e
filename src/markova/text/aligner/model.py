"""`Aligner`: which words of a sentence and of its translation belong together."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from itertools import count, islice, pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers, Matrix, as_count, as_fraction
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.files import PathLike, write_text
from markova.data.fitting import Fitting
from markova.data.model import Model
from markova.engines.keys import Keys
from markova.text.aligner.bitext import Bitext, Side, as_sides
from markova.text.aligner.gold import Links, pharaoh, read_gold
from markova.text.aligner.posteriors import REACH
from markova.text.aligner.training import Counts, train
from markova.text.ngram.model import NGram
from markova.text.sentences import Sentences, tokens_of

if TYPE_CHECKING:
    import polars as pl

THRESHOLD = 0.35

_LEAST = 0.01  # the product of both probabilities, for a link to count in the table of words
_CHOICES, _BEAM = 10, 16


class Aligner(Model):
    """IBM Model 1 and then an HMM, in both directions, trained to agree. Make one with `fit`.

    Pairs are a list of (source, target), each a token list or a text to cut at white space; or the path of a
    file that `read_pairs` reads.
    """

    kind = "Aligner"

    def __init__(
        self,
        counts: Counts,
        stem: int | None,
        stems: list[str],
        words: list[list[str]],
        table: Matrix,
        fluency: NGram,
        fitting: Fitting,
    ) -> None:
        self._counts, self._stem, self._stems, self._words = counts, stem, stems, words
        self._table, self._fluency, self._fitting = table, fluency, fitting

    @classmethod
    def fit(cls, pairs: Any, *, stem: int | None = 5, iterations: int = 4) -> Self:
        """Learn from translations alone.

        Args:
            pairs: The sentences and their translations.
            stem: Words count as the same if so many first letters are, in either case. None keeps all apart.
            iterations: The HMM's steps of EM.
        """
        stem, sides = None if stem is None else as_count(stem, "stem", 1), _filled(as_sides(pairs))
        numbering: dict[str, int] = defaultdict(count().__next__)
        bitext = _bitext(sides, stem, numbering.__getitem__)
        if not bitext.bounds[-1]:
            raise InputError("No pair has words on both sides.")
        counts, agreed, history = train(bitext, len(numbering), as_count(iterations, "iterations", 1))
        cells = np.flatnonzero(agreed >= _LEAST)
        owners, *places = bitext.places(cells)
        ends = tuple(
            side.codes[side.offsets[owners] + place] for side, place in zip(sides, places, strict=True)
        )
        table = sparse.csr_array(
            (np.sqrt(agreed[cells], dtype=float), ends), [len(side.found) for side in sides]
        )
        settled = abs(history[-1] - history[-2]) < 0.02 * abs(history[-1])
        fitting = Fitting(
            history[-1],
            sum(len(side.codes) for side in sides),
            len(counts.links) + counts.jumps.size,
            settled,
            tuple(history),
        )
        return cls(
            counts,
            stem,
            list(numbering),
            [side.found for side in sides],
            table,
            NGram.fit(_unmarked(sides[1])),
            fitting,
        )

    @property
    def fitting(self) -> Fitting:
        """Both directions' log-likelihood, as the last step began. It converged if that moved under 2%."""
        return self._fitting

    def align(self, pairs: Any, *, threshold: float = THRESHOLD) -> Links:
        """Each pair's links (source position, target position), from 0.

        A link is made where the geometric mean of both directions' probabilities reaches `threshold`.
        """
        least = as_fraction(threshold, "threshold") ** 2
        bitext, agreed = self._agreed(pairs)
        owners, rows, columns = bitext.places(np.flatnonzero(agreed >= least))
        links = list(zip(rows.tolist(), columns.tolist(), strict=True))
        return [
            links[a:b] for a, b in pairwise(np.searchsorted(owners, np.arange(len(bitext.bounds))).tolist())
        ]

    def probabilities(self, pairs: Any) -> list[Floats]:
        """That mean for each pair, with a row a source word and a column a target word."""
        bitext, agreed = self._agreed(pairs)
        shapes = zip(np.diff(bitext.source.offsets), np.diff(bitext.target.offsets), strict=True)
        return [
            np.sqrt(agreed[a:b], dtype=float).reshape(shape)
            for (a, b), shape in zip(pairwise(bitext.bounds), shapes, strict=True)
        ]

    def write_links(self, pairs: Any, path: PathLike, *, threshold: float = THRESHOLD) -> None:
        """Write the links in the Pharaoh format: a line a pair, such as 0-0 1-2."""
        write_text(path, "".join(f"{pharaoh(links)}\n" for links in self.align(pairs, threshold=threshold)))

    def error_rate(self, pairs: Any, gold: PathLike, *, threshold: float = THRESHOLD) -> float:
        """The alignment error rate on the first pairs, against a file of Pharaoh's or NAACL's links."""
        return read_gold(gold).figures(self.align(pairs, threshold=threshold))["error"]

    def summary(self) -> "pl.DataFrame":
        """The translation table: expected links, P(target | source) and its reverse, the commonest first."""
        return self._rows(None)

    def translate(self, sentence: Any, *, n: int | None = None, language: NGram | None = None) -> Any:
        """A sentence word by word, in its own order, as text; or a list of the `n` best. Many give a list.

        Each word's translations are weighed by `language`, by default a trigram of the training targets.
        """
        from markova.engines.trellis.lattice import Lattice, ranked_arcs

        language = self._fluency if language is None else language
        if not isinstance(language, NGram):
            raise InputError(f"language must be an NGram, not {quoted(language)}.")
        if isinstance(sentence, list | tuple) and any(map(_is_sentence, sentence)):
            return [self.translate(each, n=n, language=language) for each in sentence]
        choices = [self._choices(str(word)) for word in tokens_of(sentence, "words")]
        words = [word for own in choices for word in own]
        starts, scores = (
            np.cumsum([0, *map(len, choices)]),
            np.array([score for own in choices for score in own.values()]),
        )
        codes = language._vocabulary.find(words).clip(2)  # a word that is spelled as a mark is unknown
        lattice = Lattice.of_choices(
            np.arange(len(choices)), np.array([0, len(choices)]), starts, codes, scores
        )
        paths = islice(
            ranked_arcs(lattice, 0, language._automaton, _BEAM), 1 if n is None else as_count(n, "n", 1)
        )
        texts = [" ".join(words[arc] for arc in arcs) for arcs, _ in paths]
        return texts[0] if n is None else texts

    def _choices(self, word: str) -> dict[str, float]:
        """Its translations, each with log P(word | it) + log P(it | word). An unknown word stays."""
        rows, margins = self._lookup
        row = rows.get(word, rows.get(word.lower()))
        if row is None:
            return {word: 0.0}
        own = slice(*self._table.indptr[row : row + 2])
        targets, links = self._table.indices[own], self._table.data[own]
        scores = np.log(links**2 / (links.sum() * (margins[targets] + 1)))
        return {
            self._words[1][targets[at]]: scores[at] for at in np.argsort(-scores, kind="stable")[:_CHOICES]
        }

    @cached_property
    def _lookup(self) -> tuple[dict[str, int], Floats]:
        linked = np.flatnonzero(np.diff(self._table.indptr)).tolist()
        return {self._words[0][row]: row for row in linked}, self._table.sum(axis=0)

    def _agreed(self, pairs: Any) -> tuple[Bitext, Any]:
        known, new = self._numbers, defaultdict[str, int](count(len(self._stems)).__next__)
        bitext = _bitext(
            as_sides(pairs), self._stem, lambda stem: known[stem] if stem in known else new[stem]
        )
        return bitext, self._counts.agreed(bitext, len(known) + len(new))

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return dict(zip(self._stems, count()))

    def _preview(self) -> "pl.DataFrame":
        return self._rows(10)

    def _rows(self, most: int | None) -> "pl.DataFrame":
        cells = self._table.tocoo()
        order = np.argsort(-cells.data, kind="stable")[:most]
        links, rows, columns = cells.data[order], cells.row[order], cells.col[order]
        return frame_of(
            {
                "source": [self._words[0][row] for row in rows.tolist()],
                "target": [self._words[1][column] for column in columns.tolist()],
                "links": links,
                "probability": links / self._table.sum(axis=1)[rows],
                "reverse": links / self._table.sum(axis=0)[columns],
            }
        )

    def _headline(self) -> str:
        return f"Aligner of {len(self._words[0]):,} source and {counted(len(self._words[1]), 'target word')}"

    def _parts(self) -> dict[str, Any]:
        counts = {part.name: getattr(self._counts, part.name) for part in fields(Counts)}
        counts["keys"] = self._counts.keys.values
        return counts | {
            name: getattr(self, f"_{name}")
            for name in ("stem", "stems", "words", "table", "fluency", "fitting")
        }

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        stems, keys, table = list(map(str, parts["stems"])), Keys(parts["keys"].ravel()), parts["table"]
        shapes = {"links": (len(keys),), "occurrences": (2, len(stems)), "jumps": (2, 2 * REACH + 1)}
        numbers = [parts[name].astype(float).reshape(shape) for name, shape in shapes.items()]
        words = [list(map(str, side)) for side in parts["words"]]
        if not (
            0 < len(stems) == len(set(stems))
            and (keys.values.view(np.uint32) < len(stems)).all()
            and all(((part >= 0) & (part < 2**53)).all() for part in numbers)
            and numbers[-1].all()
            and sparse.issparse(table)
            and table.shape == tuple(map(len, words))
            and (table.data > 0).all()
            and isinstance(parts["fluency"], NGram)
        ):
            raise InputError("its tables are not consistent")
        stem = None if parts["stem"] is None else as_count(parts["stem"], "stem", 1)
        return cls(Counts(keys, *numbers), stem, stems, words, table, parts["fluency"], parts["fitting"])


def _is_sentence(item: Any) -> bool:
    return len(item.split()) > 1 if isinstance(item, str) else isinstance(item, list | tuple)


def _filled(sides: tuple[Sentences, Sentences]) -> tuple[Sentences, Sentences]:
    """Without the pairs that have an empty side."""
    filled = np.diff(sides[0].offsets) * np.diff(sides[1].offsets) > 0
    if filled.all():
        return sides
    source, target = (
        Sentences.of_lists([side.tokens(at) for at in np.flatnonzero(filled).tolist()]) for side in sides
    )
    return source, target


def _bitext(sides: tuple[Sentences, Sentences], stem: int | None, number: Callable[[str], int]) -> Bitext:
    def stems(words: list[str]) -> Integers:
        if stem is not None:
            words = [word.lower()[:stem] if word[:1].isalpha() else word for word in words]
        return np.fromiter(map(number, words), np.int32, len(words))

    return Bitext(*(Side(stems(side.found)[side.codes], side.offsets) for side in sides))


def _unmarked(side: Sentences) -> Sentences:
    """With a literal <s> or </s> as an unknown word, which an n-gram takes anywhere."""
    found = ["<unk>" if word in ("<s>", "</s>") else word for word in side.found]
    places = dict(zip(dict.fromkeys(found), count()))
    return Sentences(
        np.array([places[word] for word in found], np.int32)[side.codes], list(places), side.offsets, "words"
    )
