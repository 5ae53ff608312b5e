"""What a command found, and its way to the terminal and to files."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markova.cli.options import Printing
from markova.data.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from markova.data.sequences import Sequences


@dataclass(frozen=True, kw_only=True)
class Answer:
    """Every command returns one. The functions are called only if their output is asked for."""

    headline: str
    findings: Sequence[str] = ()  # sentences
    tables: Mapping[str, "pl.DataFrame"] = field(default_factory=dict)  # by title; their first rows print
    json: Callable[[], Mapping[str, Any]]  # may hold arrays, sparse matrices and frames
    rows: Callable[[], "pl.DataFrame"]  # for --output
    model: Any = None  # for --save, and for --report unless there is a `page`
    data: Any = None  # what the report checks the model against
    page: Callable[[], Any] | None = None  # the Page, or another subject, of --report
    text: Callable[[], Iterable[str]] | None = None  # lines to print in place of the above, without --output


def with_columns(data: "Sequences", results: Mapping[str, Any]) -> "pl.DataFrame":
    """The input's rows beside results with a value a step. Wide tables and plain text get a row a step."""
    import numpy as np

    from markova.data.display import frame_of
    from markova.data.tables import unused_name

    columns: dict[str, Any]
    if data.table is not None and data.width is None:
        columns = data.table.to_frame().to_dict()
        results = {name: data.align(values) for name, values in results.items()}
    else:
        ids = np.arange(1, len(data) + 1) if data.ids is None else data.ids
        columns = {
            "id": np.repeat(ids, data.lengths),
            "step": np.arange(1, data.steps + 1) - np.repeat(data.offsets[:-1], data.lengths),
            "value": data.columns[0].text(),
        }
        results = {name: v if isinstance(v, np.ndarray) else np.concatenate(v) for name, v in results.items()}
    for name, values in results.items():
        columns[unused_name(name, list(columns))] = values
    return frame_of(columns)


def check_targets(outputs: Printing, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or that would replace an input."""
    taken = {path.resolve(): "the input" for path in inputs}
    for option, path in _targets(outputs).items():
        if path.is_dir() or not path.resolve().parent.is_dir():
            problem = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {path}: {problem}.")
        for other, role in taken.items():
            if other == path.resolve() or (other.is_file() and path.is_file() and path.samefile(other)):
                raise InputError(f"--{option} {path} would replace {role}. Choose another name.")
        taken[path.resolve()] = f"the file of --{option}"


def deliver(answer: Answer, outputs: Printing) -> Iterator[str]:
    """Write the files that were asked for, the model first, and then yield the lines to print."""
    from markova.data.display import printable

    targets = _targets(outputs)
    if "save" in targets:
        answer.model.save(targets["save"])
    if "output" in targets:
        from markova.data.table_writing import write_table

        write_table(answer.rows(), targets["output"])
    if "report" in targets:
        from markova.reports.html import report

        report(answer.page() if answer.page else answer.model, targets["report"], data=answer.data)
    if outputs.json:
        yield json.dumps(_plain(answer.json()), allow_nan=False)
    elif answer.text and "output" not in targets:
        yield from answer.text()
    else:
        written = [printable(f"Wrote {path}") for path in targets.values()]
        yield "\n\n".join(filter(None, [*_paragraphs(answer), "\n".join(written)]))


def _targets(outputs: Printing) -> dict[str, Path]:
    return {name: path.expanduser() for name, path in vars(outputs).items() if isinstance(path, Path)}


def _paragraphs(answer: Answer) -> list[str]:
    from shutil import get_terminal_size
    from textwrap import fill

    from markova.data.display import as_text, excerpt, printable

    width = min(get_terminal_size().columns, 100) if sys.stdout.isatty() else sys.maxsize
    findings = [
        fill(printable(finding), width, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        for finding in answer.findings
    ]
    tables = [f"{printable(title)}\n{as_text(excerpt(frame))}" for title, frame in answer.tables.items()]
    return [printable(answer.headline), "\n".join(findings), *tables]


def _plain(value: Any) -> Any:
    """`value` in JSON's types. JSON has no infinity or NaN, so they become null."""
    import numpy as np

    match value:
        case np.ndarray() if value.dtype.kind in "iub" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        ):
            return value.tolist()
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case Mapping():
            return {str(key): _plain(part) for key, part in value.items()}
        case list() | tuple():
            return [_plain(part) for part in value]
        case _ if hasattr(value, "tocoo"):
            cells = value.tocoo()
            return _plain(
                {"shape": cells.shape, "rows": cells.row, "columns": cells.col, "values": cells.data}
            )
        case _ if hasattr(value, "to_dicts"):
            return _plain(value.to_dicts())
    return str(value)
