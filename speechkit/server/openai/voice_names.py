"""OpenAI's names for voices, as the model's own."""

from speechkit.core.protocols import Synthesizer
from speechkit.core.speech import OPENAI_VOICES
from speechkit.runtime.runtime import Runtime

DEEPER = ("ash", "ballad", "echo", "fable", "onyx", "verse", "cedar")


async def as_own_voice(runtime: Runtime, model: str | None, name: str) -> str | None:
    """On the kit's loop. A name that the settings give a meaning keeps it."""
    if name.lower() not in OPENAI_VOICES or await runtime.voices.is_configured(name):
        return name
    entry, _ = await runtime.catalog.named("tts", model)
    with runtime.catalog.lease() as lease:
        return own_voice(name, await lease.engine("tts", entry))


def own_voice(name: str, synthesizer: Synthesizer) -> str | None:
    """None is the default voice. A name that is not OpenAI's stays."""
    voices, lowered = synthesizer.voices, name.lower()
    if name in voices or lowered not in OPENAI_VOICES:
        return name
    if lowered == "alloy":
        return None
    is_deeper = lowered in DEEPER
    theirs = [voice for voice in OPENAI_VOICES if (voice in DEEPER) == is_deeper]
    ours = [
        voice for voice in voices if (voice in synthesizer.deeper_voices) == is_deeper
    ] or voices
    return ours[theirs.index(lowered) % len(ours)]
