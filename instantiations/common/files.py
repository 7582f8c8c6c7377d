"""The kinds of file that several instantiations take. Each fault is one error that names the file."""

from __future__ import annotations

import contextlib
import difflib
import functools
import itertools
import json
import os
import reprlib
import shutil
import tempfile
import traceback
import uuid
import zipfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from algebra import AlgebraError, InputError, LimitError, write_atomically
from algebra.typing import Json, JsonObject, PathLike, Value

MAX_TEXT_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 1 << 34  # of the compressed arrays of an .npz file
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
VERDICTS = ("label", "holds", "truth", "negated", "negative")  # keys by which an example may be meant to be false

_MAPPED_BYTES = 1 << 27  # A larger array of an .npz file is unpacked to a temporary file, and mapped.
_TOO_LARGE = "it does not fit in memory; split it, or use a machine with more"
_BACKSLASH = "in JSON, write a backslash in a path as / or \\\\"


@contextlib.contextmanager
def naming(place: object) -> Iterator[None]:
    """Errors raised meanwhile begin with this file, line or example."""
    try:
        yield
    except AlgebraError as error:
        raise type(error)(f"{place}: {error}") from None
    except MemoryError as error:
        traceback.clear_frames(error.__traceback__)
        raise LimitError(f"{place}: {_TOO_LARGE}") from None


def beside(file: PathLike, name: str) -> Path:
    """The path that `file` means by a name in it, which may have been typed on Windows."""
    if any(character < " " for character in name.strip()):
        raise InputError(f"the file name {name!r} has a control character; {_BACKSLASH}")
    return Path(file).parent / name.strip().replace("\\", "/")


def fields(
    content: object, needed: tuple[str, ...], optional: tuple[str, ...] = (), refused: Collection[str] = ()
) -> Mapping[str, Value]:
    """The values under these keys, in whatever letter case they are given.

    Other keys are passed over as ids or comments, unless they are `refused` or look like one of these.
    """
    known = needed + optional
    if not isinstance(content, Mapping):
        raise InputError(f"expected an object with the keys {', '.join(known)}, not {reprlib.repr(content)}")
    return {name: content[key] for name, key in _matched(tuple(content), needed, known, tuple(refused)).items()}


@functools.lru_cache
def _matched(
    keys: tuple[Value, ...], needed: tuple[str, ...], known: tuple[str, ...], refused: tuple[str, ...]
) -> dict[str, Value]:
    names, listed = {key: str(key).strip().lower() for key in keys}, f"the keys are {', '.join(known)}"
    absent = [name for name in known if name not in names.values()]
    found: dict[str, Value] = {}
    for key, name in names.items():
        if name in known:
            if found.setdefault(name, key) != key:
                raise InputError(f"the key {name!r} stands twice, as {found[name]!r} and as {key!r}")
        elif name in refused:
            raise InputError(f"the key {key!r} would have no effect here; {listed}")
        elif meant := difflib.get_close_matches(name, absent, 1, 0.75) or difflib.get_close_matches(
            name, known, 1, 0.9
        ):
            raise InputError(f"unknown key {key!r}; did you mean {meant[0]!r}?")
    if missing := [name for name in needed if name in absent]:
        raise InputError(f'the key "{missing[0]}" is missing; {listed}')
    return found


