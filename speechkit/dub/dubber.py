"""Dubs one recording."""

import asyncio
import hashlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import ExitStack, aclosing, closing
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from pathlib import Path
from statistics import median
from typing import Any, BinaryIO, TypeVar

from speechkit.audio.loudness import SILENCE_LUFS, measure_loudness
from speechkit.audio.read.soundtrack import Soundtrack
from speechkit.audio.read.source import AudioSource, open_seekable, reporting_io_errors
from speechkit.audio.write.encode import encode
from speechkit.core.errors import InvalidRequestError, NoSpeakerEncoderError, UnsupportedError
from speechkit.core.file_identity import is_same_file
from speechkit.core.lease import Models
from speechkit.core.option_values import ClonedVoice
from speechkit.core.options import MAX_SPEAKERS, DubOptions, SpeechOptions
from speechkit.core.request_work import CountedThreads
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE
from speechkit.core.transcript import FinishReason, Segment, Transcript
from speechkit.core.version import version
from speechkit.core.warnings import has_loss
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
from speechkit.dub.result import ON_TIME_SECONDS, Dub, DubProgress, Line
from speechkit.dub.script import check_lines, lines_of
from speechkit.formats.subtitle_reader import Subtitles
from speechkit.speak.journal import Journal
from speechkit.speak.result import SpeechReport
from speechkit.speak.task import SpeechTask
from speechkit.text.languages import known_code
from speechkit.transcribe.sentences import sentences
from speechkit.transcribe.task import TranscriptionTask
from speechkit.transcribe.track_choice import track_choice
from speechkit.transcribe.translation import ChatTranslator
from speechkit.transcribe.unreliable import unreliable_advice, unreliable_warning
from speechkit.voices.enroll import Enroller

T = TypeVar("T")

DIGEST_STEP_BYTES = 2**23
MIN_LUFS, USUAL_LUFS, MAX_LUFS = -30, -20, -16
"""Between these, the new speech is as loud as the old."""


@dataclass
class _Transcribed:
    """What a dub keeps of a transcript, in the form in which the journal holds it."""

    lines: list[Line]
    duration: float
    finish_reason: FinishReason
    warnings: list[str]
    undubbed_starts: list[float]
    """When each sentence that was not understood begins."""


