"""The helper that starts servers for tests and benchmarks."""

import sys

import pytest
import requests

from scripts.harness.servers import serving
from tests.helpers import is_alive

# Like uvicorn, it binds only after its start-up, in which every port that it was told is taken.
LATE = """
import http.server, socket, sys
address = sys.argv[2], int(sys.argv[4])
rival = socket.socket()
rival.bind(address)
http.server.HTTPServer(address, http.server.SimpleHTTPRequestHandler).serve_forever()
"""


def test_a_server_that_binds_late_cannot_lose_its_port(tmp_path):
    (tmp_path / "health").write_text("Ok")
    with serving(sys.executable, "-c", LATE, cwd=tmp_path) as server:
        assert requests.get(f"{server.url}/health").text == "Ok"
    assert not is_alive(server.process)


def test_a_server_that_does_not_start_says_why():
    with (
        pytest.raises(RuntimeError, match=r"status 1\. Its log ends:\nNo such model"),
        serving(sys.executable, "-c", "raise SystemExit('No such model')"),
    ):
        pass
