"""A Ray instance for the tests, which listens on 127.0.0.1 only and contacts no other address.

Ray's own options are not enough for that, so this uses its private names and is tied to one release.
"""

import contextlib
import logging
import os
import signal
import sys
from unittest import mock

import pytest

AUDITED = "2.61."  # the release whose start-up code was read


@contextlib.contextmanager
def running():
    ray = pytest.importorskip("ray")
    if not ray.__version__.startswith(AUDITED):
        pytest.skip(f"only Ray {AUDITED}x is known to stay on 127.0.0.1")
    inherited = {
        # Ray swaps 127.0.0.1 for the address that routes to 8.8.8.8, unless it is told that clusters are unsupported.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
        "RAY_worker_niceness": "0",  # at Ray's 15, any busy program starves the workers
    }
    # Even with the dashboard and the usage reports off, the API server asks the cloud's metadata address who the
    # provider is. No option stops that, so it is not started; nor is the autoscaler, which has nothing to do.
    unstarted = mock.patch.multiple("ray._private.node.Node", start_api_server=mock.DEFAULT, start_monitor=mock.DEFAULT)
    on_loopback = mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    handler = signal.getsignal(signal.SIGTERM) or signal.SIG_DFL
    with mock.patch.dict(os.environ, inherited), on_loopback, unstarted:
        try:
            ray.init(
                "local",  # not the cluster that RAY_ADDRESS names
                num_cpus=2,
                num_gpus=0,
                resources={"TPU": 0},  # on finding a TPU, Ray would ask the metadata address for its kind
                include_dashboard=False,
                logging_level=logging.ERROR,
            )
            yield ray
        finally:
            ray.shutdown(wait_for_processes=True)
            signal.signal(signal.SIGTERM, handler)
