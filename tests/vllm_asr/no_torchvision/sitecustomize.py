"""Lets vLLM import Qwen3-ASR where torchvision is absent, as it is beside torch 2.13's CPU build.

Only the code for images uses it. Only a submodule is stood in for, so it still counts as absent.
"""

import sys
from importlib.util import find_spec
from types import ModuleType

if find_spec("torchvision") is None:
    sys.modules["torchvision.transforms.v2"] = stand_in = ModuleType("torchvision.transforms.v2")
    stand_in.functional = None