def plot_format(path: PathLike) -> str:
    """The format that a plot's name asks for."""
    if (suffix := Path(path).suffix.lower()) not in (".png", ".svg", ".pdf"):
        raise InputError(f"cannot write {path}: a plot's name must end in .png, .svg or .pdf")
    return suffix[1:]


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Files that belong together: none is replaced until all are on the disk."""
    staged = {path: path.resolve().with_name(f".{uuid.uuid4().hex}.partial") for path in contents}
    try:
        for path, partial in staged.items():
            if path.exists() and not path.is_file():
                raise InputError(f"cannot write {path}: it is a folder, a device or a pipe")
            try:
                if path.exists():  # `write_atomically` keeps the mode of the file that it replaces
                    write_atomically(partial, b"")
                    shutil.copymode(path, partial)
                write_atomically(partial, contents[path])
            except InputError as error:
                raise InputError(str(error).replace(str(partial), str(path))) from None
        for path, partial in staged.items():
            partial.replace(path.resolve())
    finally:
        for partial in filter(os.path.lexists, staged.values()):
            partial.unlink()


def read_text(path: PathLike) -> str:
    """The text of a UTF-8 file that is not empty."""
    if Path(path).suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: a workbook is not read; save its sheet as CSV UTF-8")
    try:
        if (size := Path(path).stat().st_size) > MAX_TEXT_BYTES:
            raise LimitError(f"{path} has {size:,} bytes, past the limit of {MAX_TEXT_BYTES:,} for a text file")
        text = Path(path).read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty")
    return text


@contextlib.contextmanager
def opened_text(path: PathLike) -> Iterator[str]:
    """A file's text. Errors raised meanwhile name the file."""
    text = read_text(path)
    with naming(path):
        yield text


def without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    """An `object_pairs_hook` for JSON, which would otherwise keep the last value of a key."""
    if len(content := dict(pairs)) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        repeated = next(key for key, following in itertools.pairwise(keys) if key == following)
        raise InputError(f"the key {repeated!r} stands twice in one object")
    return content


def read_json(path: PathLike) -> Json:
    """The content of a JSON file, in which no key may be repeated."""
    with opened_text(path) as text:
        try:
            return json.loads(text, object_pairs_hook=without_repeats)
        except InputError:
            raise
        except json.JSONDecodeError as error:
            hint = f"; {_BACKSLASH}" if "escape" in error.msg else ""
            raise InputError(f"line {error.lineno}, column {error.colno}: not JSON ({error.msg}){hint}") from None
        except (RecursionError, ValueError):
            raise LimitError("its JSON is nested too deeply, or has a number of thousands of digits") from None


def read_array(path: PathLike) -> np.ndarray:
    """An .npy file of numbers. It is mapped, so it may be larger than memory."""
    array = read_arrays(path)
    if isinstance(array, dict):
        raise InputError(f"{path}: it holds several arrays; write the one that is meant with numpy.save")
    if array.dtype.kind not in "biuf":
        raise InputError(f"{path}: it must hold numbers, not {array.dtype}")
    if not array.ndim or not array.size:
        raise InputError(f"{path}: it holds no rows")
    return array


def read_arrays(path: PathLike) -> np.ndarray | dict[str, np.ndarray]:
    """The array of an .npy file, or those of an .npz file by name. Large ones are mapped."""
    with naming(path):
        try:
            if not Path(path).stat().st_size:
                raise InputError("the file is empty")
            loaded = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return loaded
            with loaded:
                return _members(path, loaded)
        except AlgebraError:
            raise
        except OSError as error:
            raise InputError(error.strerror or "it is damaged") from None
        except MemoryError:
            raise LimitError(_TOO_LARGE) from None
        except Exception as error:  # zipfile, its codecs and numpy's header parser raise many kinds
            if "Object arrays" in str(error) or "Python objects" in str(error):
                raise InputError("it holds Python objects, which are not read; pad rows to one shape") from None
            raise InputError("it is not a numpy file, or is damaged") from None


def _members(path: PathLike, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """numpy maps no member of an archive, so the large ones are unpacked first. A mapping outlives its file's name."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        size = sum(member.file_size for member in members if member.compress_type != zipfile.ZIP_STORED)
        if size > MAX_UNPACKED_BYTES:
            raise LimitError(f"it unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES:,}; use numpy.savez")
        large = [member for member in members if member.file_size >= _MAPPED_BYTES]
        if sum(member.file_size for member in large) > shutil.disk_usage(folder).free:
            raise LimitError(f"{tempfile.gettempdir()} has no room to unpack it; set TMPDIR to a folder that has")
        return {
            member.filename.removesuffix(".npy"): np.load(archive.extract(member, folder), mmap_mode="r")
            if member in large
            else arrays[member.filename]
            for member in members
        }
