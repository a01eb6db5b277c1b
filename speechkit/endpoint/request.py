"""Turns a request dict into a typed request. Checks run in the reference handler's order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from speechkit.core.base64 import decode_base64
from speechkit.core.errors import InvalidRequestError, LimitError, TooLargeError
from speechkit.core.fields import Fields, number_as_text, show
from speechkit.core.settings import Settings, variable
from speechkit.core.speech import CloneMethod, Sampling
from speechkit.endpoint.transcription import (
    ASR_PARAMETERS,
    ASR_TASKS,
    TranscribeRequest,
    is_audio,
    transcribe_request,
)
from speechkit.speak.captions import CAPTION_FORMATS
from speechkit.speak.speaker import MISSING_TEXT
from speechkit.text.validation import check_text_length
from speechkit.voices.enroll import check_clip_count

# InferenceClient can only put its extra fields in `parameters`, so these are read there too.
TOP_FIELDS = ("clone", "clone_on_the_fly", "enroll_user", "cloning_features", "enrollments")
PARAMETERS = (
    "voice", "speaker", "task", "mode", "language", "method", "reference_text", "reference_audio",
    "temperature", "top_p", "top_k", "max_new_tokens", "repetition_penalty", "seed", "speed",
    "return_tokens", "return_audio_sample", "verify", "timestamps", *ASR_PARAMETERS,
)  # fmt: skip
MISPLACED = dict.fromkeys(PARAMETERS, "it belongs inside parameters")
TRANSLATE_MODES = ("translate", "translation", "trans")
ENROLLMENT_SHAPE = 'enrollments must be a list of pairs: [["the words spoken", "<base64 audio>"]].'


@dataclass(frozen=True)
class Recordings:
    """Pairs of a text, if one was given, and an audio file's bytes."""

    pairs: list[tuple[str | None, bytes]]
    method: CloneMethod = "m1"


@dataclass(frozen=True)
class Features:
    blob: str


@dataclass(frozen=True)
class EnrollRequest:
    recordings: Recordings
    warnings: list[str]


@dataclass(frozen=True)
class SpeakRequest:
    texts: list[str | InvalidRequestError]
    """An item of a batch that is not text fails alone."""
    is_batch: bool
    voice: str | Recordings | Features | None
    translate_to: str | None
    sampling: Sampling
    speed: float
    return_tokens: bool
    return_audio_sample: bool
    warnings: list[str] = field(default_factory=list)
    verify: bool = False
    timestamps: str | None = None
    """json, srt or vtt."""
    language: str | None = None


Request: TypeAlias = EnrollRequest | SpeakRequest | TranscribeRequest


def check_upload_size(size: int, settings: Settings) -> None:
    if size > settings.max_upload_bytes:
        raise TooLargeError(
            f"The upload is over {settings.max_upload_bytes:,} bytes "
            f"({variable('max_upload_bytes')})."
        )


def parse_request(
    data: object, settings: Settings, text_limit: str = "max_text_characters"
) -> Request:
    return _Parser(data, settings, text_limit).parse()


def timestamps_format(fields: Fields) -> str | None:
    value = fields.get("timestamps")
    if isinstance(value, str) and (word := value.strip().lower()) in (*CAPTION_FORMATS, "word"):
        return "json" if word == "word" else word
    try:
        return "json" if fields.flag("timestamps") else None
    except InvalidRequestError:
        raise fields.refusal("timestamps", "true, 'json', 'srt' or 'vtt'") from None


