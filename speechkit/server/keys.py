"""Who a request is from: an API key, or a short-lived token that a key has signed."""

import hashlib
import math
import secrets
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson
from itsdangerous import BadData, Signer, base64_decode, base64_encode

from speechkit.core.caller import Caller
from speechkit.core.errors import LimitError
from speechkit.core.settings import Settings
from speechkit.server.error_replies import RefusedError

TOKEN_PREFIX = "ek_"
HINT_DIGITS = 8
MAX_TOKEN_CHARACTERS = 7000
"""A token travels in a header, and servers and proxies refuse a line of 8 KiB."""
MAX_UNPACKED_BYTES = 2**16
"""A key's holder can sign anything, and a token is read at every request."""
EXPIRED = "The client secret has expired."
EXPIRY_GRACE_SECONDS = 60
"""The time to finish a text or an upload that was under way when its client secret expired."""


@dataclass(eq=False)
class ApiKey:
    name: str | None
    """None for SPEECHKIT_API_KEY, and for the empty key of a server that has none."""
    secret: bytes = field(repr=False)
    has_other_keys: bool = False

    @property
    def hint(self) -> str:
        """The prefix of this key's tokens, so that checking one need not try every key."""
        return hashlib.sha256((self.name or "").encode()).hexdigest()[:HINT_DIGITS]

    @cached_property
    def signer(self) -> Signer:
        # Whoever holds a token can test guesses at the key against it, so each guess must be slow.
        derived = hashlib.scrypt(self.secret, salt=self.hint.encode(), n=2**14, r=8, p=1)
        return Signer(derived, digest_method=hashlib.sha256)


@dataclass(frozen=True)
class Credential:
    key: ApiKey
    session: dict[str, Any] | None = None
    """With a token, the settings that its conversations start with."""
    expires_at: float = math.inf
    digest: bytes | None = None
    """A hash of the token's claims, which is the same however its base64 is spelled."""

    @property
    def is_token(self) -> bool:
        return self.session is not None

    @property
    def seconds_left(self) -> float:
        return self.expires_at - time.time()

    @property
    def caller(self) -> Caller:
        return Caller(self.key.name, self.digest, self.key.has_other_keys)

    def token(self, expires_at: int, session: dict[str, Any]) -> str:
        """Sign a token. Any server that has the key can check it, and it ends with the key."""
        # Two pages that ask in the same second must not share one secret's slots.
        claims = orjson.dumps([expires_at, session, secrets.token_urlsafe(8)])
        signed = self.key.signer.sign(base64_encode(zlib.compress(claims)))
        token = TOKEN_PREFIX + self.key.hint + signed.decode()
        if len(token) > MAX_TOKEN_CHARACTERS or len(claims) > MAX_UNPACKED_BYTES:
            raise LimitError(
                f"This session is too large for a token of {MAX_TOKEN_CHARACTERS:,} characters. "
                "Send long instructions and tools with session.update.",
                param="session",
            )
        return token


class Keyring:
    def __init__(self, settings: Settings) -> None:
        pairs = [*settings.api_keys, *([(None, settings.api_key)] if settings.api_key else [])]
        is_shared = len({name for name, _ in pairs}) > 1
        keys = [ApiKey(name, key.get_secret_value().encode(), is_shared) for name, key in pairs]
        self._anyone = None if settings.needs_key else Credential(ApiKey(None, b""))
        # By their hashes, so that the time a look-up takes says nothing of a key.
        self._by_hash = {hashlib.sha256(key.secret).digest(): key for key in keys}
        self._by_hint: defaultdict[str, list[ApiKey]] = defaultdict(list)
        for key in [self._anyone.key] if self._anyone else keys:
            self._by_hint[key.hint].append(key)

    def identify(self, offers: Iterable[str]) -> Credential | None:
        """The credential of the first valid offer. As in a header, each character is a byte."""
        for offer in offers:
            if key := self._by_hash.get(hashlib.sha256(offer.encode("latin-1")).digest()):
                return Credential(key)
            if offer.startswith(TOKEN_PREFIX) and (credential := self._of_token(offer)):
                return credential
        return self._anyone

    def _of_token(self, token: str) -> Credential | None:
        text = token.removeprefix(TOKEN_PREFIX)
        for key in self._by_hint.get(text[:HINT_DIGITS], ()):
            with suppress(BadData, zlib.error, orjson.JSONDecodeError):
                packed = base64_decode(key.signer.unsign(text[HINT_DIGITS:]))
                match orjson.loads(zlib.decompressobj().decompress(packed, MAX_UNPACKED_BYTES)):
                    case [int() as expires_at, dict() as session, *_]:
                        if time.time() >= expires_at:
                            raise RefusedError("unauthorized", EXPIRED)
                        return Credential(key, session, expires_at, hashlib.sha256(packed).digest())
        return None
