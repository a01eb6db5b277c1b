"""Which models and engines the settings come to on this machine, before any is loaded."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from speechkit.core.errors import SetupError, SpeechKitError, UnsupportedError
from speechkit.core.settings import Settings
from speechkit.models import files as models
from speechkit.models import memory
from speechkit.models.device import Device, has_gpu, vllm_runs_here
from speechkit.models.orpheus.capacity import Traffic
from speechkit.models.orpheus.vocabulary import SPEECH_IDS

GPU_WHISPER = "openai/whisper-large-v3"
CPU_WHISPER = "openai/whisper-base"
ENGINES = {
    "piper": ("piper",),
    "orpheus": ("vllm", "transformers"),
    "whisper": ("vllm", "ctranslate2"),
    "nemo": ("nemo",),
}
SHRINKING = {"quantization", "quantization_config", "tensor_parallel_size", "cpu_offload_gb"}


@dataclass(frozen=True)
class Choice:
    model: str
    engine: str


def choose_synthesizer(settings: Settings) -> Choice:
    if settings.tts_engine == "none":
        raise UnsupportedError(
            "This service does not speak. Set SPEECHKIT_TTS_MODEL to an Orpheus model or a Piper "
            "voice, and SPEECHKIT_TTS_ENGINE to auto."
        )
    model = settings.tts_model or models.DEFAULT_PIPER_VOICE
    kind = _checked_kind(model, settings.tts_engine, "TTS", ("piper", "orpheus"))
    if settings.tts_engine != "auto":
        return Choice(model, settings.tts_engine)
    return Choice(model, ENGINES[kind][0 if vllm_runs_here() else -1])


def choose_recognizer(settings: Settings) -> Choice:
    engine = settings.asr_engine
    if engine == "none":
        raise UnsupportedError("This service does not transcribe: SPEECHKIT_ASR_ENGINE is none.")
    model, on_gpu = recognizer_model(settings), _whisper_gets_gpu(settings)
    kind = _checked_kind(model, engine, "ASR", ("whisper", "nemo"))
    return Choice(model, ENGINES[kind][0 if on_gpu else -1] if engine == "auto" else engine)


def recognizer_model(settings: Settings) -> str:
    return settings.asr_model or (GPU_WHISPER if _whisper_gets_gpu(settings) else CPU_WHISPER)


def _whisper_gets_gpu(settings: Settings) -> bool:
    return settings.asr_engine in ("auto", "vllm") and has_gpu() and vllm_runs_here()


def orpheus_dtype(settings: Settings, device: Device) -> str:
    return str(settings.vllm_args.get("dtype") or device.dtype(settings.dtype))


def orpheus_traffic(config: dict[str, Any], settings: Settings, device: Device) -> Traffic:
    arguments = settings.vllm_args
    size = 4 if orpheus_dtype(settings, device) == "float32" else 2
    # Quantized layers are taken to have 8 bits. Quantizing leaves the head as it is.
    is_quantized = config.get("quantization_config") or arguments.get("quantization")
    layers = memory.llama_layer_weights(config) * (1 if is_quantized else size)
    head_rows = len(SPEECH_IDS) if settings.tuned else config["vocab_size"]
    cache_size = 1 if str(arguments.get("kv_cache_dtype")).startswith("fp8") else size
    cards = arguments.get("tensor_parallel_size", 1)
    return Traffic(
        weight_bytes=(layers + head_rows * config["hidden_size"] * size) / cards,
        cache_bytes_per_token=memory.llama_cache_values(config) * cache_size / cards,
    )


def gpu_plan(settings: Settings, device: Device) -> memory.MemoryPlan:
    """The same plan for whichever engine asks, and whichever loads first."""
    speech = whisper = None
    nemo = False
    with suppress(SpeechKitError):  # An engine that cannot be chosen will take no memory.
        choice = choose_synthesizer(settings)
        if choice.engine != "piper":
            config = models.find_config(choice.model)
            speech = memory.llama_gib(config, orpheus_dtype(settings, device))
            if SHRINKING & {*config, *settings.vllm_args}:
                speech /= 2
    with suppress(SpeechKitError):
        choice = choose_recognizer(settings)
        nemo = choice.engine == "nemo"
        if choice.engine == "vllm":
            whisper = memory.whisper_gib(models.find_config(choice.model))
    return memory.plan_memory(device.memory_gib, speech, whisper, nemo)


def _checked_kind(model: str, engine: str, task: str, kinds: tuple[str, ...]) -> str:
    kind = models.identify(model)
    if kind not in kinds or engine not in ("auto", *ENGINES[kind]):
        raise SetupError(
            f"SPEECHKIT_{task}_ENGINE={engine} cannot use {model}, which is a {kind} model. "
            f"Set SPEECHKIT_{task}_MODEL to one that it can."
        )
    return kind
