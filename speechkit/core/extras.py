"""How to install an extra into the environment that is running."""

import os
import shlex
import shutil
import sys
from importlib import metadata
from importlib.machinery import PathFinder
from pathlib import Path

ROOT = Path(__file__).parents[2]
DISTRIBUTION = "speechkit-endpoint"
STORE_PACKAGES = {"s3": "s3fs", "gcs": "gcsfs", "azure": "adlfs"}


def install_advice(extra: str) -> str:
    """How to install an extra, never by our name, which on an index would be a stranger's."""
    if all((ROOT / name).is_file() for name in ("pyproject.toml", "model_card.md")):  # A checkout.
        return f"Run: {_installer()} --editable {shlex.quote(f'{ROOT}[{extra}]')}"
    for installed in metadata.distributions(name=DISTRIBUTION, path=[str(ROOT)]):
        lines = (line.partition(";") for line in installed.requires or ())
        wanted = [name.strip() for name, _, marker in lines if f"extra == '{extra}'" in marker]
        return f"Run: {_installer()} {shlex.join(wanted)}"
    if extra in ("nemo", "diarize"):
        return f"Run `speechkit deploy` again, with --{extra}."
    packages = {"cpu": "piper-tts", "transformers": "snac", "otel": "opentelemetry-exporter-otlp"}
    packages["llama"] = "llama-cpp-python==0.3.38 and gguf"
    package = (packages | STORE_PACKAGES).get(extra, extra)
    return f"Add {package} to requirements.txt, which the container installs at each start."


def package_advice(requirement: str) -> str:
    return f"Run: {_installer()} {shlex.quote(requirement)}"


def _installer() -> str:
    python = shlex.quote(sys.executable)
    # On Python 3.11, an ordinary search for pip makes each later import of setuptools fail.
    if PathFinder.find_spec("pip"):
        return f"{python} -m pip install"
    if uv := shutil.which("uv") or next(ROOT.glob(".venv-uv/*/uv"), None):  # As scripts/run has it.
        # uv does not read pip's settings. The URL itself may hold a password.
        is_mirrored = os.getenv("PIP_INDEX_URL") and not os.getenv("UV_DEFAULT_INDEX")
        index = ' --default-index "$PIP_INDEX_URL"' if is_mirrored else ""
        return f"{shlex.quote(str(uv))} pip install --python {python}{index}"
    return f"{python} -m ensurepip && {python} -m pip install"
