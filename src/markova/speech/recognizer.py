"""`Recognizer`: recordings in, words out."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from markova.data.arrays import Array, Floats, Seed, as_count, as_floats, as_generator
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, quoted
from markova.data.labels import Labels, natural_order
from markova.data.matrices import as_csr
from markova.data.model import Model
from markova.data.parallel import map_parts, spans
from markova.data.progress import progress
from markova.hmm.emissions import GaussianMixture
from markova.hmm.hierarchy.inference import Moves
from markova.hmm.hierarchy.network import Level, Network
from markova.hmm.observed import Observed
from markova.speech import features, grammar
from markova.speech.audio import FRAME, listed_recordings, name_of, spectrum
from markova.speech.grammar import SILENCE, Grammar
from markova.speech.scoring import WordErrors, word_errors
from markova.speech.training import SILENCES, Sounds, trained
from markova.speech.transcripts import transcripts_of

if TYPE_CHECKING:
    import polars as pl

    from markova.hmm.hierarchy.model import HierarchicalHMM
    from markova.text import NGram

PENALTY = 140.0
MOST_WORDS = 1000

_BATCH = 32  # recordings that are decoded together


class Word(NamedTuple):
    """A word, and the seconds at which it starts and ends."""

    word: str
    start: float
    end: float


class Recognizer(Model):
    """Recognises the words that it was trained on, alone or in a row. Make one with `fit`.

    A recording is the path of an audio file, or a pair (samples, rate). One in gives one result, and many
    give a list. Words are in lower case.
    """

    kind = "Recognizer"

    def __init__(
        self,
        words: Labels,
        sounds: Sounds,
        counts: Array,
        penalty: float = PENALTY,
        language: "NGram | None" = None,
        weight: float = 1.0,
    ) -> None:
        self._words, self._sounds, self._counts, self._language = words, sounds, counts, language
        self._penalty, self._weight = (
            _within(penalty, "penalty", 0, 500),
            _within(weight, "weight", 0.001, 100),
        )

    @classmethod
    def fit(
        cls,
        recordings: Any,
        transcripts: Any,
        *,
        states: int = 14,
        components: int = 4,
        penalty: float = PENALTY,
        seed: Seed = 0,
    ) -> Self:
        """Learn each word, and silence, from recordings and what is said in them. No time marks are needed.

        Args:
            recordings: Of single words, of several, or both.
            transcripts: The words of each recording; "" if it has none.
            states: How many each word's model has. About four for each sound of a typical word is right.
            components: The most Gaussians in each state.
            penalty: What each word costs in log-likelihood. More gives fewer insertions and more deletions.
            seed: Of the variations in voice, microphone and noise that are added to the recordings.
        """
        given = listed_recordings(recordings)[0]
        said, states = transcripts_of(transcripts, len(given)), as_count(states, "states", 2)
        components, penalty = as_count(components, "components", 1), _within(penalty, "penalty", 0, 500)
        found = list({word for own in said for word in own})
        if not 0 < len(found) <= MOST_WORDS:
            raise InputError(
                f"The transcripts have {len(found):,} distinct words; it takes 1 to {MOST_WORDS:,}."
            )
        words = Labels([found[at] for at in natural_order(found)])
        with progress("Reading", len(given)) as advance:
            powers = []
            for number, recording in enumerate(given):
                powers.append(spectrum(recording, number))
                _check_room(powers[-1], said[number], states, name_of(recording, number))
                advance()
        kept = [number for number, power in enumerate(powers) if len(power)]
        codes = [tuple(map(words.index, said[number])) for number in kept]
        sounds = trained(
            [powers[number] for number in kept], codes, len(words), states, components, as_generator(seed)
        )
        return cls(words, sounds, np.bincount([code for own in codes for code in own]), penalty)

    def with_language(self, language: "NGram | None", *, weight: float = 10.0) -> Self:
        """A recogniser that prefers what an n-gram model does. Its log-probabilities count `weight` times."""
        if language is not None and getattr(language, "kind", None) != "NGram":
            raise InputError(f"language must be an mk.text.NGram, not a {type(language).__name__}.")
        made = type(self)(self._words, self._sounds, self._counts, self._penalty, language, weight)
        made._connected  # noqa: B018  (a model that cannot be used is refused now)
        return made

    @property
    def words(self) -> Array:
        """The vocabulary."""
        return self._words.values

    @property
    def language(self) -> "NGram | None":
        """The n-gram model, if it has one."""
        return self._language

    def recognize(self, recordings: Any, *, isolated: bool = False) -> Any:
        """The words of each recording as a string, which is empty for silence. If `isolated`, at most one."""
        given, single = listed_recordings(recordings)
        texts = [" ".join(word for word, _, _ in own) for own in self._heard(given, isolated)]
        return texts[0] if single else texts

    def timings(self, recordings: Any, transcripts: Any = None, *, isolated: bool = False) -> "pl.DataFrame":
        """A row for each word heard, or each word of the transcripts: its `start` and `end` in seconds."""
        given, single = listed_recordings(recordings)
        if transcripts is None:
            heard = self._heard(given, isolated)
        else:
            heard = map_parts(
                lambda both: self._aligned(given, *both), enumerate(transcripts_of(transcripts, len(given)))
            )
        words = [word for own in heard for word in own]
        numbers = {} if single else {"recording": np.repeat(np.arange(len(heard)), list(map(len, heard)))}
        times = {name: np.array([getattr(word, name) for word in words], float) for name in ("start", "end")}
        return frame_of(numbers | {"word": np.array([own.word for own in words], str)} | times)

    def score(self, recordings: Any, transcripts: Any, *, isolated: bool = False) -> WordErrors:
        """Its errors against the right transcripts. `.rate` is the word error rate."""
        given = listed_recordings(recordings)[0]
        return word_errors(transcripts_of(transcripts, len(given)), self.recognize(given, isolated=isolated))

    def features(self, recording: Any) -> Floats:
        """What the models read: a row for each hundredth of a second."""
        return self._observed([spectrum(recording)]).values[features.MARGIN : -features.MARGIN]

    def hierarchy(self) -> "HierarchicalHMM":
        """The words and silence as a model of `features`, in which any may follow any."""
        from markova.hmm.hierarchy.model import HierarchicalHMM

        (children, exits), count = zip(*grammar.leaves(self._sounds), strict=True), len(self._words) + 1
        even = np.full((count, count), 1 / count)
        root = Level(Labels.of([*self._words, "(silence)"]), even[0], as_csr(even), children, exits)
        return HierarchicalHMM._of(root, self._sounds.emissions)

    def summary(self) -> "pl.DataFrame":
        """A row a word: how often training had it, and how long it lasts on average."""
        from markova.hmm.hierarchy.durations import mean_steps

        seconds = [FRAME * mean_steps(*leaf) for leaf in grammar.leaves(self._sounds)[:-1]]
        return frame_of({"word": self.words, "examples": self._counts, "seconds": seconds})

    @cached_property
    def _connected(self) -> "_Search":
        if self._language is None:
            return self._search(Grammar.loop(len(self._words)))
        return self._search(Grammar.of(self._language, self._words, self._weight))

    @cached_property
    def _isolated(self) -> "_Search":
        return self._search(Grammar.isolated(len(self._words)))

    def _search(self, allowed: Grammar) -> "_Search":
        root, spoken, ends = grammar.hierarchy(allowed, self._sounds, self._penalty)
        network, sizes = Network(root), [child.size[0] for child in root.children]
        return _Search(Moves(network, network.parameters), spoken.repeat(sizes), ends.repeat(sizes))

    def _heard(self, recordings: Sequence[Any], isolated: bool) -> list[list[Word]]:
        search = self._isolated if isolated else self._connected
        with progress("Recognising", len(recordings)) as advance:

            def batch(span: tuple[int, int]) -> list[list[Word]]:
                found = self._decoded([spectrum(recordings[at], at) for at in range(*span)], search)
                advance(len(found))
                return found

            batches = spans(len(recordings), _BATCH, len(recordings)) if recordings else []
            return [own for found in map_parts(batch, batches) for own in found]

    def _aligned(self, recordings: Sequence[Any], number: int, said: list[str]) -> list[Word]:
        power, name = spectrum(recordings[number], number), name_of(recordings[number], number)
        if unknown := [word for word in said if word not in self._words]:
            raise InputError(f"In the transcript of {name}: {self._words.unknown(unknown[0], 'word')}")
        _check_room(power, said, self._sounds.states, name)
        allowed = Grammar.forced(list(map(self._words.index, said)), len(self._words))
        return self._decoded([power], self._search(allowed))[0]

    def _observed(self, powers: Sequence[Array]) -> Observed:
        padded = list(map(features.with_margins, powers))
        x = features.projected(features.cepstra(padded), self._sounds.projection)
        return Observed(x, None, True, np.cumsum([0, *map(len, padded)]), str)

    def _decoded(self, powers: Sequence[Array], search: "_Search") -> list[list[Word]]:
        data = self._observed(powers)
        states, movers = search.moves.best_route(self._sounds.emissions, data, search.ending)
        starts, heard = np.flatnonzero(movers == 0), [list[Word]() for _ in powers]
        numbers = np.searchsorted(data.offsets, starts, "right") - 1
        frames = np.column_stack([starts, np.append(starts[1:], data.steps)]) - data.offsets[numbers, None]
        frames = np.clip(frames - features.MARGIN, 0, np.array(list(map(len, powers)))[numbers, None])
        for number, code, times in zip(
            numbers, search.spoken[states[starts]], np.round(frames * FRAME, 2).tolist(), strict=True
        ):
            if code != SILENCE:
                heard[number].append(Word(self._words[code], *times))
        return heard

    def _parts(self) -> dict[str, Any]:
        own = {
            name: getattr(self, f"_{name}") for name in ("words", "counts", "penalty", "language", "weight")
        }
        return own | self._sounds._asdict() | {"emissions": self._sounds.emissions.saved()}

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        words, emissions = Labels.of(parts["words"], noun="word"), GaussianMixture(**parts["emissions"])
        projection, silences, moves = (
            as_floats(parts[name], name) for name in ("projection", "silences", "moves")
        )
        counts, states = np.asarray(parts["counts"], np.int64), moves.shape[1] - 1
        shapes = projection.shape, silences.shape, moves.shape, counts.shape, len(emissions)
        wanted = (
            (features.SPAN, emissions.width),
            (SILENCES,),
            (len(words), states + 1, states + 1),
            (len(words),),
            SILENCES + len(words) * states,
        )
        positive = (
            (silences > 0).all()
            and (moves[:, :, :-1].sum(axis=2) > 0).all()
            and (moves >= 0).all()
            and moves.max() <= 1
        )
        if shapes != wanted or not (positive and np.isfinite(projection).all()):
            raise InputError("its words and their models do not match")
        made = cls(words, Sounds(projection, emissions, silences, moves), counts, parts["penalty"])
        return made.with_language(parts["language"], weight=parts["weight"])

    def _headline(self) -> str:
        gaussians = counted(self._sounds.emissions.weights.shape[1], "Gaussian")
        language = "" if self._language is None else f", and a language model of order {self._language.order}"
        states = self._sounds.states
        return (
            f"Recognizer of {counted(len(self._words), 'word')}, each with {states} states "
            f"of {gaussians}{language}"
        )


class _Search(NamedTuple):
    """A grammar, ready to decode with."""

    moves: Moves
    spoken: Array  # each state's word
    ending: Floats  # each state's log weight as the last


def _check_room(power: Array, said: list[str], states: int, name: str) -> None:
    if said and not power.any():
        raise InputError(f"{name} is silent, but its transcript is {quoted(' '.join(said))}.")
    if len(power) < len(said) * (states // 2 + 1):
        raise InputError(
            f"{name} lasts {len(power) * FRAME:.2f} s, which is too short for {counted(len(said), 'word')} "
            f"of {states} states. Check its transcript, or use fewer states."
        )


def _within(value: Any, name: str, low: float, high: float) -> float:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise InputError(f"{name} must be a number from {low} to {high}, not {quoted(value)}.")
    return float(value)
