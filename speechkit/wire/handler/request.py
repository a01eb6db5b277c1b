"""Turns a request dict into a typed request. Checks run in the legacy handler's order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.options import SamplingOptions
from speechkit.core.settings import Settings, variable
from speechkit.text.validation import check_text_length
from speechkit.wire.fields import Fields, first_with, number_as_text
from speechkit.wire.handler.schema import HandlerBody, Parameters
from speechkit.wire.handler.transcription import ASR_TASKS, TranscribeRequest, transcribe_request
from speechkit.wire.options import read_options
from speechkit.wire.speaking import (
    Recordings,
    SpeechRequest,
    VoiceField,
    read_enrollments,
    read_features,
    read_legacy_language,
    read_reference,
    read_speaker,
    read_speech,
)
from speechkit.wire.uploads import is_audio, read_audio

# InferenceClient can only put its extra fields in `parameters`, so these are read there too.
TOP_FIELDS = tuple(
    name for name in HandlerBody.model_fields if name not in ("inputs", "parameters")
)
PARAMETERS = tuple(Parameters.model_fields)
MISPLACED = dict.fromkeys(PARAMETERS, "it belongs inside parameters")
MISSING_TEXT = "Missing 'inputs' (target text)."
CHECKED_FIRST = ("top_p", "top_k", "repetition_penalty", "max_new_tokens")
"""The legacy handler names a fault in these fields before any other, and in this order."""


@dataclass(frozen=True)
class EnrollRequest:
    recordings: Recordings
    warnings: list[str]


@dataclass(frozen=True)
class SpeakRequest:
    texts: list[str | InvalidRequestError]
    """An item of a batch that is not text fails alone."""
    is_batch: bool
    speech: SpeechRequest
    names_ssml: bool
    names_normalize: bool
    """Whether the request has this field. Without it, a legacy prompt has the text as typed."""
    return_tokens: bool
    return_audio_sample: bool


HandlerRequest: TypeAlias = EnrollRequest | SpeakRequest | TranscribeRequest


def parse_request(data: object, settings: Settings) -> HandlerRequest:
    return _Parser(data, settings).parse()


class _Parser:
    def __init__(self, data: object, settings: Settings) -> None:
        self._settings = settings
        self._top = Fields(data)
        self._parameters = self._top.nested("parameters")

    def parse(self) -> HandlerRequest:
        request: HandlerRequest
        self._top.skip("return_error_code")  # `error_reply` reads it.
        if self._holder("enroll_user").flag("enroll_user"):
            self._top.skip("inputs")  # The default container refuses a request without it.
            given = self._enrollments()
            language = given.language or read_legacy_language(self._holder("language"))
            request = EnrollRequest(replace(given, language=language), self._top.warnings)
        elif self._is_transcription():
            request = self._transcribe_request()
        else:
            request = self._speak_request()
        self._top.warn_unread(("inputs", "parameters", *TOP_FIELDS), MISPLACED)
        self._parameters.warn_unread((*PARAMETERS, *TOP_FIELDS))
        return request

    def _holder(self, key: str) -> Fields:
        return first_with(key, (self._top, self._parameters), self._top)

    def _is_transcription(self) -> bool:
        task, inputs = self._parameters.word("task"), self._top.get("inputs")
        if task:
            return task in ASR_TASKS
        items = inputs if isinstance(inputs, list | tuple) else [inputs]
        return bool(items) and all(map(is_audio, items[: self._settings.max_batch_items]))

    def _transcribe_request(self) -> TranscribeRequest:
        inputs = self._top.get("inputs")
        if not inputs and inputs != b"":
            raise InvalidRequestError("Missing 'inputs' (the audio).", param="inputs")
        self._top.skip("stream")  # A legacy client sets it, and expects one plain reply.
        is_batch = isinstance(inputs, list | tuple)
        items = self._batch(inputs) if is_batch else [inputs]
        recordings = [read_audio(item, "inputs", self._settings) for item in items]
        return transcribe_request(recordings, is_batch, self._parameters, self._settings)

    def _batch(self, inputs: Sequence[object]) -> Sequence[object]:
        if len(inputs) > self._settings.max_batch_items:
            raise LimitError(
                f"inputs has {len(inputs)} items; max is {self._settings.max_batch_items} "
                f"({variable('max_batch_items')}).",
                param="inputs",
            )
        return inputs

    def _speak_request(self) -> SpeakRequest:
        inputs = self._top.get("inputs")
        texts = self._texts(inputs)
        self._parameters.spellings["text"] = "inputs"
        try:
            if (task := self._parameters.word("task")) not in ("", "tts", "vc"):
                fault = "parameters.task must be 'tts' or 'vc'. To transcribe, it is 'asr'."
                raise InvalidRequestError(fault, param="task")
            speech = read_speech(self._parameters, lambda: self._voice(task))
        except InvalidRequestError:
            sampling = read_options(SamplingOptions, self._parameters)
            for name in CHECKED_FIRST:
                SamplingOptions.of({name: sampling.get(name)})
            raise
        return SpeakRequest(
            texts=texts,
            is_batch=isinstance(inputs, list | tuple),
            speech=speech,
            names_ssml="ssml" in self._parameters,
            names_normalize="normalize" in self._parameters,
            return_tokens=self._parameters.flag("return_tokens"),
            return_audio_sample=self._parameters.flag("return_audio_sample", default=True),
        )

    def _texts(self, inputs: object) -> list[str | InvalidRequestError]:
        texts: list[str | InvalidRequestError]
        if not isinstance(inputs, list | tuple):
            texts = [_text(inputs)]
            if isinstance(texts[0], InvalidRequestError):
                raise texts[0]
        elif not inputs:
            raise InvalidRequestError(MISSING_TEXT, param="inputs")
        else:
            texts = [_text(item) for item in self._batch(inputs)]
        characters = sum(len(text) for text in texts if isinstance(text, str))
        check_text_length(characters, self._settings, "max_text_characters")
        return texts

    def _voice(self, task: str) -> VoiceField:
        if self._holder("clone").flag("clone"):
            if self._holder("clone_on_the_fly").flag("clone_on_the_fly"):
                return self._enrollments()
            return read_features(self._holder("cloning_features"))
        has_reference = self._parameters.get("reference_audio")
        if task == "vc":
            if not has_reference:
                raise InvalidRequestError(
                    "VC requires parameters.reference_text and parameters.reference_audio (base64)."
                )
            return read_reference(self._parameters, self._settings)
        if has_reference:
            self._top.warnings.add(
                "parameters.reference_audio was ignored: set parameters.task to 'vc' to clone it."
            )
        return self._parameters.text("voice") or read_speaker(self._parameters)

    def _enrollments(self) -> Recordings:
        return read_enrollments(self._holder("enrollments"), self._parameters, self._settings)


def _text(value: object) -> str | InvalidRequestError:
    text = value if isinstance(value, str) else number_as_text(value)
    if text is None and value is not None:
        return InvalidRequestError(
            f"inputs must be text, or a list of texts, not {show(value)}.", param="inputs"
        )
    return text if text and text.strip() else InvalidRequestError(MISSING_TEXT, param="inputs")
