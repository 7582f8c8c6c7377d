"""Sharing the cores with other programs while torch computes.

Between two operations, the OpenMP threads of torch wait by spinning. That is quickest on an idle machine. On a busy one
each spins away the time that its partner needs, and a fit can take twenty times as long. Fewer threads would cure that,
but would also change how sums are rounded, so that a result depended on the load.

GNU OpenMP lets waiting threads sleep while it has more threads than the machine has cores (see GOMP_SPINCOUNT in its
manual). So while other programs compete for the cores, a few idle groups of threads are kept alive. No result changes.
"""

import contextlib
import math
import os
import sys
import threading
import time
from collections.abc import Iterator

_LOOK = 0.05  # seconds over which the share of a core is measured
_FULL_SHARE = 0.8
_SLEEPING = 2.0  # seconds for which the threads sleep, before spinning gets another try


@contextlib.contextmanager
def fair_threads() -> Iterator[None]:
    """Within the block, torch's threads stop spinning whenever this thread does not get a whole core."""
    torch = sys.modules.get("torch")
    if torch is None or torch.get_num_threads() == 1 or sys.platform != "linux":
        yield
        return
    ended, clock = threading.Event(), time.pthread_getcpuclockid(threading.get_ident())

    def monitor(threads: int) -> None:
        while not ended.is_set():
            began, used = time.monotonic(), time.clock_gettime(clock)
            if not ended.wait(_LOOK) and time.clock_gettime(clock) - used < _FULL_SHARE * (time.monotonic() - began):
                with _idle_threads(threads):
                    ended.wait(_SLEEPING)

    thread = threading.Thread(target=monitor, args=[torch.get_num_threads()], name="algebra load monitor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextlib.contextmanager
def _idle_threads(threads: int) -> Iterator[None]:
    """OpenMP gives each thread that runs a parallel operation a group of its own, until that thread ends."""
    import torch

    released = threading.Event()

    def hold() -> None:
        torch.zeros(1 << 17, device="cpu").add_(1)
        released.wait()

    groups = math.ceil((len(os.sched_getaffinity(0)) + 1 - threads) / (threads - 1))
    holders = [threading.Thread(target=hold, daemon=True) for _ in range(groups)]
    for holder in holders:
        holder.start()
    try:
        yield
    finally:
        released.set()
        for holder in holders:
            holder.join()