class _Parser:
    def __init__(self, data: object, settings: Settings, text_limit: str) -> None:
        self._text_limit = text_limit
        self._settings = settings
        self._top = Fields(data)
        self._parameters = self._top.nested("parameters")
        self._warnings: list[str] = []

    def parse(self) -> Request:
        request: Request
        self._top.get("return_error_code")  # `error_reply` reads it.
        if self._holder("enroll_user").flag("enroll_user"):
            self._top.get("inputs")  # The default container refuses a request without it.
            request = EnrollRequest(self._enrollments(), self._warnings)
        elif self._is_transcription():
            request = self._transcribe_request()
        else:
            request = self._speak_request()
        self._warnings += self._top.unread_warnings(
            ("inputs", "parameters", *TOP_FIELDS), MISPLACED
        )
        self._warnings += self._parameters.unread_warnings((*PARAMETERS, *TOP_FIELDS), {})
        return request

    def _holder(self, key: str) -> Fields:
        return self._parameters if key in self._parameters and key not in self._top else self._top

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
        self._top.get("stream")  # A legacy client sets it, and expects one plain reply.
        is_batch = isinstance(inputs, list | tuple)
        items = self._batch(inputs) if is_batch else [inputs]
        recordings = [self._audio(item, "inputs") for item in items]
        return transcribe_request(
            recordings, is_batch, self._parameters, self._warnings, self._audio
        )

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
        sampling = self._sampling()
        task = self._parameters.word("task")
        if task not in ("", "tts", "vc"):
            raise InvalidRequestError(
                "parameters.task must be 'tts' or 'vc'. To transcribe, it is 'asr'.", param="task"
            )
        verify, timestamps = self._parameters.flag("verify"), timestamps_format(self._parameters)
        translate_to = self._language(is_listened_to := verify or timestamps is not None)
        speed = self._parameters.number("speed")
        return SpeakRequest(
            texts=texts,
            is_batch=isinstance(inputs, list | tuple),
            voice=self._voice(task),
            translate_to=translate_to,
            sampling=sampling,
            speed=1.0 if speed is None else speed,
            return_tokens=self._parameters.flag("return_tokens"),
            return_audio_sample=self._parameters.flag("return_audio_sample", default=True),
            warnings=self._warnings,
            verify=verify,
            timestamps=timestamps,
            language=self._parameters.text("language")
            if is_listened_to and not translate_to
            else None,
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
        check_text_length(characters, self._settings, self._text_limit)
        return texts

    def _sampling(self) -> Sampling:
        values: dict[str, Any] = {}
        for key in ("temperature", "top_p", "repetition_penalty"):
            values[key] = self._parameters.number(key)
        for key in ("top_k", "max_new_tokens", "seed"):
            values[key] = self._parameters.integer(key, self._warnings)
        return Sampling(**{key: value for key, value in values.items() if value is not None})

    def _language(self, is_listened_to: bool) -> str | None:
        mode = self._parameters.word("mode")
        if mode in ("", "vanilla"):
            if self._parameters.get("language") and not is_listened_to:
                self._warnings.append(
                    "parameters.language was ignored: it applies only with mode 'translate'."
                )
            return None
        if mode not in TRANSLATE_MODES:
            raise InvalidRequestError(
                "parameters.mode must be 'vanilla' or 'translate'.", param="mode"
            )
        if not self._parameters.word("language"):
            raise InvalidRequestError(
                "parameters.language is required for translate mode.", param="language"
            )
        return self._parameters.text("language")

    def _voice(self, task: str) -> str | Recordings | Features | None:
        if self._holder("clone").flag("clone"):
            if self._holder("clone_on_the_fly").flag("clone_on_the_fly"):
                return self._enrollments()
            if not (blob := self._holder("cloning_features").text("cloning_features")):
                raise InvalidRequestError(
                    "No cloning features were provided", param="cloning_features"
                )
            return Features(blob)
        if task == "vc":
            return self._reference()
        if "reference_audio" in self._parameters and self._parameters.get("reference_audio"):
            self._warnings.append(
                "parameters.reference_audio was ignored: set parameters.task to 'vc' to clone it."
            )
        return self._parameters.text("voice") or self._parameters.text("speaker") or None

    def _reference(self) -> Recordings:
        text = self._parameters.text("reference_text")
        audio = self._parameters.get("reference_audio")
        if not audio:
            raise InvalidRequestError(
                "VC requires parameters.reference_text and parameters.reference_audio (base64)."
            )
        method = self._parameters.word("method") or "m2"
        if method not in ("m1", "m2"):
            raise InvalidRequestError("parameters.method must be 'm1' or 'm2'.", param="method")
        # The reference strips this text, and leaves an enrollment's as it is.
        pair = (text.strip() if text else None, self._audio(audio, "parameters.reference_audio"))
        return Recordings([pair], "m1" if method == "m1" else "m2")

    def _enrollments(self) -> Recordings:
        items = self._holder("enrollments").get("enrollments") or []
        if not isinstance(items, list | tuple):
            raise InvalidRequestError(ENROLLMENT_SHAPE, param="enrollments")
        check_clip_count(len(items), self._settings)
        pairs: list[tuple[str | None, bytes]] = []
        for index, item in enumerate(items):
            if isinstance(item, Mapping):
                item = (item.get("text"), item.get("audio"))
            elif is_audio(item):
                item = (None, item)
            match item:
                case (str() | None as text, str() | bytes() as audio):
                    pairs.append((text, self._audio(audio, f"enrollments[{index}]'s audio")))
                case _:
                    raise InvalidRequestError(ENROLLMENT_SHAPE, param="enrollments")
        return Recordings(pairs)

    def _audio(self, value: object, name: str) -> bytes:
        if isinstance(value, bytes | bytearray | memoryview):
            check_upload_size(len(value), self._settings)
            return bytes(value)
        if not isinstance(value, str):
            raise InvalidRequestError(
                f"{name} must be base64 audio, not {show(value)}.", param=name
            )
        return decode_base64(value, name, self._settings.max_upload_bytes)


def _text(value: object) -> str | InvalidRequestError:
    text = value if isinstance(value, str) else number_as_text(value)
    if text is None and value is not None:
        return InvalidRequestError(
            f"inputs must be text, or a list of texts, not {show(value)}.", param="inputs"
        )
    return text if text and text.strip() else InvalidRequestError(MISSING_TEXT, param="inputs")
