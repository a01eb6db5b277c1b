"""Back ends that are added through the table alone, as a new family of models would be."""

import asyncio
from contextlib import contextmanager
from math import inf
from unittest.mock import patch

import numpy as np

from speechkit.core.protocols import Recognizer, Synthesizer
from speechkit.core.speech import PartResult, SpeechPlan
from speechkit.core.speech_abilities import BuiltInVoice, SpeechAbilities
from speechkit.core.thresholds import RecoveryThresholds
from speechkit.core.transcript import Abilities, Recognition, Segment, Word
from speechkit.models.backend import Backend
from speechkit.runtime import registry

PITCHES = {"low": 440, "high": 880}
SECONDS_PER_CHARACTER = 0.05
SETTINGS = {"tts_model": "tones", "asr_model": "parrot"}


def with_voices(*names):
    return SpeechAbilities(tuple(map(BuiltInVoice, names)), names[0], translates_to=None)


class Tones(Synthesizer):
    """A steady tone for each text, as long as the text, and at its voice's pitch."""

    sample_rate = 16_000
    parallel_parts = 3
    abilities = with_voices(*PITCHES)

    def __init__(self, asked):
        self.asked = asked
        self.started, self.running, self.gates = [], {}, {}

    def plan(self, text, options):
        self.asked.append(options)
        return SpeechPlan(whole_size=80, part_size=80)

    async def synthesize(self, text, options, priority):
        self.started.append(text)
        self.running[text] = priority
        try:
            if text in self.gates:
                await self.gates[text].wait()
            if text == "Fail.":
                raise RuntimeError("The model broke.")
            times = np.arange(round(len(text) * SECONDS_PER_CHARACTER * self.sample_rate))
            turns = PITCHES.get(options.voice, PITCHES["low"]) * times / self.sample_rate
            for chunk in np.array_split(0.5 * np.sin(2 * np.pi * turns), 4):
                await asyncio.sleep(0)
                yield chunk.astype(np.float32)
            yield PartResult()
        finally:
            self.running.pop(text, None)

    def close(self):
        pass


class Parrot(Recognizer):
    """Hears the same word in everything."""

    parallel_windows = 1
    abilities = Abilities(
        "Parrot",
        None,
        (),
        True,
        translation=True,
        decoding_options=True,
        recovery_thresholds=RecoveryThresholds(
            max_gap_seconds=inf, max_word_gap_seconds=inf, usual_characters_per_second=0
        ),
    )

    async def recognize(self, samples, options, priority):
        seconds = len(samples) / 16_000
        words = (Word("Hello", 0, seconds),)
        return Recognition((Segment("Hello", 0, seconds, words),), language="en")

    def close(self):
        pass


@contextmanager
def tone_backends():
    """Gives the options that the synthesizer has been asked to speak with."""
    asked = []
    rows = [
        Backend(
            "tones",
            "tones",
            "tts",
            lambda model: model.name == "tones",
            lambda _: Tones(asked),
            abilities=lambda *_: Tones.abilities,
        ),
        Backend(
            "parrot", "parrot", "asr", lambda model: model.name == "parrot", lambda _: Parrot()
        ),
    ]
    with patch.object(registry, "BACKENDS", [*registry.BACKENDS, *rows]):
        yield asked


def pitch(samples, rate):
    return np.abs(np.fft.rfft(samples * np.hanning(len(samples)))).argmax() * rate / len(samples)
