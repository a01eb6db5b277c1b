"""The models that a session names."""

from dataclasses import dataclass

from speechkit.core import openai_models
from speechkit.core.errors import spelled
from speechkit.runtime.catalog import ANY_MODEL
from speechkit.runtime.runtime import Runtime
from speechkit.wire.realtime.session import Session


@dataclass(frozen=True)
class SessionModels:
    speech: str | None
    recognizer: str | None
    """None leaves the choice to the voice, or to the language."""
    warnings: list[str]


async def session_models(runtime: Runtime, session: Session) -> SessionModels:
    """Find its models, on the kit's loop. In a transcription session, `model` recognizes."""
    settings, catalog = runtime.settings, runtime.catalog
    conversing = (ANY_MODEL, *openai_models.REALTIME, settings.chat_model, settings.duplex_model)
    own = None if session.model in conversing else session.model
    asked = session.audio.input.transcription
    recognizer = asked.model if asked and asked.model != ANY_MODEL else None
    speech = own
    if session.type == "transcription":
        speech, recognizer = None, recognizer or own
    _, unknown_speech = await catalog.named("tts", speech)
    with spelled({"model": "session.audio.input.transcription.model"} if recognizer != own else {}):
        _, unknown_recognizer = await catalog.named("asr", recognizer)
    return SessionModels(
        None if unknown_speech else speech,
        None if unknown_recognizer else recognizer,
        [*unknown_speech, *unknown_recognizer],
    )
