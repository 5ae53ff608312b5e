"""Large files a block at a time: Parquet as frames of rows, and text as whole lines."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from markova.data.errors import InputError, extra, listed
from markova.data.files import GZIP, PathLike, as_path, decoded, encoding_of, first_bytes, is_folder, reading
from markova.data.labels import natural_order

if TYPE_CHECKING:
    import polars as pl

PARQUET = b"PAR1"

BLOCK_ROWS, BLOCK_BYTES = 2**21, 2**25
LARGE_ROWS, LARGE_BYTES = 20_000_000, 2**29  # a file above these is streamed
_PACKING = 4  # about how many times smaller gzip makes text
_LONGEST_CELL = 1000  # lines


def is_parquet(path: PathLike) -> bool:
    """Whether this is a Parquet file, or a folder, which can hold nothing else that is read."""
    return is_folder(path) or first_bytes(path, len(PARQUET)) == PARQUET


def streams(path: PathLike, wish: bool | None = None) -> bool:
    """Whether to read in blocks: if the file can be cut, and it is large or that is the `wish`."""
    if is_parquet(path):
        return bool(wish) or parquet_rows(path) > LARGE_ROWS
    if not first_bytes(path, 1) or not (wish or text_size(path) > LARGE_BYTES):
        return False
    with reading(path), _opened(path) as stream:
        start = stream.read(2**20)
    return b"\n" in start and b"\0" not in start  # workbooks and UTF-16 have zeros


def text_size(path: PathLike) -> int:
    """About how many bytes a file has when it is unpacked."""
    return as_path(path).stat().st_size * (_PACKING if first_bytes(path, 2) == GZIP else 1)


def text_blocks(path: PathLike, quoted: bool = False) -> Iterator[bytes]:
    """A text file as UTF-8, in blocks of whole lines. If `quoted`, none ends inside a quoted cell."""
    rest, encoding = b"", None
    with reading(path), _opened(path) as stream:
        while block := rest + (fresh := stream.read(BLOCK_BYTES)):
            end = _last_line_end(block, quoted) if fresh else len(block)
            block, rest = block[:end], block[end:]
            if not block.isascii():
                encoding = encoding or encoding_of(block)
                block = decoded(block, as_path(path).name, encoding).encode()
            if block:
                yield block


def parquet_files(path: PathLike) -> list[Path]:
    """The file, or those in a folder and below it, with part.9 before part.10."""
    root = as_path(path)
    if not is_folder(root):
        return [root]
    files = [
        file
        for file in root.rglob("*")
        if not any(name.startswith((".", "_")) for name in file.relative_to(root).parts)
        and first_bytes(file, 1)
    ]
    if not files or (others := [file.name for file in files if not is_parquet(file)]):
        found = f"but it holds {listed(sorted(others), most=3)}" if files else "but it is empty"
        raise InputError(f"{path} is a folder, so it must hold Parquet files, {found}.")
    return [files[at] for at in natural_order([file.as_posix() for file in files])]


def parquet_rows(path: PathLike) -> int:
    """How many rows there are in all."""
    return sum(map(_rows, parquet_files(path)))


class Block(NamedTuple):
    """Some rows of a Parquet file."""

    file: Path
    start: int
    rows: int
    keyed: bool  # whether folders named key=value add a column

    def read(self, columns: list[str] | None = None) -> "pl.DataFrame":
        """These columns, or all."""
        import polars as pl

        with _parquet(self.file):
            scan = pl.scan_parquet(self.file, glob=False, hive_partitioning=self.keyed)
            names = scan.collect_schema().names()
            if lacking := [name for name in columns or () if name not in names]:
                raise InputError(f"{self.file.name} lacks the column {listed(lacking)} of the first file.")
            return scan.select(pl.selectors.by_name(columns or names)).slice(self.start, self.rows).collect()


def parquet_blocks(
    path: PathLike, columns: list[str] | None = None, rows: int | None = None
) -> Iterator["pl.DataFrame"]:
    """The rows in order, so many at most at a time."""
    for block in _blocks(path, rows or BLOCK_ROWS):
        frame = block.read(columns)
        columns = frame.columns
        yield frame


def parquet_on_dask(path: PathLike) -> Any:
    """A Dask frame whose workers read these blocks, and so see what one process would."""
    found = list(_blocks(as_path(path).resolve(), BLOCK_ROWS))
    empty, readers = _as_pandas(found[0]._replace(rows=0).read), [block.read for block in found]
    return extra("dask.dataframe", "dask").from_map(_as_pandas, readers, meta=empty, enforce_metadata=False)


def _as_pandas(read: Callable[..., "pl.DataFrame"], columns: list[str] | None = None) -> Any:
    return read(columns).to_pandas()


def _blocks(path: PathLike, rows: int) -> Iterator[Block]:
    for file in parquet_files(path):
        for start in range(0, max(_rows(file), 1), rows):
            yield Block(file, start, rows, is_folder(path))


def _rows(file: Path) -> int:
    import polars as pl

    with _parquet(file):
        return pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()


@contextmanager
def _parquet(file: Path) -> Iterator[None]:
    import polars as pl

    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{file.name} is cut off or damaged: {str(error).splitlines()[0]}.") from None


def _opened(path: PathLike) -> IO[bytes]:
    opener: Any = gzip.open if first_bytes(path, 2) == GZIP else open
    return opener(as_path(path), "rb")


def _last_line_end(block: bytes, quoted: bool) -> int:
    last = end = block.rfind(b"\n") + 1
    open_ = quoted and block.count(b'"', 0, end) % 2
    for _ in range(_LONGEST_CELL):
        if not open_:
            return end
        end, later = block.rfind(b"\n", 0, max(end - 1, 0)) + 1, end
        open_ = (open_ + block.count(b'"', end, later)) % 2
    return last  # a stray quote, as in 5" disk
