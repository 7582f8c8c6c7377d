"""What the benchmarks share."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path


def milliseconds(functions, seconds=0.6):
    """The median time of each function. They take turns, so that a drift in the machine's speed hits all alike."""
    for function in functions:
        function()
    times = [[] for _ in functions]
    for _ in range(3):
        for function, own in zip(functions, times, strict=True):
            end = time.perf_counter() + seconds / 3
            while (began := time.perf_counter()) < end or not own:
                function()
                own.append(1000 * (time.perf_counter() - began))
    return [statistics.median(own) for own in times]


def talg(*arguments, **options):
    return program("from instantiations.cli import main; main()", *arguments, **options)


def program(code, *arguments, environment=None, statuses=(0,)):
    """The output, the seconds and the peak megabytes of a whole process, which must end with one of `statuses`."""
    # A small process in between, since a child's peak memory starts from its parent's.
    measure = (
        "import resource, subprocess, sys, time; t = time.perf_counter(); "
        f"assert subprocess.call(sys.argv[1:]) in {statuses}, sys.argv[4:]; "
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    lines = subprocess.check_output([sys.executable, "-c", measure, *command], env=environment).splitlines()
    return b"\n".join(lines[:-1]), *map(float, lines[-1].split())


def data_folder():
    if "TALG_DATA" not in os.environ:
        sys.exit("set TALG_DATA to the folder of the data sets")
    return Path(os.environ["TALG_DATA"])


def verdict(met):
    return "met" if met else "MISSED"
