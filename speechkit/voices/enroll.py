"""Recordings and their texts to a voice, and a voice to and from `cloning_features`."""

import asyncio
import base64
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal, Self, TypeAlias

from speechkit.audio.read.reference import read_reference
from speechkit.audio.read.source import AudioSource
from speechkit.audio.resample import resample
from speechkit.core.base64 import decode_base64
from speechkit.core.caller import current_caller
from speechkit.core.errors import (
    ForbiddenError,
    InvalidRequestError,
    LimitError,
    SpeechKitError,
    UnsupportedError,
)
from speechkit.core.lease import Lease
from speechkit.core.option_values import ClonedVoice, CloneMethod
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.core.protocols import VoiceEncoder
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import CANNOT_CLONE, Samples
from speechkit.core.tasks import cancel_and_wait, gather_or_cancel
from speechkit.core.tracing import span
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.text.languages import known_code, language_code, language_name
from speechkit.text.recommended import recognizer_advice
from speechkit.text.validation import as_clean_text, check_text_length
from speechkit.transcribe.transcriber import load_transcriber
from speechkit.voices.transcript_check import TranscriptCheck, doubt_about

NO_RECORDINGS = "No enrollment pairs provided"
ASK_FOR_TEXT = "Give the recording's transcript (reference_text, or the enrollment's text)."
CHECK_TRANSCRIPT_HELP = "Refuse a transcript that the recording plainly does not say."
LANGUAGE_HELP = "The recording's language, which chooses its recognizer. By default, detected."

OnMismatch: TypeAlias = Literal["refuse", "warn", "ignore"]
"""What becomes of a transcript that its recording plainly does not say."""


class DoubtfulTranscriptError(InvalidRequestError):
    doubt = ""

    @classmethod
    def because(cls, doubt: str) -> Self:
        error = cls(f"{ASK_FOR_TEXT} {doubt}", param="reference_text")
        error.doubt = doubt
        return error


class WrongTranscriptError(InvalidRequestError):
    """The recording plainly says something else."""

    mismatch = ""

    @classmethod
    def because(cls, mismatch: str, insist: str = "switch off check_transcript") -> Self:
        error = cls(f"{mismatch} Correct it, or {insist} if it is right.")
        error.mismatch = mismatch
        return error


def refusing(check_transcript: bool) -> OnMismatch:
    return "refuse" if check_transcript else "ignore"


def recording_language(language: str | None, param: str = "language") -> str | None:
    """The code for what a caller gave, or None if it is to be detected."""
    if language is not None and not isinstance(language, str):
        raise InvalidRequestError.about(param, "must be one language, as a code or a name.")
    return (
        known_code(language, param)
        if language and language.strip().lower() not in ("", "auto")
        else None
    )


def check_clip_count(count: int, settings: Settings) -> None:
    if count == 0:
        raise InvalidRequestError(NO_RECORDINGS, param="enrollments")
    if count > settings.max_reference_clips:
        raise LimitError(
            f"There are {count} recordings; max is {settings.max_reference_clips} "
            f"({variable('max_reference_clips')}).",
            param="enrollments",
        )


