"""Other servers on loopback, for tests and benchmarks."""

import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from scripts.soak import wait_until_ready

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def serving(*command: str) -> Iterator[str]:
    """Run a server that takes --host and --port and has /health. Gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = ["--host", "127.0.0.1", "--port", str(port)]
    server = psutil.Popen([*command, *address], stdout=subprocess.DEVNULL)
    try:
        wait_until_ready(url := f"http://127.0.0.1:{port}", server)
        yield url
    finally:
        server.terminate()
        server.wait()


@contextmanager
def small_chat_model() -> Iterator[dict[str, str]]:
    """Gives speechkit's settings for it."""
    transformers = str(Path(sys.executable).with_name("transformers"))
    with serving(transformers, "serve", MODEL, "--dtype", "float32") as url:
        yield {"chat_url": f"{url}/v1", "chat_model": MODEL}
