"""Tiny checkpoints, and the engines that run them."""

import json
from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from unittest.mock import patch

import pytest

from scripts.test_models.stand_ins import load_stand_in
from speechkit import EndpointHandler, SpeechKit
from speechkit.audio.read.reference import read_reference
from speechkit.audio.resample import resample
from speechkit.core.settings import Settings
from speechkit.models.piper.loader import DEFAULT_PIPER_VOICE, find_piper_voice
from tests.scripted import ScriptedEngine, Spy

VLLM_MAX_STREAMS = 24
"""Few enough for two books to fill."""


@pytest.fixture(scope="session", autouse=True)
def _piper_without_noise():
    """Piper draws new noise for each sentence, so a test of what is heard would pass by chance."""
    if find_spec("piper") is None:
        yield
        return
    from piper import PiperConfig

    read = PiperConfig.from_dict
    with patch.object(PiperConfig, "from_dict", lambda config: read(_without_noise(config))):
        yield


@pytest.fixture(scope="session")
def steady_piper(tmp_path_factory):
    """The default voice without its noise, as a file, for another process."""
    source = find_piper_voice(DEFAULT_PIPER_VOICE)
    (voice := tmp_path_factory.mktemp("piper") / source.name).symlink_to(source)
    config = json.loads(source.with_suffix(".onnx.json").read_bytes())
    voice.with_suffix(".onnx.json").write_text(json.dumps(_without_noise(config)))
    return voice


def _without_noise(config):
    return config | {"inference": config["inference"] | {"noise_scale": 0, "noise_w": 0}}


@pytest.fixture(scope="session")
def tiny_orpheus(tmp_path_factory):
    """Speaks one frame for each byte of text, less the frames already in the prompt."""
    from scripts.test_models.orpheus import write_orpheus

    write_orpheus(folder := tmp_path_factory.mktemp("orpheus"))
    return folder


@pytest.fixture(scope="session")
def random_orpheus(tmp_path_factory):
    from scripts.test_models.orpheus import write_orpheus

    write_orpheus(folder := tmp_path_factory.mktemp("random"), random=True)
    return folder


@pytest.fixture(scope="session")
def narrow_codec(tmp_path_factory):
    """Its encoder is the one that made the reference's cloning features."""
    from scripts.test_models.orpheus import write_codec

    write_codec(folder := tmp_path_factory.mktemp("snac"), decoder_dim=32)
    return folder


@pytest.fixture(scope="session")
def orpheus_settings(tiny_orpheus, narrow_codec):
    return {
        "tts_model": str(tiny_orpheus),
        "codec_model": str(narrow_codec),
        "dtype": "float32",
        "vllm_args": {"kv_cache_memory_bytes": 2**28},
        # The tiny model is in real time only now and then, so a refusal would come by chance.
        "max_stream_wait_seconds": 600,
    }


@pytest.fixture(scope="session")
def vllm_handler(orpheus_settings):
    """The tuned path on a real engine, built as the default container builds it."""
    import asyncio

    settings = orpheus_settings | {
        "tts_model": None,
        "tts_engine": "vllm",
        "max_streams": VLLM_MAX_STREAMS,
    }

    async def build():
        return EndpointHandler(orpheus_settings["tts_model"], **settings)

    handler = asyncio.run(build())
    # A measured capacity would make the batches depend on the machine's load.
    handler.kit.runtime.catalog.loaded_synthesizer.admission.timer = None
    yield handler
    handler.close()


@pytest.fixture
def vllm_spy(vllm_handler, monkeypatch):
    """Records what reaches the real engine."""
    orpheus = vllm_handler.kit.runtime.catalog.loaded_synthesizer
    monkeypatch.setattr(orpheus, "engine", spy := Spy(orpheus.engine))
    return spy


@pytest.fixture(scope="session")
def text_encoder(tiny_orpheus):
    from speechkit.models.orpheus.prompts import TextEncoder

    return TextEncoder(tiny_orpheus)


@pytest.fixture(scope="session")
def new_codec(tmp_path_factory):
    """Hundreds of tests make one, so they share its weights. By default its encoder is narrow."""
    from snac import SNAC

    from scripts.test_models.orpheus import write_codec
    from speechkit.models.orpheus.codec.stream import Codec

    write_codec(smallest := tmp_path_factory.mktemp("snac"), decoder_dim=32, encoder_dim=4)
    load_once = cache(SNAC.from_pretrained)

    def make(folder=None):
        with patch.object(SNAC, "from_pretrained", load_once):
            return Codec(folder or smallest, "cpu")

    return make


@pytest.fixture
def scripted(tiny_orpheus, text_encoder, new_codec):
    """Makes handlers whose language model follows a script, to inject its faults. By default it
    has Hypa's profile."""
    from speechkit.models.checkpoints.source import Model
    from speechkit.models.orpheus.identify import find_profile
    from speechkit.models.orpheus.synthesizer import Orpheus

    kits = []

    def make(script=None, **overrides):
        settings = Settings.load(**{"profile": "hypa"} | overrides)
        engine = Spy(ScriptedEngine(script))
        profiles = {None: find_profile(Model(str(tiny_orpheus)), settings)}
        codec = new_codec(overrides.get("codec_model"))
        orpheus = Orpheus(engine, codec, text_encoder, profiles, settings)
        handler = handler_of(SpeechKit(settings))
        load_stand_in(handler.kit, "tts", orpheus)
        kits.append(handler.kit)
        return handler, engine

    yield make
    for kit in kits:
        kit.close()


@pytest.fixture(scope="session")
def cpu_kit():
    """The CPU default: Piper, and Whisper-base on CTranslate2."""
    with SpeechKit() as kit:
        yield kit


@pytest.fixture(scope="session")
def cpu_handler(cpu_kit):
    return handler_of(cpu_kit)


@pytest.fixture(scope="session")
def vllm_whisper_kit():
    arguments = {"kv_cache_memory_bytes": 2**30}
    with SpeechKit(asr_engine="vllm", asr_vllm_args=arguments) as kit:
        kit.warm_up()
        yield kit


@pytest.fixture(params=["cpu_kit", pytest.param("vllm_whisper_kit", marks=pytest.mark.vllm)])
def whisper_kit(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def spoken(cpu_kit):
    """A text's speech at 16 kHz."""
    return _voice_of(cpu_kit)


@pytest.fixture(scope="session")
def other_voices():
    """Like `spoken`, in a man's voice and in another woman's."""
    with (
        SpeechKit(tts_model="en_US-john-medium") as john,
        SpeechKit(tts_model="en_GB-cori-high") as cori,
    ):
        yield _voice_of(john), _voice_of(cori)


@pytest.fixture(scope="session")
def spanish(corpora):
    """A person's sentence about St Peter's Square, at 16 kHz."""
    return read_reference(corpora / "speech/fleurs-es-002.ogg", 16000, 30)[0]


def _voice_of(kit):
    return cache(lambda text: resample(kit.speak(text).samples, 24000, 16000))


def handler_of(kit):
    handler = EndpointHandler.__new__(EndpointHandler)
    handler.kit, handler._serving = kit, ExitStack()
    return handler
