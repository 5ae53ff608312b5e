"""`TolerantModel` and `ContextMixture`: models that learn a sequence as they predict it."""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from markova.data.arrays import Array, Floats, as_count
from markova.data.display import frame_of
from markova.data.errors import InputError, counted, listed, quoted
from markova.data.labels import Labels
from markova.data.model import Model
from markova.text.tolerant.counting import Counter
from markova.text.tolerant.mixing import mix
from markova.text.tolerant.symbols import DNA, Strings, alphabet_of, as_alphabet

if TYPE_CHECKING:
    import polars as pl

MOST_ORDER, MOST_INVERTED_ORDER, MOST_MODELS = 64, 31, 64

_SETTINGS = ("order", "tolerance", "prior", "inverted")


class Coded(NamedTuple):
    """What a pass over some sequences finds."""

    bits: Floats  # a value a symbol, NaN where it is missing
    strings: Strings
    alphabet: Labels
    law: Floats  # of the symbol after the last

    @property
    def profiles(self) -> list[Floats]:
        """The bits of each sequence."""
        return [self.bits[start:stop] for start, stop in pairwise(self.strings.offsets.tolist())]


class Adaptive(Model):
    """A model that starts from no counts on every call, so it holds only settings.

    A sequence is a text, bytes, a list or array of symbols, or the `Path` of a text or FASTA file. Several,
    as a list or a file's records, share their counts, but no context crosses from one to the next.
    `given` is read first, at no cost: the result is then what the sequence adds to it.
    """

    _alphabet: Labels | None

    @property
    @abstractmethod
    def models(self) -> tuple["TolerantModel", ...]:
        """The context models whose predictions are mixed."""

    @property
    def alphabet(self) -> Array | None:
        """The symbols. If None, each call takes ACGT for bases, and otherwise the symbols found."""
        return None if self._alphabet is None else self._alphabet.values

    def bits(self, sequence: Any, *, given: Any = None) -> float:
        """The code length of the whole sequence."""
        return float(np.nansum(self._coded(sequence, given).bits))

    def profile(self, sequence: Any, *, given: Any = None) -> Any:
        """The bits of each symbol, NaN where it is missing, as N is in DNA. Repeats show as valleys."""
        coded = self._coded(sequence, given)
        return coded.bits if coded.strings.single else coded.profiles

    def predict(self, sequence: Any, *, given: Any = None) -> dict[Any, float]:
        """The probability of each symbol of the alphabet to come next."""
        coded = self._coded(sequence, given)
        return dict(zip(coded.alphabet, coded.law.tolist(), strict=True))

    def summary(self) -> "pl.DataFrame":
        """A row for each context model."""
        return frame_of({name: [getattr(model, name) for model in self.models] for name in _SETTINGS})

    def _coded(self, sequence: Any, given: Any = None) -> Coded:
        parts = [Strings.of(part) for part in ([sequence] if given is None else [given, sequence])]
        alphabet = alphabet_of(parts) if self._alphabet is None else self._alphabet
        _check_strands(self.models, alphabet)
        streams = [part.coded(alphabet) for part in parts]
        codes = np.concatenate([*streams, np.zeros(1, np.uint8)])  # one more, for its law
        counters = [
            Counter.empty(
                model.order, model.tolerance, model.prior, model.inverted, len(alphabet), len(codes)
            )
            for model in self.models
        ]
        bits, law = mix(counters, codes, len(alphabet))
        gaps = parts[-1].offsets[:-1] + np.arange(len(parts[-1].offsets) - 1)
        return Coded(np.delete(bits[-1 - len(streams[-1]) : -1], gaps), parts[-1], alphabet, law)

    def _over(self) -> str:
        return "" if self._alphabet is None else f" over {listed(self._alphabet)}"


