"""Tiny checkpoints, and the engines that run them."""

import pytest

from speechkit import EndpointHandler, SpeechKit
from speechkit.core.settings import Settings
from speechkit.loading.lazy import Lazy
from tests.scripted import ScriptedEngine, Spy


@pytest.fixture(scope="session")
def tiny_orpheus(tmp_path_factory):
    """Speaks one frame for each byte of text, less the frames already in the prompt."""
    from scripts.make_tiny import write_orpheus

    write_orpheus(folder := tmp_path_factory.mktemp("orpheus"))
    return folder


@pytest.fixture(scope="session")
def random_orpheus(tmp_path_factory):
    from scripts.make_tiny import write_orpheus

    write_orpheus(folder := tmp_path_factory.mktemp("random"), random=True)
    return folder


@pytest.fixture(scope="session")
def narrow_codec(tmp_path_factory):
    from scripts.make_tiny import write_codec

    write_codec(folder := tmp_path_factory.mktemp("snac"), decoder_dim=32)
    return folder


@pytest.fixture(scope="session")
def orpheus_settings(tiny_orpheus, narrow_codec):
    return {
        "tts_model": str(tiny_orpheus),
        "codec_model": str(narrow_codec),
        "dtype": "float32",
        "vllm_args": {"kv_cache_memory_bytes": 2**28},
    }


@pytest.fixture(scope="session")
def vllm_handler(orpheus_settings):
    """The tuned path on a real engine, built as the default container builds it."""
    import asyncio

    settings = orpheus_settings | {"tts_model": None, "tts_engine": "vllm"}

    async def build():
        return EndpointHandler(orpheus_settings["tts_model"], **settings)

    handler = asyncio.run(build())
    yield handler
    handler.close()


@pytest.fixture
def vllm_spy(vllm_handler, monkeypatch):
    """Records what reaches the real engine."""
    orpheus = vllm_handler.kit.pipelines.synthesizer.loaded
    monkeypatch.setattr(orpheus, "engine", spy := Spy(orpheus.engine))
    return spy


@pytest.fixture(scope="session")
def text_encoder(tiny_orpheus):
    from speechkit.orpheus.prompts import TextEncoder

    return TextEncoder(tiny_orpheus)


@pytest.fixture
def scripted(text_encoder, narrow_codec):
    """Makes handlers whose language model follows a script, to inject its faults."""
    from speechkit.orpheus.codec import Codec
    from speechkit.orpheus.synthesizer import Orpheus
    from speechkit.orpheus.voices import VoiceList

    kits = []

    def make(script=None, **overrides):
        settings = Settings.load(**overrides)
        engine = Spy(ScriptedEngine(script))
        voices = VoiceList.for_model("tiny", settings)
        orpheus = Orpheus(engine, Codec(narrow_codec, "cpu"), text_encoder, voices, settings)
        handler = EndpointHandler.__new__(EndpointHandler)
        handler.kit = SpeechKit(settings)
        handler.kit.pipelines.synthesizer = Lazy(lambda: orpheus)
        kits.append(handler.kit)
        return handler, engine

    yield make
    for kit in kits:
        kit.close()


@pytest.fixture(scope="session")
def piper_kit():
    with SpeechKit() as kit:
        yield kit
