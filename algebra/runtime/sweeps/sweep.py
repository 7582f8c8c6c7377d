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
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from algebra.errors import InputError, brief
from algebra.runtime.model_files import PathLike, write_atomically
from algebra.runtime.progress import progress_bar
from algebra.runtime.sweeps.workers import Job, Workers, describe


@dataclass(frozen=True)
class Run:
    """One finished job, as JSON holds it."""

    settings: dict[str, Any]
    result: Any


def sweep(
    function: Callable[..., Any],
    settings: Mapping[str, Any] | Iterable[Job] = ({},),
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

    `settings` is a list of dicts, or a dict of lists that stands for all their combinations. Settings and results are
    what JSON holds. Jobs with a result in `folder` are not run again. `workers=0` runs them in this process; for the
    other keywords see `Workers`.
    """
    if not callable(function):
        raise InputError(f"a sweep runs a function, not {brief(function)}")
    jobs = _jobs(settings, seeds)
    keys, name = [_key(job) for job in jobs], _name(function)
    runs = {} if folder is None else _resume(Path(folder), name)
    pending = list({key: job for key, job in zip(keys, jobs, strict=True) if key not in runs}.items())
    if pending:
        if folder is not None and not os.access(folder, os.W_OK):
            raise InputError(f"cannot write to {folder}: it is read-only")
        shown = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
        work, here = functools.partial(_as_json, function), workers == 0
        options: dict[str, Any] = {"ray": ray, "threads": threads, "gpus": gpus, "at_most": len(pending)}
        with (
            Workers(work, 1 if here else workers, in_process=here, **options) as pool,
            progress_bar("sweep", len(pending), shown) as advance,
            _prompt_interrupt(),
        ):
            copies = (copy.deepcopy(job) for _, job in pending)  # a job in this process may change its arguments
            for done, (number, result) in enumerate(pool.finished(copies), start=1):
                key, job = pending[number]
                runs[key] = run = Run(json.loads(_json(job)), json.loads(result))
                if folder is not None:
                    write_atomically(Path(folder, f"{key}.json"), _json({"function": name, **vars(run)}).encode())
                advance(f"{done} of {len(pending)} jobs")
    return [runs[key] for key in keys]


def read_runs(folder: PathLike) -> list[Run]:
    """Every finished job in a sweep's folder, also while the sweep is running."""
    if not Path(folder).is_dir():
        raise InputError(f"cannot read {folder}: there is no such folder")
    return [run for _, run in _stored(Path(folder)).values()]


@contextlib.contextmanager
def _prompt_interrupt() -> Iterator[None]:
    """`Task.fit` answers Ctrl-C with its best so far, unless it finds a handler. No such result may be stored."""
    main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as stack:
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            stack.callback(signal.signal, signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGINT, lambda *signalled: signal.default_int_handler(*signalled))
        yield


def _jobs(settings: Any, seeds: Any) -> list[dict[str, Any]]:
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


def _json(value: Any, sort_keys: bool = False) -> str:
    def plain(other: Any) -> Any:
        if not hasattr(other, "tolist"):  # numpy's and torch's arrays and numbers
            raise TypeError(f"JSON cannot hold {brief(other)}")
        return other.tolist()

    return json.dumps(value, default=plain, sort_keys=sort_keys)


def _as_json(function: Callable[..., Any], /, **job: Any) -> str:
    return _json(function(**job))


def _key(job: Job) -> str:
    try:
        return hashlib.sha256(_json(json.loads(_json(job)), sort_keys=True).encode()).hexdigest()[:24]
    except (TypeError, ValueError) as error:
        raise InputError(f"{describe(job)}: {error}; bind such a value with functools.partial") from None


def _name(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def _resume(folder: Path, name: str) -> dict[str, Run]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    stored = _stored(folder)
    for other in {own for own, _ in stored.values()} - {name}:
        raise InputError(f"{folder} holds results of the function {other}, not of {name}; choose another folder")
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
