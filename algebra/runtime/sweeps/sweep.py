"""A function over settings and seeds. Each result is written as soon as it is there, so a rerun does only the rest."""

from __future__ import annotations

import contextlib
import copy
import functools
import hashlib
import itertools
import json
import numbers
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from algebra.errors import InputError, brief
from algebra.runtime.fingerprints import fingerprint
from algebra.runtime.interrupts import interrupted
from algebra.runtime.model_files import write_atomically
from algebra.runtime.progress import progress_bar
from algebra.runtime.sweeps.remote import Job
from algebra.runtime.sweeps.workers import Workers, describe
from algebra.typing import Json, JsonObject, PathLike

_OWNERS = ".function"  # the file with the fingerprints of the function whose results a folder holds


@dataclass(frozen=True)
class Run:
    """One finished job, as JSON holds it.

    Args:
        settings: The keywords of the call.
        result: What the function returned.

    >>> sweep(lambda n: n * n, {"n": 3}, workers=0)
    [Run(settings={'n': 3}, result=9)]
    """

    settings: JsonObject
    result: Json


def sweep(
    function: Callable[..., Json],
    settings: Mapping[str, Json] | Iterable[Job] = ({},),
    *,
    seeds: int | Iterable[int] | None = None,
    folder: PathLike | None = None,
    workers: int | None = None,
    ray: bool | str = False,
    threads: int = 1,
    gpus: float = 0,
    progress: bool | None = None,
) -> list[Run]:
    """Call `function(**setting, seed=seed)` for each seed and setting, and return the runs in that order.

    The function may be a lambda or a closure, and a script needs no `__main__` guard. It is sent to each worker once,
    so bind large data to it with `functools.partial`. What it prints goes to standard error.

    Results pass through JSON even when they are fresh, so a rerun returns what the first run did. The caller writes
    each to a file, so workers need no shared disk, and a damaged file is made again. The folder keeps a `fingerprint`
    of the function, which cannot see the files that it opens. A job that loses three workers raises `JobError`.

    By default each worker gets one thread, so that results do not depend on `workers`. The variable `TALG_CORES` caps
    the cores. While the library is connected to Ray, which prints notices, standard output goes to standard error.

    Args:
        function: Its settings and its result are what JSON holds.
        settings: A list of dicts, or a dict of lists that stands for all their combinations.
        seeds: A count or a list. Without it no `seed` is passed.
        folder: Where results are kept. Jobs with a result there are not run again.
        workers: How many. By default the cores decide, and 0 runs the jobs in this process.
        ray: True for the running Ray cluster, or a cluster's address.
        threads: How many threads each worker's numerical libraries get.
        gpus: How many GPUs each worker reserves on a cluster.
        progress: Whether to show a bar on standard error. By default a terminal gets one.

    >>> [run.result for run in sweep(lambda n, seed: n + seed, {"n": [10, 20]}, seeds=2, workers=0)]
    [10, 20, 11, 21]
    """
    if not callable(function):
        raise InputError(f"a sweep runs a function, not {brief(function)}")
    jobs = _jobs(settings, seeds)
    keys, name = [_key(job) for job in jobs], _name(function)
    runs = {} if folder is None else _resume(Path(folder), function)
    pending = list({key: job for key, job in zip(keys, jobs, strict=True) if key not in runs}.items())
    if pending:
        shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        work, here = functools.partial(_as_json, function), workers == 0
        count = 1 if here else workers
        with (
            contextlib.nullcontext() if folder is None else _claimed(Path(folder), function),
            Workers(work, count, ray=ray, in_process=here, threads=threads, gpus=gpus, at_most=len(pending)) as pool,
            progress_bar("sweep", len(pending), shown) as advance,
        ):
            copies = (copy.deepcopy(job) for _, job in pending)  # a job in this process may change its arguments
            for done, (number, result) in enumerate(pool.finished(copies), start=1):
                if interrupted():  # the caller defers Ctrl-C, so a fit in this job may have been cut short
                    raise KeyboardInterrupt
                key, job = pending[number]
                runs[key] = run = Run(json.loads(_json(job)), json.loads(result))
                if folder is not None:
                    write_atomically(Path(folder, f"{key}.json"), _json({"function": name, **vars(run)}).encode())
                advance(f"{done} of {len(pending)} jobs")
    return [runs[key] for key in keys]


