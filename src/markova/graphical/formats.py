"""A model from either file format, and to the one that a path asks for."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING

from markova.data.errors import InputError
from markova.data.files import PathLike, as_path, read_text, suffix, write_text
from markova.graphical import bif, uai
from markova.graphical.field import MarkovField
from markova.graphical.network import BayesNet
from markova.graphical.tables import Tables

if TYPE_CHECKING:
    from markova.graphical.model import GraphicalModel


def read_tables(path: PathLike) -> tuple[Tables, str]:
    """A file's tables, and its kind: "BIF", or UAI's "BAYES" or "MARKOV". The content decides."""
    name, text = as_path(path).name, read_text(path)
    if re.search(r"(?im)^[ \t]*(markov|bayes)(\s+\d|[ \t]*$)", text[:10_000]) and "{" not in text[:200]:
        return uai.parse(text, name)
    if suffix(path) == ".bif" or re.search(r"(?i)\b(network|variable)\b[^{}\n]{0,200}+\s*+\{", text):
        return bif.parse(text, name), "BIF"
    raise InputError(f"{name} is neither a BIF file nor a UAI file, which starts with MARKOV or BAYES.")


def read_model(path: PathLike) -> BayesNet | MarkovField:
    """A network where the file holds one. The tables of a BAYES file that are no laws make a field."""
    tables, kind = read_tables(path)
    if kind == "BIF":
        return BayesNet._of(tables)
    with suppress(InputError):
        if kind == "BAYES":
            return BayesNet._of(tables)
    return MarkovField._of(tables)


def write_model(model: "GraphicalModel", path: PathLike) -> None:
    """Write .bif or .uai, gzipped or not."""
    directed = isinstance(model, BayesNet)
    if suffix(path) == ".uai":
        write_text(path, uai.as_text(model._as_tables(), directed))
    elif suffix(path) == ".bif" and directed:
        write_text(path, bif.as_text(model._as_tables()))
    else:
        endings = ".bif or .uai" if directed else ".uai"
        raise InputError(
            f"A {model.kind} is written to a file that ends in {endings}. To keep it whole, use save."
        )
