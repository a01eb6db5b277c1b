"""The one entry to every task, over models that load on demand. It runs on the kit's loop."""

import logging
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from speechkit.audio.read.source import AudioSource
from speechkit.converse.conversation import Conversation
from speechkit.converse.response import Observer
from speechkit.core.batcher import jobs_in_process
from speechkit.core.caller import current_caller
from speechkit.core.chat import ChatHabits
from speechkit.core.cloning import ClonedVoice, CloneMethod
from speechkit.core.collector import freeze_loaded
from speechkit.core.errors import ForbiddenError, UnsupportedError, describe
from speechkit.core.options import DubOptions, SpeechOptions, TranscribeOptions
from speechkit.core.priority import BACKGROUND, PlaybackState, Priority
from speechkit.core.protocols import ChatModel, Recognizer, Synthesizer
from speechkit.core.settings import Settings
from speechkit.core.speech import OUTPUT_RATE, Samples
from speechkit.core.tracing import span
from speechkit.core.transcript import Abilities, Segment, Transcript
from speechkit.dub.dubber import Dubber
from speechkit.dub.plan import dub_languages
from speechkit.dub.result import Dub
from speechkit.dub.script import LIMIT as DUB_LIMIT
from speechkit.dub.timed_reading import read_at_times
from speechkit.formats.lexicons import read_lexicon
from speechkit.formats.subtitle_reader import Subtitles
from speechkit.models.speakers.loader import load_speaker_encoder
from speechkit.runtime.catalog import Catalog, Lease
from speechkit.runtime.dub_stages import DubStages
from speechkit.runtime.language_routing import for_language
from speechkit.runtime.lazy import Lazy
from speechkit.runtime.metrics import TaskMetrics, start_time
from speechkit.runtime.recognizer_routing import RecognizerRouter
from speechkit.runtime.registry import check_engines
from speechkit.runtime.turn_model import OptionalTurnModel
from speechkit.runtime.voice_routing import VoiceRouter
from speechkit.runtime.warm_up import warm_up_recognition, warm_up_speech
from speechkit.speak.allowance import Allowance
from speechkit.speak.journal import Journal
from speechkit.speak.playback import Playback
from speechkit.speak.reader import Reading, ScriptReader
from speechkit.speak.renderer import ScriptRenderer
from speechkit.speak.result import Speech, SpeechReport, SpokenPart
from speechkit.speak.script import Mark, Say, Script
from speechkit.speak.voicing import Voicing, worded
from speechkit.text.languages import language_code
from speechkit.text.spoken.lexicon import Lexicon
from speechkit.text.validation import as_clean_options
from speechkit.transcribe.abilities import known_code, translates_to
from speechkit.transcribe.live.follow import follow
from speechkit.transcribe.live.live_recognizer import LiveRecognizer
from speechkit.transcribe.transcriber import Transcriber
from speechkit.transcribe.translation import as_spoken, translated
from speechkit.transcribe.window_reader import Recording
from speechkit.voices.enroll import Enroller, OnMismatch
from speechkit.voices.library import VoiceLibrary
from speechkit.voices.store import StoredVoice
from speechkit.voices.transcript_check import Transcribers, TranscriptCheck

logger = logging.getLogger(__name__)

CONVERSATION_WINDOW = 2
"""The next phrase is generated beside this one, so that no gap opens between them."""


