"""A tiny NeMo model, trained on Piper's speech."""

import hashlib
import platform
import shutil
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from speechkit import SpeechKit


@pytest.fixture(scope="session")
def tiny_nemo(tmp_path_factory, pytestconfig):
    """`path` is a TDT model that knows `clips` by heart, one to a window.

    A clip has `samples` at 16 kHz, `text`, timed `words` and `padded(before, after)`.
    """
    from scripts.test_models.nemo import SENTENCES, speak, train

    with SpeechKit() as kit:
        clips = [speak(kit, sentence) for sentence in SENTENCES]
    cache = getattr(pytestconfig, "cache", None)
    folder = cache.mkdir("nemo") if cache else tmp_path_factory.mktemp("trained")
    with FileLock(folder / "lock"):
        if not (trained := folder / f"{_digest(clips)}.nemo").exists():
            train(unfinished := folder / "unfinished.nemo", clips)
            unfinished.replace(trained)
    shutil.copy(trained, path := tmp_path_factory.mktemp("nemo") / "tiny.nemo")
    return SimpleNamespace(path=path, clips=clips)


def _digest(clips):
    """Of all that training depends on: the clips, the script, its constants and the libraries."""
    from scripts.test_models import nemo as script

    libraries = sorted(f"{each.name} {each.version}" for each in metadata.distributions())
    system = platform.machine(), platform.python_version(), libraries
    digest = hashlib.sha256(Path(script.__file__).read_bytes())
    digest.update(repr((system, script.TRANSDUCER_DECODING, script.RATE)).encode())
    for clip in clips:
        digest.update(clip.samples.tobytes() + repr((clip.text, clip.words)).encode())
    return digest.hexdigest()[:32]
