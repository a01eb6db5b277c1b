"""Loads the synthesizer that the settings ask for."""

import logging
from contextlib import ExitStack
from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.loading import models
from speechkit.loading.choice import Choice, choose_synthesizer, gpu_plan, orpheus_dtype
from speechkit.loading.device import Device, find_device, require, share_cores

logger = logging.getLogger(__name__)


def load_synthesizer(settings: Settings) -> Synthesizer:
    share_cores()
    choice = choose_synthesizer(settings)
    if choice.engine != "piper":
        return _load_orpheus(choice, settings)
    require("piper", "cpu")
    from speechkit.engines.piper import Piper

    return Piper(models.find_piper_voice(choice.model))


def _load_orpheus(choice: Choice, settings: Settings) -> Synthesizer:
    require(choice.engine, choice.engine)
    require("snac", choice.engine)
    from speechkit.orpheus.codec import Codec
    from speechkit.orpheus.prompts import TextEncoder
    from speechkit.orpheus.synthesizer import Orpheus
    from speechkit.orpheus.voices import VoiceList

    if context := settings.vllm_args.get("max_model_len"):
        settings = Settings.load(**settings.model_dump() | {"max_model_len": context})
    device = find_device()
    folder = models.find_checkpoint(choice.model)
    encode_text = TextEncoder(folder)
    with ExitStack() as on_failure:
        codec = Codec(_codec_folder(settings.codec_model), device.kind)
        on_failure.callback(codec.close)
        with models.without_adapters(folder) as merged:
            engine = _load_token_engine(choice.engine, merged, device, settings)
        on_failure.pop_all()
    return Orpheus(
        engine, codec, encode_text, VoiceList.for_model(choice.model, settings), settings
    )


def _codec_folder(model: str) -> Path:
    folder = models.find_folder(model, models.CODEC_FILES)
    for name in models.CODEC_FILES:
        if not (folder / name).is_file():
            raise SetupError(
                f"SPEECHKIT_CODEC_MODEL={model} is not a SNAC codec: it has no {name}."
            )
    return folder


def _load_token_engine(
    engine: str, folder: Path, device: Device, settings: Settings
) -> TokenEngine:
    dtype = orpheus_dtype(settings, device)
    if engine == "transformers":
        if settings.tts_engine == "auto":
            logger.warning("vLLM does not run here, so Orpheus runs on transformers, unbatched.")
        from speechkit.engines.transformers import TransformersTokenEngine

        return TransformersTokenEngine(folder, dtype, device.kind, settings.tuned)

    from speechkit.engines.vllm.tokens import VllmTokenEngine

    share = gpu_plan(settings, device).speech_share if device.kind == "cuda" else None
    return VllmTokenEngine(folder, dtype, share, settings)
