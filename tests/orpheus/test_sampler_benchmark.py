import subprocess
import sys

import pytest

from tests.helpers import ROOT

BARE_MACHINE = """
import re, runpy, sys
from importlib import metadata

def needs(name):
    lines = [line for line in metadata.requires(name) or () if "extra ==" not in line]
    return {re.match(r"[\\w.-]+", line)[0].lower().replace("_", "-") for line in lines}

owners = {
    module: {name.lower().replace("_", "-") for name in names}
    for module, names in metadata.packages_distributions().items()
}
present, waiting = set(), {"torch", "numpy"}
while waiting := (waiting - present) & set().union(*owners.values()):
    present |= waiting
    waiting = set().union(*map(needs, waiting))
for module in owners.keys() - sys.modules.keys() - {"scripts", "speechkit"}:
    if not owners[module] & present and module not in sys.stdlib_module_names:
        sys.modules[module] = None
assert sys.modules["soundfile"] is None
runpy.run_module("scripts.benchmarks.sampler", run_name="__main__")
"""


@pytest.mark.slow
def test_it_runs_with_only_torch_and_numpy():
    arguments = ["--streams", "2", "--repeats", "1"]
    command = [sys.executable, "-c", BARE_MACHINE, *arguments]
    (row,) = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    assert row.startswith("| Sampling for 2 streams") and row.count(" ms") == 2
