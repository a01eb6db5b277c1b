import os
import re
import subprocess
import sys

import pytest

LOAD_WHISPER = """
import os
from speechkit.core.settings import Settings
from speechkit.runtime.entries import ConfiguredModels

models = ConfiguredModels(Settings(asr_engine="ctranslate2"))
models.load(models.defaults["asr"])
print(os.environ["OMP_WAIT_POLICY"], os.environ.get("GOMP_SPINCOUNT"))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only the Linux build has GNU OpenMP.")
@pytest.mark.parametrize(("given", "spins"), [(None, "1000"), ("7", "7")])
def test_only_ctranslate2_spins_and_the_users_count_wins(given, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    environment["OMP_DISPLAY_ENV"] = "VERBOSE"  # Each copy of OpenMP prints what it has read.
    if given:
        environment["GOMP_SPINCOUNT"] = given
    run = subprocess.run(
        [sys.executable, "-c", LOAD_WHISPER], env=environment, capture_output=True, text=True
    )
    assert run.stdout.split() == ["PASSIVE", str(given)], run.stderr
    assert re.findall(r"GOMP_SPINCOUNT = '(\d+)'", run.stderr)[0] == spins
