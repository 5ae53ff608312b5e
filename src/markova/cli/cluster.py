"""`--scheduler`, and what the commands do with data that stays in parts."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markova.cli.options import options

if TYPE_CHECKING:
    from markova.data.sequences import Sequences

_MOST_CHECKED = 20_000_000  # steps


@options("Cluster")
class Cluster:
    """Where the work is done."""

    scheduler: str | None = None
    """Work on the Dask cluster at this address. Its workers read Parquet themselves, from the same path."""

    def joined(self) -> AbstractContextManager[None]:
        """A block inside which this process is the cluster's client."""
        if self.scheduler is None:
            return nullcontext()
        from markova.data.cluster import joined

        return joined(self.scheduler)

    def source(self, file: Path) -> Any:
        """The file or, if the workers can read it, their frame of it."""
        from markova.data.blocks import is_parquet, parquet_on_dask, parquet_rows

        if self.scheduler is None or not is_parquet(file) or not parquet_rows(file):
            return file
        return parquet_on_dask(file)

    def sequences(self, columns: Any, file: Path) -> "Sequences":
        """The file's sequences: on the workers, if there are any and it is a table."""
        if self.scheduler is None:
            return columns.read(file)
        from markova.data.parted import Parted

        data = columns.read(self.source(file), stream=True)
        return data.moved(self.sent(data.parts)) if isinstance(data, Parted) else data

    def sent(self, parts: Any) -> Any:
        """Parts that were read here, on the workers."""
        if self.scheduler is None:
            return parts
        from markova.data.cluster import OnDask

        return parts if isinstance(parts, OnDask) else OnDask.sent(parts)


def checkable(data: "Sequences") -> "Sequences | None":
    """The data for a model's checks and plots, which need it in memory, unless it is too large for that."""
    from markova.data.parted import Parted

    return None if isinstance(data, Parted) and data.steps > _MOST_CHECKED else data.whole()


def unchecked(data: "Sequences") -> list[str]:
    """The finding that says so."""
    if checkable(data) is not None:
        return []
    return [f"With {data.steps:,} steps, the checks of the model against its data are left out."]
