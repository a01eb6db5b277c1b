"""What the usual failures mean, and what to do about them."""

import sys

import httpx
from huggingface_hub.errors import GatedRepoError

from speechkit.check.clients import ReplyError
from speechkit.core.errors import EngineError, NoAudioError, SpeechKitError, StoreError
from speechkit.core.settings import Settings
from speechkit.models.device import find_device
from speechkit.models.orpheus.loader import GPU_BUILD_ADVICE, ON_LLAMA_CPP
from speechkit.models.vllm.engine import VllmStartError
from speechkit.runtime.registry import choose

WRONG_WORDS = (
    "The model runs but does not say the text. Check that it is a merged Orpheus model, that it is "
    "not in float16, and that its profile has its voices. Then try SPEECHKIT_TUNED=false."
)
MORE_MEMORY = (
    "Free the GPU of other work, use a larger one, or choose a smaller SPEECHKIT_ASR_MODEL."
)
MODEL_FAILED = f"The server's log has the details. If it ran out of memory: {MORE_MEMORY}"
BY_CODE = {
    NoAudioError.code: WRONG_WORDS,
    EngineError.code: MODEL_FAILED,
    "internal_error": MODEL_FAILED,
    StoreError.code: "Check that SPEECHKIT_VOICE_STORE names a folder or a bucket that exists, and "
    "that the server has credentials to list, read, write and delete there (on an endpoint, as "
    "secrets).",
}
TOKEN_REFUSED = (
    "The token was refused. Give --token: a Hub token with access to the endpoint, or the "
    "server's SPEECHKIT_API_KEY."
)
NOT_READY = "The server is still loading, or its endpoint is paused or has failed: see its log."
BY_STATUS = {401: TOKEN_REFUSED, 403: TOKEN_REFUSED, 503: NOT_READY}


def diagnose(error: BaseException) -> str | None:
    """Advice, unless the error is one of our own that holds its advice already."""
    out_of_memory = getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
    if isinstance(error.__cause__, MemoryError | out_of_memory):
        return f"There is too little memory. {MORE_MEMORY}"
    if isinstance(error.__cause__, GatedRepoError):
        return "The model is gated. On an endpoint, give HF_TOKEN as a secret."
    if isinstance(error, VllmStartError):  # Its workers tell the cause only to the log.
        return (
            "vLLM's own error is in the log above. The cause may be in the model: weights that do "
            "not fit config.json, or a quantization that this vLLM lacks. It may be in "
            "SPEECHKIT_VLLM_ARGS. Or the GPU has too little free memory, an old driver, or no "
            "native bfloat16 (use an L4, an A10G or newer)."
        )
    if isinstance(error, httpx.ConnectError | httpx.TimeoutException):
        return "Nothing answers at this URL."
    status = getattr(getattr(error, "response", None), "status_code", 0)
    code = error.code if isinstance(error, SpeechKitError) else ""
    if isinstance(error, ReplyError) and (status, code) == (200, ReplyError.code):
        return "This server is too old to give error codes, which check reads. Deploy it again."
    return BY_STATUS.get(status) or BY_CODE.get(code)


def setup_notes(settings: Settings) -> list[str]:
    """What is worth knowing about the synthesizer on this machine, before it is loaded."""
    if (
        settings.tts_engine == "none"
        or (choice := choose("tts", settings)).backend.family != "orpheus"
    ):
        return []
    choice.backend.require_modules()
    if choice.backend is ON_LLAMA_CPP:
        from speechkit.models.orpheus.on_llama_cpp.context import runs_on_gpu

        if runs_on_gpu(settings.llama_gpu_layers):
            return ["llama.cpp runs Orpheus on the GPU."]
        return [f"llama.cpp runs Orpheus on the CPU, seldom in real time. {GPU_BUILD_ADVICE}"]
    device, notes = find_device(), []
    if any(choice.model.path.glob("adapter_*")):
        notes.append("The repository holds adapters too. Only its merged weights are loaded.")
    if device.kind == "cpu":
        notes.append("There is no GPU, and on a CPU Orpheus is far slower than real time.")
    elif not device.has_bfloat16:
        notes.append(
            f"This GPU has no bfloat16, so Orpheus runs in {device.dtype(settings.dtype)}."
        )
    return notes