class Enroller:
    def __init__(self, settings: Settings, lease: Lease) -> None:
        self.transcript_check = TranscriptCheck(settings, lease)
        self._settings = settings
        self._lease = lease

    async def encoder(self) -> VoiceEncoder:
        """The default speech model, which is never unloaded."""
        with self._lease() as models:
            model = (await models.synthesizer(SpeechOptions())).engine
        if not (model.abilities.clones and isinstance(model, VoiceEncoder)):
            raise UnsupportedError(CANNOT_CLONE)
        return model

    async def enroll_for_caller(
        self,
        recordings: Sequence[tuple[str | None, AudioSource]],
        method: CloneMethod = "m1",
        on_mismatch: OnMismatch = "refuse",
        language: str | None = None,
        fallback_language: str | None = None,
    ) -> ClonedVoice:
        """Enroll recordings that came with a request, if its caller may."""
        if current_caller.get().secret is not None:
            raise ForbiddenError(
                "A client secret cannot clone a recording. Enroll it with an API key, and give "
                "the page the stored voice's name or the cloning_features."
            )
        with span("enroll") as traced:
            traced.set(recordings=len(recordings))
            return await self.enroll(recordings, method, on_mismatch, language, fallback_language)

    async def enroll(
        self,
        recordings: Sequence[tuple[str | None, AudioSource]],
        method: CloneMethod = "m1",
        on_mismatch: OnMismatch = "ignore",
        language: str | None = None,
        fallback_language: str | None = None,
    ) -> ClonedVoice:
        """A recording whose text is None is transcribed, and any other may be checked.

        The recognizer for `language` does both. Without one it is detected, and speech that is
        then not understood goes to any other recognizer that was made for `fallback_language`.
        """
        language = recording_language(language)
        fallback = None if language else language_code(fallback_language or "")
        rate = (encoder := await self.encoder()).sample_rate
        check_clip_count(len(recordings), self._settings)
        if method not in ("m1", "m2") or (method == "m2" and len(recordings) > 1):
            raise InvalidRequestError("method must be 'm1', or 'm2' with one recording.")
        clips: list[tuple[str, Samples]] = []
        warnings: list[str] = []
        for number, (text, source) in enumerate(recordings, start=1):
            try:
                transcript = None if text is None else self._checked(text)
                samples, notes = await asyncio.to_thread(
                    read_reference, source, rate, self._settings.max_reference_seconds
                )
                if transcript is None:
                    audio = resample(samples, rate, RECOGNITION_RATE)
                    heard = await self._transcribe(audio, language, fallback, warnings)
                    transcript = self._checked(heard)
            except InvalidRequestError as error:
                if len(recordings) > 1:
                    error.args = (f"{error} (recording {number} of {len(recordings)})",)
                raise
            clips.append((transcript, samples))
            warnings += notes
        given = [n for n, (text, _) in enumerate(recordings) if text and on_mismatch != "ignore"]
        encoding = asyncio.create_task(encoder.encode_voice(clips, method))
        try:
            checks = (self._mismatch(clips, index, rate, language) for index in given)
            faults = [*filter(None, await gather_or_cancel(checks))]
            if faults and on_mismatch == "refuse":
                raise WrongTranscriptError.because(faults[0])
            voice = await encoding
        finally:
            await cancel_and_wait([encoding])
        warnings += faults
        warnings += filter(None, [encoder.room_warning(voice)])
        return replace(voice, warnings=tuple(warnings), texts=tuple(text for text, _ in clips))

    async def read_features(self, features: str) -> ClonedVoice:
        encoder = await self.encoder()
        try:
            data = decode_base64(features, "cloning_features", self._settings.max_features_bytes)
        except LimitError:
            raise
        except InvalidRequestError as error:
            raise InvalidRequestError(
                f"The cloning features are damaged; enrol again. {error}", param="cloning_features"
            ) from None
        return await asyncio.to_thread(encoder.read_features, data)

    async def write_features(self, voice: ClonedVoice) -> str:
        return base64.b64encode((await self.encoder()).write_features(voice)).decode()

    async def _mismatch(
        self, clips: Sequence[tuple[str, Samples]], index: int, rate: int, language: str | None
    ) -> str | None:
        if not (heard := await self.transcript_check.heard_instead(*clips[index], rate, language)):
            return None
        which = f"Recording {index + 1}" if len(clips) > 1 else "The recording"
        return f'{which} sounds like "{heard}", and a transcript that differs ruins the clone.'

    async def _transcribe(
        self, audio: Samples, language: str | None, fallback: str | None, warnings: list[str]
    ) -> str:
        """A wrong transcript ruins the clone, so any doubt asks for the right one."""
        options = TranscribeOptions(language)
        with self._lease() as models:
            try:
                transcriber = await load_transcriber(models, self._settings, options)
                transcriber.check(options)
            except SpeechKitError as error:
                raise DoubtfulTranscriptError.because(str(error)) from None
            if language is not None and not transcriber.trusts(language):
                raise DoubtfulTranscriptError.because(
                    f"The recognizer is not trusted with {language_name(language)} "
                    f"({variable('asr_trusted_languages')}). {recognizer_advice(language)}"
                )
            heard, detector = await transcriber.transcribe(audio, options), transcriber.chosen.name
            if fallback and all(segment.is_unreliable for segment in heard.segments):
                with suppress(SpeechKitError):  # The doubt below is of what was really heard.
                    # The same recognizer would only write other nonsense if it were told.
                    if (await models.recognizer(TranscribeOptions(fallback))).name != detector:
                        text = await self._transcribe(audio, fallback, None, warnings)
                        warnings.append(
                            f"The recording was taken to be in {language_name(fallback)}, as the "
                            "text is. If it is not, give reference_language."
                        )
                        return text
            if language is None and heard.language:  # That language's recognizer wrote it.
                options = TranscribeOptions(heard.language)
                transcriber = await load_transcriber(models, self._settings, options)
        if doubt := doubt_about(heard, transcriber):
            raise DoubtfulTranscriptError.because(doubt)
        if heard.language_probability is None and language is None:
            warnings.append(
                "This recognizer cannot tell which language a recording is in. "
                "If the transcript is wrong, give the right one."
            )
        return heard.text

    def _checked(self, text: str) -> str:
        text = as_clean_text(text, "The recording's text", self._settings)
        check_text_length(len(text), self._settings, "max_text_characters")
        if not text.strip():
            raise InvalidRequestError("The recording's text is empty. Give the words that it says.")
        return text
