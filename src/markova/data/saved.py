"""The saved format: arrays in a safetensors file, and a JSON tree that refers to them in its header."""

import datetime
import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save, save_file
from scipy import sparse

from markova.data.arrays import Array
from markova.data.errors import InputError, quoted
from markova.data.files import PathLike, as_path, is_saved_model, read_bytes, writing
from markova.data.fitting import Fitting
from markova.data.labels import Labels
from markova.data.matrices import as_csr
from markova.data.model import Mapped

VERSION = 1

_FEW = 1000  # more texts than this go in an array, because safetensors limits its header to 100 MB
_TYPES = {"BOOL": "?"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "IUF" for size in (1, 2, 4, 8)
}

Build = Callable[[str, dict[str, Any]], Any]  # a model, from its kind and its parts


def write_saved(model: Any, path: PathLike) -> None:
    """Save a model's `_parts()`: JSON values, tuples, dates, arrays, `Labels`, `Fitting` and models."""
    arrays: dict[str, Array] = {}
    tree = _packed(model, arrays, type(model).__name__)
    header = {"version": VERSION, "checksum": _checksum(tree, arrays), "model": tree}
    with writing(path) as draft:
        metadata = {"markova": json.dumps(header, allow_nan=False)}
        if not draft.is_file():  # a pipe, which save_file would replace
            draft.write_bytes(save(arrays, metadata))
            return
        mode = draft.stat().st_mode
        try:
            save_file(arrays, draft, metadata)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        draft.chmod(mode)


def read_saved(path: PathLike, build: Build) -> Any:
    """Open a saved model. Its parts go through `build`, which checks them as it would a user's."""
    name = as_path(path).name
    if not is_saved_model(path):
        read_bytes(path)  # says so if it is missing or empty
        raise InputError(
            f"{name} is not a saved model. Open a file in the field's own format with the model's read, "
            "such as mk.MarkovChain.read(path)."
        )
    try:
        with safe_open(as_path(path), "numpy") as file:
            header = json.loads(file.metadata()["markova"])
        arrays = _mapped(as_path(path))
        if header["version"] > VERSION:
            raise InputError(f"a newer Markova saved it, in format {header['version']}. Upgrade to open it")
        if header["checksum"] != _checksum(header["model"], arrays):
            raise InputError("it is damaged: its checksum does not match")
        return _unpacked(header["model"], arrays, build)
    except InputError as error:
        raise InputError(f"Cannot open {name}: {str(error).rstrip('.')}.") from None
    except (SafetensorError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"Cannot open {name}: it is cut off or damaged ({error}).") from None


def _mapped(path: Path) -> dict[str, Array]:
    """The arrays of a file that safetensors has checked, as views of it. Its own would be copies."""
    content = np.asarray(np.memmap(path, mode="c"))
    start = 8 + int.from_bytes(content[:8], "little")
    entries = json.loads(content[8:start].tobytes())
    del entries["__metadata__"]
    return {
        key: content[start:][slice(*entry["data_offsets"])]
        .view(_TYPES[entry["dtype"]])
        .reshape(entry["shape"])
        for key, entry in entries.items()
    }


def _checksum(tree: Any, arrays: Mapping[str, Array]) -> int:
    total = zlib.crc32(json.dumps(tree).encode())
    for key in sorted(arrays):
        total = zlib.crc32(f"{arrays[key].dtype.name}{arrays[key].shape}".encode(), total)
        total = zlib.crc32(arrays[key].reshape(-1).data, total)
    return total


def _packed(value: Any, arrays: dict[str, Array], name: str) -> Any:
    """JSON for `value`: lists and plain values as they are, and all else as {tag: content}."""

    def pack(part: Any) -> Any:
        return _packed(part, arrays, name)

    def pack_named(parts: Mapping[str, Any]) -> Any:
        return {key: _packed(part, arrays, key) for key, part in parts.items()}

    match value:
        case np.generic():
            return pack(value.item())
        case float() if not np.isfinite(value):
            return {"float": str(value)}
        case None | int() | float() | str():
            return value
        case list() if len(value) > _FEW and set(map(type, value)) == {str}:
            return {"texts": pack(np.frombuffer(json.dumps(value).encode(), np.uint8))}
        case list():
            return [pack(part) for part in value]
        case tuple():
            return {"tuple": pack(list(value))}
        case datetime.date():
            return {"datetime" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        case Mapping():
            return {"dict": [[pack(key), _packed(part, arrays, str(key))] for key, part in value.items()]}
        case np.ndarray() if value.dtype.kind in "iubf":
            key = str(len(arrays))
            arrays[key] = np.asarray(value, order="C")  # safetensors scrambles other layouts
            return {"array": key}
        case np.ndarray():
            return {"objects": [list(value.shape), pack(value.ravel().tolist())]}
        case Mapped():
            return {"mapped": pack(value.array)["array"]}
        case Labels():
            return {"labels": pack(value.values)}
        case Fitting():
            return {"fitting": pack_named(asdict(value))}
        case _ if sparse.issparse(value):
            rows = value.tocsr()
            return {"sparse": pack([rows.data, rows.indices, rows.indptr, list(rows.shape)])}
        case _ if hasattr(value, "_parts"):
            return {"model": [value.kind, pack_named(value._parts())]}
    raise InputError(
        f"Cannot save {name}: it holds {quoted(value)}, a {type(value).__name__}. A saved model holds only "
        "numbers, text, dates and tuples, never code."
    )


def _unpacked(tree: Any, arrays: Mapping[str, Array], build: Build) -> Any:
    def unpack(part: Any) -> Any:
        return _unpacked(part, arrays, build)

    if isinstance(tree, list):
        return [unpack(part) for part in tree]
    if not isinstance(tree, dict):
        return tree
    ((tag, content),) = tree.items()
    match tag:
        case "float":
            return float(content)
        case "tuple":
            return tuple(unpack(content))
        case "texts":
            return list(map(str, json.loads(unpack(content).tobytes())))
        case "date":
            return datetime.date.fromisoformat(content)
        case "datetime":
            return datetime.datetime.fromisoformat(content)
        case "dict":
            return dict(unpack(content))
        case "array":
            return arrays[content].copy()
        case "mapped":
            return np.require(arrays[content], requirements="A")
        case "objects":
            return np.fromiter(unpack(content[1]), dtype=object).reshape(content[0])
        case "labels":
            return Labels.of(unpack(content))
        case "fitting":
            return Fitting(**{key: unpack(part) for key, part in content.items()})
        case "sparse":
            *parts, shape = unpack(content)
            return as_csr(sparse.csr_array(tuple(parts), tuple(shape)))
        case "model":
            return build(content[0], {key: unpack(part) for key, part in content[1].items()})
    raise ValueError(f"unknown part {quoted(tag)}")
