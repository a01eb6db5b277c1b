"""Gives each speaker a voice."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import median
from typing import TypeAlias

from speechkit.audio.pitch import median_pitch
from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError, SetupError, UnsupportedError, describe
from speechkit.core.lease import Models
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import SpeechOptions
from speechkit.core.speech import OUTPUT_RATE
from speechkit.core.speech_abilities import Voice
from speechkit.core.warnings import Warnings
from speechkit.dub.references import SHORTEST_SECONDS, Reference
from speechkit.dub.result import Line
from speechkit.text.clean import clean_text
from speechkit.voices.enroll import DoubtfulTranscriptError

DEEP_BELOW_HZ = 160
MOST_LISTED = 10

Clone: TypeAlias = Callable[[Reference], Awaitable[ClonedVoice]]


@dataclass
class Casting:
    """A speaker gets the first of: their assigned voice, the common one, a clone, the voice that
    their label names, and a built-in voice that nobody else has."""

    models: Models
    language: str | None
    built_in: list[Voice]
    warnings: Warnings
    assigned: dict[str, Voice] = field(default_factory=dict)
    common: Voice | None = None
    cloning: Voice | None = None
    """Stands for any clone, if speakers are to be cloned."""
    reads_labels: bool = False
    must_translate: bool = False

    async def cast(
        self,
        lines: Sequence[Line],
        references: Mapping[str | None, list[Reference]],
        clone: Clone | None = None,
    ) -> dict[str | None, Voice]:
        speakers = list(dict.fromkeys(line.speaker for line in lines))
        assigned = {_key(name): voice for name, voice in self.assigned.items()}
        present = {_key(speaker) for speaker in speakers}
        if absent := [name for name in self.assigned if _key(name) not in present]:
            self.warnings.add(
                f"No speaker is called {_listed(absent)}, so no voice was given to that name. "
                f"The speakers are {_listed(speakers)}."
            )
        voices: dict[str | None, Voice] = {}
        for speaker in speakers:
            voice = assigned.get(_key(speaker)) or self.common
            if self.cloning and clone and not voice:
                cloned = await self._clone(speaker, references.get(speaker, []), clone)
                voice = replace(self.cloning, value=cloned) if cloned else None
            if voice := voice or await self._labelled(speaker):
                voices[speaker] = voice
        uses = Counter(voice.name for voice in voices.values())
        sharing = []
        for speaker in by_speaking_time(lines):
            if speaker not in voices:
                is_deep = await asyncio.to_thread(_is_deep, references.get(speaker, []))
                voices[speaker] = voice = await self._least_used(uses, is_deep)
                if uses[voice.name]:
                    sharing.append(speaker)
                uses[voice.name] += 1
        if sharing:
            self.warnings.add(
                f"There are too few built-in voices, so these speakers share one: "
                f"{_listed(sharing)}. Add voices to SPEECHKIT_MODELS."
            )
        return {speaker: voices[speaker] for speaker in speakers}

    async def _clone(
        self, speaker: str | None, references: list[Reference], clone: Clone
    ) -> ClonedVoice | None:
        doubts = []
        for reference in references:
            try:
                voice = await clone(reference)
            except DoubtfulTranscriptError as error:
                doubts.append(error.doubt)
            except (InvalidRequestError, UnsupportedError) as error:
                doubts.append(describe(error))
            else:
                self.warnings.add(*voice.warnings)
                return voice
        cause = (
            f"no transcript of their speech can be trusted. {doubts[0]}"
            if doubts
            else f"no {SHORTEST_SECONDS:g} s of their speech alone were found."
        )
        who = "The speaker" if speaker is None else f"Speaker {show(speaker)}"
        self.warnings.add(f"{who} was not cloned, and keeps a built-in voice: {cause}")
        return None

    async def _labelled(self, speaker: str | None) -> Voice | None:
        if speaker and self.reads_labels:
            with suppress(UnsupportedError, InvalidRequestError):  # Then it is only a name.
                voice = await self.models.find_voice(speaker)
                suits = voice and (self._suits(voice) or voice.translates(self.language))
                return voice if suits else None
        return None

    def _suits(self, voice: Voice) -> bool:
        translates = voice.translates(self.language, if_unknown=True)
        return voice.speaks(self.language) and (translates or not self.must_translate)

    async def _least_used(self, uses: Counter[str], is_deep: bool | None) -> Voice:
        def drawbacks(voice: Voice) -> tuple[int, bool]:
            return uses[voice.name], is_deep not in (None, voice.is_deep)

        while True:
            suitable = list(filter(self._suits, self.built_in))
            try:
                voice = min(suitable, key=drawbacks)
                await self.models.synthesizer(SpeechOptions(voice.value))
                return voice
            except SetupError as error:  # It may not download.
                if len(suitable) == 1:
                    raise
                self.built_in.remove(voice)
                self.warnings.add(f"The voice {voice.name} was not used. {error}")


def by_speaking_time(lines: Sequence[Line]) -> list[str | None]:
    """The speakers, with those who speak most first."""
    seconds: dict[str | None, float] = defaultdict(float)
    for line in lines:
        seconds[line.speaker] += line.original_end - line.original_start
    return sorted(seconds, key=lambda speaker: -seconds[speaker])


def _is_deep(references: list[Reference]) -> bool | None:
    pitches = list(filter(None, (median_pitch(each.samples, OUTPUT_RATE) for each in references)))
    return median(pitches) < DEEP_BELOW_HZ if pitches else None


def _key(name: str | None) -> str:
    return clean_text(name or "").strip().casefold()


def _listed(names: Sequence[str | None]) -> str:
    shown = [show(name) if name else "(no name)" for name in names[:MOST_LISTED]]
    return ", ".join(shown) + (", ..." if len(names) > MOST_LISTED else "")
