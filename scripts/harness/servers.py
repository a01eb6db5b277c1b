"""Servers on loopback, for tests and benchmarks."""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
import requests

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEALTH_SECONDS = 300
STOP_SECONDS = 60
LOG_LINES = 30


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Popen
    log: Path


@contextmanager
def serving(
    *command: str, start_seconds: float = math.inf, **popen_options: Any
) -> Iterator[Server]:
    """Run a server that takes --host and --port and has /health, from the time it is ready.

    It picks its own port. One that is picked for it may be taken while its models load.
    """
    with TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        process = psutil.Popen(
            [*command, "--host", "127.0.0.1", "--port", "0"],
            stdout=output,
            stderr=subprocess.STDOUT,
            **popen_options,
        )
        try:
            yield Server(_url_when_ready(process, log, start_seconds), process, log)
        finally:
            _stop(process)


def _url_when_ready(process: psutil.Popen, log: Path, seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(psutil.NoSuchProcess, psutil.AccessDenied, requests.ConnectionError):
            for connection in process.net_connections("tcp4"):
                if connection.status == psutil.CONN_LISTEN and connection.laddr:
                    url = f"http://127.0.0.1:{connection.laddr.port}"
                    if requests.get(f"{url}/health", timeout=HEALTH_SECONDS).ok:
                        return url
        time.sleep(0.2)
    state = "is not ready" if process.poll() is None else f"ended with status {process.poll()}"
    lines = log.read_text(errors="replace").splitlines()[-LOG_LINES:]
    raise RuntimeError("\n".join([f"The server {state}. Its log ends:", *lines]))


def _stop(process: psutil.Popen) -> None:
    with suppress(psutil.NoSuchProcess):
        process.terminate()
        if psutil.wait_procs([process], STOP_SECONDS)[1]:
            process.kill()
            process.wait()


@contextmanager
def small_chat_model() -> Iterator[dict[str, str]]:
    """Gives speechkit's settings for it."""
    transformers = str(Path(sys.executable).with_name("transformers"))
    with serving(transformers, "serve", MODEL, "--dtype", "float32") as server:
        yield {"chat_url": f"{server.url}/v1", "chat_model": MODEL}
