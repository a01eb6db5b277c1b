"""Who may use which route."""

import os
from collections.abc import Sequence

from starlette.datastructures import Headers, QueryParams
from starlette.types import Scope

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings, variable
from speechkit.server.error_replies import ELEVENLABS_PATHS, TEXT_TO_SPEECH, RefusedError
from speechkit.server.keys import Credential, Keyring
from speechkit.server.origins import foreign_page, is_foreign_page, is_preflight
from speechkit.server.sockets import KEY_HEADER, KEY_PROTOCOL, keys_in, offered_keys

TOKEN_PATHS = (
    "/", "/predict", "/v1/realtime", "/v1/audio/speech", "/v1/audio/transcriptions",
    "/v1/audio/translations", "/api/v1/audio/transcriptions", "/v1/models",
)  # fmt: skip
TOKEN_PREFIXES = ("/v1/models/", TEXT_TO_SPEECH)
SEND_KEY = "Send the API key as 'Authorization: Bearer KEY'"


def refuse_empty_keys(settings: Settings) -> None:
    """A secret that failed to arrive must not leave the server open to all."""
    for name in () if settings.needs_key else map(variable, ("api_key", "api_keys")):
        if name in os.environ:
            raise SetupError(f"{name} is empty. Give it a key, or unset it to serve with no key.")


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keyring = Keyring(settings)

    def waits_for_key(self, scope: Scope, path: str, headers: Headers) -> bool:
        """Whether this is a socket whose key may yet come, in its first message."""
        may_wait = scope["type"] == "websocket" and path.startswith(TEXT_TO_SPEECH)
        return may_wait and self._settings.needs_key and not _offers(scope, path, headers)

    def admit(
        self, scope: Scope, path: str, headers: Headers, late_offers: Sequence[str] = ()
    ) -> Credential | None:
        """None for a route that is open to all."""
        settings, is_socket = self._settings, scope["type"] == "websocket"
        if is_preflight(scope, headers):  # That of a listed origin has been answered already.
            raise foreign_page()
        is_probe = path == "/health" and "origin" not in headers
        if not (settings.needs_key or is_probe) and is_foreign_page(scope, headers, settings):
            raise foreign_page()
        is_page = path == "/" or path.startswith("/playground/")
        if path == "/health" or (is_page and scope.get("method") in ("GET", "HEAD")):
            return None
        credential = self._keyring.identify([*_offers(scope, path, headers), *late_offers])
        if credential is None and path.startswith(ELEVENLABS_PATHS):
            other_way = ", or as xi_api_key in the first message" if is_socket else ""
            raise RefusedError(
                "unauthorized", f"Send the API key as '{KEY_HEADER}: KEY'{other_way}."
            )
        if credential is None:
            other_way = f", or from a browser as the subprotocol '{KEY_PROTOCOL}KEY'"
            raise RefusedError("unauthorized", f"{SEND_KEY}{other_way if is_socket else ''}.")
        if credential.is_token and not (path in TOKEN_PATHS or path.startswith(TOKEN_PREFIXES)):
            raise RefusedError(
                "forbidden", "A client secret can only speak, transcribe and converse."
            )
        if path == "/metrics" and credential.key.name is not None:
            raise RefusedError("forbidden", "Only SPEECHKIT_API_KEY reads the metrics.")
        return credential


def _offers(scope: Scope, path: str, headers: Headers) -> list[str]:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    offers = [given.strip() if scheme.lower() == "bearer" else "", headers.get(KEY_HEADER, "")]
    if scope["type"] == "websocket":
        offers += offered_keys(headers)
        if path.startswith(TEXT_TO_SPEECH):
            offers += keys_in(QueryParams(scope["query_string"]))
    return [offer for offer in offers if offer]