class Runtime:
    def __init__(self, settings: Settings) -> None:
        self.settings = check_engines(settings)
        self.catalog = Catalog(
            settings, lambda task: self.synthesizer if task == "tts" else self.recognizer
        )
        load = self.catalog.lineup.load_default
        self.synthesizer: Lazy[Synthesizer] = Lazy(lambda: load("tts"))
        self.recognizer: Lazy[Recognizer] = Lazy(lambda: load("asr"))
        self.speaker_encoder = Lazy(lambda: load_speaker_encoder(settings))
        self.turn_model = OptionalTurnModel(settings)
        self.library = VoiceLibrary(settings, self._enroller)
        self.voices = VoiceRouter(settings, self.catalog, self.library)
        self.recognizers = RecognizerRouter(
            settings, self.catalog, lambda: self.speaker_encoder.get()
        )
        self.metrics = TaskMetrics(lambda: getattr(self.synthesizer.loaded, "real_time_streams", 0))
        path = settings.lexicon and Path(settings.lexicon).expanduser()
        self._lexicon = Lexicon(read_lexicon(path).pairs if path else ())
        self.transcript_check = TranscriptCheck(self._transcribers)
        self._chat_habits = ChatHabits()
        self._speaking = self._transcribing = 0
        self._is_warm = False

    @property
    def is_ready(self) -> bool:
        return self._is_warm and not (self.synthesizer.is_dead or self.recognizer.is_dead)

    def open_streams(self) -> int:
        """Texts that are being spoken, and recordings that are being heard."""
        return self._speaking + self._transcribing

    async def speak(
        self, script: Script, *, resolved: bool = False, allowance: Allowance | None = None
    ) -> Speech:
        """The whole speech, in memory."""
        chunks, parts, report = [np.zeros(0, np.float32)], [], SpeechReport()
        source = self.stream_whole(script, report, resolved=resolved, allowance=allowance)
        async with aclosing(source):
            async for item in source:
                if isinstance(item, SpokenPart):
                    parts.append(item)
                elif not isinstance(item, Mark):
                    chunks.append(item)
        return Speech(np.concatenate(chunks), tuple(parts), report)

    def stream_whole(
        self,
        script: Script,
        report: SpeechReport,
        *,
        resolved: bool = False,
        allowance: Allowance | None = None,
    ) -> AsyncGenerator[Samples | SpokenPart | Mark, None]:
        """The audio of a reply that is sent only at its end, under the limits on such a one."""
        return self.stream(
            script,
            report,
            live=False,
            resolved=resolved,
            limit="max_text_characters",
            allowance=allowance or Allowance(self.settings, is_whole=True),
        )

    async def stream(
        self,
        script: Script,
        report: SpeechReport,
        *,
        live: bool,
        resolved: bool = False,
        live_window: int | None = None,
        limit: str = "max_stream_characters",
        allowance: Allowance | None = None,
        journal: Journal | None = None,
    ) -> AsyncGenerator[Samples | SpokenPart | Mark, None]:
        """See `ScriptRenderer.stream`, and `Voicing` for `resolved`. `limit` names a setting."""
        reader = self._reader(report, limit, allowance)
        started, seconds, metrics = start_time(), 0.0, self.metrics
        # A conversation was admitted when it opened, so its answers wait and are not refused.
        caller = PlaybackState.WAITING if live_window else PlaybackState.NEW
        playback = Playback(caller, metrics.underruns.inc) if live else None
        stored: set[str] = set()
        with self.catalog.lease() as lease, span("speak") as traced:

            async def choose(options: SpeechOptions) -> tuple[Synthesizer, SpeechOptions, str]:
                if isinstance(options.voice, ClonedVoice) and options.voice.stored_id:
                    stored.add(options.voice.stored_id)
                    await self.library.require_stored(options.voice.stored_id)
                synthesizer, options, warnings, name = await self.voices.choose(lease, options)
                report.warn(warnings)
                traced.set(model=name)
                return synthesizer, options, name

            listener = partial(self.recognizers.listener, lease)
            voicing = Voicing(self.resolve_voice, self.for_language, report, resolved)
            speaker = ScriptRenderer(
                choose, self.settings, report, voicing, listener, reader, journal
            )
            source = speaker.stream(script, playback=playback, live_window=live_window)
            self._speaking += 1
            try:
                async with aclosing(source):
                    async for item in source:
                        if isinstance(item, np.ndarray):
                            if live and not seconds:
                                metrics.first_audio.observe(time.perf_counter() - started)
                                metrics.streams.inc()
                                traced.event("first_audio")
                            seconds += len(item) / OUTPUT_RATE
                        elif isinstance(item, SpokenPart):
                            for id in [*stored]:
                                await self.library.require_stored(id)
                        yield item
            finally:  # A listener may interrupt.
                self._speaking -= 1
                characters = reader.characters if seconds else 0
                metrics.used("speak", seconds, characters)
                traced.set(characters=characters, audio_seconds=seconds)
            traced.set(finish_reason=report.finish_reason)
        if not live:
            metrics.first_audio.observe(time.perf_counter() - started)
        metrics.finished("speak", started, seconds, report.finish_reason)

    async def words(
        self, script: Script, report: SpeechReport, limit: str = "max_stream_characters"
    ) -> AsyncGenerator[str, None]:
        """What would reach a voice for each thing to say. No model is loaded."""
        reader = self._reader(report, limit)

        is_refused = False

        async def or_warning(options: SpeechOptions, text: str) -> tuple[SpeechOptions, list[str]]:
            nonlocal is_refused
            try:
                return await self.for_language(options, text)
            except UnsupportedError as error:  # The words are of use before there is a voice.
                is_refused = True
                return options, [describe(error)]

        voicing = Voicing(self.voices.respelled, or_warning, report)
        async with aclosing(reader.entries(script)) as entries:
            async for entry in entries:
                if not isinstance(entry, Reading):
                    continue
                for say in (each for each in entry.entries if isinstance(each, Say)):
                    as_clean_options(say.options, self.settings)
                    options = await voicing.options(say, entry.given)
                    abilities = await self.voices.abilities(options)
                    if is_refused:
                        abilities = replace(abilities, is_monolingual=False)
                    yield (await worded(reader, say, options.voice, abilities)).spoken.strip()

    async def resolve_voice(self, options: SpeechOptions, is_legacy: bool = False) -> SpeechOptions:
        """See `VoiceRouter.resolve`."""
        return await self.voices.resolve(options, is_legacy)

    async def for_language(
        self, options: SpeechOptions, text: str = ""
    ) -> tuple[SpeechOptions, list[str]]:
        """See `language_routing.for_language`."""
        return await for_language(self.voices, self.catalog, options, text)

    async def check_speech(self, options: SpeechOptions) -> None:
        """Refuse now what could not be spoken later. A stored voice is encoded meanwhile."""
        with self.catalog.lease() as lease:
            options, _ = await self.for_language(await self.resolve_voice(options))
            synthesizer, options, *_ = await self.voices.choose(lease, options)
            synthesizer.plan("", options)

    async def enroll(
        self,
        recordings: Sequence[tuple[str | None, AudioSource]],
        method: CloneMethod = "m1",
        on_mismatch: OnMismatch = "refuse",
    ) -> ClonedVoice:
        if current_caller.get().secret is not None:
            raise ForbiddenError(
                "A client secret cannot clone a recording. Enroll it with an API key, and give "
                "the page the stored voice's name or the cloning_features."
            )
        with span("enroll") as traced:
            traced.set(recordings=len(recordings))
            return await (await self._enroller()).enroll(recordings, method, on_mismatch)

    async def read_features(self, features: str) -> ClonedVoice:
        return await (await self._enroller()).read_features(features)

    async def write_features(self, voice: ClonedVoice) -> str:
        return await (await self._enroller()).write_features(voice)

    async def create_voice(
        self,
        name: str,
        recordings: Sequence[tuple[str | None, bytes]],
        consent: str | None,
        on_mismatch: OnMismatch = "refuse",
    ) -> tuple[StoredVoice, tuple[str, ...]]:
        with span("enroll") as traced:
            traced.set(recordings=len(recordings))
            return await self.library.create(
                name, recordings, consent, await self.voices.reserved(), on_mismatch
            )

    async def abilities(self, options: TranscribeOptions) -> Abilities:
        """Those of the recognizer that these options choose."""
        with self.catalog.lease() as lease:
            options = await self.recognizers.with_default_languages(lease, options)
            abilities = (await self.recognizers.transcriber(lease, options, []))[
                0
            ].recognizer.abilities
        is_by_chat = self._chat_target(options, abilities)
        return replace(abilities, word_times=False) if is_by_chat else abilities

    async def check_transcription(self, options: TranscribeOptions) -> None:
        with self.catalog.lease() as lease:
            options = await self.recognizers.with_default_languages(lease, options)
            transcriber = (await self.recognizers.transcriber(lease, options, []))[0]
            is_by_chat = self._chat_target(options, transcriber.recognizer.abilities)
            transcriber.check(as_spoken(options, []) if is_by_chat else options)

    async def transcribe(self, source: Recording, options: TranscribeOptions) -> Transcript:
        transcript = Transcript()
        async for _ in self.stream_transcript(source, options, transcript):
            pass
        return transcript

    async def stream_transcript(
        self,
        source: Recording,
        options: TranscribeOptions,
        transcript: Transcript,
        journal: Journal | None = None,
    ) -> AsyncGenerator[Segment, None]:
        segments = self._segments(source, options, transcript, journal=journal)
        try:
            async with aclosing(segments):
                async for segment in segments:
                    yield segment
        finally:  # A caller may hang up.
            self._count(transcript)

    def follow(
        self, audio: AsyncGenerator[Samples, None], options: TranscribeOptions
    ) -> AsyncGenerator[Segment | Transcript, None]:
        """See `live.follow`. The audio is at RECOGNITION_RATE."""
        recognizer = self._live_recognizer()
        recognizer.options = options
        if options.to_language and self.settings.chat_url:  # Each would be a request to it.
            recognizer.gives_partials = False
        return follow(audio, recognizer, self.settings.max_turn_seconds)

    async def dub(
        self,
        source: AudioSource,
        output: Path | None,
        script: Subtitles | None,
        options: DubOptions,
        dub: Dub,
        journal: Journal | None = None,
    ) -> AsyncGenerator[None, None]:
        """See `Dubber.run`."""
        with self.catalog.lease() as lease, span("dub") as traced:
            async with self._chat() as chat:
                dubber = Dubber(self._stages(lease, journal, chat), self.settings, options, dub)
                async with aclosing(dubber.run(source, output, script)) as steps:
                    async for _ in steps:
                        yield
            traced.set(language=dub.language, audio_seconds=dub.duration)

    async def dub_languages(self) -> list[str]:
        """See `plan.dub_languages`."""
        with self.catalog.lease() as lease:
            return await dub_languages(self._stages(lease, None, None), self.settings)

    async def read_at_times(
        self, dub: Dub, options: SpeechOptions, report: SpeechReport, journal: Journal | None
    ) -> AsyncGenerator[Samples, None]:
        """See `timed_reading.read_at_times`."""
        with self.catalog.lease() as lease:
            speech = read_at_times(dub, options, self._stages(lease, journal, None), report)
            async with aclosing(speech):
                async for samples in speech:
                    yield samples

    def early_start(self, asked: int | None = None) -> int | None:
        """For `from_deltas`. None if a cut in mid-clause could part an entry of the lexicon."""
        return None if self._lexicon.has_phrases else asked or self.settings.early_start_characters

    def conversation(self, observer: Observer) -> Conversation:
        chat = self._chat_client()
        speak = partial(self.stream, live=True, resolved=True, live_window=CONVERSATION_WINDOW)
        recognizer, early = self._live_recognizer(), self.early_start()
        return Conversation(
            recognizer, self.resolve_voice, speak, chat, observer, self.settings, early
        )

    async def warm_up(self) -> None:
        """Load the engines in turn. With `auto`, speech goes on without a recognizer that fails."""
        self._is_warm = False
        await self.catalog.listed("tts")  # A wrong entry is refused now, though it loads later.
        speaks = self.settings.tts_engine != "none"
        if speaks:
            await warm_up_speech(await self.synthesizer.get())
        try:
            if self.settings.asr_engine != "none":
                await warm_up_recognition(await self._default_transcriber())
        except Exception as error:
            if self.settings.asr_engine != "auto" or not speaks:
                raise
            if self.recognizer.refusal is None:
                self.recognizer.close()
                self.recognizer.refusal = f"Transcription is unavailable. {describe(error)}"
                logger.warning("%s", self.recognizer.refusal)
        freeze_loaded()  # First calls import more.
        self._is_warm = True

    def close(self) -> None:
        self.synthesizer.close()
        self.recognizer.close()
        self.speaker_encoder.close()
        self.turn_model.close()
        self.catalog.close()

    def _reader(
        self, report: SpeechReport, limit: str, allowance: Allowance | None = None
    ) -> ScriptReader:
        allowance = allowance or Allowance(self.settings, is_whole=False)
        return ScriptReader(self.settings, report, limit, allowance, self._lexicon)

    async def _segments(
        self,
        source: Recording,
        options: TranscribeOptions,
        transcript: Transcript,
        language_before: str | None = None,
        priority: Priority | None = None,
        journal: Journal | None = None,
    ) -> AsyncGenerator[Segment, None]:
        started, is_partial = start_time(), priority is not None and priority.value == BACKGROUND
        with self.catalog.lease() as lease, span("transcribe") as traced:
            options = await self.recognizers.with_default_languages(lease, options)
            transcriber, name = await self.recognizers.transcriber(
                lease, options, transcript.warnings, journal
            )
            traced.set(model=name, partial=is_partial or None)
            options = replace(options, model=None)
            hear = partial(
                transcriber.stream, source, language_before=language_before, priority=priority
            )
            target = self._chat_target(options, transcriber.recognizer.abilities)
            if target and (chat := self._chat_client()):
                segments = translated(hear, options, chat, target, transcript)
            else:
                segments = hear(options, transcript)
            self._transcribing += 1
            try:
                async with aclosing(segments):
                    async for segment in segments:
                        yield segment
            finally:
                self._transcribing -= 1
                traced.set(audio_seconds=_seconds_heard(transcript))
            traced.set(language=transcript.language, finish_reason=transcript.finish_reason)
        if not is_partial:
            duration, reason = transcript.duration, transcript.finish_reason
            self.metrics.finished("transcribe", started, duration, reason)

    def _stages(self, lease: Lease, journal: Journal | None, chat: ChatModel | None) -> DubStages:
        speak = partial(self.stream, live=False, resolved=True, limit=DUB_LIMIT)
        return DubStages(
            self.settings,
            self.catalog,
            self.voices,
            self.recognizers,
            lease,
            journal,
            chat,
            speak=partial(speak, journal=journal),
            transcribe=partial(self.stream_transcript, journal=journal),
        )

    def _chat_target(self, options: TranscribeOptions, abilities: Abilities) -> str | None:
        """The language that the chat model is to write, where the recognizer cannot."""
        if not (self.settings.chat_url and (options.to_language or "").strip()):
            return None
        code = known_code(options.to_language or "", "to_language")
        is_spoken = [language_code(each) for each in options.languages] == [code]
        return None if is_spoken or translates_to(code, abilities) else code

    def _chat_client(self) -> ChatModel | None:
        from speechkit.models.chat.client import ChatClient

        url = self.settings.chat_url
        return ChatClient(url, self.settings, self._chat_habits) if url else None

    def _chat(self) -> AbstractAsyncContextManager[ChatModel | None]:
        return aclosing(chat) if (chat := self._chat_client()) else nullcontext()

    def _count(self, transcript: Transcript) -> None:
        self.metrics.used("transcribe", _seconds_heard(transcript))

    def _live_recognizer(self) -> LiveRecognizer:
        async def hear(
            samples: Samples, options: TranscribeOptions, before: str | None, priority: Priority
        ) -> Transcript:
            transcript = Transcript()
            async for _ in self._segments(samples, options, transcript, before, priority):
                pass
            return transcript

        def spare() -> int:
            room: int = getattr(self.recognizer.loaded, "free_windows", 1)
            return room - max(self._transcribing, jobs_in_process())

        recognizer = LiveRecognizer(hear, spare, self._count)
        recognizer.gives_partials = self.settings.partial_transcripts
        return recognizer

    async def _enroller(self) -> Enroller:
        synthesizer, check = await self.synthesizer.get(), self.transcript_check
        return Enroller(synthesizer, self.settings, self._default_transcriber, check=check)

    @contextmanager
    def _transcribers(self) -> Iterator[Transcribers]:
        with self.catalog.lease() as lease:
            yield partial(self.recognizers.listener, lease)

    async def _default_transcriber(self) -> Transcriber:
        return Transcriber(await self.recognizer.get(), self.settings, self.speaker_encoder.get)


def _seconds_heard(transcript: Transcript) -> float:
    return max(transcript.duration, transcript.segments[-1].end if transcript.segments else 0)
