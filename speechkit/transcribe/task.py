"""Transcribing, as the front ends and the other tasks ask for it."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from speechkit.core.batcher import jobs_in_process
from speechkit.core.lease import Lease, Models
from speechkit.core.metrics import TaskMetrics, start_time
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import BACKGROUND, Priority
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.tracing import span
from speechkit.core.transcript import Abilities, Segment, Transcript
from speechkit.transcribe.abilities import find_language
from speechkit.transcribe.live.follow import follow
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.transcriber import Transcriber, load_transcriber
from speechkit.transcribe.translation import as_spoken, chat_target, translated
from speechkit.transcribe.window_reader import Recording


class TranscriptionTask:
    def __init__(
        self, settings: Settings, lease: Lease, metrics: TaskMetrics, batch_room: Callable[[], int]
    ) -> None:
        """`batch_room` gives the default recognizer's `free_windows`."""
        self.running = 0
        self._settings = settings
        self._lease = lease
        self._metrics = metrics
        self._batch_room = batch_room

    async def abilities(self, options: TranscribeOptions) -> Abilities:
        """What the recognizer that these options choose can do for them."""
        with self._lease() as models:
            transcriber, options = await self.prepare(models, options)
        abilities = transcriber.recognizer.abilities
        is_by_chat = chat_target(options, abilities, self._settings)
        return replace(abilities, word_times=False) if is_by_chat else abilities

    async def check(self, options: TranscribeOptions) -> None:
        """Refuse now what could not be transcribed later."""
        with self._lease() as models:
            transcriber, options = await self.prepare(models, options)
            is_by_chat = chat_target(options, transcriber.recognizer.abilities, self._settings)
            transcriber.check(as_spoken(options, []) if is_by_chat else options)

    async def prepare(
        self, models: Models, options: TranscribeOptions
    ) -> tuple[Transcriber, TranscribeOptions]:
        """A request's transcriber, and its options with SPEECHKIT_ASR_LANGUAGES as their default.

        A model that is asked for by name gets only those of the languages that it has.
        """
        languages = () if (options.language or "").strip() else self._settings.asr_languages
        if languages:
            options = replace(options, language=",".join(languages))
        transcriber = await load_transcriber(models, self._settings, options)
        known = transcriber.recognizer.abilities.languages
        if languages and known and transcriber.chosen.is_listed:
            shared = (code for code in languages if find_language(code, known))
            options = replace(options, language=",".join(shared) or None)
        return transcriber, options

    async def transcribe(
        self,
        source: Recording,
        options: TranscribeOptions,
        language_before: str | None = None,
        priority: Priority | None = None,
    ) -> Transcript:
        transcript = Transcript()
        async for _ in self.stream(source, options, transcript, language_before, priority):
            pass
        return transcript

    async def stream(
        self,
        source: Recording,
        options: TranscribeOptions,
        transcript: Transcript,
        language_before: str | None = None,
        priority: Priority | None = None,
    ) -> AsyncGenerator[Segment, None]:
        """Segments in order, each added to `transcript`.

        Only live audio has a `priority`. It may be decoded many times, so its turn is counted.
        """
        started, is_partial = start_time(), priority is not None and priority.value == BACKGROUND
        with self._lease() as models, span("transcribe") as traced:
            transcriber, options = await self.prepare(models, options)
            transcript.warnings.add(*transcriber.chosen.warnings)
            traced.set(model=transcriber.chosen.name, partial=is_partial or None)
            options = replace(options, model=None)
            recognize = partial(
                transcriber.stream, source, language_before=language_before, priority=priority
            )
            target = chat_target(options, transcriber.recognizer.abilities, self._settings)
            if target and (chat := models.chat()):
                segments = translated(recognize, options, chat, target, transcript)
            else:
                segments = recognize(options, transcript)
            self.running += 1
            try:
                async with aclosing(segments):
                    async for segment in segments:
                        yield segment
            finally:  # A caller may hang up.
                self.running -= 1
                if priority is None:
                    self._count(transcript)
                traced.set(audio_seconds=_seconds_read(transcript))
            traced.set(language=transcript.language, finish_reason=transcript.finish_reason)
        if not is_partial:
            duration, reason = transcript.duration, transcript.finish_reason
            self._metrics.finished("transcribe", started, duration, reason)

    def follow(
        self, audio: AsyncGenerator[Samples, None], options: TranscribeOptions
    ) -> AsyncGenerator[Segment | Transcript, None]:
        """The words of live audio at RECOGNITION_RATE as they become stable, and then each turn."""
        recognizer = self.live_recognizer()
        recognizer.options = options
        if options.to_language and self._settings.chat_url:  # Each would be a request to it.
            recognizer.gives_partials = False
        return follow(audio, recognizer, self._settings.max_turn_seconds)

    def live_recognizer(self) -> LiveRecognizer:
        def free_windows() -> int:
            return self._batch_room() - max(self.running, jobs_in_process())

        recognizer = LiveRecognizer(self.transcribe, free_windows, self._count)
        recognizer.gives_partials = self._settings.partial_transcripts
        return recognizer

    def _count(self, transcript: Transcript) -> None:
        self._metrics.used("transcribe", _seconds_read(transcript))


def _seconds_read(transcript: Transcript) -> float:
    return max(transcript.duration, transcript.segments[-1].end if transcript.segments else 0)
