"""Loads Orpheus: its codec, its tokenizer, and its language model on one of the token engines."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from speechkit.core.errors import SetupError
from speechkit.core.protocols import Synthesizer, TokenEngine
from speechkit.core.settings import Settings
from speechkit.models.backend import Backend, LoadRequest
from speechkit.models.checkpoints.files import find_folder, read_config
from speechkit.models.checkpoints.gguf_files import (
    find_gguf,
    gguf_bytes,
    holds_gguf,
    holds_only_gguf,
)
from speechkit.models.checkpoints.source import Model
from speechkit.models.device import Device, device_name, find_device, has_gpu, vllm_runs_here
from speechkit.models.lora.adapter import Adapter
from speechkit.models.memory import GpuNeed
from speechkit.models.orpheus.admission import AdmissionControl
from speechkit.models.orpheus.capacity import default_permits, guess_step_time, plan_admission
from speechkit.models.orpheus.identify import ModelProfile, check_base, find_profile
from speechkit.models.orpheus.profile import Profile
from speechkit.models.orpheus.prompts import TextEncoder
from speechkit.models.orpheus.sizes import (
    CODEC_GIB,
    check_sizes,
    gguf_need,
    layer_matrices,
    llama_cache_tokens,
    orpheus_dtype,
    orpheus_need,
    orpheus_traffic,
    vllm_need,
    with_fp8,
)
from speechkit.models.orpheus.step_timer import StepTime
from speechkit.models.orpheus.vocabulary import SPEECH_IDS

if TYPE_CHECKING:
    from speechkit.models.orpheus.on_llama_cpp.speech_copy import SpeechCopy

logger = logging.getLogger(__name__)

FORMATS_OF_VLLM = ("dummy", "sharded_state", "runai_streamer_sharded", "tensorizer", "mistral")
"""The values of `load_format` with which vLLM does not read transformers' weight files."""
CODEC_FILES = ("config.json", "pytorch_model.bin")
GPU_BUILD_ADVICE = (
    "To use a GPU, build llama-cpp-python again with CMAKE_ARGS=-DGGML_CUDA=on or "
    "-DGGML_VULKAN=on, as docs/gguf.md shows."
)

Started: TypeAlias = tuple[TokenEngine, AdmissionControl]
StartEngine: TypeAlias = Callable[[Path, Device, LoadRequest], Started]


def _is_gguf(model: Model) -> bool:
    """Whether the file is Orpheus is told when it is read. No other family runs from one."""
    return holds_only_gguf(model) or (_is_checkpoint(model) and holds_gguf(model))


def _is_checkpoint(model: Model) -> bool:
    if holds_only_gguf(model) or model.config.get("model_type") != "llama":
        return False
    check_sizes(model.name, model.config)
    return bool(model.config["vocab_size"] >= SPEECH_IDS.stop)


def _check_adapter(adapter: Adapter, base: Model, settings: Settings) -> None:
    matrices = {
        f"layers.{number}.{name}": shape
        for number in range(base.config["num_hidden_layers"])
        for name, shape in layer_matrices(base.config).items()
    }
    adapter.check_shapes(base.name, matrices)
    check_base(adapter, base, settings)


def _load_checkpoint(start: StartEngine, request: LoadRequest) -> Synthesizer:
    from speechkit.models.orpheus.checkpoint import orpheus_view

    settings = request.settings
    if context := settings.vllm_args.get("max_model_len"):
        settings = Settings.load(**settings.model_dump() | {"max_model_len": context})
    profiles = _profiles(request)
    folder = request.checkpoint_folder()
    load_format = settings.vllm_args.get("load_format") if start is _on_vllm else None
    folder = orpheus_view(folder, reads_weights=load_format not in FORMATS_OF_VLLM)
    encode_text = TextEncoder(folder, read_config(folder)["vocab_size"])
    request = replace(request, settings=settings)
    return _assemble(partial(start, folder), encode_text, profiles, request)


