import os
import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT


def rows(*names, **environment):
    command = [sys.executable, "-m", "scripts.benchmarks.gpu", "--tiny", *names]
    environment = os.environ | {"HF_HUB_OFFLINE": "1"} | environment
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True)


@pytest.mark.full
def test_the_codec_s_row_has_every_variant():
    printed = rows("codec", TRITON_INTERPRET="1")
    decibels = dict(re.findall(r"(\w+): .* ms a frame, .*x, ([\d.]+) dB", printed))
    assert float(decibels["float32"]) > 100 > float(decibels["float16"]) > 40
    assert "would use float" in printed


@pytest.mark.full
@pytest.mark.vllm
def test_the_server_s_rows_run_on_one_engine_process_and_on_two():
    small_cache = '{"kv_cache_memory_bytes": 268435456}'
    printed = rows(
        "two-processes", "first-audio", "untuned", "engine", SPEECHKIT_VLLM_ARGS=small_cache
    )
    assert re.search(r"two-processes \| 0.5 requests/s: .* errors \{\}", printed)
    assert "with 256 permits" in printed
    assert re.search(r"first-audio \| \d+ requests, first audio p50 [1-9]\d* ms", printed)
    assert re.search(r"untuned \| 0.5 requests/s: .* errors \{\}", printed)
    assert re.search(r"engine \| 1 streams: [\d.]+ ms a step", printed)
