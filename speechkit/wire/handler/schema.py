"""The fields of the handler's request, for OpenAPI and for warnings. `request` reads them."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from speechkit.audio.write.formats import FORMATS
from speechkit.core.declaration import body_model
from speechkit.core.options import SpeechOptions, TranscribeOptions
from speechkit.wire.handler.transcription import ALIASES
from speechkit.wire.speaking import CloningFields, SpeechFields


class HandlerParameters(SpeechFields):
    task: Literal["tts", "vc", "asr"] | None = Field(
        None, description="By default, told from the request."
    )
    response_format: str | None = Field(
        None, description="By default, negotiated.", json_schema_extra={"enum": ["json", *FORMATS]}
    )
    language: str | list[str] = Field(
        "", description="What is spoken, or with mode translate, is to be."
    )
    return_tokens: bool = Field(False, description="Add gen_token_ids.")
    return_audio_sample: bool = Field(True, description="False leaves out audio_sample.")
    return_timestamps: bool | Literal["word"] = Field(
        False, description="Add chunks to a transcript."
    )
    generation_parameters: dict[str, Any] = Field(
        {}, description="May hold transcribing's options."
    )
    known_speaker_names: list[str] = Field([], description="Names for the references.")
    known_speaker_references: list[str] = Field([], description="Base64 audio.")


Parameters = body_model(body_model(HandlerParameters, SpeechOptions), TranscribeOptions, ALIASES)


class HandlerBody(CloningFields):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"inputs": "Hello there", "parameters": {"return_audio_sample": False}}]
        }
    )

    inputs: str | list[str] = Field("", description="Text, or base64 audio; or a list of either.")
    parameters: Annotated[dict[str, Any], WithJsonSchema(Parameters.model_json_schema())] = Field(
        {}
    )
    enroll_user: bool = Field(False, description="Turn enrollments into cloning_features.")
    return_error_code: bool = Field(False, description="Add code to an error's reply.")
