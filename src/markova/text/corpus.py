"""A corpus in parts: a large file's blocks, a Dask bag's partitions, or `Sequences` in parts."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from os import PathLike
from typing import Any

from markova.data import blocks
from markova.data.errors import InputError
from markova.data.files import as_path, decoded, first_bytes, is_saved_model
from markova.data.parted import Parted
from markova.data.parts import OnDisk, Parts, is_dask
from markova.data.progress import progress
from markova.data.sequences import Sequences
from markova.text.sentences import Sentences, Split, checked_split, is_like_fasta, of_text, tokens_of

_LARGE = 2**27  # bytes; counting takes many times a text's size


def corpus_of(data: Any, split: Split | None, stream: bool | None = None) -> Parts[Sentences]:
    """The sentences, of which those in memory are one part."""
    if isinstance(data, Parts):
        return data
    checked_split(split)
    if isinstance(data, Parted):
        return data.uncut().parts.then(partial(_of_sequences, split))
    if is_dask(data):
        from markova.data.cluster import OnDask

        if hasattr(data, "columns") or not hasattr(data, "npartitions"):
            raise InputError(
                "Sentences on Dask must be a bag or a series. Read a frame with mk.read_sequences."
            )
        return OnDask.of(data).then(partial(_of_items, split or "words"), count())
    if isinstance(data, str | PathLike) and _streams(data, stream):
        return OnDisk.of(_of_file(data, split))
    return Parts([Sentences.of(data, split)])


def _streams(file: Any, wish: bool | None) -> bool:
    if not first_bytes(file, 1) or blocks.is_parquet(file) or is_saved_model(file):
        return False
    if not blocks.streams(file, wish or blocks.text_size(file) > _LARGE):
        return False
    return not is_like_fasta(next(blocks.text_blocks(file))[:1000].decode(errors="ignore"), file)


def _of_file(file: Any, split: Split | None) -> Iterator[Sentences]:
    name, lines, any_ = as_path(file).name, 0, False
    with progress(f"Reading {name}", blocks.text_size(file)) as advance:
        for block in blocks.text_blocks(file):
            text = decoded(block, name, "utf-8")
            sentences = of_text(text, name, split, lines)
            if len(sentences):
                any_ = True
                yield sentences
            lines += text.count("\n")
            advance(len(block))
    if not any_:
        raise InputError(f"{name} is empty.")


def _of_sequences(split: Split | None, part: Sequences) -> Sentences:
    return Sentences.of(part, split)


def _of_items(split: Split, items: Iterable[Any], number: int) -> Sentences:
    """An item is a token list or a line of text. As in a file, a blank line is no sentence."""
    lists = [tokens_of(item, split) for item in items if not isinstance(item, str) or item.strip()]
    return replace(Sentences.of_lists(lists, split), where=f"sentence {{}} of partition {number}".format)
