"""All that decides a model's answers besides the request, for the keys of a journal."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from speechkit.core.errors import SpeechKitError
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.models.backend import Task
from speechkit.models.checkpoints.fingerprint import files_fingerprint, local_files
from speechkit.models.speakers.loader import has_speaker_encoder
from speechkit.runtime.entries import ConfiguredModels, ModelEntry
from speechkit.speak.journal import ModelKeys

SHAPING_SETTINGS = {
    "tts": ("dtype", "fp8", "tuned", "codec_variant", "max_model_len", "llama_cache_tokens"),
    "asr": ("dtype", "tuned", "asr_trusted_languages"),
}
"""These change a result, and show neither in a request nor in an engine's own fingerprint."""
CAPACITY_ARGUMENTS = ("gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens")
"""One changes these arguments of vLLM's to go on after running out of memory."""


class Fingerprints(ModelKeys):
    """They hold for one run, and no model is loaded for them."""

    def __init__(self, settings: Settings, models: ConfiguredModels) -> None:
        self._settings = settings
        self._models = models
        self._speech_model = cache(self._named)
        self._recognizers = cache(self._all_recognizers)

    def speech(self, name: str, options: SpeechOptions) -> str:
        is_reviewed = options.verify or options.timestamps
        tries = self._settings.max_verify_tries if options.verify else None
        return repr((self._speech_model(name), self._recognizers() if is_reviewed else None, tries))

    def transcription(self) -> str:
        settings = self._settings
        speakers = files_fingerprint(settings.speaker_model) if settings.speaker_model else None
        has_encoder = has_speaker_encoder(settings)
        return repr((self._recognizers(), settings.asr_languages, speakers, has_encoder))

    def _named(self, name: str) -> str:
        entry = next(each for each in self._entries("tts") if each.name == name)
        return name if entry.is_hidden else self._of(entry)  # A published voice never changes.

    def _all_recognizers(self) -> list[str]:
        keys = []
        for entry in self._entries("asr"):
            with suppress(SpeechKitError):  # It is off, or loading it will say what is wrong.
                keys.append(self._of(entry))
        return keys

    def _entries(self, task: Task) -> list[ModelEntry]:
        """The default comes last, since a listed model's name goes before it."""
        return sorted(self._models.entries(task), key=lambda entry: entry.is_default)

    def _of(self, entry: ModelEntry) -> str:
        settings, choice, speaks = self._settings, entry.spec.choice(), entry.spec.task == "tts"
        adapter = choice.adapter if entry.is_default else entry.adapter
        sources = [choice.model.name]
        sources += [adapter.source] if adapter else []
        sources += [settings.codec_model] if choice.backend.family == "orpheus" else []
        return repr(
            (
                choice.backend.engine,
                [files_fingerprint(source) for source in sources],
                [getattr(settings, name) for name in SHAPING_SETTINGS[entry.spec.task]],
                _without_capacity(settings.vllm_args if speaks else settings.asr_vllm_args),
            )
        )


def named_files(settings: Settings) -> list[Path]:
    """The files on this machine that the settings have a run read."""
    models = [settings.tts_model, settings.asr_model, settings.speaker_model, settings.codec_model]
    models += [source for _, source in settings.models]
    files = [Path(name).expanduser() for name in (settings.lexicon, settings.profile) if name]
    return files + [file for name in models if name for file in local_files(name)]


def _without_capacity(arguments: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(item for item in arguments.items() if item[0] not in CAPACITY_ARGUMENTS)
