"""The server under load, and what is sent to it."""

from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlsplit

from typer import Option

from speechkit.core.errors import InvalidRequestError


@dataclass(frozen=True)
class Target:
    url: str
    model: Annotated[str, Option(help="The model to ask for.")] = "tts-1"
    voice: Annotated[str, Option(help="The voice to ask for.")] = "alloy"
    format: Annotated[str, Option(help="pcm or wav.")] = "pcm"
    sample_rate: Annotated[int, Option(help="The sample rate of the server's pcm.")] = 24_000
    extra: dict[str, Any] = field(default_factory=dict)
    api_key: Annotated[str | None, Option(help="The bearer key.")] = field(default=None, repr=False)

    def __post_init__(self) -> None:
        key = self.api_key or ""
        InvalidRequestError.unless(
            [
                ("The URL", _is_plain(self.url), "http or https, with no password or query"),
                ("--format", self.format in ("pcm", "wav"), "pcm or wav"),
                ("--sample-rate", self.sample_rate > 0, "above 0"),
                ("--api-key", key.isascii() and key.isprintable(), "printable ASCII"),
                (
                    "--extra",
                    not self.extra.keys() & {"input", "response_format"},
                    "without input and response_format, which --texts and --format set",
                ),
            ]
        )

    @property
    def speech_url(self) -> str:
        base = self.url.rstrip("/").removesuffix("/audio/speech").removesuffix("/v1")
        return f"{base}/v1/audio/speech"

    def body(self, text: str) -> dict[str, Any]:
        own = {"model": self.model, "voice": self.voice, "response_format": self.format}
        return own | self.extra | {"input": text}


def _is_plain(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_address = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    has_more = parts.username or parts.password or parts.query or parts.fragment
    return parts.scheme in ("http", "https") and has_address and not has_more
