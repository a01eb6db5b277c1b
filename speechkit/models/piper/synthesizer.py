"""Piper: fast speech on any CPU, in one fixed voice. The library is GPL-3.0, and optional."""

from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

import onnxruntime
import regex
from piper import AudioChunk, PiperVoice, SynthesisConfig

from speechkit.audio.resample import resample
from speechkit.core.batcher import Batcher
from speechkit.core.cloning import ClonedVoice
from speechkit.core.errors import UnsupportedError
from speechkit.core.options import Sampling, SpeechOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import Synthesizer
from speechkit.core.speech import NEEDS_ORPHEUS, OUTPUT_RATE, PartResult, Samples, SpeechPlan
from speechkit.text.length import EMOTION_TAG
from speechkit.text.numbers import with_currencies_after

PART_SIZE = 300
PEAK = 0.9
"""Leaves headroom for resampling and lossy codecs."""

# Piper reads [[...]] as phonemes, and its phonemizer stops at a NUL.
MARKUP = regex.compile(r"(?<=\[)(?=\[)|[^\P{Cc}\n]")
FOREIGN_LETTER = regex.compile(r"[^\P{L}\x00-\xff]")


class Piper(Synthesizer):
    sample_rate = OUTPUT_RATE  # Whole sentences come at once, so it resamples on its own thread.
    parallel_parts = 2

    def __init__(self, model: Path) -> None:
        onnxruntime.disable_telemetry_events()
        self._voice = PiperVoice.load(model)
        self._speakers = dict(self._voice.config.speaker_id_map)
        self._name = model.stem
        self.voices: tuple[str, ...] = tuple(self._speakers) or (self._name,)
        self._sentences = Batcher("piper", self._next_sentence)

    def plan(self, text: str, options: SpeechOptions) -> SpeechPlan:
        if isinstance(options.voice, ClonedVoice):
            raise UnsupportedError(f"Piper cannot clone a voice. {NEEDS_ORPHEUS}")
        if options.translate_to is not None:
            raise UnsupportedError(f"Piper cannot translate. {NEEDS_ORPHEUS}")
        warnings = []
        if options.voice and options.voice not in self.voices:
            warnings.append(f"Piper has no voice {options.voice!r}; {self.voices[0]!r} spoke.")
        if options.sampling != Sampling():
            warnings.append("Piper ignores the sampling parameters and the seed.")
        if EMOTION_TAG.search(text):
            warnings.append("Piper cannot act emotion tags; they were left out.")
        if self._voice.config.espeak_voice.startswith("en") and FOREIGN_LETTER.search(text):
            warnings.append(
                f"{self._name} is an English voice, and will misread other languages' letters."
            )
        return SpeechPlan(PART_SIZE, PART_SIZE, warnings=tuple(warnings))

    async def synthesize(
        self, text: str, options: SpeechOptions, priority: Priority
    ) -> AsyncGenerator[Samples | PartResult, None]:
        speaker = self._speakers.get(options.voice) if isinstance(options.voice, str) else None
        config = SynthesisConfig(speaker_id=speaker, volume=PEAK)
        if self._voice.config.espeak_voice.startswith("en"):
            text = with_currencies_after(text)  # Its phonemizer reads "$20" as "dollar twenty".
        sentences = iter(
            self._voice.synthesize(MARKUP.sub(" ", EMOTION_TAG.sub(" ", text)), config)
        )
        while (audio := await self._sentences.submit(sentences, priority.value)) is not None:
            yield audio
        yield PartResult()

    def close(self) -> None:
        self._sentences.close()

    def _next_sentence(self, parts: list[Iterator[AudioChunk]]) -> list[Samples | None]:
        chunk = next(parts[0], None)
        if chunk is None:
            return [None]
        return [resample(chunk.audio_float_array, chunk.sample_rate, self.sample_rate)]
