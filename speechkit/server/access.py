"""Who may use which route."""

import os
from collections.abc import Sequence

from starlette.datastructures import Headers, QueryParams
from starlette.types import Scope

from speechkit.core.errors import SetupError
from speechkit.core.settings import Settings, variable
from speechkit.server.error_replies import RefusedError
from speechkit.server.keys import Credential, Keyring
from speechkit.server.origins import foreign_page, is_foreign_page, is_preflight
from speechkit.server.policies import policy_of
from speechkit.server.sockets import KEY_HEADER, KEY_PROTOCOL, keys_in, offered_keys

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

    def waits_for_key(self, scope: Scope, headers: Headers) -> bool:
        """Whether this is a socket whose key may yet come, in its first message."""
        may_wait = scope["type"] == "websocket" and policy_of(scope).has_text_sockets
        return may_wait and self._settings.needs_key and not _offers(scope, headers)

    def admit(
        self, scope: Scope, headers: Headers, late_offers: Sequence[str]
    ) -> Credential | None:
        """The caller's credential, or None on a route that is open to all. Raises a refusal."""
        settings, policy, is_socket = self._settings, policy_of(scope), scope["type"] == "websocket"
        if is_preflight(scope, headers):  # That of a listed origin has been answered already.
            raise foreign_page()
        is_probe = policy.needs == "nothing" and "origin" not in headers
        if not (settings.needs_key or is_probe) and is_foreign_page(scope, headers, settings):
            raise foreign_page()
        if policy.needs == "nothing" or (policy.is_page and scope.get("method") in ("GET", "HEAD")):
            return None
        credential = self._keyring.identify([*_offers(scope, headers), *late_offers])
        if credential is None and policy.errors == "elevenlabs":
            other_way = ", or as xi_api_key in the first message" if is_socket else ""
            raise RefusedError(
                "unauthorized", f"Send the API key as '{KEY_HEADER}: KEY'{other_way}."
            )
        if credential is None:
            other_way = f", or from a browser as the subprotocol '{KEY_PROTOCOL}KEY'"
            raise RefusedError("unauthorized", f"{SEND_KEY}{other_way if is_socket else ''}.")
        if credential.is_token and policy.needs != "client_secret":
            raise RefusedError(
                "forbidden", "A client secret can only speak, transcribe and converse."
            )
        if policy.needs == "main_key" and credential.key.name is not None:
            raise RefusedError("forbidden", "Only SPEECHKIT_API_KEY reads the metrics.")
        return credential


def _offers(scope: Scope, headers: Headers) -> list[str]:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    offers = [given.strip() if scheme.lower() == "bearer" else "", headers.get(KEY_HEADER, "")]
    if scope["type"] == "websocket":
        offers += offered_keys(headers)
        if policy_of(scope).has_text_sockets:
            offers += keys_in(QueryParams(scope["query_string"]))
    return [offer for offer in offers if offer]
