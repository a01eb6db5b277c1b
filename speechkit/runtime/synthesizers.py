"""Loads the synthesizer that the settings ask for."""

import logging
from contextlib import ExitStack
from pathlib import Path

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.models import files as models
from speechkit.models.device import Device, find_device, require, share_cores
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.capacity import plan_admission, real_time_streams
from speechkit.runtime.choice import (
    Choice,
    choose_synthesizer,
    gpu_plan,
    orpheus_dtype,
    orpheus_traffic,
)

logger = logging.getLogger(__name__)

FORMATS_OF_VLLM = ("dummy", "sharded_state", "runai_streamer_sharded", "tensorizer", "mistral")
"""With these as its `load_format`, vLLM does not read transformers' weight files."""


def load_synthesizer(settings: Settings) -> Synthesizer:
    share_cores()
    choice = choose_synthesizer(settings)
    if choice.engine != "piper":
        return _load_orpheus(choice, settings)
    require("piper", "cpu")
    from speechkit.models.piper.synthesizer import Piper

    return Piper(models.find_piper_voice(choice.model))


def _load_orpheus(choice: Choice, settings: Settings) -> Synthesizer:
    require(choice.engine, choice.engine)
    require("snac", choice.engine)
    from speechkit.models.checkpoints import orpheus_view
    from speechkit.models.orpheus.codec.stream import Codec
    from speechkit.models.orpheus.prompts import TextEncoder
    from speechkit.models.orpheus.synthesizer import Orpheus
    from speechkit.models.orpheus.voices import VoiceList

    if context := settings.vllm_args.get("max_model_len"):
        settings = Settings.load(**settings.model_dump() | {"max_model_len": context})
    device = find_device()
    folder = models.find_checkpoint(choice.model)
    encode_text = TextEncoder(folder)
    load_format = settings.vllm_args.get("load_format") if choice.engine == "vllm" else None
    folder = orpheus_view(folder, reads_weights=load_format not in FORMATS_OF_VLLM)
    with ExitStack() as on_failure:
        codec = Codec(_codec_folder(settings.codec_model), device.kind)
        on_failure.callback(codec.close)
        load = _on_vllm if choice.engine == "vllm" else _on_transformers
        engine, admission = load(folder, device, settings)
        on_failure.pop_all()
    voices = VoiceList.for_model(choice.model, settings)
    return Orpheus(engine, codec, encode_text, voices, settings, admission)


def _codec_folder(model: str) -> Path:
    folder = models.find_folder(model, models.CODEC_FILES)
    for name in models.CODEC_FILES:
        if not (folder / name).is_file():
            raise SetupError(
                f"SPEECHKIT_CODEC_MODEL={model} is not a SNAC codec: it has no {name}."
            )
    return folder


def _on_transformers(
    folder: Path, device: Device, settings: Settings
) -> tuple[TokenEngine, AdmissionControl]:
    if settings.tts_engine == "auto":
        logger.warning("vLLM does not run here, so Orpheus runs on transformers, unbatched.")
    from speechkit.models.orpheus.on_transformers import MAX_SEQUENCES, TransformersTokenEngine

    dtype = orpheus_dtype(settings, device)
    engine = TransformersTokenEngine(folder, dtype, device.kind, settings.tuned)
    # Sequences take turns, so each one more slows a live stream.
    return engine, AdmissionControl(settings.max_streams or MAX_SEQUENCES, paced=1)


def _on_vllm(
    folder: Path, device: Device, settings: Settings
) -> tuple[TokenEngine, AdmissionControl]:
    from speechkit.models.orpheus.on_vllm.token_engine import VllmTokenEngine

    dtype, on_gpu = orpheus_dtype(settings, device), device.kind == "cuda"
    share = gpu_plan(settings, device).speech_share if on_gpu else None
    traffic = orpheus_traffic(models.read_config(folder), settings, device)
    real_time = real_time_streams(device.bytes_per_second, traffic)
    limits = (settings.max_streams, settings.vllm_args.get("max_num_seqs"))
    asked = min(filter(None, limits), default=None)
    batch = plan_admission(asked, real_time).total + 1  # The permit that a book always has.
    engine = VllmTokenEngine(folder, dtype, share, settings, batch)
    planned = plan_admission(asked, real_time, engine.cache_tokens if on_gpu else None)
    admission = AdmissionControl(min(planned.total, engine.batch), planned.paced)
    logger.info(
        "Orpheus admits %d streams; an estimated %d are in real time.", admission.total, real_time
    )
    return engine, admission
