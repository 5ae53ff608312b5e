"""A temporary file for what does not fit in memory. It has no name, so it goes when the process does."""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from markova.data.errors import InputError

T = TypeVar("T")

_ALIGNMENT = 64


class Shelf:
    """Arrays come back mapped, so only the pages that are read cost anything, and only while in use."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="markova-")  # noqa: SIM115 (closed with its last reader)
        weakref.finalize(self, self._file.raw.close)

    def put(self, value: T) -> Callable[[], T]:
        """Store a value, and give the function that fetches it."""
        buffers: list[pickle.PickleBuffer] = []
        frame = pickle.dumps(value, 5, buffer_callback=buffers.append)
        spans = []
        try:
            for piece in [memoryview(frame), *(buffer.raw() for buffer in buffers)]:
                self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
                spans.append((self._file.tell(), self._file.write(piece)))
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the data's parts in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        return partial(self._get, spans)

    def _get(self, spans: list[tuple[int, int]]) -> Any:
        base = spans[0][0] - spans[0][0] % mmap.ALLOCATIONGRANULARITY
        pages = memoryview(
            mmap.mmap(self._file.fileno(), sum(spans[-1]) - base, access=mmap.ACCESS_COPY, offset=base)
        )
        frame, *buffers = (pages[start - base : start - base + size] for start, size in spans)
        return pickle.loads(frame, buffers=buffers)
