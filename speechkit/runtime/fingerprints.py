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
from speechkit.runtime.entries import Lineup, ModelEntry

SHAPING_SETTINGS = {
    "tts": ("dtype", "fp8", "tuned", "codec_variant", "max_model_len", "llama_cache_tokens"),
    "asr": ("dtype", "tuned", "asr_trusted_languages"),
}
"""Those that change a result, and show neither in a request nor in an engine's own fingerprint."""
CAPACITY_ARGUMENTS = ("gpu_memory_utilization", "max_num_seqs", "max_num_batched_tokens")
"""Of vLLM. They are what one changes to go on after running out of memory."""


class Fingerprints:
    """See `journal.ModelKeys`. They hold for one run, and no model is loaded for them."""

    def __init__(self, settings: Settings, lineup: Lineup) -> None:
        self._settings = settings
        self._lineup = lineup
        self._model = cache(self._named)
        self._recognizers = cache(self._all_recognizers)

    def speech(self, name: str, options: SpeechOptions) -> str:
        """With every recognizer that may listen to it."""
        is_heard = options.verify or options.timestamps
        tries = self._settings.max_verify_tries if options.verify else None
        return repr((self._model("tts", name), self._recognizers() if is_heard else None, tries))

    def recognizer(self, name: str) -> str:
        return self._model("asr", name)

    def speaker_encoder(self) -> str:
        name = self._settings.speaker_model
        return repr(files_fingerprint(name)) if name else "resemblyzer"

    def _named(self, task: Task, name: str) -> str:
        entry = next((each for each in self._entries(task) if each.name == name), None)
        return self._of(entry) if entry else name  # A spare voice has its own fingerprint.

    def _all_recognizers(self) -> list[str]:
        return [self._of(entry) for entry in self._entries("asr")]

    def _entries(self, task: Task) -> list[ModelEntry]:
        entries = [entry for entry in self._lineup.listed().values() if entry.task == task]
        with suppress(SpeechKitError):  # It is off, or loading it will say what is wrong.
            entries.append(self._lineup.default(task))
        return entries

    def _of(self, entry: ModelEntry) -> str:
        settings, speaks = self._settings, entry.task == "tts"
        sources = [entry.host.model.name]
        sources += [entry.adapter.source] if entry.adapter else []
        sources += [settings.codec_model] if entry.host.backend.family == "orpheus" else []
        return repr(
            (
                entry.host.backend.engine,
                [files_fingerprint(source) for source in sources],
                [getattr(settings, name) for name in SHAPING_SETTINGS[entry.task]],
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
