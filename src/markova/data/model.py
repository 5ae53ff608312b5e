"""What every model and saved result shares: it is immutable, it saves, and it prints well."""

import html
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from inspect import getmembers
from typing import TYPE_CHECKING, Any, ClassVar, Self

from markova.data.display import as_html, as_text, excerpt
from markova.data.files import PathLike

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Mapped:
    """Among a model's parts, an array that is to open by memory mapping: processes then share one copy."""

    array: Any


class Model(ABC):
    """A model keeps its parameters in private attributes and shows them through read-only properties."""

    kind: ClassVar[str]  # its name in saved files, in the table of `mk.load` and in that of `mk.report`

    @abstractmethod
    def summary(self) -> "pl.DataFrame":
        """The model as a labelled table."""

    def save(self, path: PathLike) -> None:
        """Write the whole model to a file that `mk.load` opens, in this release and every later one."""
        from markova.data.saved import write_saved

        write_saved(self, path)

    @abstractmethod
    def _parts(self) -> dict[str, Any]:
        """All that a saved file must hold."""

    @classmethod
    def _from_parts(cls, parts: dict[str, Any]) -> Self:
        """The model again. The parts come from a file, so they need every check that a user's would get."""
        return cls(**parts)

    @abstractmethod
    def _headline(self) -> str:
        """One line, such as 'MarkovChain with 3 states'."""

    def _preview(self) -> "pl.DataFrame":
        """The table that printing shows. It should be quick to make for a model of any size."""
        return self.summary()

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"A {type(self).__name__} cannot be changed. Build a new one to set {name}.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """Without the public cached properties, whose arrays would come back writable."""
        cached = {name for name, _ in getmembers(type(self), lambda part: isinstance(part, cached_property))}
        return {name: value for name, value in vars(self).items() if name[0] == "_" or name not in cached}

    def __repr__(self) -> str:
        return f"{self._headline()}\n{as_text(excerpt(self._preview()))}"

    def _repr_html_(self) -> str:
        return f"<p><b>{html.escape(self._headline())}</b></p>{as_html(excerpt(self._preview()))}"
