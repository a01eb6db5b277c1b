"""Speaks a script: cleans and splits each text, has the parts generated, and joins their audio."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

import numpy as np

from speechkit.audio.fade import Joiner
from speechkit.audio.tempo import Tempo
from speechkit.core.cloning import ClonedVoice
from speechkit.core.errors import InvalidRequestError, LimitError, MissingTextError, NoAudioError
from speechkit.core.options import SpeechOptions
from speechkit.core.protocols import Synthesizer
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import NEVER_SPLIT_BELOW, OUTPUT_RATE, PartResult, Samples
from speechkit.speak.result import SpeechReport, SpokenPart
from speechkit.speak.scheduler import Entry, Part, Passage, Scheduler
from speechkit.speak.script import Mark, Pause, Say, Script
from speechkit.speak.timing import Spelling, place_captions
from speechkit.speak.verify.takes import Reviewer
from speechkit.text.length import is_speakable, spoken_length
from speechkit.text.split import split_text
from speechkit.text.validation import (
    as_clean_options,
    as_clean_text,
    check_text_length,
    require_text,
)
from speechkit.transcribe.transcriber import Transcriber

THREAD_ABOVE_CHARACTERS = 2000
"""Preparing more text than this on the loop would hold up other streams."""
CUTS = {
    "cap": "was cut short at max_new_tokens or the end of the context",
    "runaway": "ran far longer than its text, and was cut off",
}


class Speaker:
    """Speaks one script. Its totals go into `report`."""

    def __init__(
        self,
        choose: Callable[[SpeechOptions], Awaitable[tuple[Synthesizer, SpeechOptions]]],
        settings: Settings,
        report: SpeechReport,
        resolve_voice: Callable[[SpeechOptions], Awaitable[SpeechOptions]] | None,
        transcriber: Callable[[str | None], Awaitable[Transcriber]],
    ) -> None:
        """`choose` gives the model for some options, and `transcriber` the one for a language."""
        self.characters = 0
        """Of the texts that have been taken on, as they were given."""
        self._choose = choose
        self._settings = settings
        self._report = report
        self._resolve_voice = resolve_voice
        self._voices: dict[tuple[str | None, str | None], str | ClonedVoice | None] = {}
        self._transcriber = transcriber
        self._characters_read = self._characters_spoken = 0

    async def stream(
        self, script: Script, *, live: bool, live_window: int | None, limit: str
    ) -> AsyncGenerator[Samples | SpokenPart | Mark, None]:
        """Audio in order, with each part after its audio. `limit` names a setting.

        Live audio leaves at once. Otherwise a part leaves when whole, so a cut one can be redone.
        With `live_window`, that many parts run at once, and none of them waits for other work.
        """
        report = self._report
        report.sample_rate = OUTPUT_RATE
        window = live_window or self._settings.max_parts_in_flight
        scheduler = Scheduler(window, live_parts=live_window or int(live))
        joiner = Joiner(OUTPUT_RATE)
        before = 0  # Samples given before this passage. Its own count as generated, at speed 1.
        async with aclosing(scheduler.run(self._entries(script, limit))) as items:
            async for item in items:
                match item:
                    case Passage():
                        tempo, speed = Tempo(item.options.speed, OUTPUT_RATE), item.options.speed
                        part_start = position = 0
                    case np.ndarray():
                        position += len(item)
                        if len(audio := tempo.push(joiner.push(item, not scheduler.at_last_part))):
                            yield audio
                    case Mark():
                        yield item
                    case Pause():
                        before += (count := round(item.seconds * OUTPUT_RATE))
                        for audio in _silence(count):
                            yield audio
                    case (part, result):
                        audio = tempo.push(joiner.end_part())
                        start, end = (
                            (before + at / speed) / OUTPUT_RATE for at in (part_start, position)
                        )
                        spoken, part_start = self._note(part, result, start, end), position
                        if not scheduler.is_within_passage:
                            if not position:
                                raise NoAudioError(report.prompt_tokens, report.generated_tokens)
                            audio = np.concatenate([audio, tempo.flush()])
                            before += round(position / speed)
                        if len(audio):
                            yield audio
                        yield spoken
        report.progress = 1.0

    async def _entries(self, script: Script, limit: str) -> AsyncGenerator[Entry, None]:
        characters, silence = 0, 0.0
        async with aclosing(script):
            async for entry in script:
                if isinstance(entry, Say):
                    characters += len(require_text(entry.text, "text"))
                    check_text_length(characters, self._settings, limit)
                    yield await self._passage(entry)
                    continue
                if isinstance(entry, Pause):
                    InvalidRequestError.unless([("A pause", entry.seconds >= 0, "0 s or longer")])
                    if (silence := silence + entry.seconds) > self._settings.max_audio_seconds:
                        raise LimitError(
                            f"The pauses come to over {self._settings.max_audio_seconds:g} s "
                            f"({variable('max_audio_seconds')})."
                        )
                yield entry

    async def _passage(self, say: Say) -> Passage:
        synthesizer, options = await self._choose(await self._resolved(say.options))
        options = as_clean_options(options, self._settings)
        if len(say.text) > THREAD_ABOVE_CHARACTERS or options.timestamps:
            passage, warnings = await asyncio.to_thread(
                self._prepare, synthesizer, say.text, options
            )
        else:
            passage, warnings = self._prepare(synthesizer, say.text, options)
        self.characters += len(say.text)
        self._characters_read += sum(map(len, passage.texts))
        self._report.warn(warnings)
        return passage

    async def _resolved(self, options: SpeechOptions) -> SpeechOptions:
        """Once for each name, since the voice store may be far away."""
        if self._resolve_voice is None or isinstance(name := options.voice, ClonedVoice):
            return options
        if (key := (options.model, name)) not in self._voices:
            self._voices[key] = (await self._resolve_voice(options)).voice
        return replace(options, voice=self._voices[key])

    def _prepare(
        self, synthesizer: Synthesizer, typed: str, options: SpeechOptions
    ) -> tuple[Passage, tuple[str, ...]]:
        clean = partial(as_clean_text, field="text", settings=self._settings)
        if not (text := clean(typed).strip()):
            raise MissingTextError.about("text", "holds nothing to speak.")
        plan, is_short = synthesizer.plan(text, options), len(text) < NEVER_SPLIT_BELOW
        is_whole = is_short or spoken_length(text) <= plan.whole_size
        texts = [text] if is_whole else split_text(text, plan.part_size)
        passage = Passage(
            synthesizer,
            texts,
            options,
            not is_short,
            plan.voice_is_unset,
            synthesizer.parallel_parts,
        )
        if options.verify or options.timestamps:
            tries = self._settings.max_verify_tries
            passage.synthesizer = Reviewer(synthesizer, self._transcriber, tries)
        if options.timestamps:
            passage.spelling = Spelling(typed, clean)
        return passage, plan.warnings

    def _note(self, part: Part, result: PartResult, start: float, end: float) -> SpokenPart:
        report, options = self._report, part.passage.options
        _record(report, part, result)
        self._characters_spoken += len(part.text)
        report.progress = self._characters_spoken / self._characters_read
        spoken = SpokenPart(part.text, start, end, result.token_ids, result.check)
        if options.verify:
            report.checked_parts.append(replace(spoken, token_ids=()))
        if spelling := part.passage.spelling:
            place_captions(result.captions, report.captions, start, options.speed, spelling)
        return spoken


def _silence(count: int) -> Iterator[Samples]:
    for first in range(0, count, OUTPUT_RATE):
        yield np.zeros(min(OUTPUT_RATE, count - first), np.float32)


def _record(report: SpeechReport, part: Part, result: PartResult) -> None:
    report.prompt_tokens += result.prompt_tokens
    report.generated_tokens += len(result.token_ids)
    report.resyncs += result.resyncs
    report.warn(result.warnings)
    fault = CUTS.get(result.ending)
    if fault is None and not part.has_audio and is_speakable(part.text):
        fault = "gave no audio"
    if fault:
        report.finish_reason = "length"
        report.lost_words |= result.ending != "runaway"
        report.warnings.append(f"The speech for {part.text!r} {fault}.")
