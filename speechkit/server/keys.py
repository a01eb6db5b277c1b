"""Who a request is from: an API key, or a short-lived token that a key has signed."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from itsdangerous import BadData, URLSafeSerializer

from speechkit.core.settings import Settings
from speechkit.server.error_replies import RefusedError

TOKEN_PREFIX = "ek_"
HINT_DIGITS = 8


@dataclass(eq=False)
class Key:
    name: str | None
    """None for SPEECHKIT_API_KEY, and for the empty key of a server that has none."""
    secret: bytes = field(repr=False)

    @property
    def hint(self) -> str:
        """Starts its tokens, so that checking one need not try every key."""
        return hashlib.sha256((self.name or "").encode()).hexdigest()[:HINT_DIGITS]

    @cached_property
    def signer(self) -> URLSafeSerializer:
        # Whoever holds a token can test guesses at the key against it, so each guess must be slow.
        derived = hashlib.scrypt(self.secret, salt=self.hint.encode(), n=2**14, r=8, p=1)
        return URLSafeSerializer(derived, signer_kwargs={"digest_method": hashlib.sha256})


@dataclass(frozen=True)
class Credential:
    key: Key
    session: dict[str, Any] | None = None
    """With a token, the settings that its conversations start with."""

    @property
    def is_token(self) -> bool:
        return self.session is not None

    def token(self, expires_at: int, session: dict[str, Any]) -> str:
        """Any server that has the key can check it, and it ends with the key."""
        return TOKEN_PREFIX + self.key.hint + self.key.signer.dumps([expires_at, session])


class Keyring:
    def __init__(self, settings: Settings) -> None:
        secrets = [*settings.api_keys, *([(None, settings.api_key)] if settings.api_key else [])]
        keys = [Key(name, secret.get_secret_value().encode()) for name, secret in secrets]
        self._anyone = None if settings.needs_key else Credential(Key(None, b""))
        # By their hashes, so that the time a look-up takes says nothing of a key.
        self._by_hash = {hashlib.sha256(key.secret).digest(): key for key in keys}
        self._by_hint: defaultdict[str, list[Key]] = defaultdict(list)
        for key in [self._anyone.key] if self._anyone else keys:
            self._by_hint[key.hint].append(key)

    def identify(self, offers: Iterable[str]) -> Credential | None:
        """Each offer is as a header holds it: a character for each byte."""
        for offer in offers:
            if key := self._by_hash.get(hashlib.sha256(offer.encode("latin-1")).digest()):
                return Credential(key)
            if offer.startswith(TOKEN_PREFIX) and (credential := self._of_token(offer)):
                return credential
        return self._anyone

    def _of_token(self, token: str) -> Credential | None:
        text = token.removeprefix(TOKEN_PREFIX)
        for key in self._by_hint.get(text[:HINT_DIGITS], ()):
            with suppress(BadData):
                expires_at, session = key.signer.loads(text[HINT_DIGITS:])
                if time.time() >= expires_at:
                    raise RefusedError("unauthorized", "The client secret has expired.")
                return Credential(key, session)
        return None
