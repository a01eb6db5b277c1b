import os
import subprocess
import sys

import pytest


@pytest.fixture
def speechkit(tmp_path):
    """Runs the real command in a scratch folder."""

    def run(*arguments, stdin=b"", status=0, **environment):
        done = subprocess.run(
            [sys.executable, "-m", "speechkit", *map(str, arguments)],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            env=os.environ | environment,
        )
        assert done.returncode == status, done.stderr.decode()
        assert b"Traceback" not in done.stderr
        return done

    return run
