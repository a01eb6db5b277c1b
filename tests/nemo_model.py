"""A tiny NeMo model, trained on Piper's speech."""

from types import SimpleNamespace

import pytest

from speechkit import SpeechKit


@pytest.fixture(scope="session")
def tiny_nemo(tmp_path_factory):
    """`path` is a TDT model that knows `clips` by heart, one to a window.

    A clip has `samples` at 16 kHz, `text`, timed `words` and `padded(before, after)`.
    """
    from scripts.make_tiny_nemo import SENTENCES, speak, train

    with SpeechKit() as kit:
        clips = [speak(kit, sentence) for sentence in SENTENCES]
    train(path := tmp_path_factory.mktemp("nemo") / "tiny.nemo", clips)
    return SimpleNamespace(path=path, clips=clips)
