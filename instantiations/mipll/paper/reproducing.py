"""Run the paper's studies as one sweep, and write their tables and pictures."""

from __future__ import annotations

import functools
import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from algebra import InputError, read_runs, sweep, write_atomically
from instantiations.common.console import write_plot
from instantiations.mipll import protocol
from instantiations.mipll.paper.jobs import job
from instantiations.mipll.paper.plots import picture
from instantiations.mipll.paper.studies import DEFAULT, METHODS, OPERATORS, RATES, STUDIES, rows
from instantiations.mipll.paper.tables import LEGEND, Table


def reproduce(
    folder: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    *,
    studies: Iterable[str] = tuple(STUDIES),
    seeds: int | None = None,
    operators: Iterable[str] = OPERATORS,
    methods: Iterable[str] = METHODS,
    rates: Sequence[float] = RATES,
    bags: int = 2000,
    device: str | None = None,
    **options: Any,
) -> dict[str, Table]:
    """Run the jobs that `folder` lacks, and tabulate all that it holds for this data and number of bags.

    `data` is a folder with MNIST; without it, scikit-learn's digits stand in. Other keywords go to `algebra.sweep`.

    >>> tables = reproduce("results", "MNIST", studies=["noise"], seeds=3)  # doctest: +SKIP
    """
    studies, operators = _chosen("study", studies, STUDIES), _chosen("operator", operators, OPERATORS)
    methods = _chosen("method", methods, METHODS)
    if bags < 1 or (seeds is not None and seeds < 1) or not all(0 <= rate <= 1 for rate in rates):
        raise InputError("bags and seeds must be at least 1, and each rate between 0 and 1")
    images = protocol.digits(data)
    fingerprint = hashlib.sha256(b"".join(array.tobytes() for part in images for array in part)).hexdigest()[:12]
    jobs = [
        {**row.job, "data": fingerprint, "seed": seed}
        for seed in range(seeds or max(STUDIES[study].seeds for study in studies))  # a run cut short has whole seeds
        for study in studies
        for operator in operators
        for row in rows(study, operator, bags, [float(rate) for rate in rates])
        if seed < (seeds or STUDIES[study].seeds) and ("ours" if row.variant == DEFAULT else "paper") in methods
    ]
    if not jobs:
        raise InputError("our default takes part only in the studies ablations, operator-choice and noise")
    gpus = int(str(device).startswith("cuda"))
    sweep(functools.partial(job, images, device), jobs, folder=Path(folder, "runs"), **{"gpus": gpus, **options})

    runs = [run for run in read_runs(Path(folder, "runs")) if run.settings["data"] == fingerprint]
    seen = sorted({run.settings["noise"] for run in runs})
    # Every file names its source, since those of a study that was run on other data stay in the folder.
    source = f"{'IDX images' if data else '8x8 digits, not MNIST'}; {bags:,} training bags"
    listed = {name: [row for operator in OPERATORS for row in rows(name, operator, bags, seen)] for name in STUDIES}
    every = [Table(name, found, runs, source) for name, found in listed.items()]
    tables = {table.name: table for table in every if table.lines}
    for name, table in tables.items():
        write_atomically(Path(folder, f"{name}.csv"), table.csv().encode())
        write_plot(picture(table), Path(folder, f"{name}.png"))
    parts = [f"{table.markdown()}\n![{table.study.title}]({name}.png)\n" for name, table in tables.items()]
    write_atomically(Path(folder, "results.md"), "\n".join([f"{source}. {LEGEND}\n", *parts]).encode())
    return tables


def _chosen(kind: str, given: Iterable[str], known: Iterable[str]) -> list[str]:
    listed = [given] if isinstance(given, str) else list(given)
    names = [name.lower().replace("_", "-").replace(" ", "-") for name in listed]
    strangers = [name for name in names if name not in known]
    if strangers or not names:
        fault = f"unknown {kind} {strangers[0]!r}" if strangers else f"no {kind} is given"
        raise InputError(f"{fault}; choose from {', '.join(known)}")
    return names