def _load_gguf(request: LoadRequest) -> Synthesizer:
    # llama.cpp is imported before torch, because the first sets up the OpenMP that they share.
    from speechkit.models.orpheus.on_llama_cpp.context import runs_on_gpu
    from speechkit.models.orpheus.on_llama_cpp.speech_copy import speech_copy

    llama_cache_tokens(request.settings)  # A bad one is refused before gigabytes download.
    if (layers := request.settings.llama_gpu_layers) != 0 and not runs_on_gpu(layers) and has_gpu():
        logger.warning("There is a GPU, but llama.cpp was not built for it. %s", GPU_BUILD_ADVICE)
    profiles = _profiles(request)
    copy = speech_copy(find_gguf(request.model))
    encode_text = TextEncoder(copy.folder, copy.vocabulary_size)
    return _assemble(partial(_on_llama_cpp, copy), encode_text, profiles, request)


def _profiles(request: LoadRequest) -> dict[str | None, ModelProfile]:
    """The model's under None, and each adapter's under its name."""
    find = partial(find_profile, request.model, request.settings)
    return {None: find()} | {adapter.name: find(adapter) for adapter in request.adapters}


def _check_tokens(profile: Profile, encode_text: TextEncoder, model: str) -> None:
    """An id that the weights lack would end the engine at the first request."""
    for key, ids in profile.prompt:
        if isinstance(ids, tuple) and max(ids, default=0) >= encode_text.vocabulary_size:
            raise SetupError(
                f"The profile does not fit {model}: its prompt.{key} has the id {max(ids)}, and "
                f"the model has only {encode_text.vocabulary_size:,} tokens."
            )
    if lacking := [token for token in profile.text_tokens if token not in encode_text.added_tokens]:
        logger.warning("%s has no tokens for %s, so they stay text.", model, " ".join(lacking))


def _assemble(
    start: Callable[[Device, LoadRequest], Started],
    encode_text: TextEncoder,
    profiles: dict[str | None, ModelProfile],
    request: LoadRequest,
) -> Synthesizer:
    from speechkit.models.orpheus.codec.stream import Codec
    from speechkit.models.orpheus.synthesizer import Orpheus

    for each in profiles.values():
        _check_tokens(each.profile, encode_text, request.model.name)
    settings, device = request.settings, find_device()
    with ExitStack() as on_failure:
        variant = settings.codec_variant
        if variant == "auto" and not settings.tuned:
            variant = "plain"
        codec = Codec(_codec_folder(settings.codec_model), device.kind, variant)
        on_failure.callback(codec.close)
        logger.info("Loaded %s. Engine: torch. Device: %s.", settings.codec_model, device_name())
        engine, admission = start(device, request)
        on_failure.pop_all()
    return Orpheus(engine, codec, encode_text, profiles, settings, admission)


def _codec_folder(model: str) -> Path:
    folder = find_folder(model, CODEC_FILES)
    for name in CODEC_FILES:
        if not (folder / name).is_file():
            raise SetupError(
                f"SPEECHKIT_CODEC_MODEL={model} is not a SNAC codec: it has no {name}."
            )
    return folder


def _on_transformers(folder: Path, device: Device, request: LoadRequest) -> Started:
    _warn_of_fp8(request.settings, applies=False)
    if (settings := request.settings).tts_engine == "auto":
        logger.warning("vLLM does not run here, so Orpheus runs on transformers, unbatched.")
    from speechkit.models.orpheus.on_transformers import MAX_SEQUENCES, TransformersTokenEngine

    dtype = orpheus_dtype(settings, device)
    engine = TransformersTokenEngine(folder, dtype, device.kind, settings.tuned)
    # Sequences take turns, so each one more slows a live stream.
    return engine, AdmissionControl(settings.max_streams or MAX_SEQUENCES, paced=1)


