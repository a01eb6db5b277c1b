"""Runs a command that serves until its models are ready, and fails unless it then stops cleanly.

python tests/serve_briefly.py speechkit serve [ARGUMENTS]
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parents[1])
    from scripts.harness.servers import serving

    with serving(*sys.argv[1:], start_seconds=300) as server:
        server.process.terminate()
        if status := server.process.wait():
            sys.exit(f"The server ended with status {status}:\n{server.log.read_text()}")
