import sys
import threading
import time

import pytest
import torch

from algebra.runtime.threads import fair_threads


@pytest.mark.skipif(sys.platform != "linux", reason="only GNU OpenMP is known to behave so")
def test_sharing_the_cores_changes_no_result_and_leaves_no_thread():
    threads, before = torch.get_num_threads(), threading.active_count()
    numbers = torch.randn(1 << 20, generator=torch.Generator().manual_seed(0))
    torch.set_num_threads(2)
    try:
        expected = numbers.sum()
        with fair_threads():
            time.sleep(0.3)  # a thread that sleeps gets no share of a core
            assert numbers.sum() == expected and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    assert threading.active_count() == before
