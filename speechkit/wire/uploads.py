"""Audio inside a request."""

from speechkit.audio.read.sniff import HEAD_BYTES, looks_like_audio
from speechkit.core.base64 import DATA_URL_PREFIX, decode_base64
from speechkit.core.declaration import show
from speechkit.core.errors import InvalidRequestError, TooLargeError
from speechkit.core.settings import Settings, variable

SHORTEST_BASE64_AUDIO = 56
"""A WAV header alone is this long."""


def check_upload_size(size: int, settings: Settings) -> None:
    if size > settings.max_upload_bytes:
        raise TooLargeError(
            f"The upload is over {settings.max_upload_bytes:,} bytes "
            f"({variable('max_upload_bytes')})."
        )


def read_audio(value: object, name: str, settings: Settings) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview):
        check_upload_size(len(value), settings)
        return bytes(value)
    if not isinstance(value, str):
        raise InvalidRequestError.about(name, f"must be base64 audio, not {show(value)}.")
    return decode_base64(value, name, settings.max_upload_bytes)


def is_audio(value: object) -> bool:
    """Whether this is bytes, or base64 of something that starts as an audio file does."""
    if isinstance(value, bytes | bytearray | memoryview):
        return True
    if not isinstance(value, str) or len(value) < SHORTEST_BASE64_AUDIO:
        return False
    head = value[: 2 * HEAD_BYTES].strip()
    if prefix := DATA_URL_PREFIX.match(head):
        if prefix[0].lower().startswith(("data:audio/", "data:video/")):
            return True
        head = head[prefix.end() :]
    if " " in head[:SHORTEST_BASE64_AUDIO]:  # Words: base64 is wrapped only at line ends.
        return False
    head = "".join(head.split())
    try:
        return looks_like_audio(decode_base64(head[: len(head) // 4 * 4], "inputs", len(head)))
    except InvalidRequestError:
        return False
