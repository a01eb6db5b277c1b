import logging
import os
import socket
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1",
    VLLM_NO_USAGE_STATS="1",
    OMP_WAIT_POLICY="PASSIVE",  # As the product sets it; tests import torch earlier.
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo" if sys.platform == "linux" else "lo0",
    TORCH_COMPILE_DISABLE="1",  # vLLM's CPU build would compile its sampler, for about a minute.
    DO_NOT_TRACK="1",
    RAY_USAGE_STATS_ENABLED="0",
    ORT_DISABLE_TELEMETRY="1",
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.adapters",
    "tests.models",
    "tests.nemo_model",
    "tests.saved_models",
    "tests.workers",
]


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Keeps the tests' stored voices out of the user's."""
    os.environ["SPEECHKIT_VOICE_STORE"] = str(tmp_path_factory.mktemp("voices"))


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """A server that starts in this process takes over our logger, on one test's standard error."""
    logger = logging.getLogger("speechkit")
    handlers, propagate, level = logger.handlers[:], logger.propagate, logger.level
    yield
    logger.handlers, logger.propagate = handlers, propagate
    logger.setLevel(level)


@pytest.fixture
def dead_address():
    """A host and port that refuse connections. The port stays bound, so no server can take it."""
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unlistening.getsockname()[1]}"


@pytest.fixture(scope="session")
def corpora():
    """The folder that holds `speech/`, `formats/` and `recordings/`, which are not ours to ship."""
    folder = os.environ.get("SPEECHKIT_TEST_DATA")
    if not folder:
        pytest.skip("SPEECHKIT_TEST_DATA is not set")
    return Path(folder)
