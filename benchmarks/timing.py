"""What the benchmarks share."""

import os
import statistics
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


def data_folder():
    if "TALG_DATA" not in os.environ:
        sys.exit("set TALG_DATA to the folder of the data sets")
    return Path(os.environ["TALG_DATA"])


def verdict(met):
    return "met" if met else "MISSED"
