import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=60, **quiet)
settings.register_profile("thorough", max_examples=3000, **quiet)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if "TALG_DATA" not in os.environ:
        pytest.skip("TALG_DATA is not set")
    return Path(os.environ["TALG_DATA"])


@pytest.fixture(scope="module")
def private_ray():
    """The only way in which a test may start Ray."""
    from tests.private_ray import running

    with running() as ray:
        yield ray


@pytest.fixture(autouse=True, scope="session")
def ctrl_c_is_heard():
    """A shell starts a background job with Ctrl-C ignored, which the tests of interrupts could not press."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
