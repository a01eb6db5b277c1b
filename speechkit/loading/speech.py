"""Loads the synthesizer that the settings ask for."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.protocols import Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.loading import memory, models
from speechkit.loading.device import Device, find_device, require, vllm_runs_on

logger = logging.getLogger(__name__)


def load_synthesizer(settings: Settings) -> Synthesizer:
    engine = settings.tts_engine
    if engine == "none":
        raise UnsupportedError(
            "This service does not speak. Set SPEECHKIT_TTS_MODEL to an Orpheus model or a Piper "
            "voice, and SPEECHKIT_TTS_ENGINE to auto."
        )
    model = settings.tts_model or models.DEFAULT_PIPER_VOICE
    kind = models.identify(model)
    if kind == "piper" and engine in ("auto", "piper"):
        require("piper", "cpu")
        from speechkit.engines.piper import Piper

        return Piper(models.find_piper_voice(model))
    if kind == "orpheus" and engine != "piper":
        return _load_orpheus(model, settings)
    raise SetupError(
        f"SPEECHKIT_TTS_ENGINE={engine} cannot speak with {model}, which is a {kind} model. "
        "Set SPEECHKIT_TTS_MODEL to one that it can."
    )


def _load_orpheus(model: str, settings: Settings) -> Synthesizer:
    require("snac", "vllm" if settings.tts_engine == "vllm" else "transformers")
    # Before torch loads. The engine and the codec share cores, so neither may spin while idle.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from speechkit.orpheus.codec import Codec
    from speechkit.orpheus.prompts import TextEncoder
    from speechkit.orpheus.synthesizer import Orpheus
    from speechkit.orpheus.voices import VoiceList

    if context := settings.vllm_args.get("max_model_len"):
        settings = Settings.load(**settings.model_dump() | {"max_model_len": context})
    device = find_device()
    folder = models.find_folder(model, models.TRANSFORMERS_FILES)
    encode_text = TextEncoder(folder)
    with ExitStack() as on_failure:
        codec = Codec(_codec_folder(settings.codec_model), device.kind)
        on_failure.callback(codec.close)
        with models.without_adapters(folder) as merged:
            engine = _load_token_engine(merged, device, settings)
        on_failure.pop_all()
    return Orpheus(engine, codec, encode_text, VoiceList.for_model(model, settings), settings)


def _codec_folder(model: str) -> Path:
    folder = models.find_folder(model, models.CODEC_FILES)
    for name in models.CODEC_FILES:
        if not (folder / name).is_file():
            raise SetupError(
                f"SPEECHKIT_CODEC_MODEL={model} is not a SNAC codec: it has no {name}."
            )
    return folder


def _load_token_engine(folder: Path, device: Device, settings: Settings) -> TokenEngine:
    dtype = settings.vllm_args.get("dtype") or device.dtype(settings.dtype)
    engine = settings.tts_engine
    if engine == "auto":
        engine = "vllm" if vllm_runs_on(device) else "transformers"
        if engine == "transformers":
            logger.warning("vLLM does not run here, so Orpheus runs on transformers, unbatched.")
    if engine == "transformers":
        require("transformers", "transformers")
        from speechkit.engines.transformers import TransformersTokenEngine

        return TransformersTokenEngine(folder, dtype, device.kind, settings.tuned)

    require("vllm", "vllm")
    from speechkit.engines.vllm.tokens import VllmTokenEngine

    gpu_share = None
    if device.kind == "cuda":
        config = models.read_config(folder)
        shrunk = {"quantization", "quantization_config", "tensor_parallel_size", "cpu_offload_gb"}
        is_shrunk = shrunk & {*config, *settings.vllm_args}  # Then only vLLM knows what fits.
        weights = 0 if is_shrunk else memory.llama_gib(config, dtype)
        gpu_share = memory.speech_share(device.memory_gib, weights)
    return VllmTokenEngine(folder, dtype, gpu_share, settings)
