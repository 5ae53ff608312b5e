"""Strings over a small alphabet, as one stream of codes."""

import re
from os import PathLike, path
from typing import Any, NamedTuple

import numpy as np

from markova.data.arrays import Array, Integers
from markova.data.errors import InputError, quoted
from markova.data.files import read_text
from markova.data.labels import Labels, natural_order
from markova.data.sequences import Sequences
from markova.text.sentences import fasta_records, numbered_characters
from markova.text.tolerant.counting import GAP

DNA = ("A", "C", "G", "T")
MOST_SYMBOLS = GAP

# Bases in either case, and the IUPAC codes of uncertain ones, which are missing.
_BASES = {
    spelling: code
    for letters, code in (("A", 0), ("C", 1), ("G", 2), ("TU", 3), ("NRYSWKMBDHV-.", GAP))
    for spelling in letters + letters.lower()
}


class Strings(NamedTuple):
    """Sequences as they came: sequence i is `found[code]` for the codes `offsets[i]` to `offsets[i + 1]`."""

    codes: Integers  # -1 where missing
    found: list[Any]
    offsets: Integers
    single: bool = True
    ids: Array | None = None

    @classmethod
    def of(cls, data: Any) -> "Strings":
        """From a text, bytes, a list of texts, a `Path` to a text or FASTA file, or any model's `data`."""
        if isinstance(data, Strings):
            return data
        if isinstance(data, str) and len(data) < 4096 and _is_file_name(data):
            raise InputError(
                f"A text is the sequence itself, and {quoted(data)} looks like a file's name. "
                "For the file pass pathlib.Path(name); for these characters, list(name)."
            )
        if isinstance(data, PathLike):
            text = read_text(data)
            records = fasta_records(text, data)
            bases = records is None and set(text[:1000]) <= {*_BASES, *" \t\n"} and "".join(text.split())
            data = records or (bases if bases and _is_dna(set(bases)) else text)
        if isinstance(data, bytes | bytearray):
            data = data.decode("latin-1")
        if isinstance(data, str):
            return cls(*numbered_characters(data), np.array([0, len(data)]))
        if isinstance(data, list | tuple) and set(map(type, data)) == {str} and max(map(len, data)) > 1:
            return cls(*numbered_characters("".join(data)), np.cumsum([0, *map(len, data)]), False)
        sequences = Sequences.of(data)
        codes, labels = sequences.encode(noun="symbol")
        return cls(codes, list(labels), sequences.offsets, sequences.single, sequences.ids)

    def coded(self, alphabet: Labels) -> Array:
        """The uint8 codes, with a GAP before each sequence."""
        known = _BASES if tuple(alphabet) == DNA else {symbol: code for code, symbol in enumerate(alphabet)}
        strays = [code for code, symbol in enumerate(self.found) if symbol not in known]
        if strays:
            step = int(np.argmax(np.isin(self.codes, strays)))
            number = int(np.searchsorted(self.offsets, step, side="right")) - 1
            of = (
                ""
                if self.single
                else f" of sequence {quoted(number if self.ids is None else self.ids[number])}"
            )
            unknown = alphabet.unknown(self.found[self.codes[step]], "symbol")
            raise InputError(f"At position {step - self.offsets[number] + 1:,}{of}: {unknown}")
        table = np.array([*(known[symbol] for symbol in self.found), GAP], np.uint8)
        return np.insert(table[self.codes], self.offsets[:-1], GAP)


def as_alphabet(symbols: Any) -> Labels:
    """A user's alphabet. That of DNA, in any order, becomes ACGT."""
    alphabet = Labels.of(list(symbols) if isinstance(symbols, str) else symbols, noun="symbol")
    if not 0 < len(alphabet) <= MOST_SYMBOLS:
        raise InputError(
            f"There are {len(alphabet):,} different symbols, and a context model takes 1 to {MOST_SYMBOLS}. "
            "Give text as bytes, with text.encode(), or use mk.text.NGram."
        )
    return Labels(DNA) if set(alphabet) == set(DNA) else alphabet


def alphabet_of(strings: list[Strings]) -> Labels:
    """ACGT if the symbols are bases, and otherwise those found."""
    found = list(dict.fromkeys(symbol for part in strings for symbol in part.found))
    return as_alphabet(DNA if _is_dna(set(found)) else [found[at] for at in natural_order(found)])


def _is_file_name(text: str) -> bool:
    usual = re.fullmatch(r"\S+\.(fa|fasta|fna|seq|txt|gz)", text)
    return bool(usual) or (bool(re.search(r"[./\\]", text)) and path.isfile(text))  # noqa: PTH113 (long names)


def _is_dna(symbols: set[Any]) -> bool:
    """Uncertain codes other than N also spell words, so they count only beside all four bases."""
    if not symbols <= _BASES.keys():
        return False
    return symbols <= set("ACGTUNacgtun") or {_BASES[symbol] for symbol in symbols} >= {0, 1, 2, 3}