class Dubber:
    def __init__(
        self,
        models: Models,
        speech: SpeechTask,
        transcription: TranscriptionTask,
        enroller: Enroller,
        settings: Settings,
        options: DubOptions,
        dub: Dub,
        journal: Journal | None,
    ) -> None:
        if not options.to_language.strip():
            raise InvalidRequestError.about("to_language", "is needed, such as yo or English.")
        dub.language = known_code(options.to_language, "to_language")
        self._options = replace(options, to_language=dub.language)
        self._speech, self._transcription, self._enroller = speech, transcription, enroller
        self._models, self._settings, self._dub, self._journal = models, settings, dub, journal
        self._track = track_choice(options.transcribing)
        self._sound_seconds: float | None = None
        self._undubbed_starts: list[float] = []
        # One thread does all that touches the files, so none is closed under a step.
        self._thread = CountedThreads(1, "speechkit-dub")
        self._files = ExitStack()

    async def run(
        self, source: AudioSource, output: Path | None, script: Subtitles | None
    ) -> AsyncGenerator[DubProgress, None]:
        """With no `output`, it stops at the script."""
        dub, settings, chat = self._dub, self._settings, self._models.chat()
        try:
            file, mix = await self._blocking(self._open, source, output)
            recall = self._recall_translation
            translator = ChatTranslator(chat, dub.language, recall) if chat else None
            parties = (self._models, self._transcription, translator)
            plan = await make_plan(*parties, settings, self._options, dub, script, mix is not None)
            stages = [self._transcribe(file, plan)] if script is None else []
            stages.append(self._translate(plan, translator))
            if mix:
                stages.append(self._speak(file, plan, mix))
            for stage in stages:
                async with aclosing(stage):
                    async for progress in stage:
                        dub.stage, dub.progress = progress
                        yield progress
        finally:
            closed = self._thread.submit(self._files.close)
            self._thread.shutdown(wait=False)
            try:
                await asyncio.shield(asyncio.wrap_future(closed))
            finally:
                if chat:
                    await chat.aclose()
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

    async def _transcribe(self, file: BinaryIO, plan: DubPlan) -> AsyncGenerator[DubProgress, None]:
        dub, options, journal, result = self._dub, plan.transcribing, self._journal, None
        yield DubProgress("transcribing")
        if journal:
            models = await asyncio.to_thread(journal.models.transcription)
            clips = [(name, hashlib.sha256(clip).digest()) for name, clip in options.known_speakers]
            facts = (await self._digest(file), options, clips, await asyncio.to_thread(version))
            result = await journal.recall(models, facts, _Transcribed)
        warnings = []
        while result is None:
            heard, shortfall = Transcript(), 0.0
            try:
                async with aclosing(self._transcription.stream(file, options, heard)) as segments:
                    async for segment in segments:
                        seconds = segment.end - segment.start
                        shortfall += seconds if segment.is_unreliable else -seconds
                        # The rest is not waited for once it could no longer tip the balance.
                        if 0 <= (self._sound_seconds or inf) - segment.start < shortfall:
                            raise _not_understood(heard)
                        yield DubProgress("transcribing", heard.progress)
            except NoSpeakerEncoderError as error:
                warnings.append(f"Everyone was given one voice. {error}")
                options = replace(options, diarize=False, speaker_count=None, known_speakers=())
                continue
            if shortfall > 0:
                raise _not_understood(heard)
            spoken = await asyncio.to_thread(sentences, heard.segments, heard.speech)
            lines = lines_of((s for s in spoken if not s.is_unreliable), options.to_language)
            warnings, reason = warnings + heard.warnings, heard.finish_reason
            if undubbed := [each for each in spoken if each.is_unreliable]:
                kept = " and keeps its original sound" if self._options.original else ""
                warnings.append(unreliable_warning(undubbed, f"it was not dubbed{kept}"))
                reason = "length"
            starts = [each.start for each in undubbed]
            result = _Transcribed(lines, heard.duration, reason, warnings, starts)
            if journal and lines and not heard.used_fallback:
                await journal.remember(models, facts, result)
        if not result.lines:
            fault = "No speech was heard in the recording, so none can be dubbed."
            raise InvalidRequestError(" ".join([fault, *result.warnings]))
        self._undubbed_starts = result.undubbed_starts
        dub.warnings.add(*result.warnings)
        dub.lines, dub.finish_reason = result.lines, result.finish_reason
        dub.duration = self._sound_seconds = result.duration

    async def _digest(self, file: BinaryIO) -> str:
        digest = hashlib.sha256()
        await self._blocking(file.seek, 0)
        while chunk := await self._blocking(file.read, DIGEST_STEP_BYTES):
            await self._blocking(digest.update, chunk)
        return digest.hexdigest()

    async def _clone(self, reference: Reference) -> ClonedVoice:
        """The reference's transcript is kept, so that a later run gets the very same voice."""
        wav = await asyncio.to_thread(encode, reference.samples, OUTPUT_RATE, "wav")
        text, facts = None, (hashlib.sha256(wav).digest(), reference.language)
        if journal := self._journal:
            models = await asyncio.to_thread(journal.models.transcription)
            text = await journal.recall(models, facts, str)
        voice = await self._enroller.enroll([(text, wav)], language=reference.language)
        if journal and text is None:
            await journal.remember(models, facts, voice.texts[0])
        return voice

    async def _recall_translation(
        self, facts: object, ask: Callable[[], Awaitable[str | None]]
    ) -> str | None:
        """A failure is not kept, so that the next run asks again."""
        journal, settings = self._journal, self._settings
        model = repr((settings.chat_url, settings.chat_model, settings.chat_extra_body))
        if journal and (kept := await journal.recall(model, facts, str)):
            return kept
        if (text := await ask()) and journal:
            await journal.remember(model, facts, text)
        return text

    async def _translate(
        self, plan: DubPlan, chat: ChatTranslator | None
    ) -> AsyncGenerator[DubProgress, None]:
        plan.choose_translator(dub := self._dub)
        if dub.translator != "chat" or chat is None:
            return

        async def originals() -> AsyncGenerator[Segment, None]:
            for each in dub.lines:
                yield Segment(
                    each.text, each.original_start, each.original_end, language=each.language
                )

        done = 0
        yield DubProgress("translating", 0.0)
        async with aclosing(chat.translate(originals())) as results:
            async for result in results:
                line = dub.lines[done]
                if result.text is None:
                    dub.finish_reason = "length"
                    dub.warnings.add(result.warning("it was not dubbed"))
                else:
                    line.original_text, line.text = line.text, result.text
                    line.language = dub.language
                yield DubProgress("translating", (done := done + 1) / len(dub.lines))

    async def _speak(
        self, file: BinaryIO, plan: DubPlan, mix: Mix
    ) -> AsyncGenerator[DubProgress, None]:
        dub, casting, report = self._dub, plan.casting, SpeechReport()
        lines = [
            line for line in dub.lines if line.language == dub.language or casting.must_translate
        ]
        check_lines(lines, self._settings)
        yield DubProgress("casting")
        references: dict[str | None, list[Reference]] = {}
        reading = self._read_references(file, references)
        while await self._blocking(next, reading, True) is None:
            pass
        voices = await casting.cast(dub.lines, references, self._clone)
        dub.voices = {speaker: voice.name for speaker, voice in voices.items()}
        common = self._options.speaking
        if common.loudness is None:
            common = replace(common, loudness=await self._blocking(_loudness, references))
        references.clear()

        def options(line: Line) -> SpeechOptions:
            target = None if line.language == dub.language else dub.language
            voice = voices[line.speaker].resolved
            return replace(common, voice=voice, language=line.language, translate_to=target)

        yield DubProgress("speaking", 0.0)
        end = max(self._sound_seconds or 0, mix.picture_seconds)
        next_starts = iter([line.original_start for line in lines[1:]])
        stops = [*self._undubbed_starts, end]
        spoken = fitted(lines, options, stops, self._speech, report, self._journal)
        async with aclosing(spoken):
            async for line, samples in spoken:
                await self._blocking(mix.add, line, samples)
                # The sound is final up to where it starts to fall for the next line.
                until = max(next(next_starts, 0) - REACH_SECONDS, line.end or 0)
                while await self._blocking(mix.step, until):
                    yield DubProgress("speaking", min(1.0, mix.seconds / (end or 1)))
        while await self._blocking(mix.step):
            yield DubProgress("speaking", min(1.0, mix.seconds / (end or 1)))
        await self._blocking(mix.finish)
        self._conclude(report, mix)

    def _read_references(
        self, file: BinaryIO, best: dict[str | None, list[Reference]]
    ) -> Iterator[None]:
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
        dub.warnings.add(*report.warnings, *mix.warnings)
        if report.finish_reason != "stop" or has_loss(mix.warnings):
            dub.finish_reason = "length"
        if (excess := mix.seconds - mix.original_seconds) > ON_TIME_SECONDS:
            dub.warnings.add(f"The speech runs on for {excess:.1f}s after the recording's end.")

    async def _blocking(self, work: Callable[..., T], *arguments: Any) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, partial(work, *arguments))


def _not_understood(heard: Transcript) -> UnsupportedError:
    advice = unreliable_advice([each for each in heard.segments if each.is_unreliable])
    return UnsupportedError(
        f"Most of the speech was not understood, so it can be dubbed only from a script. {advice}"
    )


def _loudness(references: dict[str | None, list[Reference]]) -> float:
    levels = (measure_loudness(own[0].samples, OUTPUT_RATE) for own in references.values())
    heard = [level for level in levels if level > SILENCE_LUFS]
    return min(max(median(heard), MIN_LUFS), MAX_LUFS) if heard else USUAL_LUFS