def read_runs(folder: PathLike) -> list[Run]:
    """Every finished job in a sweep's folder, also while the sweep is running.

    Args:
        folder: The `folder` of a sweep.

    >>> _ = sweep(lambda n: n * n, {"n": 3}, folder="squares", workers=0)
    >>> read_runs("squares")[0].result
    9
    """
    if not Path(folder).is_dir():
        raise InputError(f"cannot read {folder}: there is no such folder")
    return [run for _, run in _stored(Path(folder)).values()]


@contextlib.contextmanager
def _claimed(folder: Path, function: Callable[..., Json]) -> Iterator[None]:
    """Note whose results the folder holds, also as the function is after its runs, which may have filled a cache."""
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write to {folder}: it is read-only")
    owners = _owners(folder) if _stored(folder) else []

    def note() -> None:
        owners.append(fingerprint(function))
        write_atomically(folder / _OWNERS, "\n".join(dict.fromkeys(owners)).encode())

    note()
    try:
        yield
    finally:
        note()


def _owners(folder: Path) -> list[str]:
    file = folder / _OWNERS
    return file.read_text("ascii", errors="replace").split() if file.is_file() else []


def _jobs(settings: Json, seeds: object) -> list[JsonObject]:
    if isinstance(settings, Mapping):
        axes = [[v] if isinstance(v, str | Mapping) or not isinstance(v, Iterable) else v for v in settings.values()]
        settings = [dict(zip(settings, values, strict=True)) for values in itertools.product(*axes)]
    listed = list(settings) if isinstance(settings, Iterable) else [settings]
    for setting in listed:
        if not isinstance(setting, Mapping) or not all(isinstance(name, str) for name in setting):
            raise InputError(f"a setting is a dict of keywords for the function, not {brief(setting)}")
        if seeds is not None and "seed" in setting:
            raise InputError("the settings have a seed already; give it there or as `seeds`, not both")
    if seeds is None:
        return [dict(setting) for setting in listed]
    if isinstance(seeds, numbers.Integral) and int(seeds) > 0:
        seeds = range(int(seeds))
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        raise InputError(f"seeds must be a count of at least 1, or a list of seeds, not {brief(seeds)}")
    return [{**setting, "seed": seed} for seed in seeds for setting in listed]


def _json(value: object, sort_keys: bool = False) -> str:
    def plain(other: object) -> Json:
        if not hasattr(other, "tolist"):  # numpy's and torch's arrays and numbers
            raise TypeError(f"JSON cannot hold {brief(other)}")
        return other.tolist()

    return json.dumps(value, default=plain, sort_keys=sort_keys)


def _as_json(function: Callable[..., Json], /, **job: Json) -> str:
    return _json(function(**job))


def _key(job: Job) -> str:
    try:
        return hashlib.sha256(_json(json.loads(_json(job)), sort_keys=True).encode()).hexdigest()[:24]
    except (TypeError, ValueError) as error:
        raise InputError(f"{describe(job)}: {error}; bind such a value with functools.partial") from None


def _name(function: object) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def _resume(folder: Path, function: Callable[..., Json]) -> dict[str, Run]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    stored, name = _stored(folder), _name(function)
    others = {writer for writer, _ in stored.values()} - {name}
    if others:
        raise InputError(f"{folder} holds results of the function {min(others)}, not of {name}; choose another folder")
    if stored and fingerprint(function) not in _owners(folder):
        raise InputError(
            f"the results in {folder} are not known to come from the code and data that {name} has now; "
            "choose another folder, or read them with `read_runs`"
        )
    return {key: run for key, (_, run) in stored.items()}


def _stored(folder: Path) -> dict[str, tuple[str, Run]]:
    """By key, the function's name and the run. A file that is damaged, or is no result, is passed over."""
    found = {}
    for path in sorted(folder.glob("*.json")):
        try:
            record = json.loads(path.read_bytes())
            if _key(record["settings"]) == path.stem:
                found[path.stem] = str(record["function"]), Run(record["settings"], record["result"])
        except (IsADirectoryError, KeyError, TypeError, ValueError):
            continue
    return found
