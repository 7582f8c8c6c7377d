"""Every feature through Python and through `talg`, small and large: `python -m benchmarks.breadth [GROUP ...|cold]`.

The inputs are drawn afresh on each run. A large one is ten times a small one.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import algebra
from benchmarks.features import GROUPS
from benchmarks.timing import program, talg

COLD = {
    "mipll": ["fit"],
    "regular": ["fit"],
    "scenes": ["fit", "ground"],
    "collage": ["fit"],
    "miatt": ["fit"],
    "laws": ["discovery"],
    "core": ["`Table` from `Example`s"],
}


def command_of(group, command, **options):
    """Seconds and megabytes. A collage that is not reached ends with 1, after all its work."""
    problem = "regular" if group == "traces" else group
    return talg(problem, *command.split(), statuses=(0, 1) if group == "collage" else (0,), **options)[1:]


def call_of(call):
    """Seconds, and on Linux the most megabytes that this process held meanwhile."""
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # forgets the earlier peak
    began = time.perf_counter()
    call()
    seconds = time.perf_counter() - began
    if sys.platform != "linux":
        return seconds, None
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def jobs_in(folder, group, scale):
    """Each job's name, and its figures in Python and as a command. Python is timed after a first call."""
    jobs = GROUPS[group](scale)
    while True:
        with contextlib.chdir(folder):
            if (job := next(jobs, None)) is None:
                return
            name, call, command = job
            whole = command_of(group, command) if command else (None, None)
            if scale == 1:
                call()
            figures = (*call_of(call), *whole)
        yield name, figures


def measure(group):
    """The sizes take turns, so that a library that a later row loads is not in the memory of an earlier one."""
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        for (name, small), (_, large) in zip(jobs_in(one, group, 1), jobs_in(other, group, 10), strict=True):
            pairs = zip(small, large, (".2g", ".0f", ".1f", ".0f"), strict=True)
            cells = ("" if a is None else f"{a:{form}}, {b:{form}}" for a, b, form in pairs)
            print(f"| {group}: {name} |", " | ".join(cells), "|", flush=True)


def job_of(group, feature):
    return next(job for job in GROUPS[group](1) if job[0].startswith(f"{feature},"))


def cold():
    """From a read-only install: a feature with nothing compiled, and once more."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for package in ("algebra", "instantiations", "benchmarks"):
            source, ignored = Path(algebra.__file__).parents[1] / package, shutil.ignore_patterns("__pycache__")
            for own in Path(shutil.copytree(source, Path(folder, package), ignore=ignored)).glob("**/"):
                (own / "__pycache__").touch()  # a file in the folder's place stops root too
        print("\n| whole process | first s | second s |\n|---|---|---|")
        for group, features in COLD.items():
            for feature in features:
                command = job_of(group, feature)[2]
                cache = tempfile.mkdtemp(dir=folder)
                options = {"environment": {**os.environ, "PYTHONPATH": folder, "XDG_CACHE_HOME": cache}}
                code = f"from benchmarks.breadth import job_of; job_of({group!r}, {feature!r})[1]()"
                first, second = (
                    command_of(group, command, **options)[0] if command else program(code, **options)[1]
                    for _ in range(2)
                )
                print(f"| {group}: {feature} | {first:.1f} | {second:.1f} |", flush=True)


if __name__ == "__main__":
    if len(groups := sys.argv[1:] or [*GROUPS, "cold"]) == 1:
        cold() if groups == ["cold"] else measure(*groups)
    else:
        print("| feature, and its small input | Python s | Python MB | `talg` s | `talg` MB |")
        print("|---|---|---|---|---|", flush=True)
        for group in groups:
            subprocess.run([sys.executable, "-m", "benchmarks.breadth", group], check=True)
