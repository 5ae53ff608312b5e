"""What a report is made of. Each family builds a `Page`; all its text is escaped on the way out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Plot:
    """A picture. It is 5 inches wide, which a phone can read, and two stand side by side on a desk.

    A `wide` one is drawn twice: 10 inches wide for a desk, and 5 for a phone.
    """

    name: str  # its key in `mk.plots`
    title: str
    draw: Callable[["Figure"], object]  # fills an empty figure
    caption: str = ""
    height: float = 3.4
    wide: bool = False


@dataclass(frozen=True)
class Table:
    """The first `rows` and `columns` of a frame."""

    frame: "pl.DataFrame"
    title: str = ""
    rows: int = 300
    columns: int = 30


@dataclass(frozen=True)
class Check:
    """A diagnostic and its verdict, which is None if the data cannot say."""

    title: str
    passed: bool | None
    text: str


Block: TypeAlias = str | Plot | Table | Check  # text is a paragraph


@dataclass(frozen=True)
class Section:
    """Blocks under a heading."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """A report: the findings in sentences first, and then the evidence."""

    title: str
    subtitle: str
    findings: Sequence[str]
    sections: Sequence[Section]

    @property
    def plots(self) -> list[Plot]:
        """All its pictures, in order."""
        return [block for section in self.sections for block in section.blocks if isinstance(block, Plot)]
