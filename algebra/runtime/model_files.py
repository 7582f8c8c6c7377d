"""Model files: one safetensors file, whose metadata holds a JSON description. Nothing in it is ever run."""

from __future__ import annotations

import contextlib
import hashlib
import json
import operator
import os
import shutil
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import numpy as np

from algebra.errors import InputError, LimitError, brief
from algebra.typing import Json, JsonObject, PathLike, Value

FORMAT = "template-algebra"
VERSION = 2
MAX_FILE_BYTES = 1 << 34
MAX_DESCRIPTION_BYTES = 90_000_000  # safetensors reads no header past 100,000,000
_HEADER_ROOM = 10_000_000  # for the names and shapes of the arrays
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)  # from reading nonsense


def write_atomically(path: PathLike, content: bytes) -> None:
    """Replace the file in one step, so that a failure at any moment leaves the old one whole.

    Args:
        path: The file. A link is followed, and an existing file keeps its permissions.
        content: All that it is to hold.

    >>> write_atomically("answer.txt", b"42")
    >>> Path("answer.txt").read_text()
    '42'
    """
    target = Path(path).resolve()
    partial = target.with_name(_partial_name(target, uuid.uuid4().hex))
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is a folder, a device or a pipe")
        with partial.open("wb") as file:
            if target.exists():  # a private file stays private
                shutil.copymode(target, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def remove_partial_files(path: PathLike) -> None:
    """Those that a kill has left in the middle of writing this file. Nobody may be writing it now."""
    target = Path(path).resolve()
    with contextlib.suppress(OSError):
        for partial in target.parent.glob(_partial_name(target, "*")):
            partial.unlink()


def _partial_name(target: Path, writer: str) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-{writer}.partial"


@dataclass(frozen=True)
class ModelFile:
    """The contents of a model file. `notes` can be read before the algebra that the model belongs to is built.

    Attributes:
        path: Where it is read from or written to.
        description: What is stored as JSON.
        arrays: What is stored as tensors, by name.

    >>> from algebra import Algebra, Examples, Sort, Task, Var
    >>> x = Var("x", Sort("N"))
    >>> result = Task(Algebra()).evaluate(Examples(x, {x: [1, 3]}))
    >>> result.notes["unit"] = "kg"
    >>> result.save("weights.model")
    >>> ModelFile.read("weights.model").notes["unit"]
    'kg'
    """

    path: PathLike
    description: JsonObject
    arrays: dict[str, np.ndarray]

    @property
    def notes(self) -> JsonObject:
        """The notes of the saved result."""
        return decode(self.description["notes"])

    def write(self) -> None:
        """Replace the file at `path` in one step."""
        from safetensors.numpy import save

        text = json.dumps({"version": VERSION, **self.description}, allow_nan=False)
        escaped = len(text) + text.count('"') + text.count("\\")  # it is a JSON string within the header
        _check_size(escaped, MAX_DESCRIPTION_BYTES, f"cannot write {self.path}: its description")
        size = escaped + sum(array.nbytes for array in self.arrays.values())
        _check_size(size, MAX_FILE_BYTES - _HEADER_ROOM, f"cannot write {self.path}: it")
        arrays = {name: np.require(array, requirements="C") for name, array in self.arrays.items()}
        text = f'{text[:-1]}, "checksum": {_checksum(text[:-1], arrays)}}}'
        write_atomically(self.path, save(arrays, metadata={FORMAT: text}))

    @classmethod
    def read(cls, path: PathLike) -> ModelFile:
        """Open a model. One that is damaged or from a newer release is an `InputError`."""
        from safetensors import SafetensorError, safe_open

        if not Path(path).is_file():
            raise InputError(f"cannot read the model {path}: there is no such file")
        try:
            size = Path(path).stat().st_size
            _check_size(size, MAX_FILE_BYTES, f"the model {path}")
            with safe_open(path, "np") as file:
                description = json.loads(text := (file.metadata() or {})[FORMAT])
                if (version := int(description["version"])) > VERSION:
                    raise InputError(
                        f"{path} has format version {version}, and this release reads up to {VERSION}; upgrade"
                    )
                if not isinstance(decode(description["notes"]), dict):
                    raise TypeError
                np.empty(size, np.uint8)  # safetensors panics where this raises MemoryError
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if description.pop("checksum", None) not in (None, _checksum(text.rpartition(', "checksum"')[0], arrays)):
                raise InputError(f"{path} is damaged: its contents have changed since it was written")
            return cls(path, description, arrays)
        except InputError:
            raise
        except MemoryError:
            raise LimitError(f"the model {path} has {size:,} bytes, which do not fit in memory") from None
        except OSError as error:
            raise InputError(f"cannot read the model {path}: {error}") from None
        except (SafetensorError, *DAMAGE):
            raise InputError(f"{path} is not a model of {FORMAT}, or is damaged") from None


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> int:
    """Against accidents. A file without one is read unchecked."""
    checksum = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        stored = np.require(array, array.dtype.newbyteorder("<"), "C")
        checksum = zlib.crc32(stored.data, zlib.crc32(f"{name}{stored.dtype.str}{stored.shape}".encode(), checksum))
    return checksum


def _check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"{what} has {size:,} bytes, past the limit of {limit:,}")


def encode(value: Value) -> Json:
    """A value as strict JSON. Whatever JSON lacks becomes an object with one key, which names its type."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, float) and not np.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, int) and value.bit_length() > 64:
        return {"int": hex(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(entry) for entry in value]
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if isinstance(value, Fraction):
        return {"fraction": [encode(value.numerator), encode(value.denominator)]}
    for kind in (tuple, frozenset):
        if isinstance(value, kind):
            return {kind.__name__: [encode(entry) for entry in value]}
    raise InputError(f"cannot save {brief(value)}: a model holds numbers, strings, fractions and collections of them")


_DECODERS: dict[str, Callable[[Json], Value]] = {
    "float": float,
    "int": lambda text: int(text, 16),
    "dict": dict,
    "fraction": lambda parts: Fraction(*map(operator.index, parts)),  # from text, it would work out 1e999999999
    "tuple": tuple,
    "frozenset": frozenset,
}


def decode(stored: Json) -> Value:
    if isinstance(stored, dict):
        ((kind, content),) = stored.items()
        return _DECODERS[kind](decode(content))
    return [decode(entry) for entry in stored] if isinstance(stored, list) else stored
