"""Speech to text: decode, cut into windows, recognize them side by side, and join in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import ExitStack, aclosing, closing
from dataclasses import replace

from speechkit.core.options import TranscribeOptions
from speechkit.core.protocols import Recognizer, SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.core.tasks import cancel_and_wait
from speechkit.core.transcript import Recognition, Segment, Transcript
from speechkit.text.length import spoken_length
from speechkit.text.words import needs_space
from speechkit.transcribe.abilities import find_language, fit_options
from speechkit.transcribe.diarize.turn_reader import TurnReader
from speechkit.transcribe.recover import recognize_window
from speechkit.transcribe.window_reader import Recording, WindowReader
from speechkit.transcribe.windows import Window, WindowSize

SURE_LANGUAGE = 0.6
"""Below this probability, the next window detects the language for itself."""
SURE_LENGTH = 20
"""Nor does a cough, or a word or two, decide for the rest."""


class Transcriber:
    def __init__(
        self,
        recognizer: Recognizer,
        settings: Settings,
        speaker_encoder: Callable[[], Awaitable[SpeakerEncoder]],
    ) -> None:
        self.recognizer = recognizer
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

    async def transcribe(self, source: Recording, options: TranscribeOptions) -> Transcript:
        transcript = Transcript()
        async for _ in self.stream(source, options, transcript):
            pass
        return transcript

    async def stream(
        self, source: Recording, options: TranscribeOptions, transcript: Transcript
    ) -> AsyncGenerator[Segment, None]:
        """Segments in order, each added to `transcript`. Their texts concatenate to its text."""
        asked, abilities = options, self.recognizer.abilities
        options = fit_options(options, abilities)
        with ExitStack() as readers:
            reader = WindowReader(
                source, self._settings, asked, WindowSize(abilities.window_seconds)
            )
            read = readers.enter_context(closing(reader)).read
            if options.names_speakers:
                turns = TurnReader(reader, self._speaker_encoder, options, self._settings)
                read = readers.enter_context(closing(turns)).read
            plain = replace(options, diarize=False, known_speakers=(), speaker_count=None)
            async with aclosing(self._recognitions(read, plain)) as recognitions:
                async for heard in recognitions:
                    _record(transcript, heard)
                    for segment in heard.segments:
                        before = transcript.segments[-1].text if transcript.segments else ""
                        transcript.segments.append(segment := _spaced(segment, before))
                        if reader.declared_seconds:
                            transcript.progress = min(1, segment.end / reader.declared_seconds)
                        yield segment
        transcript.duration = reader.seconds_read
        transcript.language = transcript.language or options.language
        transcript.warnings += reader.warnings
        transcript.progress = 1.0

    async def _recognitions(
        self, read: Callable[[], Awaitable[list[Window] | None]], options: TranscribeOptions
    ) -> AsyncGenerator[Recognition, None]:
        waiting: deque[Window] = deque()
        running: deque[asyncio.Task[list[Recognition]]] = deque()
        is_read = False
        is_settled = options.language is not None or not self.recognizer.abilities.decoding_options
        started = 0
        try:
            while running or waiting or not is_read:
                has_room = len(running) < (self.recognizer.parallel_windows if is_settled else 1)
                if running and (running[0].done() or not has_room or (is_read and not waiting)):
                    for heard in await running[0]:
                        is_sure = (heard.language_probability or 0) >= SURE_LANGUAGE
                        if is_sure and spoken_length(heard.text) >= SURE_LENGTH:
                            options, is_settled = replace(options, language=heard.language), True
                        is_settled |= heard.language_probability is None
                        yield heard
                    running.popleft()
                elif waiting:
                    # A recording's first window goes ahead of other recordings' later ones.
                    work = recognize_window(
                        self.recognizer, waiting.popleft(), options, min(started, 1)
                    )
                    running.append(asyncio.create_task(work))
                    started += 1
                else:
                    windows = await read()
                    is_read = windows is None
                    waiting += windows or ()
        finally:
            await cancel_and_wait(running)


def _record(transcript: Transcript, heard: Recognition) -> None:
    transcript.prompt_tokens += heard.prompt_tokens
    transcript.warnings += [text for text in heard.warnings if text not in transcript.warnings]
    if heard.truncated:
        transcript.finish_reason = "length"
    if not heard.segments:
        return
    surer = (heard.language_probability or 0) > (transcript.language_probability or 0)
    if transcript.language is None or surer:
        transcript.language = heard.language
        transcript.language_probability = heard.language_probability
    if heard.confidence is not None:
        transcript.confidence = min(heard.confidence, transcript.confidence or 1)


def _spaced(segment: Segment, before: str) -> Segment:
    """With one space before it, unless it comes first or its script has none."""
    space = " " if before and needs_space(before, segment.text.lstrip()) else ""
    words = list(segment.words)
    if words:
        words[0] = replace(words[0], text=space + words[0].text.lstrip())
        words[-1] = replace(words[-1], text=words[-1].text.rstrip())
    return replace(segment, text=space + segment.text.strip(), words=tuple(words))
