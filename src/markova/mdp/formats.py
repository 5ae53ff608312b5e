"""An MDP from any file that can hold one, and to the format that a path asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markova.data.errors import InputError
from markova.data.files import PathLike, as_path, decoded, read_bytes, suffix, write_text
from markova.data.table_writing import write_table
from markova.data.tables import is_binary_table
from markova.mdp import cassandra
from markova.mdp.cassandra_mdp import as_text, from_specification
from markova.mdp.from_episodes import from_episodes
from markova.mdp.from_table import ROW, from_table
from markova.mdp.grid import from_map, is_map
from markova.mdp.problem import Problem
from markova.mdp.roles import as_roles
from markova.mdp.to_table import to_table


@dataclass(frozen=True)
class Reading:
    """The options of `MDP.read`. None stands for the file's own value, or the default."""

    discount: float | None = None
    start: Any = None
    terminal: Any = None
    columns: Mapping[str, str] | None = None
    step: float | None = None
    slip: float | None = None
    rewards: Mapping[str, float] | None = None
    episodes: bool | None = None

    def allow(self, kind: str, *names: str) -> None:
        """Refuse the options that mean nothing to this `kind` of file."""
        for name, value in vars(self).items():
            if value is not None and name not in ("discount", "start", *names):
                raise InputError(f"The file is {kind}, so the option {name} does not apply to it.")

    def discount_of(self, name: str, own: float | None = None) -> float:
        """The discount, which has no default."""
        discount = own if self.discount is None else self.discount
        if discount is None:
            raise InputError(
                f"{name} gives no discount. Set one with discount= (--discount): below 1 to prefer early "
                "rewards, or 1 to add them all up."
            )
        return discount


def read_problem(path: PathLike, options: Reading, default: float | None = None, raw: bytes = b"") -> Problem:
    """Read a Cassandra file, a map, a table of outcomes or a log, whichever the content shows it to be.

    The discount is `default` if neither the options nor the file have one. `raw` is the content, if known.
    """
    name, raw, start = as_path(path).name, raw or read_bytes(path), options.start
    text = text_of(path, raw)
    if suffix(path) in (".mdp", ".pomdp") or cassandra.is_cassandra(text):
        file = cassandra.parse(text, name)
        options.allow("in Cassandra's format")
        dynamics, discount = (
            from_specification(file, name),
            options.discount_of(name, default if file.discount is None else file.discount),
        )
        return Problem(dynamics, discount, file.costs, file.start if start is None else start)
    if suffix(path) in (".map", ".grid") or (not options.columns and is_map(text)):
        options.allow("a map", "terminal", "step", "slip", "rewards")
        dynamics, grid, marked = from_map(
            text, options.step or 0.0, options.slip or 0.0, options.terminal, options.rewards
        )
        return Problem(
            dynamics, options.discount_of(name, default), False, marked if start is None else start, grid
        )
    roles = as_roles(path, options.columns, ROW, raw)
    options.allow("a table", "terminal", "columns", "episodes")
    is_log = roles.find("episode") is not None and roles.find("probability") is None
    if is_log if options.episodes is None else options.episodes:
        return from_episodes(roles, options.discount_of(name, default), None, None, options.terminal, start)
    dynamics, costs = from_table(roles, None, None, options.terminal)
    return Problem(dynamics, options.discount_of(name, default), costs, start)


def text_of(path: PathLike, raw: bytes) -> str:
    """A file's text, or nothing if it is plainly a table."""
    return (
        "" if is_binary_table(raw) or suffix(path) in (".csv", ".tsv") else decoded(raw, as_path(path).name)
    )


def write_problem(problem: Problem, path: PathLike) -> None:
    """Write Cassandra's format for .mdp, and a table otherwise."""
    if suffix(path) == ".mdp":
        write_text(path, as_text(problem.dynamics, problem.discount, problem.costs, problem.start))
    else:
        write_table(to_table(problem.dynamics, problem.costs), path)
