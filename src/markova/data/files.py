"""Users' files as bytes and text, gzipped or not, and writes that are whole or do not happen."""

import gzip
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeAlias

from markova.data.errors import InputError, quoted

PathLike: TypeAlias = str | os.PathLike[str]

GZIP = b"\x1f\x8b"
FASTA = (".fa", ".fasta", ".fna", ".faa", ".fas", ".ffn")
MOST_UNPACKED_BYTES = 4 * 2**30


def as_path(path: Any) -> Path:
    """A user's path, with ~ expanded."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {quoted(path)}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser fails on a name like ~$book.xlsx)


def suffix(path: PathLike) -> str:
    """The file's extension in lower case, looking through .gz."""
    return Path(as_path(path).name.lower().removesuffix(".gz")).suffix


def read_bytes(path: PathLike) -> bytes:
    """A data file's content, unpacked if it is gzipped. The path "-" is standard input."""
    file = as_path(path)
    with reading(path):
        raw = sys.stdin.buffer.read() if str(path) == "-" else file.read_bytes()
        if raw.startswith(GZIP):
            raw = _unpacked(raw, file.name)
    if not raw or raw.isspace():
        raise InputError(f"{file.name} is empty.")
    if _is_saved(raw):
        raise InputError(f"{file.name} is a saved model, not a data file. Open it with mk.load(path).")
    return raw


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn a failure to read or to unpack this file into an error that says so."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{as_path(path).name} is cut off or damaged ({error}). Get a whole copy.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def is_folder(path: PathLike) -> bool:
    """Whether the path is a folder's."""
    return os.path.isdir(as_path(path))  # noqa: PTH112 (is_dir fails on long names)


def first_bytes(path: PathLike, count: int) -> bytes:
    """How a file starts. Nothing for a pipe, whose bytes can be read only once, or for a missing file."""
    file = as_path(path)
    if not os.path.isfile(file) or not os.access(file, os.R_OK):  # noqa: PTH113 (is_file fails on long names)
        return b""
    with file.open("rb") as stream:
        return stream.read(count)


def is_saved_model(path: PathLike) -> bool:
    """Whether the file was written by `save`."""
    return _is_saved(first_bytes(path, 64))


def encoding_of(raw: bytes) -> str:
    """The name of a text's encoding."""
    import chardet

    return chardet.detect(raw, max_bytes=len(raw) or 1, prefer_superset=True)["encoding"] or "utf-8"


def decoded(raw: bytes, name: str, encoding: str | None = None) -> str:
    """Text in whichever encoding, with every kind of line end as a newline."""
    try:
        text = raw.decode(encoding or encoding_of(raw))
    except UnicodeError:
        raise InputError(f"{name} is not text, or is cut off or damaged.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: PathLike) -> str:
    """A text file's content."""
    return decoded(read_bytes(path), as_path(path).name)


def text_lines(path: PathLike) -> list[str]:
    """A text file's lines. Blank ones stay, so that results keep their line numbers."""
    return read_text(path).removesuffix("\n").split("\n")


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once the block has succeeded."""
    target = as_path(path)
    try:
        if target.exists() and not target.is_file():  # a pipe or a device; a folder fails on opening
            yield target
            return
        target = target.resolve()
        draft = target.with_name(f".markova-{secrets.token_hex(8)}")
        draft.touch()
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("r+b") as stream:
                os.fsync(stream)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def writing_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    """A binary stream that replaces `path` when it is whole, gzipped if the name ends in .gz."""
    with writing(path) as draft, draft.open("wb") as stream:
        if as_path(path).suffix.lower() != ".gz":
            yield stream
        else:
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                yield packed  # type: ignore[misc]


def write_text(path: PathLike, text: str) -> None:
    """Replace `path` with this text, in UTF-8."""
    with writing_bytes(path) as stream:
        stream.write(text.encode())


def _is_saved(start: bytes) -> bool:
    return start.startswith(b'{"__metadata__":{"markova"', 8)


def _unpacked(raw: bytes, name: str) -> bytes:
    whole = BytesIO()
    with gzip.open(BytesIO(raw)) as stream:
        while block := stream.read(2**24):
            whole.write(block)
            if whole.tell() > MOST_UNPACKED_BYTES:
                raise InputError(f"{name} unpacks to more than {MOST_UNPACKED_BYTES >> 30} GiB, the limit.")
    return whole.getvalue()
