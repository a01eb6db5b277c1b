"""Tells these models by their config, without importing vLLM."""

from collections.abc import Mapping
from typing import Any

NAMES = {
    "CohereAsrForConditionalGeneration": "Cohere Transcribe",
    "FireRedASR2ForConditionalGeneration": "FireRedASR2",
    "FunASRForConditionalGeneration": "Fun-ASR",
    "Gemma3nForConditionalGeneration": "Gemma 3n",
    "GlmAsrForConditionalGeneration": "GLM-ASR",
    "GraniteSpeechForConditionalGeneration": "Granite Speech",
    "GraniteSpeechPlusForConditionalGeneration": "Granite Speech Plus",
    "MoonshotKimiaForCausalLM": "Kimi-Audio",
    "MossTranscribeDiarizeForConditionalGeneration": "MOSS Transcribe Diarize",
    "Qwen3ASRForConditionalGeneration": "Qwen3-ASR",
    "Qwen3ASRRealtimeGeneration": "Qwen3-ASR Realtime",
    "Qwen3OmniMoeForConditionalGeneration": "Qwen3-Omni",
    "VoxtralForConditionalGeneration": "Voxtral",
    "VoxtralRealtimeGeneration": "Voxtral Realtime",
}
"""The recognizers of vLLM 0.32.0. Any other is looked up in the vLLM that is installed."""
RENAMED = {"Qwen3OmniMoeForConditionalGeneration": "Qwen3OmniMoeThinkerForConditionalGeneration"}
"""vLLM 0.36 renames these as it reads the config, and its registry has only the new names."""
NOT_IN_VLLM_019 = (
    "GraniteSpeechPlusForConditionalGeneration",
    "MossTranscribeDiarizeForConditionalGeneration",
)


def architectures(config: Mapping[str, Any], params: Mapping[str, Any]) -> list[str]:
    """Returns vLLM's names, from Mistral's params.json, which vLLM prefers, or config.json."""
    if encoder := section(params, "multimodal", "whisper_model_args", "encoder_args"):
        is_realtime = encoder.get("causal")
        return ["VoxtralRealtimeGeneration" if is_realtime else "VoxtralForConditionalGeneration"]
    listed = config.get("architectures")
    return [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []


def family_name(architecture: str) -> str:
    """The name that people know, from either of vLLM's."""
    listed = next((old for old, new in RENAMED.items() if new == architecture), architecture)
    return NAMES.get(listed, architecture)


def section(config: Mapping[str, Any], *path: str) -> Mapping[str, Any]:
    """A nested object. Empty if there is none."""
    for name in path:
        config = inner if isinstance(inner := config.get(name), dict) else {}
    return config
