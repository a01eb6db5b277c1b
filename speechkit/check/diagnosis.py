"""What the usual failures mean, and what to do about them."""

import re

from speechkit.core.errors import StoreError
from speechkit.core.settings import Settings
from speechkit.models.device import find_device
from speechkit.runtime.backends import choose

# Other libraries' errors have no codes. The signs are narrow, as our own refusals use such words
# too, and hold their advice already.
ADVICE = {
    r"\bgated\b": "The model is gated. Accept its terms on the Hub, and set HF_TOKEN (on an "
    "endpoint, as a secret).",
    r"native bfloat16|compute capability": "This GPU has no native bfloat16. Use an L4, an A10G or "
    "newer. SPEECHKIT_DTYPE=float16 fits a T4, at a risk of artefacts.",
    r"out of memory|GPU memory|free memory|KV cache|cache blocks": "There is too little memory. "
    "Free the GPU of other work, use a larger one, or choose a smaller SPEECHKIT_ASR_MODEL.",
    r"only a LoRA adapter": "The repository needs merged weights. Adapter files beside them are "
    "ignored, but adapters alone cannot be served.",
    r"Engine core init": "vLLM's own error is in the log above. The cause may be in the model: "
    "weights that do not fit config.json, or a quantization that this vLLM lacks. It may be in "
    "SPEECHKIT_VLLM_ARGS. Or another process holds the GPU's memory, or the driver is too old.",
    r"(?<!\d,)\b40[13]\b": "The token was refused. Give --token: a Hub token with access to the "
    "endpoint, or the server's SPEECHKIT_API_KEY.",
    r"(?<!\d,)\b503\b": "The server is still loading, or its endpoint is paused or has failed. Its "
    "log says which.",
    r"(connection|actively) refused|not known|name resolution|timed out": "Nothing answers at this "
    "URL.",
    r"no audio tokens|words were wrong": "The model runs but does not say the text. Check that it "
    "is a merged Orpheus model, that it is not in float16, and that SPEECHKIT_VOICES holds its "
    "voices. Then try SPEECHKIT_TUNED=false.",
}
STORE_ADVICE = (
    "Check that SPEECHKIT_VOICE_STORE names a folder or a bucket that exists, and that the server "
    "has credentials to list, read, write and delete there (on an endpoint, as secrets)."
)


def diagnose(message: str, code: str | None = None) -> list[str]:
    if code == StoreError.code:
        return [STORE_ADVICE]
    return [advice for sign, advice in ADVICE.items() if re.search(sign, message, re.IGNORECASE)]


def setup_notes(settings: Settings) -> list[str]:
    """What is worth knowing about the speech model on this machine, before it is loaded."""
    if (
        settings.tts_engine == "none"
        or (choice := choose("tts", settings)).backend.family != "orpheus"
    ):
        return []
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