def _on_vllm(folder: Path, device: Device, request: LoadRequest) -> Started:
    from speechkit.models.orpheus.on_vllm.engine_group import EngineGroup
    from speechkit.models.orpheus.on_vllm.token_engine import VllmTokenEngine

    config, share = read_config(folder), request.gpu_share()
    _warn_of_fp8(request.settings, applies=device.has_fp8)
    settings = with_fp8(config, request.settings, device)
    guess = guess_step_time(device.bytes_per_second, orpheus_traffic(config, settings, device))
    count, dtype = settings.vllm_processes, orpheus_dtype(settings, device)
    limits = (settings.max_streams, count * (settings.vllm_args.get("max_num_seqs") or 0))
    asked = min(filter(None, limits), default=None)
    # The one more is the extra permit for work that is not live.
    batch = (math.ceil(asked / count) if asked else default_permits(guess)) + 1
    start = partial(
        VllmTokenEngine, folder, dtype, share and share / count, settings, batch, request.adapters
    )
    engine = start() if count == 1 else EngineGroup(start, count)
    cache_tokens = engine.cache_tokens // count if share else None
    permits = min(asked or count * default_permits(guess, cache_tokens), engine.batch)
    admission = plan_admission(settings, guess, permits)
    logger.info(
        "Orpheus has %d permits. Until its steps are timed, %d streams count as in real time.",
        *(permits, admission.capacity),
    )
    return engine, admission


def _on_llama_cpp(copy: "SpeechCopy", _: Device, request: LoadRequest) -> Started:
    from speechkit.models.orpheus.on_llama_cpp.token_engine import LlamaCppTokenEngine

    _warn_of_fp8(request.settings, applies=False)
    engine = LlamaCppTokenEngine(copy, request.settings)
    streams, real_time = engine.parallel_parts, engine.real_time_streams
    logger.info("Orpheus admits %d streams; %d were timed as in real time.", streams, real_time)
    return engine, plan_admission(request.settings, StepTime.carrying(real_time), streams, streams)


def _warn_of_fp8(settings: Settings, applies: bool) -> None:
    if settings.fp8 and not applies:
        logger.warning(
            "SPEECHKIT_FP8 has no effect here. It needs vLLM, and a GPU of compute capability 8.9 "
            "or above, such as an L4, an L40S or an H100."
        )


def _gguf_need(model: Model, settings: Settings) -> GpuNeed:
    if find_spec("llama_cpp") is None:  # The recognizer still loads.
        return GpuNeed()
    is_on_gpu = _llama_device(settings) == "GPU"
    return gguf_need(gguf_bytes(model), settings) if is_on_gpu else GpuNeed(CODEC_GIB)


def _llama_device(settings: Settings) -> str:
    from speechkit.models.orpheus.on_llama_cpp.context import runs_on_gpu

    return "GPU" if runs_on_gpu(settings.llama_gpu_layers) else "CPU"


def _backend(engine: str, start: StartEngine) -> Backend:
    return Backend(
        "orpheus",
        engine,
        "tts",
        _is_checkpoint,
        partial(_load_checkpoint, start),
        modules=(engine, "snac"),
        extra=engine,
        gpu_need=lambda model, settings: orpheus_need(model.config, settings, find_device()),
        abilities=lambda *arguments: find_profile(*arguments).abilities,
    )


ON_VLLM = replace(
    _backend("vllm", _on_vllm),
    suits_this_machine=vllm_runs_here,
    gpu_need=lambda model, settings: vllm_need(model.config, settings, find_device()),
    adapters="batched",
    check_adapter=_check_adapter,
)
ON_TRANSFORMERS = _backend("transformers", _on_transformers)
ON_LLAMA_CPP = replace(
    ON_TRANSFORMERS,
    engine="llama",
    device=lambda _, settings: _llama_device(settings),
    recognises=_is_gguf,
    load=_load_gguf,
    modules=("llama_cpp", "gguf", "snac"),
    extra="llama",
    file_format="GGUF",
    gpu_need=_gguf_need,
)
