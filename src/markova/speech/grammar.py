"""Which words may follow which, and the hierarchy that this makes of the words' models."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy import sparse

from markova.data.arrays import Floats, Integers
from markova.data.errors import InputError, listed
from markova.data.labels import Labels
from markova.data.matrices import as_csr
from markova.hmm.hierarchy.network import Level
from markova.speech.training import SILENCES, Sounds
from markova.speech.transcripts import words_of

if TYPE_CHECKING:
    from markova.text import NGram

SILENCE = -1  # in place of a word's code
MOST_ARCS = 1_000_000

_FIRST = 0.25  # of the penalty, for the first word: most recordings have one, however short
_SILENCE_ENDS = 0.1
_LEAST_LOG = -600.0  # so that a possible word stays possible as a probability


class Grammar(NamedTuple):
    """An automaton that begins in context 0, and never returns to it."""

    logs: Floats  # (contexts, words): the log weight of each word, or -inf
    nexts: Integers  # (contexts, words): the context after it
    ends: Floats  # the log weight of stopping in each context

    @classmethod
    def loop(cls, words: int) -> Self:
        """Any words in any order."""
        return cls(np.zeros((2, words)), np.ones((2, words), np.int64), np.zeros(2))

    @classmethod
    def isolated(cls, words: int) -> Self:
        """At most one word."""
        return cls(
            np.array([[0], [-np.inf]]).repeat(words, axis=1), np.ones((2, words), np.int64), np.zeros(2)
        )

    @classmethod
    def forced(cls, transcript: list[int], words: int) -> Self:
        """Exactly these words."""
        places = np.arange(len(transcript) + 1)
        logs = np.where(np.append(transcript, SILENCE)[:, None] == np.arange(words), 0, -np.inf)
        return cls(
            logs, (places[:, None] + 1).repeat(words, axis=1), np.where(places == places[-1], 0, -np.inf)
        )

    @classmethod
    def of(cls, language: "NGram", words: Labels, weight: float) -> Self:
        """The contexts of an n-gram model that these words can reach, with its logs times `weight`."""
        from markova.engines.grams import END, START
        from markova.engines.trellis.lattice import read_code

        tokens = [str(token) for token in language._vocabulary.labels]
        known = {" ".join(words_of(token)): code for code, token in enumerate(tokens) if code > END + 1}
        known |= {token: code for code, token in enumerate(tokens)}
        if language.split != "words" or not known.keys() & set(words):
            raise InputError(f"The language model has none of the words {listed(words)}.")
        codes, automaton = [known.get(word, known["<unk>"]) for word in words], language._automaton
        nodes, contexts, logs, nexts = [START], {START: 0}, [], []
        for node in nodes:
            if len(nodes) * len(codes) > MOST_ARCS:
                raise InputError(
                    f"The language model has over {MOST_ARCS:,} moves. Lower its order, or prune it."
                )
            chances, following = zip(
                *(read_code(automaton, node, code) for code in [*codes, END]), strict=True
            )
            for new in following[:-1]:
                if new not in contexts:
                    contexts[new] = len(nodes)
                    nodes.append(new)
            logs.append(chances)
            nexts.append([contexts[new] for new in following[:-1]])
        weighted = weight * np.array(logs)
        return cls(weighted[:, :-1], np.array(nexts), np.maximum(weighted[:, -1], _LEAST_LOG))


def leaves(sounds: Sounds) -> list[tuple[Level, Floats]]:
    """Each word's model and its exits, and then silence's."""
    found, labels = [], Labels.of(None, sounds.states)
    for word, moves in enumerate(sounds.moves):
        start, within, exits = moves[-1, :-1], moves[:-1, :-1], moves[:-1, -1]
        matrix = as_csr(within / within.sum(axis=1, keepdims=True))
        found.append((Level(labels, start, matrix, first=SILENCES + word * sounds.states), exits))
    silence = Level(
        Labels.of(None, SILENCES), sounds.silences, as_csr(np.tile(sounds.silences, (SILENCES, 1)))
    )
    return [*found, (silence, np.full(SILENCES, _SILENCE_ENDS))]


def hierarchy(grammar: Grammar, sounds: Sounds, penalty: float) -> tuple[Level, Integers, Floats]:
    """The tree, and each child's word and log weight of coming last.

    There is a silence for each context, and a child for each word and context that it leads to. All share
    the same few leaves. A recording has silent margins, so it begins and ends in silence.
    """
    (logs, nexts, ends), (count, width) = grammar, grammar.logs.shape
    origins, words = np.nonzero(logs > -np.inf)
    distinct, targets = np.unique(nexts[origins, words] * width + words, return_inverse=True)
    contexts = np.append(np.arange(count), distinct // width)
    spoken, size = np.append(np.full(count, SILENCE), distinct % width), count + len(distinct)
    weights = np.exp(np.maximum(logs[origins, words] - penalty * np.where(origins, 1, _FIRST), _LEAST_LOG))
    onward = sparse.csr_array((weights, (origins, count + targets)), (count, size))[contexts]
    pauses = sparse.csr_array(
        (np.ones(len(distinct)), (np.arange(count, size), contexts[count:])), (size, size)
    )
    models = leaves(sounds)
    children, exits = zip(*(models[word] for word in spoken), strict=True)
    root = Level(
        Labels.of(None, size), 1.0 * (np.arange(size) == 0), as_csr(onward + pauses), children, exits
    )
    return root, spoken, np.append(ends, np.full(len(distinct), -np.inf))