class TolerantModel(Adaptive):
    """An adaptive context model that survives substitutions (Pratas, Hosseini and Pinho, 2017).

    Beside the true context it keeps a private one, which it extends with its own best guess in place of the
    symbol that came. Both read the same counts, and their predictions are mixed.

    Args:
        order: How many symbols a context has.
        tolerance: The private context starts again from the true one when more than this many of its last
            `order` guesses have missed. 0 gives the plain model: (count + prior) / (total + prior * symbols).
        prior: The imagined count of every symbol in every context.
        inverted: Also count the other strand of DNA, so that inverted repeats are known.
        alphabet: The symbols, as a text or a list.
    """

    kind = "TolerantModel"

    def __init__(
        self,
        order: int,
        *,
        tolerance: int = 0,
        prior: float = 1.0,
        inverted: bool = False,
        alphabet: Any = None,
    ) -> None:
        self._order, self._tolerance = as_count(order, "order"), as_count(tolerance, "tolerance")
        most = MOST_INVERTED_ORDER if inverted else MOST_ORDER
        if self._order > most:
            raise InputError(
                f"order is {order:,}, and the limit is {most}{' with inverted repeats' * bool(inverted)}."
            )
        if self._tolerance > self._order:
            raise InputError(
                f"tolerance counts misses among the last {order} symbols, so it cannot be {tolerance}."
            )
        if not (isinstance(prior, Real) and 1e-100 < prior < 1e100):
            raise InputError(f"prior must be a positive number, not {quoted(prior)}.")
        self._prior: float = float(prior)
        self._inverted: bool = bool(inverted)
        self._alphabet = None if alphabet is None else as_alphabet(alphabet)
        _check_strands(self.models, self._alphabet)

    @property
    def models(self) -> tuple["TolerantModel", ...]:
        """Itself."""
        return (self,)

    @property
    def order(self) -> int:
        """How many symbols a context has."""
        return self._order

    @property
    def tolerance(self) -> int:
        """How many misses the private context survives."""
        return self._tolerance

    @property
    def prior(self) -> float:
        """The imagined count of every symbol in every context."""
        return self._prior

    @property
    def inverted(self) -> bool:
        """Whether the other strand is counted too."""
        return self._inverted

    def _headline(self) -> str:
        return f"TolerantModel of order {self._order} with tolerance {self._tolerance}{self._over()}"

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS} | {"alphabet": self._alphabet}


class ContextMixture(Adaptive):
    """Context models mixed online, with weights that learn when each can be trusted.

    Args:
        models: `TolerantModel`s, or orders for plain ones.
        alphabet: The symbols, as a text or a list.
    """

    kind = "ContextMixture"

    def __init__(self, models: Iterable[TolerantModel | int], *, alphabet: Any = None) -> None:
        if not np.iterable(models):
            raise InputError(f"models must be a list of TolerantModels or orders, not {quoted(models)}.")
        self._models = tuple(
            model if isinstance(model, TolerantModel) else TolerantModel(model) for model in models
        )
        if not 0 < len(self._models) <= MOST_MODELS:
            raise InputError(f"A mixture takes 1 to {MOST_MODELS} models, not {len(self._models):,}.")
        given = [alphabet, *(model._alphabet for model in self._models)]
        alphabets = [as_alphabet(symbols) for symbols in given if symbols is not None]
        if len({frozenset(symbols) for symbols in alphabets}) > 1:
            raise InputError("The models of a mixture must share one alphabet.")
        self._alphabet = alphabets[0] if alphabets else None
        _check_strands(self._models, self._alphabet)

    @classmethod
    def dna(cls) -> Self:
        """The preset for DNA, from one gene to whole genomes."""
        composition = [TolerantModel(order, inverted=order > 3) for order in (0, 2, 3, 4, 5, 8)]
        repeats = [
            TolerantModel(order, tolerance=tolerance, prior=prior, inverted=True)
            for order, tolerance, prior in ((6, 3, 1), (11, 6, 0.5), (14, 9, 0.1), (20, 12, 0.05))
        ]
        return cls([*composition, *repeats], alphabet=DNA)

    @classmethod
    def text(cls) -> Self:
        """The preset for prose and source code, by character."""
        priors = {1: 0.1, 2: 0.05, 3: 0.02, 4: 0.01, 6: 0.01, 12: 0.01}
        return cls(TolerantModel(order, prior=prior) for order, prior in priors.items())

    @property
    def models(self) -> tuple[TolerantModel, ...]:
        """The context models whose predictions are mixed."""
        return self._models

    def _headline(self) -> str:
        return f"ContextMixture of {counted(len(self._models), 'model')}{self._over()}"

    def _parts(self) -> dict[str, Any]:
        return {"models": list(self._models), "alphabet": self._alphabet}


def _check_strands(models: tuple[TolerantModel, ...], alphabet: Labels | None) -> None:
    if alphabet is not None and tuple(alphabet) != DNA and any(model.inverted for model in models):
        raise InputError(f"Inverted repeats need DNA, but the symbols are {listed(alphabet)}.")
