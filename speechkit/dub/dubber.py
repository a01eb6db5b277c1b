"""Dubs one recording."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import ExitStack, aclosing, closing
from dataclasses import replace
from functools import partial
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO, TypeVar

from speechkit.audio.loudness import SILENCE_LUFS, measure_loudness
from speechkit.audio.read.soundtrack import Soundtrack
from speechkit.audio.read.source import AudioSource, open_seekable, reporting_io_errors
from speechkit.core.errors import InvalidRequestError, NoSpeakerEncoderError
from speechkit.core.file_identity import is_same_file
from speechkit.core.loss import has_loss
from speechkit.core.options import MAX_SPEAKERS, DubOptions, SpeechOptions, TranscribeOptions
from speechkit.core.request_work import CountedThreads
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE
from speechkit.core.transcript import Segment, Transcript
from speechkit.dub.casting import by_speaking_time
from speechkit.dub.fitting import fitted
from speechkit.dub.mix import REACH_SECONDS, Mix
from speechkit.dub.plan import DubPlan, make_plan
from speechkit.dub.references import (
    Reference,
    first_of_each,
    read_references,
    skip_to,
    solo_stretches,
)
from speechkit.dub.result import ON_TIME_SECONDS, Dub, Line
from speechkit.dub.script import check_lines, lines_of
from speechkit.dub.stages import Stages
from speechkit.formats.subtitle_reader import Subtitles
from speechkit.speak.result import SpeechReport
from speechkit.transcribe.abilities import known_code
from speechkit.transcribe.sentences import sentences
from speechkit.transcribe.track_choice import track_choice

T = TypeVar("T")

QUIETEST, USUAL_LOUDNESS, LOUDEST = -30, -20, -16
"""In LUFS. Between these, the new speech is as loud as the old."""


class Dubber:
    def __init__(self, stages: Stages, settings: Settings, options: DubOptions, dub: Dub) -> None:
        if not options.to_language.strip():
            raise InvalidRequestError.about("to_language", "is needed, such as yo or English.")
        dub.language = known_code(options.to_language, "to_language")
        self._options = replace(options, to_language=dub.language)
        self._stages, self._settings, self._dub = stages, settings, dub
        self._track = track_choice(options.transcribing)
        self._sound_seconds: float | None = None
        # One thread does all that touches the files, so none is closed under a step.
        self._thread = CountedThreads(1, "speechkit-dub")
        self._files = ExitStack()

    async def run(
        self, source: AudioSource, output: Path | None, script: Subtitles | None
    ) -> AsyncGenerator[None, None]:
        """Yields whenever it has come further. With no `output`, it stops at the script."""
        dub = self._dub
        try:
            file, mix = await self._blocking(self._open, source, output)
            options, speaks = self._options, mix is not None
            plan = await make_plan(self._stages, self._settings, options, dub, script, speaks)
            steps = [
                *[self._transcribe(file, plan)] * (script is None),
                self._translate(plan),
                *([self._speak(file, plan, mix)] if mix else []),
            ]
            for step in steps:
                async with aclosing(step):
                    async for _ in step:
                        yield
        finally:
            closed = self._thread.submit(self._files.close)
            self._thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(closed))
        dub.warnings[:] = dict.fromkeys(dub.warnings)
        dub.stage, dub.progress = "done", 1.0

    def _open(self, source: AudioSource, output: Path | None) -> tuple[BinaryIO, Mix | None]:
        with reporting_io_errors():
            file = open_seekable(source, self._files)
        with closing(self._soundtrack(file)) as soundtrack:
            self._sound_seconds = soundtrack.reader.declared_seconds
        if output is None:
            return file, None
        if is_same_file(output, file):
            raise InvalidRequestError("The dub would overwrite the recording.")
        mix = Mix(file, self._track, output, self._options, self._settings.max_audio_seconds)
        return file, self._files.enter_context(closing(mix))

    def _soundtrack(self, file: BinaryIO) -> Soundtrack:
        return Soundtrack(file, self._track, self._settings.max_audio_seconds)

    async def _transcribe(self, file: BinaryIO, plan: DubPlan) -> AsyncGenerator[None, None]:
        dub, options = self._dub, plan.transcribing
        while True:
            yield
            heard = Transcript()
            try:
                async with aclosing(self._stages.transcribe(file, options, heard)) as segments:
                    async for _ in segments:
                        dub.progress = heard.progress
                        yield
                break
            except NoSpeakerEncoderError as error:
                dub.warnings.append(f"Everyone was given one voice. {error}")
                options = _without_speakers(options)
        dub.warnings += heard.warnings
        dub.finish_reason = heard.finish_reason
        dub.duration = self._sound_seconds = heard.duration
        spoken = await asyncio.to_thread(sentences, heard.segments, heard.speech)
        dub.lines = lines_of(spoken, options.to_language)
        if not dub.lines:
            raise InvalidRequestError(
                "No speech was heard in the recording, so none can be dubbed."
            )

    async def _translate(self, plan: DubPlan) -> AsyncGenerator[None, None]:
        dub, chat = self._dub, self._stages.translator(self._dub.language)
        plan.settle(dub)
        if dub.translator != "chat" or chat is None:
            return

        async def originals() -> AsyncGenerator[Segment, None]:
            for each in dub.lines:
                yield Segment(
                    each.text, each.original_start, each.original_end, language=each.language
                )

        dub.stage, dub.progress, done = "translating", 0.0, 0
        async with aclosing(chat.translate(originals())) as results:
            async for result in results:
                line = dub.lines[done]
                if result.text is None:
                    dub.finish_reason = "length"
                    dub.warnings.append(result.warning("it was not dubbed"))
                else:
                    line.original_text, line.text = line.text, result.text
                    line.language = dub.language
                dub.progress = (done := done + 1) / len(dub.lines)
                yield

    async def _speak(self, file: BinaryIO, plan: DubPlan, mix: Mix) -> AsyncGenerator[None, None]:
        dub, casting, report = self._dub, plan.casting, SpeechReport()
        lines = [
            line for line in dub.lines if line.language == dub.language or casting.must_translate
        ]
        check_lines(lines, self._settings)
        dub.stage, dub.progress = "casting", None
        yield
        references: dict[str | None, list[Reference]] = {}
        listening = self._listen(file, references)
        while await self._blocking(next, listening, True) is None:
            pass
        voices = await casting.cast(dub.lines, references)
        dub.voices = {speaker: voice.name for speaker, voice in voices.items()}
        common = self._options.speaking
        if common.loudness is None:
            common = replace(common, loudness=await self._blocking(_loudness, references))
        references.clear()

        def options(line: Line) -> SpeechOptions:
            target = None if line.language == dub.language else dub.language
            voice = voices[line.speaker].value
            return replace(common, voice=voice, language=line.language, translate_to=target)

        dub.stage, dub.progress = "speaking", 0.0
        yield
        end = max(self._sound_seconds or 0, mix.picture_seconds)
        next_starts = iter([line.original_start for line in lines[1:]])
        async with aclosing(fitted(lines, options, end, self._stages, report)) as spoken:
            async for line, samples in spoken:
                await self._blocking(mix.add, line, samples)
                # The sound is settled up to where it starts to fall for the next line.
                until = max(next(next_starts, 0) - REACH_SECONDS, line.end or 0)
                while await self._blocking(mix.step, until):
                    dub.progress = min(1.0, mix.seconds / (end or 1))
                    yield
        while await self._blocking(mix.step):
            dub.progress = min(1.0, mix.seconds / (end or 1))
            yield
        await self._blocking(mix.finish)
        self._conclude(report, mix)

    def _listen(self, file: BinaryIO, best: dict[str | None, list[Reference]]) -> Iterator[None]:
        lines = self._dub.lines
        speakers = set(by_speaking_time(lines)[:MAX_SPEAKERS])
        stretches = [each for each in solo_stretches(lines) if each.line.speaker in speakers]
        soundtrack = self._files.enter_context(closing(self._soundtrack(file)))
        wanted = stretches if self._options.clone else first_of_each(stretches)
        yield from read_references(soundtrack, wanted, best)
        if self._sound_seconds is None:
            yield from skip_to(soundtrack, inf)
            self._sound_seconds = soundtrack.position / soundtrack.reader.sample_rate

    def _conclude(self, report: SpeechReport, mix: Mix) -> None:
        dub = self._dub
        dub.duration, dub.passed = mix.seconds, report.passed
        dub.warnings += [*report.warnings, *mix.warnings]
        if report.finish_reason != "stop" or has_loss(mix.warnings):
            dub.finish_reason = "length"
        if (excess := mix.seconds - mix.original_seconds) > ON_TIME_SECONDS:
            dub.warnings.append(f"The speech runs on for {excess:.1f}s after the recording's end.")

    async def _blocking(self, work: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, partial(work, *arguments))


def _without_speakers(options: TranscribeOptions) -> TranscribeOptions:
    return replace(options, diarize=False, speaker_count=None, known_speakers=())


def _loudness(references: dict[str | None, list[Reference]]) -> float:
    levels = (measure_loudness(own[0].samples, OUTPUT_RATE) for own in references.values())
    heard = [level for level in levels if level > SILENCE_LUFS]
    return min(max(median(heard), QUIETEST), LOUDEST) if heard else USUAL_LOUDNESS
