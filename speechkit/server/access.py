"""Who may use which route."""

import logging
import os

from starlette.datastructures import Headers
from starlette.types import Scope

from speechkit.core.settings import Settings, variable
from speechkit.server.error_replies import RefusedError
from speechkit.server.keys import Credential, Keyring
from speechkit.server.origins import foreign_page, is_foreign_page, is_preflight
from speechkit.server.sockets import KEY_PROTOCOL, offered_keys

logger = logging.getLogger(__name__)

TOKEN_PATHS = (
    "/", "/predict", "/v1/realtime", "/v1/audio/speech", "/v1/audio/transcriptions",
    "/v1/audio/translations", "/api/v1/audio/transcriptions", "/v1/models",
)  # fmt: skip
SEND_KEY = "Send the API key as 'Authorization: Bearer KEY'"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keyring = Keyring(settings)
        for name in () if settings.needs_key else map(variable, ("api_key", "api_keys")):
            if name in os.environ:
                logger.warning("%s is empty, so this server takes requests with no key.", name)

    def admit(self, scope: Scope, path: str, headers: Headers) -> Credential | None:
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
        scheme, _, given = headers.get("authorization", "").partition(" ")
        offers = [given.strip()] if scheme.lower() == "bearer" else []
        credential = self._keyring.identify(offers + offered_keys(headers) if is_socket else offers)
        if credential is None:
            other_way = f", or from a browser as the subprotocol '{KEY_PROTOCOL}KEY'"
            raise RefusedError("unauthorized", f"{SEND_KEY}{other_way if is_socket else ''}.")
        if credential.is_token and not (path in TOKEN_PATHS or path.startswith("/v1/models/")):
            raise RefusedError(
                "forbidden", "A client secret can only speak, transcribe and converse."
            )
        if path == "/metrics" and credential.key.name and settings.api_key is not None:
            raise RefusedError("forbidden", "Only SPEECHKIT_API_KEY reads the metrics.")
        return credential
