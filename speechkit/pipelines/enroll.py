"""Recordings and their texts to a voice, and a voice to and from `cloning_features`."""

import asyncio
import base64
from collections.abc import Sequence
from dataclasses import replace

from speechkit.audio.decode import AudioSource
from speechkit.audio.reference import read_reference
from speechkit.core.errors import InvalidRequestError, LimitError, UnsupportedError
from speechkit.core.payload import decode_base64
from speechkit.core.protocols import Synthesizer, VoiceEncoder
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import NEEDS_ORPHEUS, ClonedVoice, CloneMethod, Samples
from speechkit.pipelines.speak import check_text_length
from speechkit.pipelines.typed import as_clean_text

NO_RECORDINGS = "No enrollment pairs provided"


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
    def __init__(self, synthesizer: Synthesizer, settings: Settings) -> None:
        if not isinstance(synthesizer, VoiceEncoder):
            name = type(synthesizer).__name__
            raise UnsupportedError(f"{name} cannot clone a voice. {NEEDS_ORPHEUS}")
        self._encoder: VoiceEncoder = synthesizer
        self._settings = settings

    async def enroll(
        self, recordings: Sequence[tuple[str, AudioSource]], method: CloneMethod = "m1"
    ) -> ClonedVoice:
        check_clip_count(len(recordings), self._settings)
        if method not in ("m1", "m2") or (method == "m2" and len(recordings) > 1):
            raise InvalidRequestError("method must be 'm1', or 'm2' with one recording.")
        clips: list[tuple[str, Samples]] = []
        warnings: list[str] = []
        for number, (text, source) in enumerate(recordings, start=1):
            try:
                transcript = self._transcript(text)
                samples, notes = await asyncio.to_thread(
                    read_reference,
                    source,
                    self._encoder.sample_rate,
                    self._settings.max_reference_seconds,
                )
            except InvalidRequestError as error:
                if len(recordings) > 1:
                    error.args = (f"{error} (recording {number} of {len(recordings)})",)
                raise
            clips.append((transcript, samples))
            warnings += notes
        voice = await self._encoder.encode_voice(clips, method)
        warnings += filter(None, [self._encoder.room_warning(voice)])
        return replace(voice, warnings=tuple(warnings))

    async def read_features(self, features: str) -> ClonedVoice:
        try:
            data = decode_base64(features, "cloning_features", self._settings.max_features_bytes)
        except LimitError:
            raise
        except InvalidRequestError as error:
            raise InvalidRequestError(
                f"The cloning features are damaged; enrol again. {error}", param="cloning_features"
            ) from None
        return await asyncio.to_thread(self._encoder.read_features, data)

    async def write_features(self, voice: ClonedVoice) -> str:
        return base64.b64encode(self._encoder.write_features(voice)).decode()

    def _transcript(self, text: str) -> str:
        text = as_clean_text(text, "The recording's text", self._settings)
        check_text_length(len(text), self._settings, "max_text_characters")
        if not text.strip():
            raise InvalidRequestError("The recording's text is empty. Give the words that it says.")
        return text
