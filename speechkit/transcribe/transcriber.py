"""Speech to text: decode, cut into windows, recognize them side by side, and join in order."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import ExitStack, aclosing, closing
from dataclasses import replace

from speechkit.core.lease import ChosenRecognizer, Models
from speechkit.core.options import TranscribeOptions
from speechkit.core.priority import Priority
from speechkit.core.protocols import SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.core.transcript import Segment, Transcript
from speechkit.core.warnings import Warnings, has_loss
from speechkit.transcribe.abilities import find_language
from speechkit.transcribe.assembly import TranscriptAssembler
from speechkit.transcribe.diarize.turn_reader import TurnReader
from speechkit.transcribe.routing import LanguageRouter
from speechkit.transcribe.span_recognizer import SpanRecognizer
from speechkit.transcribe.window_reader import Recording, WindowReader
from speechkit.transcribe.windows import WindowSize


class Transcriber:
    def __init__(
        self,
        chosen: ChosenRecognizer,
        settings: Settings,
        speaker_encoder: Callable[[], Awaitable[SpeakerEncoder]],
    ) -> None:
        self.chosen = chosen
        self.recognizer = chosen.engine
        self._speaker_encoder = speaker_encoder
        self._settings = settings

    def trusts(self, language: str | None) -> bool:
        """Whether its transcripts in this language may feed cloning or judge speech."""
        trusted = self._settings.asr_trusted_languages
        if trusted is None:
            trusted = self.recognizer.abilities.trusted_languages
        if language is None:  # A model that does not say must be trusted in all that it knows.
            known = self.recognizer.abilities.languages
            if known is None:
                return bool(trusted)
            return all(find_language(code, trusted) for code in known)
        return find_language(language, trusted) is not None

    def check(self, options: TranscribeOptions) -> None:
        """Refuse now what could not be transcribed later."""
        self._router(options, Warnings())

    async def transcribe(self, source: Recording, options: TranscribeOptions) -> Transcript:
        transcript = Transcript()
        async for _ in self.stream(source, options, transcript):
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
        """Segments in order, each added to `transcript`. Their texts concatenate to its text."""
        router = self._router(options, transcript.warnings)
        by_model = router.main.options.diarize
        trusted = self._settings.asr_trusted_languages or ()
        spans = SpanRecognizer(router, trusted, language_before, priority or Priority())
        assembly = TranscriptAssembler(transcript, renames_speakers=by_model)
        size = WindowSize(self.recognizer.abilities.window_seconds, ends_at_pauses=not by_model)
        with ExitStack() as readers:
            reader = WindowReader(source, self._settings, options, size)
            read = readers.enter_context(closing(reader)).read
            if options.names_speakers and not by_model:
                turns = TurnReader(reader, self._speaker_encoder, options, self._settings)
                read = readers.enter_context(closing(turns)).read
            async with aclosing(spans.recognize(read)) as results:
                async for result in results:
                    for segment in assembly.add(result):
                        if reader.declared_seconds:
                            done = min(1, segment.end / reader.declared_seconds)
                            transcript.progress = max(done, transcript.progress or 0)
                        yield segment
        for segment in assembly.release():
            yield segment
        transcript.duration, transcript.used_fallback = reader.seconds_read, router.used_fallback
        transcript.language = next(iter(transcript.languages), router.main.options.language)
        if (probability := spans.report.probability(transcript.language)) is not None:
            transcript.language_probability = probability
        transcript.warnings.add(*spans.warnings(), *reader.warnings)
        if has_loss(reader.warnings):
            transcript.finish_reason = "length"
        transcript.progress = 1.0

    def _router(self, options: TranscribeOptions, warnings: Warnings) -> LanguageRouter:
        """A model that names speakers cannot be told of them, or share a recording with another."""
        is_told = options.known_speakers or options.speaker_count
        by_model = options.diarize and self.recognizer.abilities.diarization and not is_told
        plain = replace(options, diarize=by_model, known_speakers=(), speaker_count=None)
        specialists = {} if by_model else self.chosen.specialists
        incidental = self.chosen.incidental_languages
        return LanguageRouter(self.recognizer, specialists, plain, warnings, incidental)


async def load_transcriber(
    models: Models, settings: Settings, options: TranscribeOptions
) -> Transcriber:
    return Transcriber(await models.recognizer(options), settings, models.speaker_encoder)
