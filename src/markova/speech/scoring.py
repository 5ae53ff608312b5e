"""Word error: the fewest substitutions, deletions and insertions between what was said and heard."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from markova.data.errors import extra
from markova.speech.transcripts import transcripts_of

Pair = tuple[str | None, str | None]  # said and heard; None where there was nothing


@dataclass(frozen=True)
class WordErrors:
    """The errors in some recordings."""

    confusions: Counter[Pair]  # how often each word said was heard as each, itself included
    errors: tuple[int, ...]  # in each recording

    @property
    def words(self) -> int:
        """How many were said."""
        return sum(times for (said, _), times in self.confusions.items() if said)

    @property
    def rate(self) -> float:
        """Errors for each word said. It can exceed 1."""
        return sum(self.errors) / max(self.words, 1)

    def figures(self) -> dict[str, Any]:
        """The rate, and the counts behind it."""
        deleted = sum(times for (_, heard), times in self.confusions.items() if not heard)
        inserted = sum(times for (said, _), times in self.confusions.items() if not said)
        return {
            "word_error": self.rate,
            "words": self.words,
            "substitutions": sum(self.errors) - deleted - inserted,
            "deletions": deleted,
            "insertions": inserted,
            "recordings": len(self.errors),
            "recordings_right": self.errors.count(0),
        }

    def __repr__(self) -> str:
        return (
            f"WordErrors({', '.join(f'{name}={round(value, 4)}' for name, value in self.figures().items())})"
        )


def word_errors(transcripts: Any, recognized: Any) -> WordErrors:
    """Compare texts with the right ones. Letter case and punctuation do not count."""
    distance = extra("rapidfuzz.distance", "speech").Levenshtein
    given = (
        [recognized]
        if isinstance(recognized, str) or not isinstance(recognized, Iterable)
        else list(recognized)
    )
    confusions, errors = Counter[Pair](), []
    for said, heard in zip(
        transcripts_of(transcripts, len(given)), transcripts_of(given, len(given)), strict=True
    ):
        pairs: list[Pair] = []
        for _, low, high, first, last in distance.opcodes(said, heard):
            pairs += zip_longest(said[low:high], heard[first:last])
        confusions.update(pairs)
        errors.append(sum(left != right for left, right in pairs))
    return WordErrors(confusions, tuple(errors))
