"""How much memory is left. Linux grants more than it has, and kills the process that then uses it."""

import contextlib
import math
import re
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SPARED = 0.9  # of what is free, since other processes need some


def room() -> float:
    """The bytes that this process can still take. Infinite where the system does not say."""
    if sys.platform != "linux" or not (free := _bytes("/proc/meminfo", "MemAvailable|SwapFree")):
        return math.inf
    import resource

    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            free = min(free, int(Path(path).read_text()) - _bytes("/proc/self/status", "RssAnon"))
    cap = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return min(_SPARED * free, math.inf if cap < 0 else cap - _bytes("/proc/self/status", "VmData"))


@contextlib.contextmanager
def within_memory() -> Iterator[None]:
    """Meanwhile, asking for more than there is `room` for raises MemoryError."""
    if threading.current_thread() is not threading.main_thread() or (left := room()) == math.inf:  # one cap at a time
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = _bytes("/proc/self/status", "VmData") + max(int(left), 0)
    resource.setrlimit(resource.RLIMIT_DATA, (cap if before[0] < 0 else min(cap, before[0]), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _bytes(path: str, fields: str) -> int:
    try:
        return 1024 * sum(map(int, re.findall(rf"^(?:{fields}):\s*(\d+) kB", Path(path).read_text(), re.MULTILINE)))
    except OSError:
        return 0
